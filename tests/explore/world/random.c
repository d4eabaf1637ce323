// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Chance, for the rig and for the driver: a counter, well mixed. */

#include "world.h"

static u64 counter;

static u64 mix(u64 x)
{
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
	return x ^ x >> 32;
}

void random_seed(u64 seed)
{
	counter = mix(seed);
}

u64 get_random_u64(void)
{
	return mix(++counter);
}

u32 get_random_u32(void)
{
	return get_random_u64();
}

void get_random_bytes(void *to, size_t len)
{
	for (u8 *byte = to; len--; byte++)
		*byte = get_random_u64();
}

u64 below(u64 limit)
{
	return (__uint128_t)get_random_u64() * limit >> 64;
}

u64 between(u64 low, u64 high)
{
	return low + below(high - low + 1);
}

u64 spread(u64 low, u64 high)
{
	u64 top = high >> below(ilog2(high / low) + 1);

	return between(max(low, top / 2), top);
}

u64 siphash_1u64(u64 value, const struct siphash_key *key)
{
	return mix(mix(value ^ key->key[0]) + key->key[1]);
}

u32 jhash(const void *mem, u32 len, u32 seed)
{
	for (const u8 *byte = mem; len--; byte++)
		seed = mix((u64)seed << 8 | *byte);
	return seed;
}

u32 csum_partial(const void *mem, int len, u32 sum)
{
	return jhash(mem, len, sum);
}
