// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "rail.h"
#include "request.h"

/*
 * Consumers give an MR every right, whichever way the data goes, and there is
 * no moment at which to sync it. So memory that needs syncs is never lent.
 */
#define EFA_RC_DMA_ATTRS	(DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)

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

static enum dma_data_direction efa_rc_direction(const struct efa_rc_hw_map *hw)
{
	return hw->access & IB_ACCESS_LOCAL_WRITE ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

/* Return: 0 with the MR's address and keys set; or an error, which is then not reported. */
int efa_rc_hw_map_register(struct efa_rc_hw_map *hw, struct scatterlist *sg, int nents, int access)
{
	struct efa_rc_rail *rail = hw->lane->rail;
	bool secret = access & ~IB_ACCESS_LOCAL_WRITE;
	int mapped;

	hw->access = access;
	mapped = ib_dma_map_sg_attrs(rail->ibdev, sg, nents, efa_rc_direction(hw),
				     EFA_RC_DMA_ATTRS);
	if (!mapped)
		return -ENOMEM;

	/* ORDER: the first mapping that is bounced changes this answer. */
	if (dma_need_unmap(rail->ibdev->dma_device)) {
		hw->sg = sg;
		hw->nents = nents;
		if (efa_rc_needs_sync(rail, sg, mapped))
			return -EINVAL;
	}
	if (ib_map_mr_sg(hw->mr, sg, mapped, NULL, PAGE_SIZE) != mapped)
		return -EINVAL;

	efa_inc_fast_reg_key_gen(hw->mr);
	hw->mr->iova = efa_rc_address_for(rail, hw->serial, secret) + offset_in_page(hw->mr->iova);
	llist_add(&hw->request, &hw->lane->map_requests);
	return 0;
}

void efa_rc_hw_map_invalidate(struct efa_rc_hw_map *hw)
{
	llist_add(&hw->request, &hw->lane->map_requests);
}

/* Give up the pages' DMA addresses, if it has any. */
void efa_rc_hw_map_unmap(struct efa_rc_hw_map *hw)
{
	if (hw->sg)
		ib_dma_unmap_sg_attrs(hw->lane->rail->ibdev, hw->sg, hw->nents,
				      efa_rc_direction(hw), EFA_RC_DMA_ATTRS);
	hw->sg = NULL;
}

/* Back to the pool, by way of an invalidation if it is still valid. */
void efa_rc_hw_map_put(struct efa_rc_hw_map *hw)
{
	hw->path = NULL;
	if (hw->valid)
		efa_rc_hw_map_invalidate(hw);
	else
		efa_rc_pool_return(hw);
}

/* Invalidate its MR if that is valid, and register it if not. */
static void efa_rc_hw_map_post(struct efa_rc_lane *lane, struct efa_rc_hw_map *hw)
{
	struct efa_rc_slot *slot;

	slot = efa_rc_slot_take(lane, EFA_RC_JOB_MR, hw->valid ? IB_WR_LOCAL_INV : IB_WR_REG_MR);
	if (hw->path)
		efa_rc_slot_await(lane, slot);
	slot->hw = hw;
	if (hw->valid) {
		slot->wr.ex.invalidate_rkey = hw->mr->rkey;
	} else {
		slot->reg.mr = hw->mr;
		slot->reg.key = hw->mr->rkey;
		slot->reg.access = hw->access;
	}
}

/* Post what maps have asked for, as far as there are slots. */
void efa_rc_hw_maps_post(struct efa_rc_lane *lane)
{
	struct llist_node *requests = llist_reverse_order(llist_del_all(&lane->map_requests));
	struct efa_rc_hw_map *hw, *next;

	llist_for_each_entry_safe(hw, next, requests, request)
		list_add_tail(&hw->node, hw->path ? &lane->maps : &lane->spent);

	if (lane->chain || !list_empty(&lane->maps) || !lane->live)
		list_splice_tail_init(&lane->spent, &lane->maps);
	else if (!list_empty(&lane->spent))
		efa_rc_sweep_soon(lane);

	while ((hw = list_first_entry_or_null(&lane->maps, struct efa_rc_hw_map, node)) &&
	       (lane->nr_free || !lane->live)) {
		list_del(&hw->node);
		if (lane->live)
			efa_rc_hw_map_post(lane, hw);
		else
			efa_rc_hw_map_done(hw, IB_WC_WR_FLUSH_ERR);
	}
}

/* After a failure the MR's state is unknown, so it is to be deregistered in every case. */
void efa_rc_hw_map_done(struct efa_rc_hw_map *hw, enum ib_wc_status status)
{
	struct efa_rc_path *path = hw->path;

	hw->valid = !hw->valid;
	if (path) {
		path->ops->map_done(hw, status, 0);
		efa_rc_lane_wake(path);
	} else if (status == IB_WC_SUCCESS) {
		efa_rc_pool_return(hw);
	} else {
		efa_rc_hw_map_deregister(hw);
	}
}
