// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "../trace.h"
#include "conn.h"

/*
 * Whether to let a reply's completion wait for others, which saves the core's
 * worker a wake-up. A consumer that waits for each shows itself by the timer.
 */
static bool efa_rc_reply_may_wait(struct efa_rc_cq *cq)
{
	WRITE_ONCE(cq->replied, true);
	return !efa_rc_backoff_passes(&cq->backoff) && cq->ibcq.poll_ctx == IB_POLL_WORKQUEUE;
}

/*
 * Unless its queue is filling up, a consumer with one CQ waits for the answer to
 * a SEND, which acknowledges it too. So does a client that leaves its send CQ to
 * a worker, as NFS's does. A server with two CQs may only want a reply's memory
 * back. Any other request is waited for itself. @wqe is signalled.
 */
u16 efa_rc_urgency(struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	struct efa_rc_cq *cq = conn->sq.queue.cq;

	if (wqe->opcode != IB_WC_SEND || conn->sq.unfinished > conn->sq.half_depth)
		return EFA_RC_WQE_AWAITED;
	if (cq == conn->rq.queue.cq)
		return 0;
	if (conn->batch.unanswered <= 0)
		return efa_rc_reply_may_wait(cq) ? EFA_RC_WQE_UNHURRIED : EFA_RC_WQE_AWAITED;
	return conn->policy.active && cq->ibcq.poll_ctx == IB_POLL_WORKQUEUE ? 0 :
									       EFA_RC_WQE_AWAITED;
}

/*
 * A server's replies follow each other while it works through a batch of
 * completions, and so do its READs. A client's requests do until it has replaced those
 * that were answered, unless it is waiting for one of them.
 */
static bool efa_rc_more_will_follow(struct efa_rc_conn *conn)
{
	struct efa_rc_batch *batch = &conn->batch;

	if (batch->unanswered <= 0)
		return batch->unanswered && efa_rc_cq_hold(conn->rq.queue.cq, conn);

	return !conn->sq.awaited && batch->unanswered < batch->depth &&
	       batch->posts < batch->depth / EFA_RC_CORK_DIVISOR;
}

/* After a post. Return: whether to hold its requests back, and set tx.corked. */
bool efa_rc_batch_may_grow(struct efa_rc_conn *conn)
{
	struct efa_rc_batch *batch = &conn->batch;

	batch->depth = max(batch->depth, batch->unanswered);
	if (efa_rc_backoff_passes(&batch->backoff))
		return false;

	return conn->state == EFA_RC_CONN_RUNNING && batch->bytes < EFA_RC_CORK_BYTES &&
	       ++batch->posts < EFA_RC_CORK_POSTS && efa_rc_more_will_follow(conn);
}

/* Let the requests go in the next turn. */
void efa_rc_batch_end(struct efa_rc_conn *conn)
{
	if (conn->tx.corked) {
		trace_efa_rc_uncork(conn);
		efa_rc_backoff_relax(&conn->batch.backoff, EFA_RC_CORK_RELIEF);
	}
	conn->tx.corked = false;
	conn->batch.posts = 0;
	conn->batch.bytes = 0;
}

/* The same, when their time is up. */
void efa_rc_batch_expire(struct efa_rc_conn *conn)
{
	if (conn->tx.corked) {
		conn->batch.depth = 0;
		efa_rc_backoff_raise(&conn->batch.backoff, EFA_RC_CORK_MAX_PENALTY);
		efa_rc_batch_end(conn);
	}
}
