// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Flushing, teardown with requests in flight, and stopping the device. */
#include <kunit/test-bug.h>

#include "fake.h"

static void fail_qp(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	KUNIT_ASSERT_EQ(test, efa_modify_qp(rig.qp, &attr, IB_QP_STATE, NULL), 0);
}

static void error_state_keeps_results_and_flushes_the_rest(struct kunit *test)
{
	struct ib_send_wr drain = { .wr_id = 5, .opcode = IB_WR_RDMA_WRITE };
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(test, post_empty_send(1), 0);
	KUNIT_ASSERT_EQ(test, post_empty_send(2), 0);
	KUNIT_ASSERT_EQ(test, post_empty_send(3), 0);
	KUNIT_ASSERT_EQ(test, post_recv(4, 64), 0);
	complete_request(1, sq_id(1), 0);
	complete_request(1, sq_id(1), 0);
	complete_request(1, sq_id(2), 7);

	fail_qp(test);
	KUNIT_EXPECT_EQ(test, fake_last_command()[2], 4);
	fake_forget();
	fail_qp(test);
	KUNIT_ASSERT_EQ(test, efa_post_send(rig.qp, &drain, &bad), 0);
	KUNIT_ASSERT_EQ(test, post_recv(6, 64), 0);
	/* An entry that trails the destroy completes nothing twice. */
	complete_request(1, sq_id(0), 1);

	expect_wc(test, 2, IB_WC_SUCCESS, IB_WC_SEND);
	expect_wc(test, 3, IB_WC_REM_ACCESS_ERR, IB_WC_SEND);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_SEND);
	expect_wc(test, 5, IB_WC_WR_FLUSH_ERR, IB_WC_RDMA_WRITE);
	expect_wc(test, 4, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
	expect_wc(test, 6, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
	expect_no_wc(test);

	drop(test, rig.qp);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
}

static void failed_queue_still_has_a_depth(struct kunit *test)
{
	int lap, i;

	fail_qp(test);
	for (lap = 0; lap < 3; lap++) {
		for (i = 0; i < 8; i++)
			KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);
		KUNIT_EXPECT_EQ(test, post_empty_send(8), -ENOMEM);
		for (i = 0; i < 8; i++)
			expect_wc(test, i, IB_WC_WR_FLUSH_ERR, IB_WC_SEND);
	}
}

static void flush_calls_an_armed_handler_later(struct kunit *test)
{
	int err, events;

	fail_qp(test);
	efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP);

	/* As under a consumer's lock, which its handler also takes. */
	local_irq_disable();
	err = post_empty_send(1) ?: post_empty_send(2);
	events = rig.events;
	local_irq_enable();
	KUNIT_EXPECT_EQ(test, err, 0);
	KUNIT_EXPECT_EQ(test, events, 0);

	irq_work_sync(&to_efa_cq(rig.cq)->soft_event);
	KUNIT_EXPECT_EQ(test, rig.events, 1);

	/* The device has sent no event, so the count is still 0. */
	fake_forget();
	efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP);
	EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, 0x80000000 });
}

/* Whatever it reports, the device may still use the buffers. It takes no doorbell. */
static void post_and_poll_within_the_fence(void)
{
	struct kunit *test = kunit_get_current_test();
	unsigned int writes = fake->num_writes;
	struct ib_wc wc;

	fake->on_fence = NULL;
	KUNIT_EXPECT_EQ(test, post_recv(2, 64), 0);
	complete_request(2, rq_id(0), 1);
	KUNIT_EXPECT_EQ(test, efa_poll_cq(rig.cq, 1, &wc), 0);
	KUNIT_EXPECT_EQ(test, fake->num_writes, writes);
}

static void flush_waits_for_the_destroy(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	fake->on_fence = post_and_poll_within_the_fence;
	fail_qp(test);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
	expect_wc(test, 2, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static void flush_waits_for_the_reset(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	fake->on_fence = post_and_poll_within_the_fence;
	efa_stop(&fake->dev, EFA_RESET_OTHER);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
	expect_wc(test, 2, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static void complete_and_poll_within_the_fence(void)
{
	struct kunit *test = kunit_get_current_test();

	fake->on_fence = NULL;
	complete_request(2, rq_id(1), 0);
	expect_no_wc(test);
}

/* A completion would point to the QP, which the core frees next. */
static void destroy_shows_no_completion(struct kunit *test)
{
	int i;

	for (i = 0; i < 3; i++)
		KUNIT_ASSERT_EQ(test, post_recv(i, 64), 0);
	complete_request(2, rq_id(0), 0);
	scoped_guard(spinlock_irq, &to_efa_cq(rig.cq)->lock)
		efa_cq_park_all(to_efa_cq(rig.cq));
	efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP);

	fake->on_fence = complete_and_poll_within_the_fence;
	drop(test, rig.qp);
	irq_work_sync(&to_efa_cq(rig.cq)->soft_event);
	KUNIT_EXPECT_EQ(test, rig.events, 0);
	expect_no_wc(test);
}

static void entries_of_a_destroyed_qp_miss_its_successor(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	complete_request(2, rq_id(0), 0);

	/* The same QP number, and the same request id. */
	rig_up(test, EFA_QPT_SRD, 8);
	KUNIT_ASSERT_EQ(test, post_recv(2, 64), 0);
	expect_no_wc(test);
	complete_request(2, rq_id(0), 0);
	expect_wc(test, 2, IB_WC_SUCCESS, IB_WC_RECV);
}

static void destroy_that_stays_busy_stops_the_device(struct kunit *test)
{
	fake->dev.admin.timeout_ms = 20;
	fake->busy_responses = INT_MAX;
	drop(test, rig.qp);
	KUNIT_EXPECT_EQ(test, fake->resets, 1);
}

static void stopped_device_is_left_alone(struct kunit *test)
{
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	efa_stop(&fake->dev, EFA_RESET_OTHER);
	fake_forget();

	KUNIT_EXPECT_EQ(test, post_empty_send(1), 0);
	KUNIT_EXPECT_EQ(test, efa_req_notify_cq(rig.cq, IB_CQ_REPORT_MISSED_EVENTS), 1);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_SEND);
	KUNIT_EXPECT_EQ(test, efa_query_qp(rig.qp, &attr, IB_QP_STATE, &init_attr), 0);
	KUNIT_EXPECT_EQ(test, attr.qp_state, IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_cq(test, 1)), -ENODEV);
	efa_eq_poll(&fake->dev.eqs[0], true);

	drop(test, rig.qp);
	drop(test, rig.cq);
	drop(test, rig.ah);
	drop(test, rig.pd);
	efa_eqs_destroy(&fake->dev);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
}

static void stop_works_on_a_deaf_device(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	fake->misdirect_reads = true;
	efa_stop(&fake->dev, EFA_RESET_OTHER);
	KUNIT_EXPECT_TRUE(test, fake->dma_disabled);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static void stop_does_not_wait_for_an_unplugged_device(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	fake->unplugged = true;
	fake_forget();
	efa_stop(&fake->dev, EFA_RESET_OTHER);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static struct kunit_case stop_cases[] = {
	KUNIT_CASE(error_state_keeps_results_and_flushes_the_rest),
	KUNIT_CASE(failed_queue_still_has_a_depth),
	KUNIT_CASE(flush_calls_an_armed_handler_later),
	KUNIT_CASE(flush_waits_for_the_destroy),
	KUNIT_CASE(flush_waits_for_the_reset),
	KUNIT_CASE(destroy_shows_no_completion),
	KUNIT_CASE(entries_of_a_destroyed_qp_miss_its_successor),
	KUNIT_CASE(destroy_that_stays_busy_stops_the_device),
	KUNIT_CASE(stopped_device_is_left_alone),
	KUNIT_CASE(stop_works_on_a_deaf_device),
	KUNIT_CASE(stop_does_not_wait_for_an_unplugged_device),
	{}
};

static struct kunit_suite stop_suite = {
	.name = "efa_stop",
	.init = rig_init,
	.test_cases = stop_cases,
};

kunit_test_suite(stop_suite);
