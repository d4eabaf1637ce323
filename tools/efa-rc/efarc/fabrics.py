# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Controllers of the kernel's NVMe-oF client."""

import contextlib
import errno
import os
import time
from collections.abc import Mapping
from pathlib import Path

from . import modules
from .system import Refusal, read, write
from .volumes import Volume

DEVICE = Path("/dev/nvme-fabrics")
CONTROLLERS = Path("/sys/class/nvme")
SUBSYSTEMS = Path("/sys/class/nvme-subsystem")
SCAN_SECONDS = 60
REASONS = {
    errno.EIO: "it does not export that NQN to this host, {host}",
    errno.ECONNRESET: "it has no export at port {port}, or cannot be reached; "
                      "see 'efa-rc check {address}'",
    errno.EKEYREJECTED: "it has another secret for this host",
    errno.ECONNREFUSED: "it has no export at port {port}, or has another "
                        "secret for this host; see 'efa-rc check {address}'",
    errno.ENOKEY: "it asks for a secret; give that by --secret",
}


def named(directory: Path, nqn: str) -> list[Path]:
    found = []
    for name in sorted(directory.glob("*/subsysnqn")):
        # It may be on its way out.
        with contextlib.suppress(OSError):
            if read(name) == nqn:
                found.append(name.parent)
    return found


def controllers(volume: Volume) -> list[Path]:
    wanted = {f"traddr={volume.address}", f"trsvcid={volume.port}"}
    return [each for each in named(CONTROLLERS, volume.nqn)
            if read(each / "transport") == "rdma"
            and read(each / "hostnqn") == volume.host_nqn
            and wanted <= {*read(each / "address").split(",")}]


def state(volume: Volume) -> str:
    return next((read(each / "state") for each in controllers(volume)),
                "not connected")


def disks(nqn: str) -> list[Path]:
    """With native multipath they are the subsystem's."""
    return [disk for owner in named(SUBSYSTEMS, nqn) + named(CONTROLLERS, nqn)
            for disk in sorted(owner.glob("nvme*n*")) if "c" not in disk.name]


def paths(nqn: str) -> list[str]:
    """Return the names that udev gives the volume's disks."""
    return [f"/dev/disk/by-id/nvme-{read(disk / 'wwid')}"
            for disk in disks(nqn)]


def await_paths(nqn: str) -> list[str]:
    """The kernel finds the disks only after the connect."""
    has_udev = Path("/run/udev/control").exists()
    deadline = time.monotonic() + SCAN_SECONDS
    while True:
        found = paths(nqn)
        if found and (not has_udev or all(map(os.path.exists, found))) or \
                time.monotonic() > deadline:
            return found
        time.sleep(0.1)


def create(options: Mapping[str, object]) -> None:
    """Not by 'nvme connect', whose arguments any user can read."""
    with DEVICE.open("r+b", buffering=0) as device:
        device.write(",".join(f"{name}={value}" for name, value
                              in options.items()).encode())


def connect(volume: Volume) -> None:
    modules.load("nvme-rdma")
    # The kernel would log an option that it does not know, secret and all.
    if volume.secret and "dhchap_secret" not in read(DEVICE):
        raise Refusal("this kernel's NVMe client has no DH-HMAC-CHAP")

    options = {"transport": "rdma", "traddr": volume.address,
               "trsvcid": volume.port, "nqn": volume.nqn,
               "hostnqn": volume.host_nqn, "hostid": volume.host_id,
               **volume.timeouts,
               **({"dhchap_secret": volume.secret} if volume.secret else {})}
    try:
        create(options)
    except OSError as error:
        reason = REASONS.get(error.errno or 0, f"{error.strerror}; see "
                             "'efa-rc check {address}' and 'dmesg'")
        raise Refusal(f"no connection to {volume.address}: " + reason.format(
            host=volume.host_nqn, port=volume.port, address=volume.address)
        ) from error


def update(volume: Volume) -> None:
    """The file may have been edited since the connect."""
    for controller in controllers(volume):
        key = controller / "dhchap_secret"
        if (read(key) if key.exists() else "none") != (volume.secret
                                                       or "none"):
            raise Refusal(f"{volume.nqn} is connected already, with another "
                          "secret")
        for name in "reconnect_delay", "ctrl_loss_tmo":
            write(controller / name, volume.timeouts[name])


def disconnect(volume: Volume) -> None:
    for controller in controllers(volume):
        write(controller / "delete_controller", 1)
