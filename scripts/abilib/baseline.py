# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Compares each binary interface with its file in abi/baseline/, or rewrites that file."""
import argparse
import difflib
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .layout import describe

LIBRARY = Path("build/toolbox/lib/libionic.so.1")
INCLUDE = Path("userspace/libionic/include")
DETAIL = INCLUDE / "ionic/detail"
INTERFACES = ["symbols", "uverbs", "direct-verbs", "inline"]


def exports(*options: str) -> list[str]:
    names = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--format=just-symbols", *options, LIBRARY], text=True)
    return sorted(names.splitlines())


def functions(version: str) -> list[str]:
    return [re.split(r"[(@]", name)[0] for name in exports("--demangle") if re.search(f"@@{version}", name)]


def current(interface: str, compiler: Sequence[str] = ("g++",)) -> str:
    if interface == "symbols":
        return "".join(f"{name}\n" for name in exports())
    if interface == "uverbs":
        return describe([Path("abi/ionic-abi.h")], compiler=compiler)
    if interface == "direct-verbs":
        return describe([INCLUDE / "infiniband/ionic_dv.h"], functions(r"IONIC_\d"), compiler=compiler)
    return describe([DETAIL / "state.hpp", DETAIL / "operation.hpp"], functions("IONIC_INLINE"),
                    [DETAIL / "adoption.hpp", DETAIL / "poll.hpp", DETAIL / "send.hpp"], [Path("abi")], compiler)


def keeps_layout_version(old: str, new: str) -> bool:
    return any(line.startswith("constant layout_version ") for line in {*old.splitlines()} & {*new.splitlines()})


def settle(interface: str, update: bool) -> bool:
    file = Path(f"abi/baseline/{interface}.txt")
    old, new = file.read_text() if file.exists() else "", current(interface)
    if old == new:
        return True
    sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), str(file), "now"))
    if keeps_layout_version(old, new):
        print(f"Programs have the old layout compiled in. Raise layout_version in {DETAIL}/state.hpp first.")
        return False
    if update:
        file.write_text(new)
    else:
        print(f"The {interface} interface has changed. If that is meant (see docs/abi.md), run: make abi-baseline")
    return update


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/abi-baseline", description=__doc__)
    parser.add_argument("--update", action="store_true", help="accept the differences")
    parser.add_argument("interfaces", nargs="*", type=str.lower, choices=INTERFACES, help="default: all")
    given = parser.parse_args()
    if not LIBRARY.exists():
        parser.error(f"{LIBRARY} is missing; run make first")
    try:
        return 0 if all([settle(interface, given.update) for interface in given.interfaces or INTERFACES]) else 1
    except subprocess.CalledProcessError as error:
        parser.exit(2, f"{parser.prog}: {error.cmd[0]} failed\n")


if __name__ == "__main__":
    sys.exit(main())
