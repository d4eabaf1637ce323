// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>

#include "region.h"

struct efa_rc_region *efa_rc_region_create(u32 max_pages)
{
	struct efa_rc_region *region;

	region = kvzalloc(struct_size(region, pages, 2 * max_pages), GFP_KERNEL);
	if (!region)
		return NULL;

	region->max_pages = max_pages;
	region->live.pages = region->pages;
	region->staged.pages = region->pages + max_pages;
	spin_lock_init(&region->lock);
	spin_lock_init(&region->staging_lock);
	INIT_LIST_HEAD(&region->maps);
	init_waitqueue_head(&region->unmapped);
	kref_init(&region->kref);
	return region;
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

/* Copy out of the pages to @to or, if that is NULL, into them from @from. */
void efa_rc_region_copy(const struct efa_rc_region *region, u64 offset, void *to, const void *from,
			u32 len)
{
	u32 done, part;

	for (done = 0; done < len; done += part) {
		void *mem;

		part = len - done;
		mem = efa_rc_region_extent(region, offset + done, &part);
		if (to)
			memcpy(to + done, mem, part);
		else
			memcpy(mem, from + done, part);
	}
}
