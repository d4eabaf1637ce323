/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef EFA_RC_STATS_H
#define EFA_RC_STATS_H

#include <linux/percpu.h>

enum efa_rc_stat {
	/* Counted for each link. */
	EFA_RC_STAT_TX_BYTES,
	EFA_RC_STAT_RX_BYTES,
	EFA_RC_STAT_TX_MESSAGES,
	EFA_RC_STAT_RX_MESSAGES,
	EFA_RC_STAT_DIRECT_BYTES,
	EFA_RC_STAT_RELAYED_BYTES,
	EFA_RC_STAT_GRANTS,
	EFA_RC_STAT_STALE_GRANTS,
	EFA_RC_STAT_EARLY_PACKETS,
	EFA_RC_STAT_GRANT_HITS,
	EFA_RC_STAT_GRANT_MISSES,
	EFA_RC_STAT_CREDIT_STALLS,
	EFA_RC_STAT_RESETS,
	EFA_RC_STAT_FAILOVERS,
	EFA_RC_STAT_RESENT_PACKETS,
	/* Counted for the lanes and the TCP port, which all links share. */
	EFA_RC_STAT_RETRIES,
	EFA_RC_STAT_DROPS,
	EFA_RC_STAT_LANE_RESETS,
	EFA_RC_STAT_REFUSALS,
	EFA_RC_STAT_COUNT
};

struct efa_rc_stats {
	u64 value[EFA_RC_STAT_COUNT];
};

static inline void efa_rc_count(struct efa_rc_stats __percpu *stats, enum efa_rc_stat stat, u64 n)
{
	this_cpu_add(stats->value[stat], n);
}

#endif /* EFA_RC_STATS_H */
