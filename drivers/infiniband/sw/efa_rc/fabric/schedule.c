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

	if (unlikely(turn == EFA_RC_TURN_STALLED)) {
		if (list_empty(&channel->stall_node))
			list_add_tail(&channel->stall_node, &lane->stalled);
	} else if (unlikely(!list_empty(&channel->stall_node))) {
		list_del_init(&channel->stall_node);
	}

	waiting = efa_rc_conn_awaits_acks(&channel->conn);
	lane->waiters += waiting - channel->waiting;
	channel->waiting = waiting;
	efa_rc_channel_notice(channel);
}

/* Those that have waited longest go first, whatever has woken others meanwhile. */
void efa_rc_wake_stalled(struct efa_rc_lane *lane)
{
	struct efa_rc_channel *channel;

	lane->freed = false;
	list_for_each_entry_reverse(channel, &lane->stalled, stall_node)
		if (efa_rc_channel_room(lane, channel) != EFA_RC_ROOM_NONE)
			list_move(&channel->turn_node, &lane->ready);
}

/* Do all that can be done now. The number of slots bounds it. */
void efa_rc_lane_run(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	do {
		if (unlikely(!list_empty(&lane->probes)))
			efa_rc_probes_start(lane);
		if (unlikely(!list_empty(&lane->stalled)) && lane->freed)
			efa_rc_wake_stalled(lane);
		while (!list_empty(&lane->ready))
			efa_rc_give_turns(lane, list_first_entry(&lane->ready,
								 struct efa_rc_channel, turn_node));
		if (!list_empty(&lane->spent) &&
		    (lane->chain || !list_empty(&lane->bindings) || !lane->live))
			list_splice_tail_init(&lane->spent, &lane->bindings);
		if (!list_empty(&lane->bindings))
			efa_rc_bindings_start(lane);
		efa_rc_slots_post(lane);
	} while (unlikely(!list_empty(&lane->ready)));

	if (lane->nr_free < lane->depth && lane->live)
		efa_rc_poll_expect(lane);
}
