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

static struct kunit_case batching_cases[] = {
	KUNIT_CASE(a_cq_holds_the_replies_of_every_connection),
	KUNIT_CASE(a_release_skips_what_goes_or_comes_meanwhile),
	{}
};

static struct kunit_suite batching_suite = {
	.name = "efa_rc_batching",
	.test_cases = batching_cases,
};

kunit_test_suite(batching_suite);
