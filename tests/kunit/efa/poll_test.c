// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bytes of completions, their order, and false ones. */
#include "fake.h"

static struct ib_wc poll_entry(struct kunit *test, const u8 entry[32])
{
	struct ib_wc wc;

	write_cqe(1, entry);
	memset(&wc, 0xee, sizeof(wc));
	KUNIT_ASSERT_EQ(test, efa_poll_cq(rig.cq, 1, &wc), 1);
	return wc;
}

static void receive_with_immediate(struct kunit *test)
{
	/* The GID of an unknown sender may lie where a write has its length. */
	static const u8 entry[32] = {
		0, 0, 0, 0x0c, 0x21, 0x43, 0xe0, 0x22, 0x0d, 0x0c, 0x66, 0x55,
		0xa4, 0xa3, 0xa2, 0xa1, 0xfe, 0x80,
	};
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_recv(0xfedcba9876543210, 8928), 0);
	wc = poll_entry(test, entry);
	KUNIT_EXPECT_EQ(test, wc.wr_id, 0xfedcba9876543210);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 8928);
	KUNIT_EXPECT_EQ(test, wc.slid, 0x0c0d);
	KUNIT_EXPECT_EQ(test, wc.src_qp, 0x5566);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_IMM);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc.ex.imm_data), 0xa1a2a3a4);
}

static void write_with_immediate_has_a_long_length(struct kunit *test)
{
	static const u8 entry[32] = { 0, 0, 0, 0x2c, 0x21, 0x43, 0x78, 0x56, [16] = 0x34, 0x12 };
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_recv(1, 16), 0);
	wc = poll_entry(test, entry);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV_RDMA_WITH_IMM);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 0x12345678);
}

static void statuses_are_mapped_and_kept(struct kunit *test)
{
	static const enum ib_wc_status statuses[] = {
		IB_WC_SUCCESS, IB_WC_WR_FLUSH_ERR, IB_WC_LOC_QP_OP_ERR, IB_WC_LOC_QP_OP_ERR,
		IB_WC_LOC_QP_OP_ERR, IB_WC_LOC_PROT_ERR, IB_WC_LOC_LEN_ERR, IB_WC_REM_ACCESS_ERR,
		IB_WC_REM_ABORT_ERR, IB_WC_REM_INV_RD_REQ_ERR, IB_WC_RNR_RETRY_EXC_ERR,
		IB_WC_REM_INV_REQ_ERR, IB_WC_BAD_RESP_ERR, IB_WC_RESP_TIMEOUT_ERR,
		IB_WC_REM_OP_ERR, IB_WC_RESP_TIMEOUT_ERR, IB_WC_LOC_QP_OP_ERR,
		IB_WC_REM_INV_REQ_ERR, IB_WC_REM_INV_REQ_ERR, IB_WC_GENERAL_ERR,
	};
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };
	const struct ib_send_wr *bad;
	struct ib_wc wc;
	int status;

	for (status = 0; status < 256; status++) {
		KUNIT_ASSERT_EQ(test, efa_post_send(rig.qp, &wr, &bad), 0);
		/* This entry says "send", but the driver knows what was posted. */
		complete_request(1, sq_id(status % 8), status);
		KUNIT_ASSERT_EQ(test, efa_poll_cq(rig.cq, 1, &wc), 1);
		KUNIT_EXPECT_EQ(test, wc.status, statuses[min(status, 19)]);
		KUNIT_EXPECT_EQ(test, wc.vendor_err, status);
		KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_LOCAL_INV);
	}
}

static void request_outlasts_laps_of_the_others(struct kunit *test)
{
	u16 slow_id;
	int i;

	KUNIT_ASSERT_EQ(test, post_empty_send(1000), 0);
	slow_id = sq_id(0);
	for (i = 1; i < 200; i += 2) {
		KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);
		KUNIT_ASSERT_EQ(test, post_empty_send(i + 1), 0);
		complete_request(1, sq_id((i + 1) % 8), 0);
		complete_request(1, sq_id(i % 8), 0);
		expect_wc(test, i + 1, IB_WC_SUCCESS, IB_WC_SEND);
		expect_wc(test, i, IB_WC_SUCCESS, IB_WC_SEND);
		expect_no_wc(test);
	}
	complete_request(1, slow_id, 0);
	expect_wc(test, 1000, IB_WC_SUCCESS, IB_WC_SEND);
}

static void cq_counter_and_request_ids_wrap(struct kunit *test)
{
	struct efa_wq *wq = &to_efa_qp(rig.qp)->rq.wq;
	int i;

	/* Two laps before 2^32, and two uses before the last of each id. */
	to_efa_cq(rig.cq)->sub_cqs[1].taken = -128;
	rig.cq_tail[1] = -128;
	for (i = 0; i < 8; i++)
		wq->free_ids[i] |= 0xfff0;

	for (i = 0; i < 200; i++) {
		KUNIT_ASSERT_EQ(test, post_recv(i, 64), 0);
		expect_no_wc(test);
		complete_request(2, rq_id(i % 32), 0);
		expect_wc(test, i, IB_WC_SUCCESS, IB_WC_RECV);
	}
}

static void sub_cqs_take_turns(struct kunit *test)
{
	struct ib_wc wcs[8];
	int i;

	for (i = 0; i < 4; i++) {
		KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);
		KUNIT_ASSERT_EQ(test, post_recv(10 + i, 64), 0);
		complete_request(1, sq_id(i), 0);
		complete_request(2, rq_id(i), 0);
	}

	expect_wc(test, 0, IB_WC_SUCCESS, IB_WC_SEND);
	expect_wc(test, 10, IB_WC_SUCCESS, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, efa_poll_cq(rig.cq, 0, wcs), 0);
	KUNIT_EXPECT_EQ(test, efa_poll_cq(rig.cq, 8, wcs), 6);
}

static void entries_find_their_qp_by_the_whole_number(struct kunit *test)
{
	static const u8 entry[32] = { 0, 0, 0, 0x04, 0x21, 0x83 };
	struct ib_qp *first = rig.qp;

	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	fake->responses[1][13] = 0x83;
	rig.qp = NULL;
	rig_up(test, EFA_QPT_SRD, 8);
	KUNIT_ASSERT_EQ(test, post_recv(2, 64), 0);

	write_cqe(1, entry);
	complete_request(2, 0, 0);
	expect_wc(test, 2, IB_WC_SUCCESS, IB_WC_RECV);
	rig.qp = first;
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_RECV);
}

static void false_entries_are_dropped(struct kunit *test)
{
	static const u8 lies[][32] = {
		{ 0x01, 0x00, 0, 0x02, 0x21, 0x43 },	/* an id that is not in use */
		{ 0x08, 0x00, 0, 0x02, 0x21, 0x43 },	/* the wrong generation */
		{ 0xff, 0xff, 0, 0x02, 0x21, 0x43 },
		{ 0x00, 0x00, 0, 0x02, 0x21, 0x44 },	/* an unknown QP */
		{ 0x00, 0x00, 0, 0x00, 0x21, 0x43 },	/* no such queue */
		{ 0x00, 0x00, 0, 0x06, 0x21, 0x43 },
		{ 0x00, 0x00, 0, 0x04, 0x21, 0x43 },	/* the other queue */
		{ 0x00, 0x00, 0, 0x82, 0x21, 0x43 },	/* unsolicited */
	};
	int i;

	KUNIT_ASSERT_EQ(test, post_empty_send(1), 0);
	for (i = 0; i < ARRAY_SIZE(lies); i++) {
		write_cqe(0, lies[i]);
		expect_no_wc(test);
	}

	complete_request(1, 0, 0);
	complete_request(1, 0, 0);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_SEND);
	expect_no_wc(test);
}

/* After a success, the next entry of the same queue takes a shorter path. */
static void a_success_lowers_no_guard(struct kunit *test)
{
	static const u8 lies[][32] = {
		{ 0x00, 0x00, 0, 0x02, 0x21, 0x43 },	/* the first again */
		{ 0x09, 0x00, 0, 0x02, 0x21, 0x43 },	/* the wrong generation */
		{ 0x01, 0x00, 0, 0x02, 0x21, 0x44 },	/* an unknown QP */
		{ 0x01, 0x00, 0, 0x04, 0x21, 0x43 },	/* the other queue */
		{ 0x01, 0x00, 0, 0x82, 0x21, 0x43 },	/* unsolicited */
	};
	int i;

	/* The next CQ needs a number of its own. */
	fake->responses[9][8]++;
	rig.recv_cq = make_cq(test, 8);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.recv_cq);
	rig_up(test, EFA_QPT_SRD, 8);
	for (i = 0; i < 5; i++)
		KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);

	complete_request(1, 0, 0);
	expect_wc(test, 0, IB_WC_SUCCESS, IB_WC_SEND);
	for (i = 0; i < ARRAY_SIZE(lies); i++) {
		write_cqe(0, lies[i]);
		expect_no_wc(test);
	}

	complete_request(1, 1, 5);
	expect_wc(test, 1, IB_WC_LOC_PROT_ERR, IB_WC_SEND);

	complete_request(1, 2, 0);
	scoped_guard(spinlock_irq, &to_efa_cq(rig.cq)->lock)
		efa_cq_park_all(to_efa_cq(rig.cq));
	complete_request(1, 3, 0);
	expect_wc(test, 2, IB_WC_SUCCESS, IB_WC_SEND);
	expect_wc(test, 3, IB_WC_SUCCESS, IB_WC_SEND);

	efa_wq_abandon(&to_efa_qp(rig.qp)->sq.wq);
	complete_request(1, 4, 0);
	expect_no_wc(test);
}

static void repeated_entry_spares_the_next_user_of_its_id(struct kunit *test)
{
	int i;

	KUNIT_ASSERT_EQ(test, post_empty_send(0), 0);
	complete_request(1, 0, 0);
	expect_wc(test, 0, IB_WC_SUCCESS, IB_WC_SEND);

	for (i = 1; i <= 8; i++)
		KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);
	complete_request(1, 0, 0);
	expect_no_wc(test);
}

static void false_receives_become_errors(struct kunit *test)
{
	static const u8 too_long[32] = { 0, 0, 0, 0x04, 0x21, 0x43, 65, 0 };
	static const u8 not_a_send[32] = { 1, 0, 0, 0x14, 0x21, 0x43, 1, 0 };
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	KUNIT_ASSERT_EQ(test, post_recv(2, 64), 0);

	wc = poll_entry(test, too_long);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_LOC_LEN_ERR);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 0);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, 0);
	wc = poll_entry(test, not_a_send);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_GENERAL_ERR);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV);
}

/* No buffer bounds such a length, so only a true write may report one. */
static void false_writes_become_errors(struct kunit *test)
{
	u8 entry[32] = { 0, 0, 0, 0x24, 0x21, 0x43, 65, 0 };

	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	KUNIT_EXPECT_EQ(test, poll_entry(test, entry).status, IB_WC_GENERAL_ERR);

	/* With its immediate, but on UD. */
	entry[3] = 0x2c;
	rig_up(test, IB_QPT_UD, 8);
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	KUNIT_EXPECT_EQ(test, poll_entry(test, entry).status, IB_WC_GENERAL_ERR);
}

static struct kunit_case poll_cases[] = {
	KUNIT_CASE(receive_with_immediate),
	KUNIT_CASE(write_with_immediate_has_a_long_length),
	KUNIT_CASE(statuses_are_mapped_and_kept),
	KUNIT_CASE(request_outlasts_laps_of_the_others),
	KUNIT_CASE(cq_counter_and_request_ids_wrap),
	KUNIT_CASE(sub_cqs_take_turns),
	KUNIT_CASE(entries_find_their_qp_by_the_whole_number),
	KUNIT_CASE(false_entries_are_dropped),
	KUNIT_CASE(a_success_lowers_no_guard),
	KUNIT_CASE(repeated_entry_spares_the_next_user_of_its_id),
	KUNIT_CASE(false_receives_become_errors),
	KUNIT_CASE(false_writes_become_errors),
	{}
};

static struct kunit_suite poll_suite = {
	.name = "efa_poll",
	.init = rig_init,
	.test_cases = poll_cases,
};

kunit_test_suite(poll_suite);
