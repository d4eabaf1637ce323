# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The exports that we made, and their file, which has nvmetcli's format."""

import contextlib
import json
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from . import files
from .names import checked_nqn, checked_port, checked_secret
from .system import Refusal

FILE = Path("/etc/efa-rc/exports.json")


class Port(NamedTuple):
    """Its id in nvmet, and its attributes that start with addr_."""

    id: int
    address: dict[str, str]


def ports_for(number: int) -> list[Port]:
    """They listen at every address, so they outlive any link.

    Their ids keep clear of those that people choose.
    """
    return [Port(number ^ mask, {"trtype": "rdma", "adrfam": family,
                                 "traddr": anywhere, "trsvcid": str(number)})
            for mask, family, anywhere in [(0x4000, "ipv4", "0.0.0.0"),
                                           (0xc000, "ipv6", "::")]]


@dataclass
class Export:
    nqn: str
    device: str
    hosts: list[str]
    port: int
    # Clients drop a volume that comes back with another of either.
    uuid: str
    serial: str
    # By host. The kernel has one for all of a host's volumes.
    secrets: dict[str, str] = field(default_factory=dict)


def document(exports: list[Export]) -> dict[str, Any]:
    hosts = sorted({host for export in exports for host in export.hosts})
    keys = {host: {"dhchap": {"key": secret}} for export in exports
            for host, secret in export.secrets.items()}
    return {
        "hosts": [{"nqn": host, **keys.get(host, {})} for host in hosts],
        "ports": [{
            "portid": port.id,
            "addr": port.address,
            "referrals": [],
            "subsystems": [each.nqn for each in exports
                           if each.port == number],
        } for number in sorted({export.port for export in exports})
            for port in ports_for(number)],
        "subsystems": [{
            "nqn": export.nqn,
            "attr": {"allow_any_host": "0", "serial": export.serial},
            "allowed_hosts": export.hosts,
            "namespaces": [{
                "nsid": 1,
                "enable": 1,
                "device": {"path": export.device, "uuid": export.uuid},
            }],
        } for export in exports],
    }


def settings(value: Any, path: str = "") -> Iterator[str]:
    """Yield each as text, with its place. A secret stays out of messages."""
    if isinstance(value, (dict, list)) and value:
        for key, item in (value.items() if isinstance(value, dict)
                          else enumerate(value)):
            yield from settings(item, f"{path}/{key}")
    else:
        yield ascii(path) if "dhchap" in path else f"{path!a} = {value!a}"


def parse(stored: Any) -> list[Export]:
    ports = {nqn: port["addr"]["trsvcid"] for port in stored["ports"]
             for nqn in port["subsystems"]}
    secrets = {host["nqn"]: checked_secret(host["dhchap"]["key"])
               for host in stored["hosts"] if "dhchap" in host}
    exports = [Export(checked_nqn(each["nqn"]), os.fspath(device["path"]),
                      [*map(checked_nqn, each["allowed_hosts"])],
                      checked_port(ports[each["nqn"]]),
                      str(uuid.UUID(device["uuid"])),
                      str(each["attr"]["serial"]),
                      {host: secrets[host] for host in each["allowed_hosts"]
                       if host in secrets})
               for each in stored["subsystems"]
               for device in [each["namespaces"][0]["device"]]]
    # Anything else would be ignored, and lost when the file is next written.
    found, wanted = (Counter(settings(each))
                     for each in (stored, document(exports)))
    for setting in found - wanted:
        raise Refusal(f"efa-rc would not have written {setting}")
    for setting in wanted - found:
        raise Refusal(f"it lacks {setting}")
    if len(ports) != len(exports):
        raise Refusal("an NQN is exported twice")
    return exports


def load() -> list[Export]:
    return files.load(FILE, parse)


@contextlib.contextmanager
def locked() -> Iterator[list[Export]]:
    """Yield the exports. No other efa-rc changes any meanwhile."""
    FILE.parent.mkdir(mode=0o700, exist_ok=True)
    with files.locked(FILE):
        yield load()


def save(exports: list[Export]) -> None:
    """Under the lock."""
    files.replace(FILE, json.dumps(document(exports), indent=2), 0o600)
