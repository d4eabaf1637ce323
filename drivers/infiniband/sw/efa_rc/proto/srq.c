// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "internal.h"

#define EFA_RC_SRQ_IDLE_TICKS	(2 * EFA_RC_TICKS_PER_SEC)
#define EFA_RC_SRQ_EXCUSED_MS	(20 * MSEC_PER_SEC)

static void efa_rc_srq_raise_limit(struct irq_work *work)
{
	struct ib_srq *ibsrq = &container_of(work, struct efa_rc_srq, limit_event)->ibsrq;
	struct ib_event event = {
		.device = ibsrq->device,
		.element.srq = ibsrq,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (ibsrq->event_handler)
		ibsrq->event_handler(&event, ibsrq->srq_context);
}

/* @srq is zeroed, but for its queue's ring. */
int efa_rc_srq_init(struct efa_rc_srq *srq, const struct ib_srq_attr *attr,
		    const struct efa_rc_domain *domain)
{
	srq->domain = *domain;
	srq->max_wr = attr->max_wr;
	srq->depth = attr->max_wr;
	mutex_init(&srq->resize_lock);
	init_irq_work(&srq->limit_event, efa_rc_srq_raise_limit);
	INIT_LIST_HEAD(&srq->waiters);
	return efa_rc_queue_init(&srq->queue, attr->max_wr, attr->max_sge, 0);
}

/* Its connections are gone. Receives that are still posted get no completion. */
void efa_rc_srq_destroy(struct efa_rc_srq *srq)
{
	irq_work_sync(&srq->limit_event);
	efa_rc_queue_destroy(&srq->queue);
}

/* For one caller at a time. */
int efa_rc_srq_reserve(struct efa_rc_srq *srq, u32 depth)
{
	int err = depth > srq->depth ? efa_rc_queue_grow(&srq->queue, depth - srq->depth) : 0;

	if (!err)
		srq->depth = max(srq->depth, depth);
	return err;
}

/* An application's receives stay in its ring until one is needed. */
static void efa_rc_srq_stock(struct efa_rc_srq *srq)
{
	if (srq->queue.ring && !srq->queue.nr_posted)
		efa_rc_ring_take_receives(&srq->queue, 1);
}

static u32 efa_rc_srq_left(const struct efa_rc_srq *srq)
{
	const struct efa_rc_ring *ring = srq->queue.ring;

	return srq->queue.nr_posted + (ring ? max(efa_rc_ring_pending(ring), 0) : 0);
}

/* Return: the connection that has waited longest, if there is a receive for it. */
struct efa_rc_conn *efa_rc_srq_next_waiter(struct efa_rc_srq *srq)
{
	struct efa_rc_conn *conn = NULL;

	/* One that joins the line after the caller's post has found that used up. */
	if (list_empty_careful(&srq->waiters))
		return NULL;

	guard(spinlock_irqsave)(&srq->queue.lock);

	efa_rc_srq_stock(srq);
	if (srq->queue.nr_posted && !list_empty(&srq->waiters)) {
		conn = list_first_entry(&srq->waiters, struct efa_rc_conn, rq.waiter);
		list_del_init(&conn->rq.waiter);
	}
	return conn;
}

/* Move a receive to @conn's own list, or else put @conn in line. */
void efa_rc_srq_take(struct efa_rc_conn *conn)
{
	struct efa_rc_srq *srq = conn->rq.shared;
	struct efa_rc_wqe *wqe;

	guard(spinlock_irqsave)(&srq->queue.lock);

	efa_rc_srq_stock(srq);
	wqe = efa_rc_first_wqe(&srq->queue.inbox);
	if (!wqe) {
		if (list_empty(&conn->rq.waiter))
			list_add_tail(&conn->rq.waiter, &srq->waiters);
		return;
	}

	list_del_init(&conn->rq.waiter);
	list_move_tail(&wqe->node, &conn->rq.posted);
	wqe->queue = &conn->rq.queue;
	srq->queue.nr_posted--;
	if (srq->queue.ring && list_empty(&srq->waiters))
		efa_rc_ring_ask(srq->queue.ring, false);

	if (srq->limit && efa_rc_srq_left(srq) < srq->limit) {
		WRITE_ONCE(srq->limit, 0);
		irq_work_queue(&srq->limit_event);
	}
}

/* A peer that stops in mid-message may not keep the receive from those who wait for one. */
void efa_rc_srq_tick(struct efa_rc_conn *conn)
{
	/* It is our adapter that the message waits for. */
	if (efa_rc_pulls_lead_has_map(conn))
		return;

	if (!list_empty(&conn->rq.posted) && ++conn->rq.idle_ticks > EFA_RC_SRQ_IDLE_TICKS &&
	    !list_empty_careful(&conn->rq.shared->waiters))
		efa_rc_conn_fail(conn, IB_WC_RESP_TIMEOUT_ERR, 0);
}

/* A path has gone or has answered. That gives the peer more time, but it could do so for ever. */
void efa_rc_srq_excuse(struct efa_rc_conn *conn)
{
	u64 now = efa_rc_carrier_now(conn);

	if (!conn->rq.shared || list_empty(&conn->rq.posted))
		return;

	conn->rq.excused_at = conn->rq.excused_at ?: now;
	if (now - conn->rq.excused_at < EFA_RC_SRQ_EXCUSED_MS)
		conn->rq.idle_ticks = 0;
	else if (!list_empty_careful(&conn->rq.shared->waiters))
		efa_rc_conn_fail(conn, IB_WC_RESP_TIMEOUT_ERR, 0);
}

/*
 * Give back receives whose messages will not be delivered, as nvmet and srpt
 * never post a flushed one again. The connection's owner then gives each
 * efa_rc_srq_next_waiter() a turn.
 */
void efa_rc_srq_give_back(struct efa_rc_conn *conn, struct list_head *receives)
{
	struct efa_rc_srq *srq = conn->rq.shared;
	struct efa_rc_wqe *wqe;

	while ((wqe = efa_rc_first_wqe(receives)) && wqe->status == IB_WC_SUCCESS) {
		wqe->opcode = IB_WC_RECV;
		wqe->flags &= EFA_RC_WQE_SIGNALED | EFA_RC_WQE_USES_MR;
		wqe->planned = 0;
		wqe->done = 0;
		wqe->queue = &srq->queue;

		guard(spinlock_irqsave)(&srq->queue.lock);
		list_move(&wqe->node, &srq->queue.inbox);
		srq->queue.nr_posted++;
	}
}

/* The connection has failed, and takes no more. */
void efa_rc_srq_leave(struct efa_rc_conn *conn)
{
	scoped_guard(spinlock_irqsave, &conn->rq.shared->queue.lock)
		list_del_init(&conn->rq.waiter);
	efa_rc_srq_give_back(conn, &conn->rq.posted);
}
