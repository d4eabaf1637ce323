// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What was on a path that is lost. */

#include "model.h"

#define LENGTH	SZ_64K

static void a_lost_packet_waits_for_a_path_and_is_delivered_once(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	post_recv(&model->b, NULL, 0);
	post_recv(&model->b, NULL, 0);
	model->held = BIT(MODEL_RECEIVE);
	model->ack_status = IB_WC_RETRY_EXC_ERR;
	post_send(&model->a, NULL, 0);
	model_wait(&model->a, 60);
	KUNIT_EXPECT_EQ(test, model->a.conn.paths.open, 0);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = 0;
	model->ack_status = IB_WC_SUCCESS;
	model_replace_path(model);
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));
}

static void step_until(struct model *model, enum model_kind kind)
{
	u32 before = model->happened[kind];

	while (model->happened[kind] == before)
		KUNIT_ASSERT_TRUE(model->test, model_step(model));
}

static void an_atomic_whose_answer_is_lost_is_not_carried_out_again(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, PAGE_SIZE, IB_ACCESS_REMOTE_ATOMIC);
	u64 *result = model_buffer(model, sizeof(*result));
	u64 *words = model_buffer(model, PAGE_SIZE), before;
	struct ib_sge sge = dma_sge(result, sizeof(*result));
	struct ib_atomic_wr wr = {
		.wr = {
			.opcode = IB_WR_ATOMIC_FETCH_AND_ADD, .send_flags = IB_SEND_SIGNALED,
			.sg_list = &sge, .num_sge = 1,
		},
		.remote_addr = ALIGN(region->iova, sizeof(u64)),
		.compare_add = 3,
		.rkey = region->key,
	};

	memset(&before, MODEL_POISON, sizeof(before));
	post(&model->a, &wr.wr);
	step_until(model, MODEL_RECEIVE);
	model_replace_path(model);
	model_run(model);

	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, *result, before);
	region_copy_out(region, (u8 *)words);
	memcpy(words, (u8 *)words + (wr.remote_addr - region->iova), sizeof(*words));
	KUNIT_EXPECT_EQ(test, *words, before + 3);
}

static void a_repair_takes_effect_only_when_the_old_grant_is_gone(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_LAND);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_DONE], 1);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = BIT(MODEL_DESTROY);
	model_replace_path(model);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_RELAYED_BYTES), LENGTH);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
}

static void post_two(struct model *model, enum ib_wr_opcode opcode, struct region *regions[2])
{
	int i;

	for (i = 0; i < 2; i++)
		regions[i] = region_share(&model->b, LENGTH, EFA_RC_REMOTE_ACCESS);
	for (i = 0; i < 2; i++)
		post_rdma(&model->a, opcode, model_buffer(model, LENGTH), LENGTH, regions[i]->key,
			  regions[i]->iova);
}

static void expect_the_second_to_be_blamed(struct model *model)
{
	model_hear_close(&model->a);
	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
	take_wc(model, &model->a.send_cq, IB_WC_REM_ACCESS_ERR);
}

static void a_refused_repair_blames_its_own_write(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *regions[2];

	model->held = BIT(MODEL_LAND);
	post_two(model, IB_WR_RDMA_WRITE, regions);
	model_run(model);
	KUNIT_ASSERT_EQ(test, model->happened[MODEL_DONE], 2);

	model->held |= BIT(MODEL_DESTROY);
	post_local_inv(&model->b, regions[1]->key);
	model_replace_path(model);
	model_run(model);
	expect_the_second_to_be_blamed(model);
}

static void a_refused_answer_blames_its_own_read(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *regions[2];
	struct model *model;

	config.direct = 0;
	config.mtu = EFA_RC_MIN_PACKET;
	config.slots = 4;
	model = model_create(test, &config);
	post_two(model, IB_WR_RDMA_READ, regions);
	model->held = BIT(MODEL_ACK);
	model_run(model);

	model->held = BIT(MODEL_RECEIVE);
	post_local_inv(&model->b, regions[1]->key);
	model_run(model);
	expect_the_second_to_be_blamed(model);
}

/* An integrity MR must get each byte once. */
static void a_read_gets_only_what_it_lacks(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *region;
	struct model *model;
	int pieces;

	config.direct = 0;
	config.mtu = EFA_RC_MIN_PACKET;
	model = model_create(test, &config);
	region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);
	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	for (pieces = 0; pieces < 30; pieces++)
		step_until(model, MODEL_RECEIVE);
	KUNIT_ASSERT_GT(test, model->a.conn.tables->arrived.count, 2);

	model_replace_path(model);
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_RX_BYTES), LENGTH);
}

static void an_old_roster_drops_no_new_path(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	model_replace_path(model);
	efa_rc_conn_take_roster(&model->a.conn, (struct efa_rc_roster) { model->epoch - 1 });
	KUNIT_EXPECT_EQ(test, model->a.conn.paths.open, 1);
	efa_rc_conn_take_roster(&model->a.conn, (struct efa_rc_roster) { model->epoch });
	KUNIT_EXPECT_EQ(test, model->a.conn.paths.open, 0);
}

static struct kunit_case failover_cases[] = {
	KUNIT_CASE(a_lost_packet_waits_for_a_path_and_is_delivered_once),
	KUNIT_CASE(an_atomic_whose_answer_is_lost_is_not_carried_out_again),
	KUNIT_CASE(a_repair_takes_effect_only_when_the_old_grant_is_gone),
	KUNIT_CASE(a_refused_repair_blames_its_own_write),
	KUNIT_CASE(a_refused_answer_blames_its_own_read),
	KUNIT_CASE(a_read_gets_only_what_it_lacks),
	KUNIT_CASE(an_old_roster_drops_no_new_path),
	{}
};

static struct kunit_suite failover_suite = {
	.name = "efa_rc_failover",
	.test_cases = failover_cases,
};

kunit_test_suite(failover_suite);
