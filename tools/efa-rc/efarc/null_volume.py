# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The benchmark's volume, which stores nothing, at its target and its client.

Its names are fixed, so that a run can remove what a killed one has left. So
any host can read it, and it is dm-zero: null_blk would give out whatever
nvmet's buffers last held.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from . import fabrics, modules, nvmet
from .system import Refusal, attempt, read, run, write

NQN = "nqn.2014-08.org.example:efa-rc-bench"
HOST_ID = "efac0000-0000-4000-8000-000000000000"
HOST_NQN = f"nqn.2014-08.org.nvmexpress:uuid:{HOST_ID}"
PORT = 4429
TRANSPORTS = "rdma", "tcp"
PORTS = {transport: nvmet.PORTS / str(PORT ^ mask)
         for transport, mask in zip(TRANSPORTS, (0x4000, 0x8000))}
DISK, SECTORS = "efa-rc-bench", 1 << 21
SUBSYSTEM = nvmet.SUBSYSTEMS / NQN


def withdraw() -> None:
    for port in PORTS.values():
        (port / "subsystems" / NQN).unlink(missing_ok=True)
        if port.exists() and not any((port / "subsystems").iterdir()) and \
                read(port / "addr_trsvcid") in ("", str(PORT)):
            port.rmdir()
    (SUBSYSTEM / "allowed_hosts" / HOST_NQN).unlink(missing_ok=True)
    for directory in (SUBSYSTEM / "namespaces/1", SUBSYSTEM,
                      nvmet.HOSTS / HOST_NQN):
        with contextlib.suppress(FileNotFoundError):
            directory.rmdir()
    if attempt("dmsetup", "table", DISK).stdout.split()[2:] == ["zero"]:
        run("dmsetup", "remove", "--retry", DISK)


def add_disk() -> str:
    run("dmsetup", "create", DISK, "--table", f"0 {SECTORS} zero")
    return "/dev/" + run("dmsetup", "info", "--columns", "--noheadings",
                         "--options=blkdevname", DISK).strip()


def offer(transport: str, address: str) -> None:
    port = PORTS[transport]
    if port.exists():
        raise Refusal(f"the benchmark needs {port}, which is in use")
    port.mkdir()
    for name, value in {"trtype": transport, "traddr": address,
                        "adrfam": "ipv6" if ":" in address else "ipv4",
                        "trsvcid": PORT}.items():
        write(port / f"addr_{name}", value)
    try:
        (port / "subsystems" / NQN).symlink_to(SUBSYSTEM)
    except OSError as error:
        raise Refusal(f"cannot serve {transport} at port {PORT}: "
                      f"{error.strerror}") from error


@contextlib.contextmanager
def served(address: str) -> Iterator[None]:
    nvmet.load_module()
    modules.load("nvmet-tcp")
    modules.load("dm-zero")
    withdraw()
    try:
        disk = add_disk()
        for directory in (nvmet.HOSTS / HOST_NQN, SUBSYSTEM,
                          SUBSYSTEM / "namespaces/1"):
            directory.mkdir()
        write(SUBSYSTEM / "namespaces/1/device_path", disk)
        write(SUBSYSTEM / "namespaces/1/enable", 1)
        (SUBSYSTEM / "allowed_hosts" / HOST_NQN).symlink_to(
            nvmet.HOSTS / HOST_NQN)
        for transport in TRANSPORTS:
            offer(transport, address)
        yield
    finally:
        withdraw()


def leave() -> None:
    for controller in fabrics.named(fabrics.CONTROLLERS, NQN):
        write(controller / "delete_controller", 1)


def await_disk() -> Path:
    deadline = time.monotonic() + fabrics.SCAN_SECONDS
    while time.monotonic() < deadline:
        for disk in fabrics.disks(NQN):
            if Path("/dev", disk.name).is_block_device():
                return Path("/dev", disk.name)
        time.sleep(0.1)
    raise Refusal("the peer offers no disk")


@contextlib.contextmanager
def held(node: Path) -> Iterator[str]:
    """Yield a name to write to, which no other disk gets if this one goes."""
    with node.open("rb") as disk:
        number = os.fstat(disk.fileno()).st_rdev
        if read(Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}",
                     "device/subsysnqn")) != NQN:
            raise Refusal(f"{node} is not the benchmark's disk")
        yield f"/proc/{os.getpid()}/fd/{disk.fileno()}"


@contextlib.contextmanager
def connected(address: str, transport: str) -> Iterator[str]:
    """Yield its disk."""
    modules.load(f"nvme-{transport}")
    leave()
    try:
        try:
            fabrics.create({"transport": transport, "traddr": address,
                            "trsvcid": PORT, "nqn": NQN, "hostnqn": HOST_NQN,
                            "hostid": HOST_ID, "ctrl_loss_tmo": 0})
        except OSError as error:
            raise Refusal(f"no connection to {address} by {transport}: "
                          f"{error.strerror}; see 'efa-rc check {address}'"
                          ) from error
        with held(await_disk()) as disk:
            yield disk
    finally:
        leave()
