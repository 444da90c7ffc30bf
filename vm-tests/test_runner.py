# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""scripts/vm passes text, streams and statuses through unchanged, and fails a run that went wrong unnoticed."""
import pytest

from harness import CHECKOUT, vm


def test_arguments_streams_files_and_status():
    words = ["two words", "$(false) `x` 'quoted\" \\", "", "line\nbreak", "é*"]
    note = CHECKOUT / "build/written-by-a-guest"
    note.unlink(missing_ok=True)
    script = f'printf "[%s]" "$@"; wc -c >/dev/stderr; sleep 1000 & pwd >{note.relative_to(CHECKOUT)}; exit 7'
    run = vm("--kernel", "LATEST", "--", "bash", "-c", script, "bash", *words, input="x" * 300_000)
    assert (run.returncode, run.stdout) == (7, "".join(f"[{word}]" for word in words))
    assert run.stderr.endswith("300000\n")
    assert note.read_text() == f"{CHECKOUT}\n"


def test_a_kernel_warning_fails_the_run():
    run = vm("--", "bash", "-c", "echo '<4>WARNING: staged by a test' >/dev/kmsg; sleep 0.2")
    assert run.returncode == 125 and "staged by a test" in run.stderr


def test_a_violation_fails_the_run():
    # Upstream's kernel QPs never set the WQE colour.
    run = vm("--driver", "upstream", "--set", "check-color=1", "--", "bash", "-c", "rping -c -a 192.0.2.2 -I 192.0.2.1; true")
    assert run.returncode == 125 and "violation: wqe-color" in run.stderr


def test_the_timeout():
    assert vm("--timeout", "2", "--", "sleep", "1000").returncode == 124


@pytest.mark.parametrize("arguments, complaint", [
    ("--kernel 5.4", "invalid choice"),
    ("--kernel 6.1 --driver upstream", "no upstream RDMA driver"),
    ("--driver upstream --cpus 2", "fewer than 4 CPUs"),
    ("--memory lots", "not a size"),
    ("--set loss", "not NAME=VALUE"),
    ("--set loss=2", "--loss"),
    ("--set colour=red", "--colour"),
])
def test_bad_options_name_their_cause(arguments, complaint):
    run = vm(*arguments.split(), "--", "true")
    assert run.returncode != 0 and complaint in run.stderr
