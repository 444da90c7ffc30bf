# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Boots each pairing of kernel, driver and provider, runs the checks or your program on it, and prints a table."""
import argparse
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from vmlib import builds

CALLER = Path(os.environ["CALLER_FOLDER"])
KERNELS, HALVES = ["6.1", "6.12", "latest"], ["ours", "upstream"]


@dataclass(frozen=True)
class Pairing:
    names: tuple[str, str, str]  # of kernel, driver and provider
    options: str


class Plugin:
    """Gives vm-tests/pairings.py its machines and the user's program, and gathers the results."""

    def __init__(self, pairings: list[Pairing], program: str, seconds: int) -> None:
        self.pairings = {"-".join(pairing.names): pairing for pairing in pairings}
        self.program = (program, seconds)
        self.passed: dict[tuple[str, str], bool] = {}

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize("guest", [each.options for each in self.pairings.values()], ids=list(self.pairings), indirect=True)

    @pytest.fixture(name="program")
    def users_program(self) -> tuple[str, int]:
        return self.program

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        check, _, pairing = report.nodeid.partition("::test_")[2].removesuffix("]").partition("[")
        if report.when == "call" or not report.passed:
            self.passed[pairing, check] = report.passed

    def table(self) -> str:
        checks = list(dict.fromkeys(check for _, check in self.passed))
        words = {True: "pass", False: "FAIL", None: "-"}
        rows = [["kernel", "driver", "provider", *checks]]
        rows += [[*each.names, *(words[self.passed.get((name, check))] for check in checks)] for name, each in self.pairings.items()]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(prog="scripts/abi-runs", usage="%(prog)s [OPTION...] [-- PROGRAM...]", description=__doc__,
                                   epilog="The exit status is 0 if all passed, 1 if something failed, and 2 otherwise.")
    add = made.add_argument
    for name, choices in ("kernel", KERNELS), ("driver", HALVES), ("provider", HALVES):
        add(f"--{name}", type=str.lower, choices=choices, action="append", help="only this one; may be repeated")
    add("--module", type=lambda name: builds.module(CALLER / name), metavar="FILE", help="your own build of either driver")
    add("--library", type=lambda name: builds.library(CALLER / name), metavar="FILE", help="your own build of either provider")
    add("--junit", type=CALLER.joinpath, default=Path("build/abi-runs.xml"), metavar="FILE", help="default: %(default)s")
    add("--timeout", type=int, default=120, metavar="SECONDS", help="for PROGRAM (default: %(default)s)")
    add("program", nargs="*", metavar="PROGRAM", help="runs as root in place of the checks, and passes with status 0")
    return made


def choose(given: argparse.Namespace, scratch: Path) -> list[Pairing]:
    def own(option: str, file: Path) -> dict[str, str]:
        """Through a link, since the harness splits options at spaces."""
        link = scratch / option
        link.symlink_to(file)
        return {"yours": f"--{option} {link}"}

    kernels = given.kernel or KERNELS
    drivers = {name: f"--driver {name}" for name in given.driver or HALVES}
    providers = {name: f"--provider {name}" for name in given.provider or HALVES}
    if given.module:
        kernels, drivers = [given.module.kernel], own("module", given.module.path)
    if given.library:
        providers = own("library", given.library.path)
    return [Pairing((kernel, driver, provider), f"--kernel {kernel} {drivers[driver]} {providers[provider]}")
            for kernel, driver, provider in itertools.product(kernels, drivers, providers)
            if driver != "upstream" or kernel == "latest"]


def main() -> int:
    options = parser()
    given = options.parse_args()
    if given.module and (given.kernel or given.driver) or given.library and given.provider:
        options.error("--module settles the kernel and the driver, and --library the provider")
    with tempfile.TemporaryDirectory(dir="/run") as scratch:
        pairings = choose(given, Path(scratch))
        if not pairings:
            options.error("upstream's driver needs --kernel latest")
        if not given.program and subprocess.run(["scripts/build", "user", "verbs-tests"]).returncode:
            return 2
        plugin = Plugin(pairings, f"cd {shlex.quote(str(CALLER))}; {shlex.join(given.program)}", given.timeout)
        status = pytest.main(["vm-tests/pairings.py", "-q", "-k", "program" if given.program else "not program",
                              f"--junitxml={given.junit}", "-o", "junit_suite_name=abi-runs"], [plugin])
    print(f"\n{plugin.table()}")
    return min(status, 2)


sys.exit(main())
