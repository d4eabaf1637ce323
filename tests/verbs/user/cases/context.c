// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Contexts, their handles, and the driver's error counters. */
#include "case.h"
#include "raw_queue.h"

/* The core shows the same counters for 10 ms, and for the rest of a jiffy. */
#define COUNTER_LIFESPAN_US	25000
#define CAPS_CQ_WITH_EXT_MEM	(1 << 7)
#define CAPS_COMP_CNTR		(1 << 8)
#define CAPS_LONG_IDS		(1 << 9)
#define WIDE_INLINE_OFFSET	20

CASE(a_library_must_know_the_limits_on_posting)
{
	struct command valid = command_for(raw, CMD_CONTEXT);
	int expected = adapter_has("batch_limit") ? EOPNOTSUPP : 0;

	EXPECT(expected, valid, c.in.context.comp_mask = EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR);
	EXPECT(expected, valid, c.in.context.comp_mask = EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH);
	EXPECT(expected, valid, c.in_size = 0);
	EXPECT(0, valid, memset(&c.in, 0xff, c.in_size));
}

CASE(capabilities_are_the_adapters)
{
	static const struct {
		const char *feature;
		uint32_t bit;
	} optional[] = {
		{ "read", EFA_QUERY_DEVICE_CAPS_RDMA_READ },
		{ "rnr_retry", EFA_QUERY_DEVICE_CAPS_RNR_RETRY },
		{ "events", EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS },
		{ "ordered", EFA_QUERY_DEVICE_CAPS_DATA_POLLING_128 },
		{ "write", EFA_QUERY_DEVICE_CAPS_RDMA_WRITE },
		{ "unsolicited", EFA_QUERY_DEVICE_CAPS_UNSOLICITED_WRITE_RECV },
		{ "comp_cntr", CAPS_COMP_CNTR },
		{ "long_ids", CAPS_LONG_IDS },
	};
	uint32_t expected = EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID | CAPS_CQ_WITH_EXT_MEM;

	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (adapter_has(optional[i].feature))
			expected |= optional[i].bit;
	assert_int_equal(raw->device.out.device.device_caps, expected);
	assert_int_equal(raw->context.out.context.inline_buf_size, INLINE_BYTES);
	assert_int_equal(raw->context.out.bytes[WIDE_INLINE_OFFSET],
			 adapter_has("wide") ? WIDE_INLINE_BYTES : INLINE_BYTES);
}

CASE(handles_mean_nothing_in_another_context)
{
	struct command other = create(raw, CMD_CONTEXT);

	for (int kind = CMD_PD; kind < OBJECT_KINDS; kind++) {
		struct command object = create(raw, kind), stolen = object;

		stolen.fd = other.fd;
		assert_int_equal(destroy(&stolen), ENOENT);
		assert_int_equal(destroy(&object), 0);
		assert_int_equal(destroy(&object), ENOENT);
	}
	assert_int_equal(destroy(&other), 0);
}

CASE(a_handle_must_be_of_the_right_kind)
{
	uint32_t pd = raw->pd.core_out.handle, cq = raw->cq.core_out.handle;

	EXPECT(EINVAL, command_for(raw, CMD_QP), c.core.qp.pd_handle = cq);
	EXPECT(EINVAL, command_for(raw, CMD_QP), c.core.qp.send_cq_handle = pd);
	EXPECT(EINVAL, command_for(raw, CMD_QP), c.core.qp.recv_cq_handle = pd);
	EXPECT(EINVAL, command_for(raw, CMD_AH), c.core.ah.pd_handle = cq);
	EXPECT(EINVAL, command_for(raw, CMD_MR), c.core.mr.pd_handle = cq);
	EXPECT(EINVAL, modify_command(&raw->cq, IBV_QPS_RESET, 0), 0);
	EXPECT(ENOENT, command_for(raw, CMD_QP), c.core.qp.pd_handle = 1000);
	EXPECT(ENOENT, command_for(raw, CMD_AH), c.core.ah.pd_handle = 1000);
	EXPECT(ENOENT, command_for(raw, CMD_MR), c.core.mr.pd_handle = 1000);
}

CASE(an_object_in_use_stays)
{
	for (int kind = CMD_QP; kind < OBJECT_KINDS; kind++) {
		struct command object = create(raw, kind);

		assert_int_equal(destroy(&raw->pd), EBUSY);
		if (kind == CMD_QP)
			assert_int_equal(destroy(&raw->cq), EBUSY);
		assert_int_equal(destroy(&object), 0);
	}
	assert_int_equal(destroy(&raw->cq), 0);
	assert_int_equal(destroy(&raw->pd), 0);
}

static const char *const error_counters[] = {
	[CMD_CONTEXT] = "alloc_ucontext_err",
	[CMD_PD] = "alloc_pd_err",
	[CMD_CQ] = "create_cq_err",
	[CMD_QP] = "create_qp_err",
	[CMD_AH] = "create_ah_err",
	[CMD_MR] = "reg_mr_err",
	[OBJECT_KINDS] = "mmap_err",
};

static void read_error_counters(uint64_t *values)
{
	usleep(COUNTER_LIFESPAN_US);
	for (size_t i = 0; i < ARRAY_SIZE(error_counters); i++)
		values[i] = adapter_counter(error_counters[i]);
}

static void fail_once(struct raw *raw, int kind)
{
	struct window nowhere = { raw->context.fd, 1000 * PAGE, PAGE, PROT_READ, NULL };

	if (kind == OBJECT_KINDS)
		assert_int_equal(window_map(&nowhere, MAP_SHARED), EINVAL);
	else if (kind == CMD_CONTEXT)
		EXPECT(EFAULT, command_for(raw, kind), c.out_address = (void *)PAGE);
	else
		EXPECT(EINVAL, command_for(raw, kind), c.in.bytes[c.in_size++] = 1);
}

/* Each kind fails a different number of times, so no counter can stand in for another. */
CASE(each_failure_is_counted_once)
{
	uint64_t before[ARRAY_SIZE(error_counters)], after[ARRAY_SIZE(error_counters)];

	read_error_counters(before);
	for (size_t kind = 0; kind < ARRAY_SIZE(error_counters); kind++) {
		if (kind < OBJECT_KINDS)
			EXPECT(0, command_for(raw, kind), 0);
		for (size_t i = 0; i <= kind; i++)
			fail_once(raw, kind);
	}
	read_error_counters(after);
	for (size_t kind = 0; kind < ARRAY_SIZE(error_counters); kind++)
		assert_int_equal(after[kind] - before[kind], kind + 1);
}
