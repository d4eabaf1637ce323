// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When an application's work queues are looked at.
 *
 * Receives are taken when a message needs one. Sends are taken in each turn, unless earlier
 * ones have yet to leave. While the connection is busy, the peer is about to cause a turn, so
 * it needs no doorbell, and what has been posted meanwhile shares packets.
 *
 * An application can post as fast as we take, so a turn takes only so many. If nothing has
 * been sent that would bound the work, the rest is left to the owner's worker.
 */

#include "internal.h"

#define EFA_RC_SENDS_AT_ONCE	64

void efa_rc_ring_retire(struct efa_rc_queue *queue, struct efa_rc_wqe *wqe)
{
	struct efa_rc_ring *ring = queue->ring;

	guard(spinlock_irqsave)(&queue->lock);

	llist_add(&wqe->free, &queue->free);
	/* Pairs with the application's acquire: what it then posts finds a free entry. */
	smp_store_release(&ring->header->kernel_count, ++ring->retired);
}

/* Move at most @most receives to the inbox. With none, the next post rings the doorbell. */
void efa_rc_ring_take_receives(struct efa_rc_queue *queue, int most)
{
	struct efa_rc_ring *ring = queue->ring;
	int pending = efa_rc_ring_pending(ring);
	struct efa_rc_wqe *wqe;

	lockdep_assert_held(&queue->lock);

	if (pending <= 0) {
		efa_rc_ring_ask(ring, true);
		pending = efa_rc_ring_pending(ring);
	}

	pending = min(pending, most);
	while (pending-- > 0 && (wqe = efa_rc_wqe_get(queue))) {
		efa_rc_parse_receive(wqe, efa_rc_ring_entry(ring, ring->count++));
		trace_efa_rc_post(wqe);
		list_add_tail(&wqe->node, &queue->inbox);
		queue->nr_posted++;
	}
}

static bool efa_rc_is_backed_up(const struct efa_rc_conn *conn)
{
	return !list_empty(&conn->sq.posted) || !list_empty(&conn->sq.prepared);
}

static bool efa_rc_is_busy(const struct efa_rc_conn *conn)
{
	return conn->sq.awaited && conn->sq.unfinished >= EFA_RC_BUSY_DEPTH &&
	       conn->state == EFA_RC_CONN_RUNNING;
}

static void efa_rc_await(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	wqe->flags |= EFA_RC_WQE_AWAITED;
	conn->sq.awaited++;
}

static void efa_rc_take_sends(struct efa_rc_conn *conn, int count)
{
	struct efa_rc_queue *queue = &conn->sq.queue;
	struct efa_rc_wqe *wqe = NULL;

	for (; count; count--) {
		wqe = efa_rc_wqe_get(queue);
		/* It has posted more than its queue holds. */
		if (!wqe) {
			conn->sq.look_again = false;
			return;
		}

		efa_rc_parse_send(conn, wqe, efa_rc_ring_entry(queue->ring, queue->ring->count++));
		trace_efa_rc_post(wqe);
		list_add_tail(&wqe->node, &conn->sq.posted);
		conn->sq.unfinished++;
		if (wqe->flags & EFA_RC_WQE_SIGNALED)
			efa_rc_await(conn, wqe);
	}

	if (!conn->sq.awaited && conn->sq.unfinished >= EFA_RC_STREAM_DEPTH)
		efa_rc_await(conn, wqe);
}

/* In a turn, once it has completed what it can. Return: whether there are new requests. */
bool efa_rc_ring_take_sends(struct efa_rc_conn *conn)
{
	struct efa_rc_ring *ring = conn->sq.queue.ring;
	int pending;

	conn->sq.look_again = efa_rc_is_backed_up(conn);
	efa_rc_ring_ask(ring, !conn->sq.look_again && !efa_rc_is_busy(conn));
	if (conn->sq.look_again)
		return false;

	pending = efa_rc_ring_pending(ring);
	if (pending < 0)
		efa_rc_conn_fail(conn, IB_WC_LOC_QP_OP_ERR, 0);
	if (pending <= 0)
		return false;

	conn->sq.look_again = pending > EFA_RC_SENDS_AT_ONCE;
	efa_rc_take_sends(conn, min(pending, EFA_RC_SENDS_AT_ONCE));
	return true;
}

/* After a turn that has no more to do. Return: whether the next is to follow at once. */
bool efa_rc_ring_end_turn(struct efa_rc_conn *conn, bool has_sent)
{
	struct efa_rc_ring *ring = conn->sq.queue.ring;
	bool busy = efa_rc_is_busy(conn);

	if (efa_rc_is_backed_up(conn) || (busy && !conn->sq.look_again)) {
		efa_rc_ring_ask(ring, false);
		return false;
	}
	if (!conn->sq.look_again && ring->doorbell)
		return false;

	conn->turn_wanted |= !has_sent;
	return has_sent;
}
