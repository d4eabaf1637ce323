// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holding requests back for those that are about to follow, so that they
 * share a packet, a doorbell and the peer's interrupt. A server's replies follow
 * each other while it works through a batch of completions. A client's requests
 * do until it has replaced those that have been answered.
 */

#include "internal.h"

/* A batch goes once it has this many posts, or this many bytes. */
#define EFA_RC_CORK_POSTS	12
#define EFA_RC_CORK_BYTES	SZ_256K
/* A client holds back at most this share of its depth. The rest keeps its server busy. */
#define EFA_RC_CORK_DIVISOR	2
/* For backoff.h: the limit in posts, and the share that each batch takes off. */
#define EFA_RC_CORK_MAX_PENALTY	SZ_64K
#define EFA_RC_CORK_RELIEF	16

static void efa_rc_end_batch(struct efa_rc_channel *channel)
{
	channel->cork.posts = 0;
	channel->conn.sq.backlog = 0;
}

/* Let the channel's requests go in the next run. */
void efa_rc_uncork(struct efa_rc_channel *channel)
{
	struct efa_rc_cork *cork = &channel->cork;
	struct efa_rc_lane *lane = channel->lane;

	efa_rc_end_batch(channel);
	efa_rc_backoff_relax(&cork->backoff, EFA_RC_CORK_RELIEF);
	channel->conn.tx.corked = false;
	list_del_init(&cork->node);
	if (list_empty(&lane->corked) && hrtimer_is_queued(&lane->uncorker))
		hrtimer_try_to_cancel(&lane->uncorker);
	efa_rc_lane_wake(channel);
}

static enum hrtimer_restart efa_rc_uncork_timer(struct hrtimer *timer)
{
	struct efa_rc_lane *lane = container_of(timer, struct efa_rc_lane, uncorker);
	struct efa_rc_channel *channel, *next;
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	list_for_each_entry_safe(channel, next, &lane->corked, cork.node) {
		channel->cork.depth = 0;
		efa_rc_backoff_raise(&channel->cork.backoff, EFA_RC_CORK_MAX_PENALTY);
		efa_rc_uncork(channel);
	}
	efa_rc_lane_run(lane);
	spin_unlock_irqrestore(&lane->lock, flags);
	return HRTIMER_NORESTART;
}

void efa_rc_cork_init(struct efa_rc_lane *lane)
{
	INIT_LIST_HEAD(&lane->corked);
	hrtimer_setup(&lane->uncorker, efa_rc_uncork_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

static bool efa_rc_more_will_follow(struct efa_rc_channel *channel)
{
	struct efa_rc_cork *cork = &channel->cork;
	struct efa_rc_conn *conn = &channel->conn;

	if (conn->unanswered <= 0)
		return conn->unanswered && efa_rc_cq_hold(conn->rq.queue.cq, conn);

	return conn->unanswered < cork->depth && cork->posts < cork->depth / EFA_RC_CORK_DIVISOR;
}

static bool efa_rc_may_cork(struct efa_rc_channel *channel)
{
	const struct efa_rc_conn *conn = &channel->conn;
	struct efa_rc_cork *cork = &channel->cork;

	cork->depth = max(cork->depth, conn->unanswered);
	if (efa_rc_backoff_passes(&cork->backoff))
		return false;

	return conn->state == EFA_RC_CONN_RUNNING && !conn->sq.awaited &&
	       conn->sq.backlog < EFA_RC_CORK_BYTES && ++cork->posts < EFA_RC_CORK_POSTS &&
	       efa_rc_more_will_follow(channel);
}

/* After a post, with the channel locked, and in place of efa_rc_channel_run(). */
void efa_rc_channel_posted(struct efa_rc_channel *channel)
{
	u64 limit = (u64)READ_ONCE(efa_rc_params.coalesce_us) * NSEC_PER_USEC;
	struct efa_rc_lane *lane = channel->lane;
	struct efa_rc_conn *conn = &channel->conn;

	if (!limit || !efa_rc_may_cork(channel)) {
		if (conn->tx.corked)
			efa_rc_uncork(channel);
		else
			efa_rc_end_batch(channel);
		efa_rc_channel_run(channel);
	} else if (!conn->tx.corked) {
		if (list_empty(&lane->corked))
			hrtimer_start(&lane->uncorker, limit, HRTIMER_MODE_REL);
		list_add_tail(&channel->cork.node, &lane->corked);
		conn->tx.corked = true;
	}
}

/* The consumer has come back to @cq. With no channel locked. */
void efa_rc_cq_uncork(struct efa_rc_cq *cq)
{
	struct efa_rc_channel *channel;
	struct efa_rc_conn *conn;
	unsigned long flags;

	/* Its queue pair may be destroyed meanwhile. */
	guard(rcu)();

	conn = efa_rc_cq_release(cq);
	if (!conn)
		return;

	channel = to_efa_rc_channel(conn);
	flags = efa_rc_channel_lock(channel);
	if (conn->tx.corked) {
		efa_rc_uncork(channel);
		efa_rc_lane_run(channel->lane);
	}
	efa_rc_channel_unlock(channel, flags);
}
