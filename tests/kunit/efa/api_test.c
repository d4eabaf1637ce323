// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What interfaces 0.2 and 0.3 add to the admin queue. */
#include "fake.h"

static void open_with_api(struct kunit *test, u32 version, u32 command_size)
{
	fake->regs[0x00 / 4] = version;
	KUNIT_ASSERT_EQ(test, efa_identify(&fake->dev), 0);
	KUNIT_ASSERT_EQ(test, efa_admin_open(&fake->dev), 0);
	KUNIT_ASSERT_EQ(test, fake->regs[0x18 / 4], command_size << 16 | 32);
	KUNIT_ASSERT_EQ(test, fake->regs[0x28 / 4], 64 << 16 | 32);
}

static int alloc_pd(void)
{
	u16 number;

	return efa_alloc_number(&fake->dev, false, EFA_CMD_ALLOC_PD, &number) ?: number;
}

static void a_long_command_has_a_checksum_and_a_moved_body(struct kunit *test)
{
	static const u8 expected[128] = {
		[2] = 7, 0x03, 0xc1, 0x94, [12] = 0x34, 0x12, [71] = 0x99,
	};
	struct efa_cmd cmd = { .opcode = 7, .flags = 2, .body = { 0x34, 0x12, [59] = 0x99 } };
	struct efa_resp resp;

	open_with_api(test, 0x0003, 128);
	memset(fake_command_entry(0), 0xff, 128);
	KUNIT_EXPECT_EQ(test, efa_admin_exec(&fake->dev, &cmd, &resp), 0);
	KUNIT_EXPECT_MEMEQ(test, fake_command_entry(0), &expected[0], 128);
}

static void long_commands_lap_their_ring(struct kunit *test)
{
	int i;

	open_with_api(test, 0x0100, 128);
	for (i = 0; i < 70; i++) {
		fake->responses[14][8] = i;
		KUNIT_ASSERT_EQ(test, alloc_pd(), 0x1200 + i);
		KUNIT_EXPECT_EQ(test, fake_last_command()[3], i / 32 % 2 ? 0 : 1);
	}
}

static void a_bad_checksum_stops_the_device(struct kunit *test)
{
	open_with_api(test, 0x0002, 64);
	KUNIT_EXPECT_EQ(test, alloc_pd(), 0x1234);

	fake->corrupt_responses = true;
	KUNIT_EXPECT_EQ(test, alloc_pd(), -ENODEV);
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x40000001);
	KUNIT_EXPECT_TRUE(test, fake->dma_disabled);
}

static void the_first_interface_has_no_checksum(struct kunit *test)
{
	open_with_api(test, 0x0001, 64);
	fake->responses[14][4] = 0x5a;
	KUNIT_EXPECT_EQ(test, alloc_pd(), 0x1234);
}

static void the_basic_queue_uses_neither_addition(struct kunit *test)
{
	fake->dev.basic_admin = true;
	open_with_api(test, 0x0003, 64);
	fake->corrupt_responses = true;
	KUNIT_EXPECT_EQ(test, alloc_pd(), 0x1234);
}

static struct kunit_case api_cases[] = {
	KUNIT_CASE(a_long_command_has_a_checksum_and_a_moved_body),
	KUNIT_CASE(long_commands_lap_their_ring),
	KUNIT_CASE(a_bad_checksum_stops_the_device),
	KUNIT_CASE(the_first_interface_has_no_checksum),
	KUNIT_CASE(the_basic_queue_uses_neither_addition),
	{}
};

static struct kunit_suite api_suite = {
	.name = "efa_api",
	.init = fake_init,
	.test_cases = api_cases,
};

kunit_test_suite(api_suite);
