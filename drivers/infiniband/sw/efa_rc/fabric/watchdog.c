// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A lane's watchdog ends every wait. Twice a second it gives up on peers that have
 * left a request unanswered, reports requests that the adapter still keeps after
 * that, and gives each path a tick. If the queue pair has failed, or its CQs have
 * lost their events, it replaces them. It also stops a lane that is idle.
 */

#include "account.h"
#include "peer.h"
#include "rail.h"

#define EFA_RC_TICK		(HZ / EFA_RC_TICKS_PER_SEC)
/* In place of EFA_RC_REQUEST_TIMEOUT, while stuck requests leave live hosts no room. */
#define EFA_RC_CLOGGED_TIMEOUT	HZ
/* By now giving up on its peer should have brought a request back. */
#define EFA_RC_ABANDON_TIMEOUT	(EFA_RC_REQUEST_TIMEOUT + 3 * HZ)
/* A direct WRITE names only a handle, and may land long after its connection closed. */
#define EFA_RC_QUARANTINE_SECS	120
#define EFA_RC_MAX_SILENT_TICKS	(4 * EFA_RC_TICKS_PER_SEC)

/* Have the watchdog check the queue pair now. */
void efa_rc_lane_suspect(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	if (!lane->suspect && !lane->retired)
		mod_delayed_work(efa_rc_hw_wq, &lane->watchdog, 0);
	lane->suspect = true;
}

/* It has been with the adapter for so long. */
static bool efa_rc_slot_older(const struct efa_rc_slot *slot, unsigned long age)
{
	return time_is_before_jiffies(slot->posted + age);
}

static void efa_rc_set_timeout(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;
	u32 stuck = 0;

	guard(spinlock_bh)(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		stuck += slot->account &&
			 time_is_before_jiffies(slot->taken + EFA_RC_CLOGGED_TIMEOUT);
	lane->timeout = efa_rc_lane_is_clogged(lane, stuck) ? EFA_RC_CLOGGED_TIMEOUT :
							      EFA_RC_REQUEST_TIMEOUT;
}

/*
 * Giving up on a peer loses every path to that adapter, though perhaps only one of
 * its queue pairs is stuck, and any host may have named that. So it is first marked
 * as silent, which has the other paths send something, and it stays if it answers.
 */
static bool efa_rc_peer_timed_out(const struct efa_rc_lane *lane, const struct efa_rc_slot *slot)
{
	struct efa_rc_peer *peer = slot->peer;

	if (!peer || READ_ONCE(peer->dead) || !efa_rc_slot_older(slot, lane->timeout / 2))
		return false;

	/* Nothing else gets its memory back without a risk to the whole lane. */
	if (slot->job == EFA_RC_JOB_OPERATION && efa_rc_slot_older(slot, lane->timeout))
		return true;

	/* Pairs with the release below, on another lane. */
	if (smp_load_acquire(&peer->silent))
		return efa_rc_slot_older(slot, lane->timeout) &&
		       time_is_before_jiffies(READ_ONCE(peer->silent_since) + lane->timeout / 4);

	WRITE_ONCE(peer->silent_since, jiffies);
	/* Pairs with the acquire above. */
	smp_store_release(&peer->silent, true);
	return false;
}

/* Return: a peer that has left a request unanswered, with a reference, or NULL. */
static struct efa_rc_peer *efa_rc_silent_peer(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;

	guard(spinlock_bh)(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		if (efa_rc_peer_timed_out(lane, slot) && refcount_inc_not_zero(&slot->peer->users))
			return slot->peer;
	return NULL;
}

/* Return: false if only destroying the queue pair can end a request. */
static bool efa_rc_expire_slots(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;
	bool sound = true;

	lockdep_assert_held(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++) {
		if (slot->job == EFA_RC_JOB_MR)
			sound &= !efa_rc_slot_older(slot, EFA_RC_REQUEST_TIMEOUT);
		else if (slot->path && efa_rc_slot_older(slot, EFA_RC_ABANDON_TIMEOUT))
			efa_rc_slot_abandon(slot, IB_WC_RETRY_EXC_ERR);
	}
	return sound;
}

/* Once a CQ has lost an event, the adapter ignores its armings and it never interrupts. */
static void efa_rc_check_events(struct efa_rc_lane *lane, struct efa_rc_lane_cq *cq)
{
	if (READ_ONCE(cq->fired) || lane->poll_interval_us)
		cq->silent_ticks = 0;
	else if (cq->missed && ++cq->silent_ticks >= EFA_RC_MAX_SILENT_TICKS)
		lane->needs_reset = true;
	WRITE_ONCE(cq->fired, false);
	cq->missed = false;
}

static void efa_rc_tick_paths(struct efa_rc_lane *lane)
{
	struct efa_rc_path *path;

	lockdep_assert_held(&lane->lock);

	/* A suspicion runs the watchdog early. */
	if (time_is_after_jiffies(lane->last_tick + EFA_RC_TICK))
		return;

	lane->last_tick = jiffies;
	efa_rc_check_events(lane, &lane->results);
	efa_rc_check_events(lane, &lane->arrivals);
	irq_poll_sched(&lane->poller);
	list_for_each_entry(path, &lane->paths, lane_node) {
		bool ping = path->peer && READ_ONCE(path->peer->silent) && !path->slots;

		if (path->ops->tick(path, ping))
			efa_rc_lane_wake(path);
	}
}

/* Return: false if the lane needs a new queue pair. */
static bool efa_rc_lane_check(struct efa_rc_lane *lane)
{
	struct efa_rc_peer *peer;
	bool suspect = false;

	efa_rc_set_timeout(lane);
	while ((peer = efa_rc_silent_peer(lane))) {
		efa_rc_peer_fail(peer);
		efa_rc_peer_put(peer);
	}

	scoped_guard(spinlock_bh, &lane->lock) {
		bool sound = efa_rc_expire_slots(lane);

		efa_rc_tick_paths(lane);
		efa_rc_lane_run(lane);
		if (!sound || lane->needs_reset)
			return false;

		swap(suspect, lane->suspect);
	}
	return !suspect || efa_rc_srd_healthy(&lane->srd);
}

static void efa_rc_end_quarantines(struct efa_rc_lane *lane)
{
	unsigned long handle;
	void *entry;

	xa_for_each_marked(&lane->handles, handle, entry, EFA_RC_QUARANTINED)
		if (ktime_get_seconds() - xa_to_value(entry) > EFA_RC_QUARANTINE_SECS)
			xa_erase(&lane->handles, handle);
}

/* While the lane is watched, only this changes @live. */
void efa_rc_watchdog(struct work_struct *work)
{
	struct efa_rc_lane *lane = container_of(work, struct efa_rc_lane, watchdog.work);

	guard(efa_rc_noio)();

	/* Pairs with the release in efa_rc_lane_up(). A suspicion may come at any time. */
	if (!smp_load_acquire(&lane->watched) || efa_rc_lane_release_if_idle(lane))
		return;

	if (lane->live && !efa_rc_lane_check(lane)) {
		pr_warn_ratelimited("%s: lane %u failed, and its connections with it\n",
				    dev_name(&lane->rail->ibdev->dev), lane->index);
		efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_LANE_RESETS, 1);
		efa_rc_lane_stop(lane);
	}
	if (!lane->live)
		efa_rc_lane_start(lane);

	efa_rc_end_quarantines(lane);
	queue_delayed_work(efa_rc_hw_wq, &lane->watchdog, EFA_RC_TICK);
}
