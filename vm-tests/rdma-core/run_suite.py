# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs rdma-core's Python suite, unchanged, in a guest. usage: run_suite.py FOLDER

The folder holds the unpacked suite, and gets outcomes.json: each test's outcome and the reason for it.
"""
import json
import sys
import unittest
from pathlib import Path

folder = Path(sys.argv[1])
sys.path[:0] = [str(folder), str(folder / "tests")]
sys.argv[1:] = ["--dev", "ionic_0"]
__import__("args_parser").parser.parse_args()


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.started = []

    def startTest(self, test):
        super().startTest(test)
        self.started.append(test.id())
        print(test.id(), flush=True)


result = Outcomes()
unittest.defaultTestLoader.loadTestsFromModule(__import__("tests")).run(result)
outcomes = {name: ("passed", "") for name in result.started}
for outcome, cases in (("skipped", result.skipped), ("failed", result.failures + result.errors)):
    outcomes |= {getattr(case, "test_case", case).id(): (outcome, reason) for case, reason in cases}
(folder / "outcomes.json").write_text(json.dumps({name.removeprefix("tests."): each for name, each in outcomes.items()}))
