# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the usual tools show of a link."""

import json
import re

import pytest

from counts import TRACING
from efalab.paths import CHECKOUT
from efarc.metrics import COUNTERS
from storage import PARAMETERS, Volume

pytestmark = pytest.mark.lab(kernel="stock")


def statistics(guest):
    return json.loads(guest.sh("sleep 0.02; rdma -j statistic show link "
                               "efarc0/1").stdout)[0]


def documented(section):
    """Return the names in the first column of a table of the manual."""
    page = (CHECKOUT / "Documentation/efa_rc.rst").read_text()
    text = re.split(r"\n=+\n", page.partition(f"\n{section}\n=")[2])[0]
    return set(re.findall(r"(?m)^``(\w+)``  ", text))


def read_command(volume):
    return f"dd if={volume.device} of=/dev/null bs=1M count=4 iflag=direct"


def test_counters_tell_the_paths_apart(lab):
    with Volume(lab.a, lab.b) as volume:
        volume.connect()
        lab.a.sh(read_command(volume))
        direct = statistics(lab.b)
        assert direct["grant_hits"] >= 4 and direct["direct_bytes"] >= 4 << 20
        assert not direct["credit_stalls"] and not direct["resets"]

        volume.disconnect()
        lab.a.sh(f"echo Y > {PARAMETERS}/force_relayed")
        volume.connect()
        lab.a.sh(read_command(volume))
        relayed = statistics(lab.b)
        assert relayed["grant_hits"] == direct["grant_hits"]
        assert relayed["grant_misses"] >= direct["grant_misses"] + 4
        assert relayed["credit_stalls"] and not relayed["resets"]

        lab.sim("fault qp b0")
        lab.a.sh(read_command(volume))
        recovered = statistics(lab.b)
        assert recovered["failovers"] and not recovered["resets"]


@pytest.mark.parametrize("relayed", ["N", "Y"])
def test_what_one_end_sends_the_other_receives(lab, relayed):
    with Volume(lab.a, lab.b) as volume:
        lab.a.sh(f"echo {relayed} > {PARAMETERS}/force_relayed")
        volume.connect()
        lab.a.sh(f"{read_command(volume)} && dd if=/dev/zero bs=1M count=2 "
                 f"of={volume.device} oflag=direct")
        volume.disconnect()
        client, target = map(statistics, lab.guests)

    for unit in "bytes", "messages":
        assert client[f"tx_{unit}"] == target[f"rx_{unit}"] > 6
        assert client[f"rx_{unit}"] == target[f"tx_{unit}"] > 6
    assert (client["rx_bytes"] >> 20, client["tx_bytes"] >> 20) == (4, 2)
    assert client.keys() - {"ifindex", "ifname", "port"} == \
        documented("Counters") == COUNTERS.keys()


def test_each_connection_shows_its_path(lab):
    with Volume(lab.a, lab.b) as volume:
        volume.connect()
        listing = lab.a.sh("rdma resource show qp link efarc0/1 -dd").stdout
    # The tool adds the prefix, and wraps long lines.
    lanes = re.findall(r"drv_peer 192\.0\.2\.2:4420 drv_rail efa_0 "
                       r"drv_lane (\d) drv_window 393216 drv_window_used \d+ "
                       r"drv_path direct", " ".join(listing.split()))
    assert len(lanes) == 3 and set(lanes) == {"0", "1"}
    assert {re.sub(r"\d+", "N", name) for name
            in re.findall(r"drv_(\w+)", listing)} == documented("Connections")


def test_tracepoints_follow_a_request(lab):
    # Until the kernel has entropy, it prints every pointer as "ptrval".
    lab.a.sh("head -c 1 /dev/random > /dev/null")
    lab.a.sh(f"mountpoint -q {TRACING} || mount -t tracefs none {TRACING}\n"
             f"cd {TRACING}; echo > trace; echo 'efa:* efa_rc:*' > set_event")
    with Volume(lab.a, lab.b) as volume:
        volume.check_that_it_works()
    trace = lab.a.sh(f"cd {TRACING}; echo > set_event; cat trace").stdout

    assert re.search(r"(?s)efa_rc_post: (qp=\d+ request=\w+ SEND) .*"
                     r"efa_rc_sent: \1 .*efa_rc_complete: \1 ", trace)
    assert re.search(r"(?s)efa_admin_submit: (\S+ id=\d+) opcode=5\n.*"
                     r"efa_admin_finish: \1 err=0 status=0", trace)
    assert re.search(r"(?s)efa_rc_state: (qp=\d+) RUNNING.*\1 CLOSED", trace)
    assert "peer=192.0.2.2:4420 ESTABLISHED" in trace
    assert "efa_rc_packet_in" in trace and "efa_rc_packet_out" in trace
    events = lab.a.sh(f"grep ^efa {TRACING}/available_events").stdout
    assert set(re.findall(r":(\w+)", events)) == documented("Tracepoints")


def test_the_link_loads_its_module_and_bad_input_is_named(lab):
    lab.a.sh("rmmod efa_rc")
    assert lab.a.sh("modprobe efa_rc max_sge=1", check=False).returncode
    assert "max_sge" in lab.a.dmesg()
    lab.a.sh("rdma link add efarc0 type efa_rc netdev eth0 && "
             "rdma link delete efarc0")
