# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The programs of tests/verbs/user, built for the guests to run."""

import contextlib
import re
import signal
import time

import pytest

from efalab import simulator
from efalab.kernels import JOBS
from efalab.paths import BUILD, inside
from efalab.root import in_root
from efalab.steps import run_step
from stock import STOCK_LAB
from storage import OLD_LAB, STRICT_LAB

OUTPUT = BUILD / "user"
# The files of tests/verbs/user/cases.
GROUPS = ["context", "cq", "external_cq", "features", "limits", "mmap", "mr",
          "overlap", "qp", "qp_state", "revocation", "udata"]
HUGE_PAGES = 8
REPORT_SECONDS = 60
# What an emulated guest may log at any time.
UNPROVOKED = re.compile(r"\] (random|hrtimer|clocksource|tsc|sched): "
                        r"|hogged CPU|dma_debug_entry pool grown")

# To use up the AHs, a program needs more GIDs than there are adapters.
ANY_GID = {"refuse_unknown_gid": "off"}

# What the programs expect of each profile. See adapter_has().
COMMON = "rnr_retry batch_limit events read"
FEATURES = {
    "default": f"{COMMON} write",
    "old": "rnr_retry",
    "read-only": COMMON,
    "new": f"{COMMON} write ordered unsolicited wide low_latency",
    "efa4": f"{COMMON} write ordered unsolicited wide low_latency long_ids",
    "tight": f"{COMMON} write",
}

# A lab and one of its guests. CI boots them all for other tests too.
PLACES = {
    "stock-default": ({"kernel": "stock"}, "a"),
    "stock-tight": ({"kernel": "stock", "profile": "tight"}, "a"),
    "stock-new-iommu": (STOCK_LAB, "b"),
    "debug-default": ({}, "a"),
    "debug-tight-iommu": (STRICT_LAB, "a"),
    "debug-new-iommu": (STRICT_LAB, "b"),
    "debug-old": (OLD_LAB, "a"),
    "debug-read-only": (OLD_LAB, "b"),
}


def place(name, *values, long=False):
    """Return a parameter for "lab, host" and then for the values."""
    words = [getattr(value, "__name__", value) for value in values]
    return pytest.param(*PLACES[name], *values, id="-".join([name, *words]),
                        marks=[pytest.mark.long] if long else [])


@pytest.fixture(scope="session")
def programs():
    """Build them all, and return their directory as a guest sees it."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    run_step("building the user programs", in_root(
        "make", JOBS, "-C", "tests/verbs/user", f"O={inside(OUTPUT)}"),
        OUTPUT / "build.log")
    return inside(OUTPUT)


def pinned_pages(guest):
    text = guest.sh("echo > /proc/sys/vm/stat_refresh; cat /proc/vmstat")
    pins, unpins = map(int, re.findall(r"nr_foll_pin_\w+ (\d+)", text.stdout))
    return pins - unpins


class Application:
    """A program that reports lines on standard error, and obeys signals."""

    def __init__(self, guest, command, setup=""):
        self._guest = guest
        self._job = guest.start(f"{setup}echo $$ >&2; exec {command}")

    def _lines(self):
        return self._job.errors_so_far().splitlines()

    def wait_for(self, *lines):
        """Return all that it has reported, once that includes these."""
        __tracebackhide__ = True
        deadline = time.monotonic() + REPORT_SECONDS
        while not set(lines) <= set(self._lines()):
            assert self._job.running() and time.monotonic() < deadline, \
                "\n".join([f"no {lines} in:", *self._lines()])
            time.sleep(0.02)
        return self._lines()[1:]

    @property
    def pid(self):
        return self._lines()[0]

    def _end(self, number, status):
        __tracebackhide__ = True
        self._guest.sh(f"kill -{number} {self.pid}", check=False)
        result = self._job.wait(check=False)
        assert result.returncode == status, result.stderr

    def kill(self):
        self._end(signal.SIGKILL, 128 + signal.SIGKILL)

    def finish(self):
        """Have it make its last checks, and exit."""
        self._end(signal.SIGUSR1, 0)


class Host:
    """A guest that runs the programs, and its only adapter."""

    def __init__(self, lab, name, programs):
        self.lab = lab
        self.programs = programs
        self.guest = getattr(lab, name)
        [self.adapter] = lab.config.adapters_of(name)
        self.features = FEATURES[lab.config.profile_of(name)].split()
        if lab.config.iommu:
            self.features.append("iommu")
        self.setup = (f"export PATH={programs}:$PATH "
                      f"EFA_FEATURES='{' '.join(self.features)}'\n"
                      f"echo {HUGE_PAGES} > /proc/sys/vm/nr_hugepages\n")

    def start(self, command):
        return self.guest.start(self.setup + command)

    def launch(self, command):
        return Application(self.guest, command, self.setup)

    def run(self, command, **options):
        __tracebackhide__ = True
        return self.start(command).wait(**options).stdout

    def sim(self, report):
        return simulator.ask(report)["adapters"][self.adapter]

    def settings(self, **values):
        return self.lab.settings([self.guest], **values)

    def holdings(self):
        """Return what an application could leave behind, unseen by kmemleak.

        A reset drops every object, so what resets found is included.
        """
        text = self.guest.sh("""
            cd /sys/kernel/debug
            cat dma_buf/bufinfo x86/pat_memtype_list
        """).stdout
        objects = self.sim("objects")
        return objects["live"] | {
            "objects at resets": objects["at_any_reset"],
            "DMA mappings": self.sim("adapters")["dma_mappings"],
            "cache modes": text.count("PAT: ["),
            "pinned pages": pinned_pages(self.guest),
            "dmabufs": int(re.search(r"Total (\d+) objects", text)[1]),
        }

    @contextlib.contextmanager
    def leaving_no_trace(self):
        """Fail if anything is left, or if the kernel logs a line."""
        before = self.holdings()
        logged = len(self.guest.dmesg())
        yield
        assert not [line for line in self.guest.dmesg()[logged:].splitlines()
                    if line and not UNPROVOKED.search(line)]
        assert self.holdings() == before


@pytest.fixture
def host(lab, programs, request):
    """The guest that the parameter names."""
    host = Host(lab, request.param, programs)
    with host.settings(**ANY_GID):
        yield host
