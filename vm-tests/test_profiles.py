# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stack works under each behaviour that a card's firmware might have.

`make test` runs the cases that each profile touches most. `make soak` runs the verbs, API, driver and kernel suites and
the stock programs under each.
"""
from dataclasses import dataclass

import pytest

import test_stock_programs as stock
from driver.test_driver import KERNEL_CASES, STALLS, run_in_kernel
from harness import OURS, UPSTREAM, on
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

# Each value of each option is in one of these. Options share a profile if neither can make up for the other.
PROFILES = {
    "strict": Profile("completions=every error-cqe=npg credits=level strict-arming=1 merge-tx=1 filter-rdma=1",
                      f"{FAILURES}:{EVENTS}:*Batches*:Addresses.Ipv4"),
    # The two kernel cases rewrite the markers.
    "terse": Profile("completions=signalled error-cqe=msn credits=edge flush-markers=0 receive-index=slot",
                     f"{FAILURES}:{EVENTS}:*Batches*:Notification.Flushes*:SharedQueue.Serves*",
                     unsuited=("flushes_follow_an_error_one_by_one", "a_late_error_keeps_its_status")),
    "eager": Profile("error-events=1 credits=ethernet prefetch=1 reorder=0.5",
                     f"{FAILURES}:{EVENTS}:SharedQueue.AFailed*:Transfer.AFence*"),
    "slow-elba": Profile("asic=elba lost-doorbells=0.03 command-delay=300 try-again=0.05", f"Transfer.Atomics:{EVENTS}",
                         faults=("lost_doorbells", "delayed_commands")),
    "small-and-odd": Profile(f"{SMALL} {ODD}", f"{FAILURES}:{EVENTS}:Transfer.*:AnyDriver.Qps*", "", at_start_up=True,
                             unsuited=("*EveryWqeSize", "*AFullCmb*", "*HugePages*", "*SlowStatistics*", "*ForACrowd",
                                       "BadInput.EveryByte")),
}
each_profile = pytest.mark.parametrize("guest, profile", [(each.machine, each) for each in PROFILES.values()],
                                       ids=list(PROFILES), indirect=True)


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


@each_profile
def test_what_it_touches(guest, profile):
    before = faults(guest, profile.faults)
    gtest(guest, profile, "verbs-tests", profile.quick)
    run_in_kernel(guest, *(case for case in kernel_cases(profile, profile.kernel) if case not in STALLS))
    guest.run("ping -q -c 4 -l 4 -w 30 -s 20000 -I eth0 192.0.2.2")
    assert all(now > then for now, then in zip(faults(guest, profile.faults), before))


@pytest.mark.soak
@each_profile
def test_verbs(guest, profile):
    gtest(guest, profile, "verbs-tests",
          ":".join([*TRAFFIC, "AnyDriver*", "OurDriver*", "Timestamps.*", "SharedQueue.*", "DmaBufs.*", "Wire.*", "Wire/*/mix"]))


@pytest.mark.soak
@each_profile
def test_api(guest, profile):
    gtest(guest, profile, "api-tests", "Api.*:Lists.*")


@pytest.mark.soak
@each_profile
def test_driver(guest, profile):
    gtest(guest, profile, "driver-test", "BadInput.*:Cmb.*:Contexts.*:Pipelines.*:Qps.*:Recovery.*:Regions.*"
          + (":Limits.*" if profile.at_start_up else ""))


@pytest.mark.soak
@each_profile
def test_kernel_consumer(guest, profile):
    run_in_kernel(guest, *kernel_cases(profile))


@pytest.mark.soak
@each_profile
def test_stock_programs(guest, profile):
    stock.test_pingpong_with_checked_data(guest, "")
    for program in "ibv_rc_pingpong -e", "ibv_ud_pingpong -e", "ibv_srq_pingpong -e":
        stock.test_other_pingpongs(guest, program)
    for operation, connection in ("send", ""), ("write", "-R"), ("read", ""), ("atomic", "-R"):
        stock.test_perftest(guest, operation, "bw", connection)
    stock.test_rping(guest)
    stock.test_ucmatose(guest)


@pytest.mark.soak
@on(f"{UPSTREAM} --set asic=elba")
def test_linuxs_own_driver_accepts_the_models_restart_and_elba(guest):
    """The faults are of a kind that a card's driver expects."""
    reach = "until ping -q -c 1 -W 1 -I eth0 192.0.2.2; do sleep 0.2; done"
    guest.model("set seed=1 lost-doorbells=0.1 merge-tx=1 command-delay=300")
    guest.run(f"for round in {{1..30}}; do {reach}; done")
    assert faults(guest, ["lost_doorbells"]) > [0]
    guest.model("restore")

    guest.model("firmware 0 stop")
    guest.run("until [[ ! -e /sys/class/infiniband/ionic_0 ]]; do sleep 0.2; done")
    guest.model("firmware 0 start")
    guest.run(f"{reach}; until grep -qs c000:0201 /sys/class/infiniband/ionic_0/ports/1/gids/*; do sleep 0.2; done")
    assert guest.model("status")["nics"][0]["objects"]["qps"] == 1
