# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Stock programs on an adapter that efa_rc uses too."""

import contextlib

import pytest

from stock import PROGRAMS, STOCK_LAB
from storage import ADD_LINK, DISK_MIB, Volume, link_counter, stop_fio

pytestmark = pytest.mark.lab(**STOCK_LAB)

LOAD = (f"rw=randrw size={DISK_MIB}m bssplit=4k/60:12k/20:128k/20 iodepth=4 "
        "verify_backlog=16 time_based runtime=1h")

LISTS = {
    "libibverbs": "ibv_devices",
    "libfabric": "fi_info",
    "UCX": "ucx_info -d | grep -E 'domain:|Transport:|Device:|manager:'",
}


@contextlib.contextmanager
def verified_load(volume):
    fio = volume.start_fio({"load": LOAD})
    volume.initiator.wait_until(
        f"awk '{{ exit !$5 }}' /sys/block/$(basename {volume.device})/stat")
    yield
    assert fio.running()
    stop_fio(volume.initiator)
    [report] = volume.wait_for_fio(fio)
    assert report["read"]["total_ios"] and report["write"]["total_ios"]
    volume.compare_with_target()


def case(name, options, programs, marks=pytest.mark.long):
    return pytest.param(options, programs, id=name, marks=marks)


@pytest.mark.parametrize("lab, names", [
    case("some", {}, ["write", "rdm"], marks=()),
    case("all", {}, PROGRAMS),
    case("debug", {"kernel": "debug"}, PROGRAMS),
], indirect=["lab"])
def test_programs_pass_while_nvme_runs(lab, names):
    with Volume(lab.a, lab.b) as volume:
        volume.connect("--queue-size=16")
        with verified_load(volume):
            for name in names:
                before = link_counter(lab.b, "direct_bytes")
                PROGRAMS[name].check(lab, lab.a, lab.b, alone=False)
                assert link_counter(lab.b, "direct_bytes") > before, name


def devices(guest):
    return {library: guest.sh(f"set -o pipefail; {command}").stdout
            for library, command in LISTS.items()}


def test_an_rc_link_changes_no_list_of_devices(lab):
    # With rdma_cm open to them, the libraries look for RC devices too.
    lab.a.sh("modprobe rdma_ucm")
    without_link = devices(lab.a)
    assert "efa_0-rdm" in without_link["libfabric"]
    lab.a.sh(ADD_LINK)
    assert devices(lab.a) == without_link
    lab.a.sh("rdma link delete efarc0 && rmmod rdma_ucm")
