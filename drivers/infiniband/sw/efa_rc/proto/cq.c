// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "queue.h"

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
	INIT_LIST_HEAD(&cq->completed);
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
		hrtimer_start(&cq->moderator, usecs * NSEC_PER_USEC, HRTIMER_MODE_REL);
	}
}

void efa_rc_cq_add(struct efa_rc_cq *cq, struct efa_rc_wqe *wqe)
{
	guard(spinlock_irqsave)(&cq->lock);

	list_add_tail(&wqe->node, &cq->completed);
	if (efa_rc_cq_awaits(cq, wqe))
		efa_rc_cq_notify_in_time(cq, wqe);
}

/* Discard the completions of @queue, which adds no more. The CQ may be shared and live on. */
void efa_rc_cq_purge(struct efa_rc_cq *cq, const struct efa_rc_queue *queue)
{
	struct efa_rc_wqe *wqe, *next;

	spin_lock_irq(&cq->lock);
	list_for_each_entry_safe(wqe, next, &cq->completed, node) {
		if (wqe->queue == queue) {
			list_del(&wqe->node);
			efa_rc_wqe_put(wqe);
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
	cmpxchg(&cq->corked, conn, NULL);
}

/* Return: whether the next poll or arming will release @conn. */
bool efa_rc_cq_hold(struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	if (!READ_ONCE(cq->in_batch))
		return false;

	guard(spinlock_irqsave)(&cq->lock);

	if (cq->in_batch && !cq->corked)
		WRITE_ONCE(cq->corked, conn);
	return cq->corked == conn;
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
	struct efa_rc_wqe *wqe;
	int polled = 0, receives = 0;

	guard(spinlock_irqsave)(&cq->lock);

	while (polled < budget && (wqe = efa_rc_first_wqe(&cq->completed))) {
		receives += !!(wqe->opcode & IB_WC_RECV);
		efa_rc_fill_wc(&wc[polled++], wqe);
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
	/* Only ib_alloc_cq() sets ->wc. */
	WRITE_ONCE(cq->in_batch, receives > 1 && ibcq->wc && ibcq->poll_ctx != IB_POLL_DIRECT);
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
