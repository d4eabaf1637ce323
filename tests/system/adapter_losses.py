# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The losses of adapters that no connection is to notice, one after another.

goes_on() is to return when it has seen the work under test make progress.
"""

from concurrent.futures import ThreadPoolExecutor

from faults import RAIL_UP, Adapter, Log


def restart(adapters, provoke=lambda adapter: adapter.fault("fatal")):
    logs = [Log(adapter.guest) for adapter in adapters]
    with ThreadPoolExecutor() as pool:
        list(pool.map(provoke, adapters))
    for log in logs:
        log.wait_for(RAIL_UP, 120)


def lose_one_of_two(lab, goes_on):
    """Each fault at one end, and at both, where it leaves no path whole."""
    a0, a1, b0, b1 = (Adapter(lab, guest, index)
                      for guest in lab.guests for index in range(2))

    def unplug(adapters):
        for adapter in adapters:
            lab.unplug(adapter.name, surprise=True)
        goes_on()
        for adapter in adapters:
            lab.plug(adapter.name)

    def cut_off(adapters):
        for adapter in adapters:
            adapter.cut_off()
        goes_on()
        for adapter in adapters:
            adapter.heal()

    for fault, adapters in [(restart, [a0]), (restart, [a1, b1]),
                            (cut_off, [b0]), (cut_off, [a0, b0]),
                            (cut_off, [a0, b1]), (unplug, [a1]),
                            (unplug, [a0, b1])]:
        fault(adapters)
        goes_on()


def lose_the_only_one(lab, goes_on, keeps_driver=None):
    a0, b0 = (Adapter(lab, guest) for guest in lab.guests)
    for adapters in [a0], [b0], [a0, b0]:
        restart(adapters)
        goes_on()
        restart([each for each in adapters if each.guest is not keeps_driver],
                Adapter.reload)
        goes_on()


def faults_for(lab):
    return lose_one_of_two if lab.config.adapters > 1 else lose_the_only_one
