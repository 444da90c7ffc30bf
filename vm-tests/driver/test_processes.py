# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Whatever a process does or suffers, it leaks nothing and harms no other. docs/faults.md has the promises."""
import pytest

from harness import OURS, on

QUICK = ["Kill.AtSeededMoments", "Kill.WhileTheDeviceOwesAnAnswer", "Fork.*", "Removal.*", "Memlock.*"]
ISOLATION = ["Doorbells.*", "Keys.*", "Domains.*", "CmbPages.*"]


@on(OURS)
@pytest.mark.parametrize("cases", QUICK)
def test_processes(guest, cases):
    guest.gtest("host-tests", cases)


@on(OURS)
@pytest.mark.parametrize("cases", ISOLATION)
def test_isolation(guest, cases):
    guest.gtest("host-tests", cases)


@pytest.mark.soak
@on(OURS)
def test_a_kill_at_every_moment(guest):
    guest.gtest("host-tests", "Kill.AtEveryMoment", timeout=1800)


@pytest.mark.soak
@on(f"{OURS} --kernel 6.1", f"{OURS} --kernel 6.12")
def test_on_older_kernels(guest):
    guest.gtest("host-tests", ":".join([*QUICK, *ISOLATION, "Namespaces.*"]), timeout=900)
