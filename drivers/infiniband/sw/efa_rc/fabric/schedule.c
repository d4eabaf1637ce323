// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Giving a lane's paths their turns. */

#include "account.h"
#include "peer.h"
#include "probe.h"
#include "rail.h"

#define EFA_RC_TURNS_AT_ONCE	16

static inline enum efa_rc_room efa_rc_path_room(const struct efa_rc_lane *lane,
						const struct efa_rc_path *path)
{
	if (!lane->live || !path->peer || READ_ONCE(path->peer->dead))
		return EFA_RC_ROOM_NONE;
	if (likely(lane->depth - lane->nr_free <= lane->depth / EFA_RC_UNCROWDED_DIVISOR))
		return EFA_RC_ROOM_DATA;
	return efa_rc_account_room(lane, path->account, path->slots);
}

/* It keeps its place until it has had a slot, whatever wakes it meanwhile. */
static void efa_rc_stall(struct efa_rc_lane *lane, struct efa_rc_path *path)
{
	struct efa_rc_account *account = path->account;

	if (list_empty(&path->stall_node))
		list_add_tail(&path->stall_node, &account->stalled);
	if (list_empty(&account->stall_node))
		list_add_tail(&account->stall_node, &lane->stalled);
}

static __always_inline void efa_rc_give_turns(struct efa_rc_lane *lane, struct efa_rc_path *path)
{
	int turns = EFA_RC_TURNS_AT_ONCE;
	enum efa_rc_turn turn;

	do {
		turn = path->ops->turn(path, efa_rc_path_room(lane, path));
	} while (turn == EFA_RC_TURN_MORE && --turns);

	if (turn == EFA_RC_TURN_MORE)
		efa_rc_lane_wake(path);
	else
		list_del_init(&path->turn_node);

	if (unlikely(turn == EFA_RC_TURN_STALLED))
		efa_rc_stall(lane, path);
	else if (unlikely(!list_empty(&path->stall_node)))
		list_del_init(&path->stall_node);
}

/* The slots bound the work: it passes over only paths that hold one. */
static void efa_rc_serve_account(struct efa_rc_lane *lane, struct efa_rc_account *account)
{
	struct efa_rc_path *path, *next;

	list_for_each_entry_safe(path, next, &account->stalled, stall_node) {
		if (efa_rc_account_room(lane, account, 0) == EFA_RC_ROOM_NONE)
			return;
		if (efa_rc_path_room(lane, path) != EFA_RC_ROOM_NONE)
			efa_rc_give_turns(lane, path);
	}
}

static bool efa_rc_stalled_may_go(const struct efa_rc_lane *lane)
{
	return unlikely(!list_empty(&lane->stalled)) && lane->freed;
}

/* Those that have waited longest go first, and then to the back. */
static noinline void efa_rc_serve_stalled(struct efa_rc_lane *lane)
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

static bool efa_rc_maps_wait(const struct efa_rc_lane *lane)
{
	return !llist_empty(&lane->map_requests) || !list_empty(&lane->maps) ||
	       !list_empty(&lane->spent);
}

static noinline void efa_rc_wake_kicked(struct efa_rc_lane *lane)
{
	struct llist_node *kicked = llist_del_all(&lane->kicked);
	struct efa_rc_path *path, *next;

	llist_for_each_entry_safe(path, next, kicked, kick_node) {
		/* ORDER: the turn sees the work of all who have found the bit set. */
		test_and_clear_bit(0, &path->kicked);
		efa_rc_lane_wake(path);
	}
}

/* Do all that can be done now. The number of slots bounds it. */
void efa_rc_lane_run(struct efa_rc_lane *lane)
{
	lockdep_assert_held(&lane->lock);

	if (unlikely(!llist_empty(&lane->kicked)))
		efa_rc_wake_kicked(lane);

	do {
		if (unlikely(!list_empty(&lane->probes)))
			efa_rc_probes_post(lane);
		if (efa_rc_stalled_may_go(lane))
			efa_rc_serve_stalled(lane);
		while (!list_empty(&lane->ready))
			efa_rc_give_turns(lane, list_first_entry(&lane->ready, struct efa_rc_path,
								 turn_node));
		if (efa_rc_maps_wait(lane))
			efa_rc_hw_maps_post(lane);
		if (lane->chain)
			efa_rc_slots_post(lane);
	} while (unlikely(!list_empty(&lane->ready) || efa_rc_stalled_may_go(lane)));

	if (lane->nr_free < lane->depth && lane->live)
		efa_rc_poll_expect(lane);
}

/* Tell the owners of the paths to @peer, or of all if that is NULL. */
void efa_rc_lane_lose_paths(struct efa_rc_lane *lane, struct efa_rc_peer *peer,
			    enum ib_wc_status status)
{
	struct efa_rc_path *path;

	list_for_each_entry(path, &lane->paths, lane_node) {
		if (!peer || path->peer == peer) {
			path->ops->lost(path, status);
			efa_rc_lane_wake(path);
		}
	}
	efa_rc_lane_run(lane);
}
