// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends, reads and writes: their data, their entries and their errors. */
#include "rig.h"

static void assert_moved(u32 offset, u32 length)
{
	g_assert_cmpmem(mem(&a, a.buffer), length, mem(&b, b.buffer + offset), length);
}

static void start_filled(const char *profile)
{
	start(profile);
	fill(&a, a.buffer, BUFFER_BYTES, 0);
}

TEST(send_gathers_scatters_and_reports)
{
	start_filled("default");
	write_recv(&b.qp, b.buffer, 0xbeef, 10, b.lkey | 0x40000000);
	write_recv(&b.qp, b.buffer + 100, 0, 20, b.lkey);
	write_recv(&b.qp, b.buffer + 200, 0, 9000, b.lkey | 0x80000000);
	doorbell(&b, b.qp.rq_doorbell, 3);
	post_send(&a, 0xcafe, 28, FIELDS({ 2, 1, 0x90 }, { 6, 2, 2 }, { 8, 4, 0x11223344 },
					 { 48, 4, 8900 }, { 52, 4, a.lkey },
					 { 56, 8, a.buffer + 28 }));

	assert_eq(next_status(&a), 0);
	assert_eq(get(a.cqe, 0, 4), 0x0300cafe);
	assert_eq(get(a.cqe, 4, 8), a.qp.number);
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 0, 4), 0x0d00beef);
	assert_eq(get(b.cqe, 4, 2), b.qp.number);
	assert_eq(get(b.cqe, 6, 2), 8928);
	assert_eq(get(b.cqe, 8, 2), b.ah);
	assert_eq(get(b.cqe, 10, 2), a.qp.number);
	assert_eq(get(b.cqe, 12, 4), 0x11223344);
	assert_moved(0, 10);
	g_assert_cmpmem(mem(&a, a.buffer + 10), 20, mem(&b, b.buffer + 100), 20);
	g_assert_cmpmem(mem(&a, a.buffer + 30), 8898, mem(&b, b.buffer + 200), 8898);
	assert_eq(*mem(&b, b.buffer + 200 + 8898), 0);
}

static void assert_corrupts(u8 opcode, u32 length, u32 byte)
{
	struct host *source = opcode == READ ? &b : &a;

	start("default");
	control("set corrupt_byte %u", byte);
	fill(source, source->buffer, length, 0);
	if (opcode) {
		post_rdma(&a, opcode, length, NULL);
	} else {
		post_recv(&b, 0, length);
		post_send(&a, 0, length, NULL);
	}
	assert_eq(next_status(&a), 0);
	for (u32 i = 0; i < length; i++)
		assert_eq(*mem(&a, a.buffer + i) ^ *mem(&b, b.buffer + i), i + 1 == byte);
}

TEST(corruption_flips_one_bit_of_a_payload_that_is_long_enough)
{
	for (u8 opcode = 0; opcode <= WRITE; opcode++) {
		u32 length = opcode ? 20000 : 500;

		assert_corrupts(opcode, length, 1);
		assert_corrupts(opcode, length, length);
		assert_corrupts(opcode, length, length + 1);
	}
}

TEST(inline_and_empty_sends)
{
	start("default");
	post_recv(&b, 0, 64);
	post_send(&a, 0, 0, FIELDS({ 2, 1, 0xa0 }, { 6, 2, 32 }, { 32, 8, 1 }, { 56, 8, 2 }));
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 6, 2), 32);
	assert_eq(get(mem(&b, b.buffer), 0, 8), 1);
	assert_eq(get(mem(&b, b.buffer), 24, 8), 2);

	post_recv(&b, 0, 64);
	post_send(&a, 0, 0, FIELDS({ 36, 4, 0xabc }));
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 6, 2), 0);
}

TEST(wide_entries_carry_80_bytes_inline)
{
	start("new");
	replace_qp(&a, -1, FIELDS({ 40, 4, SQ_DEPTH * 128 }));
	post_recv(&b, 0, 80);
	post_send(&a, 0, 0, FIELDS({ 2, 1, 0xa0 }, { 6, 2, 80 }, { 104, 8, 5 }));
	assert_eq(next_status(&a), 0);
	assert_eq(get(mem(&b, b.buffer), 72, 8), 5);
	post_rdma(&a, WRITE, 80, FIELDS({ 2, 1, 0xa2 }, { 6, 2, 80 }, { 120, 8, 6 }));
	assert_eq(next_status(&a), 0);
	assert_eq(get(mem(&b, b.buffer), 72, 8), 6);
}

TEST(an_unknown_sender_is_named_by_its_gid)
{
	start("default");
	assert_eq(create_cq(&b, &b.cq, CQ_DEPTH, FIELDS({ 5, 1, 0x28 })), 0);
	replace_qp(&b, -1, NULL);
	destroy_ah(&b);
	/* An AH in another PD does not make it known. */
	admin_ok(&b, 14, NULL);
	assert_eq(create_ah(&b, get(b.out, 8, 2), a.adapter->gid), 0);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 0);
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 8, 2), 0xffff);
	g_assert_cmpmem(b.cqe + 16, 16, a.adapter->gid, 16);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 14);
}

TEST(ud_leaves_room_for_a_header_and_drops_silently)
{
	start_filled("default");
	replace_qp(&a, -1, FIELDS({ 6, 1, 1 }));
	replace_qp(&b, -1, FIELDS({ 6, 1, 1 }));
	post_send(&a, 0, 100, NULL);
	assert_eq(next_status(&a), 0);
	post_recv(&b, 0, 140);
	settle();
	g_assert_false(poll_cq(&b));
	post_send(&a, 0, 100, NULL);
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 6, 2), 140);
	assert_moved(40, 100);
}

TEST(rdma_moves_exactly_its_range)
{
	const u32 lengths[] = { 1, 8928, 8929, 70001, BUFFER_BYTES - 4 };

	for (u32 i = 0; i < 4 * G_N_ELEMENTS(lengths); i++) {
		u32 length = lengths[i / 4];

		start_filled(i & 2 ? "new" : "default");
		if (i & 1)
			post_rdma(&a, WRITE, length, FIELDS({ 40, 8, b.buffer + 3 }));
		else
			post_rdma(&b, READ, length, FIELDS({ 56, 8, b.buffer + 3 }));
		assert_eq(next_status(i & 1 ? &a : &b), 0);
		g_assert_false(poll_cq(&a) || poll_cq(&b));
		assert_moved(3, length);
		assert_eq(*mem(&b, b.buffer + 2) | *mem(&b, b.buffer + 3 + length), 0);
		assert_eq(counter(&a, C_RDMA_BYTES) + counter(&b, C_RDMA_BYTES), length);
	}
}

TEST(write_with_immediate_takes_a_receive_but_not_its_buffer)
{
	start_filled("default");
	post_rdma(&a, WRITE, 0x12345, FIELDS({ 2, 1, 0x92 }, { 8, 4, 77 }));
	settle();
	g_assert_false(poll_cq(&a));
	write_recv(&b.qp, 0, 9, 0, 0xabc | WHOLE_REQUEST);
	doorbell(&b, b.qp.rq_doorbell, 1);
	assert_eq(next_status(&a), 0);
	assert_eq(next_status(&b), 0);
	assert_eq(get(b.cqe, 0, 4), 0x2d000009);
	assert_eq(get(b.cqe, 6, 2) | get(b.cqe, 16, 2) << 16, 0x12345);
	assert_eq(get(b.cqe, 12, 4), 77);
	assert_moved(0, 0x12345);
}

TEST(unsolicited_writes_need_both_ends)
{
	start("new");
	replace_qp(&b, -1, FIELDS({ 7, 1, 4 }));
	post_rdma(&a, WRITE, 8, FIELDS({ 2, 1, 0x92 }));
	assert_eq(next_status(&a), 18);
	replace_qp(&a, -1, FIELDS({ 7, 1, 4 }));
	post_rdma(&a, WRITE, 8, FIELDS({ 2, 1, 0x92 }));
	assert_eq(next_status(&b), 0);
	assert_eq(b.cqe[3], 0xad);
}

TEST(loopback_reaches_the_same_qp_in_a_partition)
{
	start_filled("default");
	assert_eq(create_ah(&a, a.pd, a.adapter->gid), 0);
	a.ah = get(a.out, 8, 2);
	a.peer = &a;
	control("partition");
	post_rdma(&a, WRITE, 20000, FIELDS({ 40, 8, a.buffer + 30000 }));
	assert_eq(next_status(&a), 0);
	g_assert_cmpmem(mem(&a, a.buffer), 20000, mem(&a, a.buffer + 30000), 20000);
}

TEST(rings_and_counters_wrap)
{
	start("default");
	assert_eq(create_cq(&a, &a.cq, 2, FIELDS({ 5, 1, 4 })), 0);
	replace_qp(&a, -1, NULL);
	for (u32 i = 0; i < 65536 + 300; i++) {
		post_recv(&b, i, 64);
		post_send(&a, i, 8, NULL);
		assert_eq(next_status(&a), 0);
		assert_eq(get(a.cqe, 0, 2), (u16)i);
		g_assert_true(poll_cq(&b));
		assert_eq(get(b.cqe, 0, 3), (u16)i);
	}
}

TEST(responder_errors_leave_the_qp_usable)
{
	start("default");
	post_send(&a, 0, 8, FIELDS({ 4, 2, b.qp.number ^ 0x100 }));
	assert_eq(next_status(&a), 9);
	post_send(&a, 0, 8, FIELDS({ 16, 4, QKEY + 1 }));
	assert_eq(next_status(&a), 9);
	assert_eq(counter(&b, C_QKEY_MISMATCHES), 1);
	post_rdma(&a, WRITE, 8, FIELDS({ 36, 4, 0x12345 }));
	assert_eq(next_status(&a), 7);
	assert_eq(a.cqe[3] & 0xfe, 0x22);

	post_recv(&b, 5, 7);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 11);
	assert_eq(next_status(&b), 6);
	assert_eq(get(b.cqe, 0, 2), 5);

	write_recv(&b.qp, b.buffer, 0, 64, 0xabc | WHOLE_REQUEST);
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 12);
	assert_eq(next_status(&b), 5);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 0);
	assert_eq(a.adapter->counters.errors[9], 2);
}

TEST(tight_drops_a_wrong_qkey_and_stops_qps_on_errors)
{
	start("tight");
	post_send(&a, 0, 8, FIELDS({ 16, 4, QKEY + 1 }));
	assert_eq(next_status(&a), 0);

	post_rdma(&a, READ, 0, NULL);
	assert_eq(next_status(&a), 6);
	assert_eq(qp_state(&a.qp), 5);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 1);
	assert_eq(modify_qp(&a.qp, 3, 0, NULL), 0);

	post_recv(&b, 0, 7);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 11);
	assert_eq(qp_state(&b.qp), 6);
}

TEST(empty_rdma_can_be_allowed)
{
	start("default");
	control("set empty_rdma_fails off");
	post_rdma(&a, WRITE, 0, NULL);
	assert_eq(next_status(&a), 0);
	post_rdma(&a, READ, 0, FIELDS({ 36, 4, 0x12345 }));
	assert_eq(next_status(&a), 7);
}

TEST(generations_differ_in_rdma)
{
	start_seeded("default", "read-only", 1);
	post_rdma(&a, WRITE, 8, NULL);
	assert_eq(next_status(&a), 18);
	post_rdma(&b, WRITE, 8, NULL);
	assert_eq(next_status(&b), 3);
	post_rdma(&b, READ, 8, NULL);
	assert_eq(next_status(&b), 0);

	power_on("default", "old", 1);
	control("set capabilities 3 b0");
	set_up_host(&a);
	set_up_host(&b);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 18);
	post_rdma(&b, READ, 8, NULL);
	assert_eq(next_status(&b), 18);
}

TEST(rnr_retries_are_counted_or_endless)
{
	start("default");
	post_send(&a, 0, 8, NULL);
	run_for(60 * G_USEC_PER_SEC);
	g_assert_false(poll_cq(&a));
	/* The source is read as late as it may be. */
	*mem(&a, a.buffer) = 42;
	post_recv(&b, 0, 64);
	assert_eq(next_status(&a), 0);
	assert_eq(*mem(&b, b.buffer), 42);

	replace_qp(&b, 3, NULL);
	next_status(&b);
	post_send(&b, 0, 8, NULL);
	assert_eq(next_status(&b), 10);
	assert_eq(counter(&b, C_RNR), 4);

	post_send(&a, 0, 8, NULL);
	settle();
	admin_ok(&b, 4, FIELDS({ 4, 4, b.qp.handle }));
	assert_eq(next_status(&a), 9);
}

static u32 count_flushes(void)
{
	u32 total = 0;

	settle();
	for (; poll_cq(&a); total++)
		assert_eq(a.cqe[2], 1);
	return total;
}

static void post_stuck_work(void)
{
	for (int i = 0; i < 20; i++) {
		post_send(&a, i, 8, NULL);
		post_recv(&a, i, 64);
	}
	settle();
}

TEST(flushes_may_be_lost_except_by_destroying_the_ah)
{
	u32 flushed;

	start("default");
	post_stuck_work();
	destroy_ah(&a);
	assert_eq(count_flushes(), 20);
	admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	flushed = count_flushes();
	g_assert_true(flushed > 0 && flushed < 20);

	start("default");
	control("set lossy_flush off");
	post_stuck_work();
	assert_eq(modify_qp(&a.qp, 6, 0, NULL), 0);
	assert_eq(count_flushes(), 40);
	post_send(&b, 0, 8, NULL);
	assert_eq(next_status(&b), 9);
}

TEST(a_qp_restarts_from_reset_with_either_phase)
{
	for (int phase = 0; phase < 2; phase++) {
		start("default");
		post_stuck_work();
		assert_eq(modify_qp(&a.qp, 0, 0, NULL), 0);
		assert_eq(count_flushes(), 0);
		make_ready(&a.qp, -1);
		a.qp.sq_posted = 0;
		for (int i = 0; i < 2; i++) {
			post_rdma(&a, READ, 8, FIELDS({ 3, 1, 0x1c + phase }));
			assert_eq(next_status(&a), 0);
		}
	}
}

TEST(sqd_drains_old_work_and_keeps_new)
{
	start("default");
	post_send(&a, 0, 8, NULL);
	assert_eq(modify_qp(&a.qp, 4, 0, NULL), 0);
	post_rdma(&a, READ, 8, NULL);
	qp_state(&a.qp);
	assert_eq(a.out[20], 1);
	post_recv(&b, 0, 64);
	assert_eq(next_status(&a), 0);
	g_assert_false(poll_cq(&a));
	qp_state(&a.qp);
	assert_eq(a.out[20], 0);
	assert_eq(modify_qp(&a.qp, 3, 0, NULL), 0);
	assert_eq(next_status(&a), 0);
}
