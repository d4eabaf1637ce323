// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Grants, and the operations that use them. */

#include "model.h"

#define LENGTH	SZ_128K
#define PAGES	(LENGTH / PAGE_SIZE)

static void expect_region_holds(struct model *model, struct region *region, const u8 *data)
{
	u8 *flat = kunit_kmalloc(model->test, region->length, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(model->test, flat);
	region_copy_out(region, flat);
	KUNIT_EXPECT_EQ(model->test, memcmp(flat, data, region->length), 0);
}

static void a_grant_is_as_specified(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	static const u8 grant[] = {
		4, 1, 0, 0, 0x01, 0x01, 0, 0, 0, 0, 0, 0, 0xcd, 0xab, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0,
	};

	region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);
	KUNIT_ASSERT_EQ(test, model->last_length, sizeof(struct efa_rc_hdr) + sizeof(grant));
	KUNIT_EXPECT_MEMEQ(test, model->last_packet + sizeof(struct efa_rc_hdr), grant,
			   sizeof(grant));
}

/* As a Linux target posts a reply. */
static void separate_pages_in_many_requests_take_one_operation(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	struct ib_rdma_wr *wrs = kunit_kcalloc(test, PAGES, sizeof(*wrs), GFP_KERNEL);
	struct ib_sge *sges = kunit_kcalloc(test, PAGES, sizeof(*sges), GFP_KERNEL);
	u8 *data = model_buffer(model, LENGTH);
	int i;

	KUNIT_ASSERT_TRUE(test, wrs && sges);
	for (i = 0; i < PAGES; i++) {
		sges[i] = dma_sge(data + (PAGES - 1 - i) * PAGE_SIZE, PAGE_SIZE);
		wrs[i].wr.opcode = IB_WR_RDMA_WRITE;
		wrs[i].wr.sg_list = &sges[i];
		wrs[i].wr.num_sge = 1;
		wrs[i].wr.next = i + 1 < PAGES ? &wrs[i + 1].wr : NULL;
		wrs[i].rkey = region->key;
		wrs[i].remote_addr = region->iova + i * PAGE_SIZE;
	}
	post(&model->a, &wrs->wr);
	model_run(model);

	KUNIT_EXPECT_EQ(test, model->happened[MODEL_TRANSFER], 1);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_RELAYED_BYTES), 0);
	KUNIT_EXPECT_EQ(test, memcmp(region->memory, data, LENGTH), 0);
}

static void a_send_leaves_at_once_and_waits_at_the_receiver(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	u8 *data = model_buffer(model, LENGTH);

	model->held = BIT(MODEL_TRANSFER) | BIT(MODEL_INV);
	post_recv(&model->b, NULL, 0);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, LENGTH, region->key, region->iova);
	post_send_inv(&model->a, region->key);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_RECEIVE], 1);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	/* And then for the adapter to lose the key. */
	model->held = BIT(MODEL_INV);
	model_run(model);
	expect_region_holds(model, region, data);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
}

static void an_answer_completes_after_what_it_answers(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_DONE) | BIT(MODEL_ACK);
	post_recv(&model->a, NULL, 0);
	post_recv(&model->b, NULL, 0);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, model_buffer(model, LENGTH), LENGTH, region->key,
		  region->iova);
	post_send(&model->a, NULL, 0);
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);

	post_send(&model->b, NULL, 0);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.recv_cq));

	/* Unless another needs its place. */
	post_send(&model->b, NULL, 0);
	model_run(model);
	take_wc(model, &model->a.recv_cq, IB_WC_SUCCESS);
	post_recv(&model->a, NULL, 0);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->a.recv_cq));

	/* The answer stands for the adapter's acknowledgment of the SEND. */
	model->held = BIT(MODEL_ACK);
	model_run(model);
	take_wc(model, &model->a.recv_cq, IB_WC_SUCCESS);
}

static void registrations_run_side_by_side(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	int i;

	model->held = BIT(MODEL_REG);
	for (i = 0; i < 3; i++) {
		region_share(&model->a, SZ_32K, IB_ACCESS_REMOTE_READ);
		post_send(&model->a, NULL, 0);
	}
	KUNIT_EXPECT_EQ(test, model->a.free_maps, model->config.maps - 3);
	KUNIT_EXPECT_EQ(test, model->a.free_slots, model->config.slots);
}

static void small_regions_and_read_sinks_get_no_grant(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *source = region_share(&model->b, SZ_32K - 1, IB_ACCESS_REMOTE_READ);
	struct region *sink = region_create(&model->a, PAGES);
	struct ib_sge sge;
	struct ib_rdma_wr read = {
		.wr = { .opcode = IB_WR_RDMA_READ_WITH_INV, .sg_list = &sge, .num_sge = 1 },
		.rkey = source->key,
		.remote_addr = source->iova,
	};

	region_map(sink, 0, LENGTH, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	sge = (struct ib_sge) { sink->iova, source->length, sink->key };
	sink->reg.wr.next = &read.wr;
	post(&model->a, &sink->reg.wr);
	model_run(model);

	KUNIT_EXPECT_EQ(test, model->happened[MODEL_REG], 0);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_GRANTS), 0);
	KUNIT_EXPECT_EQ(test, model->a.conn.state, EFA_RC_CONN_RUNNING);
	KUNIT_EXPECT_FALSE(test, sink->mr->key.valid);
}

static void a_local_invalidation_revokes_before_the_key_returns(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	u8 *data = model_buffer(model, LENGTH);

	model->held = BIT(MODEL_INV);
	post_local_inv(&model->b, region->key);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.send_cq));

	/* The very same key, and no grant. */
	model->b.conn.policy.max_grants = 0;
	post(&model->b, &region->reg.wr);
	post_send(&model->b, NULL, 0);
	post_recv(&model->a, NULL, 0);
	model_run(model);
	take_wc(model, &model->a.recv_cq, IB_WC_SUCCESS);

	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, LENGTH, region->key, region->iova);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_TRANSFER], 0);
	expect_region_holds(model, region, data);
}

static void an_mr_is_granted_while_its_last_grant_is_going(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	model->held = BIT(MODEL_INV);
	post_local_inv(&model->b, region->key);
	post(&model->b, &region->reg.wr);
	post_recv(&model->b, NULL, 0);
	model_run(model);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_GRANTS), 2);

	post_send_inv(&model->a, region->key);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.recv_cq));

	model->held = 0;
	model_run(model);
	take_wc(model, &model->b.recv_cq, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_INV], 2);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_DESTROY], 0);
}

/* The adapter may finish a transfer that it had begun before the invalidation. */
static void a_local_invalidation_waits_for_the_peers_transfer(struct kunit *test)
{
	static const enum ib_wr_opcode opcodes[] = { IB_WR_RDMA_READ, IB_WR_RDMA_WRITE };
	static const u8 revoke[8] = { 5 }, release[8] = { 8 };
	struct model *model = model_create(test, &model_defaults);
	u8 *record = model->last_packet + sizeof(struct efa_rc_hdr);
	int i;

	for (i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct region *region = region_share(&model->b, LENGTH, EFA_RC_REMOTE_ACCESS);

		model->held = BIT(MODEL_DONE) | BIT(MODEL_LAND);
		post_rdma(&model->a, opcodes[i], model_buffer(model, LENGTH), LENGTH, region->key,
			  region->iova);
		model_run(model);
		post_local_inv(&model->b, region->key);
		KUNIT_EXPECT_MEMEQ(test, record, revoke, sizeof(revoke));
		model_run(model);
		KUNIT_EXPECT_EQ(test, model->happened[MODEL_INV], 1);
		KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.send_cq));

		model->held = 0;
		model_run(model);
		KUNIT_EXPECT_MEMEQ(test, record, release, sizeof(release));
		take_wc(model, &model->b.send_cq, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, model->happened[MODEL_DESTROY], 0);
	}
}

static void a_grant_that_is_not_released_is_deregistered(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);

	/* With no receive posted, this holds up the release. */
	post_send(&model->a, NULL, 0);
	post_local_inv(&model->b, region->key);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, cq_is_empty(&model->b.send_cq));

	model_wait(&model->b, 1);
	KUNIT_EXPECT_EQ(test, model->happened[MODEL_DESTROY], 1);
	take_wc(model, &model->b.send_cq, IB_WC_SUCCESS);

	post_recv(&model->b, NULL, 0);
	KUNIT_EXPECT_EQ(test, model->b.conn.state, EFA_RC_CONN_RUNNING);
	KUNIT_EXPECT_TRUE(test, bitmap_empty(model->b.conn.grants.taken, EFA_RC_GRANT_SLOTS));
}

static void a_refused_operation_is_relayed(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *to = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_WRITE);
	struct region *from = region_share(&model->b, LENGTH, IB_ACCESS_REMOTE_READ);
	u8 *data = model_buffer(model, LENGTH), *sink = model_buffer(model, LENGTH);

	model->config.refuse_percent = 100;
	post_recv(&model->b, NULL, 0);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, data, LENGTH, to->key, to->iova);
	post_rdma(&model->a, IB_WR_RDMA_READ, sink, LENGTH, from->key, from->iova);
	post_send(&model->a, NULL, 0);
	while (cq_is_empty(&model->b.recv_cq))
		KUNIT_ASSERT_TRUE(test, model_step(model));
	expect_region_holds(model, to, data);

	model_run(model);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_STALE_GRANTS), 2);
	KUNIT_EXPECT_NULL(test, memchr_inv(sink, MODEL_POISON, LENGTH));
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
	take_wc(model, &model->a.send_cq, IB_WC_SUCCESS);
}

static void grants_that_end_together_after_a_use_are_not_unused(struct kunit *test)
{
	struct model_config config = model_defaults;
	struct region *regions[40];
	struct model *model;
	int i;

	config.maps = 4 * ARRAY_SIZE(regions);
	model = model_create(test, &config);
	for (i = 0; i < ARRAY_SIZE(regions); i++)
		regions[i] = region_share(&model->b, SZ_32K, IB_ACCESS_REMOTE_WRITE);
	post_rdma(&model->a, IB_WR_RDMA_WRITE, model_buffer(model, SZ_32K), SZ_32K, regions[0]->key,
		  regions[0]->iova);
	for (i = 0; i < ARRAY_SIZE(regions); i++) {
		post_recv(&model->b, NULL, 0);
		post_send_inv(&model->a, regions[i]->key);
		model_run(model);
	}

	region_share(&model->b, SZ_32K, IB_ACCESS_REMOTE_WRITE);
	KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_GRANTS), ARRAY_SIZE(regions) + 1);
}

static void unused_grants_become_rare_until_one_is_used(struct kunit *test)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->b, SZ_32K / PAGE_SIZE);
	u8 *data = model_buffer(model, SZ_32K);
	int i;

	for (i = 0; i < 128; i++) {
		region_map(region, 0, SZ_32K, IB_ACCESS_REMOTE_WRITE);
		post(&model->b, &region->reg.wr);
		model_run(model);
		if (i >= 96) {
			post_rdma(&model->a, IB_WR_RDMA_WRITE, data, SZ_32K, region->key,
				  region->iova);
			post_send(&model->a, NULL, 0);
			post_recv(&model->b, NULL, 0);
			model_run(model);
		}
		post_local_inv(&model->b, region->key);
		model_run(model);
		if (i == 95)
			KUNIT_EXPECT_EQ(test, model_stat(model, EFA_RC_STAT_GRANTS), 32 + 64 / 16);
	}
	KUNIT_EXPECT_GE(test, model->happened[MODEL_TRANSFER], 16);
}

static u64 grants_after_a_move(struct kunit *test, bool still_valid)
{
	struct model *model = model_create(test, &model_defaults);
	struct region *region = region_create(&model->b, LENGTH / PAGE_SIZE);
	LIST_HEAD(other_connection);

	scoped_guard(spinlock_irq, &region->mr->key.region->lock) {
		efa_rc_key_register(&region->mr->key, region->key, 0, 0, MODEL_HOST,
				    &other_connection);
		region->mr->key.valid = still_valid;
	}
	post_local_inv(&model->b, region->key);

	region_map(region, 0, LENGTH, IB_ACCESS_REMOTE_WRITE);
	post(&model->b, &region->reg.wr);
	model_run(model);
	KUNIT_EXPECT_TRUE(test, region->mr->key.valid);
	return model_stat(model, EFA_RC_STAT_GRANTS);
}

static void an_mr_that_moves_while_valid_gets_no_grant(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, grants_after_a_move(test, true), 0);
}

static void an_mr_that_moves_between_uses_gets_a_grant(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, grants_after_a_move(test, false), 1);
}

static struct kunit_case direct_cases[] = {
	KUNIT_CASE(a_grant_is_as_specified),
	KUNIT_CASE(separate_pages_in_many_requests_take_one_operation),
	KUNIT_CASE(a_send_leaves_at_once_and_waits_at_the_receiver),
	KUNIT_CASE(an_answer_completes_after_what_it_answers),
	KUNIT_CASE(registrations_run_side_by_side),
	KUNIT_CASE(small_regions_and_read_sinks_get_no_grant),
	KUNIT_CASE(a_local_invalidation_revokes_before_the_key_returns),
	KUNIT_CASE(an_mr_is_granted_while_its_last_grant_is_going),
	KUNIT_CASE(a_local_invalidation_waits_for_the_peers_transfer),
	KUNIT_CASE(a_grant_that_is_not_released_is_deregistered),
	KUNIT_CASE(a_refused_operation_is_relayed),
	KUNIT_CASE(grants_that_end_together_after_a_use_are_not_unused),
	KUNIT_CASE(unused_grants_become_rare_until_one_is_used),
	KUNIT_CASE(an_mr_that_moves_while_valid_gets_no_grant),
	KUNIT_CASE(an_mr_that_moves_between_uses_gets_a_grant),
	{}
};

static struct kunit_suite direct_suite = { .name = "efa_rc_direct", .test_cases = direct_cases };
kunit_test_suite(direct_suite);
