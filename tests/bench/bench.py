# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Count the instructions of an I/O over each transport, and compare them."""

import dataclasses
import json
import sys

import chart
import extras
import perftest
from efalab.paths import BUILD
from measure import KIB, Cell, Meter, counting_lab
from paths import PATHS
from targets import OURS, PEERS, both_ends, checks, load_of, ratios

NVME_CELLS = [Cell(op, kib * KIB, depth)
              for kib, depth in [(4, 1), (4, 32), (128, 8), (1024, 8)]
              for op in ("read", "write")]
LARGE_READ = [Cell("read", 128 * KIB, 8)]
PLAN = [*(("nvme", transport, NVME_CELLS)
          for transport in (*OURS, *PEERS, "loop")),
        *((protocol, transport, LARGE_READ)
          for protocol in ("iscsi", "nfs") for transport in ("efa", "tcp"))]


def name_of(row):
    cell = Cell(row["op"], row["size"], row["depth"])
    return f"{row['protocol']} {cell} {row['transport']}"


def measure_all(lab):
    for protocol, transport, cells in PLAN:
        with PATHS[protocol](lab, transport) as path:
            meter = Meter(lab, path)
            for cell in cells:
                row = {"protocol": protocol, "transport": transport,
                       **dataclasses.asdict(cell), **meter.measure(cell).row()}
                if transport == "loop":
                    # The second guest has no part in it, and only idles.
                    row |= {"target": 0, "target_core": 0}
                print(f"{name_of(row)}: {both_ends(row)} "
                      f"({both_ends(row, '_core')})", file=sys.stderr)
                yield row


def print_table(rows):
    print("Thousands of instructions for each I/O, on the simulator, with "
          "core in brackets.\n")
    print(f"{'':32}{'initiator':>17}{'target':>17}{'over best peer':>16}"
          f"{'packets':>9}{'doorbells':>11}{'interrupts':>12}")
    loads = list(map(load_of, rows))
    for row in sorted(rows, key=lambda row: loads.index(load_of(row))):
        line = f"{name_of(row):32}"
        for end in "initiator", "target":
            cost = f"{row[end] / 1000:.1f} ({row[end + '_core'] / 1000:.1f})"
            line += f"{cost:>17}"
        line += "{:>9.2f} ({:.2f})".format(*ratios(row, rows))
        if row["transport"] in OURS:
            line += (f"{row['sends']:9.2f}{row['doorbells']:11.2f}"
                     f"{row['interrupts']:12.2f}")
        print(line)


def main():
    with counting_lab() as lab:
        rows = list(measure_all(lab))
        (BUILD / "bench.json").write_text(json.dumps(rows, indent=1) + "\n")
        chart.draw(rows, BUILD / "bench.svg")
        figures = [*extras.figures(lab), *perftest.figures(lab)]
    print_table(rows)
    print()
    for name, value, _ in figures:
        print(f"{value:8.3g}  {name}")

    figures += [(f"{name_of(row)}: {name}", value, limit)
                for row in rows for name, value, limit in checks(row, rows)]
    misses = [f"{name} is {value:.3f}, above {limit}"
              for name, value, limit in figures if value > limit]
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
