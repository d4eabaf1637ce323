// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for shared receive queues. */

#include "link.h"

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

	guard(efa_rc_noio)();
	return efa_rc_srq_init(to_efa_rc_srq(ibsrq), attr, &domain);
}

static int efa_rc_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	efa_rc_srq_destroy(to_efa_rc_srq(ibsrq));
	return 0;
}

/* It cannot be resized. */
static int efa_rc_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);

	if (!mask)
		return 0;
	if (mask != IB_SRQ_LIMIT || attr->srq_limit > srq->max_wr)
		return -EINVAL;

	scoped_guard(spinlock_irqsave, &srq->queue.lock)
		WRITE_ONCE(srq->limit, attr->srq_limit);
	return 0;
}

static int efa_rc_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);

	*attr = (struct ib_srq_attr) {
		.max_wr = srq->max_wr,
		.max_sge = srq->queue.max_sge,
		.srq_limit = READ_ONCE(srq->limit),
	};
	return 0;
}

static int efa_rc_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	struct efa_rc_srq *srq = to_efa_rc_srq(ibsrq);
	int err = efa_rc_queue_post_recv(&srq->queue, wr, bad_wr);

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
