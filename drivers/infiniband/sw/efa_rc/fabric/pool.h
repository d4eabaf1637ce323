/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A rail's hardware MRs. */
#ifndef EFA_RC_POOL_H
#define EFA_RC_POOL_H

#include <linux/wait.h>
#include <linux/workqueue.h>

#include "hw_map.h"

struct efa_rc_pool {
	/* Room for @wanted. In one piece, as each is just over a power of two. */
	void *maps;
	size_t map_size;
	/* Guards the lists and the three counts after them. */
	spinlock_t lock;
	/* First in, first out, so that a hardware key comes round as late as it can. */
	struct list_head free;
	struct list_head to_dereg;
	struct list_head to_alloc;
	u64 uses;
	u32 lent;
	/* Those that have come back with no MR, and have no new one yet. */
	u32 spent;
	/* The MRs that it has, and that it would have if the adapter were not short. */
	u32 size;
	u32 wanted;
	wait_queue_head_t returned;
	struct delayed_work work;
};

void efa_rc_pool_init(struct efa_rc_pool *pool, size_t map_priv_size);
void efa_rc_pool_fill(struct efa_rc_pool *pool);
void efa_rc_pool_destroy(struct efa_rc_pool *pool);

/* With bottom halves off. */
void efa_rc_pool_return(struct efa_rc_hw_map *hw);

#endif /* EFA_RC_POOL_H */
