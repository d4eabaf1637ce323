// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>

#include "region.h"

static struct efa_rc_region *efa_rc_region_alloc(size_t pages, gfp_t gfp)
{
	struct efa_rc_region *region;

	region = kvzalloc(struct_size(region, pages, pages), gfp);
	if (!region)
		return NULL;

	region->live.pages = region->pages;
	spin_lock_init(&region->lock);
	spin_lock_init(&region->staging_lock);
	INIT_LIST_HEAD(&region->maps);
	init_waitqueue_head(&region->unmapped);
	kref_init(&region->kref);
	return region;
}

struct efa_rc_region *efa_rc_region_create(u32 max_pages)
{
	struct efa_rc_region *region = efa_rc_region_alloc(2 * max_pages, GFP_KERNEL);

	if (region) {
		region->max_pages = max_pages;
		region->staged.pages = region->pages + max_pages;
	}
	return region;
}

/* For an application, which is charged for it. Its pages are never staged. */
struct efa_rc_region *efa_rc_region_create_fixed(size_t pages)
{
	return efa_rc_region_alloc(pages, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
}

static void efa_rc_region_release(struct kref *kref)
{
	struct efa_rc_region *region = container_of(kref, struct efa_rc_region, kref);

	/* Only the users of a valid key look at this, and there is none. */
	kvfree(region->pi);
	kvfree_rcu(region, rcu);
}

void efa_rc_region_put(struct efa_rc_region *region)
{
	kref_put(&region->kref, efa_rc_region_release);
}

/*
 * On x86, memcpy() is a loop of moves unless the CPU has FSRM, which those before Ice Lake
 * lack. Within a page the compiler uses a string instruction, as it does in copy_to_iter().
 */
void efa_rc_copy_long(void *to, const void *from, u32 len)
{
	u32 part;

	for (; len; len -= part, to += part, from += part) {
		part = min_t(u32, len, SZ_4K);
		memcpy(to, from, part);
	}
}

/* Programs poll the end of a buffer, and memcpy() promises no order. @len is not 0. */
void efa_rc_region_place(const struct efa_rc_region *region, u64 offset, const void *from, u32 len)
{
	u32 last = IS_ALIGNED(region->live.first_offset + offset + len, sizeof(u64)) &&
		   len >= sizeof(u64) ? sizeof(u64) : 1;
	void *end = efa_rc_region_extent(region, offset + len - last, &last);
	u64 word;

	efa_rc_region_copy(region, offset, NULL, from, len - last);
	from += len - last;
	/* Pairs with the barrier that follows the program's poll. */
	smp_wmb();
	if (last == 1) {
		WRITE_ONCE(*(u8 *)end, *(const u8 *)from);
	} else {
		memcpy(&word, from, sizeof(word));
		WRITE_ONCE(*(u64 *)end, word);
	}
}
