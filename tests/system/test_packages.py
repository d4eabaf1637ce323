# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building the packages, and living with one in a guest that has systemd."""

import re
import shutil
import subprocess

import pytest

from efalab import builds, kernels, power
from efalab.paths import BUILD, CHECKOUT, inside
from faults import DRIVER, Log
from storage import ADD_LINK, DISK, NQN, SCRIPTS

PACKAGES = BUILD / "packages"
BUILD_SECONDS = 3000
STOCK_PLACE = "/usr/lib/modules/$(uname -r)/kernel/drivers/infiniband/hw/efa"
# depmod runs five times, and unpacks every module that it is not spared.
UNUSED_MODULES = "sound gpu media wireless ethernet iio staging usb hid input"


def run(command):
    result = subprocess.run(command, shell=True, cwd=CHECKOUT, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert not result.returncode, result.stdout
    return result.stdout


def build(options):
    shutil.rmtree(PACKAGES, ignore_errors=True)
    run(f"make {options}")


@pytest.mark.parametrize("only", ["n", pytest.param("y",
                                                    marks=pytest.mark.long)])
def test_the_packages_are_clean_and_alike(only):
    def files(listing):
        return {name.lstrip(".").removesuffix(".gz")
                for name in re.findall(r"(?m)^-.* (\S+)$", listing)}

    build(f"deb EFA_RC_ONLY={only}")
    run(f"make rpm EFA_RC_ONLY={only}")
    run(f"lintian --fail-on error,warning {PACKAGES}/*.changes")
    deb = files(run(f"dpkg-deb --contents {PACKAGES}/*.deb"))
    rpm = files(run(f"rpm --dbpath /tmp/rpm -qlvp {PACKAGES}/*.rpm"))
    assert {name.rpartition("/")[2] for name in deb ^ rpm} == \
        {"changelog", "copyright"}
    assert "/usr/sbin/efa-rc" in rpm
    assert f"\nEFA_RC_ONLY={only}\n" in run(
        f"dpkg-deb --fsys-tarfile {PACKAGES}/*.deb | "
        "tar -xO --wildcards '*/dkms.conf'")


def test_uninstall_removes_what_install_added(tmp_path):
    run(f"make install DESTDIR={tmp_path}")
    assert (tmp_path / "usr/sbin/efa-rc").exists()
    run(f"make uninstall DESTDIR={tmp_path}")
    assert not run(f"find {tmp_path} -type f")


@pytest.mark.parametrize("option, message", [
    ("VERSION=5", "needs Linux 6.1 or later"),
    ("CONFIG_NET_DEVLINK=", "needs a kernel with CONFIG_NET_DEVLINK")])
def test_an_unfit_kernel_stops_the_build(tmp_path, option, message):
    shutil.copy(CHECKOUT / "Kbuild", tmp_path)
    assert message in run(f"! make -C {kernels.stock().headers} M={tmp_path} "
                          f"{option} modules")


def reboot(lab):
    log = Log(lab.a)
    lab.a.sh("systemctl start --no-block --job-mode=replace-irreversibly "
             "reboot.target", check=False)
    # Less than systemd's patience with a unit that does not stop.
    log.wait_for("reboot: Restarting system", seconds=85)
    power.wait_until_detached(["a0"])
    lab.a.power_on()
    lab.a.sh("systemctl is-system-running --wait", check=False, timeout=300)


def loaded_driver(guest):
    guest.wait_until(f"test -d {DRIVER}/0000:01:00.0/infiniband")
    return "stock" if guest.sh("grep -q efa_admin_exec /proc/kallsyms",
                               check=False).returncode else "ours"


def give_the_stock_driver(guest):
    """Debian's kernel has none. Other systems put theirs in the initramfs."""
    guest.sh(f"""
        set -e
        systemctl is-system-running --wait || true
        mkdir -p /etc/depmod.d
        install -D -t {STOCK_PLACE} \\
            {inside(builds.in_tree_driver(kernels.stock()))}
        printf 'exclude %s\\n' {UNUSED_MODULES} > /etc/depmod.d/lab.conf
        depmod
        printf 'MODULES=list\\nCOMPRESS=gzip\\n' \\
            > /etc/initramfs-tools/conf.d/small
        echo efa >> /etc/initramfs-tools/modules
        update-initramfs -c -k $(uname -r)
    """, timeout=900)


def in_the_initramfs(guest):
    return guest.sh("lsinitramfs /boot/initrd.img-$(uname -r) | "
                    "grep /efa.ko", timeout=300).stdout


def mount_at_boot(lab):
    lab.b.sh(f"modprobe brd rd_nr=1 rd_size=16384 && {ADD_LINK} && "
             f"mkfs.ext4 -q -L volume {DISK} && "
             f"{SCRIPTS}/export {NQN} {lab.b.address} {DISK}")
    lab.a.sh(f"""
        set -e
        systemctl enable efa-rc@eth0 nvmf-autoconnect
        echo '-t rdma -a {lab.b.address} -s 4420' > /etc/nvme/discovery.conf
        echo 'LABEL=volume /mnt ext4 _netdev,x-systemd.device-timeout=240' \\
            > /etc/fstab
    """)
    reboot(lab)
    assert loaded_driver(lab.a) == "ours"
    assert "efarc_eth0/1 state ACTIVE" in lab.a.sh("rdma link").stdout
    lab.a.sh("efa-rc check b && mountpoint /mnt && echo kept > /mnt/file")
    reboot(lab)
    assert lab.a.sh("cat /mnt/file").stdout == "kept\n"
    lab.a.sh("umount /mnt && nvme disconnect-all && "
             "truncate -s 0 /etc/fstab /etc/nvme/discovery.conf")
    lab.b.sh(f"{SCRIPTS}/unexport; rmmod brd; rdma link delete efarc0")


@pytest.mark.long
@pytest.mark.ports
@pytest.mark.lab(kernel="stock", systemd=True)
def test_the_life_of_the_deb(lab):
    lab.retire()
    build("deb")
    give_the_stock_driver(lab.a)
    lab.a.sh(f"dpkg -i {inside(PACKAGES)}/*.deb", timeout=BUILD_SECONDS)
    assert "updates/dkms" in in_the_initramfs(lab.a)
    mount_at_boot(lab)

    second = kernels.find("backports")
    lab.a.sh(f"""
        set -e
        mkdir /usr/lib/modules/{second.release}
        cd /usr/lib/modules/{second.release}
        ln -s {second.headers} build
        cp {second.modules}/modules.[ob]* .
        /etc/kernel/header_postinst.d/dkms {second.release}
        ls updates/dkms/efa.ko* updates/dkms/efa_rc.ko*
    """, timeout=BUILD_SECONDS)

    lab.a.sh("dpkg --purge efa-rc-dkms", timeout=900)
    assert "hw/efa" in in_the_initramfs(lab.a)
    reboot(lab)
    assert loaded_driver(lab.a) == "stock"


@pytest.mark.long
@pytest.mark.ports
@pytest.mark.lab(kernel="stock", systemd=True)
def test_dkms_from_a_clone(lab):
    lab.retire()
    give_the_stock_driver(lab.a)
    lab.a.sh("""
        set -e
        git config --global safe.directory '*'
        git clone --depth=1 file:///src /root/efa-rc
        cd /root/efa-rc
        dkms install .
        install -m 644 packaging/efa-rc@.service /etc/systemd/system/
        install tools/efa-rc/efa-rc /usr/sbin/
    """, timeout=BUILD_SECONDS)
    mount_at_boot(lab)
