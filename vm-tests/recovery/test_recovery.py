# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Firmware faults, one by one and in a soak. FAULT_SEED, FAULT_COUNT and FAULT_LOADS in the environment change the runs."""
import os
import re

import pytest

from harness import OURS, PROGRAMS, on


def run(guest, cases, timeout=300, **settings):
    """Returns the output. A failure says how to repeat it."""
    settings = {"FAULT_SEED": os.environ.get("FAULT_SEED", 1)} | {f"FAULT_{name.upper()}": value for name, value in settings.items()}
    # Without this, libibverbs reports EIO for an object that went with its device, and keeps its memory.
    command = " ".join(["env RDMAV_ALLOW_DISASSOC_DESTROY=1", *(f"{name}={value}" for name, value in settings.items()),
                        f"{PROGRAMS}/recovery-tests --gtest_brief=1 --gtest_filter='{cases}'"])
    repeat = f"To repeat it: scripts/vm {guest.options} -- {command}"
    print(repeat)  # shown too if the kernel or the model objects afterwards
    status, output = guest.attempt(command, timeout)
    assert status == 0 and re.search(r"\[  PASSED  \] [1-9]", output), f"{output[-6000:]}\n{repeat}"
    return output


@on(OURS)
@pytest.mark.parametrize("cases", ["Firmware.*", "Sweep.*", "Soak.*"])
def test_quickly(guest, cases):
    run(guest, cases)


@pytest.mark.soak
@on(OURS)
@pytest.mark.parametrize("cases", ["Sweep.*/Fail", "Sweep.*/Stall"])
def test_each_command_in_turn(guest, cases):
    print(run(guest, cases, 1800, sweep=1))


@pytest.mark.soak
@on(OURS)
def test_much_nonsense(guest):
    print(run(guest, "Firmware.Garbles*", 1800, rounds=25))


@pytest.mark.soak
@on(OURS)
def test_many_faults(guest):
    count = int(os.environ.get("FAULT_COUNT", 1000))
    output = run(guest, "Soak.Faults", 300 + 3 * count, count=count)
    print(output)
    assert f"{count} faults" in output


@pytest.mark.soak
@on(OURS)
def test_many_loads(guest):
    loads = int(os.environ.get("FAULT_LOADS", 200))
    output = run(guest, "Soak.Loads", 300 + 10 * loads, loads=loads)
    print(output)
    assert f"{loads} loads" in output
