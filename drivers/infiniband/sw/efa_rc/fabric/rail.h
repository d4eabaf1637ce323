/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A rail is one adapter in use. It has lanes, a pool of hardware MRs, and peers.
 *
 * A rail that goes down gives up its hardware at once, and its paths are lost.
 * Its memory, lanes included, lasts until the last reference is put.
 */
#ifndef EFA_RC_RAIL_H
#define EFA_RC_RAIL_H

#include <linux/siphash.h>

#include "lane.h"
#include "pool.h"

#define EFA_RC_AVOID_BUCKETS	256
/* An adapter that takes longer for a command may have hung. */
#define EFA_RC_SLOW_COMMAND	(HZ / 4)

/* Hardware addresses start at the first of these that works, and go up by half as much. */
#define EFA_RC_WIDE_BASE	BIT_ULL(63)
#define EFA_RC_NARROW_BASE	BIT_ULL(47)

#define EFA_RC_PROBE_BYTES	8
#define EFA_RC_PROBE_SINK	(PAGE_SIZE / 2)

struct efa_rc_rail {
	struct kref kref;
	struct rcu_head rcu;
	struct ib_device *ibdev;
	struct ib_pd *pd;
	union ib_gid gid;
	u32 mtu;
	/* Its DMA is translated, and snoops the CPU's caches. */
	bool coherent_iommu;
	/* For hosts, by hash. In jiffies, under the lock of adapters.c. */
	u64 avoided_until[EFA_RC_AVOID_BUCKETS];
	/* The connections that it was picked for, under the same lock. */
	u32 picks;

	/* From the self-test: what works, in words too, and the lowest address that we use. */
	u8 direct;
	const char *verdict;
	u64 address_base;
	/* The self-test has yet to find what it needs; and how often it has timed out. */
	bool untested;
	u8 test_timeouts;
	/* Both at random, as the adapter's last rail may have given out the same keys. */
	siphash_key_t address_key;
	u64 first_address;
	/* A page that peers' probes may read. Ours read into its second half. */
	struct efa_rc_buffer probe_page;
	struct ib_mr *probe_mr;

	/* Guards @peers and @down. Held while an address handle or a lane comes or goes. */
	struct mutex peers_lock;
	struct list_head peers;
	bool down;
	/* Since when the holder of that lock has waited for the adapter, or 0. */
	unsigned long commanded;
	u32 peers_made;

	/* For errand.c. The second list has peers of which it is to put a reference. */
	struct work_struct work;
	spinlock_t errands_lock;	/* guards @errands */
	struct list_head errands;
	struct llist_head released;

	struct efa_rc_pool pool;
	/* The lanes after these two kinds are for applications. Only the first is always up. */
	u32 nr_shared;
	u32 nr_polled;
	u32 nr_lanes;
	struct efa_rc_lane lanes[] __counted_by(nr_lanes);
};

static inline bool efa_rc_rail_may_lend(const struct efa_rc_rail *rail)
{
	return rail->address_base == EFA_RC_WIDE_BASE;
}

static inline void efa_rc_rail_note_command(struct efa_rc_rail *rail, bool begins)
{
	WRITE_ONCE(rail->commanded, begins ? jiffies ?: 1 : 0);
}

struct efa_rc_rail *efa_rc_rail_up(struct ib_device *ibdev, size_t map_priv_size);
bool efa_rc_rail_is_short(const struct efa_rc_rail *rail);
void efa_rc_rail_top_up(struct efa_rc_rail *rail);
void efa_rc_rail_down(struct efa_rc_rail *rail);
void efa_rc_rail_put(struct efa_rc_rail *rail);
struct efa_rc_lane *efa_rc_rail_first_lane(struct efa_rc_rail *rail);
void efa_rc_rail_start_lane(struct efa_rc_rail *rail, u32 vector, enum efa_rc_lane_use use);
struct efa_rc_lane *efa_rc_rail_lane(struct efa_rc_rail *rail, u32 vector,
				     enum efa_rc_lane_use use);
bool efa_rc_rail_responds(struct efa_rc_rail *rail);
int efa_rc_rail_describe(struct efa_rc_rail *rail, struct efa_rc_msg_adapter *adapter);

/* address.c */
u64 efa_rc_address_for(const struct efa_rc_rail *rail, u64 serial, bool secret);

/* selftest.c */
u8 efa_rc_selftest(struct efa_rc_rail *rail);
void efa_rc_probe_page_destroy(struct efa_rc_rail *rail);

#endif /* EFA_RC_RAIL_H */
