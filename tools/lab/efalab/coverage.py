# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Report the drivers' line coverage over every lab that had --gcov."""

import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from . import shell
from .errors import LabError
from .paths import BUILD, CHECKOUT, inside
from .root import in_root

COUNTS = BUILD / "coverage/counts"
DRIVERS = inside(CHECKOUT / "drivers")
LEAST_PERCENT = 90

# debugfs gives its files no size, so tar cannot read them in place.
EXPORT = """
    set -eo pipefail
    cp -a /sys/kernel/debug/gcov/src /tmp/gcov
    tar -czC /tmp/gcov . | base64
"""

Lines = dict[int, bool]


def save(guest: str) -> None:
    """Keep a guest's counts, which include its unloaded modules'."""
    COUNTS.mkdir(parents=True, exist_ok=True)
    subprocess.run("base64 -d | tar -xz", input=shell.output(guest, EXPORT),
                   cwd=tempfile.mkdtemp(dir=COUNTS), shell=True, text=True,
                   check=True)


def read_counts() -> dict[Path, Lines]:
    """KUnit compiles a source again, so merge by line and not by object."""
    data = [inside(path) for path in COUNTS.rglob("*.gcda")]
    if not data:
        raise LabError("no counts; 'make coverage' collects them")
    reports = subprocess.check_output(
        in_root("gcov", "--json-format", "--stdout", *data), text=True)
    sources: dict[Path, Lines] = defaultdict(dict)
    for report in map(json.loads, reports.splitlines()):
        for source in report["files"]:
            lines = sources[Path(source["file"]).resolve()]
            for line in source["lines"]:
                number = line["line_number"]
                lines[number] = lines.get(number, False) or line["count"] > 0
    return sources


def main() -> int:
    modules: dict[str, list[bool]] = defaultdict(list)
    for path, lines in sorted(read_counts().items()):
        if not path.is_relative_to(DRIVERS):
            continue
        _, _, module, *name = path.relative_to(DRIVERS).parts
        modules[module] += lines.values()
        if missed := [str(line) for line in sorted(lines) if not lines[line]]:
            print(f"{module}/{Path(*name)} misses {' '.join(missed)}")
    shares = {}
    for module, hits in modules.items():
        shares[module] = 100 * sum(hits) / len(hits)
        print(f"{module}.ko: {shares[module]:.1f}% of {len(hits)} lines")
    if min(shares.values()) < LEAST_PERCENT:
        raise LabError(f"coverage is below {LEAST_PERCENT}%")
    return 0
