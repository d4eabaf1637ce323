# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each allocation and admin command of a set-up fails in turn."""

import contextlib
import itertools
import re

import pytest

from faults import DRIVER, Adapter
from storage import ADD_LINK, Volume, adapter_objects, on_each

# The count of the kernel's fault injection cannot be set back.
pytestmark = [pytest.mark.long, pytest.mark.lab(seed=5)]


class Allocations:
    """Those that a module makes itself, or through a shallow helper."""

    def __init__(self, guest, module, allocator):
        self._guest = guest
        self._knobs = f"cd /sys/kernel/debug/{allocator}"
        self._count = f"/tmp/{allocator}-count"
        text = sorted(guest.sh(
            f"grep -i ' t .*\\[{module}\\]' /proc/kallsyms | cut -c-16"
        ).stdout.split())
        guest.sh(f"""
            {self._knobs}
            [ -e {self._count} ] || echo 0 > {self._count}
            echo 0 | tee times verbose ignore-gfp-* min-order
            echo 0x{text[0]} > require-start
            echo 0x{text[-1]} > require-end
            echo 7 > stacktrace-depth
            echo 100 > probability
        """)

    def arm(self, nth):
        # It fails when the count is a multiple of the interval, unless 1.
        self._guest.sh(f"""
            {self._knobs}
            interval=$(($(< {self._count}) + {nth}))
            echo $((interval > 1 ? interval : 0)) > {self._count}
            echo $interval > interval
            echo 1 > times
        """)

    def fired(self):
        return self._guest.sh(f"{self._knobs}; cat times").stdout == "0\n"

    def close(self):
        self._guest.sh(f"{self._knobs}; echo 0 > probability")


class Commands:
    def __init__(self, lab, guest):
        self._lab, self._adapter = lab, f"{guest.name}0"

    def arm(self, nth):
        self._lab.sim(f"set fail_admin_after {nth} {self._adapter}")

    def fired(self):
        settings = self._lab.sim("settings")["adapters"][self._adapter]
        return not settings["fail_admin_after"]

    def close(self):
        pass


@contextlib.contextmanager
def probe(lab):
    slot = Adapter(lab, lab.a).slot
    bind, unbind = (f"echo {slot} > {DRIVER}/{file}"
                    for file in ("bind", "unbind"))
    lab.a.sh(unbind)
    yield lambda: lab.a.sh(f"{bind} && {unbind}", check=False)
    lab.a.sh(bind)


@contextlib.contextmanager
def link(lab):
    # Few buffers, as each of many would fail the same way.
    with lab.settings([lab.a], max_sq_depth=32, max_mrs=8):
        Adapter(lab, lab.a).rebind()
        yield lambda: lab.a.sh(f"{ADD_LINK} && rdma link delete efarc0",
                               check=False)
    Adapter(lab, lab.a).rebind()


@contextlib.contextmanager
def connect(lab):
    def discover():
        result = lab.a.sh(f"nvme discover -t rdma -a {lab.b.address}",
                          check=False)
        on_each(lab.guests, "while rdma resource show qp | grep 'type RC'; "
                            "do sleep 0.1; done")
        return result

    with Volume(lab.a, lab.b):
        yield discover


@pytest.mark.parametrize("scenario, end, what", [
    (probe, "a", "commands"),
    (probe, "a", "efa failslab"),
    (probe, "a", "efa fail_page_alloc"),
    (link, "a", "commands"),
    (link, "a", "efa failslab"),
    (link, "a", "efa fail_page_alloc"),
    (link, "a", "efa_rc failslab"),
    (link, "a", "efa_rc fail_page_alloc"),
    *((connect, end, what) for end in "ab"
      for what in ("commands", "efa failslab", "efa_rc failslab")),
])
def test_each_step_fails_cleanly(lab, scenario, end, what):
    guest = getattr(lab, end)
    with scenario(lab) as attempt:
        idle = adapter_objects(lab)
        steps = Commands(lab, guest) if what == "commands" else \
            Allocations(guest, *what.split())
        for nth in itertools.count(1):
            steps.arm(nth)
            result = attempt()
            assert adapter_objects(lab) == idle, nth
            if not steps.fired():
                break
        assert nth > 1 and result.returncode == 0
        print(f"{nth - 1} steps")

        while not steps.fired():
            attempt()
        steps.close()


def test_a_short_pool_is_logged_at_its_real_size(lab):
    steps = Commands(lab, lab.a)
    with link(lab) as attempt:
        for nth in itertools.count(1):
            steps.arm(nth)
            attempt()
            if not steps.fired():
                break
        steps.arm(0)
    sizes = re.findall(r"(\d+) MRs; direct", lab.a.dmesg())
    # Each of its four MRs was once the first to fail.
    assert set(map(int, sizes)) == {0, 1, 2, 3, 4}
    assert not re.search(r"[0-3] MRs; direct [A-Z and]*\n", lab.a.dmesg())
