# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""List the instructions for each I/O of some cells, by function."""

import argparse

from measure import IOS, KIB, Cell, Meter, counting_lab
from paths import PATHS

LEAST_SHOWN = 0.001


def cell(text):
    op, kib, depth = text.split(",")
    if op not in ("read", "write", "mixed") or int(kib) * KIB not in IOS or \
            int(depth) < 1:
        raise ValueError(text)
    return Cell(op, int(kib) * KIB, int(depth))


def show(cost):
    for end, (functions, own, calls) in cost.ends.items():
        print(f"\n{functions.total():9.0f} {own.total():7.0f} own, calls, "
              f"at the {end}")
        for name, count in functions.most_common():
            if count >= LEAST_SHOWN * functions.total():
                print(f"{count:9.0f} {own[name]:7.0f} {calls[name]:7.2f} "
                      f"{name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=PATHS)
    parser.add_argument("transport", choices=[
        "efa", "efa-relayed", "tcp", "tcp-no-tso", "siw", "rxe", "loop"])
    parser.add_argument("cells", nargs="+", type=cell, metavar="OP,KIB,DEPTH",
                        help="read, write or mixed, of 4, 16, 64, 128 or "
                        "1024 KiB")
    args = parser.parse_args()
    with counting_lab() as lab, \
            PATHS[args.protocol](lab, args.transport) as path:
        meter = Meter(lab, path)
        for each in args.cells:
            cost = meter.measure(each)
            print(f"\n== {each}:", ", ".join(
                f"{name} {value:.6g}" for name, value in cost.row().items()))
            show(cost)


if __name__ == "__main__":
    main()
