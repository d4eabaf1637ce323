# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The readings of the unknown that no profile of the simulator takes."""

import pytest

from faults import RELOAD, Adapter, Log, riding
from protocol_loads import MIB, check_mixed, check_sizes
from protocols import Nvme
from storage import counting, on_each

pytestmark = [pytest.mark.long, pytest.mark.lab(kernel="stock")]


def reading(direct, **settings):
    name = ",".join(f"{key}={value}" for key, value in settings.items())
    return pytest.param(settings, direct, id=name)


@pytest.mark.parametrize("settings, direct", [
    reading("read write", api_version=3, admin_delay_us=2000),
    reading("read write", rdma_us_per_mib=100000, fast_reg_delay_us=5000),
    reading("read write", rnr_congestion_us=5000, rnr_delay_us=20000),
    reading("read write", overflow_kills_cq="on", send_error_stops_qp="err"),
    reading("read write", duplicate_ah="refuse", wrong_qkey_status=7),
    reading("read", fast_reg_remote_write="off"),
    reading("read", fast_reg_source="off"),
    reading("", max_fast_reg_pages=16),
    *(reading("", alloc_mr=kind)
      for kind in ("absent", "unsupported", "illegal", "unusable")),
])
def test_storage_works(lab, settings, direct):
    with lab.settings(lab.guests, **settings):
        on_each(lab.guests, RELOAD)
        with Nvme(lab) as service, counting(lab) as growth:
            check_sizes(service)
            check_mixed(service)
    on_each(lab.guests, RELOAD)
    assert direct.split() == [kind for kind in ("read", "write")
                              if growth[f"{kind}_bytes"] > MIB]


@pytest.mark.parametrize("setting, message", [
    ("short_commands", r"cannot read feature \d+ \(interface"),
    ("physical_mr", "cannot use the adapter"),
])
def test_a_broken_assumption_is_named(lab, setting, message):
    adapter = Adapter(lab, lab.a)
    with riding(lab):
        log = Log(lab.a)
        with lab.settings([lab.a], **{setting: "off"}):
            adapter.reload()
            log.wait_for(message)
        adapter.reload()


def test_requests_that_arrive_after_their_timeout(lab):
    with lab.settings(lab.guests, late_after_timeout="on"), \
            riding(lab) as load:
        log = Log(lab.a)
        lab.sim("partition")
        log.wait_for("have no path")
        lab.a.wait_until("rdma -dd resource show qp | grep 'failovers [1-9]'")
        lab.sim("heal")
        load.wait_for_progress()
