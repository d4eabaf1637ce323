/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * T10 protection information (PI), which an integrity MR inserts, strips or
 * passes on as bytes are copied through its key.
 *
 * Addresses count the wire's bytes: each block, and then its tuple if the wire
 * has PI. Memory has the blocks in the MR's pages, and any tuples in a list of
 * their own. No adapter can make that translation, so such an MR is never lent.
 */
#ifndef EFA_RC_INTEGRITY_H
#define EFA_RC_INTEGRITY_H

#include <linux/t10-pi.h>

#include "mr.h"

/* Enough for 1 MiB at any alignment, in each list. */
#define EFA_RC_MAX_PI_PAGES	512

/* A piece of the tuples in memory. */
struct efa_rc_pi_piece {
	void *mem;
	/* Of the list, at the end of this piece. */
	u32 end;
};

struct efa_rc_pi_layout {
	struct ib_sig_attrs attrs;
	struct efa_rc_pi_piece *pieces;
	u32 count;
};

/* A block that is arriving. Its parts can come in any order. */
struct efa_rc_pi_block {
	struct t10_pi_tuple tuple;
	u16 received;
} __packed;

struct efa_rc_pi {
	/* As the region's two layouts, and under the same locks. */
	struct efa_rc_pi_layout live;
	struct efa_rc_pi_layout staged;
	u32 max_pieces;
	/* Under the region's lock. */
	struct efa_rc_pi_block *blocks;

	/* The fault in the earliest block, since the consumer last asked. Under staging_lock. */
	u32 key;
	bool failed;
	struct ib_sig_err error;

	struct efa_rc_pi_piece pieces[];
};

static inline u32 efa_rc_pi_interval(const struct ib_sig_attrs *attrs)
{
	return (attrs->wire.sig_type ? attrs->wire : attrs->mem).sig.dif.pi_interval;
}

/* The bytes of a block on the wire. */
static inline u32 efa_rc_pi_stride(const struct ib_sig_attrs *attrs)
{
	return efa_rc_pi_interval(attrs) + (attrs->wire.sig_type ? sizeof(struct t10_pi_tuple) : 0);
}

struct efa_rc_mr *efa_rc_pi_mr_create(const struct efa_rc_domain *domain, u32 max_pages,
				      u32 max_pieces);
int efa_rc_pi_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset, struct scatterlist *meta, int meta_nents,
		    unsigned int *meta_offset);
void efa_rc_pi_take_status(struct efa_rc_mr *mr, struct ib_mr_status *status);
int efa_rc_pi_stage_attrs(struct efa_rc_mr *mr);
u32 efa_rc_pi_wire_length(const struct ib_sig_attrs *attrs, u32 data_length);

/* Under the region's lock. */
void efa_rc_pi_take_staged(struct efa_rc_region *region, u32 key);
u32 efa_rc_pi_begin(struct efa_rc_region *region);
void efa_rc_pi_read(struct efa_rc_region *region, u32 offset, void *to, u32 len);
void efa_rc_pi_write(struct efa_rc_region *region, u32 offset, const void *from, u32 len);

#endif /* EFA_RC_INTEGRITY_H */
