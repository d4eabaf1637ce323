// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The host's EFA adapters. Each has a rail for as long as any link exists. */

#include <linux/slab.h>

#include "internal.h"

struct efa_rc_adapter {
	struct list_head node;
	struct ib_device *ibdev;
	struct efa_rc_rail *rail;
};

/* Held while a rail goes up or down. Guards the count of links. */
static DEFINE_MUTEX(efa_rc_setup_lock);
static unsigned int efa_rc_links;
/* The list and each rail pointer change under both locks, so that a connect need not wait. */
static DEFINE_SPINLOCK(efa_rc_pick_lock);
static LIST_HEAD(efa_rc_adapters);

static void efa_rc_adapter_up(struct efa_rc_adapter *adapter)
{
	struct efa_rc_rail *rail = efa_rc_rail_up(adapter->ibdev);

	if (IS_ERR(rail)) {
		pr_err("%s: cannot use the adapter: %pe\n", dev_name(&adapter->ibdev->dev), rail);
		return;
	}

	spin_lock(&efa_rc_pick_lock);
	adapter->rail = rail;
	spin_unlock(&efa_rc_pick_lock);
}

static void efa_rc_adapter_down(struct efa_rc_adapter *adapter)
{
	struct efa_rc_rail *rail = NULL;

	scoped_guard(spinlock, &efa_rc_pick_lock)
		swap(rail, adapter->rail);
	if (rail)
		efa_rc_rail_down(rail);
}

static void efa_rc_adapters_sync(void)
{
	struct efa_rc_adapter *adapter;

	lockdep_assert_held(&efa_rc_setup_lock);
	guard(efa_rc_noio)();

	list_for_each_entry(adapter, &efa_rc_adapters, node) {
		if (!efa_rc_links)
			efa_rc_adapter_down(adapter);
		else if (!adapter->rail)
			efa_rc_adapter_up(adapter);
	}
}

/* On return every adapter that can have a rail has one. */
void efa_rc_adapters_use(void)
{
	guard(mutex)(&efa_rc_setup_lock);
	efa_rc_links++;
	efa_rc_adapters_sync();
}

void efa_rc_adapters_unuse(void)
{
	guard(mutex)(&efa_rc_setup_lock);
	if (!--efa_rc_links)
		efa_rc_adapters_sync();
}

/* Return: the rail with the fewest users, with a reference, or NULL. */
struct efa_rc_rail *efa_rc_rail_pick(void)
{
	struct efa_rc_adapter *adapter;
	struct efa_rc_rail *best = NULL;

	spin_lock(&efa_rc_pick_lock);
	list_for_each_entry(adapter, &efa_rc_adapters, node) {
		struct efa_rc_rail *rail = adapter->rail;

		if (rail && READ_ONCE(efa_rc_rail_lane(rail, 0)->live) &&
		    (!best || kref_read(&rail->kref) < kref_read(&best->kref)))
			best = rail;
	}
	if (best)
		kref_get(&best->kref);
	spin_unlock(&efa_rc_pick_lock);
	return best;
}

static void efa_rc_adapters_added(struct work_struct *work)
{
	guard(mutex)(&efa_rc_setup_lock);
	efa_rc_adapters_sync();
}

static DECLARE_WORK(efa_rc_added_work, efa_rc_adapters_added);
static struct ib_client efa_rc_client;

/* The core holds its own locks here, so the slow part is left to a work item. */
static int efa_rc_adapter_add(struct ib_device *ibdev)
{
	struct efa_rc_adapter *adapter;

	if (ibdev->ops.driver_id != RDMA_DRIVER_EFA)
		return -EOPNOTSUPP;

	adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);
	if (!adapter)
		return -ENOMEM;

	adapter->ibdev = ibdev;
	ib_set_client_data(ibdev, &efa_rc_client, adapter);

	guard(mutex)(&efa_rc_setup_lock);
	scoped_guard(spinlock, &efa_rc_pick_lock)
		list_add_tail(&adapter->node, &efa_rc_adapters);
	queue_work(efa_rc_conn_wq, &efa_rc_added_work);
	return 0;
}

static void efa_rc_adapter_remove(struct ib_device *ibdev, void *data)
{
	struct efa_rc_adapter *adapter = data;

	guard(mutex)(&efa_rc_setup_lock);
	guard(efa_rc_noio)();

	efa_rc_adapter_down(adapter);
	scoped_guard(spinlock, &efa_rc_pick_lock)
		list_del(&adapter->node);
	kfree(adapter);
}

static struct ib_client efa_rc_client = {
	.name = KBUILD_MODNAME,
	.add = efa_rc_adapter_add,
	.remove = efa_rc_adapter_remove,
};

int efa_rc_adapters_init(void)
{
	return ib_register_client(&efa_rc_client);
}

void efa_rc_adapters_exit(void)
{
	ib_unregister_client(&efa_rc_client);
	cancel_work_sync(&efa_rc_added_work);
}
