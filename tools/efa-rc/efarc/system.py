# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Other programs, and the kernel's attribute files."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any


class Refusal(Exception):
    """One line for the user."""


def search_path() -> str:
    return f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def attempt(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True,
                          errors="replace",
                          env={**os.environ, "LC_ALL": "C",
                               "PATH": search_path()})


def run(*command: str) -> str:
    result = attempt(*command)
    if result.returncode:
        raise Refusal(f"{command[0]}: {' '.join(result.stderr.split())}")
    return result.stdout


def listing(program: str, *arguments: str) -> list[dict[str, Any]]:
    """Return what one of iproute2's programs shows."""
    return list(json.loads(run(program, "-j", *arguments).strip() or "[]"))


def read(path: Path) -> str:
    return path.read_text().strip()


def write(path: Path, value: object) -> None:
    try:
        path.write_text(f"{value}\n")
    except OSError as error:
        raise Refusal(f"the kernel refuses '{value}' for {path}: "
                      f"{error.strerror}") from error
