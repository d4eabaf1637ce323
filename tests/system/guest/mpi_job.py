# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reduces each rank's random bytes with XOR, for each size that is given.

Rank 0 prints the hosts, then each size with every rank's checksum.
"""

import random
import socket
import sys
import zlib

from mpi4py import MPI

WORLD = MPI.COMM_WORLD


def show(value, *label):
    if values := WORLD.gather(value):
        print(*label, *values)


show(socket.gethostname())
for size in map(int, sys.argv[1:]):
    result = bytearray(size)
    WORLD.Allreduce([random.Random(WORLD.rank).randbytes(size), MPI.BYTE],
                    [result, MPI.BYTE], MPI.BXOR)
    show(zlib.crc32(result), size)
