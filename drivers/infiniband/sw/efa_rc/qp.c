// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for queue pairs. */

#include <linux/slab.h>

#include "link.h"

/*
 * What iw_cm holds in place of a queue pair. The core frees the real one when
 * destroy_qp returns, and waiting there for iw_cm to let go would deadlock
 * consumers that destroy it under a lock that their CM handler takes.
 */
struct efa_rc_proxy {
	struct efa_rc_qp qp;
	struct kref kref;
};

static struct efa_rc_proxy *to_efa_rc_proxy(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_rc_proxy, qp.ibqp);
}

/* Any user can have iw_cm ask for any number, even of a queue pair that is being destroyed. */
static struct ib_qp *efa_rc_proxy_get(struct ib_device *ibdev, int qpn)
{
	struct xarray *qps = &to_efa_rc_link(ibdev)->qps;
	struct ib_qp *ibqp;

	xa_lock(qps);
	ibqp = xa_load(qps, qpn);
	if (ibqp)
		kref_get(&to_efa_rc_proxy(ibqp)->kref);
	xa_unlock(qps);
	return ibqp;
}

/* iw_cm calls this only straight after efa_rc_proxy_get(), which has taken the reference. */
static void efa_rc_proxy_keep(struct ib_qp *ibqp)
{
}

static void efa_rc_proxy_release(struct kref *kref)
{
	struct efa_rc_proxy *proxy = container_of(kref, struct efa_rc_proxy, kref);

	efa_rc_channel_put(proxy->qp.channel);
	kfree(proxy);
}

static void efa_rc_proxy_put(struct ib_qp *ibqp)
{
	kref_put(&to_efa_rc_proxy(ibqp)->kref, efa_rc_proxy_release);
}

/* Return: its channel with a reference, or NULL. Netlink can ask while it is being destroyed. */
struct efa_rc_channel *efa_rc_qp_get_channel(struct ib_qp *ibqp)
{
	struct ib_qp *proxy = efa_rc_proxy_get(ibqp->device, ibqp->qp_num);
	struct efa_rc_channel *channel;

	if (!proxy)
		return NULL;

	channel = to_efa_rc_qp(proxy)->channel;
	kref_get(&channel->kref);
	efa_rc_proxy_put(proxy);
	return channel;
}

static int efa_rc_proxy_create(struct efa_rc_link *link, struct efa_rc_qp *qp)
{
	struct efa_rc_proxy *proxy = kzalloc(sizeof(*proxy), GFP_KERNEL);
	struct ib_qp *ibqp;

	if (!proxy)
		return -ENOMEM;

	ibqp = &proxy->qp.ibqp;
	ibqp->device = &link->ibdev;
	ibqp->real_qp = ibqp;
	ibqp->qp_type = IB_QPT_RC;
	ibqp->port = 1;
	proxy->qp.channel = qp->channel;
	kref_init(&proxy->kref);

	/* Numbers 0 and 1 mean something else to the core. */
	if (xa_alloc_cyclic(&link->qps, &ibqp->qp_num, ibqp, XA_LIMIT(2, EFA_RC_MAX_QP + 1),
			    &link->next_qpn, GFP_KERNEL) < 0) {
		kfree(proxy);
		return -ENOMEM;
	}

	kref_get(&qp->channel->kref);
	qp->ibqp.qp_num = ibqp->qp_num;
	return 0;
}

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

static bool efa_rc_is_cifs(const struct ib_pd *pd)
{
	return pd->res.kern_name && !strcmp(pd->res.kern_name, "cifs");
}

static int efa_rc_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			    struct ib_udata *udata)
{
	struct efa_rc_link *link = to_efa_rc_link(ibqp->device);
	struct efa_rc_domain domain = { &link->keys, ibqp->pd };
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);
	int err;

	if (attr->srq) {
		attr->cap.max_recv_wr = 0;
		attr->cap.max_recv_sge = 0;
	}

	err = efa_rc_check_qp_attr(ibqp->device, attr);
	if (err)
		return err;

	guard(efa_rc_noio)();

	qp->cap = attr->cap;
	qp->channel = efa_rc_channel_create(ibqp, attr, &domain, link->stats);
	if (IS_ERR(qp->channel))
		return PTR_ERR(qp->channel);

	/*
	 * smbd_send() sleeps until its SENDs succeed, and neither a failure nor the
	 * disconnect wakes it. cifs takes a success only as leave to free the buffer,
	 * and sends again whatever has had no answer.
	 */
	qp->channel->conn.sq.hides_lost_sends = efa_rc_is_cifs(ibqp->pd);

	err = efa_rc_proxy_create(link, qp);
	if (err)
		efa_rc_channel_destroy(qp->channel);
	return err;
}

/* Ends the connection, or the attempt at one, and discards what has not been polled. */
static int efa_rc_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	efa_rc_proxy_put(xa_erase(&to_efa_rc_link(ibqp->device)->qps, ibqp->qp_num));
	efa_rc_channel_destroy(to_efa_rc_qp(ibqp)->channel);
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
	if ((mask & IB_QP_STATE) && !efa_rc_can_enter(attr->qp_state))
		return -EINVAL;

	if (mask & IB_QP_ACCESS_FLAGS)
		efa_rc_channel_set_access(qp->channel, efa_rc_qp_access(attr, mask));
	if (!(mask & IB_QP_STATE))
		return 0;

	if (attr->qp_state == IB_QPS_SQD || attr->qp_state == IB_QPS_ERR) {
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
	struct efa_rc_channel *channel = to_efa_rc_qp(ibqp)->channel;
	unsigned long flags = efa_rc_channel_lock(channel);
	int err = efa_rc_conn_post_send(&channel->conn, wr, bad_wr);

	efa_rc_channel_posted(channel);
	efa_rc_channel_unlock(channel, flags);
	return err;
}

/*
 * LIO forgets a disconnection in the middle of a login, and the dead session
 * then blocks its portal for good. Only a refusal of the first chain of
 * receives, which ends the login, tells it again.
 */
static int efa_rc_check_first_chain(struct efa_rc_qp *qp, const struct ib_recv_wr *wr,
				    const struct ib_recv_wr **bad_wr)
{
	if (likely(qp->stocked || !wr || !wr->next))
		return 0;

	qp->stocked = true;
	if (!efa_rc_conn_failed(&qp->channel->conn) || READ_ONCE(qp->state) == IB_QPS_ERR)
		return 0;

	*bad_wr = wr;
	return -ENOTCONN;
}

/*
 * smbd_post_send_credits() posts until it has no buffer left, and would get each
 * one straight back from the flush, for ever. A drain's marker has no buffer.
 */
static int efa_rc_check_refill(struct efa_rc_qp *qp, const struct ib_recv_wr *wr,
			       const struct ib_recv_wr **bad_wr)
{
	if (likely(!efa_rc_conn_failed(&qp->channel->conn)) || !wr || !wr->num_sge ||
	    !efa_rc_is_cifs(qp->ibqp.pd))
		return 0;

	*bad_wr = wr;
	return -ENOTCONN;
}

static int efa_rc_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	struct efa_rc_channel *channel = to_efa_rc_qp(ibqp)->channel;
	unsigned long flags = efa_rc_channel_lock(channel);
	int err;

	err = efa_rc_check_first_chain(to_efa_rc_qp(ibqp), wr, bad_wr) ?:
	      efa_rc_check_refill(to_efa_rc_qp(ibqp), wr, bad_wr) ?:
	      efa_rc_conn_post_recv(&channel->conn, wr, bad_wr);
	if (unlikely(channel->conn.rx.blocked || efa_rc_conn_failed(&channel->conn)))
		efa_rc_channel_run(channel);
	efa_rc_channel_unlock(channel, flags);
	return err;
}

const struct ib_device_ops efa_rc_qp_ops = {
	.create_qp = efa_rc_create_qp,
	.destroy_qp = efa_rc_destroy_qp,
	.modify_qp = efa_rc_modify_qp,
	.post_send = efa_rc_post_send,
	.post_recv = efa_rc_post_recv,
	INIT_RDMA_OBJ_SIZE(ib_qp, efa_rc_qp, ibqp),

	.iw_get_qp = efa_rc_proxy_get,
	.iw_add_ref = efa_rc_proxy_keep,
	.iw_rem_ref = efa_rc_proxy_put,
};
