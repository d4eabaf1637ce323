// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arbitrary admin responses, features and events. Limits that the driver accepts are checked
 * against what it relies on, and then queues are made and filled right up to them.
 */

#include "adapter.h"

#define NUM_CQS		4
#define NUM_QPS		2
#define MAX_POSTS	4
#define MAX_SGES	8
#define MAX_SENT	8
#define FAULT_RATE	16

static struct {
	struct efa_cq *cqs[NUM_CQS];
	bool armed[NUM_CQS];
	struct efa_qp *qps[NUM_QPS];
	struct producer async_events, events[2];
	bool fatal_event_written;

	/* The id of the latest command, and the latest responses. */
	u16 id;
	struct efa_resp sent[MAX_SENT];
	u32 num_sent;
	/* One that is held back until the next command. */
	struct efa_resp late;
	bool has_late;
} self;

static void respond(struct efa_resp *resp)
{
	adapter_respond(resp);
	self.sent[self.num_sent++ % MAX_SENT] = *resp;
}

/* Near the registers, the end of a BAR, or the end of 32 bits. */
static __le32 take_bar_offset(int bar)
{
	u32 edge = take_from(EFA_REGS_SIZE, pci_resource_len(dev->pdev, bar), 0);

	return cpu_to_le32(edge - take_from(0, 4, 128));
}

void adapter_execute(const struct efa_cmd *cmd, struct efa_resp *resp)
{
	bool is_queues = cmd->opcode == EFA_CMD_GET_FEATURE &&
			 cmd->feature.id == EFA_FEATURE_QUEUES;
	size_t span = is_queues ? sizeof(resp->body) : take_from(4, 8, 24, sizeof(resp->body));

	self.id = le16_to_cpu(cmd->id);
	if (self.has_late)
		respond(&self.late);
	self.has_late = false;

	if (cmd->opcode == EFA_CMD_CREATE_CQ && one_in(FAULT_RATE))
		resp->create_cq.doorbell = take_bar_offset(EFA_REG_BAR);
	if (cmd->opcode == EFA_CMD_CREATE_QP && one_in(FAULT_RATE))
		resp->create_qp.send_ring = take_bar_offset(EFA_SEND_RING_BAR);
	bend_bytes(resp->body, span, is_queues ? 2 : 4);
	if (one_in(4 * FAULT_RATE))
		take_bytes(resp->body, sizeof(resp->body));
	if (one_in(FAULT_RATE))
		resp->status = bend(take_from(EFA_ADMIN_BUSY, take_below(EFA_ADMIN_BUSY)), 4);

	/* An answer to some other command, perhaps of the same slot. */
	if (one_in(FAULT_RATE / 2)) {
		struct efa_resp stray = {};

		stray.id = cpu_to_le16(bend(self.id - EFA_ADMIN_DEPTH, 2));
		respond(&stray);
	}
	if (one_in(FAULT_RATE)) {
		self.late = *resp;
		self.has_late = true;
	}
	if (!one_in(8 * FAULT_RATE))
		respond(resp);
}

static bool is_ring_depth(u32 depth)
{
	return is_power_of_2(depth) && depth <= 32768;
}

static void check_limits(const struct efa_limits *limits)
{
	/* Rings are indexed by masks, and doorbells have 16 bits. */
	assert(is_ring_depth(limits->max_sq_depth) && is_ring_depth(limits->max_rq_descs));
	assert(is_ring_depth(limits->max_cq_depth));
	if (limits->max_eq)
		assert(is_ring_depth(limits->max_eq_depth) && limits->max_eq_depth > 1);

	/* The smallest send queue is allowed, and the largest fits. */
	assert(limits->max_sq_depth >= max(limits->min_sq_depth, 2U));
	assert((u64)limits->max_sq_depth * sizeof(struct efa_wqe) <= limits->max_sq_bytes);

	assert(limits->max_inline <= 32 && limits->max_rdma_sge <= 1);
	assert(limits->max_send_sge >= 1 && limits->max_send_sge <= 2 && limits->max_recv_sge);
	assert(limits->num_sub_cqs >= 1 && limits->num_sub_cqs <= 64);
	assert(limits->mtu && limits->mtu <= U16_MAX);
	assert(pci_resource_len(dev->pdev, limits->doorbell_bar));
	assert((limits->max_qp | limits->max_cq | limits->max_mr | limits->max_pd |
		limits->max_ah) <= INT_MAX);
	assert(dev->admin.timeout_ms && dev->admin.poll_interval_ms);
}

/* The caller gets an answer that was sent to its own command, or the device has been stopped. */
static void run_command(void)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_GET_STATS };
	struct efa_resp resp;
	int err = efa_admin_exec(dev, &cmd, &resp);

	if (err == -ETIMEDOUT || err == -ENODEV) {
		assert(dev->stopped);
		return;
	}

	assert(err <= 0 && !err == !resp.status);
	assert(le16_get_bits(resp.id, EFA_CMD_ID) == self.id);
	assert(memmem(self.sent, sizeof(self.sent), &resp, sizeof(resp)));
}

static void handle_completions(struct ib_cq *ibcq, void *context)
{
	int i = 0;

	while (self.cqs[i] != to_efa_cq(ibcq))
		i++;
	assert(self.armed[i] && self.cqs[i]->num_queues);
	self.armed[i] = false;
}

static void replace_cq(void)
{
	u32 i = take_below(NUM_CQS);
	u32 depth = take_from(dev->limits.max_cq_depth, min(dev->limits.max_cq_depth, 16));

	if (self.cqs[i] && self.cqs[i]->num_queues)
		return;
	if (self.cqs[i])
		destroy_cq(self.cqs[i]);
	self.armed[i] = false;
	self.cqs[i] = create_cq(depth, take_below(dev->num_kernel_eqs ?: 1),
				handle_completions);

	/* An EQ has room for an event from each of its CQs. */
	if (self.cqs[i] && self.cqs[i]->eq)
		assert(self.cqs[i]->eq->cqs.count < self.cqs[i]->eq->ring.depth);
}

static void fill_qp(struct efa_qp *qp, const struct ib_qp_cap *cap)
{
	static const u8 data[U8_MAX];
	struct ib_sge sges[MAX_SGES];
	struct efa_ah ah = { .ibah.pd = &pd.ibpd };
	struct ib_srd_wr send = { .wr = { .opcode = IB_WR_SEND, .sg_list = sges }, .ah = &ah.ibah };
	struct ib_recv_wr recv = { .sg_list = sges, .num_sge = min(cap->max_recv_sge, MAX_SGES) };
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_recv;

	for (int i = 0; i < MAX_SGES; i++)
		sges[i] = (struct ib_sge) { (uintptr_t)data, min(cap->max_inline_data, U8_MAX) };

	for (u32 i = 0; i < min(cap->max_send_wr, MAX_POSTS); i++) {
		bool is_inline = i % 2 || cap->max_send_sge * sges->length > dev->limits.mtu;

		send.wr.send_flags = is_inline ? IB_SEND_INLINE : 0;
		send.wr.num_sge = is_inline ? 1 : cap->max_send_sge;
		assert(!efa_post_send(&qp->ibqp, &send.wr, &bad_send));
	}
	for (u32 i = 0; i < min(cap->max_recv_wr, MAX_POSTS); i++)
		assert(!efa_post_recv(&qp->ibqp, &recv, &bad_recv));
}

static void replace_qp(void)
{
	struct efa_qp **qp = &self.qps[take_below(NUM_QPS)];
	struct efa_cq *cq = self.cqs[take_below(NUM_CQS)];
	const struct efa_limits *limits = &dev->limits;
	struct ib_qp_init_attr attr = { .qp_type = EFA_QPT_SRD };

	if (!cq)
		return;
	if (*qp)
		destroy_qp(*qp);

	attr.send_cq = &cq->ibcq;
	attr.recv_cq = &cq->ibcq;
	attr.cap.max_send_wr = take_from(limits->max_sq_depth, 1);
	attr.cap.max_recv_wr = take_from(limits->max_rq_descs / limits->max_recv_sge, 1, 0);
	attr.cap.max_send_sge = limits->max_send_sge;
	attr.cap.max_recv_sge = limits->max_recv_sge;
	attr.cap.max_inline_data = limits->max_inline;
	*qp = create_qp(&attr);
	if (*qp) {
		assert((*qp)->sq.depth <= limits->max_sq_depth && (*qp)->sq.max_batch);
		assert((*qp)->rq.depth <= limits->max_rq_descs);
		fill_qp(*qp, &attr.cap);
	}
}

static void query_qp(void)
{
	struct efa_qp *qp = self.qps[take_below(NUM_QPS)];
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	if (qp && !efa_query_qp(&qp->ibqp, &attr, IB_QP_STATE, &init_attr))
		assert(attr.qp_state <= IB_QPS_ERR);
}

static void write_async_event(void)
{
	struct efa_async_event event = {};

	event.group = cpu_to_le16(one_in(FAULT_RATE) ? EFA_ASYNC_FATAL :
				  take_from(EFA_ASYNC_KEEP_ALIVE, EFA_ASYNC_WARNING, 0));
	bend_bytes(&event, sizeof(event), 4);
	if (produce(&self.async_events, &event))
		self.fatal_event_written |= le16_to_cpu(event.group) == EFA_ASYNC_FATAL;
}

static void raise_async_events(void)
{
	for (u32 count = take_from(1, 1, 1, EFA_AENQ_DEPTH); count; count--)
		write_async_event();

	efa_aenq_poll(dev);
	assert(dev->stopped || adapter_stop_is_due() == self.fatal_event_written);
}

static void arm_cq(void)
{
	u32 i = take_below(NUM_CQS);

	if (self.cqs[i] && !efa_req_notify_cq(&self.cqs[i]->ibcq, IB_CQ_NEXT_COMP))
		self.armed[i] = true;
}

static void raise_cq_event(void)
{
	struct efa_cq *cq = self.cqs[take_below(NUM_CQS)];
	u32 eq = take_below(ARRAY_SIZE(self.events));
	struct efa_eqe eqe = {};

	if (eq >= dev->num_eqs)
		return;

	eqe.cqn = cpu_to_le16(cq ? cq->cqn : take_below(16));
	bend_bytes(&eqe, sizeof(eqe), 4);
	self.events[eq].ring = &dev->eqs[eq].ring;
	produce(&self.events[eq], &eqe);

	/* Otherwise it may outlive its CQ. */
	if (!one_in(4))
		efa_eq_poll(&dev->eqs[eq], true);
}

static void run_deferred_work(void)
{
	efa_admin_poll(dev);
	if (adapter_stop_is_due())
		efa_stop(dev, EFA_RESET_OTHER);
	for (int i = 0; i < NUM_CQS; i++)
		if (self.cqs[i])
			irq_work_sync(&self.cqs[i]->soft_event);
}

static void (*const steps[])(void) = {
	run_command, replace_cq, replace_cq, replace_qp, replace_qp, query_qp, raise_async_events,
	arm_cq, raise_cq_event, raise_cq_event, run_deferred_work,
};

void fuzz_one(void)
{
	int steps_when_stopped = 8;

	if (!adapter_probe()) {
		check_limits(&dev->limits);
		self.async_events.ring = &dev->aenq.ring;
		while (input_left() && (!dev->stopped || steps_when_stopped--))
			steps[take_below(ARRAY_SIZE(steps))]();
	}

	for (int i = 0; i < NUM_QPS; i++)
		if (self.qps[i])
			destroy_qp(self.qps[i]);
	for (int i = 0; i < NUM_CQS; i++)
		if (self.cqs[i])
			destroy_cq(self.cqs[i]);
	adapter_remove();
	memset(&self, 0, sizeof(self));
}
