# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Installing, starting at boot and removing, in a guest that has systemd."""

import re

import pytest

from efalab import builds, kernels, power
from efalab.paths import BUILD, CHECKOUT
from faults import DRIVER, Log
from packages import PACKAGES, USE_CACHE, build, precompile, run
from storage import ADD_LINK, DISK, SCRIPTS

pytestmark = [pytest.mark.long, pytest.mark.ports,
              pytest.mark.usefixtures("target"),
              pytest.mark.lab(kernel="stock", systemd=True)]

NQN = "nqn.2014-08.org.example:demo"
STOCK_PLACE = "/usr/lib/modules/$(uname -r)/kernel/drivers/infiniband/hw/efa"
# depmod runs many times, and unpacks every module that it is not spared.
UNUSED_MODULES = """sound gpu media wireless ethernet iio staging usb hid input
    comedi hwmon platform netfilter isdn bluetooth mtd can sched xfs btrfs"""


def administer(guest, script):
    return guest.sh(f"set -e; {USE_CACHE} CCACHE_READONLY=y CCACHE_NOSTATS=y "
                    f"CCACHE_TEMPDIR=/tmp\n{script}", timeout=3000)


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


@pytest.fixture
def host(lab, tmp_path):
    """With a stock driver in its initramfs, which Debian's kernel lacks."""
    lab.retire()
    precompile(kernels.stock().headers, tmp_path)
    administer(lab.a, f"""
        systemctl is-system-running --wait || true
        install -D -t {STOCK_PLACE} {builds.in_tree_driver(kernels.stock())}
        mkdir -p /etc/depmod.d
        printf 'exclude %s\\n' {" ".join(UNUSED_MODULES.split())} \\
            > /etc/depmod.d/lab.conf
        depmod
        printf 'MODULES=list\\nCOMPRESS=gzip\\nCOMPRESSLEVEL=1\\n' \\
            > /etc/initramfs-tools/conf.d/small
        echo efa >> /etc/initramfs-tools/modules
        update-initramfs -c -k $(uname -r)
        modprobe efa
    """)
    return lab.a


def next_driver(guest):
    """Return whose efa.ko the initramfs and modprobe agree on."""
    packed, found = (
        "updates/dkms" in administer(guest, command).stdout for command in
        ("lsinitramfs /boot/initrd.img-$(uname -r) | grep /efa.ko",
         "modinfo -n efa"))
    assert packed == found
    return "ours" if found else "stock"


@pytest.fixture
def target(lab):
    lab.b.sh(f"modprobe brd rd_nr=1 rd_size=16384 && {ADD_LINK} && "
             f"mkfs.ext4 -q -L volume {DISK} && "
             f"{SCRIPTS}/export {NQN} {lab.b.address} {DISK}")
    yield
    lab.b.sh(f"{SCRIPTS}/unexport; rmmod brd; rdma link delete efarc0")


def mount_at_boot(lab):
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
    # udev's rules have run, as they have renamed the adapter.
    lab.a.sh("test -d /sys/class/infiniband/rdmap1s0")
    lab.a.sh("efa-rc check b && mountpoint /mnt && echo kept > /mnt/file")
    reboot(lab)
    assert lab.a.sh("cat /mnt/file").stdout == "kept\n"
    lab.a.sh("umount /mnt && nvme disconnect-all && "
             "truncate -s 0 /etc/fstab /etc/nvme/discovery.conf")


def test_the_life_of_the_deb(lab, host, tmp_path):
    build("deb")
    administer(host, f"dpkg -i {PACKAGES}/*.deb")
    assert next_driver(host) == "ours"
    mount_at_boot(lab)

    second = kernels.find("backports")
    precompile(second.headers, tmp_path)
    administer(host, f"""
        mkdir /usr/lib/modules/{second.release}
        cd /usr/lib/modules/{second.release}
        ln -s {second.headers} build
        cp {second.modules}/modules.[ob]* .
        /etc/kernel/header_postinst.d/dkms {second.release}
        ls updates/dkms/efa.ko* updates/dkms/efa_rc.ko*
    """)

    administer(host, "dpkg --purge efa-rc-dkms")
    assert next_driver(host) == "stock"
    reboot(lab)
    assert loaded_driver(host) == "stock"


def clone(guest):
    """Of the working tree, with what is not committed yet."""
    origin = BUILD / "origin.git"
    run(f"""
        set -e
        rm -rf {origin}
        git init -q --bare {origin}
        export GIT_DIR={origin} GIT_WORK_TREE=.
        git add .
        git -c user.name=lab -c user.email=lab@example.org commit -qm Snapshot
    """)
    administer(guest, f"git clone file://{origin} /root/efa-rc")
    return "cd /root/efa-rc"


def test_dkms_from_a_clone(lab, host):
    administer(host, f"""
        {clone(host)}
        dkms install .
        install -m 644 packaging/*.service /etc/systemd/system/
        ln -s $PWD/tools/efa-rc/efa-rc /usr/sbin/
    """)
    assert next_driver(host) == "ours"
    mount_at_boot(lab)


def test_the_commands_of_the_readme(lab, host):
    blocks = re.findall(r"(?s)```sh\n(.*?)```",
                        (CHECKOUT / "README.md").read_text())
    enter = clone(host)
    failed_build = f"""
        {enter}
        echo '$(error a fault)' >> Kbuild
        make install && exit 1
        git checkout Kbuild
    """
    assert "Bad return status" in administer(host, failed_build).stderr
    assert next_driver(host) == "stock"

    administer(host, f"{enter}\n{blocks[0]}")
    assert "rmmod efa" in host.sh("efa-rc check", check=False).stdout
    host.sh("rmmod efa && modprobe efa")
    assert loaded_driver(host) == "ours"
    assert "a fault" in administer(host, failed_build).stderr
    assert next_driver(host) == "ours"
    host.sh("man -w efa-rc")
    host.sh(f"efa-rc check {lab.b.address}")
    host.sh(blocks[-1])
    host.wait_until("test -b /dev/nvme0n1")
    host.sh("mount /dev/nvme0n1 /mnt && umount /mnt && nvme disconnect-all")
    assert host.sh("systemctl start efa-rc@eht0", check=False).returncode
    host.wait_until("journalctl -b | grep 'Device .eht0. does not exist'")

    administer(host, f"{enter}\nsystemctl disable --now efa-rc@eth0\n"
               "make uninstall")
    assert next_driver(host) == "stock"
