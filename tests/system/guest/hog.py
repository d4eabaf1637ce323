# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Usage: hog.py MIB

Fills new pages until SIGUSR1, and then checks them all. It fails if it has
filled MIB by then, so it was growing for as long as it ran.
"""

import mmap
import signal
import sys

memory = mmap.mmap(-1, int(sys.argv[1]) << 20, flags=mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])


def contents(offset):
    return (offset + 1).to_bytes(8) * (mmap.PAGESIZE // 8)


while not signal.sigpending():
    memory.write(contents(memory.tell()))
size = memory.tell()
memory.seek(0)
for offset in range(0, size, mmap.PAGESIZE):
    assert memory.read(mmap.PAGESIZE) == contents(offset), offset
print(size)
