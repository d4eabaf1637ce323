# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Look for locks and cache lines that the queues of four CPUs share."""

import operator
import re
import sys
from collections import Counter

from counts import fio
from efalab.paths import CHECKOUT
from measure import KIB, WAITING, Cell, Stretch, counting_lab
from paths import nvme
from storage import on_each

CPUS = 4
# For each CPU.
IOS = 1000
CELLS = [Cell(op, kib * KIB, 8) for kib in (4, 128)
         for op in ("read", "write")]
# Their share of all, and the worst one's for each I/O. A line or lock that
# every I/O uses has 1 or more. What comes by the clock leaves a little.
WRITE_LIMITS = 0.0015, 0.5
LOCK_LIMITS = 0.003, 0.02
# A class, its acquisitions after another CPU's, and all of them.
LOCK_CLASS = re.compile(r"(?m)^ *(\S+?)(?:#\d+)?:(?: +\S+){6} +(\d+) +(\d+)")


def run(lab, path, cell):
    fio(lab.a, path, f"{cell.options} --iodepth={cell.depth} --norandommap "
                     f"--number_ios={IOS} --numjobs={CPUS} --gtod_reduce=1 "
                     f"--cpus_allowed=0-{CPUS - 1} "
                     "--cpus_allowed_policy=split")


def shared_writes(before, after):
    """Count each line's writes from all but its busiest CPU."""
    shared, totals = Counter(), [0] * CPUS
    for index, line in enumerate(after):
        earlier = before[index].writes if index < len(before) else [0] * CPUS
        writes = [new - old for new, old in zip(line.writes[:CPUS], earlier)]
        shared[f"line {index} in {line.taker}"] = sum(writes) - max(writes)
        totals = [*map(operator.add, totals, writes)]
    assert min(totals) > max(totals) / 2, f"the CPUs' writes were {totals}"
    return shared, sum(totals)


def count_writes(lab, path, cell):
    blocks = Stretch(lab, WAITING[1]).blocks
    before = [each.lines() for each in blocks]
    run(lab, path, cell)
    return map(shared_writes, before, [each.lines() for each in blocks])


def our_locks():
    return {name for source in (CHECKOUT / "drivers").rglob("*.c")
            for name in re.findall(r"spin_lock_init\((.*)\);",
                                   source.read_text())}


def count_bounces(lab, path, cell):
    on_each(lab.guests, "echo 0 > /proc/lock_stat")
    run(lab, path, cell)
    ours = our_locks()
    for guest in lab.guests:
        bounced, taken = Counter(), Counter()
        for name, bounces, acquisitions in LOCK_CLASS.findall(
                guest.sh("cat /proc/lock_stat").stdout):
            if name in ours:
                bounced[name] += int(bounces)
                taken[name] += int(acquisitions)
        assert taken["&lane->lock"] > IOS, "there are no statistics"
        yield bounced, taken.total()


def main():
    misses = 0
    for what, count, (most, most_of_one), options in [
            ("writes to another CPU's cache line", count_writes, WRITE_LIMITS,
             {}),
            ("locks taken after another CPU", count_bounces, LOCK_LIMITS,
             {"kernel": "lockstat", "count": False})]:
        print(f"\nOn {CPUS} CPUs, {what}: their share of all, at most "
              f"{most:.2%}, and the worst one's for each I/O, at most "
              f"{most_of_one}.")
        with counting_lab(cpus=CPUS, icount=False, **options) as lab, \
                nvme(lab, "efa") as path:
            for cell in CELLS:
                # Lanes fill their shelves, and MRs find their connections.
                run(lab, path, cell)
                for end, (shared, total) in zip(("initiator", "target"),
                                                count(lab, path, cell)):
                    (name, worst), = shared.most_common(1)
                    worst /= CPUS * IOS
                    share = shared.total() / total
                    misses += (share > most) + (worst > most_of_one)
                    print(f"{share:8.2%}{worst:8.3f}  {cell}, {end}: {name}")
    sys.exit(f"{misses} figures are above the limit" if misses else 0)


if __name__ == "__main__":
    main()
