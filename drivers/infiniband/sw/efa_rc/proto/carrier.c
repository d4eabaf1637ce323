// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* carrier.h, on a channel's paths. A map lives in the private part of the fabric's own. */

#include "../efa_rc.h"
#include "channel.h"

static struct efa_rc_hw_map *efa_rc_hw_of(struct efa_rc_map *map)
{
	return (void *)map - offsetof(struct efa_rc_hw_map, priv);
}

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

static struct efa_rc_channel_path *efa_rc_own_path(struct efa_rc_conn *conn, u8 path)
{
	return to_efa_rc_channel(conn)->paths[path];
}

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path)
{
	return efa_rc_path_packet(&efa_rc_own_path(conn, path)->path);
}

void efa_rc_carrier_time(struct efa_rc_conn *conn, u8 path)
{
	efa_rc_own_path(conn, path)->path.timed = true;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len)
{
	efa_rc_path_send(&efa_rc_own_path(conn, path)->path, len);
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	efa_rc_path_transfer(efa_rc_hw_of(map), map->length, peer_key, peer_addr, imm);
}

void efa_rc_carrier_kick(struct efa_rc_conn *conn, u8 path)
{
	efa_rc_path_kick(&efa_rc_own_path(conn, path)->path);
}

u32 efa_rc_carrier_cost(struct efa_rc_conn *conn, u8 path)
{
	return READ_ONCE(efa_rc_own_path(conn, path)->path.meter.cost);
}

void efa_rc_carrier_drop(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_channel_path *own = efa_rc_own_path(conn, path);
	struct efa_rc_channel *channel = own->channel;

	WRITE_ONCE(channel->paths[path], NULL);
	WRITE_ONCE(own->number, EFA_RC_NO_PATH);
	WRITE_ONCE(own->path.cancelled, true);
	own->dropped = true;
	channel->alone = NULL;
	if (conn->state == EFA_RC_CONN_CLOSED)
		return;

	queue_work(efa_rc_conn_wq, &channel->work);
	if (channel->watcher)
		mod_delayed_work(efa_rc_conn_wq, channel->watcher, 0);
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_channel_path *own = efa_rc_own_path(conn, path);
	struct efa_rc_hw_map *hw = efa_rc_hw_map_get(&own->path);

	if (!hw)
		return NULL;

	own->maps++;
	return (void *)hw->priv;
}

/* A map has asked something of @path's lane, which may not be the one that is running. */
static void efa_rc_ask_lane(struct efa_rc_path *path)
{
	struct efa_rc_channel_path *own = to_efa_rc_channel_path(path);

	if (own != own->channel->alone)
		efa_rc_path_kick(path);
}

int efa_rc_carrier_register(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = efa_rc_hw_of(map);
	int err, access = 0;

	if (map->role == EFA_RC_MAP_READ)
		access |= IB_ACCESS_LOCAL_WRITE;
	if (map->rights & EFA_RC_DIRECT_READ)
		access |= IB_ACCESS_REMOTE_READ;
	if (map->rights & EFA_RC_DIRECT_WRITE) {
		access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
		to_efa_rc_channel_path(hw->path)->writable = true;
	}

	/* The pool's memory starts zeroed, which lacks only this. */
	sg_init_marker(map->sg, EFA_RC_MAP_PAGES);
	err = efa_rc_hw_map_register(hw, map->sg, map->nents, access);
	map->hw_addr = hw->mr->iova;
	map->hw_key = hw->mr->rkey;
	efa_rc_ask_lane(hw->path);
	return err;
}

void efa_rc_carrier_invalidate(struct efa_rc_map *map)
{
	efa_rc_hw_map_invalidate(efa_rc_hw_of(map));
	efa_rc_ask_lane(efa_rc_hw_of(map)->path);
}

void efa_rc_carrier_destroy(struct efa_rc_map *map)
{
	efa_rc_hw_map_deregister(efa_rc_hw_of(map));
}

void efa_rc_carrier_unmap(struct efa_rc_map *map)
{
	efa_rc_hw_map_unmap(efa_rc_hw_of(map));
}

void efa_rc_carrier_put_map(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = efa_rc_hw_of(map);
	struct efa_rc_channel_path *own = to_efa_rc_channel_path(hw->path);
	bool valid = hw->valid;

	efa_rc_hw_map_put(hw);
	if (valid)
		efa_rc_ask_lane(&own->path);
	if (!--own->maps && unlikely(own->dropped))
		queue_work(efa_rc_conn_wq, &own->channel->work);
}
