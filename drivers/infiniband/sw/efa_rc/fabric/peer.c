// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A rail's address handles, one for each adapter that it talks to. */

#include <linux/slab.h>

#include "errand.h"
#include "rail.h"

static void efa_rc_peer_destroy_ah(struct efa_rc_peer *peer)
{
	efa_rc_rail_note_command(peer->rail, true);
	rdma_destroy_ah(peer->ah, RDMA_DESTROY_AH_SLEEPABLE);
	efa_rc_rail_note_command(peer->rail, false);
	peer->ah = NULL;
}

static struct efa_rc_peer *efa_rc_peer_create(struct efa_rc_rail *rail, const u8 *gid)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_UNDEFINED, .port_num = 1 };
	struct efa_rc_peer *peer __free(kfree) = kzalloc(sizeof(*peer), GFP_KERNEL);

	lockdep_assert_held(&rail->peers_lock);

	if (!peer)
		return ERR_PTR(-ENOMEM);

	memcpy(peer->gid.raw, gid, sizeof(peer->gid));
	rdma_ah_set_grh(&attr, &peer->gid, 0, 0, 0, 0);
	efa_rc_rail_note_command(rail, true);
	peer->ah = rdma_create_ah(rail->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	efa_rc_rail_note_command(rail, false);
	if (IS_ERR(peer->ah))
		return ERR_CAST(peer->ah);

	peer->rail = rail;
	peer->serial = rail->peers_made++;
	refcount_set(&peer->users, 1);
	list_add(&peer->node, &rail->peers);
	return no_free_ptr(peer);
}

/* Whoever holds a peer holds its rail too. */
struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid)
{
	struct efa_rc_peer *peer;

	guard(mutex)(&rail->peers_lock);

	if (rail->down)
		return ERR_PTR(-ENODEV);

	list_for_each_entry(peer, &rail->peers, node) {
		if (!memcmp(peer->gid.raw, gid, sizeof(peer->gid))) {
			refcount_inc(&peer->users);
			return peer;
		}
	}
	return efa_rc_peer_create(rail, gid);
}

static void efa_rc_peer_leave(struct efa_rc_peer *peer, struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;

	guard(spinlock_bh)(&lane->lock);

	if (lane->nr_free == lane->depth)
		return;

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		if (slot->peer == peer)
			slot->peer = NULL;
}

/* Destroying the address handle cancels the orphans that still wait for the peer. */
static void efa_rc_peer_release(struct efa_rc_peer *peer)
{
	struct efa_rc_rail *rail = peer->rail;
	u32 i;

	if (!refcount_dec_and_mutex_lock(&peer->users, &rail->peers_lock))
		return;

	list_del(&peer->node);
	if (peer->ah)
		efa_rc_peer_destroy_ah(peer);
	mutex_unlock(&rail->peers_lock);

	for (i = 0; i < rail->nr_lanes; i++)
		efa_rc_peer_leave(peer, &rail->lanes[i]);
	kfree(peer);
}

/* For the rail's work alone. Return: false if there was none. */
bool efa_rc_peers_release_one(struct efa_rc_rail *rail)
{
	struct llist_node *released = llist_del_first(&rail->released);

	if (released)
		efa_rc_peer_release(container_of(released, struct efa_rc_peer, released));
	return released;
}

/* It does not wait for the adapter, as the rail's work gets the last reference. */
void efa_rc_peer_put(struct efa_rc_peer *peer)
{
	struct efa_rc_rail *rail = peer->rail;

	if (refcount_dec_not_one(&peer->users))
		return;

	llist_add(&peer->released, &rail->released);
	efa_rc_rail_schedule(rail);
}

static void efa_rc_peer_log_silence(const struct efa_rc_peer *peer)
{
	if (READ_ONCE(peer->used))
		pr_warn_ratelimited("%s: the adapter %pI6c does not answer any more\n",
				    dev_name(&peer->rail->ibdev->dev), peer->gid.raw);
}

static void efa_rc_peer_warn(struct efa_rc_peer *peer, struct efa_rc_lane *lane, bool suspect)
{
	struct efa_rc_path *path;

	guard(spinlock_bh)(&lane->lock);

	list_for_each_entry(path, &lane->paths, lane_node) {
		if (path->peer != peer)
			continue;

		if (suspect)
			path->ops->suspect(path);
		else if (path->slots)
			path->ops->silent(path);
		else
			path->ops->ping(path);
		efa_rc_lane_wake(path);
	}
	efa_rc_lane_run(lane);
}

/*
 * It has left a request waiting, so its health gets one step worse. Perhaps only one
 * of its queue pairs is stuck, and any host may have named that. So the first step
 * has the other paths send something, and an answer to any of them makes it sound.
 */
void efa_rc_peer_doubt(struct efa_rc_peer *peer)
{
	int health = READ_ONCE(peer->health);
	u32 i;

	if (health == EFA_RC_PEER_SOUND)
		WRITE_ONCE(peer->silent_since, jiffies);
	/* Pairs with the acquire in efa_rc_silent_for(). */
	if (health == EFA_RC_PEER_SUSPECT || cmpxchg(&peer->health, health, health + 1) != health)
		return;

	if (health == EFA_RC_PEER_SILENT)
		efa_rc_peer_log_silence(peer);
	for (i = 0; i < peer->rail->nr_lanes; i++)
		efa_rc_peer_warn(peer, &peer->rail->lanes[i], health == EFA_RC_PEER_SILENT);
}

/*
 * Give up on a peer. Only destroying its address handle takes requests back
 * from the adapter without harm to the lane. A later path makes a new peer.
 */
void efa_rc_peer_fail(struct efa_rc_peer *peer)
{
	struct efa_rc_rail *rail = peer->rail;
	u32 i;

	guard(mutex)(&rail->peers_lock);

	if (peer->dead)
		return;

	if (!efa_rc_peer_is_suspect(peer))
		efa_rc_peer_log_silence(peer);

	/* ORDER: each lane sees this once its lock has been taken, and then posts no more. */
	WRITE_ONCE(peer->dead, true);
	for (i = 0; i < rail->nr_lanes; i++) {
		guard(spinlock_bh)(&rail->lanes[i].lock);

		efa_rc_lane_lose_paths(&rail->lanes[i], peer, IB_WC_RETRY_EXC_ERR);
	}

	list_del_init(&peer->node);
	efa_rc_peer_destroy_ah(peer);
}

/* The lanes are down, so nothing uses an address handle any more. */
void efa_rc_peers_down(struct efa_rc_rail *rail)
{
	struct efa_rc_peer *peer;

	guard(mutex)(&rail->peers_lock);

	list_for_each_entry(peer, &rail->peers, node)
		efa_rc_peer_destroy_ah(peer);
}
