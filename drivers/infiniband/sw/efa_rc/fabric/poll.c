// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling a lane's CQ, in softirq context, and passing on what arrives. */

#include "internal.h"

#define EFA_RC_POLL_BUDGET	64
#define EFA_RC_RETRY_US		200
/* Without interrupts, the pause between polls doubles while nothing happens. */
#define EFA_RC_MIN_POLL_US	50
#define EFA_RC_MAX_POLL_US	2000U

static struct efa_rc_channel *efa_rc_lane_channel(struct efa_rc_lane *lane, u16 handle)
{
	struct efa_rc_channel *channel = xa_load(&lane->handles, handle);

	return channel && !xa_is_value(channel) && channel->lane == lane ? channel : NULL;
}

static bool efa_rc_deliver_packet(struct efa_rc_lane *lane, const struct efa_rc_hdr *hdr,
				  const struct ib_wc *wc)
{
	struct efa_rc_channel *channel;

	if (wc->byte_len < sizeof(*hdr) || wc->byte_len > lane->rail->mtu)
		return false;
	/* The adapter's acknowledgment is all the answer that it needs. */
	if (unlikely(hdr->type == EFA_RC_PACKET_PROBE))
		return true;

	channel = efa_rc_lane_channel(lane, le16_to_cpu(hdr->handle));
	if (!channel)
		return false;

	efa_rc_lane_wake(channel);
	return efa_rc_conn_receive(&channel->conn, hdr, wc->byte_len, wc->slid);
}

static bool efa_rc_deliver_immediate(struct efa_rc_lane *lane, const struct ib_wc *wc)
{
	u32 imm = be32_to_cpu(wc->ex.imm_data);
	struct efa_rc_channel *channel;

	channel = efa_rc_lane_channel(lane, FIELD_GET(EFA_RC_IMM_HANDLE, imm));
	if (!channel)
		return false;

	efa_rc_lane_wake(channel);
	return efa_rc_conn_landed(&channel->conn, FIELD_GET(EFA_RC_IMM_SEQ, imm), wc->slid);
}

static void efa_rc_deliver(struct efa_rc_lane *lane, const struct efa_rc_receive *receive,
			   const struct ib_wc *wc)
{
	bool kept;

	if (unlikely(wc->status != IB_WC_SUCCESS))
		kept = false;
	else if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
		kept = efa_rc_deliver_immediate(lane, wc);
	else
		kept = efa_rc_deliver_packet(lane, receive->buf, wc);

	if (unlikely(!kept))
		efa_rc_count(&efa_rc_lane_stats, EFA_RC_STAT_DROPS, 1);
}

static bool efa_rc_may_fail_qp(enum ib_wc_status status)
{
	return status == IB_WC_WR_FLUSH_ERR || status == IB_WC_LOC_QP_OP_ERR ||
	       status == IB_WC_LOC_PROT_ERR || status == IB_WC_LOC_LEN_ERR ||
	       status == IB_WC_GENERAL_ERR;
}

/* A request's id is its slot's index; the receives' follow. */
static int efa_rc_poll_batch(struct efa_rc_lane *lane)
{
	int polled = ib_poll_cq(lane->srd.cq, EFA_RC_POLL_BATCH, lane->wc);
	struct ib_recv_wr *refill = NULL;
	struct ib_wc *wc;

	for (wc = lane->wc; wc < lane->wc + polled; wc++) {
		struct efa_rc_receive *receive;

		if (unlikely(wc->status != IB_WC_SUCCESS) && efa_rc_may_fail_qp(wc->status))
			efa_rc_lane_suspect(lane);

		if (wc->wr_id < lane->depth) {
			efa_rc_slot_complete(lane, &lane->slots[wc->wr_id], wc->status,
					     wc->vendor_err);
			continue;
		}

		receive = &lane->receives[wc->wr_id - lane->depth];
		efa_rc_deliver(lane, receive, wc);
		/* A flushed queue would hand it straight back, for ever. */
		if (likely(wc->status != IB_WC_WR_FLUSH_ERR)) {
			receive->wr.next = refill;
			refill = &receive->wr;
		} else {
			lane->starved = true;
		}
	}

	if (refill && ib_post_recv(lane->srd.qp, refill, NULL))
		lane->starved = true;
	if (unlikely(polled < 0 || lane->starved))
		efa_rc_lane_suspect(lane);
	return max(polled, 0);
}

static void efa_rc_start_timer(struct efa_rc_lane *lane, u32 usecs)
{
	hrtimer_start(&lane->timer, ns_to_ktime((u64)usecs * NSEC_PER_USEC), HRTIMER_MODE_REL);
}

/* An answer is on its way, so stop dozing. */
void efa_rc_poll_soon(struct efa_rc_lane *lane)
{
	if (lane->poll_interval_us > EFA_RC_MIN_POLL_US) {
		lane->poll_interval_us = EFA_RC_MIN_POLL_US;
		efa_rc_start_timer(lane, EFA_RC_MIN_POLL_US);
	}
}

/* The CQ is empty: arrange for the next poll. */
static void efa_rc_poll_rest(struct efa_rc_lane *lane, bool was_busy)
{
	int missed;

	if (!lane->poll_interval_us) {
		missed = ib_req_notify_cq(lane->srd.cq,
					  IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
		if (missed > 0)
			irq_poll_sched(&lane->poller);
		if (missed >= 0)
			return;
	}

	lane->poll_interval_us = was_busy ? EFA_RC_MIN_POLL_US :
		clamp(2 * lane->poll_interval_us, EFA_RC_MIN_POLL_US, EFA_RC_MAX_POLL_US);
	efa_rc_start_timer(lane, lane->poll_interval_us);
}

/* Add a batch to @done. Return: whether there may be more; if not, the poller is at rest. */
static bool efa_rc_poll_once(struct efa_rc_lane *lane, int *done)
{
	int polled;

	if (!lane->live) {
		irq_poll_complete(&lane->poller);
		return false;
	}

	polled = efa_rc_poll_batch(lane);
	*done += polled;
	if (unlikely(!list_empty(&lane->retries)) && !hrtimer_is_queued(&lane->timer)) {
		efa_rc_slots_retry(lane);
		efa_rc_start_timer(lane, EFA_RC_RETRY_US);
	}
	efa_rc_lane_run(lane);
	if (polled == EFA_RC_POLL_BATCH)
		return true;

	lane->had_completions |= *done;
	irq_poll_complete(&lane->poller);
	efa_rc_poll_rest(lane, *done);
	return false;
}

static int efa_rc_poll(struct irq_poll *poller, int budget)
{
	struct efa_rc_lane *lane = container_of(poller, struct efa_rc_lane, poller);
	unsigned long flags;
	int done = 0;
	bool more;

	do {
		/* For each batch, so that interrupts and posts get in between. */
		spin_lock_irqsave(&lane->lock, flags);
		more = efa_rc_poll_once(lane, &done);
		spin_unlock_irqrestore(&lane->lock, flags);
	} while (more && done < budget);

	return done;
}

void efa_rc_poll_interrupt(struct ib_cq *cq, void *context)
{
	struct efa_rc_lane *lane = context;

	WRITE_ONCE(lane->had_event, true);
	irq_poll_sched(&lane->poller);
}

static enum hrtimer_restart efa_rc_poll_timer(struct hrtimer *timer)
{
	struct efa_rc_lane *lane = container_of(timer, struct efa_rc_lane, timer);
	unsigned long flags;

	/* A poll that is about to rest would swallow this, and not look at its retries again. */
	spin_lock_irqsave(&lane->lock, flags);
	irq_poll_sched(&lane->poller);
	spin_unlock_irqrestore(&lane->lock, flags);
	return HRTIMER_NORESTART;
}

void efa_rc_poll_init(struct efa_rc_lane *lane)
{
	BUILD_BUG_ON(EFA_RC_POLL_BUDGET % EFA_RC_POLL_BATCH);

	irq_poll_init(&lane->poller, EFA_RC_POLL_BUDGET, efa_rc_poll);
	hrtimer_init(&lane->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	lane->timer.function = efa_rc_poll_timer;
}
