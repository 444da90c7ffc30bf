# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""libfabric, UCX, Open MPI and NVMe over RDMA run on our stack, and their data really goes through the NICs."""
import re
from contextlib import contextmanager

import pytest

from harness import OURS, PROGRAMS, STORAGE, on

MIB = 1 << 20
TWO_GUESTS = f"{OURS} --peer ours --nics 1"
# docs/applications.md explains each flag.
MPIRUN = ("mpirun --allow-run-as-root --host guest0,guest1 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
          " -x UCX_TLS=rc_verbs,ud_verbs,self -x UCX_NET_DEVICES=ionic_0:1 -x UCX_UD_VERBS_ETH_DGID_CHECK=n")


@contextmanager
def over_rdma(guest, at_least):
    """That many bytes of RoCE packets must arrive, and not in loopback."""
    def counts():
        status = guest.model("status")
        return sum(nic["counters"]["rx_bytes"] for nic in status["nics"]), status["wire"]["frames"]

    before = counts()
    yield
    received, frames = (after - start for after, start in zip(counts(), before))
    assert received >= at_least and frames >= at_least / 4200


@on(TWO_GUESTS)
@pytest.mark.parametrize("provider, endpoint", [("verbs", "msg"), ("verbs;ofi_rxm", "rdm"), ("verbs;ofi_rxd", "rdm")])
@pytest.mark.parametrize("relaxed", [False, True], ids=["strict", "relaxed"])
def test_fi_pingpong(guest, provider, endpoint, relaxed):
    # By default, ofi_rxm sizes its CQ for 1,024 peers, which is more than a ring of this device holds.
    program = f'FI_UNIVERSE_SIZE=16 fi_pingpong -p "{provider}" -e {endpoint} -c -I 10 -S 100000'
    # ofi_rxm drops the completions that it has not yet read when its peer disconnects: see docs/applications.md.
    preloads = ["stay-connected"] * ("rxm" in provider) + ["relax-all"] * relaxed
    program = f"LD_PRELOAD={':'.join(f'build/toolbox/lib/lib{name}.so' for name in preloads)} {program}"
    reordered = guest.model("status")["nics"][1]["counters"]["reordered_writes"]
    guest.model("set reorder=0.5")
    with over_rdma(guest, 2_000_000):
        output = guest.run(f"""
            ssh guest1 '{program}' &
            until ssh guest1 ss -Hltn sport = 47592 | grep -q .; do kill -0 $!; sleep 0.2; done
            {program} 192.0.2.11
            wait $!""", timeout=200)
    guest.model("set reorder=0")
    assert (guest.model("status")["nics"][1]["counters"]["reordered_writes"] > reordered) == relaxed
    assert re.search(r"^97k +10 +=10 ", output, re.MULTILINE), output


# Debian's ucx_perftest finds its peer through MPI.
@on(TWO_GUESTS)
@pytest.mark.parametrize("test", ["put_bw -d ionic_0:1 -x rc_verbs -D zcopy", "tag_bw"])
def test_ucx_perftest(guest, test):
    with over_rdma(guest, 200 * 65536):
        output = guest.run(f"{MPIRUN} ucx_perftest -t {test} -s 65536 -n 200 -w 10", timeout=200)
    assert re.search(r"^Final: +200 ", output, re.MULTILINE), output


@on(TWO_GUESTS)
def test_mpi_allreduce(guest):
    with over_rdma(guest, 8 * MIB):
        output = guest.run(f"{MPIRUN} {PROGRAMS}/allreduce", timeout=200)
    assert sorted(re.findall(r"rank (\d) of 2: 0 wrong sums", output)) == ["0", "1"]


@on(STORAGE)
def test_nvme_over_rdma(guest):
    with over_rdma(guest, 128 * MIB):
        assert "err= 0" in guest.run("vm-tests/programs/nvme-loop", timeout=200)
