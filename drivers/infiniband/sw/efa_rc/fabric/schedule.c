// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Giving a lane's connections their turns. */

#include "internal.h"

#define EFA_RC_TURNS_AT_ONCE	16

static enum efa_rc_room efa_rc_channel_room(const struct efa_rc_lane *lane,
					    const struct efa_rc_channel *channel)
{
	if (!lane->live || !channel->peer || READ_ONCE(channel->peer->dead))
		return EFA_RC_ROOM_NONE;
	return efa_rc_account_room(lane, channel->account, channel->slots);
}

/* It keeps its place until it has had a slot, whatever wakes it meanwhile. */
static void efa_rc_stall(struct efa_rc_lane *lane, struct efa_rc_channel *channel)
{
	struct efa_rc_account *account = channel->account;

	if (list_empty(&channel->stall_node))
		list_add_tail(&channel->stall_node, &account->stalled);
	if (list_empty(&account->stall_node))
		list_add_tail(&account->stall_node, &lane->stalled);
}

static void efa_rc_give_turns(struct efa_rc_lane *lane, struct efa_rc_channel *channel)
{
	int turns = EFA_RC_TURNS_AT_ONCE;
	enum efa_rc_turn turn;
	bool waiting;

	do {
		turn = efa_rc_conn_turn(&channel->conn, efa_rc_channel_room(lane, channel));
	} while (turn == EFA_RC_TURN_MORE && --turns);

	if (turn == EFA_RC_TURN_MORE)
		efa_rc_lane_wake(channel);
	else
		list_del_init(&channel->turn_node);

	if (unlikely(turn == EFA_RC_TURN_STALLED))
		efa_rc_stall(lane, channel);
	else if (unlikely(!list_empty(&channel->stall_node)))
		list_del_init(&channel->stall_node);

	if (list_empty(&channel->owing_node) && efa_rc_conn_owes_ack(&channel->conn) &&
	    channel->conn.state == EFA_RC_CONN_RUNNING) {
		list_add_tail(&channel->owing_node, &lane->owing);
		efa_rc_sweep_soon(lane);
	}

	waiting = efa_rc_conn_awaits_acks(&channel->conn);
	lane->waiters += waiting - channel->waiting;
	channel->waiting = waiting;
	efa_rc_channel_notice(channel);
}

/* The slots bound the work: it passes over only channels that hold one. */
static void efa_rc_serve_account(struct efa_rc_lane *lane, struct efa_rc_account *account)
{
	struct efa_rc_channel *channel, *next;

	list_for_each_entry_safe(channel, next, &account->stalled, stall_node) {
		if (efa_rc_account_room(lane, account, 0) == EFA_RC_ROOM_NONE)
			return;
		if (efa_rc_channel_room(lane, channel) != EFA_RC_ROOM_NONE)
			efa_rc_give_turns(lane, channel);
	}
}

static bool efa_rc_stalled_may_go(const struct efa_rc_lane *lane)
{
	return unlikely(!list_empty(&lane->stalled)) && lane->freed;
}

/* Those that have waited longest go first, and then to the back. */
static void efa_rc_serve_stalled(struct efa_rc_lane *lane)
{
	struct efa_rc_account *account, *next;

	lane->freed = false;
	list_for_each_entry_safe(account, next, &lane->stalled, stall_node) {
		u32 held = account->slots;

		efa_rc_serve_account(lane, account);
		if (list_empty(&account->stalled))
			list_del_init(&account->stall_node);
		else if (account->slots != held)
			list_move_tail(&account->stall_node, &lane->stalled);
	}
}

/* Do all that can be done now. The number of slots bounds it. */
void efa_rc_lane_run(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	do {
		if (unlikely(!list_empty(&lane->probes)))
			efa_rc_probes_start(lane);
		if (efa_rc_stalled_may_go(lane))
			efa_rc_serve_stalled(lane);
		while (!list_empty(&lane->ready))
			efa_rc_give_turns(lane, list_first_entry(&lane->ready,
								 struct efa_rc_channel, turn_node));
		if (!list_empty(&lane->spent) &&
		    (lane->chain || !list_empty(&lane->bindings) || !lane->live))
			list_splice_tail_init(&lane->spent, &lane->bindings);
		if (!list_empty(&lane->bindings))
			efa_rc_bindings_start(lane);
		efa_rc_slots_post(lane);
	} while (unlikely(!list_empty(&lane->ready) || efa_rc_stalled_may_go(lane)));

	if (lane->nr_free < lane->depth && lane->live)
		efa_rc_poll_expect(lane);
}
