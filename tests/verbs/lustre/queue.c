// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP with a CQ of its own, which several threads poll at once. */
#include <linux/random.h>
#include <rdma/ib_mad.h>

#include "lnd.h"

#define MAX_CQ_DEPTH	8192

/* The wr_id of anything but a receive, whose wr_id is its buffer. */
struct request {
	struct completion done;
	struct ib_wc *wc;
};

int buffer_alloc(struct buffer *buffer)
{
	struct device *dma_dev = adapter.device->dma_device;
	void *data = kzalloc(MESSAGE_SIZE, GFP_KERNEL);

	if (!data)
		return -ENOMEM;
	buffer->dma = dma_map_single(dma_dev, data, MESSAGE_SIZE, DMA_BIDIRECTIONAL);
	if (dma_mapping_error(dma_dev, buffer->dma)) {
		kfree(data);
		return -ENOMEM;
	}
	buffer->data = data;
	return 0;
}

void buffer_free(struct buffer *buffer)
{
	if (!buffer->data)
		return;
	dma_unmap_single(adapter.device->dma_device, buffer->dma, MESSAGE_SIZE, DMA_BIDIRECTIONAL);
	kfree(buffer->data);
}

static int post_receive(struct queue *queue, struct buffer *buffer)
{
	struct ib_sge sge = { buffer->dma, MESSAGE_SIZE, adapter.pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_id = (uintptr_t)buffer, .sg_list = &sge, .num_sge = 1 };
	unsigned long flags;
	int err;

	spin_lock_irqsave(&queue->post_lock, flags);
	err = ib_post_recv(queue->qp, &wr, NULL);
	spin_unlock_irqrestore(&queue->post_lock, flags);
	return err;
}

static void take_message(struct queue *queue, const struct ib_wc *wc)
{
	struct buffer *buffer = (struct buffer *)(uintptr_t)wc->wr_id;
	struct device *dma_dev = adapter.device->dma_device;

	if (wc->status == IB_WC_WR_FLUSH_ERR ||
	    WARN(wc->status, "receive failed with EFA status %u\n", wc->vendor_err))
		return;

	dma_sync_single_for_cpu(dma_dev, buffer->dma, MESSAGE_SIZE, DMA_BIDIRECTIONAL);
	traffic_receive(queue, buffer->data, wc->byte_len);
	dma_sync_single_for_device(dma_dev, buffer->dma, MESSAGE_SIZE, DMA_BIDIRECTIONAL);
	WARN_ON(post_receive(queue, buffer));
}

/* The opcode says what wr_id is, whatever the status. */
static void dispatch(struct queue *queue, const struct ib_wc *wc)
{
	struct request *request = (struct request *)(uintptr_t)wc->wr_id;

	WARN_ON(wc->qp != queue->qp);

	switch (wc->opcode) {
	case IB_WC_RECV:
		take_message(queue, wc);
		break;
	case IB_WC_SEND:
	case IB_WC_RDMA_READ:
	case IB_WC_REG_MR:
	case IB_WC_LOCAL_INV:
		*request->wc = *wc;
		complete(&request->done);
		break;
	default:
		WARN(1, "completion with opcode %d\n", wc->opcode);
	}
}

static void poll_queue(struct work_struct *work)
{
	struct poller *poller = container_of(work, struct poller, work);
	struct queue *queue = poller->queue;
	int i, count;

	do {
		if (READ_ONCE(adapter.stopping))
			return;

		count = ib_poll_cq(queue->cq, POLL_BATCH, poller->wcs);
		for (i = 0; i < count; i++)
			dispatch(queue, &poller->wcs[i]);
		if (!count)
			count = ib_req_notify_cq(queue->cq,
						 IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
	} while (count > 0);
	WARN_ON(count);
}

static void on_completion(struct ib_cq *cq, void *context)
{
	struct queue *queue = context;
	int i;

	for (i = 0; i < NUM_POLLERS; i++)
		queue_work(adapter.wq, &queue->pollers[i].work);
}

static int create_qp(struct queue *queue, u32 depth)
{
	struct ib_qp_init_attr attr = {
		.qp_type = EFA_QPT_SRD,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.send_cq = queue->cq,
		.recv_cq = queue->cq,
		.cap = {
			.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};
	struct ib_qp *qp = ib_create_qp(adapter.pd, &attr);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	queue->qp = qp;
	return 0;
}

static int move_qp(struct queue *queue, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = {
		.qp_state = state,
		.cur_qp_state = IB_QPS_SQE,	/* wrong, but not in the mask */
		.port_num = 1,
		.qkey = queue->qkey,
		.sq_psn = 1,
		.rnr_retry = 7,
	};

	return ib_modify_qp(queue->qp, &attr, IB_QP_STATE | mask);
}

static int fill_receives(struct queue *queue, u32 count)
{
	int err = 0;

	queue->receives = kvcalloc(count, sizeof(*queue->receives), GFP_KERNEL);
	if (!queue->receives)
		return -ENOMEM;

	while (!err && queue->num_receives < count) {
		struct buffer *buffer = &queue->receives[queue->num_receives++];

		err = buffer_alloc(buffer) ?: post_receive(queue, buffer);
	}
	return err;
}

int queue_open(struct queue *queue, u32 max_receives)
{
	const struct ib_device_attr *limits = &adapter.device->attrs;
	struct ib_cq_init_attr attr = { .cqe = min(limits->max_cqe, MAX_CQ_DEPTH) };
	u32 depth = min_t(u32, limits->max_qp_wr, attr.cqe / 2);
	struct ib_cq *cq;
	int i;

	spin_lock_init(&queue->post_lock);
	queue->qkey = get_random_u32() & ~IB_QP_SET_QKEY;
	for (i = 0; i < NUM_POLLERS; i++) {
		INIT_WORK(&queue->pollers[i].work, poll_queue);
		queue->pollers[i].queue = queue;
	}

	cq = ib_create_cq(adapter.device, on_completion, NULL, queue, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	queue->cq = cq;

	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) ?:
	       create_qp(queue, depth) ?:
	       move_qp(queue, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY) ?:
	       move_qp(queue, IB_QPS_RTR, 0) ?:
	       move_qp(queue, IB_QPS_RTS, IB_QP_SQ_PSN | IB_QP_RNR_RETRY) ?:
	       fill_receives(queue, min(depth, max_receives));
}

/* Each queue has an AH of its own, for the same GID. */
int queue_connect(struct queue *queue, const union ib_gid *gid, struct queue_address remote)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_UNDEFINED, .port_num = 1 };
	union ib_gid dgid = *gid;
	struct ib_ah *ah;

	rdma_ah_set_grh(&attr, &dgid, 0, 0, 0, 0);
	ah = rdma_create_ah(adapter.pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	queue->ah = ah;
	queue->remote = remote;
	return 0;
}

/* Post one request, unflagged, and wait for its completion. */
int queue_run(struct queue *queue, struct ib_send_wr *wr, struct ib_wc *wc)
{
	struct request request = { COMPLETION_INITIALIZER_ONSTACK(request.done), wc };
	unsigned long flags;
	int err;

	wr->wr_id = (uintptr_t)&request;
	spin_lock_irqsave(&queue->post_lock, flags);
	err = ib_post_send(queue->qp, wr, NULL);
	spin_unlock_irqrestore(&queue->post_lock, flags);
	if (err)
		return err;

	/* The request is on the stack, so there is no giving up. */
	if (WARN_ON(!wait_for_completion_timeout(&request.done, TIMEOUT)))
		wait_for_completion(&request.done);
	return 0;
}

void queue_destroy_qp(struct queue *queue)
{
	if (queue->qp)
		WARN_ON(ib_destroy_qp(queue->qp));
}

void queue_close(struct queue *queue)
{
	if (queue->cq)
		ib_destroy_cq(queue->cq);
	if (queue->ah)
		rdma_destroy_ah(queue->ah, RDMA_DESTROY_AH_SLEEPABLE);
	while (queue->num_receives)
		buffer_free(&queue->receives[--queue->num_receives]);
	kvfree(queue->receives);
}
