# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What one load costs each guest, from a stretch in the middle of one run."""

import contextlib
import dataclasses
import os
import re
import signal
import subprocess
import time
from collections import Counter

from efalab.blocks import USER_SPACE, Blocks, Profile
from efalab.config import Config
from harness import Lab
from storage import on_each

KIB = 1 << 10
# fio's options, and what runs once for each I/O, whatever the protocol.
WAITING = "--ioengine=libaio", "aio_complete_rw"
POLLING = "--ioengine=io_uring --hipri", "io_complete_rw_iopoll"
HUGE_PAGES = f"{WAITING[0]} --iomem=mmaphuge", WAITING[1]
POLLS = "nvme_rdma_poll [nvme_rdma]", "nvme_tcp_poll [nvme_tcp]"
TIMER_INTERRUPT = "sysvec_apic_timer_interrupt"
# They come by the clock, and on any CPU.
UPKEEP = ["efa_rc_watchdog [efa_rc]", "efa_watchdog_work [efa]"]
# The emulator charges these far more than a CPU does.
NOT_CORE = re.compile(r"_*(memcpy|memmove|memset|rep_\w+_alternative|copy_page"
                      r"|clear_page|copy_(to|from)_iter|csum_partial|do_csum"
                      r"|crc32|chksum_update|efa_rc_copy_long)")
COPIES = re.compile("_*memcpy|efa_rc_copy_long")
IOS = {4 * KIB: 6000, 16 * KIB: 4000, 64 * KIB: 2000, 128 * KIB: 1600,
       1024 * KIB: 160}
STALL_SECONDS = 240


@dataclasses.dataclass(frozen=True)
class Cell:
    """For "mixed", the size is the largest."""

    op: str
    size: int
    depth: int

    def __str__(self):
        return f"{self.op} {self.size // KIB}K d{self.depth}"

    @property
    def options(self):
        if self.op == "mixed":
            return ("--rw=randrw --rwmixread=70 "
                    f"--bssplit=4k/50:16k/30:{self.size}/20")
        order = "rand" if self.size < 128 * KIB else ""
        return f"--rw={order}{self.op} --bs={self.size}"


@dataclasses.dataclass
class Cost:
    """All are for each I/O. The initiators' Profile is that of them all."""

    initiator: Profile
    target: Profile
    adapter: dict

    @property
    def ends(self):
        return {"initiator": self.initiator, "target": self.target}

    def row(self):
        row = {name: self.adapter[name] for name in
               ("sends", "doorbells", "interrupts", "admin_commands")}
        row["timer_interrupts"] = sum(profile.calls[TIMER_INTERRUPT]
                                      for profile in self.ends.values())
        for end, (instructions, own, _) in self.ends.items():
            row[end] = round(instructions.total())
            row[f"{end}_core"] = round(sum(
                count for name, count in instructions.items()
                if name != USER_SPACE and not NOT_CORE.match(name)))
            row[f"{end}_own"] = round(sum(count for name, count in own.items()
                                          if not COPIES.match(name)))
        return row


@contextlib.contextmanager
def host_awake():
    """An idle CPU is slow to wake, and the guests' timers go on meanwhile."""
    spin = f"while kill -0 {os.getpid()}; do :; done & "
    with subprocess.Popen(
            ["chrt", "--idle", "0", "sh", "-c",
             "echo 19 > /proc/self/autogroup; "
             f"{spin * os.process_cpu_count()} wait"],
            start_new_session=True) as spinners:
        try:
            yield
        finally:
            os.killpg(spinners.pid, signal.SIGKILL)


@contextlib.contextmanager
def counting_lab(**options):
    lab = Lab(Config(**{"kernel": "lean", "cpus": 1, "icount": True,
                        "count": True, "taps": True, **options}))
    try:
        # siw fails a connect if rdma_cm picks a port that TCP still holds.
        for guest in lab.guests:
            guest.sh("sysctl net.ipv4.tcp_max_tw_buckets=0")
        with host_awake():
            yield lab
    finally:
        lab.down()


def clients_of(lab):
    return [guest for guest in lab.guests if guest is not lab.b]


class Stretch:
    """The middle of a load. Make it once the load's modules are loaded."""

    def __init__(self, lab, io_done):
        self._lab, self._io_done = lab, io_done
        self.blocks = [Blocks(guest.name)
                       for guest in [*clients_of(lab), lab.b]]
        for blocks in self.blocks:
            # The slower the emulator, the more ticks fall on one I/O.
            blocks.skip("tick_nohz_handler", caller="__hrtimer_run_queues")
            blocks.count_apart(["efa", "efa_rc"], UPKEEP)

    def _done(self):
        # A block is new each time that the emulator cuts one short.
        return [blocks.runs(blocks.entries(self._io_done))
                for blocks in self.blocks[:-1]]

    def mark_after(self, ios, *loads):
        """Each client has done its share of them by then."""
        deadline = time.monotonic() + STALL_SECONDS
        goals = [done + ios // len(loads) for done in self._done()]
        while any(done < goal for done, goal in zip(self._done(), goals)):
            for load in loads:
                assert load.running(), load.wait()
            assert time.monotonic() < deadline, "the load has stalled"
            time.sleep(0.25)
        # These are milliseconds apart, and a stretch lasts seconds.
        return [blocks.mark() for blocks in self.blocks], self._lab.counters()

    def cost(self, ios, *loads):
        first, before = self.mark_after(ios // 5, *loads)
        last, after = self.mark_after(ios, *loads)
        *clients, target = map(Blocks.between, self.blocks, first, last)
        initiator = Profile(*(sum(each, Counter()) for each in zip(*clients)))

        def each_io(counts):
            return Counter({name: count / initiator.calls[self._io_done]
                            for name, count in counts.items()})

        return Cost(Profile(*map(each_io, initiator)),
                    Profile(*map(each_io, target)),
                    each_io({name: after[name] - before[name]
                             for name in after if name not in
                             ("errors", "adapters")}))

    def spinning(self):
        """Return the one client's Profile while its target stands still."""
        client, _ = self.blocks
        self._lab.b.freeze()
        while True:
            first = client.mark()
            time.sleep(0.5)
            profile = client.between(first, client.mark())
            # Until then, replies were still on their way.
            if not profile.calls[self._io_done]:
                break
        self._lab.b.thaw()
        return profile


def leave_out(spinning, profile):
    """A poll in vain is idle time, of which a slow host has more."""
    polls, in_vain = (sum(each.calls[name] for name in POLLS)
                      for each in (profile, spinning))
    for counts, idle in ((profile.instructions, spinning.instructions),
                         (profile.own, spinning.own)):
        counts.subtract({name: count * polls / in_vain
                         for name, count in idle.items()})


@contextlib.contextmanager
def scattered_pages(guests):
    on_each(guests, "modprobe efa_scatter")
    yield
    on_each(guests, "rmmod efa_scatter")


class Meter:
    """Runs fio. Make it once the path's modules are loaded."""

    def __init__(self, lab, path, engine=WAITING):
        self._lab, self._path = lab, path
        self._engine, io_done = engine
        self._stretch = Stretch(lab, io_done)

    def measure(self, cell):
        clients = clients_of(self._lab)
        with scattered_pages(self._lab.guests):
            loads = [client.start(f"""
                cd /tmp
                fio --name=bench --filename={self._path} {cell.options} \\
                    --iodepth={cell.depth} --thread --direct=1 \\
                    {self._engine} --norandommap --gtod_reduce=1 \\
                    --disk_util=0 \\
                    --clocksource=clock_gettime --scramble_buffers=0 \\
                    --time_based --runtime=1h
            """) for client in clients]
            cost = self._stretch.cost(IOS[cell.size], *loads)
            if self._engine == POLLING[0]:
                leave_out(self._stretch.spinning(), cost.initiator)
            on_each(clients, "pkill -INT fio")
            for load in loads:
                load.wait(check=False)
        return cost
