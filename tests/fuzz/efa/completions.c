// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arbitrary CQ entries, with requests outstanding. Each request must complete exactly once,
 * and only for an entry that names it or for a flush.
 */

#include "adapter.h"

#define NUM_CQS		2
#define NUM_QPS		3
#define NUM_SUB_CQS	2
#define CQ_DEPTH	32
#define MAX_WR		5
#define MAX_REQUESTS	1024
#define MAX_ENTRIES	1024
#define MR_KEY		0x42
#define FAULT_RATE	8

/* Its wr_id is its index. */
struct request {
	/* NULL once it has completed, or its QP has been destroyed. */
	struct efa_wq *wq;
	enum efa_queue_type queue;
	enum ib_wc_opcode opcode;
	u32 length;
	u16 qpn;
	u16 id;
};

struct entry {
	struct efa_cqe cqe;
	/* NULL once it has been used. */
	struct efa_cq *cq;
};

static struct {
	struct efa_cq *cqs[NUM_CQS];
	struct producer rings[NUM_CQS][NUM_SUB_CQS];
	struct efa_qp *qps[NUM_QPS];
	u16 next_qpn;
	struct request requests[MAX_REQUESTS];
	u32 num_requests;
	struct entry entries[MAX_ENTRIES];
	u32 num_entries;
} self;

/* Mostly a recent one, which may have completed already. */
static struct request take_request(void)
{
	u32 age = one_in(4) ? take(1) : take_below(4);

	if (!self.num_requests)
		return (struct request) {};
	return self.requests[self.num_requests - 1 - age % self.num_requests];
}

static void write_entry(void)
{
	struct request request = take_request();
	struct efa_cqe cqe = { .qpn = cpu_to_le16(request.qpn) };
	u32 cq = request.wq && !one_in(2 * FAULT_RATE) ? request.wq->cq == self.cqs[1] :
							 take_below(NUM_CQS);
	struct producer *ring = &self.rings[cq][take_below(NUM_SUB_CQS)];

	cqe.id = cpu_to_le16(bend(request.id, FAULT_RATE));
	cqe.status = one_in(4) ? bend(take_below(EFA_IO_PEER_LACKS_FEATURE + 2), 4) : EFA_IO_OK;
	cqe.flags = FIELD_PREP(EFA_CQE_QUEUE, request.queue) | take_from(0, EFA_CQE_IMM);
	if (one_in(4))
		cqe.flags |= FIELD_PREP(EFA_CQE_OPCODE, EFA_OP_RDMA_WRITE);
	cqe.length = cpu_to_le16(bend(request.length, 4));
	bend_bytes(&cqe, offsetof(struct efa_cqe, reserved), FAULT_RATE);
	if (one_in(4 * FAULT_RATE))
		take_bytes(&cqe, sizeof(cqe));

	if (self.num_entries < MAX_ENTRIES && produce(ring, &cqe))
		self.entries[self.num_entries++] = (struct entry) { cqe, self.cqs[cq] };
}

/* A QP's number is its place, so the next QP there has it too. */
void adapter_execute(const struct efa_cmd *cmd, struct efa_resp *resp)
{
	if (cmd->opcode == EFA_CMD_CREATE_QP)
		resp->create_qp.qpn = cpu_to_le16(self.next_qpn);
	while (cmd->opcode == EFA_CMD_DESTROY_QP && one_in(2))
		write_entry();
	adapter_respond(resp);
}

static bool entry_explains(const struct efa_cqe *cqe, const struct request *request,
			   const struct ib_wc *wc)
{
	if (le16_to_cpu(cqe->qpn) != request->qpn || le16_to_cpu(cqe->id) != request->id ||
	    FIELD_GET(EFA_CQE_QUEUE, cqe->flags) != request->queue ||
	    (cqe->flags & EFA_CQE_UNSOLICITED) || cqe->status != wc->vendor_err)
		return false;

	return wc->status != IB_WC_SUCCESS || request->queue == EFA_SEND_QUEUE ||
	       le16_to_cpu(cqe->length) == (u16)wc->byte_len;
}

static void check_cause(const struct request *request, const struct ib_wc *wc)
{
	if (wc->status == IB_WC_WR_FLUSH_ERR && request->wq->state == EFA_WQ_FLUSHED)
		return;

	for (struct entry *entry = self.entries; ; entry++) {
		assert(entry < self.entries + self.num_entries);
		if (entry->cq == request->wq->cq && entry_explains(&entry->cqe, request, wc)) {
			entry->cq = NULL;
			return;
		}
	}
}

static void check_completion(struct efa_cq *cq, const struct ib_wc *wc)
{
	struct request *request = &self.requests[wc->wr_id];

	assert(wc->wr_id < self.num_requests && request->wq);
	assert(request->wq->cq == cq && request->wq->ibqp == wc->qp);
	assert(wc->status <= IB_WC_GENERAL_ERR && (wc->status || !wc->vendor_err));
	check_cause(request, wc);

	/* A write's length is that of data which went elsewhere. */
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM) {
		assert(request->opcode == IB_WC_RECV);
		assert(wc->status || (wc->qp->qp_type == EFA_QPT_SRD && wc->wc_flags));
	} else {
		assert(wc->opcode == request->opcode && wc->byte_len <= request->length);
	}
	request->wq = NULL;
}

static int poll_cq(struct efa_cq *cq, int budget)
{
	struct ib_wc *wc = malloc(budget * sizeof(*wc));
	int polled = efa_poll_cq(&cq->ibcq, budget, wc);

	assert(polled >= 0 && polled <= budget);
	for (int i = 0; i < polled; i++)
		check_completion(cq, &wc[i]);
	free(wc);
	return polled;
}

static void poll_some(void)
{
	struct efa_cq *cq = self.cqs[take_below(NUM_CQS)];

	poll_cq(cq, take_from(1, 2, 16));
}

/* Return: the record of the request that is about to be posted, or NULL. */
static struct request *expect(struct efa_wq *wq, enum efa_queue_type queue)
{
	struct request *request = &self.requests[self.num_requests];

	if (self.num_requests == MAX_REQUESTS - 1)
		return NULL;

	*request = (struct request) { .wq = wq, .queue = queue, .qpn = wq->ibqp->qp_num };
	request->id = wq->free_ids[wq->posted & wq->mask];
	return request;
}

static void post_send(struct efa_qp *qp)
{
	static const struct {
		enum ib_wr_opcode wr;
		enum ib_wc_opcode wc;
	} opcodes[] = {
		{ IB_WR_SEND, IB_WC_SEND },
		{ IB_WR_RDMA_READ, IB_WC_RDMA_READ },
		{ IB_WR_RDMA_WRITE_WITH_IMM, IB_WC_RDMA_WRITE },
		{ IB_WR_LOCAL_INV, IB_WC_LOCAL_INV },
	};
	struct request *request = expect(&qp->sq.wq, EFA_SEND_QUEUE);
	u32 kind = take_below(ARRAY_SIZE(opcodes));
	struct efa_ah ah = { .ibah.pd = &pd.ibpd };
	struct ib_sge sge = { .length = 1 + take(1) };
	struct ib_srd_rdma_wr wr = { .wr.ah = &ah.ibah };
	const struct ib_send_wr *bad;

	if (!request)
		return;

	request->opcode = opcodes[kind].wc;
	request->length = sge.length;
	wr.wr.wr = (struct ib_send_wr) {
		.wr_id = self.num_requests, .opcode = opcodes[kind].wr, .sg_list = &sge,
		.num_sge = 1, .ex.invalidate_rkey = MR_KEY,
	};
	self.num_requests += !efa_post_send(&qp->ibqp, &wr.wr.wr, &bad);
}

static void post_recv(struct efa_qp *qp)
{
	struct request *request = expect(&qp->rq.wq, EFA_RECV_QUEUE);
	struct ib_recv_wr wr = { .wr_id = self.num_requests, .num_sge = 1 + take_below(2) };
	struct ib_sge sges[2] = {};
	const struct ib_recv_wr *bad;

	if (!request)
		return;

	request->opcode = IB_WC_RECV;
	wr.sg_list = sges;
	for (int i = 0; i < wr.num_sge; i++) {
		sges[i].length = take_from(64, 0, 8928, SZ_1M);
		request->length += sges[i].length;
	}
	self.num_requests += !efa_post_recv(&qp->ibqp, &wr, &bad);
}

/* Return: how many there were. */
static u32 forget_requests(const struct efa_qp *qp)
{
	u32 count = 0;

	for (struct request *at = self.requests; at < self.requests + self.num_requests; at++) {
		if (at->wq == &qp->sq.wq || at->wq == &qp->rq.wq) {
			at->wq = NULL;
			count++;
		}
	}
	return count;
}

static void replace_qp(u32 qpn)
{
	struct ib_qp_init_attr attr = { .cap = { .max_send_sge = 1, .max_recv_sge = 2 } };

	if (self.qps[qpn]) {
		forget_requests(self.qps[qpn]);
		destroy_qp(self.qps[qpn]);
	}

	attr.qp_type = take_from(EFA_QPT_SRD, EFA_QPT_SRD, IB_QPT_UD);
	attr.send_cq = &self.cqs[take_below(NUM_CQS)]->ibcq;
	attr.recv_cq = &self.cqs[take_below(NUM_CQS)]->ibcq;
	attr.cap.max_send_wr = take_from(MAX_WR, 4, 1);
	attr.cap.max_recv_wr = take_from(MAX_WR, 4, 1);
	self.next_qpn = qpn;
	self.qps[qpn] = create_qp(&attr);
	assert(self.qps[qpn] || dev->stopped);
}

static void disturb(u32 qpn)
{
	struct efa_qp *qp = self.qps[qpn];

	switch (take_below(16)) {
	case 0 ... 5:
		efa_wq_has_mr_request(&qp->sq.wq, bend(MR_KEY, 4));
		break;
	case 6 ... 8:
		efa_req_notify_cq(&qp->sq.wq.cq->ibcq, IB_CQ_REPORT_MISSED_EVENTS);
		break;
	case 9 ... 11:
		efa_qp_fail(qp);
		break;
	case 12 ... 14:
		replace_qp(qpn);
		break;
	default:
		if (one_in(4))
			efa_stop(dev, EFA_RESET_OTHER);
	}
}

static void step(void)
{
	u32 qpn = take_below(NUM_QPS);

	if (!self.qps[qpn])
		return;

	switch (take_below(8)) {
	case 0:
		post_send(self.qps[qpn]);
		break;
	case 1:
	case 2:
		post_recv(self.qps[qpn]);
		break;
	case 3 ... 5:
		write_entry();
		break;
	case 6:
		poll_some();
		break;
	default:
		disturb(qpn);
	}
}

static void drain(struct efa_qp *qp)
{
	efa_qp_fail(qp);
	while (poll_cq(qp->sq.wq.cq, 16) || poll_cq(qp->rq.wq.cq, 16))
		;
	assert(!forget_requests(qp));
}

void fuzz_one(void)
{
	assert(!adapter_probe());
	for (int i = 0; i < NUM_CQS; i++) {
		self.cqs[i] = create_cq(CQ_DEPTH, 0, NULL);
		for (int sub = 0; sub < NUM_SUB_CQS; sub++)
			self.rings[i][sub].ring = &self.cqs[i]->sub_cqs[sub];
	}
	for (int i = 0; i < NUM_QPS; i++)
		replace_qp(i);

	while (input_left())
		step();

	for (int i = 0; i < NUM_QPS; i++) {
		if (self.qps[i]) {
			drain(self.qps[i]);
			destroy_qp(self.qps[i]);
		}
	}
	for (int i = 0; i < NUM_CQS; i++)
		destroy_cq(self.cqs[i]);
	adapter_remove();
	memset(&self, 0, sizeof(self));
}
