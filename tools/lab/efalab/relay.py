# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Shares one guest's agent port among the "lab sh" clients."""

import asyncio
import contextlib
import itertools
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator

from .frames import HEADER, Frame, pack


async def frames(
        reader: StreamReader) -> AsyncIterator[tuple[int, int, bytes]]:
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            header = await reader.readexactly(HEADER.size)
            session, kind, length = HEADER.unpack(header)
            yield session, kind, await reader.readexactly(length)


class Relay:
    def __init__(self) -> None:
        self.booted = asyncio.Event()
        self._agent: StreamWriter | None = None
        self._clients: dict[int, StreamWriter] = {}
        self._sessions = itertools.count(1)

    async def serve_agent(self, reader: StreamReader,
                          writer: StreamWriter) -> None:
        self._agent = writer
        async for session, kind, payload in frames(reader):
            self.booted.set()
            if session in self._clients:
                self._clients[session].write(pack(kind, payload))
        self._agent = None
        for client in self._clients.values():
            client.close()

    async def serve_client(self, reader: StreamReader,
                           writer: StreamWriter) -> None:
        if self._agent and self.booted.is_set():
            session = next(self._sessions)
            self._clients[session] = writer
            async for _, kind, payload in frames(reader):
                self._send(session, kind, payload)
            del self._clients[session]
            self._send(session, Frame.HANGUP, b"")
        writer.close()

    def _send(self, session: int, kind: int, payload: bytes) -> None:
        if self._agent:
            self._agent.write(pack(kind, payload, session))
