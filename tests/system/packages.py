# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building outside the guests, for the tests of packages."""

import shlex
import shutil
import subprocess

from efalab import builds, kernels
from efalab.paths import BUILD, CHECKOUT

PACKAGES = BUILD / "packages"
COMPILER_CACHE = BUILD / "ccache"
# Debian's kernel headers look for the first.
USE_CACHE = f"export DEBIAN_KERNEL_USE_CCACHE=y CCACHE_DIR={COMPILER_CACHE}"
# It has the names of Amazon's package, and is installed as that one is.
STAND_IN = """
    mkdir -p /usr/src/efa-3.1.0
    cd /usr/src/efa-3.1.0
    echo 'obj-m := efa.o' > Kbuild
    printf '%s\\n' '#include <linux/module.h>' 'MODULE_LICENSE("GPL");' \\
        'MODULE_VERSION("3.1.0g");' 'MODULE_DESCRIPTION("alloc_mr_err");' \\
        'MODULE_ALIAS("pci:v00001D0Fd0000EFA*");' > efa.c
    printf '%s\\n' PACKAGE_NAME=efa PACKAGE_VERSION=3.1.0 AUTOINSTALL=yes \\
        BUILT_MODULE_NAME=efa DEST_MODULE_LOCATION=/extra > dkms.conf
    dkms install --force efa/3.1.0
    mkdir -p /etc/modprobe.d
    echo 'softdep efa pre: ib_uverbs' > /etc/modprobe.d/efa.conf
"""


def run(command):
    result = subprocess.run(command, shell=True, cwd=CHECKOUT, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not result.returncode, result.stdout
    return result.stdout


def build(options):
    shutil.rmtree(PACKAGES, ignore_errors=True)
    run(f"make {options}")


def prebuild_deb():
    """Return a script after which DKMS takes the package's modules from here.

    An emulated compiler would take most of an hour for them.
    """
    build("deb")
    # Where DKMS builds them, so that the compiler's cache is shared.
    version = run("sed -n s/^PACKAGE_VERSION=//p dkms.conf").strip()
    tree = f"/var/lib/dkms/efa-rc/{version}/build"
    run(f"""{USE_CACHE}; unshare -m bash -ec '
        mount -t tmpfs none /var/lib/dkms
        mkdir -p {tree} {PACKAGES}/modules
        dpkg-deb -x {PACKAGES}/*.deb /var/lib/dkms/deb
        cd {tree}
        cp -r /var/lib/dkms/deb/usr/share/efa-rc/source/. .
        make {kernels.JOBS} -C {kernels.stock().headers} M={tree} \\
            EFA_CHECK_MODULES=y modules
        strip -g $(find -name "*.ko")
        cp --parents $(find -name "*.ko") {PACKAGES}/modules'
    """)
    return (f"echo 'MAKE[0]=\"cp -r {PACKAGES}/modules/. .\"' "
            "> /etc/dkms/efa-rc.conf")


class Host:
    """The root, with changes of its own, and as if it ran its own kernel."""

    def __init__(self, directory):
        self._directory = directory
        self.release = kernels.stock().release
        self.sh(f"""
            mv /usr/bin/uname /usr/bin/uname.real
            printf '#!/bin/sh\\n%s\\n' > /usr/bin/uname \\
                '[ "$*" = -r ] && echo {self.release} || uname.real "$@"'
            chmod +x /usr/bin/uname
            rm -r /usr/lib/modules/{self.release}/kernel
        """)

    def sh(self, script):
        """Return all that it printed."""
        __tracebackhide__ = True
        mounts = "".join(
            f"mkdir -p {changes}/upper {changes}/work; mount -t overlay -o "
            f"lowerdir=/{top},upperdir={changes}/upper,workdir={changes}/work "
            f"overlay /{top}\n" for top in ("usr", "etc", "var", "boot")
            for changes in [self._directory / top])
        return run("unshare -m bash -ec "
                   + shlex.quote(f"{USE_CACHE}\n{mounts}{script}"))

    def build_storage_modules(self, present):
        """For a kernel that has modules of just those names."""
        return self.sh(f"""
            mkdir -p /usr/lib/modules/{self.release}/kernel
            cd /usr/lib/modules/{self.release}/kernel
            for name in {" ".join(present)}; do
                cp {builds.in_tree_driver(kernels.stock())} $name.ko
            done
            depmod {self.release}
            make -C /src storage-modules KSRC={kernels.source()}
        """)
