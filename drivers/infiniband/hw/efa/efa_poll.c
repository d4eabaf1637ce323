// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polling a CQ, from any context.
 *
 * A CQ is several rings, which the device fills and a poll takes in turn. An entry
 * names a work queue and a request id. The device is not trusted: an entry for
 * which no such request is posted is logged and dropped. Polling a completion
 * frees its request's id for the next post.
 *
 * Completions normally go straight from the rings to the consumer. But a flush has
 * to empty the rings early, and then adds completions of its own, because the
 * device does not promise one for each request of a failed QP. Both kinds are
 * parked in a FIFO of their work queue, which the next poll takes first. The driver
 * never writes to the rings. A request has at most one completion, so the FIFO
 * always has room.
 */
#include "efa_queues.h"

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
static struct efa_wq *efa_cq_match(struct efa_cq *cq, const struct efa_cqe *cqe)
{
	u32 key = efa_wq_key(le16_to_cpu(cqe->qpn), FIELD_GET(EFA_CQE_QUEUE, cqe->flags));
	struct efa_wq *wq = efa_cq_find_wq(cq, key);
	u16 id = le16_to_cpu(cqe->id);

	/* None of our QPs asks for unsolicited entries, whose id means nothing. */
	if (unlikely(!wq || (cqe->flags & EFA_CQE_UNSOLICITED) ||
		     !efa_request_is_posted(efa_wq_request(wq, id), id))) {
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

/* @cqe may still be in the ring, where the device can change it between two reads. */
static inline void efa_complete_recv(const struct efa_cqe *cqe, struct ib_wc *wc)
{
	u32 length = le16_to_cpu(READ_ONCE(cqe->length));
	u8 flags = READ_ONCE(cqe->flags);
	u8 opcode = FIELD_GET(EFA_CQE_OPCODE, flags);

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
		if (unlikely(!(flags & EFA_CQE_IMM) || wc->qp->qp_type != EFA_QPT_SRD))
			wc->status = wc->status ?: IB_WC_GENERAL_ERR;
	} else if (likely(wc->status == IB_WC_SUCCESS)) {
		if (unlikely(opcode != EFA_OP_SEND))
			wc->status = IB_WC_GENERAL_ERR;
		else if (unlikely(length > wc->byte_len))
			wc->status = IB_WC_LOC_LEN_ERR;
	}

	wc->byte_len = likely(wc->status == IB_WC_SUCCESS) ? length : 0;
	if (flags & EFA_CQE_IMM) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cpu_to_be32(le32_to_cpu(cqe->imm));
	}
}

static __always_inline void efa_complete(struct efa_wq *wq, struct efa_request *request, u16 id,
					 u8 status, const struct efa_cqe *cqe, struct ib_wc *wc)
{
	enum ib_wc_opcode opcode = request->opcode;
	u32 completed = wq->completed;

	wc->wr_id = request->wr_id;
	wc->qp = wq->ibqp;
	wc->opcode = opcode;
	wc->byte_len = request->length;
	wc->wc_flags = 0;
	wc->vendor_err = status;
	wc->status = status < ARRAY_SIZE(efa_wc_statuses) ? efa_wc_statuses[status] :
							    IB_WC_GENERAL_ERR;
	if (opcode == IB_WC_RECV)
		efa_complete_recv(cqe, wc);

	WRITE_ONCE(request->tag, 0);
	wq->free_ids[completed & wq->mask] = id + wq->mask + 1;
	/* A poster that sees the count, in efa_wq_next_id(), may reuse the request. */
	smp_store_release(&wq->completed, completed + 1);
}

static void efa_complete_copy(struct efa_wq *wq, const struct efa_cqe *cqe, struct ib_wc *wc)
{
	u16 id = le16_to_cpu(cqe->id);

	efa_complete(wq, efa_wq_request(wq, id), id, cqe->status, cqe, wc);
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

	/* The next poll must come here first. */
	cq->recent_key = EFA_NO_KEY;
	kfifo_put(&wq->parked, *cqe);
	if (list_empty(&wq->parked_node))
		list_add_tail(&wq->parked_node, &cq->parked);

	if (cq->armed)
		irq_work_queue(&cq->soft_event);
}

/* Park everything that the device has written so far. */
void efa_cq_park_all(struct efa_cq *cq)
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
			efa_complete_copy(wq, &cqe, &wc[polled++]);
		if (kfifo_is_empty(&wq->parked))
			list_del_init(&wq->parked_node);
	}
	return polled;
}

/* Return: a queue's key, if the entry that starts with @head reports a success of it. */
static inline u32 efa_success_key(u64 head)
{
	return FIELD_GET(EFA_CQE_HEAD_KEY, head) &
	       (EFA_KEY_STATUS | EFA_KEY_QUEUE | EFA_KEY_UNSOLICITED | EFA_KEY_QPN);
}

/* Return: whether it took @cqe, which it does only for a success of the recent queue. */
static __always_inline bool efa_take_recent(struct efa_cq *cq, struct efa_ring *ring,
					    const struct efa_cqe *cqe, struct ib_wc *wc)
{
	struct efa_wq *wq = cq->recent;
	struct efa_request *request;
	u64 head;
	u16 id;

	/* Load the phase before the rest of the entry. */
	dma_rmb();
	head = le64_to_cpu(READ_ONCE(*(const __le64 *)cqe));
	if (unlikely(efa_success_key(head) != cq->recent_key))
		return false;

	id = FIELD_GET(EFA_CQE_HEAD_ID, head);
	request = efa_wq_request(wq, id);
	if (unlikely(!efa_request_is_posted(request, id)))
		return false;

	ring->taken++;
	efa_complete(wq, request, id, EFA_IO_OK, cqe, wc);
	return true;
}

/* Return: whether the next entry of @ring was a completion to report. */
static noinline bool efa_take_any(struct efa_cq *cq, struct efa_ring *ring, struct ib_wc *wc)
{
	struct efa_cqe cqe;
	struct efa_wq *wq;

	wq = efa_ring_take(ring, &cqe) ? efa_cq_match(cq, &cqe) : NULL;
	if (!wq)
		return false;

	efa_complete_copy(wq, &cqe, wc);
	cq->recent = wq;
	cq->recent_key = wq->key;
	return true;
}

static inline int efa_poll_ring(struct efa_cq *cq, struct efa_ring *ring, int budget,
				struct ib_wc *wc)
{
	/* Stray entries use none of the budget, so bound them as well. */
	u32 limit = ring->depth;
	const struct efa_cqe *cqe;
	int polled = 0;

	while (efa_ring_peek(ring, &cqe) && polled < budget && limit--)
		if (efa_take_recent(cq, ring, cqe, &wc[polled]) ||
		    efa_take_any(cq, ring, &wc[polled]))
			polled++;
	return polled;
}

static noinline int efa_poll_all(struct efa_cq *cq, int budget, struct ib_wc *wc)
{
	int i, polled = 0;

	/* These are older than anything in the rings. */
	if (unlikely(!list_empty(&cq->parked)))
		polled = efa_poll_parked(cq, budget, wc);

	for (i = 0; i < cq->num_sub_cqs && polled < budget; i++) {
		polled += efa_poll_ring(cq, cq->turn, budget - polled, wc + polled);

		/* The turn passes on from one that used up the budget, if another could starve. */
		if (polled == budget && cq->num_queues == 1)
			break;
		if (++cq->turn == cq->sub_cqs + cq->num_sub_cqs)
			cq->turn = cq->sub_cqs;
	}
	return polled;
}

/* For a CQ with one ring and nothing parked, which mostly has successes of one queue. */
static noinline int efa_poll_recent(struct efa_cq *cq, int budget, struct ib_wc *wc)
{
	struct efa_ring ring = *cq->turn;
	const struct efa_cqe *cqe;
	int polled = 0;

	for (; polled < budget && efa_ring_peek(&ring, &cqe); polled++, wc++) {
		if (unlikely(!efa_take_recent(cq, &ring, cqe, wc))) {
			cq->turn->taken = ring.taken;
			return polled + efa_poll_all(cq, budget - polled, wc);
		}
	}
	cq->turn->taken = ring.taken;
	return polled;
}

int efa_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc)
{
	struct efa_cq *cq = to_efa_cq(ibcq);
	const struct efa_cqe *cqe;
	unsigned long flags;
	int polled;

	spin_lock_irqsave(&cq->lock, flags);
	if (budget == 1 && cq->num_queues == 1 && efa_ring_peek(cq->turn, &cqe) &&
	    efa_take_recent(cq, cq->turn, cqe, wc))
		polled = 1;
	else if (cq->num_sub_cqs == 1 && cq->recent_key != EFA_NO_KEY)
		polled = efa_poll_recent(cq, budget, wc);
	else
		polled = efa_poll_all(cq, budget, wc);

	/* A device that counts the room may take a CQ that is seldom armed for full. */
	cq->until_doorbell -= polled;
	if (unlikely(cq->until_doorbell < 0))
		efa_cq_ring_doorbell(cq, 0);
	spin_unlock_irqrestore(&cq->lock, flags);

	return polled;
}
