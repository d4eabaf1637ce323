// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for completion queues. */

#include "user.h"

static int efa_rc_cq_init_ring(struct efa_rc_cq *cq, struct ib_udata *udata)
{
	struct efa_rc_ring *ring = efa_rc_user_ring_create(cq->ibcq.device, udata, cq->ibcq.cqe,
							   sizeof(struct efa_rc_cq_entry));

	if (IS_ERR(ring))
		return PTR_ERR(ring);

	cq->ring = ring;
	/* Few programs choose a vector, and they are not all to share one lane. */
	cq->vector = cq->vector ?: raw_smp_processor_id();
	return 0;
}

static int efa_rc_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			    struct efa_cq_args *args)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > EFA_RC_MAX_CQE)
		return -EINVAL;

	ibcq->cqe = attr->cqe;
	cq->vector = attr->comp_vector;
	efa_rc_cq_init(cq);
	return ibcq->uobject ? efa_rc_cq_init_ring(cq, &efa_cq_bundle(args)->driver_udata) : 0;
}

static int efa_rc_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	efa_rc_cq_destroy(to_efa_rc_cq(ibcq));
	efa_rc_user_ring_destroy(to_efa_rc_cq(ibcq)->ring);
	return 0;
}

static void efa_rc_drive(struct efa_rc_cq *cq)
{
	struct efa_rc_path *path;
	struct efa_rc_conn *conn;

	guard(rcu)();

	conn = READ_ONCE(cq->driven);
	path = conn ? efa_rc_channel_home(to_efa_rc_channel(conn)) : NULL;
	/* With interrupts off, the lane's own polls have to do. */
	if (path && !irqs_disabled())
		efa_rc_path_drive(path);
}

static void efa_rc_conn_uncork(struct efa_rc_conn *conn)
{
	efa_rc_channel_uncork(to_efa_rc_channel(conn));
}

/* The consumer has come back for more, so it has posted all its replies. */
static void efa_rc_cq_uncork(struct efa_rc_cq *cq)
{
	if (likely(list_empty(&cq->held)))
		return;

	/* Their queue pairs may be destroyed meanwhile. */
	guard(rcu)();
	efa_rc_cq_release(cq, efa_rc_conn_uncork);
}

static int efa_rc_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	int polled;

	if (READ_ONCE(cq->driven))
		efa_rc_drive(cq);

	polled = efa_rc_cq_poll(ibcq, budget, wc);
	efa_rc_cq_uncork(cq);
	return polled;
}

static int efa_rc_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	int missed;

	/* An application arms it through the ring, and this is its doorbell. */
	if (cq->ring) {
		efa_rc_cq_refill(cq);
		return 0;
	}

	missed = efa_rc_cq_arm(ibcq, flags);
	efa_rc_cq_uncork(cq);
	return missed;
}

const struct ib_device_ops efa_rc_cq_ops = {
	.create_cq = efa_rc_create_cq,
	.destroy_cq = efa_rc_destroy_cq,
	.modify_cq = efa_rc_cq_moderate,
	.poll_cq = efa_rc_poll_cq,
	.req_notify_cq = efa_rc_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, efa_rc_cq, ibcq),
};
