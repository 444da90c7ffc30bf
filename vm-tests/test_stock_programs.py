# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's unmodified programs run on every pairing of driver and provider."""
import re

import pytest

from harness import OURS, PAIRINGS, on

MIB = 1 << 20
RETRY = "pair: perftest could not calibrate its clock"
both_routes = pytest.mark.parametrize("route", ["", "--loopback"], ids=["two-nics", "loopback"])
each_bandwidth_program = pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])


def results(output):
    """The size and the iteration count in each result row of perftest's last try."""
    last_try = output.rpartition(RETRY)[2]
    return [(int(size), int(count)) for size, count in re.findall(r"^ (\d+) +(\d+) +\d+\.\d+", last_try, re.MULTILINE)]


def traffic(guest):
    """RoCE bytes that the second NIC has seen, and those that the first has."""
    counters = [nic["counters"] for nic in guest.model("status")["nics"]]
    return [each["rx_bytes"] + each["tx_bytes"] for each in reversed(counters)]


@on(*PAIRINGS)
def test_the_chosen_halves_are_the_ones_in_use(guest):
    driver = guest.run("basename $(readlink /sys/class/infiniband/ionic_0/device/driver)")
    assert driver == ("ionic_rdma_pci" if "--driver ours" in guest.options else "ionic")
    loaded = re.findall(r"calling init: (\S*libionic\S*)", guest.run("LD_DEBUG=libs ibv_devinfo"))
    assert [path.startswith("/run/vm/lib/") for path in loaded] == ["--provider ours" in guest.options]


@on(*PAIRINGS)
def test_devinfo(guest):
    output = guest.run("ibv_devinfo -v")
    assert re.findall(r"hca_id:\s+(\S+)", output) == ["ionic_0", "ionic_1"]
    assert len(re.findall(r"PORT_ACTIVE.*?active_mtu:\s+4096.*?::ffff:192\.0\.2\.\d, RoCE v2", output, re.DOTALL)) == 2


@on(*PAIRINGS)
def test_ping_crosses_the_wire(guest):
    before = guest.model("status")["wire"]["frames"]
    guest.run("ping -c 3 -i 0.05 -w 20 -s 4000 -I eth0 192.0.2.2; ping -c 3 -i 0.05 -w 20 -I 192.0.2.2 192.0.2.1")
    assert guest.model("status")["wire"]["frames"] >= before + 12


@on(*PAIRINGS)
@both_routes
def test_pingpong_with_checked_data(guest, route):
    sizes = {1: 50, 4097: 50, 8 * MIB: 2}
    before = traffic(guest)
    for size, rounds in sizes.items():
        output = guest.run(f"pair {route} ibv_rc_pingpong -c -s {size} -n {rounds} -m 4096")
        assert f"{2 * size * rounds} bytes in" in output
    far, near = (after - start for after, start in zip(traffic(guest), before))
    assert near > 32 * MIB and (far == 0 if route else far > 32 * MIB)


def expect_bandwidth(guest, program, route):
    options = "-n 8 -t 8 -Q 4 -q 2 -l 4"
    assert results(guest.run(f"pair {route} {program} -s 1 {options}")) == [(1, 16)]
    assert results(guest.run(f"pair {route} {program} -s {8 * MIB} {options}")) == [(8 * MIB, 16)]
    assert results(guest.run(f"pair {route} {program} -s 5000 -n 400 -q 3 -l 8 --use_old_post_send")) == [(5000, 1200)]


@on(*PAIRINGS)
@each_bandwidth_program
def test_bandwidth_from_1_byte_to_8_mib_with_qps_and_post_lists(guest, program):
    expect_bandwidth(guest, program, "")


@on(OURS)
@each_bandwidth_program
def test_bandwidth_in_loopback(guest, program):
    expect_bandwidth(guest, program, "--loopback")


@pytest.mark.soak
@on(*PAIRINGS)
@both_routes
@each_bandwidth_program
def test_bandwidth_at_every_size(guest, program, route):
    output = guest.run(f"pair {route} {program} -a -n 16 -t 16 -Q 4 -q 2 -l 4", timeout=300)
    assert results(output) == [(1 << power, 32) for power in range(1, 24)]


@on(OURS)
@pytest.mark.parametrize("connection", ["", "-R"], ids=["sockets", "rdma_cm"])
@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("operation", ["send", "write", "read", "atomic"])
def test_perftest(guest, operation, measure, connection):
    (row,) = results(guest.run(f"pair ib_{operation}_{measure} -n 200 {connection}"))
    assert row[1] == 200


@on(OURS)
@pytest.mark.parametrize("device, times, status", [pytest.param("ionic_0", 1, 0, id="client"),
                                                   pytest.param("ionic_1", 1, 0, id="server", marks=pytest.mark.soak),
                                                   pytest.param("ionic_0", 5, 1, id="always", marks=pytest.mark.soak)])
def test_pair_tries_again_if_perftest_cannot_calibrate(guest, device, times, status):
    outcome, output = guest.attempt(f"rm -f /run/miscalibrations; pair vm-tests/programs/miscalibrate {device} {times} ib_write_bw -s 64 -n 20")
    assert outcome == status and output.count(RETRY) >= times, output
    assert status or results(output) == [(64, 20)]


@on(OURS)
def test_pair_does_not_try_again_after_other_failures(guest):
    status, output = guest.attempt("pair --device nothing ib_write_bw")
    assert status != 0 and RETRY not in output, output


@on(OURS)
@pytest.mark.parametrize("program", ["ibv_rc_pingpong -e", "ibv_rc_pingpong -N", "ibv_rc_pingpong -t", "ibv_ud_pingpong",
                                     "ibv_ud_pingpong -e", "ibv_srq_pingpong", "ibv_srq_pingpong -e"])
def test_other_pingpongs(guest, program):
    output = guest.run(f"pair {program} -c -n 200")
    assert "200 iters in" in output


def with_listener(server, client):
    """Runs a client once its rdma_cm server is listening."""
    return f"{server} & until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done; {client}; wait $!"


@on(*PAIRINGS)
def test_rping(guest):
    output = guest.run(with_listener("rping -s -a 192.0.2.2 -C 5 -V", "rping -c -I 192.0.2.1 -a 192.0.2.2 -C 5 -V -v"))
    assert "rdma-ping-4:" in output


@on(OURS)
def test_ucmatose(guest):
    output = guest.run(with_listener("ucmatose -b 192.0.2.2 -c 4", "ucmatose -b 192.0.2.1 -s 192.0.2.2 -c 4"))
    assert output.count("return status 0") == 2
