/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A ring that the device fills: admin responses, events or completions. */
#ifndef EFA_RING_H
#define EFA_RING_H

#include <linux/compiler.h>
#include <linux/stddef.h>
#include <linux/string.h>
#include <asm/barrier.h>

#include "efa_admin_defs.h"

struct efa_ring {
	void *entries;
	u32 depth;			/* a power of two */
	u32 taken;			/* free-running */
};

/* The device writes phase 1 on its first lap, and inverts it on each wrap. */
static __always_inline bool
__efa_ring_peek(const struct efa_ring *ring, const void **entry, size_t size, size_t flags_offset)
{
	const u8 *bytes = ring->entries + (ring->taken & (ring->depth - 1)) * size;

	*entry = bytes;
	return (READ_ONCE(bytes[flags_offset]) + !!(ring->taken & ring->depth)) & EFA_PHASE;
}

static __always_inline bool
__efa_ring_take(struct efa_ring *ring, void *copy, size_t size, size_t flags_offset)
{
	const void *entry;

	if (!__efa_ring_peek(ring, &entry, size, flags_offset))
		return false;

	/* Load the phase before the rest of the entry. */
	dma_rmb();
	memcpy(copy, entry, size);
	/* Callers check the copy, so the compiler must not go back to the ring. */
	barrier();
	ring->taken++;
	return true;
}

/* Point *@entry to the next one's place, and tell whether the device has filled it. */
#define efa_ring_peek(ring, entry) ({						\
	typeof(entry) __at = (entry);						\
	__efa_ring_peek(ring, (const void **)__at, sizeof(**__at),		\
			offsetof(typeof(**__at), flags));			\
})

#define efa_ring_pending(ring, type) ({						\
	const type *__next;							\
	efa_ring_peek(ring, &__next);						\
})

/* Move the next entry, if there is one, to @copy. */
#define efa_ring_take(ring, copy) ({						\
	typeof(copy) __to = (copy);						\
	__efa_ring_take(ring, __to, sizeof(*__to), offsetof(typeof(*__to), flags)); \
})

#endif /* EFA_RING_H */
