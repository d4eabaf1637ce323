# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each mistake fails in time, names its cause, and leaves nothing behind."""

import re
import time

import pytest

from faults import OUTAGE_SECONDS
from storage import (ADD_LINK, STOCK_AND_LONG_DEBUG, Volume, adapter_objects,
                     connections)

pytestmark = pytest.mark.parametrize("lab", STOCK_AND_LONG_DEBUG,
                                     indirect=True)

SECONDS = 10
PORT = 3834


@pytest.fixture(autouse=True)
def nothing_is_left(lab):
    before = adapter_objects(lab)
    yield
    assert adapter_objects(lab) == before
    for guest in lab.guests:
        assert not guest.sh(f"""
            rdma link show | grep efarc
            ss -Htan exclude time-wait '( sport = {PORT} or dport = {PORT} )'
        """).stdout


def fails_in_time(guest, command, seconds=SECONDS):
    """Return the command's error message, and the lines that efa_rc logged."""
    __tracebackhide__ = True
    logged = len(guest.dmesg())
    start = time.monotonic()
    result = guest.sh(command, check=False)
    assert time.monotonic() - start < seconds
    assert result.returncode
    return result.stderr, re.findall(r"efa_rc: (.*)", guest.dmesg()[logged:])


def connect_fails(volume, cause, options="", seconds=SECONDS):
    __tracebackhide__ = True
    _, (line,) = fails_in_time(volume.initiator,
                               volume.connect_command(options), seconds)
    assert line.startswith(f"connection to {volume.target.address}:")
    assert cause in line
    for guest in volume.hosts:
        guest.wait_until(f"! ss -Htn '( sport = {PORT} or dport = {PORT} )' "
                         "| grep .", timeout=SECONDS)
        assert not connections(guest)


def test_link_needs_an_ethernet_interface(lab):
    error, _ = fails_in_time(lab.a, ADD_LINK.replace("eth0", "eth9"))
    assert "No such device" in error
    _, (line,) = fails_in_time(lab.a, ADD_LINK.replace("eth0", "lo"))
    assert line.startswith("lo: a link needs an Ethernet interface")


def test_second_link_on_an_interface(lab):
    lab.a.sh(ADD_LINK)
    error, lines = fails_in_time(lab.a, ADD_LINK.replace("efarc0", "efarc1"))
    assert "File exists" in error
    assert lines == ["eth0 already has the RDMA link efarc0"]
    lab.a.sh("rdma link delete efarc0")


def test_busy_tcp_port(lab):
    squatter = lab.a.start(f"socat TCP4-LISTEN:{PORT},reuseaddr /dev/null")
    lab.a.wait_until(f"ss -Hltn 'sport = {PORT}' | grep .")
    error, (line,) = fails_in_time(lab.a, ADD_LINK)
    assert "Address already in use" in error
    assert line.startswith(f"cannot listen on TCP port {PORT}")
    squatter.kill()
    lab.a.wait_until(f"! ss -Hltn 'sport = {PORT}' | grep .")
    lab.a.sh(f"{ADD_LINK} && rdma link delete efarc0")


@pytest.mark.long
def test_connect_names_what_is_missing(lab):
    with Volume(lab.a, lab.b) as volume:
        connect_fails(volume, "the peer reports: no listener", "-s 4421")

        lab.sim("partition")
        connect_fails(volume, "TCP works but SRD does not; the security group")
        lab.sim("heal")

        for guest, cause in [(lab.b, "the peer reports: no EFA adapter"),
                             (lab.a, ": no EFA adapter")]:
            guest.sh("rmmod efa")
            connect_fails(volume, cause, seconds=OUTAGE_SECONDS + SECONDS)
            connect_fails(volume, cause)
            guest.sh("modprobe efa")

        for guest in lab.guests:
            guest.wait_until("dmesg | grep efa_rc: | tail -1 | grep lanes")
        volume.check_that_it_works()


def test_address_without_a_link_is_turned_away(lab):
    lab.a.sh(ADD_LINK)
    # Were it admitted, it would be kept waiting and then sent a rejection.
    greet = "socat -u TCP4:{}:" + f"{PORT} - | head -c 4"
    assert lab.a.sh(greet.format("127.0.0.1")).stdout == ""
    assert lab.a.sh(greet.format(lab.a.address)).stdout == "EFRC"
    lab.a.sh("rdma link delete efarc0")


def test_peer_without_efa_rc(lab):
    lab.a.sh(f"modprobe nvme-rdma; {ADD_LINK}")
    volume = Volume(lab.a, lab.b)
    connect_fails(volume, f"no efa_rc link answers on TCP port {PORT}")

    # Another service has the port.
    server = lab.b.start(f"socat TCP4-LISTEN:{PORT},reuseaddr "
                         "SYSTEM:'echo 220 another service; cat >/dev/null'")
    lab.b.wait_until(f"ss -Hltn 'sport = {PORT}' | grep .")
    connect_fails(volume, "not efa_rc's handshake")
    server.wait(check=False)
    lab.a.sh("rdma link delete efarc0")
