# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The packages, and the other ways to build the modules."""

import re
import shutil

import pytest

from efalab import kernels
from efalab.paths import CHECKOUT, RECIPES
from packages import PACKAGES, build, run

PROVIDER = "PROVIDER=y RDMA_CORE=/usr/src/rdma-core"


@pytest.mark.parametrize("only", ["n", pytest.param("y",
                                                    marks=pytest.mark.long)])
def test_the_packages_are_clean_and_alike(only):
    def files(listing):
        return {name.lstrip(".").removesuffix(".gz")
                for name in re.findall(r"(?m)^[-l].*? (\.?/\S+)", listing)}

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


@pytest.mark.long
def test_the_provider_has_packages_for_its_release_of_rdma_core():
    build(f"deb {PROVIDER}")
    run(f"make rpm {PROVIDER}")
    run(f"lintian --fail-on error,warning {PACKAGES}/*.changes")
    deb, rpm = (f"{PACKAGES}/efa-rc-provider{end}"
                for end in ("_*.deb", "-*.rpm"))
    for listing in (f"dpkg-deb --contents {deb}",
                    f"rpm --dbpath /tmp/rpm -qlp {rpm}"):
        assert "/libibverbs/libefa_rc-rdmav34.so" in run(listing)
    assert "libibverbs1 (<< 57~)" in run(f"dpkg-deb --field {deb} Depends")
    assert "libibverbs < 57" in run(f"rpm --dbpath /tmp/rpm -qRp {rpm}")


def test_a_switch_is_y_or_n(tmp_path):
    assert 'PROVIDER is y or n, and not "Y"' in run(
        f"! make install PROVIDER=Y DESTDIR={tmp_path}")


def test_uninstall_removes_what_install_added(tmp_path):
    run(f"make install {PROVIDER} DESTDIR={tmp_path}")
    assert [*tmp_path.rglob("libefa_rc-*.so")]
    assert "unexport" in run(f"{tmp_path}/usr/sbin/efa-rc --help")
    run(f"make uninstall DESTDIR={tmp_path}")
    assert not run(f"find {tmp_path} ! -type d")


@pytest.mark.parametrize("option, message", [
    ("CONFIG_PREEMPT_RT=y", "needs a kernel without CONFIG_PREEMPT_RT"),
    ("CONFIG_NET_DEVLINK=", "needs a kernel with CONFIG_NET_DEVLINK")])
def test_an_unfit_kernel_stops_the_build(tmp_path, option, message):
    shutil.copy(CHECKOUT / "Kbuild", tmp_path)
    assert message in run(f"! make -C {kernels.stock().headers} M={tmp_path} "
                          f"{option} modules")


def test_a_kernel_is_judged_by_what_it_has_and_not_by_its_version(tmp_path):
    run(f"make install DESTDIR={tmp_path}")
    tree = tmp_path / "usr/share/efa-rc/source"
    probe = (f"make -C {kernels.stock().headers} M={tree} VERSION=5 "
             "PATCHLEVEL=14 drivers/infiniband/sw/efa_rc/proto/wire.o")
    run(probe)
    with (tree / "drivers/infiniband/efa_compat/features").open("a") as file:
        print("NEEDED_MAGIC no_such_function", file=file)
    assert "needs a kernel with MAGIC" in run(f"! {probe}")


@pytest.mark.long
@pytest.mark.ports
def test_efa_rc_builds_alone(tmp_path):
    run(f"make install DESTDIR={tmp_path}")
    tree, = tmp_path.glob("usr/share/efa-rc/source")
    run(f"make {kernels.JOBS} -C {kernels.stock().headers} M={tree} "
        "EFA_RC_ONLY=y KCFLAGS=-Werror modules")
    module, = tree.rglob("*.ko")
    assert module.name == "efa_rc.ko"
    assert "efa" not in run(f"modinfo -F depends {module}")


@pytest.mark.long
@pytest.mark.ports
def test_the_directories_drop_into_a_kernel_tree(tmp_path):
    rdma = "drivers/infiniband"
    run(f"""
        set -e
        cp -rs {kernels.source()}/. {tmp_path}
        cd {tmp_path}
        rm -r {rdma}/hw/efa
        cp -r --remove-destination {CHECKOUT}/drivers {CHECKOUT}/include .
        sed -i '/sw.siw/a source "{rdma}/sw/efa_rc/Kconfig"' {rdma}/Kconfig
        sed -i '$a obj-$(CONFIG_INFINIBAND_EFA_RC) += efa_rc/' \\
            {rdma}/sw/Makefile
        printf 'CONFIG_INFINIBAND_%s=m\\n' EFA EFA_RC |
            cat {RECIPES}/lean.config - > wanted
        make O=out KCONFIG_ALLCONFIG=$PWD/wanted allnoconfig
        make O=out {kernels.JOBS} KCFLAGS=-Werror {rdma}/hw/efa/ \\
            {rdma}/sw/efa_rc/
        ls out/{rdma}/hw/efa/efa.o out/{rdma}/sw/efa_rc/efa_rc.o
    """)
