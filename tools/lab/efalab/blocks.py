# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a guest has executed, in a lab with --count."""

import array
import bisect
import itertools
import mmap
from collections import Counter
from typing import NamedTuple

from . import shell, state

USER_SPACE = "(user space)"
# The words of the file's header, and of each block after it.
COUNT, LINES, SKIPPED, CALLER, CALLER_END, GENERATION, RANGES = range(7)
HEADER = RANGES + 16 * 3
ADDRESS, INSTRUCTIONS, RUNS, OWN_RUNS, _, FIELDS = range(6)
# Those of each cache line, after room for all the blocks.
FIRST_LINE = FIELDS * (4 << 20)
TAKER, WRITES, LINE_FIELDS = 1, 3, 3 + 16
OURS, OTHERS, NEW_STACK, UPKEEP = range(1, 5)
# These run beneath whatever they come upon, and are not its work.
INTERRUPTERS = ("common_interrupt", "sysvec_apic_timer_interrupt",
                "handle_softirqs")

Mark = list[tuple[int, int]]


class Profile(NamedTuple):
    """By function. Own instructions are those on behalf of some modules."""

    instructions: Counter[str]
    own: Counter[str]
    calls: Counter[str]


class Line(NamedTuple):
    """A cache line: each CPU's writes, and who last took it from another."""

    writes: list[int]
    taker: str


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

    def _extent(self, function: str) -> list[int]:
        index = self._names.index(function)
        return self._starts[index:index + 2]

    def _module_extent(self, module: str) -> list[int]:
        starts = [start for start, name in zip(self._starts, self._names)
                  if name.endswith(f"[{module}]")]
        # Its last function ends in the page of its start, or is its exit.
        return [starts[0], starts[-1] | mmap.PAGESIZE - 1]

    def skip(self, function: str, caller: str) -> None:
        """Leave it out, with all that it calls. No interrupt may enter it."""
        self._header[CALLER], self._header[CALLER_END] = self._extent(caller)
        self._header[SKIPPED] = self._extent(function)[0]

    def count_apart(self, modules: list[str], upkeep: list[str]) -> None:
        """Have their code, and all that it calls, count as own.

        The writes of the functions for upkeep are left out.
        """
        ranges = [*([*self._module_extent(name), OURS] for name in modules),
                  *([*self._extent(name), OTHERS] for name in INTERRUPTERS),
                  *([*self._extent(name), UPKEEP] for name in upkeep),
                  [*self._extent("__switch_to_asm"), NEW_STACK]]
        words = array.array("Q", itertools.chain(*ranges))
        self._header[RANGES:RANGES + len(words)] = words
        self._header[GENERATION] += 1

    def mark(self) -> Mark:
        return [*zip(self._column(RUNS), self._column(OWN_RUNS))]

    def lines(self) -> list[Line]:
        """Return what own code has written. Only ever appended to."""
        words = self._words[FIRST_LINE:][:LINE_FIELDS * self._header[LINES]]
        return [Line(words[at + WRITES:at + LINE_FIELDS].tolist(), self._names[
                    bisect.bisect(self._starts, words[at + TAKER]) - 1])
                for at in range(0, len(words), LINE_FIELDS)]

    def entries(self, function: str) -> list[int]:
        """Return the blocks that begin a function, for runs()."""
        start = self._extent(function)[0]
        return [index for index, address in enumerate(self._column(ADDRESS))
                if address == start]

    def runs(self, blocks: list[int]) -> int:
        return sum(self._words[FIELDS * index + RUNS] for index in blocks)

    def between(self, first: Mark, last: Mark) -> Profile:
        profile = Profile(Counter(), Counter(), Counter())
        for before, after, address, length in zip(
                itertools.chain(first, itertools.repeat((0, 0))), last,
                self._column(ADDRESS), self._column(INSTRUCTIONS)):
            if runs := after[0] - before[0]:
                index = bisect.bisect(self._starts, address) - 1
                name = self._names[index]
                profile.instructions[name] += runs * length
                profile.own[name] += (after[1] - before[1]) * length
                if address == self._starts[index]:
                    profile.calls[name] += runs
        return profile
