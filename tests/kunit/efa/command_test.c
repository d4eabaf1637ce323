// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bytes of each object's admin commands, and false answers to them. */
#include "fake.h"

static const struct ib_qp_cap small_cap = {
	.max_send_wr = 5,
	.max_send_sge = 2,
	.max_recv_wr = 7,
	.max_recv_sge = 3,
};

static int command_init(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, fake_init_device(test), 0);
	rig.pd = make_pd(test);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.pd);
	return 0;
}

static void add_cq(struct kunit *test, int depth)
{
	rig.cq = make_cq(test, depth);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.cq);
}

static void add_qp(struct kunit *test, enum ib_qp_type type)
{
	add_cq(test, 32);
	rig.qp = make_qp(test, type, small_cap);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.qp);
}

static void pd_commands(struct kunit *test)
{
	fake_expect_command(test, (u8[64]) { [2] = 14 });
	drop(test, rig.pd);
	fake_expect_command(test, (u8[64]) { [2] = 15, [4] = 0x34, 0x12 });
}

static void uar_commands(struct kunit *test)
{
	u16 uarn;

	KUNIT_ASSERT_EQ(test, efa_alloc_number(&fake->dev, false, EFA_CMD_ALLOC_UAR, &uarn), 0);
	fake_expect_command(test, (u8[64]) { [2] = 16 });
	efa_free_number(&fake->dev, EFA_CMD_FREE_UAR, uarn);
	fake_expect_command(test, (u8[64]) { [2] = 17, [4] = 0x08, 0x07 });
}

static void eq_commands(struct kunit *test)
{
	u8 create[64] = { [2] = 18, [4] = 4, 0, [6] = 1, [7] = 4, [16] = 1 };

	efa_eqs_destroy(&fake->dev);
	fake_expect_command(test, (u8[64]) { [2] = 19, [4] = 0x01, 0x02 });

	fake->dev.num_eqs = 0;
	KUNIT_ASSERT_EQ(test, efa_eqs_create(&fake->dev), 0);
	put_unaligned_le64(virt_to_phys(fake->dev.eqs[0].ring.entries), create + 8);
	fake_expect_command(test, create);
}

static void ah_commands(struct kunit *test)
{
	struct ib_ah *ah = make_ah(test, rig.pd, 0x99);

	fake_expect_command(test, (u8[64]) { [2] = 5, [4] = 0xfe, 0x80, [19] = 0x99, 0x34, 0x12 });
	drop(test, ah);
	fake_expect_command(test, (u8[64]) { [2] = 6, [4] = 0x0d, 0x0c, 0x34, 0x12 });
}

static void ahs_are_shared_by_pd_and_gid(struct kunit *test)
{
	struct ib_pd *other_pd = make_pd(test);
	struct ib_ah *first, *second;

	fake_forget();
	first = make_ah(test, rig.pd, 1);
	fake->responses[5][8] = 0x55;
	second = make_ah(test, rig.pd, 1);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 1);
	KUNIT_EXPECT_EQ(test, to_efa_ah(second)->ahn, 0x0c0d);

	make_ah(test, rig.pd, 2);
	make_ah(test, other_pd, 1);
	drop(test, first);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 3);
	drop(test, second);
	fake_expect_command(test, (u8[64]) { [2] = 6, [4] = 0x0d, 0x0c, 0x34, 0x12 });
}

static void dma_mr_commands(struct kunit *test)
{
	static const u8 widest[64] = { [2] = 7, [4] = 0x34, 0x12, [40 ... 47] = 0xff, 0x80, 1 };
	struct ib_mr *mr = make_mr(test, 0);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	fake_expect_command(test, (u8[64]) { [2] = 7, [4] = 0x34, 0x12, [46] = 1, [48] = 0x80, 1 });
	KUNIT_EXPECT_EQ(test, mr->lkey, 0x00056677);
	KUNIT_EXPECT_EQ(test, mr->rkey, 0x06078899);
	drop(test, mr);
	fake_expect_command(test, (u8[64]) { [2] = 8, [4] = 0x77, 0x66, 0x05, 0 });

	fake->dev.dma_width = 64;
	make_mr(test, 0);
	fake_expect_command(test, widest);
}

static void dma_mr_has_no_remote_rights(struct kunit *test)
{
	fake_forget();
	KUNIT_EXPECT_EQ(test, PTR_ERR(efa_get_dma_mr(rig.pd, IB_ACCESS_REMOTE_READ)), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, PTR_ERR(efa_get_dma_mr(rig.pd, IB_ACCESS_REMOTE_WRITE)), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 0);
}

static void interconnect_ids_follow_the_validity_mask(struct kunit *test)
{
	static const u8 expected[8][3] = {
		{ 0, 0, 0 }, { 0xa1, 0, 0 }, { 0, 0xb2, 0 }, { 0xa1, 0xb2, 0 },
		{ 0, 0, 0xc3 }, { 0xa1, 0, 0xc3 }, { 0, 0xb2, 0xc3 }, { 0xa1, 0xb2, 0xc3 },
	};
	const struct efa_interconnects *interconnects;
	struct ib_mr *mr;
	int mask;

	memcpy(&fake->responses[7][17], expected[7], 3);
	for (mask = 0; mask < 8; mask++) {
		/* With the reserved bits set. */
		fake->responses[7][16] = 0xf8 | mask;
		mr = make_mr(test, 0);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
		interconnects = &to_efa_mr(mr)->interconnects;
		KUNIT_EXPECT_EQ(test, interconnects->valid, mask);
		KUNIT_EXPECT_MEMEQ(test, &interconnects->id[0], &expected[mask][0], 3);
	}
}

static void fast_mr_commands(struct kunit *test)
{
	struct ib_mr *mr = make_mr(test, 0x102);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	fake_expect_command(test, (u8[64]) { [2] = 20, [4] = 0x34, 0x12, [8] = 0x02, 0x01 });
	KUNIT_EXPECT_EQ(test, mr->lkey, FAKE_LKEY);

	/* The device has not seen this generation. */
	efa_inc_fast_reg_key_gen(mr);
	drop(test, mr);
	fake_expect_command(test, (u8[64]) { [2] = 8, [4] = 0x33, 0x22, 0x11, 0 });
}

static void key_generation_wraps_within_its_bits(struct kunit *test)
{
	struct ib_mr mr = { .lkey = 0x00eabcde, .rkey = 0x5aeabcde };

	efa_inc_fast_reg_key_gen(&mr);
	KUNIT_EXPECT_EQ(test, mr.lkey, 0x00fabcde);
	efa_inc_fast_reg_key_gen(&mr);
	KUNIT_EXPECT_EQ(test, mr.lkey, 0x000abcde);
	KUNIT_EXPECT_EQ(test, mr.rkey, 0x5a0abcde);
}

static void cq_commands(struct kunit *test)
{
	u8 create[64] = {
		[2] = 9, [4] = 0x20, 8, [6] = 0x00, 0x02, [8] = 0x01, 0x02,
		[24] = 2, 0, [26] = 0x08, 0x07,
	};

	add_cq(test, 300);
	KUNIT_EXPECT_EQ(test, rig.cq->cqe, 512);
	put_unaligned_le64(virt_to_phys(to_efa_cq(rig.cq)->buffer), create + 12);
	fake_expect_command(test, create);
	drop(test, rig.cq);
	fake_expect_command(test, (u8[64]) { [2] = 10, [4] = 0x0b, 0x0a });
}

static void cq_without_an_eq_cannot_be_armed(struct kunit *test)
{
	u8 create[64] = { [2] = 9, [5] = 8, [6] = 1, [24] = 2, 0, [26] = 0x08, 0x07 };

	fake->dev.num_eqs = 0;
	fake->responses[9][16] = 0;
	add_cq(test, 1);
	put_unaligned_le64(virt_to_phys(to_efa_cq(rig.cq)->buffer), create + 12);
	fake_expect_command(test, create);
	KUNIT_EXPECT_EQ(test, efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP), -EOPNOTSUPP);
}

static void srd_qp_commands(struct kunit *test)
{
	u8 create[64] = {
		[2] = 1, [4] = 0x34, 0x12, [6] = 2,
		[24] = 0x0b, 0x0a, [28] = 0x0b, 0x0a,
		[40] = 0x00, 0x02, [44] = 8,		/* 5 sends take 8 entries */
		[48] = 0x00, 0x02, [52] = 10,		/* 21 descriptors take 32 */
		[56] = 0x08, 0x07,
	};

	add_qp(test, EFA_QPT_SRD);
	put_unaligned_le64(virt_to_phys(to_efa_qp(rig.qp)->rq.ring), create + 16);
	fake_expect_command(test, create);
	KUNIT_EXPECT_EQ(test, rig.qp->qp_num, FAKE_QPN);
	drop(test, rig.qp);
	fake_expect_command(test, (u8[64]) { [2] = 4, [4] = 0xd4, 0xc3, 0xb2, 0xa1 });
}

static void qp_names_each_of_its_cqs(struct kunit *test)
{
	static const u8 create[64] = {
		[2] = 1, [4] = 0x34, 0x12, [6] = 2, [24] = 0x0b, 0x0a, [28] = 0x0c, 0x0a,
		[40] = 0x00, 0x01, [44] = 4, [56] = 0x08, 0x07,
	};

	add_cq(test, 1);
	fake->responses[9][8]++;
	rig.recv_cq = make_cq(test, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.recv_cq);
	make_qp(test, EFA_QPT_SRD, (struct ib_qp_cap) { .max_send_wr = 1 });
	fake_expect_command(test, create);
}

static void ud_qp_with_least_rings(struct kunit *test)
{
	static const u8 create[64] = {
		[2] = 1, [4] = 0x34, 0x12, [6] = 1, [24] = 0x0b, 0x0a, [28] = 0x0b, 0x0a,
		[40] = 0x00, 0x01, [44] = 4, [56] = 0x08, 0x07,
	};

	add_cq(test, 1);
	make_qp(test, IB_QPT_UD, (struct ib_qp_cap) { .max_send_wr = 1 });
	fake_expect_command(test, create);
}

static void qp_beyond_the_limits_is_refused(struct kunit *test)
{
	static const struct ib_qp_cap caps[] = {
		{ .max_send_wr = 129 },
		{ .max_send_sge = 3 },
		{ .max_recv_sge = 4 },
		{ .max_inline_data = 33 },
		{ .max_recv_wr = 10923, .max_recv_sge = 3 },
		{ .max_recv_wr = 0x80000000, .max_recv_sge = 2 },
		{ .max_recv_wr = 16384, .max_send_wr = 1 },	/* more than the CQ holds */
	};
	int i;

	add_cq(test, 16384);
	fake_forget();
	for (i = 0; i < ARRAY_SIZE(caps); i++)
		KUNIT_EXPECT_EQ_MSG(test, PTR_ERR(make_qp(test, EFA_QPT_SRD, caps[i])), -EINVAL,
				    "case %d", i);
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_qp(test, IB_QPT_RC, small_cap)), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 0);
	KUNIT_EXPECT_EQ(test, to_efa_cq(rig.cq)->reserved, 0);
}

#define TO_INIT		(IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY)
#define TO_RTS		(IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_RNR_RETRY)

static int modify(enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = {
		.qp_state = state,
		.cur_qp_state = IB_QPS_SQE,
		.port_num = 1,
		.qkey = 0x11223344,
		.sq_psn = 0x556677,
		.rnr_retry = 3,
	};

	return efa_modify_qp(rig.qp, &attr, mask, NULL);
}

static void modify_qp_commands(struct kunit *test)
{
	static const u8 commands[][64] = {
		{ [2] = 2, [4] = 0x07, [8] = 0xd4, 0xc3, 0xb2, 0xa1, [12] = 1, [16] = 0,
		  [20] = 0x44, 0x33, 0x22, 0x11 },
		{ [2] = 2, [4] = 0x03, [8] = 0xd4, 0xc3, 0xb2, 0xa1, [12] = 2, [16] = 1 },
		{ [2] = 2, [4] = 0x2b, [8] = 0xd4, 0xc3, 0xb2, 0xa1, [12] = 3, [16] = 2,
		  [24] = 0x77, 0x66, 0x55, [29] = 3 },
		{ [2] = 2, [4] = 0x03, [8] = 0xd4, 0xc3, 0xb2, 0xa1, [12] = 3, [16] = 5 },
		{ [2] = 2, [4] = 0x04, [8] = 0xd4, 0xc3, 0xb2, 0xa1,
		  [20] = 0x44, 0x33, 0x22, 0x11 },
	};

	add_qp(test, EFA_QPT_SRD);
	KUNIT_EXPECT_EQ(test, post_recv(1, 1), -EINVAL);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_INIT, TO_INIT), 0);
	fake_expect_command(test, commands[0]);
	KUNIT_EXPECT_EQ(test, post_recv(1, 1), 0);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_RTR, IB_QP_STATE), 0);
	fake_expect_command(test, commands[1]);
	rig.ah = make_ah(test, rig.pd, 1);
	KUNIT_EXPECT_EQ(test, post_empty_send(2), -EINVAL);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_RTS, TO_RTS), 0);
	fake_expect_command(test, commands[2]);
	KUNIT_EXPECT_EQ(test, post_empty_send(2), 0);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_RTS, IB_QP_STATE | IB_QP_CUR_STATE), 0);
	fake_expect_command(test, commands[3]);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_RESET, IB_QP_QKEY), 0);
	fake_expect_command(test, commands[4]);
}

static void bad_transitions_stay_in_the_driver(struct kunit *test)
{
	add_qp(test, EFA_QPT_SRD);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_RTS, TO_RTS), -EINVAL);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_INIT, IB_QP_STATE), -EINVAL);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_INIT, TO_INIT | IB_QP_RNR_RETRY), -EINVAL);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_INIT, TO_INIT | IB_QP_TIMEOUT), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, fake_last_command()[2], 1);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_INIT, TO_INIT), 0);
	KUNIT_ASSERT_EQ(test, modify(IB_QPS_RTR, IB_QP_STATE), 0);
	fake_forget();
	fake->dev.limits.caps = 0x09;
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_RTS, TO_RTS), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_RESET, IB_QP_STATE), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 0);

	KUNIT_ASSERT_EQ(test, modify(IB_QPS_ERR, IB_QP_STATE), 0);
	fake_forget();
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_RTS, IB_QP_STATE | IB_QP_CUR_STATE), -EINVAL);
	KUNIT_EXPECT_EQ(test, modify(IB_QPS_RESET, IB_QP_STATE), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 0);
}

static void query_qp_command(struct kunit *test)
{
	static const u8 response[64] = { [8] = 5, [12] = 1, 2, 3, 4, [16] = 5, 6, 7, [20] = 1, 6 };
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	add_qp(test, EFA_QPT_SRD);
	memcpy(fake->responses[3], response, 64);
	KUNIT_ASSERT_EQ(test, efa_query_qp(rig.qp, &attr, IB_QP_STATE, &init_attr), 0);
	fake_expect_command(test, (u8[64]) { [2] = 3, [4] = 0xd4, 0xc3, 0xb2, 0xa1 });
	KUNIT_EXPECT_EQ(test, attr.qp_state, IB_QPS_SQE);
	KUNIT_EXPECT_EQ(test, attr.qkey, 0x04030201);
	KUNIT_EXPECT_EQ(test, attr.sq_psn, 0x070605);
	KUNIT_EXPECT_EQ(test, attr.sq_draining, 1);
	KUNIT_EXPECT_EQ(test, attr.rnr_retry, 6);
	KUNIT_EXPECT_MEMEQ(test, &attr.cap, &small_cap, sizeof(small_cap));

	fake->responses[3][8] = 7;
	KUNIT_EXPECT_EQ(test, efa_query_qp(rig.qp, &attr, IB_QP_STATE, &init_attr), -EIO);
}

static void false_qp_offsets_are_refused(struct kunit *test)
{
	static const struct {
		u8 field;
		u32 value;
	} lies[] = {
		{ 20, FAKE_BAR_SIZE }, { 20, 0x2002 }, { 24, 0xfffffffc },
		{ 28, FAKE_BAR_SIZE - 8 * 64 + 8 }, { 28, 0xffffff00 }, { 28, 0x0144 },
	};
	int i;

	add_cq(test, 32);
	for (i = 0; i < ARRAY_SIZE(lies); i++) {
		u8 *field = &fake->responses[1][lies[i].field];
		u32 good = get_unaligned_le32(field);

		put_unaligned_le32(lies[i].value, field);
		KUNIT_EXPECT_EQ_MSG(test, PTR_ERR(make_qp(test, EFA_QPT_SRD, small_cap)), -EIO,
				    "case %d", i);
		KUNIT_EXPECT_EQ(test, fake_last_command()[2], 4);
		put_unaligned_le32(good, field);
	}
}

/* A destroy command with the false id might end another object. */
static void expect_stop(struct kunit *test, void *object)
{
	KUNIT_EXPECT_EQ(test, PTR_ERR(object), -EIO);
	KUNIT_EXPECT_EQ(test, fake->num_commands, 1);
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x40000001);
}

static void repeated_qp_number_stops_the_device(struct kunit *test)
{
	add_qp(test, EFA_QPT_SRD);
	start_qp(test, rig.qp);
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	expect_stop(test, make_qp(test, EFA_QPT_SRD, small_cap));
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static void qp_number_of_another_cq_stops_the_device(struct kunit *test)
{
	add_qp(test, EFA_QPT_SRD);
	fake->responses[9][8]++;
	add_cq(test, 32);
	fake_forget();
	expect_stop(test, make_qp(test, EFA_QPT_SRD, small_cap));
}

static void repeated_cq_number_stops_the_device(struct kunit *test)
{
	/* So that no event queue can notice. */
	int num_eqs = fake->dev.num_eqs;

	add_cq(test, 1);
	fake_forget();
	fake->dev.num_eqs = 0;
	expect_stop(test, make_cq(test, 1));
	fake->dev.num_eqs = num_eqs;
}

static void repeated_ah_number_stops_the_device(struct kunit *test)
{
	make_ah(test, rig.pd, 1);
	fake_forget();
	expect_stop(test, make_ah(test, rig.pd, 2));
}

static void reserved_ah_number_stops_the_device(struct kunit *test)
{
	put_unaligned_le16(0xffff, &fake->responses[5][8]);
	fake_forget();
	expect_stop(test, make_ah(test, rig.pd, 1));
}

static void oversized_key_stops_the_device(struct kunit *test)
{
	fake->responses[20][11] = 0x01;
	fake_forget();
	expect_stop(test, make_mr(test, 1));
}

static void fast_mr_with_unequal_keys_is_refused(struct kunit *test)
{
	fake->responses[20][12]++;
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_mr(test, 1)), -EOPNOTSUPP);
	fake_expect_command(test, (u8[64]) { [2] = 8, [4] = 0x33, 0x22, 0x11, 0 });
}

static void false_cq_doorbells_are_refused(struct kunit *test)
{
	fake->responses[9][16] = 0xfe;
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_cq(test, 1)), -EIO);
	fake->responses[9][16] = 0x01;
	fake->responses[9][15] = 0x80;
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_cq(test, 1)), -EIO);

	/* The last register. */
	fake->dev.limits.doorbell_bar = 0;
	put_unaligned_le32(0x68, &fake->responses[9][12]);
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_cq(test, 1)), -EIO);
	KUNIT_EXPECT_EQ(test, fake_last_command()[2], 10);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);
}

static struct kunit_case command_cases[] = {
	KUNIT_CASE(pd_commands),
	KUNIT_CASE(uar_commands),
	KUNIT_CASE(eq_commands),
	KUNIT_CASE(ah_commands),
	KUNIT_CASE(ahs_are_shared_by_pd_and_gid),
	KUNIT_CASE(dma_mr_commands),
	KUNIT_CASE(dma_mr_has_no_remote_rights),
	KUNIT_CASE(interconnect_ids_follow_the_validity_mask),
	KUNIT_CASE(fast_mr_commands),
	KUNIT_CASE(key_generation_wraps_within_its_bits),
	KUNIT_CASE(cq_commands),
	KUNIT_CASE(cq_without_an_eq_cannot_be_armed),
	KUNIT_CASE(srd_qp_commands),
	KUNIT_CASE(qp_names_each_of_its_cqs),
	KUNIT_CASE(ud_qp_with_least_rings),
	KUNIT_CASE(qp_beyond_the_limits_is_refused),
	KUNIT_CASE(modify_qp_commands),
	KUNIT_CASE(bad_transitions_stay_in_the_driver),
	KUNIT_CASE(query_qp_command),
	KUNIT_CASE(false_qp_offsets_are_refused),
	KUNIT_CASE(repeated_qp_number_stops_the_device),
	KUNIT_CASE(qp_number_of_another_cq_stops_the_device),
	KUNIT_CASE(repeated_cq_number_stops_the_device),
	KUNIT_CASE(repeated_ah_number_stops_the_device),
	KUNIT_CASE(reserved_ah_number_stops_the_device),
	KUNIT_CASE(oversized_key_stops_the_device),
	KUNIT_CASE(fast_mr_with_unequal_keys_is_refused),
	KUNIT_CASE(false_cq_doorbells_are_refused),
	{}
};

static struct kunit_suite command_suite = {
	.name = "efa_command",
	.init = command_init,
	.test_cases = command_cases,
};

kunit_test_suite(command_suite);
