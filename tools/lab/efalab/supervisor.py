# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The parent of the simulator and the guests, from "up" to "down".

It runs inside the root. It reads {name: command line} as JSON, prints one
line of JSON (null, or what went wrong), and ends when a client connects to
the stop socket. Its one argument is the descriptor of the lab's lock.

A client of the power socket sends a line of JSON: [guest, command line] to
boot that guest again, or [guest, null] to kill it. The answer is as above.
"""

import asyncio
import json
import os
import sys
from asyncio import StreamReader, StreamWriter
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable

from . import state, taps
from .config import GUESTS
from .errors import LabError
from .paths import STATE
from .relay import Relay
from .steps import tail
from .switch import Switch

BOOT_SECONDS = 300
STOP_SECONDS = 5
FAILURE_LINES = 25


async def outcome(work: Awaitable[None]) -> str:
    """Return null, or what went wrong, as JSON."""
    failure = None
    try:
        await asyncio.wait_for(work, BOOT_SECONDS)
    except TimeoutError:
        failure = f"no boot in {BOOT_SECONDS} s; see build/lab/"
    except (LabError, OSError) as error:
        failure = str(error)
    return json.dumps(failure)


class Supervisor:
    def __init__(self, commands: dict[str, list[str]], lock: int) -> None:
        self._commands = commands
        self._lock = lock
        self._processes: dict[str, Process] = {}
        self._config = state.load_config()
        self._relays = {guest: Relay() for guest in self._config.guests}

    async def run(self) -> None:
        stop = asyncio.Event()
        await asyncio.start_unix_server(lambda *_: stop.set(),
                                        state.STOP_SOCKET)
        start = asyncio.create_task(self._start_and_report())
        await stop.wait()
        start.cancel()
        # The guests first, so that they never see their adapters vanish.
        for process in reversed(self._processes.values()):
            await self._end(process)

    async def _start_and_report(self) -> None:
        print(await outcome(self._start()), flush=True)

    async def _start(self) -> None:
        if "sim" in self._commands:
            simulator = await self._spawn("sim")
            assert simulator.stdout
            if await simulator.stdout.readline() != b"ready\n":
                raise self._failure("sim")
        for guest, relay in self._relays.items():
            await asyncio.start_unix_server(relay.serve_agent,
                                            state.agent_socket(guest))
            await asyncio.start_unix_server(relay.serve_client,
                                            state.shell_socket(guest))
        if self._config.taps:
            taps.connect(self._config)
        if self._config.has_switch:
            await asyncio.start_unix_server(Switch().serve_port,
                                            state.ETHERNET_SOCKET)
        await asyncio.gather(*map(self._boot, self._config.guests))
        await asyncio.start_unix_server(self._serve_power, state.POWER_SOCKET)

    async def _serve_power(self, reader: StreamReader,
                           writer: StreamWriter) -> None:
        guest, command = json.loads(await reader.readline())
        work = self._reboot(guest, command) if command else self._kill(guest)
        writer.write((await outcome(work)).encode())
        writer.close()

    async def _kill(self, guest: str) -> None:
        qemu = self._processes[guest]
        if qemu.returncode is not None:
            raise LabError(f"guest {guest} is not running")
        qemu.kill()
        await qemu.wait()

    async def _reboot(self, guest: str, command: list[str]) -> None:
        # One that has shut itself down may take a moment to end.
        try:
            await asyncio.wait_for(self._processes[guest].wait(), 1)
        except TimeoutError:
            raise LabError(f"guest {guest} is already running") from None
        self._commands[guest] = command
        await self._boot(guest)

    async def _boot(self, guest: str) -> None:
        relay = self._relays[guest]
        relay.booted.clear()
        state.console(guest).touch()
        qemu = await self._spawn(guest)
        await asyncio.wait([asyncio.create_task(relay.booted.wait()),
                            asyncio.create_task(qemu.wait())],
                           return_when=asyncio.FIRST_COMPLETED)
        if not relay.booted.is_set():
            raise self._failure(guest)

    async def _spawn(self, name: str) -> Process:
        with state.process_log(name).open("ab") as log:
            self._processes[name] = await asyncio.create_subprocess_exec(
                "setpriv", "--pdeathsig", "KILL", *self._commands[name],
                stdin=DEVNULL, stdout=PIPE, stderr=log, pass_fds=[self._lock])
        return self._processes[name]

    @staticmethod
    def _failure(name: str) -> LabError:
        logs = [state.process_log(name)]
        if name in GUESTS:
            logs.insert(0, state.console(name))
        who = f"guest {name}" if name in GUESTS else "the simulator"
        return LabError("\n".join([f"{who} did not start:", *(
            tail(log, FAILURE_LINES) for log in logs)]))

    @staticmethod
    async def _end(process: Process) -> None:
        if process.returncode is None:
            process.terminate()
        try:
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        except TimeoutError:
            process.kill()
            await process.wait()


if __name__ == "__main__":
    os.chdir(STATE)
    asyncio.run(Supervisor(json.load(sys.stdin), int(sys.argv[1])).run())
