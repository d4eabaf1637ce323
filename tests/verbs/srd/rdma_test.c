// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fast registration, and RDMA through it. */
#include <kunit/resource.h>

#include "loopback.h"

#define MR_PAGES	256
#define MR_PAGE_SIZE	SZ_4K
#define IOVA		0x0000123400000000ULL

static void dereg_mr(void *mr)
{
	ib_dereg_mr(mr);
}

static void require(struct kunit *test, bool feature)
{
	if (!feature)
		kunit_skip(test, "the adapter lacks the feature");
}

static struct ib_mr *alloc_mr(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr;

	require(test, has_fast_reg);
	mr = ib_alloc_mr(lb->pd, IB_MR_TYPE_MEM_REG, MR_PAGES);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mr);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dereg_mr, mr), 0);
	return mr;
}

/* Regions run backwards through a buffer, so that no two pages are adjacent. */
static u32 buffer_offset(u32 mr_offset)
{
	return (MR_PAGES - 1 - mr_offset / MR_PAGE_SIZE) * MR_PAGE_SIZE + mr_offset % MR_PAGE_SIZE;
}

/* Register @length bytes from @start, at IOVA + @start. */
static int post_reg(struct kunit *test, struct end *end, struct ib_mr *mr, u32 start, u32 length,
		    int access)
{
	struct scatterlist *sg = kunit_kcalloc(test, MR_PAGES, sizeof(*sg), GFP_KERNEL);
	struct ib_reg_wr wr = {
		.wr = { .wr_id = 7, .opcode = IB_WR_REG_MR },
		.mr = mr,
		.access = access,
	};
	int count = 0, mapped, err;
	u32 at, part;

	KUNIT_ASSERT_NOT_NULL(test, sg);
	sg_init_table(sg, MR_PAGES);
	for (at = start; at < start + length; at += part, count++) {
		part = min(start + length - at, MR_PAGE_SIZE - at % MR_PAGE_SIZE);
		sg_dma_address(&sg[count]) = end->dma + buffer_offset(at);
		sg_dma_len(&sg[count]) = part;
	}

	local_irq_disable();
	mapped = ib_map_mr_sg(mr, sg, count, NULL, MR_PAGE_SIZE);
	mr->iova = IOVA + start;
	efa_inc_fast_reg_key_gen(mr);
	err = ib_post_send(end->qp, &wr.wr, NULL);
	local_irq_enable();

	KUNIT_ASSERT_EQ(test, mapped, count);
	return err;
}

static void reg(struct kunit *test, struct end *end, struct ib_mr *mr, u32 start, u32 length,
		int access)
{
	KUNIT_ASSERT_EQ(test, post_reg(test, end, mr, start, length, access), 0);
	expect_wc(test, end, 7, IB_WC_REG_MR, IB_WC_SUCCESS);
}

static void post_invalidate(struct kunit *test, struct end *end, struct ib_mr *mr)
{
	struct ib_send_wr wr = {
		.wr_id = 8,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->rkey,
	};

	post_send(test, end, &wr);
}

static void invalidate(struct kunit *test, struct end *end, struct ib_mr *mr)
{
	post_invalidate(test, end, mr);
	expect_wc(test, end, 8, IB_WC_LOCAL_INV, IB_WC_SUCCESS);
}

static int post_rdma(struct loopback *lb, enum ib_wr_opcode opcode, struct ib_sge sge,
		     u32 start, u32 rkey)
{
	struct ib_srd_rdma_wr wr = {
		.wr = request_to_b(lb, opcode, 9, &sge, 1),
		.remote_addr = IOVA + start,
		.rkey = rkey,
	};

	wr.wr.wr.ex.imm_data = cpu_to_be32(0xcafe0001);
	return ib_post_send(lb->a.qp, &wr.wr.wr, NULL);
}

/* Expect @length bytes of b's region, from @start, to equal those at @flat. */
static void expect_region(struct kunit *test, u32 start, u32 length, const u8 *flat)
{
	struct loopback *lb = test->priv;
	u32 at, part;

	for (at = start; at < start + length; at += part) {
		part = min(start + length - at, MR_PAGE_SIZE - at % MR_PAGE_SIZE);
		expect_bytes(test, lb->b.buffer + buffer_offset(at), flat + at - start, part);
	}
}

static void missing_features_are_refused(struct kunit *test)
{
	const int write = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	struct loopback *lb = test->priv;
	struct ib_sge sge = local_sge(&lb->a, 0, 1);

	if (has_fast_reg && has_read && has_write)
		kunit_skip(test, "the adapter has them all");

	if (!has_read)
		KUNIT_EXPECT_EQ(test, post_rdma(lb, IB_WR_RDMA_READ, sge, 0, 0), -EINVAL);
	if (!has_write)
		KUNIT_EXPECT_EQ(test, post_rdma(lb, IB_WR_RDMA_WRITE, sge, 0, 0), -EINVAL);
	if (!has_fast_reg)
		KUNIT_EXPECT_TRUE(test, IS_ERR(ib_alloc_mr(lb->pd, IB_MR_TYPE_MEM_REG, 1)));
	else if (!has_write)
		KUNIT_EXPECT_EQ(test, post_reg(test, &lb->b, alloc_mr(test), 0, 1, write), -EINVAL);
}

static void read_through_every_generation(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr = alloc_mr(test);
	struct ib_wc wc;
	int i;

	require(test, has_read);
	memcpy(lb->b.buffer, lb->a.buffer, BUFFER_SIZE);

	/* From 4 bytes of one page to all 256 pages, mostly unaligned. */
	for (i = 2; i <= 20; i++) {
		u32 length = BIT(i), start = i == 20 ? 0 : i * 111;

		memset(lb->a.buffer, 0, length);
		reg(test, &lb->b, mr, start, length, IB_ACCESS_REMOTE_READ);
		KUNIT_ASSERT_EQ(test, post_rdma(lb, IB_WR_RDMA_READ, local_sge(&lb->a, 0, length),
						start, mr->rkey), 0);
		wc = expect_wc(test, &lb->a, 9, IB_WC_RDMA_READ, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, wc.byte_len, length);
		expect_region(test, start, length, lb->a.buffer);
		invalidate(test, &lb->b, mr);
	}
}

static void write_with_and_without_immediate(struct kunit *test)
{
	const int access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	struct loopback *lb = test->priv;
	struct ib_sge first = local_sge(&lb->a, 0, 5000), rest = local_sge(&lb->a, 5000, 300000);
	struct ib_mr *mr = alloc_mr(test);
	struct ib_wc wc;

	require(test, has_write);

	reg(test, &lb->b, mr, 123, 305000, access);
	KUNIT_ASSERT_EQ(test, post_rdma(lb, IB_WR_RDMA_WRITE, first, 123, mr->rkey), 0);
	expect_wc(test, &lb->a, 9, IB_WC_RDMA_WRITE, IB_WC_SUCCESS);

	post_recv(test, &lb->b, 2, 0, lb->mtu);
	KUNIT_ASSERT_EQ(test, post_rdma(lb, IB_WR_RDMA_WRITE_WITH_IMM, rest, 5123, mr->rkey), 0);
	expect_wc(test, &lb->a, 9, IB_WC_RDMA_WRITE, IB_WC_SUCCESS);
	wc = expect_wc(test, &lb->b, 2, IB_WC_RECV_RDMA_WITH_IMM, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 300000);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_IMM);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wc.ex.imm_data), 0xcafe0001);
	KUNIT_EXPECT_EQ(test, wc.src_qp, lb->a.qp->qp_num);
	expect_region(test, 123, 305000, lb->a.buffer);
}

static void region_serves_as_a_local_buffer(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_sge from = local_sge(&lb->a, 0, lb->mtu), to = { IOVA + 99, lb->mtu };
	struct ib_recv_wr recv = { .wr_id = 2, .sg_list = &to, .num_sge = 1 };
	struct ib_srd_wr wr = request_to_b(lb, IB_WR_SEND, 1, &from, 1);
	struct ib_mr *mr = alloc_mr(test);

	reg(test, &lb->b, mr, 99, lb->mtu, IB_ACCESS_LOCAL_WRITE);
	to.lkey = mr->lkey;
	KUNIT_ASSERT_EQ(test, ib_post_recv(lb->b.qp, &recv, NULL), 0);
	post_send(test, &lb->a, &wr.wr);
	expect_wc(test, &lb->b, 2, IB_WC_RECV, IB_WC_SUCCESS);
	expect_region(test, 99, lb->mtu, lb->a.buffer);
}

static void expect_no_access(struct kunit *test, u32 rkey)
{
	struct loopback *lb = test->priv;
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_rdma(lb, IB_WR_RDMA_READ, local_sge(&lb->a, 0, 64), 0, rkey), 0);
	wc = expect_wc(test, &lb->a, 9, IB_WC_RDMA_READ, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_EQ(test, wc.vendor_err, 7);
}

static void ended_keys_give_no_access(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr = alloc_mr(test);
	u32 rkey;

	require(test, has_read);

	reg(test, &lb->b, mr, 0, SZ_8K, IB_ACCESS_REMOTE_READ);
	rkey = mr->rkey;
	invalidate(test, &lb->b, mr);
	expect_no_access(test, rkey);

	reg(test, &lb->b, mr, 0, SZ_8K, IB_ACCESS_REMOTE_READ);
	expect_no_access(test, rkey);
	rkey = mr->rkey;
	kunit_release_action(test, dereg_mr, mr);
	expect_no_access(test, rkey);
}

static void dereg_and_expect_done(struct kunit *test, struct ib_mr *mr, struct end *end,
				  enum ib_wc_opcode opcode)
{
	struct ib_wc wc;

	kunit_release_action(test, dereg_mr, mr);
	KUNIT_ASSERT_EQ(test, ib_poll_cq(end->cq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.opcode, opcode);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);
}

/* The next MR gets this one's key, and must not get its requests too. */
static void dereg_waits_for_queued_requests(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr = alloc_mr(test);

	KUNIT_ASSERT_EQ(test, post_reg(test, &lb->b, mr, 0, SZ_64K, 0), 0);
	dereg_and_expect_done(test, mr, &lb->b, IB_WC_REG_MR);

	mr = alloc_mr(test);
	reg(test, &lb->b, mr, 0, SZ_64K, 0);
	post_invalidate(test, &lb->a, mr);
	dereg_and_expect_done(test, mr, &lb->a, IB_WC_LOCAL_INV);
}

/* The device may never have seen the generation by which the MR is then freed. */
static void dereg_follows_a_cancelled_registration(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr = alloc_mr(test);

	KUNIT_ASSERT_EQ(test, post_reg(test, &lb->b, mr, 0, SZ_64K, 0), 0);
	close_end(&lb->b);
	kunit_release_action(test, dereg_mr, mr);
	/* A refusal would have stopped the device. */
	alloc_mr(test);
}

static void dereg_fences_a_write_in_flight(struct kunit *test)
{
	struct loopback *lb = test->priv;
	struct ib_mr *mr = alloc_mr(test);

	require(test, has_write);

	reg(test, &lb->b, mr, 0, BUFFER_SIZE, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	KUNIT_ASSERT_EQ(test, post_rdma(lb, IB_WR_RDMA_WRITE, local_sge(&lb->a, 0, BUFFER_SIZE),
					0, mr->rkey), 0);
	kunit_release_action(test, dereg_mr, mr);

	memset(lb->b.buffer, 0, BUFFER_SIZE);
	KUNIT_EXPECT_EQ(test, next_wc(test, &lb->a).opcode, IB_WC_RDMA_WRITE);
	KUNIT_EXPECT_NULL(test, memchr_inv(lb->b.buffer, 0, BUFFER_SIZE));
}

static struct kunit_case rdma_cases[] = {
	KUNIT_CASE(missing_features_are_refused),
	KUNIT_CASE_SLOW(read_through_every_generation),
	KUNIT_CASE(write_with_and_without_immediate),
	KUNIT_CASE(region_serves_as_a_local_buffer),
	KUNIT_CASE(ended_keys_give_no_access),
	KUNIT_CASE(dereg_waits_for_queued_requests),
	KUNIT_CASE(dereg_follows_a_cancelled_registration),
	KUNIT_CASE(dereg_fences_a_write_in_flight),
	{}
};

static struct kunit_suite rdma_suite = {
	.name = "efa_srd_rdma",
	.init = loopback_init,
	.exit = loopback_exit,
	.test_cases = rdma_cases,
};

kunit_test_suite(rdma_suite);
