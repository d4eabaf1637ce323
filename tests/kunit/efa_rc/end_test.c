// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a connection ends: fence, flush and close. */

#include "model.h"

#define LENGTH	SZ_64K

static void a_flush_waits_until_grants_are_deregistered(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_TRANSFER) | BIT(MODEL_DESTROY);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	model_run(model);

	model_fail(&model->b);
	/* The marker of ib_drain_sq(). */
	post(&model->b, &(&(struct ib_rdma_wr) { .wr.opcode = IB_WR_RDMA_WRITE })->wr);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.send_cq));

	model->held = BIT(MODEL_TRANSFER);
	model_run(model);
	take_wc(model, &model->b.send_cq, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_DESTROY], 1);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_INV], 0);

	model->held = 0;
	model_run(model);
	KUNIT_EXPECT_TRUE(test, region_is_poison(region));
}

static void a_flush_waits_for_our_own_read(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);

	model->held = BIT(MODEL_TRANSFER);
	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	model_run(model);
	model_fail(&model->a);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
}

static void receives_are_flushed_before_sends(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	u8 *buffer = model_buffer(model, 2);

	model->a.conn.rq.queue.cq = &model->a.send_cq;
	post_send(&model->a, &buffer[0], 1);
	post_recv(&model->a, &buffer[1], 1);
	model_fail(&model->a);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR).wr_id,
			(uintptr_t)&buffer[1]);
}

static void a_flush_is_in_order_and_goes_on(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };
	struct ib_wc wc;
	int i;

	for (wr.wr_id = 0; wr.wr_id < 3; wr.wr_id++)
		post(&model->a, &wr);
	post_recv(&model->a, NULL, 0);
	efa_rc_conn_fail(&model->a.conn, IB_WC_RETRY_EXC_ERR, 13);
	model_turn(&model->a);
	post(&model->a, &wr);
	post_recv(&model->a, NULL, 0);

	wc = take_wc(model, &model->a.send_cq, IB_WC_RETRY_EXC_ERR);
	KUNIT_EXPECT_EQ(test, wc.vendor_err, 13);
	for (i = 1; i < 4; i++) {
		wc = take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
		KUNIT_EXPECT_EQ(test, wc.wr_id, i);
		KUNIT_EXPECT_PTR_EQ(test, wc.qp, &model->a.qp);
	}
	take_wc(model, &model->a.recv_cq, IB_WC_WR_FLUSH_ERR);
	take_wc(model, &model->a.recv_cq, IB_WC_WR_FLUSH_ERR);
}

static void a_gap_is_waited_for_less_long_than_a_receive(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	post_send(&model->a, NULL, 0);
	model_run(model);
	model_wait(&model->b, 60);
	post_recv(&model->b, NULL, 0);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	model_wait(&model->b, 60);

	region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	efa_rc_conn_landed(&model->b.conn, 0, model->b.conn.rx.next + 1, MODEL_SOURCE);
	model_wait(&model->b, 44);
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_RUNNING);
	model_wait(&model->b, 2);
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_CLOSED);
}

static void a_flush_closes_its_keys_to_other_connections(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);
	struct efa_rc_domain *domain = &model->b.conn.domain;

	KUNIT_EXPECT_TRUE(test, efa_rc_key_allows(domain, region->key, region->iova, 1,
						  IB_ACCESS_REMOTE_WRITE));
	model_fail(&model->b);
	KUNIT_EXPECT_FALSE(test, efa_rc_key_allows(domain, region->key, region->iova, 1,
						   IB_ACCESS_REMOTE_WRITE));
}

static void the_peers_fault_becomes_our_status(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, 8), 8, 0x4200, 0);
	model_run(model);
	model_hear_close(&model->a);
	take_wc(model, &model->a.send_cq, IB_WC_REM_ACCESS_ERR);
}

/* Return: a model in which b's one shared receive holds the start of a SEND of @length. */
static struct model *filling_a_shared_receive(struct kunit *test, u32 length)
{
	struct model_config config = model_defaults;
	struct ib_recv_wr wr = { .num_sge = 1 };
	const struct ib_recv_wr *bad;
	struct model *model;
	struct ib_sge sge;

	config.srq = true;
	config.slots = 2;
	model = model_create(test, &config);
	sge = dma_sge(model_buffer(model, LENGTH), LENGTH);
	wr.sg_list = &sge;
	KUNIT_ASSERT_EQ(test, efa_rc_queue_post_recv(&model->b.srq.queue, &wr, &bad), 0);

	model->held = BIT(MODEL_ACK);
	post_send(&model->a, model_buffer(model, length), length);
	model_run(model);
	return model;
}

static void a_message_that_is_too_long_costs_no_shared_receive(struct kunit *test)
{
	struct model *model = filling_a_shared_receive(test, LENGTH + 1);

	model->held = 0;
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_REQUEST);
	KUNIT_EXPECT_EQ(test, model->b.srq.queue.nr_posted, 1);
}

static void a_stalled_message_yields_its_shared_receive_to_others(struct kunit *test)
{
	struct model *model = filling_a_shared_receive(test, LENGTH);
	struct list_head other;

	model_wait(&model->b, 60);
	KUNIT_EXPECT_EQ(test, model->b.srq.queue.nr_posted, 0);

	list_add(&other, &model->b.srq.waiters);
	model_wait(&model->b, 1);
	list_del(&other);
	KUNIT_EXPECT_EQ(test, model->b.srq.queue.nr_posted, 1);
}

static void failovers_excuse_a_stalled_message_only_for_a_while(struct kunit *test)
{
	struct model *model = filling_a_shared_receive(test, LENGTH);
	struct list_head other;
	u32 seconds;

	list_add(&other, &model->b.srq.waiters);
	for (seconds = 0; seconds < 60 && !model->b.srq.queue.nr_posted; seconds++) {
		efa_rc_conn_open_path(&model->b.conn, 1, ++model->epoch);
		efa_rc_conn_drop_path(&model->b.conn, 1);
		model_turn(&model->b);
		model_wait(&model->b, 1);
	}
	list_del(&other);
	KUNIT_EXPECT_EQ(test, seconds, 21);
}

static void a_half_filled_shared_receive_goes_back(struct kunit *test)
{
	struct model *model = filling_a_shared_receive(test, LENGTH);
	struct efa_rc_wqe *wqe = efa_rc_first_wqe(&model->b.conn.rq.posted);

	KUNIT_ASSERT_TRUE(test, wqe && wqe->done);

	model_fail(&model->b);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));
	KUNIT_EXPECT_EQ(test, model->b.srq.queue.nr_posted, 1);
	KUNIT_EXPECT_PTR_EQ(test, efa_rc_first_wqe(&model->b.srq.queue.inbox), wqe);
	KUNIT_EXPECT_EQ(test, wqe->done | wqe->planned, 0);
}

static void a_peer_cannot_keep_shared_receives_behind_a_read(struct kunit *test)
{
	struct model_config config = model_defaults;
	const struct ib_recv_wr *bad;
	struct region *region;
	struct model *model;

	config.srq = true;
	model = model_create(test, &config);
	region = region_share(&model->a, LENGTH, IB_ACCESS_REMOTE_READ);
	KUNIT_ASSERT_EQ(test, efa_rc_queue_post_recv(&model->b.srq.queue, &(struct ib_recv_wr) {},
						     &bad), 0);

	model->held = BIT(MODEL_TRANSFER);
	post_rdma(&model->b, IB_WR_RDMA_READ, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);
	post_send(&model->a, NULL, 0);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);

	/* While the READ still has its buffer. */
	model->held = 0;
	model_run(model);
}

static void a_direct_cq_gets_no_flush_of_an_unsignalled_invalidation(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };

	efa_rc_conn_fail(&model->a.conn, IB_WC_WR_FLUSH_ERR, 0);
	post(&model->a, &wr);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);

	model->a.send_cq.ibcq.poll_ctx = IB_POLL_DIRECT;
	post(&model->a, &wr);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));
}

static struct kunit_case end_cases[] = {
	KUNIT_CASE(a_flush_waits_until_grants_are_deregistered),
	KUNIT_CASE(a_flush_waits_for_our_own_read),
	KUNIT_CASE(receives_are_flushed_before_sends),
	KUNIT_CASE(a_flush_is_in_order_and_goes_on),
	KUNIT_CASE(a_gap_is_waited_for_less_long_than_a_receive),
	KUNIT_CASE(a_flush_closes_its_keys_to_other_connections),
	KUNIT_CASE(the_peers_fault_becomes_our_status),
	KUNIT_CASE(a_message_that_is_too_long_costs_no_shared_receive),
	KUNIT_CASE(a_stalled_message_yields_its_shared_receive_to_others),
	KUNIT_CASE(failovers_excuse_a_stalled_message_only_for_a_while),
	KUNIT_CASE(a_half_filled_shared_receive_goes_back),
	KUNIT_CASE(a_peer_cannot_keep_shared_receives_behind_a_read),
	KUNIT_CASE(a_direct_cq_gets_no_flush_of_an_unsignalled_invalidation),
	{}
};

static struct kunit_suite end_suite = { .name = "efa_rc_end", .test_cases = end_cases };
kunit_test_suite(end_suite);
