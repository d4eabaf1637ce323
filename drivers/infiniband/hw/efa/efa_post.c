// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends and receives, from any context.
 *
 * Each request takes a free id from its work queue, and is recorded under that id
 * until its completion is polled. A send is written straight to the ring in the
 * device's memory, and a receive to the ring in ours. A chain of requests shares
 * a doorbell, as far as the device allows. All of it is under the queue's lock.
 *
 * A request that the device finds invalid may fail the whole QP, so whatever
 * can be checked here is, and is refused with -EINVAL. The requests before it in
 * the chain stay posted. Once the QP has failed or the device has stopped, a
 * request is recorded but never reaches the device, and is flushed.
 */
#include "efa_objects.h"

/* Return: the id that the next request will have, or -ENOMEM. */
static inline int efa_wq_next_id(struct efa_wq *wq)
{
	/* Pairs with the release in efa_complete(). */
	if (unlikely(wq->posted - smp_load_acquire(&wq->completed) >= wq->max_wr))
		return -ENOMEM;
	return wq->free_ids[wq->posted & wq->mask];
}

static inline void efa_wq_commit(struct efa_wq *wq, u16 id, u64 wr_id,
				 enum ib_wc_opcode opcode, u32 length)
{
	struct efa_request *request = efa_wq_request(wq, id);

	request->wr_id = wr_id;
	request->opcode = opcode;
	request->length = length;
	/* A poller that sees the tag, in efa_request_is_posted(), sees the rest. */
	smp_store_release(&request->tag, id | EFA_REQ_POSTED);
	wq->posted++;
}

/*
 * Post to a queue that is not live. Nothing but the id and opcode is looked at,
 * as the requests of ib_drain_qp() have no more.
 */
static int efa_post_offline(struct efa_wq *wq, u64 wr_id, enum ib_wc_opcode opcode)
{
	int id;

	if (wq->state == EFA_WQ_IDLE)
		return -EINVAL;

	id = efa_wq_next_id(wq);
	if (id < 0)
		return id;
	efa_wq_commit(wq, id, wr_id, opcode, 0);

	if (wq->state == EFA_WQ_FLUSHED) {
		spin_lock(&wq->cq->lock);
		efa_wq_flush_request(wq, id);
		spin_unlock(&wq->cq->lock);
	}
	return 0;
}

static inline enum ib_wc_opcode efa_wc_opcode(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return IB_WC_RDMA_WRITE;
	case IB_WR_RDMA_READ:
		return IB_WC_RDMA_READ;
	case IB_WR_REG_MR:
		return IB_WC_REG_MR;
	case IB_WR_LOCAL_INV:
		return IB_WC_LOCAL_INV;
	default:
		return IB_WC_SEND;
	}
}

static inline bool efa_destination_valid(struct efa_qp *qp, struct ib_ah *ah, u32 qpn)
{
	return ah && ah->pd == qp->ibqp.pd && qpn <= U16_MAX;
}

static inline bool efa_set_destination(struct efa_qp *qp, struct efa_wqe *wqe,
				       struct ib_ah *ah, u32 qpn, u32 qkey)
{
	if (unlikely(!efa_destination_valid(qp, ah, qpn)))
		return false;

	wqe->ahn = cpu_to_le16(to_efa_ah(ah)->ahn);
	wqe->dest_qpn = cpu_to_le16(qpn);
	wqe->qkey = cpu_to_le32(qkey);
	return true;
}

static inline bool efa_set_segment(struct efa_segment *segment, const struct ib_sge *sge)
{
	segment->length = cpu_to_le32(sge->length);
	segment->lkey = cpu_to_le32(sge->lkey);
	segment->addr = cpu_to_le64(sge->addr);
	return FIELD_FIT(EFA_LKEY, sge->lkey);
}

static inline void efa_set_imm(struct efa_wqe *wqe, const struct ib_send_wr *wr)
{
	wqe->op |= EFA_WQE_IMM;
	wqe->imm = cpu_to_le32(be32_to_cpu(wr->ex.imm_data));
}

/* The builders below return the length of the local buffers, or -EINVAL. */

static s64 efa_build_inline(struct efa_qp *qp, struct efa_wqe *wqe, const struct ib_send_wr *wr)
{
	u32 length = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > qp->sq.max_inline - length)
			return -EINVAL;
		/* An inline request has kernel addresses, not DMA addresses. */
		memcpy(wqe->data + length, (void *)(uintptr_t)sge->addr, sge->length);
		length += sge->length;
	}

	wqe->op |= EFA_WQE_INLINE;
	wqe->count = cpu_to_le16(length);
	return length;
}

static inline s64 efa_build_gather(struct efa_qp *qp, struct efa_wqe *wqe,
				   const struct ib_send_wr *wr)
{
	unsigned int i, count = 0;
	u64 length = 0;

	if (unlikely((u32)wr->num_sge > qp->sq.wq.max_sge))
		return -EINVAL;

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		/* The device may check the key even of an empty segment. */
		if (unlikely(!sge->length))
			continue;
		if (unlikely(!efa_set_segment(&wqe->segments[count++], sge)))
			return -EINVAL;
		length += sge->length;
	}

	wqe->count = cpu_to_le16(count);
	return likely(length <= qp->limits->mtu) ? length : -EINVAL;
}

static inline s64 efa_build_send(struct efa_qp *qp, struct efa_wqe *wqe,
				 const struct ib_send_wr *wr)
{
	bool valid;

	if (likely(qp->ibqp.qp_type == EFA_QPT_SRD))
		valid = efa_set_destination(qp, wqe, srd_wr(wr)->ah, srd_wr(wr)->remote_qpn,
					    srd_wr(wr)->remote_qkey);
	else
		valid = efa_set_destination(qp, wqe, ud_wr(wr)->ah, ud_wr(wr)->remote_qpn,
					    ud_wr(wr)->remote_qkey);
	if (unlikely(!valid))
		return -EINVAL;

	wqe->op |= FIELD_PREP(EFA_WQE_OPCODE, EFA_OP_SEND);
	if (wr->opcode == IB_WR_SEND_WITH_IMM)
		efa_set_imm(wqe, wr);

	if (wr->send_flags & IB_SEND_INLINE)
		return efa_build_inline(qp, wqe, wr);
	return efa_build_gather(qp, wqe, wr);
}

static s64 efa_build_rdma(struct efa_qp *qp, struct efa_wqe *wqe, const struct ib_send_wr *wr)
{
	const struct ib_srd_rdma_wr *rdma = srd_rdma_wr(wr);
	bool read = wr->opcode == IB_WR_RDMA_READ;
	u32 length;

	if (!(qp->limits->caps & (read ? EFA_CAP_RDMA_READ : EFA_CAP_RDMA_WRITE)) ||
	    wr->num_sge != 1)
		return -EINVAL;

	/* The device may take a length of 0 for a local error. */
	length = wr->sg_list->length;
	if (!length || length > qp->limits->max_rdma_size ||
	    !efa_set_segment(&wqe->rdma.local, wr->sg_list) ||
	    !efa_set_destination(qp, wqe, rdma->wr.ah, rdma->wr.remote_qpn, rdma->wr.remote_qkey))
		return -EINVAL;

	wqe->op |= FIELD_PREP(EFA_WQE_OPCODE, read ? EFA_OP_RDMA_READ : EFA_OP_RDMA_WRITE);
	if (wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		efa_set_imm(wqe, wr);
	wqe->count = cpu_to_le16(1);
	wqe->rdma.length = cpu_to_le32(length);
	wqe->rdma.rkey = cpu_to_le32(rdma->rkey);
	wqe->rdma.addr = cpu_to_le64(rdma->remote_addr);
	return length;
}

/* For efa_dereg_mr(), which has to wait for this request. */
static void efa_note_mr(struct efa_qp *qp, const struct efa_wqe *wqe, u32 key)
{
	efa_wq_request(&qp->sq.wq, le16_to_cpu(wqe->id))->mr_key = key;
}

/* The key is the MR's, not the request's: see efa_inc_fast_reg_key_gen(). */
static s64 efa_build_reg(struct efa_qp *qp, struct efa_wqe *wqe, const struct ib_reg_wr *wr)
{
	u32 access = wr->access & ~IB_ACCESS_OPTIONAL;
	struct efa_mr *mr = to_efa_mr(wr->mr);
	const struct ib_mr *ibmr = wr->mr;
	unsigned int page_shift;
	bool one_page;
	u64 span;

	if (ibmr->pd != qp->ibqp.pd || !mr->num_pages ||
	    (access & ~efa_supported_access(qp->limits)) ||
	    !efa_same_mr(ibmr->lkey, mr->device_lkey))
		return -EINVAL;

	/*
	 * The consumer may have changed the address, from which the device
	 * works out how much of the list to read.
	 */
	page_shift = ilog2(ibmr->page_size);
	span = ((u64)mr->num_pages << page_shift) - (ibmr->iova & (ibmr->page_size - 1));
	if (!ibmr->length || ibmr->length > span || ibmr->iova + ibmr->length - 1 < ibmr->iova)
		return -EINVAL;

	one_page = mr->num_pages == 1;
	wqe->op |= FIELD_PREP(EFA_WQE_OPCODE, EFA_OP_FAST_REG);
	wqe->reg.lkey = cpu_to_le32(ibmr->lkey);
	/* The device numbers the three rights as the verbs do. */
	wqe->reg.access = access;
	wqe->reg.mode = FIELD_PREP(EFA_REG_PAGE_SHIFT, page_shift) |
			FIELD_PREP(EFA_REG_LIST_MODE, one_page ? EFA_LIST_INLINE : EFA_LIST_DIRECT);
	wqe->reg.iova = cpu_to_le64(ibmr->iova);
	wqe->reg.length = cpu_to_le64(ibmr->length);
	wqe->reg.pages = one_page ? mr->pages[0] : cpu_to_le64(mr->pages_dma);

	mr->device_lkey = ibmr->lkey;
	mr->reg_qp = qp;
	efa_note_mr(qp, wqe, ibmr->lkey);
	return 0;
}

static s64 efa_build_invalidate(struct efa_qp *qp, struct efa_wqe *wqe, const struct ib_send_wr *wr)
{
	/* Consumers name an MR by its rkey, and the device by its lkey. They are equal. */
	if (!FIELD_FIT(EFA_LKEY, wr->ex.invalidate_rkey))
		return -EINVAL;

	wqe->op |= FIELD_PREP(EFA_WQE_OPCODE, EFA_OP_FAST_INV);
	wqe->invalidate_lkey = cpu_to_le32(wr->ex.invalidate_rkey);
	efa_note_mr(qp, wqe, wr->ex.invalidate_rkey);
	return 0;
}

static inline s64 efa_build_wqe(struct efa_qp *qp, struct efa_wqe *wqe,
				const struct ib_send_wr *wr)
{
	u32 flags = wr->send_flags | qp->sq.implied_flags;

	/* The device has no unsignaled, fenced or solicited requests. */
	if (unlikely((flags & ~IB_SEND_INLINE) != IB_SEND_SIGNALED))
		return -EINVAL;

	if (likely(wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM))
		return efa_build_send(qp, wqe, wr);

	if (qp->ibqp.qp_type != EFA_QPT_SRD || (flags & IB_SEND_INLINE))
		return -EINVAL;

	switch (wr->opcode) {
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return efa_build_rdma(qp, wqe, wr);
	case IB_WR_REG_MR:
		return efa_build_reg(qp, wqe, reg_wr(wr));
	case IB_WR_LOCAL_INV:
		return efa_build_invalidate(qp, wqe, wr);
	default:
		return -EINVAL;
	}
}

static inline u8 efa_wqe_ctl(const struct efa_sq *sq)
{
	/* Unlike on the rings that the device fills, the first lap has phase 0. */
	return EFA_WQE_FIRST | EFA_WQE_LAST | EFA_WQE_SIGNALED |
	       FIELD_PREP(EFA_WQE_PHASE, !!(sq->wq.posted & sq->depth));
}

static inline void __iomem *efa_sq_slot(const struct efa_sq *sq)
{
	return &sq->ring[sq->wq.posted & (sq->depth - 1)];
}

/* A member of struct efa_wqe, in its place in a 64-bit word. */
#define EFA_WQE_BITS(member, value) \
	((u64)(value) << offsetof(struct efa_wqe, member) % sizeof(u64) * BITS_PER_BYTE)

/*
 * The common request, an SRD send from one buffer, goes from registers straight
 * to the device. Return: false, with nothing done, for any other or a bad one.
 */
static __always_inline bool efa_sq_push_plain(struct efa_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_srd_wr *srd = srd_wr(wr);
	struct efa_sq *sq = &qp->sq;
	struct ib_sge sge;
	u64 __iomem *words;
	int id;

	if (unlikely(wr->opcode != IB_WR_SEND || wr->num_sge != 1 ||
		     (wr->send_flags | sq->implied_flags) != IB_SEND_SIGNALED ||
		     sq->wq.state != EFA_WQ_LIVE))
		return false;

	sge = *wr->sg_list;
	if (unlikely(sge.length - 1 >= sq->max_plain || !FIELD_FIT(EFA_LKEY, sge.lkey) ||
		     !efa_destination_valid(qp, srd->ah, srd->remote_qpn)))
		return false;

	id = efa_wq_next_id(&sq->wq);
	if (unlikely(id < 0))
		return false;

	words = efa_sq_slot(sq);
	writeq_relaxed(EFA_WQE_BITS(id, id) | EFA_WQE_BITS(ctl, efa_wqe_ctl(sq)) |
		       EFA_WQE_BITS(op, EFA_WQE_HEADER | FIELD_PREP(EFA_WQE_OPCODE, EFA_OP_SEND)) |
		       EFA_WQE_BITS(dest_qpn, srd->remote_qpn) | EFA_WQE_BITS(count, 1), words);
	writeq_relaxed(EFA_WQE_BITS(ahn, to_efa_ah(srd->ah)->ahn), words + 1);
	writeq_relaxed(EFA_WQE_BITS(qkey, srd->remote_qkey), words + 2);
	writeq_relaxed(0, words + 3);
	writeq_relaxed(EFA_WQE_BITS(segments[0].length, sge.length) |
		       EFA_WQE_BITS(segments[0].lkey, sge.lkey), words + 4);
	writeq_relaxed(sge.addr, words + 5);
	writeq_relaxed(0, words + 6);
	writeq_relaxed(0, words + 7);
	efa_wq_commit(&sq->wq, id, wr->wr_id, IB_WC_SEND, sge.length);
	return true;
}

static __always_inline void efa_sq_write(struct efa_sq *sq, const __le64 *wqe)
{
	u64 __iomem *words = efa_sq_slot(sq);
	int i;

#pragma GCC unroll 8
	for (i = 0; i < sizeof(struct efa_wqe) / sizeof(*wqe); i++)
		writeq_relaxed(le64_to_cpu(wqe[i]), words + i);
}

static inline int efa_sq_push(struct efa_qp *qp, const struct ib_send_wr *wr)
{
	struct efa_sq *sq = &qp->sq;
	struct efa_wqe wqe = {};
	s64 length;
	int id;

	id = efa_wq_next_id(&sq->wq);
	if (unlikely(id < 0))
		return id;

	wqe.id = cpu_to_le16(id);
	wqe.op = EFA_WQE_HEADER;
	wqe.ctl = efa_wqe_ctl(sq);
	length = efa_build_wqe(qp, &wqe, wr);
	if (unlikely(length < 0))
		return length;

	efa_sq_write(sq, (const __le64 *)&wqe);
	efa_wq_commit(&sq->wq, id, wr->wr_id, efa_wc_opcode(wr->opcode), length);
	return 0;
}

static inline void efa_sq_ring_doorbell(struct efa_sq *sq)
{
	/* Drain the write-combining buffers: the entries precede their doorbell. */
	wmb();
	writel_relaxed((u16)sq->wq.posted, sq->wq.doorbell);
	/* The next batch's entries, from any CPU, must not overtake it. */
	wmb();
}

static noinline int efa_sq_post_chain(struct efa_qp *qp, const struct ib_send_wr *wr,
				      const struct ib_send_wr **bad_wr)
{
	struct efa_sq *sq = &qp->sq;
	u32 batch = 0;
	int err = 0;

	for (; wr; wr = wr->next) {
		if (efa_sq_push_plain(qp, wr)) {
			batch++;
		} else if (likely(sq->wq.state == EFA_WQ_LIVE)) {
			err = efa_sq_push(qp, wr);
			batch += !err;
		} else {
			err = efa_post_offline(&sq->wq, wr->wr_id, efa_wc_opcode(wr->opcode));
		}
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		if (batch == sq->max_batch) {
			efa_sq_ring_doorbell(sq);
			batch = 0;
		}
	}
	if (batch)
		efa_sq_ring_doorbell(sq);
	return err;
}

int efa_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr)
{
	struct efa_qp *qp = to_efa_qp(ibqp);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->sq.wq.lock, flags);
	if (likely(wr && !wr->next && efa_sq_push_plain(qp, wr)))
		efa_sq_ring_doorbell(&qp->sq);
	else
		err = efa_sq_post_chain(qp, wr, bad_wr);
	spin_unlock_irqrestore(&qp->sq.wq.lock, flags);

	return err;
}

static __always_inline int efa_rq_push(struct efa_rq *rq, const struct ib_recv_wr *wr, u32 count)
{
	u32 i, capacity = 0;
	int id;

	if (unlikely(!count || count > rq->wq.max_sge))
		return -EINVAL;

	id = efa_wq_next_id(&rq->wq);
	if (unlikely(id < 0))
		return id;

	for (i = 0; i < count; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];
		/* No message is longer than this. */
		u16 length = min_t(u32, sge->length, U16_MAX);

		if (unlikely(!FIELD_FIT(EFA_LKEY, sge->lkey)))
			return -EINVAL;

		rq->ring[(rq->produced + i) & (rq->depth - 1)] = (struct efa_recv_desc) {
			.addr = cpu_to_le64(sge->addr),
			.id = cpu_to_le16(i ? 0 : id),
			.length = cpu_to_le16(length),
			.key = cpu_to_le32(sge->lkey | (i ? 0 : EFA_RECV_FIRST) |
					   (i == count - 1 ? EFA_RECV_LAST : 0)),
		};
		capacity += length;
	}

	rq->produced += count;
	efa_wq_commit(&rq->wq, id, wr->wr_id, IB_WC_RECV, capacity);
	return 0;
}

int efa_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr)
{
	struct efa_rq *rq = &to_efa_qp(ibqp)->rq;
	unsigned long flags;
	u32 announced;
	int err = 0;

	spin_lock_irqsave(&rq->wq.lock, flags);
	announced = rq->produced;
	for (; wr; wr = wr->next) {
		if (unlikely(rq->wq.state != EFA_WQ_LIVE))
			err = efa_post_offline(&rq->wq, wr->wr_id, IB_WC_RECV);
		else if (likely(wr->num_sge == 1))
			err = efa_rq_push(rq, wr, 1);
		else
			err = efa_rq_push(rq, wr, wr->num_sge);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	/* writel() orders the stores to the descriptors before its own. */
	if (rq->produced != announced)
		writel((u16)rq->produced, rq->wq.doorbell);
	spin_unlock_irqrestore(&rq->wq.lock, flags);

	return err;
}
