# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the benchmark's rows are held to."""

from measure import KIB
from paths import TCPS

OURS = ("efa", "efa-relayed")
# For 4 KiB on the direct path, by depth.
MOST_FOR_EACH_IO = {"interrupts": {1: 2.2, 32: 0.5},
                    "doorbells": {1: 7, 32: 2}}


def both_ends(row, suffix=""):
    return row[f"initiator{suffix}"] + row[f"target{suffix}"]


def load_of(row):
    return row["case"], row["protocol"], row["op"], row["size"], row["depth"]


def ratios(row, rows):
    """Return its total and its core, each over that of the cheaper TCP."""
    peers = [peer for peer in rows
             if load_of(peer) == load_of(row) and peer["transport"] in TCPS]
    return [both_ends(row, suffix) /
            min(both_ends(peer, suffix) for peer in peers)
            for suffix in ("", "_core")]


def highest_ratio(row):
    if row["protocol"] != "nvme":
        return 0.55
    if row["transport"] == "efa-relayed":
        return 0.75
    return 0.60 if row["size"] == 4 * KIB else 0.40


def checks(row, rows):
    """Yield the name, value and limit of each figure that has one."""
    if row["transport"] not in OURS:
        return
    for name, ratio in zip(("total", "core"), ratios(row, rows)):
        yield f"{name} over the best TCP's", ratio, highest_ratio(row)
    yield "admin commands", row["admin_commands"], 0
    if row["transport"] == "efa" and row["size"] == 4 * KIB:
        for name, limits in MOST_FOR_EACH_IO.items():
            yield name, row[name], limits[row["depth"]]
