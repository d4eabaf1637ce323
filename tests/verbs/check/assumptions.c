// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A probe for each assumption of Documentation/assumptions.rst that one host can
 * test. Each gets a new rig, and returns whether the assumption held.
 */
#include <linux/delay.h>

#include "check.h"

#define ROUNDS		16
#define SMALL		8
#define NO_SENDER	0xffff
#define WRITABLE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)
/* For what is late to arrive. */
#define SETTLE_MS	60
/* Shorter than the watchdog's period, at which efa.ko finds a lost event. */
#define EVENT_MS	250

static bool b_is_untouched(struct rig *rig)
{
	msleep(SETTLE_MS);
	return rig->err || !memchr_inv(rig->b.buffer, 0, RIG_BYTES);
}

static bool b_has(struct rig *rig, u32 offset, u32 length)
{
	return rig->err || !memcmp(rig->b.buffer, rig->a.buffer + offset, length);
}

static struct ib_wc exchange(struct rig *rig, enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	rig_receive(rig, &rig->b, 0);
	rig_ask(rig, &rig->b, opcode, offset, length);
	rig_succeed(rig, &rig->a);
	return rig_succeed(rig, &rig->b);
}

/* Register @end's buffer. Return: an RDMA that may use it, as some adapters only READ. */
static enum ib_wr_opcode expose(struct rig *rig, struct rig_end *end)
{
	rig_register(rig, end, WRITABLE);
	if (rig->err != -EOPNOTSUPP || !end->mr)
		return IB_WR_RDMA_WRITE;

	ib_dereg_mr(end->mr);
	end->mr = NULL;
	rig->err = 0;
	rig_register(rig, end, IB_ACCESS_REMOTE_READ);
	return IB_WR_RDMA_READ;
}

static bool invalidation(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };
	enum ib_wr_opcode rdma = expose(rig, &rig->b);

	if (rig->err)
		return false;

	wr.ex.invalidate_rkey = rig->b.mr->rkey;
	rig_post(rig, &rig->b, &wr);
	rig_succeed(rig, &rig->b);
	rig_ask(rig, &rig->b, rdma, 0, SMALL);
	return rig_next(rig, &rig->a).status && b_is_untouched(rig);
}

/* With writes on their way, and the first of them acknowledged. */
static bool deregistration(struct rig *rig)
{
	rig_register(rig, &rig->b, WRITABLE);
	for (int i = 0; i < ROUNDS; i++)
		rig_ask(rig, &rig->b, IB_WR_RDMA_WRITE, 0, RIG_BYTES);
	rig_succeed(rig, &rig->a);
	if (rig->err)
		return false;

	ib_dereg_mr(rig->b.mr);
	rig->b.mr = NULL;
	memset(rig->b.buffer, 0, RIG_BYTES);
	return b_is_untouched(rig);
}

static bool immediate(struct rig *rig)
{
	bool held = true;

	rig_register(rig, &rig->b, WRITABLE);
	for (int i = 0; i < ROUNDS && held; i++) {
		rig_receive(rig, &rig->b, 0);
		rig_ask(rig, &rig->b, IB_WR_RDMA_WRITE_WITH_IMM, i, RIG_BYTES - i);
		rig_succeed(rig, &rig->b);
		held = b_has(rig, i, RIG_BYTES - i);
		rig_succeed(rig, &rig->a);
	}
	return held;
}

/* There is one peer, so there must be one name. A new AH may go unnamed for a while. */
static bool sender(struct rig *rig)
{
	u32 name = NO_SENDER;
	int named = 0;

	rig_register(rig, &rig->b, WRITABLE);
	for (int i = 0; i < 2 * ROUNDS && named < ROUNDS && !rig->err; i++) {
		u32 slid = exchange(rig, i % 2 ? IB_WR_RDMA_WRITE_WITH_IMM : IB_WR_SEND, 0,
				    SMALL).slid;

		if (slid == NO_SENDER) {
			msleep(SETTLE_MS);
			continue;
		}
		if (named++ && slid != name)
			return false;
		name = slid;
	}
	return true;
}

static bool write_order(struct rig *rig)
{
	bool held = true;

	rig_register(rig, &rig->b, WRITABLE);
	for (int i = 1; i <= ROUNDS && held; i++) {
		rig_ask(rig, &rig->b, IB_WR_RDMA_WRITE, 0, RIG_BYTES);
		rig_succeed(rig, &rig->a);
		exchange(rig, IB_WR_RDMA_WRITE_WITH_IMM, i, SMALL);
		msleep(SETTLE_MS);
		held = b_has(rig, i, SMALL);
	}
	return held;
}

static bool completion(struct rig *rig)
{
	bool held = true;

	for (int i = 0; i < ROUNDS && held; i++) {
		exchange(rig, IB_WR_SEND, i, SMALL);
		held = b_has(rig, i, SMALL);
	}
	return held;
}

static bool physical_mr(struct rig *rig)
{
	struct ib_pd *pd = ib_alloc_pd(rig->device, 0);

	if (!IS_ERR(pd))
		ib_dealloc_pd(pd);
	return !IS_ERR(pd);
}

/* One send waits for a receive while others go round the ring. */
static bool queue_entries(struct rig *rig)
{
	struct rig_end other = {};

	rig_open_end(rig, &other, rig->pd);
	rig_ask(rig, &rig->b, IB_WR_SEND, SMALL, SMALL);
	for (int i = 0; i < 4 * RIG_DEPTH; i++) {
		rig_receive(rig, &other, 0);
		rig_ask(rig, &other, IB_WR_SEND, 0, SMALL);
		rig_succeed(rig, &rig->a);
		rig_succeed(rig, &other);
	}
	rig_receive(rig, &rig->b, 0);
	rig_succeed(rig, &rig->b);
	rig_close_end(rig, &other);
	return b_has(rig, SMALL, SMALL);
}

/* @count more completions of a's, which sends to itself. */
static void fill_cq(struct rig *rig, int count)
{
	for (int i = 0; i < count / 2; i++) {
		rig_receive(rig, &rig->a, SMALL);
		rig_ask(rig, &rig->a, IB_WR_SEND, 0, SMALL);
	}
}

/* Here a missing completion is the finding. */
static bool empty_cq(struct rig *rig, int count)
{
	bool held;

	if (rig->err)
		return false;
	while (count--)
		rig_succeed(rig, &rig->a);
	held = !rig->err;
	rig->err = 0;
	return held;
}

static bool cq_depth(struct rig *rig)
{
	fill_cq(rig, 2 * RIG_DEPTH);
	msleep(SETTLE_MS);
	return empty_cq(rig, 2 * RIG_DEPTH);
}

static bool cq_doorbell(struct rig *rig)
{
	bool held = true;

	for (int i = 0; i < ROUNDS && held; i++) {
		fill_cq(rig, RIG_DEPTH);
		held = empty_cq(rig, RIG_DEPTH);
	}
	return held;
}

static void move_b(struct rig *rig, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	rig->err = rig->err ?: ib_modify_qp(rig->b.qp, &attr, IB_QP_STATE);
}

/*
 * b's registration waits in a paused queue, and is cancelled there. If the adapter
 * then refuses its key, efa.ko restarts it, and the next command fails.
 */
static bool unused_key(struct rig *rig)
{
	/* Only to learn whether the adapter has fast registration. */
	rig_register(rig, &rig->a, IB_ACCESS_LOCAL_WRITE);

	move_b(rig, IB_QPS_SQD);
	rig_post_registration(rig, &rig->b, IB_ACCESS_LOCAL_WRITE);
	move_b(rig, IB_QPS_ERR);
	if (rig->err)
		return false;

	ib_dereg_mr(rig->b.mr);
	rig->b.mr = NULL;
	return physical_mr(rig);
}

static bool protection_domain(struct rig *rig)
{
	struct ib_pd *pd = ib_alloc_pd(rig->device, 0);
	struct rig_end other = {};
	enum ib_wr_opcode rdma;
	bool refused;

	if (IS_ERR(pd)) {
		rig->err = PTR_ERR(pd);
		return false;
	}

	rig_open_end(rig, &other, pd);
	rdma = expose(rig, &other);
	swap(other.mr, rig->b.mr);
	rig_ask(rig, &rig->b, rdma, 0, SMALL);
	swap(other.mr, rig->b.mr);
	refused = rig_next(rig, &rig->a).status;
	rig_close_end(rig, &other);
	ib_dealloc_pd(pd);
	return refused;
}

/* The two ends share an EQ, so one's event often comes while the other's has it unarmed. */
static bool events(struct rig *rig)
{
	unsigned long limit = msecs_to_jiffies(EVENT_MS);
	bool held = true;

	for (int i = 0; i < ROUNDS * ROUNDS && held && !rig->err; i++) {
		reinit_completion(&rig->a.event);
		reinit_completion(&rig->b.event);
		rig->err = ib_req_notify_cq(rig->a.cq, IB_CQ_NEXT_COMP) ?:
			   ib_req_notify_cq(rig->b.cq, IB_CQ_NEXT_COMP);
		exchange(rig, IB_WR_SEND, 0, SMALL);
		held = wait_for_completion_timeout(&rig->a.event, limit) &&
		       wait_for_completion_timeout(&rig->b.event, limit);
	}
	return held;
}

#define PROBE(name, ...)	{ #name, name, __VA_ARGS__ }

static const struct probe {
	const char *name;
	bool (*holds)(struct rig *rig);
	/* For a race that uses up its rig. */
	int repeats;
} probes[] = {
	PROBE(physical_mr), PROBE(completion), PROBE(queue_entries), PROBE(cq_depth),
	PROBE(cq_doorbell), PROBE(events), PROBE(invalidation), PROBE(deregistration, ROUNDS),
	PROBE(immediate), PROBE(sender), PROBE(write_order), PROBE(protection_domain),
	PROBE(unused_key),
};

/* Return: 1 if the assumption held, 0 if not, or why the probe could not run. */
static int run_probe(const struct probe *probe, struct ib_device *device)
{
	struct rig rig;
	bool held;

	rig_open(&rig, device);
	if (probe->holds == physical_mr && !rig.pd)
		rig.err = 0;
	held = !rig.err && probe->holds(&rig);
	rig_close(&rig);
	return rig.err ?: held;
}

int check_assumptions(struct ib_device *device, char *report)
{
	const struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++) {
		int result = 1;

		for (int i = 0; i <= probe->repeats && result > 0; i++)
			result = run_probe(probe, device);

		report += sprintf(report, "%s%-18s ", probe == probes ? "" : "\n", probe->name);
		if (result == -EOPNOTSUPP)
			report += sprintf(report, "not probed: the adapter lacks what that takes");
		else if (result < 0)
			report += sprintf(report, "FAILED to run (%pe)", ERR_PTR(result));
		else
			report += sprintf(report, result ? "holds" : "BROKEN");
	}
	return 0;
}
