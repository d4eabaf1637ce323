// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The protocol's carrier.h, on a lane. */

#include "internal.h"

/*
 * Consumers give an MR every right, whichever way the data goes, and there is
 * no moment at which to sync it. So memory that needs syncs is never lent.
 */
#define EFA_RC_DMA_ATTRS	(DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

u64 efa_rc_carrier_now(struct efa_rc_conn *conn)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn)
{
	return &efa_rc_next_slot(to_efa_rc_channel(conn)->lane)->packet;
}

static struct efa_rc_slot *efa_rc_slot_for(struct efa_rc_channel *channel, enum efa_rc_job job,
					   enum ib_wr_opcode opcode)
{
	struct efa_rc_slot *slot = efa_rc_slot_take(channel->lane, job, opcode);

	slot->channel = channel;
	channel->slots++;
	efa_rc_slot_address(channel->lane, slot, channel->account, channel->peer,
			    channel->peer_qpn, channel->peer_qkey);
	/* It has been served, and goes to the back of the line. */
	if (unlikely(!list_empty(&channel->stall_node)))
		list_del_init(&channel->stall_node);
	return slot;
}

void efa_rc_carrier_send(struct efa_rc_conn *conn, u32 len)
{
	struct efa_rc_channel *channel = to_efa_rc_channel(conn);
	struct efa_rc_slot *slot = efa_rc_slot_for(channel, EFA_RC_JOB_PACKET, IB_WR_SEND);

	slot->sge = (struct ib_sge) {
		.addr = slot->packet_dma,
		.length = len,
		.lkey = channel->lane->rail->pd->local_dma_lkey,
	};
}

void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);
	struct efa_rc_slot *slot;

	slot = efa_rc_slot_for(hw->channel, EFA_RC_JOB_OPERATION, map->role == EFA_RC_MAP_READ ?
			       IB_WR_RDMA_READ : IB_WR_RDMA_WRITE_WITH_IMM);
	if (map->role == EFA_RC_MAP_READ)
		efa_rc_slot_await(hw->lane, slot);
	slot->hw = hw;
	slot->wr.ex.imm_data = cpu_to_be32(imm);
	slot->rdma.rkey = peer_key;
	slot->rdma.remote_addr = peer_addr;
	slot->sge = (struct ib_sge) {
		.addr = map->hw_addr,
		.length = map->length,
		.lkey = hw->mr->lkey,
	};
}

struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn)
{
	struct efa_rc_channel *channel = to_efa_rc_channel(conn);
	struct efa_rc_hw_map *hw = efa_rc_pool_take(&channel->lane->rail->pool);

	if (!hw)
		return NULL;

	hw->lane = channel->lane;
	hw->channel = channel;
	return &hw->map;
}

static bool efa_rc_needs_sync(struct efa_rc_rail *rail, struct scatterlist *list, int nents)
{
	struct scatterlist *sg;
	int i;

	/* Behind an IOMMU, dma_need_sync() may say yes without looking. */
	if (rail->coherent_iommu)
		return sg_dma_is_swiotlb(list);

	for_each_sg(list, sg, nents, i)
		if (dma_need_sync(rail->ibdev->dma_device, sg_dma_address(sg)))
			return true;
	return false;
}

static enum dma_data_direction efa_rc_direction(const struct efa_rc_map *map)
{
	return map->role == EFA_RC_MAP_READ || (map->rights & EFA_RC_DIRECT_WRITE) ?
	       DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

int efa_rc_carrier_bind(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);
	struct ib_device *ibdev = hw->mr->device;
	int nents;

	nents = ib_dma_map_sg_attrs(ibdev, map->sg, map->nents, efa_rc_direction(map),
				    EFA_RC_DMA_ATTRS);
	if (!nents)
		return -ENOMEM;
	hw->dma_mapped = true;

	if (efa_rc_needs_sync(hw->lane->rail, map->sg, nents) ||
	    ib_map_mr_sg(hw->mr, map->sg, nents, NULL, PAGE_SIZE) != nents)
		return -EINVAL;

	efa_inc_fast_reg_key_gen(hw->mr);
	hw->mr->iova = efa_rc_address_for(hw->lane->rail, hw->serial, map->rights) +
		       offset_in_page(hw->mr->iova);
	map->hw_addr = hw->mr->iova;
	map->hw_key = hw->mr->rkey;
	list_add_tail(&hw->node, &hw->lane->bindings);
	return 0;
}

void efa_rc_carrier_unbind(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);

	list_add_tail(&hw->node, &hw->lane->bindings);
}

void efa_rc_carrier_destroy(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);

	efa_rc_pool_doom(&hw->lane->rail->pool, hw);
}

void efa_rc_carrier_unmap(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);

	if (hw->dma_mapped)
		ib_dma_unmap_sg_attrs(hw->lane->rail->ibdev, map->sg, map->nents,
				      efa_rc_direction(map), EFA_RC_DMA_ATTRS);
	hw->dma_mapped = false;
}

void efa_rc_carrier_put_map(struct efa_rc_map *map)
{
	struct efa_rc_hw_map *hw = to_efa_rc_hw_map(map);

	hw->channel = NULL;
	if (hw->bound) {
		list_add_tail(&hw->node, &hw->lane->spent);
		efa_rc_sweep_soon(hw->lane);
	} else {
		efa_rc_pool_return(&hw->lane->rail->pool, hw);
	}
}

static int efa_rc_hw_access(const struct efa_rc_map *map)
{
	int access = 0;

	if (map->role == EFA_RC_MAP_READ)
		access |= IB_ACCESS_LOCAL_WRITE;
	if (map->rights & EFA_RC_DIRECT_READ)
		access |= IB_ACCESS_REMOTE_READ;
	if (map->rights & EFA_RC_DIRECT_WRITE)
		access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	return access;
}

/* A binding registers an MR that is not bound, and invalidates one that is. */
static void efa_rc_binding_start(struct efa_rc_lane *lane, struct efa_rc_hw_map *hw)
{
	struct efa_rc_slot *slot;

	slot = efa_rc_slot_take(lane, EFA_RC_JOB_BINDING,
				hw->bound ? IB_WR_LOCAL_INV : IB_WR_REG_MR);
	if (hw->channel)
		efa_rc_slot_await(lane, slot);
	slot->hw = hw;
	if (hw->bound) {
		slot->wr.ex.invalidate_rkey = hw->mr->rkey;
	} else {
		slot->reg.mr = hw->mr;
		slot->reg.key = hw->mr->rkey;
		slot->reg.access = efa_rc_hw_access(&hw->map);
	}
}

void efa_rc_bindings_start(struct efa_rc_lane *lane)
{
	struct efa_rc_hw_map *hw;

	while ((hw = list_first_entry_or_null(&lane->bindings, struct efa_rc_hw_map, node)) &&
	       (lane->nr_free || !lane->live)) {
		list_del(&hw->node);
		if (lane->live)
			efa_rc_binding_start(lane, hw);
		else
			efa_rc_binding_done(hw, false);
	}
}

/* After a failure the MR's state is unknown, so every path deregisters it. */
void efa_rc_binding_done(struct efa_rc_hw_map *hw, bool ok)
{
	struct efa_rc_pool *pool = &hw->lane->rail->pool;
	struct efa_rc_channel *channel = hw->channel;

	hw->bound = !hw->bound;
	if (!channel) {
		if (ok)
			efa_rc_pool_return(pool, hw);
		else
			efa_rc_pool_doom(pool, hw);
		return;
	}

	if (hw->bound)
		efa_rc_map_bound(&hw->map, ok);
	else
		efa_rc_map_unbound(&hw->map, ok);
	efa_rc_lane_wake(channel);
}
