# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Bringing the lab up and taking it down."""

import contextlib
import dataclasses
import fcntl
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from . import (builds, checks, coverage, module_index, monitor, qemu, shell,
               simulator, state, taps)
from .config import NATIVE, Config
from .errors import LabError
from .kernels import Kernel, find
from .paths import BUILD, STATE, inside
from .root import in_root
from .steps import say

STOP_SECONDS = 30
DISK_SIZE = "4G"
VOLUME_BYTES = 64 << 20

# Points the links that the guest's init made at another module directory.
CHANGE_DRIVER = """
    set -e
    for module in efa_rc efa; do
        [ ! -d /sys/module/$module ] || rmmod $module
    done
    cd /usr/lib/modules/$(uname -r)
    ln -sfn {directory}/updates {directory}/modules.* .
    modprobe -a {names}
"""


def try_lock(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def kernel_of(config: Config, guest: str) -> Kernel:
    return dataclasses.replace(find(config.kernel, config.arch_of(guest)),
                               gcov=config.gcov)


def prepare_driver(kernel: Kernel, driver: str) -> tuple[Path, list[str]]:
    """Return a guest's module directory, and what to load from it."""
    modules = builds.modules(kernel)
    names = [module.stem for module in modules
             if "drivers" in module.relative_to(BUILD).parts]
    if driver == "in-tree":
        names = ["efa"]
        modules = [module for module in modules if module.stem != "efa"]
        if kernel.name == "stock":
            modules.append(builds.in_tree_driver(kernel))
    return module_index.build(kernel, modules, kernel.output / driver), names


def make_disks(guest: str) -> None:
    subprocess.check_output(in_root(
        "mkfs.ext4", "-q", inside(state.disk(guest)), DISK_SIZE))
    with state.volume(guest).open("wb") as volume:
        volume.truncate(VOLUME_BYTES)


def make_firmware_variables(guest: str) -> None:
    subprocess.check_output(in_root(
        "virt-fw-vars", "--loglevel", "ERROR",
        "--input", qemu.FIRMWARE / "OVMF_VARS_4M.ms.fd",
        "--output", inside(state.firmware_variables(guest)),
        "--add-db", qemu.KEY_OWNER, qemu.DEBIAN_CA))


def prepare_guest(config: Config, guest: str) -> tuple[list[str], str]:
    """Build what is stale; return the guest's process, and its set-up."""
    kernel = kernel_of(config, guest)
    initramfs = builds.initramfs(kernel)
    directory, names = prepare_driver(kernel, config.driver_of(guest))
    set_up = [f"modprobe {name}" for name in names]
    if config.arch_of(guest) == NATIVE:
        set_up.append(f"cp -r {inside(builds.provider())}/usr /")
    if config.boots_systemd(guest):
        set_up = []
        if not state.disk(guest).exists():
            make_disks(guest)
            if config.boots_securely(guest):
                make_firmware_variables(guest)
    return (qemu.command_line(config, guest, kernel, inside(initramfs),
                              inside(directory)),
            " && ".join(set_up) or "true")


def prepare(config: Config) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The same for the whole lab."""
    commands, set_up = {}, {}
    for guest in config.guests:
        commands[guest], set_up[guest] = prepare_guest(config, guest)
    if config.adapters:
        commands["sim"] = simulator.command_line(
            config, inside(builds.simulator()))
    return commands, set_up


def start(config: Config, commands: dict[str, list[str]],
          lock: IO[str]) -> None:
    """Start the supervisor, hand it the lock, and wait for every boot."""
    with lock, state.SUPERVISOR_LOG.open("wb") as log:
        supervisor = subprocess.Popen(
            in_root(*(taps.OWN_NAMESPACE if config.taps else ()),
                    "env", "-C", "tools/lab", "python3", "-m",
                    "efalab.supervisor", str(lock.fileno()), daemon=True),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
            pass_fds=[lock.fileno()], start_new_session=True, text=True)
    assert supervisor.stdin and supervisor.stdout
    with supervisor.stdin:
        json.dump(commands, supervisor.stdin)
    with supervisor.stdout:
        report = supervisor.stdout.readline()
    if not report:
        raise LabError("the supervisor did not start:\n"
                       + state.SUPERVISOR_LOG.read_text())
    if failure := json.loads(report):
        raise LabError(failure)


def stop() -> None:
    """Return when every process of the lab has ended."""
    deadline = time.monotonic() + STOP_SECONDS
    with state.LOCK.open("a") as lock:
        while not try_lock(lock):
            if time.monotonic() > deadline:
                raise LabError(f"something still holds {state.LOCK}")
            # The supervisor may not be listening yet, or any more.
            with contextlib.suppress(OSError):
                state.connect(state.STOP_SOCKET, STOP_SECONDS).close()
            time.sleep(0.05)
        state.CONFIG.unlink(missing_ok=True)


def up(config: Config) -> None:
    STATE.mkdir(parents=True, exist_ok=True)
    lock = state.LOCK.open("a")
    if not try_lock(lock):
        raise LabError("the lab is already up; 'lab down' ends it")
    for leftover in set(STATE.iterdir()) - {state.LOCK}:
        leftover.unlink()
    commands, set_up = prepare(config)
    say(f"booting guests {', '.join(config.guests)}")
    try:
        state.save_config(config)
        start(config, commands, lock)
        with ThreadPoolExecutor() as pool:
            list(pool.map(shell.output, set_up, set_up.values()))
    except BaseException:
        lock.close()
        stop()
        raise


def change_driver(driver: str) -> None:
    """Reload the guests whose driver differs from the one that is asked."""
    old = state.load_config()
    new = dataclasses.replace(old, driver=driver)
    scripts = {}
    for guest in new.guests:
        if new.driver_of(guest) != old.driver_of(guest):
            directory, names = prepare_driver(kernel_of(new, guest),
                                              new.driver_of(guest))
            scripts[guest] = CHANGE_DRIVER.format(directory=inside(directory),
                                                  names=" ".join(names))
    with ThreadPoolExecutor() as pool:
        list(pool.map(shell.output, scripts, scripts.values()))
    state.save_config(new)


def down() -> list[str]:
    """Stop the lab, and return what went wrong in it."""
    def inspect(guest: str) -> list[str]:
        if state.frozen_mark(guest).exists():
            state.frozen_mark(guest).unlink()
            # The checks report a guest that does not wake.
            with contextlib.suppress(LabError):
                monitor.execute(guest, "cont")
        if config.gcov and not state.off_mark(guest).exists():
            with contextlib.suppress(LabError):
                coverage.save(guest)
        return checks.leaks(guest) + checks.kernel_warnings(guest)

    config = state.load_config()
    with ThreadPoolExecutor() as pool:
        try:
            return (sum(pool.map(inspect, config.guests), [])
                    + checks.violations())
        finally:
            stop()
