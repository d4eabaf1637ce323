# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Draw each NVMe-oF cell's instructions over those of NVMe/TCP."""

import subprocess

from measure import Cell
from targets import both_ends, load_of

BARS = {"efa": "#1f6fb2", "efa-relayed": "#8fbfe3", "tcp": "#999999"}
SCRIPT = """
    set terminal svg size 760,320 font "sans-serif,12" background "white"
    set title "Instructions for each NVMe-oF I/O at both ends, over TCP's \\
(on the simulator)"
    set style data histogram
    set style fill solid noborder
    set key below
    set border 3
    set tics nomirror
    set yrange [0:1.05]
"""


def draw(rows, path):
    cost = {(*load_of(row), row["transport"]): both_ends(row) for row in rows}
    lines = []
    for load in dict.fromkeys(map(load_of, rows)):
        if load[0] == "nvme":
            label = str(Cell(*load[1:])).replace(" ", "\\n", 1)
            lines.append(" ".join([f'"{label}"', *(
                f"{cost[*load, bar] / cost[*load, 'tcp']:.2f}"
                for bar in BARS)]))
    plots = ", ".join(f"$cells using {column}:xtic(1) title '{bar}' "
                      f"linecolor '{colour}'"
                      for column, (bar, colour) in enumerate(BARS.items(), 2))
    script = "\n".join([SCRIPT, "$cells << END", *lines, "END",
                        f"plot {plots}"])
    path.write_bytes(subprocess.check_output("gnuplot", input=script.encode()))
