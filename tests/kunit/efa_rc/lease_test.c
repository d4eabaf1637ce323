// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests that are late, and whether their sender still stands behind them. */

#include "model.h"

#define LENGTH	SZ_64K

/* Have a's packets stay in the fabric for @ms. */
static void send_late(struct model *model, u32 ms)
{
	model->held = BIT(MODEL_ARRIVE);
	post_recv(&model->b, NULL, 0);
	post_send(&model->a, NULL, 0);
	model_sleep(model, ms);
	model->held = 0;
}

static void the_clocks_are_as_specified(struct kunit *test)
{
	static const u8 clocks[] = { 0x07, 0x04, 0, 0, 0x05, 0x04, 0, 0 };
	struct model *model = model_create(test, &model_defaults);

	model_sleep(model, 7);
	post_send(&model->b, NULL, 0);
	model_run(model);
	model_sleep(model, 1024);
	post_send(&model->a, NULL, 0);
	KUNIT_EXPECT_MEMEQ(test, model->last_packet + 20, clocks, sizeof(clocks));
}

static void a_flushed_request_takes_no_effect_a_second_later(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);

	post_rdma(&model->a, IB_WR_RDMA_WRITE, "x", 1, region->key, region->iova);
	send_late(model, 0);
	model_fail(&model->a);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);

	model_sleep(model, 1000);
	model_run(model);
	model_wait(&model->b, 14);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	model_wait(&model->b, 2);
	take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_TRUE(test, region_is_poison(region));
}

/* The adapter has acknowledged it. Its consumer gives up before the challenge comes. */
static void a_late_send_neither_succeeds_nor_arrives(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	send_late(model, 5000);
	model->held = BIT(MODEL_RECEIVE);
	model_run(model);
	model_fail(&model->a);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);

	model->held = 0;
	model_run(model);
	model_hear_close(&model->b);
	take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
}

static void a_late_request_of_a_live_peer_costs_one_round_trip(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	send_late(model, 5000);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	/* The SEND, the challenge, its answer and the acknowledgment. */
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 4);
}

static void a_late_answer_is_asked_for_again(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	send_late(model, 5000);
	while (model->happened[MODEL_RECEIVE] < 2)
		KUNIT_ASSERT_TRUE(test, model_step(model));
	model_sleep(model, 5000);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	model_wait(&model->b, 1);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
}

static void an_idle_connection_costs_no_packet(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	model_wait(&model->b, 300);
	send_late(model, 0);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	/* The SEND and its acknowledgment. */
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 2);
}

static const struct skew {
	const char *name;
	u64 a_ms;
	u64 b_ms;
} skews[] = {
	{ "the sender's clock stood still", 0, 60000 },
	{ "the receiver's clock stood still", 60000, 0 },
	{ "the sender's clock is fast", 3603600, 3600000 },
	{ "half a wrap", BIT_ULL(31) + 5000, BIT_ULL(31) + 5000 },
	{ "a whole wrap", BIT_ULL(32), BIT_ULL(32) },
};

KUNIT_ARRAY_PARAM_DESC(skew, skews, name);

static void clocks_that_part_neither_stall_nor_fool_it(struct kunit *test)
{
	const struct skew *skew = test->param_value;
	int flushed;

	for (flushed = 0; flushed < 2; flushed++) {
		struct model *model = model_create(test, &model_defaults);

		model->a.now += skew->a_ms;
		model->b.now += skew->b_ms;
		send_late(model, 0);
		if (flushed) {
			model_fail(&model->a);
			model_sleep(model, 3600);
		}
		model_run(model);
		KUNIT_EXPECT_EQ(test, cq_is_empty(&model->b.recv_cq), flushed);
		model_destroy(model);
	}
}

/* It was applied in time, but its completion has waited for the adapter. */
static void a_flushed_message_is_not_delivered_late(struct kunit *test)
{
	struct model_config config = model_defaults;
	const struct ib_recv_wr *bad;
	struct region *region;
	struct model *model;
	int srq;

	for (srq = 0; srq < 2; srq++) {
		config.srq = srq;
		model = model_create(test, &config);
		region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
		if (srq)
			efa_rc_queue_post_recv(&model->b.srq.queue, &(struct ib_recv_wr) {}, &bad);
		else
			post_recv(&model->b, NULL, 0);

		post_send_inv(&model->a, region->key);
		model_fail(&model->a);
		model->held = BIT(MODEL_INV);
		model_run(model);
		KUNIT_EXPECT_FALSE(test, region->mr->key.valid);

		model_sleep(model, 1000);
		model->held = 0;
		model_run(model);
		model_fail(&model->b);
		if (!srq)
			take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
		KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));
		KUNIT_EXPECT_EQ(test, model->b.srq.queue.nr_posted, srq);
		model_destroy(model);
	}
}

static struct kunit_case lease_cases[] = {
	KUNIT_CASE(the_clocks_are_as_specified),
	KUNIT_CASE(a_flushed_request_takes_no_effect_a_second_later),
	KUNIT_CASE(a_late_send_neither_succeeds_nor_arrives),
	KUNIT_CASE(a_late_request_of_a_live_peer_costs_one_round_trip),
	KUNIT_CASE(a_late_answer_is_asked_for_again),
	KUNIT_CASE(an_idle_connection_costs_no_packet),
	KUNIT_CASE_PARAM(clocks_that_part_neither_stall_nor_fool_it, skew_gen_params),
	KUNIT_CASE(a_flushed_message_is_not_delivered_late),
	{}
};

static struct kunit_suite lease_suite = { .name = "efa_rc_lease", .test_cases = lease_cases };
kunit_test_suite(lease_suite);
