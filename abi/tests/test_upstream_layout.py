# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""ionic-abi.h keeps every structure, field and constant of Linux's own header, and adds only the QP request's tail."""
import re
import subprocess
from pathlib import Path

import pytest

OURS = Path(__file__).resolve().parent.parent / "ionic-abi.h"
UPSTREAM = [Path("/usr/src/linux-upstream/include/uapi/rdma/ionic-abi.h"),
            Path("/usr/src/rdma-core/kernel-headers/rdma/ionic-abi.h")]


def layout(header, folder):
    """From the compiler's debug information: each structure's size, and each field's offset and size."""
    built = folder / "header.o"
    subprocess.run(["gcc", "-g", "-fno-eliminate-unused-debug-types", "-c", "-x", "c", header, "-o", built], check=True)
    found = {}
    for name, body in re.findall(r"struct (ionic_\w+) \{(.*?)\n\}", subprocess.check_output(["pahole", built], text=True), re.DOTALL):
        found[name] = int(re.search(r"size: (\d+)", body)[1])
        fields = re.findall(r"(\w+)(?:\[\d+\])?(?: __attribute__\S+)?; +/\* +(\d+) +(\d+) \*/", body)
        assert len(fields) == int(re.search(r"members: (\d+)", body)[1])
        found |= {f"{name}.{field}": (int(offset), int(size)) for field, offset, size in fields}
    return found


def constants(header):
    macros = subprocess.check_output(["gcc", "-E", "-dM", "-x", "c", header], text=True)
    return {name: int(value, 0) for name, value in re.findall(r"#define (IONIC_\w+) (\S+)", macros)}


@pytest.mark.parametrize("header", UPSTREAM, ids=["linux", "rdma-core"])
def test_structures(header, tmp_path):
    theirs = layout(header, tmp_path)
    assert theirs["ionic_qp_req"] == 40 and theirs["ionic_ctx_resp.phc_offset"] == (32, 8)
    tail = {"ionic_qp_req": 48, "ionic_qp_req.ionic_flags": (40, 4), "ionic_qp_req.rsvd_pad": (44, 4)}
    assert layout(OURS, tmp_path) == theirs | tail


@pytest.mark.parametrize("header", UPSTREAM, ids=["linux", "rdma-core"])
def test_constants(header):
    theirs = constants(header)
    assert "IONIC_CMB_EXPDB" in theirs and theirs.items() <= constants(OURS).items()
