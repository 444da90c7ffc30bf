# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs the GoogleTest cases in verbs/ on the machines that each applies to."""
import pytest

from harness import OUR_DRIVER, OUR_PROVIDER, OURS, PROGRAMS, UPSTREAM, on

TRAFFIC = ["*Transfer*", "Memory.*", "Failure.*", "State.*", "Notification.*", "Datagram.*", "Addresses.*"]
# The oldest and smallest firmware, with the other ways of reporting completions.
OLD_FIRMWARE = (f"{OURS} --set firmware-version=1 --set pipelines=1 --set cmb=0 --set srqs=0 --set clock=0"
                " --set completions=every --set error-cqe=npg")


@on(OURS)
@pytest.mark.parametrize("cases", [*TRAFFIC, "AnyDriver*", "OurDriver*", "Timestamps.*", "SharedQueue.*"])
def test_our_stack(guest, cases):
    guest.gtest("verbs-tests", cases)


@on(OURS, f"{OURS} --kernel 6.12")
def test_dma_buf(guest):
    guest.gtest("verbs-tests", "DmaBuf.*")


@on(OURS)
def test_errors_in_msn_cqes(guest):
    guest.run("modelctl set error-cqe=msn; modelctl set completions=signalled")
    guest.gtest("verbs-tests", "Failure.*:State.*")
    guest.run("modelctl set error-cqe=mixed; modelctl set completions=merged")


@on(OLD_FIRMWARE)
@pytest.mark.parametrize("cases", [*TRAFFIC, "Without*:OnePipeline.*"])
def test_old_firmware(guest, cases):
    guest.gtest("verbs-tests", cases)


@on(OUR_PROVIDER)
def test_our_provider_on_upstreams_driver(guest):
    guest.gtest("verbs-tests", "AnyDriver*:*Transfer*:Failure.*:Notification.*:Timestamps.*")


@on(OUR_DRIVER)
def test_upstreams_provider_on_our_driver(guest):
    guest.gtest("verbs-tests", "AnyDriver*:OurDriver/*:*Transfer*")


@on(UPSTREAM)
def test_the_model_agrees_with_upstreams_pair(guest):
    guest.gtest("verbs-tests", "AnyDriver*:*Transfer*:Addresses.*")


@on(OURS)
def test_the_example(guest):
    assert guest.run(f"{PROGRAMS}/placement").count("data matches") == 6


@on(OURS, OUR_PROVIDER)
@pytest.mark.parametrize("version", ["IONIC_1.0", "IONIC_1.1"])
def test_queues_driven_by_hand(guest, version):
    assert guest.run(f"{PROGRAMS}/own-queues {version}").count("3000 writes arrived") == 2


@pytest.mark.soak
@on(f"{OURS} --memory 10G")
def test_an_8_gib_region(guest):
    guest.gtest("verbs-tests", "LargeMemory.*", timeout=900)
