// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A rail's hardware MRs.
 *
 * One is free, lent, doomed (lent, and waiting to be deregistered) or hollow
 * (waiting to be allocated again). No one ever waits for a free one.
 */

#include <linux/slab.h>

#include "internal.h"

#define EFA_RC_REFILL_RETRY	(5 * HZ)
/* For an MR that is busy: the pause, and when its lane's queue pair is replaced for it. */
#define EFA_RC_BUSY_RETRY	1
#define EFA_RC_BUSY_TIMEOUT	(2 * HZ)

static struct efa_rc_rail *efa_rc_pool_rail(struct efa_rc_pool *pool)
{
	return container_of(pool, struct efa_rc_rail, pool);
}

struct efa_rc_hw_map *efa_rc_pool_take(struct efa_rc_pool *pool)
{
	struct efa_rc_hw_map *hw;

	spin_lock(&pool->lock);
	hw = list_first_entry_or_null(&pool->free, struct efa_rc_hw_map, node);
	if (hw) {
		list_del(&hw->node);
		pool->lent++;
		hw->serial = pool->uses++;
	}
	spin_unlock(&pool->lock);
	return hw;
}

void efa_rc_pool_return(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	list_add_tail(&hw->node, hw->mr ? &pool->free : &pool->hollow);
	if (!--pool->lent && !READ_ONCE(pool->size))
		wake_up(&pool->returned);
	spin_unlock_irqrestore(&pool->lock, flags);
}

void efa_rc_pool_doom(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	hw->doomed_at = jiffies;
	list_add_tail(&hw->node, &pool->doomed);
	mod_delayed_work(efa_rc_hw_wq, &pool->reaper, 0);
	spin_unlock_irqrestore(&pool->lock, flags);
}

static struct efa_rc_hw_map *efa_rc_pool_pop(struct efa_rc_pool *pool, struct list_head *list)
{
	struct efa_rc_hw_map *hw;

	spin_lock_irq(&pool->lock);
	hw = list_first_entry_or_null(list, struct efa_rc_hw_map, node);
	if (hw)
		list_del(&hw->node);
	spin_unlock_irq(&pool->lock);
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
	unsigned long age = jiffies - hw->doomed_at;
	struct efa_rc_lane *lane = hw->lane;
	int err = ib_dereg_mr(hw->mr);

	if (err != -EINVAL || age > EFA_RC_REQUEST_TIMEOUT) {
		WARN_ON_ONCE(err);
		return true;
	}

	if (age > EFA_RC_BUSY_TIMEOUT) {
		spin_lock_irq(&lane->lock);
		lane->needs_reset = true;
		efa_rc_lane_suspect(lane);
		spin_unlock_irq(&lane->lock);
	}
	return false;
}

static void efa_rc_pool_reap(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	struct efa_rc_channel *channel = hw->channel;
	struct efa_rc_lane *lane = hw->lane;

	hw->mr = NULL;
	hw->bound = false;

	if (!channel) {
		efa_rc_pool_return(pool, hw);
		return;
	}

	spin_lock_irq(&lane->lock);
	efa_rc_map_finish(&hw->map);
	efa_rc_channel_run(channel);
	spin_unlock_irq(&lane->lock);
}

/* Return: false if the adapter has no MR for @hw, which is then still the caller's. */
static bool efa_rc_pool_refill(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	struct ib_mr *mr;

	mr = ib_alloc_mr(efa_rc_pool_rail(pool)->pd, IB_MR_TYPE_MEM_REG, EFA_RC_MAP_PAGES);
	if (IS_ERR(mr))
		return false;

	hw->mr = mr;
	spin_lock_irq(&pool->lock);
	list_add_tail(&hw->node, &pool->free);
	spin_unlock_irq(&pool->lock);
	return true;
}

/* A flush waits for the doomed, so they come first. */
static void efa_rc_pool_reaper(struct work_struct *work)
{
	struct efa_rc_pool *pool = container_of(work, struct efa_rc_pool, reaper.work);
	struct efa_rc_hw_map *hw;
	LIST_HEAD(busy);

	guard(efa_rc_noio)();

	do {
		while ((hw = efa_rc_pool_pop(pool, &pool->doomed))) {
			if (efa_rc_deregister(hw))
				efa_rc_pool_reap(pool, hw);
			else
				list_add_tail(&hw->node, &busy);
		}

		hw = READ_ONCE(pool->size) ? efa_rc_pool_pop(pool, &pool->hollow) : NULL;
	} while (hw && efa_rc_pool_refill(pool, hw));

	if (hw || !list_empty(&busy))
		queue_delayed_work(efa_rc_hw_wq, &pool->reaper,
				   list_empty(&busy) ? EFA_RC_REFILL_RETRY : EFA_RC_BUSY_RETRY);

	spin_lock_irq(&pool->lock);
	if (hw)
		list_add_tail(&hw->node, &pool->hollow);
	list_splice_tail_init(&busy, &pool->doomed);
	spin_unlock_irq(&pool->lock);
}

void efa_rc_pool_init(struct efa_rc_pool *pool)
{
	spin_lock_init(&pool->lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->doomed);
	INIT_LIST_HEAD(&pool->hollow);
	init_waitqueue_head(&pool->returned);
	INIT_DELAYED_WORK(&pool->reaper, efa_rc_pool_reaper);
}

/* Stopping short is no error: transfers that find no MR are relayed. */
void efa_rc_pool_fill(struct efa_rc_pool *pool)
{
	if (pool->wanted && !pool->maps)
		pool->maps = kvcalloc(pool->wanted, sizeof(*pool->maps), GFP_KERNEL | __GFP_NOWARN);

	while (pool->maps && pool->size < pool->wanted) {
		struct efa_rc_hw_map *hw = &pool->maps[pool->size];

		sg_init_table(hw->map.sg, EFA_RC_MAP_PAGES);
		if (!efa_rc_pool_refill(pool, hw))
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
	cancel_delayed_work_sync(&pool->reaper);

	list_for_each_entry(hw, &pool->free, node)
		ib_dereg_mr(hw->mr);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->hollow);
	kvfree(pool->maps);
}
