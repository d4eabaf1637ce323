# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Guests that boot systemd, as their administrator sees them."""

import re

from efalab import builds, kernels, power
from efalab.paths import CHECKOUT
from faults import DRIVER, Log
from packages import PACKAGES, USE_CACHE, prebuild_deb

STOCK_PLACE = "/usr/lib/modules/$(uname -r)/kernel/drivers/infiniband/hw/efa"
INSTALL_SECONDS = 3000
LOAD = r"""
    set -eo pipefail
    while sleep 0.2; do
        head -c 100K /dev/urandom > /tmp/data
        dd if=/tmp/data of=/mnt/new bs=100K oflag=direct,sync status=none
        dd if=/mnt/new bs=100K iflag=direct status=none | cmp - /tmp/data
        name=$(sha256sum < /tmp/data | cut -c -64)
        mv /mnt/new /mnt/$name
        sync /mnt
        echo "$name  /mnt/$name" >> /var/laps
    done
"""


def administer(*guests, script):
    """Run it on each at once, with the compiler's cache."""
    __tracebackhide__ = True
    jobs = [guest.start(f"set -e; {USE_CACHE} CCACHE_READONLY=y "
                        f"CCACHE_NOSTATS=y CCACHE_TEMPDIR=/tmp\n{script}")
            for guest in guests]
    return [job.wait(timeout=INSTALL_SECONDS) for job in jobs][0]


def make_fresh(*guests):
    """With a stock driver, which Debian's kernel lacks."""
    administer(*guests, script=f"""
        {prebuild_deb()}
        systemctl is-system-running --wait || true
        install -D -t {STOCK_PLACE} {builds.in_tree_driver(kernels.stock())}
        depmod
    """)


def readme_commands():
    """Return those for both hosts, the target's and the client's."""
    both, target, client = re.findall(
        r"(?s)```sh\n(.*?)```", (CHECKOUT / "README.md").read_text())[:3]
    return f"cd {PACKAGES}\n{both}", target, client


def shut_down(guest):
    log = Log(guest)
    guest.sh("systemctl start --no-block --job-mode=replace-irreversibly "
             "reboot.target", check=False)
    # Less than systemd's patience with a unit that does not stop.
    log.wait_for("reboot: Restarting system", seconds=85)
    power.wait_until_detached([f"{guest.name}0"])


def boot(guest):
    guest.power_on()
    # A volume's mount may wait for its target, long after this.
    guest.wait_until("systemctl is-active -q multi-user.target", timeout=300)


def reboot(guest):
    shut_down(guest)
    boot(guest)


def loaded_driver(guest):
    guest.wait_until(f"test -d {DRIVER}/0000:01:00.0/infiniband")
    version = guest.sh("cat /sys/module/efa/version", check=False).stdout
    return "ours" if "efa-rc" in version else "stock"


class Load:
    """Writes files in /mnt and reads them back, until it or its host stops."""

    def __init__(self, client):
        self._client, self._log = client, Log(client)
        client.sh("cat > /var/load; rm -f /var/laps /var/errors", input=LOAD)
        self.start()

    def start(self):
        self._client.sh("systemd-run -u load -p RequiresMountsFor=/mnt "
                        "-p StandardError=append:/var/errors bash /var/load")
        self.wait_for_progress()

    def wait_for_progress(self):
        self._client.sh("""
            laps() { cat /var/laps 2> /dev/null | wc -l; }
            goal=$(($(laps) + 2))
            until [ $(laps) -ge $goal ]; do
                systemctl is-active load || ! cat /var/errors || exit
                sleep 1
            done
        """, timeout=180)

    def finish(self):
        """Every file that was ever finished must be there, and be right."""
        self.wait_for_progress()
        self._client.sh("""
            set -e
            systemctl stop load
            umount /mnt
            e2fsck -nf $(awk '$2 == "/mnt" { print $1 }' /etc/fstab)
            mount /mnt
            sha256sum --quiet -c /var/laps
            find /mnt -type f -delete
        """)
        assert not self._client.sh("cat /var/errors").stdout
        assert not re.search("I/O error|EXT4-fs error", self._log.text())
