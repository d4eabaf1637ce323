// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control commands' replies, and their refusals. */
#include "rig.h"

TEST(counters_have_totals_and_adapters)
{
	static const char *const expected[][2] = {
		{ "/sends", "2" }, { "/send_bytes", "30" }, { "/rdma_reads", "2" },
		{ "/rdma_writes", "1" }, { "/rdma_bytes", "300" }, { "/fast_regs", "0" },
		{ "/fast_invs", "0" }, { "/doorbells", "7" }, { "/violations", "0" },
		{ "/rnr", "0" }, { "/errors/7", "1" }, { "/admin_commands", "22" },
		{ "/interrupts", "22" }, { "/adapters/b0/send_bytes", "20" },
	};

	start("default");
	post_recv(&a, 0, 64);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 10, NULL);
	post_send(&b, 0, 20, NULL);
	post_rdma(&a, READ, 100, NULL);
	post_rdma(&a, READ, 100, FIELDS({ 36, 4, 99 }));
	post_rdma(&b, WRITE, 200, NULL);
	settle();
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
		assert_reply("counters", expected[i][0], expected[i][1]);
}

TEST(a_reset_cannot_hide_a_leak)
{
	start("default");
	assert_reply("objects", "/live", "12");
	reset(&a);
	assert_reply("objects", "/live", "6");
	assert_reply("objects", "/at_last_reset", "6");
	assert_reply("objects", "/adapters/a0/at_last_reset/qp", "1");
	assert_reply("objects", "/adapters/b0/live/mr", "1");
	reset(&a);
	assert_reply("objects", "/at_last_reset", "0");
	assert_reply("objects", "/at_any_reset", "6");
}

TEST(violations_are_all_counted_and_some_described)
{
	start("default");
	for (int i = 0; i < 100; i++)
		write_register(&b, 0x4c, 2);
	assert_reply("violations", "/total", "100");
	assert_reply("violations", "/kinds/register_reserved", "100");
	assert_reply("violations", "/violations/0/adapter", "b0");
	assert_reply("violations", "/violations/0/name", "register_reserved");
	assert_reply("violations", "/violations/0/detail", "write of 0x2 to 0x4c");
	assert_reply("counters", "/violations", "100");
	assert_eq(fabric->violations->len, 16);
	expect_violation(V_REGISTER_RESERVED);
}

TEST(commands_change_one_adapter_or_all)
{
	start("default");
	control("set max_qps 0x10");
	control("  set max_qps 3 b0 ");
	control("partition a0 b0");
	control("hold b0");
	assert_reply("settings", "/adapters/a0/max_qps", "16");
	assert_reply("settings", "/adapters/b0/max_qps", "3");
	assert_reply("settings", "/adapters/b0/reorder", "on");
	assert_reply("adapters", "/adapters/a0/cannot_reach", "[ \"b0\" ]");
	assert_reply("adapters", "/adapters/b0/cannot_reach", "[ ]");
	assert_reply("adapters", "/adapters/a0/holding", "false");
	assert_reply("adapters", "/adapters/b0/holding", "true");
	assert_reply("adapters", "/adapters/b0/gid", "fe80::efa:ff:fe00:2");
	assert_reply("help", "/help", "list the commands");
}

static void assert_refused(const char *line, const char *start)
{
	struct json_object *reply = control_execute(fabric, line);
	const char *error = json_object_get_string(json_object_object_get(reply, "error"));

	g_assert_true(g_str_has_prefix(error, start));
	json_object_put(reply);
}

TEST(bad_commands_say_why_and_change_nothing)
{
	static const char *const cases[][2] = {
		{ "", "expected a command; 'help' lists them" },
		{ "set 'mtu", "expected a command; 'help' lists them" },
		{ "explode", "no command 'explode'; 'help' lists them" },
		{ "\xff", "no command '\xef\xbf\xbd'; 'help' lists them" },
		{ "counters now", "usage: counters" },
		{ "partition a0", "usage: partition [FROM TO]" },
		{ "partition a0 c0", "no adapter 'c0'" },
		{ "hold c0", "no adapter 'c0'" },
		{ "fault", "usage: fault KIND [ADAPTER]" },
		{ "fault fatal c0", "no adapter 'c0'" },
		{ "lie length c0", "no adapter 'c0'" },
		{ "revive c0", "no adapter 'c0'" },
		{ "delay", "usage: delay MICROSECONDS" },
		{ "delay -1", "delay_us must be a number from 0 to 60000000" },
		{ "delay 5ms", "delay_us must be a number from 0 to 60000000" },
		{ "set mtu 1000 a0 b0", "usage: set NAME VALUE [ADAPTER]" },
		{ "set mtu 1000 c0", "no adapter 'c0'" },
		{ "set colour red", "no setting 'colour'; 'settings' lists them" },
		{ "set max_qps 257", "max_qps must be a number from 0 to 256" },
		{ "set max_qps 99999999999999999999999", "max_qps must be a number from 0 to 256" },
		{ "set max_sq_depth 48", "max_sq_depth must be a power of two from 0 to 32768" },
		{ "set reorder 1", "reorder must be one of: off, on" },
	};
	struct settings before;

	power_on("default", "default", 1);
	before = a.adapter->settings;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_reply(cases[i][0], "/error", cases[i][1]);
	assert_refused("fault a0", "the fault must be one of: fatal, silent_fatal, ");
	assert_refused("lie a0", "the lie must be one of: request_id, receive_id, ");
	g_assert_cmpmem(&before, sizeof(before), &a.adapter->settings, sizeof(before));
	assert_reply("adapters", "/adapters/a0/cannot_reach", "[ ]");
	assert_reply("adapters", "/adapters/a0/faults", "[ ]");
	assert_reply("adapters", "/adapters/a0/lies", "[ ]");
}
