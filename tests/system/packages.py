# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building outside the guests, for the tests of packages."""

import shutil
import subprocess

from efalab.kernels import JOBS
from efalab.paths import BUILD, CHECKOUT

PACKAGES = BUILD / "packages"
COMPILER_CACHE = BUILD / "ccache"
# Debian's kernel headers look for the first.
USE_CACHE = f"export DEBIAN_KERNEL_USE_CCACHE=y CCACHE_DIR={COMPILER_CACHE}"


def run(command):
    result = subprocess.run(command, shell=True, cwd=CHECKOUT, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not result.returncode, result.stdout
    return result.stdout


def build(options):
    shutil.rmtree(PACKAGES, ignore_errors=True)
    run(f"make {options}")


def precompile(kernel_directory, tmp_path):
    """Fill the cache as DKMS would, as an emulated compiler is slow."""
    run(f"make install DESTDIR={tmp_path}")
    source, = tmp_path.glob("usr/src/*")
    tree = f"/var/lib/dkms/{'/'.join(source.name.rsplit('-', 1))}/build"
    run(f"""{USE_CACHE}; unshare -m sh -ec '
        mount -t tmpfs none /var/lib/dkms
        mkdir -p {tree}
        cp -r {source}/. {tree}
        make {JOBS} -C {kernel_directory} M={tree} EFA_CHECK_MODULES=y modules'
    """)
