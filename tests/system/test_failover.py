# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Connections outlive their adapters, and use them all."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from adapter_losses import (faults_for, lose_one_of_two, lose_the_only_one,
                            restart)
from conformance import ORDINARY, SUITE_SECONDS, expect_conformance, links
from faults import (CONTROLLER, OUTAGE_SECONDS, PAUSE_SECONDS, STARTED,
                    Adapter, Log, queue_pairs, riding, unbroken,
                    wait_for_paths)
from protocol_loads import EndlessLoad, Load
from protocols import Iser, IserPi, Nfs42, Nvme, NvmePi, Rnbd, Smb, Srp
from storage import link_counter

LONG = pytest.mark.long
ONE, TWO = {"kernel": "stock"}, {"kernel": "stock", "adapters": 2}
TOOL = "/src/tools/efa-rc/efa-rc"
CASES_BETWEEN_FAULTS = 5


class PatientIserPi(IserPi):
    """By default LIO waits 3 s for protected data: less than a reload."""

    def serve(self):
        super().serve()
        self.server.sh(f"""
            set -e
            cd /sys/kernel/config/target/iscsi/iqn.*/tpgt_1
            acl=acls/iqn.2014-08.org.example:{self.client.name}
            mkdir -p $acl/lun_0
            ln -s $PWD/lun/lun_0 $acl/lun_0/disk
            echo 60 > $acl/attrib/dataout_timeout
        """)


PROTOCOLS = [Nvme, Iser, Nfs42, Srp, Smb, Rnbd, NvmePi, PatientIserPi]


@pytest.mark.parametrize("lab, protocol", [
    pytest.param(ONE, Nvme, marks=LONG, id="stock-1-Nvme"),
    pytest.param(TWO, Nvme, id="stock-2-Nvme"),
    *(pytest.param(lab, protocol, marks=LONG,
                   id=f"debug-{lab.get('adapters', 1)}-{protocol.__name__}")
      for lab in ({}, {"adapters": 2}) for protocol in PROTOCOLS),
], indirect=["lab"])
def test_a_protocol_does_not_notice(lab, protocol):
    def goes_on():
        load.wait_for_progress()

    with protocol(lab) as service:
        load = EndlessLoad(service)
        with unbroken(lab):
            faults_for(lab)(lab, goes_on)
        wait_for_paths(lab.a, lab.config.adapters)
        load.finish()
        for guest in lab.guests:
            assert link_counter(guest, "failovers")
            assert not link_counter(guest, "resets")


@LONG
@pytest.mark.parametrize("lab", [{}, {"adapters": 2}], indirect=True)
def test_the_conformance_suite_does_not_notice(lab):
    """Each case makes its own connections, so faults strike connects too."""
    def cases_done():
        return len(re.findall(r"\bok \d+ ", log.text()))

    def goes_on():
        goal = cases_done() + CASES_BETWEEN_FAULTS
        while cases_done() < goal and not suite.done():
            assert time.monotonic() < log.since + SUITE_SECONDS
            time.sleep(0.05)

    log, rounds = Log(lab.a), 0
    with links(lab.guests, "efa_rc", integrity=1, max_sge=252), \
            ThreadPoolExecutor() as pool:
        suite = pool.submit(expect_conformance, lab.a, lab.b, ORDINARY)
        goes_on()
        while not suite.done():
            faults_for(lab)(lab, goes_on)
            rounds += 1
        suite.result()
        assert rounds > 1 and link_counter(lab.a, "failovers")


def longest_io(load):
    load.finish()
    return max(report[direction]["clat_ns"]["max"] for report in load.reports
               for direction in ("read", "write")) / 1e9


@LONG
@pytest.mark.lab(**TWO, icount=True)
def test_io_pauses_for_less_than_a_second(lab):
    with Nvme(lab) as service:
        load = EndlessLoad(service, "iodepth=4")
        with unbroken(lab):
            lose_one_of_two(lab, load.wait_for_progress)
        pause = longest_io(load)
    print(f"the longest I/O took {pause:.2f} s")
    assert pause <= PAUSE_SECONDS


@LONG
@pytest.mark.lab(**ONE, icount=True)
def test_io_goes_on_within_a_second_of_the_adapters_return(lab):
    def goes_on():
        load.wait_for_progress()
        for guest in lab.guests:
            stamps = re.findall(rf"\[ *([\d.]+)\] (efa \S+ {STARTED}|efa_rc: "
                                r"connections with \S+ have a path again)",
                                logs[guest].text())
            logs[guest] = Log(guest)
            if len(stamps) > 1 and "interface" in stamps[-2][1]:
                delays.append(float(stamps[-1][0]) - float(stamps[-2][0]))
        # The end whose adapter came back last has waited only for us.
        worst.append(min(delays))
        delays.clear()

    delays, worst = [], []
    with Nvme(lab) as service:
        load = EndlessLoad(service, "iodepth=4")
        logs = {guest: Log(guest) for guest in lab.guests}
        with unbroken(lab):
            lose_the_only_one(lab, goes_on)
        load.finish()
    print(f"from an adapter's return to a path: {worst} s")
    assert max(worst) <= PAUSE_SECONDS


@LONG
@pytest.mark.lab(**ONE)
def test_a_short_cut_fails_no_connect_reset_or_disconnect(lab):
    def across_a_cut(command, delay):
        job = lab.a.start(command)
        time.sleep(delay)
        with lab.cut_off(lab.a):
            time.sleep(3)
        # The consumer's own timeouts are 30 and 60 seconds.
        job.wait(timeout=20)

    other = (f"nvme connect -t rdma -a {lab.b.address} -n {Nvme.nqn} "
             "--duplicate-connect --keep-alive-tmo=60 --queue-size=16")
    with riding(lab) as load:
        for delay in 0, 0.1, 0.2, 0.4, 0.8:
            across_a_cut(other, delay)
            across_a_cut("nvme disconnect -d nvme1", delay)
            across_a_cut(f"echo 1 > {CONTROLLER}/reset_controller", delay)
            load.wait_for_progress()
        assert not re.search("error recovery|timeout|Reconnecting",
                             lab.a.dmesg())


@LONG
@pytest.mark.lab(**ONE)
@pytest.mark.parametrize("end", ["a", "b"])
def test_ethernet_can_be_down(lab, end):
    guest = getattr(lab, end)
    with riding(lab) as load, unbroken(lab):
        guest.sh("ip link set eth0 down")
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            load.wait_for_progress()
        guest.sh("ip link set eth0 up")
        # A new path takes the same sockets.
        restart([Adapter(lab, guest)])
        load.wait_for_progress()


@LONG
@pytest.mark.lab(**TWO)
def test_an_adapter_can_fail_while_ethernet_has_long_been_down(lab):
    """TCP has by then lost more keep-alives than it allows retries."""
    with riding(lab) as load, unbroken(lab):
        lab.a.sh("ip link set eth0 down && sleep 40")
        restart([Adapter(lab, lab.a)])
        load.wait_for_progress()
        lab.a.sh("ip link set eth0 up")
        wait_for_paths(lab.a, 2)


@LONG
@pytest.mark.lab(**TWO)
def test_an_adapter_can_fail_every_second(lab):
    def unreclaimable_kib():
        return int(lab.b.sh("grep SUnreclaim /proc/meminfo").stdout.split()[1])

    def flap(seconds):
        for second in range(seconds):
            lab.sim("fault qp a0")
            if second % 3 == 0:
                lab.sim("fault qp b1")
            time.sleep(1)
        load.wait_for_progress()

    with riding(lab) as load, unbroken(lab):
        flap(10)
        before, log = unreclaimable_kib(), Log(lab.b)
        failovers = link_counter(lab.b, "failovers")
        flap(40)
        assert link_counter(lab.b, "failovers") >= failovers + 20
        assert unreclaimable_kib() < before + 2048
        assert log.text().count("efa_rc") < 3 * 40


@LONG
@pytest.mark.lab(**ONE)
def test_an_outage_past_the_limit_ends_in_a_reconnect(lab):
    with riding(lab) as load:
        before, log = queue_pairs(lab.a), Log(lab.a)
        with lab.cut_off(lab.a):
            log.wait_for("have no path, and wait up to 15 s")
            assert "WAITING FOR A PATH" in lab.a.sh(f"{TOOL} status").stdout
            log.wait_for("stopped answering over SRD", OUTAGE_SECONDS + 3)
            assert time.monotonic() > log.since + OUTAGE_SECONDS - 1
        load.wait_for_progress()
        assert not queue_pairs(lab.a) & before
        assert log.text().count("have no path") == 1


@pytest.mark.lab(**TWO)
def test_the_tools_show_each_path(lab):
    def connections():
        return json.loads(lab.a.sh(f"{TOOL} --json status").stdout
                          )["connections"]

    with Nvme(lab) as service:
        wait_for_paths(lab.a, 2)
        Load(service, "rw=write bs=1m iodepth=2").wait()
        busiest = max(connections(), key=lambda each: sum(
            path["bytes"] for path in each["paths"]))
        assert busiest["peer"] == lab.b.address and not busiest["failovers"]
        assert {path["adapter"] for path in busiest["paths"]} == \
            {"efa_0", "efa_1"}
        for path in busiest["paths"]:
            assert path["up"] and path["round_trip_us"]
            assert path["bytes"] > 1 << 19

        restart([Adapter(lab, lab.a)])
        assert all(each["failovers"] for each in connections())
        text = lab.a.sh(f"{TOOL} metrics").stdout
        assert re.search(r'(?m)^efa_rc_connection_failovers_total{.*qp="'
                         rf'{busiest["qp"]}"}} [1-9]', text)
        assert re.search(r'efa_rc_path_bytes_total{.*adapter="efa_1"', text)


class LargeNvme(Nvme):
    options = "--nr-io-queues=1"


@LONG
@pytest.mark.lab(kernel="stock", adapters=4)
@pytest.mark.parametrize("direction", ["read", "write"])
def test_one_connection_uses_four_adapters(lab, direction):
    # 12.5 MiB/s, so that it is the adapters that limit an emulated guest.
    us_per_mib = 80000

    def rate():
        output = lab.a.sh(f"fio --output-format=json --name=big --bs=1m "
                          f"--filename={service.path} --rw={direction} "
                          "--direct=1 --ioengine=libaio --iodepth=8 "
                          "--iomem=mmaphuge --time_based --ramp_time=3 "
                          "--runtime=8").stdout
        job, = json.loads(output[output.index("{"):])["jobs"]
        return job[direction]["bw_bytes"] * us_per_mib / 2**20 / 1e6

    lab.a.sh("echo 12 > /proc/sys/vm/nr_hugepages")
    with LargeNvme(lab) as service, unbroken(lab), \
            lab.settings(lab.guests, wire_us_per_mib=us_per_mib):
        wait_for_paths(lab.a, 4)
        four = rate()
        lab.sim(f"set wire_us_per_mib {10 * us_per_mib} b0")
        one_slow = rate()
        assert not link_counter(lab.a, "failovers")
    lab.a.sh("echo 0 > /proc/sys/vm/nr_hugepages")
    print(f"{four:.2f} and {one_slow:.2f} times one adapter's rate")
    assert four >= 3.5 and one_slow >= 2.7
