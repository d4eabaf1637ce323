// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Taking an adapter's resources for a rail, and giving them back. */

#include <linux/iommu.h>
#include <linux/pci.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "errand.h"
#include "rail.h"

/* Applications and Lustre need most of the adapter's queue pairs, and of its MRs. */
#define EFA_RC_QP_SHARE		4
#define EFA_RC_MR_SHARE		2

static void efa_rc_rail_release(struct kref *kref)
{
	struct efa_rc_rail *rail = container_of(kref, struct efa_rc_rail, kref);
	u32 i;

	for (i = 0; i < rail->nr_lanes; i++)
		efa_rc_lane_free(&rail->lanes[i]);
	/* A poll drops its lane's lock after it has said that it is done. */
	kvfree_rcu(rail, rcu);
}

/* May sleep. */
void efa_rc_rail_put(struct efa_rc_rail *rail)
{
	kref_put(&rail->kref, efa_rc_rail_release);
}

static struct efa_rc_rail *efa_rc_rail_alloc(struct ib_device *ibdev, size_t map_priv_size)
{
	u32 share = max(ibdev->attrs.max_qp / EFA_RC_QP_SHARE, 1);
	u32 nr_shared = min3(num_online_cpus(), share, EFA_RC_MAX_LANES);
	u32 nr_polled = min(nr_shared, share - nr_shared);
	u32 i, nr_lanes = nr_shared + nr_polled + min(nr_shared, efa_rc_user_share(share));
	struct efa_rc_rail *rail;

	rail = kvzalloc(struct_size(rail, lanes, nr_lanes), GFP_KERNEL);
	if (!rail)
		return NULL;

	rail->nr_lanes = nr_lanes;
	rail->nr_shared = nr_shared;
	rail->nr_polled = nr_polled;
	rail->ibdev = ibdev;
	kref_init(&rail->kref);
	mutex_init(&rail->peers_lock);
	INIT_LIST_HEAD(&rail->peers);
	spin_lock_init(&rail->errands_lock);
	INIT_LIST_HEAD(&rail->errands);
	INIT_WORK(&rail->work, efa_rc_rail_work);
	rail->untested = true;
	get_random_bytes(&rail->address_key, sizeof(rail->address_key));
	rail->first_address = get_random_u64();
	efa_rc_pool_init(rail, map_priv_size);
	for (i = 0; i < nr_lanes; i++)
		efa_rc_lane_init(&rail->lanes[i], rail, i);
	return rail;
}

/*
 * A map is never synced, so it needs memory that is neither bounced nor behind a
 * cache that the adapter does not snoop. dma_need_sync() is the DMA API's way to
 * ask, but behind an IOMMU it may say yes without looking, and such a host would
 * then relay everything. The API has no other question, so this puts the two that
 * dma-iommu itself goes by: whether it translates, and whether that is coherent.
 */
static bool efa_rc_has_coherent_iommu(struct device *dev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(dev);

	if (dev_is_pci(dev) && to_pci_dev(dev)->untrusted)
		return false;
	return domain && iommu_is_dma_domain(domain) &&
	       device_iommu_capable(dev, IOMMU_CAP_CACHE_COHERENCY);
}

static int efa_rc_rail_open(struct efa_rc_rail *rail)
{
	struct ib_port_attr port;
	struct ib_pd *pd;
	int err;

	err = ib_query_port(rail->ibdev, 1, &port) ?: rdma_query_gid(rail->ibdev, 1, 0, &rail->gid);
	if (err)
		return err;

	if (port.max_msg_sz < EFA_RC_MIN_PACKET)
		return -EOPNOTSUPP;
	rail->mtu = min_t(u32, port.max_msg_sz, EFA_RC_MAX_PACKET);
	rail->coherent_iommu = efa_rc_has_coherent_iommu(rail->ibdev->dma_device);

	pd = ib_alloc_pd(rail->ibdev, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	rail->pd = pd;
	return 0;
}

/* Take what the rail still lacks. Applications may hold it, and the rail works without. */
static void efa_rc_rail_fill(struct efa_rc_rail *rail)
{
	u8 direct = rail->untested ? efa_rc_selftest(rail) : 0;

	if (direct)
		rail->pool.wanted = min_t(u32, efa_rc_params.pool_mrs,
					  rail->ibdev->attrs.max_mr / EFA_RC_MR_SHARE);
	efa_rc_pool_fill(&rail->pool);
	if (direct)
		/* Pairs with the acquire in efa_rc_rail_describe(). */
		smp_store_release(&rail->direct, direct);
}

bool efa_rc_rail_is_short(const struct efa_rc_rail *rail)
{
	return rail->untested || rail->pool.size < rail->pool.wanted;
}

static void efa_rc_rail_log(const struct efa_rc_rail *rail)
{
	pr_info("%s: up to %u lanes, %u MRs; %s%s\n", dev_name(&rail->ibdev->dev),
		rail->nr_shared, rail->pool.size, rail->verdict,
		efa_rc_rail_is_short(rail) ? "; short of resources, and trying again" : "");
}

struct efa_rc_rail *efa_rc_rail_up(struct ib_device *ibdev, size_t map_priv_size)
{
	struct efa_rc_rail *rail;
	int err;

	if (!ibdev->kverbs_provider)
		return ERR_PTR(-EOPNOTSUPP);

	rail = efa_rc_rail_alloc(ibdev, map_priv_size);
	if (!rail)
		return ERR_PTR(-ENOMEM);

	err = efa_rc_rail_open(rail);
	if (!err) {
		/* The self-test first: there may be a queue pair for only one of the two. */
		efa_rc_rail_fill(rail);
		err = efa_rc_lane_up(rail->lanes);
	}
	if (err) {
		efa_rc_rail_down(rail);
		return ERR_PTR(err);
	}

	efa_rc_rail_log(rail);
	return rail;
}

/* For a rail that is short, and in use. Not while it goes down. */
void efa_rc_rail_top_up(struct efa_rc_rail *rail)
{
	bool was_untested = rail->untested;

	efa_rc_rail_fill(rail);
	if (rail->untested != was_untested || !efa_rc_rail_is_short(rail))
		efa_rc_rail_log(rail);
}

/* Waits for the adapter alone, never for a consumer. Puts the first reference. */
void efa_rc_rail_down(struct efa_rc_rail *rail)
{
	u32 i;

	scoped_guard(mutex, &rail->peers_lock)
		rail->down = true;
	for (i = 0; i < rail->nr_lanes; i++)
		efa_rc_lane_down(&rail->lanes[i]);
	efa_rc_pool_destroy(&rail->pool);
	efa_rc_probe_page_destroy(rail);
	efa_rc_peers_down(rail);
	if (rail->pd)
		ib_dealloc_pd(rail->pd);
	efa_rc_rail_put(rail);
}

/* The first lane that is live, if any is. The caller checks under its lock. */
struct efa_rc_lane *efa_rc_rail_first_lane(struct efa_rc_rail *rail)
{
	u32 i;

	for (i = 0; i < rail->nr_shared; i++)
		if (READ_ONCE(rail->lanes[i].live))
			return &rail->lanes[i];
	return rail->lanes;
}

/* Return: whether it is of use for a new path. */
bool efa_rc_rail_responds(struct efa_rc_rail *rail)
{
	unsigned long commanded = READ_ONCE(rail->commanded);

	return READ_ONCE(efa_rc_rail_first_lane(rail)->live) &&
	       (!commanded || time_is_after_jiffies(commanded + EFA_RC_SLOW_COMMAND));
}

/* Return: whether @lane is live. It then stays up for long enough to be joined. */
static bool efa_rc_rail_open_lane(struct efa_rc_rail *rail, struct efa_rc_lane *lane)
{
	int err = 0;

	guard(mutex)(&rail->peers_lock);

	WRITE_ONCE(lane->last_used, jiffies);
	if (!rail->down && !lane->watched) {
		efa_rc_rail_note_command(rail, true);
		err = efa_rc_lane_up(lane);
		efa_rc_rail_note_command(rail, false);
	}
	if (err)
		pr_warn_ratelimited("%s: cannot start lane %u (%pe), so a connection shares another\n",
				    dev_name(&rail->ibdev->dev), lane->index, ERR_PTR(err));
	return READ_ONCE(lane->live);
}

/* Return: the lane apart for @use and @vector, or NULL if a shared one has to do. */
static struct efa_rc_lane *efa_rc_lane_apart(struct efa_rc_rail *rail, u32 vector,
					     enum efa_rc_lane_use use)
{
	u32 first = rail->nr_shared + (use == EFA_RC_LANE_USER ? rail->nr_polled : 0);
	u32 count = use == EFA_RC_LANE_USER ? rail->nr_lanes - first : rail->nr_polled;

	return use != EFA_RC_LANE_SHARED && count ? &rail->lanes[first + vector % count] : NULL;
}

/**
 * efa_rc_rail_start_lane() - start the lane for a new path, if need be and if it can
 * @rail: the rail
 * @vector: the completion vector of its owner's receive CQ
 * @use: the kind of that owner
 */
void efa_rc_rail_start_lane(struct efa_rc_rail *rail, u32 vector, enum efa_rc_lane_use use)
{
	struct efa_rc_lane *lane = efa_rc_lane_apart(rail, vector, use);

	if (!lane || !efa_rc_rail_open_lane(rail, lane))
		efa_rc_rail_open_lane(rail, &rail->lanes[vector % rail->nr_shared]);
}

/*
 * Return: the lane that efa_rc_rail_start_lane() has started. A failover must work when
 * memory is short, so any live one will do instead. The caller checks under its lock.
 */
struct efa_rc_lane *efa_rc_rail_lane(struct efa_rc_rail *rail, u32 vector, enum efa_rc_lane_use use)
{
	struct efa_rc_lane *lane = efa_rc_lane_apart(rail, vector, use);

	if (!lane || !READ_ONCE(lane->live))
		lane = &rail->lanes[vector % rail->nr_shared];
	return READ_ONCE(lane->live) ? lane : efa_rc_rail_first_lane(rail);
}

/* Return: 0, or -ENODEV if no lane is live. */
int efa_rc_rail_describe(struct efa_rc_rail *rail, struct efa_rc_msg_adapter *adapter)
{
	struct efa_rc_lane *lane = efa_rc_rail_first_lane(rail);

	guard(spinlock_bh)(&lane->lock);

	if (!lane->live)
		return -ENODEV;

	memcpy(adapter->gid, rail->gid.raw, sizeof(adapter->gid));
	adapter->address = efa_rc_srd_address(&lane->srd);
	/* Pairs with the release in efa_rc_rail_fill(). */
	if (smp_load_acquire(&rail->direct) && !READ_ONCE(efa_rc_params.force_relayed)) {
		adapter->direct = rail->direct;
		adapter->probe_key = cpu_to_le32(rail->probe_mr->rkey);
		adapter->probe_addr = cpu_to_le64(rail->probe_mr->iova);
	}
	return 0;
}
