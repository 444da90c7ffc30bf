# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Checked data survives each wire fault. Linux's Soft-RoCE and Wireshark accept the model's packets, and its link
attaches to other things."""
import re
import subprocess

import pytest

from harness import OURS, PROGRAMS, on, vm

EXCHANGE = (f"set -o pipefail; mkfifo /run/back; {PROGRAMS}/exchange ionic_0 </run/back |"
            f" ssh guest1 {PROGRAMS}/exchange rxe_0 >/run/back; rm /run/back")


FAULTS = ["lost", "duplicated", "swapped", "corrupted", "delayed", "flaps"]
# verbs/wire_test.cpp has their settings. Each must cause these faults.
WEATHERS = {**{fault: [fault] for fault in FAULTS}, "mix": FAULTS[:5], "storm": FAULTS[:4]}


def fault_counts(guest):
    status = guest.model("status")
    return {**status["wire"], "flaps": sum(nic["faults"]["flaps"] for nic in status["nics"])}


@on(OURS)
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 12))])
@pytest.mark.parametrize("weather", WEATHERS)
def test_checked_data_on_a_bad_wire(guest, weather, seed):
    before = fault_counts(guest)
    guest.model(f"set seed={seed}")
    guest.gtest("verbs-tests", f"Wire/*/{weather}")
    after = fault_counts(guest)
    assert all(after[fault] > before[fault] for fault in WEATHERS[weather])


@on(OURS)
def test_a_pulled_cable(guest):
    guest.gtest("verbs-tests", "Wire.*")


def arrivals(output):
    return {device: int(count) for device, count in re.findall(r"(\w+): RC checked; (\d+) of 200", output)}


@on(f"{OURS} --peer rxe")
def test_soft_roce_with_one_percent_loss(guest):
    before = guest.model("status")
    guest.model("set loss=0.01")
    arrived = arrivals(guest.run(EXCHANGE, timeout=200))
    guest.model("set loss=0")
    assert arrived.keys() == {"ionic_0", "rxe_0"} and min(arrived.values()) >= 180

    after = guest.model("status")
    assert after["wire"]["lost"] > before["wire"]["lost"] + 10
    counters = after["nics"][0]["counters"]
    assert counters["retransmissions"] and counters["rx_duplicates"] and counters["rx_out_of_sequence"]
    assert counters["rx_icrc_errors"] == 0


@pytest.mark.soak
@on(f"{OURS} --peer rxe")
@pytest.mark.parametrize("seed", range(3))
def test_soft_roce_on_a_bad_wire(guest, seed):
    """No swaps: Soft-RoCE warns and fails its QP when a late ACK falls between the packets of a read's response."""
    before = fault_counts(guest)
    guest.model(f"set seed={seed} loss=0.003 duplicate=0.02 corrupt=0.003 delay=200")
    try:
        arrived = arrivals(guest.run(EXCHANGE, timeout=300))
    finally:
        guest.model("restore")
    after = fault_counts(guest)
    assert arrived.keys() == {"ionic_0", "rxe_0"} and min(arrived.values()) >= 180
    assert all(after[fault] > before[fault] for fault in ["lost", "duplicated", "corrupted", "delayed"])


def tshark(capture, *arguments):
    return subprocess.run(["tshark", "-r", capture, *arguments], check=True, capture_output=True, text=True).stdout


def test_soft_roce_and_a_capture_of_it(tmp_path):
    capture = tmp_path / "link.pcap"
    run = vm("--peer", "rxe", "--set", f"pcap={capture}", "--", "bash", "-ec", EXCHANGE)
    assert run.returncode == 0, run.stderr
    assert arrivals(run.stderr) == {"ionic_0": 200, "rxe_0": 200}

    assert tshark(capture, "-o", "ip.check_checksum:TRUE", "-Y", "_ws.malformed || ip.checksum.status == 0") == ""
    ours = tshark(capture, "-Y", "ip.src == 192.0.2.1 && udp.dstport == 4791", "-T", "fields", "-e", "infiniband.bth.opcode")
    sends, writes, reads, answers, atomics, datagram = {0, 1, 3, 5}, {6, 7, 8, 10}, {12}, set(range(13, 19)), {19, 20}, {101}
    assert set(map(int, ours.split())) == sends | writes | reads | answers | atomics | datagram


@on(OURS)
@pytest.mark.parametrize("address", ["/run/link", "127.0.0.1:7000"])
def test_two_models_join_tap_devices(guest, address):
    guest.run(f"""
        modprobe tun
        trap 'kill $(jobs -p); wait; ip netns delete far' EXIT
        {PROGRAMS}/ionic-model --tap near --listen {address} --control /run/near &
        until [[ -S /run/near ]]; do sleep 0.1; done
        {PROGRAMS}/ionic-model --tap far --connect {address} --control /run/far &
        until [[ -S /run/far ]]; do sleep 0.1; done
        ip netns add far
        ip link set far netns far up
        ip -n far address add 203.0.113.2/24 dev far
        ip address add 203.0.113.1/24 dev near
        ip link set near up
        ping -c 3 -i 0.1 -w 20 -s 1400 203.0.113.2""")
