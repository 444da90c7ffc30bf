# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On each kernel the module loads, carries traffic, unloads without a trace, and loads again."""
from harness import DEBUG, OURS, PROGRAMS, on

KERNELS = {f"{OURS} --kernel 6.1": "6.1.", f"{OURS} --kernel 6.12": "6.12.", f"{OURS} --cpus 1": ""}


@on(*KERNELS)
def test_load_traffic_unload(guest):
    release = guest.run("uname -r")
    assert release.endswith("-debug") if DEBUG else release.startswith(KERNELS[guest.options])
    for _ in range(2):
        guest.run(f"ping -c 1 -w 20 -I eth0 192.0.2.2; {PROGRAMS}/placement; pair ibv_rc_pingpong -c -e -n 20")
        guest.run("rmmod ionic_rdma_pci")
        assert guest.run("ls /sys/class/infiniband /sys/class/net").split() == ["/sys/class/infiniband:", "/sys/class/net:", "lo"]
        assert not any(count for nic in guest.model("status")["nics"] for count in nic["objects"].values())
        guest.run("load-driver")


@on(f"{OURS} --kernel 6.1", f"{OURS} --kernel 6.12")
def test_verbs_on_older_kernels(guest):
    guest.gtest("verbs-tests", "Transfer.*:Memory.*:State.*:Addresses.*:SharedQueue.*:Timestamps.*")


@on(OURS)
def test_the_module_takes_no_port_by_itself(guest):
    assert guest.run("modinfo -F alias build/kernel/latest/ionic_rdma_pci.ko") == ""
