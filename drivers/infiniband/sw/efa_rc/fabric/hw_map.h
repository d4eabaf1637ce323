/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The hardware's side of a map: pages that are lent to the adapter, through one
 * MR of its rail's pool.
 *
 * These functions need only bottom halves off, and no lane's lock, so that one
 * lane's event may end a map of another. The path is to be run afterwards. What
 * takes time reports through the path's map_done().
 */
#ifndef EFA_RC_HW_MAP_H
#define EFA_RC_HW_MAP_H

#include <linux/llist.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

/* The only size of fast registration that is known to work on an adapter. */
#define EFA_RC_MAP_PAGES	256
/* With longer maps, too few bits of a hardware address would be left to keep secret. */
#define EFA_RC_MAP_BYTES	min_t(u32, EFA_RC_MAP_PAGES * PAGE_SIZE, SZ_4M)

struct efa_rc_hw_map {
	union {
		/* On one of the pool's lists, or of the lane's. */
		struct list_head node;
		struct llist_node request;
	};
	/* NULL between a deregistration and the refill. Its iova and keys are the map's. */
	struct ib_mr *mr;
	struct efa_rc_lane *lane;
	/* NULL once the path's owner has put it. */
	struct efa_rc_path *path;
	/* Of this use, among all of the pool's. */
	u64 serial;
	/* Its lane's, when it was lent. */
	u32 generation;
	/* When its deregistration was asked for or last tried, and how long it has been busy. */
	unsigned long dereg_at, busy_for;
	/* The owner's list, while it has DMA addresses that are to be given back. */
	struct scatterlist *sg;
	int nents;
	int access;
	bool valid;
	/* It counts as an application's. */
	bool user;
	/* As many bytes as efa_rc_adapters_init() was told, for the owner. */
	u64 priv[];
};

/* The free maps that one lane has had last. They are any lane's when the pool runs out. */
struct efa_rc_shelf {
	/* Guards the rest. It nests inside the pool's. */
	spinlock_t lock;
	/* Their keys come round soon. It is the address that makes a stale access fault. */
	struct list_head maps;
	u32 count;
	/* The next of a block of serial numbers that no other shelf has. */
	u64 serial;
};

/* NULL if the pool is empty. */
struct efa_rc_hw_map *efa_rc_hw_map_get(struct efa_rc_path *path);
int efa_rc_hw_map_register(struct efa_rc_hw_map *hw, struct scatterlist *sg, int nents, int access);
void efa_rc_hw_map_invalidate(struct efa_rc_hw_map *hw);
/* The owner is to put it when it is told that this is done. */
void efa_rc_hw_map_deregister(struct efa_rc_hw_map *hw);
void efa_rc_hw_map_unmap(struct efa_rc_hw_map *hw);
void efa_rc_hw_map_put(struct efa_rc_hw_map *hw);

/* For the fabric itself, under the lane's lock. */
void efa_rc_hw_maps_post(struct efa_rc_lane *lane);
void efa_rc_hw_map_done(struct efa_rc_hw_map *hw, enum ib_wc_status status);

#endif /* EFA_RC_HW_MAP_H */
