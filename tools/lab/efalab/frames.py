# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The protocol between "lab sh" and guest/agent.c.

A client opens a session with RUN or TERMINAL, and the agent ends it with EXIT.
The relay numbers the sessions, and sends HANGUP for a client that has left.

Both ends acknowledge data once they have written it out, and limit how much
is unacknowledged. So a stalled session never blocks the port that all share.
"""

import enum
import struct

# Session, type, length of the payload.
HEADER = struct.Struct("<III")
MAX_PAYLOAD = 128 * 1024


class Frame(enum.IntEnum):
    RUN = 0         # a command; if empty, the shell reads its input
    TERMINAL = 1    # struct winsize
    STDIN = 2       # one at a time; empty at the end of the input
    STDOUT = 3
    STDERR = 4
    ACK = 5
    EXIT = 6        # one byte of status
    HANGUP = 7
    ALIVE = 8       # from the agent: at its start, and every few seconds


def pack(kind: int, payload: bytes = b"", session: int = 0) -> bytes:
    return HEADER.pack(session, kind, len(payload)) + payload
