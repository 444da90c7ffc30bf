# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each binary interface is as abi/baseline/ has it, and each kind of change to one is caught until it is accepted."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from abilib import baseline

CHECKOUT = Path(__file__).resolve().parents[2]
UVERBS, DIRECT, STATE = "abi/ionic-abi.h", baseline.INCLUDE / "infiniband/ionic_dv.h", baseline.DETAIL / "state.hpp"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Of what the check reads, under a path with a space."""
    folder = tmp_path / "a copy"
    for part in ("abi", "scripts", baseline.INCLUDE):
        shutil.copytree(CHECKOUT / part, folder / part)
    (folder / baseline.LIBRARY).parent.mkdir(parents=True)
    shutil.copy(CHECKOUT / baseline.LIBRARY, folder / baseline.LIBRARY)
    monkeypatch.chdir(folder)


def check(*arguments, checkout=Path()):
    done = subprocess.run([checkout / "scripts/abi-baseline", *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def edit(file, pattern, replacement):
    text, count = re.subn(pattern.encode(), replacement.encode(), Path(file).read_bytes())
    assert count
    Path(file).write_bytes(text)


def test_nothing_has_changed():
    status, output = check(checkout=CHECKOUT)
    assert status == 0, output


@pytest.mark.parametrize("interface", ["uverbs", "direct-verbs", "inline"])
def test_another_compiler_and_another_path_give_the_same_text(copy, interface):
    text = baseline.current(interface, ["clang++", "-fstandalone-debug"])
    assert text == Path(f"abi/baseline/{interface}.txt").read_text()


@pytest.mark.parametrize("interface, file, pattern, replacement, shown", [
    pytest.param("symbols", baseline.LIBRARY, "set_gda", "set_gpu", "-ionic_dv_qp_set_gda@@IONIC_1.1", id="symbol"),
    pytest.param("symbols", baseline.LIBRARY, r"IONIC_1\.1", "IONIC_1.9", "+ionic_dv_get_qp@@IONIC_1.9", id="version"),
    pytest.param("direct-verbs", DIRECT, "uint8_t udma_idx", "int udma_idx", "ibv_cq*, i32) -> i32", id="argument"),
    pytest.param("direct-verbs", DIRECT, "uint8_t cq_qtype", "uint16_t cq_qtype", "18 cq_qtype: u16", id="into-padding"),
    pytest.param("uverbs", UVERBS, r"(__u8 sq_spec;)(\s+)(__u8 rq_spec;)", r"\3\2\1", "32 rq_spec: u8", id="swap"),
    pytest.param("uverbs", UVERBS, r"(IONIC_CMB_UC\s+)0x10", r"\g<1>0x20", "IONIC_CMB_UC = 32", id="flag")])
def test_a_change_fails_until_it_is_accepted(copy, interface, file, pattern, replacement, shown):
    edit(file, pattern, replacement)
    status, output = check(interface)
    assert status == 1 and shown in output and "make abi-baseline" in output, output
    assert check("--update", interface)[0] == 0
    assert check(interface) == (0, "")


def test_a_change_to_the_inline_state_also_needs_a_new_layout_version(copy):
    edit(baseline.DETAIL / "lock.hpp", "uint8_t tenure_", "uint16_t tenure_")
    status, output = check("--update", "inline")
    assert status == 1 and "tenure_: u16" in output and "Raise layout_version" in output, output
    edit(STATE, r"layout_version = \d+;", "layout_version = 999;")
    assert check("inline")[0] == 1
    assert check("--update", "inline")[0] == 0
    assert "tenure_: u16" in Path("abi/baseline/inline.txt").read_text()
