# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs rdma-core's tests, and writes each one's outcome to outcomes.json.

Run it beside the package "tests". It takes the arguments of run_tests.py.
"""

import json
import random
import sys
import unittest
from pathlib import Path

# Some tests draw their attributes, and skip on those that libefa refuses.
# With this seed none does.
SEED = 4


class Result(unittest.TextTestResult):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.started = []

    def startTest(self, test):
        super().startTest(test)
        self.started.append(test)
        random.seed(SEED)

    def outcomes(self):
        """Map each test to its worst outcome, and the reason for that."""
        outcomes = {}
        for outcome, tests in [("pass", [(test, "") for test in self.started]),
                               ("skip", self.skipped),
                               ("fail", self.failures + self.errors)]:
            for test, reason in tests:
                whole_test = getattr(test, "test_case", test)
                outcomes[whole_test.id()] = outcome, reason
        return outcomes


class Runner(unittest.TextTestRunner):
    resultclass = Result


if __name__ == "__main__":
    sys.path[:0] = [".", "tests"]
    import args_parser
    args_parser.parser.parse_args()
    result = unittest.main("tests", testRunner=Runner, exit=False).result
    Path("outcomes.json").write_text(json.dumps(result.outcomes()))
