/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: Rings
 *
 * An application's queues are rings in its own memory, and it may write anything there at
 * any time. So a ring is only a way in and out: requests are copied to the same work
 * queues that the kernel's consumers post to, and checked after the copy, and completions
 * are copied out. No count or entry is read twice, and none that we wrote is read back.
 *
 * The application rings a doorbell only if the header asks for that. Whoever is about to
 * stop looking at a ring sets that word, and then looks once more.
 */
#ifndef EFA_RC_RING_H
#define EFA_RC_RING_H

#include <rdma/efa_rc-abi.h>
#include <rdma/ib_verbs.h>

/* It is under the lock of whoever takes its entries, or adds them. */
struct efa_rc_ring {
	struct efa_rc_ring_header *header;
	u32 mask;
	u32 stride;
	/* The entries that have been taken from a work queue, or added to a CQ. */
	u32 count;
	/* The requests whose places are free again, under their queue's lock. */
	u32 retired;
	/* What the header was last told. */
	bool doorbell;
};

static inline void *efa_rc_ring_entry(const struct efa_rc_ring *ring, u32 count)
{
	return (void *)(ring->header + 1) + (size_t)(count & ring->mask) * ring->stride;
}

static inline void efa_rc_ring_ask(struct efa_rc_ring *ring, bool doorbell)
{
	if (ring->doorbell == doorbell)
		return;

	ring->doorbell = doorbell;
	WRITE_ONCE(ring->header->doorbell, doorbell);
	if (doorbell) {
		/* Pairs with the application's barrier: it sees this, or we see its count. */
		smp_mb();
	}
}

static inline u32 efa_rc_ring_user_count(const struct efa_rc_ring *ring)
{
	/* Pairs with the application's release, which follows its use of the entries. */
	return smp_load_acquire(&ring->header->user_count);
}

/* Return: the requests that wait in a work queue, or -EOVERFLOW if the count is nonsense. */
static inline int efa_rc_ring_pending(const struct efa_rc_ring *ring)
{
	u32 pending = efa_rc_ring_user_count(ring) - ring->count;

	return pending <= ring->mask + 1 ? pending : -EOVERFLOW;
}

/* Start a work queue's ring afresh, with what is in it dropped. Nothing else uses it. */
static inline void efa_rc_ring_restart(struct efa_rc_ring *ring, bool doorbell)
{
	ring->count = efa_rc_ring_user_count(ring);
	ring->retired = ring->count;
	ring->doorbell = doorbell;
	WRITE_ONCE(ring->header->kernel_count, ring->retired);
	WRITE_ONCE(ring->header->doorbell, doorbell);
}

static inline u32 efa_rc_send_stride(u32 max_sge, u32 max_inline)
{
	return sizeof(struct efa_rc_send_entry) +
	       max_t(u32, max_sge * sizeof(struct ib_sge), max_inline);
}

static inline u32 efa_rc_recv_stride(u32 max_sge)
{
	return sizeof(struct efa_rc_recv_entry) + max_sge * sizeof(struct ib_sge);
}

#endif /* EFA_RC_RING_H */
