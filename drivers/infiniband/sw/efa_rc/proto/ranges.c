// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/minmax.h>
#include <linux/string.h>

#include "ranges.h"

/* An offset has 32 bits, so the ranges of two transfers never touch. */
static u64 efa_rc_transfer_start(u32 transfer)
{
	return (u64)transfer << 32;
}

/* Return: the index of the first range that ends after @position, or the count. */
static u32 efa_rc_ranges_find(const struct efa_rc_ranges *ranges, u64 position)
{
	u32 low = 0, high = ranges->count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (ranges->at[middle].end > position)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Put @range, or nothing if that is NULL, in the place of those from @first up to @end. */
static void efa_rc_ranges_replace(struct efa_rc_ranges *ranges, u32 first, u32 end,
				  const struct efa_rc_range *range)
{
	u32 rest = ranges->count - end, to = first + !!range;

	if (rest && to != end)
		memmove(ranges->at + to, ranges->at + end, rest * sizeof(*range));
	if (range)
		ranges->at[first] = *range;
	ranges->count = to + rest;
}

/* Note @len bytes of a transfer of @total. One that is whole is forgotten. */
enum efa_rc_piece efa_rc_ranges_add(struct efa_rc_ranges *ranges, u32 transfer, u32 total,
				    u32 offset, u32 len)
{
	u64 start = efa_rc_transfer_start(transfer) + offset;
	struct efa_rc_range range = { start, start + len };
	u32 first = efa_rc_ranges_find(ranges, start), end = first;
	const struct efa_rc_range *next = first < ranges->count ? &ranges->at[first] : NULL;

	if (len > total || offset > total - len || (total && !len))
		return EFA_RC_PIECE_BAD;
	if (next && next->start < range.end)
		return next->start <= start && range.end <= next->end ? EFA_RC_PIECE_REPEATED :
									EFA_RC_PIECE_BAD;

	if (first && ranges->at[first - 1].end == start)
		range.start = ranges->at[--first].start;
	if (next && next->start == range.end)
		range.end = ranges->at[end++].end;

	if (range.end - range.start == total) {
		efa_rc_ranges_replace(ranges, first, end, NULL);
		return EFA_RC_PIECE_LAST;
	}
	if (first == end && ranges->count == EFA_RC_MAX_RANGES)
		return EFA_RC_PIECE_BAD;

	if (end == first + 1)
		ranges->at[first] = range;
	else
		efa_rc_ranges_replace(ranges, first, end, &range);
	return EFA_RC_PIECE_NEW;
}

/* Whether the byte at @offset of an unfinished transfer has come. */
bool efa_rc_ranges_have(const struct efa_rc_ranges *ranges, u32 transfer, u32 offset)
{
	u64 position = efa_rc_transfer_start(transfer) + offset;
	u32 index = efa_rc_ranges_find(ranges, position);

	return index < ranges->count && ranges->at[index].start <= position;
}

/* Find the first bytes that an unfinished transfer of @total lacks. */
void efa_rc_ranges_first_gap(const struct efa_rc_ranges *ranges, u32 transfer, u32 total,
			     u32 *start, u32 *end)
{
	u64 base = efa_rc_transfer_start(transfer);
	u32 next = efa_rc_ranges_find(ranges, base);

	*start = 0;
	if (next < ranges->count && ranges->at[next].start == base)
		*start = ranges->at[next++].end - base;
	*end = next < ranges->count ? min_t(u64, ranges->at[next].start - base, total) : total;
}

void efa_rc_ranges_forget(struct efa_rc_ranges *ranges, u32 transfer)
{
	u32 first = efa_rc_ranges_find(ranges, efa_rc_transfer_start(transfer));
	u32 end = efa_rc_ranges_find(ranges, efa_rc_transfer_start(transfer + 1));

	efa_rc_ranges_replace(ranges, first, end, NULL);
}
