// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating QPs. */
#include "case.h"
#include "raw_queue.h"

#define SERVICE_LEVEL_OFFSET	18

static void set_sq(struct command *qp, uint32_t depth, uint32_t wqe_bytes)
{
	qp->core.qp.max_send_wr = depth;
	qp->in.qp.sq_ring_size = depth * wqe_bytes;
}

static void set_rq(struct command *qp, uint32_t depth, uint32_t descriptors)
{
	qp->core.qp.max_recv_wr = depth;
	qp->in.qp.rq_ring_size = descriptors * RQE_BYTES;
}

CASE(reserved_qp_input_must_be_zero)
{
	struct command valid = command_for(raw, CMD_QP);

	for (int bit = 0; bit < 32; bit++)
		EXPECT(EINVAL, valid, c.in.qp.comp_mask = 1U << bit);
	for (size_t i = SERVICE_LEVEL_OFFSET + 1; i < valid.in_size; i++)
		EXPECT(EINVAL, valid, c.in.bytes[i] = 1);
}

CASE(only_ud_and_srd_exist)
{
	struct command valid = command_for(raw, CMD_QP);

	EXPECT(EOPNOTSUPP, valid, c.core.qp.qp_type = IBV_QPT_RC);
	EXPECT(EOPNOTSUPP, valid, c.core.qp.qp_type = IBV_QPT_UC);
	EXPECT(EOPNOTSUPP, valid, c.core.qp.qp_type = IBV_QPT_RAW_PACKET);
	EXPECT(EOPNOTSUPP, valid, c.core.qp.qp_type = IBV_QPT_XRC_SEND);
	EXPECT(EOPNOTSUPP, valid, c.in.qp.driver_qp_type = 1);
	EXPECT(0, valid, c.core.qp.qp_type = IBV_QPT_UD, c.in.qp.driver_qp_type = 1);
}

CASE(unsupported_flags_are_refused)
{
	struct command valid = command_for(raw, CMD_QP);

	EXPECT(EOPNOTSUPP, valid, c.core.qp.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
	EXPECT(if_supported("unsolicited"), valid,
	       c.in.qp.flags = EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV);
	/* Where the adapter has them, the CQ does not. */
	EXPECT(if_supported("long_ids") ?: EINVAL, valid, c.in.qp.flags = QP_WITH_LONG_IDS);
	for (int bit = 2; bit < 16; bit++)
		EXPECT(EOPNOTSUPP, valid, c.in.qp.flags = 1 << bit);
}

CASE(segments_and_inline_data_are_bounded)
{
	const struct efa_ibv_ex_query_device_resp *max = &raw->device.out.device;
	struct command valid = command_for(raw, CMD_QP);
	uint32_t max_inline = adapter_has("wide") ? WIDE_INLINE_BYTES : INLINE_BYTES;

	EXPECT(0, valid, c.core.qp.max_send_sge = max->max_sq_sge);
	EXPECT(EINVAL, valid, c.core.qp.max_send_sge = max->max_sq_sge + 1);
	set_rq(&valid, RAW_DEPTH / 4, RAW_DEPTH);
	EXPECT(0, valid, c.core.qp.max_recv_sge = max->max_rq_sge);
	EXPECT(EINVAL, valid, c.core.qp.max_recv_sge = max->max_rq_sge + 1);
	if (adapter_has("wide"))
		set_sq(&valid, RAW_DEPTH, WIDE_WQE_BYTES);
	EXPECT(0, valid, c.core.qp.max_inline_data = max_inline);
	EXPECT(EINVAL, valid, c.core.qp.max_inline_data = max_inline + 1);
}

CASE(the_send_ring_must_match_its_depth)
{
	uint32_t min = raw->context.out.context.min_sq_wr ?: 1;
	uint32_t max = raw->device.out.device.max_sq_wr;
	struct command valid = command_for(raw, CMD_QP);

	EXPECT(0, valid, set_sq(&c, min, WQE_BYTES));
	EXPECT(0, valid, set_sq(&c, max, WQE_BYTES));
	EXPECT(EINVAL, valid, set_sq(&c, min / 2, WQE_BYTES));
	EXPECT(EINVAL, valid, set_sq(&c, max * 2, WQE_BYTES));
	EXPECT(EINVAL, valid, set_sq(&c, RAW_DEPTH + 1, WQE_BYTES));
	EXPECT(EINVAL, valid, set_sq(&c, RAW_DEPTH, 0));
	EXPECT(EINVAL, valid, set_sq(&c, RAW_DEPTH, WQE_BYTES / 2));
	EXPECT(EINVAL, valid, set_sq(&c, RAW_DEPTH, 2 * WIDE_WQE_BYTES));
	EXPECT(EINVAL, valid, c.in.qp.sq_ring_size++);
	/* The product wraps to a valid size. */
	EXPECT(EINVAL, valid, set_sq(&c, (1U << 26) + RAW_DEPTH, WQE_BYTES));
	EXPECT(EINVAL, valid, set_sq(&c, max, WIDE_WQE_BYTES));
	EXPECT(adapter_has("wide") ? 0 : EINVAL, valid, set_sq(&c, max / 2, WIDE_WQE_BYTES));
}

CASE(the_receive_ring_must_hold_its_depth)
{
	uint32_t max = raw->device.out.device.max_rq_wr;
	struct command valid = command_for(raw, CMD_QP);

	EXPECT(0, valid, set_rq(&c, 1, 1));
	EXPECT(0, valid, set_rq(&c, 21, 64));
	EXPECT(0, valid, set_rq(&c, max, max));
	EXPECT(EINVAL, valid, set_rq(&c, max + 1, 2 * max));
	EXPECT(EINVAL, valid, set_rq(&c, 1, 2 * max));
	EXPECT(EINVAL, valid, set_rq(&c, 3, 3));
	EXPECT(EINVAL, valid, set_rq(&c, 33, 32));
	EXPECT(EINVAL, valid, set_rq(&c, 1, 0));
	EXPECT(EINVAL, valid, c.core.qp.max_recv_wr = 1, c.in.qp.rq_ring_size = RQE_BYTES / 2);
}

CASE(no_receives_means_no_keys_for_them)
{
	struct command qp = command_for(raw, CMD_QP);
	const struct efa_ibv_create_qp_resp *out = &qp.out.qp;

	for (uint32_t descriptors = 0; descriptors <= 3; descriptors++) {
		set_rq(&qp, 0, descriptors);
		expect_result(&qp, 0, "no RQ");
		assert_int_equal(out->rq_mmap_key | out->rq_mmap_size | out->rq_db_mmap_key, 0);
	}
}

CASE(the_adapter_judges_the_service_level)
{
	struct command valid = command_for(raw, CMD_QP);

	EXPECT(adapter_has("low_latency") ? 0 : EINVAL, valid,
	       c.in.bytes[SERVICE_LEVEL_OFFSET] = LOW_LATENCY);
	EXPECT(EINVAL, valid, c.in.bytes[SERVICE_LEVEL_OFFSET] = 0xff);
}

/* The ring spans pages, and is lapped. */
CASE(the_widest_entries_carry_inline_data)
{
	struct command qp = command_for(raw, CMD_QP);
	bool wide = adapter_has("wide");
	struct raw_queue queue;

	set_sq(&qp, 2 * RAW_DEPTH, wide ? WIDE_WQE_BYTES : WQE_BYTES);
	qp.core.qp.max_inline_data = wide ? WIDE_INLINE_BYTES : INLINE_BYTES;
	queue = raw_queue_open(raw, qp, NULL);
	raw_queue_echo(&queue, qp.core.qp.max_inline_data, 2 * RAW_DEPTH + 1);
	raw_queue_close(&queue);
}

CASE(long_request_ids_come_back_whole)
{
	struct raw_queue queue;
	struct command qp;

	raw->cq = command_for(raw, CMD_CQ);
	raw->cq.in.cq.flags = CQ_WITH_LONG_IDS;
	assert_int_equal(execute(&raw->cq), 0);
	qp = command_for(raw, CMD_QP);
	qp.in.qp.flags = QP_WITH_LONG_IDS;
	expect_result(&qp, if_supported("long_ids"), "64-bit ids");
	if (!adapter_has("long_ids"))
		return;

	queue = raw_queue_open(raw, qp, NULL);
	raw_queue_echo(&queue, INLINE_BYTES, RAW_DEPTH + 1);
	raw_queue_close(&queue);
}
