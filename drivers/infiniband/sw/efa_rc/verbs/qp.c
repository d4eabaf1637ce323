// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for queue pairs. */

#include "../proto/quirks.h"
#include "user.h"

static int efa_rc_check_qp_attr(struct ib_device *ibdev, const struct ib_qp_init_attr *attr)
{
	bool integrity = ibdev->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER;
	const struct ib_qp_cap *cap = &attr->cap;

	if (attr->qp_type != IB_QPT_RC ||
	    (attr->create_flags & ~(integrity ? IB_QP_CREATE_INTEGRITY_EN : 0)))
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq || cap->max_inline_data > EFA_RC_MAX_INLINE ||
	    max(cap->max_send_wr, cap->max_recv_wr) > EFA_RC_MAX_WR ||
	    max(cap->max_send_sge, cap->max_recv_sge) > ibdev->attrs.max_send_sge)
		return -EINVAL;
	return 0;
}

struct efa_rc_channel *efa_rc_qp_new_channel(struct efa_rc_qp *qp,
					     const struct ib_qp_init_attr *attr,
					     struct efa_rc_rings rings)
{
	struct efa_rc_link *link = to_efa_rc_link(qp->ibqp.device);
	struct efa_rc_domain domain = { &link->keys, qp->ibqp.pd };

	return efa_rc_channel_create(&qp->ibqp, attr, &domain, link->stats, rings);
}

static int efa_rc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			    struct ib_udata *udata)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);
	int err;

	if (attr->srq) {
		attr->cap.max_recv_wr = 0;
		attr->cap.max_recv_sge = 0;
	}

	err = efa_rc_check_qp_attr(ibqp->device, attr);
	if (err)
		return err;

	qp->cap = attr->cap;
	if (udata)
		return efa_rc_user_create_qp(qp, attr, udata);

	guard(efa_rc_noio)();

	qp->channel = efa_rc_qp_new_channel(qp, attr, (struct efa_rc_rings) {});
	if (IS_ERR(qp->channel))
		return PTR_ERR(qp->channel);

	err = efa_rc_proxy_create(qp);
	if (err)
		efa_rc_channel_destroy(qp->channel);
	return err;
}

/* Ends the connection, or the attempt at one, and discards what has not been polled. */
static int efa_rc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);

	if (qp->user) {
		efa_rc_user_destroy_qp(qp);
	} else {
		efa_rc_proxy_destroy(qp);
		efa_rc_channel_destroy(qp->channel);
	}
	return 0;
}

static bool efa_rc_can_enter(enum ib_qp_state state)
{
	return state != IB_QPS_RESET && state != IB_QPS_SQE && state <= IB_QPS_ERR;
}

/* iw_cm knows no atomics. So on the way to RTS they come with READs, as from ib_cm. */
static int efa_rc_qp_access(const struct ib_qp_attr *attr, int mask)
{
	int access = attr->qp_access_flags & EFA_RC_REMOTE_ACCESS;

	if ((mask & IB_QP_STATE) && attr->qp_state < IB_QPS_RTS && (access & IB_ACCESS_REMOTE_READ))
		access |= IB_ACCESS_REMOTE_ATOMIC;
	return access;
}

/* iw_cm keeps to no order of states, never asks for RTS, and disconnects with SQD. */
static int efa_rc_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_udata *udata)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (qp->user)
		return efa_rc_user_modify_qp(qp, attr, mask);
	if ((mask & IB_QP_STATE) && !efa_rc_can_enter(attr->qp_state))
		return -EINVAL;

	if (mask & IB_QP_ACCESS_FLAGS)
		efa_rc_channel_set_access(qp->channel, efa_rc_qp_access(attr, mask));
	if (!(mask & IB_QP_STATE))
		return 0;

	if (attr->qp_state == IB_QPS_SQD || attr->qp_state == IB_QPS_ERR) {
		/* This is its proxy. */
		if (efa_rc_conn_is_user(&qp->channel->conn))
			efa_rc_user_id_leaves(qp->channel);
		WRITE_ONCE(qp->state, IB_QPS_ERR);
		efa_rc_channel_fail(qp->channel, IB_WC_WR_FLUSH_ERR);
	} else {
		WRITE_ONCE(qp->state, attr->qp_state);
	}
	return 0;
}

static int efa_rc_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);

	/* For an application this is the doorbell. Its list could name any of our memory. */
	if (qp->user) {
		*bad_wr = wr;
		if (!wr)
			efa_rc_user_doorbell(qp);
		return wr ? -EINVAL : 0;
	}

	/* Once a request is in, it may complete, and its consumer destroy the queue pair. */
	guard(rcu)();
	return efa_rc_channel_post(qp->channel, wr, bad_wr);
}

static int efa_rc_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);
	struct efa_rc_conn *conn = &qp->channel->conn;
	int err;

	if (wr && (efa_rc_quirk_refuses_first_chain(conn, wr, READ_ONCE(qp->state) == IB_QPS_ERR) ||
		   efa_rc_quirk_refuses_refill(conn, wr))) {
		*bad_wr = wr;
		return -ENOTCONN;
	}

	/* As for a send. */
	guard(rcu)();

	err = efa_rc_queue_post_recv(&conn->rq.queue, wr, bad_wr);
	if (unlikely(efa_rc_conn_wants_receives(conn)))
		efa_rc_channel_run(to_efa_rc_channel(conn));
	return err;
}

const struct ib_device_ops efa_rc_qp_ops = {
	.create_qp = efa_rc_create_qp,
	.destroy_qp = efa_rc_destroy_qp,
	.modify_qp = efa_rc_modify_qp,
	.post_send = efa_rc_post_send,
	.post_recv = efa_rc_post_recv,
	INIT_RDMA_OBJ_SIZE(ib_qp, efa_rc_qp, ibqp),
};
