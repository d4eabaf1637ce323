# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A peer that breaks the wire protocol, for the lab's NVMe target.

Usage: mock_peer.py ADDRESS GROUP. It prints how each case of the group ended.
"""

import contextlib
import json
import socket
import struct
import subprocess
import sys
import time

PORT, NVME_PORT, PS_TCP = 3834, 4420, 0x106
HELLO, OFFER, READY, ACCEPT, REJECT, CLOSE = range(1, 7)
REQUESTS, WRITE = 1, 2
# Beyond every limit of a handshake that has not reached the consumer.
PATIENCE = 20
CROWD = 600

target, group = sys.argv[1:]
courier = subprocess.Popen("courier", stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE, bufsize=0)
own = courier.stdout.read(24)


def message(kind, body=b"", version=5, length=None):
    return struct.pack("<4sBBH", b"EFRC", version, kind,
                       8 + len(body) if length is None else length) + body


def hello(oldest=5, window=1536, version=5):
    terms = own[16:] + struct.pack("<QI5H2B", 1, 0, 0, window, 4096, 0, 1, 1,
                                   1)
    admin_queue = struct.pack("<B4H", 32, 0, 0, 32, 31).ljust(256, b"\0")
    return message(HELLO, struct.pack("<BxHHH", oldest, PS_TCP, 1, NVME_PORT)
                   + own.ljust(40, b"\0") + terms + admin_queue, version)


class Connection:
    def __init__(self, *pieces, pause=0, end=False):
        self.socket = socket.create_connection((target, PORT), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(ConnectionError):
            for piece in pieces:
                # With MSG_MORE, the data and the close share a segment.
                self.socket.sendall(piece, socket.MSG_MORE if end else 0)
                time.sleep(pause)
            if end:
                self.socket.shutdown(socket.SHUT_WR)

    def read(self):
        header = self.socket.recv(8, socket.MSG_PEEK)
        if not header:
            raise ConnectionResetError
        stream = self.socket.makefile("rb", buffering=0)
        _, _, kind, length = struct.unpack("<4sBBH", stream.read(8))
        return kind, stream.read(length - 8)

    def outcome(self):
        """Wait for the end, and return the last word."""
        word = "silence"
        with contextlib.suppress(ConnectionError), self.socket:
            while True:
                kind, body = self.read()
                if kind in (REJECT, CLOSE):
                    word = f"{'reject' if kind == REJECT else 'close'} " \
                           f"{body[0]}"
        return word

    def establish(self):
        kind, site = self.read()
        assert kind == OFFER
        self.socket.sendall(message(READY, bytes(8)))
        kind, body = self.read()
        assert kind == ACCEPT
        self.epoch = time.monotonic()
        self.address = site[:16] + body[8:16]
        self.cookie, self.seq, self.handle = struct.unpack("<QIH", body[16:30])
        return self

    def packet(self, records=b"", kind=REQUESTS, handle=0, cookie=0, seq=0,
               credit=0):
        """The numbers are added to the right ones."""
        clock = int((time.monotonic() - self.epoch) * 1000)
        return struct.pack("<BxHIQ3I4x2I", kind,
                           (self.handle + handle) % 2**16,
                           (self.seq + seq) % 2**32,
                           (self.cookie + cookie) % 2**64, credit, clock,
                           clock, 1, 1) + records

    def send(self, packet):
        courier.stdin.write(self.address + struct.pack("<I", len(packet))
                            + packet)
        assert courier.stdout.read(1)


def write(claimed=0, payload=b""):
    return struct.pack("<BxHIQ", WRITE, claimed, 0x100, 0) + payload


def handshakes():
    good = hello()
    cases = {
        "silent": Connection(),
        "truncated": Connection(good[:100]),
        "truncated and closed": Connection(good[:100], end=True),
        "whole and closed": Connection(good, end=True),
        "oversized": Connection(message(HELLO, length=65535)),
        "undersized": Connection(message(HELLO, length=7)),
        "short body": Connection(message(HELLO, bytes(8))),
        "unknown type": Connection(message(99, bytes(8))),
        "out of turn": Connection(message(READY, bytes(8))),
        "replayed": Connection(good, good),
        "from the future": Connection(hello(oldest=200, version=200)),
        "from the past": Connection(hello(oldest=1, version=4)),
        "no window": Connection(hello(window=0)),
        "slow": Connection(*(good[i:i + 1] for i in range(40)), pause=0.3),
    }
    outcomes = {name: case.outcome() for name, case in cases.items()}

    split = Connection(good[:3], good[3:9], good[9:], pause=0.2).establish()
    split.socket.shutdown(socket.SHUT_WR)
    return outcomes | {"split": split.outcome()}


def crowd():
    return [case.outcome() for case in [Connection() for _ in range(CROWD)]]


def strays():
    """None of these may end the connection."""
    peer = Connection(hello()).establish()
    valid = peer.packet(write())
    peer.send(valid)
    dropped = [b"", valid[:39], valid, peer.packet(write(), handle=1000),
               peer.packet(write(), cookie=1), peer.packet(kind=99)]
    for packet in dropped:
        peer.send(packet)
    # Only now does it end, and for this fault.
    peer.send(peer.packet(write(8, bytes(8)), seq=1))
    return {"dropped": len(dropped), "end": peer.outcome()}


def faulty_packets():
    cases = {
        "truncated record": lambda peer: peer.packet(write()[:8]),
        "oversized record": lambda peer: peer.packet(write(4000, bytes(8))),
        "unknown record": lambda peer: peer.packet(bytes([99]) + bytes(7)),
        "beyond the window": lambda peer: peer.packet(write(), seq=40000),
        "false credit": lambda peer: peer.packet(write(), credit=1000),
    }
    outcomes = {}
    for name, packet in cases.items():
        peer = Connection(hello()).establish()
        peer.send(packet(peer))
        outcomes[name] = peer.outcome()
    return outcomes


groups = handshakes, crowd, strays, faulty_packets
print(json.dumps({run.__name__: run for run in groups}[group]()))
courier.stdin.close()
sys.exit(courier.wait())
