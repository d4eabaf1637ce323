# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How long batching holds a request back, by the guests' own clocks."""

import math
import re

from counts import TRACING, fio
from storage import on_each

IOS = 2000
# The default of coalesce_us, and a late timer.
LONGEST_US = 300
# fio's options, and the limits of the median and the 99th percentile.
LOADS = {
    "4K d1": ("--bs=4k --iodepth=1", 0, 0),
    "4K d4": ("--bs=4k --iodepth=4", 20, 50),
    "4K d32": ("--bs=4k --iodepth=32", 100, LONGEST_US),
    "4K in bursts of 8": (
        "--bs=4k --iodepth=8 --thinktime=5ms --thinktime_blocks=8",
        50, LONGEST_US),
    "4K at random times": (
        "--bs=4k --iodepth=32 --rate_iops=1000 --rate_process=poisson",
        20, LONGEST_US),
    "128K d8": ("--bs=128k --iodepth=8", 100, LONGEST_US),
}
EVENT = re.compile(r" (\d+)\.(\d{6}): efa_rc_(cork|uncork): qp=(\d+)")


def waits(trace):
    """Return the microseconds of each of IOS posts, in order of length."""
    found, held = [], {}
    for seconds, micros, event, qp in EVENT.findall(trace):
        now = int(seconds + micros)
        if event == "cork":
            held.setdefault(qp, []).append(now)
        else:
            found += [now - since for since in held.pop(qp)]
    assert not held, "a request is still held"
    return [0] * (IOS - len(found)) + sorted(found)


def traces(lab, path, options):
    on_each(lab.guests, f"""
        set -e
        mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
        cd {TRACING}
        echo 0 > options/stacktrace
        echo > trace
        echo efa_rc_cork efa_rc_uncork > set_event
    """)
    fio(lab.a, path, f"--rw=randread --norandommap --number_ios={IOS} "
                     f"--gtod_reduce=1 {options}")
    return [guest.sh(f"cd {TRACING} && echo > set_event && cat trace").stdout
            for guest in lab.guests]


def figures(lab, path):
    longest = 0
    for name, (options, *limits) in LOADS.items():
        for what, trace in zip(("command", "reply"),
                               traces(lab, path, options)):
            times = waits(trace)
            longest = max(longest, times[-1])
            for percent, limit in zip((50, 99), limits):
                yield (f"microseconds that a {what} is held, read {name}, "
                       f"p{percent}",
                       times[math.ceil(len(times) * percent / 100) - 1], limit)
    assert longest, "nothing was ever seen to be held"
