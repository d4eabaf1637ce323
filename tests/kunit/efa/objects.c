// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Verbs objects on the fake adapter, and its side of their rings. The adapter
 * is not registered, so these stand in for ib_core.
 */
#include <kunit/resource.h>

#include "fake.h"

struct rig rig;

static void *object_alloc(struct kunit *test, size_t size)
{
	void *object = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	return object;
}

static void *object_keep(struct kunit *test, void *object, int err, kunit_resource_free_t destroy)
{
	if (err)
		return ERR_PTR(err);

	KUNIT_ASSERT_NOT_NULL(test, kunit_alloc_resource(test, NULL, destroy, GFP_KERNEL, object));
	return object;
}

static bool is_object(struct kunit *test, struct kunit_resource *res, void *object)
{
	return res->data == object;
}

void drop(struct kunit *test, void *object)
{
	KUNIT_ASSERT_EQ(test, kunit_destroy_resource(test, is_object, object), 0);
}

static void destroy_pd(struct kunit_resource *res)
{
	efa_dealloc_pd(res->data, NULL);
}

struct ib_pd *make_pd(struct kunit *test)
{
	struct ib_pd *pd = object_alloc(test, sizeof(struct efa_pd));

	pd->device = &fake->verbs.ibdev;
	return object_keep(test, pd, efa_alloc_pd(pd, NULL), destroy_pd);
}

static void destroy_ah(struct kunit_resource *res)
{
	efa_destroy_ah(res->data, RDMA_DESTROY_AH_SLEEPABLE);
}

struct ib_ah *make_ah(struct kunit *test, struct ib_pd *pd, u8 gid_tail)
{
	struct rdma_ah_attr attr = { .grh.dgid.raw = { 0xfe, 0x80, [15] = gid_tail } };
	struct rdma_ah_init_attr init = { .ah_attr = &attr, .flags = RDMA_CREATE_AH_SLEEPABLE };
	struct ib_ah *ah = object_alloc(test, sizeof(struct efa_ah));

	ah->device = pd->device;
	ah->pd = pd;
	return object_keep(test, ah, efa_create_ah(ah, &init, NULL), destroy_ah);
}

static void destroy_cq(struct kunit_resource *res)
{
	efa_destroy_cq(res->data, NULL);
}

static void count_event(struct ib_cq *cq, void *context)
{
	rig.events++;
}

struct ib_cq *make_cq(struct kunit *test, int depth)
{
	struct ib_cq *cq = object_alloc(test, sizeof(struct efa_cq));
	struct ib_cq_init_attr attr = { .cqe = depth };

	cq->device = &fake->verbs.ibdev;
	cq->comp_handler = count_event;
	return object_keep(test, cq, efa_create_cq(cq, &attr), destroy_cq);
}

static void destroy_qp(struct kunit_resource *res)
{
	efa_destroy_qp(res->data, NULL);
}

/* In the rig's PD, with the rig's CQs. */
struct ib_qp *make_qp(struct kunit *test, enum ib_qp_type type, struct ib_qp_cap cap)
{
	struct ib_qp *qp = object_alloc(test, sizeof(struct efa_qp));
	struct ib_qp_init_attr attr = {
		.qp_type = type,
		.send_cq = rig.cq,
		.recv_cq = rig.recv_cq ?: rig.cq,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = cap,
	};

	qp->device = &fake->verbs.ibdev;
	qp->pd = rig.pd;
	qp->qp_type = type;
	return object_keep(test, qp, efa_create_qp(qp, &attr, NULL), destroy_qp);
}

static void destroy_mr(struct kunit_resource *res)
{
	efa_dereg_mr(res->data, NULL);
}

struct ib_mr *make_mr(struct kunit *test, u32 max_pages)
{
	struct ib_mr *mr = max_pages ? efa_alloc_mr(rig.pd, IB_MR_TYPE_MEM_REG, max_pages) :
				       efa_get_dma_mr(rig.pd, IB_ACCESS_LOCAL_WRITE);

	if (IS_ERR(mr))
		return mr;
	mr->device = rig.pd->device;
	mr->pd = rig.pd;
	return object_keep(test, mr, 0, destroy_mr);
}

void start_qp(struct kunit *test, struct ib_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = 1 };

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, qp);
	KUNIT_ASSERT_EQ(test, efa_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT | IB_QP_QKEY |
					    IB_QP_PKEY_INDEX, NULL), 0);
	attr.qp_state = IB_QPS_RTR;
	KUNIT_ASSERT_EQ(test, efa_modify_qp(qp, &attr, IB_QP_STATE, NULL), 0);
	attr.qp_state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(test, efa_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN, NULL), 0);
	fake_forget();
}

/* Give the rig a new QP, ready to send, with @depth requests each way. */
void rig_up(struct kunit *test, enum ib_qp_type type, u32 depth)
{
	struct ib_qp_cap cap = {
		.max_send_wr = depth,
		.max_recv_wr = depth,
		.max_send_sge = 2,
		.max_recv_sge = 3,
		.max_inline_data = 32,
	};

	if (rig.qp)
		drop(test, rig.qp);
	rig.qp = make_qp(test, type, cap);
	start_qp(test, rig.qp);
}

/* A PD, an AH, a CQ of 64 entries and an SRD QP of depth 8. */
int rig_init(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, fake_init_device(test), 0);
	rig.pd = make_pd(test);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.pd);
	rig.ah = make_ah(test, rig.pd, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.ah);
	rig.cq = make_cq(test, 64);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.cq);
	rig_up(test, EFA_QPT_SRD, 8);
	return 0;
}

int map_pages(struct ib_mr *mr, u64 addr, u32 length)
{
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = addr;
	sg_dma_len(&sg) = length;
	mr->page_size = 4096;
	return efa_map_mr_sg(mr, &sg, 1, NULL);
}

int post_empty_send(u64 wr_id)
{
	struct ib_srd_wr wr = { .wr = { .wr_id = wr_id, .opcode = IB_WR_SEND }, .ah = rig.ah };
	const struct ib_send_wr *bad;

	return efa_post_send(rig.qp, &wr.wr, &bad);
}

int post_recv(u64 wr_id, u32 length)
{
	struct ib_sge sge = { .length = length };
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };
	const struct ib_recv_wr *bad;

	return efa_post_recv(rig.qp, &wr, &bad);
}

const u8 *sq_entry(u32 slot)
{
	return fake->bars[2] + FAKE_SEND_RING + slot * 64;
}

u16 sq_id(u32 slot)
{
	return get_unaligned_le16(sq_entry(slot));
}

u16 rq_id(u32 slot)
{
	return get_unaligned_le16((u8 *)to_efa_qp(rig.qp)->rq.ring + slot * 16 + 8);
}

/* Append an entry to a sub-CQ of the rig, with the phase of its lap. */
void write_cqe(int sub_cq, const u8 entry[32])
{
	u32 depth = rig.cq->cqe, index = rig.cq_tail[sub_cq]++;
	u8 *to = to_efa_cq(rig.cq)->buffer + (sub_cq * depth + index % depth) * 32;

	memcpy(to, entry, 3);
	memcpy(to + 4, entry + 4, 28);
	/* The phase becomes visible last. */
	smp_store_release(&to[3], entry[3] | (index / depth % 2 ? 0 : 1));
}

/* @queue is 1 for send, 2 for receive. */
void complete_request(int queue, u16 id, u8 status)
{
	const u8 entry[32] = { id, id >> 8, status, queue << 1, 0x21, 0x43 };

	write_cqe(queue - 1, entry);
}

/* Write the @index-th entry that the EQ has ever had. It has room for four. */
void write_eqe(u32 index, u16 cqn)
{
	u8 *entry = fake->dev.eqs[0].ring.entries + index % 4 * 16;

	put_unaligned_le16(cqn, entry + 8);
	entry[0] = index / 4 % 2 ? 0 : 1;
}

void expect_wc(struct kunit *test, u64 wr_id, enum ib_wc_status status, enum ib_wc_opcode opcode)
{
	struct ib_wc wc;

	KUNIT_ASSERT_EQ_MSG(test, efa_poll_cq(rig.cq, 1, &wc), 1, "request %llu", wr_id);
	KUNIT_EXPECT_EQ(test, wc.wr_id, wr_id);
	KUNIT_EXPECT_EQ(test, wc.status, status);
	KUNIT_EXPECT_EQ(test, wc.opcode, opcode);
	KUNIT_EXPECT_PTR_EQ(test, wc.qp, rig.qp);
}

void expect_no_wc(struct kunit *test)
{
	struct ib_wc wc;

	KUNIT_EXPECT_EQ(test, efa_poll_cq(rig.cq, 1, &wc), 0);
}
