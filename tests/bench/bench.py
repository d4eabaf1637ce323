# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Count the instructions of an I/O over each transport, and compare them."""

import dataclasses
import json
import sys

import chart
import extras
import perftest
from efalab.paths import BUILD
from measure import Cell, Meter, counting_lab
from paths import PATHS
from plan import PLAN
from targets import OURS, both_ends, checks, load_of, ratios


def name_of(row):
    cell = Cell(row["op"], row["size"], row["depth"])
    return " ".join(filter(None, [row["protocol"], str(cell), row["case"],
                                  row["transport"]]))


def measure_case(lab, case):
    for transport in case.transports:
        with PATHS[case.protocol](lab, transport, *case.options) as path:
            meter = Meter(lab, path, case.engine)
            for cell in case.cells:
                row = {"case": case.name, "protocol": case.protocol,
                       "transport": transport, **dataclasses.asdict(cell),
                       **meter.measure(cell).row()}
                if transport == "loop":
                    # The second guest has no part in it, and only idles.
                    row |= {"target": 0, "target_core": 0, "target_own": 0}
                print(f"{name_of(row)}: {both_ends(row)} "
                      f"({both_ends(row, '_core')})", file=sys.stderr)
                yield row


def print_table(rows):
    print("Thousands of instructions for each I/O, on the simulator, with "
          "core in brackets.\n")
    print(f"{'':48}{'initiator':>17}{'target':>17}{'over best TCP':>16}"
          f"{'own':>8}{'packets':>9}{'doorbells':>11}{'interrupts':>12}")
    loads = list(map(load_of, rows))
    for row in sorted(rows, key=lambda row: loads.index(load_of(row))):
        line = f"{name_of(row):48}"
        for end in "initiator", "target":
            cost = f"{row[end] / 1000:.1f} ({row[end + '_core'] / 1000:.1f})"
            line += f"{cost:>17}"
        line += "{:>9.2f} ({:.2f})".format(*ratios(row, rows))
        if row["transport"] in OURS:
            line += (f"{both_ends(row, '_own') / 1000:8.1f}{row['sends']:9.2f}"
                     f"{row['doorbells']:11.2f}{row['interrupts']:12.2f}")
        print(line)


def main():
    rows, figures = [], []
    for options, cases in PLAN:
        with counting_lab(**options) as lab:
            lab.a.sh("echo 16 > /proc/sys/vm/nr_hugepages")
            for case in cases:
                rows += measure_case(lab, case)
                (BUILD / "bench.json").write_text(json.dumps(rows, indent=1))
            if not options:
                figures = [*extras.figures(lab), *perftest.figures(lab)]
    chart.draw(rows, BUILD / "bench.svg")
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
