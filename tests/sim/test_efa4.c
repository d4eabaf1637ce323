// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What device 0xefa4 adds, and that the profiles before it refuse each addition. */
#include "rig.h"

#define LONG_ID		0xfedcba9876543210ULL
#define ID_FIELDS	FIELDS({ 0, 2, LONG_ID }, { 26, 6, LONG_ID >> 16 })

/* a has 128-byte commands, and b 64-byte ones. */
static void start_efa4(void)
{
	power_on("efa4", "efa4", 1);
	a.long_commands = true;
	set_up_host(&a);
	set_up_host(&b);
	run_for(NEW_AH_US);
}

static bool has_good_checksum(struct host *host)
{
	u16 checksum = get(host->out, 4, 2);

	put(host->out, FIELDS({ 4, 2, 0 }));
	return checksum == crc(host->out, 64);
}

TEST(efa4_reports_its_generation)
{
	start_efa4();
	assert_eq(get(a.adapter->pci.config, 0, 4), 0xefa41d0f);
	set_reply_buffer(&a);
	assert_eq(read_register(&a, 0x00), 3);
	get_feature(&a, 1);
	assert_eq(get(a.out, 16, 8), 0xfffffffff000);
	assert_eq(get(a.out, 40, 4), 0x63f);
	assert_eq(get(a.out, 56, 2), 1600);
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 5);
	expect_violation(V_DUPLICATE_AH);
}

TEST(both_sizes_of_command_lap_their_ring_with_checksums)
{
	assert_eq(crc((const u8 *)"123456789", 9), 0xb4c8);
	start_efa4();
	for (int i = 0; i < 140; i++) {
		struct host *host = i % 2 ? &a : &b;

		get_feature(host, 3);
		g_assert_cmpmem(host->out + 8, 16, host->adapter->gid, 16);
		g_assert_true(has_good_checksum(host));
	}
}

TEST(either_size_of_command_may_be_refused)
{
	start_efa4();
	control("set short_commands off");
	assert_eq(admin(&a, 14, NULL), 0);
	assert_eq(admin(&b, 14, NULL), 4);
	control("set short_commands on");
	control("set long_commands off");
	assert_eq(admin(&a, 14, NULL), 4);
	assert_eq(admin(&b, 14, NULL), 0);
}

TEST(a_long_command_has_no_body_version_or_tail)
{
	static const u8 offsets[] = { 6, 7, 11, 12, 71, 72, 127 };

	start_efa4();
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		u8 *command = admin_write(&a, 14, NULL);

		command[offsets[i]] = 1;
		admin_seal(command);
		write_register(&a, 0x2c, a.submitted);
		settle();
		g_assert_true(admin_poll(&a));
		assert_eq(a.out[2], 4);
		expect_violation(V_ADMIN_RESERVED);
	}
}

TEST(only_commands_are_long_and_only_from_api_3)
{
	start_efa4();
	reset(&a);
	write_register(&a, 0x24, 1);
	write_register(&a, 0x28, 0x800020);
	expect_violation(V_RING_CONFIG);
	control("set api_version 2");
	start_admin(&a);
	expect_violation(V_RING_CONFIG);
}

TEST(checksums_follow_the_api_version_at_set_up)
{
	start_efa4();
	control("set reserved_noise off");
	for (int version = 1; version <= 2; version++) {
		control("set api_version %d", version);
		get_feature(&b, 1);
		assert_eq(has_good_checksum(&b), version == 1);
		reset(&b);
		start_admin(&b);
		get_feature(&b, 1);
		assert_eq(has_good_checksum(&b), version == 2);
	}
	control("set other_checksum on");
	get_feature(&b, 1);
	g_assert_false(has_good_checksum(&b));
}

TEST(a_false_response_is_told_only_where_its_checksum_shows_it)
{
	start_seeded("efa4", "new", 1);
	control("lie admin_body");
	get_feature(&a, 1);
	assert_eq(get(a.out, 8, 8), 0x2ff);
	g_assert_false(has_good_checksum(&a));
	get_feature(&a, 1);
	g_assert_true(has_good_checksum(&a));
	get_feature(&b, 1);
	assert_eq(get(b.out, 8, 8), 0x2fe);
}

static u64 completed_id(void)
{
	return get(a.cqe, 6, 6) << 16 | get(a.cqe, 0, 2);
}

TEST(long_ids_come_back_in_either_size_of_entry)
{
	for (int words = 4; words <= 8; words += 4) {
		start_efa4();
		control("set lossy_flush off");
		assert_eq(create_cq(&a, &a.cq, CQ_DEPTH, FIELDS({ 5, 1, 0x40 | words })), 0);
		replace_qp(&a, -1, FIELDS({ 7, 1, 8 }));
		post_rdma(&a, READ, 8, ID_FIELDS);
		assert_eq(next_status(&a), 0);
		assert_eq(completed_id(), LONG_ID);

		/* This one waits for a receive until it is flushed. */
		post_send(&a, 0, 8, ID_FIELDS);
		assert_eq(modify_qp(&a.qp, 6, 0, NULL), 0);
		assert_eq(next_status(&a), 1);
		assert_eq(completed_id(), LONG_ID);
	}
}

TEST(long_ids_need_both_create_flags)
{
	struct test_qp qp;

	start_efa4();
	assert_eq(create_qp(&a, &qp, FIELDS({ 7, 1, 8 })), 5);
	expect_violation(V_ADMIN_PARAMETER);

	assert_eq(create_cq(&a, &a.cq, CQ_DEPTH, FIELDS({ 5, 1, 0x48 })), 0);
	replace_qp(&a, -1, NULL);
	post_rdma(&a, READ, 8, ID_FIELDS);
	assert_eq(next_status(&a), 2);
	assert_eq(completed_id(), (u16)LONG_ID);
	expect_violation(V_WQE_RESERVED);
}

/* One page of b's, at an address that equals its size. */
static int register_page(u32 shift, u64 page)
{
	return admin(&b, 7, FIELDS({ 4, 2, b.pd }, { 8, 8, page }, { 40, 8, BIT(shift) },
				   { 48, 1, shift }, { 49, 1, 4 }, { 56, 8, BIT(shift) }));
}

TEST(a_page_may_have_4_gib_or_more)
{
	start_efa4();
	fill(&b, b.buffer, 64, 0);
	assert_eq(register_page(33, 0), 0);
	post_rdma(&a, READ, 64,
		  FIELDS({ 36, 4, get(b.out, 12, 4) }, { 40, 8, BIT(33) + b.buffer }));
	assert_eq(next_status(&a), 0);
	g_assert_cmpmem(mem(&a, a.buffer), 64, mem(&b, b.buffer), 64);

	assert_eq(register_page(33, BIT(32)), 5);
	expect_violation(V_PAGE_LIST);
	assert_eq(register_page(48, 0), 5);
	expect_violation(V_ADMIN_PARAMETER);
}

TEST(relaxed_ordering_is_recorded)
{
	start_efa4();
	assert_eq(reg_mr(&a, a.buffer, 4096, 1, FIELDS({ 48, 1, 0x40 | 12 })), 0);
	assert_reply("registrations", "/adapters/a0/latest/0/relaxed_ordering", "false");
	assert_reply("registrations", "/adapters/a0/latest/1/relaxed_ordering", "true");
	assert_reply("registrations", "/adapters/a0/latest/1/page_bytes", "4096");
}

TEST(the_new_bits_are_reserved_on_efa3)
{
	struct test_qp qp;
	struct test_cq cq;

	start("new");
	assert_eq(create_cq(&a, &cq, CQ_DEPTH, FIELDS({ 5, 1, 0x48 })), 4);
	expect_violation(V_ADMIN_RESERVED);
	assert_eq(create_qp(&a, &qp, FIELDS({ 7, 1, 8 })), 4);
	expect_violation(V_ADMIN_RESERVED);
	assert_eq(reg_mr(&a, a.buffer, 4096, 1, FIELDS({ 48, 1, 0x40 | 12 })), 4);
	expect_violation(V_ADMIN_RESERVED);
	assert_eq(register_page(32, 0), 4);
	expect_violation(V_ADMIN_RESERVED);
}
