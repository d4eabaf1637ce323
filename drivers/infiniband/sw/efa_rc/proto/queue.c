// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "queue.h"

static int efa_rc_cq_notify(struct irq_poll *notifier, int budget)
{
	struct efa_rc_cq *cq = container_of(notifier, struct efa_rc_cq, notifier);

	/* First, as the handler may arm the CQ and so need this again at once. */
	irq_poll_complete(notifier);
	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);

	if (atomic_dec_and_test(&cq->notifying))
		wake_up_var(&cq->notifying);
	return 0;
}

void efa_rc_cq_init(struct efa_rc_cq *cq)
{
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->completed);
	irq_poll_init(&cq->notifier, 1, efa_rc_cq_notify);
}

/* Wait for the calls to the consumer's handler that are due. */
void efa_rc_cq_quiesce(struct efa_rc_cq *cq)
{
	wait_var_event(&cq->notifying, !atomic_read(&cq->notifying));
}

static void efa_rc_cq_add(struct efa_rc_cq *cq, struct efa_rc_wqe *wqe)
{
	spin_lock(&cq->lock);
	list_add_tail(&wqe->node, &cq->completed);
	if (cq->armed) {
		cq->armed = false;
		/* A call that is still to come serves this arming too. */
		if (!test_bit(IRQ_POLL_F_SCHED, &cq->notifier.state)) {
			atomic_inc(&cq->notifying);
			irq_poll_sched(&cq->notifier);
		}
	}
	spin_unlock(&cq->lock);
}

static void efa_rc_fill_wc(struct ib_wc *wc, const struct efa_rc_wqe *wqe)
{
	*wc = (struct ib_wc) {
		.wr_id = wqe->wr_id,
		.status = wqe->status,
		.opcode = wqe->opcode,
		.vendor_err = wqe->vendor_err,
		.byte_len = wqe->done,
		.qp = wqe->queue->ibqp,
		.port_num = 1,
	};

	if (wqe->opcode == IB_WC_RECV && (wqe->flags & EFA_RC_WQE_INVALIDATE)) {
		wc->wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = wqe->key;
	}
}

int efa_rc_cq_poll(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	struct efa_rc_wqe *wqe;
	unsigned long flags;
	int polled = 0;

	spin_lock_irqsave(&cq->lock, flags);
	while (polled < budget && (wqe = efa_rc_first_wqe(&cq->completed))) {
		efa_rc_fill_wc(&wc[polled++], wqe);
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
	spin_unlock_irqrestore(&cq->lock, flags);

	return polled;
}

int efa_rc_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	struct efa_rc_cq *cq = to_efa_rc_cq(ibcq);
	unsigned long flags;
	bool missed;

	if (!ibcq->comp_handler)
		return -EINVAL;
	if ((notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED)
		return -EOPNOTSUPP;

	spin_lock_irqsave(&cq->lock, flags);
	cq->armed = true;
	missed = !list_empty(&cq->completed);
	spin_unlock_irqrestore(&cq->lock, flags);

	return missed && (notify & IB_CQ_REPORT_MISSED_EVENTS);
}

int efa_rc_queue_init(struct efa_rc_queue *queue, struct ib_qp *ibqp, struct ib_cq *ibcq,
		      u32 depth, u32 max_sge)
{
	size_t stride = struct_size_t(struct efa_rc_wqe, sge, max_sge);

	queue->entries = kvmalloc_array(depth, stride, GFP_KERNEL);
	if (!queue->entries)
		return -ENOMEM;

	queue->cq = to_efa_rc_cq(ibcq);
	queue->ibqp = ibqp;
	queue->max_sge = max_sge;
	init_llist_head(&queue->free);
	while (depth--) {
		struct efa_rc_wqe *wqe = queue->entries + depth * stride;

		wqe->queue = queue;
		__llist_add(&wqe->free, &queue->free);
	}
	return 0;
}

/* Called once nothing more can complete. The CQ may be shared and live on. */
void efa_rc_queue_destroy(struct efa_rc_queue *queue)
{
	struct efa_rc_cq *cq = queue->cq;
	struct efa_rc_wqe *wqe, *next;

	spin_lock_irq(&cq->lock);
	list_for_each_entry_safe(wqe, next, &cq->completed, node)
		if (wqe->queue == queue)
			list_del(&wqe->node);
	spin_unlock_irq(&cq->lock);

	/* ib_free_cq() stops its poller before it tells us, and a late call would restart it. */
	efa_rc_cq_quiesce(cq);

	kvfree(queue->entries);
}

struct efa_rc_wqe *efa_rc_wqe_get(struct efa_rc_queue *queue, u64 wr_id)
{
	struct llist_node *node = llist_del_first(&queue->free);
	struct efa_rc_wqe *wqe;

	if (!node)
		return NULL;

	wqe = container_of(node, struct efa_rc_wqe, free);
	*wqe = (struct efa_rc_wqe) { .queue = queue, .wr_id = wr_id };
	return wqe;
}

void efa_rc_wqe_put(struct efa_rc_wqe *wqe)
{
	llist_add(&wqe->free, &wqe->queue->free);
}

/* Take @wqe off its connection's list and report it, if it is to be reported. */
void efa_rc_wqe_complete(struct efa_rc_wqe *wqe)
{
	list_del(&wqe->node);
	if (wqe->status != IB_WC_SUCCESS || (wqe->flags & EFA_RC_WQE_SIGNALED))
		efa_rc_cq_add(wqe->queue->cq, wqe);
	else
		efa_rc_wqe_put(wqe);
}
