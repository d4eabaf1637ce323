# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the benchmark's rows are held to."""

from measure import KIB
from paths import TCPS

OURS = ("efa", "efa-relayed")
# Our own instructions at commit db35f80, by operation, size and depth.
FORMER_OWN = {("read", 4 * KIB, 1): 10378, ("write", 4 * KIB, 1): 8831,
              ("read", 4 * KIB, 32): 5608, ("write", 4 * KIB, 32): 3985,
              ("read", 128 * KIB, 8): 34116, ("write", 128 * KIB, 8): 37694}
# On the direct path, by size and depth.
MOST_FOR_EACH_IO = {(4 * KIB, 1): {"doorbells": 4.2, "interrupts": 2.2},
                    (4 * KIB, 32): {"doorbells": 2, "interrupts": 0.5},
                    (128 * KIB, 8): {"doorbells": 5, "interrupts": 1.5}}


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
        return 0.90
    if row["size"] == 4 * KIB:
        return 0.52 if row["depth"] == 1 else 0.47
    return 0.55 if row["size"] < 128 * KIB else 0.40


def checks(row, rows):
    """Yield the name, value and limit of each figure that has one."""
    if row["transport"] not in OURS:
        return
    yield "total over the best TCP's", ratios(row, rows)[0], highest_ratio(row)
    yield "admin commands", row["admin_commands"], 0
    if (row["transport"], row["case"], row["protocol"]) != ("efa", "", "nvme"):
        return

    shape = row["size"], row["depth"]
    for name, limit in MOST_FOR_EACH_IO.get(shape, {}).items():
        yield name, row[name], limit
    if former := FORMER_OWN.get((row["op"], *shape)):
        yield "own over db35f80's", both_ends(row, "_own") / former, 0.5
