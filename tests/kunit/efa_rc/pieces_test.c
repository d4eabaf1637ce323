// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Transfers that come in pieces: whole only with every byte, however often one is sent. */

#include "model.h"

#define HALF	8

struct piece_packet {
	struct efa_rc_hdr hdr;
	union {
		struct {
			struct efa_rc_rec_read_data read;
			u8 read_bytes[HALF];
		};
		struct {
			struct efa_rc_rec_repair repair;
			u8 repair_bytes[HALF];
		};
	};
};

static void inject(struct model_end *end, struct piece_packet *packet, u32 size)
{
	packet->hdr = (struct efa_rc_hdr) {
		.type = EFA_RC_PACKET_RESPONSES,
		.cookie = cpu_to_le64(end->conn.local.cookie),
		.ack = cpu_to_le32(end->conn.tx.acked.seq),
	};
	efa_rc_conn_receive(&end->conn, 0, packet, sizeof(packet->hdr) + size + HALF, MODEL_SOURCE);
	model_turn(end);
}

/* For the first READ of a. */
static void answer(struct model *model, u32 offset, u8 fill)
{
	struct piece_packet packet = {
		.read.rec = { .op = EFA_RC_OP_READ_DATA, .payload = cpu_to_le16(HALF) },
		.read.id = cpu_to_le32(EFA_RC_READ_DEPTH),
		.read.offset = cpu_to_le32(offset),
	};

	memset(packet.read_bytes, fill, HALF);
	inject(&model->a, &packet, sizeof(packet.read));
}

static struct model *reading(struct kunit *test, u8 **sink)
{
	struct model *model = model_create(test, &model_defaults);

	*sink = model_buffer(model, 2 * HALF);
	model->held = BIT(MODEL_RECEIVE);
	post_rdma(&model->a, IB_WR_RDMA_READ, *sink, 2 * HALF, 0x100, 0);
	model_run(model);
	return model;
}

static void a_read_is_not_finished_by_one_half_twice(struct kunit *test)
{
	u8 *sink;
	struct model *model = reading(test, &sink);

	answer(model, HALF, 'b');
	answer(model, HALF, 'x');
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));

	answer(model, 0, 'a');
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	answer(model, 0, 'x');
	KUNIT_EXPECT_MEMEQ(test, sink, "aaaaaaaabbbbbbbb", 2 * HALF);
	KUNIT_EXPECT_EQ(test, model->a.conn.state, EFA_RC_CONN_RUNNING);
}

static void pieces_that_overlap_fail_the_read(struct kunit *test)
{
	u8 *sink;
	struct model *model = reading(test, &sink);

	answer(model, 0, 'a');
	answer(model, HALF - 1, 'b');
	take_wc(model, &model->a.send_cq, IB_WC_BAD_RESP_ERR);
}

static void a_repair_is_not_finished_by_one_half_twice(struct kunit *test)
{
	static const u8 offsets[] = { 0, 0, HALF };
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 4096, IB_ACCESS_REMOTE_WRITE);
	struct piece_packet packet = {
		.repair.rec = { .op = EFA_RC_OP_REPAIR, .payload = cpu_to_le16(HALF) },
		.repair.key = cpu_to_le32(region->key),
		.repair.seq = cpu_to_le32(model->config.first_seq),
		.repair.total = cpu_to_le32(2 * HALF),
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(offsets); i++) {
		KUNIT_EXPECT_EQ(test, model->b.conn.rx.next, model->config.first_seq);
		packet.repair.addr = cpu_to_le64(region->iova + offsets[i]);
		packet.repair.offset = cpu_to_le32(offsets[i]);
		inject(&model->b, &packet, sizeof(packet.repair));
	}
	KUNIT_EXPECT_EQ(test, model->b.conn.rx.next, model->config.first_seq + 1);
	KUNIT_EXPECT_EQ(test, model->b.conn.tables->arrived.count, 0);
}

static enum efa_rc_piece expected_piece(u64 have, u64 piece)
{
	if (have & piece)
		return (have & piece) == piece ? EFA_RC_PIECE_REPEATED : EFA_RC_PIECE_BAD;
	return (have | piece) == U64_MAX ? EFA_RC_PIECE_LAST : EFA_RC_PIECE_NEW;
}

static void ranges_agree_with_a_bitmap(struct kunit *test)
{
	struct efa_rc_ranges *ranges = kunit_kzalloc(test, sizeof(*ranges), GFP_KERNEL);
	u32 i, seen[EFA_RC_PIECE_LAST + 1] = {};
	struct rnd_state state;
	u64 have[3] = {};

	KUNIT_ASSERT_NOT_NULL(test, ranges);
	prandom_seed_state(&state, 1);
	for (i = 0; i < 20000; i++) {
		u32 bits = prandom_u32_state(&state);
		u32 transfer = (bits >> 8) % ARRAY_SIZE(have), offset = bits % 64;
		u32 len = min(1 + (bits >> 6) % 4, 64 - offset);
		u64 piece = GENMASK_ULL(offset + len - 1, offset);
		enum efa_rc_piece kind = expected_piece(have[transfer], piece);

		KUNIT_ASSERT_EQ(test, efa_rc_ranges_add(ranges, transfer, 64, offset, len), kind);
		seen[kind]++;
		if (kind == EFA_RC_PIECE_NEW)
			have[transfer] |= piece;
		if (!(i % 997))
			efa_rc_ranges_forget(ranges, transfer);
		if (!(i % 997) || kind == EFA_RC_PIECE_LAST)
			have[transfer] = 0;
	}
	for (i = 0; i < ARRAY_SIZE(seen); i++)
		KUNIT_EXPECT_GT(test, seen[i], 0);
}

static void ranges_are_bounded(struct kunit *test)
{
	struct efa_rc_ranges *ranges = kunit_kzalloc(test, sizeof(*ranges), GFP_KERNEL);
	u32 i;

	KUNIT_ASSERT_NOT_NULL(test, ranges);
	for (i = 0; efa_rc_ranges_add(ranges, 0, SZ_1M, 2 * i, 1) == EFA_RC_PIECE_NEW; i++)
		;
	KUNIT_EXPECT_EQ(test, i, EFA_RC_MAX_RANGES);
	KUNIT_EXPECT_EQ(test, efa_rc_ranges_add(ranges, 0, SZ_1M, 1, 1), EFA_RC_PIECE_NEW);
	KUNIT_EXPECT_EQ(test, efa_rc_ranges_add(ranges, 1, 8, U32_MAX, 2), EFA_RC_PIECE_BAD);
}

static struct kunit_case pieces_cases[] = {
	KUNIT_CASE(a_read_is_not_finished_by_one_half_twice),
	KUNIT_CASE(pieces_that_overlap_fail_the_read),
	KUNIT_CASE(a_repair_is_not_finished_by_one_half_twice),
	KUNIT_CASE(ranges_agree_with_a_bitmap),
	KUNIT_CASE(ranges_are_bounded),
	{}
};

static struct kunit_suite pieces_suite = { .name = "efa_rc_pieces", .test_cases = pieces_cases };
kunit_test_suite(pieces_suite);
