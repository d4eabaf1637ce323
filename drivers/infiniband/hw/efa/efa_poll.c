// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polling a CQ, from any context.
 *
 * Completions normally go straight from the device's rings to the consumer.
 * Those that the driver makes up, or takes out of a ring early, are parked
 * with their work queue until the next poll. A request has at most one
 * completion, so there is always room.
 */
#include "efa_objects.h"

static const u8 efa_wc_statuses[] = {
	[EFA_IO_OK]			= IB_WC_SUCCESS,
	[EFA_IO_FLUSHED]		= IB_WC_WR_FLUSH_ERR,
	[EFA_IO_QP_FAULT]		= IB_WC_LOC_QP_OP_ERR,
	[EFA_IO_UNSUPPORTED]		= IB_WC_LOC_QP_OP_ERR,
	[EFA_IO_BAD_AH]			= IB_WC_LOC_QP_OP_ERR,
	[EFA_IO_BAD_LKEY]		= IB_WC_LOC_PROT_ERR,
	[EFA_IO_TOO_LONG]		= IB_WC_LOC_LEN_ERR,
	[EFA_IO_BAD_RKEY]		= IB_WC_REM_ACCESS_ERR,
	[EFA_IO_PEER_ABORTED]		= IB_WC_REM_ABORT_ERR,
	[EFA_IO_BAD_DEST_QP]		= IB_WC_REM_INV_RD_REQ_ERR,
	[EFA_IO_PEER_NOT_READY]		= IB_WC_RNR_RETRY_EXC_ERR,
	[EFA_IO_PEER_BUFFER_SHORT]	= IB_WC_REM_INV_REQ_ERR,
	[EFA_IO_BAD_RESPONSE]		= IB_WC_BAD_RESP_ERR,
	[EFA_IO_PEER_STOPPED]		= IB_WC_RESP_TIMEOUT_ERR,
	[EFA_IO_PEER_HAS_NO_AH]		= IB_WC_REM_OP_ERR,
	[EFA_IO_PEER_UNREACHABLE]	= IB_WC_RESP_TIMEOUT_ERR,
	[EFA_IO_BAD_LOCAL_ACTION]	= IB_WC_LOC_QP_OP_ERR,
	[EFA_IO_BAD_PEER_ACTION]	= IB_WC_REM_INV_REQ_ERR,
	[EFA_IO_PEER_LACKS_FEATURE]	= IB_WC_REM_INV_REQ_ERR,
};

struct efa_wq *efa_cq_find_wq(struct efa_cq *cq, u32 key)
{
	struct efa_wq *wq;

	hash_for_each_possible(cq->queues, wq, cq_node, key)
		if (likely(wq->key == key))
			return wq;
	return NULL;
}

static noinline __cold void efa_report_stray(struct efa_cq *cq, const struct efa_cqe *cqe)
{
	efa_warn(cq->dev, "CQ %u: dropped an entry for no request: QP %u, id %#x, flags %#x\n",
		 cq->cqn, le16_to_cpu(cqe->qpn), le16_to_cpu(cqe->id), cqe->flags);
}

/* Return: the queue with the request that @cqe completes, or NULL to drop it. */
static __always_inline struct efa_wq *efa_cq_match(struct efa_cq *cq, const struct efa_cqe *cqe)
{
	u32 key = efa_wq_key(le16_to_cpu(cqe->qpn), FIELD_GET(EFA_CQE_QUEUE, cqe->flags));
	struct efa_wq *wq = efa_cq_find_wq(cq, key);

	/* None of our QPs asks for unsolicited entries, whose id means nothing. */
	if (unlikely(!wq || (cqe->flags & EFA_CQE_UNSOLICITED) ||
		     !efa_wq_is_posted(wq, le16_to_cpu(cqe->id)))) {
		efa_report_stray(cq, cqe);
		return NULL;
	}

	/*
	 * A device that is cancelling a request may report it before its DMA
	 * has ended. Leave the request posted, for efa_wq_flush().
	 */
	if (unlikely(wq->abandoned || (cqe->status && wq->state == EFA_WQ_HALTED)))
		return NULL;
	return wq;
}

static inline void efa_complete_recv(const struct efa_request *request,
				     const struct efa_cqe *cqe, struct ib_wc *wc)
{
	u8 opcode = FIELD_GET(EFA_CQE_OPCODE, cqe->flags);
	u32 length = le16_to_cpu(cqe->length);

	wc->src_qp = le16_to_cpu(cqe->src_qpn);
	wc->slid = le16_to_cpu(cqe->src_ahn);
	wc->port_num = EFA_PORT;
	wc->pkey_index = 0;
	wc->sl = 0;
	wc->dlid_path_bits = 0;

	if (opcode == EFA_OP_RDMA_WRITE) {
		/* This data went to an MR, so the request's buffers do not bound it. */
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
		length |= (u32)le16_to_cpu(cqe->length_high) << 16;
		if (unlikely(!(cqe->flags & EFA_CQE_IMM) || wc->qp->qp_type != EFA_QPT_SRD))
			wc->status = wc->status ?: IB_WC_GENERAL_ERR;
	} else if (likely(wc->status == IB_WC_SUCCESS)) {
		if (unlikely(opcode != EFA_OP_SEND))
			wc->status = IB_WC_GENERAL_ERR;
		else if (unlikely(length > request->length))
			wc->status = IB_WC_LOC_LEN_ERR;
	}

	wc->byte_len = likely(wc->status == IB_WC_SUCCESS) ? length : 0;
	if (cqe->flags & EFA_CQE_IMM) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cpu_to_be32(le32_to_cpu(cqe->imm));
	}
}

static __always_inline void efa_complete(struct efa_wq *wq, const struct efa_cqe *cqe,
					 struct ib_wc *wc)
{
	u16 id = le16_to_cpu(cqe->id);
	struct efa_request *request = efa_wq_request(wq, id);

	wc->wr_id = request->wr_id;
	wc->qp = wq->ibqp;
	wc->opcode = request->opcode;
	wc->byte_len = request->length;
	wc->wc_flags = 0;
	wc->vendor_err = cqe->status;
	wc->status = likely(cqe->status < ARRAY_SIZE(efa_wc_statuses)) ?
		     efa_wc_statuses[cqe->status] : IB_WC_GENERAL_ERR;
	if (request->opcode == IB_WC_RECV)
		efa_complete_recv(request, cqe, wc);

	WRITE_ONCE(request->tag, 0);
	wq->free_ids[wq->completed & wq->mask] = id + wq->mask + 1;
	/* A poster that sees the count, in efa_wq_next_id(), may reuse the request. */
	smp_store_release(&wq->completed, wq->completed + 1);
}

/* Keep the completion of a posted request for the next poll. */
void efa_cq_park(struct efa_wq *wq, const struct efa_cqe *cqe)
{
	u16 id = le16_to_cpu(cqe->id);
	struct efa_cq *cq = wq->cq;

	lockdep_assert_held(&cq->lock);

	WRITE_ONCE(efa_wq_request(wq, id)->tag, id | EFA_REQ_PARKED);
	if (wq->abandoned)
		return;

	kfifo_put(&wq->parked, *cqe);
	if (list_empty(&wq->parked_node))
		list_add_tail(&wq->parked_node, &cq->parked);

	if (cq->armed)
		irq_work_queue(&cq->soft_event);
}

/* Park everything that the device has written so far. */
void efa_cq_harvest(struct efa_cq *cq)
{
	struct efa_cqe cqe;
	struct efa_wq *wq;
	int i;

	lockdep_assert_held(&cq->lock);

	for (i = 0; i < cq->num_sub_cqs; i++) {
		struct efa_ring *ring = &cq->sub_cqs[i];
		u32 limit = ring->depth;

		while (limit-- && efa_ring_take(ring, &cqe)) {
			wq = efa_cq_match(cq, &cqe);
			if (wq)
				efa_cq_park(wq, &cqe);
		}
	}
}

static noinline int efa_poll_parked(struct efa_cq *cq, int budget, struct ib_wc *wc)
{
	struct efa_cqe cqe;
	struct efa_wq *wq;
	int polled = 0;

	while (polled < budget && !list_empty(&cq->parked)) {
		wq = list_first_entry(&cq->parked, struct efa_wq, parked_node);
		if (kfifo_get(&wq->parked, &cqe))
			efa_complete(wq, &cqe, &wc[polled++]);
		if (kfifo_is_empty(&wq->parked))
			list_del_init(&wq->parked_node);
	}
	return polled;
}

static inline int efa_poll_ring(struct efa_cq *cq, struct efa_ring *ring, int budget,
				struct ib_wc *wc)
{
	/* Stray entries use none of the budget, so bound them as well. */
	u32 limit = ring->depth;
	struct efa_cqe cqe;
	struct efa_wq *wq;
	int polled = 0;

	while (polled < budget && limit-- && efa_ring_take(ring, &cqe)) {
		wq = efa_cq_match(cq, &cqe);
		if (likely(wq))
			efa_complete(wq, &cqe, &wc[polled++]);
	}
	return polled;
}

int efa_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct efa_cq *cq = to_efa_cq(ibcq);
	unsigned long flags;
	int i, polled = 0;

	spin_lock_irqsave(&cq->lock, flags);

	/* These are older than anything in the rings. */
	if (unlikely(!list_empty(&cq->parked)))
		polled = efa_poll_parked(cq, budget, wc);

	/* The turn passes on from a sub-CQ that used up the budget, so none starves. */
	for (i = 0; i < cq->num_sub_cqs && polled < budget; i++) {
		polled += efa_poll_ring(cq, &cq->sub_cqs[cq->next_sub_cq], budget - polled,
					wc + polled);
		if (++cq->next_sub_cq == cq->num_sub_cqs)
			cq->next_sub_cq = 0;
	}

	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}
