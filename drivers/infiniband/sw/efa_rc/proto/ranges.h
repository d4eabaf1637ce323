/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The bytes that have come, of transfers whose pieces arrive in any order.
 *
 * A count would not do: a repeated piece would stand in for a missing one, and
 * the consumer would be handed whatever its buffer held before.
 */
#ifndef EFA_RC_RANGES_H
#define EFA_RC_RANGES_H

#include <linux/types.h>

/* One for each unfinished transfer, and one for each packet that has been overtaken. */
#define EFA_RC_MAX_RANGES	512

/* Both ends have the transfer's number above the offset. */
struct efa_rc_range {
	u64 start;
	u64 end;
};

/* In order, and no two touch. */
struct efa_rc_ranges {
	u32 count;
	struct efa_rc_range at[EFA_RC_MAX_RANGES];
};

enum efa_rc_piece {
	/* Out of bounds, partly repeated, or one range too many. */
	EFA_RC_PIECE_BAD,
	EFA_RC_PIECE_REPEATED,
	EFA_RC_PIECE_NEW,
	/* New, and the transfer is whole with it. */
	EFA_RC_PIECE_LAST,
};

enum efa_rc_piece efa_rc_ranges_add(struct efa_rc_ranges *ranges, u32 transfer, u32 total,
				    u32 offset, u32 len);
bool efa_rc_ranges_have(const struct efa_rc_ranges *ranges, u32 transfer, u32 offset);
void efa_rc_ranges_first_gap(const struct efa_rc_ranges *ranges, u32 transfer, u32 total,
			     u32 *start, u32 *end);
void efa_rc_ranges_forget(struct efa_rc_ranges *ranges, u32 transfer);

#endif /* EFA_RC_RANGES_H */
