# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stack on other hosts: with an IOMMU, bounce buffers, 1 or 8 CPUs or namespaces, and through kexec and shutdown."""
import pytest

from harness import OURS, on
from test_driver import BOUNCING, KERNEL_CASES, STALLS, run_in_kernel

IOMMU = f"{OURS} --iommu --set check-unmap=1"
# Without a CMB, every ring too is reached through the IOMMU.
TRANSLATING = f"{IOMMU} --cpus 8 --set cmb=0"
WITH_PEER = f"{OURS} --nics 1 --peer ours"


@on(TRANSLATING)
def test_the_iommu_translates_and_catches_stray_dma(guest):
    assert guest.run("cat /sys/class/infiniband/ionic_?/device/iommu_group/type").split() == ["DMA", "DMA"]
    run_in_kernel(guest, "the_iommu_stops_a_write_to_an_unmapped_page")
    assert [violation["name"] for violation in guest.model("status")["violations"]] == ["dma-fault"]
    guest.model("forgive")


@on(TRANSLATING)
def test_behind_an_iommu(guest):
    """Here the model sees each unmap, so a page that is given back too early shows."""
    guest.run("ping -c 1 -w 20 -I eth0 192.0.2.2")
    guest.gtest("driver-test", "NoCmb.*:Qps.QueryReturns*:Regions.AFailed*")
    guest.gtest("host-tests", "Kill.AtSeededMoments:Removal.ByUnbinding")


@pytest.mark.soak
@on(TRANSLATING, f"{IOMMU} --kernel 6.1", f"{IOMMU} --kernel 6.12 --append swiotlb=force")
def test_more_behind_an_iommu(guest):
    run_in_kernel(guest, *(case for case in KERNEL_CASES if case not in STALLS))
    guest.gtest("host-tests", "Fork.With*:Kill.AtSeededMoments:Kill.While*:Removal.*", timeout=900)
    guest.run("vm-tests/programs/nvme-loop", timeout=600)


@pytest.mark.soak
@on(TRANSLATING)
def test_a_large_region_behind_an_iommu(guest):
    guest.gtest("driver-test", "ScatteredRegions.*", timeout=1800)


@on(TRANSLATING, f"{OURS} --cpus 1")
def test_cpus(guest):
    assert f"--cpus {guest.run('nproc')}" in guest.options
    guest.gtest("host-tests", "Cpus.*")


@on(BOUNCING)
def test_bounced_user_memory_is_refused(guest):
    """test_driver.py has the netdev and the kernel's data path on this machine."""
    guest.gtest("driver-test", "Bounced.*")


@pytest.mark.soak
@on(f"{OURS} --append swiotlb=force --peer rxe", f"{OURS} --append swiotlb=force --peer rxe --kernel 6.1")
def test_storage_through_bounce_buffers(guest):
    """Within the limits of Linux's NVMe code (docs/faults.md): the target is on Soft-RoCE, and requests fit one buffer."""
    guest.gtest("driver-test", "Bounced.*")
    assert "err= 0" in guest.run("vm-tests/programs/nvme-loop --bsrange=512-256k --size=16m", timeout=200)


@on(OURS)
def test_network_namespaces(guest):
    guest.gtest("host-tests", "Namespaces.*")


def start_traffic(guest, towards):
    """RC messages go both ways, and the other guest pings the one that is to stop."""
    pingpong = "ibv_rc_pingpong -d ionic_0 -g 1 -e -c -n 1000000000"
    ping = f"ping -q -i 0.02 guest{towards} >/dev/null 2>&1 &"
    before = guest.model("status")["nics"][towards]["counters"]["rx_packets"]
    guest.run(f"""
        {pingpong} >/dev/null 2>&1 &
        until ss -ltn | grep -q :18515; do sleep 0.05; done
        ssh guest1 '{pingpong} guest0 >/dev/null 2>&1 & {"" if towards else ping}'
        {ping if towards else ""}
        until (($(modelctl status | jq .nics[{towards}].counters.rx_packets) > {before} + 20)); do sleep 0.05; done""")


def expect_quiet(guest, nic):
    """It holds no object, and tries no DMA while frames keep coming for it."""
    guest.run("""frames=$(modelctl status | jq .wire.frames)
                 until (($(modelctl status | jq .wire.frames) > frames + 1)); do sleep 0.05; done""")
    state = guest.model("status")["nics"][nic]
    assert not any(state["objects"].values()) and not state["bus_master"] and state["blocked_dma"] == 0, state


@on(WITH_PEER)
def test_kexec(guest):
    start_traffic(guest, towards=0)
    boot = guest.run("cat /proc/sys/kernel/random/boot_id")
    # The next kernel's agent answers for this command.
    guest.run("kexec-into bash -c 'echo 0 0; exec vm-tests/agent'", timeout=240)
    assert guest.run("cat /proc/sys/kernel/random/boot_id") != boot
    expect_quiet(guest, 0)
    guest.run("load-driver; scripts/guest/join-guests; pair --loopback ibv_rc_pingpong -c -n 20")


@on(WITH_PEER)
def test_shutdown(guest):
    """Last, since the peer stays halted."""
    start_traffic(guest, towards=1)
    guest.run("""ssh guest1 busybox halt -f >/dev/null 2>&1 &
                 while [[ $(modelctl status | jq .nics[1].bus_master) == true ]]; do sleep 0.05; done""")
    expect_quiet(guest, 1)
