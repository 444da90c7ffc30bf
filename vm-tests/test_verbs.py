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
    guest.gtest("verbs-tests", "DmaBufs.*")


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


@on(OURS, OUR_PROVIDER)
def test_losing_the_device(guest):
    guest.gtest("verbs-tests", "DeviceLoss.*")


@on(OUR_DRIVER)
def test_upstreams_provider_on_our_driver(guest):
    guest.gtest("verbs-tests", "AnyDriver*:OurDriver/*:*Transfer*")


@on(UPSTREAM)
def test_the_model_agrees_with_upstreams_pair(guest):
    guest.gtest("verbs-tests", "AnyDriver*:*Transfer*:Addresses.*")


@on(OURS)
@pytest.mark.parametrize("example, matches", [("placement", 6), ("fill", 2), ("inline-write", 1)])
def test_the_examples(guest, example, matches):
    assert guest.run(f"{PROGRAMS}/{example}").count("match") == matches


@on(OURS, OUR_PROVIDER)
def test_the_cpp_api(guest):
    guest.gtest("api-tests", "Api.*")


@on(OURS)
def test_random_command_lists(guest):
    guest.run("modelctl set prefetch=1; modelctl set reorder=0.5")
    guest.gtest("api-tests", "Lists.*")
    guest.run("modelctl set prefetch=0; modelctl set reorder=0")


@pytest.mark.parametrize("guest, size", [
    (OURS, "OneGib"), pytest.param(f"{OURS} --memory 10G", "Beyond4Gib", marks=pytest.mark.soak)], indirect=["guest"])
def test_fills(guest, size):
    guest.run("echo 5000 >/sys/module/udmabuf/parameters/size_limit_mb")
    guest.gtest("api-tests", f"{size}/*" + ("-*DmaBuf*" if size == "Beyond4Gib" else ""), timeout=900)


@on(OURS, OUR_PROVIDER)
@pytest.mark.parametrize("version", ["IONIC_1.0", "IONIC_1.1"])
def test_queues_driven_by_hand(guest, version):
    assert guest.run(f"{PROGRAMS}/own-queues {version}").count("3000 writes arrived") == 2


@pytest.mark.soak
@on(f"{OURS} --memory 10G")
def test_an_8_gib_region(guest):
    guest.gtest("verbs-tests", "LargeMemory.*", timeout=900)
