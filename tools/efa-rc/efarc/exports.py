# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The exports that we made, and their file, which has nvmetcli's format."""

import contextlib
import fcntl
import json
import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .system import Refusal

FILE = Path("/etc/efa-rc/exports.json")
NQN_BYTES = 223
DISCOVERY = "nqn.2014-08.org.nvmexpress.discovery"


def checked_nqn(text: str) -> str:
    nqn = text.strip()
    if len(os.fsencode(nqn)) > NQN_BYTES:
        raise Refusal(f"an NQN can have at most {NQN_BYTES} bytes")
    # It becomes a directory's name, and one of a list of options.
    if not re.fullmatch(r"nqn\.\d{4}-\d\d\.[^\s/,]+", nqn) or \
            not nqn.isprintable():
        raise Refusal(f"{nqn!r} is not an NQN, such as "
                      "nqn.2014-08.org.example:name: it starts with 'nqn.' in "
                      "lower case and a date, and has no space, '/' or ','")
    if nqn == DISCOVERY:
        raise Refusal(f"{nqn} is kept for discovery")
    return nqn


def checked_port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text.strip()) or \
            not 0 < int(text) < 1 << 16:
        raise Refusal(f"{text!r} is not a port from 1 to 65535")
    return int(text)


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


def document(exports: list[Export]) -> dict[str, Any]:
    hosts = sorted({host for export in exports for host in export.hosts})
    return {
        "hosts": [{"nqn": host} for host in hosts],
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


def parse(stored: Any) -> list[Export]:
    ports = {nqn: port["addr"]["trsvcid"] for port in stored["ports"]
             for nqn in port["subsystems"]}
    exports = [Export(checked_nqn(each["nqn"]), os.fspath(device["path"]),
                      [*map(checked_nqn, each["allowed_hosts"])],
                      checked_port(ports[each["nqn"]]),
                      str(uuid.UUID(device["uuid"])),
                      str(each["attr"]["serial"]))
               for each in stored["subsystems"]
               for device in [each["namespaces"][0]["device"]]]
    # Anything else would be ignored, and lost when the file is next written.
    if document(exports) != stored or len(ports) != len(exports):
        raise Refusal("it has settings that efa-rc did not write")
    return exports


def load() -> list[Export]:
    try:
        return parse(json.loads(FILE.read_bytes()))
    except FileNotFoundError:
        return []
    except (Refusal, ValueError) as error:
        raise Refusal(f"{FILE} is damaged: {error}") from error
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(f"{FILE} is damaged: an entry is missing, or is of the "
                      f"wrong kind ({error})") from error


@contextlib.contextmanager
def directory() -> Iterator[int]:
    FILE.parent.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(FILE.parent, os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked() -> Iterator[list[Export]]:
    """Yield the exports. No other efa-rc changes any meanwhile."""
    with directory() as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield load()


def save(exports: list[Export]) -> None:
    """Under the lock. A crash leaves the old file or the new one."""
    draft = FILE.with_suffix(".new")
    with draft.open("w") as file:
        os.fchmod(file.fileno(), 0o600)
        print(json.dumps(document(exports), indent=2), file=file, flush=True)
        os.fsync(file.fileno())
    draft.replace(FILE)
    with directory() as descriptor:
        os.fsync(descriptor)
