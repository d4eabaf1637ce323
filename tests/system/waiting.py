# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Waiting for what only the host can see. Guests have wait_until()."""

import time


def eventually(observe, expected):
    __tracebackhide__ = True
    deadline = time.monotonic() + 30
    while (seen := observe()) != expected and time.monotonic() < deadline:
        time.sleep(0.1)
    assert seen == expected


def wait_for_a_held_write(lab, adapter):
    __tracebackhide__ = True
    eventually(lambda: bool(
        lab.sim("adapters")["adapters"][adapter]["writes_on_hold"]), True)
