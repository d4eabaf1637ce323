# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab fixture: one boot for all the tests that share a configuration."""

import dataclasses
import re

import pytest

from efalab import lifecycle, state
from efalab.config import Config
from efalab.kernels import KERNELS
from efalab.steps import tail
from harness import Lab

pytest_plugins = ["user_programs"]

LOG_LINES = 80


def config_of(item):
    """Merge a test's markers and its "lab" parameter, the nearest winning."""
    if item is None or "lab" not in item.fixturenames:
        return None
    options = {name: item.config.getoption(name)
               for name in ("kernel", "gcov")}
    for marker in reversed(list(item.iter_markers("lab"))):
        options |= marker.kwargs
    if hasattr(item, "callspec"):
        options |= item.callspec.params.get("lab", {})
    return Config(**options)


def boot_of(config):
    """What only a new boot can change, which is all but the driver."""
    return config and dataclasses.replace(config, driver="ours")


def wrecks_lab(item):
    return item.get_closest_marker("wrecks_lab") is not None


class LabKeeper:
    """Keeps one lab up for as long as it suits the tests, and checks it."""

    def __init__(self):
        self.lab = None
        self._failed_boots = set()

    def get(self, config):
        if config in self._failed_boots:
            pytest.fail("this lab has already failed to start", pytrace=False)
        if not self.lab:
            self._failed_boots.add(config)
            self.lab = Lab(config)
            self._failed_boots.remove(config)
        self.lab.use_driver(config.driver)
        return self.lab

    def _check(self):
        if self.lab and not self.lab.broken:
            if problems := self.lab.take_problems():
                pytest.fail("\n".join(problems), pytrace=False)

    def _release(self, item, nextitem):
        lab, self.lab = self.lab, None
        if lab.broken:
            lab.discard(re.sub(r"[^\w.=-]+", "_", item.name))
        elif lab.retired or \
                boot_of(lab.config) != boot_of(config_of(nextitem)):
            lab.down()
        else:
            self.lab = lab

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        yield
        self._check()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item, nextitem):
        if not self.lab:
            return (yield)
        try:
            yield
            # What the test's fixtures did in cleaning up counts too.
            self._check()
        except BaseException:
            self.lab.broken = True
            raise
        finally:
            if self.lab.broken:
                for title, text in self._logs():
                    item.add_report_section("teardown", title, text)
            for guest in self.lab.guests:
                guest.skip_log()
            self._release(item, nextitem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        if report.failed and self.lab:
            self.lab.broken = True
        return report

    def pytest_sessionfinish(self):
        if self.lab:
            lifecycle.stop()

    def _logs(self):
        for guest in self.lab.guests:
            yield (f"console of {guest.name}",
                   "\n".join(guest.console().splitlines()[-LOG_LINES:]))
        if self.lab.config.adapters:
            yield "simulator", tail(state.process_log("sim"), LOG_LINES)


def pytest_addoption(parser):
    parser.addoption("--kernel", default="debug", choices=KERNELS,
                     help="the kernel of tests that name none")
    parser.addoption("--gcov", action="store_true", help="for every lab")
    parser.addoption("--faults", type=int, default=0,
                     help="run the soak, with this many")
    parser.addoption("--soak-seed", type=int, help="by default, a random one")


def pytest_configure(config):
    config.pluginmanager.register(LabKeeper(), "lab-keeper")


def pytest_make_parametrize_id(val, argname):
    if argname == "lab":
        return "-".join(f"{name}={value}" for name, value in val.items()) \
            or "default"
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("faults"):
        items[:] = [item for item in items
                    if not item.get_closest_marker("soak")]
    items.sort(key=lambda item: (repr(boot_of(config_of(item))),
                                 wrecks_lab(item), repr(config_of(item))))


@pytest.fixture
def lab(request):
    keeper = request.config.pluginmanager.get_plugin("lab-keeper")
    lab = keeper.get(config_of(request.node))
    yield lab
    for guest in lab.guests:
        guest.kill_jobs()
