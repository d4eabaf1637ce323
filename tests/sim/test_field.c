// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What real adapters are known to do, and the faults of a fabric with many hosts. */
#include "rig.h"

#define WITH_IMMEDIATE	FIELDS({ 2, 1, 0x90 | WRITE })
#define NO_SENDER	0xffff
#define BUSY		7

/* One send from a to b. Returns the sender in b's entry. */
static u16 exchange(void)
{
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 0);
	assert_eq(next_status(&b), 0);
	return get(b.cqe, 8, 2);
}

static void renew_ah_of_b(void)
{
	control("set peer_resets off");
	destroy_ah(&b);
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 0);
	b.ah = get(b.out, 8, 2);
}

static int dereg(struct host *host, u32 key)
{
	return admin(host, 8, FIELDS({ 4, 4, key }));
}

TEST(a_sender_is_unknown_while_its_ah_is_new)
{
	start("default");
	renew_ah_of_b();
	assert_eq(exchange(), NO_SENDER);
	post_recv(&b, 0, 64);
	post_rdma(&a, WRITE, 8, WITH_IMMEDIATE);
	assert_eq(next_status(&a), 0);
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 8, 2), NO_SENDER);

	run_for(NEW_AH_US);
	assert_eq(exchange(), b.ah);
	assert_eq(counter(&b, C_UNKNOWN_SENDERS), 2);
}

TEST(a_sender_is_unknown_now_and_then_by_default)
{
	u32 unknown = 0;

	start("default");
	for (int i = 0; i < 10000; i++)
		unknown += exchange() == NO_SENDER;
	g_assert_cmpuint(unknown, >=, 2);
	g_assert_cmpuint(unknown, <=, 25);
}

TEST(a_send_from_an_unknown_sender_can_have_its_gid)
{
	start("default");
	assert_eq(create_cq(&b, &b.cq, CQ_DEPTH, FIELDS({ 5, 1, 0x28 })), 0);
	replace_qp(&b, -1, NULL);
	control("set unknown_sender_one_in 1 b0");
	assert_eq(exchange(), NO_SENDER);
	g_assert_cmpmem(b.cqe + 16, 16, a.adapter->gid, 16);
}

TEST(an_rdma_can_be_refused_while_the_responders_ah_is_new)
{
	for (int refuses = 0; refuses < 2; refuses++) {
		start("default");
		if (refuses)
			control("set new_ah_refuses_rdma on b0");
		renew_ah_of_b();
		for (u8 opcode = READ; opcode <= WRITE; opcode++) {
			post_rdma(&a, opcode, 8, NULL);
			assert_eq(next_status(&a), refuses ? 14 : 0);
		}
		run_for(NEW_AH_US);
		post_rdma(&a, READ, 8, NULL);
		assert_eq(next_status(&a), 0);
	}
}

TEST(a_used_mr_is_busy_once_by_default_or_as_often_as_asked)
{
	start("default");
	assert_eq(dereg(&a, alloc_mr(&a, 1)), 0);
	control("set busy_dereg 3 b0");
	exchange();
	assert_eq(dereg(&a, a.lkey), BUSY);
	assert_eq(dereg(&a, a.lkey), 0);
	for (int i = 0; i < 3; i++)
		assert_eq(dereg(&b, b.lkey), BUSY);
	assert_eq(dereg(&b, b.lkey), 0);
	assert_eq(counter(&b, C_BUSY_REPLIES), 3);
}

TEST(an_mr_can_be_busy_and_working_until_its_qp_goes)
{
	struct test_qp idle;

	start("default");
	control("set busy_while_used on");
	assert_eq(create_qp(&b, &idle, NULL), 0);
	for (int i = 1; i < 10; i++) {
		*mem(&a, a.buffer) = i;
		post_rdma(&a, WRITE, 8, NULL);
		assert_eq(next_status(&a), 0);
		assert_eq(*mem(&b, b.buffer), i);
		assert_eq(dereg(&b, b.lkey), BUSY);
	}
	replace_qp(&b, -1, NULL);
	assert_eq(dereg(&b, b.lkey), 0);
}

static void expect_busy_until_told(const char *kind, u8 opcode, const struct field *fields)
{
	control("set busy_for_ever %s", kind);
	for (int i = 0; i < 10; i++)
		assert_eq(admin(&a, opcode, fields), BUSY);
	control("set busy_for_ever none");
	assert_eq(admin(&a, opcode, fields), 0);
}

TEST(each_kind_of_object_can_be_busy_for_ever)
{
	start("default");
	expect_busy_until_told("qp", 4, FIELDS({ 4, 4, a.qp.handle }));
	expect_busy_until_told("cq", 10, FIELDS({ 4, 2, a.cq.number }));
	expect_busy_until_told("ah", 6, FIELDS({ 4, 2, a.ah }, { 6, 2, a.pd }));
	expect_busy_until_told("mr", 8, FIELDS({ 4, 4, a.lkey }));
	expect_busy_until_told("uar", 17, FIELDS({ 4, 2, a.uar }));
	expect_busy_until_told("pd", 15, FIELDS({ 4, 2, a.pd }));
}

TEST(an_ah_needs_a_peer_that_exists_in_its_zone)
{
	static const u8 nobody[16] = { 0xfe, 0x80, [15] = 1 };

	start("default");
	assert_eq(create_ah(&a, a.pd, nobody), 5);
	control("set refuse_unknown_gid off");
	assert_eq(create_ah(&a, a.pd, nobody), 0);

	control("set zone 2 b0");
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 5);
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 5);
	assert_eq(create_ah(&b, b.pd, b.adapter->gid), 0);
	control("set zone 2 a0");
	control("fault unplugged b0");
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 0);
	adapter_detach(b.adapter);
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 0);

	assert_eq(create_ah(&a, a.pd + 1, b.adapter->gid), 5);
	expect_violation(V_STALE_HANDLE);
}

TEST(a_security_group_fails_sends_and_not_the_ah)
{
	start("default");
	control("set security_group 1 b0");
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 0);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	run_for(2 * G_USEC_PER_SEC);
	assert_eq(next_status(&a), 15);

	post_send(&a, 0, 8, NULL);
	settle();
	g_assert_false(poll_cq(&b));
	control("set security_group 1 a0");
	assert_eq(next_status(&a), 0);
	assert_eq(next_status(&b), 0);
}

TEST(an_mr_of_too_many_pages_breaks_transfers)
{
	start("default");
	control("set broken_mr_pages %u", BUFFER_BYTES / 4096);
	exchange();

	control("set broken_mr_pages %u b0", BUFFER_BYTES / 4096 - 1);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 12);
	post_rdma(&b, WRITE, 8, NULL);
	assert_eq(next_status(&b), 2);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 12);
	assert_eq(next_status(&b), 2);
}

TEST(a_send_can_arrive_twice_and_complete_once)
{
	start("default");
	control("set duplicate_percent 100 a0");
	control("set duplicate_delay_us 60000000 a0");
	*mem(&a, a.buffer) = 1;
	post_recv(&b, 0, 64);
	post_recv(&b, 0, 64);
	exchange();
	g_assert_false(poll_cq(&b));

	*mem(&a, a.buffer) = 2;
	*mem(&b, b.buffer) = 0;
	replace_qp(&a, -1, NULL);
	run_for(61 * G_USEC_PER_SEC);
	assert_eq(next_status(&b), 0);
	assert_eq(*mem(&b, b.buffer), 1);
	run_for(61 * G_USEC_PER_SEC);
	g_assert_false(poll_cq(&b));
	g_assert_false(poll_cq(&a));
	assert_eq(counter(&a, C_DUPLICATES), 1);
}

TEST(one_qp_or_all_can_answer_not_ready)
{
	start("default");
	replace_qp(&a, 1, NULL);
	control("set not_ready on b0");
	control("set not_ready_qp %u b0", b.qp.number + 1);
	exchange();

	post_recv(&b, 0, 64);
	for (int all = 0; all < 2; all++) {
		control("set not_ready_qp %u b0", all ? 0 : b.qp.number);
		post_send(&a, 0, 8, NULL);
		assert_eq(next_status(&a), 10);
		post_rdma(&a, WRITE, 8, WITH_IMMEDIATE);
		assert_eq(next_status(&a), 10);
		post_rdma(&a, READ, 8, NULL);
		assert_eq(next_status(&a), 0);
	}
	control("set not_ready off");
	exchange();
}

TEST(fast_registration_can_have_48_bit_addresses)
{
	u32 key;

	start("default");
	control("set fast_reg_address_bits 48");
	key = alloc_mr(&a, 1) | GENERATION(1);
	post_reg(&a, key, a.buffer, FIELDS({ 40, 8, BIT(48) }));
	assert_eq(next_status(&a), 3);
	post_reg(&a, key, a.buffer, FIELDS({ 40, 8, BIT(48) - 4096 }));
	assert_eq(next_status(&a), 0);
}
