# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""With the model's `reorder` option, IBV_ACCESS_RELAXED_ORDERING breaks what it may break, and nothing else."""
import re

import pytest

from harness import OUR_DRIVER, OURS, PROGRAMS, UPSTREAM, on


@pytest.fixture
def reordered(guest):
    """Turns reordering on, and gives a function that says how many writes have overtaken others since."""
    def count():
        return guest.model("status")["nics"][1]["counters"]["reordered_writes"]

    before = count()
    guest.model("set reorder=0.5")
    yield lambda: count() - before
    guest.model("set reorder=0")


def stale(guest, rounds):
    output = guest.run(f"{PROGRAMS}/relaxed-ordering {rounds}", timeout=600)
    return [int(count) for count in re.findall(rf"stale in (\d+) of {rounds}", output)]


@on(OURS, OUR_DRIVER)
@pytest.mark.parametrize("rounds", [1000, pytest.param(100_000, marks=pytest.mark.soak)])
def test_only_a_relaxed_regions_last_byte_misleads(guest, reordered, rounds):
    assert guest.run("cat /sys/class/infiniband/ionic_1/relaxed_ordering") == "1"
    strict, relaxed, immediate, flag = stale(guest, rounds)
    assert (strict, immediate, flag) == (0, 0, 0) and 0 < relaxed <= reordered()


@on(OURS)
@pytest.mark.parametrize("rounds", ["Few", pytest.param("Many", marks=pytest.mark.soak)])
def test_put_with_signal_and_fences(guest, reordered, rounds):
    guest.gtest("api-tests", f"{rounds}/Signals.*", timeout=900)


@on(OURS)
def test_nothing_is_reordered_unless_the_model_is_asked(guest):
    assert stale(guest, 200) == [0, 0, 0, 0]


@on(UPSTREAM)
def test_upstreams_driver_drops_the_flag(guest, reordered):
    assert stale(guest, 200) == [0, 0, 0, 0] and reordered() == 0


@on(OURS)
def test_perftest_sets_the_flag_and_passes(guest, reordered):
    guest.run("pair ib_write_bw -n 200")
    assert reordered() > 0
