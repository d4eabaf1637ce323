// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One end or both post random, overlapping requests at the other's region. The model carries
 * them out one after another with memcpy(). Each end draws both ends' requests from the seed,
 * and so knows what its own memory and completions must come to.
 *
 * The verbs let a later request overtake a READ or an atomic. So one that would disturb either,
 * or that sends on what a READ has brought, is fenced.
 */

#include <linux/prandom.h>

#include "suites.h"

#define REQUESTS	32
#define REGION_SIZE	SZ_256K
#define LONGEST		(SZ_64K + SZ_32K)
/* Of the sink and the inbox, in which each request of a round has bytes of its own. */
#define HEAP_SIZE	SZ_512K
#define INLINE_BYTES	64

struct step {
	struct rc_op op;
	bool from_sink;
	size_t inbox_offset;
};

/* One end's requests, and the memory that they act on at both ends. */
struct model {
	struct rnd_state random;
	u8 *source, *sink, *region, *inbox;
	struct step steps[REQUESTS];
	unsigned int quota, count, last_fence;
	size_t sink_used, inbox_used;
};

struct run {
	struct model ours, theirs;
	bool atomics, immediates;
	struct rc_conn *conn;
	struct rc_buffer *source, *sink, *region, *inbox;
	struct ib_mr *mr;
	struct rc_request requests[REQUESTS];
	struct ib_sge sges[REQUESTS][2];
};

static u32 below(struct model *model, u32 limit)
{
	return reciprocal_scale(prandom_u32_state(&model->random), limit);
}

static bool is_atomic(const struct rc_op *op)
{
	return op->opcode == IB_WR_ATOMIC_CMP_AND_SWP || op->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

static bool fetches(const struct rc_op *op)
{
	return op->opcode == IB_WR_RDMA_READ || is_atomic(op);
}

static bool is_send(const struct rc_op *op)
{
	return op->opcode == IB_WR_SEND || op->opcode == IB_WR_SEND_WITH_IMM ||
	       op->opcode == IB_WR_SEND_WITH_INV;
}

static bool takes_a_receive(const struct rc_op *op)
{
	return is_send(op) || op->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

static enum ib_wr_opcode draw_opcode(const struct run *run, struct model *model)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_RDMA_WRITE, IB_WR_RDMA_WRITE, IB_WR_RDMA_WRITE, IB_WR_RDMA_WRITE,
		IB_WR_RDMA_READ, IB_WR_RDMA_READ, IB_WR_RDMA_READ, IB_WR_SEND,
		IB_WR_SEND_WITH_IMM, IB_WR_RDMA_WRITE_WITH_IMM,
		IB_WR_ATOMIC_CMP_AND_SWP, IB_WR_ATOMIC_FETCH_AND_ADD,
	};

	for (;;) {
		struct rc_op op = { opcodes[below(model, ARRAY_SIZE(opcodes))] };
		bool immediate = takes_a_receive(&op) && op.opcode != IB_WR_SEND;

		if ((run->atomics || !is_atomic(&op)) && (run->immediates || !immediate))
			return op.opcode;
	}
}

/* Often where the last one began or ended, as devices merge such requests or must not. */
static void draw_range(struct model *model, struct rc_op *op)
{
	static const u32 limits[] = { INLINE_BYTES, SZ_4K, SZ_16K, LONGEST, LONGEST };
	const struct rc_op *last = &model->steps[model->count ? model->count - 1 : 0].op;
	size_t room = HEAP_SIZE - (fetches(op) ? model->sink_used : model->inbox_used);

	op->length = 1 + below(model, limits[below(model, ARRAY_SIZE(limits))]);
	/* No more than half of what is left, so that the rest of the round fits. */
	if ((fetches(op) || is_send(op)) && op->length > room / 2)
		op->length = 1;
	if (is_atomic(op))
		op->length = sizeof(u64);

	if (below(model, 2))
		op->remote_offset = below(model, REGION_SIZE);
	else
		op->remote_offset = last->remote_offset + below(model, 2) * last->length;
	op->remote_offset = min_t(u64, op->remote_offset, REGION_SIZE - op->length);
	if (is_atomic(op))
		op->remote_offset = ALIGN_DOWN(op->remote_offset, sizeof(u64));
}

/* Sometimes takes the data from what an earlier request has fetched. */
static void draw_source(struct model *model, struct step *step)
{
	struct rc_op *op = &step->op;

	step->from_sink = op->length <= model->sink_used && !below(model, 4);
	op->offset = below(model, (step->from_sink ? model->sink_used : REGION_SIZE) -
				  op->length + 1);
	if (step->from_sink)
		op->flags |= IB_SEND_FENCE;
	else if (op->length <= INLINE_BYTES && below(model, 2))
		op->flags |= IB_SEND_INLINE;
}

static bool disturbs_a_fetch(const struct model *model, const struct rc_op *op)
{
	if (is_send(op) || op->opcode == IB_WR_RDMA_READ)
		return false;

	for (int i = model->last_fence; i < model->count; i++) {
		const struct rc_op *earlier = &model->steps[i].op;

		if (fetches(earlier) && earlier->remote_offset < op->remote_offset + op->length &&
		    op->remote_offset < earlier->remote_offset + earlier->length)
			return true;
	}
	return false;
}

static void carry_out(struct model *model, struct step *step)
{
	const struct rc_op *op = &step->op;
	u8 *remote = model->region + op->remote_offset;
	u8 *local = (fetches(op) || step->from_sink ? model->sink : model->source) + op->offset;

	if (is_send(op)) {
		step->inbox_offset = model->inbox_used;
		memcpy(model->inbox + model->inbox_used, local, op->length);
		model->inbox_used += op->length;
	} else if (fetches(op)) {
		memcpy(local, remote, op->length);
		model->sink_used = op->offset + op->length;
	} else {
		memcpy(remote, local, op->length);
	}

	if (op->opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		*(u64 *)remote += op->compare_add;
	else if (op->opcode == IB_WR_ATOMIC_CMP_AND_SWP && *(u64 *)remote == op->compare_add)
		*(u64 *)remote = op->swap;
}

static void draw_step(const struct run *run, struct model *model)
{
	struct step step = { { draw_opcode(run, model), .id = model->count } };
	struct rc_op *op = &step.op;

	op->unsignalled = below(model, 2);
	op->immediate = prandom_u32_state(&model->random);
	draw_range(model, op);
	if (fetches(op))
		op->offset = ALIGN(model->sink_used, is_atomic(op) ? sizeof(u64) : 1);
	else
		draw_source(model, &step);
	if (is_atomic(op)) {
		prandom_bytes_state(&model->random, &op->swap, sizeof(op->swap));
		op->compare_add = *(u64 *)(model->region + op->remote_offset) + below(model, 2);
	}

	if (disturbs_a_fetch(model, op))
		op->flags |= IB_SEND_FENCE;
	if (op->flags & IB_SEND_FENCE)
		model->last_fence = model->count;
	carry_out(model, &step);
	model->steps[model->count++] = step;
}

/* The last request tells the other end that the round is over, and may end its key. */
static void draw_round(const struct run *run, struct model *model)
{
	memset(model->sink, RC_POISON, HEAP_SIZE);
	memset(model->inbox, RC_POISON, HEAP_SIZE);
	model->count = 0;
	model->last_fence = 0;
	model->sink_used = 0;
	model->inbox_used = 0;
	while (model->count < model->quota - 1)
		draw_step(run, model);
	model->steps[model->count] = (struct step) { {
		below(model, 2) ? IB_WR_SEND : IB_WR_SEND_WITH_INV, .id = model->count,
		.flags = IB_SEND_FENCE,
	} };
	model->count++;
}

static void post_round(struct run *run, struct rc_remote remote)
{
	unsigned int first = 0;

	for (int i = 0; i < run->ours.count; i++) {
		struct step *step = &run->ours.steps[i];
		struct rc_op *op = &step->op;
		struct rc_request *request = &run->requests[i];
		/* Not from the model's generator, which the other end keeps in step. */
		u32 dice = op->immediate;

		if (op->length)
			op->local = fetches(op) || step->from_sink ? run->sink : run->source;
		op->remote = remote;
		op->invalidate = remote.key;
		rc_build_op(request, op);
		if (!fetches(op) && op->length > 1 && dice & BIT(0)) {
			struct ib_sge *sges = run->sges[i];

			sges[0] = request->sge;
			sges[1] = request->sge;
			sges[0].length = 1 + (dice >> 8) % (op->length - 1);
			sges[1].addr += sges[0].length;
			sges[1].length -= sges[0].length;
			request->wr.sg_list = sges;
			request->wr.num_sge = 2;
		}
		if (!(dice & GENMASK(2, 1)) || i == run->ours.count - 1) {
			rc_post_chain(run->conn, &run->requests[first], i + 1 - first);
			first = i + 1;
		}
	}
}

static void expect_arrivals(struct run *run)
{
	for (int i = 0; i < run->theirs.count; i++) {
		struct step *step = &run->theirs.steps[i];

		step->op.invalidate = run->mr->rkey;
		if (!takes_a_receive(&step->op))
			continue;
		rc_expect_arrival(run->conn, i, &step->op);
		if (is_send(&step->op))
			rc_expect_bytes(run->inbox->bytes + step->inbox_offset,
					run->theirs.inbox + step->inbox_offset, step->op.length);
	}
	rc_expect_bytes(run->region->bytes, run->theirs.region, REGION_SIZE);
	rc_expect_bytes(run->inbox->bytes, run->theirs.inbox, HEAP_SIZE);
}

static void expect_completions(struct run *run, bool exactly)
{
	for (int i = 0; i < run->ours.count; i++) {
		const struct rc_op *op = &run->ours.steps[i].op;

		if (op->unsignalled)
			continue;
		if (exactly)
			rc_expect_done(run->conn, op);
		else
			rc_equal(rc_next(run->conn->send_cq).status, IB_WC_SUCCESS);
	}
	rc_expect_empty(run->conn->send_cq);
	rc_expect_bytes(run->sink->bytes, run->ours.sink, HEAP_SIZE);
}

static void play_round(struct run *run, bool exactly)
{
	draw_round(run, &run->ours);
	draw_round(run, &run->theirs);
	rc_poison(run->sink);
	rc_poison(run->inbox);
	for (int i = 0; i < run->theirs.count; i++) {
		const struct step *step = &run->theirs.steps[i];
		size_t length = is_send(&step->op) ? step->op.length : 0;

		if (takes_a_receive(&step->op))
			rc_receive(run->conn, i, length ? run->inbox : NULL, step->inbox_offset,
				   length);
	}
	rc_map(run->mr, run->region, 0, REGION_SIZE);
	rc_activate(run->conn, run->mr,
		    RC_ALL_ACCESS | (run->atomics ? IB_ACCESS_REMOTE_ATOMIC : 0));

	post_round(run, rc_share(run->mr));
	expect_arrivals(run);
	expect_completions(run, exactly);
	if (run->theirs.steps[run->theirs.count - 1].op.opcode == IB_WR_SEND)
		rc_do(run->conn, IB_WR_LOCAL_INV, .invalidate = run->mr->rkey);
}

static void start_model(struct model *model, u32 seed, bool active)
{
	model->quota = active ? REQUESTS : 1;
	prandom_seed_state(&model->random, 0x9e3779b9ULL * (seed + 1));
	model->source = rc_alloc(REGION_SIZE);
	model->region = rc_alloc(REGION_SIZE);
	model->sink = rc_alloc(HEAP_SIZE);
	model->inbox = rc_alloc(HEAP_SIZE);
	prandom_bytes_state(&model->random, model->source, REGION_SIZE);
	prandom_bytes_state(&model->random, model->region, REGION_SIZE);
}

static void play(bool mutual, bool exactly)
{
	u32 seed = 8 * rc_seed + 4 * mutual + 2 * exactly;
	struct run *run = rc_alloc(sizeof(*run));

	rc_check(rc_exchange(rc_seed) == rc_seed && rc_exchange(rc_rounds) == rc_rounds,
		 "the ends differ in seed or rounds");
	run->atomics = rc_device()->atomic_cap != IB_ATOMIC_NONE;
	run->immediates = rc_has_immediates();
	start_model(&run->ours, seed + rc_client(), mutual || rc_client());
	start_model(&run->theirs, seed + !rc_client(), mutual || !rc_client());

	run->conn = rc_open(.sges = 2, .inline_bytes = INLINE_BYTES);
	run->source = rc_buffer(REGION_SIZE);
	run->region = rc_buffer(REGION_SIZE);
	run->sink = rc_sink(run->conn, HEAP_SIZE);
	run->inbox = rc_buffer(HEAP_SIZE);
	run->mr = rc_new_mr(rc_pd(), REGION_SIZE / PAGE_SIZE);
	memcpy(run->source->bytes, run->ours.source, REGION_SIZE);
	memcpy(run->region->bytes, run->theirs.region, REGION_SIZE);

	for (int round = 0; round < rc_rounds; round++)
		play_round(run, exactly);
}

/* For a device that completes requests out of order, so that its data is still judged. */
static void one_way_in_any_order(void)
{
	play(false, false);
}

static void one_way(void)
{
	play(false, true);
}

static void both_ways(void)
{
	play(true, true);
}

const struct rc_suite rc_random_suite = { "random", (const struct rc_case[]) {
	RC_CASE(one_way_in_any_order),
	RC_CASE(one_way),
	RC_CASE(both_ways),
	{}
} };
