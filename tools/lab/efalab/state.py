# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The files and sockets of this checkout's lab, all in build/lab/."""

import dataclasses
import json
import os
import socket
from pathlib import Path

from .config import Config
from .errors import LabError
from .paths import STATE

# Exists from "up" to "down".
CONFIG = STATE / "config.json"
# Held by every process of the lab.
LOCK = STATE / "lock"
SUPERVISOR_LOG = STATE / "supervisor.log"
STOP_SOCKET = "stop.sock"
POWER_SOCKET = "power.sock"
SIM_SOCKET = "sim.sock"
ETHERNET_SOCKET = "ethernet.sock"


def console(guest: str) -> Path:
    return STATE / f"{guest}.console"


def process_log(name: str) -> Path:
    return STATE / f"{name}.log"


def block_counts(guest: str) -> Path:
    return STATE / f"{guest}.blocks"


def disk(guest: str) -> Path:
    return STATE / f"{guest}.disk"


def volume(guest: str) -> Path:
    return STATE / f"{guest}.volume.disk"


def firmware_variables(guest: str) -> Path:
    return STATE / f"{guest}.variables.disk"


def off_mark(guest: str) -> Path:
    """Exists from "power-off" to "power-on"."""
    return STATE / f"{guest}.off"


def frozen_mark(guest: str) -> Path:
    """Exists from "freeze" to "thaw"."""
    return STATE / f"{guest}.frozen"


def monitor_socket(guest: str) -> str:
    return f"{guest}.qmp.sock"


def agent_socket(guest: str) -> str:
    return f"{guest}.agent.sock"


def shell_socket(guest: str) -> str:
    return f"{guest}.shell.sock"


def adapter_socket(adapter: str) -> str:
    return f"{adapter}.vfio.sock"


def save_config(config: Config) -> None:
    CONFIG.write_text(json.dumps(dataclasses.asdict(config)))


def load_config() -> Config:
    try:
        return Config(**json.loads(CONFIG.read_text()))
    except FileNotFoundError:
        raise LabError("the lab is not up") from None


def connect(name: str, timeout: float) -> socket.socket:
    # A socket's path is limited to 108 bytes, and a checkout's is not.
    directory = os.open(STATE, os.O_PATH)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(f"/proc/self/fd/{directory}/{name}")
    except OSError:
        connection.close()
        raise
    finally:
        os.close(directory)
    connection.settimeout(timeout)
    return connection
