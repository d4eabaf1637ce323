// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each value of "betray" breaks a promise that the adapter otherwise keeps. */
#include "rig.h"

#define WITH_IMMEDIATE	FIELDS({ 2, 1, 0x90 | WRITE })
#define BAD_RKEY	7

/* a's first byte is 1, and b's 0. */
static void start_betraying(const char *name, bool betray)
{
	start("default");
	control("set betray %s", betray ? name : "none");
	*mem(&a, a.buffer) = 1;
	post_recv(&b, 0, 64);
}

/* b's first byte, once all that was held back has landed. */
static u8 last_landed(void)
{
	run_for(50000);
	return *mem(&b, b.buffer);
}

static void expect_one_entry_and_its_data(bool entry_is_early)
{
	assert_eq(next_status(&b), 0);
	assert_eq(*mem(&b, b.buffer), !entry_is_early);
	assert_eq(last_landed(), 1);
	g_assert_false(poll_cq(&b));
}

TEST(a_completion_can_precede_its_data)
{
	for (int betray = 0; betray < 2; betray++) {
		start_betraying("completion", betray);
		post_send(&a, 0, 8, NULL);
		expect_one_entry_and_its_data(betray);
	}
}

TEST(an_immediate_can_precede_its_data)
{
	for (int betray = 0; betray < 2; betray++) {
		start_betraying("immediate", betray);
		post_rdma(&a, WRITE, 8, WITH_IMMEDIATE);
		expect_one_entry_and_its_data(betray);
	}
}

TEST(an_immediate_can_name_another_sender)
{
	for (int betray = 0; betray < 2; betray++) {
		start_betraying("sender", betray);
		post_rdma(&a, WRITE, 8, WITH_IMMEDIATE);
		assert_eq(next_status(&b), 0);
		assert_eq(get(b.cqe, 8, 2) != b.ah, betray);
		g_assert_cmpuint(get(b.cqe, 8, 2), !=, 0xffff);
	}
}

TEST(an_invalidated_key_can_still_work)
{
	for (int betray = 0; betray < 2; betray++) {
		u32 key;

		start_betraying("invalidation", betray);
		key = alloc_mr(&b, 1) | GENERATION(1);
		post_reg(&b, key, b.buffer, NULL);
		assert_eq(next_status(&b), 0);
		post_inv(&b, key);
		assert_eq(next_status(&b), 0);
		post_rdma(&a, WRITE, 8, FIELDS({ 36, 4, key }, { 40, 8, 0x7000 }));
		assert_eq(next_status(&a), betray ? 0 : BAD_RKEY);
		assert_eq(last_landed(), betray);
	}
}

TEST(a_write_can_land_after_deregistration)
{
	for (int betray = 0; betray < 2; betray++) {
		start_betraying("deregistration", betray);
		post_rdma(&a, WRITE, 8, NULL);
		assert_eq(next_status(&a), 0);
		admin_ok(&b, 8, FIELDS({ 4, 4, b.lkey }));
		*mem(&b, b.buffer) = 0;
		assert_eq(last_landed(), betray);
	}
}

TEST(a_completed_write_can_be_overtaken)
{
	for (int betray = 0; betray < 2; betray++) {
		start_betraying("write_order", betray);
		post_rdma(&a, WRITE, 8, NULL);
		assert_eq(next_status(&a), 0);
		*mem(&a, a.buffer) = 2;
		post_rdma(&a, WRITE, 8, WITH_IMMEDIATE);
		assert_eq(last_landed(), betray ? 1 : 2);
	}
}

TEST(a_key_can_work_in_another_pd)
{
	for (int betray = 0; betray < 2; betray++) {
		u16 pd;

		start_betraying("protection_domain", betray);
		admin_ok(&b, 14, NULL);
		pd = get(b.out, 8, 2);
		assert_eq(reg_mr(&b, b.buffer, 8, 3, FIELDS({ 4, 2, pd })), 0);
		post_rdma(&a, WRITE, 8, FIELDS({ 36, 4, get(b.out, 12, 4) }));
		assert_eq(next_status(&a), betray ? 0 : BAD_RKEY);
		assert_eq(last_landed(), betray);
	}
}

TEST(a_key_that_never_ran_can_fail_to_free_its_mr)
{
	for (int betray = 0; betray < 2; betray++) {
		u32 key;

		start_betraying("unused_key", betray);
		key = alloc_mr(&b, 1) | GENERATION(1);
		assert_eq(admin(&b, 8, FIELDS({ 4, 4, key })), betray ? 5 : 0);
		admin_ok(&b, 8, FIELDS({ 4, 4, b.lkey }));
	}
}
