// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The loops over every word of data. For speed, this file alone is built without sanitizers. */

#include "check.h"

#define MAGIC		0xe5a7c3ULL
#define MAGIC_SHIFT	40
#define ID_SHIFT	18

static_assert(BIT(MAGIC_SHIFT - ID_SHIFT) == PATTERN_IDS);
static_assert(MAX_WINDOW / sizeof(u64) <= BIT(ID_SHIFT));

u64 pattern_word(u32 id, u32 index)
{
	return MAGIC << MAGIC_SHIFT | (u64)id << ID_SHIFT | index;
}

struct request *pattern_owner(u64 word, u32 *index)
{
	*index = word % BIT(ID_SHIFT);
	return word >> MAGIC_SHIFT == MAGIC ? request_with((word >> ID_SHIFT) % PATTERN_IDS) : NULL;
}

/* It fills the last word whole. */
void pattern_fill(void *mem, u32 id, u32 len)
{
	u64 *words = mem, first = pattern_word(id, 0);

	for (size_t i = 0; i < DIV_ROUND_UP(len, sizeof(u64)); i++)
		words[i] = first + i;
}

bool pattern_matches(const void *mem, u64 first, u32 len)
{
	size_t count = len / sizeof(u64);
	u64 wrong = 0, last = first + count;
	const u64 *words = mem;

	for (size_t i = 0; i < count; i++)
		wrong |= words[i] ^ (first + i);
	return !wrong && !memcmp(words + count, &last, len % sizeof(u64));
}

u32 pattern_find_unwritten(const u64 *words, u32 count)
{
	u32 i = 0;

	while (i < count && words[i] != pattern_word(PATTERN_UNWRITTEN, i))
		i++;
	return i;
}

u32 pattern_find_run(const u64 *words, u32 from, u32 count)
{
	while (from < count && words[from] >> MAGIC_SHIFT != MAGIC)
		from++;
	return from;
}

u32 pattern_run_end(const u64 *words, u32 from, u32 count)
{
	while (++from < count && words[from] == words[from - 1] + 1)
		;
	return from;
}

u64 pattern_hash(const u64 *words, u32 count)
{
	u64 sum = 0, sum_of_sums = 0;

	for (size_t i = 0; i < count; i++) {
		sum += words[i];
		sum_of_sums += sum;
	}
	return sum * MAGIC + sum_of_sums;
}

bool ids_raise(u32 *ids, u32 count, u32 id)
{
	int higher = 0;

	for (size_t i = 0; i < count; i++) {
		higher |= (int)ids[i] > (int)id;
		ids[i] = id;
	}
	return !higher;
}

u32 ids_lowest(const u32 *ids, u32 count)
{
	int lowest = INT_MAX;

	for (size_t i = 0; i < count; i++)
		lowest = min_t(int, lowest, ids[i]);
	return lowest;
}
