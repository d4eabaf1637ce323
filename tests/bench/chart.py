# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Draw each NVMe-oF cell's instructions over those of NVMe/TCP."""

import subprocess

from measure import Cell
from targets import load_of, ratios

BARS = {"efa": "#1f6fb2", "efa-relayed": "#8fbfe3"}
SCRIPT = """
    set terminal svg size 760,320 font "sans-serif,12" background "white"
    set title "Instructions for each NVMe-oF I/O at both ends, over the best \\
TCP's (on the simulator)"
    set style data histogram
    set style fill solid noborder
    set key below
    set border 3
    set tics nomirror
    set yrange [0:]
    set grid ytics
"""


def draw(rows, path):
    ratio = {(*load_of(row), row["transport"]): ratios(row, rows)[0]
             for row in rows}
    lines = []
    for load in dict.fromkeys(map(load_of, rows)):
        if load[:2] == ("", "nvme"):
            label = str(Cell(*load[2:])).replace(" ", "\\n")
            lines.append(" ".join([f'"{label}"', *(
                f"{ratio[*load, bar]:.2f}" for bar in BARS)]))
    plots = ", ".join(f"$cells using {column}:xtic(1) title '{bar}' "
                      f"linecolor '{colour}'"
                      for column, (bar, colour) in enumerate(BARS.items(), 2))
    script = "\n".join([SCRIPT, "$cells << END", *lines, "END",
                        f"plot {plots}"])
    path.write_bytes(subprocess.check_output("gnuplot", input=script.encode()))
