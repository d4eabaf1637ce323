// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's queue pairs.
 *
 * A QP is a send queue, whose ring is in the device's memory, and a receive
 * queue, whose ring is in ours. Each reserves room in its CQ for all of its
 * requests. The receive queue takes posts from the INIT state on, and the send
 * queue from RTS. A request's buffers are the device's from the post until the
 * consumer polls its completion.
 *
 * Moving a QP to the error state destroys it on the device, as nothing less is
 * known to end its DMA. The queues are halted first, so that nothing more is
 * written to the device, and flushed only when the destroy command has succeeded.
 * If it does not succeed, the whole device is stopped before the flush.
 *
 * The QP then lives on in software to flush whatever is posted, and cannot be
 * reset. The device may already have given its number to another QP.
 */
#include <linux/dma-mapping.h>
#include <linux/log2.h>

#include "efa_objects.h"

/*
 * The device reuses a QP number at once. These locks keep a new QP off a CQ
 * until the entries of a destroyed one have been taken out of it.
 */
static void efa_qp_lock_cqs(struct efa_qp *qp)
{
	struct efa_cq *first = min(qp->sq.wq.cq, qp->rq.wq.cq);
	struct efa_cq *second = max(qp->sq.wq.cq, qp->rq.wq.cq);

	mutex_lock(&first->attach_lock);
	if (second != first)
		mutex_lock_nested(&second->attach_lock, SINGLE_DEPTH_NESTING);
}

static void efa_qp_unlock_cqs(struct efa_qp *qp)
{
	mutex_unlock(&qp->sq.wq.cq->attach_lock);
	if (qp->rq.wq.cq != qp->sq.wq.cq)
		mutex_unlock(&qp->rq.wq.cq->attach_lock);
}

DEFINE_GUARD(efa_qp_cqs, struct efa_qp *, efa_qp_lock_cqs(_T), efa_qp_unlock_cqs(_T))

static int efa_qp_check_init_attr(const struct efa_limits *limits,
				  const struct ib_qp_init_attr *attr)
{
	const struct ib_qp_cap *cap = &attr->cap;

	if ((attr->qp_type != IB_QPT_UD && attr->qp_type != EFA_QPT_SRD) ||
	    attr->srq || attr->create_flags)
		return -EOPNOTSUPP;

	if (!attr->send_cq || !attr->recv_cq ||
	    cap->max_send_wr > limits->max_sq_depth ||
	    cap->max_send_sge > limits->max_send_sge ||
	    cap->max_inline_data > limits->max_inline ||
	    cap->max_recv_sge > limits->max_recv_sge ||
	    (u64)cap->max_recv_wr * max(cap->max_recv_sge, 1) > limits->max_rq_descs)
		return -EINVAL;

	return 0;
}

static int efa_sq_init(struct efa_qp *qp, const struct ib_qp_init_attr *attr)
{
	const struct efa_limits *limits = qp->limits;
	struct efa_sq *sq = &qp->sq;

	sq->depth = roundup_pow_of_two(max3(attr->cap.max_send_wr, limits->min_sq_depth, 2U));
	/* A device with a minimum depth cannot take a whole ring in one doorbell. */
	sq->max_batch = min_not_zero(sq->depth - !!limits->min_sq_depth, (u32)limits->max_batch);
	sq->max_inline = attr->cap.max_inline_data;
	if (attr->qp_type == EFA_QPT_SRD && attr->cap.max_send_sge)
		sq->max_plain = limits->mtu;
	if (attr->sq_sig_type == IB_SIGNAL_ALL_WR)
		sq->implied_flags = IB_SEND_SIGNALED;

	return efa_wq_init(&sq->wq, &qp->ibqp, attr->send_cq,
			   attr->cap.max_send_wr, attr->cap.max_send_sge);
}

static size_t efa_rq_ring_size(const struct efa_rq *rq)
{
	return rq->depth * sizeof(*rq->ring);
}

static int efa_rq_init(struct efa_dev *dev, struct efa_qp *qp, const struct ib_qp_init_attr *attr)
{
	struct efa_rq *rq = &qp->rq;
	int err;

	err = efa_wq_init(&rq->wq, &qp->ibqp, attr->recv_cq,
			  attr->cap.max_recv_wr, max(attr->cap.max_recv_sge, 1));
	if (err || !rq->wq.max_wr)
		return err;

	rq->depth = roundup_pow_of_two(rq->wq.max_wr * rq->wq.max_sge);
	rq->ring = dma_alloc_coherent(&dev->pdev->dev, efa_rq_ring_size(rq), &rq->ring_dma,
				      GFP_KERNEL | __GFP_NOWARN);
	if (!rq->ring) {
		efa_wq_cleanup(&rq->wq);
		return -ENOMEM;
	}
	return 0;
}

static void efa_rq_cleanup(struct efa_dev *dev, struct efa_rq *rq)
{
	if (rq->ring)
		dma_free_coherent(&dev->pdev->dev, efa_rq_ring_size(rq), rq->ring, rq->ring_dma);
	efa_wq_cleanup(&rq->wq);
}

static void efa_qp_destroy_on_device(struct efa_dev *dev, struct efa_qp *qp)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_DESTROY_QP };

	lockdep_assert_held(&qp->sq.wq.cq->attach_lock);
	lockdep_assert_held(&qp->rq.wq.cq->attach_lock);

	efa_wq_halt(&qp->sq.wq);
	efa_wq_halt(&qp->rq.wq);

	/* It cannot linger, as the flush gives the consumer its buffers back. */
	cmd.qp_handle = cpu_to_le32(qp->handle);
	efa_force_destroy(dev, &cmd, dev->admin.timeout_ms);

	efa_wq_flush(&qp->sq.wq);
	efa_wq_flush(&qp->rq.wq);
}

static int efa_qp_create_on_device(struct efa_dev *dev, struct efa_qp *qp, struct efa_resp *resp)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_QP };
	struct efa_cmd_create_qp *create = &cmd.create_qp;
	int err;

	create->pdn = cpu_to_le16(to_efa_pd(qp->ibqp.pd)->pdn);
	create->transport = qp->ibqp.qp_type == IB_QPT_UD ? EFA_TRANSPORT_UD : EFA_TRANSPORT_SRD;
	create->send_cqn = cpu_to_le32(qp->sq.wq.cq->cqn);
	create->sq_bytes = cpu_to_le32(qp->sq.depth * sizeof(struct efa_wqe));
	create->sq_depth = cpu_to_le32(qp->sq.depth);
	create->recv_cqn = cpu_to_le32(qp->rq.wq.cq->cqn);
	create->rq_addr = cpu_to_le64(qp->rq.ring_dma);
	create->rq_bytes = cpu_to_le32(efa_rq_ring_size(&qp->rq));
	create->rq_depth = cpu_to_le32(qp->rq.depth / qp->rq.wq.max_sge);
	create->uarn = cpu_to_le16(dev->uarn);

	guard(efa_qp_cqs)(qp);

	err = efa_create_object(dev, false, &cmd, resp);
	if (err)
		return err;

	qp->handle = le32_to_cpu(resp->create_qp.handle);
	qp->ibqp.qp_num = le16_to_cpu(resp->create_qp.qpn);
	err = efa_wq_attach(&qp->sq.wq, EFA_SEND_QUEUE) ?:
	      efa_wq_attach(&qp->rq.wq, EFA_RECV_QUEUE);
	if (err)
		efa_qp_destroy_on_device(dev, qp);
	return err;
}

static bool efa_qpn_is_taken(struct efa_dev *dev, u32 qpn)
{
	struct efa_qp *qp;

	guard(mutex)(&dev->stop_lock);

	/* One that has failed has given its number back. */
	list_for_each_entry(qp, &dev->qps, dev_node)
		if (qp->ibqp.qp_num == qpn && READ_ONCE(qp->state) != IB_QPS_ERR)
			return true;
	return false;
}

static int efa_qp_map(struct efa_dev *dev, struct efa_qp *qp, const struct efa_resp_create_qp *resp)
{
	qp->sq.ring = efa_map_send_ring(dev, le32_to_cpu(resp->send_ring),
					qp->sq.depth * sizeof(struct efa_wqe));
	qp->sq.wq.doorbell = efa_map_doorbell(dev, le32_to_cpu(resp->sq_doorbell));
	if (qp->rq.ring)
		qp->rq.wq.doorbell = efa_map_doorbell(dev, le32_to_cpu(resp->rq_doorbell));

	return PTR_ERR_OR_ZERO(qp->sq.ring) ?: PTR_ERR_OR_ZERO(qp->sq.wq.doorbell) ?:
	       PTR_ERR_OR_ZERO(qp->rq.wq.doorbell);
}

static void efa_qp_unmap(struct efa_dev *dev, struct efa_qp *qp)
{
	efa_unmap(dev, qp->rq.wq.doorbell);
	efa_unmap(dev, qp->sq.wq.doorbell);
	efa_unmap(dev, qp->sq.ring);
}

/* Move to the error state. On return, every request has a completion. */
void efa_qp_fail(struct efa_qp *qp)
{
	guard(mutex)(&qp->state_lock);

	if (qp->state == IB_QPS_ERR)
		return;
	WRITE_ONCE(qp->state, IB_QPS_ERR);

	guard(efa_qp_cqs)(qp);
	efa_qp_destroy_on_device(to_efa_dev(qp->ibqp.device), qp);
}

int efa_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibqp->device);
	struct efa_qp *qp = to_efa_qp(ibqp);
	struct efa_resp resp;
	struct efa_pd *pd;
	int err;

	err = efa_qp_check_init_attr(&dev->limits, attr);
	if (err)
		return err;

	qp->limits = &dev->limits;
	qp->state = IB_QPS_RESET;
	mutex_init(&qp->state_lock);

	err = efa_sq_init(qp, attr);
	if (err)
		return err;

	err = efa_rq_init(dev, qp, attr);
	if (err)
		goto err_cleanup_sq;

	err = efa_qp_create_on_device(dev, qp, &resp);
	if (err)
		goto err_cleanup_rq;

	if (efa_qpn_is_taken(dev, ibqp->qp_num)) {
		err = efa_reject_id(dev, "QP", ibqp->qp_num);
		goto err_destroy;
	}

	err = efa_qp_map(dev, qp, &resp.create_qp) ?: efa_track(dev, &qp->dev_node, &dev->qps);
	if (err)
		goto err_destroy;

	pd = to_efa_pd(ibqp->pd);
	scoped_guard(mutex, &pd->qps_lock)
		list_add_tail(&qp->pd_node, &pd->qps);

	efa_destroy_exposed_mrs(dev, pd->pdn);
	return 0;

err_destroy:
	efa_qp_fail(qp);
	efa_qp_unmap(dev, qp);
err_cleanup_rq:
	efa_rq_cleanup(dev, &qp->rq);
err_cleanup_sq:
	efa_wq_cleanup(&qp->sq.wq);
	return err;
}

/* Needs no drain. Completions that have not been polled are discarded. */
int efa_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibqp->device);
	struct efa_pd *pd = to_efa_pd(ibqp->pd);
	struct efa_qp *qp = to_efa_qp(ibqp);

	efa_wq_abandon(&qp->sq.wq);
	efa_wq_abandon(&qp->rq.wq);
	/* While it is still in the PD's list, where efa_dereg_mr() looks for requests. */
	efa_qp_fail(qp);

	scoped_guard(mutex, &pd->qps_lock)
		list_del(&qp->pd_node);
	efa_untrack(dev, &qp->dev_node);

	efa_qp_unmap(dev, qp);
	efa_rq_cleanup(dev, &qp->rq);
	efa_wq_cleanup(&qp->sq.wq);
	return 0;
}

int efa_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct efa_qp *qp = to_efa_qp(ibqp);
	int err;

	/* The device sends no drain notice that could be passed on. */
	if (mask & (~EFA_MODIFY_QP_ATTRS | IB_QP_EN_SQD_ASYNC_NOTIFY))
		return -EOPNOTSUPP;

	if ((mask & IB_QP_STATE) && attr->qp_state == IB_QPS_ERR) {
		if (mask & ~(IB_QP_STATE | IB_QP_CUR_STATE))
			return -EINVAL;
		efa_qp_fail(qp);
		return 0;
	}

	guard(mutex)(&qp->state_lock);

	/* Nothing says what the device does with a ring after a reset. */
	if ((mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RESET && qp->state != IB_QPS_RESET)
		return -EOPNOTSUPP;
	if (qp->state == IB_QPS_ERR)
		return -EINVAL;

	err = efa_qp_change_state(ibqp, qp->handle, &qp->state, attr, mask);
	if (err)
		return err;

	if (qp->state != IB_QPS_RESET)
		efa_wq_start(&qp->rq.wq);
	if (qp->state == IB_QPS_RTS)
		efa_wq_start(&qp->sq.wq);
	return 0;
}

int efa_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr)
{
	struct efa_qp *qp = to_efa_qp(ibqp);
	struct ib_qp_cap cap = {
		.max_send_wr = qp->sq.wq.max_wr,
		.max_send_sge = qp->sq.wq.max_sge,
		.max_inline_data = qp->sq.max_inline,
		.max_recv_wr = qp->rq.wq.max_wr,
		.max_recv_sge = qp->rq.wq.max_sge,
	};
	int err;

	err = efa_qp_describe(ibqp, &cap, attr, mask, init_attr);
	if (err)
		return err;
	init_attr->sq_sig_type = qp->sq.implied_flags ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;

	guard(mutex)(&qp->state_lock);

	return qp->state == IB_QPS_ERR ? 0 : efa_qp_read_state(ibqp, qp->handle, attr);
}
