# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an I/O costs, in counts that the host's scheduling cannot change."""

import contextlib

import pytest

import counts
from storage import PARAMETERS, Volume, counting

pytestmark = pytest.mark.lab(kernel="stock")


@contextlib.contextmanager
def disk(lab, path="direct", options=""):
    with Volume(lab.a, lab.b) as volume:
        lab.a.sh(f"echo {path == 'relayed':d} > {PARAMETERS}/force_relayed")
        volume.connect(options)
        yield volume.device


def test_no_round_trip_is_wasted(lab):
    with disk(lab) as path:
        assert counts.ROUND_TRIPS == {
            load: counts.round_trips(lab, path, *load)
            for load in counts.ROUND_TRIPS}


def test_io_takes_no_admin_command_and_no_allocation(lab):
    with contextlib.ExitStack() as stack:
        with counts.allocations(lab.guests) as in_connecting:
            path = stack.enter_context(disk(lab))
        assert in_connecting

        with counts.allocations(lab.guests) as found, counting(lab) as growth:
            counts.fio(lab.a, path,
                       "--rw=randrw --bsrange=4k-256k --iodepth=8")
        assert not found
        assert growth["rdma_bytes"] and not growth["admin_commands"]


def test_a_small_io_at_depth_one(lab):
    ios = 512
    with disk(lab) as path:
        for op in "read", "write":
            with counting(lab) as growth:
                counts.fio(lab.a, path, f"--rw={op} --bs=4k --size={4 * ios}k")
            assert growth["doorbells"] <= 7 * ios


@pytest.mark.long
@pytest.mark.parametrize("way", counts.LEAST_IN_FLIGHT)
def test_one_connection_fills_a_long_path(lab, way):
    with disk(lab, way) as path:
        for op in "read", "write":
            moving = counts.bytes_in_flight(lab, path, op)
            print(f"{way} {op}: {moving / counts.KIB:.0f} KiB in flight")
            assert moving >= counts.LEAST_IN_FLIGHT[way]


@pytest.mark.long
@pytest.mark.lab(adapters=4, cpus=4)
def test_four_queues_share_four_adapters(lab):
    def sends():
        return {name: counters["sends"] for name, counters
                in lab.counters()["adapters"].items()}

    with disk(lab) as path:
        before = sends()
        counts.fio(lab.a, path,
                   "--rw=randread --bs=4k --size=2m --numjobs=4 "
                   "--cpus_allowed=0-3 --cpus_allowed_policy=split")
        growth = [count - before[name] for name, count in sends().items()]
    print(f"packets of each adapter: {growth}")
    assert max(growth) < 1.1 * min(growth)
