// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A connection's turns, and all else that its lanes report to it. */

#include "../efa_rc.h"
#include "../trace.h"
#include "channel.h"

static struct efa_rc_channel *efa_rc_owner(struct efa_rc_path *path)
{
	return to_efa_rc_channel_path(path)->channel;
}

static u8 efa_rc_number(struct efa_rc_path *path)
{
	return READ_ONCE(to_efa_rc_channel_path(path)->number);
}

static void efa_rc_uncork(struct efa_rc_channel *channel)
{
	if (channel->conn.tx.corked)
		hrtimer_try_to_cancel(&channel->uncorker);
	efa_rc_batch_end(&channel->conn);
}

static noinline void efa_rc_notice_change(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;
	struct efa_rc_channel_path *own;

	channel->noticed_proven = conn->paths.proven;
	if (channel->watcher)
		mod_delayed_work(efa_rc_conn_wq, channel->watcher, 0);
	if (conn->state == channel->noticed)
		return;

	trace_efa_rc_state(conn);
	channel->noticed = conn->state;
	efa_rc_uncork(channel);
	if (efa_rc_conn_failed(conn))
		list_for_each_entry(own, &channel->all_paths, node)
			WRITE_ONCE(own->path.cancelled, true);
	if (conn->state == EFA_RC_CONN_CLOSED)
		queue_work(efa_rc_conn_wq, &channel->work);
}

static void efa_rc_turn_later(struct efa_rc_channel *channel)
{
	if (!test_and_set_bit(0, &channel->deferred) && kref_get_unless_zero(&channel->kref))
		queue_work(efa_rc_conn_is_user(&channel->conn) ? efa_rc_user_wq : efa_rc_hw_wq,
			   &channel->turn_work);
}

static void efa_rc_notice_user(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;

	if (unlikely(conn->turn_wanted))
		efa_rc_turn_later(channel);
	conn->turn_wanted = false;

	if (unlikely(conn->end.retry_until) && conn->end.quiet &&
	    !hrtimer_is_queued(&channel->uncorker))
		hrtimer_start(&channel->uncorker, EFA_RC_RETRY_MS / 4 * NSEC_PER_MSEC,
			      HRTIMER_MODE_REL_SOFT);

	/* Its events have waited for the flush. */
	if (unlikely(channel->noticed_quiet && !conn->end.quiet) && !conn->sq.queue.muted)
		queue_work(efa_rc_conn_wq, &channel->work);
	channel->noticed_quiet = conn->end.quiet;
}

/* After a turn, hand on what needs a context that can sleep. */
static __always_inline void efa_rc_notice(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;

	if (unlikely(conn->to_recall))
		queue_work(efa_rc_conn_is_user(conn) ? efa_rc_recall_wq : efa_rc_conn_wq,
			   &channel->recall_work);
	if (unlikely(conn->state != channel->noticed ||
		     conn->paths.proven != channel->noticed_proven))
		efa_rc_notice_change(channel);
	if (efa_rc_conn_is_user(conn))
		efa_rc_notice_user(channel);
}

static enum efa_rc_turn efa_rc_on_turn(struct efa_rc_path *path, enum efa_rc_room room)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);
	struct efa_rc_conn *conn = &channel->conn;
	enum efa_rc_turn turn;
	bool owes;

	guard(spinlock)(&channel->lock);

	turn = efa_rc_conn_turn(conn, efa_rc_number(path), room);
	if (turn == EFA_RC_TURN_MORE)
		return turn;

	owes = conn->state == EFA_RC_CONN_RUNNING && efa_rc_conn_owes_ack(conn);
	/* One that has been dropped may even have been closed, and must stay off all lists. */
	if (likely(efa_rc_number(path) != EFA_RC_NO_PATH))
		efa_rc_path_expect(path, efa_rc_conn_awaits_acks(conn), owes);
	else if (owes)
		efa_rc_conn_ping_path(conn, conn->paths.home);
	efa_rc_notice(channel);
	return turn;
}

static bool efa_rc_on_receive(struct efa_rc_path *path, const void *packet, u32 len, u32 source)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);
	return efa_rc_number(path) != EFA_RC_NO_PATH &&
	       efa_rc_conn_receive(&channel->conn, efa_rc_number(path), packet, len, source);
}

static bool efa_rc_on_landed(struct efa_rc_path *path, u16 seq, u32 len, u32 source)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);

	if (efa_rc_number(path) == EFA_RC_NO_PATH ||
	    !efa_rc_conn_landed(&channel->conn, efa_rc_number(path), seq, source))
		return false;

	efa_rc_count(channel->conn.stats, EFA_RC_STAT_RX_BYTES, len);
	return true;
}

static bool efa_rc_on_sent(struct efa_rc_path *path, struct efa_rc_packet *packet,
			   enum ib_wc_status status, u32 vendor_err)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	/* It is the peer's word that requests wait for. A turn on this lane set tx.control. */
	if (likely(status == IB_WC_SUCCESS &&
		   efa_rc_conn_ignores_sent(&channel->conn, efa_rc_number(path), packet)))
		return false;

	guard(spinlock)(&channel->lock);
	efa_rc_conn_sent(&channel->conn, efa_rc_number(path), packet, status, vendor_err);
	return true;
}

static void efa_rc_on_map_done(struct efa_rc_hw_map *hw, enum ib_wc_status status, u32 vendor_err)
{
	struct efa_rc_map *map = (void *)hw->priv;

	guard(spinlock)(&efa_rc_owner(hw->path)->lock);

	if (map->state == EFA_RC_MAP_REGISTERING)
		efa_rc_map_registered(map, status == IB_WC_SUCCESS);
	else if (map->state == EFA_RC_MAP_RUNNING)
		efa_rc_transfer_done(map, status, vendor_err);
	else if (map->state == EFA_RC_MAP_INVALIDATING)
		efa_rc_map_invalidated(map, status == IB_WC_SUCCESS);
	else
		efa_rc_map_finish(map);
}

static void efa_rc_on_ping(struct efa_rc_path *path)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);
	efa_rc_conn_ping_path(&channel->conn, efa_rc_number(path));
}

/* If its other paths have failed too, the wait that shows that is not to start only later. */
static void efa_rc_on_silent(struct efa_rc_path *path)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);
	efa_rc_conn_ping_paths(&channel->conn, ~BIT(efa_rc_number(path)));
}

static void efa_rc_on_suspect(struct efa_rc_path *path)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);
	efa_rc_conn_suspect(&channel->conn, efa_rc_number(path));
}

static void efa_rc_on_lost(struct efa_rc_path *path, enum ib_wc_status status)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	guard(spinlock)(&channel->lock);

	efa_rc_conn_lose_path(&channel->conn, efa_rc_number(path), status, 0);
	/* It may not have been given its number yet. */
	to_efa_rc_channel_path(path)->dropped = true;
}

static bool efa_rc_on_tick(struct efa_rc_path *path)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);

	if (path != efa_rc_channel_home(channel))
		return false;

	guard(spinlock)(&channel->lock);
	return efa_rc_conn_tick(&channel->conn);
}

/* Send an acknowledgment that has waited long enough for a packet to ride on. */
static bool efa_rc_on_sweep(struct efa_rc_path *path)
{
	struct efa_rc_channel *channel = efa_rc_owner(path);
	struct efa_rc_conn *conn = &channel->conn;

	guard(spinlock)(&channel->lock);

	if (!efa_rc_conn_owes_ack(conn))
		return true;
	if (conn->rx.ack_age++ < msecs_to_jiffies(EFA_RC_ACK_DELAY_MS))
		return false;

	efa_rc_conn_ping(conn);
	return true;
}

const struct efa_rc_path_ops efa_rc_channel_path_ops = {
	.turn = efa_rc_on_turn,
	.receive = efa_rc_on_receive,
	.landed = efa_rc_on_landed,
	.sent = efa_rc_on_sent,
	.map_done = efa_rc_on_map_done,
	.ping = efa_rc_on_ping,
	.silent = efa_rc_on_silent,
	.suspect = efa_rc_on_suspect,
	.lost = efa_rc_on_lost,
	.tick = efa_rc_on_tick,
	.sweep = efa_rc_on_sweep,
};

/* Return: whether the caller has interrupts off, so that the work will uncork and run it. */
static bool efa_rc_defer(struct efa_rc_channel *channel)
{
	if (likely(!irqs_disabled()))
		return false;

	efa_rc_turn_later(channel);
	return true;
}

/* Give it a turn. Unless interrupts are off, it has had that on return. */
void efa_rc_channel_run(struct efa_rc_channel *channel)
{
	struct efa_rc_path *path;

	if (efa_rc_defer(channel))
		return;

	guard(rcu)();

	path = efa_rc_channel_home(channel);
	if (likely(path)) {
		efa_rc_path_run(path);
		return;
	}

	guard(spinlock_bh)(&channel->lock);
	efa_rc_conn_turn(&channel->conn, EFA_RC_NO_PATH, EFA_RC_ROOM_NONE);
	efa_rc_notice(channel);
}

/* Let go of the requests that it holds back, and give it a turn. */
void efa_rc_channel_uncork(struct efa_rc_channel *channel)
{
	if (efa_rc_defer(channel))
		return;

	scoped_guard(spinlock_bh, &channel->lock)
		efa_rc_uncork(channel);
	efa_rc_channel_run(channel);
}

/* Post sends, and give it a turn unless they are held back. */
int efa_rc_channel_post(struct efa_rc_channel *channel, const struct ib_send_wr *wr,
			const struct ib_send_wr **bad_wr)
{
	u64 limit = (u64)READ_ONCE(efa_rc_params.coalesce_us) * NSEC_PER_USEC;
	struct efa_rc_conn *conn = &channel->conn;
	int err;

	if (unlikely(irqs_disabled())) {
		err = efa_rc_conn_post_send(conn, wr, bad_wr, false);
		efa_rc_turn_later(channel);
		return err;
	}

	scoped_guard(spinlock_bh, &channel->lock) {
		err = efa_rc_conn_post_send(conn, wr, bad_wr, true);
		if (limit && efa_rc_batch_may_grow(conn)) {
			if (!conn->tx.corked)
				hrtimer_start(&channel->uncorker, limit,
					      HRTIMER_MODE_REL_PINNED_SOFT);
			conn->tx.corked = true;
			trace_efa_rc_cork(conn);
			return err;
		}
		efa_rc_uncork(channel);
	}
	efa_rc_channel_run(channel);
	return err;
}

void efa_rc_run_srq_waiters(struct efa_rc_srq *srq)
{
	/* A turn that is deferred takes its receive later, and the rest must keep their places. */
	u32 turns = irqs_disabled() ? READ_ONCE(srq->queue.nr_posted) : U32_MAX;
	struct efa_rc_conn *conn;

	/* Its queue pair may be destroyed meanwhile, and we might not sleep to put a reference. */
	guard(rcu)();

	while (turns-- && (conn = efa_rc_srq_next_waiter(srq)))
		efa_rc_channel_run(to_efa_rc_channel(conn));
}

static enum hrtimer_restart efa_rc_uncork_timer(struct hrtimer *timer)
{
	struct efa_rc_channel *channel = container_of(timer, struct efa_rc_channel, uncorker);

	scoped_guard(spinlock, &channel->lock)
		efa_rc_batch_expire(&channel->conn);
	efa_rc_channel_run(channel);
	return HRTIMER_NORESTART;
}

static void efa_rc_turn_work(struct work_struct *work)
{
	struct efa_rc_channel *channel = container_of(work, struct efa_rc_channel, turn_work);

	/* ORDER: the turn sees the posts of all who have found the bit set. */
	test_and_clear_bit(0, &channel->deferred);
	efa_rc_channel_uncork(channel);
	efa_rc_channel_put(channel);
}

void efa_rc_channel_init_turns(struct efa_rc_channel *channel)
{
	INIT_WORK(&channel->turn_work, efa_rc_turn_work);
	hrtimer_setup(&channel->uncorker, efa_rc_uncork_timer, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_SOFT);
}
