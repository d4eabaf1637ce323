/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What one host holds of a lane's send queue. It lasts while it has users or slots. */
#ifndef EFA_RC_ACCOUNT_H
#define EFA_RC_ACCOUNT_H

#include "path.h"

/* While no more than this share of a lane's slots is taken, every account has room for data. */
#define EFA_RC_UNCROWDED_DIVISOR 8
#define EFA_RC_PROBE_BUCKETS	64
#define EFA_RC_PROBES_TO_ONE	2

struct efa_rc_account {
	struct list_head node;
	u64 host;
	/* Its applications have one apart, so that they do not use up storage's. */
	bool user;
	u32 users;
	u16 slots;
	/* Those of @slots that were taken for probes. */
	u16 probes;
	/* The same by peer, so that a silent adapter leaves room for the host's others. */
	u8 probes_to[EFA_RC_PROBE_BUCKETS];
	/* For the watchdog to compare: a peer that was not suspect, and can be sent nothing. */
	const struct efa_rc_peer *starved;
	/* Its paths that wait for room, in order. With any, it is on the lane's list. */
	struct list_head stalled;
	struct list_head stall_node;
};

/* The first sleeps, and takes the lane's lock. The rest need it. */
struct efa_rc_account *efa_rc_account_get(struct efa_rc_lane *lane, u64 host, bool user);
void efa_rc_account_put(struct efa_rc_account *account);
void efa_rc_account_release(struct efa_rc_account *account);
enum efa_rc_room efa_rc_account_room(const struct efa_rc_lane *lane,
				     const struct efa_rc_account *account, u32 own);
bool efa_rc_account_may_probe(const struct efa_rc_lane *lane, const struct efa_rc_account *account);
bool efa_rc_lane_is_clogged(const struct efa_rc_lane *lane, u32 stuck);

#endif /* EFA_RC_ACCOUNT_H */
