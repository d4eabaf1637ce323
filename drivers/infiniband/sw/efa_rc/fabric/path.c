// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "rail.h"
#include "request.h"

static int efa_rc_path_join(struct efa_rc_path *path, struct efa_rc_lane *lane,
			    struct efa_rc_msg_address *address)
{
	guard(spinlock_bh)(&lane->lock);

	if (!lane->live)
		return -ENODEV;

	kref_get(&lane->rail->kref);
	list_add_tail(&path->lane_node, &lane->paths);
	*address = efa_rc_srd_address(&lane->srd);
	/* Pairs with the acquire of an owner that asks whether it is open. */
	smp_store_release(&path->lane, lane);
	return 0;
}

/**
 * efa_rc_path_open() - put a path on a lane, where it can receive
 * @path: the path, with its operations and no lane
 * @rail: the rail
 * @host: whose share of the lane it uses
 * @vector: as efa_rc_rail_start_lane() has been told
 * @use: likewise
 * @address: gets what the peer is to send to, along with @path->handle
 *
 * Return: 0, -ENODEV, -ENOMEM, or -EBUSY if the lane has no handle left.
 */
int efa_rc_path_open(struct efa_rc_path *path, struct efa_rc_rail *rail, u64 host, u32 vector,
		     enum efa_rc_lane_use use, struct efa_rc_msg_address *address)
{
	struct efa_rc_lane *lane = efa_rc_rail_lane(rail, vector, use);
	int err;

	path->user = use == EFA_RC_LANE_USER;
	path->account = efa_rc_account_get(lane, host, path->user);
	if (!path->account)
		return -ENOMEM;

	INIT_LIST_HEAD(&path->turn_node);
	INIT_LIST_HEAD(&path->sweep_node);
	INIT_LIST_HEAD(&path->stall_node);
	err = xa_alloc_cyclic(&lane->handles, &path->handle, path, xa_limit_16b, &lane->next_handle,
			      GFP_KERNEL);
	if (err >= 0) {
		err = efa_rc_path_join(path, lane, address);
		if (!err)
			return 0;
		xa_erase(&lane->handles, path->handle);
	}

	/* This also waits for a poll that has already found the entry. */
	guard(spinlock_bh)(&lane->lock);
	efa_rc_account_put(path->account);
	return err;
}

/* From now on its turns can have room. */
void efa_rc_path_connect(struct efa_rc_path *path, struct efa_rc_peer *peer,
			 const struct efa_rc_msg_address *address)
{
	guard(spinlock_bh)(&path->lane->lock);

	refcount_inc(&peer->users);
	WRITE_ONCE(peer->used, true);
	path->peer = peer;
	path->peer_qpn = le32_to_cpu(address->qpn);
	path->peer_qkey = le32_to_cpu(address->qkey);
	if (READ_ONCE(peer->dead))
		path->ops->lost(path, IB_WC_RETRY_EXC_ERR);
	efa_rc_lane_wake(path);
	efa_rc_lane_run(path->lane);
}

/*
 * Give back the handle and the peer. The owner has no map left, and can still run
 * the path afterwards. With @quarantine, the peer's direct WRITEs may be on their way.
 */
void efa_rc_path_close(struct efa_rc_path *path, bool quarantine)
{
	struct efa_rc_lane *lane = path->lane;
	struct efa_rc_peer *peer = NULL;
	struct efa_rc_slot *slot;

	/* ORDER: a poll finds paths under the lock, so none has this one after it. */
	if (quarantine) {
		xa_store(&lane->handles, path->handle, xa_mk_value(ktime_get_seconds()),
			 GFP_KERNEL);
		xa_set_mark(&lane->handles, path->handle, EFA_RC_QUARANTINED);
	} else {
		/* Or a client could use up its target's handles by connecting. */
		xa_erase(&lane->handles, path->handle);
	}

	scoped_guard(spinlock_bh, &lane->lock) {
		for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
			if (slot->path == path)
				efa_rc_slot_abandon(slot, IB_WC_WR_FLUSH_ERR);
		efa_rc_lane_run(lane);
		lane->last_heard = NULL;
		list_del(&path->lane_node);
		list_del_init(&path->sweep_node);
		list_del_init(&path->stall_node);
		efa_rc_path_expect(path, false, false);
		swap(peer, path->peer);
		efa_rc_account_put(path->account);
	}

	if (peer)
		efa_rc_peer_put(peer);
}

/* It is closed, or was never opened. */
void efa_rc_path_release(struct efa_rc_path *path)
{
	if (path->lane)
		efa_rc_rail_put(path->lane->rail);
}

/* On return it has had a turn. */
void efa_rc_path_run(struct efa_rc_path *path)
{
	guard(spinlock_bh)(&path->lane->lock);

	efa_rc_lane_wake(path);
	efa_rc_lane_run(path->lane);
}

/* Its owner sees to it that this is not called once efa_rc_path_close() has been. */
void efa_rc_path_kick(struct efa_rc_path *path)
{
	if (test_and_set_bit(0, &path->kicked))
		return;

	/* ORDER: a poll that is about to rest finds it there, or this schedules another. */
	llist_add(&path->kick_node, &path->lane->kicked);
	irq_poll_sched(&path->lane->poller);
}

/* Catch up with both CQs of its lane. Their depth bounds that, however fast peers send. */
void efa_rc_path_catch_up(struct efa_rc_path *path)
{
	struct efa_rc_lane *lane = path->lane;
	u32 batches = DIV_ROUND_UP(lane->depth, EFA_RC_POLL_BATCH);

	guard(spinlock_bh)(&lane->lock);

	lane->results_due = true;
	while (lane->live && batches-- && efa_rc_poll_batch(lane) == EFA_RC_POLL_BATCH)
		;
}

/* A consumer polls. It may stop at any time, which the sweeper will notice. */
void efa_rc_path_drive(struct efa_rc_path *path)
{
	struct efa_rc_lane *lane = path->lane;

	guard(spinlock_bh)(&lane->lock);

	if (lane->live) {
		lane->polled = lane->index >= lane->rail->nr_shared;
		lane->driven = lane->polled;
		efa_rc_poll_batch(lane);
		efa_rc_claim_sweeper(lane);
		efa_rc_sweep_soon(lane);
	}
}

/* Return: false if it is not connected. */
bool efa_rc_path_describe(struct efa_rc_path *path, struct efa_rc_path_report *report)
{
	struct efa_rc_lane *lane = path->lane;

	guard(spinlock_bh)(&lane->lock);

	/* Only a live lane's adapter is sure to be there. */
	if (!path->peer || !lane->live)
		return false;

	strscpy(report->rail, dev_name(&lane->rail->ibdev->dev), sizeof(report->rail));
	report->lane = lane->index;
	report->peer = path->peer->gid;
	report->bytes = path->bytes;
	report->round_trip_us = path->meter.round_trip_us;
	return true;
}

struct efa_rc_packet *efa_rc_path_packet(struct efa_rc_path *path)
{
	return &efa_rc_next_slot(path->lane)->packet;
}

static __always_inline struct efa_rc_slot *
efa_rc_path_take_slot(struct efa_rc_path *path, enum efa_rc_job job, enum ib_wr_opcode opcode,
		      u32 len)
{
	struct efa_rc_slot *slot = efa_rc_slot_take(path->lane, job, opcode);

	slot->path = path;
	path->slots++;
	path->bytes += len;
	if (unlikely(path->timed)) {
		path->timed = false;
		slot->timed_from = ktime_get_ns();
		efa_rc_slot_await(path->lane, slot);
	}
	efa_rc_slot_address(slot, path->account, path->peer, path->peer_qpn, path->peer_qkey);
	/* It has been served, and goes to the back of the line. */
	if (unlikely(!list_empty(&path->stall_node)))
		list_del_init(&path->stall_node);
	return slot;
}

void efa_rc_path_send(struct efa_rc_path *path, u32 len)
{
	struct efa_rc_slot *slot = efa_rc_path_take_slot(path, EFA_RC_JOB_PACKET, IB_WR_SEND, len);

	slot->sge = (struct ib_sge) { slot->packet_dma, len, path->lane->rail->pd->local_dma_lkey };
}

/* READ into a map that the adapter may write to, or else WRITE from it, with @imm. */
void efa_rc_path_transfer(struct efa_rc_hw_map *hw, u32 len, u32 rkey, u64 addr, u32 imm)
{
	bool read = hw->access & IB_ACCESS_LOCAL_WRITE;
	struct efa_rc_slot *slot;

	slot = efa_rc_path_take_slot(hw->path, EFA_RC_JOB_OPERATION,
				     read ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE_WITH_IMM, len);
	if (read)
		efa_rc_slot_await(hw->lane, slot);
	slot->hw = hw;
	slot->wr.ex.imm_data = cpu_to_be32(imm);
	slot->rdma.rkey = rkey;
	slot->rdma.remote_addr = addr;
	slot->sge = (struct ib_sge) { hw->mr->iova, len, hw->mr->lkey };
}

void __efa_rc_path_expect(struct efa_rc_path *path, bool results, bool sweep)
{
	struct efa_rc_lane *lane = path->lane;

	lane->waiters += results - path->waiting;
	path->waiting = results;
	if (sweep && list_empty(&path->sweep_node)) {
		list_add_tail(&path->sweep_node, &lane->to_sweep);
		efa_rc_sweep_soon(lane);
	}
}
