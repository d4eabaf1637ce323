// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A rail's address handles, one for each adapter that it talks to. */

#include <linux/slab.h>

#include "peer.h"
#include "rail.h"

static struct efa_rc_peer *efa_rc_peer_create(struct efa_rc_rail *rail, const u8 *gid)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_UNDEFINED, .port_num = 1 };
	struct efa_rc_peer *peer __free(kfree) = kzalloc(sizeof(*peer), GFP_KERNEL);

	lockdep_assert_held(&rail->peers_lock);

	if (!peer)
		return ERR_PTR(-ENOMEM);

	memcpy(peer->gid.raw, gid, sizeof(peer->gid));
	rdma_ah_set_grh(&attr, &peer->gid, 0, 0, 0, 0);
	peer->ah = rdma_create_ah(rail->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(peer->ah))
		return ERR_CAST(peer->ah);

	peer->rail = rail;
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

	for (slot = lane->slots; peer->slots[lane->index]; slot++) {
		if (slot->peer == peer) {
			slot->peer = NULL;
			peer->slots[lane->index]--;
		}
	}
}

/* Destroying the address handle cancels the orphans that still wait for the peer. */
void efa_rc_peer_put(struct efa_rc_peer *peer)
{
	struct efa_rc_rail *rail = peer->rail;
	u32 i;

	if (!refcount_dec_and_mutex_lock(&peer->users, &rail->peers_lock))
		return;

	list_del(&peer->node);
	if (peer->ah)
		rdma_destroy_ah(peer->ah, RDMA_DESTROY_AH_SLEEPABLE);
	mutex_unlock(&rail->peers_lock);

	for (i = 0; i < rail->nr_lanes; i++)
		efa_rc_peer_leave(peer, &rail->lanes[i]);
	kfree(peer);
}

/*
 * Give up on a peer. Only destroying its address handle takes requests back
 * from the adapter without harm to the lane. A later connect makes a new peer.
 */
void efa_rc_peer_fail(struct efa_rc_peer *peer)
{
	struct efa_rc_rail *rail = peer->rail;
	u32 i;

	guard(mutex)(&rail->peers_lock);

	if (peer->dead)
		return;

	pr_warn_ratelimited("%s: the adapter %pI6c does not answer any more\n",
			    dev_name(&rail->ibdev->dev), peer->gid.raw);

	/* ORDER: each lane sees this once its lock has been taken, and then posts no more. */
	WRITE_ONCE(peer->dead, true);
	for (i = 0; i < rail->nr_lanes; i++) {
		guard(spinlock_bh)(&rail->lanes[i].lock);

		efa_rc_lane_lose_paths(&rail->lanes[i], peer, IB_WC_RETRY_EXC_ERR);
	}

	list_del_init(&peer->node);
	rdma_destroy_ah(peer->ah, RDMA_DESTROY_AH_SLEEPABLE);
	peer->ah = NULL;
}

/* The lanes are down, so nothing uses an address handle any more. */
void efa_rc_peers_down(struct efa_rc_rail *rail)
{
	struct efa_rc_peer *peer;

	guard(mutex)(&rail->peers_lock);

	list_for_each_entry(peer, &rail->peers, node) {
		rdma_destroy_ah(peer->ah, RDMA_DESTROY_AH_SLEEPABLE);
		peer->ah = NULL;
	}
}
