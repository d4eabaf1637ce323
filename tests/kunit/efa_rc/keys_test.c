// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keys: what they open, and for how long. */

#include "model.h"

#define LENGTH	SZ_64K

static const struct trespass {
	const char *name;
	enum ib_wr_opcode opcode;
	int access;
	u32 key_change;
	s64 offset;
	bool other_pd;
	bool other_host;
	bool invalidated;
	bool dma_key;
} trespasses[] = {
	{ "write with an old tag", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .key_change = 1 },
	{ "read with an old tag", IB_WR_RDMA_READ, EFA_RC_REMOTE_ACCESS, .key_change = 1 },
	{ "write to no MR", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .key_change = 0x100000 },
	{ "write without the right", IB_WR_RDMA_WRITE,
	  IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ },
	{ "read without the right", IB_WR_RDMA_READ, IB_ACCESS_REMOTE_WRITE },
	{ "write before the start", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .offset = -1 },
	{ "write past the end", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .offset = LENGTH - 63 },
	{ "read past the end", IB_WR_RDMA_READ, EFA_RC_REMOTE_ACCESS, .offset = LENGTH - 63 },
	{ "write 4 GiB on", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .offset = SZ_4G },
	{ "write in another PD", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .other_pd = true },
	{ "write by another host", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .other_host = true },
	{ "read by another host", IB_WR_RDMA_READ, EFA_RC_REMOTE_ACCESS, .other_host = true },
	{ "invalidate another host's", IB_WR_SEND_WITH_INV, EFA_RC_REMOTE_ACCESS,
	  .other_host = true },
	{ "write after invalidation", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .invalidated = true },
	{ "write with the DMA key", IB_WR_RDMA_WRITE, EFA_RC_REMOTE_ACCESS, .dma_key = true },
	{ "read with the DMA key", IB_WR_RDMA_READ, EFA_RC_REMOTE_ACCESS, .dma_key = true },
	{ "invalidate an old tag", IB_WR_SEND_WITH_INV, EFA_RC_REMOTE_ACCESS, .key_change = 1 },
	{ "invalidate a local MR", IB_WR_SEND_WITH_INV, IB_ACCESS_LOCAL_WRITE },
	{ "invalidate twice", IB_WR_SEND_WITH_INV, EFA_RC_REMOTE_ACCESS, .invalidated = true },
};

KUNIT_ARRAY_PARAM_DESC(trespass, trespasses, name);

static void a_trespass_fails_and_touches_nothing(struct kunit *test)
{
	const struct trespass *trespass = test->param_value;
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, trespass->access);
	u32 key = trespass->dma_key ? EFA_RC_DMA_LKEY : region->key ^ trespass->key_change;
	u64 addr = trespass->dma_key ? (uintptr_t)region->memory : region->iova + trespass->offset;
	u8 *data = kunit_kzalloc(test, 64, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, data);
	if (trespass->other_pd)
		region->mr->key.domain.pd = &model->a.pd;
	model->b.conn.domain.host += trespass->other_host;
	if (trespass->invalidated)
		post_local_inv(&model->b, region->key);
	post_recv(&model->b, NULL, 0);

	if (trespass->opcode == IB_WR_SEND_WITH_INV)
		post_send_inv(&model->a, key);
	else
		post_rdma(&model->a, trespass->opcode, data, 64, key, addr);
	post_send(&model->a, NULL, 0);
	model_run(model);

	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_ACCESS);
	take_wc(model, &model->b.recv_cq, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_TRUE(test, region_is_poison(region));
	KUNIT_EXPECT_NULL(test, memchr_inv(data, 0, 64));
}

/* As rdma_rw makes one for a target. Not even the host that is read may write to it. */
static void a_read_sink_has_no_remote_right(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *source = region_share(&model->a, 4096, IB_ACCESS_REMOTE_READ);
	struct region *sink = region_create(&model->b, 1);
	struct ib_sge sge;
	struct ib_rdma_wr read = {
		.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 },
		.rkey = source->key,
		.remote_addr = source->iova,
	};

	region_map(sink, 0, 4096, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	sge = (struct ib_sge) { sink->iova, sink->length, sink->key };
	sink->reg.wr.next = &read.wr;
	post(&model->b, &sink->reg.wr);
	model_run(model);
	KUNIT_ASSERT_EQ(test, model->b.conn.state, EFA_RC_CONN_RUNNING);

	post_rdma(&model->a, IB_WR_RDMA_WRITE, "x", 1, sink->key, sink->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_ACCESS);
	KUNIT_EXPECT_TRUE(test, region_is_poison(sink));
}

static void a_message_longer_than_its_receive_fails(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);

	post_recv(&model->b, model_buffer(model, 10000), 10000);
	post_send(&model->a, model_buffer(model, 10001), 10001);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_LOC_LEN_ERR);
	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_REQUEST);
}

static void a_bad_lkey_fails_in_its_turn(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct ib_sge sge = { .length = 1, .lkey = 0x4200 };

	post_recv(&model->b, NULL, 0);
	post_send(&model->a, NULL, 0);
	post(&model->a, &(struct ib_send_wr) {
		.opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1,
	});
	post_send(&model->a, NULL, 0);
	model_run(model);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_LOC_PROT_ERR);
	take_wc(model, &model->a.send_cq, IB_WC_WR_FLUSH_ERR);
}

static void invalidation_is_lenient_and_registration_is_not(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->a, 1);

	post_local_inv(&model->a, region->key ^ 0x55);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);

	region_map(region, 0, 100, IB_ACCESS_LOCAL_WRITE);
	post(&model->a, &region->reg.wr);
	post(&model->a, &region->reg.wr);
	take_wc(model, &model->a.send_cq, IB_WC_MW_BIND_ERR);
}

/* As iSER does. */
static void mapping_leaves_the_live_registration_alone(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, 8192, IB_ACCESS_REMOTE_WRITE);
	u64 last_byte = region->iova + 8191;
	u32 key = region->key;

	region_map(region, 100, 100, IB_ACCESS_REMOTE_WRITE);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, "x", 1, key, last_byte);
	model_run(model);
	/* The pages lie in reverse. */
	KUNIT_EXPECT_EQ(test, region->memory[PAGE_SIZE - 1], 'x');
}

static void an_iova_is_not_a_kernel_address(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->a, 1);
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = (uintptr_t)region->memory + 24;
	sg_dma_len(&sg) = 8;
	region->mr->ibmr.page_size = PAGE_SIZE;
	KUNIT_ASSERT_EQ(test, efa_rc_mr_stage(region->mr, &sg, 1, NULL), 1);
	KUNIT_EXPECT_EQ(test, region->mr->ibmr.iova, 24);
}

/* As the RTRS server's are. */
static void pages_can_be_larger_than_the_hosts(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->b, 1);
	u8 *data = model_buffer(model, LENGTH), *page = model_buffer(model, LENGTH);
	struct scatterlist sg;

	region_map(region, 0, 1, IB_ACCESS_REMOTE_WRITE);
	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = (uintptr_t)page;
	sg_dma_len(&sg) = LENGTH;
	region->mr->ibmr.page_size = roundup_pow_of_two(LENGTH);
	KUNIT_ASSERT_EQ(test, efa_rc_mr_stage(region->mr, &sg, 1, NULL), 1);
	post(&model->b, &region->reg.wr);
	model_run(model);

	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, LENGTH, region->key, region->mr->ibmr.iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, memcmp(page, data, LENGTH), 0);

	sg_dma_len(&sg) = SZ_2G;
	region = region_create(&model->b, 3);
	region->mr->ibmr.page_size = SZ_1G;
	KUNIT_EXPECT_EQ(test, efa_rc_mr_stage(region->mr, &sg, 1, NULL), -EINVAL);
}

static void a_chained_list_is_staged_up_to_a_gap_or_the_capacity(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct efa_rc_mr *mr = region_create(&model->a, 3)->mr;
	const unsigned long *pages = mr->key.region->staged.pages;
	struct scatterlist sg[2], last;

	sg_init_table(sg, ARRAY_SIZE(sg));
	sg_init_table(&last, 1);
	sg_chain(sg, ARRAY_SIZE(sg), &last);
	sg_dma_address(sg) = 0x50000;
	sg_dma_len(sg) = 0x1000;
	sg_dma_address(&last) = 0x20000;
	sg_dma_len(&last) = 0x2000;
	/* A link's other fields mean nothing. */
	sg_dma_len(&sg[1]) = 0x1000;

	mr->ibmr.page_size = 0x1000;
	KUNIT_ASSERT_EQ(test, efa_rc_mr_stage(mr, sg, 2, NULL), 2);
	KUNIT_EXPECT_EQ(test, mr->ibmr.length, 0x3000);
	KUNIT_EXPECT_EQ(test, pages[0], 0x50000);
	KUNIT_EXPECT_EQ(test, pages[1], 0x20000);
	KUNIT_EXPECT_EQ(test, pages[2], 0x21000);

	sg_dma_len(&last) = 0x3000;
	KUNIT_EXPECT_EQ(test, efa_rc_mr_stage(mr, sg, 2, NULL), 1);

	sg_dma_address(&last) += 8;
	sg_dma_len(&last) = 0x1000;
	KUNIT_EXPECT_EQ(test, efa_rc_mr_stage(mr, sg, 2, NULL), 1);
	KUNIT_EXPECT_EQ(test, mr->ibmr.length, 0x1000);
}

static void invalidation_ends_a_response(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *region;
	struct model *model;

	config.direct = 0;
	config.slots = 2;
	model = model_create(test, &config);
	region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);

	model->held = BIT(MODEL_ACK);
	post_rdma(&model->a, IB_WR_RDMA_READ, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	model_run(model);
	post_local_inv(&model->b, region->key);
	take_wc(model, &model->b.send_cq, IB_WC_SUCCESS);

	model->held = 0;
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->b.conn.end.ours.fault, EFA_RC_FAULT_ACCESS);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.send_cq));
}

static void keys_with_one_shortcut_are_told_apart(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	const struct efa_rc_domain *domain = &model->b.conn.domain;
	struct region *older = region_create(&model->b, 1), *newer;
	u32 key;

	model->b.keys.next_index += EFA_RC_SHORTCUTS - 1;
	newer = region_create(&model->b, 1);
	key = newer->key;
	KUNIT_ASSERT_EQ(test, newer->mr->key.index - older->mr->key.index, EFA_RC_SHORTCUTS);
	KUNIT_EXPECT_PTR_EQ(test, efa_rc_key_find(domain, older->key), &older->mr->key);
	KUNIT_EXPECT_PTR_EQ(test, efa_rc_key_find(domain, key), &newer->mr->key);

	region_destroy(newer);
	KUNIT_EXPECT_NULL(test, efa_rc_key_find(domain, key));
	KUNIT_EXPECT_PTR_EQ(test, efa_rc_key_find(domain, older->key), &older->mr->key);
}

static struct kunit_case keys_cases[] = {
	KUNIT_CASE_PARAM(a_trespass_fails_and_touches_nothing, trespass_gen_params),
	KUNIT_CASE(a_read_sink_has_no_remote_right),
	KUNIT_CASE(a_message_longer_than_its_receive_fails),
	KUNIT_CASE(a_bad_lkey_fails_in_its_turn),
	KUNIT_CASE(invalidation_is_lenient_and_registration_is_not),
	KUNIT_CASE(mapping_leaves_the_live_registration_alone),
	KUNIT_CASE(an_iova_is_not_a_kernel_address),
	KUNIT_CASE(pages_can_be_larger_than_the_hosts),
	KUNIT_CASE(a_chained_list_is_staged_up_to_a_gap_or_the_capacity),
	KUNIT_CASE(invalidation_ends_a_response),
	KUNIT_CASE(keys_with_one_shortcut_are_told_apart),
	{}
};

static struct kunit_suite keys_suite = { .name = "efa_rc_keys", .test_cases = keys_cases };
kunit_test_suite(keys_suite);
