# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs rdma-core's tests, and writes each one's outcome to outcomes.json.

Run it beside the package "tests". It takes the arguments of run_tests.py.
"""

import json
import multiprocessing
import random
import sys
import unittest
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

# Some tests draw their attributes, and skip on those that libefa refuses.
# With this seed none does.
SEED = 4


def flatten(suite):
    for each in suite:
        yield from (flatten(each) if isinstance(each, unittest.TestSuite)
                    else [each])


def run(name):
    """Return its worst outcome, and the reason for that."""
    random.seed(SEED)
    result = unittest.TestSuite([TESTS[name]]).run(unittest.TestResult())
    for outcome, found in [("fail", result.failures + result.errors),
                           ("skip", result.skipped)]:
        if found:
            return outcome, found[-1][1]
    return "pass", ""


def run_apart(name):
    """What one leaves to the garbage collector can crash pyverbs later."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            outcome = child.submit(run, name).result()
        except BrokenProcessPool:
            outcome = "fail", "it has crashed"
    print(name, *outcome, flush=True)
    return outcome


if __name__ == "__main__":
    sys.path[:0] = [".", "tests"]
    import args_parser
    args_parser.parser.parse_args()
    TESTS = {test.id(): test for test in
             flatten(unittest.defaultTestLoader.loadTestsFromName("tests"))}
    Path("outcomes.json").write_text(json.dumps(
        {name: run_apart(name) for name in TESTS}))
