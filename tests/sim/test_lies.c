// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lies: each is told once, and excuses only what a driver could not avoid. */
#include "rig.h"

static void assert_pending(const char *lies)
{
	assert_reply("adapters", "/adapters/a0/lies", lies);
}

/* Returns a field of a's next receive entry. */
static u64 receive(u16 id, u32 offset)
{
	post_recv(&a, id, 64);
	post_send(&b, 0, 8, NULL);
	assert_eq(next_status(&a), 0);
	return get(a.cqe, offset, 2);
}

TEST(a_lie_waits_through_resets_until_withdrawn)
{
	start("default");
	control("lie length a0");
	control("lie request_id a0");
	reset(&a);
	assert_pending("[ \"request_id\", \"length\" ]");
	assert_reply("adapters", "/adapters/b0/lies", "[ ]");
	control("lie none a0");
	assert_pending("[ ]");
}

TEST(no_lie_is_spent_on_a_flush)
{
	start("default");
	control("set lossy_flush off");
	control("lie qp_number a0");
	post_recv(&a, 0, 64);
	assert_eq(modify_qp(&a.qp, 6, 0, NULL), 0);
	assert_eq(next_status(&a), 1);
	assert_pending("[ \"qp_number\" ]");
}

TEST(a_false_request_id_is_not_outstanding)
{
	start("default");
	control("lie request_id a0");
	assert_eq(receive(7, 0), 7);
	/* This one waits for a receive. */
	post_send(&a, 0xffff, 8, NULL);
	complete_one();
	assert_eq(get(a.cqe, 0, 2), 0xfffe);
	assert_pending("[ ]");
	complete_one();
	assert_eq(get(a.cqe, 0, 2), 0);
}

TEST(a_false_receive_id_is_not_posted)
{
	start("default");
	control("lie receive_id a0");
	complete_one();
	post_recv(&a, 1, 64);
	assert_eq(receive(0xfffe, 0), 0xfffd);
	assert_eq(receive(2, 0), 0xfffe);
}

TEST(a_false_length_exceeds_the_mtu_but_moves_no_more)
{
	start("default");
	fill(&b, b.buffer, 64, 1);
	control("lie length a0");
	assert_eq(receive(0, 6), 0xffff);
	assert_eq(get(mem(&a, a.buffer), 8, 8), 0);
	assert_eq(receive(0, 6), 8);
}

TEST(a_completion_names_an_unknown_qp_or_another)
{
	struct test_qp other;

	start("default");
	control("lie qp_number a0");
	control("lie other_qp a0");
	assert_eq(receive(0, 4), a.qp.number | 0x8000);
	assert_eq(receive(0, 4), a.qp.number);
	assert_eq(create_qp(&a, &other, NULL), 0);
	assert_eq(receive(0, 4), other.number);
	assert_eq(receive(0, 4), a.qp.number);
}

TEST(a_reply_to_a_false_source_is_excused_until_a_reset)
{
	start("default");
	control("lie source_ah a0");
	assert_eq(receive(0, 8), a.ah + 1);
	assert_eq(receive(0, 8), a.ah);
	post_send(&a, 0, 8, FIELDS({ 12, 2, a.ah + 1 }));
	assert_eq(next_status(&a), 4);
	assert_reply("counters", "/excused_violations", "1");
	write_register(&a, 0x4c, 2);
	expect_violation(V_REGISTER_RESERVED);

	assert_eq(create_ah(&a, a.pd, a.adapter->gid), 0);
	assert_eq(create_ah(&a, a.pd, a.adapter->gid), 0);
	admin_ok(&a, 6, FIELDS({ 4, 2, 1 }, { 6, 2, a.pd }));
	control("lie source_ah a0");
	assert_eq(receive(0, 8), 2);

	reset(&a);
	set_up_host(&a);
	post_send(&a, 0, 8, FIELDS({ 12, 2, a.ah + 1 }));
	expect_violation(V_BAD_AH);
}

TEST(a_duplicate_completion_may_overflow_its_cq)
{
	start_with_events();
	assert_eq(create_cq(&a, &a.cq, 2, FIELDS({ 4, 1, 0x20 })), 0);
	replace_qp(&a, -1, NULL);
	control("lie duplicate_completion a0");
	assert_eq(receive(9, 0), 9);
	g_assert_true(poll_cq(&a));
	assert_eq(get(a.cqe, 0, 2), 9);
	assert_eq(receive(3, 0), 3);
	g_assert_false(poll_cq(&a));
	doorbell(&a, a.cq.doorbell, 0);
	assert_reply("counters", "/excused_violations", "1");
}

TEST(a_send_runs_though_its_completion_is_missing)
{
	start("default");
	control("lie missing_completion a0");
	receive(0, 0);
	assert_eq(next_status(&b), 0);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&b), 0);
	g_assert_false(poll_cq(&a));
	complete_one();
}

TEST(an_event_for_an_unknown_cq_precedes_the_true_one)
{
	start_with_events();
	control("lie cq_number a0");
	for (u32 i = 0; i < 2; i++) {
		arm_eq();
		arm_cq(i);
		complete_one();
	}
	assert_eq(get(mem(&a, eq_ring), 8, 2), a.cq.number | 0x8000);
	assert_eq(get(mem(&a, eq_ring), 24, 2), a.cq.number);
	assert_eq(get(mem(&a, eq_ring), 40, 2), a.cq.number);
	assert_eq(get(mem(&a, eq_ring), 48, 4), 0);
}

TEST(a_missing_event_still_disarms_its_cq)
{
	start_with_events();
	control("lie missing_event a0");
	arm_eq();
	arm_cq(0);
	complete_one();
	complete_one();
	assert_eq(get(mem(&a, eq_ring), 0, 4), 0);
	arm_cq(1);
	complete_one();
	assert_eq(take_interrupts(1), 1);
}

TEST(a_stray_admin_completion_precedes_the_true_one)
{
	u32 id;

	start("default");
	id = a.submitted;
	control("lie admin_id a0");
	g_assert_true(admin_answers(&a));
	assert_eq(get(a.out, 0, 2) & 0xfff, id | 0x800);
	g_assert_true(admin_poll(&a));
	assert_eq(get(a.out, 0, 3) & 0xff0fff, id);
	assert_eq(get(a.out, 8, 2), 1);
	get_feature(&a, 1);
}

TEST(a_qp_with_a_false_number_can_be_destroyed)
{
	struct test_qp qp;

	start("default");
	control("lie new_qp_number a0");
	replace_qp(&a, -1, NULL);
	assert_pending("[ \"new_qp_number\" ]");
	assert_eq(create_qp(&a, &qp, NULL), 0);
	assert_eq(qp.number, a.qp.number);
	admin_ok(&a, 4, FIELDS({ 4, 4, qp.handle }));
	complete_one();
	assert_eq(create_qp(&a, &qp, NULL), 0);
	assert_eq(qp.number, a.qp.number + 1);
}

TEST(a_false_cq_or_ah_number_creates_nothing)
{
	struct test_cq cq;

	start("default");
	control("lie new_cq_number a0");
	control("lie new_ah_number a0");
	for (u32 created = 0; created < 2; created++) {
		assert_eq(create_cq(&a, &cq, 4, NULL), 0);
		assert_eq(cq.number, a.cq.number + created);
		assert_eq(create_ah(&a, a.pd, a.adapter->gid), 0);
		assert_eq(get(a.out, 8, 2), a.ah + created);
		assert_reply("objects", "/live", created ? "14" : "12");
	}
}

TEST(offsets_lie_outside_their_bars)
{
	struct test_qp qp;
	struct test_cq cq;

	start_with_events();
	control("lie doorbell_offset a0");
	assert_eq(create_cq(&a, &cq, 4, NULL), 0);
	assert_pending("[ \"doorbell_offset\" ]");
	control("lie sq_doorbell_offset a0");
	assert_eq(create_cq(&a, &cq, 4, FIELDS({ 4, 1, 0x20 })), 0);
	assert_eq(cq.doorbell, 4 << 20);
	assert_eq(create_qp(&a, &qp, NULL), 0);
	assert_eq(qp.sq_doorbell, 4 << 20);
	g_assert_cmpuint(qp.rq_doorbell, <, 4 << 20);

	start("tight");
	control("lie doorbell_offset a0");
	control("lie rq_doorbell_offset a0");
	control("lie ring_offset a0");
	assert_eq(create_qp(&a, &qp, NULL), 0);
	assert_eq(qp.sq_doorbell, 1 << 20);
	assert_eq(qp.rq_doorbell, 1 << 20);
	assert_eq(qp.sq_offset + SQ_DEPTH * 64, (64 << 20) + 64);
	assert_pending("[ ]");
	admin_ok(&a, 4, FIELDS({ 4, 4, qp.handle }));
}

TEST(absurd_limits_are_reported_and_true_ones_enforced)
{
	struct test_cq cq;

	start("new");
	for (u64 ones = 0; ones < 2; ones++) {
		control("set absurd_limits %s", ones ? "ones" : "zeros");
		get_feature(&a, 4);
		for (u32 offset = 8; offset < 64; offset += 8)
			assert_eq(get(a.out, offset, 8), -ones);
		get_feature(&a, 1);
		assert_eq(get(a.out, 8, 8), 0x2fe);
		assert_eq(get(a.out, 16, 8), -ones);
		assert_eq(get(a.out, 44, 4), (u32)-ones);
		get_feature(&a, 3);
		assert_eq(get(a.out, 24, 4), (u32)-ones);
		get_feature(&a, 7);
		assert_eq(get(a.out, 8, 8), -ones);
		get_feature(&a, 9);
		assert_eq(get(a.out, 8, 2), (u16)-ones);
		assert_eq(create_cq(&a, &cq, 4, NULL), 0);
	}
	assert_eq(create_cq(&a, &cq, 4, FIELDS({ 24, 2, 0xffff })), 5);
	assert_reply("counters", "/excused_violations", "1");

	control("set absurd_limits odd");
	get_feature(&a, 4);
	assert_eq(get(a.out, 8, 8), 2047ULL << 32 | 255);
	assert_eq(get(a.out, 32, 2), 1);
	control("set absurd_field max_sq_depth");
	get_feature(&a, 4);
	assert_eq(get(a.out, 8, 8), 2047ULL << 32 | 256);
}
