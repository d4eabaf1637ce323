// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion counters: what they count, and the misuse that is a violation. */
#include "rig.h"

#define EVENTS	10
#define CREATE	25
#define DESTROY	26
#define ATTACH	27
#define CHANGE	28
#define DETACH	29

/* An array in a's memory, with an entry for each event. */
static u64 values;

/* a's QP is left in RESET. */
static void start_counting(void)
{
	start("efa4");
	values = alloc(&a, EVENTS * 8);
	admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	assert_eq(create_qp(&a, &a.qp, NULL), 0);
}

static u32 create_counter(u32 event)
{
	admin_ok(&a, CREATE, FIELDS({ 4, 2, a.uar }, { 8, 8, values + event * 8 }));
	return get(a.out, 8, 4);
}

static int link_counter(u8 opcode, u32 handle, u32 events)
{
	return admin(&a, opcode,
		     FIELDS({ 4, 4, handle }, { 12, 4, a.qp.handle }, { 16, 4, events }));
}

static int change_counter(u32 handle, u8 operation, u64 value)
{
	return admin(&a, CHANGE, FIELDS({ 4, 4, handle }, { 8, 1, operation }, { 16, 8, value }));
}

/* Since the last call, this event alone has happened, once. */
static void assert_counted(u32 event)
{
	static u64 expected[EVENTS];

	settle();
	expected[event]++;
	g_assert_cmpmem(mem(&a, values), sizeof(expected), expected, sizeof(expected));
}

TEST(each_event_has_its_own_bit)
{
	start_counting();
	for (u32 event = 0; event < EVENTS; event++)
		assert_eq(link_counter(ATTACH, create_counter(event), BIT(event)), 0);
	make_ready(&a.qp, 0);

	post_send(&a, 0, 8, NULL);
	assert_counted(1);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_counted(0);
	for (int failing = 0; failing < 2; failing++) {
		post_recv(&a, 0, failing ? 4 : 64);
		post_send(&b, 0, 8, NULL);
		assert_counted(2 + failing);
		post_rdma(&a, READ, 8, FIELDS({ 36, 4, b.rkey + failing }));
		assert_counted(4 + failing);
		post_rdma(&a, WRITE, 8, FIELDS({ 36, 4, b.rkey + failing }));
		assert_counted(6 + failing);
	}
	/* These move in two steps. */
	post_rdma(&b, READ, BUFFER_BYTES, NULL);
	assert_counted(8);
	post_rdma(&b, WRITE, BUFFER_BYTES, NULL);
	assert_counted(9);
}

TEST(a_counter_is_set_and_added_to_within_its_limit)
{
	u32 handle;

	start_counting();
	get_feature(&a, 9);
	assert_eq(get(a.out, 16, 4), 0x3ff);
	assert_eq(get(a.out, 20, 4), 256);
	assert_eq(get(a.out, 24, 8), 0x7fffffff);

	handle = create_counter(0);
	assert_eq(change_counter(handle, 0, 0x7ffffffe), 0);
	assert_eq(get(mem(&a, values), 0, 8), 0x7ffffffe);
	assert_eq(change_counter(handle, 1, 5), 0);
	assert_eq(get(mem(&a, values), 0, 8), 3);
	assert_eq(change_counter(handle, 0, 0x80000000), 5);
	expect_violation(V_ADMIN_PARAMETER);
	assert_eq(change_counter((u16)handle, 0, 0), 5);
	expect_violation(V_STALE_HANDLE);
}

TEST(an_event_has_one_counter_which_stays_while_it_is_attached)
{
	u32 first, second;

	start_counting();
	first = create_counter(0);
	second = create_counter(1);
	assert_eq(link_counter(ATTACH, first, 0x3), 0);
	assert_eq(link_counter(ATTACH, second, 0x6), 5);
	expect_violation(V_ADMIN_PARAMETER);
	assert_eq(link_counter(DETACH, second, 0x2), 5);
	expect_violation(V_ADMIN_PARAMETER);
	assert_eq(link_counter(DETACH, first, 0x2), 0);
	assert_eq(link_counter(ATTACH, second, 0x6), 0);

	make_ready(&a.qp, -1);
	assert_eq(link_counter(ATTACH, second, 0x8), 5);
	assert_eq(admin(&a, DESTROY, FIELDS({ 4, 4, first })), 5);
	expect_violation(V_OBJECT_IN_USE);
	admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	admin_ok(&a, DESTROY, FIELDS({ 4, 4, first }));
	assert_reply("objects", "/adapters/a0/live/counter", "1");
}

TEST(a_counter_needs_the_capability_and_an_aligned_address)
{
	start_seeded("efa4", "new", 1);
	assert_eq(admin(&a, CREATE, FIELDS({ 4, 2, a.uar }, { 8, 8, a.buffer + 4 })), 5);
	expect_violation(V_ADMIN_PARAMETER);
	assert_eq(admin(&b, CREATE, FIELDS({ 4, 2, b.uar }, { 8, 8, b.buffer })), 2);
	expect_violation(V_ADMIN_OPCODE);
}
