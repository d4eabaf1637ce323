// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying the kernel's completion queues. */
#include <linux/dma-mapping.h>
#include <linux/log2.h>
#include <linux/slab.h>

#include "efa_objects.h"

/* The sub-CQs lie back to back, each with the full depth. */
static int efa_cq_alloc_rings(struct efa_cq *cq, u32 depth)
{
	size_t ring_size = depth * sizeof(struct efa_cqe);
	int i;

	cq->num_sub_cqs = cq->dev->limits.num_sub_cqs;
	/* Each poll writes here, and another CPU's CQ is not to share the cache line. */
	cq->sub_cqs = kzalloc(L1_CACHE_ALIGN(cq->num_sub_cqs * sizeof(*cq->sub_cqs)), GFP_KERNEL);
	if (!cq->sub_cqs)
		return -ENOMEM;

	cq->buffer_size = cq->num_sub_cqs * ring_size;
	cq->buffer = dma_alloc_coherent(&cq->dev->pdev->dev, cq->buffer_size, &cq->buffer_dma,
					GFP_KERNEL | __GFP_NOWARN);
	if (!cq->buffer) {
		kfree(cq->sub_cqs);
		return -ENOMEM;
	}

	cq->turn = cq->sub_cqs;
	cq->recent_key = EFA_NO_KEY;
	for (i = 0; i < cq->num_sub_cqs; i++) {
		cq->sub_cqs[i].entries = cq->buffer + i * ring_size;
		cq->sub_cqs[i].depth = depth;
	}
	return 0;
}

static void efa_cq_free_buffer(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	dma_free_coherent(&dev->pdev->dev, req->size, req->buffer, req->dma);
}

static void efa_cq_destroy_on_device(struct efa_cq *cq)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DESTROY_CQ,
		.release = efa_cq_free_buffer,
		.buffer = cq->buffer,
		.size = cq->buffer_size,
		.dma = cq->buffer_dma,
	};

	req.cmd.number = cpu_to_le16(cq->cqn);
	efa_destroy_object(cq->dev, &req);
	kfree(cq->sub_cqs);
}

/* For the kernel's CQs and for applications'. With no @eq, the CQ raises no events. */
int efa_cq_create_on_device(struct ib_cq *ibcq, const struct efa_eq *eq, u8 format,
			    dma_addr_t addr, u16 uarn, struct efa_resp *resp)
{
	struct efa_dev *dev = to_efa_dev(ibcq->device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_CQ };

	if (eq) {
		cmd.create_cq.mode = EFA_CQ_MODE_EVENTS;
		cmd.create_cq.eqn = cpu_to_le16(eq->eqn);
	}
	cmd.create_cq.format = format;
	cmd.create_cq.depth = cpu_to_le16(ibcq->cqe);
	cmd.create_cq.addr = cpu_to_le64(addr);
	cmd.create_cq.num_sub_cqs = cpu_to_le16(dev->limits.num_sub_cqs);
	cmd.create_cq.uarn = cpu_to_le16(uarn);

	return efa_create_object(dev, ibcq->uobject, &cmd, resp);
}

static bool efa_cqn_is_taken(struct efa_dev *dev, u16 cqn)
{
	struct efa_cq *cq;

	guard(mutex)(&dev->stop_lock);

	list_for_each_entry(cq, &dev->cqs, dev_node)
		if (cq->cqn == cqn)
			return true;
	return false;
}

static int efa_cq_connect_eq(struct efa_cq *cq, const struct efa_resp_create_cq *resp)
{
	int err;

	if (!cq->eq)
		return 0;

	if (!le32_get_bits(resp->flags, EFA_CQ_HAS_DOORBELL)) {
		efa_warn(cq->dev, "device gave CQ %u no doorbell\n", cq->cqn);
		return -EIO;
	}

	cq->doorbell = efa_map_doorbell(cq->dev, le32_to_cpu(resp->doorbell));
	if (IS_ERR(cq->doorbell))
		return PTR_ERR(cq->doorbell);

	err = efa_eq_attach(cq->eq, cq->cqn, &cq->ibcq);
	if (err)
		efa_unmap(cq->dev, cq->doorbell);
	return err;
}

/* On return no event refers to the CQ. */
static void efa_cq_disconnect_eq(struct efa_cq *cq)
{
	if (!cq->eq)
		return;

	efa_eq_detach(cq->eq, cq->cqn);
	irq_work_sync(&cq->soft_event);
	efa_unmap(cq->dev, cq->doorbell);
}

int efa_cq_check_attr(struct efa_dev *dev, const struct ib_cq_init_attr *attr, bool events)
{
	if (attr->flags || (events && !dev->num_eqs))
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > dev->limits.max_cq_depth ||
	    attr->comp_vector >= max(dev->num_kernel_eqs, 1))
		return -EINVAL;
	return 0;
}

/* Only ib_alloc_cq() sets ->wc, and it takes for granted that arming works. */
static bool efa_cq_needs_events(const struct ib_cq *ibcq)
{
	return ibcq->wc && ibcq->poll_ctx != IB_POLL_DIRECT;
}

int efa_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr)
{
	struct efa_dev *dev = to_efa_dev(ibcq->device);
	struct efa_cq *cq = to_efa_cq(ibcq);
	struct efa_resp resp;
	int err;

	err = efa_cq_check_attr(dev, attr, efa_cq_needs_events(ibcq));
	if (err)
		return err;

	ibcq->cqe = roundup_pow_of_two(attr->cqe);
	cq->until_doorbell = ibcq->cqe / 2;
	cq->dev = dev;
	if (dev->num_eqs)
		cq->eq = &dev->eqs[attr->comp_vector];
	spin_lock_init(&cq->lock);
	mutex_init(&cq->attach_lock);
	INIT_LIST_HEAD(&cq->parked);
	hash_init(cq->queues);
	init_irq_work(&cq->soft_event, efa_cq_soft_event);

	err = efa_cq_alloc_rings(cq, ibcq->cqe);
	if (err)
		return err;

	err = efa_cq_create_on_device(ibcq, cq->eq, efa_entry_format(sizeof(struct efa_cqe)),
				      cq->buffer_dma, dev->uarn, &resp);
	if (err)
		goto err_free_rings;
	cq->cqn = le16_to_cpu(resp.create_cq.cqn);

	if (efa_cqn_is_taken(dev, cq->cqn)) {
		err = efa_reject_id(dev, "CQ", cq->cqn);
		goto err_destroy;
	}

	err = efa_cq_connect_eq(cq, &resp.create_cq);
	if (err)
		goto err_destroy;

	err = efa_track(dev, &cq->dev_node, &dev->cqs);
	if (err)
		goto err_disconnect;

	return 0;

err_disconnect:
	efa_cq_disconnect_eq(cq);
err_destroy:
	efa_cq_destroy_on_device(cq);
	return err;

err_free_rings:
	dma_free_coherent(&dev->pdev->dev, cq->buffer_size, cq->buffer, cq->buffer_dma);
	kfree(cq->sub_cqs);
	return err;
}

int efa_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct efa_cq *cq = to_efa_cq(ibcq);

	/* First, because the device gives the number to a new CQ at once. */
	efa_cq_disconnect_eq(cq);
	efa_untrack(cq->dev, &cq->dev_node);
	efa_cq_destroy_on_device(cq);
	return 0;
}
