// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's share of the adapter's objects.
 *
 * A kernel consumer mends a failed queue, MR or AH by destroying it and creating
 * another. An application must not get in between, so the most that the kernel has
 * held stays reserved for it, until it frees a PD. It also needs an AH for each
 * new peer, so while it has a PD it keeps some more of those.
 */
#include "efa_control.h"

#define EFA_SPARE_AH_DIVISOR	8

/* Return: NULL for a command that neither creates nor destroys a shared kind. */
static struct efa_share *efa_share_of(struct efa_dev *dev, enum efa_opcode opcode, u32 *limit)
{
	switch (opcode) {
	case EFA_CMD_CREATE_QP:
	case EFA_CMD_DESTROY_QP:
		*limit = dev->limits.max_qp;
		return &dev->shares[EFA_SHARE_QP];
	case EFA_CMD_CREATE_CQ:
	case EFA_CMD_DESTROY_CQ:
		*limit = dev->limits.max_cq;
		return &dev->shares[EFA_SHARE_CQ];
	case EFA_CMD_REG_MR:
	case EFA_CMD_ALLOC_MR:
	case EFA_CMD_DEREG_MR:
		*limit = dev->limits.max_mr;
		return &dev->shares[EFA_SHARE_MR];
	case EFA_CMD_CREATE_AH:
	case EFA_CMD_DESTROY_AH:
		*limit = dev->limits.max_ah;
		if (dev->shares[EFA_SHARE_PD].kernel)
			*limit -= DIV_ROUND_UP(*limit, EFA_SPARE_AH_DIVISOR);
		return &dev->shares[EFA_SHARE_AH];
	case EFA_CMD_ALLOC_PD:
	case EFA_CMD_FREE_PD:
		*limit = dev->limits.max_pd;
		return &dev->shares[EFA_SHARE_PD];
	default:
		return NULL;
	}
}

/* Whether the kernel may have an object is the device's to say. */
static int efa_share_claim(struct efa_dev *dev, bool user, enum efa_opcode opcode)
{
	struct efa_share *share;
	u32 limit;

	guard(spinlock)(&dev->shares_lock);

	share = efa_share_of(dev, opcode, &limit);
	if (!share)
		return 0;
	if (user && share->user + share->reserved >= limit)
		return -ENOMEM;

	if (user)
		share->user++;
	else if (++share->kernel > share->reserved)
		share->reserved = share->kernel;
	return 0;
}

/* When the device has destroyed an object, or failed to create it. */
void efa_share_return(struct efa_dev *dev, bool user, enum efa_opcode opcode)
{
	struct efa_share *share;
	u32 limit;

	guard(spinlock)(&dev->shares_lock);

	share = efa_share_of(dev, opcode, &limit);
	if (share && user)
		share->user--;
	else if (share)
		share->kernel--;

	if (opcode == EFA_CMD_FREE_PD && !user)
		for (share = dev->shares; share < dev->shares + EFA_NUM_SHARES; share++)
			share->reserved = share->kernel;
}

/* Run a command that creates an object, within its owner's share. */
int efa_create_object(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
		      struct efa_resp *resp)
{
	int err;

	err = efa_share_claim(dev, user, cmd->opcode);
	if (err)
		return err;

	err = efa_admin_exec_for(dev, user, cmd, resp);
	if (err)
		efa_share_return(dev, user, cmd->opcode);
	return err;
}

/* Create an object that is nothing but a number: a PD or a doorbell area. */
int efa_alloc_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 *number)
{
	struct efa_cmd cmd = { .opcode = opcode };
	struct efa_resp resp;
	int err;

	err = efa_create_object(dev, user, &cmd, &resp);
	if (!err)
		*number = le16_to_cpu(resp.number);
	return err;
}
