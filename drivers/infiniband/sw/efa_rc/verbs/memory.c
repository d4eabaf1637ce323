// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs for PDs and MRs, which own no hardware. */

#include <linux/slab.h>

#include "../proto/integrity.h"
#include "user.h"

/* A PD is only its address, so there is nothing to make or to free. */
static int efa_rc_keep_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	return 0;
}

static struct ib_mr *efa_rc_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct ib_mr *ibmr;

	/* A peer never gets a key to all of memory. */
	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_OPTIONAL))
		return ERR_PTR(-EOPNOTSUPP);

	ibmr = kzalloc(sizeof(*ibmr), GFP_KERNEL);
	if (!ibmr)
		return ERR_PTR(-ENOMEM);

	ibmr->lkey = EFA_RC_DMA_LKEY;
	return ibmr;
}

/* rdma_cm passes over a device without this verb. A link for applications has its own. */
static struct ib_mr *efa_rc_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					int access, EFA_AFTER_DMAH(struct ib_udata *udata))
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *efa_rc_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct efa_rc_domain domain = { &to_efa_rc_link(ibpd->device)->keys, ibpd };
	struct efa_rc_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);

	guard(efa_rc_noio)();
	mr = efa_rc_mr_create(&domain, max_pages);
	return IS_ERR(mr) ? ERR_CAST(mr) : &mr->ibmr;
}

static int efa_rc_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			    unsigned int *sg_offset)
{
	if (ibmr->type != IB_MR_TYPE_MEM_REG)
		return -EINVAL;
	return efa_rc_mr_stage(to_efa_rc_mr(ibmr), sg, nents, sg_offset);
}

static struct ib_mr *efa_rc_alloc_mr_integrity(struct ib_pd *ibpd, u32 max_pages, u32 max_pieces)
{
	struct efa_rc_domain domain = { &to_efa_rc_link(ibpd->device)->keys, ibpd };
	struct efa_rc_mr *mr;

	if (!(ibpd->device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER))
		return ERR_PTR(-EOPNOTSUPP);

	guard(efa_rc_noio)();
	mr = efa_rc_pi_mr_create(&domain, max_pages, max_pieces);
	return IS_ERR(mr) ? ERR_CAST(mr) : &mr->ibmr;
}

/* The core has checked the MR's type. */
static int efa_rc_map_mr_sg_pi(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			       unsigned int *sg_offset, struct scatterlist *meta, int meta_nents,
			       unsigned int *meta_offset)
{
	return efa_rc_pi_stage(to_efa_rc_mr(ibmr), sg, nents, sg_offset, meta, meta_nents,
			       meta_offset);
}

static int efa_rc_check_mr_status(struct ib_mr *ibmr, u32 check_mask, struct ib_mr_status *status)
{
	if ((check_mask & ~IB_MR_CHECK_SIG_STATUS) || ibmr->type != IB_MR_TYPE_INTEGRITY)
		return -EINVAL;

	status->fail_status = 0;
	if (check_mask)
		efa_rc_pi_take_status(to_efa_rc_mr(ibmr), status);
	return 0;
}

/* The MR may be valid, and in use through any queue pair. Its pages are freed next. */
static int efa_rc_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct efa_rc_mr *mr = to_efa_rc_mr(ibmr);

	if (ibmr->lkey == EFA_RC_DMA_LKEY) {
		kfree(ibmr);
		return 0;
	}
	if (mr->key.kind == EFA_RC_KEY_USER_MR)
		return efa_rc_user_dereg_mr(ibmr);

	efa_rc_key_retire(&mr->key);
	efa_rc_recall(mr->key.region);
	efa_rc_mr_free(mr);
	return 0;
}

const struct ib_device_ops efa_rc_memory_ops = {
	.alloc_pd = efa_rc_keep_pd,
	.dealloc_pd = efa_rc_keep_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, efa_rc_pd, ibpd),

	.get_dma_mr = efa_rc_get_dma_mr,
	.reg_user_mr = efa_rc_reg_user_mr,
	.alloc_mr = efa_rc_alloc_mr,
	.map_mr_sg = efa_rc_map_mr_sg,
	.alloc_mr_integrity = efa_rc_alloc_mr_integrity,
	.map_mr_sg_pi = efa_rc_map_mr_sg_pi,
	.check_mr_status = efa_rc_check_mr_status,
	.dereg_mr = efa_rc_dereg_mr,
};
