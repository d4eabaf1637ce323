// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A request succeeds only on the peer's word, and when that word is sent. */

#include "model.h"

#define LENGTH		SZ_64K
#define ACK_REQUEST	8

static void post_unsignalled(struct model_end *end)
{
	post(end, &(struct ib_send_wr) { .opcode = IB_WR_SEND });
}

static void a_send_succeeds_when_it_is_delivered(struct kunit *test)
{
	static const u8 acknowledgment[] = {
		2, 0, 0x0a, 0, 0xe8, 3, 0, 0, 0x0a, 0, 0xde, 0xc0, 1, 2, 3, 4,
		0xe9, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0,
		1, 0, 0, 0, 1, 0, 0, 0,
	};
	struct model *model = model_create(test, &model_defaults);

	post_send(&model->a, NULL, 0);
	KUNIT_EXPECT_EQ(test, model->last_packet[1], ACK_REQUEST);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	/* The adapter's own acknowledgment of the SEND is not needed. */
	model->held = BIT(MODEL_ACK);
	post_recv(&model->b, NULL, 0);
	KUNIT_ASSERT_EQ(test, model->last_length, sizeof(acknowledgment));
	KUNIT_EXPECT_MEMEQ(test, model->last_packet, acknowledgment, sizeof(acknowledgment));
	model_run(model);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).opcode, IB_WC_SEND);
}

static void a_message_that_waits_for_its_invalidation_has_not_succeeded(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_INV);
	post_recv(&model->b, NULL, 0);
	post_send_inv(&model->a, region->key);
	model_run(model);
	efa_rc_conn_ping(&model->b.conn);
	model_turn(&model->b);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->a.conn.tx.acked.seq, model->a.conn.tx.next);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
}

static void a_write_needs_the_word_whether_direct_or_relayed(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	u8 *data = model_buffer(model, LENGTH);

	model->held = BIT(MODEL_RECEIVE) | BIT(MODEL_LAND);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, LENGTH, region->key, region->iova);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, 8, region->key, region->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_DONE], 1);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
}

static void an_answer_acknowledges_its_command(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	model->a.conn.rq.queue.cq = &model->a.send_cq;
	post_recv(&model->a, NULL, 0);
	post_recv(&model->b, NULL, 0);
	post_send(&model->a, NULL, 0);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, efa_rc_conn_owes_ack(&model->b.conn));

	post_unsignalled(&model->b);
	model_run(model);
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_owes_ack(&model->b.conn));
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).opcode, IB_WC_SEND);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 2);
}

static void a_finished_read_asks_for_what_holds_it_up(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);

	model->held = BIT(MODEL_TRANSFER);
	post_recv(&model->b, NULL, 0);
	post_unsignalled(&model->a);
	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 1);

	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 3);
}

static void a_fenced_invalidation_asks_for_what_holds_it_up(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->a, 4096, IB_ACCESS_REMOTE_READ);

	post_recv(&model->b, NULL, 0);
	post_unsignalled(&model->a);
	post(&model->a, &(struct ib_send_wr) {
		.opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_FENCE,
		.ex.invalidate_rkey = region->key,
	});
	KUNIT_EXPECT_TRUE(test, region->mr->key.valid);
	model_run(model);
	KUNIT_EXPECT_FALSE(test, region->mr->key.valid);
}

static void a_fenced_invalidation_asks_for_its_own_chain(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->a, 4096, IB_ACCESS_REMOTE_READ);
	struct ib_send_wr invalidation = {
		.opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_FENCE,
		.ex.invalidate_rkey = region->key,
	};

	/* The result of a path's first packet does give a turn. */
	post_recv(&model->b, NULL, 0);
	post_recv(&model->b, NULL, 0);
	post_send(&model->a, NULL, 0);
	model_run(model);

	post(&model->a, &(struct ib_send_wr) { .opcode = IB_WR_SEND, .next = &invalidation });
	model_run(model);
	KUNIT_EXPECT_FALSE(test, region->mr->key.valid);
}

/* Only the first of two messages finds a receive, and b closes before a hears of it. */
static void a_close_acknowledges_just_what_was_delivered(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_send_wr second = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED };
	struct ib_send_wr first = second;

	first.next = &second;
	post_recv(&model->b, NULL, 0);
	post(&model->a, &first);
	model_run(model);
	model_fail(&model->b);

	/* It has given up its address handle too, which a notices first. */
	model->ack_status = IB_WC_RETRY_EXC_ERR;
	post_send(&model->a, NULL, 0);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model_hear_close(&model->a);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
}

static void a_word_about_unsent_messages_fails_the_connection(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	model->b.conn.rx.msn++;
	efa_rc_conn_ping(&model->b.conn);
	model_turn(&model->b);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->a.conn.end.ours.fault, EFA_RC_FAULT_REQUEST);
}

static void an_applied_message_is_delivered_though_its_connection_fails(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_INV);
	post_recv(&model->b, NULL, 0);
	post_send_inv(&model->a, region->key);
	model_run(model);
	model_fail(&model->b);

	model->held = 0;
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
}

static void a_registration_needs_no_word(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->a, LENGTH / PAGE_SIZE);
	struct ib_send_wr send = { .opcode = IB_WR_SEND };

	region_map(region, 0, LENGTH, IB_ACCESS_REMOTE_WRITE);
	region->reg.wr.send_flags = IB_SEND_SIGNALED;
	region->reg.wr.next = &send;
	model->held = BIT(MODEL_ARRIVE);
	post(&model->a, &region->reg.wr);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_GRANTS), 1);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).opcode,
			IB_WC_REG_MR);
}

static struct kunit_case ack_cases[] = {
	KUNIT_CASE(a_send_succeeds_when_it_is_delivered),
	KUNIT_CASE(a_message_that_waits_for_its_invalidation_has_not_succeeded),
	KUNIT_CASE(a_write_needs_the_word_whether_direct_or_relayed),
	KUNIT_CASE(an_answer_acknowledges_its_command),
	KUNIT_CASE(a_finished_read_asks_for_what_holds_it_up),
	KUNIT_CASE(a_fenced_invalidation_asks_for_what_holds_it_up),
	KUNIT_CASE(a_fenced_invalidation_asks_for_its_own_chain),
	KUNIT_CASE(a_close_acknowledges_just_what_was_delivered),
	KUNIT_CASE(a_word_about_unsent_messages_fails_the_connection),
	KUNIT_CASE(an_applied_message_is_delivered_though_its_connection_fails),
	KUNIT_CASE(a_registration_needs_no_word),
	{}
};

static struct kunit_suite ack_suite = { .name = "efa_rc_ack", .test_cases = ack_cases };
kunit_test_suite(ack_suite);
