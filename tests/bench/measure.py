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

from efalab.blocks import USER_SPACE, Blocks
from efalab.config import Config
from harness import Lab

KIB = 1 << 10
# fio's options, and what runs once for each I/O, whatever the protocol.
WAITING = "--ioengine=libaio", "aio_complete_rw"
POLLING = "--ioengine=io_uring --hipri", "io_complete_rw_iopoll"
TIMER_INTERRUPT = "sysvec_apic_timer_interrupt"
# The emulator charges these far more than a CPU does.
NOT_CORE = re.compile(r"_*(memcpy|memmove|memset|rep_\w+_alternative|copy_page"
                      r"|clear_page|copy_(to|from)_iter|csum_partial|do_csum"
                      r"|crc32|chksum_update)")
IOS = {4 * KIB: 6000, 128 * KIB: 1600, 1024 * KIB: 160}
STALL_SECONDS = 240


@dataclasses.dataclass(frozen=True)
class Cell:
    op: str
    size: int
    depth: int

    def __str__(self):
        return f"{self.op} {self.size // KIB}K d{self.depth}"


@dataclasses.dataclass
class Cost:
    """All are for each I/O. The first two have a Counter for each guest."""

    instructions: list
    calls: list
    adapter: dict

    def row(self):
        row = {name: self.adapter[name] for name in
               ("sends", "doorbells", "interrupts", "admin_commands")}
        row["timer_interrupts"] = sum(calls[TIMER_INTERRUPT]
                                      for calls in self.calls)
        for end, functions in zip(("initiator", "target"), self.instructions):
            row[end] = round(functions.total())
            row[f"{end}_core"] = round(sum(
                count for name, count in functions.items()
                if name != USER_SPACE and not NOT_CORE.match(name)))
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
def counting_lab():
    lab = Lab(Config(kernel="lean", cpus=1, icount=True, count=True))
    try:
        # siw fails a connect if rdma_cm picks a port that TCP still holds.
        for guest in lab.guests:
            guest.sh("sysctl net.ipv4.tcp_max_tw_buckets=0")
        with host_awake():
            yield lab
    finally:
        lab.down()


class Stretch:
    """The middle of a load. Make it once the load's modules are loaded."""

    def __init__(self, lab, io_done):
        self._lab, self._io_done = lab, io_done
        self._blocks = [Blocks(guest.name) for guest in lab.guests]
        for blocks in self._blocks:
            # The slower the emulator, the more ticks fall on one I/O.
            blocks.skip("tick_nohz_handler", caller="__hrtimer_run_queues")

    def mark_after(self, ios, load):
        initiator = self._blocks[0]
        deadline = time.monotonic() + STALL_SECONDS
        goal = initiator.runs(initiator.entries(self._io_done)) + ios
        # A block is new each time that the emulator cuts one short.
        while initiator.runs(initiator.entries(self._io_done)) < goal:
            assert load.running(), load.wait()
            assert time.monotonic() < deadline, "the load has stalled"
            time.sleep(0.25)
        # These are milliseconds apart, and a stretch lasts seconds.
        return [blocks.mark() for blocks in self._blocks], self._lab.counters()

    def cost(self, ios, load):
        first, before = self.mark_after(ios // 5, load)
        last, after = self.mark_after(ios, load)
        instructions, calls = zip(*map(Blocks.between, self._blocks, first,
                                       last))

        def each_io(counts):
            return Counter({name: counts[name] / calls[0][self._io_done]
                            for name in counts})

        return Cost([*map(each_io, instructions)], [*map(each_io, calls)],
                    each_io({name: after[name] - before[name]
                             for name in after if name not in
                             ("errors", "adapters")}))


class Meter:
    """Runs fio. Make it once the path's modules are loaded."""

    def __init__(self, lab, path, engine=WAITING):
        self._lab, self._path = lab, path
        self._engine, io_done = engine
        self._stretch = Stretch(lab, io_done)

    def measure(self, cell):
        order = "rand" if cell.size == 4 * KIB else ""
        fio = self._lab.a.start(f"""
            cd /tmp
            # Use up the scattered free pages, so that fio's are contiguous.
            fallocate -l 128M ballast
            trap 'rm ballast' EXIT
            fio --name=bench --filename={self._path} --rw={order}{cell.op} \\
                --bs={cell.size} --iodepth={cell.depth} --thread --direct=1 \\
                {self._engine} --norandommap --gtod_reduce=1 \\
                --disk_util=0 \\
                --clocksource=clock_gettime --scramble_buffers=0 \\
                --time_based --runtime=1h
        """)
        cost = self._stretch.cost(IOS[cell.size], fio)
        self._lab.a.sh("pkill -INT fio")
        fio.wait(check=False)
        return cost
