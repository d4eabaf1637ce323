// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The host's EFA adapters. Those that are chosen have a rail for as long as any link exists. */

#include <linux/random.h>
#include <linux/slab.h>

#include "adapters.h"

#define EFA_RC_RAIL_RETRY	(2 * HZ)
/* After so long with no new adapter, their driver has found them all. */
#define EFA_RC_SETTLE_TIME	(2 * HZ)
#define EFA_RC_AVOID_TIME	(30 * HZ)

/* What counts against a rail, above its number of users. */
#define EFA_RC_RANK_FAR		BIT_ULL(32)
#define EFA_RC_RANK_AVOIDED	BIT_ULL(33)

/* Held while a rail goes up or down. Guards the three after it. */
static DEFINE_MUTEX(efa_rc_setup_lock);
static LIST_HEAD(efa_rc_users);
/* In jiffies. */
static u64 efa_rc_settled_at;
static bool efa_rc_usable;
/* The list and its rails change under both locks, so a connect needs only this one. */
static DEFINE_SPINLOCK(efa_rc_pick_lock);
static LIST_HEAD(efa_rc_adapters);
static u32 efa_rc_nr_rails;
/* So does this: until when, in jiffies, the last one to take a rail with it may be back. */
static u64 efa_rc_expected_until;

static size_t efa_rc_map_priv_size;

static void efa_rc_adapters_work_fn(struct work_struct *work);
static DECLARE_DELAYED_WORK(efa_rc_adapters_work, efa_rc_adapters_work_fn);

static void efa_rc_adapter_up(struct efa_rc_adapter *adapter)
{
	struct efa_rc_rail *rail = efa_rc_rail_up(adapter->ibdev, efa_rc_map_priv_size);

	adapter->tried = true;
	if (IS_ERR(rail)) {
		if (adapter->error != PTR_ERR(rail))
			pr_err("%s: cannot use the adapter: %pe%s\n",
			       dev_name(&adapter->ibdev->dev), rail,
			       adapter->ibdev->kverbs_provider ? "" :
			       "; its driver has no kernel verbs, like the stock efa.ko");
		adapter->error = PTR_ERR(rail);
		return;
	}

	guard(spinlock)(&efa_rc_pick_lock);
	adapter->rail = rail;
	WRITE_ONCE(efa_rc_nr_rails, efa_rc_nr_rails + 1);
}

static void efa_rc_adapter_down(struct efa_rc_adapter *adapter)
{
	struct efa_rc_rail *rail = adapter->rail;

	lockdep_assert_held(&efa_rc_setup_lock);

	adapter->error = 0;
	if (!rail)
		return;

	scoped_guard(spinlock, &efa_rc_pick_lock) {
		adapter->rail = NULL;
		WRITE_ONCE(efa_rc_nr_rails, efa_rc_nr_rails - 1);
	}
	efa_rc_rail_down(rail);
}

/* Applications may give back what it lacks. */
static bool efa_rc_adapter_is_short(const struct efa_rc_adapter *adapter)
{
	if (adapter->rail)
		return efa_rc_rail_is_short(adapter->rail);
	return adapter->tried && adapter->error != -EOPNOTSUPP;
}

static void efa_rc_tell_users(void)
{
	bool usable = efa_rc_nr_rails, port = usable != efa_rc_usable;
	struct efa_rc_user *user;

	WRITE_ONCE(efa_rc_usable, usable);
	list_for_each_entry(user, &efa_rc_users, node)
		user->changed(user, port);
}

/* Return: whether another round may get further. */
static bool efa_rc_adapters_up(void)
{
	bool settled = !time_before64(get_jiffies_64(), efa_rc_settled_at), again = !settled;
	struct efa_rc_adapter *adapter;

	list_for_each_entry(adapter, &efa_rc_adapters, node) {
		adapter->tried = false;
		if (adapter->rail && efa_rc_rail_is_short(adapter->rail))
			efa_rc_rail_top_up(adapter->rail);
	}

	while ((adapter = efa_rc_choose_adapter(&efa_rc_adapters, settled))) {
		efa_rc_adapter_up(adapter);
		if (adapter->rail)
			efa_rc_tell_users();
	}

	list_for_each_entry(adapter, &efa_rc_adapters, node)
		again |= efa_rc_adapter_is_short(adapter);
	return again;
}

static void efa_rc_adapters_sync(void)
{
	struct efa_rc_adapter *adapter;

	lockdep_assert_held(&efa_rc_setup_lock);
	guard(efa_rc_noio)();

	if (list_empty(&efa_rc_users)) {
		list_for_each_entry(adapter, &efa_rc_adapters, node)
			efa_rc_adapter_down(adapter);
		efa_rc_tell_users();
	} else if (efa_rc_adapters_up()) {
		queue_delayed_work(efa_rc_conn_wq, &efa_rc_adapters_work, EFA_RC_RAIL_RETRY);
	}
}

/* On return there is a rail, if any adapter can have one. */
void efa_rc_adapters_use(struct efa_rc_user *user)
{
	guard(mutex)(&efa_rc_setup_lock);
	list_add_tail(&user->node, &efa_rc_users);
	efa_rc_report_unknown_names(&efa_rc_adapters);
	efa_rc_adapters_sync();
}

void efa_rc_adapters_unuse(struct efa_rc_user *user)
{
	guard(mutex)(&efa_rc_setup_lock);
	list_del(&user->node);
	if (list_empty(&efa_rc_users))
		efa_rc_adapters_sync();
}

bool efa_rc_adapters_usable(void)
{
	return READ_ONCE(efa_rc_usable);
}

u32 efa_rc_rails_count(void)
{
	return READ_ONCE(efa_rc_nr_rails);
}

/* Return: whether it is worth waiting for a rail that works. */
bool efa_rc_adapters_expected(void)
{
	guard(spinlock)(&efa_rc_pick_lock);
	return efa_rc_nr_rails || time_before64(get_jiffies_64(), efa_rc_expected_until);
}

/* For each host apart, or one could steer all others away from the good rails. */
static u64 *efa_rc_avoided_until(struct efa_rc_rail *rail, u64 host)
{
	return &rail->avoided_until[host % EFA_RC_AVOID_BUCKETS];
}

/* A probe through it has failed. With no users, it would otherwise be picked for ever. */
void efa_rc_rail_avoid(struct efa_rc_rail *rail, u64 host)
{
	guard(spinlock)(&efa_rc_pick_lock);
	*efa_rc_avoided_until(rail, host) = get_jiffies_64() + EFA_RC_AVOID_TIME;
}

/* A probe through it has worked. */
void efa_rc_rail_trust(struct efa_rc_rail *rail, u64 host)
{
	guard(spinlock)(&efa_rc_pick_lock);
	*efa_rc_avoided_until(rail, host) = 0;
}

/* The lowest is best. */
static u64 efa_rc_rail_rank(struct efa_rc_rail *rail, int node, u64 host)
{
	bool far = node != NUMA_NO_NODE && node != dev_to_node(rail->ibdev->dma_device);

	lockdep_assert_held(&efa_rc_pick_lock);

	/* At random, or two hosts could go through their rails in step, and miss a good pair. */
	if (time_before64(get_jiffies_64(), *efa_rc_avoided_until(rail, host)) ||
	    !efa_rc_rail_responds(rail))
		return EFA_RC_RANK_AVOIDED | get_random_u32();
	return (far ? EFA_RC_RANK_FAR : 0) | rail->picks;
}

/**
 * efa_rc_rail_pick() - find the best rail for a handshake
 * @node: the NUMA node of the connection
 * @host: its peer's
 * @wanted: unless 0, the rail to take if it responds. The count goes round and round.
 *
 * Return: the rail, to be unpicked; or NULL.
 */
struct efa_rc_rail *efa_rc_rail_pick(int node, u64 host, u32 wanted)
{
	struct efa_rc_adapter *adapter;
	struct efa_rc_rail *best = NULL;
	u64 rank, best_rank = U64_MAX;
	u32 index = 0;

	guard(spinlock)(&efa_rc_pick_lock);
	list_for_each_entry(adapter, &efa_rc_adapters, node) {
		struct efa_rc_rail *rail = adapter->rail;

		if (rail && wanted && wanted % efa_rc_nr_rails == index++ &&
		    efa_rc_rail_responds(rail)) {
			best = rail;
			break;
		}
		if (!rail || !READ_ONCE(efa_rc_rail_first_lane(rail)->live))
			continue;

		rank = efa_rc_rail_rank(rail, node, host);
		if (rank < best_rank) {
			best = rail;
			best_rank = rank;
		}
	}
	if (best) {
		kref_get(&best->kref);
		best->picks++;
	}
	return best;
}

void efa_rc_rail_unpick(struct efa_rc_rail *rail)
{
	scoped_guard(spinlock, &efa_rc_pick_lock)
		rail->picks--;
	efa_rc_rail_put(rail);
}

/* Return: how many it has put in @rails, each with a reference. */
u32 efa_rc_rails_get(struct efa_rc_rail **rails, u32 max)
{
	struct efa_rc_adapter *adapter;
	u32 count = 0;

	guard(spinlock)(&efa_rc_pick_lock);
	list_for_each_entry(adapter, &efa_rc_adapters, node) {
		if (adapter->rail && count < max) {
			kref_get(&adapter->rail->kref);
			rails[count++] = adapter->rail;
		}
	}
	return count;
}

void efa_rc_rails_put(struct efa_rc_rail **rails, u32 count)
{
	while (count--)
		efa_rc_rail_put(rails[count]);
}

/* Return: the largest packet that every rail can carry. */
u32 efa_rc_rails_mtu(void)
{
	struct efa_rc_adapter *adapter;
	u32 mtu = EFA_RC_MAX_PACKET;

	guard(spinlock)(&efa_rc_pick_lock);
	list_for_each_entry(adapter, &efa_rc_adapters, node)
		if (adapter->rail)
			mtu = min(mtu, adapter->rail->mtu);
	return mtu;
}

static void efa_rc_adapters_work_fn(struct work_struct *work)
{
	guard(mutex)(&efa_rc_setup_lock);
	guard(efa_rc_reserves)();

	efa_rc_adapters_sync();
}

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
	efa_rc_settled_at = get_jiffies_64() + EFA_RC_SETTLE_TIME;
	mod_delayed_work(efa_rc_conn_wq, &efa_rc_adapters_work, 0);
	return 0;
}

static void efa_rc_adapter_remove(struct ib_device *ibdev, void *data)
{
	u64 wait = (u64)READ_ONCE(efa_rc_params.outage_secs) * HZ;
	struct efa_rc_adapter *adapter = data;

	guard(mutex)(&efa_rc_setup_lock);
	guard(efa_rc_noio)();

	if (adapter->rail) {
		guard(spinlock)(&efa_rc_pick_lock);
		efa_rc_expected_until = get_jiffies_64() + wait;
	}
	efa_rc_adapter_down(adapter);
	scoped_guard(spinlock, &efa_rc_pick_lock)
		list_del(&adapter->node);
	kfree(adapter);
	efa_rc_tell_users();
	/* Another may take its place. */
	mod_delayed_work(efa_rc_conn_wq, &efa_rc_adapters_work, 0);
}

/* udev gives an adapter its lasting name only after it has been added. */
static void efa_rc_adapter_rename(struct ib_device *ibdev, void *data)
{
	mod_delayed_work(efa_rc_conn_wq, &efa_rc_adapters_work, 0);
}

static struct ib_client efa_rc_client = {
	.name = KBUILD_MODNAME,
	.add = efa_rc_adapter_add,
	.remove = efa_rc_adapter_remove,
	.rename = efa_rc_adapter_rename,
	/* So that we can say why such an adapter is of no use. */
	.no_kverbs_req = true,
};

/* @map_priv_size is what the owners of paths keep in each struct efa_rc_hw_map. */
int efa_rc_adapters_init(size_t map_priv_size)
{
	efa_rc_map_priv_size = map_priv_size;
	return ib_register_client(&efa_rc_client);
}

void efa_rc_adapters_exit(void)
{
	ib_unregister_client(&efa_rc_client);
	cancel_delayed_work_sync(&efa_rc_adapters_work);
}
