// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The memory of an application's rings. It is pinned as an MR's is, and so counts
 * against RLIMIT_MEMLOCK. That also bounds the work queues behind them.
 */

#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "user.h"

#define EFA_RC_MAX_STRIDE	SZ_8K

/* A longer command is one of a later provider, and is taken if the rest is zero. */
int efa_rc_user_read_cmd(void *cmd, size_t size, struct ib_udata *udata)
{
	if (udata->inlen < size)
		return -EINVAL;
	if (udata->inlen > size && !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return -EOPNOTSUPP;
	return size ? ib_copy_from_udata(cmd, udata, size) : 0;
}

static void *efa_rc_umem_vmap(struct ib_umem *umem)
{
	struct page **pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*pages),
					     efa_rc_gfp(true));
	struct sg_page_iter iter;
	size_t count = 0;
	void *mem;

	if (!pages)
		return NULL;

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		pages[count++] = sg_page_iter_page(&iter);
	mem = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return mem;
}

/* It has to hold @entries of @stride. @user is zeroed, and stays so after an error. */
int efa_rc_user_ring_pin(struct efa_rc_user_ring *user, struct ib_device *ibdev,
			 const struct efa_rc_ring_place *place, u32 entries, u32 stride)
{
	size_t size = sizeof(struct efa_rc_ring_header) + (size_t)place->entries * place->stride;
	struct ib_umem *umem;

	if (!PAGE_ALIGNED(place->addr) || place->entries != roundup_pow_of_two(entries ?: 1) ||
	    place->stride < stride || place->stride > EFA_RC_MAX_STRIDE ||
	    !IS_ALIGNED(place->stride, sizeof(u64)))
		return -EINVAL;

	umem = ib_umem_get_va(ibdev, place->addr, size, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	user->ring.header = efa_rc_umem_vmap(umem);
	if (!user->ring.header) {
		ib_umem_release(umem);
		return -ENOMEM;
	}

	user->umem = umem;
	user->ring.mask = place->entries - 1;
	user->ring.stride = place->stride;
	return 0;
}

/* It may never have been pinned. */
void efa_rc_user_ring_unpin(struct efa_rc_user_ring *user)
{
	vunmap(user->ring.header);
	ib_umem_release(user->umem);
}

static int efa_rc_user_ring_pin_cmd(struct efa_rc_user_ring *user, struct ib_device *ibdev,
				    struct ib_udata *udata, u32 entries, u32 stride)
{
	struct efa_rc_ring_cmd cmd;

	return efa_rc_user_read_cmd(&cmd, sizeof(cmd), udata) ?:
	       efa_rc_user_ring_pin(user, ibdev, &cmd.ring, entries, stride);
}

/* For a CQ or an SRQ. */
struct efa_rc_ring *efa_rc_user_ring_create(struct ib_device *ibdev, struct ib_udata *udata,
					    u32 entries, u32 stride)
{
	struct efa_rc_user_ring *user = kzalloc(sizeof(*user), efa_rc_gfp(true));
	int err = user ? efa_rc_user_ring_pin_cmd(user, ibdev, udata, entries, stride) : -ENOMEM;

	if (err) {
		kfree(user);
		return ERR_PTR(err);
	}
	return &user->ring;
}

/* @ring may be NULL. */
void efa_rc_user_ring_destroy(struct efa_rc_ring *ring)
{
	if (ring) {
		efa_rc_user_ring_unpin(container_of(ring, struct efa_rc_user_ring, ring));
		kfree(container_of(ring, struct efa_rc_user_ring, ring));
	}
}

/* Go on in another ring, to which the application has copied its count and its entries. */
int efa_rc_user_ring_move(struct efa_rc_srq *srq, struct ib_udata *udata, u32 entries)
{
	struct efa_rc_queue *queue = &srq->queue;
	struct efa_rc_user_ring *user = container_of(queue->ring, struct efa_rc_user_ring, ring);
	struct efa_rc_user_ring other = {};
	int err;

	/* ORDER: it is the pin that bounds the queue. */
	err = efa_rc_user_ring_pin_cmd(&other, srq->ibsrq.device, udata, entries,
				       efa_rc_recv_stride(queue->max_sge)) ?:
	      efa_rc_srq_reserve(srq, entries);
	if (err) {
		efa_rc_user_ring_unpin(&other);
		return err;
	}

	scoped_guard(spinlock_irqsave, &queue->lock) {
		swap(user->umem, other.umem);
		swap(user->ring.header, other.ring.header);
		user->ring.mask = other.ring.mask;
		user->ring.stride = other.ring.stride;
		WRITE_ONCE(user->ring.header->kernel_count, user->ring.retired);
		WRITE_ONCE(user->ring.header->doorbell, user->ring.doorbell);
	}
	efa_rc_user_ring_unpin(&other);
	return 0;
}
