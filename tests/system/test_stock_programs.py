# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""perftest, fi_pingpong and Open MPI between the guests, on our driver."""

import pytest

from port_counters import check_port_counters
from stock import PERFTEST_PORT, PROGRAMS, STOCK_LAB, serve

pytestmark = pytest.mark.lab(**STOCK_LAB)

# Ours gets "new", where it must share duplicate AHs.
MIXED = "in-tree,ours"


def cases(in_ci, ends=("ab", "ba"), names=PROGRAMS):
    """Every program from each end; all but those named are long."""
    return pytest.mark.parametrize("name, ends", [
        pytest.param(name, end, marks=[] if f"{name}-{end}" in in_ci
                     else pytest.mark.long)
        for name in names for end in ends])


def check(lab, name, ends):
    PROGRAMS[name].check(lab, *(getattr(lab, end) for end in ends))
    check_port_counters(lab)


@cases(in_ci=["send-ab", "read-ba", "write-ab", "ud-events-ba", "dgram-ab"])
def test_ours_at_both_ends(lab, name, ends):
    check(lab, name, ends)


@pytest.mark.lab(driver=MIXED)
@cases(in_ci=["read-events-ba", "rdm-ab"])
def test_against_the_in_tree_driver(lab, name, ends):
    check(lab, name, ends)


@pytest.mark.lab(profile="old")
@cases(in_ci=[], ends=["ab"], names=["send", "ud", "rdm", "dgram", "mpi"])
def test_without_rdma_or_events(lab, name, ends):
    check(lab, name, ends)


@pytest.mark.lab(kernel="debug")
@cases(in_ci=[], ends=["ab"])
def test_on_the_debug_kernel(lab, name, ends):
    check(lab, name, ends)


@pytest.mark.long
@pytest.mark.parametrize("operation", ["read", "write"])
def test_port_counters_show_a_silent_peer(lab, operation):
    command = PROGRAMS[operation].command
    before = check_port_counters(lab)[lab.b]
    with lab.settings(lab.guests, timeout_ms=100):
        lab.sim("partition")
        server = serve(lab.a, command, PERFTEST_PORT)
        assert lab.b.sh(f"{command} {lab.a.address}", check=False).returncode
        server.wait(check=False)
        lab.sim("heal")
    after = check_port_counters(lab)[lab.b]
    for name in f"rdma_{operation}_wr_err", "unresponsive_remote_events":
        assert after[name] > before[name]
