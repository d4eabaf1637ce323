// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A hardware MR is free or lent. One that cannot simply be invalidated goes to the
 * pool's work, which deregisters it, tells its owner, and allocates another in its
 * place. No one ever waits for a free one: a transfer that finds none is relayed.
 *
 * A map that comes back stays on a shelf of its lane's. So while there are enough, a
 * steady load touches nothing that another CPU's lane does. While they are scarce the
 * shelves stay empty, so that every lane has the same chance, and none searches them.
 */

#include <linux/slab.h>

#include "rail.h"

#define EFA_RC_REFILL_RETRY	(5 * HZ)
/* For an MR that is busy: the pause, and when its lane's queue pair is replaced for it. */
#define EFA_RC_BUSY_RETRY	1
#define EFA_RC_BUSY_TIMEOUT	(2 * HZ)
/* The most that one try adds to that time, as the host or the adapter may have stood still. */
#define EFA_RC_BUSY_STEP	(HZ / 2UL)
#define EFA_RC_SERIALS_AT_ONCE	SZ_64K
/* Maps are no longer scarce once more than this share of the pool can be taken. */
#define EFA_RC_AMPLE_DIVISOR	8

static struct efa_rc_rail *efa_rc_rail_of(struct efa_rc_pool *pool)
{
	return container_of(pool, struct efa_rc_rail, pool);
}

/* Under the shelf's lock. */
static void efa_rc_lend(struct efa_rc_shelf *shelf, struct efa_rc_hw_map *hw,
			struct efa_rc_path *path)
{
	if (unlikely(!(shelf->serial % EFA_RC_SERIALS_AT_ONCE)))
		shelf->serial = atomic_long_fetch_add(EFA_RC_SERIALS_AT_ONCE,
						      &path->lane->rail->pool.serials);

	list_del(&hw->node);
	hw->serial = shelf->serial++;
	hw->lane = path->lane;
	hw->generation = READ_ONCE(path->lane->generation);
	hw->path = path;
	hw->user = path->user;
}

/* Return: how many more the kernel, or applications, may take without a look at the shelves. */
static int efa_rc_pool_room(const struct efa_rc_pool *pool, bool user)
{
	u32 size = READ_ONCE(pool->size);
	int room = size - pool->spent - pool->lent;

	return user ? min_t(int, room, efa_rc_user_share(size) - pool->spent - pool->of_users) :
		      room;
}

static void efa_rc_reopen_shelves(struct efa_rc_pool *pool, bool user)
{
	if (efa_rc_pool_room(pool, user) > (int)(READ_ONCE(pool->size) / EFA_RC_AMPLE_DIVISOR))
		WRITE_ONCE(pool->scarce[user], false);
}

/* Take back the free maps that lanes have for applications, or for the kernel. */
static void efa_rc_clear_shelves(struct efa_rc_pool *pool, bool user)
{
	struct efa_rc_rail *rail = efa_rc_rail_of(pool);
	u32 i;

	lockdep_assert_held(&pool->lock);

	if (pool->scarce[user])
		return;

	/* ORDER: whoever takes a shelf's lock after us sees this, and leaves nothing there. */
	WRITE_ONCE(pool->scarce[user], true);
	for (i = 0; i < rail->nr_lanes; i++) {
		struct efa_rc_shelf *shelf = &rail->lanes[i].shelves[user];

		guard(spinlock)(&shelf->lock);
		list_splice_tail_init(&shelf->maps, &pool->free);
		pool->lent -= shelf->count;
		pool->of_users -= user ? shelf->count : 0;
		shelf->count = 0;
	}
	efa_rc_reopen_shelves(pool, user);
}

static bool efa_rc_users_have_their_share(const struct efa_rc_pool *pool)
{
	return pool->of_users + pool->spent >= efa_rc_user_share(READ_ONCE(pool->size));
}

static noinline struct efa_rc_hw_map *efa_rc_pool_take(struct efa_rc_path *path,
						       struct efa_rc_shelf *shelf)
{
	struct efa_rc_pool *pool = &path->lane->rail->pool;
	struct efa_rc_hw_map *hw;

	guard(spinlock)(&pool->lock);

	if (path->user && efa_rc_users_have_their_share(pool)) {
		efa_rc_clear_shelves(pool, true);
		if (efa_rc_users_have_their_share(pool))
			return NULL;
	}
	if (list_empty(&pool->free)) {
		efa_rc_clear_shelves(pool, true);
		efa_rc_clear_shelves(pool, false);
	}

	hw = list_first_entry_or_null(&pool->free, struct efa_rc_hw_map, node);
	if (!hw)
		return NULL;

	pool->lent++;
	pool->of_users += path->user;
	guard(spinlock)(&shelf->lock);
	efa_rc_lend(shelf, hw, path);
	return hw;
}

struct efa_rc_hw_map *efa_rc_hw_map_get(struct efa_rc_path *path)
{
	struct efa_rc_shelf *shelf = &path->lane->shelves[path->user];
	struct efa_rc_hw_map *hw;

	scoped_guard(spinlock, &shelf->lock) {
		if (likely(shelf->count)) {
			hw = list_first_entry(&shelf->maps, struct efa_rc_hw_map, node);
			shelf->count--;
			efa_rc_lend(shelf, hw, path);
			return hw;
		}
	}
	return efa_rc_pool_take(path, shelf);
}

/* Return: false if the pool itself has to have it. */
static bool efa_rc_shelve(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw)
{
	struct efa_rc_shelf *shelf = &hw->lane->shelves[hw->user];

	guard(spinlock)(&shelf->lock);

	if (unlikely(!hw->mr || READ_ONCE(pool->scarce[hw->user])))
		return false;

	list_add_tail(&hw->node, &shelf->maps);
	shelf->count++;
	return true;
}

void efa_rc_pool_return(struct efa_rc_hw_map *hw)
{
	struct efa_rc_pool *pool = &hw->lane->rail->pool;

	if (efa_rc_shelve(pool, hw))
		return;

	guard(spinlock)(&pool->lock);

	list_add_tail(&hw->node, hw->mr ? &pool->free : &pool->to_alloc);
	pool->spent += !hw->mr;
	pool->of_users -= hw->user;
	if (!--pool->lent && !READ_ONCE(pool->size))
		wake_up(&pool->returned);
	efa_rc_reopen_shelves(pool, hw->user);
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
	struct efa_rc_rail *rail = efa_rc_rail_of(pool);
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

void efa_rc_pool_init(struct efa_rc_rail *rail, size_t map_priv_size)
{
	struct efa_rc_pool *pool = &rail->pool;

	pool->map_size = L1_CACHE_ALIGN(sizeof(struct efa_rc_hw_map) + map_priv_size);
	/* Lock statistics go by this name, and the workqueues have "&pool->lock". */
	spin_lock_init(&rail->pool.lock);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->to_dereg);
	INIT_LIST_HEAD(&pool->to_alloc);
	init_waitqueue_head(&pool->returned);
	INIT_DELAYED_WORK(&pool->work, efa_rc_pool_work);
}

void efa_rc_shelves_init(struct efa_rc_lane *lane)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(lane->shelves); i++) {
		spin_lock_init(&lane->shelves[i].lock);
		INIT_LIST_HEAD(&lane->shelves[i].maps);
	}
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
	efa_rc_clear_shelves(pool, false);
	efa_rc_clear_shelves(pool, true);
	wait_event_lock_irq(pool->returned, !pool->lent, pool->lock);
	spin_unlock_irq(&pool->lock);
	cancel_delayed_work_sync(&pool->work);

	list_for_each_entry(hw, &pool->free, node)
		ib_dereg_mr(hw->mr);
	INIT_LIST_HEAD(&pool->free);
	INIT_LIST_HEAD(&pool->to_alloc);
	kvfree(pool->maps);
}
