# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Figures that are no cell of the table. Each is a name, value and limit."""

import counts
import holding
from conformance import expect_conformance
from measure import KIB, POLLING, Cell, Meter
from paths import nvme
from targets import both_ends

SMALL_READ = Cell("read", 4 * KIB, 1)
# The conformance case asks before each hundred, and at the end.
MEASURES = 11


def native_send(lab):
    cycles = lab.a.sh("modprobe efa_send_cost && "
                      "cat /sys/module/efa_send_cost/parameters/cycles").stdout
    yield "instructions of a native send", int(cycles), 250


def beside_idle_connections(lab, path):
    def measure():
        asked.append(None)
        if len(asked) in (1, MEASURES):
            rows.append(Meter(lab, path).measure(SMALL_READ).row())

    asked, rows = [], []
    expect_conformance(lab.a, lab.b, "scale.thousand_connections",
                       favours={"measure": measure})
    for name, suffix in ("total", ""), ("core", "_core"):
        alone, crowded = (both_ends(row, suffix) for row in rows)
        yield f"{SMALL_READ} beside 1000 connections, {name} over none", \
            crowded / alone, 1.05


def figures(lab):
    yield from native_send(lab)
    with nvme(lab, "efa", "--nr-poll-queues=1") as path:
        polling, waiting = (
            profile.calls["efa_eq_interrupt [efa]"] for profile
            in Meter(lab, path, POLLING).measure(SMALL_READ).ends.values())
        assert waiting, "not even the target's interrupts were counted"
        yield "initiator's interrupts for a polled I/O", polling, 0
    with nvme(lab, "efa") as path:
        for (op, size), limit in counts.ROUND_TRIPS.items():
            yield f"round trips of {Cell(op, size, 1)}", \
                counts.round_trips(lab, path, op, size), limit
        yield from holding.figures(lab, path)
        with counts.allocations(lab.guests) as found:
            counts.fio(lab.a, path, "--rw=randrw --bsrange=4k-1m --iodepth=8 "
                                    "--io_size=32m")
        yield "allocations in our modules", len(found), 0
        yield from beside_idle_connections(lab, path)
