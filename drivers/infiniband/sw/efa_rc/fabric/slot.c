// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A lane's send queue: handing requests to the adapter, and their results back. */

#include "probe.h"
#include "request.h"

/* A request that has been turned away waits this share of its age, up to a limit. */
#define EFA_RC_RETRY_DIVISOR	8
#define EFA_RC_MAX_RETRY_PAUSE	(HZ / 10UL)

static __always_inline void efa_rc_slot_free(struct efa_rc_lane *lane, struct efa_rc_slot *slot)
{
	if (unlikely(slot->probing)) {
		slot->probing = false;
		slot->account->probes--;
		slot->account->probes_to[slot->bucket]--;
		lane->nr_probing--;
	}
	if (slot->account)
		efa_rc_account_release(slot->account);
	if (slot->path)
		slot->path->slots--;
	slot->account = NULL;
	slot->peer = NULL;
	slot->path = NULL;
	slot->job = EFA_RC_JOB_NONE;
	lane->waiters -= slot->awaited;
	slot->awaited = false;

	/* Last in, first out: its buffer is still in the cache. */
	list_move(&slot->node, &lane->free_slots);
	lane->nr_free++;
	lane->freed = true;
}

/* What an RC consumer would have been told by an RC adapter. */
static enum ib_wc_status efa_rc_consumer_status(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_RESP_TIMEOUT_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
	case IB_WC_REM_ABORT_ERR:
	case IB_WC_REM_INV_RD_REQ_ERR:
		return IB_WC_RETRY_EXC_ERR;
	default:
		return status;
	}
}

static __always_inline void efa_rc_slot_report(struct efa_rc_slot *slot, enum ib_wc_status status,
					       u32 vendor_err)
{
	struct efa_rc_path *path = slot->path;

	switch (slot->job) {
	case EFA_RC_JOB_PACKET:
		if (path->ops->sent(path, &slot->packet, efa_rc_consumer_status(status),
				    vendor_err))
			efa_rc_lane_wake(path);
		break;
	case EFA_RC_JOB_OPERATION:
		path->ops->map_done(slot->hw, efa_rc_consumer_status(status), vendor_err);
		efa_rc_lane_wake(path);
		break;
	case EFA_RC_JOB_MR:
		efa_rc_hw_map_done(slot->hw, status);
		break;
	case EFA_RC_JOB_PROBE:
		efa_rc_probe_done(slot->probe, status);
		break;
	default:
		break;
	}
}

static bool efa_rc_slot_wanted(const struct efa_rc_slot *slot)
{
	if (slot->path)
		return !READ_ONCE(slot->path->cancelled);
	return slot->job == EFA_RC_JOB_PROBE && !READ_ONCE(slot->peer->dead);
}

/* Return: whether the peer's adapter has turned it away for now, so that it is to go again. */
static bool efa_rc_slot_put_off(struct efa_rc_lane *lane, struct efa_rc_slot *slot,
				enum ib_wc_status status, u32 vendor_err)
{
	unsigned long age = jiffies - slot->taken, limit = lane->timeout;

	if (efa_rc_is_unknown_peer(vendor_err))
		limit = min_t(unsigned long, limit, EFA_RC_NEW_AH_TIMEOUT);
	else if (status != IB_WC_RNR_RETRY_EXC_ERR)
		return false;
	if (age >= limit || !efa_rc_slot_wanted(slot))
		return false;

	slot->posted = jiffies + min(age / EFA_RC_RETRY_DIVISOR, EFA_RC_MAX_RETRY_PAUSE);
	list_add_tail(&slot->node, &lane->retries);
	efa_rc_slot_await(lane, slot);
	return true;
}

static __always_inline void __efa_rc_slot_complete(struct efa_rc_lane *lane,
						   struct efa_rc_slot *slot,
						   enum ib_wc_status status, u32 vendor_err)
{
	/* "Not ready" is the state of one queue pair, and shows that its adapter is alive. */
	if (slot->peer && unlikely(READ_ONCE(slot->peer->health)) &&
	    (status == IB_WC_SUCCESS || status == IB_WC_RNR_RETRY_EXC_ERR))
		WRITE_ONCE(slot->peer->health, EFA_RC_PEER_SOUND);

	if (unlikely(status != IB_WC_SUCCESS) &&
	    efa_rc_slot_put_off(lane, slot, status, vendor_err))
		return;

	if (unlikely(slot->timed_from)) {
		if (status == IB_WC_SUCCESS && slot->path)
			efa_rc_meter_sample(slot);
		slot->timed_from = 0;
	}
	efa_rc_slot_report(slot, status, vendor_err);
	efa_rc_slot_free(lane, slot);
}

void efa_rc_slot_complete(struct efa_rc_lane *lane, struct efa_rc_slot *slot,
			  enum ib_wc_status status, u32 vendor_err)
{
	__efa_rc_slot_complete(lane, slot, status, vendor_err);
}

/* The same, for the successes that the results from @wc start with. Return: the first other. */
struct ib_wc *efa_rc_slots_succeed(struct efa_rc_lane *lane, struct ib_wc *wc, struct ib_wc *end)
{
	for (; wc < end && likely(wc->status == IB_WC_SUCCESS); wc++)
		__efa_rc_slot_complete(lane, &lane->slots[wc->wr_id], IB_WC_SUCCESS, 0);
	return wc;
}

/*
 * Report a failure now, and leave the slot to the adapter. Not for EFA_RC_JOB_MR,
 * as the MR cannot be deregistered under that.
 */
void efa_rc_slot_abandon(struct efa_rc_slot *slot, enum ib_wc_status status)
{
	efa_rc_slot_report(slot, status, 0);
	slot->job = EFA_RC_JOB_ORPHAN;
	slot->path->slots--;
	slot->path = NULL;
}

void efa_rc_slots_retry(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot, *next;

	list_for_each_entry_safe(slot, next, &lane->retries, node) {
		if (!efa_rc_slot_wanted(slot)) {
			efa_rc_slot_complete(lane, slot, IB_WC_WR_FLUSH_ERR, 0);
		} else if (time_is_before_eq_jiffies(slot->posted)) {
			efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_RETRIES, 1);
			list_del_init(&slot->node);
			efa_rc_slot_chain(lane, slot);
		}
	}
}

/* One post for the whole chain, which is not empty, so that its requests share doorbells. */
void efa_rc_slots_post(struct efa_rc_lane *lane)
{
	const struct ib_send_wr *chain = lane->chain;
	const struct ib_send_wr *refused;

	lane->chain = NULL;
	lane->chain_end = &lane->chain;
	lane->posted = true;
	if (likely(!ib_post_send(lane->srd.qp, chain, &refused)))
		return;

	efa_rc_lane_suspect(lane);
	for (; refused; refused = refused->next)
		efa_rc_slot_complete(lane, &lane->slots[refused->wr_id], IB_WC_LOC_QP_OP_ERR, 0);
}
