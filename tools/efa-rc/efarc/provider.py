# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The libibverbs provider, and the links that are open to applications."""

import re
from pathlib import Path
from typing import NamedTuple

from . import rdma
from .system import read

LIBRARIES = Path("/usr")
USER_NODES = Path("/sys/class/infiniband_verbs")


class Provider(NamedTuple):
    """The releases are rdma-core's, and are "" if there is none."""

    built_for: str
    installed: str


def open_links() -> list[str]:
    return sorted({read(node) for node in USER_NODES.glob("uverbs*/ibdev")}
                  & set(rdma.links()))


def find() -> "Provider | None":
    for directory in "lib64", "lib/*":
        for file in LIBRARIES.glob(f"{directory}/libibverbs/libefa_rc-*.so"):
            built = re.search(rb"built for rdma-core (\d+)", file.read_bytes())
            library = file.parents[1] / "libibverbs.so.1"
            installed = re.search(r"so\.1\.\d+\.(\d+)", library.resolve().name)
            return Provider(built[1].decode() if built else "",
                            installed[1] if installed else "")
    return None
