# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A guest's QEMU monitor, which speaks QMP."""

import json
from typing import Any

from . import state
from .errors import LabError

ANSWER_SECONDS = 30


def execute(guest: str, command: str) -> Any:
    """Run a command that takes no arguments, and return its result."""
    state.load_config()
    if state.off_mark(guest).exists():
        raise LabError(f"guest {guest} is powered off")
    try:
        with state.connect(state.monitor_socket(guest),
                           ANSWER_SECONDS) as monitor, \
                monitor.makefile("rb") as lines:
            for name in "qmp_capabilities", command:
                monitor.sendall(json.dumps({"execute": name}).encode())
                # Skip the greeting, and events.
                answer: dict[str, Any] = {}
                while not answer.keys() & {"return", "error"}:
                    answer = json.loads(lines.readline())
    except (OSError, ValueError) as error:
        raise LabError(f"the QEMU of guest {guest} does not answer ({error}); "
                       f"see {state.process_log(guest)}") from None
    if "error" in answer:
        raise LabError(f"guest {guest}: {answer['error']['desc']}")
    return answer["return"]
