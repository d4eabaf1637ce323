# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The kernel's own storage modules, which some distributions leave out."""

import re
from pathlib import Path
from platform import release

from .system import Refusal, attempt

OS_RELEASE = Path("/etc/os-release")
STORAGE = ["nvme-rdma", "nvmet-rdma", "ib_iser", "rpcrdma"]
BUILD = "run 'make storage-modules KSRC=DIRECTORY' in efa-rc's source"
# By a word of the distribution's ID or ID_LIKE. The first that fits is meant.
REMEDIES = {
    "amzn": "fetch this kernel's source with 'dnf download --source kernel-"
            "{release}', unpack it with 'rpmbuild -rp', and " + BUILD,
    "ubuntu": "run 'apt install linux-modules-extra-{release}'",
    "debian": "boot Debian's full kernel; or install and unpack linux-source, "
              "and " + BUILD,
    "rhel": "run 'dnf install kernel-modules-{release}'",
}


def lacking() -> list[str]:
    return [name for name in STORAGE if attempt("modinfo", name).returncode]


def remedy() -> str:
    text = OS_RELEASE.read_text() if OS_RELEASE.exists() else ""
    kinds = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", text))
    return next((advice for kind, advice in REMEDIES.items() if kind in kinds),
                f"unpack this kernel's source, and {BUILD}"
                ).format(release=release())


def load(name: str) -> None:
    result = attempt("modprobe", name)
    if result.returncode:
        raise Refusal(f"this kernel lacks the module {name}; {remedy()}"
                      if name in lacking() else result.stderr.splitlines()[0])
