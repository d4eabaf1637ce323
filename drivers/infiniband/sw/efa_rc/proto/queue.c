// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>

#include "queue.h"

#define EFA_RC_RECEIVES_AT_ONCE	16

struct efa_rc_chunk {
	struct llist_node node;
	u64 entries[];
};

/* Give it @depth more entries. */
int efa_rc_queue_grow(struct efa_rc_queue *queue, u32 depth)
{
	struct efa_rc_chunk *chunk = kvmalloc(sizeof(*chunk) + depth * queue->stride,
					      efa_rc_gfp(queue->ring));

	if (!chunk)
		return -ENOMEM;

	llist_add(&chunk->node, &queue->chunks);
	while (depth--) {
		struct efa_rc_wqe *wqe = (void *)chunk->entries + depth * queue->stride;

		llist_add(&wqe->free, &queue->free);
	}
	return 0;
}

/* @queue is zeroed, but for its ring, and its CQ and its queue pair, which a shared one lacks. */
int efa_rc_queue_init(struct efa_rc_queue *queue, u32 depth, u32 max_sge, u32 inline_room)
{
	u32 least = 1 + DIV_ROUND_UP(inline_room, sizeof(struct ib_sge));

	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->inbox);
	queue->stride = struct_size_t(struct efa_rc_wqe, sge, max(max_sge, least));
	queue->max_sge = max_sge;
	queue->home = queue;
	return efa_rc_queue_grow(queue, depth);
}

/* Called once nothing more can complete. */
void efa_rc_queue_destroy(struct efa_rc_queue *queue)
{
	struct llist_node *node;

	if (queue->cq)
		efa_rc_cq_purge(queue->cq, queue);
	while ((node = llist_del_first(&queue->chunks)))
		kvfree(container_of(node, struct efa_rc_chunk, node));
}

/* For a queue pair's own receives. */
void efa_rc_queue_take(struct efa_rc_queue *queue, struct list_head *to)
{
	guard(spinlock_irqsave)(&queue->lock);

	if (queue->ring && !queue->muted) {
		efa_rc_ring_take_receives(queue, EFA_RC_RECEIVES_AT_ONCE);
		efa_rc_ring_ask(queue->ring, list_empty(&queue->inbox));
	}
	WRITE_ONCE(queue->starved, list_empty(&queue->inbox));
	list_splice_tail_init(&queue->inbox, to);
	queue->nr_posted = 0;
}
