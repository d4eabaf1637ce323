# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Device 0xefa4, on Linux 6.12 and on a kernel with the newest verbs."""

import contextlib
import re

import pytest

from faults import RAIL_UP, Adapter, Log, riding
from user_programs import Host
from waiting import eventually

NEWEST = pytest.param({"kernel": "backports"}, marks=pytest.mark.ports)
RELAXED_ORDERING = 1 << 9

pytestmark = [pytest.mark.long, pytest.mark.lab(profile="efa4")]
on_both = pytest.mark.parametrize("lab", [{}, NEWEST], indirect=True)


def is_newest(lab):
    return lab.config.kernel == "backports"


@pytest.fixture
def host(lab, programs):
    host = Host(lab, "a", programs)
    if is_newest(lab):
        host.setup += "EFA_FEATURES+=' comp_cntr'\n"
    return host


@contextlib.contextmanager
def reloaded_with(host, **settings):
    adapter = Adapter(host.lab, host.guest)
    with host.settings(**settings):
        adapter.reload()
        yield
    adapter.reload()


@on_both
def test_storage_and_applications_through_a_restart(lab, host):
    """The profile refuses a second AH for a peer, before it and after."""
    with lab.settings(lab.guests, short_commands="off"), riding(lab) as load:
        host.run("cases features", timeout=300)

        log = Log(lab.a)
        Adapter(lab, lab.a).lie("admin_body")
        lab.a.sh("rdma statistic show link efa_0/1", check=False)
        log.wait_for("an admin response has a bad checksum")
        log.wait_for(RAIL_UP)
        load.wait_for_progress()


@on_both
def test_applications_are_offered_what_works(host):
    with host.leaving_no_trace():
        host.run("cases context qp", timeout=300)
    # The adapter's go on to 128 TiB.
    assert re.search(r"page_size_cap:\s+0xfffff000\n",
                     host.run("ibv_devinfo -v"))


@on_both
@pytest.mark.parametrize("setting, value", [
    ("long_commands", "off"), ("other_checksum", "on")])
def test_an_admin_queue_that_differs_is_driven_as_before(host, setting, value):
    log = Log(host.guest)
    with reloaded_with(host, **{setting: value}):
        log.wait_for("trying the admin queue of interface 0.1")
        host.run("regions pages 0 8192 0")


@on_both
def test_relaxed_ordering_needs_a_request_and_the_capability(host):
    def relaxed():
        host.run("regions pages-relaxed 0 8192 0 pages 0 8192 0")
        return [record["relaxed_ordering"]
                for record in host.sim("registrations")["latest"][-2:]]

    assert relaxed() == [True, False]
    others = host.sim("settings")["capabilities"] & ~RELAXED_ORDERING
    with reloaded_with(host, capabilities=others):
        assert relaxed() == [False, False]


@on_both
def test_link_speeds(lab, host):
    def check(gbps, lanes):
        assert host.run("""
            cat /sys/class/infiniband/efa_0/ports/1/rate; port_speed
        """).splitlines() == [
            f"{gbps} Gb/sec ({lanes})",
            str(gbps * 10) if is_newest(lab) else "EPROTONOSUPPORT"]

    check(1600, "8X XDR")
    with reloaded_with(host, link_gbps=800):
        check(800, "8X NDR")


@pytest.mark.parametrize("lab", [NEWEST], indirect=True)
def test_completion_counters(host):
    with host.leaving_no_trace():
        host.run("cases comp_cntr", timeout=300)

    before = host.holdings()
    application = host.launch("counted")
    application.wait_for("created")
    with host.settings(fail_admin_after=2, busy_for_ever="qp"):
        application.finish()
        held = host.holdings()
        assert held["counter"] == 2
        assert held["pinned pages"] > before["pinned pages"]
    eventually(host.holdings, before)
