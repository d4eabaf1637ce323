// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hardware addresses of maps.
 *
 * Hardware keys are few, and repeat, and any peer of an adapter may use any of
 * them. So it is the address that guards a map. None is used twice, which makes
 * a stale access fault; and a grant's is a secret of at least 40 bits, which only
 * its own peer is told. A keyed permutation of the map's serial number gives both.
 */

#include <linux/log2.h>

#include "rail.h"

#define EFA_RC_FEISTEL_ROUNDS	6
#define EFA_RC_ROUND_BITS	3

/* Permute the low @bits of @serial, an even number. Its other bits choose the permutation. */
static u64 efa_rc_permute(const siphash_key_t *key, u64 serial, unsigned int bits)
{
	unsigned int half = bits / 2, round;
	u64 mask = BIT_ULL(half) - 1;
	u64 left = (serial >> half) & mask, right = serial & mask;
	u64 tweak = serial >> bits << half;

	for (round = 0; round < EFA_RC_FEISTEL_ROUNDS; round++) {
		left ^= siphash_1u64((tweak | right) << EFA_RC_ROUND_BITS | round, key) & mask;
		swap(left, right);
	}
	return left << half | right;
}

/* Return: the first of EFA_RC_MAP_BYTES addresses. They can be @secret if the rail may lend. */
u64 efa_rc_address_for(const struct efa_rc_rail *rail, u64 serial, bool secret)
{
	u64 base = rail->address_base, number;

	if (secret)
		number = efa_rc_permute(&rail->address_key, serial,
					ilog2(EFA_RC_WIDE_BASE / 2) - ilog2(EFA_RC_MAP_BYTES));
	else
		number = rail->first_address + serial;
	return base + ((number * EFA_RC_MAP_BYTES) & (base / 2 - 1));
}
