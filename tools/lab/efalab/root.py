# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The Debian root: it holds every tool, and the guests boot from it."""

import functools
import os
from pathlib import Path

from . import host
from .cache import cached, read_recipe
from .config import NATIVE
from .paths import CACHE, CHECKOUT, MOUNTS, RECIPES, inside
from .steps import run_step

BOOTSTRAP = RECIPES / "bootstrap.sh"
UNPACK_ARM64 = RECIPES / "unpack-arm64.sh"
TUN = "/dev/net/tun"
ALREADY_INSIDE = "EFA_LAB_INSIDE" in os.environ


@functools.cache
def root() -> Path:
    if ALREADY_INSIDE:
        return Path("/")
    packages = " ".join(read_recipe(RECIPES / "root.packages")).split()

    def build(entry: Path, log: Path) -> None:
        host.require("mmdebstrap", "newuidmap")
        run_step("building the Debian root (a few minutes, once)",
                 [str(BOOTSTRAP), str(entry), *packages], log)

    return cached("root", sorted(packages) + read_recipe(BOOTSTRAP), build)


def guest_root(arch: str) -> Path:
    """Return a guest's user space, as it is named inside the root."""
    if arch == NATIVE:
        return Path("/")
    packages = " ".join(read_recipe(RECIPES / "arm64.packages")).split()

    def build(entry: Path, log: Path) -> None:
        host.require("mmdebstrap", "newuidmap")
        run_step("unpacking the arm64 root",
                 [str(UNPACK_ARM64), str(entry), *packages], log)

    return inside(cached("root-arm64", packages + read_recipe(UNPACK_ARM64),
                         build))


def package_version(package: str) -> str:
    status = (root() / "var/lib/dpkg/status").read_text()
    stanza = status.partition(f"Package: {package}\n")[2]
    return stanza.partition("\nVersion: ")[2].partition("\n")[0]


def in_root(*command: str | Path, daemon: bool = False) -> list[str]:
    """Return the command line that runs a command inside the root.

    The command sees the checkout and the cache, and no network. It and all
    its children end with the caller, unless it is a daemon.
    """
    if ALREADY_INSIDE:
        return ["env", "-C", str(CHECKOUT), *map(str, command)]
    host.require("bwrap")
    line = ["bwrap", "--unshare-pid", "--unshare-net", "--unshare-ipc",
            "--ro-bind", str(root()), "/",
            "--dev", "/dev", "--dev-bind-try", TUN, TUN,
            "--proc", "/proc", "--tmpfs", "/tmp"]
    if os.geteuid():
        # The user owns the root's files; guests must see them as root's.
        line += ["--unshare-user", "--uid", "0", "--gid", "0",
                 "--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_SYS_ADMIN"]
    if not daemon:
        line += ["--die-with-parent"]
    for source, target in MOUNTS.items():
        line += ["--bind", str(source), str(target)]
    environment = {
        "PATH": "/usr/sbin:/usr/bin",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "TERM": os.environ.get("TERM", "dumb"),
        "EFA_LAB_INSIDE": "1",
        "EFA_LAB_CACHE": str(inside(CACHE)),
    }
    line += ["--clearenv", "--chdir", str(inside(CHECKOUT))]
    for name, value in environment.items():
        line += ["--setenv", name, value]
    return [*line, "--", *map(str, command)]
