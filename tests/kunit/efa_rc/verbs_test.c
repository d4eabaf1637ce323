// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Immediates, atomics, the read depth, and which request gets the blame for a fault. */

#include "model.h"

#define HEADER	40
#define LENGTH	SZ_64K

static void expect_records(struct model *model, const u8 *records, u32 length)
{
	KUNIT_ASSERT_EQ(model->test, model->last_length, HEADER + length);
	KUNIT_EXPECT_MEMEQ(model->test, model->last_packet + HEADER, records, length);
}

static struct ib_rdma_wr write_with_imm(struct region *region, struct ib_sge *sge)
{
	return (struct ib_rdma_wr) {
		.wr = {
			.opcode = IB_WR_RDMA_WRITE_WITH_IMM, .sg_list = sge, .num_sge = 1,
			.ex.imm_data = cpu_to_be32(0xa1a2a3a4), .send_flags = IB_SEND_SIGNALED,
		},
		.rkey = region->key,
		.remote_addr = region->iova,
	};
}

static struct ib_atomic_wr fetch_and_add(struct region *region, struct ib_sge *sge, u64 add)
{
	return (struct ib_atomic_wr) {
		.wr = {
			.opcode = IB_WR_ATOMIC_FETCH_AND_ADD, .sg_list = sge, .num_sge = 1,
			.send_flags = IB_SEND_SIGNALED,
		},
		.rkey = region->key,
		.remote_addr = region->iova,
		.compare_add = add,
	};
}

static void immediates_are_as_specified(struct kunit *test)
{
	static const u8 records[] = {
		2, 0, 3, 0, 0x01, 0x01, 0, 0, 0, 0, 0, 0, 0xcd, 0xab, 0, 0,
		'a', 'b', 'c', 0, 0, 0, 0, 0,
		9, 4, 0, 0, 0xa1, 0xa2, 0xa3, 0xa4, 0, 0, 0, 0, 0xcd, 0xab, 0, 0,
		3, 0, 0, 0, 0x01, 0x01, 0, 0,
		1, 9, 0, 0, 0xb1, 0xb2, 0xb3, 0xb4,
	};
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);
	struct ib_sge sge = dma_sge("abc", 3);
	struct ib_rdma_wr write = write_with_imm(region, &sge);
	struct ib_send_wr send = {
		.opcode = IB_WR_SEND_WITH_IMM, .ex.imm_data = cpu_to_be32(0xb1b2b3b4),
	};

	write.wr.send_flags |= IB_SEND_SOLICITED;
	write.wr.next = &send;
	post(&model->a, &write.wr);
	expect_records(model, records, sizeof(records));
}

static void an_atomic_and_its_result_are_as_specified(struct kunit *test)
{
	static const u8 request[] = {
		10, 1, 0, 0, 0x01, 0x01, 0, 0, 0, 0, 0, 0, 0xcd, 0xab, 0, 0,
		0x80, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 3, 4, 0, 0, 0, 0, 0, 0,
	};
	static const u8 response[] = {
		6, 0, 8, 0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 4, 0, 0, 0, 0, 0, 0,
	};
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_ATOMIC);
	u64 *word = (u64 *)region->memory, *result = model_buffer(model, sizeof(*result));
	struct ib_sge sge = dma_sge(result, sizeof(*result));
	struct ib_atomic_wr swap = fetch_and_add(region, &sge, 0x0403);

	*word = 0x0403;
	swap.wr.opcode = IB_WR_ATOMIC_CMP_AND_SWP;
	swap.swap = 0x0201;
	post(&model->a, &swap.wr);
	expect_records(model, request, sizeof(request));
	model_run(model);
	expect_records(model, response, sizeof(response));

	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).opcode,
			IB_WC_COMP_SWAP);
	KUNIT_EXPECT_EQ(test, *result, 0x0403);
	KUNIT_EXPECT_EQ(test, *word, 0x0201);
}

static void an_immediate_waits_for_its_direct_write(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	struct ib_sge sge = dma_sge(model_buffer(model, LENGTH), LENGTH);
	struct ib_rdma_wr write = write_with_imm(region, &sge);
	struct ib_wc wc;

	post_recv(&model->b, NULL, 0);
	model->held = BIT(MODEL_TRANSFER);
	post(&model->a, &write.wr);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_RECEIVE], 1);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	model->held = 0;
	model_run(model);
	wc = take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV_RDMA_WITH_IMM);
	KUNIT_EXPECT_EQ(test, wc.byte_len, LENGTH);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_DIRECT_BYTES), LENGTH);
}

static void an_immediate_needs_the_key_of_its_write(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);
	struct ib_sge sge = dma_sge("abc", 3);
	struct ib_rdma_wr write = write_with_imm(region, &sge);
	struct efa_rc_rec_notice *notice;

	post_recv(&model->b, NULL, 0);
	post(&model->a, &write.wr);
	notice = (void *)model->last_packet + model->last_length - sizeof(*notice);
	notice->length = cpu_to_le32(4097);
	efa_rc_conn_receive(&model->b.conn, 0, model->last_packet, model->last_length,
			    MODEL_SOURCE);
	model_turn(&model->b);

	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_ACCESS);
	take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
}

static void a_close_names_its_culprit(struct kunit *test)
{
	static const u8 bytes[] = {
		'E', 'F', 'R', 'C', 5, 6, 32, 0, 1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1, 0,
		11, 12, 0, 0, 0, 0, 0, 0,
	};
	struct efa_rc_closing sent = {
		.fault = EFA_RC_FAULT_ACCESS, .ack = { 0x04030201, 0x0c0b },
		.culprit = EFA_RC_CULPRIT_RECORD, .refused = { 0x08070605, 0x0a09 },
	};
	struct efa_rc_msg *msg = kunit_kzalloc(test, sizeof(*msg), GFP_KERNEL);
	struct efa_rc_closing read;

	KUNIT_ASSERT_NOT_NULL(test, msg);
	efa_rc_msg_init(msg, EFA_RC_MSG_CLOSE, EFA_RC_VERSION);
	efa_rc_closing_pack(msg, &sent);
	KUNIT_EXPECT_MEMEQ(test, msg, bytes, sizeof(bytes));
	efa_rc_closing_unpack(&read, msg);
	KUNIT_EXPECT_EQ(test, read.culprit, sent.culprit);
	KUNIT_EXPECT_EQ(test, read.refused.offset, sent.refused.offset);
	msg->hdr.length = cpu_to_le16(24);
	KUNIT_EXPECT_EQ(test, efa_rc_msg_missing(msg, 8), -EPROTO);
}

static void the_culprit_is_blamed_though_its_close_comes_first(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, EFA_RC_REMOTE_ACCESS);
	struct ib_sge sge = dma_sge(model_buffer(model, 8), 8);
	static const enum ib_wc_status expected[] = {
		IB_WC_SUCCESS, IB_WC_WR_FLUSH_ERR, IB_WC_REM_ACCESS_ERR, IB_WC_WR_FLUSH_ERR,
	};
	struct ib_rdma_wr wrs[ARRAY_SIZE(expected)];
	int i;

	/* A good WRITE, a good READ that is never answered, a bad WRITE and a good one. */
	for (i = 0; i < ARRAY_SIZE(wrs); i++) {
		wrs[i] = write_with_imm(region, &sge);
		wrs[i].wr.opcode = i == 1 ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
		wrs[i].wr.next = i + 1 < ARRAY_SIZE(wrs) ? &wrs[i + 1].wr : NULL;
		wrs[i].remote_addr += 8 * i;
	}
	wrs[2].rkey++;

	model->held = BIT(MODEL_ACK);
	post(&model->a, &wrs[0].wr);
	model_run(model);
	model_hear_close(&model->a);

	for (i = 0; i < ARRAY_SIZE(expected); i++)
		take_wc(model, &model->a.send_cq, expected[i]);
}

static void reads_keep_to_the_agreed_depth(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *region;
	struct model *model;
	u8 *sink;
	int i;

	config.ord = 2;
	model = model_create(test, &config);
	region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);
	sink = model_buffer(model, LENGTH);

	/* Direct and relayed in turn. */
	model->held = BIT(MODEL_TRANSFER) | BIT(MODEL_ARRIVE);
	for (i = 0; i < 6; i++)
		post_rdma(&model->a, IB_WR_RDMA_READ, sink, i % 2 ? 8 : LENGTH, region->key,
			  region->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, list_count_nodes(&model->a.conn.sq.sent), 2);

	model->held = 0;
	model_run(model);
	for (i = 0; i < 6; i++)
		take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
}

static struct kunit_case verbs_cases[] = {
	KUNIT_CASE(immediates_are_as_specified),
	KUNIT_CASE(an_atomic_and_its_result_are_as_specified),
	KUNIT_CASE(an_immediate_waits_for_its_direct_write),
	KUNIT_CASE(an_immediate_needs_the_key_of_its_write),
	KUNIT_CASE(a_close_names_its_culprit),
	KUNIT_CASE(the_culprit_is_blamed_though_its_close_comes_first),
	KUNIT_CASE(reads_keep_to_the_agreed_depth),
	{}
};

static struct kunit_suite verbs_suite = { .name = "efa_rc_verbs", .test_cases = verbs_cases };
kunit_test_suite(verbs_suite);
