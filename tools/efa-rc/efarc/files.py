# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Files that are changed whole, and by one command at a time."""

import contextlib
import fcntl
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from .system import Refusal

LOCKS = Path("/run/efa-rc")
T = TypeVar("T")


@contextlib.contextmanager
def directory_of(path: Path) -> Iterator[int]:
    descriptor = os.open(path.parent, os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """The lock is where no other user can take it."""
    LOCKS.mkdir(mode=0o700, exist_ok=True)
    with (LOCKS / f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def replace(path: Path, text: str, mode: int) -> None:
    """A crash leaves the old file or the new one."""
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a regular file")
    path = path.resolve()
    with directory_of(path) as directory, tempfile.TemporaryDirectory(
            prefix=".", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        with draft.open("w") as file:
            os.fchmod(file.fileno(), mode)
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
        os.fsync(directory)


def load(path: Path, parse: Callable[[Any], list[T]]) -> list[T]:
    """Return what a JSON file holds. One that is missing holds nothing."""
    try:
        return parse(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return []
    except (Refusal, ValueError, OverflowError) as error:
        raise Refusal(f"{path} is damaged: {error}") from error
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(f"{path} is damaged: an entry is missing, or is of the "
                      f"wrong kind ({error})") from error
