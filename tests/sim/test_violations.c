// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each kind of violation, provoked on a working pair of adapters. */
#include "rig.h"

static void bar_read_case(void)
{
	u32 value = 0;

	bar_read(a.adapter, 0, 0x58, &value, 4);
	assert_eq(value, 0xffffffff);
}

static void register_access(void)
{
	u64 wide = 0;

	bar_write(a.adapter, 0, 0x60, &wide, 8);
	expect_violation(V_REGISTER_ACCESS);
	write_register(&a, 0x58, 0);
	expect_violation(V_REGISTER_ACCESS);
	set_reply_buffer(&a);
	read_register(&a, 0x2c);
}

static void register_reserved(void)
{
	write_register(&a, 0x4c, 2);
	expect_violation(V_REGISTER_RESERVED);
	write_register(&a, 0x54, 0x90000001);
}

static void read_reply_unset(void)
{
	set_reply_buffer(&a);
	write_register(&a, 0x54, 1);
	g_assert_cmpint(read_register(&a, 0x58), ==, -1);
}

static void reset_sequence(void)
{
	write_register(&a, 0x54, 1);
	write_register(&a, 0x54, 0);
	expect_violation(V_RESET_SEQUENCE);
	start_admin(&a);
}

static void ring_config(void)
{
	write_register(&a, 0x18, 0x400020);
	expect_violation(V_RING_CONFIG);
	reset(&a);
	write_register(&a, 0x14, 1);
	write_register(&a, 0x18, 0x400040);
}

static void ring_not_zeroed(void)
{
	struct test_cq cq;

	mem(&a, a.next_free)[35] = 1;
	assert_eq(create_cq(&a, &cq, 2, NULL), 5);
}

static void aenq_doorbell(void)
{
	write_register(&a, 0x40, 1);
}

static void admin_not_ready(void)
{
	reset(&a);
	write_register(&a, 0x2c, 1);
}

static void admin_overrun(void)
{
	for (int i = 0; i < 33; i++) {
		assert_eq(counter(&a, C_VIOLATIONS), 0);
		admin_write(&a, 14, NULL);
		write_register(&a, 0x2c, a.submitted);
	}
}

static void admin_phase(void)
{
	admin_write(&a, 14, FIELDS({ 3, 1, 1 }));
	write_register(&a, 0x2c, a.submitted);
}

static void admin_checksum(void)
{
	control("set api_version 3");
	reset(&a);
	a.long_commands = true;
	start_admin(&a);
	admin_write(&a, 14, NULL)[4] ^= 1;
	write_register(&a, 0x2c, a.submitted);
	settle();
	g_assert_false(admin_poll(&a));
}

static void admin_duplicate_id(void)
{
	admin_write(&a, 14, FIELDS({ 0, 2, 5 }));
	admin_write(&a, 14, FIELDS({ 0, 2, 5 }));
	write_register(&a, 0x2c, a.submitted);
}

static void admin_opcode(void)
{
	assert_eq(admin(&a, 0, NULL), 2);
	expect_violation(V_ADMIN_OPCODE);
	assert_eq(admin(&a, 21, NULL), 2);
}

static void admin_reserved(void)
{
	struct test_qp qp;

	assert_eq(create_qp(&a, &qp, FIELDS({ 7, 1, 8 })), 4);
	expect_violation(V_ADMIN_RESERVED);
	assert_eq(admin(&a, 14, FIELDS({ 63, 1, 0x80 })), 4);
}

static void admin_parameter(void)
{
	const struct field *bad_qps[] = {
		FIELDS({ 6, 1, 3 }), FIELDS({ 7, 1, 4 }), FIELDS({ 40, 4, SQ_DEPTH * 128 }),
		FIELDS({ 40, 4, 16 * 64 }, { 44, 4, 16 }),
		FIELDS({ 40, 4, 48 * 64 }, { 44, 4, 48 }),
		FIELDS({ 48, 4, 48 }), FIELDS({ 52, 4, RQ_DESCRIPTORS + 1 }),
		FIELDS({ 16, 8, RAM_BASE + 16 }),
	};
	const struct field *bad_cqs[] = {
		FIELDS({ 5, 1, 5 }), FIELDS({ 5, 1, 0x24 }), FIELDS({ 6, 2, 3 }),
		FIELDS({ 24, 2, 2 }),
	};
	struct test_qp qp;
	struct test_cq cq;

	for (size_t i = 0; i < G_N_ELEMENTS(bad_qps); i++) {
		assert_eq(create_qp(&a, &qp, bad_qps[i]), 5);
		expect_violation(V_ADMIN_PARAMETER);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bad_cqs); i++) {
		assert_eq(create_cq(&a, &cq, 4, bad_cqs[i]), 5);
		expect_violation(V_ADMIN_PARAMETER);
	}
	assert_eq(admin(&a, 7, FIELDS({ 40, 8, 4096 }, { 48, 1, 0x80 }, { 49, 1, 5 })), 5);
	expect_violation(V_ADMIN_PARAMETER);
	assert_eq(admin(&a, 11, FIELDS({ 17, 1, 9 })), 5);
}

static void stale_handle(void)
{
	assert_eq(admin(&a, 6, FIELDS({ 4, 2, a.ah }, { 6, 2, a.pd + 1 })), 5);
	expect_violation(V_STALE_HANDLE);
	assert_eq(admin(&a, 4, FIELDS({ 4, 4, a.qp.number })), 5);
	expect_violation(V_STALE_HANDLE);
	admin_ok(&a, 8, FIELDS({ 4, 4, a.lkey }));
	assert_eq(admin(&a, 8, FIELDS({ 4, 4, a.lkey })), 5);
}

static void object_in_use(void)
{
	assert_eq(admin(&a, 15, FIELDS({ 4, 2, a.pd })), 5);
	expect_violation(V_OBJECT_IN_USE);
	assert_eq(admin(&a, 17, FIELDS({ 4, 2, a.uar })), 5);
	expect_violation(V_OBJECT_IN_USE);
	assert_eq(admin(&a, 10, FIELDS({ 4, 2, a.cq.number })), 5);
}

static void duplicate_ah(void)
{
	assert_eq(create_ah(&a, a.pd, b.adapter->gid), 0);
	g_assert_cmpuint(get(a.out, 8, 2), !=, a.ah);
	control("set duplicate_ah alias");
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 0);
	assert_eq(get(b.out, 8, 2), b.ah);
	expect_violation(V_DUPLICATE_AH);
	control("set duplicate_ah refuse");
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 5);
}

static void qp_transition(void)
{
	assert_eq(modify_qp(&a.qp, 3, 0x20, NULL), 5);
	expect_violation(V_QP_TRANSITION);
	assert_eq(modify_qp(&a.qp, 0, 0, NULL), 0);
	assert_eq(modify_qp(&a.qp, 1, 0, NULL), 5);
	expect_violation(V_QP_TRANSITION);
	assert_eq(modify_qp(&a.qp, 6, 0, NULL), 5);
}

static void page_list(void)
{
	assert_eq(reg_mr(&a, a.buffer, 0x8000, 1, FIELDS({ 8, 4, 56 })), 5);
	expect_violation(V_PAGE_LIST);
	assert_eq(reg_mr(&a, a.buffer, 0x8000, 1, FIELDS({ 3, 1, 0 })), 5);
	expect_violation(V_PAGE_LIST);
	assert_eq(reg_mr(&a, a.buffer, 0x8000, 1, FIELDS({ 3, 1, 6 })), 5);
	expect_violation(V_PAGE_LIST);
	post_reg(&a, alloc_mr(&a, 1) | GENERATION(1), a.buffer + 8, NULL);
	assert_eq(next_status(&a), 5);
}

static void eq_overflow(void)
{
	struct test_cq cq;

	assert_eq(create_eq(&a, alloc(&a, 16), 1), 0);
	assert_eq(create_cq(&a, &cq, 4, FIELDS({ 4, 1, 0x20 })), 0);
	assert_eq(create_cq(&a, &cq, 4, FIELDS({ 4, 1, 0x20 })), 5);
}

static void stale_doorbell(void)
{
	doorbell(&a, a.qp.sq_doorbell + 4096, 0);
	expect_violation(V_STALE_DOORBELL);
	write_register(&a, 0x68, 0x80000000);
	expect_violation(V_STALE_DOORBELL);
	admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
	ring_sq(&a.qp);
}

static void doorbell_reserved(void)
{
	doorbell(&a, a.qp.rq_doorbell, 0x10000);
}

static void post_state(void)
{
	assert_eq(create_qp(&a, &a.qp, NULL), 0);
	post_recv(&a, 0, 64);
	expect_violation(V_POST_STATE);
	post_send(&a, 0, 8, NULL);
}

static void sq_overrun(void)
{
	for (int i = 0; i <= SQ_DEPTH; i++) {
		assert_eq(counter(&a, C_VIOLATIONS), 0);
		post_send(&a, i, 8, NULL);
	}
}

static void post_batch(struct host *host, int size)
{
	for (int i = 0; i < size; i++)
		write_send(host, i, 8, NULL);
	ring_sq(&host->qp);
}

static void sq_batch(void)
{
	post_batch(&a, 16);
	assert_eq(counter(&a, C_VIOLATIONS), 0);
	post_batch(&a, 17);
	expect_violation(V_SQ_BATCH);
	control("set max_batch 0");
	post_batch(&b, SQ_DEPTH);
}

static void wqe_incomplete(void)
{
	u8 all_but_a_word[56] = { [2] = 0x80, [3] = 0x1c };

	bar_write(a.adapter, 2, a.qp.sq_offset, all_but_a_word, sizeof(all_but_a_word));
	doorbell(&a, a.qp.sq_doorbell, 1);
	expect_violation(V_WQE_INCOMPLETE);

	/* What the last lap left in a slot does not count as written. */
	for (int i = 0; i < SQ_DEPTH; i++) {
		post_rdma(&b, READ, 8, NULL);
		assert_eq(next_status(&b), 0);
	}
	all_but_a_word[3] |= 1;
	bar_write(b.adapter, 2, b.qp.sq_offset, all_but_a_word, sizeof(all_but_a_word));
	doorbell(&b, b.qp.sq_doorbell, SQ_DEPTH + 1);
}

static void wqe_phase(void)
{
	post_send(&a, 0, 8, FIELDS({ 3, 1, 0x1d }));
}

static void wqe_reserved(void)
{
	post_send(&a, 0, 8, FIELDS({ 39, 1, 1 }));
	expect_violation(V_WQE_RESERVED);
	post_send(&a, 0, 8, FIELDS({ 48, 1, 1 }));
	expect_violation(V_WQE_RESERVED);
	post_reg(&a, alloc_mr(&a, 1) | GENERATION(1), a.buffer, FIELDS({ 16, 4, QKEY }));
}

static void wqe_unsignalled(void)
{
	post_send(&a, 0, 8, FIELDS({ 3, 1, 0x0c }));
}

static void wqe_format(void)
{
	const struct field *bad_sends[] = {
		FIELDS({ 2, 1, 0x00 }), FIELDS({ 2, 1, 0x85 }), FIELDS({ 3, 1, 0x14 }),
		FIELDS({ 6, 2, 3 }), FIELDS({ 2, 1, 0xa0 }, { 6, 2, 33 }),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(bad_sends); i++) {
		post_send(&a, 0, 8, bad_sends[i]);
		assert_eq(next_status(&a), 3);
		expect_violation(V_WQE_FORMAT);
	}
	post_rdma(&a, READ, 8, FIELDS({ 32, 4, 9 }));
	expect_violation(V_WQE_FORMAT);
	replace_qp(&a, -1, FIELDS({ 6, 1, 1 }));
	post_rdma(&a, READ, 8, NULL);
}

static void message_too_long(void)
{
	post_send(&a, 0, 8929, NULL);
	assert_eq(next_status(&a), 6);
}

static void bad_ah(void)
{
	admin_ok(&a, 14, NULL);
	assert_eq(create_ah(&a, get(a.out, 8, 2), b.adapter->gid), 0);
	post_send(&a, 0, 8, FIELDS({ 12, 2, get(a.out, 8, 2) }));
	assert_eq(next_status(&a), 4);
}

static void bad_lkey(void)
{
	u32 key = alloc_mr(&a, 1) | GENERATION(1);

	post_send(&a, 0, 8, FIELDS({ 40, 8, a.buffer + BUFFER_BYTES - 7 }));
	assert_eq(next_status(&a), 5);
	expect_violation(V_BAD_LKEY);

	post_inv(&a, a.lkey);
	assert_eq(next_status(&a), 5);
	expect_violation(V_BAD_LKEY);

	assert_eq(reg_mr(&a, a.buffer, 4096, 0, NULL), 0);
	post_rdma(&a, READ, 8, FIELDS({ 52, 4, get(a.out, 8, 4) }));
	assert_eq(next_status(&a), 5);
	expect_violation(V_BAD_LKEY);

	/* A key is valid only from its registration's completion. */
	post_reg(&a, key, a.buffer, NULL);
	post_rdma(&a, READ, 8, FIELDS({ 52, 4, key }, { 56, 8, 0x7000 }));
}

static void fast_reg_state(void)
{
	u32 key = alloc_mr(&a, 1);

	post_inv(&a, key);
	assert_eq(next_status(&a), 5);
	expect_violation(V_FAST_REG_STATE);
	post_reg(&a, key, a.buffer, NULL);
	assert_eq(next_status(&a), 5);
	expect_violation(V_FAST_REG_STATE);

	post_reg(&a, key | GENERATION(1), a.buffer, NULL);
	assert_eq(next_status(&a), 0);
	post_reg(&a, key | GENERATION(2), a.buffer, NULL);
	assert_eq(next_status(&a), 5);
	expect_violation(V_FAST_REG_STATE);
	post_inv(&a, key | GENERATION(2));
	assert_eq(next_status(&a), 5);
}

static void fast_reg_parameter(void)
{
	const struct field *bad[] = {
		FIELDS({ 48, 8, 0 }), FIELDS({ 37, 1, 11 }), FIELDS({ 40, 8, 0x7001 }),
	};
	u32 key = alloc_mr(&a, 2) | GENERATION(1);

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
		post_reg(&a, key, a.buffer, bad[i]);
		assert_eq(next_status(&a), 6);
		expect_violation(V_FAST_REG_PARAMETER);
	}
	post_reg(&a, key, a.buffer, FIELDS({ 37, 1, 0x2c }, { 48, 8, 8193 }));
	assert_eq(next_status(&a), 6);
}

static void page_list_changed(void)
{
	u32 key = alloc_mr(&a, 1) | GENERATION(1);
	u64 list = alloc(&a, 8);

	put(mem(&a, list), FIELDS({ 0, 8, a.buffer }));
	post_reg(&a, key, list, FIELDS({ 37, 1, 0x2c }));
	assert_eq(next_status(&a), 0);
	put(mem(&a, list), FIELDS({ 0, 8, a.buffer + 4096 }));
	post_rdma(&b, READ, 8, FIELDS({ 36, 4, key }, { 40, 8, 0x7000 }));
	settle();
	expect_violation(V_PAGE_LIST_CHANGED);
	post_inv(&a, key);
}

static void rq_overrun(void)
{
	doorbell(&a, a.qp.rq_doorbell, RQ_DESCRIPTORS);
	assert_eq(counter(&a, C_VIOLATIONS), 0);
	doorbell(&a, a.qp.rq_doorbell, RQ_DESCRIPTORS + 1);
}

static void rq_descriptor(void)
{
	const u32 bad_flags[] = { 0x80000000, 0x40000000, 0xc1000000 };

	for (size_t i = 0; i < G_N_ELEMENTS(bad_flags); i++) {
		if (i)
			expect_violation(V_RQ_DESCRIPTOR);
		write_recv(&b.qp, b.buffer, 0, 64, b.lkey | bad_flags[i]);
		doorbell(&b, b.qp.rq_doorbell, b.qp.rq_posted);
		post_send(&a, 0, 8, NULL);
		assert_eq(next_status(&b), 2);
	}
}

static void use_cq_with_doorbell(u32 depth)
{
	assert_eq(create_eq(&a, alloc(&a, 256), 16), 0);
	assert_eq(create_cq(&a, &a.cq, depth, FIELDS({ 4, 1, 0x20 })), 0);
	replace_qp(&a, -1, NULL);
}

static void cq_overflow(void)
{
	use_cq_with_doorbell(2);
	for (int i = 0; i < 3; i++) {
		assert_eq(counter(&a, C_VIOLATIONS), 0);
		post_rdma(&a, READ, 8, NULL);
		settle();
		doorbell(&a, a.cq.doorbell, 0);
	}
}

static void cq_consumed(void)
{
	use_cq_with_doorbell(2);
	doorbell(&a, a.cq.doorbell, 1);
}

static void dma_unmapped(void)
{
	post_rdma(&a, WRITE, 8192, NULL);
	address_space_unmap(&a.adapter->memory, a.buffer + 4096, 4096);
	assert_eq(next_status(&a), 2);
}

static void dma_read_only(void)
{
	address_space_map(&a.adapter->memory, a.buffer, 4096, a.ram_fd, a.buffer - RAM_BASE, false);
	post_rdma(&a, WRITE, 8, NULL);
	assert_eq(next_status(&a), 0);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 2);
}

static void dma_inherited(void)
{
	control("fault inherited a0");
	set_reply_buffer(&a);
	read_register(&a, 0x58);
	expect_violation(V_DMA_INHERITED);
	adapter_write_config(a.adapter, 4, (const u8[]){ 0x02 }, 1);
	adapter_write_config(a.adapter, 4, (const u8[]){ 0x06 }, 1);
}

static void dma_disabled(void)
{
	u8 memory_only = 0x02;

	post_rdma(&a, READ, 8, NULL);
	pci_write_config(&b.adapter->pci, 4, &memory_only, 1);
}

static void (*const cases[VIOLATION_KINDS])(void) = {
	[V_BAR_READ] = bar_read_case,
	[V_REGISTER_ACCESS] = register_access,
	[V_REGISTER_RESERVED] = register_reserved,
	[V_READ_REPLY_UNSET] = read_reply_unset,
	[V_RESET_SEQUENCE] = reset_sequence,
	[V_RING_CONFIG] = ring_config,
	[V_RING_NOT_ZEROED] = ring_not_zeroed,
	[V_AENQ_DOORBELL] = aenq_doorbell,
	[V_ADMIN_NOT_READY] = admin_not_ready,
	[V_ADMIN_OVERRUN] = admin_overrun,
	[V_ADMIN_PHASE] = admin_phase,
	[V_ADMIN_CHECKSUM] = admin_checksum,
	[V_ADMIN_DUPLICATE_ID] = admin_duplicate_id,
	[V_ADMIN_OPCODE] = admin_opcode,
	[V_ADMIN_RESERVED] = admin_reserved,
	[V_ADMIN_PARAMETER] = admin_parameter,
	[V_STALE_HANDLE] = stale_handle,
	[V_OBJECT_IN_USE] = object_in_use,
	[V_DUPLICATE_AH] = duplicate_ah,
	[V_QP_TRANSITION] = qp_transition,
	[V_PAGE_LIST] = page_list,
	[V_EQ_OVERFLOW] = eq_overflow,
	[V_STALE_DOORBELL] = stale_doorbell,
	[V_DOORBELL_RESERVED] = doorbell_reserved,
	[V_POST_STATE] = post_state,
	[V_SQ_OVERRUN] = sq_overrun,
	[V_SQ_BATCH] = sq_batch,
	[V_WQE_INCOMPLETE] = wqe_incomplete,
	[V_WQE_PHASE] = wqe_phase,
	[V_WQE_RESERVED] = wqe_reserved,
	[V_WQE_UNSIGNALLED] = wqe_unsignalled,
	[V_WQE_FORMAT] = wqe_format,
	[V_MESSAGE_TOO_LONG] = message_too_long,
	[V_BAD_AH] = bad_ah,
	[V_BAD_LKEY] = bad_lkey,
	[V_FAST_REG_STATE] = fast_reg_state,
	[V_FAST_REG_PARAMETER] = fast_reg_parameter,
	[V_PAGE_LIST_CHANGED] = page_list_changed,
	[V_RQ_OVERRUN] = rq_overrun,
	[V_RQ_DESCRIPTOR] = rq_descriptor,
	[V_CQ_OVERFLOW] = cq_overflow,
	[V_CQ_CONSUMED] = cq_consumed,
	[V_DMA_UNMAPPED] = dma_unmapped,
	[V_DMA_READ_ONLY] = dma_read_only,
	[V_DMA_DISABLED] = dma_disabled,
	[V_DMA_INHERITED] = dma_inherited,
};

TEST(every_kind_is_provoked)
{
	for (int kind = 0; kind < VIOLATION_KINDS; kind++) {
		if (!cases[kind] || !violation_names[kind])
			g_error("violation %d has no case or no name", kind);
		g_test_message("%s", violation_names[kind]);
		start("default");
		cases[kind]();
		settle();
		expect_violation(kind);
	}
}
