// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A channel's life, and the work that its connection cannot do under a spinlock. */

#include <linux/random.h>
#include <linux/slab.h>

#include "../fabric/adapters.h"
#include "channel.h"

/* Enough for the longest rings. */
#define EFA_RC_FLUSH_TURNS	SZ_4K

static void efa_rc_channel_recall_work(struct work_struct *work)
{
	struct efa_rc_channel *channel = container_of(work, struct efa_rc_channel, recall_work);
	struct efa_rc_region *region;

	spin_lock_bh(&channel->lock);
	region = channel->conn.to_recall;
	spin_unlock_bh(&channel->lock);
	if (!region)
		return;

	efa_rc_recall(region);
	efa_rc_region_put(region);

	scoped_guard(spinlock_bh, &channel->lock)
		channel->conn.to_recall = NULL;
	efa_rc_channel_run(channel);
}

static void efa_rc_raise_qp_event(struct efa_rc_conn *conn, enum ib_event_type type)
{
	struct ib_qp *ibqp = conn->sq.queue.ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

/* After the flush. In the kernel both ends hear of a fault, as no completion may show it. */
static void efa_rc_channel_raise_events(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;
	bool user = efa_rc_conn_is_user(conn);
	enum ib_wc_status status = user ? IB_WC_WR_FLUSH_ERR : conn->end.status;
	enum efa_rc_fault fault = conn->end.ours.fault;

	channel->raised = true;
	if (fault == EFA_RC_FAULT_ACCESS || status == IB_WC_REM_ACCESS_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_ACCESS_ERR);
	else if (fault == EFA_RC_FAULT_REQUEST || status == IB_WC_REM_INV_REQ_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_REQ_ERR);
	else if ((fault && !user) || status != IB_WC_WR_FLUSH_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_FATAL);

	if (conn->rq.shared)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_LAST_WQE_REACHED);
}

static void efa_rc_channel_work(struct work_struct *work)
{
	struct efa_rc_channel *channel = container_of(work, struct efa_rc_channel, work);
	bool closed, quiet;

	guard(efa_rc_reserves)();

	spin_lock_bh(&channel->lock);
	closed = channel->conn.state == EFA_RC_CONN_CLOSED;
	quiet = channel->conn.end.quiet;
	spin_unlock_bh(&channel->lock);

	if (!closed)
		efa_rc_channel_close_dropped(channel);
	if (closed && !quiet && !channel->raised && !READ_ONCE(channel->dying))
		efa_rc_channel_raise_events(channel);
	if (!closed || completion_done(&channel->detached))
		return;

	if (channel->conn.rq.shared)
		efa_rc_run_srq_waiters(channel->conn.rq.shared);
	efa_rc_channel_close_dropped(channel);
	complete_all(&channel->detached);
}

struct efa_rc_channel *efa_rc_channel_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *attr,
					     const struct efa_rc_domain *domain,
					     struct efa_rc_stats __percpu *stats,
					     struct efa_rc_rings rings)
{
	struct efa_rc_channel *channel = kzalloc(sizeof(*channel), efa_rc_gfp(rings.sq));

	if (!channel || efa_rc_conn_init(&channel->conn, ibqp, attr, domain, stats, rings)) {
		kfree(channel);
		return ERR_PTR(-ENOMEM);
	}

	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->all_paths);
	mutex_init(&channel->path_lock);
	mutex_init(&channel->id_lock);
	efa_rc_channel_init_turns(channel);
	INIT_WORK(&channel->work, efa_rc_channel_work);
	INIT_WORK(&channel->recall_work, efa_rc_channel_recall_work);
	init_completion(&channel->detached);
	kref_init(&channel->kref);
	return channel;
}

static bool efa_rc_channel_has_posts(struct efa_rc_channel *channel)
{
	const struct efa_rc_queue *sq = &channel->conn.sq.queue, *rq = &channel->conn.rq.queue;

	guard(spinlock_bh)(&channel->lock);
	return sq->ring && !sq->muted && (efa_rc_ring_pending(sq->ring) > 0 ||
					  (rq->ring && efa_rc_ring_pending(rq->ring) > 0));
}

/* A turn flushes only so many of an application's requests, and it may go on posting. */
static void efa_rc_channel_flush_rings(struct efa_rc_channel *channel)
{
	u32 turns = EFA_RC_FLUSH_TURNS;

	while (turns-- && efa_rc_channel_has_posts(channel)) {
		efa_rc_channel_run(channel);
		cond_resched();
	}
}

/* Waits for the adapter, but not for the peer. Those who hold a reference find it closed. */
void efa_rc_channel_destroy(struct efa_rc_channel *channel)
{
	WRITE_ONCE(channel->dying, true);
	efa_rc_channel_set_quiet(channel, false);
	efa_rc_channel_fail(channel, IB_WC_WR_FLUSH_ERR);
	wait_for_completion(&channel->detached);
	efa_rc_channel_flush_rings(channel);
	efa_rc_channel_set_muted(channel, true);
	/* ORDER: once it has run, no turn asks for it any more. */
	flush_work(&channel->recall_work);
	cancel_work_sync(&channel->recall_work);
	cancel_work_sync(&channel->work);
	hrtimer_cancel(&channel->uncorker);
	/* A turn that is still deferred must find nothing to do. */
	efa_rc_channel_run(channel);
	efa_rc_conn_destroy(&channel->conn);
	efa_rc_channel_put(channel);
}

static void efa_rc_channel_release(struct kref *kref)
{
	struct efa_rc_channel *channel = container_of(kref, struct efa_rc_channel, kref);

	kfree_rcu(channel, rcu);
}

void efa_rc_channel_put(struct efa_rc_channel *channel)
{
	if (channel)
		kref_put(&channel->kref, efa_rc_channel_release);
}

/* Where its completions will be handled: completion vector n interrupts CPU n. */
int efa_rc_channel_node(struct efa_rc_channel *channel)
{
	return cpu_to_node(cpumask_local_spread(channel->vector, NUMA_NO_NODE));
}

static bool efa_rc_conn_is_new(const struct efa_rc_conn *conn)
{
	return !conn->paths.epoch && conn->state == EFA_RC_CONN_IDLE;
}

/* Return: whether it could be attached now. */
bool efa_rc_channel_is_new(struct efa_rc_channel *channel)
{
	guard(spinlock_bh)(&channel->lock);
	return efa_rc_conn_is_new(&channel->conn);
}

/**
 * efa_rc_channel_attach() - give a new channel to an endpoint
 * @channel: the channel
 * @watcher: is run for what the endpoint has to act on, until efa_rc_channel_unwatch()
 *
 * Return: 0, or -EINVAL if the channel has been used before.
 */
int efa_rc_channel_attach(struct efa_rc_channel *channel, struct delayed_work *watcher)
{
	struct efa_rc_conn *conn = &channel->conn;
	struct efa_rc_cq *cq = conn->rq.queue.cq;
	struct efa_rc_terms terms = {
		.cookie = get_random_u64(),
		.first_seq = get_random_u32(),
		.window = EFA_RC_WINDOW,
		.grant_slots = EFA_RC_GRANT_SLOTS,
		.read_depth = EFA_RC_READ_DEPTH,
	};

	/* An application can destroy its queue pair and its CQ as soon as this is dropped. */
	guard(spinlock_bh)(&channel->lock);

	if (!efa_rc_conn_is_new(conn))
		return -EINVAL;

	channel->watcher = watcher;
	conn->paths.epoch = EFA_RC_FIRST_EPOCH;
	efa_rc_conn_listen(conn, &terms);

	channel->vector = cq->vector;
	if (efa_rc_conn_is_user(conn))
		channel->use = EFA_RC_LANE_USER;
	/* A CQ drives the lane of one connection, so its others need interrupts. */
	else if (cq->ibcq.poll_ctx == IB_POLL_DIRECT && !cmpxchg(&cq->driven, NULL, conn))
		channel->use = EFA_RC_LANE_POLLED;
	return 0;
}

/* Before it starts. Return: the terms to tell the peer, if its first path is on @rail. */
struct efa_rc_terms efa_rc_channel_terms(struct efa_rc_channel *channel, struct efa_rc_rail *rail)
{
	/* A packet may have to go again by any other path. */
	u32 mtu = min(rail->mtu, efa_rc_rails_mtu());

	guard(spinlock_bh)(&channel->lock);

	channel->conn.local.mtu = mtu;
	return channel->conn.local;
}

/* Start, on the peer's terms. @policy has what the handshake settled. @far may have no peer. */
void efa_rc_channel_start(struct efa_rc_channel *channel, const struct efa_rc_terms *terms,
			  struct efa_rc_policy policy, const struct efa_rc_far_end *far)
{
	policy.threshold = READ_ONCE(efa_rc_params.direct_threshold);
	scoped_guard(spinlock_bh, &channel->lock)
		efa_rc_conn_start(&channel->conn, terms, &policy);

	if (far->peer)
		efa_rc_channel_use_path(channel, 0, far);
	else
		efa_rc_channel_drop_path(channel, 0);
	efa_rc_channel_run(channel);
}

static void efa_rc_channel_catch_up(struct efa_rc_channel *channel)
{
	u8 number;

	for (number = 0; number < EFA_RC_MAX_PATHS; number++) {
		struct efa_rc_path *path;

		guard(rcu)();

		path = efa_rc_channel_path(channel, number);
		if (path)
			efa_rc_path_catch_up(path);
	}
}

/* The peer has closed. On return the connection has failed. */
void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_closing *closing)
{
	/* What has arrived, or has been done, is not to be flushed. */
	efa_rc_channel_catch_up(channel);
	scoped_guard(spinlock_bh, &channel->lock)
		efa_rc_conn_close(&channel->conn, closing);
	efa_rc_channel_run(channel);
}

/* On return the connection has failed and has had a turn, so its end no longer changes. */
void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status)
{
	/* A last message is to leave, as it would have without the cork. */
	if (READ_ONCE(channel->conn.state) == EFA_RC_CONN_RUNNING) {
		efa_rc_channel_uncork(channel);
		efa_rc_channel_catch_up(channel);
	}
	scoped_guard(spinlock_bh, &channel->lock)
		efa_rc_conn_fail(&channel->conn, status, status == IB_WC_RETRY_EXC_ERR ?
							 channel->conn.paths.vendor_err : 0);
	efa_rc_channel_run(channel);
}

/* Its requests have waited too long, unless it has started meanwhile. */
void efa_rc_channel_give_up(struct efa_rc_channel *channel)
{
	scoped_guard(spinlock_bh, &channel->lock)
		if (channel->conn.state == EFA_RC_CONN_IDLE)
			efa_rc_conn_fail(&channel->conn, IB_WC_RETRY_EXC_ERR, 0);
	efa_rc_channel_run(channel);
}

/* A turn is due after it has been cleared, if the connection may have failed. */
void efa_rc_channel_set_quiet(struct efa_rc_channel *channel, bool quiet)
{
	guard(spinlock_bh)(&channel->lock);
	channel->conn.end.quiet = quiet;
}

/* While it is muted, nothing is taken from an application's rings or reported to it. */
void efa_rc_channel_set_muted(struct efa_rc_channel *channel, bool muted)
{
	guard(spinlock_bh)(&channel->lock);
	channel->conn.sq.queue.muted = muted;
	channel->conn.rq.queue.muted = muted;
}

void efa_rc_channel_unwatch(struct efa_rc_channel *channel)
{
	guard(spinlock_bh)(&channel->lock);
	channel->watcher = NULL;
}
