# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stack works under each behaviour that a card's firmware might have.

`make test` runs the cases that each profile touches most. `make soak` runs the verbs, API, driver and kernel suites and
the stock programs under each.
"""
from dataclasses import dataclass

import pytest

import test_stock_programs as stock
from driver.test_driver import KERNEL_CASES, STALLS, run_in_kernel
from harness import OURS
from test_verbs import TRAFFIC


@dataclass
class Profile:
    settings: str
    quick: str  # cases of verbs-tests
    kernel: str = "flush"  # a part of the names of kernel cases
    faults: tuple = ()  # that the model must count
    at_start_up: bool = False
    # Cases that need what this firmware lacks.
    unsuited: tuple = ()

    @property
    def machine(self):
        return " --set ".join([OURS, *self.settings.split()]) if self.at_start_up else OURS


FAILURES = "Failure.AnUnsig*:Failure.AShort*:Failure.Retries*:State.Error*"
EVENTS = "Notification.Arming*:Notification.ASolicited*"
SMALL = ("qps=64 cqs=64 regions=64 address-handles=128 srqs=32 page-table-entries=16384 fast-reg-pages=1 event-queues=2"
         " interrupts=4 doorbell-pages=32 filters=2")
ODD = "udma-shift=1 first-cq=4096 max-stride=8 huge-pages=0 statistics=0 notify-queue=0"

PROFILES = {
    "every-npg": Profile("completions=every error-cqe=npg", f"{FAILURES}:*Batches*"),
    "signalled-msn": Profile("completions=signalled error-cqe=msn", f"{FAILURES}:*Batches*"),
    # These kernel cases rewrite the markers.
    "no-markers": Profile("flush-markers=0", f"{FAILURES}:Notification.Flushes*",
                          unsuited=("flushes_follow_an_error_one_by_one", "a_late_error_keeps_its_status")),
    "error-events": Profile("error-events=1", f"{FAILURES}:SharedQueue.AFailed*"),
    "slot-index": Profile("receive-index=slot", "SharedQueue.Serves*:State.AQpIs*"),
    "strict-arming": Profile("strict-arming=1", EVENTS),
    "early-and-late-data": Profile("prefetch=1 reorder=0.5", "Transfer.AFence*:Transfer.Atomics"),
    "level-credits": Profile("credits=level", EVENTS),
    "edge-credits": Profile("credits=edge", EVENTS),
    "ethernet-credits": Profile("credits=ethernet", EVENTS),
    "strict-ethernet": Profile("merge-tx=1 filter-rdma=1", "Addresses.Vlan:Transfer.EveryPathMtu"),
    "elba": Profile("asic=elba lost-doorbells=0.05", "Transfer.Atomics", faults=("lost_doorbells",)),
    "slow": Profile("command-delay=500 try-again=0.1", "State.AQpIs*", faults=("delayed_commands",)),
    "small-and-odd": Profile(f"{SMALL} {ODD}", f"{FAILURES}:{EVENTS}:Transfer.*:AnyDriver.Qps*", "", at_start_up=True),
}
SOAK_PROFILES = {
    **PROFILES,
    "all-at-once": Profile(
        "completions=every error-cqe=msn flush-markers=0 error-events=1 receive-index=slot strict-arming=1 prefetch=1"
        " credits=edge merge-tx=1 filter-rdma=1 asic=elba lost-doorbells=0.01 command-delay=100 try-again=0.02", "",
        unsuited=PROFILES["no-markers"].unsuited),
}


def under(profiles):
    return pytest.mark.parametrize("guest, profile", [(each.machine, each) for each in profiles.values()], ids=profiles,
                                   indirect=True)


@pytest.fixture
def profile(request, guest):
    guest.model(f"set seed=1 {'' if request.param.at_start_up else request.param.settings}")
    yield request.param
    if guest.alive():
        guest.model("restore")


def gtest(guest, profile, program, cases):
    guest.gtest(program, f"{cases}-{':'.join(profile.unsuited)}", timeout=900)


def kernel_cases(profile, part=""):
    return [case for case in KERNEL_CASES if part in case and case not in profile.unsuited]


def faults(guest, names):
    return [sum(nic["faults"][name] for nic in guest.model("status")["nics"]) for name in names]


@under(PROFILES)
def test_what_it_touches(guest, profile):
    before = faults(guest, profile.faults)
    gtest(guest, profile, "verbs-tests", profile.quick)
    run_in_kernel(guest, *(case for case in kernel_cases(profile, profile.kernel) if case not in STALLS))
    guest.run("ping -q -c 4 -l 4 -w 30 -s 20000 -I eth0 192.0.2.2")
    assert all(now > then for now, then in zip(faults(guest, profile.faults), before))


@pytest.mark.soak
@under(SOAK_PROFILES)
def test_verbs(guest, profile):
    gtest(guest, profile, "verbs-tests",
          ":".join([*TRAFFIC, "AnyDriver*", "OurDriver*", "Timestamps.*", "SharedQueue.*", "DmaBufs.*", "Wire.*", "Wire/*/mix"]))


@pytest.mark.soak
@under(SOAK_PROFILES)
def test_api(guest, profile):
    gtest(guest, profile, "api-tests", "Api.*:Lists.*")


@pytest.mark.soak
@under(SOAK_PROFILES)
def test_driver(guest, profile):
    gtest(guest, profile, "driver-test", "BadInput.*:Cmb.*:Contexts.*:Pipelines.*:Qps.*:Recovery.*:Regions.*"
          + (":Limits.*" if profile.at_start_up else ""))


@pytest.mark.soak
@under(SOAK_PROFILES)
def test_kernel_consumer(guest, profile):
    run_in_kernel(guest, *kernel_cases(profile))


@pytest.mark.soak
@under(SOAK_PROFILES)
def test_stock_programs(guest, profile):
    stock.test_devinfo(guest)
    stock.test_pingpong_with_checked_data(guest, "")
    for program in "ibv_rc_pingpong -e", "ibv_ud_pingpong -e", "ibv_srq_pingpong -e":
        stock.test_other_pingpongs(guest, program)
    for operation, connection in ("send", ""), ("write", "-R"), ("read", ""), ("atomic", "-R"):
        stock.test_perftest(guest, operation, "bw", connection)
    stock.test_rping(guest)
    stock.test_ucmatose(guest)
