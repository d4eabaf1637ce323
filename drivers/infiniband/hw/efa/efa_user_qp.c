// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An application's queue pairs. Every state is the device's own, as only the
 * device can complete their requests.
 */
#include <linux/log2.h>

#include "efa_user.h"

static int efa_user_qp_read_cmd(const struct efa_limits *limits, const struct ib_qp_init_attr *attr,
				struct ib_udata *udata, struct efa_ibv_create_qp *cmd)
{
	u16 supported = 0;
	int err;

	if ((attr->qp_type != IB_QPT_UD && attr->qp_type != IB_QPT_DRIVER) ||
	    attr->srq || attr->create_flags)
		return -EOPNOTSUPP;

	err = efa_udata_read(udata, cmd, sizeof(*cmd), offsetofend(typeof(*cmd), driver_qp_type));
	if (err)
		return err;
	if (cmd->comp_mask || memchr_inv(cmd->reserved_98, 0, sizeof(cmd->reserved_98)) ||
	    !attr->send_cq || !attr->recv_cq)
		return -EINVAL;

	if (limits->caps & EFA_CAP_UNSOLICITED_WRITES)
		supported |= EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV;
	if (limits->caps & EFA_CAP_LONG_IDS)
		supported |= EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID;
	if ((cmd->flags & ~supported) ||
	    (attr->qp_type == IB_QPT_DRIVER && cmd->driver_qp_type != EFA_QP_DRIVER_TYPE_SRD))
		return -EOPNOTSUPP;

	/* Its completions would have only part of each id. */
	if ((cmd->flags & EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID) &&
	    !to_efa_user_cq(attr->send_cq)->long_ids)
		return -EINVAL;

	/* Even with no receives, libefa asks for one descriptor, which it does not map. */
	if (!attr->cap.max_recv_wr)
		cmd->rq_ring_size = 0;
	return 0;
}

/* The ratio of @bytes to the depth is what tells the device the size of an entry. */
static bool efa_user_sq_fits(const struct efa_limits *limits, const struct ib_qp_cap *cap,
			     u32 bytes)
{
	u32 depth = cap->max_send_wr;

	if (!is_power_of_2(depth) || depth < limits->min_sq_depth || depth > limits->max_sq_depth ||
	    bytes > limits->max_sq_bytes || cap->max_send_sge > limits->max_send_sge)
		return false;

	if (bytes == depth * sizeof(struct efa_wqe))
		return cap->max_inline_data <= limits->max_inline;
	return bytes == depth * EFA_WIDE_WQE_SIZE && limits->max_wide_inline &&
	       cap->max_inline_data <= limits->max_wide_inline;
}

static bool efa_user_rq_fits(const struct efa_limits *limits, const struct ib_qp_cap *cap,
			     u32 bytes)
{
	u32 descs = bytes / sizeof(struct efa_recv_desc);

	return (!bytes || is_power_of_2(bytes)) && descs <= limits->max_rq_descs &&
	       cap->max_recv_wr <= descs && cap->max_recv_sge <= limits->max_recv_sge;
}

static int efa_user_qp_create_on_device(struct efa_user_qp *qp, const struct ib_qp_init_attr *attr,
					const struct efa_ibv_create_qp *user, struct efa_resp *resp)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_QP };
	struct efa_cmd_create_qp *create = &cmd.create_qp;

	create->pdn = cpu_to_le16(to_efa_pd(qp->ibqp.pd)->pdn);
	create->transport = attr->qp_type == IB_QPT_UD ? EFA_TRANSPORT_UD : EFA_TRANSPORT_SRD;
	if (user->flags & EFA_CREATE_QP_WITH_UNSOLICITED_WRITE_RECV)
		create->options |= EFA_QP_UNSOLICITED_WRITES;
	if (user->flags & EFA_CREATE_QP_WITH_SQ_64_BIT_REQ_ID)
		create->options |= EFA_QP_LONG_IDS;
	create->send_cqn = cpu_to_le32(qp->send_cqn);
	create->sq_bytes = cpu_to_le32(user->sq_ring_size);
	create->sq_depth = cpu_to_le32(attr->cap.max_send_wr);
	create->recv_cqn = cpu_to_le32(qp->recv_cqn);
	create->rq_addr = cpu_to_le64(qp->recv_ring.dma);
	create->rq_bytes = cpu_to_le32(user->rq_ring_size);
	create->rq_depth = cpu_to_le32(attr->cap.max_recv_wr);
	create->uarn = cpu_to_le16(qp->context->uarn);
	create->service_level = user->sl;

	return efa_create_object(to_efa_dev(qp->ibqp.device), true, &cmd, resp);
}

static int efa_user_qp_respond(struct efa_user_qp *qp, const struct efa_resp_create_qp *created,
			       u32 sq_bytes, struct ib_udata *udata)
{
	u32 sq_doorbell = le32_to_cpu(created->sq_doorbell);
	u32 rq_doorbell = le32_to_cpu(created->rq_doorbell);
	u32 send_ring = le32_to_cpu(created->send_ring);
	struct efa_ibv_create_qp_resp resp = {
		.sq_db_offset = offset_in_page(sq_doorbell),
		.llq_desc_offset = offset_in_page(send_ring),
		.send_sub_cq_idx = le16_to_cpu(created->send_sub_cq),
		.recv_sub_cq_idx = le16_to_cpu(created->recv_sub_cq),
	};
	int err;

	err = efa_area_add_doorbell(qp->context, sq_doorbell, &qp->sq_doorbell) ?:
	      efa_area_add_sq(qp->context, send_ring, sq_bytes, &qp->send_ring);
	if (err)
		return err;
	resp.sq_db_mmap_key = efa_area_key(qp->sq_doorbell);
	resp.llq_desc_mmap_key = efa_area_key(qp->send_ring);

	if (qp->recv_ring.area) {
		if (PFN_DOWN(rq_doorbell) != PFN_DOWN(sq_doorbell))
			err = efa_area_add_doorbell(qp->context, rq_doorbell, &qp->rq_doorbell);
		if (err)
			return err;
		resp.rq_db_mmap_key = efa_area_key(qp->rq_doorbell ?: qp->sq_doorbell);
		resp.rq_db_offset = offset_in_page(rq_doorbell);
		resp.rq_mmap_key = efa_area_key(qp->recv_ring.area);
		resp.rq_mmap_size = qp->recv_ring.size;
	}
	return efa_udata_write(udata, &resp, sizeof(resp));
}

/* After a failure the QP has lost its doorbells, and is good only for another try. */
static int efa_user_qp_release(struct efa_dev *dev, struct efa_user_qp *qp, bool may_fail)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DESTROY_QP,
		.user = true,
		.needs = {
			efa_object_id(EFA_CMD_FREE_PD, to_efa_pd(qp->ibqp.pd)->pdn),
			efa_object_id(EFA_CMD_FREE_UAR, qp->context->uarn),
			efa_object_id(EFA_CMD_DESTROY_CQ, qp->send_cqn),
			efa_object_id(EFA_CMD_DESTROY_CQ, qp->recv_cqn),
			efa_object_id(EFA_CMD_DESTROY_CNTR, qp->context->uarn),
		},
	};
	int err = 0;

	efa_area_remove(&qp->sq_doorbell);
	efa_area_remove(&qp->rq_doorbell);
	efa_area_remove(&qp->send_ring);

	req.cmd.qp_handle = cpu_to_le32(qp->handle);
	if (may_fail) {
		err = efa_try_destroy(dev, true, &req.cmd, dev->busy_wait_ms);
		if (!err)
			efa_user_ring_free(dev, &qp->recv_ring);
	} else {
		efa_user_memory_hand_over(&req, &qp->recv_ring, NULL);
		efa_destroy_object(dev, &req);
	}
	return err;
}

int efa_user_qp_create(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibqp->device);
	struct efa_user_qp *qp = to_efa_user_qp(ibqp);
	struct efa_ibv_create_qp cmd;
	struct efa_resp resp;
	int err;

	err = efa_user_qp_read_cmd(&dev->limits, attr, udata, &cmd);
	if (err)
		return err;
	if (!efa_user_sq_fits(&dev->limits, &attr->cap, cmd.sq_ring_size) ||
	    !efa_user_rq_fits(&dev->limits, &attr->cap, cmd.rq_ring_size))
		return -EINVAL;

	qp->context = rdma_udata_to_drv_context(udata, struct efa_context, ibcontext);
	qp->cap = attr->cap;
	qp->send_cqn = to_efa_user_cq(attr->send_cq)->cqn;
	qp->recv_cqn = to_efa_user_cq(attr->recv_cq)->cqn;
	qp->state = IB_QPS_RESET;
	mutex_init(&qp->state_lock);

	if (cmd.rq_ring_size) {
		err = efa_user_ring_alloc(qp->context, &qp->recv_ring, cmd.rq_ring_size,
					  DMA_TO_DEVICE);
		if (err)
			return err;
	}

	err = efa_user_qp_create_on_device(qp, attr, &cmd, &resp);
	if (err) {
		efa_user_ring_free(dev, &qp->recv_ring);
		return err;
	}
	qp->handle = le32_to_cpu(resp.create_qp.handle);
	ibqp->qp_num = le16_to_cpu(resp.create_qp.qpn);

	err = efa_user_qp_respond(qp, &resp.create_qp, cmd.sq_ring_size, udata);
	if (err) {
		efa_user_qp_release(dev, qp, false);
		return err;
	}

	set_bit(efa_qp_slot(qp->context, ibqp->qp_num), qp->context->qp_slots);
	return 0;
}

/* An application reuses its buffers when it hears of success, so it hears the truth. */
int efa_user_qp_destroy(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct efa_user_qp *qp = to_efa_user_qp(ibqp);
	u32 slot = efa_qp_slot(qp->context, ibqp->qp_num);
	int err;

	/* Before the number is free. In a removal, libefa keeps the QP in its table. */
	if (!efa_is_removing(ibqp->device))
		clear_bit(slot, qp->context->qp_slots);

	/* A QP's uobject starts with the core's. */
	err = efa_user_qp_release(to_efa_dev(ibqp->device), qp,
				  efa_destroy_may_fail((struct ib_uobject *)ibqp->uobject, udata));
	if (err)
		set_bit(slot, qp->context->qp_slots);
	return err;
}

int efa_user_qp_modify(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		       struct ib_udata *udata)
{
	struct efa_user_qp *qp = to_efa_user_qp(ibqp);
	int err;

	err = efa_udata_read_none(udata);
	if (err)
		return err;

	guard(mutex)(&qp->state_lock);
	return efa_qp_change_state(ibqp, qp->handle, &qp->state, attr, mask);
}

int efa_user_qp_query(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_qp_init_attr *init_attr)
{
	struct efa_user_qp *qp = to_efa_user_qp(ibqp);

	return efa_qp_describe(ibqp, &qp->cap, attr, mask, init_attr) ?:
	       efa_qp_read_state(ibqp, qp->handle, attr);
}
