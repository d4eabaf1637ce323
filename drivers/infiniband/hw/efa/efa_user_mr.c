// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Regions of an application's memory, or of a dmabuf. Both stay pinned. */
#include <linux/log2.h>
#include <linux/slab.h>

#include "efa_user.h"

#define UVERBS_MODULE_NAME efa_ib
#include <rdma/uverbs_named_ioctl.h>

/* The page sizes that REG_MR can express. Pinning yields nothing below a CPU page. */
#define EFA_USER_PAGE_SIZES	GENMASK_ULL(FIELD_MAX(EFA_MR_MODE_PAGE_SHIFT), PAGE_SHIFT)

/* Counting a region's pages rounds its end up to one of those, which must not wrap. */
#define EFA_USER_IOVA_END	GENMASK_ULL(63, FIELD_MAX(EFA_MR_MODE_PAGE_SHIFT))

static int efa_user_mr_check(struct efa_dev *dev, u64 length, u64 iova, int access)
{
	if (access & ~(efa_supported_access(&dev->limits) | IB_ACCESS_OPTIONAL))
		return -EOPNOTSUPP;

	if (!length || iova > EFA_USER_IOVA_END || length > EFA_USER_IOVA_END - iova)
		return -EINVAL;
	return 0;
}

static int efa_user_mr_register(struct efa_mr *mr, struct ib_pd *ibpd, u64 iova, int access)
{
	struct efa_dev *dev = to_efa_dev(ibpd->device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_REG_MR };
	struct efa_page_list list = {};
	unsigned long page_size;
	int err;

	page_size = ib_umem_find_best_pgsz(mr->umem, dev->limits.page_sizes & EFA_USER_PAGE_SIZES,
					   iova);
	if (!page_size)
		return -EOPNOTSUPP;

	cmd.reg_mr.pdn = cpu_to_le16(to_efa_pd(ibpd)->pdn);
	cmd.reg_mr.iova = cpu_to_le64(iova);
	cmd.reg_mr.length = cpu_to_le64(mr->umem->length);
	cmd.reg_mr.mode = FIELD_PREP(EFA_MR_MODE_PAGE_SHIFT, ilog2(page_size));
	/* Only a hint, and a device that does not announce the bit might refuse it. */
	if ((access & IB_ACCESS_RELAXED_ORDERING) && (dev->limits.caps & EFA_CAP_RELAXED_ORDERING))
		cmd.reg_mr.mode |= EFA_MR_MODE_RELAXED_ORDERING;
	cmd.reg_mr.access = access & ~IB_ACCESS_OPTIONAL;

	err = efa_page_list_build(dev, &list, mr->umem, page_size, &cmd) ?:
	      efa_mr_create(ibpd, mr, &cmd);
	efa_page_list_free(dev, &list);

	mr->ibmr.length = mr->umem->length;
	mr->ibmr.page_size = page_size;
	return err;
}

/* Takes over @umem, even on failure. */
static struct ib_mr *efa_user_mr_create(struct ib_pd *ibpd, struct ib_umem *umem, u64 iova,
					int access)
{
	struct efa_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err = -ENOMEM;

	if (mr) {
		mr->umem = umem;
		err = efa_user_mr_register(mr, ibpd, iova, access);
	}
	if (err) {
		kfree(mr);
		ib_umem_release(umem);
		return ERR_PTR(err);
	}
	return &mr->ibmr;
}

struct ib_mr *efa_user_mr_pin(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_udata *udata)
{
	struct ib_umem *umem;
	int err;

	err = efa_udata_read_none(udata) ?:
	      efa_user_mr_check(to_efa_dev(ibpd->device), length, iova, access);
	if (err)
		return ERR_PTR(err);

	umem = ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	return efa_user_mr_create(ibpd, umem, iova, access);
}

struct ib_mr *efa_user_mr_import(struct ib_pd *ibpd, int fd, u64 offset, u64 length, u64 iova,
				 int access)
{
	struct ib_umem_dmabuf *dmabuf;
	int err;

	err = efa_user_mr_check(to_efa_dev(ibpd->device), length, iova, access);
	if (err)
		return ERR_PTR(err);

	dmabuf = ib_umem_dmabuf_get_pinned(ibpd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);
	return efa_user_mr_create(ibpd, &dmabuf->umem, iova, access);
}

/* An application reuses the memory when it hears of success, so it hears the truth. */
int efa_user_mr_destroy(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibmr->device);
	struct efa_mr *mr = to_efa_mr(ibmr);
	struct efa_destroy_req req = efa_mr_destroy_req(mr);
	int err;

	if (efa_destroy_may_fail(ibmr->uobject, udata)) {
		err = efa_try_destroy(dev, mr->user, &req.cmd, dev->busy_wait_ms);
		if (err)
			return err;
		ib_umem_release(mr->umem);
	} else {
		efa_user_memory_hand_over(&req, NULL, mr->umem);
		efa_destroy_object(dev, &req);
	}
	kfree(mr);
	return 0;
}

static_assert(BIT(EFA_PATH_RECV) == EFA_QUERY_MR_VALIDITY_RECV_IC_ID);
static_assert(BIT(EFA_PATH_RDMA_READ) == EFA_QUERY_MR_VALIDITY_RDMA_READ_IC_ID);
static_assert(BIT(EFA_PATH_RDMA_RECV) == EFA_QUERY_MR_VALIDITY_RDMA_RECV_IC_ID);

static int efa_put_u16(struct uverbs_attr_bundle *attrs, u16 attr_id, u16 value)
{
	return uverbs_copy_to(attrs, attr_id, &value, sizeof(value));
}

static int UVERBS_HANDLER(EFA_IB_METHOD_MR_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct efa_mr *mr = to_efa_mr(uverbs_attr_get_obj(attrs, EFA_IB_ATTR_QUERY_MR_HANDLE));
	const u8 *id = mr->interconnects.id;

	return efa_put_u16(attrs, EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY,
			   mr->interconnects.valid) ?:
	       efa_put_u16(attrs, EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID, id[EFA_PATH_RECV]) ?:
	       efa_put_u16(attrs, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID,
			   id[EFA_PATH_RDMA_READ]) ?:
	       efa_put_u16(attrs, EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID,
			   id[EFA_PATH_RDMA_RECV]);
}

#define EFA_QUERY_MR_RESULT(id)	UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(u16), UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(EFA_IB_METHOD_MR_QUERY,
			    UVERBS_ATTR_IDR(EFA_IB_ATTR_QUERY_MR_HANDLE, UVERBS_OBJECT_MR,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    EFA_QUERY_MR_RESULT(EFA_IB_ATTR_QUERY_MR_RESP_IC_ID_VALIDITY),
			    EFA_QUERY_MR_RESULT(EFA_IB_ATTR_QUERY_MR_RESP_RECV_IC_ID),
			    EFA_QUERY_MR_RESULT(EFA_IB_ATTR_QUERY_MR_RESP_RDMA_READ_IC_ID),
			    EFA_QUERY_MR_RESULT(EFA_IB_ATTR_QUERY_MR_RESP_RDMA_RECV_IC_ID));

ADD_UVERBS_METHODS(efa_mr_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(EFA_IB_METHOD_MR_QUERY));

const struct uapi_definition efa_user_mr_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &efa_mr_methods),
	{}
};
