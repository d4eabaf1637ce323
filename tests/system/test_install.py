# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Which driver a host boots with, as ours is installed and removed."""

import pytest

from efalab import state
from efalab.paths import inside
from efalab.qemu import KEY_OWNER
from hosts import (administer, boot, loaded_driver, make_fresh, reboot,
                   shut_down)
from packages import PACKAGES, run

pytestmark = [pytest.mark.long, pytest.mark.ports,
              pytest.mark.lab(kernel="stock", systemd="a,b", secure_boot=True)]


def enrol_key(guest, path, tmp_path):
    """In the firmware's db, as there is no shim to keep a list of its own."""
    certificate = tmp_path / "mok.der"
    certificate.write_bytes(guest.sh(f"cat {path}", text=False).stdout)
    shut_down(guest)
    variables = inside(state.firmware_variables(guest.name))
    run(f"virt-fw-vars -i {variables} -o {variables} "
        f"--add-db {KEY_OWNER} {certificate}")
    boot(guest)


def test_secure_boot_never_leaves_a_host_without_a_driver(lab, tmp_path):
    lab.retire()
    host = lab.a
    assert "SecureBoot enabled" in host.sh("mokutil --sb-state").stdout

    # The distribution's key, which signs the stock driver.
    make_fresh(host)
    host.sh("""
        set -e
        openssl req -new -x509 -nodes -subj /CN=vendor -keyout /tmp/key \\
            -outform DER -out /root/distribution.der
        /usr/lib/modules/$(uname -r)/build/scripts/sign-file sha256 /tmp/key \\
            /root/distribution.der $(modinfo -n efa)
    """)
    said = administer(host, script=f"dpkg -i {PACKAGES}/*.deb").stderr
    assert "until their key is enrolled" in said
    enrol_key(host, "/root/distribution.der", tmp_path)
    assert loaded_driver(host) == "stock"
    assert "enrol" in host.sh("efa-rc check", check=False).stdout

    enrol_key(host, "/var/lib/dkms/mok.pub", tmp_path)
    assert loaded_driver(host) == "ours"

    # DKMS makes a new key, and so modules that this host would refuse.
    said = administer(host, script="rm /var/lib/dkms/mok.*\n"
                      f"! dpkg -i {PACKAGES}/*.deb").stderr
    assert "the old ones stay" in said
    host.sh("rmmod efa && systemctl start efa-rc@eth0 && efa-rc check")
    assert loaded_driver(host) == "ours"

    administer(host, script="dpkg --purge efa-rc-dkms")
    reboot(host)
    assert loaded_driver(host) == "stock"
