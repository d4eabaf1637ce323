# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A peer that breaks the protocol harms no connection but its own."""

import json
from collections import Counter

import pytest

from protocol_loads import EndlessLoad
from protocols import Nvme
from stock import GUEST_SCRIPTS
from storage import STOCK_AND_LONG_DEBUG, link_counter

pytestmark = [pytest.mark.long,
              pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG,
                                      indirect=True)]

# The reasons and faults of the wire protocol.
NO_VERSION, BAD_MESSAGE, TIMEOUT, TCP = (f"reject {n}" for n in (4, 7, 8, 10))
CLOSED, BAD_KEY, BAD_REQUEST = (f"close {n}" for n in range(3))
# Of one host.
MAX_UNANSWERED = 384


@pytest.fixture
def mock(lab, programs):
    """Return how a group's cases ended, and what the target counted."""
    def counters():
        return Counter({name: link_counter(lab.b, name)
                        for name in ("drops", "refusals")})

    def run(group):
        before = counters()
        output = lab.a.sh(f"PATH={programs}:$PATH python3 -S {GUEST_SCRIPTS}/"
                          f"mock_peer.py {lab.b.address} {group}", timeout=300)
        # Only the real controller's sockets stay.
        lab.b.wait_until("[ $(ss -Htn 'sport = 3834' | wc -l) = 3 ]")
        return json.loads(output.stdout), counters() - before

    with Nvme(lab) as service:
        load = EndlessLoad(service)
        yield run
        load.wait_for_progress()
        load.finish()
        assert "error recovery" not in lab.a.dmesg()


def test_bad_handshakes_are_refused(mock):
    outcomes, counted = mock("handshakes")
    assert outcomes.pop("split") == CLOSED
    assert outcomes == {
        **dict.fromkeys(["silent", "truncated", "slow"], TIMEOUT),
        **dict.fromkeys(["truncated and closed", "whole and closed"], TCP),
        **dict.fromkeys(["oversized", "undersized", "short body", "replayed",
                         "unknown type", "out of turn", "no window"],
                        BAD_MESSAGE),
        **dict.fromkeys(["from the future", "from the past"], NO_VERSION),
    }
    assert counted["refusals"] == len(outcomes)


def test_a_crowd_is_bounded(lab, mock):
    outcomes, counted = mock("crowd")
    assert counted["refusals"] == len(outcomes)
    assert set(outcomes[:MAX_UNANSWERED]) == {TIMEOUT}
    assert set(outcomes) <= {TIMEOUT, "silence"}
    # On the debug kernel the first time out before the last have connected.
    if lab.config.kernel == "stock":
        assert outcomes[MAX_UNANSWERED] == "silence"


def test_stray_packets_are_dropped(mock):
    outcome, counted = mock("strays")
    assert outcome["end"] == BAD_KEY
    assert counted["drops"] == outcome["dropped"]


def test_faulty_packets_end_their_connection(mock):
    outcomes, _ = mock("faulty_packets")
    assert outcomes == dict.fromkeys(outcomes, BAD_REQUEST)
    assert len(outcomes) == 5
