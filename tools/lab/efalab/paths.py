# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Where things are, on the host and inside the root."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
RECIPES = CHECKOUT / "tools/lab/recipes"
BUILD = CHECKOUT / "build"
STATE = BUILD / "lab"
CACHE = Path(os.environ.get("EFA_LAB_CACHE")
             or Path.home() / ".cache/efa-rc").resolve()

# Fixed names inside the root keep cached build trees valid for every
# checkout, and socket paths short.
MOUNTS = {CACHE: Path("/cache"), CHECKOUT: Path("/src")}


def inside(path: Path) -> Path:
    """Return the name that a host path has inside the root."""
    for source, target in MOUNTS.items():
        if path.is_relative_to(source):
            return target / path.relative_to(source)
    raise ValueError(f"{path} is not visible inside the root")
