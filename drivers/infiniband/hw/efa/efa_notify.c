// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arming the kernel's CQs, and calling their consumers' handlers.
 *
 * The device raises events without cause, but a handler is called only while
 * its CQ has a work queue. ib_alloc_cq() arms a CQ before its handler can run,
 * and ib_free_cq() stops the poller before it tells us. An arming outside that
 * time is kept for the next work queue.
 */
#include "efa_queues.h"

/* The EQ's lock keeps the calls to one handler apart, and the CQ alive. */
void efa_cq_event(struct efa_cq *cq, bool from_device)
{
	bool armed;

	lockdep_assert_held(&cq->eq->lock);

	spin_lock(&cq->lock);
	/*
	 * The device ignores an arming that miscounts its events. One that
	 * precedes the first arming was for the last CQ to have this number.
	 */
	if (from_device && cq->ever_armed)
		cq->events++;
	armed = cq->armed && cq->num_queues;
	if (armed)
		cq->armed = false;
	spin_unlock(&cq->lock);

	if (armed && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

/*
 * For parked completions, which have no interrupt. A poster may hold a lock that its
 * handler takes, so the call is put off. An irq_work gives the handler the same context
 * as the device's events do.
 */
void efa_cq_soft_event(struct irq_work *work)
{
	struct efa_cq *cq = container_of(work, struct efa_cq, soft_event);

	guard(spinlock_irqsave)(&cq->eq->lock);
	efa_cq_event(cq, false);
}

/* Tell the device what has been consumed. @arm is EFA_CQ_DB_ARM, or 0 to change nothing else. */
void efa_cq_ring_doorbell(struct efa_cq *cq, u32 arm)
{
	u16 consumed = 0;
	int i;

	lockdep_assert_held(&cq->lock);

	cq->until_doorbell = cq->ibcq.cqe / 2;
	if (!cq->eq || cq->halted || !cq->num_queues)
		return;
	cq->ever_armed |= arm;

	for (i = 0; i < cq->num_sub_cqs; i++)
		consumed += cq->sub_cqs[i].taken;

	writel(arm | FIELD_PREP(EFA_CQ_DB_CONSUMED, consumed) |
	       FIELD_PREP(EFA_CQ_DB_EVENTS, cq->events & FIELD_MAX(EFA_CQ_DB_EVENTS)),
	       cq->doorbell);
}

static bool efa_cq_has_entries(struct efa_cq *cq)
{
	int i;

	for (i = 0; i < cq->num_sub_cqs; i++)
		if (efa_ring_pending(&cq->sub_cqs[i], struct efa_cqe))
			return true;
	return !list_empty(&cq->parked);
}

/*
 * A request for solicited completions is served as one for all, since the
 * device cannot tell them apart. Any context.
 *
 * Return: -EOPNOTSUPP if the device has no EQs, so that the CQ must be polled.
 */
int efa_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct efa_cq *cq = to_efa_cq(ibcq);
	bool missed = false;
	unsigned long flags;

	if (!cq->eq)
		return -EOPNOTSUPP;

	spin_lock_irqsave(&cq->lock, flags);
	cq->armed = true;
	efa_cq_ring_doorbell(cq, EFA_CQ_DB_ARM);

	if (notify & IB_CQ_REPORT_MISSED_EVENTS) {
		/* Store the doorbell before loading the phases. */
		mb();
		missed = efa_cq_has_entries(cq);
	}
	spin_unlock_irqrestore(&cq->lock, flags);

	return missed;
}

void efa_cq_halt(struct efa_cq *cq)
{
	guard(spinlock_irq)(&cq->lock);
	cq->halted = true;
}
