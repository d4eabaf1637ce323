/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A region is a consumer's pages, and the maps that have been lent from them.
 * It gives no one a right to them: that takes a key.
 */
#ifndef EFA_RC_REGION_H
#define EFA_RC_REGION_H

#include <linux/kref.h>
#include <linux/sizes.h>
#include <linux/wait.h>
#include <rdma/ib_verbs.h>
#include <efa_compat.h>

struct efa_rc_layout {
	unsigned long *pages;
	u64 length;
	u32 count;
	u32 first_offset;
	u8 page_shift;
	/* The addresses are not the linear map's, so no adapter is lent them. */
	bool cpu_only;
};

/**
 * struct efa_rc_region - a consumer's pages
 * @max_pages: the capacity of each layout. An application's region has only @live.
 * @pi: the rest of an integrity MR's region, or NULL
 * @lock: guards the four fields below and the region's keys. It is held across
 *	each copy, so that an invalidation waits for copies through any queue pair.
 *	It nests inside a connection's lock, and is not for interrupt handlers.
 * @live: the pages of the current registration. They change under both locks.
 * @maps: the adapter's current ways into it
 * @recalls: while there are any, the adapter gets no new access to it
 * @unmapped: is woken when a map leaves during a recall
 * @staging_lock: guards the two fields below. Consumers map an MR in any
 *	context, so it turns interrupts off. It nests inside @lock.
 * @staged: the pages for the next registration; iSER maps them while the last is valid
 * @restaged: @staged is newer than @live
 * @kref: held by its key, and while a connection waits for a recall
 * @rcu: look-ups take no reference
 * @pages: storage for both layouts
 */
struct efa_rc_region {
	u32 max_pages;
	struct efa_rc_pi *pi;

	spinlock_t lock;	/* see above */
	struct efa_rc_layout live;
	struct list_head maps;
	u32 recalls;
	wait_queue_head_t unmapped;

	spinlock_t staging_lock;	/* see above */
	struct efa_rc_layout staged;
	bool restaged;

	struct kref kref;
	struct rcu_head rcu;
	unsigned long pages[];
};

void efa_rc_copy_long(void *to, const void *from, u32 len);

/* For every payload. */
static __always_inline void efa_rc_copy(void *to, const void *from, u32 len)
{
	if (len >= SZ_1K) {
		efa_rc_copy_long(to, from, len);
		return;
	}

	/* Or this too would be a string instruction, which is slow to start. */
	OPTIMIZER_HIDE_VAR(len);
	memcpy(to, from, len);
}

struct efa_rc_region *efa_rc_region_create(u32 max_pages);
struct efa_rc_region *efa_rc_region_create_fixed(size_t pages);
void efa_rc_region_put(struct efa_rc_region *region);

/* Under its lock, for a range that a key allows. */
void efa_rc_region_place(const struct efa_rc_region *region, u64 offset, const void *from, u32 len);

/* Likewise. Return: the memory at @offset. Cuts @len where that is no longer contiguous. */
static inline void *efa_rc_region_extent(const struct efa_rc_region *region, u64 offset, u32 *len)
{
	const struct efa_rc_layout *layout = &region->live;
	u64 position = offset + layout->first_offset;
	const unsigned long *page = layout->pages + (position >> layout->page_shift);
	unsigned long page_size = 1UL << layout->page_shift;
	unsigned long start = *page + (position & (page_size - 1));
	unsigned long end = *page + page_size;

	while (end - start < *len && *++page == end)
		end += page_size;

	*len = min_t(unsigned long, *len, end - start);
	return ib_virt_dma_to_ptr(start);
}

/* Likewise. Copy out of the pages to @to or, if that is NULL, into them from @from. */
static __always_inline void efa_rc_region_copy(const struct efa_rc_region *region, u64 offset,
					       void *to, const void *from, u32 len)
{
	u32 done, part;

	for (done = 0; done < len; done += part) {
		void *mem;

		part = len - done;
		mem = efa_rc_region_extent(region, offset + done, &part);
		if (to)
			efa_rc_copy(to + done, mem, part);
		else
			efa_rc_copy(mem, from + done, part);
	}
}

#endif /* EFA_RC_REGION_H */
