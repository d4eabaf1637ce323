# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Starting efa-sim, and its control socket."""

import json
from pathlib import Path
from typing import Any

from . import state
from .config import Config
from .errors import LabError

ANSWER_SECONDS = 30


def command_line(config: Config, program: Path) -> list[str]:
    line = [str(program), "--control", state.SIM_SOCKET,
            "--seed", str(config.seed)]
    for guest in config.guests:
        for name in config.adapters_of(guest):
            line += ["--adapter", f"{name}:{config.profile_of(guest)}:"
                     + state.adapter_socket(name)]
    return line


def ask(line: str) -> Any:
    """Return the simulator's answer, which may be {"error": ...}."""
    if not state.load_config().adapters:
        raise LabError("a lab without adapters has no simulator")
    try:
        with state.connect(state.SIM_SOCKET, ANSWER_SECONDS) as control:
            control.sendall(f"{line}\n".encode())
            with control.makefile("rb") as answer:
                return json.load(answer)
    except (OSError, ValueError) as error:
        raise LabError(f"the simulator does not answer ({error}); "
                       f"see {state.process_log('sim')}") from None
