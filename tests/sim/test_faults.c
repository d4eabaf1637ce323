// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults: what each stops, what it spares, and what cures it. */
#include "rig.h"

#define SECONDS(n) ((n) * G_USEC_PER_SEC)

static void assert_faults(const char *expected)
{
	assert_reply("adapters", "/adapters/a0/faults", expected);
	assert_reply("adapters", "/adapters/b0/faults", "[ ]");
}

static void take_one_step(void)
{
	struct timer *timer = g_sequence_get(g_sequence_get_begin_iter(fabric->clock.timers));

	fabric->clock.now = timer->due;
	timer_stop(timer);
	timer->expire(timer);
}

/* Leaves work of every kind under way at a. */
static void make_busy(void)
{
	u64 received = counter(&a, C_RECEIVES);

	control("set delay_us 1000 a0");
	control("set admin_delay_us 1000");
	fill(&b, b.buffer, 64, 1);
	post_recv(&a, 0, 64);
	post_send(&b, 0, 64, NULL);
	/* Stop between the message's arrival and its landing. */
	while (counter(&a, C_RECEIVES) == received)
		take_one_step();
	post_rdma(&a, READ, 64, NULL);
	admin_write(&a, 14, NULL);
	write_register(&a, 0x2c, (u16)a.submitted);
}

static void assert_halted(void)
{
	g_autofree u8 *before = NULL;

	post_recv(&a, 1, 64);
	post_send(&a, 1, 8, NULL);
	post_rdma(&b, WRITE, 8, NULL);
	admin_write(&a, 14, NULL);
	before = g_memdup2(a.ram, RAM_BYTES);
	write_register(&a, 0x2c, (u16)a.submitted);
	arm_eq();
	run_for(SECONDS(60));
	g_assert_true(!memcmp(before, a.ram, RAM_BYTES));
	assert_eq(take_interrupts(0) + take_interrupts(1), 0);
	g_assert_false(poll_cq(&a));
	assert_eq(next_status(&b), 15);
	assert_eq(next_status(&b), 15);
	assert_reply("objects", "/adapters/a0/live/pd", "1");
}

static void assert_works_again(void)
{
	assert_faults("[ ]");
	set_up_host(&a);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 0);
}

static void check_halting_fault(const char *name, u32 status, u32 events)
{
	g_autofree char *faults = g_strdup_printf("[ \"%s\" ]", name);

	start_with_events();
	control("set reorder off");
	enable_async_events();
	set_reply_buffer(&a);
	/* An event waits for the EQ to be armed. */
	arm_cq(0);
	complete_one();
	control("set peer_resets off");
	make_busy();
	control("fault %s a0", name);
	assert_faults(faults);
	assert_eq(take_interrupts(0), events);
	assert_eq(get(mem(&a, a.aenq), 0, 5), events ? 0x0100000001 : 0);
	assert_halted();
	assert_eq(read_register(&a, 0x58), status);

	write_register(&a, 0x54, 1);
	set_reply_buffer(&a);
	run_for(SECONDS(1));
	assert_eq(read_register(&a, 0x58), status | 0x8);
	write_register(&a, 0x54, 0);
	run_for(SECONDS(1));
	assert_eq(read_register(&a, 0x58), 0x1);
	assert_works_again();
}

TEST(a_fatal_error_raises_an_event_and_stops_everything)
{
	check_halting_fault("fatal", 0x21, 1);
}

TEST(a_silent_fatal_error_shows_only_in_status)
{
	check_halting_fault("silent_fatal", 0x21, 0);
}

TEST(a_hang_shows_nowhere)
{
	check_halting_fault("hang", 0x01, 0);
}

TEST(a_peer_that_waits_learns_of_the_reset)
{
	start("default");
	post_send(&b, 0, 8, NULL);
	settle();
	control("set timeout_ms 60000");
	control("fault hang a0");
	settle();
	reset(&a);
	g_assert_cmpuint(next_status(&b), <=, 9);
	g_assert_cmpuint(b.cqe[2], >=, 8);
}

TEST(keep_alives_can_stop_alone)
{
	start("default");
	enable_async_events();
	control("fault keep_alive a0");
	assert_faults("[ \"keep_alive\" ]");
	run_for(SECONDS(10));
	assert_eq(get(mem(&a, a.aenq), 0, 5), 0);
	complete_one();
	g_assert_true(admin_answers(&a));

	reset(&a);
	assert_works_again();
	enable_async_events();
	run_for(SECONDS(3));
	assert_eq(take_interrupts(0), 3);
}

TEST(admin_commands_can_stop_alone)
{
	start("default");
	enable_async_events();
	admin_write(&a, 14, NULL);
	write_register(&a, 0x2c, (u16)a.submitted);
	control("fault admin a0");
	assert_faults("[ \"admin\" ]");
	g_assert_false(admin_answers(&a));
	assert_reply("objects", "/adapters/a0/live/pd", "1");
	assert_eq(take_interrupts(0), 16);
	complete_one();
	reset(&a);
	assert_works_again();
}

TEST(rings_are_written_when_all_interrupts_are_lost)
{
	u64 counted;

	start_with_events();
	enable_async_events();
	counted = counter(&a, C_INTERRUPTS) + counter(&a, C_ADMIN_INTERRUPTS);
	control("fault interrupts a0");
	for (u32 i = 0; i < 2; i++) {
		arm_eq();
		arm_cq(i);
		complete_one();
		assert_eq(get(mem(&a, eq_ring), 16 * i, 4), 1);
	}
	g_assert_true(admin_answers(&a));
	assert_eq(get(mem(&a, a.aenq), 0, 5), 0x0100000004);
	assert_eq(take_interrupts(0) + take_interrupts(1), 0);
	assert_eq(counter(&a, C_INTERRUPTS) + counter(&a, C_ADMIN_INTERRUPTS), counted);
	assert_faults("[ \"interrupts\" ]");

	reset(&a);
	assert_works_again();
	g_assert_cmpuint(take_interrupts(0), >, 0);
}

TEST(one_lost_interrupt_leaves_the_eq_disarmed)
{
	start_with_events();
	take_interrupts(0);
	control("fault interrupt a0");
	get_feature(&a, 1);
	assert_eq(take_interrupts(0), 1);
	assert_faults("[ \"interrupt\" ]");
	arm_eq();
	for (u32 i = 0; i < 2; i++) {
		arm_cq(i);
		complete_one();
		assert_eq(take_interrupts(1), 0);
		assert_faults("[ ]");
	}
	arm_eq();
	assert_eq(take_interrupts(1), 1);
}

TEST(a_dead_adapter_ignores_resets_until_revived)
{
	start_with_events();
	control("set reorder off");
	enable_async_events();
	control("set peer_resets off");
	/* Nor does a reset that has begun come to its end. */
	write_register(&a, 0x54, 1);
	run_for(150000);
	write_register(&a, 0x54, 0);
	make_busy();
	control("fault dead a0");
	control("fault fatal a0");
	assert_halted();
	write_register(&a, 0x54, 1);
	set_reply_buffer(&a);
	run_for(SECONDS(1));
	write_register(&a, 0x54, 0);
	run_for(SECONDS(1));
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
	assert_faults("[ \"fatal\", \"dead\" ]");

	control("revive");
	assert_reply("objects", "/live", "6");
	set_reply_buffer(&a);
	assert_eq(read_register(&a, 0x58), 0x1);
	assert_works_again();
}

TEST(no_reset_cures_an_unplugged_adapter)
{
	start("default");
	control("fault unplugged a0");
	adapter_reset_function(a.adapter);
	assert_faults("[ \"unplugged\" ]");
	set_reply_buffer(&a);
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
	post_send(&b, 0, 8, NULL);
	settle();
	g_assert_false(poll_cq(&b));
	control("revive a0");
	assert_eq(next_status(&b), 9);

	control("fault unplugged a0");
	adapter_detach(a.adapter);
	assert_faults("[ ]");
}

TEST(a_driver_cannot_know_of_a_revival_until_its_next_reset)
{
	start("default");
	set_reply_buffer(&a);
	control("fault dead a0");
	control("revive a0");
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
	g_assert_false(admin_answers(&a));
	assert_reply("counters", "/violations", "0");
	assert_reply("counters", "/excused_violations", "2");
	reset(&a);
	g_assert_false(admin_answers(&a));
	expect_violation(V_ADMIN_NOT_READY);
}

TEST(qps_in_rts_fail_with_no_event)
{
	struct test_qp idle;

	start("default");
	control("set lossy_flush off");
	assert_eq(create_qp(&a, &idle, NULL), 0);
	enable_async_events();
	post_recv(&a, 5, 64);
	control("fault qp a0");
	assert_eq(next_status(&a), 1);
	assert_eq(take_interrupts(0), 0);
	post_send(&b, 0, 8, NULL);
	assert_eq(next_status(&b), 9);

	/* RTS to SQD is wrong only for a driver that has seen the error. */
	assert_eq(modify_qp(&a.qp, 4, 0, NULL), 5);
	assert_eq(qp_state(&a.qp), 6);
	assert_eq(modify_qp(&a.qp, 4, 0, NULL), 5);
	assert_reply("violations", "/total", "1");
	expect_violation(V_QP_TRANSITION);
	assert_eq(qp_state(&idle), 0);
	assert_eq(qp_state(&b.qp), 3);
	assert_faults("[ ]");
	replace_qp(&a, -1, NULL);
	complete_one();
}

TEST(a_dead_cq_takes_its_qps_with_it_in_silence)
{
	start_with_events();
	control("set lossy_flush off");
	arm_eq();
	arm_cq(0);
	post_recv(&a, 5, 64);
	control("fault cq a0");
	settle();
	g_assert_false(poll_cq(&a));
	assert_eq(take_interrupts(1), 0);
	assert_eq(qp_state(&a.qp), 6);

	assert_eq(create_cq(&a, &a.cq, CQ_DEPTH, NULL), 0);
	replace_qp(&a, -1, NULL);
	complete_one();
}

TEST(the_nth_command_fails_once_and_destroying_does_not_count)
{
	start("default");
	control("set fail_admin_after 3 a0");
	get_feature(&a, 1);
	admin_ok(&a, 14, NULL);
	admin_ok(&a, 15, FIELDS({ 4, 2, get(a.out, 8, 2) }));
	destroy_ah(&a);
	admin_ok(&a, 8, FIELDS({ 4, 4, a.lkey }));
	admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	admin_ok(&a, 10, FIELDS({ 4, 2, a.cq.number }));
	admin_ok(&a, 17, FIELDS({ 4, 2, a.uar }));
	assert_reply("settings", "/adapters/a0/fail_admin_after", "1");
	assert_eq(admin(&a, 14, NULL), 1);
	assert_reply("settings", "/adapters/a0/fail_admin_after", "0");
	assert_reply("objects", "/adapters/a0/live/pd", "1");
	admin_ok(&a, 14, NULL);
}

TEST(hints_follow_their_settings)
{
	start("default");
	control("set watchdog_hint_ms 3000");
	control("set admin_timeout_hint_ms 500");
	get_feature(&a, 5);
	assert_eq(get(a.out, 8, 8), 500ULL << 32 | 3000 << 16);
}

static int try_qp(void)
{
	struct test_qp qp;

	return create_qp(&a, &qp, NULL);
}

static int try_mr(void)
{
	return reg_mr(&a, a.buffer, 4096, 1, NULL);
}

static int try_ah(void)
{
	return create_ah(&a, a.pd, a.adapter->gid);
}

TEST(limits_can_be_lowered_under_live_objects)
{
	static const struct {
		const char *name;
		u32 used;
		int (*create)(void);
	} limits[] = {
		{ "max_qps", 1, try_qp }, { "max_mrs", 1, try_mr }, { "max_ahs", 1, try_ah },
		{ "max_mr_pages", BUFFER_BYTES / 4096, try_mr },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		start("default");
		control("set %s 0 a0", limits[i].name);
		assert_eq(limits[i].create(), 1);
		complete_one();
		control("set %s %u a0", limits[i].name, limits[i].used + 1);
		assert_eq(limits[i].create(), 0);
		assert_eq(limits[i].create(), 1);
	}
}
