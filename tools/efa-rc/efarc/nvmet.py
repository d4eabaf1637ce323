# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Exports in the kernel's NVMe target. Those of others are left alone."""

import contextlib
import errno
from pathlib import Path

from . import block, modules
from .exports import Export, Port, ports_for
from .system import Refusal, read, write

ROOT = Path("/sys/kernel/config/nvmet")
SUBSYSTEMS, HOSTS, PORTS = ROOT / "subsystems", ROOT / "hosts", ROOT / "ports"


def load_module() -> None:
    modules.load("nvmet-rdma")
    if not ROOT.is_dir():
        raise Refusal(f"configfs is not mounted at {ROOT.parent}")


def is_present(export: Export) -> bool:
    """Its serial number tells ours from another of the same name."""
    serial = SUBSYSTEMS / export.nqn / "attr_serial"
    return serial.exists() and read(serial) == export.serial


def is_ours(port: Port) -> bool:
    directory = PORTS / str(port.id)
    return directory.exists() and all(read(directory / f"addr_{name}") == value
                                      for name, value in port.address.items())


def offer_of(export: Export, port: Port) -> Path:
    return PORTS / str(port.id) / "subsystems" / export.nqn


def is_served(export: Export) -> bool:
    return is_present(export) and all(offer_of(export, port).exists()
                                      for port in ports_for(export.port))


def refuse_if_exported(device: str) -> None:
    """nvmet does not claim its devices."""
    for namespace in SUBSYSTEMS.glob("*/namespaces/*"):
        path = read(namespace / "device_path")
        if Path(path).is_block_device() and block.overlap(path, device):
            raise Refusal(f"{device} is in use by the export "
                          f"{namespace.parents[1].name}")


def make(directory: Path, undo: contextlib.ExitStack) -> bool:
    """Return whether it was missing."""
    if directory.exists():
        return False
    directory.mkdir()
    undo.callback(directory.rmdir)
    return True


def link(name: Path, target: Path, undo: contextlib.ExitStack) -> None:
    if not name.exists():
        name.symlink_to(target)
        undo.callback(name.unlink)


def add_host(nqn: str, secret: str, undo: contextlib.ExitStack) -> None:
    make(HOSTS / nqn, undo)
    key = HOSTS / nqn / "dhchap_key"
    if not secret or (key.exists() and read(key) == secret):
        return
    if not key.exists():
        raise Refusal("this kernel's nvmet has no DH-HMAC-CHAP")

    # The kernel cannot take a key back, and would ask for it for any volume.
    if read(key) or any((each / nqn).exists()
                        for each in SUBSYSTEMS.glob("*/allowed_hosts")):
        raise Refusal(f"{nqn} has a secret or a volume here that efa-rc did "
                      "not make, and a host has one secret for all")
    # The kernel would show it to every user.
    key.parent.chmod(0o700)
    key.write_text(secret)


def add_subsystem(export: Export, undo: contextlib.ExitStack) -> None:
    subsystem = SUBSYSTEMS / export.nqn
    if make(subsystem, undo):
        write(subsystem / "attr_serial", export.serial)
    elif not is_present(export):
        raise Refusal(f"{export.nqn} is exported already, and not by efa-rc")

    namespace = subsystem / "namespaces/1"
    if not namespace.exists():
        with block.claimed(export.device):
            refuse_if_exported(export.device)
        make(namespace, undo)
        write(namespace / "device_path", export.device)
        write(namespace / "device_uuid", export.uuid)
    write(namespace / "enable", 1)

    for host in export.hosts:
        add_host(host, export.secrets.get(host, ""), undo)
        link(subsystem / "allowed_hosts" / host, HOSTS / host, undo)


def offer(export: Export, port: Port, undo: contextlib.ExitStack) -> None:
    directory = PORTS / str(port.id)
    if make(directory, undo):
        for name, value in port.address.items():
            write(directory / f"addr_{name}", value)
    try:
        if is_ours(port):
            return link(offer_of(export, port), SUBSYSTEMS / export.nqn, undo)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
            raise
    raise Refusal(f"port {export.port} is taken by an export that efa-rc did "
                  "not make; choose another with --port")


def add(export: Export, undo: contextlib.ExitStack) -> None:
    """Make what is missing of it, and put the reverse on the stack."""
    add_subsystem(export, undo)
    for port in ports_for(export.port):
        offer(export, port, undo)


def remove(export: Export) -> None:
    if not is_present(export):
        return

    for port in filter(is_ours, ports_for(export.port)):
        offered = offer_of(export, port)
        offered.unlink(missing_ok=True)
        if not any(offered.parent.iterdir()):
            offered.parents[1].rmdir()

    subsystem = SUBSYSTEMS / export.nqn
    for allowed in subsystem.glob("allowed_hosts/*"):
        allowed.unlink()
    for namespace in subsystem.glob("namespaces/*"):
        namespace.rmdir()
    subsystem.rmdir()

    for nqn in export.hosts:
        # Other keys are others' work. The kernel keeps a host that is in use.
        if {*map(read, (HOSTS / nqn).glob("dhchap_*key"))} <= \
                {"", export.secrets.get(nqn)}:
            with contextlib.suppress(OSError):
                (HOSTS / nqn).rmdir()
