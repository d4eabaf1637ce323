// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An adapter that has hung keeps a command until its driver gives up, which may take
 * half a minute. A connection's endpoint has to go on meanwhile. So its commands run in
 * the rail's work, and it waits only briefly for them. At most one worker then hangs.
 */

#include <linux/slab.h>

#include "errand.h"
#include "rail.h"

struct efa_rc_errand {
	struct llist_node node;
	/* The caller's and the work's. */
	struct kref kref;
	struct completion done;
	union ib_gid gid;
	u32 vector;
	bool polled;
	struct efa_rc_peer *peer;
};

static void efa_rc_errand_release(struct kref *kref)
{
	struct efa_rc_errand *errand = container_of(kref, struct efa_rc_errand, kref);

	if (!IS_ERR(errand->peer))
		efa_rc_peer_put(errand->peer);
	kfree(errand);
}

/* The caller has a reference to @rail. */
void efa_rc_rail_schedule(struct efa_rc_rail *rail)
{
	kref_get(&rail->kref);
	if (!queue_work(efa_rc_hw_wq, &rail->work))
		efa_rc_rail_put(rail);
}

/**
 * efa_rc_rail_prepare() - get a peer, and start the lane for a path to it
 * @rail: the rail
 * @gid: the peer's
 * @vector: as for efa_rc_rail_start_lane()
 * @polled: likewise
 *
 * Return: as from efa_rc_peer_get(), or -ETIMEDOUT. The lane is then still started.
 */
struct efa_rc_peer *efa_rc_rail_prepare(struct efa_rc_rail *rail, const u8 *gid, u32 vector,
					bool polled)
{
	struct efa_rc_errand *errand = kzalloc(sizeof(*errand), GFP_KERNEL);
	struct efa_rc_peer *peer = ERR_PTR(-ETIMEDOUT);

	if (!errand)
		return ERR_PTR(-ENOMEM);

	kref_init(&errand->kref);
	kref_get(&errand->kref);
	init_completion(&errand->done);
	memcpy(errand->gid.raw, gid, sizeof(errand->gid));
	errand->vector = vector;
	errand->polled = polled;
	llist_add(&errand->node, &rail->errands);
	efa_rc_rail_schedule(rail);

	if (wait_for_completion_timeout(&errand->done, EFA_RC_SLOW_COMMAND))
		swap(peer, errand->peer);
	kref_put(&errand->kref, efa_rc_errand_release);
	return peer;
}

void efa_rc_rail_work(struct work_struct *work)
{
	struct efa_rc_rail *rail = container_of(work, struct efa_rc_rail, work);
	struct llist_node *errands = llist_reverse_order(llist_del_all(&rail->errands));
	struct efa_rc_errand *errand, *next;

	guard(efa_rc_noio)();

	llist_for_each_entry_safe(errand, next, errands, node) {
		efa_rc_rail_start_lane(rail, errand->vector, errand->polled);
		errand->peer = efa_rc_peer_get(rail, errand->gid.raw);
		complete_all(&errand->done);
		kref_put(&errand->kref, efa_rc_errand_release);
	}

	efa_rc_peers_release(rail);
	efa_rc_rail_put(rail);
}
