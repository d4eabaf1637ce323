// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requests outstanding on a send or receive queue, and flushing them.
 *
 * Requests complete in any order, so each takes an id from a ring of free
 * ones. Posting takes ids at wq->posted, under the queue's lock, and polling
 * returns them at wq->completed, under the CQ's, so the two share no lock. An
 * id's low bits index wq->requests. Its high bits change with every use, which
 * exposes a repeated or stale completion.
 *
 * The device does not promise a completion for each request of a failed QP,
 * nor an end to its DMA before it is destroyed. So flushing is done here,
 * after the QP has been destroyed or the device stopped.
 */
#include <linux/log2.h>
#include <linux/slab.h>

#include "efa_queues.h"

static void efa_wq_free_arrays(struct efa_wq *wq)
{
	kvfree(wq->parked_buffer);
	kvfree(wq->free_ids);
	kvfree(wq->requests);
}

/* An overflow of the CQ would go unnoticed. */
static int efa_cq_reserve(struct efa_cq *cq, u32 entries)
{
	guard(spinlock_irq)(&cq->lock);

	if (entries > cq->ibcq.cqe - cq->reserved)
		return -EINVAL;
	cq->reserved += entries;
	return 0;
}

int efa_wq_init(struct efa_wq *wq, struct ib_qp *ibqp, struct ib_cq *ibcq,
		u32 max_wr, u32 max_sge)
{
	/* A kfifo holds at least two entries. */
	u32 i, size = roundup_pow_of_two(max(max_wr, 2));
	int err = -ENOMEM;

	wq->ibqp = ibqp;
	wq->cq = to_efa_cq(ibcq);
	wq->mask = size - 1;
	wq->max_wr = max_wr;
	wq->max_sge = max_sge;
	spin_lock_init(&wq->lock);
	INIT_HLIST_NODE(&wq->cq_node);
	INIT_LIST_HEAD(&wq->parked_node);

	wq->requests = kvcalloc(size, sizeof(*wq->requests), GFP_KERNEL);
	wq->free_ids = kvcalloc(size, sizeof(*wq->free_ids), GFP_KERNEL);
	wq->parked_buffer = kvcalloc(size, sizeof(*wq->parked_buffer), GFP_KERNEL);
	if (wq->requests && wq->free_ids && wq->parked_buffer)
		err = kfifo_init(&wq->parked, wq->parked_buffer, size * sizeof(struct efa_cqe)) ?:
		      efa_cq_reserve(wq->cq, max_wr);
	if (err) {
		efa_wq_free_arrays(wq);
		return err;
	}

	for (i = 0; i < size; i++)
		wq->free_ids[i] = i;
	return 0;
}

/*
 * The queue is abandoned and flushed, or never took a request. When a CQ's last
 * queue has gone, its handler is not running and will not be called.
 */
void efa_wq_cleanup(struct efa_wq *wq)
{
	struct efa_cq *cq = wq->cq;

	spin_lock_irq(&cq->lock);
	cq->reserved -= wq->max_wr;
	if (wq->key)
		cq->num_queues--;
	spin_unlock_irq(&cq->lock);

	if (wq->key && cq->eq)
		efa_eq_sync(cq->eq);
	efa_wq_free_arrays(wq);
}

/* Claim the CQ's entries that bear this QP's number. */
int efa_wq_attach(struct efa_wq *wq, enum efa_queue_type type)
{
	u32 key = efa_wq_key(wq->ibqp->qp_num, type);
	struct efa_cq *cq = wq->cq;
	bool taken;

	lockdep_assert_held(&cq->attach_lock);

	spin_lock_irq(&cq->lock);
	taken = efa_cq_find_wq(cq, key);
	if (!taken) {
		wq->key = key;
		hash_add(cq->queues, &wq->cq_node, key);
	}
	spin_unlock_irq(&cq->lock);
	if (taken)
		return efa_reject_id(cq->dev, "QP", wq->ibqp->qp_num);

	/* Be rid of events for the last CQ to have this number, as late as we can. */
	if (cq->eq)
		efa_eq_poll(cq->eq, false);

	guard(spinlock_irq)(&cq->lock);
	if (!cq->num_queues++ && cq->armed)
		efa_cq_ring_doorbell(cq, EFA_CQ_DB_ARM);
	return 0;
}

void efa_wq_start(struct efa_wq *wq)
{
	guard(spinlock_irq)(&wq->lock);
	if (wq->state == EFA_WQ_IDLE)
		wq->state = EFA_WQ_LIVE;
}

static bool efa_wq_names_mr(const struct efa_wq *wq, u32 mr_key)
{
	const struct efa_request *request;

	lockdep_assert_held(&wq->lock);

	if (wq->posted == READ_ONCE(wq->completed))
		return false;

	for (request = wq->requests; request <= wq->requests + wq->mask; request++)
		if ((READ_ONCE(request->tag) & EFA_REQ_POSTED) &&
		    (request->opcode == IB_WC_REG_MR || request->opcode == IB_WC_LOCAL_INV) &&
		    efa_same_mr(request->mr_key, mr_key))
			return true;
	return false;
}

/* Whether the device has yet to finish registering or invalidating an MR. */
bool efa_wq_has_mr_request(struct efa_wq *wq, u32 mr_key)
{
	guard(spinlock_irq)(&wq->lock);

	if (!efa_wq_names_mr(wq, mr_key))
		return false;

	/* Our caller may be the one that polls this CQ. */
	scoped_guard(spinlock, &wq->cq->lock)
		efa_cq_park_all(wq->cq);
	return efa_wq_names_mr(wq, mr_key);
}

/* Discard its completions, present and future, as each points to the QP. */
void efa_wq_abandon(struct efa_wq *wq)
{
	guard(spinlock_irq)(&wq->cq->lock);
	wq->abandoned = true;
	wq->cq->recent_key = EFA_NO_KEY;
	list_del_init(&wq->parked_node);
}

/* On return, nothing more is written to the device's ring or doorbell. */
void efa_wq_halt(struct efa_wq *wq)
{
	guard(spinlock_irq)(&wq->lock);
	guard(spinlock)(&wq->cq->lock);

	if (wq->state != EFA_WQ_FLUSHED) {
		/* What has failed by now keeps its own status. */
		efa_cq_park_all(wq->cq);
		wq->state = EFA_WQ_HALTED;
	}
}

/* Complete one posted request in error. The CQ's lock is held. */
void efa_wq_flush_request(struct efa_wq *wq, u16 id)
{
	struct efa_cqe cqe = {
		.id = cpu_to_le16(id),
		.status = EFA_IO_FLUSHED,
	};

	efa_cq_park(wq, &cqe);
}

/*
 * Complete all that is outstanding. The device must have let go of the queue.
 * A second call finds nothing to do.
 */
void efa_wq_flush(struct efa_wq *wq)
{
	u32 i;

	guard(spinlock_irq)(&wq->lock);
	guard(spinlock)(&wq->cq->lock);

	wq->state = EFA_WQ_FLUSHED;

	/*
	 * What did finish keeps its result, and leaves no entry in the ring to
	 * be mistaken for one of the next QP with this number.
	 */
	efa_cq_park_all(wq->cq);
	hash_del(&wq->cq_node);
	wq->cq->recent_key = EFA_NO_KEY;

	/* From the oldest slot, which is posting order if completions kept to it. */
	for (i = 0; i <= wq->mask; i++) {
		u32 tag = efa_wq_request(wq, wq->completed + i)->tag;

		if (tag & EFA_REQ_POSTED)
			efa_wq_flush_request(wq, tag);
	}
}
