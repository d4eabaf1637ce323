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
 * For the usual list, which has only whole pages. ib_sg_to_pages() makes an
 * indirect call for each page, and costs a large I/O over a thousand instructions.
 */
static bool efa_rc_mr_stage_whole_pages(struct efa_rc_mr *mr, struct scatterlist *list, int nents)
{
	struct efa_rc_region *region = mr->key.region;
	unsigned long *page = region->staged.pages, *end = page + region->max_pages;
	u64 page_size = mr->ibmr.page_size;
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, nents, i) {
		u64 addr = sg_dma_address(sg), len = sg_dma_len(sg);

		if (unlikely(!IS_ALIGNED(addr, page_size)))
			return false;
		for (; unlikely(len > page_size) && page != end; len -= page_size) {
			*page++ = addr;
			addr += page_size;
		}
		if (unlikely(len != page_size || page == end))
			return false;
		*page++ = addr;
	}

	mr->ibmr.iova = 0;
	mr->ibmr.length = (page - region->staged.pages) * page_size;
	return mr->ibmr.length;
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
