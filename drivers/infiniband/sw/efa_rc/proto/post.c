// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checking work requests, and copying them off the consumer's stack.
 *
 * Consumers post in any context, so a post needs only its queue's lock, and puts
 * its requests in the queue's inbox. The connection takes them from there. Whatever
 * is wrong with a request in itself fails the post, and the requests before it stand.
 * Keys are checked later, when they are used, and a bad one fails the connection.
 */

#include "integrity.h"
#include "internal.h"
#include "quirks.h"

#define EFA_RC_MR_ACCESS	(IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS)

static inline int efa_rc_copy_sges(struct efa_rc_wqe *wqe, const struct ib_sge *sge, int count)
{
	u32 keyed = 0;
	u64 length = 0;
	int i;

	if ((u32)count > wqe->queue->max_sge)
		return -EINVAL;

	for (i = 0; i < count; i++) {
		wqe->sge[i] = sge[i];
		length += sge[i].length;
		keyed |= sge[i].lkey ^ EFA_RC_DMA_LKEY;
	}
	if (length > EFA_RC_MAX_MESSAGE)
		return -EINVAL;

	if (keyed)
		wqe->flags |= EFA_RC_WQE_USES_MR;
	wqe->num_sge = count;
	wqe->length = length;
	return 0;
}

/* Inline SGEs hold the CPU's addresses, and no key. */
static int efa_rc_copy_inline(struct efa_rc_wqe *wqe, const struct ib_sge *sge, int count, u32 room)
{
	void *data = efa_rc_wqe_inline(wqe);

	if (count < 0 || count > wqe->queue->max_sge)
		return -EINVAL;

	for (; count--; sge++) {
		if (sge->length > room - wqe->length)
			return -EINVAL;
		memcpy(data + wqe->length, ib_virt_dma_to_ptr(sge->addr), sge->length);
		wqe->length += sge->length;
	}

	wqe->sge[0] = (struct ib_sge) { (uintptr_t)data, wqe->length, EFA_RC_DMA_LKEY };
	wqe->num_sge = 1;
	return 0;
}

static inline int efa_rc_copy_buffer(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
				     const struct ib_send_wr *wr, enum ib_wc_opcode opcode)
{
	wqe->opcode = opcode;
	if (!(wr->send_flags & IB_SEND_INLINE))
		return efa_rc_copy_sges(wqe, wr->sg_list, wr->num_sge);
	if (opcode != IB_WC_SEND && opcode != IB_WC_RDMA_WRITE)
		return -EINVAL;
	return efa_rc_copy_inline(wqe, wr->sg_list, wr->num_sge, conn->sq.max_inline);
}

static int efa_rc_copy_rdma(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			    const struct ib_send_wr *wr, enum ib_wc_opcode opcode)
{
	wqe->key = rdma_wr(wr)->rkey;
	wqe->addr = rdma_wr(wr)->remote_addr;
	return efa_rc_copy_buffer(conn, wqe, wr, opcode);
}

/* The alignment of the address is the owner's to judge. */
static int efa_rc_copy_atomic(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			      const struct ib_atomic_wr *wr)
{
	struct efa_rc_operands *operands = efa_rc_wqe_inline(wqe);

	if (wr->wr.num_sge != 1 || wr->wr.sg_list->length != sizeof(u64))
		return -EINVAL;

	wqe->key = wr->rkey;
	wqe->addr = wr->remote_addr;
	if (wr->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		*operands = (struct efa_rc_operands) { .operand = wr->compare_add };
		return efa_rc_copy_buffer(conn, wqe, &wr->wr, IB_WC_FETCH_ADD);
	}

	*operands = (struct efa_rc_operands) { .operand = wr->swap, .compare = wr->compare_add };
	return efa_rc_copy_buffer(conn, wqe, &wr->wr, IB_WC_COMP_SWAP);
}

static bool efa_rc_used_locally(const struct ib_send_wr *wr, u32 key)
{
	for (; wr; wr = wr->next)
		if (efa_rc_wr_uses_key(wr, key))
			return true;
	return false;
}

static int efa_rc_copy_reg(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			   const struct ib_reg_wr *wr)
{
	enum ib_mr_type type = wr->wr.opcode == IB_WR_REG_MR ? IB_MR_TYPE_MEM_REG :
							       IB_MR_TYPE_INTEGRITY;

	if (!wr->mr || efa_rc_key_index(wr->key) != efa_rc_key_index(wr->mr->lkey) ||
	    wr->mr->type != type)
		return -EINVAL;

	wqe->opcode = IB_WC_REG_MR;
	wqe->key = wr->key;
	wqe->access = wr->access & EFA_RC_MR_ACCESS;
	if (efa_rc_quirk_is_rdma_rw_sink(wr))
		wqe->access &= ~EFA_RC_REMOTE_ACCESS;
	/* NFS rewrites the iova after it maps the pages. */
	wqe->addr = wr->access & IB_ZERO_BASED ? 0 : wr->mr->iova;
	if (wr->mr->length < conn->policy.threshold || efa_rc_used_locally(wr->wr.next, wr->key))
		wqe->flags |= EFA_RC_WQE_LOCAL_ONLY;
	else
		wqe->registered = min_t(u64, wr->mr->length, U32_MAX);
	return 0;
}

static int efa_rc_copy_integrity_reg(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
				     const struct ib_reg_wr *wr)
{
	if (!conn->sq.queue.ibqp->integrity_en)
		return -EINVAL;

	wqe->flags |= EFA_RC_WQE_LOCAL_ONLY;
	return efa_rc_copy_reg(conn, wqe, wr) ?: efa_rc_pi_stage_attrs(to_efa_rc_mr(wr->mr));
}

/* Read only the fields that the opcode defines: the rest are uninitialised. */
static int efa_rc_copy_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			    const struct ib_send_wr *wr)
{
	if ((wr->send_flags & IB_SEND_SIGNALED) || conn->sq.signal_all)
		wqe->flags |= EFA_RC_WQE_SIGNALED;
	if (wr->send_flags & IB_SEND_FENCE)
		wqe->flags |= EFA_RC_WQE_FENCED;
	if (wr->send_flags & IB_SEND_SOLICITED)
		wqe->flags |= EFA_RC_WQE_SOLICITED;
	if (wr->opcode == IB_WR_SEND_WITH_IMM || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM) {
		wqe->flags |= EFA_RC_WQE_IMMEDIATE;
		wqe->imm = wr->ex.imm_data;
	}

	switch (wr->opcode) {
	case IB_WR_SEND_WITH_INV:
		wqe->flags |= EFA_RC_WQE_INVALIDATE;
		wqe->key = wr->ex.invalidate_rkey;
		fallthrough;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		return efa_rc_copy_buffer(conn, wqe, wr, IB_WC_SEND);
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return efa_rc_copy_rdma(conn, wqe, wr, IB_WC_RDMA_WRITE);
	case IB_WR_RDMA_READ_WITH_INV:
		if (wr->num_sge != 1)
			return -EINVAL;
		wqe->flags |= EFA_RC_WQE_INVALIDATE;
		fallthrough;
	case IB_WR_RDMA_READ:
		return efa_rc_copy_rdma(conn, wqe, wr, IB_WC_RDMA_READ);
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return efa_rc_copy_atomic(conn, wqe, atomic_wr(wr));
	case IB_WR_REG_MR:
		return efa_rc_copy_reg(conn, wqe, reg_wr(wr));
	case IB_WR_REG_MR_INTEGRITY:
		return efa_rc_copy_integrity_reg(conn, wqe, reg_wr(wr));
	case IB_WR_LOCAL_INV:
		wqe->opcode = IB_WC_LOCAL_INV;
		wqe->key = wr->ex.invalidate_rkey;
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static int efa_rc_queue_send(struct efa_rc_conn *conn, const struct ib_send_wr *wr,
			     const struct ib_send_wr *previous)
{
	struct efa_rc_wqe *wqe;
	int err;

	if (READ_ONCE(conn->state) == EFA_RC_CONN_IDLE)
		return -EINVAL;

	wqe = efa_rc_wqe_get(&conn->sq.queue);
	if (!wqe)
		return -ENOMEM;

	wqe->wr_id = wr->wr_id;
	err = efa_rc_copy_send(conn, wqe, wr);
	if (err) {
		efa_rc_wqe_put(wqe);
		return err;
	}

	if (unlikely(previous && previous->opcode == IB_WR_REG_MR_INTEGRITY) &&
	    efa_rc_quirk_omits_tuples(wqe, reg_wr(previous))) {
		wqe->length = efa_rc_pi_wire_length(reg_wr(previous)->mr->sig_attrs, wqe->length);
		wqe->sge[0].length = wqe->length;
	}
	trace_efa_rc_post(wqe);
	list_add_tail(&wqe->node, &conn->sq.queue.inbox);
	return 0;
}

static __always_inline void efa_rc_take_inbox(struct efa_rc_conn *conn)
{
	struct efa_rc_queue *queue = &conn->sq.queue;
	struct efa_rc_wqe *wqe;

	list_for_each_entry(wqe, &queue->inbox, node) {
		conn->sq.unfinished++;
		conn->batch.unanswered += efa_rc_wqe_is_message(wqe);
		conn->batch.bytes += wqe->opcode == IB_WC_REG_MR ? wqe->registered : wqe->length;
		if (wqe->flags & EFA_RC_WQE_SIGNALED) {
			wqe->flags |= efa_rc_urgency(conn, wqe);
			conn->sq.awaited += !!(wqe->flags & EFA_RC_WQE_AWAITED);
		}
	}
	list_splice_tail_init(&queue->inbox, &conn->sq.posted);
}

/* Move the inbox's requests to the first stage. */
void efa_rc_conn_take_sends(struct efa_rc_conn *conn)
{
	guard(spinlock_irqsave)(&conn->sq.queue.lock);
	efa_rc_take_inbox(conn);
}

/*
 * Nothing starts before the next turn, which so sees a chain whole. If the caller has the
 * connection @locked, this also does what efa_rc_conn_take_sends() would.
 */
int efa_rc_conn_post_send(struct efa_rc_conn *conn, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr, bool locked)
{
	const struct ib_send_wr *previous = NULL;
	int err = 0;

	guard(spinlock_irqsave)(&conn->sq.queue.lock);

	for (; wr; previous = wr, wr = wr->next) {
		err = efa_rc_queue_send(conn, wr, previous);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
	}
	if (locked)
		efa_rc_take_inbox(conn);
	return err;
}

static int efa_rc_queue_recv(struct efa_rc_queue *queue, const struct ib_recv_wr *wr)
{
	struct efa_rc_wqe *wqe = efa_rc_wqe_get(queue);
	int err;

	if (!wqe)
		return -ENOMEM;

	wqe->wr_id = wr->wr_id;
	wqe->opcode = IB_WC_RECV;
	wqe->flags = EFA_RC_WQE_SIGNALED;
	err = efa_rc_copy_sges(wqe, wr->sg_list, wr->num_sge);
	if (err) {
		efa_rc_wqe_put(wqe);
		return err;
	}

	trace_efa_rc_post(wqe);
	list_add_tail(&wqe->node, &queue->inbox);
	queue->nr_posted++;
	return 0;
}

/*
 * Afterwards a turn is due to its connection if efa_rc_conn_wants_receives(), or
 * to each efa_rc_srq_next_waiter() of a shared queue.
 */
int efa_rc_queue_post_recv(struct efa_rc_queue *queue, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	guard(spinlock_irqsave)(&queue->lock);

	for (; wr; wr = wr->next) {
		/* A connection that takes from a shared queue has none of its own. */
		int err = queue->home == queue ? efa_rc_queue_recv(queue, wr) : -EINVAL;

		if (err) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}
