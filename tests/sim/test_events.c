// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Interrupts, async events and the arming of CQs. */
#include "rig.h"

TEST(each_arming_gives_one_event)
{
	start_with_events();
	for (u32 i = 0; i < 10; i++) {
		u8 *entry = mem(&a, eq_ring) + i % 4 * 16;

		arm_eq();
		arm_cq(i);
		/* Reporting progress does not disarm. */
		doorbell(&a, a.cq.doorbell, a.cq.consumed[0]);
		complete_one();
		assert_eq(take_interrupts(1), 1);
		assert_eq(get(entry, 0, 4), !(i / 4 % 2));
		assert_eq(get(entry, 8, 2), a.cq.number);
		arm_eq();
		complete_one();
		assert_eq(take_interrupts(1), 0);
	}
}

TEST(a_stale_sequence_is_ignored)
{
	start_with_events();
	arm_eq();
	arm_cq(0);
	complete_one();
	assert_eq(take_interrupts(1), 1);
	arm_eq();
	arm_cq(0);
	complete_one();
	assert_eq(take_interrupts(1), 0);
}

TEST(an_event_on_a_disarmed_eq_interrupts_on_arming)
{
	start_with_events();
	arm_cq(0);
	complete_one();
	assert_eq(take_interrupts(1), 0);
	arm_eq();
	assert_eq(take_interrupts(1), 1);
}

TEST(arming_with_unread_entries_may_or_may_not_fire)
{
	u32 events = 0;

	start_with_events();
	control("set spurious_events on");
	post_rdma(&a, READ, 8, NULL);
	settle();
	for (int i = 0; i < 100; i++) {
		arm_eq();
		arm_cq(events);
		events += take_interrupts(1);
	}
	g_assert_cmpuint(events, >, 0);
	g_assert_cmpuint(events, <, 100);
}

TEST(an_eq_can_go_before_its_cqs)
{
	start_with_events();
	arm_eq();
	arm_cq(0);
	admin_ok(&a, 19, FIELDS({ 4, 2, 0 }));
	complete_one();
	arm_eq();
	assert_eq(take_interrupts(1), 0);
}

TEST(masked_and_lost_admin_interrupts_never_come)
{
	start("default");
	take_interrupts(0);
	get_feature(&a, 1);
	assert_eq(take_interrupts(0), 1);
	write_register(&a, 0x4c, 1);
	get_feature(&a, 1);
	write_register(&a, 0x4c, 0);
	control("set lost_admin_interrupt_percent 100");
	get_feature(&a, 1);
	settle();
	assert_eq(take_interrupts(0), 0);
}

TEST(keep_alives_stop_at_a_full_queue)
{
	start("default");
	run_for(5 * G_USEC_PER_SEC);
	assert_eq(get(mem(&a, a.aenq), 0, 8), 0);

	enable_async_events();
	run_for(30 * G_USEC_PER_SEC);
	assert_eq(take_interrupts(0), 16);
	assert_eq(get(mem(&a, a.aenq), 0, 5), 0x0100000004);
	write_register(&a, 0x40, 1);
	run_for(30 * G_USEC_PER_SEC);
	assert_eq(take_interrupts(0), 1);
	assert_eq(get(mem(&a, a.aenq), 0, 5), 0x0000000004);
}
