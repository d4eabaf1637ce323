// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When a lane's CQs are polled.
 *
 * What arrives interrupts. The end of a request does so only if someone waits
 * for it, and is otherwise picked up with the next arrival, or by the sweeper. That of a
 * packet is needed for nothing but its slot, so it waits until there are several.
 * While a consumer polls a lane itself, nothing interrupts.
 */

#include "lane.h"

#define EFA_RC_POLL_BUDGET	64
#define EFA_RC_RESULTS_AT_ONCE	8
#define EFA_RC_RETRY_US		200
/* Without interrupts, the pause between polls doubles while nothing happens. */
#define EFA_RC_MIN_POLL_US	50
#define EFA_RC_MAX_POLL_US	2000U

static void efa_rc_start_timer(struct efa_rc_lane *lane, u32 usecs)
{
	hrtimer_start(&lane->timer, (u64)usecs * NSEC_PER_USEC, HRTIMER_MODE_REL_PINNED_SOFT);
}

void efa_rc_sweep_soon(struct efa_rc_lane *lane)
{
	if (!timer_pending(&lane->sweeper))
		mod_timer(&lane->sweeper, jiffies);
}

/*
 * A busy lane's sweeper restarts itself, so it would stay on any CPU that has once run the
 * lane, as the watchdog's does. The first interrupt or consumer's poll after a sweep fetches it.
 */
void efa_rc_claim_sweeper(struct efa_rc_lane *lane)
{
	int cpu = READ_ONCE(lane->swept_on);

	if (likely(cpu < 0))
		return;

	WRITE_ONCE(lane->swept_on, -1);
	/* mod_timer() alone does not move a timer whose time stays the same. */
	if (cpu != raw_smp_processor_id() && timer_delete(&lane->sweeper))
		mod_timer(&lane->sweeper, jiffies);
}

/* Return: false if the adapter has no interrupts. */
static bool efa_rc_arm(struct efa_rc_lane *lane, struct efa_rc_lane_cq *cq, struct ib_cq *ibcq)
{
	int missed;

	if (READ_ONCE(cq->armed))
		return true;

	WRITE_ONCE(cq->armed, true);
	missed = ib_req_notify_cq(ibcq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
	if (missed > 0)
		irq_poll_sched(&lane->poller);
	return missed >= 0;
}

static bool efa_rc_results_awaited(const struct efa_rc_lane *lane)
{
	return lane->waiters || !list_empty(&lane->stalled) || !list_empty(&lane->maps) ||
	       !list_empty(&lane->probes);
}

/* See to it that the requests with the adapter are looked for. */
void efa_rc_poll_expect(struct efa_rc_lane *lane)
{
	if (unlikely(!lane->alert))
		efa_rc_lane_alert(lane);

	if (unlikely(lane->poll_interval_us)) {
		if (lane->poll_interval_us > EFA_RC_MIN_POLL_US && lane->posted) {
			lane->poll_interval_us = EFA_RC_MIN_POLL_US;
			efa_rc_start_timer(lane, EFA_RC_MIN_POLL_US);
		}
	} else if (!efa_rc_results_awaited(lane) || lane->driven) {
		efa_rc_sweep_soon(lane);
	} else if (!test_bit(IRQ_POLL_F_SCHED, &lane->poller.state)) {
		/* A poll that is due does this as it rests. */
		efa_rc_arm(lane, &lane->results, lane->srd.send_cq);
	}
	lane->posted = false;
}

/* The CQs are empty: arrange for the next poll. */
static void efa_rc_poll_rest(struct efa_rc_lane *lane, bool was_busy)
{
	if (unlikely(!llist_empty(&lane->kicked)))
		irq_poll_sched(&lane->poller);

	if (lane->driven) {
		efa_rc_sweep_soon(lane);
		return;
	}

	if (likely(!lane->poll_interval_us)) {
		if (efa_rc_results_awaited(lane))
			efa_rc_arm(lane, &lane->results, lane->srd.send_cq);
		if (efa_rc_arm(lane, &lane->arrivals, lane->srd.recv_cq))
			return;
	}

	lane->poll_interval_us = was_busy ? EFA_RC_MIN_POLL_US :
		clamp(2 * lane->poll_interval_us, EFA_RC_MIN_POLL_US, EFA_RC_MAX_POLL_US);
	efa_rc_start_timer(lane, lane->poll_interval_us);
}

static int efa_rc_poll_results(struct efa_rc_lane *lane)
{
	u32 out = lane->depth - lane->nr_free;
	int results = 0;

	if (out >= EFA_RC_RESULTS_AT_ONCE ||
	    (out && (lane->results_due || efa_rc_results_awaited(lane))))
		results = efa_rc_take_results(lane);
	lane->results_due &= lane->nr_free < lane->depth;
	return results;
}

/* Return: the completions of the fuller CQ, up to a batch. */
int efa_rc_poll_batch(struct efa_rc_lane *lane)
{
	int results = efa_rc_poll_results(lane);
	int arrivals = efa_rc_take_arrivals(lane);

	if (unlikely(!list_empty(&lane->retries)) && !hrtimer_is_queued(&lane->timer)) {
		efa_rc_slots_retry(lane);
		efa_rc_start_timer(lane, EFA_RC_RETRY_US);
	}
	if (unlikely(jiffies - lane->last_round >= EFA_RC_ROUND))
		efa_rc_lane_round(lane);
	efa_rc_lane_run(lane);

	lane->results.missed |= results && READ_ONCE(lane->results.armed);
	lane->arrivals.missed |= arrivals && READ_ONCE(lane->arrivals.armed);
	return max(results, arrivals);
}

static int efa_rc_poll(struct irq_poll *poller, int budget)
{
	struct efa_rc_lane *lane = container_of(poller, struct efa_rc_lane, poller);
	int polled, done = 0;

	do {
		/* For each batch, so that posts get in between. */
		guard(spinlock)(&lane->lock);

		polled = lane->live ? efa_rc_poll_batch(lane) : 0;
		done += polled;
		if (polled < EFA_RC_POLL_BATCH) {
			irq_poll_complete(poller);
			/* Pairs with the barrier in efa_rc_poll_interrupt(). */
			smp_mb__after_atomic();
			if (lane->live)
				efa_rc_poll_rest(lane, done);
		}
	} while (polled == EFA_RC_POLL_BATCH && done < budget);
	return done;
}

void efa_rc_poll_interrupt(struct ib_cq *ibcq, void *context)
{
	struct efa_rc_lane *lane = context;
	struct efa_rc_lane_cq *cq = ibcq == lane->srd.send_cq ? &lane->results : &lane->arrivals;

	WRITE_ONCE(cq->armed, false);
	WRITE_ONCE(cq->fired, true);
	/*
	 * Pairs with the barrier in efa_rc_poll(). Either this schedules
	 * another poll, or the one that is about to rest finds the CQ unarmed.
	 */
	smp_mb();
	irq_poll_sched(&lane->poller);
	efa_rc_claim_sweeper(lane);
}

static enum hrtimer_restart efa_rc_poll_timer(struct hrtimer *timer)
{
	struct efa_rc_lane *lane = container_of(timer, struct efa_rc_lane, timer);

	/* A poll that is about to rest would swallow this, and not look at its retries again. */
	guard(spinlock)(&lane->lock);
	lane->results_due = true;
	irq_poll_sched(&lane->poller);
	return HRTIMER_NORESTART;
}

static void efa_rc_sweep(struct timer_list *timer)
{
	struct efa_rc_lane *lane = container_of(timer, struct efa_rc_lane, sweeper);
	struct efa_rc_path *path, *next;

	guard(spinlock)(&lane->lock);

	WRITE_ONCE(lane->swept_on, raw_smp_processor_id());
	lane->driven = lane->polled;
	lane->polled = false;
	lane->results_due = true;
	list_splice_tail_init(&lane->spent, &lane->maps);
	list_for_each_entry_safe(path, next, &lane->to_sweep, sweep_node) {
		if (path->ops->sweep(path)) {
			list_del_init(&path->sweep_node);
			efa_rc_lane_wake(path);
		}
	}

	if (!list_empty(&lane->ready))
		efa_rc_lane_run(lane);
	if (!list_empty(&lane->to_sweep))
		efa_rc_sweep_soon(lane);
	irq_poll_sched(&lane->poller);
}

void efa_rc_poll_init(struct efa_rc_lane *lane)
{
	BUILD_BUG_ON(EFA_RC_POLL_BUDGET % EFA_RC_POLL_BATCH);

	irq_poll_init(&lane->poller, EFA_RC_POLL_BUDGET, efa_rc_poll);
	hrtimer_setup(&lane->timer, efa_rc_poll_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	/* Or a busy CPU runs it while ours idles, and with it the lane and its consumers. */
	timer_setup(&lane->sweeper, efa_rc_sweep, TIMER_PINNED);
}
