// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's share of the adapter's QPs and CQs.
 *
 * A kernel consumer mends a failed queue by destroying it and creating another.
 * An application must not get in between, so the most that the kernel has held
 * stays reserved for it, until it frees a PD.
 */
#include "efa_objects.h"

static u32 efa_share_limit(struct efa_dev *dev, enum efa_share_kind kind)
{
	return kind == EFA_SHARE_QP ? dev->limits.max_qp : dev->limits.max_cq;
}

/* Before creating a queue. Whether the kernel may have it is the device's to say. */
int efa_share_claim(struct efa_dev *dev, enum efa_share_kind kind, bool user)
{
	struct efa_share *share = &dev->shares[kind];
	int err = 0;

	spin_lock(&dev->shares_lock);
	if (!user) {
		share->kernel++;
		share->reserved = max(share->reserved, share->kernel);
	} else if (share->user + share->reserved < efa_share_limit(dev, kind)) {
		share->user++;
	} else {
		err = -ENOMEM;
	}
	spin_unlock(&dev->shares_lock);
	return err;
}

/* After destroying a queue, or failing to create it. */
void efa_share_return(struct efa_dev *dev, enum efa_share_kind kind, bool user)
{
	struct efa_share *share = &dev->shares[kind];

	spin_lock(&dev->shares_lock);
	if (user)
		share->user--;
	else
		share->kernel--;
	spin_unlock(&dev->shares_lock);
}

void efa_shares_trim(struct efa_dev *dev)
{
	struct efa_share *share;

	spin_lock(&dev->shares_lock);
	for (share = dev->shares; share < dev->shares + EFA_NUM_SHARES; share++)
		share->reserved = share->kernel;
	spin_unlock(&dev->shares_lock);
}
