// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Opening and closing a channel's paths, for its endpoint.
 *
 * The connection drops a path at once, under its lock. The path itself stays until
 * the adapter has let go of its maps, and the channel's work then closes it.
 */

#include <linux/slab.h>

#include "../fabric/peer.h"
#include "../fabric/rail.h"
#include "channel.h"

static void efa_rc_channel_path_free(struct efa_rc_channel_path *own)
{
	efa_rc_path_close(&own->path, own->writable);
	efa_rc_path_release(&own->path);
	kfree_rcu(own, rcu);
}

static void efa_rc_channel_count_paths(struct efa_rc_channel *channel)
{
	struct efa_rc_channel_path *own;

	own = list_first_entry_or_null(&channel->all_paths, struct efa_rc_channel_path, node);
	channel->alone = list_is_singular(&channel->all_paths) && !own->dropped ? own : NULL;
}

static int efa_rc_channel_add_path(struct efa_rc_channel_path *own, u8 number, u32 epoch)
{
	struct efa_rc_channel *channel = own->channel;

	guard(spinlock_bh)(&channel->lock);

	if (own->dropped || efa_rc_conn_failed(&channel->conn))
		return -ENODEV;

	own->number = number;
	list_add_tail(&own->node, &channel->all_paths);
	efa_rc_channel_count_paths(channel);
	/* Those who run the home path take no lock first. */
	smp_store_release(&channel->paths[number], own);
	efa_rc_conn_open_path(&channel->conn, number, epoch);
	return 0;
}

/**
 * efa_rc_channel_open_path() - open a path, on the lane that suits the channel's receive CQ
 * @channel: the channel
 * @number: a number that no open path has
 * @epoch: later than any that the peer has known
 * @rail: the rail, on which the caller has had that lane started
 * @host: the peer's
 * @name: gets what to tell the peer
 *
 * Return: 0, -ENOMEM, -EBUSY, or -ENODEV if the lane or the connection has failed.
 */
int efa_rc_channel_open_path(struct efa_rc_channel *channel, u8 number, u32 epoch,
			     struct efa_rc_rail *rail, u64 host, struct efa_rc_path_name *name)
{
	struct efa_rc_channel_path *own = kzalloc(sizeof(*own), GFP_KERNEL);
	int err;

	if (!own)
		return -ENOMEM;

	own->path.ops = &efa_rc_channel_path_ops;
	own->channel = channel;
	own->number = EFA_RC_NO_PATH;
	err = efa_rc_path_open(&own->path, rail, host, channel->vector, channel->use,
			       &name->address);
	if (err) {
		kfree(own);
		return err;
	}

	name->handle = own->path.handle;
	err = efa_rc_channel_add_path(own, number, epoch);
	if (err)
		efa_rc_channel_path_free(own);
	return err;
}

static struct efa_rc_path_terms efa_rc_far_end_terms(const struct efa_rc_far_end *far)
{
	const struct efa_rc_rail *rail = far->peer->rail;

	return (struct efa_rc_path_terms) {
		.handle = far->name.handle,
		/* Grants that lie unused must leave MRs for others. */
		.max_grants = min_t(u32, rail->pool.wanted / 2, EFA_RC_GRANT_SLOTS),
		.ours = far->ours,
		.theirs = efa_rc_rail_may_lend(rail) ? far->theirs : 0,
	};
}

/* Its probe has worked. It may have been dropped meanwhile. */
void efa_rc_channel_use_path(struct efa_rc_channel *channel, u8 number,
			     const struct efa_rc_far_end *far)
{
	struct efa_rc_path_terms terms = efa_rc_far_end_terms(far);
	struct efa_rc_path *path;

	guard(mutex)(&channel->path_lock);

	scoped_guard(spinlock_bh, &channel->lock) {
		path = efa_rc_channel_path(channel, number);
		if (!path || efa_rc_conn_failed(&channel->conn))
			return;
		efa_rc_conn_use_path(&channel->conn, number, &terms);
	}
	efa_rc_path_connect(path, far->peer, &far->name.address);
}

void efa_rc_channel_drop_path(struct efa_rc_channel *channel, u8 number)
{
	guard(spinlock_bh)(&channel->lock);

	if (!efa_rc_conn_failed(&channel->conn))
		efa_rc_conn_drop_path(&channel->conn, number);
}

void efa_rc_channel_take_roster(struct efa_rc_channel *channel, struct efa_rc_roster roster)
{
	guard(spinlock_bh)(&channel->lock);

	if (!efa_rc_conn_failed(&channel->conn))
		efa_rc_conn_take_roster(&channel->conn, roster);
}

/* No path of @epoch, or of an earlier one, is going to be opened any more. */
void efa_rc_channel_note_epoch(struct efa_rc_channel *channel, u32 epoch)
{
	guard(spinlock_bh)(&channel->lock);

	if (efa_rc_seq_before(channel->conn.paths.epoch, epoch))
		channel->conn.paths.epoch = epoch;
}

void efa_rc_channel_doubt(struct efa_rc_channel *channel)
{
	guard(spinlock_bh)(&channel->lock);
	efa_rc_conn_doubt(&channel->conn);
}

void efa_rc_channel_challenge(struct efa_rc_channel *channel)
{
	scoped_guard(spinlock_bh, &channel->lock)
		efa_rc_conn_challenge(&channel->conn);
	efa_rc_channel_run(channel);
}

/* The watcher is run when the paths are no longer as this returns them. */
struct efa_rc_channel_view efa_rc_channel_view(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;

	guard(spinlock_bh)(&channel->lock);

	channel->noticed_proven = conn->paths.proven;
	return (struct efa_rc_channel_view) {
		.roster = efa_rc_roster_of(&conn->paths),
		.proven = conn->paths.proven,
	};
}

struct efa_rc_roster efa_rc_channel_roster(struct efa_rc_channel *channel)
{
	guard(spinlock_bh)(&channel->lock);
	return efa_rc_roster_of(&channel->conn.paths);
}

/* Return: the jiffies since the peer's last packet. */
unsigned long efa_rc_channel_silence(struct efa_rc_channel *channel)
{
	struct efa_rc_conn *conn = &channel->conn;

	guard(spinlock_bh)(&channel->lock);
	return msecs_to_jiffies(min_t(u64, efa_rc_carrier_now(conn) - conn->lease.epoch -
					   conn->lease.last_packet, S32_MAX));
}

static struct efa_rc_channel_path *efa_rc_channel_take_dropped(struct efa_rc_channel *channel)
{
	struct efa_rc_channel_path *own;

	guard(spinlock_bh)(&channel->lock);

	list_for_each_entry(own, &channel->all_paths, node) {
		if (channel->conn.state == EFA_RC_CONN_CLOSED)
			efa_rc_conn_drop_path(&channel->conn, own->number);
		if (own->dropped && !own->maps) {
			list_del(&own->node);
			efa_rc_channel_count_paths(channel);
			return own;
		}
	}
	return NULL;
}

/* For the work. Once the connection is closed, that is all of them. */
void efa_rc_channel_close_dropped(struct efa_rc_channel *channel)
{
	for (;;) {
		struct efa_rc_channel_path *own;

		/* ORDER: a path that is being connected is not closed under that. */
		scoped_guard(mutex, &channel->path_lock)
			own = efa_rc_channel_take_dropped(channel);
		if (!own)
			return;
		efa_rc_channel_path_free(own);
	}
}
