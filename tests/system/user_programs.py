# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The programs of tests/verbs/user, built for the guests to run."""

import pytest

from efalab.kernels import JOBS
from efalab.paths import BUILD, inside
from efalab.root import in_root
from efalab.steps import run_step

OUTPUT = BUILD / "user"


@pytest.fixture(scope="session")
def programs():
    """Build them all, and return their directory as a guest sees it."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    run_step("building the user programs", in_root(
        "make", JOBS, "-C", "tests/verbs/user", f"O={inside(OUTPUT)}"),
        OUTPUT / "build.log")
    return inside(OUTPUT)
