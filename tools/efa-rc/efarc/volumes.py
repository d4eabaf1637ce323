# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The volumes that we connect to, as kept in nvme-cli's configuration.

Each is marked with our name as its "application", which makes nvme-cli's
own units pass it by. All else in the file is kept as it is.
"""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import files
from .files import T
from .names import checked_nqn, checked_port, checked_secret, resolve

FILE = Path("/etc/nvme/config.json")
APPLICATION = "efa-rc"
# I/O waits for its target for ever, as a file system does not survive an
# error. The keep-alive is slower than the link's own search for a dead peer.
TIMEOUTS = {"ctrl_loss_tmo": -1, "reconnect_delay": 2, "keep_alive_tmo": 30}


@dataclass
class Volume:
    nqn: str
    address: str
    port: int
    host_nqn: str
    host_id: str
    secret: str = ""
    timeouts: dict[str, int] = field(default_factory=TIMEOUTS.copy)


def is_ours(subsystem: dict[str, Any]) -> bool:
    return subsystem.get("application") == APPLICATION


def parse(hosts: Any) -> list[Volume]:
    return [Volume(checked_nqn(subsystem["nqn"]), resolve(port["traddr"]),
                   checked_port(port["trsvcid"]), checked_nqn(host["hostnqn"]),
                   str(uuid.UUID(host["hostid"])),
                   port.get("dhchap_key") and checked_secret(
                       port["dhchap_key"]) or "",
                   {name: int(port.get(name, usual))
                    for name, usual in TIMEOUTS.items()})
            for host in [] + hosts for subsystem in host.get("subsystems", [])
            if is_ours(subsystem) for port in subsystem["ports"]]


def load_as(reader: Callable[[Any], list[T]]) -> list[T]:
    """nvme-cli takes an empty file too."""
    is_empty = FILE.exists() and not FILE.read_bytes().strip()
    return [] if is_empty else files.load(FILE, reader)


def load() -> list[Volume]:
    return load_as(parse)


@contextlib.contextmanager
def locked() -> Iterator[list[Volume]]:
    FILE.parent.mkdir(exist_ok=True)
    with files.locked(FILE):
        yield load()


def entry(volume: Volume) -> dict[str, Any]:
    return {"nqn": volume.nqn, "application": APPLICATION, "ports": [{
        "transport": "rdma", "traddr": volume.address,
        "trsvcid": str(volume.port), **volume.timeouts,
        **({"dhchap_key": volume.secret} if volume.secret else {})}]}


def save(volumes: list[Volume]) -> None:
    """Under the lock."""
    hosts: list[dict[str, Any]] = load_as(list)
    for host in hosts:
        if "subsystems" in host:
            host["subsystems"] = [each for each in host["subsystems"]
                                  if not is_ours(each)]
    for volume in volumes:
        identity = {"hostnqn": volume.host_nqn, "hostid": volume.host_id}
        same = [host for host in hosts if identity.items() <= host.items()]
        if not same:
            same.append(dict(identity))
            hosts += same
        same[0].setdefault("subsystems", []).append(entry(volume))

    mode = FILE.stat().st_mode & 0o777 if FILE.exists() else 0o644
    files.replace(FILE, json.dumps(hosts, indent=2),
                  0o600 if any(each.secret for each in volumes) else mode)
