# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Counts of an I/O's cost, which the tests and the benchmark share."""

import contextlib
import json

KIB = 1 << 10
# By operation and size.
ROUND_TRIPS = {("read", 4 * KIB): 1, ("write", 4 * KIB): 1,
               ("read", 128 * KIB): 1, ("write", 128 * KIB): 2,
               ("read", 1024 * KIB): 1, ("write", 1024 * KIB): 2}
LEAST_IN_FLIGHT = {"direct": 2048 * KIB, "relayed": 256 * KIB}
# Far more than the emulator takes for an I/O.
ONE_WAY_US = 150000
TRACING = "/sys/kernel/tracing"
ALLOCATORS = "kmalloc kmem_cache_alloc mm_page_alloc"
# Below an interrupt or a softirq are the frames of whatever it came upon.
OUR_STACKS = r"""
    /<stack trace>/ { stack = ""; over = 0 }
    { stack = stack "\n" $0 }
    /=> (handle_softirqs|__do_softirq|asm_)/ { over = 1 }
    /=> efa_/ && !over { print stack; over = 1 }
"""


def fio(guest, path, options):
    output = guest.sh(
        f"cd /tmp; fio --name=count --filename={path} --thread --direct=1 "
        f"--ioengine=libaio --output-format=json {options}").stdout
    return json.loads(output[output.index("{"):])["jobs"][0]


def delayed(lab):
    return lab.settings(lab.guests, delay_us=ONE_WAY_US)


def round_trips(lab, path, op, size):
    """Return those of the quickest of a few I/Os, to the nearest half."""
    with delayed(lab):
        report = fio(lab.a, path, f"--rw={op} --bs={size} --number_ios=3")
    return round(report[op]["lat_ns"]["min"] / (ONE_WAY_US * 1000)) / 2


def bytes_in_flight(lab, path, op):
    """Return the mean under a deep queue: what moves in one round trip."""
    with delayed(lab):
        report = fio(lab.a, path, f"--rw={op} --bs=256k --iodepth=32 "
                                  "--size=16m --cpus_allowed=0")
    return report[op]["bw_bytes"] * 2 * ONE_WAY_US / 1e6


@contextlib.contextmanager
def allocations(guests):
    """Yield a list that gets the stacks of those under our modules."""
    found = []
    for guest in guests:
        guest.sh(f"""
            set -e
            mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
            cd {TRACING}
            echo 16384 > buffer_size_kb
            echo > trace
            echo 1 > options/stacktrace
            echo {ALLOCATORS} > set_event
        """)
    yield found
    for guest in guests:
        found += guest.sh(f"""
            set -e
            cd {TRACING}
            echo > set_event
            if grep '^overrun: [1-9]' per_cpu/*/stats; then exit 1; fi
            awk '{OUR_STACKS}' trace
        """).stdout.splitlines()
