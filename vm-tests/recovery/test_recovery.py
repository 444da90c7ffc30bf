# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Firmware faults, one by one and in a soak. FAULT_SEED, FAULT_COUNT and FAULT_LOADS in the environment change the runs."""
import os
import re

import pytest

from harness import OURS, PROGRAMS, STORAGE, on


def run(guest, cases, timeout=300, **settings):
    """Returns the output. A failure says how to repeat it."""
    settings = {"FAULT_SEED": os.environ.get("FAULT_SEED", 1)} | {f"FAULT_{name.upper()}": value for name, value in settings.items()}
    command = " ".join(["env", *(f"{name}={value}" for name, value in settings.items()),
                        f"{PROGRAMS}/recovery-tests --gtest_brief=1 --gtest_filter='{cases}'"])
    repeat = f"To repeat it: scripts/vm {guest.options} -- {command}"
    print(repeat)  # shown too if the kernel or the model objects afterwards
    status, output = guest.attempt(command, timeout)
    print(output)
    assert status == 0 and re.search(r"\[  PASSED  \] [1-9]", output), f"{output[-6000:]}\n{repeat}"
    return output


@on(OURS)
@pytest.mark.parametrize("cases", ["Firmware.*", "Host.*", "Sweep.*", "Soak.*"])
def test_quickly(guest, cases):
    run(guest, cases)


@pytest.mark.soak
@on(STORAGE)
def test_a_kernel_consumer_ends_promptly_and_connects_again(guest):
    """NVMe deletes its controller with the device, unless it has let go of the device already; then it reconnects.
    Ethernet is flooded meanwhile, so frames wait through the restart."""
    output = guest.run("""
        ping -q -f -l 600 -I eth0 192.0.2.2 >/dev/null 2>&1 & flood=$!
        vm-tests/programs/nvme-loop & disk=$!
        until awk '$3 == "nvme0n1" && $8 > 20 { found = 1 } END { exit !found }' /proc/diskstats; do sleep 0.1; done
        modelctl firmware 0 restart
        wait $disk || true
        kill $flood""", timeout=70)
    assert not re.search("verify failed|verify: bad", output), output
    guest.run("until dmesg | grep -q recovered && grep -qs ACTIVE /sys/class/infiniband/ionic_0/ports/1/state; do sleep 0.1; done")
    assert "err= 0" in guest.run("vm-tests/programs/nvme-loop", timeout=200)


@pytest.mark.soak
@on(OURS)
@pytest.mark.parametrize("cases", ["Sweep.*/Fail", "Sweep.*/Stall"])
def test_each_command_in_turn(guest, cases):
    run(guest, cases, 1800, sweep=1)


@pytest.mark.soak
@on(OURS)
def test_much_nonsense(guest):
    run(guest, "Firmware.Garbles*", 1800, rounds=10)


@pytest.mark.soak
@on(OURS)
def test_many_faults(guest):
    count = int(os.environ.get("FAULT_COUNT", 1000))
    assert f"{count} faults" in run(guest, "Soak.Faults", 300 + 3 * count, count=count)


@pytest.mark.soak
@on(OURS)
def test_many_loads(guest):
    loads = int(os.environ.get("FAULT_LOADS", 200))
    assert f"{loads} loads" in run(guest, "Soak.Loads", 300 + 10 * loads, loads=loads)
