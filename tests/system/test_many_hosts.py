# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One target serves three clients, and the loss of two spares the third."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults import Log
from protocol_loads import EndlessLoad
from protocols import Iser, Nfs42, Nvme
from storage import ADD_LINK, DISK_MIB, FIO_SECONDS, link_counter, on_each

pytestmark = [pytest.mark.long, pytest.mark.lab(kernel="stock", hosts=4)]

SHARE_MIB = 4
POLL_SECONDS = 10
# A loss is noticed within one of these.
PERIOD_SECONDS, PERIODS = 15, 3
# Half of what the watchdog gives a request to a dead peer.
STALL_SECONDS = 5
# What a kernel says of a busy emulator, or some time after any boot.
NOISE = re.compile(r"hrtimer: |clocksource: |sched: |random: ")


class SecondIser(Iser):
    backing = "/dev/ram1"


class OwnFileNfs(Nfs42):
    """In a shared file, a dead client's delegation would stall the others."""

    def connect(self):
        super().connect()
        self.path = f"/mnt/{self.client.name}"
        self.backing = f"/srv/{self.client.name}"
        self.server.sh(f"truncate -s {DISK_MIB}M {self.backing}")


PROTOCOLS = [OwnFileNfs, Nvme, SecondIser]


class Share(EndlessLoad):
    """A load on the part of the target's disk that is one client's alone."""

    def __init__(self, service):
        start = service.lab.guests.index(service.client) * SHARE_MIB
        self._sum = ("dd if={} bs=1M iflag=direct status=none "
                     f"skip={start} count={SHARE_MIB} | cksum")
        # Eighteen jobs at full speed would measure the host's scheduler.
        self._log = f"/tmp/latency-{service.recipe}"
        super().__init__(
            service, f"rate=512k write_lat_log={self._log} log_unix_epoch=1",
            mib=SHARE_MIB // 2, start=start)

    def stored(self):
        """The target's counters do not tell clients apart. Its disk does."""
        service = self._service
        return service.server.sh(self._sum.format(service.backing)).stdout

    def wait_for_progress(self):
        before, deadline = self.stored(), time.monotonic() + FIO_SECONDS
        while True:
            # A checksum costs the target more than the load does.
            time.sleep(POLL_SECONDS)
            assert self.job.running(), self.wait()
            if self.stored() != before:
                return
            assert time.monotonic() < deadline

    def finish(self):
        super().finish()
        service = self._service
        assert service.client.sh(self._sum.format(service.path)).stdout == \
            self.stored()

    def latencies(self):
        """Return when each I/O ended, and how long it took, in seconds."""
        log = self._service.client.sh(f"cat {self._log}_lat.*").stdout
        return [(int(fields[0]) / 1e3, int(fields[1]) / 1e9) for fields in
                (line.split(",") for line in log.splitlines())]


def each(function, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def serve(lab):
    on_each(lab.guests, ADD_LINK)
    lab.b.sh(f"modprobe brd rd_nr=2 rd_size={DISK_MIB * 1024} && "
             + Nfs42.create_backing)
    each(lambda protocol: protocol(lab).serve(), PROTOCOLS)


def connect(lab, client):
    services = [protocol(lab, client=client) for protocol in PROTOCOLS]
    for service in services:
        service.connect()
    return services


def queue_pairs(guest, peer):
    """Return the number and state of each of a guest's QPs to a peer."""
    listing = json.loads(guest.sh("rdma -j -dd resource show qp").stdout)
    return sorted((qp["lqpn"], qp["state"]) for qp in listing
                  if qp.get("drv_peer", "").startswith(f"{peer.address}:"))


def attempts(lab, client):
    """Return the handshakes that reached the target, and the lost probes."""
    accepted = lab.b.sh("nstat -asz TcpPassiveOpens").stdout.split()[-2]
    return (int(accepted),
            lab.counters()["adapters"][f"{client.name}0"]["timeouts"])


def test_a_client_is_not_disturbed_by_a_dead_one_and_a_cut_off_one(lab):
    target = lab.b
    healthy, dead, cut_off = clients = lab.a, lab.c, lab.d
    lab.retire()
    # Their first use is slow, and the clients have nothing else to do yet.
    warm_ups = [client.start("modprobe -a nfsv4 rpcrdma nvme-rdma ib_iser "
                             "iscsi_tcp sd_mod && fio --version")
                for client in clients]
    serve(lab)
    for job in warm_ups:
        job.wait()
    services = each(lambda client: connect(lab, client), clients)
    loads = dict(zip(clients, each(lambda own: each(Share, own), services)))

    before = queue_pairs(healthy, target), queue_pairs(target, healthy)
    for end in before:
        # NVMe has an admin queue, and one for each CPU.
        assert len(end) >= 5 and {state for _, state in end} == {"RTS"}
    assert queue_pairs(target, dead)
    log = Log(healthy)

    faults_began = float(healthy.sh("date +%s.%N").stdout)
    dead.power_off()
    # The cut must end within the 120 s for which iSER holds its I/O back.
    with lab.cut_off(cut_off):
        counts, sums = [], [each(Share.stored, loads[healthy])]
        for _ in range(PERIODS):
            time.sleep(PERIOD_SECONDS)
            counts.append(attempts(lab, cut_off))
            sums.append(each(Share.stored, loads[healthy]))
        print(f"connects and lost probes after each period: {counts}")
        # In the first period it may only have noticed the cut.
        for series in zip(*counts):
            assert list(series) == sorted(set(series))
        for series in zip(*sums):
            assert len(set(series)) == len(series)
        assert not queue_pairs(target, dead)
        assert "RTS" not in dict(queue_pairs(cut_off, target)).values()

    each(Share.wait_for_progress, loads[cut_off])
    each(Share.finish, loads[healthy] + loads[cut_off])

    # While the loads start, four emulators compete for the host's CPUs.
    stalls = []
    for load in loads[healthy]:
        ios = load.latencies()
        before_faults, since_faults = (
            max((taken, round(end - faults_began)) for end, taken in ios
                if (end > faults_began) == since) for since in (False, True))
        print("the longest I/O, and its end, in seconds from the faults: "
              f"{before_faults} before them and {since_faults} since")
        stalls.append(since_faults[0])
    assert max(stalls) < STALL_SECONDS
    assert (queue_pairs(healthy, target),
            queue_pairs(target, healthy)) == before
    assert link_counter(healthy, "resets") == 0
    assert link_counter(target, "resets") > 0
    assert link_counter(target, "lane_resets") == 0
    healthy.dmesg()
    assert [line for line in log.text().splitlines()
            if line and not NOISE.search(line)] == []
