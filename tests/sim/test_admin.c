// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Profiles, registers, reset and the admin queue. */
#include "rig.h"

TEST(profiles_report_their_generation)
{
	static const struct {
		const char *name;
		u32 id, capabilities, features, sub_cqs, batch, min_sq, max_sq, qps, ahs, mrs, eqs;
		u32 doorbell_bar, bar_0;
	} profiles[] = {
		{ "default", 0xefa1, 0x0b, 0xfe, 1, 16, 32, 4096, 256, 1024, 262144, 32, 4,
		  0x4000 },
		{ "old", 0xefa0, 0x02, 0x7e, 2, 0, 0, 4096, 256, 1024, 262144, 0, 4, 0x4000 },
		{ "read-only", 0xefa2, 3, 0xfe, 1, 16, 32, 4096, 256, 1024, 262144, 32, 4, 0x4000 },
		{ "new", 0xefa3, 0x1f, 0x2fe, 1, 16, 32, 2048, 256, 1024, 262144, 32, 4, 0x4000 },
		{ "tight", 0xefa1, 0x0b, 0xfe, 2, 2, 16, 64, 8, 4, 64, 1, 0, 0x100000 },
	};
	static const u8 ones[] = { 0xff, 0xff, 0xff, 0xff };

	for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++) {
		const typeof(*profiles) *want = &profiles[i];
		const u8 *config;

		start(want->name);
		config = a.adapter->pci.config;
		pci_write_config(&a.adapter->pci, 0x00, ones, 4);
		pci_write_config(&a.adapter->pci, 0x10, ones, 4);
		pci_write_config(&a.adapter->pci, 0x18, ones, 4);
		assert_eq(get(config, 0, 4), want->id << 16 | 0x1d0f);
		assert_eq(get(config, 0x10, 4), -want->bar_0);
		assert_eq(get(config, 0x18, 4), 0xfc00000c);
		assert_eq(get(config, 0x82, 2), want->eqs);

		set_reply_buffer(&a);
		assert_eq(read_register(&a, 0x00), 1);
		assert_eq(read_register(&a, 0x04), 1);
		assert_eq(read_register(&a, 0x08), 0x3015);

		get_feature(&a, 1);
		assert_eq(get(a.out, 8, 8), want->features);
		assert_eq(get(a.out, 16, 8), 0xfffff000);
		assert_eq(get(a.out, 28, 4), 1);
		assert_eq(get(a.out, 36, 2), want->doorbell_bar);
		assert_eq(get(a.out, 40, 4), want->capabilities);
		assert_eq(get(a.out, 44, 4), 1 << 30);
		assert_eq(!get(a.out, 48, 8), want->id == 0xefa0);
		get_feature(&a, 3);
		assert_eq(get(a.out, 8, 4), 0x80fe);
		assert_eq(get(a.out, 24, 4), 8928);
		get_feature(&a, 4);
		assert_eq(get(a.out, 8, 4), want->qps);
		assert_eq(get(a.out, 12, 4), want->max_sq);
		assert_eq(get(a.out, 16, 4), 32);
		assert_eq(get(a.out, 32, 2), want->sub_cqs);
		assert_eq(get(a.out, 34, 2), want->min_sq);
		assert_eq(get(a.out, 36, 4), 0x30002);
		assert_eq(get(a.out, 40, 4), want->mrs);
		assert_eq(get(a.out, 52, 4), want->ahs);
		assert_eq(get(a.out, 56, 4), want->max_sq * 64);
		assert_eq(get(a.out, 62, 2), want->batch);
		get_feature(&a, 5);
		assert_eq(get(a.out, 8, 8), 0);
		if (want->eqs) {
			get_feature(&a, 7);
			assert_eq(get(a.out, 8, 8), 1024ULL << 32 | want->eqs);
		}

		post_recv(&b, 0, 64);
		post_send(&a, 0, 8, NULL);
		assert_eq(next_status(&a), 0);
		assert_eq(next_status(&b), 0);
	}
}

TEST(new_profile_has_wide_entries_and_a_link_speed)
{
	start("new");
	get_feature(&a, 9);
	assert_eq(get(a.out, 8, 2), 80);
	get_feature(&a, 1);
	assert_eq(get(a.out, 56, 2), 400);
}

TEST(dma_goes_on_until_the_reset_ends)
{
	start("default");
	write_register(&b, 0x54, 1);
	set_reply_buffer(&b);
	assert_eq(read_register(&b, 0x58), 0x1);
	run_for(150000);
	assert_eq(read_register(&b, 0x58), 0x9);
	write_register(&b, 0x54, 0);
	post_rdma(&a, WRITE, 8, NULL);
	assert_eq(next_status(&a), 0);
	assert_eq(read_register(&b, 0x58), 0x9);

	run_for(150000);
	assert_eq(read_register(&b, 0x58), 0x1);
	control("set peer_resets off");
	post_rdma(&a, WRITE, 8, NULL);
	g_assert_cmpuint(next_status(&a), !=, 0);
	/* Users of a stopped device may still ring. */
	ring_sq(&b.qp);
}

TEST(tight_answers_no_read_during_a_reset_phase)
{
	power_on("tight", "tight", 1);
	write_register(&a, 0x54, 1);
	set_reply_buffer(&a);
	run_for(700000);
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
	run_for(100000);
	assert_eq(read_register(&a, 0x58), 0x9);
}

TEST(commands_overlap_and_wrap_the_counter)
{
	power_on("default", "default", 1);
	start_admin(&a);
	while (a.submitted < 65536 + 64) {
		u32 seen = 0;

		for (int i = 0; i < 32; i++)
			admin_write(&a, 11, FIELDS({ 17, 1, 5 }));
		write_register(&a, 0x2c, (u16)a.submitted);
		settle();
		while (admin_poll(&a))
			seen |= BIT(a.out[0] % 32);
		assert_eq(seen, 0xffffffff);
		if (a.submitted == 64) {
			g_assert_cmpuint(counter(&a, C_REORDERED_ADMIN), >, 0);
			control("set reserved_noise off");
		}
	}
}

TEST(reserved_output_is_noise_unless_switched_off)
{
	start("default");
	admin_ok(&a, 14, NULL);
	g_assert_cmpuint(get(a.out, 16, 8), !=, 0);
	control("set reserved_noise off");
	admin_ok(&a, 14, NULL);
	assert_eq(get(a.out, 16, 8), 0);
}

TEST(limits_refuse_without_a_violation)
{
	struct test_qp qp;

	start("tight");
	control("set refuse_unknown_gid off");
	for (int i = 1; i <= 8; i++)
		assert_eq(create_qp(&a, &qp, NULL), i == 8);
	for (u8 i = 1; i <= 4; i++)
		assert_eq(create_ah(&a, a.pd, (u8[16]) { 0xfe, 0x80, [15] = i }), i == 4);
	for (int i = 1; i <= 64; i++)
		assert_eq(admin(&a, 20, FIELDS({ 4, 2, a.pd }, { 8, 4, 256 })), i == 64);
	assert_eq(create_ah(&b, b.pd, (u8[16]) { 0x20, 0x01 }), 5);
	assert_eq(create_qp(&b, &qp, FIELDS({ 58, 1, 8 })), 5);
}

TEST(only_some_adapters_have_service_level_8)
{
	struct test_qp qp;

	start_seeded("new", "default", 1);
	for (u32 level = 1; level < 16; level++)
		assert_eq(create_qp(&a, &qp, FIELDS({ 58, 1, level })), level == 8 ? 0 : 5);
	assert_eq(create_qp(&b, &qp, FIELDS({ 58, 1, 8 })), 5);
	assert_reply("counters", "/adapters/a0/low_latency_qps", "1");
	assert_reply("counters", "/adapters/b0/low_latency_qps", "0");
}

static int set_host_info(u64 buffer)
{
	return admin(&a, 12, FIELDS({ 3, 1, 2 }, { 4, 4, 180 }, { 8, 8, buffer }, { 17, 1, 6 }));
}

TEST(host_information_is_shown_until_a_reset)
{
	static const char *const expected[][2] = {
		{ "os_text", "6.1\xef\xbf\xbd" }, { "os_kind", "1" },
		{ "kernel_text", "################################" }, { "kernel_number", "50" },
		{ "driver_version", "3" }, { "pci_address", "4" }, { "interface_revision", "5" },
		{ "flags", "2" },
	};
	u64 buffer;

	start("default");
	buffer = alloc(&a, 180);
	memcpy(mem(&a, buffer), "6.1\xff", 4);
	memset(mem(&a, buffer + 132), '#', 32);
	put(mem(&a, buffer), FIELDS({ 128, 4, 1 }, { 164, 4, 50 }, { 168, 4, 3 }, { 172, 2, 4 },
				    { 174, 2, 5 }, { 176, 4, 4 }));
	assert_eq(set_host_info(buffer), 4);
	expect_violation(V_ADMIN_RESERVED);
	assert_reply("adapters", "/adapters/a0/host_info", NULL);

	*mem(&a, buffer + 176) = 2;
	assert_eq(set_host_info(buffer), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
		g_autofree char *pointer = g_strconcat("/adapters/a0/host_info/", expected[i][0],
						       NULL);

		assert_reply("adapters", pointer, expected[i][1]);
	}
	reset(&a);
	assert_reply("adapters", "/adapters/a0/host_info", NULL);
}

TEST(send_rings_share_no_page_and_can_run_out)
{
	const struct field *largest = FIELDS({ 40, 4, 8192 * 64 }, { 44, 4, 8192 });
	struct test_qp qp;
	int created = 0;

	start("default");
	g_assert_cmpuint(a.qp.sq_offset % 4096, !=, 0);
	assert_eq(create_qp(&a, &qp, NULL), 0);
	g_assert_cmpuint(qp.sq_offset / 4096, >, (a.qp.sq_offset + SQ_DEPTH * 64 - 1) / 4096);

	start("new");
	control("set max_sq_depth 8192");
	while (!create_qp(&a, &qp, largest))
		created++;
	assert_eq(a.out[2], 1);
	assert_eq(created, 127);
}

TEST(numbers_are_reused_at_once)
{
	struct test_qp old, later;

	start("default");
	assert_eq(create_qp(&a, &later, NULL), 0);
	old = a.qp;
	replace_qp(&a, -1, NULL);
	assert_eq(a.qp.number, old.number);
	g_assert_cmpuint(a.qp.handle, !=, a.qp.number);
	admin_ok(&a, 8, FIELDS({ 4, 4, a.lkey }));
	assert_eq(reg_mr(&a, a.buffer, 4096, 1, NULL), 0);
	assert_eq(get(a.out, 12, 4), a.rkey);
}

TEST(a_destroy_is_busy_at_most_twice)
{
	start("tight");
	control("set busy_destroy_percent 100");
	assert_eq(admin(&a, 4, FIELDS({ 4, 4, a.qp.handle })), 7);
	assert_eq(admin(&a, 4, FIELDS({ 4, 4, a.qp.handle })), 7);
	assert_eq(qp_state(&a.qp), 3);
	assert_eq(admin(&a, 4, FIELDS({ 4, 4, a.qp.handle })), 0);
}

TEST(query_returns_what_was_set)
{
	start("default");
	assert_eq(qp_state(&a.qp), 3);
	assert_eq(get(a.out, 12, 4), QKEY);
	assert_eq(get(a.out, 16, 4), 77);
	assert_eq(a.out[21], 7);
	replace_qp(&a, 3, NULL);
	qp_state(&a.qp);
	assert_eq(a.out[21], 3);
	/* The assumed state replaces the device's. */
	assert_eq(modify_qp(&a.qp, 2, 0x02, FIELDS({ 16, 4, 1 })), 0);
	assert_eq(qp_state(&a.qp), 2);
}

TEST(statistics_count_traffic)
{
	start("default");
	post_recv(&b, 0, 100);
	post_send(&a, 0, 100, NULL);
	post_rdma(&a, READ, 20, NULL);
	post_rdma(&a, WRITE, 3, NULL);
	post_rdma(&a, WRITE, 3, FIELDS({ 36, 4, 99 }));
	settle();

	admin_ok(&a, 13, FIELDS({ 16, 1, 0 }));
	assert_eq(get(a.out, 8, 8), 103);
	admin_ok(&b, 13, FIELDS({ 16, 1, 1 }));
	assert_eq(get(b.out, 24, 8), 100);
	assert_eq(get(b.out, 32, 8), 1);
	admin_ok(&b, 13, FIELDS({ 16, 1, 2 }));
	assert_eq(get(b.out, 32, 8), 20);
	admin_ok(&a, 13, FIELDS({ 16, 1, 3 }));
	assert_eq(get(a.out, 8, 8), 2);
	assert_eq(get(a.out, 16, 8), 3);
	assert_eq(get(a.out, 24, 8), 1);
	assert_eq(admin(&a, 13, FIELDS({ 16, 1, 4 })), 3);
	assert_eq(admin(&a, 13, FIELDS({ 17, 1, 1 })), 3);
	control("set network_stats on");
	admin_ok(&a, 13, FIELDS({ 16, 1, 4 }));
}
