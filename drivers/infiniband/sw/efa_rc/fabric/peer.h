/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A peer is another adapter, or this one, as a rail sees it. */
#ifndef EFA_RC_PEER_H
#define EFA_RC_PEER_H

#include <rdma/ib_verbs.h>

#include "../efa_rc.h"

struct efa_rc_peer {
	struct list_head node;
	struct efa_rc_rail *rail;
	union ib_gid gid;
	refcount_t users;
	/* NULL once the rail is down, or the peer is dead. */
	struct ib_ah *ah;
	/* It has left a request unanswered for too long, and gets no more. */
	bool dead;
	/* A request has waited long, and it has answered none since @silent_since. No lock. */
	bool silent;
	unsigned long silent_since;
	/* Slots that it holds on each lane, under that lane's lock. */
	u16 slots[2 * EFA_RC_MAX_LANES];
};

struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid);
void efa_rc_peer_put(struct efa_rc_peer *peer);
void efa_rc_peer_fail(struct efa_rc_peer *peer);
void efa_rc_peers_down(struct efa_rc_rail *rail);

#endif /* EFA_RC_PEER_H */
