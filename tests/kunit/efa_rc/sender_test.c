// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Immediates whose sender the adapter does not name, or names as another peer. */

#include "model.h"

#define LENGTH	SZ_64K

static void write_and_send(struct model *model, struct region *region, u32 writes)
{
	while (writes--)
		post_rdma(&model->a, IB_WR_RDMA_WRITE, model_buffer(model, LENGTH), LENGTH,
			  region->key, region->iova + writes * LENGTH);
	post_send(&model->a, NULL, 0);
	post_recv(&model->b, NULL, 0);
}

static void writes_land_though_no_sender_is_ever_named(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *region;
	struct model *model;

	config.unknown_percent = 100;
	model = model_create(test, &config);
	region = region_share(&model->b, 3 * LENGTH, IB_ACCESS_REMOTE_WRITE);

	write_and_send(model, region, 3);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_DIRECT_BYTES), 3 * LENGTH);
}

static void a_confirmation_is_as_specified(struct kunit *test)
{
	static const u8 landed[] = { 11, 0, 0, 0, 0xe8, 3, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0 };
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 2 * LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_LAND);
	write_and_send(model, region, 2);
	model_run(model);

	efa_rc_conn_landed(&model->b.conn, 0, 1000, EFA_RC_UNKNOWN_SOURCE);
	model_turn(&model->b);
	KUNIT_EXPECT_EQ(test, model->last_packet[1], 4);
	model_run(model);
	KUNIT_EXPECT_MEMEQ(test, model->last_packet + EFA_RC_HDR_SIZE, landed, sizeof(landed));
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
}

static void a_forged_immediate_neither_hastens_nor_harms(struct kunit *test)
{
	static const u32 sources[] = { EFA_RC_UNKNOWN_SOURCE, MODEL_SOURCE + 1 };
	int i, ahead;

	for (i = 0; i < ARRAY_SIZE(sources); i++) {
		struct model *model = model_create(test, &model_defaults);
		struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

		model->held = BIT(MODEL_TRANSFER);
		for (ahead = 0; ahead < 8; ahead++)
			efa_rc_conn_landed(&model->b.conn, 0, 1000 + ahead, sources[i]);
		write_and_send(model, region, 1);
		model_run(model);
		model_wait(&model->b, 5);
		KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

		model->held = 0;
		model_run(model);
		take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);

		/* The claims that are left are on packets, and are no gap. */
		model_wait(&model->b, 20);
		write_and_send(model, region, 0);
		model_run(model);
		take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
		model_destroy(model);
	}
}

/* Its 16 bits could then be those of a WRITE that was confirmed long ago. */
static void an_immediate_is_doubted_on_a_path_that_has_long_had_no_packet(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct efa_rc_conn *conn = &model->b.conn;
	u32 next;

	region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	write_and_send(model, NULL, 0);
	model_run(model);
	next = conn->rx.next;

	conn->paths.at[0].heard = next - U16_MAX;
	efa_rc_conn_landed(conn, 0, next, MODEL_SOURCE);
	KUNIT_EXPECT_EQ(test, conn->rx.next, next);

	conn->paths.at[0].heard = next - S16_MAX;
	efa_rc_conn_landed(conn, 0, next, MODEL_SOURCE);
	KUNIT_EXPECT_EQ(test, conn->rx.next, next + 1);
}

static struct kunit_case sender_cases[] = {
	KUNIT_CASE(writes_land_though_no_sender_is_ever_named),
	KUNIT_CASE(a_confirmation_is_as_specified),
	KUNIT_CASE(a_forged_immediate_neither_hastens_nor_harms),
	KUNIT_CASE(an_immediate_is_doubted_on_a_path_that_has_long_had_no_packet),
	{}
};

static struct kunit_suite sender_suite = { .name = "efa_rc_sender", .test_cases = sender_cases };
kunit_test_suite(sender_suite);
