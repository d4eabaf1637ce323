// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Taking a region back from every connection that has lent it to an adapter. */

#include "channel.h"

static struct efa_rc_channel *efa_rc_next_lender(struct efa_rc_region *region)
{
	struct efa_rc_map *map;

	guard(spinlock_bh)(&region->lock);

	list_for_each_entry(map, &region->maps, region_node) {
		if (!map->recalled) {
			map->recalled = true;
			/* A channel is not destroyed while it has a map. */
			kref_get(&to_efa_rc_channel(map->conn)->kref);
			return to_efa_rc_channel(map->conn);
		}
	}
	return NULL;
}

/* Sleeps until no adapter can reach its pages. */
void efa_rc_recall(struct efa_rc_region *region)
{
	struct efa_rc_channel *channel;

	scoped_guard(spinlock_bh, &region->lock)
		region->recalls++;

	while ((channel = efa_rc_next_lender(region))) {
		scoped_guard(spinlock_bh, &channel->lock)
			efa_rc_conn_recall(&channel->conn, region);
		efa_rc_channel_run(channel);
		efa_rc_channel_put(channel);
	}

	spin_lock_irq(&region->lock);
	wait_event_lock_irq(region->unmapped, list_empty(&region->maps), region->lock);
	region->recalls--;
	spin_unlock_irq(&region->lock);
}

/* Sleeps until the peer's adapter has no right beyond @access either. */
void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access)
{
	for (;;) {
		struct efa_rc_region *region;

		spin_lock_bh(&channel->lock);
		channel->conn.access = access;
		region = efa_rc_conn_overgranted(&channel->conn);
		spin_unlock_bh(&channel->lock);
		if (!region)
			return;

		efa_rc_recall(region);
		efa_rc_region_put(region);
	}
}
