// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/delay.h>
#include <linux/random.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "check.h"

#define PATIENCE	(5 * HZ)
#define RNR_FOREVER	7
#define RECEIVE_BYTES	64

static void *kept(struct rig *rig, void *object)
{
	if (!IS_ERR_OR_NULL(object))
		return object;
	rig->err = PTR_ERR(object) ?: -ENOMEM;
	return NULL;
}

static void on_event(struct ib_cq *cq, void *end)
{
	complete(&((struct rig_end *)end)->event);
}

static int start_qp(struct ib_qp *qp, u32 qkey)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = 1, .qkey = qkey };
	struct ib_qp_attr rts = { .qp_state = IB_QPS_RTS, .rnr_retry = RNR_FOREVER };
	struct ib_qp_attr rtr = { .qp_state = IB_QPS_RTR };
	int err;

	err = ib_modify_qp(qp, &init, IB_QP_STATE | IB_QP_PORT | IB_QP_QKEY | IB_QP_PKEY_INDEX) ?:
	      ib_modify_qp(qp, &rtr, IB_QP_STATE);
	/* An adapter with no RNR count retries for ever too. */
	if (!err && ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_RNR_RETRY))
		err = ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN);
	return err;
}

void rig_open_end(struct rig *rig, struct rig_end *end, struct ib_pd *pd)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 2 * RIG_DEPTH };
	struct ib_qp_init_attr attr = {
		.qp_type = EFA_QPT_SRD,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { RIG_DEPTH, RIG_DEPTH, 1, 1 },
	};

	init_completion(&end->event);
	end->qkey = get_random_u32() & ~IB_QP_SET_QKEY;
	if (!rig->err)
		end->buffer = kept(rig, dma_alloc_coherent(rig->device->dma_device, RIG_BYTES,
							   &end->dma, GFP_KERNEL));
	if (!rig->err)
		end->cq = kept(rig, ib_create_cq(rig->device, on_event, NULL, end, &cq_attr));
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	if (!rig->err)
		end->qp = kept(rig, ib_create_qp(pd, &attr));
	rig->err = rig->err ?: start_qp(end->qp, end->qkey);
}

void rig_close_end(struct rig *rig, struct rig_end *end)
{
	if (end->qp)
		ib_destroy_qp(end->qp);
	if (end->cq)
		ib_destroy_cq(end->cq);
	if (end->mr)
		ib_dereg_mr(end->mr);
	if (end->buffer)
		dma_free_coherent(rig->device->dma_device, RIG_BYTES, end->buffer, end->dma);
}

/* a's buffer starts out random, and b's zeroed. */
void rig_open(struct rig *rig, struct ib_device *device)
{
	struct rdma_ah_attr attr = { .port_num = 1 };
	union ib_gid gid;

	*rig = (struct rig) { .device = device, .err = rdma_query_gid(device, 1, 0, &gid) };
	rdma_ah_set_grh(&attr, &gid, 0, 0, 0, 0);
	if (!rig->err)
		rig->pd = kept(rig, ib_alloc_pd(device, 0));
	if (!rig->err)
		rig->ah = kept(rig, rdma_create_ah(rig->pd, &attr, RDMA_CREATE_AH_SLEEPABLE));
	rig_open_end(rig, &rig->a, rig->pd);
	rig_open_end(rig, &rig->b, rig->pd);
	if (!rig->err)
		get_random_bytes(rig->a.buffer, RIG_BYTES);
}

void rig_close(struct rig *rig)
{
	rig_close_end(rig, &rig->a);
	rig_close_end(rig, &rig->b);
	if (rig->ah)
		rdma_destroy_ah(rig->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (rig->pd)
		ib_dealloc_pd(rig->pd);
}

void rig_post(struct rig *rig, struct rig_end *end, const struct ib_send_wr *wr)
{
	rig->err = rig->err ?: ib_post_send(end->qp, wr, NULL);
}

void rig_post_registration(struct rig *rig, struct rig_end *end, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .access = access };
	struct scatterlist sg;

	if (!rig->err)
		end->mr = kept(rig, ib_alloc_mr(end->qp->pd, IB_MR_TYPE_MEM_REG,
						RIG_BYTES / PAGE_SIZE));
	if (rig->err)
		return;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = end->dma;
	sg_dma_len(&sg) = RIG_BYTES;
	if (ib_map_mr_sg(end->mr, &sg, 1, NULL, PAGE_SIZE) != 1)
		rig->err = -EINVAL;

	efa_inc_fast_reg_key_gen(end->mr);
	wr.mr = end->mr;
	wr.key = end->mr->rkey;
	rig_post(rig, end, &wr.wr);
}

/* An adapter that cannot is left with -EOPNOTSUPP, as efa_rc would relay. */
void rig_register(struct rig *rig, struct rig_end *end, int access)
{
	if (rig->err)
		return;

	rig_post_registration(rig, end, access);
	rig_succeed(rig, end);
	if (rig->err == -EINVAL || rig->err == -EIO)
		rig->err = -EOPNOTSUPP;
}

void rig_receive(struct rig *rig, struct rig_end *end, u32 offset)
{
	struct ib_sge sge = { end->dma + offset, RECEIVE_BYTES };
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	if (rig->err)
		return;
	sge.lkey = end->qp->pd->local_dma_lkey;
	rig->err = ib_post_recv(end->qp, &wr, NULL);
}

/* Post a request of a's, from @offset in its buffer. An RDMA goes to the start of @to's MR. */
void rig_ask(struct rig *rig, struct rig_end *to, enum ib_wr_opcode opcode, u32 offset, u32 length)
{
	struct ib_sge sge = { rig->a.dma + offset, length };
	struct ib_srd_rdma_wr wr = {
		.wr.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
		.wr.ah = rig->ah,
		.wr.remote_qkey = to->qkey,
	};

	if (rig->err)
		return;
	sge.lkey = rig->pd->local_dma_lkey;
	wr.wr.remote_qpn = to->qp->qp_num;
	if (to->mr) {
		wr.remote_addr = to->mr->iova;
		wr.rkey = to->mr->rkey;
	}
	rig_post(rig, &rig->a, &wr.wr.wr);
}

/* It spins at first, so that the caller looks at memory as early as a driver could. */
struct ib_wc rig_next(struct rig *rig, struct rig_end *end)
{
	unsigned long start = jiffies;
	struct ib_wc wc = {};

	while (!rig->err && ib_poll_cq(end->cq, 1, &wc) != 1) {
		if (time_is_before_jiffies(start + PATIENCE))
			rig->err = -ETIMEDOUT;
		else if (time_is_before_jiffies(start + 1))
			fsleep(100);
	}
	return wc;
}

struct ib_wc rig_succeed(struct rig *rig, struct rig_end *end)
{
	struct ib_wc wc = rig_next(rig, end);

	if (wc.status)
		rig->err = -EIO;
	return wc;
}
