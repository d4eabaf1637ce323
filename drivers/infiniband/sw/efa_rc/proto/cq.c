// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/wait_bit.h>

#include "queue.h"

static int efa_rc_cq_call_handler(struct irq_poll *notifier, int budget)
{
	struct efa_rc_cq *cq = container_of(notifier, struct efa_rc_cq, notifier);

	/* First, as the handler may arm the CQ and so need this again at once. */
	irq_poll_complete(notifier);
	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);

	if (atomic_dec_and_test(&cq->notifying))
		wake_up_var(&cq->notifying);
	return 0;
}

static void efa_rc_cq_notify(struct efa_rc_cq *cq)
{
	lockdep_assert_held(&cq->lock);

	cq->armed = EFA_RC_UNARMED;
	cq->put_off = 0;

	/* A call that is still to come serves this arming too. */
	if (!test_bit(IRQ_POLL_F_SCHED, &cq->notifier.state)) {
		atomic_inc(&cq->notifying);
		irq_poll_sched(&cq->notifier);
	}
}

static enum hrtimer_restart efa_rc_cq_period_over(struct hrtimer *timer)
{
	struct efa_rc_cq *cq = container_of(timer, struct efa_rc_cq, moderator);

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->put_off)
		efa_rc_cq_notify(cq);
	return HRTIMER_NORESTART;
}

void efa_rc_cq_init(struct efa_rc_cq *cq)
{
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->completed);
	hrtimer_init(&cq->moderator, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	cq->moderator.function = efa_rc_cq_period_over;
	irq_poll_init(&cq->notifier, 1, efa_rc_cq_call_handler);
}

static void efa_rc_cq_wait_for_calls(struct efa_rc_cq *cq)
{
	wait_var_event(&cq->notifying, !atomic_read(&cq->notifying));
}

void efa_rc_cq_destroy(struct efa_rc_cq *cq)
{
	hrtimer_cancel(&cq->moderator);
	efa_rc_cq_wait_for_calls(cq);
}

static bool efa_rc_cq_awaits(const struct efa_rc_cq *cq, const struct efa_rc_wqe *wqe)
{
	if (cq->armed != EFA_RC_ARMED_SOLICITED)
		return cq->armed;
	return wqe->status != IB_WC_SUCCESS ||
	       ((wqe->opcode & IB_WC_RECV) && (wqe->flags & EFA_RC_WQE_SOLICITED));
}

/* Interrupts are off. An error is never put off. */
void efa_rc_cq_add(struct efa_rc_cq *cq, struct efa_rc_wqe *wqe)
{
	guard(spinlock)(&cq->lock);

	list_add_tail(&wqe->node, &cq->completed);
	if (!efa_rc_cq_awaits(cq, wqe))
		return;

	if (!cq->moderation_us || wqe->status != IB_WC_SUCCESS ||
	    ++cq->put_off >= cq->moderation_count)
		efa_rc_cq_notify(cq);
	else if (cq->put_off == 1)
		hrtimer_start(&cq->moderator, cq->moderation_us * NSEC_PER_USEC, HRTIMER_MODE_REL);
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
	int polled = 0;

	guard(spinlock_irqsave)(&cq->lock);
	while (polled < budget && (wqe = efa_rc_first_wqe(&cq->completed))) {
		efa_rc_fill_wc(&wc[polled++], wqe);
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
	return polled;
}

int efa_rc_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	enum efa_rc_arming arming = solicited ? EFA_RC_ARMED_SOLICITED : EFA_RC_ARMED_ALL;
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);

	if (!ibcq->comp_handler)
		return -EINVAL;

	guard(spinlock_irqsave)(&cq->lock);
	cq->armed = max(cq->armed, arming);
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && !list_empty(&cq->completed);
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
