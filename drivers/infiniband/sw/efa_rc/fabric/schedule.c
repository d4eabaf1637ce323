// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sharing a lane's send queue among its connections and their peers. */

#include "internal.h"

/* The share of the slots that is kept for bindings, and again for credits. */
#define EFA_RC_RESERVE_DIVISOR	8
#define EFA_RC_TURNS_AT_ONCE	16

/*
 * A peer gets at most half of what others have left. When dead ones have left
 * nothing, it still gets one slot at a time, until they are buried.
 */
enum efa_rc_room efa_rc_lane_room(const struct efa_rc_lane *lane, const struct efa_rc_peer *peer)
{
	u32 reserve = lane->depth / EFA_RC_RESERVE_DIVISOR;
	u32 held;

	if (!lane->live || !peer || READ_ONCE(peer->dead))
		return EFA_RC_ROOM_NONE;

	held = peer->slots[lane->index];
	if ((held ? held + 2 * reserve : reserve) < lane->nr_free)
		return EFA_RC_ROOM_DATA;
	return held + reserve < lane->nr_free ? EFA_RC_ROOM_CONTROL : EFA_RC_ROOM_NONE;
}

static void efa_rc_give_turns(struct efa_rc_lane *lane, struct efa_rc_channel *channel)
{
	int turns = EFA_RC_TURNS_AT_ONCE;
	enum efa_rc_turn turn;
	bool waiting;

	do {
		turn = efa_rc_conn_turn(&channel->conn, efa_rc_lane_room(lane, channel->peer));
	} while (turn == EFA_RC_TURN_MORE && --turns);

	if (turn == EFA_RC_TURN_IDLE)
		list_del_init(&channel->turn_node);
	else
		list_move_tail(&channel->turn_node,
			       turn == EFA_RC_TURN_MORE ? &lane->ready : &lane->stalled);

	waiting = efa_rc_conn_awaits_acks(&channel->conn);
	lane->waiters += waiting - channel->waiting;
	channel->waiting = waiting;
	efa_rc_channel_notice(channel);
}

/* Do all that can be done now. The number of slots bounds it. */
void efa_rc_lane_run(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	do {
		if (unlikely(!list_empty(&lane->probes)))
			efa_rc_probes_start(lane);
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
