# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa-rc check names the first thing that is wrong."""

import re

import pytest

from conformance import links
from faults import Adapter
from stock import PERFTEST_PORT, serve
from storage import MIXED_LABS, Volume, on_each

pytestmark = pytest.mark.lab(kernel="stock")

CHECK = "/src/tools/efa-rc/efa-rc check"
SUITE_SECONDS = 1200
# A REJECT in the version that it is given, for want of one in common.
OTHER_PEER = r"""
import socket, sys
with socket.create_server(("", 3834)) as server:
    while True:
        peer, _ = server.accept()
        if peer.recv(512):
            peer.sendall((b"EFRC%c\x05\x10\x01\x04" % int(sys.argv[1]))
                         .ljust(272, b"\0"))
            peer.recv(1)
"""


def complaint(guest, arguments=""):
    """Return the step that failed, and all that was said of it."""
    result = guest.sh(f"{CHECK} {arguments}", check=False)
    assert result.returncode == 1, result.stdout
    return re.search(r"FAILED +(\w+(?: path)?) +(.*)", result.stdout,
                     re.DOTALL).groups()


def test_all_is_well_beside_a_volume(lab):
    with Volume(lab.a, lab.b) as volume:
        volume.connect()
        steps = re.findall(r"(?m)^ok +(\w+)", lab.a.sh(f"{CHECK} b").stdout)
        assert steps == ["adapter", "driver", "link", "port", "TCP", "SRD",
                         "modules"]
        assert complaint(lab.a, "--hardware b")[0] == "storage"
        volume.compare_with_target()


@pytest.mark.parametrize("arguments, message", [
    ("no-such-host", "'no-such-host'"), ("--hardware", "usage"),
    ("a b", "usage")])
def test_a_mistyped_command(lab, arguments, message):
    result = lab.a.sh(f"{CHECK} {arguments}", check=False)
    assert result.returncode == 2 and message in result.stderr


def test_no_adapter(lab):
    lab.unplug("a0")
    assert complaint(lab.a)[0] == "adapter"
    lab.plug("a0")


@pytest.mark.lab(driver="in-tree,ours")
def test_the_stock_driver(lab):
    step, text = complaint(lab.a)
    assert step == "driver" and "no kernel verbs" in text
    with links([lab.a], "efa_rc"):
        lab.a.sh("rdma link show efarc0/1 | grep 'state DOWN'")
    assert "its driver has no kernel verbs" in lab.a.dmesg()
    lab.a.sh("rmmod efa_rc")


def test_no_link(lab):
    assert complaint(lab.a)[0] == "link"
    with links([lab.a], "efa_rc"):
        step, text = complaint(lab.a, "b")
    assert step == "TCP path" and "add its link" in text


@pytest.mark.long
def test_blocked_paths(lab):
    with links(lab.guests, "efa_rc"):
        lab.b.sh("nft 'add table inet t; "
                 "add chain inet t c { type filter hook input priority 0; }; "
                 "add rule inet t c tcp dport 3834 drop'")
        step, text = complaint(lab.a, "b")
        assert step == "TCP path" and "security group" in text
        lab.b.sh("nft delete table inet t")

        lab.sim("partition")
        step, text = complaint(lab.a, "b")
        assert step == "SRD path" and "security group" in text
        lab.sim("heal")


def test_another_availability_zone(lab):
    with lab.settings([lab.b], zone=1), links(lab.guests, "efa_rc"):
        step, text = complaint(lab.a, "b")
    assert step == "SRD path" and "outside its Availability Zone" in text
    for guest in lab.guests:
        assert "must be in one Availability Zone" in guest.dmesg()


def test_a_peer_with_no_adapter(lab):
    lab.unplug("b0")
    with links(lab.guests, "efa_rc"):
        step, text = complaint(lab.a, "b")
    assert step == "SRD path" and "no adapter" in text
    lab.plug("b0")


@pytest.mark.parametrize("version, older", [(2, "the peer"), (9, "this host")])
def test_another_wire_version(lab, version, older):
    lab.b.wait_until("! ss -ltn | grep 3834")
    lab.b.start(f"exec python3 - {version}", input=OTHER_PEER)
    lab.b.wait_until("ss -ltn | grep -q 3834")
    with links([lab.a], "efa_rc"):
        assert "no wire version in common" in complaint(lab.a, "b")[1]
    assert f"has {version} and this host 5; upgrade efa_rc on {older}" \
        in lab.a.dmesg()


def test_a_vlan_is_served_by_the_link_of_its_interface(lab):
    for number, guest in enumerate(lab.guests, 1):
        guest.sh("ip link add link eth0 name v-7 up type vlan id 7 && "
                 f"ip address add 198.51.100.{number}/24 dev v-7")
    with links(lab.guests, "efa_rc"):
        assert "both ways" in lab.a.sh(f"{CHECK} 198.51.100.2").stdout
    on_each(lab.guests, "ip link delete v-7")


def test_the_hardware_check_spares_applications(lab):
    server = serve(lab.a, "ib_send_bw -c SRD -x 0 -d efa_0", PERFTEST_PORT)
    with links([lab.a], "efa_rc"):
        assert complaint(lab.a, "--hardware a")[0] == "programs"
    server.kill()
    lab.a.wait_until("! rdma resource show ctx | grep .")


@pytest.mark.long
@pytest.mark.parametrize("lab", [{}, *(
    pytest.param({"kernel": kernel, "arch": arch}, marks=pytest.mark.ports)
    for kernel, arch in MIXED_LABS[:3])], indirect=True)
def test_the_hardware_check_passes(lab):
    with links(lab.guests, "efa_rc"):
        jobs = [lab.a.start(f"{CHECK} --hardware b"),
                lab.b.start(f"{CHECK} --hardware a")]
        for job in jobs:
            report = job.wait(timeout=SUITE_SECONDS).stdout
            assert report.count(" holds\n") == 13
            assert int(re.search(r"(\d+) cases passed", report)[1]) > 100


def findings(guest):
    run = "/sys/module/efa_check/parameters/run"
    report = guest.sh(f"modprobe efa_check && echo assumptions efa_0 > {run} "
                      f"&& cat {run} && rmmod efa_check").stdout
    return dict(line.split(maxsplit=1) for line in report.splitlines())


@pytest.mark.parametrize("overflow_kills_cq", ["off", "on"])
def test_the_assumptions_hold(lab, overflow_kills_cq):
    with lab.settings([lab.a], overflow_kills_cq=overflow_kills_cq):
        assert set(findings(lab.a).values()) == {"holds"}


@pytest.mark.long
@pytest.mark.parametrize("assumption, setting", [
    *((name, {"betray": name}) for name in (
        "completion", "invalidation", "deregistration", "immediate", "sender",
        "write_order", "protection_domain", "unused_key")),
    ("physical_mr", {"physical_mr": "off"}),
])
def test_a_broken_assumption_is_reported(lab, assumption, setting):
    with lab.settings([lab.a], **setting):
        assert findings(lab.a)[assumption] == "BROKEN"
    Adapter(lab, lab.a).wait_until_healthy()


@pytest.mark.long
@pytest.mark.lab(profile="read-only,old")
def test_older_adapters_are_probed_as_far_as_they_go(lab):
    assert findings(lab.b)["invalidation"].startswith("not probed")
    for assumption in "invalidation", "protection_domain":
        assert findings(lab.a)[assumption] == "holds"
        with lab.settings([lab.a], betray=assumption):
            assert findings(lab.a)[assumption] == "BROKEN"


@pytest.mark.long
def test_the_report_has_the_broken_assumption(lab):
    with links([lab.a], "efa_rc"), \
            lab.settings([lab.a], betray="invalidation"):
        result = lab.a.sh(f"{CHECK} --hardware a", check=False,
                          timeout=SUITE_SECONDS)
    assert result.returncode == 1
    assert re.search(r"invalidation +BROKEN", result.stdout)
    on_each(lab.guests, "! lsmod | grep efa_check")
