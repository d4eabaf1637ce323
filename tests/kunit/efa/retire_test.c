// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects whose destroy command answers "busy". */
#include <linux/iopoll.h>

#include "fake.h"

#define DESTROY_QP	4
#define CREATE_AH	5
#define DESTROY_AH	6
#define DEREG_MR	8
#define DESTROY_CQ	10
#define FREE_PD		15

static void set_busy(u8 opcode, bool busy)
{
	WRITE_ONCE(fake->responses[opcode][2], busy ? 7 : 0);
}

static int successes(u8 opcode)
{
	return READ_ONCE(fake->successes[opcode]);
}

static void await_success(struct kunit *test, u8 opcode)
{
	int count;

	KUNIT_EXPECT_EQ(test, read_poll_timeout(successes, count, count, 1000, 20 * USEC_PER_SEC,
						false, opcode), 0);
}

static void a_busy_cq_lingers_with_its_ring(struct kunit *test)
{
	u8 *ring = to_efa_cq(rig.cq)->buffer;

	drop(test, rig.qp);
	set_busy(DESTROY_CQ, true);
	drop(test, rig.cq);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
	KUNIT_EXPECT_NE(test, page_count(virt_to_page(ring)), 0);

	set_busy(DESTROY_CQ, false);
	await_success(test, DESTROY_CQ);
}

static void a_pd_waits_for_its_lingering_mr(struct kunit *test)
{
	set_busy(DEREG_MR, true);
	drop(test, make_mr(test, 0));
	drop(test, rig.qp);
	drop(test, rig.ah);
	drop(test, rig.pd);
	KUNIT_EXPECT_EQ(test, successes(FREE_PD), 0);

	set_busy(DEREG_MR, false);
	await_success(test, FREE_PD);
	KUNIT_EXPECT_EQ(test, successes(DEREG_MR), 1);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void a_lingering_ah_is_used_again(struct kunit *test)
{
	struct ib_ah *ah;

	set_busy(DESTROY_AH, true);
	drop(test, rig.ah);
	ah = make_ah(test, rig.pd, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, ah);
	KUNIT_EXPECT_EQ(test, to_efa_ah(ah)->ahn, 0x0c0d);
	KUNIT_EXPECT_EQ(test, successes(CREATE_AH), 1);

	set_busy(DESTROY_AH, false);
	efa_linger_drain(&fake->dev);
	KUNIT_EXPECT_EQ(test, successes(DESTROY_AH), 0);
}

static struct ib_qp *add_qp(struct kunit *test)
{
	fake->responses[1][12]++;
	return make_qp(test, EFA_QPT_SRD, (struct ib_qp_cap) {});
}

/* The rig's QP has registered it, and is the second of the PD's two. */
static struct ib_mr *registered_mr(struct kunit *test)
{
	struct ib_reg_wr wr = { .wr = { .wr_id = 1, .opcode = IB_WR_REG_MR } };
	const struct ib_send_wr *bad;

	drop(test, rig.qp);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, add_qp(test));
	fake->responses[1][12]--;
	rig.qp = NULL;
	rig_up(test, EFA_QPT_SRD, 8);
	fake->responses[1][12]++;

	wr.mr = make_mr(test, 4);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, wr.mr);
	KUNIT_ASSERT_EQ(test, map_pages(wr.mr, 0x10000, 0x2000), 1);
	efa_inc_fast_reg_key_gen(wr.mr);
	KUNIT_ASSERT_EQ(test, efa_post_send(rig.qp, &wr.wr, &bad), 0);
	complete_request(1, sq_id(0), 0);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_REG_MR);

	fake->successes[DESTROY_QP] = 0;
	set_busy(DEREG_MR, true);
	return wr.mr;
}

static void let_mr_go(void)
{
	set_busy(DEREG_MR, false);
}

static void an_mr_that_its_qp_holds_costs_only_that_qp(struct kunit *test)
{
	struct ib_mr *mr = registered_mr(test);

	fake->on_fence = let_mr_go;
	drop(test, mr);
	KUNIT_EXPECT_EQ(test, successes(DEREG_MR), 1);
	KUNIT_EXPECT_EQ(test, successes(DESTROY_QP), 1);
	KUNIT_EXPECT_EQ(test, to_efa_qp(rig.qp)->state, IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void an_mr_that_stays_busy_is_cut_off(struct kunit *test)
{
	drop(test, registered_mr(test));
	KUNIT_EXPECT_EQ(test, successes(DESTROY_QP), 2);

	let_mr_go();
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, add_qp(test));
	KUNIT_EXPECT_EQ(test, successes(DEREG_MR), 1);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static void no_new_qp_reaches_the_freed_pages_of_a_busy_mr(struct kunit *test)
{
	drop(test, registered_mr(test));
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
	add_qp(test);
	KUNIT_EXPECT_EQ(test, fake->resets, 1);
}

static void removal_resets_before_it_frees_what_lingers(struct kunit *test)
{
	set_busy(DEREG_MR, true);
	drop(test, make_mr(test, 4));
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
	efa_linger_drain(&fake->dev);
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x00000001);
	KUNIT_EXPECT_TRUE(test, list_empty(&fake->dev.lingering[false].list));
}

static int retire_init(struct kunit *test)
{
	int err = rig_init(test);

	fake->dev.busy_wait_ms = 20;
	return err;
}

static struct kunit_case retire_cases[] = {
	KUNIT_CASE(a_busy_cq_lingers_with_its_ring),
	KUNIT_CASE(a_pd_waits_for_its_lingering_mr),
	KUNIT_CASE(a_lingering_ah_is_used_again),
	KUNIT_CASE(an_mr_that_its_qp_holds_costs_only_that_qp),
	KUNIT_CASE(an_mr_that_stays_busy_is_cut_off),
	KUNIT_CASE(no_new_qp_reaches_the_freed_pages_of_a_busy_mr),
	KUNIT_CASE(removal_resets_before_it_frees_what_lingers),
	{}
};

static struct kunit_suite retire_suite = {
	.name = "efa_retire",
	.init = retire_init,
	.test_cases = retire_cases,
};

kunit_test_suite(retire_suite);
