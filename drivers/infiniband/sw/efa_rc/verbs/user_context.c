// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening a link to applications. */

#include "user.h"

/* In place of an IEEE number, which no one has given us. */
#define EFA_RC_VENDOR_ID	0xffffff

struct efa_rc_ucontext {
	struct ib_ucontext ibucontext;
};

static int efa_rc_alloc_ucontext(struct ib_ucontext *ucontext, struct ib_udata *udata)
{
	return efa_rc_user_read_cmd(NULL, 0, udata);
}

/* A context holds nothing. Without a verb to disassociate it, a link would wait for it. */
static void efa_rc_forget_ucontext(struct ib_ucontext *ucontext)
{
}

/* The rings are the application's own memory. */
static int efa_rc_mmap(struct ib_ucontext *ucontext, struct vm_area_struct *vma)
{
	return -EINVAL;
}

static const struct ib_device_ops efa_rc_user_context_ops = {
	.uverbs_abi_ver = EFA_RC_ABI_VERSION,
	.alloc_ucontext = efa_rc_alloc_ucontext,
	.dealloc_ucontext = efa_rc_forget_ucontext,
	.disassociate_ucontext = efa_rc_forget_ucontext,
	.mmap = efa_rc_mmap,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, efa_rc_ucontext, ibucontext),
};

/* Before the link gets its other operations, as the first of each counts. */
void efa_rc_user_link_init(struct efa_rc_link *link)
{
	struct ib_device *ibdev = &link->ibdev;

	link->for_users = true;
	/* The doorbells. */
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				  BIT_ULL(IB_USER_VERBS_CMD_POST_SRQ_RECV) |
				  BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	ib_set_device_ops(ibdev, &efa_rc_user_context_ops);
	ib_set_device_ops(ibdev, &efa_rc_user_memory_ops);
	ib_set_device_ops(ibdev, &efa_rc_user_gid_ops);
}

void efa_rc_user_query_device(struct ib_device_attr *attr)
{
	attr->vendor_id = EFA_RC_VENDOR_ID;
	attr->device_cap_flags |= IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				  IB_DEVICE_SRQ_RESIZE | IB_DEVICE_SYS_IMAGE_GUID |
				  IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE;
	attr->max_mr_size = EFA_RC_MAX_USER_MR;
	attr->max_mw = EFA_RC_MAX_USER_KEYS;
	attr->max_pkeys = 1;
}
