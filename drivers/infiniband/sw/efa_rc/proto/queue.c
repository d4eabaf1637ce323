// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>

#include "../trace.h"
#include "quirks.h"

/* @queue is zeroed, but for its CQ and its queue pair, which a shared one lacks. */
int efa_rc_queue_init(struct efa_rc_queue *queue, u32 depth, u32 max_sge, u32 inline_room)
{
	u32 least = 1 + DIV_ROUND_UP(inline_room, sizeof(struct ib_sge));
	size_t stride = struct_size_t(struct efa_rc_wqe, sge, max(max_sge, least));

	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->inbox);
	queue->entries = kvmalloc_array(depth, stride, GFP_KERNEL | __GFP_NOWARN);
	if (!queue->entries)
		return -ENOMEM;

	queue->max_sge = max_sge;
	queue->home = &queue->free;
	init_llist_head(&queue->free);
	while (depth--) {
		struct efa_rc_wqe *wqe = queue->entries + depth * stride;

		wqe->queue = queue;
		__llist_add(&wqe->free, &queue->free);
	}
	return 0;
}

/* Called once nothing more can complete. */
void efa_rc_queue_destroy(struct efa_rc_queue *queue)
{
	if (queue->cq)
		efa_rc_cq_purge(queue->cq, queue);
	kvfree(queue->entries);
}

void efa_rc_queue_take(struct efa_rc_queue *queue, struct list_head *to)
{
	guard(spinlock_irqsave)(&queue->lock);

	WRITE_ONCE(queue->starved, list_empty(&queue->inbox));
	list_splice_tail_init(&queue->inbox, to);
	queue->nr_posted = 0;
}

/* Take @wqe off its connection's list and report it, if it is to be reported. */
void efa_rc_wqe_complete(struct efa_rc_wqe *wqe)
{
	trace_efa_rc_complete(wqe);
	list_del(&wqe->node);
	if ((wqe->flags & EFA_RC_WQE_SIGNALED) ||
	    (wqe->status != IB_WC_SUCCESS && !efa_rc_quirk_hides_flush(wqe)))
		efa_rc_cq_add(wqe->queue->cq, wqe);
	else
		efa_rc_wqe_put(wqe);
}
