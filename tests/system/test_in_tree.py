# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The simulator, judged by code that we did not write.

The kernel's own efa.ko runs stock libefa, libfabric and perftest on it. With
the IOMMU on, the simulator must also keep within that driver's mappings.
"""

import ipaddress
from collections import Counter

import pytest

pytestmark = pytest.mark.lab(kernel="stock", driver="in-tree",
                             profile="default,new", iommu=True)

DEVICE_IDS = {"old": 0xefa0, "default": 0xefa1, "read-only": 0xefa2,
              "new": 0xefa3}
PERFTEST_PORT = 18515
PINGPONG_PORT = 47592
ITERATIONS = 500
FLUSHED = "1"
NO_RECEIVE_POSTED = "10"


def run_pair(lab, ends, command, port, expected_errors):
    """Run a client and its server. Return how much each counter grew."""
    client, server = (getattr(lab, name) for name in ends)
    before = lab.counters()
    job = server.start(command)
    server.wait_until(f"ss -Hltn sport = {port} | grep -q .")
    client.sh(f"{command} {server.address}")
    job.wait()
    after = lab.counters()
    errors = Counter(after["errors"]) - Counter(before["errors"])
    assert errors.keys() <= expected_errors
    return {name: value - before[name] for name, value in after.items()
            if isinstance(value, int)}


def pingpong(lab, options):
    # libfabric makes its own AH twice, and this driver does not share them.
    lab.sim("set duplicate_ah new")
    # libfabric limits RNR retries, and sends again by itself.
    return run_pair(lab, "ab", f"fi_pingpong -p efa -c {options}",
                    PINGPONG_PORT, {FLUSHED, NO_RECEIVE_POSTED})


def perftest(lab, ends, command):
    return run_pair(lab, ends, f"{command} -c SRD -x 0 -F -n {ITERATIONS}",
                    PERFTEST_PORT, {FLUSHED})


def test_devinfo_shows_the_profile(lab):
    adapters = lab.sim("adapters")["adapters"]
    for guest in lab.guests:
        adapter = adapters[f"{guest.name}0"]
        lines = guest.sh("ibv_devinfo -v").stdout.splitlines()
        info = {name.strip(): value.strip() for name, _, value in
                (line.partition(":") for line in lines)}
        assert int(info["vendor_part_id"]) == DEVICE_IDS[adapter["profile"]]
        assert info["state"] == "PORT_ACTIVE (4)"
        assert int(info["max_msg_sz"], 16) == 8928
        assert ipaddress.ip_address(info["GID[  0]"]) == \
            ipaddress.ip_address(adapter["gid"])


@pytest.mark.parametrize("endpoint", ["rdm", "dgram"])
def test_pingpong_verifies_its_data(lab, endpoint):
    grown = pingpong(lab, f"-e {endpoint} -S 4000 -I 100")
    assert grown["receives"] >= 200
    assert grown["receive_bytes"] >= 200 * 4000


def test_pingpong_verifies_long_messages_moved_by_rdma(lab):
    size = 2 << 20
    grown = pingpong(lab, f"-f efa -e rdm -S {size} -I 4")
    # Until the ends have shaken hands, a message may go as sends.
    assert grown["rdma_bytes"] >= 6 * size


@pytest.mark.parametrize("ends", ["ab", "ba"])
def test_perftest_sends_out_of_order(lab, ends):
    grown = perftest(lab, ends, "ib_send_bw -s 4096 -l 4")
    assert grown["sends"] == grown["receives"] == ITERATIONS
    assert grown["send_bytes"] == ITERATIONS * 4096
    assert grown["reordered"] and grown["reordered_completions"]


@pytest.mark.parametrize("operation, ends", [
    ("read", "ab"), ("read", "bb"), ("write", "ab"), ("write", "ba")])
def test_perftest_rdma(lab, operation, ends):
    grown = perftest(lab, ends, f"ib_{operation}_bw -s 65536")
    assert grown[f"rdma_{operation}s"] == ITERATIONS
    assert grown["rdma_bytes"] == ITERATIONS * 65536


def test_perftest_sleeps_on_completion_events(lab):
    # perftest takes each event for a completion, and would overfill its SQ.
    lab.sim("set spurious_events off")
    grown = perftest(lab, "ab", "ib_read_lat -s 64 -e")
    lab.sim("set spurious_events on")
    assert grown["rdma_reads"] == ITERATIONS
    assert 0 < grown["interrupts"] - grown["admin_interrupts"] <= ITERATIONS


def test_unloading_leaves_no_object(lab):
    resets = lab.counters()["adapters"]["b0"]["resets"]
    assert lab.sim("objects")["adapters"]["b0"]["live"]["eq"]
    lab.b.sh("rmmod efa")
    objects = lab.sim("objects")["adapters"]["b0"]
    assert lab.counters()["adapters"]["b0"]["resets"] == resets + 1
    assert not any(objects["live"].values())
    assert objects["at_any_reset"] == 0
    lab.b.sh("modprobe efa && ibv_devinfo")
