# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Directories that are built once and shared by every checkout."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .paths import CACHE
from .steps import say


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for the holder of {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, recipe: list[str],
           build: Callable[[Path, Path], None]) -> Path:
    """Return the entry for a recipe; build(directory, log) makes it.

    Kernel build trees record their own path, so an entry is built in place
    and a stamp, written last, tells a whole one from an interrupted one.
    """
    key = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:12]
    entry = CACHE / f"{name}-{key}"
    stamp = entry / ".complete"
    if stamp.exists():
        return entry
    with locked(Path(f"{entry}.lock")):
        if not stamp.exists():
            if entry.exists():
                shutil.rmtree(entry)
            entry.mkdir()
            build(entry, Path(f"{entry}.log"))
            stamp.touch()
    return entry


def read_recipe(path: Path) -> list[str]:
    """Return the lines that matter, so that a new comment builds nothing."""
    return [line for line in path.read_text().splitlines()
            if line and not line.startswith("#")]
