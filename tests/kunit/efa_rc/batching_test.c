// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The replies that a CQ holds back. The two ends stand for two of one server's connections. */

#include "model.h"

static void hold(struct kunit *test, struct efa_rc_cq *cq, struct efa_rc_conn *conn)
{
	KUNIT_EXPECT_TRUE(test, efa_rc_cq_hold(cq, conn));
	conn->tx.corked = true;
}

static void a_cq_holds_the_replies_of_every_connection(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct efa_rc_cq *cq = &model->a.recv_cq;

	KUNIT_EXPECT_FALSE(test, efa_rc_cq_hold(cq, &model->a.conn));

	cq->in_batch = true;
	hold(test, cq, &model->a.conn);
	hold(test, cq, &model->b.conn);
	hold(test, cq, &model->a.conn);
	efa_rc_cq_release(cq, efa_rc_batch_end);
	KUNIT_EXPECT_FALSE(test, model->a.conn.tx.corked);
	KUNIT_EXPECT_FALSE(test, model->b.conn.tx.corked);
}

/* The peer's queue pair is destroyed just then, and this one's next reply is posted. */
static void uncork_amid_others(struct efa_rc_conn *conn)
{
	struct model_end *end = container_of(conn, struct model_end, conn);

	KUNIT_ASSERT_TRUE(end->model->test, conn->tx.corked);
	efa_rc_batch_end(conn);
	efa_rc_cq_forget(&end->recv_cq, &end->peer->conn);
	efa_rc_cq_hold(&end->recv_cq, conn);
}

static void a_release_skips_what_goes_or_comes_meanwhile(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct efa_rc_cq *cq = &model->a.recv_cq;

	cq->in_batch = true;
	hold(test, cq, &model->a.conn);
	hold(test, cq, &model->b.conn);
	efa_rc_cq_release(cq, uncork_amid_others);
	KUNIT_EXPECT_FALSE(test, model->a.conn.tx.corked);
	KUNIT_EXPECT_TRUE(test, model->b.conn.tx.corked);
	KUNIT_EXPECT_TRUE(test, list_is_singular(&cq->held));
}

static void count_call(struct ib_cq *ibcq, void *calls)
{
	++*(int *)calls;
}

static void any_completion_of_a_batch_calls_the_consumer_once(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_cq *ibcq = &model->b.recv_cq.ibcq;
	struct ib_send_wr sends[4] = {};
	int i, calls = 0;

	/* Such a consumer is called at once. */
	ibcq->wc = model_buffer(model, sizeof(*ibcq->wc));
	ibcq->poll_ctx = IB_POLL_WORKQUEUE;
	ibcq->comp_handler = count_call;
	ibcq->cq_context = &calls;
	efa_rc_cq_arm(ibcq, IB_CQ_SOLICITED);

	for (i = 0; i < ARRAY_SIZE(sends); i++) {
		post_recv(&model->b, model_buffer(model, 1), 1);
		sends[i].opcode = IB_WR_SEND;
		sends[i].send_flags = i < 2 ? 0 : IB_SEND_SOLICITED;
		sends[i].next = i + 1 < ARRAY_SIZE(sends) ? &sends[i + 1] : NULL;
	}
	post(&model->a, sends);
	model_run(model);

	KUNIT_EXPECT_EQ(test, calls, 1);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_RX_MESSAGES), ARRAY_SIZE(sends));
	for (i = 0; i < ARRAY_SIZE(sends); i++)
		take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
}

static struct kunit_case batching_cases[] = {
	KUNIT_CASE(a_cq_holds_the_replies_of_every_connection),
	KUNIT_CASE(a_release_skips_what_goes_or_comes_meanwhile),
	KUNIT_CASE(any_completion_of_a_batch_calls_the_consumer_once),
	{}
};

static struct kunit_suite batching_suite = {
	.name = "efa_rc_batching",
	.test_cases = batching_cases,
};

kunit_test_suite(batching_suite);
