// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Taking an MR back from every connection that has lent it to an adapter. */

#include "internal.h"

static struct efa_rc_channel *efa_rc_next_borrower(struct efa_rc_mr *mr)
{
	struct efa_rc_channel *channel = NULL;
	struct efa_rc_map *map;

	spin_lock_irq(&mr->lock);
	list_for_each_entry(map, &mr->maps, mr_node) {
		if (!map->recalled) {
			map->recalled = true;
			channel = to_efa_rc_channel(map->conn);
			/* A channel is not destroyed while it has a map. */
			kref_get(&channel->kref);
			break;
		}
	}
	spin_unlock_irq(&mr->lock);
	return channel;
}

/* Sleeps until no adapter can reach @mr's pages. */
void efa_rc_recall(struct efa_rc_mr *mr)
{
	struct efa_rc_channel *channel;

	scoped_guard(spinlock_irq, &mr->lock)
		mr->recalls++;

	while ((channel = efa_rc_next_borrower(mr))) {
		unsigned long flags = efa_rc_channel_lock(channel);

		efa_rc_conn_recall(&channel->conn, mr);
		efa_rc_channel_run(channel);
		efa_rc_channel_unlock(channel, flags);
		efa_rc_channel_put(channel);
	}

	spin_lock_irq(&mr->lock);
	wait_event_lock_irq(mr->domain.keys->unmapped, list_empty(&mr->maps), mr->lock);
	mr->recalls--;
	spin_unlock_irq(&mr->lock);
}

/* Sleeps until the peer's adapter has no right beyond @access either. */
void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access)
{
	for (;;) {
		unsigned long flags = efa_rc_channel_lock(channel);
		struct efa_rc_mr *mr;

		channel->conn.access = access;
		mr = efa_rc_conn_overgranted(&channel->conn);
		efa_rc_channel_unlock(channel, flags);
		if (!mr)
			return;

		efa_rc_recall(mr);
		efa_rc_mr_put(mr);
	}
}
