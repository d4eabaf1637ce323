// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Deregistering an MR that requests in a send queue still name. */
#include <linux/delay.h>
#include <linux/iopoll.h>

#include "fake.h"

static struct ib_mr *post_registration(struct kunit *test)
{
	struct ib_reg_wr wr = { .wr = { .wr_id = 1, .opcode = IB_WR_REG_MR } };
	const struct ib_send_wr *bad;

	wr.mr = make_mr(test, 4);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, wr.mr);
	KUNIT_ASSERT_EQ(test, map_pages(wr.mr, 0x10000, 0x2000), 1);
	efa_inc_fast_reg_key_gen(wr.mr);
	KUNIT_ASSERT_EQ(test, efa_post_send(rig.qp, &wr.wr, &bad), 0);
	fake_forget();
	return wr.mr;
}

static void post_invalidation(struct kunit *test, u32 key)
{
	struct ib_send_wr wr = { .wr_id = 2, .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = key };
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(test, efa_post_send(rig.qp, &wr, &bad), 0);
	fake_forget();
}

static void expect_dereg_to_end_a_qp_first(struct kunit *test, struct ib_mr *mr)
{
	fake->dev.mr_wait_ms = 20;
	drop(test, mr);
	KUNIT_ASSERT_EQ(test, fake->num_commands, 2);
	KUNIT_EXPECT_EQ(test, fake->commands[0][2], 4);
	KUNIT_EXPECT_EQ(test, fake->commands[1][2], 8);
}

static void needs_nobody_to_poll_its_registration(struct kunit *test)
{
	struct ib_mr *mr = post_registration(test);

	complete_request(1, sq_id(0), 0);
	drop(test, mr);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 1);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_REG_MR);
}

static void ends_a_stuck_registration_first(struct kunit *test)
{
	expect_dereg_to_end_a_qp_first(test, post_registration(test));
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_REG_MR);
}

static void ends_a_stuck_invalidation_on_another_qp(struct kunit *test)
{
	struct ib_mr *mr = post_registration(test);

	complete_request(1, sq_id(0), 0);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_REG_MR);

	fake->responses[1][12]++;
	rig.qp = NULL;
	rig_up(test, EFA_QPT_SRD, 8);
	post_invalidation(test, mr->rkey);
	expect_dereg_to_end_a_qp_first(test, mr);
	expect_wc(test, 2, IB_WC_WR_FLUSH_ERR, IB_WC_LOCAL_INV);
}

static void ignores_requests_for_other_mrs(struct kunit *test)
{
	struct ib_mr *mr = make_mr(test, 4);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	post_invalidation(test, FAKE_LKEY + 1);
	fake->dev.mr_wait_ms = 20;
	drop(test, mr);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 1);
	expect_no_wc(test);
}

struct dereg {
	struct work_struct work;
	struct kunit *test;
	struct ib_mr *mr;
};

static void dereg_work(struct work_struct *work)
{
	struct dereg *dereg = container_of(work, struct dereg, work);

	drop(dereg->test, dereg->mr);
}

static void slow_registration_costs_neither_pd_nor_qp(struct kunit *test)
{
	struct dereg dereg = { .test = test, .mr = post_registration(test) };
	int events;

	/* The wait parks this completion, and the event for it shows that it has begun. */
	KUNIT_ASSERT_EQ(test, post_recv(3, 64), 0);
	efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP);
	complete_request(2, rq_id(0), 0);

	fake->dev.admin.timeout_ms = 20;
	INIT_WORK_ONSTACK(&dereg.work, dereg_work);
	queue_work(system_dfl_wq, &dereg.work);
	KUNIT_EXPECT_EQ(test, read_poll_timeout(READ_ONCE, events, events, 1000, 20 * USEC_PER_SEC,
						false, rig.events), 0);

	fake->responses[1][12]++;
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, make_qp(test, EFA_QPT_SRD, (struct ib_qp_cap) {}));
	msleep(3 * fake->dev.admin.timeout_ms);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 1);

	complete_request(1, sq_id(0), 0);
	flush_work(&dereg.work);
	destroy_work_on_stack(&dereg.work);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 2);
	expect_wc(test, 3, IB_WC_SUCCESS, IB_WC_RECV);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_REG_MR);
}

static void outlives_the_qp_of_its_registration(struct kunit *test)
{
	struct ib_mr *mr = post_registration(test);

	drop(test, rig.qp);
	kunit_kfree(test, rig.qp);
	drop(test, mr);
	KUNIT_EXPECT_EQ(test, fake_last_command()[2], 8);
}

static void refusal_stops_the_device(struct kunit *test)
{
	fake->responses[8][2] = 6;
	drop(test, make_mr(test, 4));
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x40000001);
	KUNIT_EXPECT_TRUE(test, fake->dma_disabled);
}

static struct kunit_case dereg_cases[] = {
	KUNIT_CASE(needs_nobody_to_poll_its_registration),
	KUNIT_CASE(ends_a_stuck_registration_first),
	KUNIT_CASE(ends_a_stuck_invalidation_on_another_qp),
	KUNIT_CASE(ignores_requests_for_other_mrs),
	KUNIT_CASE(slow_registration_costs_neither_pd_nor_qp),
	KUNIT_CASE(outlives_the_qp_of_its_registration),
	KUNIT_CASE(refusal_stops_the_device),
	{}
};

static struct kunit_suite dereg_suite = {
	.name = "efa_dereg",
	.init = rig_init,
	.test_cases = dereg_cases,
};

kunit_test_suite(dereg_suite);
