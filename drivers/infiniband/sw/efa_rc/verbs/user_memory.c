// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An application's MRs and windows. The memory stays pinned, and the kernel maps it itself. */

#include <linux/dma-buf.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "user.h"

#define EFA_RC_USER_ACCESS	(IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS | \
				 IB_ACCESS_MW_BIND | IB_ZERO_BASED | IB_ACCESS_FLUSH_GLOBAL)

struct efa_rc_user_mr {
	struct efa_rc_mr mr;
	/* One of the two. */
	struct ib_umem *umem;
	struct dma_buf *dmabuf;
	struct iosys_map dmabuf_map;
	bool writable;
};

/* The core frees this at once, and a key has to last for its readers. */
struct efa_rc_mw {
	struct ib_mw ibmw;
	struct efa_rc_mr *window;
};

static struct efa_rc_user_mr *to_efa_rc_user_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct efa_rc_user_mr, mr.ibmr);
}

static int efa_rc_check_user_mr(u64 length, u64 iova, int access)
{
	if (access & ~(EFA_RC_USER_ACCESS | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL))
		return -EOPNOTSUPP;
	if (!length || length > EFA_RC_MAX_USER_MR || iova + (length - 1) < iova)
		return -EINVAL;
	return 0;
}

/* Give the zeroed @mr a region with room for @pages, and a key that is not valid yet. */
static int efa_rc_user_key_init(struct efa_rc_mr *mr, struct ib_pd *ibpd, enum efa_rc_key_kind kind,
				size_t pages)
{
	struct efa_rc_domain domain = { &to_efa_rc_link(ibpd->device)->keys, ibpd };

	mr->key.kind = kind;
	mr->key.region = efa_rc_region_create_fixed(pages);
	if (!mr->key.region || efa_rc_key_add(&mr->key, &domain)) {
		kvfree(mr->key.region);
		return -ENOMEM;
	}

	mr->ibmr.lkey = FIELD_PREP(EFA_RC_KEY_INDEX, mr->key.index) | get_random_u8();
	mr->ibmr.rkey = mr->ibmr.lkey;
	return 0;
}

/* Return: an MR whose caller is to fill in the pages, or NULL. */
static struct efa_rc_user_mr *efa_rc_user_mr_alloc(struct ib_pd *ibpd, u64 start, u64 length)
{
	size_t pages = DIV_ROUND_UP(offset_in_page(start) + length, PAGE_SIZE);
	struct efa_rc_user_mr *user = kzalloc(sizeof(*user), efa_rc_gfp(true));
	struct efa_rc_layout *layout;

	if (!user || efa_rc_user_key_init(&user->mr, ibpd, EFA_RC_KEY_USER_MR, pages)) {
		kfree(user);
		return NULL;
	}

	layout = &user->mr.key.region->live;
	layout->length = length;
	layout->first_offset = offset_in_page(start);
	layout->page_shift = PAGE_SHIFT;
	return user;
}

static struct ib_mr *efa_rc_user_mr_open(struct efa_rc_user_mr *user, u64 iova, int access)
{
	struct efa_rc_mr *mr = &user->mr;

	guard(spinlock_bh)(&mr->key.region->lock);

	user->writable = ib_access_writable(access);
	mr->ibmr.iova = iova;
	mr->ibmr.length = mr->key.region->live.length;
	efa_rc_key_register(&mr->key, mr->ibmr.lkey, access & IB_ZERO_BASED ? 0 : iova,
			    access & EFA_RC_USER_ACCESS, 0, NULL);
	return &mr->ibmr;
}

static struct ib_mr *efa_rc_user_mr_pin(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					int access)
{
	int err = efa_rc_check_user_mr(length, iova, access);
	struct efa_rc_user_mr *user;
	struct sg_page_iter iter;
	struct ib_umem *umem;
	unsigned long *page;
	size_t count = 0;

	umem = err ? ERR_PTR(err) : ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	user = efa_rc_user_mr_alloc(ibpd, start, length);
	if (!user) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}

	user->umem = umem;
	page = user->mr.key.region->live.pages;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		page[count++] = (uintptr_t)page_address(sg_page_iter_page(&iter));
	return efa_rc_user_mr_open(user, iova, access);
}

static struct ib_mr *efa_rc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					int access, EFA_AFTER_DMAH(struct ib_udata *udata))
{
	int err = udata ? efa_rc_user_read_cmd(NULL, 0, udata) : -EOPNOTSUPP;

	return err ? ERR_PTR(err) : efa_rc_user_mr_pin(ibpd, start, length, iova, access);
}

/* Some kernels' udmabuf maps the first page of a huge one in place of each of its others. */
static bool efa_rc_vmap_is_sound(const void *start, size_t size)
{
	const void *at, *end = start + size;

	for (at = start; is_vmalloc_addr(start) && at < end; at += PAGE_SIZE) {
		struct page *page = vmalloc_to_page(at);

		if (PageHead(page) && (at + PAGE_SIZE >= end ||
				       vmalloc_to_page(at + PAGE_SIZE) != page + 1))
			return false;
	}
	return true;
}

/* It has to outlive its adapters, and short transfers are copied. So it is the CPU's alone. */
static int efa_rc_dmabuf_map(struct dma_buf *dmabuf, struct iosys_map *map)
{
	int err;

	/* A mapping pins nothing, and a GPU's driver moves pages from under it. */
	if (strcmp(dmabuf->exp_name, "udmabuf") || dma_buf_vmap_unlocked(dmabuf, map))
		return -EOPNOTSUPP;

	err = efa_rc_vmap_is_sound(map->vaddr, dmabuf->size) ?
	      dma_buf_begin_cpu_access(dmabuf, DMA_BIDIRECTIONAL) : -EOPNOTSUPP;
	if (err)
		dma_buf_vunmap_unlocked(dmabuf, map);
	return err;
}

static void efa_rc_dmabuf_unmap(struct dma_buf *dmabuf, struct iosys_map *map)
{
	dma_buf_end_cpu_access(dmabuf, DMA_BIDIRECTIONAL);
	dma_buf_vunmap_unlocked(dmabuf, map);
}

static struct efa_rc_user_mr *efa_rc_user_mr_import(struct ib_pd *ibpd, struct dma_buf *dmabuf,
						    u64 offset, u64 length, int access)
{
	struct efa_rc_user_mr *user;
	struct efa_rc_layout *layout;
	struct iosys_map map;
	unsigned long *page;
	u64 position;
	int err;

	if (offset > dmabuf->size || length > dmabuf->size - offset)
		return ERR_PTR(-EINVAL);
	if (ib_access_writable(access) && !(dmabuf->file->f_mode & FMODE_WRITE))
		return ERR_PTR(-EACCES);

	err = efa_rc_dmabuf_map(dmabuf, &map);
	if (err)
		return ERR_PTR(err);

	user = efa_rc_user_mr_alloc(ibpd, offset, length);
	if (!user) {
		efa_rc_dmabuf_unmap(dmabuf, &map);
		return ERR_PTR(-ENOMEM);
	}

	user->dmabuf = dmabuf;
	user->dmabuf_map = map;
	layout = &user->mr.key.region->live;
	layout->cpu_only = true;
	page = layout->pages;
	for (position = offset & PAGE_MASK; position < offset + length; position += PAGE_SIZE)
		*page++ = (uintptr_t)map.vaddr + position;
	return user;
}

static struct ib_mr *efa_rc_reg_user_mr_dmabuf(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova,
					       int fd, int access,
					       EFA_AFTER_DMAH(struct efa_dmabuf_args *args))
{
	int err = efa_rc_check_user_mr(length, iova, access);
	struct dma_buf *dmabuf = err ? ERR_PTR(err) : dma_buf_get(fd);
	struct efa_rc_user_mr *user;

	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);

	user = efa_rc_user_mr_import(ibpd, dmabuf, offset, length, access);
	if (IS_ERR(user)) {
		dma_buf_put(dmabuf);
		return ERR_CAST(user);
	}
	return efa_rc_user_mr_open(user, iova, access);
}

/* Return: false if it has a window. Otherwise it has lost @access, and can get none. */
static bool efa_rc_user_mr_restrict(struct efa_rc_key *key, int access)
{
	guard(spinlock_bh)(&key->region->lock);

	/* Pairs with the release in efa_rc_window_unbind(). */
	if (atomic_read_acquire(&key->windows))
		return false;

	key->access &= ~(access | IB_ACCESS_MW_BIND);
	return true;
}

int efa_rc_user_dereg_mr(struct ib_mr *ibmr)
{
	struct efa_rc_user_mr *user = to_efa_rc_user_mr(ibmr);

	if (!efa_rc_user_mr_restrict(&user->mr.key, 0))
		return -EBUSY;

	efa_rc_key_retire(&user->mr.key);
	efa_rc_recall(user->mr.key.region);
	ib_umem_release(user->umem);
	if (user->dmabuf) {
		efa_rc_dmabuf_unmap(user->dmabuf, &user->dmabuf_map);
		dma_buf_put(user->dmabuf);
	}

	BUILD_BUG_ON(offsetof(struct efa_rc_user_mr, mr));
	efa_rc_mr_free(&user->mr);
	return 0;
}

/* Other pages, or pages that become writable, take a new MR. The core then frees this one. */
static struct ib_mr *efa_rc_user_mr_replace(struct efa_rc_user_mr *user, struct ib_pd *ibpd,
					    u64 start, u64 length, u64 iova, int access)
{
	struct ib_mr *other = efa_rc_user_mr_pin(ibpd, start, length, iova, access);

	if (IS_ERR(other) || efa_rc_user_mr_restrict(&user->mr.key, 0))
		return other;

	efa_rc_user_dereg_mr(other);
	return ERR_PTR(-EBUSY);
}

static struct ib_mr *efa_rc_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					  u64 iova, int access, struct ib_pd *ibpd,
					  struct ib_udata *udata)
{
	struct efa_rc_user_mr *user = to_efa_rc_user_mr(ibmr);
	struct efa_rc_key *key = &user->mr.key;
	int err;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = key->access;
	if (flags & IB_MR_REREG_TRANS)
		return efa_rc_user_mr_replace(user, ibpd, start, length, iova, access);

	err = efa_rc_check_user_mr(ibmr->length, ibmr->iova, access);
	if (err)
		return ERR_PTR(err);
	if (ib_access_writable(access) && !user->writable)
		return user->umem ? efa_rc_user_mr_replace(user, ibpd, user->umem->address,
							   ibmr->length, ibmr->iova, access) :
				    ERR_PTR(-EOPNOTSUPP);
	if (!efa_rc_user_mr_restrict(key, ~access))
		return ERR_PTR(-EBUSY);

	/* Whoever has found the key through its old PD is done after this. */
	if (flags & IB_MR_REREG_PD) {
		WRITE_ONCE(key->domain.pd, ibpd);
		synchronize_rcu();
	}
	efa_rc_recall(key->region);

	guard(spinlock_bh)(&key->region->lock);
	efa_rc_key_register(key, ibmr->lkey, access & IB_ZERO_BASED ? 0 : ibmr->iova,
			    access & EFA_RC_USER_ACCESS, 0, NULL);
	return NULL;
}

static int efa_rc_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct efa_rc_mr *window = kzalloc(sizeof(*window), efa_rc_gfp(true));
	bool first = ibmw->type == IB_MW_TYPE_1;

	if (!window || efa_rc_user_key_init(window, ibmw->pd,
					    first ? EFA_RC_KEY_WINDOW_1 : EFA_RC_KEY_WINDOW_2, 0)) {
		kfree(window);
		return -ENOMEM;
	}

	container_of(ibmw, struct efa_rc_mw, ibmw)->window = window;
	ibmw->rkey = window->ibmr.rkey;
	return 0;
}

static int efa_rc_dealloc_mw(struct ib_mw *ibmw)
{
	struct efa_rc_mr *window = container_of(ibmw, struct efa_rc_mw, ibmw)->window;

	efa_rc_key_retire(&window->key);
	efa_rc_recall(window->key.region);
	scoped_guard(spinlock_bh, &window->key.region->lock)
		efa_rc_window_unbind(&window->key);
	efa_rc_mr_free(window);
	return 0;
}

const struct ib_device_ops efa_rc_user_memory_ops = {
	.reg_user_mr = efa_rc_reg_user_mr,
	.reg_user_mr_dmabuf = efa_rc_reg_user_mr_dmabuf,
	.rereg_user_mr = efa_rc_rereg_user_mr,
	.alloc_mw = efa_rc_alloc_mw,
	.dealloc_mw = efa_rc_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, efa_rc_mw, ibmw),
};

/* As MODULE_IMPORT_NS(), whose argument became a string in Linux 6.13. */
MODULE_INFO(import_ns, "DMA_BUF");
