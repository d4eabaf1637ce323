// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's requests and completions. */
#include "endpoint.h"

#define MESSAGE_BYTES 3000

struct ibv_sge local_span(const struct endpoint *end, size_t offset, uint32_t bytes)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, bytes, end->mr->lkey };
}

struct ibv_sge remote_span(const struct endpoint *end, size_t offset, uint32_t bytes)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, bytes, end->mr->rkey };
}

void post_receive(const struct endpoint *end, struct ibv_sge span)
{
	struct ibv_recv_wr request = { .sg_list = &span, .num_sge = 1 }, *bad;

	assert_int_equal(ibv_post_recv(end->qp, &request, &bad), 0);
}

static struct ibv_qp_ex *begin_request(const struct endpoint *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void finish_request(const struct endpoint *end, struct ibv_sge local)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_set_sge_list(qp, 1, &local);
	ibv_wr_set_ud_addr(qp, end->ah, end->peer_qpn, QKEY);
	assert_int_equal(ibv_wr_complete(qp), 0);
}

void post_send(const struct endpoint *end, struct ibv_sge span)
{
	ibv_wr_send(begin_request(end));
	finish_request(end, span);
}

void post_rdma(const struct endpoint *end, enum ibv_wr_opcode opcode, struct ibv_sge local,
	       struct ibv_sge remote)
{
	struct ibv_qp_ex *qp = begin_request(end);

	if (opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, remote.lkey, remote.addr);
	else if (opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, remote.lkey, remote.addr);
	else
		ibv_wr_rdma_write_imm(qp, remote.lkey, remote.addr, htobe32(IMMEDIATE));
	finish_request(end, local);
}

struct ibv_wc next_completion(const struct endpoint *end)
{
	time_t deadline = 0;
	struct ibv_wc wc;
	int found;

	while (!(found = ibv_poll_cq(ibv_cq_ex_to_cq(end->cq), 1, &wc)))
		keep_waiting(&deadline);
	assert_int_equal(found, 1);
	return wc;
}

void expect_successes(const struct endpoint *end, int count)
{
	while (count--)
		assert_int_equal(next_completion(end).status, IBV_WC_SUCCESS);
}

void exchange(const struct endpoint *from, const struct endpoint *to)
{
	size_t header = to->options.ud ? GRH_BYTES : 0;

	fill_fresh(from->buffer, MESSAGE_BYTES);
	post_receive(to, local_span(to, PAGE, PAGE));
	post_send(from, local_span(from, 0, MESSAGE_BYTES));
	expect_successes(from, 1);
	expect_successes(to, 1);
	assert_memory_equal(to->buffer + PAGE + header, from->buffer, MESSAGE_BYTES);
}
