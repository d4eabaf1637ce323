# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The kernels that guests can boot, and Debian's source for them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from . import host
from .cache import cached, read_recipe
from .config import NATIVE
from .errors import LabError
from .paths import BUILD, CACHE, RECIPES, inside
from .root import in_root, package_version, root
from .steps import run_step

SOURCE_PACKAGE = "linux-source-6.12"
SUITES = {"stock": "trixie", "6.1": "bookworm",
          "backports": "trixie-backports"}
# The fragments of each one's configuration. A later one's options prevail.
BUILT = {"debug": ["debug"], "lean": ["lean"],
         "lockstat": ["lean", "lockstat"]}
KERNELS = (*BUILT, *SUITES)
FETCH = RECIPES / "fetch-kernel.sh"
CCACHE = (f"CCACHE_DIR={inside(CACHE)}/ccache", "CCACHE_MAXSIZE=1G",
          "CCACHE_DEPEND=y")
# CI builds the modules five more times, for kernels that nobody debugs there.
QUICKLY = (*CCACHE, "CONFIG_DEBUG_INFO=")
JOBS = f"-j{len(os.sched_getaffinity(0))}"
# Lockdep, debugobjects and the unwinder run at every lock and allocation.
# Sanitizing them as well slows the guests, and checks nothing of ours.
UNSANITIZED = [
    f"{sanitizer}_SANITIZE_{name}.o=n" for sanitizer in ("KASAN", "UBSAN")
    for name in ("lockdep", "debugobjects", "smp_processor_id", "stacktrace",
                 "unwind_frame", "extable")]
# Lockdep takes a listener's handler_mutex and a connection's for one lock. So
# it sees a cycle when nvmet, which destroys listeners under nvmet_config_sem,
# has also run a command from a connection's handler. The debug kernel gives
# listeners a class of their own, and both are still checked.
CMA = "drivers/infiniband/core/cma.c"
LISTEN = re.compile(r"^int rdma_listen\(.*?\n\n", re.MULTILINE | re.DOTALL)
LISTENER_CLASS = ("\tstatic struct lock_class_key listener;\n"
                  "\tlockdep_set_class(&id_priv->handler_mutex, &listener);\n")


@dataclass(frozen=True)
class Kernel:
    """The paths are those inside the root."""

    name: str
    release: str
    image: Path
    headers: Path
    modules: Path
    # Of our modules alone, so no part of the cache's keys.
    gcov: bool = field(default=False, repr=False)
    arch: str = field(default=NATIVE, repr=False)
    make_options: tuple[str, ...] = field(default=(*CCACHE, "CC=ccache gcc"),
                                          repr=False)
    extra_modules: str = field(default="TEST", repr=False)

    @property
    def output(self) -> Path:
        """Where our modules for it are built, outside the root."""
        return BUILD / (f"{self.name}-gcov" if self.gcov else self.name)


def compiler_prefix(arch: str) -> str:
    return "" if arch == NATIVE else "aarch64-linux-gnu-"


def source() -> Path:
    """Return the unpacked kernel source's path inside the root."""
    def build(entry: Path, log: Path) -> None:
        run_step("unpacking the kernel source", in_root(
            "tar", "-xf", f"/usr/src/{SOURCE_PACKAGE}.tar.xz",
            "--use-compress-program=xz -T0", "--no-same-owner",
            "--strip-components=1", "-C", inside(entry)), log)

    return inside(cached("source", [package_version(SOURCE_PACKAGE)], build))


def stock() -> Kernel:
    release = next((root() / "usr/lib/modules").iterdir()).name
    modules = Path("/usr/lib/modules", release)
    return Kernel("stock", release, Path(f"/boot/vmlinuz-{release}"),
                  modules / "build", modules)


def fetched(name: str, arch: str) -> Kernel:
    """Unpack a kernel that cannot be installed beside the root's own."""
    recipe = [SUITES[name], "amd64" if arch == NATIVE else arch]
    label = f"{name}-{arch}"

    def build(entry: Path, log: Path) -> None:
        host.require("mmdebstrap", "newuidmap")
        run_step(f"fetching the {label} kernel",
                 [str(FETCH), str(entry), *recipe], log)
        for makefile in entry.glob(f"usr/src/*-{recipe[1]}/Makefile"):
            makefile.write_text(makefile.read_text().replace(
                "/usr/src/", f"{inside(entry)}/usr/src/"))
        release, = (entry / "usr/lib/modules").iterdir()
        run_step("indexing its modules", in_root(
            "depmod", "-b", inside(entry), release.name), log)

    entry = cached(f"kernel-{label}", recipe + read_recipe(FETCH), build)
    modules = next((entry / "usr/lib/modules").iterdir())
    image, = [*entry.glob("boot/vmlinuz-*"), *modules.glob("vmlinuz")]
    headers = entry / f"usr/src/linux-headers-{modules.name}"
    prefix = compiler_prefix(arch)
    return Kernel(label, modules.name, inside(image), inside(headers),
                  inside(modules), arch=arch, extra_modules="CHECK",
                  make_options=(f"CROSS_COMPILE={prefix}", *QUICKLY,
                                f"CC=ccache {prefix}gcc"))


def annotate_listeners(tree: Path) -> None:
    """Kbuild prefers a source file in the output tree to the original."""
    original = CACHE / source().name / CMA
    text, count = LISTEN.subn(lambda head: head[0] + LISTENER_CLASS,
                              original.read_text())
    if count != 1:
        raise LabError(f"{original} does not define rdma_listen()")
    (tree / CMA).parent.mkdir(parents=True, exist_ok=True)
    (tree / CMA).write_text(text)


def from_fragment(name: str) -> Kernel:
    """Build allnoconfig plus the options in its recipes."""
    options = [*{line.split("=")[0]: line for part in BUILT[name] for line
                 in read_recipe(RECIPES / f"{part}.config")}.values()]
    annotations = [LISTENER_CLASS] if name == "debug" else []

    def build(entry: Path, log: Path) -> None:
        make = in_root("make", "-C", source(), f"O={inside(entry)}/build")
        fragment = entry / "fragment"
        fragment.write_text("\n".join([*options, ""]))
        run_step(f"configuring the {name} kernel", [
            *make, f"KCONFIG_ALLCONFIG={inside(fragment)}", "allnoconfig"],
            log)
        # Kconfig drops an option with an unmet dependency in silence.
        lost = set(options) - set(read_recipe(entry / "build/.config"))
        if lost:
            raise LabError(f"options for {name} did not reach .config: "
                           + " ".join(sorted(lost)))
        if annotations:
            annotate_listeners(entry / "build")
        run_step(f"building the {name} kernel (15 to 30 minutes, once)",
                 [*make, JOBS, *UNSANITIZED, "bzImage", "modules"], log)
        run_step(f"installing the {name} kernel's modules", [
            *make, f"INSTALL_MOD_PATH={inside(entry)}", "modules_install"],
            log)

    versions = [package_version(SOURCE_PACKAGE), package_version("gcc-14")]
    entry = cached(f"kernel-{name}",
                   sorted(options) + UNSANITIZED + annotations + versions,
                   build)
    modules = next((entry / "lib/modules").iterdir())
    tree = inside(entry) / "build"
    return Kernel(name, modules.name, tree / "arch/x86/boot/bzImage", tree,
                  inside(modules))


def clang_headers() -> Kernel:
    """Prepare the debug configuration for clang. It is never booted."""
    fragment = RECIPES / "debug.config"
    options = ("CC=clang", "KBUILD_MODPOST_WARN=1")

    def build(entry: Path, log: Path) -> None:
        run_step("preparing headers for clang", in_root(
            "make", JOBS, "-C", source(), f"O={inside(entry)}", *options,
            f"KCONFIG_ALLCONFIG={inside(fragment)}", "allnoconfig",
            "modules_prepare"), log)

    versions = [package_version(SOURCE_PACKAGE), package_version("clang")]
    tree = inside(cached("clang", read_recipe(fragment) + versions, build))
    return Kernel("clang", "", tree, tree, tree, extra_modules="CHECK",
                  make_options=(*options, *QUICKLY, "CC=ccache clang"))


def find(name: str, arch: str = NATIVE) -> Kernel:
    if (name, arch) == ("stock", NATIVE):
        return stock()
    if name in BUILT and arch == NATIVE:
        return from_fragment(name)
    if name in BUILT or (name, arch) == ("6.1", "arm64-16k"):
        raise LabError(f"there is no {name} kernel for {arch}")
    return fetched(name, arch)
