// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Readings of the unknown that no profile takes. */
#include "rig.h"

TEST(an_overflow_can_kill_a_cq)
{
	start_with_events();
	assert_eq(create_cq(&a, &a.cq, 2, FIELDS({ 4, 1, 0x20 })), 0);
	replace_qp(&a, -1, NULL);
	for (int i = 0; i < 3; i++)
		complete_one();
	control("set overflow_kills_cq on");
	doorbell(&a, a.cq.doorbell, 3);
	complete_one();
	complete_one();
	assert_eq(qp_state(&a.qp), 3);
	post_rdma(&a, READ, 8, NULL);
	settle();
	g_assert_false(poll_cq(&a));
	assert_eq(qp_state(&a.qp), 6);
}

TEST(a_long_rdma_can_delay_its_own_queue)
{
	start("default");
	control("set rdma_us_per_mib 800000");
	post_recv(&b, 0, 64);
	post_recv(&a, 0, 64);
	post_rdma(&a, WRITE, 0x20000, NULL);
	post_send(&a, 0, 8, NULL);
	post_reg(&a, alloc_mr(&a, 1) | GENERATION(1), a.buffer, NULL);
	post_send(&b, 0, 8, NULL);
	run_for(95000);
	assert_eq(counter(&a, C_RECEIVES), 1);
	assert_eq(counter(&a, C_COMPLETIONS), 1);
	settle();
	assert_eq(counter(&a, C_COMPLETIONS), 4);
}

TEST(the_slower_of_two_adapters_sets_the_speed)
{
	start("default");
	control("set wire_us_per_mib 80000");
	control("set wire_us_per_mib 800000 b0");
	post_rdma(&a, WRITE, 0x20000, NULL);
	post_rdma(&a, READ, 0x20000, NULL);
	run_for(95000);
	assert_eq(counter(&a, C_COMPLETIONS), 0);
	run_for(100000);
	assert_eq(counter(&a, C_COMPLETIONS), 1);
	run_for(20000);
	assert_eq(counter(&a, C_COMPLETIONS), 2);
}

TEST(a_request_can_be_cancelled_as_it_leaves_sqd)
{
	start("default");
	control("set reorder off");
	assert_eq(modify_qp(&a.qp, 4, 0, NULL), 0);
	for (int i = 0; i < 16; i++)
		post_rdma(&a, WRITE, 8, NULL);
	admin_write(&a, 2, FIELDS({ 4, 4, 1 }, { 8, 4, a.qp.handle }, { 12, 4, 3 }));
	admin_write(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	write_register(&a, 0x2c, (u16)a.submitted);
	settle();
	g_assert_cmpuint(counter(&b, C_ACCEPTED_WRITE_BYTES), >, 0);
}

TEST(a_write_can_land_after_its_time_out)
{
	for (int late = 0; late < 2; late++) {
		start("default");
		control("set late_after_timeout %s", late ? "on" : "off");
		control("partition");
		*mem(&a, a.buffer) = 1;
		post_rdma(&a, WRITE, 8, NULL);
		run_for(2 * G_USEC_PER_SEC);
		assert_eq(next_status(&a), 15);
		*mem(&a, a.buffer) = 2;
		control("heal b0 a0");
		settle();
		control("heal");
		settle();
		assert_eq(*mem(&b, b.buffer), late);
		g_assert_false(poll_cq(&a));
	}
}

TEST(endless_retries_can_slow_other_traffic)
{
	start("default");
	control("set rnr_congestion_us 50000");
	complete_one();
	post_send(&a, 0, 8, NULL);
	settle();
	post_rdma(&a, READ, 8, NULL);
	run_for(45000);
	g_assert_false(poll_cq(&a));
	assert_eq(next_status(&a), 0);
}

TEST(the_default_can_be_no_rnr_retries)
{
	start("default");
	control("set default_rnr_retries 0");
	replace_qp(&a, -1, NULL);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 10);
	assert_eq(counter(&a, C_RNR), 1);
}

TEST(a_wrong_qkey_can_give_another_error)
{
	start("default");
	control("set wrong_qkey_status 12");
	post_send(&a, 0, 8, FIELDS({ 16, 4, QKEY + 1 }));
	assert_eq(next_status(&a), 12);
}

TEST(a_local_error_can_move_the_qp_to_err)
{
	start("default");
	control("set send_error_stops_qp err");
	post_rdma(&a, READ, 0, NULL);
	assert_eq(next_status(&a), 6);
	assert_eq(qp_state(&a.qp), 6);
}

TEST(alloc_mr_can_be_refused_in_three_ways)
{
	static const char *const ways[] = { [2] = "absent", [3] = "unsupported", [5] = "illegal" };

	start("default");
	for (size_t status = 0; status < G_N_ELEMENTS(ways); status++) {
		if (!ways[status])
			continue;
		control("set alloc_mr %s", ways[status]);
		assert_eq(admin(&a, 20, FIELDS({ 4, 2, a.pd }, { 8, 4, 1 })), status);
	}
}

TEST(fast_registration_can_be_for_reads_alone)
{
	u32 key;

	start("default");
	key = alloc_mr(&a, 1) | GENERATION(1);
	control("set fast_reg_remote_write off");
	post_reg(&a, key, a.buffer, NULL);
	assert_eq(next_status(&a), 3);
	post_reg(&a, key, a.buffer, FIELDS({ 36, 1, 5 }));
	assert_eq(next_status(&a), 0);

	for (int off = 0; off < 2; off++) {
		control("set fast_reg_source %s", off ? "off" : "on");
		post_rdma(&a, WRITE, 8, FIELDS({ 52, 4, key }, { 56, 8, 0x7000 }));
		assert_eq(next_status(&a), off ? 5 : 0);
		post_rdma(&a, READ, 8, FIELDS({ 52, 4, key }, { 56, 8, 0x7000 }));
		assert_eq(next_status(&a), 0);
	}
}
