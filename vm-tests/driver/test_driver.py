# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The driver alone: raw uverbs from driver-test, the kernel data path from ionic_rdma_test.ko, and the netdev."""
import json
import re

import pytest

from harness import CHECKOUT, OUR_DRIVER, Guest, on

SMALL = "--set qps=64 --set cqs=64 --set regions=64 --set address-handles=128 --set srqs=32 --set page-table-entries=8192"
FULL = f"{OUR_DRIVER} --set check-color=1"
# The least of everything. The in-tree driver does not load with fewer than four CPUs.
SPARE = f"{FULL} --kernel 6.1 --cpus 1 --set firmware-version=1 --set pipelines=1 {SMALL}"
# Every streaming mapping is a copy here, so a missing sync shows.
BOUNCING = f"{FULL} --kernel 6.12 --append swiotlb=force --set cmb=0 --set error-cqe=npg {SMALL}"

KERNEL_CASES = [name for source in sorted((CHECKOUT / "kernel/ionic_rdma/tests").glob("*.c"))
                for name in re.findall(r'\{ "(\w+)", IB_QPT_', source.read_text()) if "iommu" not in name]
CASES = "/sys/kernel/debug/ionic_rdma_test"
TIMEOUT = "/sys/module/ionic_rdma_pci/parameters/admin_timeout_ms"
PORT = "/sys/class/infiniband/ionic_0/ports/1"
AWAIT_PORT = f"until grep -qs ACTIVE {PORT}/state && grep -qs c000:0201 {PORT}/gids/1; do sleep 0.05; done"
# What the device does between a case's set-up and its run, and how that ends.
STALLS = {
    "handle_from_atomic_context": ("modelctl set stall-admin=1; (sleep 1; modelctl set stall-admin=0) &", "wait"),
    "a_halt_flushes_every_qp": (f"echo 300 >{TIMEOUT}; modelctl set stall-admin=1",
                                f"modelctl set stall-admin=0; echo 5000 >{TIMEOUT}"
                                f"; until dmesg | grep -q recovered; do sleep 0.05; done; {AWAIT_PORT}"),
}


@on(FULL)
@pytest.mark.parametrize("suite", ["BadInput", "Cmb", "Contexts", "Pipelines", "Qps", "Recovery", "Regions",
                                   "VastRegions"])
def test_uverbs(guest: Guest, suite: str) -> None:
    guest.gtest("driver-test", f"{suite}.*")


@on(SPARE)
@pytest.mark.parametrize("cases", ["Limits.*", "NoExpress.*", "Regions.*", "Contexts.*", "Recovery.AfterAnAdminTimeout"])
def test_uverbs_on_the_least_device(guest: Guest, cases: str) -> None:
    guest.gtest("driver-test", cases)


def run_in_kernel(guest: Guest, *cases: str) -> None:
    script = ["mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug",
              f"[[ -e {CASES} ]] || insmod build/kernel/$VM_KERNEL/ionic_rdma_test.ko"]
    for case in cases:
        before, after = STALLS.get(case, ("", ""))
        script += [f"echo {case} | tee {CASES}/prepare", before, f"echo >{CASES}/run || failed=1", after]
    guest.run("\n".join([*script, "dmesg | tail; exit ${failed-0}"]))


@on(FULL)
@pytest.mark.parametrize("case", KERNEL_CASES)
def test_kernel_data_path(guest: Guest, case: str) -> None:
    run_in_kernel(guest, case)


@on(SPARE, BOUNCING)
def test_kernel_data_path_elsewhere(guest: Guest) -> None:
    run_in_kernel(guest, *(case for case in KERNEL_CASES if case not in STALLS))


@on(FULL)
def test_counters_follow_traffic_and_count_it_once(guest: Guest) -> None:
    def read() -> list[int]:
        files = "hw_counters/tx_packets counters/port_xmit_packets hw_counters/qp_tx_packets"
        return [int(word) for word in guest.run(f"sleep 1.2; cd {PORT}; cat {files}").split()]

    before = read()
    guest.run("rdma statistic qp set link ionic_0/1 auto type on")
    guest.run("pair ibv_ud_pingpong -n 50 -s 100")
    guest.run("rdma statistic qp set link ionic_0/1 auto off")
    assert [after - first for after, first in zip(read(), before)] == [50, 50, 50]


def reaches(device: str, address: str, size: int = 56) -> str:
    return f"ping -q -c 1 -w 10 -M do -s {size} -I {device} {address}"


@on(FULL, BOUNCING)
def test_netdev(guest: Guest) -> None:
    """Both ports leave for a while: one to another namespace, so that frames cross the wire."""
    peer = "ip netns exec peer"
    guest.run(f"""
        ip netns add peer; ip link set eth1 netns peer
        for side in '1 eth0' '2 eth1 {peer}'; do
            read -r host port there <<<$side
            $there ip link set $port mtu 9000 up
            $there ip link add link $port name tagged type vlan id 7
            $there ip address add 198.51.100.$host/24 dev tagged
            $there ip address add 203.0.113.$host/24 dev $port
            $there ip link set tagged up
        done""")
    try:
        guest.run(reaches("eth0", "203.0.113.2", 8972))
        guest.run(reaches("tagged", "198.51.100.2", 8972))
        assert "tagged" in guest.run(f"cat {PORT}/gid_attrs/ndevs/? 2>/dev/null || true")
        assert re.search(r"Speed: [1-9]\d*Mb/s", guest.run("ethtool eth0"))

        # A new address gets a filter, and so does the last of more groups than there are filters.
        address = json.loads(guest.run("ip -json link show eth0"))[0]["address"]
        guest.run(f"ip link set eth0 address 02:00:00:00:00:99; {peer} ip neigh flush all")
        guest.run(reaches("eth0", "203.0.113.2"))
        guest.run(f"ip link set eth0 address {address}; {peer} ip neigh flush all")
        guest.run("printf 'maddress add 01:00:5e:01:00:%02x dev eth0\\n' {0..99} | ip -batch -")
        guest.run(f"ip address add 2001:db8::1/64 dev eth0 nodad; {peer} ip address add 2001:db8::2/64 dev eth1 nodad")
        guest.run(f"{peer} {reaches('eth1', '2001:db8::1')}")
    finally:
        guest.run("rmmod ionic_rdma_pci; ip netns delete peer; load-driver")
