/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection's paths, as it knows them: by their numbers, which both ends share. */
#ifndef EFA_RC_PATHS_H
#define EFA_RC_PATHS_H

#include "wire.h"

#define EFA_RC_NO_PATH		EFA_RC_MAX_PATHS
/* The handshake's own path has the number 0. */
#define EFA_RC_FIRST_EPOCH	1

struct efa_rc_roster {
	u32 epoch;
	u32 open;
};

/* What the two ends have settled for one path. */
struct efa_rc_path_terms {
	/* The name for it in the peer's fabric. */
	u16 handle;
	/* The grants that a connection may have, to go by the size of its rail's pool. */
	u16 max_grants;
	/* EFA_RC_DIRECT_* that this end may use, and that the peer may. */
	u8 ours;
	u8 theirs;
};

struct efa_rc_conn_path {
	/* No other path of the connection has had it. */
	u32 epoch;
	/* The adapter that the peer's packets come from, as completions name it. */
	u32 source;
	/* The sequence number in the last of them. */
	u32 heard;
	/* Zero unless it is up. */
	struct efa_rc_path_terms terms;
	/* What the peer's direct operations cost, by its own word; or 0. */
	u32 peer_cost;
};

/* When each path would be done with its share, on a clock that means nothing else. */
struct efa_rc_schedule {
	u64 latest;
	u64 done[EFA_RC_MAX_PATHS];
};

struct efa_rc_paths {
	/* Each set lies within the one before. An open path receives, and one that is up sends. */
	unsigned long open;
	unsigned long up;
	/* Answered since we last had a doubt. With none of these, there is an outage. */
	unsigned long proven;
	/* Others of those that are up, which go as soon as any path is proven. */
	unsigned long suspect;
	/* Those that are to send a packet, that wait for room, and whose cost is news. */
	unsigned long to_ping;
	unsigned long stalled;
	unsigned long to_report;
	/* The latest that this end has heard of. */
	u32 epoch;
	/* Packets go by @sender, which is @home unless a long transfer is being relayed. */
	u8 home;
	u8 sender;
	/* More than one is proven. */
	bool striping;
	/* What @sender may still send before another is chosen. */
	int burst;
	/* Writable grants on dropped paths, which the adapter has yet to let go of. */
	u32 fences;
	/* A sum that the peer's answers change, and the ticks since it last did. */
	u32 progress;
	u32 stall_ticks;
	/* The same sum, and the paths that have been lost to an error since it changed. */
	u32 progress_at_error;
	u32 errors;
	/* For the administrator: the paths that were dropped, and the adapter's last complaint. */
	u32 failovers;
	u32 vendor_err;
	struct efa_rc_conn_path at[EFA_RC_MAX_PATHS];
};

static inline struct efa_rc_msg_roster efa_rc_roster_pack(struct efa_rc_roster roster)
{
	return (struct efa_rc_msg_roster) { cpu_to_le32(roster.epoch), cpu_to_le32(roster.open) };
}

static inline struct efa_rc_roster efa_rc_roster_unpack(struct efa_rc_msg_roster wire)
{
	return (struct efa_rc_roster) { le32_to_cpu(wire.epoch), le32_to_cpu(wire.open) };
}

static inline struct efa_rc_roster efa_rc_roster_of(const struct efa_rc_paths *paths)
{
	return (struct efa_rc_roster) { paths->epoch, paths->open };
}

/* Whether @roster shows that its sender has dropped, or will never open, the path of @epoch. */
static inline bool efa_rc_roster_lacks(struct efa_rc_roster roster, u8 path, u32 epoch)
{
	return !efa_rc_seq_before(roster.epoch, epoch) && !(roster.open & BIT(path));
}

#endif /* EFA_RC_PATHS_H */
