// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An application's context, and what it is told about the device. */
#include <linux/bitmap.h>
#include <linux/log2.h>

#include "efa_user.h"

static u32 efa_user_caps(struct efa_dev *dev)
{
	u32 user = EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID | EFA_QUERY_DEVICE_CAPS_CQ_WITH_EXT_MEM;
	u32 caps = dev->limits.caps;

	if (caps & EFA_CAP_RDMA_READ)
		user |= EFA_QUERY_DEVICE_CAPS_RDMA_READ;
	if (caps & EFA_CAP_RNR_RETRY)
		user |= EFA_QUERY_DEVICE_CAPS_RNR_RETRY;
	if (caps & EFA_CAP_ORDERED_128)
		user |= EFA_QUERY_DEVICE_CAPS_DATA_POLLING_128;
	if (caps & EFA_CAP_RDMA_WRITE)
		user |= EFA_QUERY_DEVICE_CAPS_RDMA_WRITE;
	if (caps & EFA_CAP_UNSOLICITED_WRITES)
		user |= EFA_QUERY_DEVICE_CAPS_UNSOLICITED_WRITE_RECV;
	if (caps & EFA_CAP_LONG_IDS)
		user |= EFA_QUERY_DEVICE_CAPS_SQ_64_BIT_REQ_ID;
	if (efa_max_comp_cntr(&dev->limits))
		user |= EFA_QUERY_DEVICE_CAPS_COMP_CNTR;
	if (dev->num_eqs)
		user |= EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS;
	return user;
}

int efa_user_query_device(struct efa_dev *dev, struct ib_udata *udata)
{
	const struct efa_limits *limits = &dev->limits;
	struct efa_ibv_ex_query_device_resp resp = {
		.max_sq_wr = limits->max_sq_depth,
		.max_rq_wr = limits->max_rq_descs,
		.max_sq_sge = limits->max_send_sge,
		.max_rq_sge = limits->max_recv_sge,
		.max_rdma_size = limits->max_rdma_size,
		.device_caps = efa_user_caps(dev),
	};

	return efa_udata_read_none(udata) ?: efa_udata_write(udata, &resp, sizeof(resp));
}

/* Refuse a library that is too old for the device. A newer one may say more. */
static int efa_context_negotiate(const struct efa_limits *limits, struct ib_udata *udata)
{
	struct efa_ibv_alloc_ucontext_resp resp = {
		.cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE |
					EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
		.sub_cqs_per_cq = limits->num_sub_cqs,
		.inline_buf_size = limits->max_inline,
		.inline_buf_size_ex = limits->max_wide_inline ?: limits->max_inline,
		.max_llq_size = limits->max_sq_bytes,
		.max_tx_batch = limits->max_batch,
		.min_sq_wr = limits->min_sq_depth,
	};
	struct efa_ibv_alloc_ucontext_cmd cmd = {};
	int err;

	err = ib_copy_from_udata(&cmd, udata, min(sizeof(cmd), udata->inlen));
	if (err)
		return err;

	if ((limits->max_batch && !(cmd.comp_mask & EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH)) ||
	    (limits->min_sq_depth && !(cmd.comp_mask & EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR)))
		return -EOPNOTSUPP;

	return efa_udata_write(udata, &resp, sizeof(resp));
}

int efa_context_create(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct efa_ibdev *verbs = to_efa_ibdev(ibcontext->device);
	struct efa_context *context = to_efa_context(ibcontext);
	struct efa_dev *dev = verbs->dev;
	int err;

	err = efa_context_negotiate(&dev->limits, udata);
	if (err)
		return err;

	context->num_qp_slots = roundup_pow_of_two(clamp(dev->limits.max_qp, 1, U16_MAX));
	context->qp_slots = bitmap_zalloc(context->num_qp_slots, GFP_KERNEL);
	context->dummy = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	err = context->qp_slots && context->dummy ?
	      efa_alloc_number(dev, true, EFA_CMD_ALLOC_UAR, &context->uarn) : -ENOMEM;
	if (err) {
		if (context->dummy)
			put_page(context->dummy);
		bitmap_free(context->qp_slots);
		return err;
	}

	guard(mutex)(&verbs->contexts_lock);
	list_add(&context->node, &verbs->contexts);
	return 0;
}

void efa_context_destroy(struct ib_ucontext *ibcontext)
{
	struct efa_ibdev *verbs = to_efa_ibdev(ibcontext->device);
	struct efa_context *context = to_efa_context(ibcontext);

	scoped_guard(mutex, &verbs->contexts_lock)
		list_del(&context->node);

	efa_destroy_number(verbs->dev, true, EFA_CMD_FREE_UAR, context->uarn);
	put_page(context->dummy);
	bitmap_free(context->qp_slots);
}

/* Cut every application off from a device that has stopped or is being removed. */
void efa_contexts_revoke(struct efa_ibdev *verbs)
{
	struct efa_context *context;

	guard(mutex)(&verbs->contexts_lock);

	/* Pairs with efa_area_claim(), for an area that this walk misses. */
	smp_mb();
	list_for_each_entry(context, &verbs->contexts, node)
		efa_areas_revoke(context);
}
