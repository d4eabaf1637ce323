# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A learning Ethernet switch for QEMU's stream sockets."""

import asyncio
import contextlib
import struct
from asyncio import StreamReader, StreamWriter

# QEMU puts this ahead of each frame.
LENGTH = struct.Struct("!I")
# Past this a port drops frames, so that a frozen guest holds up no other.
QUEUE_BYTES = 4 << 20


class Switch:
    def __init__(self) -> None:
        self._ports: set[StreamWriter] = set()
        self._learned: dict[bytes, StreamWriter] = {}

    async def serve_port(self, reader: StreamReader,
                         port: StreamWriter) -> None:
        self._ports.add(port)
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length, = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                self._forward(port, await reader.readexactly(length))
        self._ports.remove(port)
        self._learned = {address: other for address, other
                         in self._learned.items() if other is not port}
        port.close()

    def _forward(self, ingress: StreamWriter, frame: bytes) -> None:
        destination, source = frame[:6], frame[6:12]
        self._learned[source] = ingress
        known = self._learned.get(destination)
        for port in ({known} if known else self._ports) - {ingress}:
            if not port.is_closing() and \
                    port.transport.get_write_buffer_size() < QUEUE_BYTES:
                port.write(LENGTH.pack(len(frame)) + frame)
