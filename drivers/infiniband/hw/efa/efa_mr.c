// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's memory regions: a PD's key for all DMA addresses, and fast
 * registration.
 *
 * ib_alloc_mr() gets a key from the device, and a buffer for a page list.
 * ib_map_mr_sg() fills that list, an IB_WR_REG_MR request makes the key valid,
 * and an IB_WR_LOCAL_INV request makes it invalid again. The list is the driver's,
 * but the device may read it for as long as the key is valid. The pages are the
 * consumer's, and the driver holds no reference to them.
 *
 * So a consumer may free the pages as soon as ib_dereg_mr() returns, and by then
 * the device must be unable to reach them. Deregistration first waits for the
 * MR's requests that are still in a send queue. If the device then keeps calling
 * the MR busy, the PD's QPs are moved to the error state, one by one, until the MR
 * goes or no QP is left to reach it through.
 */
#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "efa_objects.h"

#define EFA_MR_POLL_US		200
/* After the first, each QP that is failed for a busy MR gets this part of the usual wait. */
#define EFA_MR_BUSY_DIVISOR	16

/* The caller adds its memory. */
struct efa_destroy_req efa_mr_destroy_req(const struct efa_mr *mr)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DEREG_MR,
		.user = mr->user,
		.needs = { efa_object_id(EFA_CMD_FREE_PD, mr->pdn) },
	};

	req.cmd.lkey = cpu_to_le32(mr->device_lkey);
	return req;
}

/* An id whose validity bit is clear holds anything, so it is left at 0. */
static void efa_parse_interconnects(struct efa_interconnects *interconnects,
				    const struct efa_resp_mr *resp)
{
	int path;

	for (path = 0; path < EFA_NUM_PATHS; path++) {
		if (!(resp->valid_paths & BIT(path)))
			continue;
		interconnects->valid |= BIT(path);
		interconnects->id[path] = resp->interconnect[path];
	}
}

/* Run REG_MR or ALLOC_MR, and keep what it returns. */
int efa_mr_create(struct ib_pd *ibpd, struct efa_mr *mr, const struct efa_cmd *cmd)
{
	struct efa_dev *dev = to_efa_dev(ibpd->device);
	struct efa_resp resp;
	int err;

	mr->pdn = to_efa_pd(ibpd)->pdn;
	mr->user = ibpd->uobject;
	err = efa_create_object(dev, mr->user, cmd, &resp);
	if (err)
		return err;

	mr->device_lkey = le32_to_cpu(resp.mr.lkey);
	if (!FIELD_FIT(EFA_LKEY, mr->device_lkey))
		return efa_reject_id(dev, "MR", mr->device_lkey);

	mr->ibmr.lkey = mr->device_lkey;
	mr->ibmr.rkey = le32_to_cpu(resp.mr.rkey);
	if (cmd->opcode == EFA_CMD_REG_MR)
		efa_parse_interconnects(&mr->interconnects, &resp.mr);
	return 0;
}

struct ib_mr *efa_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct efa_dev *dev = to_efa_dev(ibpd->device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_REG_MR };
	struct efa_mr *mr __free(kfree) = NULL;
	int err;

	/* A remote right would open all of memory to whoever guesses the key. */
	if (access & ~(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_OPTIONAL))
		return ERR_PTR(-EOPNOTSUPP);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	cmd.reg_mr.pdn = cpu_to_le16(to_efa_pd(ibpd)->pdn);
	cmd.reg_mr.length = cpu_to_le64(dev->dma_width < 64 ? BIT_ULL(dev->dma_width) : U64_MAX);
	cmd.reg_mr.mode = EFA_MR_MODE_PHYSICAL;
	if (access & IB_ACCESS_LOCAL_WRITE)
		cmd.reg_mr.access = EFA_ACCESS_LOCAL_WRITE;

	err = efa_mr_create(ibpd, mr, &cmd);
	return err ? ERR_PTR(err) : &no_free_ptr(mr)->ibmr;
}

static size_t efa_fast_list_size(const struct efa_mr *mr)
{
	return mr->max_pages * sizeof(*mr->pages);
}

static int efa_fast_list_alloc(struct efa_dev *dev, struct efa_mr *mr)
{
	/* Not coherent memory, which would take a whole page for each list. */
	mr->pages = kzalloc(efa_fast_list_size(mr), GFP_KERNEL | __GFP_NOWARN);
	if (!mr->pages)
		return -ENOMEM;

	mr->pages_dma = dma_map_single(&dev->pdev->dev, mr->pages, efa_fast_list_size(mr),
				       DMA_TO_DEVICE);
	if (dma_mapping_error(&dev->pdev->dev, mr->pages_dma)) {
		kfree(mr->pages);
		return -ENOMEM;
	}
	return 0;
}

static void efa_fast_list_free(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	dma_unmap_single(&dev->pdev->dev, req->dma, req->size, DMA_TO_DEVICE);
	kfree(req->buffer);
}

static struct efa_destroy_req efa_kernel_mr_destroy_req(const struct efa_mr *mr)
{
	struct efa_destroy_req req = efa_mr_destroy_req(mr);

	if (mr->pages) {
		req.release = efa_fast_list_free;
		req.buffer = mr->pages;
		req.size = efa_fast_list_size(mr);
		req.dma = mr->pages_dma;
	}
	return req;
}

/* No capability announces fast registration. Without it, this is -EOPNOTSUPP. */
struct ib_mr *efa_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct efa_dev *dev = to_efa_dev(ibpd->device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_ALLOC_MR };
	struct efa_mr *mr __free(kfree) = NULL;
	struct efa_destroy_req req;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > dev->limits.max_mr_pages)
		return ERR_PTR(-EINVAL);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->max_pages = max_pages;

	err = efa_fast_list_alloc(dev, mr);
	if (err)
		return ERR_PTR(err);

	cmd.alloc_mr.pdn = cpu_to_le16(to_efa_pd(ibpd)->pdn);
	cmd.alloc_mr.max_pages = cpu_to_le32(max_pages);
	err = efa_mr_create(ibpd, mr, &cmd);
	req = efa_kernel_mr_destroy_req(mr);
	if (err) {
		efa_fast_list_free(dev, &req);
		return ERR_PTR(err);
	}

	/* IB_WR_LOCAL_INV gives an rkey, which we hand to the device as an lkey. */
	if (!efa_same_mr(mr->ibmr.lkey, mr->ibmr.rkey)) {
		efa_warn(dev, "device gave an MR the unequal keys %#x and %#x\n",
			 mr->ibmr.lkey, mr->ibmr.rkey);
		efa_destroy_object(dev, &req);
		return ERR_PTR(-EOPNOTSUPP);
	}
	return &no_free_ptr(mr)->ibmr;
}

static int efa_add_page(struct ib_mr *ibmr, u64 addr)
{
	struct efa_mr *mr = to_efa_mr(ibmr);

	if (mr->num_pages == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->num_pages++] = cpu_to_le64(addr);
	return 0;
}

/*
 * The usual list has only whole pages. ib_sg_to_pages() would make a call for each one,
 * and so would sg_next() in older kernels.
 */
static bool efa_add_whole_pages(struct efa_mr *mr, struct scatterlist *sg, int nents)
{
	/* What is left when each entry has one page. */
	long spare = (long)mr->max_pages - nents;
	u32 page_size = mr->ibmr.page_size;
	__le64 *page = mr->pages;
	u64 all_bits = 0;

	if (nents <= 0 || spare < 0)
		return false;

	for (; nents; nents--, sg++) {
		u64 addr;
		u32 len;

		if (unlikely(sg_is_chain(sg)))
			sg = sg_chain_ptr(sg);
		addr = sg_dma_address(sg);
		all_bits |= addr;
		for (len = sg_dma_len(sg); unlikely(len != page_size); len -= page_size) {
			if (len < page_size || !spare--)
				return false;
			*page++ = cpu_to_le64(addr);
			addr += page_size;
		}
		*page++ = cpu_to_le64(addr);
	}

	if (!IS_ALIGNED(all_bits, page_size))
		return false;

	mr->num_pages = page - mr->pages;
	mr->ibmr.iova = le64_to_cpu(mr->pages[0]);
	mr->ibmr.length = (u64)mr->num_pages * page_size;
	return true;
}

/* Any context. The MR must be invalid, as the device reads a valid one's list. */
int efa_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct efa_dev *dev = to_efa_dev(ibmr->device);
	struct device *dma_dev = &dev->pdev->dev;
	struct efa_mr *mr = to_efa_mr(ibmr);
	int mapped;

	mr->num_pages = 0;
	if (!mr->pages || !is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & dev->limits.page_sizes))
		return -EINVAL;

	dma_sync_single_for_cpu(dma_dev, mr->pages_dma, efa_fast_list_size(mr), DMA_TO_DEVICE);
	if (!offset && efa_add_whole_pages(mr, sg, nents))
		mapped = nents;
	else
		mapped = ib_sg_to_pages(ibmr, sg, nents, offset, efa_add_page);
	dma_sync_single_for_device(dma_dev, mr->pages_dma, efa_fast_list_size(mr), DMA_TO_DEVICE);

	return mapped;
}

/* Return: whether a request for @mr is left in some send queue. With @fail, none is. */
static bool efa_mr_is_queued(struct efa_dev *dev, struct efa_mr *mr, bool fail)
{
	struct efa_pd *pd = to_efa_pd(mr->ibmr.pd);
	struct efa_qp *qp;

	guard(mutex)(&pd->qps_lock);

	list_for_each_entry(qp, &pd->qps, pd_node) {
		if (!efa_wq_has_mr_request(&qp->sq.wq, mr->device_lkey))
			continue;
		if (!fail)
			return true;

		efa_warn(dev, "a request for MR %#x is stuck; failing QP %u\n",
			 mr->device_lkey, qp->ibqp.qp_num);
		efa_qp_fail(qp);
	}
	return false;
}

/*
 * DEREG_MR does not cancel a registration or invalidation in a send queue.
 * Either would go on to act on the next MR to get this key, and the first would
 * read the freed page list. So let them finish, with the PD unlocked meanwhile.
 * If one will not, only the end of its queue pair cancels it.
 */
static void efa_mr_wait_for_requests(struct efa_dev *dev, struct efa_mr *mr)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(dev->mr_wait_ms);

	while (efa_mr_is_queued(dev, mr, time_is_before_jiffies(deadline)))
		fsleep(EFA_MR_POLL_US);
}

/* Return: whether the MR has gone once @qp has. */
static bool efa_mr_retry_without(struct efa_dev *dev, struct efa_qp *qp,
				 const struct efa_destroy_req *req)
{
	if (READ_ONCE(qp->state) == IB_QPS_ERR)
		return false;

	efa_warn(dev, "MR %#x stays busy; failing QP %u\n", le32_to_cpu(req->cmd.lkey),
		 qp->ibqp.qp_num);
	efa_qp_fail(qp);
	return !efa_try_destroy(dev, false, &req->cmd, dev->busy_wait_ms / EFA_MR_BUSY_DIVISOR);
}

/*
 * The consumer frees the pages next, and we have only their DMA addresses to hold
 * them by. So end the QPs that may be keeping the MR busy, the likeliest first.
 * With the last of them, nothing can reach the pages, and the MR may linger until
 * the PD has a QP again. Return: whether it has gone.
 */
static bool efa_mr_fail_qps(struct efa_dev *dev, struct efa_mr *mr, struct efa_destroy_req *req)
{
	struct efa_pd *pd = to_efa_pd(mr->ibmr.pd);
	struct efa_qp *qp;

	/* ORDER: a new QP is in the list by now, or will find the lingering MR. */
	guard(mutex)(&pd->qps_lock);

	/* Another MR's wait for the same QP may have ended it. */
	if (!efa_try_destroy(dev, false, &req->cmd, 0))
		return true;

	list_for_each_entry(qp, &pd->qps, pd_node)
		if (qp == mr->reg_qp && efa_mr_retry_without(dev, qp, req))
			return true;
	list_for_each_entry(qp, &pd->qps, pd_node)
		if (efa_mr_retry_without(dev, qp, req))
			return true;

	/* One that is failing by itself has finished after this. */
	list_for_each_entry(qp, &pd->qps, pd_node)
		efa_qp_fail(qp);
	req->exposed = true;
	efa_linger(dev, req);
	return false;
}

/* On return the device has finished with the region's pages, whatever was in flight. */
int efa_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibmr->device);
	struct efa_mr *mr = to_efa_mr(ibmr);
	struct efa_destroy_req req;

	if (mr->pages)
		efa_mr_wait_for_requests(dev, mr);

	req = efa_kernel_mr_destroy_req(mr);
	if (!mr->reg_qp)
		efa_destroy_object(dev, &req);
	else if (!efa_try_destroy(dev, false, &req.cmd, dev->busy_wait_ms) ||
		 efa_mr_fail_qps(dev, mr, &req))
		efa_fast_list_free(dev, &req);

	kfree(mr);
	return 0;
}
