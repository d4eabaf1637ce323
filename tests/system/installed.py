# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What is installed on a host, whether that is a guest or only a root."""

from efalab import builds, kernels
from packages import STAND_IN

NEXT_KERNEL = "6.12.999-next"
RULE = "/usr/lib/modprobe.d/efa-rc-driver.conf"
ALONE = {"efa_rc", "efa_check", "rc_conformance"}
WHOLE = ALONE | {"efa_kverbs"}
INSTALL = "make -C /src install"
UNINSTALL = "make -C /src uninstall"


class Installation:
    def __init__(self, sh):
        """sh() runs a script on the host, and returns all that it printed."""
        self.sh, self.release = sh, kernels.stock().release

    def add_kernel(self, release):
        self.sh(f"""
            mkdir -p /usr/lib/modules/{release}
            cd /usr/lib/modules/{release}
            [ -e build ] || ln -s ../{self.release}/build .
            touch modules.order modules.builtin modules.builtin.modinfo
            install -D -t kernel/efa {builds.in_tree_driver(kernels.stock())}
            depmod {release}
        """)

    def update_kernel(self):
        self.add_kernel(NEXT_KERNEL)
        self.sh(f"/etc/kernel/header_postinst.d/dkms {NEXT_KERNEL}")

    def modules(self, release=None):
        """Return the checksum of each that DKMS has installed."""
        lines = self.sh(f"find /usr/lib/modules/{release or self.release} "
                        "-path '*/updates/*' -type f -exec cksum {} +")
        return {line.rpartition("/")[2].partition(".")[0]: line
                for line in lines.splitlines()}

    def driver_version(self, release=None):
        return self.sh(f"modinfo -k {release or self.release} -F version efa")

    def check_that_nothing_is_left(self):
        self.sh(f"[ ! -e {RULE} ]; [ ! -e /usr/share/efa-rc ]; "
                "[ -z \"$(find /usr/src /var/lib/dkms -name 'efa-rc*')\" ]")
        assert not WHOLE & self.modules("*").keys()

    def install_after_amazons_package(self):
        """Return that package's modules."""
        self.sh(STAND_IN)
        theirs = self.modules()
        assert "efa_rc is installed alone" in self.sh(INSTALL)
        assert self.modules().keys() == ALONE | {"efa"}
        assert theirs.items() < self.modules().items()
        self.sh(f"[ ! -e {RULE} ]")

        self.update_kernel()
        assert self.modules(NEXT_KERNEL).keys() == ALONE | {"efa"}
        assert self.driver_version(NEXT_KERNEL) == "3.1.0g\n"
        return theirs
