// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An adapter that has hung keeps a command until its driver gives up, which may take
 * half a minute. A connection's endpoint has to go on meanwhile. So its commands run in
 * the rail's work, and it waits only briefly for them. At most one worker then hangs.
 */

#include <linux/slab.h>

#include "errand.h"
#include "rail.h"

/* For an errand that is not urgent. It may be behind those of many other handshakes. */
#define EFA_RC_ERRAND_TIMEOUT	(2 * HZ)

struct efa_rc_errand {
	struct list_head node;
	/* The caller's and the work's. */
	struct kref kref;
	struct completion done;
	bool has_gid;
	union ib_gid gid;
	u32 vector;
	enum efa_rc_lane_use use;
	struct efa_rc_peer *peer;
};

static void efa_rc_errand_release(struct kref *kref)
{
	struct efa_rc_errand *errand = container_of(kref, struct efa_rc_errand, kref);

	if (!IS_ERR_OR_NULL(errand->peer))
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
 * efa_rc_rail_prepare() - start the lane for a path, and get its peer
 * @rail: the rail
 * @gid: the peer's, or NULL for only the lane
 * @vector: as for efa_rc_rail_start_lane()
 * @use: likewise
 * @urgent: it is for a failover. The kernel's is not to be held up by any flood of handshakes
 *
 * Return: NULL if @gid is; as from efa_rc_peer_get(); or -ETIMEDOUT.
 */
struct efa_rc_peer *efa_rc_rail_prepare(struct efa_rc_rail *rail, const u8 *gid, u32 vector,
					enum efa_rc_lane_use use, bool urgent)
{
	struct efa_rc_errand *errand = kzalloc(sizeof(*errand), GFP_KERNEL);
	struct efa_rc_peer *peer = ERR_PTR(-ETIMEDOUT);

	if (!errand)
		return ERR_PTR(-ENOMEM);

	kref_init(&errand->kref);
	init_completion(&errand->done);
	errand->has_gid = gid;
	if (gid)
		memcpy(errand->gid.raw, gid, sizeof(errand->gid));
	errand->vector = vector;
	errand->use = use;
	scoped_guard(spinlock, &rail->errands_lock)
		list_add(&errand->node,
			 urgent && use != EFA_RC_LANE_USER ? &rail->errands : rail->errands.prev);
	efa_rc_rail_schedule(rail);

	if (wait_for_completion_timeout(&errand->done,
					urgent ? EFA_RC_SLOW_COMMAND : EFA_RC_ERRAND_TIMEOUT))
		swap(peer, errand->peer);
	scoped_guard(spinlock, &rail->errands_lock)
		list_del(&errand->node);
	kref_put(&errand->kref, efa_rc_errand_release);
	return peer;
}

/* Return: false if there was none. */
static bool efa_rc_run_errand(struct efa_rc_rail *rail)
{
	struct efa_rc_errand *errand;

	scoped_guard(spinlock, &rail->errands_lock) {
		errand = list_first_entry_or_null(&rail->errands, struct efa_rc_errand, node);
		if (!errand)
			return false;
		list_del_init(&errand->node);
		kref_get(&errand->kref);
	}

	efa_rc_rail_start_lane(rail, errand->vector, errand->use);
	if (errand->has_gid)
		errand->peer = efa_rc_peer_get(rail, errand->gid.raw);
	complete_all(&errand->done);
	kref_put(&errand->kref, efa_rc_errand_release);
	return true;
}

/* The two take turns, so that neither a failover nor the end of an address handle waits long. */
void efa_rc_rail_work(struct work_struct *work)
{
	struct efa_rc_rail *rail = container_of(work, struct efa_rc_rail, work);

	guard(efa_rc_reserves)();

	while (efa_rc_peers_release_one(rail) + efa_rc_run_errand(rail))
		cond_resched();
	efa_rc_rail_put(rail);
}
