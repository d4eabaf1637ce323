// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/wait_bit.h>

#include "queue.h"

/* The moderation of EFA_RC_WQE_UNHURRIED completions, if the consumer has set none. */
#define EFA_RC_UNHURRIED_COUNT	8
#define EFA_RC_UNHURRIED_US	2000
/* For backoff.h: the limit in replies, and the share that a full batch takes off. */
#define EFA_RC_CQ_MAX_PENALTY	4096
#define EFA_RC_CQ_RELIEF	2

static void efa_rc_cq_call_handler(struct tasklet_struct *notifier)
{
	struct efa_rc_cq *cq = container_of(notifier, struct efa_rc_cq, notifier);

	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);

	if (atomic_dec_and_test(&cq->notifying))
		wake_up_var(&cq->notifying);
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
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (cq->put_off) {
		/* A consumer that has gone on replying was not waiting for us. */
		if (!READ_ONCE(cq->replied))
			efa_rc_backoff_raise(&cq->backoff, EFA_RC_CQ_MAX_PENALTY);
		efa_rc_cq_notify(cq);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	return HRTIMER_NORESTART;
}

void efa_rc_cq_init(struct efa_rc_cq *cq)
{
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->completed);
	hrtimer_setup(&cq->moderator, efa_rc_cq_period_over, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	tasklet_setup(&cq->notifier, efa_rc_cq_call_handler);
}

/* Unlike tasklet_kill(), this loses no call that is asked for meanwhile. */
static void efa_rc_cq_wait_for_calls(struct efa_rc_cq *cq)
{
	wait_var_event(&cq->notifying, !atomic_read(&cq->notifying));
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

/*
 * Whether to let a reply's completion wait for others, which saves the core's
 * worker a wake-up. A consumer that waits for each shows itself by the timer.
 */
bool efa_rc_cq_is_patient(struct efa_rc_cq *cq)
{
	WRITE_ONCE(cq->replied, true);
	return !efa_rc_backoff_passes(&cq->backoff) && cq->ibcq.poll_ctx == IB_POLL_WORKQUEUE;
}

/* Interrupts are off. */
void efa_rc_cq_add(struct efa_rc_cq *cq, struct efa_rc_wqe *wqe)
{
	spin_lock(&cq->lock);
	list_add_tail(&wqe->node, &cq->completed);
	if (efa_rc_cq_awaits(cq, wqe))
		efa_rc_cq_notify_in_time(cq, wqe);
	spin_unlock(&cq->lock);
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
	efa_rc_cq_wait_for_calls(cq);
}

/* Drop the CQ's pointers to @conn. Whoever has already loaded one is protected by RCU. */
void efa_rc_cq_forget(struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	cmpxchg(&cq->driven, conn, NULL);

	spin_lock_irq(&cq->lock);
	if (cq->corked == conn)
		WRITE_ONCE(cq->corked, NULL);
	spin_unlock_irq(&cq->lock);
}

/* Interrupts are off. Return: whether the next poll or arming will release @conn. */
bool efa_rc_cq_hold(struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	bool held;

	if (!READ_ONCE(cq->in_batch))
		return false;

	spin_lock(&cq->lock);
	if (cq->in_batch && !cq->corked)
		WRITE_ONCE(cq->corked, conn);
	held = cq->corked == conn;
	spin_unlock(&cq->lock);
	return held;
}

struct efa_rc_conn *efa_rc_cq_release(struct efa_rc_cq *cq)
{
	struct efa_rc_conn *conn;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	conn = cq->corked;
	WRITE_ONCE(cq->corked, NULL);
	spin_unlock_irqrestore(&cq->lock, flags);
	return conn;
}

static void efa_rc_fill_wc(struct ib_wc *wc, const struct efa_rc_wqe *wqe)
{
	*wc = (struct ib_wc) {
		.wr_id = wqe->wr_id,
		.status = wqe->status,
		.opcode = wqe->opcode,
		.vendor_err = wqe->vendor_err,
		.byte_len = wqe->done,
		.qp = wqe->queue->ibqp,
		.port_num = 1,
	};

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
	unsigned long flags;
	int polled = 0, receives = 0;

	spin_lock_irqsave(&cq->lock, flags);
	while (polled < budget && (wqe = efa_rc_first_wqe(&cq->completed))) {
		receives += !!(wqe->opcode & IB_WC_RECV);
		efa_rc_fill_wc(&wc[polled++], wqe);
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
	/* Only ib_alloc_cq() sets ->wc. */
	WRITE_ONCE(cq->in_batch, receives > 1 && ibcq->wc && ibcq->poll_ctx != IB_POLL_DIRECT);
	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}

int efa_rc_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	enum efa_rc_arming arming = solicited ? EFA_RC_ARMED_SOLICITED : EFA_RC_ARMED_ALL;
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	unsigned long irq_flags;
	bool missed;

	if (!ibcq->comp_handler)
		return -EINVAL;

	spin_lock_irqsave(&cq->lock, irq_flags);
	WRITE_ONCE(cq->in_batch, false);
	cq->armed = max(cq->armed, arming);
	missed = !list_empty(&cq->completed);
	spin_unlock_irqrestore(&cq->lock, irq_flags);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

/* A call that is already put off keeps its time. */
int efa_rc_cq_moderate(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cq->moderation_count = count;
	cq->moderation_us = period_us;
	spin_unlock_irqrestore(&cq->lock, flags);
	return 0;
}
