# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The few Debian packages that the host itself needs."""

import os
import shutil
import subprocess
import sys

from .errors import LabError
from .steps import say

PACKAGE_OF = {
    "bwrap": "bubblewrap",
    "mmdebstrap": "mmdebstrap",
    "newuidmap": "uidmap",
}


def require(*programs: str) -> None:
    """Install the packages of those programs that are missing."""
    missing = [PACKAGE_OF[name] for name in programs if not shutil.which(name)]
    if not missing:
        return
    apt = ["apt-get", "-qq"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    say(f"installing {' '.join(missing)}")
    try:
        for action in ["update"], ["install", "-y", *missing]:
            subprocess.run(apt + action, stdin=subprocess.DEVNULL,
                           stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise LabError(f"{error}\nAs root, run: apt-get install "
                       + " ".join(missing)) from error
