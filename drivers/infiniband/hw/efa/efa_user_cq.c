// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An application's completion queues. */
#include <linux/log2.h>

#include "efa_user.h"

#define UVERBS_MODULE_NAME efa_ib
#include <rdma/uverbs_named_ioctl.h>

#define EFA_CQ_BUFFER_U64(id)	UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(u64), UA_OPTIONAL)

/* The attributes that give a CQ its memory, for a core that lacks them. */
ADD_UVERBS_ATTRIBUTES_SIMPLE(efa_cq_buffer, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
			     EFA_CQ_BUFFER_U64(UVERBS_ATTR_CREATE_CQ_BUFFER_VA),
			     EFA_CQ_BUFFER_U64(UVERBS_ATTR_CREATE_CQ_BUFFER_LENGTH),
			     UVERBS_ATTR_RAW_FD(UVERBS_ATTR_CREATE_CQ_BUFFER_FD, UA_OPTIONAL),
			     EFA_CQ_BUFFER_U64(UVERBS_ATTR_CREATE_CQ_BUFFER_OFFSET));

const struct uapi_definition efa_user_cq_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &efa_cq_buffer),
	{}
};

/* Return: the memory that the application supplied, NULL for none, or an error. */
static struct ib_umem *efa_cq_pin_buffer(struct ib_device *ibdev, struct uverbs_attr_bundle *attrs)
{
	bool has_length = uverbs_attr_is_valid(attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_LENGTH);
	bool has_offset = uverbs_attr_is_valid(attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_OFFSET);
	bool has_va = uverbs_attr_is_valid(attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_VA);
	bool has_fd = uverbs_attr_is_valid(attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_FD);
	struct ib_umem_dmabuf *dmabuf;
	u64 start, length;
	int fd, err;

	if (uverbs_attr_is_valid(attrs, UVERBS_ATTR_CREATE_CQ_BUF_UMEM))
		return ERR_PTR(-EOPNOTSUPP);
	if (has_va + has_fd != has_length || has_fd != has_offset)
		return ERR_PTR(-EINVAL);
	if (!has_length)
		return NULL;

	err = uverbs_copy_from(&length, attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_LENGTH) ?:
	      uverbs_copy_from(&start, attrs, has_va ? UVERBS_ATTR_CREATE_CQ_BUFFER_VA :
						       UVERBS_ATTR_CREATE_CQ_BUFFER_OFFSET);
	if (err)
		return ERR_PTR(err);
	if (has_va)
		return ib_umem_get_va(ibdev, start, length, IB_ACCESS_LOCAL_WRITE);

	err = uverbs_get_raw_fd(&fd, attrs, UVERBS_ATTR_CREATE_CQ_BUFFER_FD);
	if (err)
		return ERR_PTR(err);
	dmabuf = ib_umem_dmabuf_get_pinned(ibdev, start, length, fd, IB_ACCESS_LOCAL_WRITE);
	return IS_ERR(dmabuf) ? ERR_CAST(dmabuf) : &dmabuf->umem;
}

/* Return: false unless the device sees @umem as one range, which starts at @addr. */
static bool efa_umem_is_contiguous(struct ib_umem *umem, dma_addr_t *addr)
{
	struct sg_table *table = &umem->sgt_append.sgt;
	dma_addr_t next = sg_dma_address(table->sgl);
	struct scatterlist *sg;
	int i;

	*addr = next + ib_umem_offset(umem);
	for_each_sgtable_dma_sg(table, sg, i) {
		if (sg_dma_address(sg) != next)
			return false;
		next += sg_dma_len(sg);
	}
	return true;
}

static int efa_user_cq_get_ring(struct efa_user_cq *cq, struct uverbs_attr_bundle *attrs,
				size_t size, dma_addr_t *addr)
{
	struct ib_umem *umem = efa_cq_pin_buffer(cq->ibcq.device, attrs);
	int err;

	if (IS_ERR(umem))
		return PTR_ERR(umem);

	if (!umem) {
		/* Both ways, for efa_user_cq_report_removal(). */
		err = efa_user_ring_alloc(cq->context, &cq->ring, size, DMA_BIDIRECTIONAL);
		*addr = cq->ring.dma;
		return err;
	}

	if (umem->length < PAGE_ALIGN(size) || !efa_umem_is_contiguous(umem, addr) ||
	    !IS_ALIGNED(*addr, cq->entry_size)) {
		ib_umem_release(umem);
		return -EINVAL;
	}
	cq->external = umem;
	return 0;
}

/* Flags that we or the device do not know are ignored, as libraries expect. */
static int efa_user_cq_read_cmd(struct efa_dev *dev, struct ib_udata *udata,
				struct efa_ibv_create_cq *cmd)
{
	int err;

	err = efa_udata_read(udata, cmd, sizeof(*cmd), offsetofend(typeof(*cmd), num_sub_cqs));
	if (err)
		return err;

	if (cmd->comp_mask || memchr_inv(cmd->reserved_58, 0, sizeof(cmd->reserved_58)) ||
	    cmd->num_sub_cqs != dev->limits.num_sub_cqs)
		return -EINVAL;
	if (cmd->cq_entry_size != sizeof(struct efa_cqe) &&
	    (cmd->cq_entry_size != EFA_SHORT_CQE_SIZE || (cmd->flags & EFA_CREATE_CQ_WITH_SGID)))
		return -EINVAL;
	return 0;
}

static int efa_user_cq_respond(struct efa_user_cq *cq, const struct efa_resp_create_cq *created,
			       struct ib_udata *udata)
{
	struct efa_ibv_create_cq_resp resp = { .cq_idx = cq->cqn };
	u32 doorbell = le32_to_cpu(created->doorbell);
	int err;

	if (cq->external)
		return efa_udata_write(udata, &resp, sizeof(resp));

	resp.q_mmap_key = efa_area_key(cq->ring.area);
	resp.q_mmap_size = cq->ring.size;

	if (le32_get_bits(created->flags, EFA_CQ_HAS_DOORBELL)) {
		err = efa_area_add_doorbell(cq->context, doorbell, &cq->doorbell);
		if (err)
			return err;
		resp.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
		resp.db_mmap_key = efa_area_key(cq->doorbell);
		resp.db_off = offset_in_page(doorbell);
	}
	return efa_udata_write(udata, &resp, sizeof(resp));
}

static int efa_user_cq_connect_eq(struct efa_user_cq *cq)
{
	if (!cq->eq)
		return 0;

	/* An event for the last CQ to have this number would spoil libefa's count. */
	efa_eq_poll(cq->eq, false);
	return efa_eq_attach(cq->eq, cq->cqn, &cq->ibcq);
}

static void efa_user_cq_destroy_on_device(struct efa_dev *dev, struct efa_user_cq *cq)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DESTROY_CQ,
		.user = true,
		.needs = { efa_object_id(EFA_CMD_FREE_UAR, cq->context->uarn) },
	};

	req.cmd.number = cpu_to_le16(cq->cqn);
	efa_user_memory_hand_over(&req, &cq->ring, cq->external);
	efa_destroy_object(dev, &req);
}

int efa_user_cq_create(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		       struct uverbs_attr_bundle *attrs)
{
	struct efa_dev *dev = to_efa_dev(ibcq->device);
	struct efa_user_cq *cq = to_efa_user_cq(ibcq);
	struct ib_udata *udata = &attrs->driver_udata;
	struct efa_ibv_create_cq cmd;
	struct efa_resp resp;
	dma_addr_t addr;
	u8 format;
	int err;

	err = efa_user_cq_read_cmd(dev, udata, &cmd) ?:
	      efa_cq_check_attr(dev, attr, cmd.flags & EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL);
	if (err)
		return err;

	ibcq->cqe = roundup_pow_of_two(attr->cqe);
	cq->context = rdma_udata_to_drv_context(udata, struct efa_context, ibcontext);
	cq->entry_size = cmd.cq_entry_size;
	cq->long_ids = (cmd.flags & EFA_CREATE_CQ_WITH_SQ_COMP_64_BIT_REQ_ID) &&
		       (dev->limits.caps & EFA_CAP_LONG_IDS);
	if (cmd.flags & EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL)
		cq->eq = efa_eq_for_user(dev, attr->comp_vector);

	err = efa_user_cq_get_ring(cq, attrs, cmd.num_sub_cqs * ibcq->cqe * cq->entry_size, &addr);
	if (err)
		return err;

	format = efa_entry_format(cq->entry_size);
	if (cmd.flags & EFA_CREATE_CQ_WITH_SGID)
		format |= EFA_CQ_FORMAT_SOURCE_GID;
	if (cq->long_ids)
		format |= EFA_CQ_FORMAT_LONG_IDS;
	err = efa_cq_create_on_device(ibcq, cq->eq, format, addr, cq->context->uarn, &resp);
	if (err)
		goto err_put_ring;
	cq->cqn = le16_to_cpu(resp.create_cq.cqn);

	err = efa_user_cq_respond(cq, &resp.create_cq, udata) ?: efa_user_cq_connect_eq(cq);
	if (err)
		goto err_destroy;
	return 0;

err_destroy:
	efa_area_remove(&cq->doorbell);
	efa_user_cq_destroy_on_device(dev, cq);
	return err;

err_put_ring:
	ib_umem_release(cq->external);
	efa_user_ring_free(dev, &cq->ring);
	return err;
}

static struct efa_cqe *efa_sub_cq_entry(const struct efa_user_cq *cq, void *entries, u32 index)
{
	return entries + (index & (cq->ibcq.cqe - 1)) * cq->entry_size;
}

/* Return: how many entries the device has written, modulo two laps. */
static u32 efa_sub_cq_produced(const struct efa_user_cq *cq, void *entries)
{
	u8 phase = READ_ONCE(efa_sub_cq_entry(cq, entries, 0)->flags) & EFA_PHASE;
	u32 count;

	for (count = 1; count < cq->ibcq.cqe; count++)
		if ((READ_ONCE(efa_sub_cq_entry(cq, entries, count)->flags) & EFA_PHASE) != phase)
			break;
	return phase ? count : count + cq->ibcq.cqe;
}

static void efa_sub_cq_append_errors(const struct efa_user_cq *cq, void *entries, u16 qpn)
{
	u32 index = efa_sub_cq_produced(cq, entries);
	struct efa_cqe *cqe = efa_sub_cq_entry(cq, entries, index - 1);
	const struct efa_context *context = cq->context;
	int i;

	/* Flushed requests may have filled the ring, and will do as the error. */
	if (READ_ONCE(cqe->status) == EFA_IO_FLUSHED &&
	    test_bit(efa_qp_slot(context, le16_to_cpu(READ_ONCE(cqe->qpn))), context->qp_slots))
		return;

	/* Two, because a poll that has found good entries swallows the first. */
	for (i = 0; i < min(2, cq->ibcq.cqe); i++, index++) {
		u8 phase = index & cq->ibcq.cqe ? 0 : EFA_PHASE;

		cqe = efa_sub_cq_entry(cq, entries, index);
		cqe->status = EFA_IO_FLUSHED;
		cqe->qpn = cpu_to_le16(qpn);
		/* The phase becomes visible last, as from the device. */
		smp_store_release(&cqe->flags, phase | FIELD_PREP(EFA_CQE_QUEUE, EFA_SEND_QUEUE));
	}
}

/*
 * Write error entries to the ring, as if from the device.
 *
 * An application that spins on its CQ never enters the kernel, and need not read
 * the core's IB_EVENT_DEVICE_FATAL, so it would spin for ever once the device has
 * gone. The ring is all that it looks at. We know none of its requests, and so
 * complete none: the entries name a QP that is not in libefa's table, which makes
 * ibv_poll_cq() itself fail. The CQ's QPs have been destroyed by now, so the device
 * has nothing more to write here.
 */
static void efa_user_cq_report_removal(struct efa_dev *dev, struct efa_user_cq *cq)
{
	u32 qpn = find_first_zero_bit(cq->context->qp_slots, cq->context->num_qp_slots);
	size_t sub_cq_size = cq->ibcq.cqe * cq->entry_size;
	int i;

	if (cq->external || qpn == cq->context->num_qp_slots)
		return;

	dma_sync_single_for_cpu(&dev->pdev->dev, cq->ring.dma, cq->ring.size, cq->ring.direction);
	for (i = 0; i < dev->limits.num_sub_cqs; i++)
		efa_sub_cq_append_errors(cq, cq->ring.entries + i * sub_cq_size, qpn);
	dma_sync_single_for_device(&dev->pdev->dev, cq->ring.dma, cq->ring.size,
				   cq->ring.direction);
}

int efa_user_cq_destroy(struct ib_cq *ibcq)
{
	struct efa_dev *dev = to_efa_dev(ibcq->device);
	struct efa_user_cq *cq = to_efa_user_cq(ibcq);

	/* First, because the device gives the number and doorbell to a new CQ at once. */
	if (cq->eq)
		efa_eq_detach(cq->eq, cq->cqn);
	efa_area_remove(&cq->doorbell);

	/* Its QPs have gone, and with them the device's entries. */
	if (efa_is_removing(ibcq->device))
		efa_user_cq_report_removal(dev, cq);

	efa_user_cq_destroy_on_device(dev, cq);
	return 0;
}
