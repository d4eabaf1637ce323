// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A lane's watchdog ends every wait. Twice a second it gives each path a tick, and
 * while the adapter has requests it looks at them more often than that. It reports
 * peers that leave one unanswered, gives them up in the end, and reports requests that
 * the adapter still keeps after that. If the queue pair has failed, or its CQs have
 * lost their events, it replaces them. It also stops a lane that is idle.
 *
 * It runs on any CPU, so that no task can starve it, and would take the lane's work
 * there. So a busy lane's polls do its routine, and excuse it while they find nothing wrong.
 */

#include "account.h"
#include "peer.h"
#include "probe.h"
#include "rail.h"

#define EFA_RC_TICK		(HZ / EFA_RC_TICKS_PER_SEC)
/* How long a request waits before its peer is silent; and that, before it is suspect. */
#define EFA_RC_SILENT_AFTER	(HZ / 10)
#define EFA_RC_SUSPECT_AFTER	(HZ * 3 / 20)
/* One that has had a path may be slow, and a transfer shows nothing until it ends. */
#define EFA_RC_USED_SUSPECT_AFTER (HZ * 7 / 20)
/* In place of EFA_RC_REQUEST_TIMEOUT, while stuck requests leave live hosts no room. */
#define EFA_RC_CLOGGED_TIMEOUT	HZ
/*
 * A direct operation or a registration holds up its connection for as long as the
 * adapter has it. These leave time to fail over within the 10 seconds of iSCSI's ping.
 */
#define EFA_RC_OPERATION_TIMEOUT (3UL * HZ)
#define EFA_RC_MR_TIMEOUT	(4 * HZ)
/* By then giving up on its peer should have brought a request back. */
#define EFA_RC_ABANDON_AFTER	(2 * HZ)
/* A direct WRITE names only a handle, and may land long after its connection closed. */
#define EFA_RC_QUARANTINE_SECS	120
#define EFA_RC_MAX_SILENT_TICKS	(4 * EFA_RC_TICKS_PER_SEC)

/* Have the watchdog check the queue pair now. */
void efa_rc_lane_suspect(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	WRITE_ONCE(lane->excused_until, jiffies);
	if (!lane->suspect && !lane->retired)
		mod_delayed_work(efa_rc_hw_wq, &lane->watchdog, 0);
	lane->suspect = true;
}

/* The adapter has a request, and had none when the watchdog last looked. */
void efa_rc_lane_alert(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	if (!lane->suspect && !lane->retired)
		mod_delayed_work(efa_rc_hw_wq, &lane->watchdog, EFA_RC_ALERT_TICK);
	lane->alert = true;
}

/* It has been with the adapter for so long. */
static bool efa_rc_slot_older(const struct efa_rc_slot *slot, unsigned long age)
{
	return time_is_before_jiffies(slot->posted + age);
}

/* It may be this host that has stood still, with the answers in its CQ. */
static void efa_rc_catch_up(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	while (lane->nr_free < lane->depth && efa_rc_take_results(lane) == EFA_RC_POLL_BATCH)
		;
	efa_rc_lane_run(lane);
}

/* Set how long requests may wait. Return: whether any has waited long enough to be looked at. */
static bool efa_rc_survey_slots(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;
	bool waiting = false;
	u32 stuck = 0;

	lockdep_assert_held(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++) {
		waiting |= slot->job != EFA_RC_JOB_NONE &&
			   efa_rc_slot_older(slot, EFA_RC_SILENT_AFTER);
		stuck += slot->account &&
			 time_is_before_jiffies(slot->taken + EFA_RC_CLOGGED_TIMEOUT);
	}
	lane->timeout = efa_rc_lane_is_clogged(lane, stuck) ? EFA_RC_CLOGGED_TIMEOUT :
							      EFA_RC_REQUEST_TIMEOUT;
	return waiting;
}

static bool efa_rc_silent_for(const struct efa_rc_peer *peer, unsigned long time)
{
	/* Pairs with the exchange in efa_rc_peer_doubt(), on another lane. */
	return smp_load_acquire(&peer->health) != EFA_RC_PEER_SOUND &&
	       time_is_before_jiffies(READ_ONCE(peer->silent_since) + time);
}

static bool efa_rc_peer_in_doubt(const struct efa_rc_peer *peer)
{
	int health = READ_ONCE(peer->health);

	if (health == EFA_RC_PEER_SILENT)
		return efa_rc_silent_for(peer, READ_ONCE(peer->used) ? EFA_RC_USED_SUSPECT_AFTER :
								       EFA_RC_SUSPECT_AFTER);
	return health == EFA_RC_PEER_SOUND;
}

static void efa_rc_find_starved(struct efa_rc_lane *lane)
{
	struct efa_rc_account *account;
	struct efa_rc_probe *probe;
	struct efa_rc_path *path;

	list_for_each_entry(account, &lane->accounts, node) {
		account->starved = NULL;
		if (!account->slots || efa_rc_account_room(lane, account, 0) != EFA_RC_ROOM_NONE)
			continue;

		list_for_each_entry(path, &account->stalled, stall_node)
			if (path->peer && !efa_rc_peer_is_suspect(path->peer))
				account->starved = path->peer;
	}

	list_for_each_entry(probe, &lane->probes, node) {
		account = probe->account;
		if (!efa_rc_peer_is_suspect(probe->peer) &&
		    efa_rc_account_room(lane, account, account->probes) == EFA_RC_ROOM_NONE)
			account->starved = probe->peer;
	}
}

static bool efa_rc_peer_timed_out(const struct efa_rc_lane *lane, const struct efa_rc_slot *slot)
{
	const struct efa_rc_peer *starved = slot->account->starved;

	/* It holds the slots with which its host's other adapters could show that they work. */
	if (efa_rc_peer_is_suspect(slot->peer) &&
	    ((starved && starved != slot->peer) ||
	     (slot->probing && efa_rc_probe_waits_for(lane, slot))))
		return true;

	if (slot->job != EFA_RC_JOB_OPERATION)
		return efa_rc_slot_older(slot, lane->timeout) &&
		       efa_rc_silent_for(slot->peer, lane->timeout / 4);

	/* Nothing else gets its memory back without a risk to the whole lane. */
	return efa_rc_slot_older(slot, min(lane->timeout, EFA_RC_OPERATION_TIMEOUT)) ||
	       (READ_ONCE(slot->path->cancelled) && efa_rc_peer_is_suspect(slot->peer));
}

/* Doubt the peers that have left a request waiting, or give them up. */
static void efa_rc_blame_peers(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;

	spin_lock_bh(&lane->lock);
	efa_rc_find_starved(lane);
	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++) {
		struct efa_rc_peer *peer = slot->peer;
		bool timed_out;

		if (!peer || READ_ONCE(peer->dead) || !efa_rc_slot_older(slot, EFA_RC_SILENT_AFTER))
			continue;

		timed_out = efa_rc_peer_timed_out(lane, slot);
		if (!(timed_out || efa_rc_peer_in_doubt(peer)) ||
		    !refcount_inc_not_zero(&peer->users))
			continue;

		spin_unlock_bh(&lane->lock);
		if (timed_out)
			efa_rc_peer_fail(peer);
		else
			efa_rc_peer_doubt(peer);
		efa_rc_peer_put(peer);
		spin_lock_bh(&lane->lock);
		/* Those who wait may be waiting for this very peer. */
		efa_rc_find_starved(lane);
	}
	spin_unlock_bh(&lane->lock);
}

/* A registration has no peer to blame. If the adapter has hung, a packet shows it. */
static void efa_rc_ping_for(struct efa_rc_slot *slot)
{
	struct efa_rc_path *path = slot->hw->path;

	if (path && !path->slots && efa_rc_slot_older(slot, EFA_RC_SILENT_AFTER)) {
		path->ops->ping(path);
		efa_rc_lane_wake(path);
	}
}

/* Return: false if only destroying the queue pair can end a request. */
static bool efa_rc_expire_slots(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;
	bool sound = true;

	lockdep_assert_held(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++) {
		unsigned long limit = slot->job == EFA_RC_JOB_OPERATION ? EFA_RC_OPERATION_TIMEOUT :
									  EFA_RC_REQUEST_TIMEOUT;

		if (slot->job == EFA_RC_JOB_MR) {
			efa_rc_ping_for(slot);
			sound &= !efa_rc_slot_older(slot, EFA_RC_MR_TIMEOUT);
		} else if (slot->path && efa_rc_slot_older(slot, limit + EFA_RC_ABANDON_AFTER)) {
			efa_rc_slot_abandon(slot, IB_WC_RETRY_EXC_ERR);
		}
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

	/* The watchdog may run more often. */
	if (time_is_after_jiffies(lane->last_tick + EFA_RC_TICK))
		return;

	lane->last_tick = jiffies;
	efa_rc_check_events(lane, &lane->results);
	efa_rc_check_events(lane, &lane->arrivals);
	irq_poll_sched(&lane->poller);
	list_for_each_entry(path, &lane->paths, lane_node) {
		/* A sample of the round trip, if anything is sent. */
		path->timed = true;
		if (path->ops->tick(path))
			efa_rc_lane_wake(path);
	}
}

static bool efa_rc_all_slots_young(struct efa_rc_lane *lane)
{
	u32 left = lane->depth - lane->nr_free;
	struct efa_rc_slot *slot;

	for (slot = lane->slots; left && slot < efa_rc_slots_end(lane); slot++) {
		if (slot->job == EFA_RC_JOB_NONE)
			continue;
		if (time_is_before_jiffies(slot->taken + EFA_RC_SILENT_AFTER))
			return false;
		left--;
	}
	return true;
}

/* For a poll, every EFA_RC_ROUND. It judges no old request, whose result may be in the CQ. */
void efa_rc_lane_round(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	lane->last_round = jiffies;
	if (lane->suspect || list_empty(&lane->accounts) || !efa_rc_all_slots_young(lane))
		return;

	lane->timeout = EFA_RC_REQUEST_TIMEOUT;
	efa_rc_tick_paths(lane);
	WRITE_ONCE(lane->last_used, jiffies);
	if (!lane->needs_reset)
		WRITE_ONCE(lane->excused_until, jiffies + EFA_RC_ALERT_TICK);
}

/* Return: for how much longer the watchdog is excused, or 0. */
static unsigned long efa_rc_excused_for(const struct efa_rc_lane *lane)
{
	unsigned long left = READ_ONCE(lane->excused_until) - jiffies;

	return left <= EFA_RC_ALERT_TICK ? left : 0;
}

/* Return: false if the lane needs a new queue pair. */
static bool efa_rc_lane_check(struct efa_rc_lane *lane)
{
	bool suspect = false, waiting;

	scoped_guard(spinlock_bh, &lane->lock) {
		efa_rc_catch_up(lane);
		waiting = efa_rc_survey_slots(lane);
	}
	if (waiting)
		efa_rc_blame_peers(lane);

	scoped_guard(spinlock_bh, &lane->lock) {
		bool sound = !waiting || efa_rc_expire_slots(lane);

		efa_rc_tick_paths(lane);
		efa_rc_lane_run(lane);
		if (!sound || lane->needs_reset)
			return false;

		swap(suspect, lane->suspect);
		lane->alert = lane->nr_free < lane->depth;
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

static unsigned long efa_rc_until_tick(const struct efa_rc_lane *lane)
{
	unsigned long since = jiffies - lane->last_tick;

	return since < EFA_RC_TICK ? EFA_RC_TICK - since : EFA_RC_TICK;
}

/* While the lane is watched, only this changes @live. */
void efa_rc_watchdog(struct work_struct *work)
{
	struct efa_rc_lane *lane = container_of(work, struct efa_rc_lane, watchdog.work);
	unsigned long excused = efa_rc_excused_for(lane);

	guard(efa_rc_reserves)();

	/* Pairs with the release in efa_rc_lane_up(). A suspicion may come at any time. */
	if (!smp_load_acquire(&lane->watched))
		return;

	efa_rc_end_quarantines(lane);
	if (excused) {
		queue_delayed_work(efa_rc_hw_wq, &lane->watchdog, excused);
		return;
	}
	if (efa_rc_lane_release_if_idle(lane))
		return;

	if (lane->live && !efa_rc_lane_check(lane)) {
		pr_warn_ratelimited("%s: lane %u failed, and is being replaced\n",
				    dev_name(&lane->rail->ibdev->dev), lane->index);
		efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_LANE_RESETS, 1);
		efa_rc_lane_stop(lane);
	}
	if (!lane->live)
		efa_rc_lane_start(lane);

	queue_delayed_work(efa_rc_hw_wq, &lane->watchdog,
			   READ_ONCE(lane->alert) ? EFA_RC_ALERT_TICK : efa_rc_until_tick(lane));
}
