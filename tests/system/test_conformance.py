# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The RC conformance suite, tests/verbs/rc, on efa_rc, siw and rxe."""

import contextlib
import re
import time

import pytest

from conformance import (ORDINARY, expect_conformance, links, run_suite,
                         surprises)
from efalab import builds, kernels
from efalab.paths import inside
from storage import counting, link_counter, on_each
from waiting import wait_for_a_held_write

LONG = pytest.mark.long
STOCK = {"kernel": "stock"}

QUICK = ("*,-scale.*,-timeout.*,-fault.*,-cm.abort_at_every_moment,"
         "-cm.backlog_overflows,-keys.one_mr_many_times")
DATA_PATH = "send.*,rdma.*,random.*"
ADDRESSING = "cm.private_data,cm.wildcard_listeners,rdma.fence"

FIRST_PORT = 7100
# Whether the adapters can read, and write.
PROFILES = {"default": (True, True), "new": (True, True),
            "tight": (True, True), "read-only": (True, False),
            "old": (False, False)}
EFA_UNRESPONSIVE_REMOTE = 13


def case(lab, path, hosts, cases, marks=LONG):
    name = "-".join([lab.get("kernel", "debug"), lab.get("profile", "default"),
                     path, f"{hosts}_hosts",
                     "all" if cases == ORDINARY else "part"])
    return pytest.param(lab, path, hosts, cases, id=name, marks=marks)


@pytest.mark.parametrize("lab, path, hosts, cases", [
    case(STOCK, "direct", 2, QUICK, marks=()),
    case(STOCK, "relayed", 1, DATA_PATH, marks=()),
    *(case(STOCK | {"profile": profile}, path, 2, ORDINARY)
      for profile, direct in PROFILES.items()
      for path in ["direct"] * any(direct) + ["relayed"]),
    case(STOCK, "direct", 1, ORDINARY),
    case({}, "direct", 2, ORDINARY),
], indirect=["lab"])
def test_efa_rc(lab, path, hosts, cases):
    client, server = guests = lab.a, lab.guests[hosts - 1]
    with links(guests, "efa_rc", integrity=1, max_sge=252,
               force_relayed=int(path == "relayed")):
        with counting(lab) as growth:
            expect_conformance(client, server, cases)
        assert link_counter(client, "early_packets")
    # The self-test and the probes move a little on any path.
    moved = growth["read_bytes"] > 1 << 20, growth["write_bytes"] > 1 << 20
    assert moved == (PROFILES[lab.config.profile] if path == "direct"
                     else (False, False))


@LONG
@pytest.mark.lab(**STOCK)
@pytest.mark.parametrize("cases, options", [
    pytest.param("scale.gibibyte_*", {}, id="gibibyte"),
    pytest.param("timeout.*", {}, id="timeout"),
    pytest.param("random.*", {"seed": 2, "rounds": 200}, id="random"),
])
def test_slow_cases(lab, cases, options):
    with links(lab.guests, "efa_rc"):
        expect_conformance(lab.a, lab.b, cases, **options)


@LONG
@pytest.mark.lab(**STOCK)
def test_a_thousand_connections_cost_ten_times_a_hundred(lab):
    def free_kib(guest):
        # MemFree leaves out the megabytes on each CPU's own lists.
        zones = guest.sh("echo > /proc/sys/vm/stat_refresh; "
                         "cat /proc/zoneinfo").stdout
        return 4 * sum(map(int, re.findall(r"(?:pages free|count:) +(\d+)",
                                           zones)))

    def measure():
        arrived = time.monotonic()
        free = [free_kib(guest) for guest in lab.guests]
        marks.append((arrived, time.monotonic(), free))

    marks = []
    with links(lab.guests, "efa_rc"):
        expect_conformance(lab.a, lab.b, "scale.thousand_connections",
                           favours={"measure": measure})
    steps = list(zip(marks, marks[1:]))
    seconds = [end[0] - start[1] for start, end in steps]
    kib = [max(before - after for before, after in zip(start[2], end[2])) / 100
           for start, end in steps]
    print(f"each hundred: {seconds} s, {kib} KiB a connection")
    assert len(steps) == 10
    assert max(kib) <= 512
    assert min(seconds[-3:]) < 2 * max(seconds[:3])


@LONG
@pytest.mark.parametrize("lab", [STOCK, {"iommu": True}], indirect=True)
def test_faults(lab):
    def cut():
        lab.sim(f"set timeout_ms {timeouts_ms.pop(0)}")
        lab.sim("partition")

    def put_back():
        lab.a.sh("modprobe efa")
        lab.a.wait_until("dmesg | grep 'efa' | tail -1 | grep lanes")
        lab.sim("heal")

    # The adapter gives up first at the first cut, and the driver at the next.
    timeouts_ms = [50, 6000]
    favours = {
        "slow the fabric": lambda: lab.sim("delay 250000"),
        "speed the fabric up": lambda: lab.sim("delay 0"),
        "hold the client's WRITEs": lambda: lab.sim("hold a0"),
        "see that a WRITE is held": lambda: wait_for_a_held_write(lab, "a0"),
        "release the WRITEs": lambda: lab.sim("release a0"),
        "cut the fabric": cut,
        "mend the fabric": lambda: lab.sim("heal"),
        "remove the client's adapter": lambda: lab.a.sh("rmmod efa"),
        "put the adapter back, and mend the fabric": put_back,
    }
    # Long enough for the operator.
    with links(lab.guests, "efa_rc"), \
            lab.settings(lab.guests, timeout_ms=6000):
        expect_conformance(lab.a, lab.b, "fault.*", favours=favours)
    status, = re.findall(r"# vendor_err (\d+)", lab.a.dmesg())
    assert int(status) == EFA_UNRESPONSIVE_REMOTE


@contextlib.contextmanager
def configured(guests, set_up, undo):
    """In the commands, N is 1 on guest a and 2 on b."""
    number = "N=$([ $HOSTNAME = a ] && echo 1 || echo 2)\n"
    on_each(guests, number + set_up)
    yield
    on_each(guests, number + undo)


@LONG
@pytest.mark.lab(**STOCK)
@pytest.mark.parametrize("address, set_up, undo", [
    pytest.param("2001:db8::2", "ip address add 2001:db8::$N/64 dev eth0 "
                 "nodad", "ip address delete 2001:db8::$N/64 dev eth0",
                 id="ipv6"),
    pytest.param("fe80::2%eth0", "ip address add fe80::$N/64 dev eth0 nodad",
                 "ip address delete fe80::$N/64 dev eth0", id="link-local"),
    pytest.param("198.51.100.2", """
        modprobe 8021q
        ip link add link eth0 name eth0.5 up type vlan id 5
        ip address add 198.51.100.$N/24 dev eth0.5
    """, "ip link delete eth0.5", id="vlan"),
])
def test_addresses(lab, address, set_up, undo):
    with configured(lab.guests, set_up, undo), links(lab.guests, "efa_rc"):
        expect_conformance(lab.a, lab.b, ADDRESSING, address)


@LONG
@pytest.mark.lab(**STOCK)
def test_two_links(lab):
    with configured(lab.guests, """
        modprobe macvlan
        ip link add link eth0 name eth1 up type macvlan
        ip address add 198.51.100.$N/24 dev eth1
    """, "ip link delete eth1"), links(lab.guests, "efa_rc"), \
            links(lab.guests, "efa_rc", "eth1", 1):
        for address in lab.b.address, "198.51.100.2":
            expect_conformance(lab.a, lab.b, ADDRESSING, address)
    for guest in lab.guests:
        assert re.findall(r"# device (\w+)", guest.dmesg()) == \
            ["efarc0", "efarc1"]


@LONG
@pytest.mark.lab(**STOCK)
def test_beside_tcp_and_the_port_mapper(lab):
    services = [lab.b.start(f"socat TCP4-LISTEN:{port},reuseaddr /dev/null")
                for port in (FIRST_PORT, FIRST_PORT + 1)]
    services += [guest.start("modprobe iw_cm && iwpmd --systemd")
                 for guest in lab.guests]
    lab.b.wait_until(f"[ $(ss -Hltn | grep -c ':{FIRST_PORT // 10}') = 2 ]")
    for guest in lab.guests:
        guest.wait_until("ss -Hlunp | grep iwpmd")
    with links(lab.guests, "efa_rc"):
        expect_conformance(lab.a, lab.b, ADDRESSING)
    assert all(service.running() for service in services)
    # iw_cm goes on asking a daemon that has gone.
    lab.retire()


@LONG
@pytest.mark.lab(**STOCK)
@pytest.mark.parametrize("kind", ["siw", "rxe"])
def test_reference(lab, kind):
    if kind == "siw":
        module = builds.in_tree_module(kernels.stock(), "sw/siw",
                                       "CONFIG_RDMA_SIW")
        on_each(lab.guests, "modprobe -a iw_cm ib_uverbs libcrc32c\n"
                f"insmod {inside(module)}")
    else:
        on_each(lab.guests, "modprobe rdma_rxe")
    # Many of their failures are waits in vain.
    with links(lab.guests, kind):
        results = run_suite(lab.a, lab.b, "*", patience=3)
    lab.retire()
    assert not surprises(kind, results)
