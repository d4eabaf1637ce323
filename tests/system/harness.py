# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab as tests see it. It is driven through tools/lab/lab."""

import contextlib
import dataclasses
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from efalab import checks, lifecycle, simulator
from efalab.config import ADDRESSES
from efalab.paths import BUILD, CHECKOUT, STATE

LAB = CHECKOUT / "tools/lab/lab"
COMMAND_SECONDS = 120
DOWN_SECONDS = 300
# "up" may have a kernel to build.
UP_SECONDS = 3600


class Job:
    """A run of tools/lab/lab. Its output is bytes if text is false."""

    def __init__(self, *arguments, input=None, text=True):
        self._arguments = arguments
        self._text = text
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        with tempfile.TemporaryFile() as stdin:
            stdin.write(input.encode() if isinstance(input, str)
                        else input or b"")
            stdin.seek(0)
            self._process = subprocess.Popen(
                [LAB, *arguments], stdin=stdin, stdout=self._stdout,
                stderr=self._stderr)

    def running(self):
        return self._process.poll() is None

    def errors_so_far(self):
        return self._read(self._stderr)

    def kill(self):
        """End the job; a guest then kills the command's process group."""
        self._process.kill()
        self._process.wait()

    def wait(self, check=True, timeout=COMMAND_SECONDS):
        """Return a subprocess.CompletedProcess."""
        __tracebackhide__ = True
        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self._failure(f"no end after {timeout} s") from None
        if check and status:
            raise self._failure(f"exit status {status}")
        return subprocess.CompletedProcess(
            self._arguments, status, self._read(self._stdout, self._text),
            self._read(self._stderr, self._text))

    def _failure(self, what):
        return AssertionError(
            f"{what}: lab {' '.join(self._arguments)}\n"
            + self._read(self._stdout) + self._read(self._stderr))

    @staticmethod
    def _read(file, text=True):
        file.seek(0)
        return file.read().decode(errors="replace") if text else file.read()


class Guest:
    def __init__(self, name):
        self.name = name
        self.address = ADDRESSES[name]
        self._jobs = []
        self._log_start = 0

    def start(self, command, input=None, text=True):
        """Run a bash command in the background, until the test's end."""
        self._jobs.append(Job("sh", self.name, command, input=input,
                              text=text))
        return self._jobs[-1]

    def sh(self, command, check=True, timeout=COMMAND_SECONDS, input=None,
           text=True):
        __tracebackhide__ = True
        return self.start(command, input, text).wait(check, timeout)

    def wait_until(self, condition, timeout=30):
        """Repeat a bash command until it succeeds."""
        __tracebackhide__ = True
        self.sh(f"until {condition}\ndo sleep 0.1; done", timeout=timeout)

    def freeze(self):
        """Stop its CPUs. Its adapters go on."""
        __tracebackhide__ = True
        Job("freeze", self.name).wait()

    def thaw(self):
        __tracebackhide__ = True
        Job("thaw", self.name).wait()

    def power_off(self):
        """End it with no shutdown. Its jobs fail."""
        __tracebackhide__ = True
        Job("power-off", self.name).wait()

    def power_on(self):
        """Boot it anew, and load its drivers."""
        __tracebackhide__ = True
        Job("power-on", self.name).wait(timeout=UP_SECONDS)

    def dmesg(self):
        """Return what the kernel has logged since the start of the test."""
        checks.flush_console(self.name)
        return self.console()

    def console(self):
        """Like dmesg(), but asks nothing of a guest that may be dead."""
        lines = checks.console_text(self.name)[self._log_start:].splitlines()
        return "\n".join(line for line in lines if checks.MARK not in line)

    def warnings(self):
        return checks.kernel_warnings(self.name, self._log_start)

    def kill_jobs(self):
        while self._jobs:
            self._jobs.pop().kill()

    def skip_log(self):
        self._log_start = len(checks.console_text(self.name))


class Lab:
    def __init__(self, config):
        self.config = config
        self.guests = tuple(map(Guest, config.guests))
        for guest in self.guests:
            setattr(self, guest.name, guest)
        self.retired = False
        self.broken = False
        options = [f"--{name.replace('_', '-')}"
                   + ("" if value is True else f"={value}")
                   for name, value in dataclasses.asdict(config).items()
                   if value is not False]
        Job("up", *options).wait(timeout=UP_SECONDS)

    def sim(self, line):
        """Return the simulator's answer; an error fails the test."""
        __tracebackhide__ = True
        answer = simulator.ask(line)
        assert "error" not in answer, answer
        return answer

    def counters(self):
        return simulator.ask("counters")

    @contextlib.contextmanager
    def settings(self, guests, **values):
        """Change settings of the guests' adapters for a while."""
        before = simulator.ask("settings")["adapters"]
        places = [(name, adapter) for name in values for guest in guests
                  for adapter in self.config.adapters_of(guest.name)]
        for name, adapter in places:
            self.sim(f"set {name} {values[name]} {adapter}")
        yield
        for name, adapter in places:
            self.sim(f"set {name} {before[adapter][name]} {adapter}")

    @contextlib.contextmanager
    def cut_off(self, guest):
        """Drop SRD between a guest and the others. Its Ethernet stays."""
        ours = self.config.adapters_of(guest.name)
        paths = [path for other in self.guests if other is not guest
                 for far in self.config.adapters_of(other.name)
                 for near in ours
                 for path in (f"{near} {far}", f"{far} {near}")]
        for path in paths:
            self.sim(f"partition {path}")
        yield
        for path in paths:
            self.sim(f"heal {path}")

    def unplug(self, adapter, surprise=False):
        """Return when the guest's driver has let go of the adapter."""
        __tracebackhide__ = True
        Job("unplug", adapter, *["--surprise"] * surprise).wait()

    def plug(self, adapter):
        """Return when the guest's driver has probed the adapter."""
        __tracebackhide__ = True
        Job("plug", adapter).wait()

    def guests_with(self, driver):
        return [guest for guest in self.guests
                if self.config.driver_of(guest.name) == driver]

    def use_driver(self, driver):
        """A test need not undo this: the next one gets what it names."""
        __tracebackhide__ = True
        if driver != self.config.driver:
            Job("driver", driver).wait(timeout=UP_SECONDS)
            self.config = dataclasses.replace(self.config, driver=driver)

    def retire(self):
        """Give the next test a new lab, as this one changes it for good."""
        self.retired = True

    def take_problems(self):
        """Return the warnings and violations so far.

        If there are any, the lab is not checked again, and is replaced. So a
        test that provokes one calls this last.
        """
        with ThreadPoolExecutor() as pool:
            problems = sum(pool.map(Guest.warnings, self.guests), [])
        problems += checks.violations()
        self.broken |= bool(problems)
        return problems

    def down(self):
        __tracebackhide__ = True
        Job("down").wait(timeout=DOWN_SECONDS)

    def discard(self, name):
        """Stop a broken lab unchecked, and keep its logs."""
        lifecycle.stop()
        shutil.copytree(STATE, BUILD / "broken-labs" / name,
                        ignore=shutil.ignore_patterns("*.sock", "*.blocks",
                                                      "*.disk"),
                        dirs_exist_ok=True)
