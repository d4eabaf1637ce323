# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The block devices that are exported or connected."""

import contextlib
import errno
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .system import Refusal, read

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


@contextlib.contextmanager
def claimed(device: str) -> Iterator[None]:
    """Nothing has it mounted, or can mount it meanwhile."""
    in_sysfs(device)
    try:
        descriptor = os.open(device, os.O_RDONLY | os.O_EXCL)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        raise Refusal(f"{device} is mounted or in use; see 'lsblk {device}'"
                      ) from error
    try:
        yield
    finally:
        os.close(descriptor)


def openers() -> Iterator[tuple[str, str]]:
    """Yield each user of a file in /dev, with that file."""
    for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
        yield backing.parts[3], read(backing)
    for descriptor in glob.glob("/proc/[0-9]*/fd/*"):
        # It may have been closed since.
        with contextlib.suppress(OSError):
            if os.readlink(descriptor).startswith("/dev/"):
                yield read(Path(descriptor).parents[1] / "comm"), descriptor


def refuse_if_open(device: str) -> None:
    """For users that make no claim, such as QEMU. udev only takes a look."""
    for user, file in openers():
        with contextlib.suppress(OSError):
            if "udev" not in user and Path(file).is_block_device() and \
                    in_sysfs(file).is_relative_to(in_sysfs(device)):
                raise Refusal(f"{device} is in use by {user}")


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
