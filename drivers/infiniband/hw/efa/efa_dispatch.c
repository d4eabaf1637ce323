// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs on objects. Each goes to the kernel's kind of object or to an
 * application's, and a failure to create one is counted.
 */
#include "efa_setup.h"

static int efa_counted(struct ib_device *ibdev, enum efa_counter counter, int err)
{
	if (err)
		efa_count(to_efa_dev(ibdev), counter);
	return err;
}

static struct ib_mr *efa_counted_mr(struct ib_pd *ibpd, enum efa_counter counter, struct ib_mr *mr)
{
	efa_counted(ibpd->device, counter, PTR_ERR_OR_ZERO(mr));
	return mr;
}

static int efa_op_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	return efa_counted(ibcontext->device, EFA_COUNT_ALLOC_UCONTEXT_ERR,
			   efa_context_create(ibcontext, udata));
}

/* Without this verb, a removal would wait for every application to close. */
static void efa_op_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

static int efa_op_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	return efa_counted(ibcontext->device, EFA_COUNT_MMAP_ERR, efa_area_mmap(ibcontext, vma));
}

static int efa_op_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct efa_ibv_alloc_pd_resp resp = {};
	int err;

	err = efa_udata_read_none(udata) ?: efa_alloc_pd(ibpd, udata);
	if (!err) {
		resp.pdn = to_efa_pd(ibpd)->pdn;
		err = efa_udata_write(udata, &resp, sizeof(resp));
		if (err)
			efa_dealloc_pd(ibpd, udata);
	}
	return efa_counted(ibpd->device, EFA_COUNT_ALLOC_PD_ERR, err);
}

static int efa_op_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			    struct ib_udata *udata)
{
	struct efa_ibv_create_ah_resp resp = {};
	int err;

	err = efa_udata_read_none(udata) ?: efa_create_ah(ibah, attr, udata);
	if (!err) {
		resp.efa_address_handle = to_efa_ah(ibah)->ahn;
		err = efa_udata_write(udata, &resp, sizeof(resp));
		if (err)
			efa_destroy_ah(ibah, RDMA_DESTROY_AH_SLEEPABLE);
	}
	return efa_counted(ibah->device, EFA_COUNT_CREATE_AH_ERR, err);
}

static struct ib_mr *efa_op_get_dma_mr(struct ib_pd *ibpd, int access)
{
	return efa_counted_mr(ibpd, EFA_COUNT_GET_DMA_MR_ERR, efa_get_dma_mr(ibpd, access));
}

static struct ib_mr *efa_op_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	return efa_counted_mr(ibpd, EFA_COUNT_ALLOC_MR_ERR, efa_alloc_mr(ibpd, type, max_pages));
}

static struct ib_mr *efa_op_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					int access, EFA_AFTER_DMAH(struct ib_udata *udata))
{
	return efa_counted_mr(ibpd, EFA_COUNT_REG_MR_ERR,
			      efa_user_mr_pin(ibpd, start, length, iova, access, udata));
}

static struct ib_mr *efa_op_reg_dmabuf(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova,
				       int fd, int access,
				       EFA_AFTER_DMAH(struct efa_dmabuf_args *args))
{
	return efa_counted_mr(ibpd, EFA_COUNT_REG_MR_ERR,
			      efa_user_mr_import(ibpd, fd, offset, length, iova, access));
}

static int efa_op_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	return to_efa_mr(ibmr)->umem ? efa_user_mr_destroy(ibmr, udata) : efa_dereg_mr(ibmr, udata);
}

static int efa_op_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			    struct efa_cq_args *args)
{
	return efa_counted(ibcq->device, EFA_COUNT_CREATE_CQ_ERR,
			   ibcq->uobject ? efa_user_cq_create(ibcq, attr, efa_cq_bundle(args)) :
					   efa_create_cq(ibcq, attr));
}

static int efa_op_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	return ibcq->uobject ? efa_user_cq_destroy(ibcq) : efa_destroy_cq(ibcq, udata);
}

static int efa_op_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			    struct ib_udata *udata)
{
	return efa_counted(ibqp->device, EFA_COUNT_CREATE_QP_ERR,
			   ibqp->uobject ? efa_user_qp_create(ibqp, attr, udata) :
					   efa_create_qp(ibqp, attr, udata));
}

static int efa_op_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_udata *udata)
{
	return ibqp->uobject ? efa_user_qp_modify(ibqp, attr, mask, udata) :
			       efa_modify_qp(ibqp, attr, mask, udata);
}

static int efa_op_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init_attr)
{
	return ibqp->uobject ? efa_user_qp_query(ibqp, attr, mask, init_attr) :
			       efa_query_qp(ibqp, attr, mask, init_attr);
}

static int efa_op_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	return ibqp->uobject ? efa_user_qp_destroy(ibqp, udata) : efa_destroy_qp(ibqp, udata);
}

/* The core allocates one size for both kinds. */
static_assert(sizeof(struct efa_user_cq) <= sizeof(struct efa_cq));
static_assert(sizeof(struct efa_user_qp) <= sizeof(struct efa_qp));

/* The fast path is not in uverbs_cmd_mask, so it sees only the kernel's queues. */
const struct ib_device_ops efa_object_ops = {
	.alloc_ucontext = efa_op_alloc_ucontext,
	.dealloc_ucontext = efa_context_destroy,
	.disassociate_ucontext = efa_op_disassociate_ucontext,
	.mmap = efa_op_mmap,
	.mmap_free = efa_area_free,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, efa_context, ibcontext),

	.alloc_pd = efa_op_alloc_pd,
	.dealloc_pd = efa_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, efa_pd, ibpd),

	.create_ah = efa_op_create_ah,
	.create_user_ah = efa_op_create_ah,
	.destroy_ah = efa_destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, efa_ah, ibah),

	.get_dma_mr = efa_op_get_dma_mr,
	.alloc_mr = efa_op_alloc_mr,
	.map_mr_sg = efa_map_mr_sg,
	.reg_user_mr = efa_op_reg_user_mr,
	.reg_user_mr_dmabuf = efa_op_reg_dmabuf,
	.dereg_mr = efa_op_dereg_mr,

	.create_cq = efa_op_create_cq,
	.destroy_cq = efa_op_destroy_cq,
	.poll_cq = efa_poll_cq,
	.req_notify_cq = efa_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, efa_cq, ibcq),

	.create_qp = efa_op_create_qp,
	.modify_qp = efa_op_modify_qp,
	.query_qp = efa_op_query_qp,
	.destroy_qp = efa_op_destroy_qp,
	.post_send = efa_post_send,
	.post_recv = efa_post_recv,
	INIT_RDMA_OBJ_SIZE(ib_qp, efa_qp, ibqp),
};

const struct uapi_definition efa_uapi[] = {
	UAPI_DEF_CHAIN(efa_user_mr_uapi),
	UAPI_DEF_CHAIN(efa_cntr_uapi),
	{}
};

const struct uapi_definition efa_uapi_with_cq_buffers[] = {
	UAPI_DEF_CHAIN(efa_uapi),
	UAPI_DEF_CHAIN(efa_user_cq_uapi),
	{}
};
