// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hardware MR is free or lent. One that cannot simply be invalidated goes to the
 * pool's work, which deregisters it, tells its owner, and allocates another in its
 * place. No one ever waits for a free one: a transfer that finds none is relayed.
 */

#include <linux/slab.h>

#include "rail.h"

#define EFA_RC_REFILL_RETRY	(5 * HZ)
/* For an MR that is busy: the pause, and when its lane's queue pair is replaced for it. */
#define EFA_RC_BUSY_RETRY	1
#define EFA_RC_BUSY_TIMEOUT	(2 * HZ)
/* The most that one try adds to that time, as the host or the adapter may have stood still. */
#define EFA_RC_BUSY_STEP	(HZ / 2UL)

struct efa_rc_hw_map *efa_rc_hw_map_get(struct efa_rc_path *path)
{
	struct efa_rc_pool *pool = &path->lane->rail->pool;
	struct efa_rc_hw_map *hw;

	guard(spinlock)(&pool->lock);

	if (path->user && pool->lent + pool->spent >= efa_rc_user_share(READ_ONCE(pool->size)))
		return NULL;

	hw = list_first_entry_or_null(&pool->free, struct efa_rc_hw_map, node);
	if (hw) {
		list_del(&hw->node);
		pool->lent++;
		hw->serial = pool->uses++;
		hw->lane = path->lane;
		hw->generation = READ_ONCE(path->lane->generation);
		hw->path = path;
	}
	return hw;
}

void efa_rc_pool_return(struct efa_rc_hw_map *hw)
{
	struct efa_rc_pool *pool = &hw->lane->rail->pool;

	guard(spinlock)(&pool->lock);

	if (likely(hw->mr)) {
		list_add_tail(&hw->node, &pool->free);
	} else {
		list_add_tail(&hw->node, &pool->to_alloc);
		pool->spent++;
	}
	if (!--pool->lent && !READ_ONCE(pool->size))
		wake_up(&pool->returned);
}

void efa_rc_hw_map_deregister(struct efa_rc_hw_map *hw)
{
	struct efa_rc_pool *pool = &hw->lane->rail->pool;

	guard(spinlock)(&pool->lock);

	hw->dereg_at = jiffies;
	hw->busy_for = 0;
	list_add_tail(&hw->node, &pool->to_dereg);
	mod_delayed_work(efa_rc_hw_wq, &pool->work, 0);
}

static struct efa_rc_hw_map *efa_rc_pool_pop(struct efa_rc_pool *pool, struct list_head *list)
{
	struct efa_rc_hw_map *hw;

	guard(spinlock_bh)(&pool->lock);

	hw = list_first_entry_or_null(list, struct efa_rc_hw_map, node);
	if (hw)
		list_del(&hw->node);
	return hw;
}

/*
 * Deregistration is the one thing known to stop a transfer in progress. Amazon's
 * driver passes the adapter's "busy" on as -EINVAL, and the MR then stays as it was.
 *
 * Return: false if it is to be tried again.
 */
static bool efa_rc_deregister(struct efa_rc_hw_map *hw)
{
	struct efa_rc_lane *lane = hw->lane;
	int err = ib_dereg_mr(hw->mr);

	hw->busy_for += min(jiffies - hw->dereg_at, EFA_RC_BUSY_STEP);
	hw->dereg_at = jiffies;
	if (err != -EINVAL) {
		WARN_ON_ONCE(err);
		return true;
	}

	guard(spinlock_bh)(&lane->lock);

	/* Its transfers have ended with their queue pair, and the next one is not to blame. */
	if (hw->generation != lane->generation)
		return WARN_ON_ONCE(hw->busy_for > EFA_RC_REQUEST_TIMEOUT);

	if (hw->busy_for > EFA_RC_BUSY_TIMEOUT) {
		lane->needs_reset = true;
		efa_rc_lane_suspect(lane);
	}
	return false;
}

static void efa_rc_pool_deregistered(struct efa_rc_hw_map *hw)
{
	struct efa_rc_path *path = hw->path;

	guard(spinlock_bh)(&hw->lane->lock);

	hw->mr = NULL;
	hw->valid = false;
	if (path) {
		path->ops->map_done(hw, IB_WC_SUCCESS, 0);
		efa_rc_lane_wake(path);
		efa_rc_lane_run(path->lane);
	} else {
		efa_rc_pool_return(hw);
	}
}

/* Return: false if the adapter has no MR for @hw, which is then still the caller's. */
static bool efa_rc_pool_refill(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	struct efa_rc_rail *rail = container_of(pool, struct efa_rc_rail, pool);
	struct ib_mr *mr = ib_alloc_mr(rail->pd, IB_MR_TYPE_MEM_REG, EFA_RC_MAP_PAGES);

	if (IS_ERR(mr))
		return false;

	hw->mr = mr;
	guard(spinlock_bh)(&pool->lock);
	list_add_tail(&hw->node, &pool->free);
	/* One that efa_rc_pool_fill() adds has never had a lane. */
	pool->spent -= !!hw->lane;
	return true;
}

/* A flush waits for deregistrations, so they come first. */
static void efa_rc_pool_work(struct work_struct *work)
{
	struct efa_rc_pool *pool = container_of(work, struct efa_rc_pool, work.work);
	struct efa_rc_hw_map *hw;
	LIST_HEAD(busy);

	guard(efa_rc_reserves)();

	do {
		while ((hw = efa_rc_pool_pop(pool, &pool->to_dereg))) {
			if (efa_rc_deregister(hw))
				efa_rc_pool_deregistered(hw);
			else
				list_add_tail(&hw->node, &busy);
		}

		hw = READ_ONCE(pool->size) ? efa_rc_pool_pop(pool, &pool->to_alloc) : NULL;
	} while (hw && efa_rc_pool_refill(pool, hw));

	if (hw || !list_empty(&busy))
		queue_delayed_work(efa_rc_hw_wq, &pool->work,
				   list_empty(&busy) ? EFA_RC_REFILL_RETRY : EFA_RC_BUSY_RETRY);

	guard(spinlock_bh)(&pool->lock);
	if (hw)
		list_add_tail(&hw->node, &pool->to_alloc);
	list_splice_tail_init(&busy, &pool->to_dereg);
}

void efa_rc_pool_init(struct efa_rc_pool *pool, size_t map_priv_size)
{
	pool->map_size = sizeof(struct efa_rc_hw_map) + ALIGN(map_priv_size, sizeof(u64));
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->to_dereg);
	INIT_LIST_HEAD(&pool->to_alloc);
	init_waitqueue_head(&pool->returned);
	INIT_DELAYED_WORK(&pool->work, efa_rc_pool_work);
}

/* Stopping short is no error: transfers that find no MR are relayed. */
void efa_rc_pool_fill(struct efa_rc_pool *pool)
{
	if (efa_rc_memory_is_short())
		return;
	if (pool->wanted && !pool->maps)
		pool->maps = kvcalloc(pool->wanted, pool->map_size, GFP_KERNEL | __GFP_NOWARN);

	while (pool->maps && pool->size < pool->wanted && !efa_rc_memory_is_short()) {
		if (!efa_rc_pool_refill(pool, pool->maps + pool->size * pool->map_size))
			return;
		WRITE_ONCE(pool->size, pool->size + 1);
	}
}

/* The lanes are down, so whatever is lent is on its way back. */
void efa_rc_pool_destroy(struct efa_rc_pool *pool)
{
	struct efa_rc_hw_map *hw;

	WRITE_ONCE(pool->size, 0);
	spin_lock_irq(&pool->lock);
	wait_event_lock_irq(pool->returned, !pool->lent, pool->lock);
	spin_unlock_irq(&pool->lock);
	cancel_delayed_work_sync(&pool->work);

	list_for_each_entry(hw, &pool->free, node)
		ib_dereg_mr(hw->mr);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->to_alloc);
	kvfree(pool->maps);
}
