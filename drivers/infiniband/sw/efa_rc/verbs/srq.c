// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for shared receive queues. */

#include "user.h"

static int efa_rc_srq_init_user(struct efa_rc_srq *srq, const struct ib_srq_attr *attr,
				const struct efa_rc_domain *domain, struct ib_udata *udata)
{
	struct efa_rc_ring *ring = efa_rc_user_ring_create(srq->ibsrq.device, udata, attr->max_wr,
							   efa_rc_recv_stride(attr->max_sge));
	int err;

	if (IS_ERR(ring))
		return PTR_ERR(ring);

	srq->queue.ring = ring;
	err = efa_rc_srq_init(srq, attr, domain);
	if (err)
		efa_rc_user_ring_destroy(ring);
	return err;
}

static int efa_rc_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			     struct ib_udata *udata)
{
	struct efa_rc_domain domain = { &to_efa_rc_link(ibsrq->device)->keys, ibsrq->pd };
	const struct ib_srq_attr *attr = &init->attr;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!attr->max_wr || attr->max_wr > EFA_RC_MAX_SRQ_WR ||
	    attr->max_sge > ibsrq->device->attrs.max_srq_sge)
		return -EINVAL;
	if (udata)
		return efa_rc_srq_init_user(to_efa_rc_srq(ibsrq), attr, &domain, udata);

	guard(efa_rc_noio)();
	return efa_rc_srq_init(to_efa_rc_srq(ibsrq), attr, &domain);
}

static int efa_rc_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	efa_rc_srq_destroy(to_efa_rc_srq(ibsrq));
	efa_rc_user_ring_destroy(to_efa_rc_srq(ibsrq)->queue.ring);
	return 0;
}

/* Only an application's can be resized. If it shrinks, it keeps its memory. */
static int efa_rc_resize_srq(struct efa_rc_srq *srq, u32 max_wr, struct ib_udata *udata)
{
	int err;

	if (!srq->queue.ring || !max_wr || max_wr > EFA_RC_MAX_SRQ_WR)
		return -EINVAL;

	guard(mutex)(&srq->resize_lock);

	err = max_wr > srq->queue.ring->mask + 1 ? efa_rc_user_ring_move(srq, udata, max_wr) :
						   efa_rc_srq_reserve(srq, max_wr);
	if (!err)
		WRITE_ONCE(srq->max_wr, max_wr);
	return err;
}

static int efa_rc_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);
	u32 max_wr = mask & IB_SRQ_MAX_WR ? attr->max_wr : READ_ONCE(srq->max_wr);
	int err;

	if ((mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT)) ||
	    ((mask & IB_SRQ_LIMIT) && attr->srq_limit > max_wr))
		return -EINVAL;

	err = mask & IB_SRQ_MAX_WR ? efa_rc_resize_srq(srq, max_wr, udata) : 0;
	if (err || !(mask & IB_SRQ_LIMIT))
		return err;

	scoped_guard(spinlock_irqsave, &srq->queue.lock)
		WRITE_ONCE(srq->limit, attr->srq_limit);
	return 0;
}

static int efa_rc_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);

	*attr = (struct ib_srq_attr) {
		.max_wr = READ_ONCE(srq->max_wr),
		.max_sge = srq->queue.max_sge,
		.srq_limit = READ_ONCE(srq->limit),
	};
	return 0;
}

static int efa_rc_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);
	int err;

	/* For an application this is the doorbell. Its list could name any of our memory. */
	if (srq->queue.ring && wr) {
		*bad_wr = wr;
		return -EINVAL;
	}

	err = efa_rc_queue_post_recv(&srq->queue, wr, bad_wr);
	efa_rc_run_srq_waiters(srq);
	return err;
}

const struct ib_device_ops efa_rc_srq_ops = {
	.create_srq = efa_rc_create_srq,
	.destroy_srq = efa_rc_destroy_srq,
	.modify_srq = efa_rc_modify_srq,
	.query_srq = efa_rc_query_srq,
	.post_srq_recv = efa_rc_post_srq_recv,
	INIT_RDMA_OBJ_SIZE(ib_srq, efa_rc_srq, ibsrq),
};
