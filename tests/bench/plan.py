# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the benchmark measures. Each case differs from the first in one way."""

from typing import NamedTuple

from measure import HUGE_PAGES, KIB, POLLING, WAITING, Cell
from paths import PEER_MODULES, TCPS
from targets import OURS


class Case(NamedTuple):
    name: str
    cells: list
    transports: tuple = (*OURS, *TCPS)
    protocol: str = "nvme"
    engine: tuple = WAITING
    # Of the path.
    options: tuple = ()


def both_ways(*shapes):
    return [Cell(op, kib * KIB, depth)
            for kib, depth in shapes for op in ("read", "write")]


SMALL_READS = [Cell("read", 4 * KIB, depth) for depth in (1, 32)]
LARGE_READ = [Cell("read", 128 * KIB, 8)]

# The options of each lab, and its cases.
PLAN = [
    ({}, [
        Case("", [*both_ways((4, 1), (4, 32), (16, 8), (64, 8), (128, 8),
                             (1024, 8)), Cell("mixed", 64 * KIB, 16)],
             (*OURS, *TCPS, *PEER_MODULES, "loop")),
        Case("huge pages", both_ways((128, 8), (1024, 8)), engine=HUGE_PAGES),
        Case("polled", SMALL_READS[1:], ("efa", "tcp"), engine=POLLING,
             options=("--nr-poll-queues=1",)),
        # TCP's target has this by default.
        Case("inline", [Cell("write", 16 * KIB, 8)], ("efa", *TCPS),
             options=("", "inline_data_size=16384")),
        *(Case("", LARGE_READ, ("efa", "tcp"), protocol)
          for protocol in ("iscsi", "nfs"))]),
    ({"iommu": True}, [Case("IOMMU", SMALL_READS + both_ways((128, 8)))]),
    ({"hosts": 4}, [Case("three clients", SMALL_READS[1:] + LARGE_READ)]),
]
