# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""scripts/abi-runs runs what it is given, and reports each result in its table, its XML and its status."""
import subprocess
from xml.etree import ElementTree

import pytest

from harness import CHECKOUT

MODULE, LIBRARY = CHECKOUT / "build/kernel/6.12/ionic_rdma_pci.ko", CHECKOUT / "build/toolbox/lib/libionic.so.1"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my files").mkdir()
    return tmp_path / "my files"


def attempt(folder, *arguments):
    return subprocess.run([CHECKOUT / "scripts/abi-runs", "--junit", "out.xml", *arguments], cwd=folder,
                          capture_output=True, text=True, timeout=3600)


def abi_runs(folder, status, *arguments):
    """The table's rows, and the text of each failure in the XML."""
    done = attempt(folder, *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    heading, *rows = (line.split() for line in done.stdout.rpartition("\n\n")[2].splitlines())
    report = ElementTree.parse(folder / "out.xml")
    assert len(report.findall(".//testcase")) == len(rows) * len(heading[3:])
    return rows, [failure.text for failure in report.iter("failure")]


def test_a_users_module_provider_and_program_are_the_ones_that_run(folder):
    (folder / "my.ko").write_bytes(MODULE.read_bytes().replace(b"admin_timeout_ms", b"marked_parameter"))
    (folder / "my.so").write_bytes(LIBRARY.read_bytes() + b"a mark")
    (folder / "check").write_text("""
        test -e /sys/module/ionic_rdma_pci/parameters/marked_parameter
        test "$1" = '$one; word'
        cmp my.so "$(LD_DEBUG=libs ibv_devinfo 2>&1 | sed -n 's/.*calling init: \\(.*libionic\\)/\\1/p')"
    """)
    rows, _ = abi_runs(folder, 0, "--module", "my.ko", "--library", "my.so", "--", "sh", "-e", "check", "$one; word")
    assert rows == [["6.12", "yours", "yours", "pass"]]


def test_a_failure_is_reported(folder):
    rows, (failure,) = abi_runs(folder, 1, "--kernel", "6.1", "--provider", "Upstream", "--", "sh", "-c", "expr 40 + 2; exit 3")
    assert rows == [["6.1", "ours", "upstream", "FAIL"]]
    assert "status 3" in failure and "42" in failure


@pytest.mark.parametrize("option, original, old, new, complaint", [
    ("--module", MODULE, b"vermagic=6.12", b"vermagic=5.10", "is for kernel 5.10"),
    ("--module", LIBRARY, b"", b"", "is neither"),
    ("--library", LIBRARY, b"verbs_register_driver_6", b"verbs_register_driver_3", "for another libibverbs"),
    ("--library", MODULE, b"", b"", "no libibverbs provider")])
def test_a_build_that_cannot_load_is_refused_with_the_reason(folder, option, original, old, new, complaint):
    (folder / "my.ko").write_bytes(original.read_bytes().replace(old, new))
    done = attempt(folder, option, "my.ko")
    assert done.returncode == 2 and complaint in done.stderr


@pytest.mark.soak
def test_every_pairing_passes(folder):
    rows, _ = abi_runs(folder, 0)
    assert len(rows) == 8 and all(row[3:] == ["pass"] * 6 for row in rows)


@pytest.mark.soak
def test_builds_of_upstreams_halves(folder):
    for name, original in (("my.ko", "/usr/src/linux-upstream/drivers/infiniband/hw/ionic/ionic_rdma.ko"),
                           ("my.so", "/usr/lib/x86_64-linux-gnu/libionic.so.1")):
        subprocess.run(["cp", original, folder / name], check=True)
    rows, _ = abi_runs(folder, 0, "--module", "my.ko", "--library", "my.so", "--", "pair", "ibv_rc_pingpong", "-c")
    assert rows == [["latest", "yours", "yours", "pass"]]
