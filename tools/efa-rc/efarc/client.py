# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Connecting to volumes, so that the kernel and the file stay in step."""

import contextlib
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import block, fabrics, links, modules, nvmet, volumes
from .names import checked_nqn
from .system import Refusal, read
from .volumes import Volume

HOST_NQN, HOST_ID = Path("/etc/nvme/hostnqn"), Path("/etc/nvme/hostid")


def identity() -> tuple[str, str]:
    if not HOST_NQN.exists():
        raise Refusal(f"{HOST_NQN} is missing; install nvme-cli, or run "
                      f"'nvme gen-hostnqn > {HOST_NQN}'")
    nqn = checked_nqn(read(HOST_NQN))
    # The kernel wants one id for each NQN, and nvme-cli would choose these.
    for text in read(HOST_ID) if HOST_ID.exists() else "", nqn[-36:]:
        with contextlib.suppress(ValueError):
            return nqn, str(uuid.UUID(text))
    return nqn, str(uuid.uuid5(uuid.NAMESPACE_URL, nqn))


def connect(address: str, port: int, nqn: str, secret: str) -> list[str]:
    """Return its disks. Another address adds a path to the same volume."""
    volume = Volume(nqn, address, port, *identity(), secret)
    # Before a link is made for it, and outside the lock, which the unit needs.
    volumes.load()
    modules.load("nvme-rdma")
    links.provide(links.interface_to(address))

    with volumes.locked() as known, contextlib.ExitStack() as undo:
        saved = [each for each in known if (
            each.nqn, each.address, each.port) == (nqn, address, port)]
        for old in saved:
            volume.secret, volume.timeouts = secret or old.secret, old.timeouts
            known.remove(old)
        if not fabrics.controllers(volume):
            fabrics.connect(volume)
            undo.callback(fabrics.disconnect, volume)
        elif saved:
            fabrics.update(volume)
        else:
            raise Refusal(f"{nqn} is connected already, and not by efa-rc; "
                          "unmount it and run 'nvme disconnect' first")
        volumes.save([*known, volume])
        undo.pop_all()
    return fabrics.await_paths(nqn)


def disconnect(nqn: str) -> None:
    with volumes.locked() as known, contextlib.ExitStack() as claims:
        paths = [each for each in known if each.nqn == nqn]
        if not paths:
            raise Refusal(f"efa-rc has not connected {nqn}")
        for device in (f"/dev/{disk.name}" for disk in fabrics.disks(nqn)):
            block.refuse_if_open(device)
            nvmet.refuse_if_exported(device)
            claims.enter_context(block.claimed(device))
        volumes.save([each for each in known if each not in paths])
        for path in paths:
            fabrics.disconnect(path)


def obstacle_to(volume: Volume) -> str:
    try:
        if not fabrics.controllers(volume):
            fabrics.connect(volume)
    except (Refusal, OSError) as error:
        return str(error)
    return ""


def reconnect() -> list[tuple[str, str]]:
    """Return each NQN with its obstacle, or "". One delays no other."""
    with volumes.locked() as known, ThreadPoolExecutor() as pool:
        return [(volume.nqn, obstacle) for volume, obstacle
                in zip(known, pool.map(obstacle_to, known))]
