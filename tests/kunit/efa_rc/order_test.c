// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Packets: their bytes, their order, credit, and those that must not be believed. */

#include "model.h"

#define REQUESTS	1
#define RESPONSES	2
#define HEADER		40

/* A packet for b, from an end that has had no request from it. */
static u8 *packet_for_b(struct model *model, u8 type, u16 seq, const u8 *records, u32 length)
{
	const u8 header[HEADER] = {
		type, 0, 0x0b, 0, seq & 0xff, seq >> 8, 0, 0, 0x0b, 0, 0xde, 0xc0, 1, 2, 3, 4,
		0xe8, 0x03, [32] = 1, [36] = 1,
	};
	u8 *packet = model_buffer(model, HEADER + length);

	memcpy(packet, header, HEADER);
	memcpy(packet + HEADER, records, length);
	return packet;
}

static void expect_first_request(struct model *model, u8 flags, const u8 *records, u32 length)
{
	u8 *packet = packet_for_b(model, REQUESTS, 1000, records, length);

	packet[1] = flags;
	KUNIT_ASSERT_EQ(model->test, model->last_length, HEADER + length);
	KUNIT_EXPECT_MEMEQ(model->test, model->last_packet, packet, HEADER + length);
}

static bool inject(struct model *model, u8 type, u16 seq, const u8 *records, u32 length)
{
	u8 *packet = packet_for_b(model, type, seq, records, length);
	bool kept = efa_rc_conn_receive(&model->b.conn, 0, packet, HEADER + length, MODEL_SOURCE);

	model_turn(&model->b);
	return kept;
}

static void data_reply_and_invalidation_share_a_packet(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);
	struct ib_sge data = dma_sge("abc", 3), reply = dma_sge("12345678", 8);
	struct ib_send_wr send = {
		.opcode = IB_WR_SEND_WITH_INV, .sg_list = &reply, .num_sge = 1,
		.send_flags = IB_SEND_SOLICITED, .ex.invalidate_rkey = region->key,
	};
	struct ib_rdma_wr write = {
		.wr = { .next = &send, .opcode = IB_WR_RDMA_WRITE, .sg_list = &data, .num_sge = 1 },
		.rkey = region->key,
		.remote_addr = region->iova + 5,
	};
	static const u8 records[] = {
		2, 0, 3, 0, 0x01, 0x01, 0, 0, 5, 0, 0, 0, 0xcd, 0xab, 0, 0,
		'a', 'b', 'c', 0, 0, 0, 0, 0,
		1, 7, 8, 0, 0x01, 0x01, 0, 0,
		'1', '2', '3', '4', '5', '6', '7', '8',
	};
	u8 *inbox = model_buffer(model, 8);
	struct ib_wc wc;

	post_recv(&model->b, inbox, 8);
	post(&model->a, &write.wr);
	expect_first_request(model, 0, records, sizeof(records));

	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_ARRIVE], 1);
	KUNIT_EXPECT_MEMEQ(test, region->memory + 5, "abc", 3);
	KUNIT_EXPECT_MEMEQ(test, inbox, "12345678", 8);
	wc = take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 8);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_INVALIDATE);
	KUNIT_EXPECT_EQ(test, wc.ex.invalidate_rkey, region->key);
	KUNIT_EXPECT_FALSE(test, region->mr->key.valid);
	/* They were not signalled. */
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));
}

static void a_read_and_its_data_are_as_specified(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_READ);
	static const u8 request[] = {
		3, 0, 0, 0, 0x01, 0x01, 0, 0, 0, 0, 0, 0, 0xcd, 0xab, 0, 0,
		2, 0, 0, 0, 128, 0, 0, 0,
	};
	static const u8 response[] = {
		2, 0, 0x0a, 0, 0xe8, 3, 0, 0, 0x0a, 0, 0xde, 0xc0, 1, 2, 3, 4,
		0xe9, 0x03, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		1, 0, 0, 0, 1, 0, 0, 0,
		6, 0, 2, 0, 128, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
		MODEL_POISON, MODEL_POISON, 0, 0, 0, 0, 0, 0,
	};

	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, 2), 2, region->key, region->iova);
	expect_first_request(model, 8, request, sizeof(request));

	model_run(model);
	KUNIT_ASSERT_EQ(test, model->last_length, sizeof(response));
	KUNIT_EXPECT_MEMEQ(test, model->last_packet, response, sizeof(response));
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->a.send_cq, IB_WC_SUCCESS).byte_len, 2);
}

static void an_early_packet_waits_and_a_repeated_one_is_dropped(struct kunit *test)
{
	static const u8 first[8] = { 1, 1 }, second[16] = { 1, 1, 1, [8] = 'x' };
	struct model *model = model_create(test, &model_defaults);
	u8 *inbox = model_buffer(model, 3);
	int i;

	for (i = 0; i < 3; i++)
		post_recv(&model->b, inbox + i, 1);

	KUNIT_EXPECT_TRUE(test, inject(model, REQUESTS, 1001, second, sizeof(second)));
	KUNIT_EXPECT_FALSE(test, inject(model, REQUESTS, 1001, second, sizeof(second)));
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	KUNIT_EXPECT_TRUE(test, inject(model, REQUESTS, 1000, first, sizeof(first)));
	KUNIT_EXPECT_FALSE(test, inject(model, REQUESTS, 1000, first, sizeof(first)));
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS).byte_len, 0);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS).byte_len, 1);
	KUNIT_EXPECT_EQ(test, inbox[1], 'x');
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_RUNNING);
}

static void a_wrong_cookie_or_number_is_dropped(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	static const u8 send[8] = { 1, 1 };
	u8 *packet = packet_for_b(model, REQUESTS, 1000, send, sizeof(send));

	post_recv(&model->b, NULL, 0);
	packet[offsetof(struct efa_rc_hdr, cookie) + 7]++;
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_receive(&model->b.conn, 0, packet,
						     HEADER + sizeof(send), MODEL_SOURCE));
	/* It has lent nothing that could be written. */
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_landed(&model->b.conn, 0, 1000, MODEL_SOURCE));
	region_share(&model->b, SZ_64K, IB_ACCESS_REMOTE_WRITE);
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_landed(&model->b.conn, 0, 999, MODEL_SOURCE));
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_landed(&model->b.conn, 0, 1000 + EFA_RC_WINDOW,
						    MODEL_SOURCE));

	KUNIT_EXPECT_EQ(test, model->b.conn.rx.next, 1000);
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_RUNNING);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));
}

static const struct bad_packet {
	const char *name;
	u8 type;
	u16 ahead;
	u32 length;
	u8 records[40];
} bad_packets[] = {
	{ "unknown operation", REQUESTS, 0, 8, { 200 } },
	{ "operation 0", REQUESTS, 0, 8 },
	{ "half a record header", REQUESTS, 0, 2, { 1, 1 } },
	{ "half a record", REQUESTS, 0, 8, { 2 } },
	{ "payload past the end", REQUESTS, 0, 16, { 1, 1, 9 } },
	{ "payload on a READ", REQUESTS, 0, 32, { 3, 0, 8 } },
	{ "unknown flag", REQUESTS, 0, 8, { 1, 0x81 } },
	{ "invalidation in mid-message", REQUESTS, 0, 8, { 1, 2 } },
	{ "an immediate with an invalidation", REQUESTS, 0, 8, { 1, 0x0b } },
	{ "half an atomic", REQUESTS, 0, 32, { 10 } },
	{ "request among responses", RESPONSES, 0, 8, { 1, 1 } },
	{ "response among requests", REQUESTS, 0, 16, { 6 } },
	{ "data that no one asked for", RESPONSES, 0, 16, { 6, [4] = 128 } },
	{ "beyond the window", REQUESTS, EFA_RC_WINDOW, 8, { 1, 1 } },
	{ "repair beyond the window", RESPONSES, 0, 32, { 7, [17] = 0x70 } },
	{ "repair beyond its total", RESPONSES, 0, 40,
	  { 7, 0, 8, [16] = 0xe8, 3, [20] = 8, [24] = 1 } },
	{ "landing after a gap", RESPONSES, 0, 16, { 11, [4] = 0xe9, 3, [8] = 1 } },
	{ "landing beyond the window", RESPONSES, 0, 16, { 11, [4] = 0xe8, 3, [8] = 1, 6 } },
	{ "two landings", RESPONSES, 0, 32, { 11, [16] = 11 } },
	{ "grant of no slot", REQUESTS, 0, 40, { 4, 1, [21] = 1 } },
	{ "revocation of no slot", REQUESTS, 0, 8, { 5, [5] = 1 } },
	{ "release of no slot", REQUESTS, 0, 8, { 8, [5] = 1 } },
	{ "release of what was not revoked", REQUESTS, 0, 8, { 8 } },
};

KUNIT_ARRAY_PARAM_DESC(bad_packet, bad_packets, name);

static void a_malformed_packet_fails_the_connection(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	const struct bad_packet *bad = test->param_value;

	post_recv(&model->b, model_buffer(model, 64), 64);
	inject(model, bad->type, 1000 + bad->ahead, bad->records, bad->length);
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_CLOSED);
	take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
}

static void credit_for_unsent_data_fails_the_connection(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	u8 *packet = packet_for_b(model, RESPONSES, 0, "", 0);

	packet[offsetof(struct efa_rc_hdr, ack)]++;
	KUNIT_EXPECT_FALSE(test, efa_rc_conn_receive(&model->b.conn, 0, packet, HEADER,
						     MODEL_SOURCE));
	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_REQUEST);
}

static void a_sender_stops_at_the_window_and_resumes(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	u8 *data = model_buffer(model, SZ_1M), *inbox = model_buffer(model, SZ_1M);
	u64 sent;

	post_send(&model->a, data, SZ_1M);
	model_run(model);
	sent = model_stat(model, EFA_RC_STAT_RELAYED_BYTES);
	KUNIT_EXPECT_GT(test, sent, SZ_256K);
	KUNIT_EXPECT_LE(test, sent, EFA_RC_WINDOW * EFA_RC_CELL);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	post_recv(&model->b, inbox, SZ_1M);
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS).byte_len, SZ_1M);
	KUNIT_EXPECT_EQ(test, memcmp(data, inbox, SZ_1M), 0);
}

static void a_read_is_answered_past_a_stalled_request(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->a, 4096, IB_ACCESS_REMOTE_READ);

	post_send(&model->a, model_buffer(model, SZ_512K), SZ_512K);
	post_rdma(&model->b, IB_WR_RDMA_READ, model_buffer(model, 4096), 4096, region->key,
		  region->iova);
	model_run(model);
	take_wc(model, &model->b.send_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));
}

static void a_bad_request_is_refused_at_post(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_sge sges[MODEL_SGES + 1] = { dma_sge(NULL, SZ_1G), dma_sge(NULL, 1) };
	struct ib_send_wr wrongs[] = {
		{ .opcode = IB_WR_SEND, .sg_list = sges + 1, .num_sge = MODEL_SGES + 1 },
		{ .opcode = IB_WR_SEND, .sg_list = sges, .num_sge = -1 },
		{ .opcode = IB_WR_SEND, .sg_list = sges, .num_sge = 2 },
		{ .opcode = IB_WR_LSO },
	};
	struct ib_send_wr good = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED };
	const struct ib_send_wr *bad;
	int i, err;

	for (i = 0; i < ARRAY_SIZE(wrongs); i++) {
		good.next = &wrongs[i];
		KUNIT_EXPECT_LT(test, efa_rc_conn_post_send(&model->a.conn, &good, &bad, false), 0);
		KUNIT_EXPECT_PTR_EQ(test, bad, good.next);
		post_recv(&model->b, NULL, 0);
		model_turn(&model->a);
		model_run(model);
		take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	}

	good.next = NULL;
	for (i = 0; !(err = efa_rc_conn_post_send(&model->a.conn, &good, &bad, false)); i++)
		;
	KUNIT_EXPECT_EQ(test, err, -ENOMEM);
	KUNIT_EXPECT_GT(test, i, MODEL_DEPTH);
}

static struct kunit_case order_cases[] = {
	KUNIT_CASE(data_reply_and_invalidation_share_a_packet),
	KUNIT_CASE(a_read_and_its_data_are_as_specified),
	KUNIT_CASE(an_early_packet_waits_and_a_repeated_one_is_dropped),
	KUNIT_CASE(a_wrong_cookie_or_number_is_dropped),
	KUNIT_CASE_PARAM(a_malformed_packet_fails_the_connection, bad_packet_gen_params),
	KUNIT_CASE(credit_for_unsent_data_fails_the_connection),
	KUNIT_CASE(a_sender_stops_at_the_window_and_resumes),
	KUNIT_CASE(a_read_is_answered_past_a_stalled_request),
	KUNIT_CASE(a_bad_request_is_refused_at_post),
	{}
};

static struct kunit_suite order_suite = { .name = "efa_rc_order", .test_cases = order_cases };
kunit_test_suite(order_suite);
