// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/log2.h>
#include <linux/slab.h>

#include "mr.h"

struct efa_rc_mr *efa_rc_mr_create(const struct efa_rc_domain *domain, u32 max_pages)
{
	struct efa_rc_mr *mr;

	if (!max_pages || max_pages > EFA_RC_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->key.region = efa_rc_region_create(max_pages);
	if (!mr->key.region || efa_rc_key_add(&mr->key, domain)) {
		kvfree(mr->key.region);
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	mr->ibmr.lkey = FIELD_PREP(EFA_RC_KEY_INDEX, mr->key.index);
	mr->ibmr.rkey = mr->ibmr.lkey;
	return mr;
}

/* Its key has been retired. */
void efa_rc_mr_free(struct efa_rc_mr *mr)
{
	efa_rc_region_put(mr->key.region);
	kvfree_rcu(mr, rcu);
}

static int efa_rc_mr_stage_page(struct ib_mr *ibmr, u64 addr)
{
	struct efa_rc_region *region = to_efa_rc_mr(ibmr)->key.region;

	if (region->staged.count == region->max_pages)
		return -ENOMEM;

	region->staged.pages[region->staged.count++] = addr;
	return 0;
}

/*
 * For the usual list, which has only whole pages. ib_sg_to_pages() makes an indirect call
 * for each, and sg_next() is a call in older kernels: over a thousand instructions in a large I/O.
 */
static bool efa_rc_mr_stage_whole_pages(struct efa_rc_mr *mr, struct scatterlist *sg, int nents)
{
	struct efa_rc_region *region = mr->key.region;
	/* What is left when each entry has one page. */
	long spare = (long)region->max_pages - nents;
	unsigned long *page = region->staged.pages, all_bits = 0;
	u32 page_size = mr->ibmr.page_size;

	if (nents <= 0 || spare < 0)
		return false;

	for (; nents; nents--, sg++) {
		unsigned long addr;
		u32 len;

		if (unlikely(sg_is_chain(sg)))
			sg = sg_chain_ptr(sg);
		addr = sg_dma_address(sg);
		all_bits |= addr;
		for (len = sg_dma_len(sg); unlikely(len != page_size); len -= page_size) {
			if (len < page_size || !spare--)
				return false;
			*page++ = addr;
			addr += page_size;
		}
		*page++ = addr;
	}

	mr->ibmr.iova = 0;
	mr->ibmr.length = (u64)(page - region->staged.pages) * page_size;
	return IS_ALIGNED(all_bits, page_size);
}

/* Note the pages for the next registration, and leave the current one alone. */
int efa_rc_mr_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset)
{
	struct efa_rc_region *region = mr->key.region;
	/* RTRS ignores page_size_cap. An integrity MR has room only for small pages' blocks. */
	u32 max_page_size = region->pi ? PAGE_SIZE : SZ_1G;
	struct ib_mr *ibmr = &mr->ibmr;
	int mapped;

	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < SZ_4K ||
	    ibmr->page_size > max_page_size)
		return -EINVAL;

	guard(spinlock_irqsave)(&region->staging_lock);

	region->staged.count = 0;
	if (!(sg_offset && *sg_offset) && efa_rc_mr_stage_whole_pages(mr, sg, nents))
		mapped = nents;
	else
		mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, efa_rc_mr_stage_page);
	if (ibmr->length > EFA_RC_MAX_MR_PAGES * PAGE_SIZE)
		mapped = -EINVAL;

	/* Consumers send the iova to the peer, so it must not be a kernel address. */
	ibmr->iova &= ibmr->page_size - 1;
	region->staged.first_offset = ibmr->iova;
	region->staged.page_shift = ilog2(ibmr->page_size);
	region->staged.length = mapped < 0 ? 0 : ibmr->length;
	region->restaged = true;
	return mapped;
}
