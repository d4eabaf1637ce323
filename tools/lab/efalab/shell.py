# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The client side of "lab sh"."""

import contextlib
import io
import os
import struct
import sys
import termios
import threading
import tty
from collections.abc import Callable
from typing import IO

from . import state
from .errors import LabError
from .frames import HEADER, MAX_PAYLOAD, Frame, pack

# The agent shows life every few seconds, however quiet the command is.
SILENCE_SECONDS = 60


class Session:
    def __init__(self, guest: str) -> None:
        state.load_config()
        if state.off_mark(guest).exists():
            raise LabError(f"guest {guest} is powered off")
        self._guest = guest
        self._sending = threading.Lock()
        self._input_taken = threading.Semaphore(0)
        try:
            self._socket = state.connect(state.shell_socket(guest),
                                         SILENCE_SECONDS)
        except OSError:
            raise self._failure("is not running") from None

    def run(self, kind: Frame, payload: bytes, read: Callable[[], bytes],
            stdout: IO[bytes], stderr: IO[bytes]) -> int:
        if len(payload) >= MAX_PAYLOAD:
            raise LabError("the command is too long; pass it as input")
        outputs = {Frame.STDOUT: stdout, Frame.STDERR: stderr}
        with self._socket, self._socket.makefile("rb") as incoming:
            self._send(kind, payload)
            threading.Thread(target=self._forward_input, args=[read],
                             daemon=True).start()
            while True:
                _, number, length = HEADER.unpack(
                    self._receive(incoming, HEADER.size))
                data = self._receive(incoming, length)
                if number == Frame.EXIT:
                    return data[0]
                if number == Frame.ACK:
                    self._input_taken.release()
                elif number in outputs:
                    outputs[number].write(data)
                    outputs[number].flush()
                    self._send(Frame.ACK)

    def _failure(self, what: str) -> LabError:
        return LabError(f"guest {self._guest} {what}; "
                        f"see {state.console(self._guest)}")

    def _receive(self, incoming: IO[bytes], length: int) -> bytes:
        try:
            data = incoming.read(length)
        except TimeoutError:
            raise self._failure("does not answer") from None
        except ConnectionError:
            raise self._failure("has died") from None
        if len(data) < length:
            raise self._failure("has died")
        return data

    def _send(self, kind: Frame, payload: bytes = b"") -> None:
        # _receive() reports a broken connection.
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(pack(kind, payload))

    def _forward_input(self, read: Callable[[], bytes]) -> None:
        with contextlib.suppress(OSError):
            while data := read():
                self._send(Frame.STDIN, data)
                self._input_taken.acquire()
        self._send(Frame.STDIN)


def attach(guest: str, command: str) -> int:
    """Run a command, or else a shell, on this process's input and output."""
    def run(kind: Frame, payload: bytes) -> int:
        return session.run(kind, payload, lambda: os.read(0, MAX_PAYLOAD),
                           sys.stdout.buffer, sys.stderr.buffer)

    session = Session(guest)
    if command or not os.isatty(0):
        return run(Frame.RUN, os.fsencode(command))
    columns, rows = os.get_terminal_size(0)
    settings = termios.tcgetattr(0)
    try:
        tty.setraw(0, termios.TCSANOW)
        return run(Frame.TERMINAL, struct.pack("<4H", rows, columns, 0, 0))
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, settings)


def output(guest: str, command: str) -> str:
    """Return the output of a command that must succeed."""
    collected = io.BytesIO()
    status = Session(guest).run(Frame.RUN, command.encode(), bytes,
                                collected, collected)
    text = collected.getvalue().decode(errors="replace")
    if status:
        raise LabError(f"guest {guest}: '{command}' failed:\n{text.strip()}")
    return text
