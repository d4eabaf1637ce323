// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bytes of send and receive descriptors, doorbells, and refused requests. */
#include "fake.h"

#define RING(slot)	{ 2, FAKE_SEND_RING + (slot) * 64, 64 }
#define SQ_BELL(count)	{ 4, FAKE_SQ_DOORBELL, count }
#define RQ_BELL(count)	{ 4, FAKE_RQ_DOORBELL, count }

/* The QP number, AH number and Q_Key of request(), in an entry. */
#define DESTINATION \
	[4] = 0x66, 0x55, [12] = 0x0d, 0x0c, [16] = 0x44, 0x33, 0x22, 0x11

/* Modules built elsewhere have these compiled in. */
static_assert(EFA_QPT_SRD == 0x1000);
#ifdef CONFIG_64BIT
static_assert(offsetof(struct ib_srd_wr, ah) == 40);
static_assert(offsetof(struct ib_srd_wr, remote_qpn) == 48);
static_assert(offsetof(struct ib_srd_wr, remote_qkey) == 52);
static_assert(offsetof(struct ib_srd_rdma_wr, remote_addr) == 56);
static_assert(offsetof(struct ib_srd_rdma_wr, rkey) == 64);
#endif

static struct ib_sge sges[] = {
	{ .addr = 0x0102030405060708, .length = 0x0123, .lkey = 0xabcdef },
	{ .addr = 0x1112131415161718, .length = 0x0456, .lkey = 0x987654 },
	{ .addr = 0x2122232425262728, .length = 0x10000, .lkey = 0x000001 },
};

static struct ib_srd_rdma_wr request(enum ib_wr_opcode opcode, int num_sge)
{
	return (struct ib_srd_rdma_wr) {
		.wr = {
			.wr = {
				.opcode = opcode,
				.sg_list = sges,
				.num_sge = num_sge,
				.ex.imm_data = cpu_to_be32(0xa1a2a3a4),
			},
			.ah = rig.ah,
			.remote_qpn = 0x5566,
			.remote_qkey = 0x11223344,
		},
		.remote_addr = 0x3132333435363738,
		.rkey = 0xf1f2f3f4,
	};
}

static int post(const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;

	return efa_post_send(rig.qp, wr, &bad);
}

/* For a QP's first request, whose id is 0. */
static void expect_entry(struct kunit *test, const struct ib_send_wr *wr, const u8 expected[64])
{
	memset(fake->bars[2], 0xee, FAKE_BAR_SIZE);
	fake_forget();
	KUNIT_ASSERT_EQ(test, post(wr), 0);
	KUNIT_EXPECT_MEMEQ(test, sq_entry(0), expected, 64);
	EXPECT_WRITES(test, RING(0), SQ_BELL(1));
}

static void plain_send(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0x80, 0x1c, DESTINATION,
		[6] = 1,
		[32] = 0x23, 0x01, 0, 0, 0xef, 0xcd, 0xab, 0, 8, 7, 6, 5, 4, 3, 2, 1,
	};
	struct ib_srd_rdma_wr wr = request(IB_WR_SEND, 1);

	expect_entry(test, &wr.wr.wr, entry);
}

static void send_with_two_segments(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0x80, 0x1c, DESTINATION,
		[6] = 2,
		[32] = 0x23, 0x01, 0, 0, 0xef, 0xcd, 0xab, 0, 8, 7, 6, 5, 4, 3, 2, 1,
		[48] = 0x56, 0x04, 0, 0, 0x54, 0x76, 0x98, 0,
		[56] = 0x18, 0x17, 0x16, 0x15, 0x14, 0x13, 0x12, 0x11,
	};
	struct ib_srd_rdma_wr wr = request(IB_WR_SEND, 2);

	expect_entry(test, &wr.wr.wr, entry);
}

static void empty_send_with_immediate(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0x90, 0x1c, DESTINATION,
		[8] = 0xa4, 0xa3, 0xa2, 0xa1,
	};
	struct ib_srd_rdma_wr wr = request(IB_WR_SEND_WITH_IMM, 1);
	struct ib_sge empty = { .addr = 1, .lkey = 2 };

	wr.wr.wr.sg_list = &empty;
	expect_entry(test, &wr.wr.wr, entry);
}

static void inline_send(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0xa0, 0x1c, DESTINATION,
		[6] = 5, [32] = 'a', 'b', 'x', 'y', 'z',
	};
	struct ib_sge parts[] = { { (uintptr_t)"abc", 2 }, { (uintptr_t)"xyz", 3 } };
	struct ib_srd_rdma_wr wr = request(IB_WR_SEND, 2);

	wr.wr.wr.sg_list = parts;
	wr.wr.wr.send_flags = IB_SEND_INLINE;
	expect_entry(test, &wr.wr.wr, entry);
}

static void ud_carries_only_sends(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0x80, 0x1c, DESTINATION,
	};
	struct ib_srd_rdma_wr read = request(IB_WR_RDMA_READ, 1);
	struct ib_ud_wr wr = {
		.wr.opcode = IB_WR_SEND,
		.ah = rig.ah,
		.header = sges,
		.remote_qpn = 0x5566,
		.remote_qkey = 0x11223344,
	};

	rig_up(test, IB_QPT_UD, 8);
	KUNIT_EXPECT_EQ(test, post(&read.wr.wr), -EINVAL);
	expect_entry(test, &wr.wr, entry);
}

static void rdma_read_and_write(struct kunit *test)
{
	u8 entry[64] = {
		[2] = 0x81, 0x1c, DESTINATION,
		[6] = 1,
		[32] = 0x23, 0x01, 0, 0, 0xf4, 0xf3, 0xf2, 0xf1,
		[40] = 0x38, 0x37, 0x36, 0x35, 0x34, 0x33, 0x32, 0x31,
		[48] = 0x23, 0x01, 0, 0, 0xef, 0xcd, 0xab, 0, 8, 7, 6, 5, 4, 3, 2, 1,
	};
	struct ib_srd_rdma_wr wr = request(IB_WR_RDMA_READ, 1);

	expect_entry(test, &wr.wr.wr, entry);

	rig_up(test, EFA_QPT_SRD, 8);
	wr = request(IB_WR_RDMA_WRITE, 1);
	entry[2] = 0x82;
	expect_entry(test, &wr.wr.wr, entry);

	rig_up(test, EFA_QPT_SRD, 8);
	wr = request(IB_WR_RDMA_WRITE_WITH_IMM, 1);
	entry[2] = 0x92;
	memcpy(entry + 8, "\xa4\xa3\xa2\xa1", 4);
	expect_entry(test, &wr.wr.wr, entry);
}

static struct ib_reg_wr registration(struct kunit *test, u64 addr, u32 length, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .access = access, .key = 0xbad };

	wr.mr = make_mr(test, 4);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, wr.mr);
	KUNIT_ASSERT_EQ(test, map_pages(wr.mr, addr, length), 1);
	efa_inc_fast_reg_key_gen(wr.mr);
	return wr;
}

static void register_one_page_inline(struct kunit *test)
{
	static const u8 entry[64] = {
		[2] = 0x83, 0x1c, [32] = 0x33, 0x22, 0x21, 0, [36] = 0x04, 0x0c,
		[40] = 0x10, 0x50, 0x34, 0x12, 0x01, [48] = 0xf0, 0x0f,
		[56] = 0x00, 0x50, 0x34, 0x12, 0x01,
	};
	struct ib_reg_wr wr = registration(test, 0x112345010, 0xff0, IB_ACCESS_REMOTE_READ);

	expect_entry(test, &wr.wr, entry);

	complete_request(1, 0, 0);
	drop(test, wr.mr);
	fake_expect_command(test, (u8[64]) { [2] = 8, [4] = 0x33, 0x22, 0x21, 0 });
}

static void register_a_list_at_a_chosen_address(struct kunit *test)
{
	static const u8 list[] = {
		0x00, 0x50, 0x34, 0x12, 0x01, 0, 0, 0, 0x00, 0x60, 0x34, 0x12, 0x01, 0, 0, 0,
	};
	u8 entry[64] = {
		[2] = 0x83, 0x1c, [32] = 0x33, 0x22, 0x21, 0, [36] = 0x03, 0x2c,
		[40] = 0x10, 0, 0, 0, 0, 0, 0x77, [48] = 0xf1, 0x0f,
	};
	struct ib_reg_wr wr = registration(test, 0x112345010, 0xff1, IB_ACCESS_LOCAL_WRITE |
					   IB_ACCESS_REMOTE_WRITE | IB_ACCESS_RELAXED_ORDERING);
	struct efa_mr *mr = to_efa_mr(wr.mr);

	wr.mr->iova = 0x0077000000000010;
	put_unaligned_le64(mr->pages_dma, entry + 56);
	expect_entry(test, &wr.wr, entry);
	KUNIT_EXPECT_MEMEQ(test, mr->pages, list, sizeof(list));
	complete_request(1, 0, 0);
}

static void invalidate(struct kunit *test)
{
	static const u8 entry[64] = { [2] = 0x84, 0x1c, [32] = 0x33, 0x22, 0xf1, 0 };
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = 0x00f12233 };

	expect_entry(test, &wr, entry);
}

#define EXPECT_REFUSED(test, opcode, num_sge, change) do {		\
	struct ib_srd_rdma_wr rdma = request(opcode, num_sge);		\
	struct ib_sge sge[] = { sges[0], sges[1], sges[0] };		\
									\
	rdma.wr.wr.sg_list = sge;					\
	(void)(change);							\
	KUNIT_EXPECT_EQ(test, post(&rdma.wr.wr), -EINVAL);		\
} while (0)

static void invalid_requests_never_reach_the_device(struct kunit *test)
{
	struct ib_ah *foreign_ah = make_ah(test, make_pd(test), 1);

	fake_forget();
	EXPECT_REFUSED(test, IB_WR_SEND, 3, 0);
	EXPECT_REFUSED(test, IB_WR_SEND, -1, 0);
	EXPECT_REFUSED(test, IB_WR_SEND, 2, sge[0].length = 8929 - 0x0456);
	EXPECT_REFUSED(test, IB_WR_SEND, 2, sge[0].length = -0x0456);
	EXPECT_REFUSED(test, IB_WR_SEND, 2, sge[1].lkey = 0x1000000);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, sge[0].length = 8929);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, sge[0].lkey = 0x1000000);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.ah = foreign_ah);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.ah = NULL);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.remote_qpn = 0x10000);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.wr.send_flags = IB_SEND_FENCE);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.wr.send_flags = IB_SEND_SOLICITED);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, rdma.wr.wr.send_flags = IB_SEND_INLINE);
	EXPECT_REFUSED(test, IB_WR_SEND_WITH_INV, 1, 0);
	EXPECT_REFUSED(test, IB_WR_ATOMIC_CMP_AND_SWP, 1, 0);
	EXPECT_REFUSED(test, IB_WR_LOCAL_INV, 0, 0);
	EXPECT_REFUSED(test, IB_WR_RDMA_READ, 0, 0);
	EXPECT_REFUSED(test, IB_WR_RDMA_READ, 2, 0);
	EXPECT_REFUSED(test, IB_WR_RDMA_READ, 1, sge[0].length = 0);
	EXPECT_REFUSED(test, IB_WR_RDMA_READ, 1, sge[0].length = (1 << 30) + 1);
	EXPECT_REFUSED(test, IB_WR_RDMA_WRITE, 1, sge[0].lkey = 0x1000000);
	EXPECT_REFUSED(test, IB_WR_RDMA_WRITE, 1, rdma.wr.wr.send_flags = IB_SEND_INLINE);
	EXPECT_REFUSED(test, IB_WR_RDMA_WRITE, 1, fake->dev.limits.caps = 0x03);
	EXPECT_REFUSED(test, IB_WR_RDMA_WRITE_WITH_IMM, 1, 0);
	EXPECT_REFUSED(test, IB_WR_RDMA_READ, 1, fake->dev.limits.caps = 0x0a);
	EXPECT_REFUSED(test, IB_WR_SEND, 1, to_efa_qp(rig.qp)->sq.implied_flags = 0);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
}

static void invalid_registrations_never_reach_the_device(struct kunit *test)
{
	struct ib_reg_wr wr = registration(test, 0x10000, 0x2000, IB_ACCESS_REMOTE_ATOMIC);
	struct ib_mr *mr = wr.mr;

	fake_forget();
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	wr.access = IB_ACCESS_REMOTE_WRITE;
	fake->dev.limits.caps = 0x03;
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	wr.access = IB_ACCESS_REMOTE_READ;
	fake->dev.limits.caps = 0x0a;
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	wr.access = IB_ACCESS_LOCAL_WRITE;

	/* An offset that would take the device past the end of the list. */
	mr->iova = 0x10001;
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	mr->iova = -0x1000ULL;
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	mr->iova = 0x10000;

	/* The usual way to change a key names another MR. */
	mr->lkey ^= 1;
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	mr->lkey ^= 1;

	fake->dev.limits.page_sizes = 0x10000;
	KUNIT_EXPECT_EQ(test, map_pages(mr, 0x10000, 0x2000), -EINVAL);
	KUNIT_EXPECT_EQ(test, post(&wr.wr), -EINVAL);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
}

static void mapping_stops_at_the_capacity(struct kunit *test)
{
	struct ib_mr *mr = make_mr(test, 4);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	KUNIT_EXPECT_EQ(test, map_pages(mr, 0x10000, 0x5000), 0);
	KUNIT_EXPECT_LE(test, mr->length, 0x4000);
	KUNIT_EXPECT_EQ(test, to_efa_mr(mr)->num_pages, 4);
}

static struct ib_srd_rdma_wr *chain(struct kunit *test, int count)
{
	struct ib_srd_rdma_wr *wrs = kunit_kcalloc(test, count, sizeof(*wrs), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, wrs);
	for (i = 0; i < count; i++) {
		wrs[i] = request(i % 2 ? IB_WR_RDMA_READ : IB_WR_SEND, 1);
		if (i)
			wrs[i - 1].wr.wr.next = &wrs[i].wr.wr;
	}
	return wrs;
}

static void whole_pages_map_as_any_list_does(struct kunit *test)
{
	static const u64 pages[] = { 0x50000, 0x51000, 0x20000, 0x21000 };
	struct ib_mr *mr = make_mr(test, ARRAY_SIZE(pages));
	struct scatterlist sg[2], last;
	unsigned int i, offset = 0;

	sg_init_table(sg, ARRAY_SIZE(sg));
	sg_init_table(&last, 1);
	sg_chain(sg, ARRAY_SIZE(sg), &last);
	sg_dma_address(sg) = pages[0];
	sg_dma_len(sg) = 0x2000;
	sg_dma_address(&last) = pages[2];
	sg_dma_len(&last) = 0x2000;
	/* A link's other fields mean nothing. */
	sg_dma_len(&sg[1]) = 0x1000;

	/* With an offset, the core walks the list. */
	mr->page_size = 4096;
	for (int pass = 0; pass < 2; pass++) {
		KUNIT_ASSERT_EQ(test, efa_map_mr_sg(mr, sg, 2, pass ? &offset : NULL), 2);
		KUNIT_EXPECT_EQ(test, mr->iova, pages[0]);
		KUNIT_EXPECT_EQ(test, mr->length, 0x4000);
		KUNIT_ASSERT_EQ(test, to_efa_mr(mr)->num_pages, ARRAY_SIZE(pages));
		for (i = 0; i < ARRAY_SIZE(pages); i++)
			KUNIT_EXPECT_EQ(test, le64_to_cpu(to_efa_mr(mr)->pages[i]), pages[i]);
	}

	sg_dma_len(&last) = 0x3000;
	KUNIT_EXPECT_EQ(test, efa_map_mr_sg(mr, sg, 2, NULL), 1);

	/* A gap ends the MR. */
	sg_dma_address(&last) += 8;
	sg_dma_len(&last) = 0x1000;
	KUNIT_EXPECT_EQ(test, efa_map_mr_sg(mr, sg, 2, NULL), 1);
}

static void batch_limit_splits_a_chain(struct kunit *test)
{
	fake->dev.limits.max_batch = 2;
	rig_up(test, EFA_QPT_SRD, 16);

	KUNIT_ASSERT_EQ(test, post(&chain(test, 5)->wr.wr), 0);
	EXPECT_WRITES(test, RING(0), RING(1), SQ_BELL(2), RING(2), RING(3), SQ_BELL(4),
		      RING(4), SQ_BELL(5));
	KUNIT_ASSERT_EQ(test, post(&chain(test, 2)->wr.wr), 0);
	EXPECT_WRITES(test, RING(5), RING(6), SQ_BELL(7));
}

static void least_depth_forbids_a_whole_ring(struct kunit *test)
{
	fake->dev.limits.max_batch = 0;
	rig_up(test, EFA_QPT_SRD, 4);
	KUNIT_ASSERT_EQ(test, post(&chain(test, 4)->wr.wr), 0);
	EXPECT_WRITES(test, RING(0), RING(1), RING(2), SQ_BELL(3), RING(3), SQ_BELL(4));

	fake->dev.limits.min_sq_depth = 0;
	rig_up(test, EFA_QPT_SRD, 4);
	KUNIT_ASSERT_EQ(test, post(&chain(test, 4)->wr.wr), 0);
	EXPECT_WRITES(test, RING(0), RING(1), RING(2), RING(3), SQ_BELL(4));
}

static void failed_chain_announces_its_good_part(struct kunit *test)
{
	struct ib_srd_rdma_wr *wrs = chain(test, 4);
	const struct ib_send_wr *bad;

	rig_up(test, EFA_QPT_SRD, 3);
	wrs[2].wr.wr.num_sge = 3;
	KUNIT_EXPECT_EQ(test, efa_post_send(rig.qp, &wrs[0].wr.wr, &bad), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, bad, &wrs[2].wr.wr);
	EXPECT_WRITES(test, RING(0), RING(1), SQ_BELL(2));

	wrs[2].wr.wr.num_sge = 1;
	KUNIT_EXPECT_EQ(test, efa_post_send(rig.qp, &wrs[2].wr.wr, &bad), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad, &wrs[3].wr.wr);
	EXPECT_WRITES(test, RING(2), SQ_BELL(3));
}

static void send_phase_and_counter_wrap(struct kunit *test)
{
	struct efa_wq *wq = &to_efa_qp(rig.qp)->sq.wq;
	u32 count = -16;
	int i;

	wq->posted = count;
	wq->completed = count;
	for (i = 0; i < 40; i++, count++) {
		fake_forget();
		KUNIT_ASSERT_EQ(test, post_empty_send(i), 0);
		KUNIT_EXPECT_EQ(test, sq_entry(count % 8)[3], count / 8 % 2 ? 0x1d : 0x1c);
		EXPECT_WRITES(test, RING(count % 8), SQ_BELL((count + 1) % 65536));
		complete_request(1, sq_id(count % 8), 0);
		expect_wc(test, i, IB_WC_SUCCESS, IB_WC_SEND);
	}
}

static void receive_descriptors_straddle_the_wrap(struct kunit *test)
{
	static const u8 descs[4][16] = {
		{ 8, 7, 6, 5, 4, 3, 2, 1, 0, 0, 0x23, 0x01, 0xef, 0xcd, 0xab, 0xc0 },
		{ 8, 7, 6, 5, 4, 3, 2, 1, 1, 0, 0x23, 0x01, 0xef, 0xcd, 0xab, 0x40 },
		{ 0x18, 0x17, 0x16, 0x15, 0x14, 0x13, 0x12, 0x11,
		  0, 0, 0x56, 0x04, 0x54, 0x76, 0x98, 0x00 },
		{ 0x28, 0x27, 0x26, 0x25, 0x24, 0x23, 0x22, 0x21,
		  0, 0, 0xff, 0xff, 0x01, 0x00, 0x00, 0x80 },
	};
	struct ib_recv_wr second = { .sg_list = sges, .num_sge = 3 };
	struct ib_recv_wr first = { .next = &second, .sg_list = sges, .num_sge = 1 };
	struct efa_rq *rq = &to_efa_qp(rig.qp)->rq;
	const struct ib_recv_wr *bad;

	rq->produced = 0xfffe;
	KUNIT_ASSERT_EQ(test, efa_post_recv(rig.qp, &first, &bad), 0);
	KUNIT_EXPECT_MEMEQ(test, (u8 *)rq->ring + 30 * 16, (u8 *)descs, 32);
	KUNIT_EXPECT_MEMEQ(test, (u8 *)rq->ring, (u8 *)descs + 32, 32);
	EXPECT_WRITES(test, RQ_BELL(2));
}

static void invalid_receives_are_refused(struct kunit *test)
{
	struct ib_sge bad_key = { .length = 1, .lkey = 0x40000000 };
	struct ib_recv_wr wr = { .sg_list = sges };
	const struct ib_recv_wr *bad;
	int i;

	KUNIT_EXPECT_EQ(test, efa_post_recv(rig.qp, &wr, &bad), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, bad, &wr);
	wr.num_sge = 4;
	KUNIT_EXPECT_EQ(test, efa_post_recv(rig.qp, &wr, &bad), -EINVAL);
	wr = (struct ib_recv_wr) { .sg_list = &bad_key, .num_sge = 1 };
	KUNIT_EXPECT_EQ(test, efa_post_recv(rig.qp, &wr, &bad), -EINVAL);
	KUNIT_EXPECT_EQ(test, fake->num_writes, 0);

	for (i = 0; i < 8; i++)
		KUNIT_EXPECT_EQ(test, post_recv(i, 1), 0);
	KUNIT_EXPECT_EQ(test, post_recv(i, 1), -ENOMEM);
}

static struct kunit_case post_cases[] = {
	KUNIT_CASE(plain_send),
	KUNIT_CASE(send_with_two_segments),
	KUNIT_CASE(empty_send_with_immediate),
	KUNIT_CASE(inline_send),
	KUNIT_CASE(ud_carries_only_sends),
	KUNIT_CASE(rdma_read_and_write),
	KUNIT_CASE(register_one_page_inline),
	KUNIT_CASE(register_a_list_at_a_chosen_address),
	KUNIT_CASE(invalidate),
	KUNIT_CASE(invalid_requests_never_reach_the_device),
	KUNIT_CASE(invalid_registrations_never_reach_the_device),
	KUNIT_CASE(mapping_stops_at_the_capacity),
	KUNIT_CASE(whole_pages_map_as_any_list_does),
	KUNIT_CASE(batch_limit_splits_a_chain),
	KUNIT_CASE(least_depth_forbids_a_whole_ring),
	KUNIT_CASE(failed_chain_announces_its_good_part),
	KUNIT_CASE(send_phase_and_counter_wrap),
	KUNIT_CASE(receive_descriptors_straddle_the_wrap),
	KUNIT_CASE(invalid_receives_are_refused),
	{}
};

static struct kunit_suite post_suite = {
	.name = "efa_post",
	.init = rig_init,
	.test_cases = post_cases,
};

kunit_test_suite(post_suite);
