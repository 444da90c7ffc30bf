# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""libfabric, UCX, Open MPI and NVMe over RDMA run on our stack, and their data really goes through the NICs."""
import re
from contextlib import contextmanager

import pytest

from harness import OURS, PROGRAMS, on

MIB = 1 << 20
TWO_GUESTS = f"{OURS} --peer ours --nics 1"


@contextmanager
def over_rdma(guest, at_least):
    """Both NICs must receive that many bytes of RoCE packets."""
    def received():
        return [nic["counters"]["rx_bytes"] for nic in guest.model("status")["nics"]]

    before = received()
    yield
    assert all(after - start >= wanted for after, start, wanted in zip(received(), before, at_least, strict=True))


def across_guests(guest, server, client, port):
    return guest.run(f"""
        ssh guest1 '{server}' &
        until ssh guest1 ss -Hltn sport = {port} | grep -q .; do kill -0 $!; sleep 0.2; done
        {client}
        wait $!""", timeout=200)


@on(TWO_GUESTS)
@pytest.mark.parametrize("provider, endpoint", [("verbs", "msg"), ("verbs;ofi_rxm", "rdm"), ("verbs;ofi_rxd", "rdm")])
def test_fi_pingpong(guest, provider, endpoint):
    # By default, ofi_rxm sizes its CQ for 1,024 peers, which is more than a ring of this device holds.
    program = f'FI_UNIVERSE_SIZE=16 fi_pingpong -p "{provider}" -e {endpoint} -c -I 10 -S 100000'
    with over_rdma(guest, [1_000_000, 1_000_000]):
        output = across_guests(guest, program, f"{program} 192.0.2.11", 47592)
    assert re.search(r"^97k +10 +=10 ", output, re.MULTILINE), output


@on(TWO_GUESTS)
@pytest.mark.parametrize("test, api", [("put_bw", "-d ionic_0:1 -x rc_verbs -D zcopy"), ("tag_bw", "")])
def test_ucx_perftest(guest, test, api):
    program = "UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=ionic_0:1 ucx_perftest"
    with over_rdma(guest, [1, 200 * 65536]):
        output = across_guests(guest, program, f"{program} 192.0.2.11 -t {test} {api} -s 65536 -n 200 -w 10", 13337)
    assert re.search(r"^Final: +200 ", output, re.MULTILINE), output


@on(TWO_GUESTS)
def test_mpi_allreduce(guest):
    with over_rdma(guest, [4 * MIB, 4 * MIB]):
        output = guest.run(
            "mpirun --allow-run-as-root --host guest0,guest1 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
            f" -x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_NET_DEVICES=ionic_0:1 {PROGRAMS}/allreduce", timeout=200)
    assert sorted(re.findall(r"rank (\d) of 2: 0 wrong sums", output)) == ["0", "1"]


@on(OURS)
def test_nvme_over_rdma(guest):
    with over_rdma(guest, [64 * MIB, 64 * MIB]):
        assert "err= 0" in guest.run("vm-tests/programs/nvme-loop", timeout=200)
