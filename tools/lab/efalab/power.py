# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stopping and starting one guest of a lab that stays up."""

import json
import time

from . import lifecycle, monitor, shell, simulator, state
from .errors import LabError
from .supervisor import BOOT_SECONDS

DETACH_SECONDS = 30


def ask_supervisor(guest: str, command: list[str] | None) -> None:
    """Boot a guest with a command line, or kill it."""
    try:
        with state.connect(state.POWER_SOCKET, 2 * BOOT_SECONDS) as power, \
                power.makefile("rb") as answer:
            power.sendall(f"{json.dumps([guest, command])}\n".encode())
            failure = json.load(answer)
    except (OSError, ValueError) as error:
        raise LabError(f"the supervisor does not answer ({error}); "
                       f"see {state.SUPERVISOR_LOG}") from None
    if failure:
        raise LabError(failure)


def wait_until_detached(adapters: list[str]) -> None:
    deadline = time.monotonic() + DETACH_SECONDS
    for name in adapters:
        while simulator.ask("adapters")["adapters"][name]["attached"]:
            if time.monotonic() > deadline:
                raise LabError(f"{name} is still attached to a QEMU")
            time.sleep(0.02)


def power_off(guest: str) -> None:
    config = state.load_config()
    ask_supervisor(guest, None)
    state.off_mark(guest).touch()
    state.frozen_mark(guest).unlink(missing_ok=True)
    wait_until_detached(config.adapters_of(guest))


def power_on(guest: str) -> None:
    command, set_up = lifecycle.prepare_guest(state.load_config(), guest)
    ask_supervisor(guest, command)
    state.off_mark(guest).unlink(missing_ok=True)
    shell.output(guest, set_up)


def freeze(guest: str) -> None:
    monitor.execute(guest, "stop")
    state.frozen_mark(guest).touch()


def thaw(guest: str) -> None:
    monitor.execute(guest, "cont")
    state.frozen_mark(guest).unlink(missing_ok=True)
