/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A rail's hardware MRs. */
#ifndef EFA_RC_POOL_H
#define EFA_RC_POOL_H

#include <linux/wait.h>
#include <linux/workqueue.h>

#include "hw_map.h"

struct efa_rc_rail;

struct efa_rc_pool {
	/* Room for @wanted. In one piece, as each is just over a power of two. */
	void *maps;
	size_t map_size;
	/* Guards the lists, the three counts after them, and changes of @scarce. */
	spinlock_t lock;
	struct list_head free;
	struct list_head to_dereg;
	struct list_head to_alloc;
	/* Those that lanes have, in use or on a shelf; and how many for applications. */
	u32 lent;
	u32 of_users;
	/* Those that have come back with no MR, and have no new one yet. */
	u32 spent;
	/* For the kernel, and for applications. The shelves are not in use meanwhile. */
	bool scarce[2];
	/* The MRs that it has, and that it would have if the adapter were not short. */
	u32 size;
	u32 wanted;
	/* The first serial number that no shelf has had. */
	atomic_long_t serials;
	wait_queue_head_t returned;
	struct delayed_work work;
};

void efa_rc_pool_init(struct efa_rc_rail *rail, size_t map_priv_size);
void efa_rc_shelves_init(struct efa_rc_lane *lane);
void efa_rc_pool_fill(struct efa_rc_pool *pool);
void efa_rc_pool_destroy(struct efa_rc_pool *pool);

/* With bottom halves off. */
void efa_rc_pool_return(struct efa_rc_hw_map *hw);

#endif /* EFA_RC_POOL_H */
