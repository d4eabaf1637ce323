// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A connection's lock, its place on a lane, and the work that it cannot do under that lock. */

#include <linux/random.h>
#include <linux/slab.h>

#include "../trace.h"
#include "internal.h"

unsigned long efa_rc_channel_lock(struct efa_rc_channel *channel)
	__acquires(channel->lock)
{
	/* A poll or a completion that is raised meanwhile must not wait for ksoftirqd. */
	if (!irqs_disabled())
		local_bh_disable();

	for (;;) {
		/* Pairs with the release in efa_rc_channel_join(). */
		spinlock_t *lock = smp_load_acquire(&channel->lock);
		unsigned long flags;

		spin_lock_irqsave(lock, flags);
		if (likely(lock == READ_ONCE(channel->lock)))
			return flags;
		spin_unlock_irqrestore(lock, flags);
	}
}

void efa_rc_channel_unlock(struct efa_rc_channel *channel, unsigned long flags)
	__releases(channel->lock)
{
	spin_unlock_irqrestore(channel->lock, flags);
	if (!irqs_disabled_flags(flags))
		local_bh_enable();
}

/* After each turn, hand on what needs a context that can sleep. */
void efa_rc_channel_notice(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;

	if (unlikely(conn->to_recall) && !channel->recalling) {
		channel->recalling = true;
		queue_work(efa_rc_conn_wq, &channel->work);
	}

	if (likely(conn->state == channel->noticed))
		return;

	trace_efa_rc_state(conn);
	channel->noticed = conn->state;
	if (conn->tx.corked)
		efa_rc_uncork(channel);
	if (efa_rc_conn_failed(conn) && channel->watcher)
		mod_delayed_work(efa_rc_conn_wq, channel->watcher, 0);
	if (conn->state == EFA_RC_CONN_CLOSED)
		queue_work(efa_rc_conn_wq, &channel->work);
}

void efa_rc_channel_run(struct efa_rc_channel *channel)
{
	if (likely(channel->lane)) {
		efa_rc_lane_wake(channel);
		efa_rc_lane_run(channel->lane);
	} else {
		efa_rc_conn_turn(&channel->conn, EFA_RC_ROOM_NONE);
		efa_rc_channel_notice(channel);
	}
}

/* With no channel locked. */
void efa_rc_run_srq_waiters(struct efa_rc_srq *srq)
{
	struct efa_rc_conn *conn;

	/* Its queue pair may be destroyed meanwhile, and we might not sleep to put a reference. */
	guard(rcu)();

	while ((conn = efa_rc_srq_next_waiter(srq))) {
		struct efa_rc_channel *channel = to_efa_rc_channel(conn);
		unsigned long flags = efa_rc_channel_lock(channel);

		if (!efa_rc_conn_failed(conn))
			efa_rc_channel_run(channel);
		efa_rc_channel_unlock(channel, flags);
	}
}

static void efa_rc_channel_recall(struct efa_rc_channel *channel, struct efa_rc_mr *mr)
{
	unsigned long flags;

	efa_rc_recall(mr);
	efa_rc_mr_put(mr);

	flags = efa_rc_channel_lock(channel);
	channel->conn.to_recall = NULL;
	channel->recalling = false;
	efa_rc_channel_run(channel);
	efa_rc_channel_unlock(channel, flags);
}

static void efa_rc_raise_qp_event(struct efa_rc_conn *conn, enum ib_event_type type)
{
	struct ib_qp *ibqp = conn->sq.queue.ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

/* After the flush. Both ends hear of a fault, as no completion may show it. */
static void efa_rc_channel_raise_events(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;
	enum efa_rc_fault fault = conn->end.ours.fault;

	if (fault == EFA_RC_FAULT_ACCESS || conn->end.status == IB_WC_REM_ACCESS_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_ACCESS_ERR);
	else if (fault == EFA_RC_FAULT_REQUEST || conn->end.status == IB_WC_REM_INV_REQ_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_REQ_ERR);
	else if (fault || conn->end.status != IB_WC_WR_FLUSH_ERR)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_FATAL);

	if (conn->rq.shared)
		efa_rc_raise_qp_event(conn, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* Give back the closed channel's handle and peer. It keeps the lane's lock and memory. */
static void efa_rc_channel_detach(struct efa_rc_channel *channel)
{
	struct efa_rc_lane *lane = channel->lane;
	u16 handle = channel->conn.local.handle;
	struct efa_rc_peer *peer = NULL;
	struct efa_rc_slot *slot;

	/* ORDER: a poll finds channels under the lock, so none has this one after it. */
	if (channel->conn.grants.any_writable) {
		xa_store(&lane->handles, handle, xa_mk_value(ktime_get_seconds()), GFP_KERNEL);
		xa_set_mark(&lane->handles, handle, EFA_RC_QUARANTINED);
	} else {
		/* Or a client could use up its target's handles by connecting. */
		xa_erase(&lane->handles, handle);
	}

	scoped_guard(spinlock_irq, &lane->lock) {
		for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
			if (slot->channel == channel)
				efa_rc_slot_abandon(slot, IB_WC_WR_FLUSH_ERR);
		efa_rc_lane_run(lane);
		list_del(&channel->lane_node);
		list_del_init(&channel->owing_node);
		swap(peer, channel->peer);
		efa_rc_account_put(channel->account);
	}

	if (peer)
		efa_rc_peer_put(peer);
}

static void efa_rc_channel_work(struct work_struct *work)
{
	struct efa_rc_channel *channel = container_of(work, struct efa_rc_channel, work);
	struct efa_rc_mr *to_recall;
	unsigned long flags;
	bool closed;

	guard(efa_rc_noio)();

	flags = efa_rc_channel_lock(channel);
	to_recall = channel->conn.to_recall;
	closed = channel->conn.state == EFA_RC_CONN_CLOSED;
	efa_rc_channel_unlock(channel, flags);

	if (to_recall)
		efa_rc_channel_recall(channel, to_recall);
	if (!closed || completion_done(&channel->detached))
		return;

	if (channel->conn.rq.shared)
		efa_rc_run_srq_waiters(channel->conn.rq.shared);
	if (!READ_ONCE(channel->dying))
		efa_rc_channel_raise_events(channel);
	if (channel->lane)
		efa_rc_channel_detach(channel);
	complete_all(&channel->detached);
}

struct efa_rc_channel *efa_rc_channel_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *attr,
					     const struct efa_rc_domain *domain,
					     struct efa_rc_stats __percpu *stats)
{
	struct efa_rc_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	int err;

	if (!channel)
		return ERR_PTR(-ENOMEM);

	err = efa_rc_conn_init(&channel->conn, ibqp, attr, domain, stats);
	if (err) {
		kfree(channel);
		return ERR_PTR(err);
	}

	spin_lock_init(&channel->own_lock);
	channel->lock = &channel->own_lock;
	INIT_LIST_HEAD(&channel->turn_node);
	INIT_LIST_HEAD(&channel->stall_node);
	INIT_LIST_HEAD(&channel->owing_node);
	INIT_LIST_HEAD(&channel->cork.node);
	INIT_WORK(&channel->work, efa_rc_channel_work);
	init_completion(&channel->detached);
	kref_init(&channel->kref);
	return channel;
}

/* Waits for the adapter, but not for the peer. Those who hold a reference find it closed. */
void efa_rc_channel_destroy(struct efa_rc_channel *channel)
{
	WRITE_ONCE(channel->dying, true);
	efa_rc_channel_fail(channel, IB_WC_WR_FLUSH_ERR);
	wait_for_completion(&channel->detached);
	cancel_work_sync(&channel->work);
	efa_rc_conn_destroy(&channel->conn);
	efa_rc_channel_put(channel);
}

static void efa_rc_channel_release(struct kref *kref)
{
	struct efa_rc_channel *channel = container_of(kref, struct efa_rc_channel, kref);

	if (channel->lane)
		efa_rc_rail_put(channel->lane->rail);
	kfree_rcu(channel, rcu);
}

void efa_rc_channel_put(struct efa_rc_channel *channel)
{
	kref_put(&channel->kref, efa_rc_channel_release);
}

static int efa_rc_channel_join(struct efa_rc_channel *channel, struct efa_rc_lane *lane,
			       struct efa_rc_account *account, const struct efa_rc_terms *terms,
			       struct delayed_work *watcher, struct efa_rc_msg_address *address)
{
	lockdep_assert_held(&channel->own_lock);
	lockdep_assert_held(&lane->lock);

	if (channel->lane || channel->conn.state != EFA_RC_CONN_IDLE)
		return -EINVAL;
	if (!lane->live)
		return -ENODEV;

	kref_get(&lane->rail->kref);
	/* Pairs with the acquire in efa_rc_drive(). */
	smp_store_release(&channel->lane, lane);
	channel->watcher = watcher;
	channel->account = account;
	list_add_tail(&channel->lane_node, &lane->channels);
	efa_rc_conn_listen(&channel->conn, terms);
	address->qpn = cpu_to_le32(lane->srd.qp->qp_num);
	address->qkey = cpu_to_le32(lane->srd.qkey);

	/* Pairs with the acquire in efa_rc_channel_lock(). */
	smp_store_release(&channel->lock, &lane->lock);
	return 0;
}

/* A CQ drives the lane of one connection, so its others need interrupts. */
static struct efa_rc_lane *efa_rc_channel_choose_lane(struct efa_rc_channel *channel,
						      struct efa_rc_rail *rail)
{
	struct efa_rc_cq *cq = channel->conn.rq.queue.cq;

	return efa_rc_rail_lane(rail, cq->vector, cq->ibcq.poll_ctx == IB_POLL_DIRECT &&
				!cmpxchg(&cq->driven, NULL, &channel->conn));
}

/**
 * efa_rc_channel_attach() - put a new channel on the lane that suits its receive CQ
 * @channel: the channel
 * @rail: the rail
 * @host: its peer's
 * @watcher: is run if the connection fails, until efa_rc_channel_unwatch()
 * @wire: gets the terms to tell the peer
 *
 * Return: 0, or -EINVAL if the channel has been used before, or another error.
 */
int efa_rc_channel_attach(struct efa_rc_channel *channel, struct efa_rc_rail *rail, u64 host,
			  struct delayed_work *watcher, struct efa_rc_msg_terms *wire)
{
	struct efa_rc_lane *lane = efa_rc_channel_choose_lane(channel, rail);
	struct efa_rc_terms terms = {
		.cookie = get_random_u64(),
		.first_seq = get_random_u32(),
		.window = EFA_RC_WINDOW,
		.mtu = rail->mtu,
		.grant_slots = EFA_RC_GRANT_SLOTS,
		.read_depth = EFA_RC_READ_DEPTH,
	};
	struct efa_rc_account *account = efa_rc_account_get(lane, host);
	u32 handle;
	int err;

	if (!account)
		return -ENOMEM;

	err = xa_alloc_cyclic(&lane->handles, &handle, channel, xa_limit_16b, &lane->next_handle,
			      GFP_KERNEL);
	if (err < 0)
		goto put_account;

	terms.handle = handle;
	efa_rc_terms_pack(wire, &terms);

	spin_lock_irq(&channel->own_lock);
	spin_lock(&lane->lock);
	err = efa_rc_channel_join(channel, lane, account, &terms, watcher, &wire->address);
	spin_unlock(&lane->lock);
	spin_unlock_irq(&channel->own_lock);
	if (!err)
		return 0;

	xa_erase(&lane->handles, handle);
put_account:
	/* This also waits for a poll that has already found the entry. */
	spin_lock_irq(&lane->lock);
	efa_rc_account_put(account);
	spin_unlock_irq(&lane->lock);
	return err;
}

/* Start sending. @policy has what the handshake settled, and gets the rest here. */
void efa_rc_channel_start(struct efa_rc_channel *channel, struct efa_rc_peer *peer,
			  const struct efa_rc_msg_terms *wire, struct efa_rc_policy policy)
{
	struct efa_rc_terms terms;

	/* Grants that lie unused must leave MRs for others. */
	if (policy.theirs && efa_rc_rail_may_lend(peer->rail))
		policy.max_grants = min_t(u32, peer->rail->pool.wanted / 2, EFA_RC_GRANT_SLOTS);
	policy.threshold = READ_ONCE(efa_rc_params.direct_threshold);
	efa_rc_terms_unpack(&terms, wire);

	spin_lock_irq(&channel->lane->lock);
	if (channel->conn.state != EFA_RC_CONN_IDLE)
		goto unlock;

	refcount_inc(&peer->users);
	channel->peer = peer;
	channel->peer_qpn = le32_to_cpu(wire->address.qpn);
	channel->peer_qkey = le32_to_cpu(wire->address.qkey);
	efa_rc_conn_start(&channel->conn, &terms, &policy);
	if (READ_ONCE(peer->dead))
		efa_rc_conn_fail(&channel->conn, IB_WC_RETRY_EXC_ERR, 0);
	efa_rc_channel_run(channel);
unlock:
	spin_unlock_irq(&channel->lane->lock);
}

/* The peer has closed. On return the connection has failed. */
void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_farewell *farewell)
{
	spin_lock_irq(&channel->lane->lock);
	/* What has arrived, or has been done, is not to be flushed. */
	efa_rc_poll_now(channel->lane);
	if (!efa_rc_conn_failed(&channel->conn)) {
		efa_rc_conn_close(&channel->conn, farewell);
		efa_rc_channel_run(channel);
	}
	spin_unlock_irq(&channel->lane->lock);
}

/* On return the connection has failed, so its end no longer changes. */
void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status)
{
	unsigned long flags = efa_rc_channel_lock(channel);

	/* A last message is to leave, as it would have without the cork. */
	if (channel->conn.tx.corked)
		efa_rc_uncork(channel);
	if (channel->conn.state == EFA_RC_CONN_RUNNING)
		efa_rc_poll_now(channel->lane);
	if (!efa_rc_conn_failed(&channel->conn)) {
		efa_rc_conn_fail(&channel->conn, status, 0);
		efa_rc_channel_run(channel);
	}
	efa_rc_channel_unlock(channel, flags);
}

void efa_rc_channel_unwatch(struct efa_rc_channel *channel)
{
	spin_lock_irq(&channel->lane->lock);
	channel->watcher = NULL;
	spin_unlock_irq(&channel->lane->lock);
}

bool efa_rc_channel_failed(struct efa_rc_channel *channel)
{
	bool failed;

	spin_lock_irq(&channel->lane->lock);
	failed = efa_rc_conn_failed(&channel->conn);
	spin_unlock_irq(&channel->lane->lock);
	return failed;
}

/* Where its completions will be handled: completion vector n interrupts CPU n. */
int efa_rc_channel_node(struct efa_rc_channel *channel)
{
	return cpu_to_node(cpumask_local_spread(channel->conn.rq.queue.cq->vector, NUMA_NO_NODE));
}
