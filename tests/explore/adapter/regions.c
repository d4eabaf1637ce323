// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fast-registration MRs, and the adapter's accesses through them. */

#include "adapter.h"
#include "check/check.h"

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct adapter *adapter = to_adapter(pd->device);
	struct srd_mr *mr;
	u32 lowest = 0;

	demand(max_pages <= MR_PAGES);
	fsleep(between(5, 50));
	if (adapter->dead)
		return ERR_PTR(-ENODEV);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr || now < adapter->short_until[RESOURCE_MR] ||
	    xa_alloc_cyclic(&adapter->mrs, &mr->ibmr.lkey, mr, XA_LIMIT(1, DMA_LKEY - 1), &lowest,
			    GFP_ATOMIC)) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	mr->ibmr.rkey = mr->ibmr.lkey;
	mr->key = mr->ibmr.lkey;
	return &mr->ibmr;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibmr->device);

	demand(!to_srd_mr(ibmr)->changing);
	adapter_command(adapter, spread(20, 2000));
	/* "Busy", as Amazon's driver passes it on. */
	if (to_srd_mr(ibmr)->valid && !xa_empty(&adapter->qps) &&
	    (now < adapter->mrs_busy_until || one_in(16)))
		return -EINVAL;

	kfree(xa_erase(&adapter->mrs, ibmr->lkey & MR_INDEX));
	return 0;
}

static int add_page(struct ib_mr *ibmr, u64 addr)
{
	struct srd_mr *mr = to_srd_mr(ibmr);

	demand(mr->count < MR_PAGES);
	mr->pages[mr->count++] = addr;
	return 0;
}

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct srd_mr *mr = to_srd_mr(ibmr);

	demand(!mr->valid && !mr->changing && ibmr->page_size == PAGE_SIZE);
	mr->count = 0;
	return ib_sg_to_pages(ibmr, sg, nents, offset, add_page);
}

const struct ib_device_ops srd_region_ops = {
	.alloc_mr = alloc_mr,
	.dereg_mr = dereg_mr,
	.map_mr_sg = map_mr_sg,
};

struct srd_mr *srd_mr_find(struct adapter *adapter, u32 key, u64 addr, u32 len, int access)
{
	struct srd_mr *mr = xa_load(&adapter->mrs, key & MR_INDEX);

	if (!mr || !mr->valid || mr->key != key || (mr->access & access) != access)
		return NULL;
	return addr - mr->iova <= mr->length && len <= mr->length - (addr - mr->iova) ? mr : NULL;
}

/* Cuts @len where the memory is no longer contiguous. */
void *srd_mr_extent(const struct srd_mr *mr, u64 addr, u32 *len)
{
	u64 offset = addr - ALIGN_DOWN(mr->iova, PAGE_SIZE);
	const u64 *page = &mr->pages[offset / PAGE_SIZE];
	u64 start = *page + offset % PAGE_SIZE;

	while (*page + PAGE_SIZE - start < *len && page[1] == *page + PAGE_SIZE)
		page++;
	*len = min_t(u64, *len, *page + PAGE_SIZE - start);
	return (void *)start;
}

/* @peer is the host whose request this is, or NULL for the local end of an operation. */
void srd_mr_load(const struct srd_mr *mr, u64 addr, void *to, u32 len, struct host *peer)
{
	for (u32 done = 0, part; (part = len - done); done += part) {
		void *mem = srd_mr_extent(mr, addr + done, &part);

		check_load(to_adapter(mr->ibmr.device)->host, mem, part, peer);
		memcpy(to + done, mem, part);
	}
}

void srd_mr_store(const struct srd_mr *mr, u64 addr, const void *from, u32 len, struct host *peer)
{
	for (u32 done = 0, part; (part = len - done); done += part) {
		void *mem = srd_mr_extent(mr, addr + done, &part);

		check_store(to_adapter(mr->ibmr.device)->host, mem, from + done, part, peer);
		memcpy(mem, from + done, part);
	}
}
