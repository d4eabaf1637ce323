# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building the checkout's modules and simulator, under build/."""

import os
import shutil
from pathlib import Path

from .cache import cached, locked
from .kernels import JOBS, Kernel, compiler_prefix, source
from .paths import BUILD, CHECKOUT, inside
from .root import guest_root, in_root
from .steps import run_step

GUEST = CHECKOUT / "tools/lab/guest"
USER_VERBS_TESTS = CHECKOUT / "tests/verbs/user"


class Stamp:
    """Remembers the inputs of a build step that has succeeded."""

    def __init__(self, path: Path, inputs: object) -> None:
        self._path = path
        self._inputs = repr(inputs)

    def is_stale(self) -> bool:
        if self._path.exists() and self._path.read_text() == self._inputs:
            return False
        self._path.unlink(missing_ok=True)
        return True

    def save(self) -> None:
        self._path.write_text(self._inputs)


def module_sources() -> list[Path]:
    found = [CHECKOUT / "Kbuild"]
    for directory in ("drivers", "include", "tests/gcov", "tests/kunit",
                      "tests/verbs"):
        for pattern in "Kbuild*", "*.[ch]", "features", "probe":
            found += (CHECKOUT / directory).rglob(pattern)
    return sorted(path for path in found if not path.name.endswith(".mod.c")
                  and not path.is_relative_to(USER_VERBS_TESTS))


def mirror(sources: list[Path], tree: Path) -> None:
    """Link sources into a tree: Linux 6.12 builds a module in place."""
    for link in list(tree.rglob("*")):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for path in sources:
        link = tree / path.relative_to(CHECKOUT)
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(path, link.parent))


def gcov_options(kernel: Kernel) -> list[str]:
    if not kernel.gcov:
        return []
    if kernel.name == "debug":
        return ["GCOV_PROFILE=y"]
    return ["GCOV_PROFILE=y", "CONFIG_GCOV_KERNEL=y",
            f"EFA_GCOV_SOURCE={source()}/kernel/gcov"]


def modules(kernel: Kernel, *options: str) -> list[Path]:
    """Build the drivers and the test modules, and return the .ko files.

    Warnings are always errors, so that lint and the lab share one build.
    """
    directory = kernel.output
    tree = directory / "src"
    sources = module_sources()
    with locked(directory / "lock"):
        same_kernel = Stamp(directory / "kernel.stamp", kernel)
        if same_kernel.is_stale():
            if tree.exists():
                shutil.rmtree(tree)
            same_kernel.save()
        stamp = Stamp(directory / "modules.stamp", [kernel, options, [
            (str(inside(path)), path.stat().st_mtime_ns) for path in sources]])
        if stamp.is_stale():
            mirror(sources, tree)
            run_step(f"building {tree.relative_to(CHECKOUT)}", in_root(
                "make", JOBS, "-C", kernel.headers, f"M={inside(tree)}",
                f"EFA_{kernel.extra_modules}_MODULES=y", "W=1",
                "KCFLAGS=-Werror", *options,
                *kernel.make_options, *gcov_options(kernel),
                "modules"), directory / "modules.log")
            stamp.save()
    # The names are absolute before Linux 6.13, and relative since.
    objects = (tree / "modules.order").read_text().split()
    return [(tree / name.removeprefix(f"{inside(tree)}/")).with_suffix(".ko")
            for name in objects]


def in_tree_module(kernel: Kernel, directory: str, option: str) -> Path:
    """Build one of the kernel's RDMA drivers that Debian does not ship."""
    name = Path(directory).name

    def build(entry: Path, log: Path) -> None:
        run_step(f"copying the in-tree {name}", in_root(
            "cp", "-rT", source() / "drivers/infiniband" / directory,
            inside(entry)), log)
        run_step(f"building the in-tree {name}", in_root(
            "make", JOBS, "-C", kernel.headers, f"M={inside(entry)}",
            f"{option}=m", "modules"), log)

    return cached(f"in-tree-{name}", [repr(kernel)], build) / f"{name}.ko"


def in_tree_driver(kernel: Kernel) -> Path:
    return in_tree_module(kernel, "hw/efa", "CONFIG_INFINIBAND_EFA")


def initramfs(kernel: Kernel) -> Path:
    def build(entry: Path, log: Path) -> None:
        run_step("building the initramfs", in_root(
            inside(GUEST / "make-initramfs"), inside(entry / "initramfs"),
            kernel.release, kernel.modules, guest_root(kernel.arch),
            f"{compiler_prefix(kernel.arch)}gcc"), log)

    recipe = [path.read_text() for path in sorted(GUEST.iterdir())]
    return cached("initramfs", [repr(kernel), *recipe], build) / "initramfs"


def simulator() -> Path:
    directory = BUILD / "sim"
    with locked(directory / "lock"):
        run_step("updating the simulator", in_root(
            "make", JOBS, "-C", "tools/sim", f"O={inside(directory)}"),
            directory / "build.log")
    return directory / "efa-sim"


def provider() -> Path:
    """Return a tree that has it where a guest's libibverbs looks."""
    directory = BUILD / "lab-provider"
    with locked(directory / "lock"):
        run_step("updating the provider", in_root(
            "make", "install-provider", "RDMA_CORE=/usr/src/rdma-core",
            "CFLAGS=-O2 -g -Werror", f"PROVIDER_OUTPUT={inside(directory)}",
            f"DESTDIR={inside(directory)}/tree"), directory / "build.log")
    return directory / "tree"


def block_counter() -> Path:
    plugin = CHECKOUT / "tools/lab/plugin/blocks.c"

    def build(entry: Path, log: Path) -> None:
        run_step("building the QEMU plugin", in_root(
            "sh", "-c", "gcc -O2 -Wall -Werror -shared -fPIC "
            f"-o {inside(entry)}/blocks.so {inside(plugin)} "
            "$(pkgconf --cflags --libs glib-2.0)"), log)

    recipe = [path.read_text() for path in sorted(plugin.parent.iterdir())]
    return cached("plugin", recipe, build) / "blocks.so"
