// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The parser of what applications put in their rings.
 *
 * It gives the rest of the connection only requests that post.c could have made, less
 * those that name memory with no key. A send that makes no sense gets an error as its
 * status, and fails its queue pair in its turn. Such a receive gets no buffer.
 */

#include "internal.h"

#define EFA_RC_WR_FLAGS		(EFA_RC_WR_FENCE | EFA_RC_WR_SIGNALED | EFA_RC_WR_SOLICITED | \
				 EFA_RC_WR_INLINE)
#define EFA_RC_FLUSH_FLAGS	(EFA_RC_FLUSH_GLOBAL | EFA_RC_FLUSH_PERSISTENT | \
				 EFA_RC_FLUSH_WHOLE_MR)

static_assert(sizeof(struct efa_rc_ring_header) == 256);
static_assert(sizeof(struct efa_rc_send_entry) == 48);
static_assert(sizeof(struct efa_rc_recv_entry) == 16);
static_assert(sizeof(struct efa_rc_cq_entry) == 32);
static_assert(sizeof(struct ib_sge) == 16);

static inline bool efa_rc_parse_sges(struct efa_rc_wqe *wqe, const struct ib_sge *shared, u32 count,
				     u32 max_sge)
{
	u64 length = 0;
	u32 i;

	if (count > max_sge)
		return false;

	for (i = 0; i < count; i++) {
		u32 lkey = READ_ONCE(shared[i].lkey);

		wqe->sge[i].addr = READ_ONCE(shared[i].addr);
		wqe->sge[i].length = READ_ONCE(shared[i].length);
		/* That one would make the address a kernel pointer. No key is 0. */
		wqe->sge[i].lkey = lkey == EFA_RC_DMA_LKEY ? 0 : lkey;
		length += wqe->sge[i].length;
	}
	if (length > EFA_RC_MAX_MESSAGE)
		return false;

	wqe->num_sge = count;
	wqe->length = length;
	return true;
}

static void efa_rc_set_inline(struct efa_rc_wqe *wqe, const void *data, u32 len)
{
	memcpy(efa_rc_wqe_inline(wqe), data, len);
	wqe->sge[0] = (struct ib_sge) { (uintptr_t)efa_rc_wqe_inline(wqe), len, EFA_RC_DMA_LKEY };
	wqe->num_sge = 1;
	wqe->length = len;
	/* It is relayed, whatever the threshold. */
	wqe->planned = len;
}

static inline bool efa_rc_parse_buffer(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
				       const struct efa_rc_send_entry *entry, const void *data,
				       enum ib_wc_opcode opcode)
{
	wqe->opcode = opcode;
	if (!(entry->flags & EFA_RC_WR_INLINE))
		return efa_rc_parse_sges(wqe, data, entry->count, conn->sq.queue.max_sge);
	if ((opcode != IB_WC_SEND && opcode != IB_WC_RDMA_WRITE) ||
	    entry->count > conn->sq.max_inline)
		return false;

	efa_rc_set_inline(wqe, data, entry->count);
	return true;
}

static void efa_rc_set_operands(struct efa_rc_wqe *wqe, const struct efa_rc_send_entry *entry)
{
	struct efa_rc_operands *operands = efa_rc_wqe_inline(wqe);

	*operands = (struct efa_rc_operands) { entry->operand, entry->compare };
	wqe->access = entry->access;
}

static bool efa_rc_parse_atomic(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
				const struct efa_rc_send_entry *entry, const void *data,
				enum ib_wc_opcode opcode)
{
	if (entry->count != 1 || !efa_rc_parse_buffer(conn, wqe, entry, data, opcode))
		return false;

	efa_rc_set_operands(wqe, entry);
	return wqe->length == sizeof(u64);
}

/* @entry is our copy, and @data is still in the ring. */
static bool efa_rc_parse_operation(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
				   const struct efa_rc_send_entry *entry, const void *data)
{
	switch (entry->opcode) {
	case EFA_RC_WR_SEND_INV:
		wqe->flags |= EFA_RC_WQE_INVALIDATE;
		return efa_rc_parse_buffer(conn, wqe, entry, data, IB_WC_SEND);
	case EFA_RC_WR_SEND_IMM:
		wqe->flags |= EFA_RC_WQE_IMMEDIATE;
		fallthrough;
	case EFA_RC_WR_SEND:
		return efa_rc_parse_buffer(conn, wqe, entry, data, IB_WC_SEND);
	case EFA_RC_WR_WRITE_IMM:
		wqe->flags |= EFA_RC_WQE_IMMEDIATE;
		fallthrough;
	case EFA_RC_WR_WRITE:
		return efa_rc_parse_buffer(conn, wqe, entry, data, IB_WC_RDMA_WRITE);
	case EFA_RC_WR_READ:
		return efa_rc_parse_buffer(conn, wqe, entry, data, IB_WC_RDMA_READ);
	case EFA_RC_WR_COMPARE_SWAP:
		return efa_rc_parse_atomic(conn, wqe, entry, data, IB_WC_COMP_SWAP);
	case EFA_RC_WR_FETCH_ADD:
		return efa_rc_parse_atomic(conn, wqe, entry, data, IB_WC_FETCH_ADD);
	case EFA_RC_WR_ATOMIC_WRITE:
		/* Any WRITE of an aligned word is one store. */
		wqe->opcode = IB_WC_RDMA_WRITE;
		wqe->flags |= EFA_RC_WQE_ATOMIC_WRITE;
		efa_rc_set_inline(wqe, &entry->operand, sizeof(entry->operand));
		return IS_ALIGNED(entry->addr, sizeof(entry->operand));
	case EFA_RC_WR_FLUSH:
		wqe->opcode = IB_WC_RDMA_WRITE;
		wqe->flags |= EFA_RC_WQE_FLUSH;
		efa_rc_set_operands(wqe, entry);
		return !(entry->access & ~EFA_RC_FLUSH_FLAGS) &&
		       (entry->access & ~EFA_RC_FLUSH_WHOLE_MR);
	case EFA_RC_WR_BIND:
		wqe->opcode = IB_WC_BIND_MW;
		wqe->mr_key = entry->mr_key;
		efa_rc_set_operands(wqe, entry);
		return true;
	case EFA_RC_WR_LOCAL_INV:
		wqe->opcode = IB_WC_LOCAL_INV;
		return true;
	default:
		return false;
	}
}

/* @wqe is as efa_rc_wqe_get() leaves it. */
void efa_rc_parse_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
		       const struct efa_rc_send_entry *shared)
{
	struct efa_rc_send_entry entry = *shared;

	/* Or the compiler could take a field from the ring again, after it has been checked. */
	barrier_data(&entry);

	wqe->wr_id = entry.wr_id;
	wqe->addr = entry.addr;
	wqe->key = entry.key;
	wqe->imm = entry.imm;
	if ((entry.flags & EFA_RC_WR_SIGNALED) || conn->sq.signal_all)
		wqe->flags |= EFA_RC_WQE_SIGNALED;
	if (entry.flags & EFA_RC_WR_FENCE)
		wqe->flags |= EFA_RC_WQE_FENCED;
	if (entry.flags & EFA_RC_WR_SOLICITED)
		wqe->flags |= EFA_RC_WQE_SOLICITED;

	if ((entry.flags & ~EFA_RC_WR_FLAGS) ||
	    !efa_rc_parse_operation(conn, wqe, &entry, shared + 1))
		wqe->status = IB_WC_LOC_QP_OP_ERR;
}

void efa_rc_parse_receive(struct efa_rc_wqe *wqe, const struct efa_rc_recv_entry *shared)
{
	wqe->wr_id = READ_ONCE(shared->wr_id);
	wqe->opcode = IB_WC_RECV;
	wqe->flags = EFA_RC_WQE_SIGNALED;
	efa_rc_parse_sges(wqe, (const void *)(shared + 1), READ_ONCE(shared->count),
			  wqe->queue->max_sge);
}
