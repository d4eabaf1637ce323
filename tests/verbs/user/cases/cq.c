// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating CQs. */
#include "case.h"
#include "raw_queue.h"

CASE(reserved_cq_input_must_be_zero)
{
	struct command valid = command_for(raw, CMD_CQ);

	for (int bit = 0; bit < 32; bit++)
		EXPECT(EINVAL, valid, c.in.cq.comp_mask = 1U << bit);
	for (size_t i = 0; i < sizeof(valid.in.cq.reserved_58); i++)
		EXPECT(EINVAL, valid, c.in.cq.reserved_58[i] = 1);
}

CASE(entries_and_sub_cqs_must_suit_the_adapter)
{
	struct command valid = command_for(raw, CMD_CQ);

	for (uint32_t size = 0; size <= 2 * CQE_BYTES; size++)
		EXPECT(size == 16 || size == 32 ? 0 : EINVAL, valid, c.in.cq.cq_entry_size = size);
	EXPECT(EINVAL, valid, c.in.cq.cq_entry_size = 0x100 + CQE_BYTES);
	EXPECT(EINVAL, valid, c.in.cq.num_sub_cqs++);
	EXPECT(EINVAL, valid, c.in.cq.num_sub_cqs--);

	valid.in.cq.flags = EFA_CREATE_CQ_WITH_SGID;
	EXPECT(0, valid, c.in.cq.cq_entry_size = 32);
	EXPECT(EINVAL, valid, c.in.cq.cq_entry_size = 16);
}

CASE(core_flags_are_refused_and_unknown_ones_ignored)
{
	struct command valid = command_for(raw, CMD_CQ);

	EXPECT(EOPNOTSUPP, valid, c.core.cq.flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION);
	EXPECT(EOPNOTSUPP, valid, c.core.cq.flags = IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN);
	EXPECT(0, valid, c.in.cq.flags = 0xfc);
}

CASE(depth_is_bounded_and_rounded_up)
{
	uint32_t max = raw->device.core_out.device.base.max_cqe;
	const uint32_t depths[][2] = { { 1, 1 }, { 3, 4 }, { 129, 256 }, { max - 1, max },
				       { max, max } };
	struct command cq = command_for(raw, CMD_CQ);

	EXPECT(EINVAL, cq, c.core.cq.cqe = 0);
	EXPECT(EINVAL, cq, c.core.cq.cqe = max + 1);
	EXPECT(EINVAL, cq, c.core.cq.cqe = UINT32_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		cq.core.cq.cqe = depths[i][0];
		expect_result(&cq, 0, "a valid depth");
		assert_int_equal(cq.core_out.cq.base.cqe, depths[i][1]);
		assert_int_equal(cq.out.cq.q_mmap_size,
				 roundup(depths[i][1] * CQE_BYTES * cq.in.cq.num_sub_cqs, PAGE));
	}
}

CASE(a_channel_needs_an_event_queue)
{
	uint32_t vectors = raw->context.core_out.context.num_comp_vectors;
	struct command cq = command_for(raw, CMD_CQ);

	cq.in.cq.flags = EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL;
	EXPECT(EINVAL, cq, c.core.cq.comp_vector = vectors);
	cq.core.cq.comp_vector = vectors - 1;
	expect_result(&cq, if_supported("events"), "a channel");
	if (adapter_has("events")) {
		assert_int_equal(cq.out.cq.comp_mask, EFA_CREATE_CQ_RESP_DB_OFF);
		assert_in_range(cq.out.cq.db_off, 0, PAGE - sizeof(uint32_t));
	}
}

CASE(short_entries_lap_their_ring)
{
	struct raw_queue queue;

	raw->cq = command_for(raw, CMD_CQ);
	raw->cq.core.cq.cqe = 3;
	raw->cq.in.cq.cq_entry_size = 16;
	assert_int_equal(execute(&raw->cq), 0);
	queue = raw_queue_open(raw, command_for(raw, CMD_QP), NULL);
	raw_queue_echo(&queue, INLINE_BYTES, 9);
	raw_queue_close(&queue);
}

/* This path has no attributes, where the driver looks for external memory. */
CASE(write_creates_a_cq_too)
{
	struct command valid = command_for(raw, CMD_CQ);
	struct {
		struct ib_uverbs_ex_create_cq_resp core;
		struct efa_ibv_create_cq_resp efa;
	} response = {};
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr extension;
		struct ib_uverbs_ex_create_cq core;
		struct efa_ibv_create_cq efa;
	} request = {
		{ IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ,
		  sizeof(request.core) / 8, sizeof(response.core) / 8 },
		{ (uintptr_t)&response, sizeof(request.efa) / 8, sizeof(response.efa) / 8, 0 },
		valid.core.cq, valid.in.cq,
	};

	assert_int_equal(write(valid.fd, &request, sizeof(request)), sizeof(request));
	assert_int_equal(response.efa.q_mmap_size, raw->cq.out.cq.q_mmap_size);
}
