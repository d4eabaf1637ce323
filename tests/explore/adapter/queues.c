// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SRD queue pairs and their CQs. */

#include "adapter.h"

#define INTERRUPT_LATENCY	(10 * USEC)

static const enum ib_wc_status wc_statuses[] = {
	[SRD_FLUSHED] = IB_WC_WR_FLUSH_ERR,
	[SRD_UNSUPPORTED] = IB_WC_LOC_QP_OP_ERR,
	[SRD_BAD_LKEY] = IB_WC_LOC_PROT_ERR,
	[SRD_BAD_RKEY] = IB_WC_REM_ACCESS_ERR,
	[SRD_BAD_QP] = IB_WC_REM_INV_RD_REQ_ERR,
	[SRD_NOT_READY] = IB_WC_RNR_RETRY_EXC_ERR,
	[SRD_TOO_LONG] = IB_WC_REM_INV_REQ_ERR,
	[SRD_STOPPED_ANSWERING] = IB_WC_RESP_TIMEOUT_ERR,
	[SRD_UNKNOWN_PEER] = IB_WC_REM_OP_ERR,
	[SRD_NEVER_ANSWERED] = IB_WC_RESP_TIMEOUT_ERR,
};

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	demand(attr->cqe && attr->comp_vector < ibcq->device->num_comp_vectors);
	fsleep(between(20, 200));
	if (to_adapter(ibcq->device)->dead)
		return -ENODEV;

	ibcq->cqe = attr->cqe;
	to_srd_cq(ibcq)->entries = malloc(attr->cqe * sizeof(struct ib_wc));
	to_srd_cq(ibcq)->interrupt.hard = true;
	return 0;
}

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	fsleep(between(20, 200));
	event_cancel(&to_srd_cq(ibcq)->interrupt);
	free(to_srd_cq(ibcq)->entries);
	return 0;
}

static void call_handler(struct event *event)
{
	struct ib_cq *cq = &container_of(event, struct srd_cq, interrupt)->ibcq;

	cq->comp_handler(cq, cq->cq_context);
}

void srd_complete(struct ib_cq *ibcq, struct ib_wc wc, enum srd_status status)
{
	struct adapter *adapter = to_adapter(ibcq->device);
	struct srd_cq *cq = to_srd_cq(ibcq);

	if (adapter->dead)
		return;

	demand(cq->added - cq->taken < ibcq->cqe);
	wc.status = wc_statuses[status];
	wc.vendor_err = status;
	cq->entries[cq->added++ % ibcq->cqe] = wc;
	if (cq->armed)
		event_at(&cq->interrupt, now + below(INTERRUPT_LATENCY), adapter->host,
			 call_handler);
	cq->armed = false;
}

static int poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct srd_cq *cq = to_srd_cq(ibcq);
	int polled;

	for (polled = 0; polled < budget && cq->taken != cq->added; polled++, wc++) {
		*wc = cq->entries[cq->taken++ % ibcq->cqe];
		if (!(wc->opcode & IB_WC_RECV))
			to_srd_qp(wc->qp)->sends--;
	}
	return polled;
}

/* Entries that are there already raise no event. */
static int arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct srd_cq *cq = to_srd_cq(ibcq);

	demand(ibcq->comp_handler);
	cq->armed = true;
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && cq->taken != cq->added;
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct adapter *adapter = to_adapter(ibqp->device);
	struct srd_qp *qp = to_srd_qp(ibqp);
	u32 lowest = 0;

	demand(attr->qp_type == EFA_QPT_SRD && attr->cap.max_send_wr == attr->cap.max_recv_wr);
	demand(attr->cap.max_send_wr <= ibqp->device->attrs.max_qp_wr);
	fsleep(between(20, 200));
	if (adapter->dead)
		return -ENODEV;

	INIT_LIST_HEAD(&qp->operations);
	if (now < adapter->short_until[RESOURCE_QP] ||
	    xa_alloc_cyclic(&adapter->qps, &ibqp->qp_num, qp, XA_LIMIT(FIRST_QPN, U16_MAX), &lowest,
			    GFP_ATOMIC))
		return -ENOMEM;

	qp->depth = attr->cap.max_send_wr;
	qp->receives = malloc(qp->depth * sizeof(*qp->receives));
	return 0;
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct srd_qp *qp = to_srd_qp(ibqp);

	fsleep(between(20, 200));
	srd_cancel(qp, NULL);
	xa_erase(&to_adapter(ibqp->device)->qps, ibqp->qp_num);
	free(qp->receives);
	return 0;
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct srd_qp *qp = to_srd_qp(ibqp);

	fsleep(between(20, 200));
	if (to_adapter(ibqp->device)->dead)
		return -ENODEV;

	demand(attr->qp_state == qp->state + 1 && attr->qkey <= S32_MAX);
	qp->state = attr->qp_state;
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	return 0;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init_attr)
{
	fsleep(between(20, 200));
	attr->qp_state = to_srd_qp(ibqp)->state;
	return to_adapter(ibqp->device)->dead ? -ENODEV : 0;
}

void srd_qp_fail(struct srd_qp *qp)
{
	qp->state = IB_QPS_ERR;
	srd_cancel(qp, NULL);
	while (qp->used != qp->posted)
		srd_complete(qp->ibqp.recv_cq, (struct ib_wc) {
			.wr_id = qp->receives[qp->used++ % qp->depth].wr_id,
			.opcode = IB_WC_RECV,
		}, SRD_FLUSHED);
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct srd_qp *qp = to_srd_qp(ibqp);

	*bad_wr = wr;
	if (qp->state != IB_QPS_RTS)
		return -EINVAL;

	for (; wr; wr = wr->next) {
		demand(qp->sends++ < qp->depth);
		srd_start(qp, wr);
	}
	return 0;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct srd_qp *qp = to_srd_qp(ibqp);

	*bad_wr = wr;
	if (qp->state == IB_QPS_RESET || qp->state == IB_QPS_ERR)
		return -EINVAL;

	for (; wr; wr = wr->next) {
		demand(qp->posted - qp->used < qp->depth);
		demand(wr->num_sge == 1 && wr->sg_list->lkey == DMA_LKEY);
		qp->receives[qp->posted++ % qp->depth] =
			(struct srd_receive) { wr->wr_id, *wr->sg_list };
	}
	return 0;
}

const struct ib_device_ops srd_queue_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = arm_cq,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.post_send = post_send,
	.post_recv = post_recv,
	INIT_RDMA_OBJ_SIZE(ib_cq, srd_cq),
	INIT_RDMA_OBJ_SIZE(ib_qp, srd_qp),
};
