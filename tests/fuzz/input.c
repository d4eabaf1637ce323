// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What libFuzzer calls, and the reading of its input. */

#include "input.h"

#define MAX_GROWTH	128

static const u8 *rest;
static size_t rest_size;

bool input_left(void)
{
	return rest_size;
}

void take_bytes(void *to, size_t size)
{
	size_t part = min(size, rest_size);

	memcpy(to, rest, part);
	memset(to + part, 0, size - part);
	rest += part;
	rest_size -= part;
}

u64 take(size_t size)
{
	u64 value = 0;

	for (size_t i = 0; i < size && rest_size; i++, rest_size--)
		value |= (u64)*rest++ << i * CHAR_BIT;
	return value;
}

u32 take_below(u32 count)
{
	return take(count <= 256 ? 1 : 2) % count;
}

/* Neither 0 nor 0xff, of which libFuzzer is fond. */
bool one_in(u32 count)
{
	return take_below(count) == count / 2;
}

u64 bend(u64 sound, u32 count)
{
	if (!one_in(count))
		return sound;

	switch (take_below(6)) {
	case 0:
		return sound + take_from(1, 1, 1, 2, 7, 8);
	case 1:
		return sound - take_from(1, 1, 1, 2, 7, 8);
	case 2:
		return sound ^ BIT(take_below(64));
	case 3:
		return take_from(0, 1, UINT64_MAX);
	case 4:
		sound = BIT(take_below(33));
		return sound + take_from(0, -1, 1);
	default:
		return take(sizeof(u64));
	}
}

void bend_bytes(void *bytes, size_t size, u32 count)
{
	if (!one_in(count))
		return;

	do {
		size_t width = take_from(2, 4, 1);
		size_t offset = ALIGN_DOWN(take_below(size), width);
		u64 value = 0;

		width = min(width, size - offset);
		memcpy(&value, bytes + offset, width);
		value = htole64(bend(le64toh(value), 1));
		memcpy(bytes + offset, &value, width);
	} while (one_in(3));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	rest = data;
	rest_size = size;
	jiffies = 0;
	fuzz_one();
	return 0;
}

/* libFuzzer's own mutations seldom add new steps, so half the time give a program a new end. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	size_t end;

	if (rand_r(&seed) % 2)
		return LLVMFuzzerMutate(data, size, max_size);

	if (rand_r(&seed) % 2)
		size = rand_r(&seed) % (size + 1);
	end = min(size + 1 + rand_r(&seed) % MAX_GROWTH, max_size);
	while (size < end)
		data[size++] = rand_r(&seed);
	return size;
}

/* The lab has binutils' symbolizer, and not LLVM's. */
const char *__asan_default_options(void)
{
	return "external_symbolizer_path=/usr/bin/addr2line:handle_abort=1:quarantine_size_mb=16";
}

const char *__ubsan_default_options(void)
{
	return "print_stacktrace=1";
}
