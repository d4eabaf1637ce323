/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The few kernel idioms that the simulator uses. */
#ifndef SIM_BASE_H
#define SIM_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <glib.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;

/* Device structures are read in place. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define BIT(n)			(0x1ULL << (n))
#define GENMASK(high, low)	((~0ULL >> (63 - (high))) & (~0ULL << (low)))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define container_of(ptr, type, member) ((type *)((char *)(ptr) - offsetof(type, member)))

#define USEC_PER_MSEC		1000ULL
#define PAGE_BYTES		4096U

static inline u32 field_get(u32 mask, u32 word)
{
	return (word & mask) >> __builtin_ctz(mask);
}

static inline u32 field_prep(u32 mask, u32 value)
{
	return (value << __builtin_ctz(mask)) & mask;
}

static inline bool is_power_of_2(u64 n)
{
	return n && !(n & (n - 1));
}

/* In the @allowed of find_stray_bits(), a field that may have any value. */
#define ANY (-1)

/* Offset of the first byte with a bit that @allowed lacks, or -1. */
static inline int find_stray_bits(const void *data, const void *allowed, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const u8 *)data)[i] & ~((const u8 *)allowed)[i])
			return i;
	return -1;
}

#endif
