// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a consumer does, in one line each. Requests are signalled. */

#include <linux/slab.h>

#include "model.h"

/* Far from any offset, as NFS's are. */
#define REGION_IOVA	0xabcd00000000ULL

static u8 *region_page(const struct region *region, u32 index)
{
	return region->memory + (region->pages - 1 - index) * PAGE_SIZE;
}

struct region *region_create(struct model_end *end, u32 pages)
{
	struct region *region = kzalloc(sizeof(*region), GFP_KERNEL);
	struct kunit *test = end->model->test;

	KUNIT_ASSERT_NOT_NULL(test, region);
	region->pages = pages;
	region->memory = alloc_pages_exact(pages * PAGE_SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, region->memory);
	memset(region->memory, MODEL_POISON, pages * PAGE_SIZE);

	region->mr = efa_rc_mr_create(&end->conn.domain, pages);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, region->mr);
	region->key = region->mr->ibmr.rkey;
	list_add(&region->node, &end->model->regions);
	return region;
}

void region_destroy(struct region *region)
{
	efa_rc_key_retire(&region->mr->key);
	efa_rc_mr_free(region->mr);
	free_pages_exact(region->memory, region->pages * PAGE_SIZE);
	list_del(&region->node);
	kfree(region);
}

/* Stage the pages under the next key, and make @region->reg ready to post. */
void region_map(struct region *region, u32 offset, u32 length, int access)
{
	u32 i, count = DIV_ROUND_UP(offset + length, PAGE_SIZE);
	struct scatterlist *sg = kcalloc(count, sizeof(*sg), GFP_KERNEL | __GFP_NOFAIL);
	struct ib_mr *ibmr = &region->mr->ibmr;

	sg_init_table(sg, count);
	for (i = 0; i < count; i++) {
		u32 start = i ? 0 : offset;

		sg_dma_address(&sg[i]) = (uintptr_t)region_page(region, i) + start;
		sg_dma_len(&sg[i]) = min_t(u32, PAGE_SIZE, offset + length - i * PAGE_SIZE) - start;
	}
	ibmr->page_size = PAGE_SIZE;
	WARN_ON(efa_rc_mr_stage(region->mr, sg, count, NULL) != count);
	kfree(sg);

	ibmr->iova += REGION_IOVA;
	region->key = ib_inc_rkey(region->key);
	region->iova = ibmr->iova;
	region->offset = offset;
	region->length = length;
	region->reg = (struct ib_reg_wr) {
		.wr.opcode = IB_WR_REG_MR, .mr = ibmr, .key = region->key, .access = access,
	};
}

/* Return: a poisoned region that is registered, and granted if it is going to be. */
struct region *region_share(struct model_end *end, u32 length, int access)
{
	struct region *region = region_create(end, DIV_ROUND_UP(length, PAGE_SIZE));

	region_map(region, 0, length, access);
	post(end, &region->reg.wr);
	model_run(end->model);
	memset(end->model->happened, 0, sizeof(end->model->happened));
	return region;
}

static void region_copy(const struct region *region, u8 *to, const u8 *from)
{
	u32 done, part;

	for (done = 0; done < region->length; done += part) {
		u32 at = region->offset + done;
		u8 *mem = region_page(region, at / PAGE_SIZE) + at % PAGE_SIZE;

		part = min_t(u32, region->length - done, PAGE_SIZE - at % PAGE_SIZE);
		memcpy(to ? to + done : mem, to ? mem : from + done, part);
	}
}

void region_copy_out(const struct region *region, u8 *to)
{
	region_copy(region, to, NULL);
}

void region_copy_in(struct region *region, const u8 *from)
{
	region_copy(region, NULL, from);
}

bool region_is_poison(const struct region *region)
{
	return !memchr_inv(region->memory, MODEL_POISON, region->pages * PAGE_SIZE);
}

/* Return: random bytes, page-aligned if @length is a power of two of at least a page. */
void *model_buffer(struct model *model, u32 length)
{
	void *buffer = kunit_kmalloc(model->test, length, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(model->test, buffer);
	prandom_bytes_state(&model->random, buffer, length);
	return buffer;
}

void post(struct model_end *end, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;

	KUNIT_ASSERT_EQ(end->model->test, efa_rc_conn_post_send(&end->conn, wr, &bad, false), 0);
	model_turn(end);
}

void post_send(struct model_end *end, void *data, u32 length)
{
	struct ib_sge sge = dma_sge(data, length);

	post(end, &(struct ib_send_wr) {
		.wr_id = (uintptr_t)data, .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED,
		.sg_list = &sge, .num_sge = 1,
	});
}

static void post_invalidation(struct model_end *end, enum ib_wr_opcode opcode, u32 key)
{
	post(end, &(struct ib_send_wr) {
		.opcode = opcode, .send_flags = IB_SEND_SIGNALED, .ex.invalidate_rkey = key,
	});
}

void post_send_inv(struct model_end *end, u32 key)
{
	post_invalidation(end, IB_WR_SEND_WITH_INV, key);
}

void post_local_inv(struct model_end *end, u32 key)
{
	post_invalidation(end, IB_WR_LOCAL_INV, key);
}

void post_recv(struct model_end *end, void *data, u32 length)
{
	struct ib_sge sge = dma_sge(data, length);
	struct ib_recv_wr wr = { .wr_id = (uintptr_t)data, .sg_list = &sge, .num_sge = 1 };
	const struct ib_recv_wr *bad;

	KUNIT_ASSERT_EQ(end->model->test, efa_rc_queue_post_recv(&end->conn.rq.queue, &wr, &bad),
			0);
	model_turn(end);
}

void post_rdma(struct model_end *end, enum ib_wr_opcode opcode, void *data, u32 length, u32 key,
	       u64 addr)
{
	struct ib_sge sge = dma_sge(data, length);
	struct ib_rdma_wr wr = {
		.wr = {
			.wr_id = (uintptr_t)data, .opcode = opcode, .send_flags = IB_SEND_SIGNALED,
			.sg_list = &sge, .num_sge = 1,
		},
		.rkey = key,
		.remote_addr = addr,
	};

	post(end, &wr.wr);
}

/* The next completion, which must be there and have @status. */
struct ib_wc take_wc(struct model *model, struct efa_rc_cq *cq, enum ib_wc_status status)
{
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(model->test, efa_rc_cq_poll(&cq->ibcq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(model->test, wc.status, status);
	return wc;
}
