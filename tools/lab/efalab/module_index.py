# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A module directory for the guests: the kernel's modules and ours."""

import re
import shutil
from pathlib import Path

from .builds import Stamp
from .kernels import Kernel
from .paths import inside
from .root import in_root
from .steps import run_step

KERNEL_ENTRIES = ["kernel", "modules.order", "modules.builtin",
                  "modules.builtin.modinfo"]
INDEXED_FIELDS = re.compile(rb"(?:depends|softdep|alias)=[^\0]*")


def build(kernel: Kernel, modules: list[Path], base: Path) -> Path:
    """Return the directory, in which ours win over those of the same name."""
    directory = base / "lib/modules" / kernel.release
    # depmod reads thousands of modules, so run it only if its result changes.
    stamp = Stamp(base / "stamp", [kernel, [
        (str(inside(module)), INDEXED_FIELDS.findall(module.read_bytes()))
        for module in modules]])
    if stamp.is_stale():
        if base.exists():
            shutil.rmtree(base)
        (directory / "updates").mkdir(parents=True)
        for name in KERNEL_ENTRIES:
            (directory / name).symlink_to(kernel.modules / name)
        for module in modules:
            (directory / "updates" / module.name).symlink_to(inside(module))
        run_step("indexing the modules",
                 in_root("depmod", "-b", inside(base), kernel.release),
                 base / "depmod.log")
        stamp.save()
    return directory
