// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "conn.h"

#define EFA_RC_REFILL_AT_ONCE	256

static void efa_rc_cq_call_handler(struct tasklet_struct *notifier)
{
	struct efa_rc_cq *cq = container_of(notifier, struct efa_rc_cq, notifier);

	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);

	if (atomic_dec_and_test(&cq->notifying) && wq_has_sleeper(&cq->notified))
		wake_up_all(&cq->notified);
}

static void efa_rc_cq_notify(struct efa_rc_cq *cq)
{
	lockdep_assert_held(&cq->lock);

	cq->armed = EFA_RC_UNARMED;
	cq->put_off = 0;

	/*
	 * The core's own handlers only wake a poller. But one in our own softirq would leave that
	 * pending when it has woken its task, and so wake ksoftirqd too.
	 */
	if (cq->ring || (cq->ibcq.wc && cq->ibcq.poll_ctx != IB_POLL_SOFTIRQ)) {
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
		return;
	}

	/* A call that is still to come serves this arming too. */
	if (!test_bit(TASKLET_STATE_SCHED, &cq->notifier.state)) {
		atomic_inc(&cq->notifying);
		tasklet_schedule(&cq->notifier);
	}
}

static enum hrtimer_restart efa_rc_cq_period_over(struct hrtimer *timer)
{
	struct efa_rc_cq *cq = container_of(timer, struct efa_rc_cq, moderator);

	guard(spinlock_irqsave)(&cq->lock);

	if (cq->put_off) {
		/* A consumer that has gone on replying was not waiting for us. */
		if (!READ_ONCE(cq->replied))
			efa_rc_backoff_raise(&cq->backoff, EFA_RC_CQ_MAX_PENALTY);
		efa_rc_cq_notify(cq);
	}
	return HRTIMER_NORESTART;
}

void efa_rc_cq_init(struct efa_rc_cq *cq)
{
	spin_lock_init(&cq->lock);
	mutex_init(&cq->taking);
	INIT_LIST_HEAD(&cq->completed);
	INIT_LIST_HEAD(&cq->held);
	hrtimer_setup(&cq->moderator, efa_rc_cq_period_over, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	init_waitqueue_head(&cq->notified);
	tasklet_setup(&cq->notifier, efa_rc_cq_call_handler);
}

void efa_rc_cq_destroy(struct efa_rc_cq *cq)
{
	hrtimer_cancel(&cq->moderator);
	tasklet_kill(&cq->notifier);
}

static bool efa_rc_cq_awaits(const struct efa_rc_cq *cq, const struct efa_rc_wqe *wqe)
{
	if (cq->armed != EFA_RC_ARMED_SOLICITED)
		return cq->armed;
	return wqe->status != IB_WC_SUCCESS ||
	       ((wqe->opcode & IB_WC_RECV) && (wqe->flags & EFA_RC_WQE_SOLICITED));
}

/* An error is never put off. */
static void efa_rc_cq_notify_in_time(struct efa_rc_cq *cq, const struct efa_rc_wqe *wqe)
{
	bool unhurried = (wqe->flags & EFA_RC_WQE_UNHURRIED) && !cq->moderation_us;
	u32 count = unhurried ? EFA_RC_UNHURRIED_COUNT : cq->moderation_count;
	u32 usecs = unhurried ? EFA_RC_UNHURRIED_US : cq->moderation_us;

	if (!usecs || wqe->status != IB_WC_SUCCESS) {
		efa_rc_cq_notify(cq);
	} else if (++cq->put_off >= count) {
		efa_rc_backoff_relax(&cq->backoff, EFA_RC_CQ_RELIEF);
		efa_rc_cq_notify(cq);
	} else if (cq->put_off == 1) {
		WRITE_ONCE(cq->replied, false);
		hrtimer_start(&cq->moderator, usecs * NSEC_PER_USEC, HRTIMER_MODE_REL_PINNED);
	}
}

static void efa_rc_fill_entry(struct efa_rc_cq_entry *entry, const struct efa_rc_wqe *wqe)
{
	entry->wr_id = wqe->wr_id;
	entry->byte_len = wqe->done;
	entry->imm = wqe->imm;
	entry->qp_num = wqe->queue->ibqp->qp_num;
	entry->vendor_err = wqe->vendor_err;
	entry->status = wqe->status;
	entry->opcode = wqe->flags & EFA_RC_WQE_FLUSH ? EFA_RC_WC_FLUSH :
			wqe->flags & EFA_RC_WQE_ATOMIC_WRITE ? EFA_RC_WC_ATOMIC_WRITE : wqe->opcode;
	entry->flags = 0;

	if (!(wqe->opcode & IB_WC_RECV))
		return;

	if (wqe->flags & EFA_RC_WQE_INVALIDATE) {
		entry->flags = EFA_RC_WC_WITH_INV;
		entry->invalidated_key = wqe->key;
	} else if (wqe->flags & EFA_RC_WQE_IMMEDIATE) {
		entry->flags = EFA_RC_WC_WITH_IMM;
	}
}

/* Return: false if the ring is full, and the application will ask when it has polled some. */
static inline bool efa_rc_cq_has_room(struct efa_rc_ring *ring)
{
	if (likely(ring->count - efa_rc_ring_user_count(ring) <= ring->mask))
		return true;

	efa_rc_ring_ask(ring, true);
	return ring->count - efa_rc_ring_user_count(ring) <= ring->mask;
}

static inline void efa_rc_cq_push(struct efa_rc_ring *ring, struct efa_rc_wqe *wqe)
{
	efa_rc_fill_entry(efa_rc_ring_entry(ring, ring->count), wqe);
	/* ORDER: whoever polls this may post again at once. */
	efa_rc_wqe_put(wqe);
	/* Pairs with the application's acquire. */
	smp_store_release(&ring->header->kernel_count, ++ring->count);
}

static void efa_rc_cq_take_arming(struct efa_rc_cq *cq)
{
	const struct efa_rc_ring_header *header = cq->ring->header;
	u32 all, solicited;

	/* Pairs with the application's barrier: it sees the completion, or we see this. */
	smp_mb();
	all = READ_ONCE(header->armed);
	solicited = READ_ONCE(header->armed_solicited);
	if (all != cq->served)
		cq->armed = EFA_RC_ARMED_ALL;
	else if (solicited != cq->served_solicited && !cq->armed)
		cq->armed = EFA_RC_ARMED_SOLICITED;
	cq->served = all;
	cq->served_solicited = solicited;
}

static noinline void efa_rc_cq_add_to_ring(struct efa_rc_cq *cq, struct efa_rc_wqe *wqe)
{
	/* The entry may be another request's as soon as it has been pushed. */
	const struct efa_rc_wqe summary = {
		.flags = wqe->flags, .opcode = wqe->opcode, .status = wqe->status,
	};

	guard(spinlock_irqsave)(&cq->lock);

	if (unlikely(wqe->queue->muted)) {
		efa_rc_wqe_put(wqe);
		return;
	}

	if (likely(list_empty(&cq->completed)) && efa_rc_cq_has_room(cq->ring))
		efa_rc_cq_push(cq->ring, wqe);
	else
		list_add_tail(&wqe->node, &cq->completed);

	efa_rc_cq_take_arming(cq);
	if (efa_rc_cq_awaits(cq, &summary))
		efa_rc_cq_notify_in_time(cq, &summary);
}

/* Take all the entries on @finished, which is then undefined. */
void efa_rc_cq_add(struct efa_rc_cq *cq, struct list_head *finished)
{
	struct efa_rc_wqe *wqe, *next;

	/* An application chooses how many there are, so interrupts get in between. */
	if (cq->ring) {
		list_for_each_entry_safe(wqe, next, finished, node)
			efa_rc_cq_add_to_ring(cq, wqe);
		return;
	}

	guard(spinlock_irqsave)(&cq->lock);

	list_for_each_entry(wqe, finished, node) {
		if (!cq->armed)
			break;
		if (efa_rc_cq_awaits(cq, wqe))
			efa_rc_cq_notify_in_time(cq, wqe);
	}
	list_splice_tail(finished, &cq->completed);
}

/* An application's doorbell. It is asked to ring again for as long as some are chained. */
void efa_rc_cq_refill(struct efa_rc_cq *cq)
{
	int budget = EFA_RC_REFILL_AT_ONCE;
	struct efa_rc_wqe *wqe;

	guard(mutex)(&cq->taking);
	guard(spinlock_irq)(&cq->lock);

	while (budget-- && (wqe = efa_rc_first_wqe(&cq->completed)) &&
	       efa_rc_cq_has_room(cq->ring)) {
		list_del(&wqe->node);
		efa_rc_cq_push(cq->ring, wqe);
	}
	efa_rc_ring_ask(cq->ring, !list_empty(&cq->completed));
}

/* Discard the completions of @queue, which adds no more. The CQ may be shared and live on. */
void efa_rc_cq_purge(struct efa_rc_cq *cq, const struct efa_rc_queue *queue)
{
	struct efa_rc_wqe *wqe, *next;
	u32 seen = 0;

	guard(mutex)(&cq->taking);

	spin_lock_irq(&cq->lock);
	list_for_each_entry_safe(wqe, next, &cq->completed, node) {
		if (wqe->queue == queue) {
			list_del(&wqe->node);
			efa_rc_wqe_put(wqe);
		}
		/* An application can chain as many as it likes. */
		if (cq->ring && !(++seen % EFA_RC_REFILL_AT_ONCE)) {
			spin_unlock_irq(&cq->lock);
			cond_resched();
			spin_lock_irq(&cq->lock);
		}
	}

	/* ib_free_cq() stops its poller before it tells us, and a late call would restart it. */
	if (cq->put_off)
		efa_rc_cq_notify(cq);
	spin_unlock_irq(&cq->lock);

	/* Unlike tasklet_kill(), this loses no call that is asked for meanwhile. */
	wait_event(cq->notified, !atomic_read(&cq->notifying));
}

/* Drop the CQ's pointers to @conn. Whoever has already loaded one is protected by RCU. */
void efa_rc_cq_forget(struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	cmpxchg(&cq->driven, conn, NULL);

	guard(spinlock_irqsave)(&cq->lock);
	list_del_init(&conn->batch.node);
}

/* Return: whether the next poll or arming will release @conn. */
bool efa_rc_cq_hold(struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	if (!READ_ONCE(cq->in_batch))
		return false;

	guard(spinlock_irqsave)(&cq->lock);

	if (cq->in_batch && list_empty(&conn->batch.node))
		list_add_tail(&conn->batch.node, &cq->held);
	return cq->in_batch;
}

/* Call @uncork, with no lock, for the connections that are held now. Under RCU. */
void efa_rc_cq_release(struct efa_rc_cq *cq, void (*uncork)(struct efa_rc_conn *conn))
{
	struct efa_rc_conn *conn;
	unsigned long flags;
	LIST_HEAD(due);

	/* The lock guards @due too, as efa_rc_cq_forget() may take one off it. */
	spin_lock_irqsave(&cq->lock, flags);
	list_splice_init(&cq->held, &due);
	while ((conn = list_first_entry_or_null(&due, struct efa_rc_conn, batch.node))) {
		list_del_init(&conn->batch.node);
		spin_unlock_irqrestore(&cq->lock, flags);
		uncork(conn);
		spin_lock_irqsave(&cq->lock, flags);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
}

static void efa_rc_fill_wc(struct ib_wc *wc, const struct efa_rc_wqe *wqe)
{
	memset_startat(wc, 0, ex);
	wc->wr_id = wqe->wr_id;
	wc->status = wqe->status;
	wc->opcode = wqe->opcode;
	wc->vendor_err = wqe->vendor_err;
	wc->byte_len = wqe->done;
	wc->qp = wqe->queue->ibqp;
	wc->port_num = 1;

	if (!(wqe->opcode & IB_WC_RECV))
		return;

	if (wqe->flags & EFA_RC_WQE_INVALIDATE) {
		wc->wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = wqe->key;
	} else if (wqe->flags & EFA_RC_WQE_IMMEDIATE) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = wqe->imm;
	}
}

int efa_rc_cq_poll(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	struct efa_rc_wqe *wqe, *next;
	int polled = 0, prompts = 0;

	guard(spinlock_irqsave)(&cq->lock);

	list_for_each_entry_safe(wqe, next, &cq->completed, node) {
		if (polled >= budget)
			break;
		prompts += (wqe->opcode & IB_WC_RECV) || wqe->opcode == IB_WC_RDMA_READ;
		efa_rc_fill_wc(&wc[polled++], wqe);
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
	/* Only ib_alloc_cq() sets ->wc. */
	WRITE_ONCE(cq->in_batch, prompts > 1 && ibcq->wc && ibcq->poll_ctx != IB_POLL_DIRECT);
	return polled;
}

int efa_rc_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	enum efa_rc_arming arming = solicited ? EFA_RC_ARMED_SOLICITED : EFA_RC_ARMED_ALL;
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	bool missed;

	if (!ibcq->comp_handler)
		return -EINVAL;

	guard(spinlock_irqsave)(&cq->lock);

	WRITE_ONCE(cq->in_batch, false);
	cq->armed = max(cq->armed, arming);
	missed = !list_empty(&cq->completed);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

/* A call that is already put off keeps its time. */
int efa_rc_cq_moderate(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);

	cq->moderation_count = count;
	cq->moderation_us = period_us;
	return 0;
}
