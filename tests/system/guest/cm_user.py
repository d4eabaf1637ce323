# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An ordinary user of /dev/infiniband/rdma_cm, at the NVMe port.

  cm_user.py connect ADDRESS QP    print how a connect with that QP begins
  cm_user.py accept QP             the same for an accept, of the first request
  cm_user.py listen SPACE [apart]  print each event; "apart" is in a namespace
"""

import ctypes
import errno
import os
import socket
import struct
import sys

NOBODY, PORT, RC = 65534, 4420, 2
SPACES = {"tcp": 0x106, "ib": 0x13f}
CREATE_ID, RESOLVE_ROUTE, CONNECT, LISTEN, ACCEPT, GET_EVENT = \
    0, 4, 6, 7, 8, 12
BIND, RESOLVE_ADDR = 20, 21

# With a user namespace, which not every kernel has, anyone may do this.
if "apart" in sys.argv:
    os.unshare(os.CLONE_NEWNET)
os.setuid(NOBODY)
device = os.open("/dev/infiniband/rdma_cm", os.O_RDWR)
answer = ctypes.create_string_buffer(512)


def command(number, layout, *fields):
    body = struct.pack(f"<{layout}", *fields)
    os.write(device, struct.pack("<IHH", number, len(body), len(answer))
             + body)


def outcome(*arguments):
    try:
        command(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "taken"


def address(host):
    return (struct.pack("<H", socket.AF_INET) + PORT.to_bytes(2)
            + socket.inet_aton(host))


def parameters(qp):
    return struct.pack("<I267xB", int(qp), True)


def next_event():
    """Return its id."""
    command(GET_EVENT, "Q", ctypes.addressof(answer))
    return struct.unpack_from("<8xI", answer)[0]


def create_id(space):
    command(CREATE_ID, "QQHB5x", 1, ctypes.addressof(answer), SPACES[space],
            RC)
    return struct.unpack_from("<I", answer)[0]


def start_listening(space):
    own = create_id(space)
    command(BIND, "IH2x128s", own, 16, address("0.0.0.0"))
    command(LISTEN, "II", own, 8)


def connect(host, qp):
    own = create_id("tcp")
    command(RESOLVE_ADDR, "IIHH4x128x128s", own, 5000, 0, 16, address(host))
    next_event()
    command(RESOLVE_ROUTE, "II", own, 5000)
    next_event()
    print(outcome(CONNECT, "272sI4x", parameters(qp), own))


def accept(qp):
    start_listening("tcp")
    print(outcome(ACCEPT, "Q272sI4x", 2, parameters(qp), next_event()))


def listen(space, *_):
    start_listening(space)
    print("listening", file=sys.stderr, flush=True)
    while True:
        print("event for", next_event(), file=sys.stderr, flush=True)


{run.__name__: run for run in (connect, accept, listen)}[sys.argv[1]](
    *sys.argv[2:])
