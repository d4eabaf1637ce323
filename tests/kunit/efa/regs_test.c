// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Register reads, reset, and the set-up of the admin rings. */
#include "fake.h"

static void read_asks_by_id_and_offset(struct kunit *test)
{
	dma_addr_t reply = fake->dev.regs.reply_dma;
	u32 value;

	fake->regs[0x04 / 4] = 0x01020304;
	KUNIT_ASSERT_EQ(test, efa_read_reg(&fake->dev, 0x04, &value), 0);
	KUNIT_EXPECT_EQ(test, value, 0x01020304);
	EXPECT_WRITES(test, { 0, 0x64, reply >> 32 }, { 0, 0x60, reply }, { 0, 0x5c, 0x00040001 });
}

static void read_id_wraps(struct kunit *test)
{
	u32 value;

	fake_forget();
	fake->dev.regs.read_id = 0xffff;
	/* The zeroed buffer must not pass for the reply to request 0. */
	fake->dropped_reads = 1;
	KUNIT_ASSERT_EQ(test, efa_read_reg(&fake->dev, 0x00, &value), 0);
	KUNIT_EXPECT_EQ(test, value, 1);
	EXPECT_WRITES(test, { 0, 0x5c, 0x00000000 }, { 0, 0x5c, 0x00000001 });
}

static void read_fails_without_a_right_answer(struct kunit *test)
{
	u32 value = 7;

	fake->misdirect_reads = true;
	KUNIT_EXPECT_EQ(test, efa_read_reg(&fake->dev, 0x58, &value), -EIO);
	fake->dropped_reads = INT_MAX;
	KUNIT_EXPECT_EQ(test, efa_read_reg(&fake->dev, 0x58, &value), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, value, 7);
}

static void reset_restores_the_reply_address(struct kunit *test)
{
	dma_addr_t reply = fake->dev.regs.reply_dma;

	fake_forget();
	fake->dropped_reads = 1;
	KUNIT_ASSERT_EQ(test, efa_reset(&fake->dev, EFA_RESET_SHUTDOWN), 0);
	EXPECT_WRITES(test, { 0, 0x54, 0x60000001 }, { 0, 0x64, reply >> 32 }, { 0, 0x60, reply },
		      { 0, 0x5c, 0x00580001 }, { 0, 0x5c, 0x00580002 },
		      { 0, 0x54, 0 }, { 0, 0x5c, 0x00580003 });
}

static void identify_reads_the_capabilities(struct kunit *test)
{
	fake->regs[0x08 / 4] = 0x00053015;
	KUNIT_ASSERT_EQ(test, efa_identify(&fake->dev), 0);
	KUNIT_EXPECT_EQ(test, fake->dev.dma_width, 48);
	KUNIT_EXPECT_EQ(test, fake->dev.regs.reset_timeout_ms, 1000);
	KUNIT_EXPECT_EQ(test, fake->dev.admin.timeout_ms, 500);
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x00000001);
}

static void identify_refuses_unusable_devices(struct kunit *test)
{
	static const struct {
		u32 reg;
		u32 value;
		int err;
	} cases[] = {
		{ 0x58, 0x00000000, -EIO },		/* not ready */
		{ 0x08, 0x00003001, -EIO },		/* no reset timeout */
		{ 0x08, 0x00001f03, -EIO },		/* 31-bit DMA */
		{ 0x08, 0x00004103, -EIO },		/* 65-bit DMA */
		{ 0x00, 0x00000000, -EOPNOTSUPP },
		{ 0x04, 0xff000000, -EOPNOTSUPP },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		u32 *reg = &fake->regs[cases[i].reg / 4], good = *reg;

		*reg = cases[i].value;
		KUNIT_EXPECT_EQ_MSG(test, efa_identify(&fake->dev), cases[i].err, "case %d", i);
		*reg = good;
	}
}

static void rings_get_their_base_before_their_config(struct kunit *test)
{
	phys_addr_t asq, acq, aenq;

	fake_forget();
	KUNIT_ASSERT_EQ(test, efa_admin_open(&fake->dev), 0);
	KUNIT_ASSERT_EQ(test, efa_aenq_open(&fake->dev), 0);
	asq = virt_to_phys(fake->dev.admin.commands);
	acq = virt_to_phys(fake->dev.admin.responses.entries);
	aenq = virt_to_phys(fake->dev.aenq.ring.entries);

	EXPECT_WRITES(test, { 0, 0x10, asq }, { 0, 0x14, asq >> 32 }, { 0, 0x18, 0x00400020 },
		      { 0, 0x20, acq }, { 0, 0x24, acq >> 32 }, { 0, 0x28, 0x00400020 },
		      { 0, 0x38, aenq }, { 0, 0x3c, aenq >> 32 }, { 0, 0x34, 0x00400010 },
		      { 0, 0x40, 0 });
}

static struct kunit_case regs_cases[] = {
	KUNIT_CASE(read_asks_by_id_and_offset),
	KUNIT_CASE(read_id_wraps),
	KUNIT_CASE_SLOW(read_fails_without_a_right_answer),
	KUNIT_CASE(reset_restores_the_reply_address),
	KUNIT_CASE(identify_reads_the_capabilities),
	KUNIT_CASE_SLOW(identify_refuses_unusable_devices),
	KUNIT_CASE(rings_get_their_base_before_their_config),
	{}
};

static struct kunit_suite regs_suite = {
	.name = "efa_regs",
	.init = fake_init,
	.test_cases = regs_cases,
};

kunit_test_suite(regs_suite);
