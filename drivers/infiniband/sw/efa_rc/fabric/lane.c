// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A lane's life: its buffers and its queue pair. */

#include <linux/dma-mapping.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "rail.h"

#define EFA_RC_MAX_LANE_DEPTH	256
#define EFA_RC_MIN_LANE_DEPTH	16
/* The largest allocation that the page allocator tries hard to meet. */
#define EFA_RC_CHUNK		max_t(size_t, SZ_32K, PAGE_SIZE)
/* The rail works without another lane, so no allocation for one may wait for ever. */
#define EFA_RC_LANE_GFP		(GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
/* Longer than consumers pause before they reconnect. */
#define EFA_RC_LANE_IDLE	(60 * HZ)

static u32 efa_rc_buffer_stride(const struct efa_rc_lane *lane)
{
	return L1_CACHE_ALIGN(lane->rail->mtu);
}

static struct efa_rc_buffer efa_rc_lane_buffer(struct efa_rc_lane *lane, u32 index)
{
	u32 stride = efa_rc_buffer_stride(lane), per_chunk = EFA_RC_CHUNK / stride;
	struct efa_rc_buffer *chunk = &lane->chunks[index / per_chunk];
	u32 offset = index % per_chunk * stride;

	return (struct efa_rc_buffer) { chunk->cpu + offset, chunk->dma + offset };
}

static void efa_rc_lane_free_chunks(struct efa_rc_lane *lane)
{
	while (lane->nr_chunks) {
		struct efa_rc_buffer *chunk = &lane->chunks[--lane->nr_chunks];

		dma_free_coherent(lane->rail->ibdev->dma_device, EFA_RC_CHUNK, chunk->cpu,
				  chunk->dma);
	}
}

/* A buffer for each slot, and one for each receive. The arrays last as long as the rail. */
static int efa_rc_lane_alloc(struct efa_rc_lane *lane, u32 depth)
{
	u32 nr_chunks = DIV_ROUND_UP(2 * depth, EFA_RC_CHUNK / efa_rc_buffer_stride(lane));

	lane->slots = lane->slots ?: kvcalloc(depth, sizeof(*lane->slots), EFA_RC_LANE_GFP);
	lane->receives = lane->receives ?:
			 kvcalloc(depth, sizeof(*lane->receives), EFA_RC_LANE_GFP);
	lane->chunks = lane->chunks ?: kvcalloc(nr_chunks, sizeof(*lane->chunks), EFA_RC_LANE_GFP);
	if (!lane->slots || !lane->receives || !lane->chunks)
		return -ENOMEM;

	for (; lane->nr_chunks < nr_chunks; lane->nr_chunks++) {
		struct efa_rc_buffer *chunk = &lane->chunks[lane->nr_chunks];

		chunk->cpu = dma_alloc_coherent(lane->rail->ibdev->dma_device, EFA_RC_CHUNK,
						&chunk->dma, EFA_RC_LANE_GFP);
		if (!chunk->cpu)
			return -ENOMEM;
	}
	return 0;
}

static void efa_rc_lane_lay_out(struct efa_rc_lane *lane, u32 depth)
{
	u32 i;

	/* Closed paths of an earlier use still run the lane. */
	guard(spinlock_bh)(&lane->lock);

	lane->depth = depth;
	INIT_LIST_HEAD(&lane->free_slots);
	for (i = 0; i < lane->depth; i++) {
		struct efa_rc_buffer out = efa_rc_lane_buffer(lane, i);
		struct efa_rc_buffer in = efa_rc_lane_buffer(lane, lane->depth + i);
		struct efa_rc_receive *receive = &lane->receives[i];
		struct efa_rc_slot *slot = &lane->slots[i];

		slot->packet.buf = out.cpu;
		slot->packet_dma = out.dma;
		slot->wr.wr_id = i;
		slot->wr.sg_list = &slot->sge;
		slot->wr.send_flags = IB_SEND_SIGNALED;
		list_add_tail(&slot->node, &lane->free_slots);

		*receive = (struct efa_rc_receive) {
			.wr = { .wr_id = i, .sg_list = &receive->sge, .num_sge = 1 },
			.sge = { in.dma, lane->rail->mtu, lane->rail->pd->local_dma_lkey },
			.buf = in.cpu,
		};
	}
	lane->nr_free = lane->depth;
}

int efa_rc_lane_start(struct efa_rc_lane *lane)
{
	struct efa_rc_srd srd;
	int err;
	u32 i;

	err = efa_rc_srd_create(&srd, lane->rail->pd, lane->depth,
				lane->index % lane->rail->nr_shared, efa_rc_poll_interrupt, lane);
	if (err)
		return err;

	for (i = 0; i < lane->depth; i++)
		lane->receives[i].wr.next = i ? &lane->receives[i - 1].wr : NULL;
	err = ib_post_recv(srd.qp, &lane->receives[lane->depth - 1].wr, NULL);
	if (err) {
		efa_rc_srd_destroy(&srd);
		return err;
	}

	guard(spinlock_bh)(&lane->lock);
	lane->srd = srd;
	lane->suspect = false;
	lane->needs_reset = false;
	lane->results = (struct efa_rc_lane_cq) {};
	lane->arrivals = (struct efa_rc_lane_cq) {};
	lane->used = NULL;
	lane->nr_used = 0;
	lane->live = true;
	irq_poll_sched(&lane->poller);
	return 0;
}

/* Lose every path, and complete from our own list what the adapter may not. */
void efa_rc_lane_stop(struct efa_rc_lane *lane)
{
	struct efa_rc_slot *slot;

	if (!lane->live)
		return;

	scoped_guard(spinlock_bh, &lane->lock) {
		lane->live = false;
		efa_rc_lane_lose_paths(lane, NULL, IB_WC_FATAL_ERR);
	}

	efa_rc_srd_destroy(&lane->srd);

	guard(spinlock_bh)(&lane->lock);
	WRITE_ONCE(lane->generation, lane->generation + 1);
	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++)
		if (slot->job != EFA_RC_JOB_NONE)
			efa_rc_slot_complete(lane, slot, IB_WC_WR_FLUSH_ERR, 0);
	efa_rc_lane_run(lane);
}

void efa_rc_lane_init(struct efa_rc_lane *lane, struct efa_rc_rail *rail, u32 index)
{
	spin_lock_init(&lane->lock);
	lane->rail = rail;
	lane->index = index;
	lane->last_tick = jiffies;
	lane->last_round = jiffies;
	lane->excused_until = jiffies;
	lane->timeout = EFA_RC_REQUEST_TIMEOUT;
	lane->chain_end = &lane->chain;
	INIT_LIST_HEAD(&lane->accounts);
	INIT_LIST_HEAD(&lane->free_slots);
	INIT_LIST_HEAD(&lane->ready);
	INIT_LIST_HEAD(&lane->stalled);
	INIT_LIST_HEAD(&lane->maps);
	INIT_LIST_HEAD(&lane->spent);
	INIT_LIST_HEAD(&lane->to_sweep);
	INIT_LIST_HEAD(&lane->probes);
	INIT_LIST_HEAD(&lane->retries);
	INIT_LIST_HEAD(&lane->paths);
	xa_init_flags(&lane->handles, XA_FLAGS_ALLOC);
	INIT_DELAYED_WORK(&lane->watchdog, efa_rc_watchdog);
	efa_rc_shelves_init(lane);
	efa_rc_poll_init(lane);
}

/* Under the rail's mutex, once others can find the rail. */
int efa_rc_lane_up(struct efa_rc_lane *lane)
{
	const struct ib_device_attr *attr = &lane->rail->ibdev->attrs;
	int depth = min3(attr->max_qp_wr, attr->max_cqe, EFA_RC_MAX_LANE_DEPTH);
	int err;

	if (depth < EFA_RC_MIN_LANE_DEPTH)
		return -EOPNOTSUPP;
	if (lane->index && efa_rc_memory_is_short())
		return -ENOMEM;

	err = efa_rc_lane_alloc(lane, depth);
	if (!err) {
		efa_rc_lane_lay_out(lane, depth);
		err = efa_rc_lane_start(lane);
	}
	if (err) {
		efa_rc_lane_free_chunks(lane);
		return err;
	}

	/* Pairs with the acquire in efa_rc_watchdog(). */
	smp_store_release(&lane->watched, true);
	queue_delayed_work(efa_rc_hw_wq, &lane->watchdog, 0);
	return 0;
}

/* For the watchdog. Return: whether the lane has given back its queue pair and its buffers. */
bool efa_rc_lane_release_if_idle(struct efa_rc_lane *lane)
{
	struct efa_rc_rail *rail = lane->rail;
	bool idle;

	if (!lane->index)
		return false;

	/* Every path, probe and request that is left has an account. */
	scoped_guard(spinlock_bh, &lane->lock)
		if (!list_empty(&lane->accounts))
			WRITE_ONCE(lane->last_used, jiffies);

	if (time_is_after_jiffies(READ_ONCE(lane->last_used) + EFA_RC_LANE_IDLE) ||
	    !mutex_trylock(&rail->peers_lock))
		return false;

	idle = time_is_before_jiffies(READ_ONCE(lane->last_used) + EFA_RC_LANE_IDLE);
	if (idle) {
		efa_rc_rail_note_command(rail, true);
		efa_rc_lane_stop(lane);
		efa_rc_rail_note_command(rail, false);
		efa_rc_lane_free_chunks(lane);
		WRITE_ONCE(lane->watched, false);
	}
	mutex_unlock(&rail->peers_lock);
	return idle;
}

void efa_rc_lane_down(struct efa_rc_lane *lane)
{
	scoped_guard(spinlock_bh, &lane->lock)
		lane->retired = true;
	cancel_delayed_work_sync(&lane->watchdog);
	efa_rc_lane_stop(lane);
	timer_shutdown_sync(&lane->sweeper);
	hrtimer_cancel(&lane->timer);
	irq_poll_disable(&lane->poller);
	efa_rc_lane_free_chunks(lane);
}

void efa_rc_lane_free(struct efa_rc_lane *lane)
{
	xa_destroy(&lane->handles);
	kvfree(lane->chunks);
	kvfree(lane->receives);
	kvfree(lane->slots);
}
