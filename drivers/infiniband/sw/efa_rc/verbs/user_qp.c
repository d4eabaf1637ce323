// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An application's queue pairs, which go through the states of the verbs specification.
 *
 * rdma_cm treats a link as iWARP, so it leaves out attributes and the last states, and the
 * connection then takes the queue pair to RTS. A reset gives it a new channel.
 */

#include <linux/nsproxy.h>
#include <linux/slab.h>

#include "user.h"

#define EFA_RC_QPN_MASK		GENMASK(23, 0)
#define EFA_RC_NAMES_PEER	(IB_QP_AV | IB_QP_DEST_QPN)

/* Each takes half a MiB that no rlimit counts. */
static atomic_t efa_rc_user_qps;

static struct efa_rc_channel *efa_rc_user_channel_create(struct efa_rc_qp *qp)
{
	struct efa_rc_user_qp *user = qp->user;
	struct efa_rc_rings rings = { &user->sq.ring, user->init.srq ? NULL : &user->rq.ring };

	return efa_rc_qp_new_channel(qp, &user->init, rings);
}

static void efa_rc_user_rings_restart(struct efa_rc_user_qp *user)
{
	efa_rc_ring_restart(&user->sq.ring, true);
	if (user->rq.umem)
		efa_rc_ring_restart(&user->rq.ring, false);
}

static int efa_rc_user_rings_pin(struct efa_rc_qp *qp, struct ib_udata *udata)
{
	struct efa_rc_user_qp *user = qp->user;
	const struct ib_qp_cap *cap = &qp->cap;
	struct efa_rc_create_qp_cmd cmd;
	int err;

	err = efa_rc_user_read_cmd(&cmd, sizeof(cmd), udata) ?:
	      efa_rc_user_ring_pin(&user->sq, qp->ibqp.device, &cmd.sq, cap->max_send_wr,
				   efa_rc_send_stride(cap->max_send_sge, cap->max_inline_data));
	if (!err && !user->init.srq)
		err = efa_rc_user_ring_pin(&user->rq, qp->ibqp.device, &cmd.rq, cap->max_recv_wr,
					   efa_rc_recv_stride(cap->max_recv_sge));
	if (!err)
		efa_rc_user_rings_restart(user);
	return err;
}

static void efa_rc_user_qp_free(struct efa_rc_user_qp *user)
{
	efa_rc_user_ring_unpin(&user->rq);
	efa_rc_user_ring_unpin(&user->sq);
	atomic_dec(&efa_rc_user_qps);
	kfree(user);
}

int efa_rc_user_create_qp(struct efa_rc_qp *qp, struct ib_qp_init_attr *attr,
			  struct ib_udata *udata)
{
	struct efa_rc_user_qp *user = kzalloc(sizeof(*user), efa_rc_gfp(true));
	u32 limit = efa_rc_user_share(READ_ONCE(efa_rc_params.max_connections));
	int err = -ENOMEM;

	if (!user)
		return err;

	qp->user = user;
	user->init = *attr;
	mutex_init(&user->lock);
	if (atomic_inc_return(&efa_rc_user_qps) > limit) {
		pr_warn_ratelimited("applications have all their queue pairs, as many as half of max_connections\n");
		goto free;
	}

	err = efa_rc_user_rings_pin(qp, udata);
	if (err)
		goto free;

	qp->channel = efa_rc_user_channel_create(qp);
	err = PTR_ERR_OR_ZERO(qp->channel);
	if (err)
		goto free;

	err = efa_rc_proxy_create(qp);
	if (!err)
		return 0;

	efa_rc_channel_destroy(qp->channel);
free:
	efa_rc_user_qp_free(user);
	return err;
}

static void efa_rc_user_end_meeting(struct efa_rc_user_qp *user)
{
	if (user->is_meeting)
		efa_rc_meeting_end(&user->meeting);
	user->is_meeting = false;
}

/* If the link goes, and not by the application's wish, that is to see flushes and stop polling. */
void efa_rc_user_destroy_qp(struct efa_rc_qp *qp)
{
	struct efa_rc_user_qp *user = qp->user;

	efa_rc_proxy_destroy(qp);
	efa_rc_user_end_meeting(user);
	if (READ_ONCE(user->sq.ring.header->leaving))
		efa_rc_channel_set_muted(qp->channel, true);
	efa_rc_channel_destroy(qp->channel);
	efa_rc_user_qp_free(user);
}

static int efa_rc_user_reset(struct efa_rc_qp *qp)
{
	struct efa_rc_channel *old = qp->channel, *fresh = efa_rc_user_channel_create(qp);
	struct efa_rc_user_qp *user = qp->user;
	int err;

	if (IS_ERR(fresh))
		return PTR_ERR(fresh);

	/* It shares the rings with the old one, and must leave them alone until that has gone. */
	efa_rc_channel_set_muted(fresh, true);
	err = efa_rc_proxy_replace(qp, fresh);
	if (err) {
		efa_rc_channel_destroy(fresh);
		return err;
	}

	efa_rc_user_end_meeting(user);
	/* Pairs with the acquire of a doorbell, which takes no lock. */
	smp_store_release(&qp->channel, fresh);
	efa_rc_channel_set_muted(old, true);
	efa_rc_channel_destroy(old);

	efa_rc_user_rings_restart(user);
	efa_rc_channel_set_muted(fresh, false);
	user->attr = (struct ib_qp_attr) {};
	return 0;
}

static int efa_rc_user_meet(struct efa_rc_qp *qp, const struct ib_qp_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(&attr->ah_attr);
	struct efa_rc_link *link = to_efa_rc_link(qp->ibqp.device);
	struct efa_rc_user_qp *user = qp->user;
	int err;

	if (!(rdma_ah_get_ah_flags(&attr->ah_attr) & IB_AH_GRH) ||
	    !memcmp(&grh->sgid_attr->gid, &link->gid, sizeof(link->gid))) {
		pr_warn_ratelimited("%s: %s has to connect by GID 0, which is the interface's IP address\n",
				    dev_name(&link->ibdev.dev), current->comm);
		return -EINVAL;
	}
	if (!net_eq(current->nsproxy->net_ns, &init_net))
		return -ENETUNREACH;
	if (!efa_rc_channel_is_new(qp->channel))
		return -EINVAL;

	user->meeting = (struct efa_rc_meeting) {
		.ibdev = &link->ibdev,
		.ifindex = link->ifindex,
		.channel = qp->channel,
		.ours = { grh->sgid_attr->gid, qp->ibqp.qp_num },
		.theirs = { grh->dgid, attr->dest_qp_num & EFA_RC_QPN_MASK },
	};
	efa_rc_channel_set_quiet(qp->channel, true);
	err = efa_rc_meeting_begin(&user->meeting);
	if (err)
		efa_rc_channel_set_quiet(qp->channel, false);
	else if (READ_ONCE(qp->channel->conn.sq.unfinished))
		efa_rc_meeting_hurry(&user->meeting);
	user->is_meeting = !err;
	return err;
}

static enum ib_qp_state efa_rc_user_state(struct efa_rc_qp *qp)
{
	struct efa_rc_conn *conn = &qp->channel->conn;

	guard(spinlock_bh)(&qp->channel->lock);

	if (efa_rc_conn_failed(conn) && !conn->end.quiet)
		return IB_QPS_ERR;
	return conn->state == EFA_RC_CONN_IDLE || qp->user->is_meeting ? qp->state : IB_QPS_RTS;
}

static int efa_rc_user_check_step(enum ib_qp_state from, enum ib_qp_state to, int mask)
{
	if (to == IB_QPS_SQD || (mask & (IB_QP_ALT_PATH | IB_QP_CAP)))
		return -EOPNOTSUPP;
	if ((mask & EFA_RC_NAMES_PEER) && ((mask & EFA_RC_NAMES_PEER) != EFA_RC_NAMES_PEER ||
					   from != IB_QPS_INIT || to != IB_QPS_RTR))
		return -EINVAL;
	if (to == IB_QPS_RESET || to == IB_QPS_ERR || to == from)
		return 0;
	return to == from + 1 && to <= IB_QPS_RTS ? 0 : -EINVAL;
}

/* Only the rights and the peer have an effect. The rest is kept for a query. */
static void efa_rc_user_note_attrs(struct ib_qp_attr *own, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_AV) {
		own->ah_attr = attr->ah_attr;
		own->ah_attr.grh.sgid_attr = NULL;
		own->dest_qp_num = attr->dest_qp_num;
	}
	if (mask & IB_QP_ACCESS_FLAGS)
		own->qp_access_flags = attr->qp_access_flags;
	if (mask & IB_QP_PATH_MTU)
		own->path_mtu = attr->path_mtu;
	if (mask & IB_QP_RQ_PSN)
		own->rq_psn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		own->sq_psn = attr->sq_psn;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		own->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		own->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_MIN_RNR_TIMER)
		own->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_TIMEOUT)
		own->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		own->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		own->rnr_retry = attr->rnr_retry;
}

int efa_rc_user_modify_qp(struct efa_rc_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state from, to;
	int err;

	guard(mutex)(&qp->user->lock);

	from = efa_rc_user_state(qp);
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	err = efa_rc_user_check_step(from, to, mask);
	if (!err && to == IB_QPS_RESET && from != IB_QPS_RESET)
		err = efa_rc_user_reset(qp);
	if (!err && (mask & IB_QP_AV))
		err = efa_rc_user_meet(qp, attr);
	if (err)
		return err;

	if (mask & IB_QP_ACCESS_FLAGS)
		efa_rc_channel_set_access(qp->channel,
					  attr->qp_access_flags & EFA_RC_REMOTE_ACCESS);
	if (to == IB_QPS_ERR) {
		efa_rc_channel_set_quiet(qp->channel, false);
		efa_rc_channel_fail(qp->channel, IB_WC_WR_FLUSH_ERR);
	}
	efa_rc_user_note_attrs(&qp->user->attr, attr, mask);
	qp->state = to;
	return 0;
}

/* @attr has the connection's own view, which is right for one that rdma_cm has made. */
void efa_rc_user_query_qp(struct efa_rc_qp *qp, struct ib_qp_attr *attr)
{
	struct ib_qp_attr own;

	guard(mutex)(&qp->user->lock);

	own = qp->user->attr;
	own.qp_state = efa_rc_user_state(qp);
	own.cur_qp_state = own.qp_state;
	own.path_mtu = own.path_mtu ?: attr->path_mtu;
	own.timeout = own.timeout ?: READ_ONCE(qp->channel->id_timeout);
	own.cap = attr->cap;
	own.port_num = attr->port_num;
	own.ah_attr.port_num = attr->port_num;
	if (!qp->user->is_meeting && own.qp_state == IB_QPS_RTS) {
		own.qp_access_flags = attr->qp_access_flags;
		own.max_rd_atomic = attr->max_rd_atomic;
		own.max_dest_rd_atomic = attr->max_dest_rd_atomic;
	}
	*attr = own;
}

/* For both of its rings. */
void efa_rc_user_doorbell(struct efa_rc_qp *qp)
{
	struct efa_rc_channel *channel;

	scoped_guard(rcu) {
		/* Pairs with the release in efa_rc_user_reset(). */
		channel = smp_load_acquire(&qp->channel);
		efa_rc_channel_run(channel);
		if (likely(READ_ONCE(channel->conn.state) != EFA_RC_CONN_IDLE))
			return;
	}

	guard(mutex)(&qp->user->lock);

	if (qp->user->is_meeting && READ_ONCE(qp->channel->conn.sq.unfinished))
		efa_rc_meeting_hurry(&qp->user->meeting);
}
