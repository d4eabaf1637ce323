# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The block devices that are exported."""

import errno
import os
import re
from pathlib import Path

from .system import Refusal

BY_ID = Path("/dev/disk/by-id")
# In order. A name that comes from the contents would be the client's to set.
STABLE_NAMES = ["dm-uuid-", "md-uuid-", "wwn-", "nvme-", "scsi-", "ata-",
                "virtio-"]


def in_sysfs(device: str) -> Path:
    if not Path(device).is_block_device():
        raise Refusal(f"{device} is not a block device"
                      if Path(device).exists() else f"{device} is missing")
    number = os.stat(device).st_rdev
    return Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}"
                ).resolve()


def beneath(device: Path) -> set[Path]:
    """Return it, and the devices that it is made from."""
    return {device}.union(*(beneath(lower.resolve())
                            for lower in device.glob("slaves/*")))


def overlap(one: str, other: str) -> bool:
    """Whether they are the same, or one holds the other."""
    def holds(outer: Path, inner: Path) -> bool:
        # A partition's directory is in its disk's.
        return any(part.is_relative_to(outer) for part in beneath(inner))

    first, second = in_sysfs(one), in_sysfs(other)
    return holds(first, second) or holds(second, first)


def refuse_if_in_use(device: str) -> None:
    in_sysfs(device)
    try:
        os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        raise Refusal(f"{device} is mounted or in use; see 'lsblk {device}'"
                      ) from error


def stable_path(device: str) -> str:
    """Return a path that names the same disk after a reboot."""
    kernel_name = in_sysfs(device).name
    for prefix in STABLE_NAMES:
        for link in sorted(BY_ID.glob(f"{prefix}*")):
            if link.exists() and link.samefile(device):
                return str(link)

    path = Path(os.path.abspath(device))
    is_own_link = path.is_symlink() and not any(
        map(path.is_relative_to, ["/dev/disk", "/dev/block"]))
    if is_own_link or re.fullmatch(r"(ram|nullb)\d+", kernel_name):
        return str(path)
    raise Refusal(f"{device} has no name in {BY_ID}, and may be another disk "
                  "after a reboot; name it by a link of your own")
