# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's Python suite: on our stack nothing fails, and only what rdma-core/skips.txt lists is skipped."""
import collections
import compileall
import fnmatch
import gzip
import json
import shutil
from pathlib import Path

import pytest

from harness import CHECKOUT, OURS, PAIRINGS, on

INSTALLED = Path("/usr/share/doc/rdma-core/tests")
FOLDER = "build/rdma-core-suite"
ALLOWED_SKIPS = [line.split("#")[0].strip() for line in (CHECKOUT / "vm-tests/rdma-core/skips.txt").read_text().splitlines()
                 if line.split("#")[0].strip()]


def run_suite(guest):
    tests = CHECKOUT / FOLDER / "tests"
    shutil.rmtree(tests.parent, ignore_errors=True)
    shutil.copytree(INSTALLED, tests)
    for packed in tests.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    compileall.compile_dir(tests, quiet=2)  # much quicker here than in the guest
    guest.run(f"""
        echo 16 >/proc/sys/vm/nr_hugepages
        python3 vm-tests/rdma-core/run_suite.py {FOLDER}
        echo 0 >/proc/sys/vm/nr_hugepages""", timeout=900)
    return json.loads((tests.parent / "outcomes.json").read_text())


def allowed_to_skip(name):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in ALLOWED_SKIPS)


@on(OURS)
def test_our_stack(guest):
    outcomes = run_suite(guest)
    assert {name: why for name, (outcome, why) in outcomes.items() if outcome == "failed"} == {}
    skipped = {name: why for name, (outcome, why) in outcomes.items() if outcome == "skipped"}
    assert {name: why for name, why in skipped.items() if not allowed_to_skip(name)} == {}
    # The list is exact, so it cannot hide a test that stops running.
    assert [name for name in outcomes if allowed_to_skip(name) and name not in skipped] == []
    assert [pattern for pattern in ALLOWED_SKIPS if not fnmatch.filter(skipped, pattern)] == []


@pytest.mark.soak
@on(*PAIRINGS)
def test_no_pairing_passes_what_ours_skips(guest, capsys):
    outcomes = run_suite(guest)
    with capsys.disabled():
        print(f"\n{guest.options}: {dict(collections.Counter(outcome for outcome, _ in outcomes.values()))}")
    passed = [name for name, (outcome, _) in outcomes.items() if outcome == "passed"]
    assert passed and [name for name in passed if allowed_to_skip(name)] == []
