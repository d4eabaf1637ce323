// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/log2.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "integrity.h"

void efa_rc_keys_init(struct efa_rc_keys *keys)
{
	xa_init_flags(&keys->mrs, XA_FLAGS_ALLOC1);
	keys->next_index = 0;
	init_waitqueue_head(&keys->unmapped);
	spin_lock_init(&keys->owners_lock);
}

void efa_rc_keys_destroy(struct efa_rc_keys *keys)
{
	WARN_ON(!xa_empty(&keys->mrs));
	xa_destroy(&keys->mrs);
}

struct efa_rc_mr *efa_rc_mr_create(const struct efa_rc_domain *domain, u32 max_pages)
{
	struct efa_rc_keys *keys = domain->keys;
	struct efa_rc_mr *mr;
	int err;

	if (!max_pages || max_pages > EFA_RC_MAX_MR_PAGES)
		return ERR_PTR(-EINVAL);

	/* Only the head needs clearing: a layout's count bounds what is read. */
	mr = kvmalloc(struct_size(mr, pages, 2 * max_pages), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	memset(mr, 0, sizeof(*mr));
	mr->domain = *domain;
	mr->max_pages = max_pages;
	mr->live.pages = mr->pages;
	mr->staged.pages = mr->pages + max_pages;
	spin_lock_init(&mr->lock);
	INIT_LIST_HEAD(&mr->maps);
	INIT_LIST_HEAD(&mr->owner_node);
	kref_init(&mr->kref);

	/* Cyclic, so that a freed MR's keys stay dead for as long as can be. */
	err = xa_alloc_cyclic(&keys->mrs, &mr->index, mr, XA_LIMIT(1, FIELD_MAX(EFA_RC_KEY_INDEX)),
			      &keys->next_index, GFP_KERNEL);
	if (err < 0) {
		kvfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	mr->ibmr.lkey = FIELD_PREP(EFA_RC_KEY_INDEX, mr->index);
	mr->ibmr.rkey = mr->ibmr.lkey;
	return mr;
}

static void efa_rc_mr_set_owner(struct efa_rc_mr *mr, struct list_head *owner)
{
	lockdep_assert_held(&mr->lock);

	spin_lock(&mr->domain.keys->owners_lock);
	mr->owner = owner;
	list_del_init(&mr->owner_node);
	if (owner)
		list_add(&mr->owner_node, owner);
	spin_unlock(&mr->domain.keys->owners_lock);
}

/* End the CPU's access for good. The adapter's ends when @mr->maps is empty. */
void efa_rc_mr_retire(struct efa_rc_mr *mr)
{
	xa_erase(&mr->domain.keys->mrs, mr->index);

	spin_lock_irq(&mr->lock);
	mr->valid = false;
	mr->retired = true;
	efa_rc_mr_set_owner(mr, NULL);
	spin_unlock_irq(&mr->lock);
}

static void efa_rc_mr_release(struct kref *kref)
{
	struct efa_rc_mr *mr = container_of(kref, struct efa_rc_mr, kref);

	/* Only the users of a valid MR look at this, and it has been retired. */
	kvfree(mr->pi);
	kvfree_rcu(mr, rcu);
}

void efa_rc_mr_put(struct efa_rc_mr *mr)
{
	kref_put(&mr->kref, efa_rc_mr_release);
}

static int efa_rc_mr_stage_page(struct ib_mr *ibmr, u64 addr)
{
	struct efa_rc_mr *mr = to_efa_rc_mr(ibmr);

	if (mr->staged.count == mr->max_pages)
		return -ENOMEM;

	mr->staged.pages[mr->staged.count++] = addr;
	return 0;
}

/* A cheaper ib_sg_to_pages(), for the usual list in which each entry is one whole page. */
static bool efa_rc_mr_stage_whole_pages(struct efa_rc_mr *mr, struct scatterlist *list, int nents)
{
	u32 page_size = mr->ibmr.page_size;
	struct scatterlist *sg;
	int i;

	if (nents <= 0 || nents > mr->max_pages)
		return false;

	for_each_sg(list, sg, nents, i) {
		if (sg_dma_len(sg) != page_size || !IS_ALIGNED(sg_dma_address(sg), page_size))
			return false;
		mr->staged.pages[i] = sg_dma_address(sg);
	}

	mr->staged.count = nents;
	mr->ibmr.iova = 0;
	mr->ibmr.length = (u64)nents * page_size;
	return true;
}

/* Note the pages for the next registration, and leave the current one alone. */
int efa_rc_mr_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset)
{
	/* RTRS ignores page_size_cap. An integrity MR has room only for small pages' blocks. */
	u32 max_page_size = mr->pi ? PAGE_SIZE : SZ_1G;
	struct ib_mr *ibmr = &mr->ibmr;
	unsigned long flags;
	int mapped;

	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < SZ_4K ||
	    ibmr->page_size > max_page_size)
		return -EINVAL;

	spin_lock_irqsave(&mr->lock, flags);
	mr->staged.count = 0;
	if (!sg_offset && efa_rc_mr_stage_whole_pages(mr, sg, nents))
		mapped = nents;
	else
		mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, efa_rc_mr_stage_page);
	if (ibmr->length > EFA_RC_MAX_MR_PAGES * PAGE_SIZE)
		mapped = -EINVAL;

	/* Consumers send the iova to the peer, so it must not be a kernel address. */
	ibmr->iova &= ibmr->page_size - 1;
	mr->staged.first_offset = ibmr->iova;
	mr->staged.page_shift = ilog2(ibmr->page_size);
	mr->staged.length = mapped < 0 ? 0 : ibmr->length;
	mr->restaged = true;
	spin_unlock_irqrestore(&mr->lock, flags);

	return mapped;
}

/* The result lasts while interrupts are off, which holds back RCU. */
struct efa_rc_mr *efa_rc_mr_find(const struct efa_rc_domain *domain, u32 key)
{
	struct efa_rc_mr *mr = xa_load(&domain->keys->mrs, efa_rc_key_index(key));

	return mr && mr->domain.pd == domain->pd ? mr : NULL;
}

/* @owner is the registering connection's list. Consumers seldom move an MR to another. */
void efa_rc_mr_register(struct efa_rc_mr *mr, u32 key, u64 iova, int access, u64 host,
			struct list_head *owner)
{
	lockdep_assert_held(&mr->lock);

	if (unlikely(mr->owner != owner))
		efa_rc_mr_set_owner(mr, owner);
	if (mr->restaged)
		swap(mr->live, mr->staged);
	mr->length = mr->live.length;
	if (mr->pi)
		efa_rc_pi_register(mr);
	mr->restaged = false;
	mr->key = key;
	mr->iova = iova;
	mr->access = access;
	mr->host = host;
	mr->valid = true;
}

static struct efa_rc_mr *efa_rc_first_owned(struct efa_rc_keys *keys, struct list_head *owner)
{
	struct efa_rc_mr *mr;

	spin_lock(&keys->owners_lock);
	mr = list_first_entry_or_null(owner, struct efa_rc_mr, owner_node);
	spin_unlock(&keys->owners_lock);
	return mr;
}

/* Close a failed connection's registrations to the peers of every other. */
void efa_rc_keys_disown(struct efa_rc_keys *keys, struct list_head *owner)
{
	struct efa_rc_mr *mr;

	while ((mr = efa_rc_first_owned(keys, owner))) {
		spin_lock(&mr->lock);
		if (mr->owner == owner) {
			mr->access &= ~EFA_RC_REMOTE_ACCESS;
			efa_rc_mr_set_owner(mr, NULL);
		}
		spin_unlock(&mr->lock);
	}
}

bool efa_rc_mr_allows(const struct efa_rc_mr *mr, const struct efa_rc_domain *domain, u32 key,
		      u64 addr, u32 len, int access)
{
	/* An address below the region wraps to an offset beyond it. */
	u64 offset = addr - mr->iova;

	lockdep_assert_held(&mr->lock);

	if ((access & EFA_RC_REMOTE_ACCESS) && mr->host != domain->host)
		return false;
	return mr->valid && mr->key == key && (mr->access & access) == access &&
	       offset <= mr->length && len <= mr->length - offset;
}

/* The memory behind an allowed @addr. Cuts @len where that is no longer contiguous. */
void *efa_rc_mr_extent(const struct efa_rc_mr *mr, u64 addr, u32 *len)
{
	const struct efa_rc_layout *layout = &mr->live;
	u32 offset = addr - mr->iova + layout->first_offset;
	const unsigned long *page = layout->pages + (offset >> layout->page_shift);
	unsigned long page_size = 1UL << layout->page_shift;
	unsigned long start = *page + (offset & (page_size - 1));
	unsigned long end = *page + page_size;

	while (end - start < *len && *++page == end)
		end += page_size;

	*len = min_t(unsigned long, *len, end - start);
	return efa_rc_dma_to_cpu(start);
}

/* Copy out of the pages to @to or, if that is NULL, into them from @from. */
static __always_inline void efa_rc_mr_copy(const struct efa_rc_mr *mr, u64 addr, void *to,
					   const void *from, u32 len)
{
	u32 done, part;

	for (done = 0; done < len; done += part) {
		void *mem;

		part = len - done;
		mem = efa_rc_mr_extent(mr, addr + done, &part);
		if (to)
			memcpy(to + done, mem, part);
		else
			memcpy(mem, from + done, part);
	}
}

void efa_rc_mr_read(const struct efa_rc_mr *mr, u64 addr, void *to, u32 len)
{
	efa_rc_mr_copy(mr, addr, to, NULL, len);
}

void efa_rc_mr_write(const struct efa_rc_mr *mr, u64 addr, const void *from, u32 len)
{
	efa_rc_mr_copy(mr, addr, NULL, from, len);
}

bool efa_rc_key_allows(const struct efa_rc_domain *domain, u32 key, u64 addr, u32 len, int access)
{
	struct efa_rc_mr *mr = efa_rc_mr_find(domain, key);
	bool allowed;

	if (!mr)
		return false;

	spin_lock(&mr->lock);
	allowed = efa_rc_mr_allows(mr, domain, key, addr, len, access);
	spin_unlock(&mr->lock);
	return allowed;
}

/* As efa_rc_mr_copy(), if the key allows it. */
static __always_inline int efa_rc_key_copy(const struct efa_rc_domain *domain, u32 key, u64 addr,
					   void *to, const void *from, u32 len, int access)
{
	struct efa_rc_mr *mr;
	int err = 0;

	/* The verbs check no key for an empty access. */
	if (!len)
		return 0;

	mr = efa_rc_mr_find(domain, key);
	if (!mr)
		return -EACCES;

	spin_lock(&mr->lock);
	if (!efa_rc_mr_allows(mr, domain, key, addr, len, access))
		err = -EACCES;
	else if (likely(!mr->pi))
		efa_rc_mr_copy(mr, addr, to, from, len);
	else if (to)
		efa_rc_pi_read(mr, addr - mr->iova, to, len);
	else
		efa_rc_pi_write(mr, addr - mr->iova, from, len);
	spin_unlock(&mr->lock);
	return err;
}

int efa_rc_key_read(const struct efa_rc_domain *domain, u32 key, u64 addr, void *to, u32 len,
		    int access)
{
	return efa_rc_key_copy(domain, key, addr, to, NULL, len, access);
}

int efa_rc_key_write(const struct efa_rc_domain *domain, u32 key, u64 addr, const void *from,
		     u32 len, int access)
{
	return efa_rc_key_copy(domain, key, addr, NULL, from, len, access);
}

/**
 * efa_rc_key_atomic() - change a word, atomically even for this host's CPUs
 * @domain: the keys
 * @key: the key
 * @addr: the word
 * @compare: swap if the word has this value; or NULL to add
 * @value: what to store or add; gets the word's old value
 *
 * Return: 0, -EACCES, or -EINVAL if @addr, or the memory behind it, is not aligned.
 */
int efa_rc_key_atomic(const struct efa_rc_domain *domain, u32 key, u64 addr, const u64 *compare,
		      u64 *value)
{
	struct efa_rc_mr *mr = efa_rc_mr_find(domain, key);
	u32 len = sizeof(*value);
	atomic64_t *word;
	int err = 0;

	if (!IS_ALIGNED(addr, len))
		return -EINVAL;
	if (!mr)
		return -EACCES;

	spin_lock(&mr->lock);
	if (mr->pi || !efa_rc_mr_allows(mr, domain, key, addr, len, IB_ACCESS_REMOTE_ATOMIC)) {
		err = -EACCES;
		goto unlock;
	}

	word = efa_rc_mr_extent(mr, addr, &len);
	if (!IS_ALIGNED((uintptr_t)word, sizeof(*word)))
		err = -EINVAL;
	else if (compare)
		*value = atomic64_cmpxchg(word, *compare, *value);
	else
		*value = atomic64_fetch_add(*value, word);
unlock:
	spin_unlock(&mr->lock);
	return err;
}

/* As efa_rc_key_copy(), over a list that the caller knows to be long enough. */
static __always_inline int efa_rc_sge_copy(const struct efa_rc_domain *domain,
					   const struct ib_sge *sge, u32 offset, void *to,
					   const void *from, u32 len)
{
	u32 done, part;
	int err = 0;

	for (done = 0; !err && done < len; done += part, offset += part) {
		u64 addr;

		for (; offset >= sge->length; sge++)
			offset -= sge->length;

		addr = sge->addr + offset;
		part = min(len - done, sge->length - offset);
		if (sge->lkey == EFA_RC_DMA_LKEY && to)
			memcpy(to + done, efa_rc_dma_to_cpu(addr), part);
		else if (sge->lkey == EFA_RC_DMA_LKEY)
			memcpy(efa_rc_dma_to_cpu(addr), from + done, part);
		else if (to)
			err = efa_rc_key_read(domain, sge->lkey, addr, to + done, part, 0);
		else
			err = efa_rc_key_write(domain, sge->lkey, addr, from + done, part,
					       IB_ACCESS_LOCAL_WRITE);
	}
	return err;
}

int efa_rc_sge_read(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		    void *to, u32 len)
{
	return efa_rc_sge_copy(domain, sge, offset, to, NULL, len);
}

int efa_rc_sge_write(const struct efa_rc_domain *domain, const struct ib_sge *sge, u32 offset,
		     const void *from, u32 len)
{
	return efa_rc_sge_copy(domain, sge, offset, NULL, from, len);
}
