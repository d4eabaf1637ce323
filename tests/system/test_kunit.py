# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every module under tests/kunit/, on the debug kernel."""

import re

import pytest

from efalab.paths import CHECKOUT

MODULES = sorted(
    name for kbuild in CHECKOUT.glob("tests/kunit/*/Kbuild")
    for name in set(re.findall(r"(\w+_kunit)\.o\b", kbuild.read_text())))
# Suites are at the left margin of KTAP, and their cases are indented.
PASSED_CASE = re.compile(r"^ +ok \d+ (?!.*# SKIP)", re.MULTILINE)
FAILURE = re.compile(r"^ *not ok \d+ .*", re.MULTILINE)
FILTER = "/sys/module/kunit/parameters/filter_glob"


def run_suites(guest, module, parameters="", pattern="*"):
    """Run the cases that match SUITE[.CASE]; fail if one does or none ran."""
    # Suites run as the module loads, and their results go when it unloads.
    ktap = guest.sh(f"""
        set -e
        printf '{pattern}' > {FILTER}
        modprobe {module} {parameters}
        printf '*' > {FILTER}
        cat /sys/kernel/debug/kunit/*/results
        rmmod {module}
    """, timeout=600).stdout
    print(ktap)
    assert not FAILURE.findall(ktap)
    assert PASSED_CASE.findall(ktap)


def test_every_built_module_is_run(lab):
    built = lab.a.sh("ls /lib/modules/$(uname -r)/updates").stdout
    assert MODULES
    assert sorted(re.findall(r"(\w+_kunit)\.ko", built)) == MODULES


@pytest.mark.parametrize("module", MODULES)
def test_kunit(lab, module):
    run_suites(lab.a, module)
