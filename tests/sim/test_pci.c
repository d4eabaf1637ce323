// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Configuration space: the capabilities, and the resets that they offer. */
#include "rig.h"

static u32 read_config(u32 offset, u32 size)
{
	return get(a.adapter->pci.config, offset, size);
}

static void write_config(u32 offset, u16 value)
{
	adapter_write_config(a.adapter, offset, (const u8 *)&value, sizeof(value));
}

static u32 find_capability(u8 id)
{
	u32 offset = read_config(0x34, 1);

	while (offset && read_config(offset, 1) != id)
		offset = read_config(offset + 1, 1);
	g_assert_cmpuint(offset, !=, 0);
	return offset;
}

static void assert_powered_on(void)
{
	assert_reply("objects", "/live", "6");
	assert_reply("adapters", "/adapters/a0/faults", "[ ]");
	assert_eq(read_config(4, 2), 0);
	write_config(4, 0x6);
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
	expect_violation(V_READ_REPLY_UNSET);

	/* QEMU does not hand the vectors over again. */
	take_interrupts(0);
	set_up_host(&a);
	g_assert_cmpuint(take_interrupts(0), >, 0);
}

TEST(a_function_level_reset_is_a_power_on)
{
	u32 express;

	start("default");
	set_reply_buffer(&a);
	express = find_capability(0x10);
	assert_eq(read_config(express + 4, 4) >> 28 & 1, 1);
	write_config(express + 8, 0x000f);
	complete_one();
	control("fault dead a0");
	write_config(express + 8, 0x800f);
	assert_eq(read_config(express + 8, 2), 0);
	assert_powered_on();
}

TEST(waking_from_d3_is_a_power_on)
{
	u32 control_status;

	start("default");
	set_reply_buffer(&a);
	control_status = find_capability(0x01) + 4;
	write_config(control_status, 0);
	complete_one();
	write_config(control_status, 3);
	assert_eq(read_config(control_status, 2), 3);
	write_config(control_status, 0);
	assert_powered_on();
}

TEST(error_reporting_has_masks_and_severities)
{
	power_on("default", "default", 1);
	assert_eq(read_config(0x100, 4), 0x00020001);
	assert_eq(read_config(0x10c, 4), 0x00062030);
	write_config(0x104, 0xffff);
	write_config(0x108, 0x1000);
	assert_eq(get(a.adapter->pci.config, 0x104, 8), 0x1000ULL << 32);
}
