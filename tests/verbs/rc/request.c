// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work requests, and what their completions must say. */

#include "verbs.h"

struct ib_sge rc_sge(struct rc_buffer *buffer, size_t offset, size_t length)
{
	return (struct ib_sge) { buffer->address + offset, length, buffer->lkey };
}

void rc_build_op(struct rc_request *request, const struct rc_op *op)
{
	struct ib_send_wr *wr = &request->wr;

	/* Consumers leave what the opcode does not define uninitialised. */
	memset(request, RC_POISON, sizeof(*request));
	wr->next = NULL;
	wr->wr_id = op->id;
	wr->opcode = op->opcode;
	wr->send_flags = op->flags | (op->unsignalled ? 0 : IB_SEND_SIGNALED);
	wr->num_sge = !!op->local;
	wr->sg_list = op->local ? &request->sge : NULL;
	if (op->local)
		request->sge = rc_sge(op->local, op->offset, op->length);
	if (op->flags & IB_SEND_INLINE)
		request->sge = (struct ib_sge) { (uintptr_t)op->local->bytes + op->offset,
						 op->length };

	switch (op->opcode) {
	case IB_WR_SEND_WITH_IMM:
		wr->ex.imm_data = cpu_to_be32(op->immediate);
		break;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		wr->ex.invalidate_rkey = op->invalidate;
		break;
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ_WITH_INV:
		if (op->opcode == IB_WR_RDMA_READ_WITH_INV)
			wr->ex.invalidate_rkey = op->local->lkey;
		else
			wr->ex.imm_data = cpu_to_be32(op->immediate);
		fallthrough;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_READ:
		request->rdma.remote_addr = op->remote.address + op->remote_offset;
		request->rdma.rkey = op->remote.key;
		break;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		request->atomic.remote_addr = op->remote.address + op->remote_offset;
		request->atomic.rkey = op->remote.key;
		request->atomic.compare_add = op->compare_add;
		request->atomic.swap = op->swap;
		break;
	case IB_WR_REG_MR:
	case IB_WR_REG_MR_INTEGRITY:
		request->reg.mr = op->mr;
		request->reg.key = op->mr->rkey;
		request->reg.access = op->access;
		break;
	default:
		break;
	}
}

/* The requests are overwritten afterwards: the device must have copied them. */
void rc_post_chain(struct rc_conn *conn, struct rc_request *requests, unsigned int count)
{
	const struct ib_send_wr *bad;

	for (int i = 1; i < count; i++)
		requests[i - 1].wr.next = &requests[i].wr;
	rc_ok(ib_post_send(conn->qp, &requests->wr, &bad));
	memzero_explicit(requests, count * sizeof(*requests));
}

void rc_post_op(struct rc_conn *conn, const struct rc_op *op)
{
	struct rc_request request;

	rc_build_op(&request, op);
	rc_post_chain(conn, &request, 1);
}

void rc_do_op(struct rc_conn *conn, const struct rc_op *op)
{
	rc_post_op(conn, op);
	rc_expect_done(conn, op);
}

void rc_receive(struct rc_conn *conn, u64 id, struct rc_buffer *buffer, size_t offset,
		size_t length)
{
	struct ib_sge sge = buffer ? rc_sge(buffer, offset, length) : (struct ib_sge) {};
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = !!buffer };

	rc_ok(ib_post_recv(conn->qp, &wr, NULL));
}

struct ib_wc rc_next(struct ib_cq *cq)
{
	struct ib_wc wc;

	memset(&wc, RC_POISON, sizeof(wc));
	rc_await(ib_poll_cq(cq, 1, &wc) == 1);
	return wc;
}

static struct ib_wc rc_expect(struct rc_conn *conn, struct ib_cq *cq, u64 id,
			      enum ib_wc_status status)
{
	const char *kind = cq == conn->send_cq ? "request" : "receive";
	unsigned long deadline = rc_deadline();
	struct ib_wc wc;

	memset(&wc, RC_POISON, sizeof(wc));
	while (ib_poll_cq(cq, 1, &wc) != 1)
		rc_check(rc_pause(deadline), "%s %llu did not complete", kind, id);
	rc_check(wc.wr_id == id && wc.status == status,
		 "%s %llu completed with '%s', not %llu with '%s'", kind, wc.wr_id,
		 ib_wc_status_msg(wc.status), id, ib_wc_status_msg(status));
	rc_check(wc.qp == conn->qp, "the completion names another QP");
	return wc;
}

void rc_expect_status(struct rc_conn *conn, struct ib_cq *cq, u64 id, enum ib_wc_status status)
{
	rc_expect(conn, cq, id, status);
}

void rc_expect_done(struct rc_conn *conn, const struct rc_op *op)
{
	static const enum ib_wc_opcode opcodes[] = {
		[IB_WR_SEND] = IB_WC_SEND,
		[IB_WR_SEND_WITH_IMM] = IB_WC_SEND,
		[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
		[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
		[IB_WR_RDMA_WRITE_WITH_IMM] = IB_WC_RDMA_WRITE,
		[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
		[IB_WR_RDMA_READ_WITH_INV] = IB_WC_RDMA_READ,
		[IB_WR_ATOMIC_CMP_AND_SWP] = IB_WC_COMP_SWAP,
		[IB_WR_ATOMIC_FETCH_AND_ADD] = IB_WC_FETCH_ADD,
		[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
		[IB_WR_REG_MR] = IB_WC_REG_MR,
		[IB_WR_REG_MR_INTEGRITY] = IB_WC_REG_MR,
	};
	struct ib_wc wc = rc_expect(conn, conn->send_cq, op->id, IB_WC_SUCCESS);

	rc_equal(wc.opcode, opcodes[op->opcode]);
	if (wc.opcode == IB_WC_RDMA_READ || wc.opcode == IB_WC_COMP_SWAP ||
	    wc.opcode == IB_WC_FETCH_ADD)
		rc_equal(wc.byte_len, op->length);
}

/* The receive completion that the other end's @op must cause. */
void rc_expect_arrival(struct rc_conn *conn, u64 id, const struct rc_op *op)
{
	struct ib_wc wc = rc_expect(conn, conn->recv_cq, id, IB_WC_SUCCESS);
	bool written = op->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	bool immediate = written || op->opcode == IB_WR_SEND_WITH_IMM;
	bool invalidated = op->opcode == IB_WR_SEND_WITH_INV;

	rc_equal(wc.opcode, written ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV);
	rc_equal(wc.byte_len, op->length);
	rc_equal(!!(wc.wc_flags & IB_WC_WITH_IMM), immediate);
	rc_equal(!!(wc.wc_flags & IB_WC_WITH_INVALIDATE), invalidated);
	if (immediate)
		rc_equal(be32_to_cpu(wc.ex.imm_data), op->immediate);
	if (invalidated)
		rc_equal(wc.ex.invalidate_rkey, op->invalidate);
}

void rc_expect_received(struct rc_conn *conn, u64 id, size_t length)
{
	rc_expect_arrival(conn, id, &(struct rc_op) { .opcode = IB_WR_SEND, .length = length });
}

void rc_expect_empty(struct ib_cq *cq)
{
	struct ib_wc wc = {};
	int polled = ib_poll_cq(cq, 1, &wc);

	rc_check(!polled, "%llu completed with '%s', and should not have", wc.wr_id,
		 ib_wc_status_msg(wc.status));
}
