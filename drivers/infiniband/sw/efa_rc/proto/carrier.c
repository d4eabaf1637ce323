// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* carrier.h, on a channel's path. A map lives in the private part of the fabric's own. */

#include "channel.h"

static struct efa_rc_hw_map *efa_rc_hw_of(struct efa_rc_map *map)
{
	return (void *)map - offsetof(struct efa_rc_hw_map, priv);
}

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn)
{
	return efa_rc_path_packet(&to_efa_rc_channel(conn)->path);
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u32 len)
{
	efa_rc_path_send(&to_efa_rc_channel(conn)->path, len);
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	efa_rc_path_transfer(efa_rc_hw_of(map), map->length, peer_key, peer_addr, imm);
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn)
{
	struct efa_rc_hw_map *hw = efa_rc_hw_map_get(&to_efa_rc_channel(conn)->path);

	return hw ? (void *)hw->priv : NULL;
}

int efa_rc_carrier_register(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = efa_rc_hw_of(map);
	int err, access = 0;

	if (map->role == EFA_RC_MAP_READ)
		access |= IB_ACCESS_LOCAL_WRITE;
	if (map->rights & EFA_RC_DIRECT_READ)
		access |= IB_ACCESS_REMOTE_READ;
	if (map->rights & EFA_RC_DIRECT_WRITE)
		access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;

	/* The pool's memory starts zeroed, which lacks only this. */
	sg_init_marker(map->sg, EFA_RC_MAP_PAGES);
	err = efa_rc_hw_map_register(hw, map->sg, map->nents, access);
	map->hw_addr = hw->mr->iova;
	map->hw_key = hw->mr->rkey;
	return err;
}

void efa_rc_carrier_invalidate(struct efa_rc_map *map)
{
	efa_rc_hw_map_invalidate(efa_rc_hw_of(map));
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
	efa_rc_hw_map_put(efa_rc_hw_of(map));
}
