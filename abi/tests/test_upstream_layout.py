# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""ionic-abi.h keeps every structure, field and constant of Linux's own header, and adds only the QP request's tail."""
from pathlib import Path

import pytest

from abilib.layout import describe

OURS = Path(__file__).resolve().parent.parent / "ionic-abi.h"
UPSTREAM = [Path("/usr/src/linux-upstream/include/uapi/rdma/ionic-abi.h"),
            Path("/usr/src/rdma-core/kernel-headers/rdma/ionic-abi.h")]


def constants_and_structures(header):
    constants, _, structures = describe([header]).partition("struct ")
    return set(constants.splitlines()), structures


@pytest.mark.parametrize("header", UPSTREAM, ids=["linux", "rdma-core"])
def test_the_layout_is_upstreams(header):
    (our_constants, ours), (their_constants, theirs) = map(constants_and_structures, (OURS, header))
    assert "constant IONIC_CMB_EXPDB = 4" in their_constants and their_constants <= our_constants
    assert " 32 phc_offset: u64" in theirs
    tail = "     40 ionic_flags: u32\n     44 rsvd_pad: u32\n"
    assert ours.replace("ionic_qp_req: size 48", "ionic_qp_req: size 40").replace(tail, "") == theirs
