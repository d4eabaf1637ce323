# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What installing does to a host's files. It boots and loads nothing."""

import shutil

import pytest

from efalab.paths import CHECKOUT
from installed import (ALONE, INSTALL, NEXT_KERNEL, RULE, UNINSTALL, WHOLE,
                       Installation)
from packages import PACKAGES, STAND_IN, Host, build, run

pytestmark = [pytest.mark.long, pytest.mark.ports]


@pytest.fixture
def host(tmp_path):
    installation = Installation(Host(tmp_path / "host").sh)
    installation.add_kernel(installation.release)
    return installation


def test_we_come_after_amazons_package(host):
    theirs = host.install_after_amazons_package()
    host.sh(UNINSTALL)
    assert host.modules() == theirs
    host.check_that_nothing_is_left()


@pytest.mark.parametrize("first_to_go", ["ours", "theirs"])
def test_amazons_package_comes_after_us(host, first_to_go):
    host.sh(INSTALL)
    ours = host.modules()
    assert ours.keys() == WHOLE
    host.sh(f"[ -e {RULE} ]; modinfo -k {host.release} -n efa | grep /kernel/")

    host.sh(STAND_IN)
    assert ours.items() < host.modules().items()
    host.update_kernel()
    assert host.modules(NEXT_KERNEL).keys() == ALONE | {"efa"}

    if first_to_go == "theirs":
        host.sh("dkms remove efa/3.1.0 --all")
        assert host.modules() == ours
    host.sh(UNINSTALL)
    host.check_that_nothing_is_left()
    for release in host.release, NEXT_KERNEL:
        assert (host.driver_version(release) == "3.1.0g\n") == \
            (first_to_go == "ours")


def test_a_kernel_whose_own_driver_has_kernel_verbs_keeps_it(host):
    host.sh(f"""
        cd /usr/lib/modules/{host.release}/kernel/efa
        echo alloc_mr_err >> efa.ko
        xz efa.ko
        cd /src
        dkms install .
    """)
    assert host.modules().keys() == ALONE
    host.update_kernel()
    assert host.modules(NEXT_KERNEL).keys() == WHOLE


def test_an_upgrade_gives_back_what_0_1_0_took_from_amazons_package(host):
    host.sh(STAND_IN.replace("efa-3.1.0", "efa-rc-0.1.0").replace(
        "NAME=efa PACKAGE_VERSION=3.1.0", "NAME=efa-rc PACKAGE_VERSION=0.1.0"
    ).replace("efa/3.1.0", "efa-rc/0.1.0").replace("3.1.0g", "efa-rc"))
    host.sh(STAND_IN)
    host.sh(INSTALL)
    assert host.modules().keys() == ALONE | {"efa"}
    assert host.driver_version() == "3.1.0g\n"


def test_an_initramfs_with_the_stock_driver_gets_our_rule(host):
    def has_rule():
        return "efa-rc-driver.conf" in host.sh(
            f"lsinitramfs /boot/initrd.img-{host.release}")

    host.sh(f"""
        printf 'MODULES=list\\nCOMPRESS=gzip\\nCOMPRESSLEVEL=1\\n' \\
            > /etc/initramfs-tools/conf.d/small
        echo efa >> /etc/initramfs-tools/modules
        update-initramfs -c -k {host.release}
        {INSTALL}
    """)
    assert has_rule()
    host.sh(UNINSTALL)
    assert not has_rule()


def test_the_old_modules_return_if_the_new_cannot_be_put_in_place(host):
    host.sh(INSTALL)
    old = host.modules()
    # DKMS reads this after the dkms.conf of the version that comes next.
    said = host.sh(f"""
        version=$(sed -n s/^PACKAGE_VERSION=//p /src/dkms.conf).1
        echo PRE_INSTALL=../../bin/false \\
            > /etc/dkms/efa-rc-$version.conf
        ! {INSTALL}
    """)
    assert "pre_install failed" in said and "the old ones stay" in said
    assert host.modules() == old
    host.sh(f"[ -e {RULE} ]")


def test_missing_headers_are_named(host):
    assert "headers of Linux" in host.sh(
        f"rm /usr/lib/modules/{host.release}/build; ! {INSTALL}")
    host.check_that_nothing_is_left()


def pack(kind, directory, version, broken=False):
    """Return a package of this tree, under another version."""
    build("package-tree")
    tree = shutil.copytree(PACKAGES / "tree", directory / version)
    run(f"""
        set -e
        cd {tree}
        sed -i 's/^PACKAGE_VERSION=.*/PACKAGE_VERSION={version}/' dkms.conf
        sed -i '1s/(.*)/({version})/' debian/changelog
        {"echo '$(error a fault)' >> Kbuild" * broken}
        make {kind}
    """)
    return f"{tree}/{PACKAGES.relative_to(CHECKOUT)}/*.{kind}"


@pytest.mark.parametrize("kind, upgrade, remove", [
    ("deb", "dpkg -i", "dpkg --purge"),
    ("rpm", "rpm --nodeps -U", "rpm --nodeps -e")])
def test_the_life_of_a_package(host, tmp_path, kind, upgrade, remove):
    host.sh(f"{upgrade} {pack(kind, tmp_path, '0.2.0')}")
    first = host.modules()
    assert first.keys() == WHOLE
    host.sh("! grep -rlE 'allow_any_host *$|generate_node_acls=1' "
            "/usr/share/efa-rc /usr/share/doc/efa-rc --exclude='*.rst'")

    said = host.sh(f"{upgrade} {pack(kind, tmp_path, '0.3.0', True)} || true")
    assert "the old ones stay" in said and host.modules() == first
    host.update_kernel()
    assert host.modules(NEXT_KERNEL).keys() == WHOLE

    host.sh(f"{upgrade} {pack(kind, tmp_path, '0.4.0')}")
    assert [line.split(",")[0] for line in host.sh("dkms status").splitlines()
            ] == ["efa-rc/0.4.0"] * 2
    assert host.modules().keys() == host.modules(NEXT_KERNEL).keys() == WHOLE
    host.sh(f"[ -e {RULE} ]; [ ! -e /usr/src/efa-rc-0.2.0 ]")

    host.sh(f"{remove} efa-rc-dkms")
    host.check_that_nothing_is_left()


def test_the_wrong_source_for_storage_modules_is_refused(host, tmp_path):
    command = "! make -C /src storage-modules KSRC="
    assert "not a kernel's whole source" in host.sh(f"{command}/tmp")
    assert "is Linux 6.1.0, and the kernel" in host.sh(f"""
        install -D /dev/null {tmp_path}/other/drivers/nvme/host/rdma.c
        printf 'kernelversion:\\n\\t@echo 6.1.0\\n' > {tmp_path}/other/Makefile
        {command}{tmp_path}/other
    """)


def test_every_storage_module_builds(tmp_path):
    root = Host(tmp_path)
    root.build_storage_modules(["nvme-core", "libiscsi", "sunrpc"])
    host = Installation(root.sh)
    assert host.modules().keys() == {"nvme-fabrics", "nvme-rdma", "nvmet",
                                     "nvmet-rdma", "ib_iser", "rpcrdma"}
