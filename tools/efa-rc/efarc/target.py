# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Exporting volumes, so that the kernel and the file stay in step."""

import contextlib
import os
import secrets
import time
import uuid

from . import block, exports, nvmet
from .exports import Export
from .names import new_secret
from .system import Refusal

DEFAULT_PORT = 4420
SERIAL_DIGITS = 20


def find(known: list[Export], nqn: str) -> list[Export]:
    return [each for each in known if each.nqn == nqn]


def admit(own: Export, hosts: list[str], authenticate: bool,
          known: list[Export]) -> None:
    """All of a volume's hosts have secrets, or none has."""
    admitted = sorted({*own.hosts, *hosts})
    given = {host: secret for each in known
             for host, secret in each.secrets.items()}
    if authenticate or given.keys() & admitted:
        for other in known:
            for host in {*other.hosts} & {*admitted} - given.keys():
                raise Refusal(f"{host} has {other.nqn} with no secret, and a "
                              "host has one secret for all; unexport it first")
        own.secrets = {host: given.get(host) or new_secret()
                       for host in admitted}
    own.hosts = admitted


def export(device: str, nqn: str, hosts: list[str], port: int,
           authenticate: bool) -> Export:
    """Exporting it again keeps its identity, and can admit more hosts."""
    path = block.stable_path(device)
    with exports.locked() as known, contextlib.ExitStack() as undo:
        for other in known:
            is_same = os.path.exists(other.device) and \
                os.path.samefile(other.device, path)
            if is_same != (other.nqn == nqn):
                raise Refusal(f"{other.nqn} exports {other.device}; unexport "
                              "it first")
        if not find(known, nqn):
            block.refuse_if_open(path)
            known.append(Export(nqn, path, [], port or DEFAULT_PORT,
                                str(uuid.uuid4()),
                                secrets.token_hex(SERIAL_DIGITS // 2)))

        own, = find(known, nqn)
        if port not in (0, own.port):
            raise Refusal(f"{nqn} is at port {own.port}; unexport it first")
        admit(own, hosts, authenticate, known)

        nvmet.load_module()
        nvmet.add(own, undo)
        exports.save(known)
        undo.pop_all()
        return own


def unexport(nqn: str) -> None:
    with exports.locked() as known:
        if not find(known, nqn):
            raise Refusal(f"efa-rc has not exported {nqn}")
        own, = find(known, nqn)
        known.remove(own)
        nvmet.remove(own)
        exports.save(known)


def obstacle_to(own: Export) -> str:
    try:
        with contextlib.ExitStack() as undo:
            nvmet.add(own, undo)
            undo.pop_all()
    except (Refusal, OSError) as error:
        return str(error)
    return ""


def restore(seconds: float) -> list[tuple[str, str]]:
    """Return each NQN with its obstacle, or "". One stops no other."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not all(
            os.path.exists(each.device) for each in exports.load()):
        time.sleep(0.2)

    with exports.locked() as known:
        if known:
            nvmet.load_module()
        return [(each.nqn, obstacle_to(each)) for each in known]
