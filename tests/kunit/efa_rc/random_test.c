// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Random, overlapping requests under random reordering, against a model that
 * applies each one at its post.
 *
 * Several exchanges run at once in each direction. In each, an owner registers a
 * region and sends word; the requester reads, writes and adds to it, and sends
 * word back; the owner then compares the region, and poisons it.
 */

#include <linux/module.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "model.h"

#define REGION_PAGES	10
#define SPAN		(REGION_PAGES * PAGE_SIZE)
#define EXCHANGES	4
#define ROUNDS		4
#define MAX_REQUESTS	6
#define MAX_MESSAGE	12000
#define RECEIVES	2

static unsigned int first_seed = 1, seeds = 48;
module_param(first_seed, uint, 0444);
module_param(seeds, uint, 0444);

struct request {
	union {
		struct ib_rdma_wr wr;
		struct ib_atomic_wr atomic;
	};
	struct ib_sge sges[3];
	u32 length;
	/* With room for gaps between the SGEs. */
	u8 *buffer;
	/* For a READ or an atomic, what it must return. */
	u8 *expected;
	struct region *sink;
};

struct message {
	u32 exchange;
	u32 length;
	u32 noise_at;
	u8 noise[MAX_MESSAGE];
};

struct exchange {
	struct model_end *owner;
	struct region *region;
	u8 *shadow;
	struct request requests[MAX_REQUESTS];
	u32 count;
	u32 rounds;
	/* Completions that must come before the next round. */
	u32 awaited;
	u32 next_request;
	struct message offer, answer;
};

struct run {
	struct kunit *test;
	struct model *model;
	u8 noise[2 * SPAN];
	u8 scratch[SPAN];
	struct exchange exchanges[EXCHANGES];
	struct message inboxes[2][RECEIVES];
	/* For each end, signalled requests posted and completed. */
	u32 posted[2], completed[2];
	bool failed;
};

static u32 pick(struct run *run, u32 ceiling)
{
	return model_random(run->model, ceiling);
}

static int side(struct model_end *end)
{
	return end == &end->model->b;
}

/* Give @wr the id that proves its place in the order, and says whose it is. */
static void signal_for(struct run *run, struct model_end *end, struct exchange *exchange,
		       struct ib_send_wr *wr)
{
	wr->send_flags |= IB_SEND_SIGNALED;
	wr->wr_id = (u64)(exchange - run->exchanges) << 32 | run->posted[side(end)]++;
	exchange->awaited++;
}

static struct ib_sge compose(struct run *run, struct exchange *exchange, struct message *message)
{
	message->exchange = exchange - run->exchanges;
	message->length = pick(run, 4) ? pick(run, 64) : pick(run, MAX_MESSAGE);
	message->noise_at = pick(run, SPAN);
	memcpy(message->noise, run->noise + message->noise_at, message->length);
	exchange->awaited++;
	return dma_sge(message, offsetof(struct message, noise) + message->length);
}

static void begin_round(struct run *run, struct exchange *exchange)
{
	struct region *region = exchange->region;
	u32 offset = pick(run, 2) ? pick(run, PAGE_SIZE) : 0;
	struct ib_sge sge = compose(run, exchange, &exchange->offer);
	struct ib_send_wr send = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };

	KUNIT_EXPECT_TRUE_MSG(run->test, region_is_poison(region), "touched after its last use");
	region_map(region, offset, SPAN - offset - pick(run, SPAN / 2),
		   IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS);
	memcpy(exchange->shadow, run->noise + pick(run, SPAN), region->length);
	region_copy_in(region, exchange->shadow);

	exchange->rounds++;
	region->reg.wr.next = &send;
	signal_for(run, exchange->owner, exchange, &send);
	post(exchange->owner, &region->reg.wr);
}

/* Cut the buffer into SGEs: end to end, or with gaps. */
static void scatter(struct run *run, struct request *request)
{
	u8 *at = request->buffer + (pick(run, 2) ? pick(run, 512) : 0);
	u32 left = request->length;
	int i, count = 1 + pick(run, 3);

	for (i = 0; i < count; i++) {
		u32 part = i + 1 < count ? pick(run, left + 1) : left;

		request->sges[i] = dma_sge(at, part);
		left -= part;
		at += part + (pick(run, 3) ? 0 : pick(run, 512));
	}
	request->wr.wr.num_sge = count;
}

static void flatten(struct request *request, u8 *to, const u8 *from)
{
	u32 i, done = 0;

	for (i = 0; i < request->wr.wr.num_sge; i++) {
		void *mem = ib_virt_dma_to_ptr(request->sges[i].addr);

		memcpy(to ? to + done : mem, to ? mem : from + done, request->sges[i].length);
		done += request->sges[i].length;
	}
}

/* On the first aligned word from @offset. Half the comparisons hold. */
static void plan_atomic(struct run *run, struct exchange *exchange, struct request *request,
			u32 offset)
{
	u64 addr = ALIGN(exchange->region->iova + offset, sizeof(u64));
	void *word = exchange->shadow + (addr - exchange->region->iova);
	struct ib_atomic_wr *wr = &request->atomic;
	u64 old = get_unaligned((u64 *)word);
	bool swap = pick(run, 2);

	request->length = sizeof(old);
	request->sges[0] = dma_sge(request->buffer + pick(run, 16), sizeof(old));
	*wr = (struct ib_atomic_wr) {
		.wr = {
			.opcode = swap ? IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD,
			.sg_list = request->sges, .num_sge = 1,
		},
		.rkey = exchange->region->key,
		.remote_addr = addr,
		.compare_add = old + pick(run, 2),
		.swap = pick(run, U32_MAX),
	};
	signal_for(run, exchange->owner->peer, exchange, &wr->wr);

	memcpy(request->expected, &old, sizeof(old));
	if (!swap)
		put_unaligned(old + wr->compare_add, (u64 *)word);
	else if (old == wr->compare_add)
		put_unaligned(wr->swap, (u64 *)word);
}

/* The immediate says whose it is. */
static void add_immediate(struct run *run, struct exchange *exchange, struct request *request)
{
	request->wr.wr.opcode = IB_WR_RDMA_WRITE_WITH_IMM;
	request->wr.wr.ex.imm_data = cpu_to_be32((exchange - run->exchanges) << 8 |
						 (request - exchange->requests));
	exchange->awaited++;
}

/* Return: the first work request of @request, which may be its sink's registration. */
static struct ib_send_wr *plan(struct run *run, struct exchange *exchange, struct request *request,
			       enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	struct region *sink = request->sink;

	request->length = length;
	request->wr = (struct ib_rdma_wr) {
		.wr = { .opcode = opcode, .sg_list = request->sges },
		.rkey = exchange->region->key,
		.remote_addr = exchange->region->iova + offset,
	};
	if (!pick(run, 8))
		request->wr.wr.send_flags = IB_SEND_FENCE;
	signal_for(run, exchange->owner->peer, exchange, &request->wr.wr);
	scatter(run, request);

	if (opcode == IB_WR_RDMA_WRITE) {
		memcpy(exchange->shadow + offset, run->noise + pick(run, SPAN), length);
		flatten(request, NULL, exchange->shadow + offset);
		if (!pick(run, 4))
			add_immediate(run, exchange, request);
		return &request->wr.wr;
	}

	memcpy(request->expected, exchange->shadow + offset, length);
	if (!length || pick(run, 2))
		return &request->wr.wr;

	/* As rdma_rw reads. */
	region_map(sink, pick(run, PAGE_SIZE), length,
		   IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	request->sges[0] = (struct ib_sge) { sink->iova, length, sink->key };
	request->wr.wr.num_sge = 1;
	request->wr.wr.opcode = IB_WR_RDMA_READ_WITH_INV;
	sink->reg.wr.next = &request->wr.wr;
	return &sink->reg.wr;
}

static void use_region(struct run *run, struct exchange *exchange)
{
	struct ib_sge sge = compose(run, exchange, &exchange->answer);
	struct ib_send_wr send = { .opcode = IB_WR_SEND_WITH_INV, .sg_list = &sge, .num_sge = 1 };
	struct model_end *end = exchange->owner->peer;
	u32 i, offset = 0, size = exchange->region->length;
	struct ib_send_wr *chain = NULL, **tail = &chain;
	enum ib_wr_opcode opcode = IB_WR_RDMA_WRITE;

	exchange->count = 1 + pick(run, MAX_REQUESTS);
	exchange->next_request = 0;
	for (i = 0; i < exchange->count; i++) {
		struct request *request = &exchange->requests[i];
		u32 length;

		/* Often carry on from the last, so that they can be gathered. */
		if (!i || pick(run, 2)) {
			opcode = pick(run, 2) ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ;
			offset = pick(run, size / 2);
		}
		length = pick(run, 1 + min(size - offset, pick(run, 4) ? size : 256));
		if (pick(run, 5)) {
			*tail = plan(run, exchange, request, opcode, offset, length);
		} else {
			plan_atomic(run, exchange, request, pick(run, size / 2));
			*tail = &request->wr.wr;
		}
		tail = &request->wr.wr.next;
		offset += length;

		if (!pick(run, 3)) {
			post(end, chain);
			chain = NULL;
			tail = &chain;
		}
	}

	send.ex.invalidate_rkey = exchange->region->key;
	if (!pick(run, 3)) {
		send.opcode = IB_WR_SEND;
		send.send_flags = IB_SEND_FENCE;
	}
	signal_for(run, end, exchange, &send);
	*tail = &send;
	post(end, chain);
}

static void compare(struct run *run, const void *actual, const void *expected, u32 length,
		    const char *what)
{
	if (memcmp(actual, expected, length)) {
		KUNIT_FAIL(run->test, "seed %u: wrong %s", run->model->config.seed, what);
		run->failed = true;
	}
}

static void take_back(struct exchange *exchange)
{
	memset(exchange->region->memory, MODEL_POISON, SPAN);
}

static void finish_region(struct run *run, struct exchange *exchange, const struct ib_wc *wc)
{
	struct region *region = exchange->region;
	struct ib_send_wr invalidate = {
		.opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = region->key,
	};

	region_copy_out(region, run->scratch);
	compare(run, run->scratch, exchange->shadow, region->length, "region");

	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		KUNIT_EXPECT_EQ(run->test, wc->ex.invalidate_rkey, region->key);
		take_back(exchange);
	} else {
		signal_for(run, exchange->owner, exchange, &invalidate);
		post(exchange->owner, &invalidate);
	}
}

static void received(struct run *run, struct model_end *end, const struct ib_wc *wc)
{
	struct message *message = ib_virt_dma_to_ptr(wc->wr_id);
	struct exchange *exchange = &run->exchanges[message->exchange];

	KUNIT_EXPECT_EQ(run->test, wc->byte_len, offsetof(struct message, noise) + message->length);
	compare(run, message->noise, run->noise + message->noise_at, message->length, "message");
	post_recv(end, message, sizeof(*message));

	if (end == exchange->owner)
		finish_region(run, exchange, wc);
	else
		use_region(run, exchange);
	exchange->awaited--;
}

static void noticed(struct run *run, struct model_end *end, const struct ib_wc *wc)
{
	struct exchange *exchange = &run->exchanges[be32_to_cpu(wc->ex.imm_data) >> 8];
	u8 index = be32_to_cpu(wc->ex.imm_data);

	KUNIT_EXPECT_EQ(run->test, wc->byte_len, exchange->requests[index].length);
	post_recv(end, ib_virt_dma_to_ptr(wc->wr_id), sizeof(struct message));
	exchange->awaited--;
}

static void finish_request(struct run *run, struct request *request)
{
	if (request->wr.wr.opcode == IB_WR_RDMA_READ_WITH_INV) {
		KUNIT_EXPECT_FALSE(run->test, request->sink->mr->key.valid);
		region_copy_out(request->sink, run->scratch);
	} else if (request->wr.wr.opcode != IB_WR_RDMA_WRITE &&
		   request->wr.wr.opcode != IB_WR_RDMA_WRITE_WITH_IMM) {
		flatten(request, run->scratch, NULL);
	} else {
		/* If it were read after its completion, the region would show it. */
		flatten(request, NULL, run->noise);
		return;
	}
	compare(run, run->scratch, request->expected, request->length, "response");
}

static void completed(struct run *run, struct model_end *end, const struct ib_wc *wc)
{
	struct exchange *exchange = &run->exchanges[wc->wr_id >> 32];

	KUNIT_EXPECT_EQ(run->test, (u32)wc->wr_id, run->completed[side(end)]++);
	if (wc->opcode == IB_WC_LOCAL_INV)
		take_back(exchange);
	else if (wc->opcode != IB_WC_SEND)
		finish_request(run, &exchange->requests[exchange->next_request++]);
	exchange->awaited--;
}

/* Return: whether there was a completion. */
static bool consume(struct run *run, struct model_end *end)
{
	struct ib_wc wc;

	if (!efa_rc_cq_poll(&end->send_cq.ibcq, 1, &wc) &&
	    !efa_rc_cq_poll(&end->recv_cq.ibcq, 1, &wc))
		return false;

	KUNIT_ASSERT_EQ_MSG(run->test, wc.status, IB_WC_SUCCESS, "seed %u",
			    run->model->config.seed);
	if (wc.opcode == IB_WC_RECV)
		received(run, end, &wc);
	else if (wc.opcode == IB_WC_RECV_RDMA_WITH_IMM)
		noticed(run, end, &wc);
	else
		completed(run, end, &wc);
	return true;
}

/* Return: whether anything happened. */
static bool advance(struct run *run)
{
	struct model *model = run->model;
	struct exchange *exchange;
	bool any = false;

	for (exchange = run->exchanges; exchange < run->exchanges + EXCHANGES; exchange++) {
		if (!exchange->awaited && exchange->rounds < ROUNDS) {
			begin_round(run, exchange);
			any = true;
		}
	}

	/* Now and then a whole kind of event lags far behind. */
	if (!pick(run, 16))
		model->held = pick(run, 2) ? BIT(pick(run, MODEL_KINDS)) : 0;
	if (model->config.seed % 5 < 2 && !pick(run, 300))
		model_replace_path(model);
	any |= model_step(model) || model->held;
	any |= consume(run, &model->a);
	any |= consume(run, &model->b);
	return any;
}

static struct model_config configure(u32 seed)
{
	static const u16 mtus[] = { EFA_RC_MIN_PACKET, 4096, 8928 };
	static const u8 directs[] = { EFA_RC_DIRECT_ALL, EFA_RC_DIRECT_ALL, EFA_RC_DIRECT_READ, 0 };
	struct rnd_state state;
	u32 bits;

	prandom_seed_state(&state, ~seed);
	bits = prandom_u32_state(&state);
	return (struct model_config) {
		.seed = seed,
		/* Every run wraps the sequence numbers. */
		.first_seq = -(bits >> 24),
		.threshold = bits & BIT(0) ? 1024 : 6000,
		.window = bits & BIT(1) ? EFA_RC_MIN_WINDOW : EFA_RC_WINDOW,
		.mtu = mtus[seed % ARRAY_SIZE(mtus)],
		.read_depth = bits & BIT(2) ? 1 : EFA_RC_READ_DEPTH,
		.ord = bits & BIT(9) ? 2 : EFA_RC_READ_DEPTH,
		.grant_slots = bits & GENMASK(4, 3) ? EFA_RC_GRANT_SLOTS : 1,
		.slots = bits & BIT(5) ? 3 : 64,
		.maps = bits & GENMASK(7, 6) ? 32 : 3,
		.direct = directs[seed % ARRAY_SIZE(directs)],
		.refuse_percent = bits & BIT(8) ? 20 : 0,
		.repeat_percent = bits & BIT(11) ? 20 : 0,
		.unknown_percent = bits & BIT(10) ? 50 : 0,
	};
}

static void set_up(struct run *run, u32 seed)
{
	struct model_config config = configure(seed);
	struct model *model = model_create(run->test, &config);
	int i, j;

	run->model = model;
	for (i = 0; i < EXCHANGES; i++) {
		struct exchange *exchange = &run->exchanges[i];

		exchange->owner = i % 2 ? &model->a : &model->b;
		exchange->region = region_create(exchange->owner, REGION_PAGES);
		exchange->rounds = 0;
		for (j = 0; j < MAX_REQUESTS; j++)
			exchange->requests[j].sink = region_create(exchange->owner->peer,
								   REGION_PAGES + 1);
	}
	for (i = 0; i < RECEIVES; i++) {
		post_recv(&model->a, &run->inboxes[0][i], sizeof(struct message));
		post_recv(&model->b, &run->inboxes[1][i], sizeof(struct message));
	}
}

static u8 *buffer(struct kunit *test)
{
	u8 *memory = kunit_kmalloc(test, SPAN + PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static struct run *run_create(struct kunit *test)
{
	struct run *run = kunit_kzalloc(test, sizeof(*run), GFP_KERNEL);
	struct rnd_state state;
	int i, j;

	KUNIT_ASSERT_NOT_NULL(test, run);
	run->test = test;
	prandom_seed_state(&state, 1);
	prandom_bytes_state(&state, run->noise, sizeof(run->noise));
	for (i = 0; i < EXCHANGES; i++) {
		run->exchanges[i].shadow = buffer(test);
		for (j = 0; j < MAX_REQUESTS; j++) {
			run->exchanges[i].requests[j].buffer = buffer(test);
			run->exchanges[i].requests[j].expected = buffer(test);
		}
	}
	return run;
}

static void memory_and_completions_match_the_model(struct kunit *test)
{
	u64 totals[EFA_RC_STAT_EARLY_PACKETS + 1] = {};
	struct run *run = run_create(test);
	u32 seed, i;

	for (seed = first_seed; seed < first_seed + seeds && !run->failed; seed++) {
		set_up(run, seed);
		while (advance(run) && !run->failed)
			;

		for (i = 0; i < EXCHANGES && !run->failed; i++) {
			KUNIT_ASSERT_EQ_MSG(test, run->exchanges[i].awaited, 0, "seed %u stalled",
					    seed);
			KUNIT_EXPECT_TRUE(test, region_is_poison(run->exchanges[i].region));
		}
		for (i = 0; i < ARRAY_SIZE(totals); i++)
			totals[i] += model_stat(run->model, i);
		model_destroy(run->model);
	}

	/* Every path was taken. */
	for (i = 0; i < ARRAY_SIZE(totals); i++)
		KUNIT_EXPECT_GT_MSG(test, totals[i], 0, "counter %u", i);
}

static struct kunit_case random_cases[] = {
	KUNIT_CASE_SLOW(memory_and_completions_match_the_model),
	{}
};

static struct kunit_suite random_suite = { .name = "efa_rc_random", .test_cases = random_cases };
kunit_test_suite(random_suite);
