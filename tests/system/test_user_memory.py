# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Registered memory: its page list, its page size, and data through it."""

from typing import NamedTuple

import pytest

from user_programs import place

PAGE = 4 << 10
HUGE_PAGE = 2 << 20
LEAF = 512 * PAGE
IOVA = 1 << 40


class Region(NamedTuple):
    """As tests/verbs/user/regions.c takes it, and then its page list."""

    memory: str
    offset: int
    length: int
    iova: int
    page_bytes: int
    form: str
    pages: int
    leaves: int = 0
    chunks: int = 0


def boundaries(memory):
    """The memory is aligned and the iova is not, which rules out large pages.

    Ordinary pages are aligned only behind an IOMMU.
    """
    return [Region(memory, offset, length, IOVA + PAGE + offset, PAGE, *shape)
            for offset, length, *shape in [
                (0, 4 * PAGE, "inline", 4),
                (0, 4 * PAGE + 1, "direct", 5),
                (1, 4 * PAGE, "direct", 5),
                (0, LEAF, "direct", 512),
                (0, LEAF + 1, "indirect", 513, 2, 1),
                (PAGE - 1, LEAF - PAGE + 2, "indirect", 513, 2, 1)]]


def page_sizes(memory):
    """The largest that the iova's alignment allows, and the length needs."""
    return [Region(memory, *rest) for rest in [
        (0, HUGE_PAGE, IOVA, HUGE_PAGE, "inline", 1),
        (5 * PAGE + 7, HUGE_PAGE - 6 * PAGE, IOVA + 5 * PAGE + 7, HUGE_PAGE,
         "inline", 1),
        (0, HUGE_PAGE, IOVA + (512 << 10), 512 << 10, "inline", 4),
        (0, 2 * HUGE_PAGE, IOVA + (64 << 10), 64 << 10, "direct", 64),
        (0, 3 * HUGE_PAGE, IOVA + 2 * PAGE, 2 * PAGE, "indirect", 768, 2, 1)]]


def check_regions(host, regions):
    __tracebackhide__ = True
    words = (word for region in regions for word in region[:4])
    with host.leaving_no_trace():
        host.run(f"regions {' '.join(map(str, words))}", timeout=600)
    seen = host.sim("registrations")["latest"][-len(regions):]
    assert regions == [
        Region(region.memory, region.offset, record["length"], record["start"],
               *(record[field] for field in Region._fields[4:]))
        for region, record in zip(regions, seen)]


@pytest.mark.parametrize("lab, host", [
    place("stock-default"), place("debug-default", long=True),
], indirect=True)
@pytest.mark.parametrize("memory", ["huge", "huge-udmabuf"])
def test_huge_pages_take_the_best_size_and_form(host, memory):
    check_regions(host, page_sizes(memory) + boundaries(memory))


@pytest.mark.parametrize("lab, host", [
    place("stock-new-iommu"), place("debug-new-iommu", long=True),
], indirect=True)
@pytest.mark.parametrize("memory", ["pages", "pages-udmabuf"])
def test_ordinary_pages_take_the_shortest_form(host, memory):
    check_regions(host, boundaries(memory))


# The regions repeat their pages, which the debug kernel's DMA checks forbid.
@pytest.mark.parametrize("lab, host", [place("stock-default")], indirect=True)
def test_the_511th_leaf_starts_a_second_chunk(host):
    check_regions(host, [
        Region("pages", 0, length, IOVA, PAGE, "indirect", *shape)
        for length, *shape in [(510 * LEAF, 510 * 512, 510, 1),
                               (510 * LEAF + 1, 510 * 512 + 1, 511, 2)]])


@pytest.mark.parametrize("lab, host", [place("stock-default")], indirect=True)
def test_every_validity_mask_is_read_back(host):
    for mask in range(8):
        ids = [0x81 + mask, 0x42 + mask, 0x23 + mask]
        with host.settings(interconnect_validity=mask,
                           interconnect_ids=int.from_bytes(ids, "little")):
            validity, *seen = map(int, host.run("query_mr").split())
        assert validity == mask
        # libefa leaves an id that is not valid at 0.
        assert seen == [value if mask >> bit & 1 else 0
                        for bit, value in enumerate(ids)]
