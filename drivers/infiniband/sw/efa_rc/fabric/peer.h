/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A peer is another adapter, or this one, as a rail sees it. */
#ifndef EFA_RC_PEER_H
#define EFA_RC_PEER_H

#include <linux/llist.h>
#include <rdma/ib_verbs.h>

#include "../efa_rc.h"

enum efa_rc_peer_health {
	EFA_RC_PEER_SOUND,
	/* A request has waited, so the idle paths have been asked to send something too. */
	EFA_RC_PEER_SILENT,
	/* None of that has been answered either, and the paths' owners have been told. */
	EFA_RC_PEER_SUSPECT,
};

struct efa_rc_peer {
	struct list_head node;
	struct efa_rc_rail *rail;
	union ib_gid gid;
	refcount_t users;
	/* On its rail's list, while that has its last reference. */
	struct llist_node released;
	/* Tells it from the rail's other recent peers. */
	u32 serial;
	/* NULL once the rail is down, or the peer is dead. */
	struct ib_ah *ah;
	/* It has left a request unanswered for too long, and gets no more. */
	bool dead;
	/* It has had a path, so its silence is news. */
	bool used;
	/* An enum efa_rc_peer_health, and since when that has not been sound. No lock. */
	int health;
	unsigned long silent_since;
};

static inline bool efa_rc_peer_is_suspect(const struct efa_rc_peer *peer)
{
	return READ_ONCE(peer->health) == EFA_RC_PEER_SUSPECT;
}

struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid);
void efa_rc_peer_put(struct efa_rc_peer *peer);
void efa_rc_peer_doubt(struct efa_rc_peer *peer);
void efa_rc_peer_fail(struct efa_rc_peer *peer);
bool efa_rc_peers_release_one(struct efa_rc_rail *rail);
void efa_rc_peers_down(struct efa_rc_rail *rail);

#endif /* EFA_RC_PEER_H */
