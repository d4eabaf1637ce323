# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Slow commands, run with progress on the terminal and output in a log."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from .errors import LabError

PROGRESS_SECONDS = 20
FAILURE_LINES = 40


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def tail(log: Path, lines: int) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


def run_step(title: str, command: Sequence[str], log: Path) -> None:
    say(title)
    start = time.monotonic()
    with log.open("wb") as output, subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output,
            stderr=subprocess.STDOUT) as process:
        while process.returncode is None:
            try:
                process.wait(PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                elapsed = time.monotonic() - start
                say(f"{elapsed:5.0f} s  {tail(log, 1)[:64]}")
    if process.returncode:
        raise LabError(f"{title} failed; {log} ends:\n"
                       + tail(log, FAILURE_LINES))
