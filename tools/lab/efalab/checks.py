# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What went wrong in a lab: kernel warnings, leaks and violations."""

import json
import re
import time
import uuid

from . import shell, simulator, state
from .errors import LabError

KERNEL_WARNING = re.compile("|".join([
    r"\bWARNING:", r"\bBUG\b", r"\bOops\b", r"Kernel panic",
    r"general protection fault", r"\bKASAN:", r"\bUBSAN:",
    r"INFO: trying to register non-static key",
    r"turning off the locking correctness validator",
    r"DMA-API: (?!preallocated|debugging enabled|dma_debug_entry pool)",
    r"DMAR: .*[Ff]ault\b", r"INFO: task .* blocked for more than",
    r"rcu.*detected (expedited )?stall", r"irq \d+: nobody cared",
    r"unregister_netdevice: waiting for", r"kmemleak: .* disabled",
    r"Call [Tt]race:", r"enqueued on deprecated workqueue",
]))
REPORT_LINES = 60
CONSOLE_SECONDS = 30
MARK = "lab: mark"

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# kmemleak reports an object once it is five seconds old, and two scans have
# seen the same contents.
LEAK_SCAN = f"""
    [ -e {KMEMLEAK} ] || exit 0
    set -e
    sleep 5 &
    echo scan > {KMEMLEAK}
    wait
    echo scan > {KMEMLEAK}
    cat {KMEMLEAK}
"""


def console_text(guest: str) -> str:
    return state.console(guest).read_text(errors="replace")


def flush_console(guest: str) -> None:
    """Wait until all that the kernel has logged is in the console file."""
    if state.off_mark(guest).exists() or state.frozen_mark(guest).exists():
        return
    mark = f"{MARK} {uuid.uuid4().hex[:8]}"
    shell.output(guest, f"echo '<7>{mark}' > /dev/kmsg")
    deadline = time.monotonic() + CONSOLE_SECONDS
    while mark not in console_text(guest):
        if time.monotonic() > deadline:
            raise LabError(f"the console of guest {guest} is stuck")
        time.sleep(0.02)


def kernel_warnings(guest: str, since: int = 0) -> list[str]:
    """Report the first warning after the console's first characters."""
    problems = []
    try:
        flush_console(guest)
    except LabError as error:
        problems.append(str(error))
    lines = console_text(guest)[since:].splitlines()
    for index, line in enumerate(lines):
        if KERNEL_WARNING.search(line):
            report = "\n".join(lines[index:index + REPORT_LINES])
            problems.append(f"the kernel of guest {guest} warned:\n{report}")
            break
    return problems


def leaks(guest: str) -> list[str]:
    if state.off_mark(guest).exists():
        return []
    try:
        lines = shell.output(guest, LEAK_SCAN).splitlines()
    except LabError as error:
        return [f"no scan for leaks: {error}"]
    if not lines:
        return []
    state.process_log(f"{guest}.kmemleak").write_text("\n".join(lines))
    return [f"the kernel of guest {guest} leaked:\n"
            + "\n".join(lines[:REPORT_LINES])]


def violations() -> list[str]:
    if not state.load_config().adapters:
        return []
    try:
        if not simulator.ask("counters")["violations"]:
            return []
        return ["the simulator saw a violation:\n"
                + json.dumps(simulator.ask("violations"), indent=2)]
    except LabError as error:
        return [str(error)]
