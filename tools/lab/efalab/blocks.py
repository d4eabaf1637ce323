# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a guest has executed, in a lab with --count."""

import bisect
import itertools
import mmap
from collections import Counter

from . import shell, state

USER_SPACE = "(user space)"
# The words of the file's header, and of each block after it.
COUNT, SKIPPED, CALLER, CALLER_END, HEADER = range(5)
ADDRESS, INSTRUCTIONS, RUNS, FIELDS = range(4)


class Blocks:
    """It knows the modules that are loaded when it is made."""

    def __init__(self, guest: str) -> None:
        with state.block_counts(guest).open("r+b") as file:
            words = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self._header, self._words = words[:HEADER], words[HEADER:]
        listing = shell.output(guest, "cat /proc/kallsyms")
        symbols = sorted(
            (int(address, 16), " ".join(name))
            for address, kind, *name in map(str.split, listing.splitlines())
            if kind in "tTwW" and not name[0].startswith("__pfx_"))
        self._starts = [0, *(address for address, _ in symbols)]
        self._names = [USER_SPACE, *(name for _, name in symbols)]

    def _column(self, field: int) -> list[int]:
        return self._words[field:FIELDS * self._header[COUNT]:FIELDS].tolist()

    def skip(self, function: str, caller: str) -> None:
        """Leave it out, with all that it calls. No interrupt may enter it."""
        index = self._names.index(caller)
        self._header[CALLER] = self._starts[index]
        self._header[CALLER_END] = self._starts[index + 1]
        self._header[SKIPPED] = self._starts[self._names.index(function)]

    def mark(self) -> list[int]:
        return self._column(RUNS)

    def entries(self, function: str) -> list[int]:
        """Return the blocks that begin a function, for runs()."""
        start = self._starts[self._names.index(function)]
        return [index for index, address in enumerate(self._column(ADDRESS))
                if address == start]

    def runs(self, blocks: list[int]) -> int:
        return sum(self._words[FIELDS * index + RUNS] for index in blocks)

    def between(self, first: list[int],
                last: list[int]) -> tuple[Counter[str], Counter[str]]:
        """Return the instructions and calls of each function."""
        instructions: Counter[str] = Counter()
        calls: Counter[str] = Counter()
        for before, after, address, length in zip(
                itertools.chain(first, itertools.repeat(0)), last,
                self._column(ADDRESS), self._column(INSTRUCTIONS)):
            if runs := after - before:
                index = bisect.bisect(self._starts, address) - 1
                instructions[self._names[index]] += runs * length
                if address == self._starts[index]:
                    calls[self._names[index]] += runs
        return instructions, calls
