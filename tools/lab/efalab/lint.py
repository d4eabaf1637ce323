# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Static checks of the whole checkout. Any warning is a failure."""

import argparse
import os
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import builds, layers
from .errors import LabError
from .kernels import clang_headers, find, source
from .paths import BUILD, CHECKOUT, RECIPES, inside
from .root import in_root
from .steps import say

OUTPUT = BUILD / "lint"
SOURCE_DIRECTORIES = [".ci", "Documentation", "drivers", "include",
                      "packaging", "tests", "tools"]
USER_SPACE = ("tools/", "tests/explore/", "tests/fuzz/", "tests/sim/",
              "tests/verbs/user/")
KERNEL_ONLY_ADVICE = [
    # These ask for macros and types that only the kernel has.
    "PREFER_KERNEL_TYPES", "PREFER_DEFINED_ATTRIBUTE_MACRO", "BIT_MACRO",
    # GLib's types are in camel case, and errno is positive.
    "CAMELCASE", "USE_NEGATIVE_ERRNO",
    # These misread a plain word in a message, and a macro that defines a test.
    "EMBEDDED_FUNCTION_NAME", "MACRO_ARG_REUSE",
]
PORTS = [("6.1", "x86_64"), ("6.1", "arm64"), ("stock", "arm64-16k"),
         ("backports", "x86_64"), ("backports", "arm64")]
LICENCE = re.compile(r"SPDX-License-Identifier: .*GPL-2\.0.* OR BSD-2-Clause")


def files() -> list[str]:
    """Return the source files, relative to the checkout."""
    found = [CHECKOUT / name for name in ("Kbuild", "Kconfig", "Makefile")]
    for directory in SOURCE_DIRECTORIES:
        found += (CHECKOUT / directory).rglob("*")
    return sorted(str(path.relative_to(CHECKOUT)) for path in found
                  if path.is_file() and not path.name.endswith(".mod.c"))


def head(name: str) -> str:
    with (CHECKOUT / name).open(errors="replace") as file:
        return file.readline() + file.readline()


def written_in(suffix: str, interpreter: str) -> list[str]:
    return [name for name in files() if name.endswith(suffix)
            or re.match(rf"#!.*{interpreter}\n", head(name))]


def run(*command: str | Path) -> None:
    result = subprocess.run(in_root(*command), stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise LabError(result.stdout)


def checkpatch() -> None:
    # It leaves a cache where it runs, and some of its rules go by the path.
    view = OUTPUT / "checkpatch"
    names = [name for name in files() if name.endswith((".c", ".h"))]
    builds.mirror([CHECKOUT / name for name in names], view)
    # Given a git directory, checkpatch takes it for the kernel's.
    command = ["env", f"--chdir={inside(view)}", "GIT_DIR=/nonexistent",
               f"{source()}/scripts/checkpatch.pl", f"--root={source()}",
               "--strict", "--quiet", "--terse", "--no-summary",
               f"--typedefsfile={inside(RECIPES)}/checkpatch.types",
               "--show-types", "--file"]

    # It is slow to start, so each run takes many files.
    jobs = len(os.sched_getaffinity(0))
    user = [name for name in names if name.startswith(USER_SPACE)]
    kernel = [name for name in names if name not in user]
    batches = [[*(f"--ignore={kind}" for kind in ignored), *group[job::jobs]]
               for group, ignored in [(kernel, []), (user, KERNEL_ONLY_ADVICE)]
               for job in range(min(jobs, len(group)))]

    def check(batch: list[str]) -> str:
        try:
            run(*command, *batch)
        except LabError as error:
            return str(error)
        return ""

    with ThreadPoolExecutor(jobs) as pool:
        if complaints := "".join(pool.map(check, batches)):
            raise LabError(complaints)


def compiler() -> None:
    """Build with W=1. The debug kernel builds every file, so it has sparse."""
    builds.modules(find("stock"), "-k")
    builds.modules(find("debug"), "-k", "C=2",
                   f"CF=-Wsparse-error -include {inside(RECIPES)}/sparse.h")


def ports() -> None:
    """Build the drivers for every other kernel and architecture."""
    for name, arch in PORTS:
        builds.modules(find(name, arch), "-k", "EFA_CHECK_MODULES=")


def all_ports() -> None:
    """Add the modules of efa-rc check, and clang. This is too slow for CI."""
    for name, arch in PORTS:
        builds.modules(find(name, arch), "-k")
    builds.modules(clang_headers(), "-k")


def shellcheck() -> None:
    run("shellcheck", "dkms.conf", "debian/postinst", "debian/prerm",
        *written_in(".sh", "sh"), *written_in(".bash", "none"))


def flake8() -> None:
    run("flake8", *written_in(".py", "python3"))


def mypy() -> None:
    run("mypy", "--strict", "--python-version=3.11", "--scripts-are-modules",
        "--cache-dir=build/lint/mypy",
        *(name for name in written_in(".py", "python3")
          if not name.startswith("tests/")))


def sphinx() -> None:
    run("sphinx-build", "-q", "-E", "-W", "--keep-going", "-n",
        "Documentation", "build/html")


def licence() -> None:
    sources = {*written_in(".py", "python3"), *written_in(".sh", "sh")}
    sources |= {name for name in files() if name.endswith(
        (".c", ".h", ".rst", "Kbuild", "Kconfig", "Makefile"))}
    if missing := sorted(name for name in sources
                         if not LICENCE.search(head(name))):
        raise LabError(f"no SPDX line for our licence in {' '.join(missing)}")


def includes() -> None:
    if found := [fault for module, order in layers.LAYERS.items()
                 for fault in layers.faults(CHECKOUT / module, order)]:
        raise LabError("\n".join(found))


CHECKS: dict[str, Callable[[], None]] = {
    check.__name__: check for check in
    (licence, includes, shellcheck, flake8, mypy, sphinx, checkpatch, compiler,
     ports, all_ports)}
DEFAULT_CHECKS = [name for name in CHECKS if name != all_ports.__name__]


def main() -> int:
    parser = argparse.ArgumentParser(prog="lint", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK",
                        help=f"any of: {', '.join(CHECKS)} "
                        "(default: all but the last)")
    names = parser.parse_args().checks or DEFAULT_CHECKS
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no such check: {', '.join(unknown)}")
    failed = []
    for name in names:
        say(name)
        try:
            CHECKS[name]()
        except LabError as error:
            print(error, flush=True)
            failed.append(name)
    if failed:
        raise LabError(f"lint failed: {', '.join(failed)}")
    return 0
