// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What it takes to post one native send and to poll its completion. Under the
 * lab's --icount, a cycle is an instruction.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/timex.h>
#include <rdma/efa_verbs.h>
#include <rdma/ib_cache.h>

#define SENDS	32
#define LENGTH	64
#define QKEY	1

static unsigned long cycles = ULONG_MAX;
module_param(cycles, ulong, 0444);
MODULE_PARM_DESC(cycles, "The result: those of the cheapest send");

static int start_qp(struct ib_qp *qp)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ib_qp_attr rtr = { .qp_state = IB_QPS_RTR };
	struct ib_qp_attr rts = { .qp_state = IB_QPS_RTS };

	return ib_modify_qp(qp, &init, IB_QP_STATE | IB_QP_PORT | IB_QP_QKEY | IB_QP_PKEY_INDEX) ?:
	       ib_modify_qp(qp, &rtr, IB_QP_STATE) ?:
	       ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN);
}

static int time_send(struct ib_qp *qp, struct ib_ah *ah, struct ib_sge *sge)
{
	struct ib_recv_wr receive = { .sg_list = sge, .num_sge = 1 };
	struct ib_srd_wr send = {
		.wr = { .opcode = IB_WR_SEND, .sg_list = sge, .num_sge = 1 },
		.ah = ah, .remote_qpn = qp->qp_num, .remote_qkey = QKEY,
	};
	cycles_t start, clock, posting, polling;
	struct ib_wc wc;
	int err, polled;

	err = ib_post_recv(qp, &receive, NULL);
	if (err)
		return err;

	start = get_cycles();
	clock = get_cycles() - start;

	start = get_cycles();
	err = ib_post_send(qp, &send.wr, NULL);
	posting = get_cycles() - start;
	if (err)
		return err;

	do {
		msleep(20);
		start = get_cycles();
		polled = ib_poll_cq(qp->send_cq, 1, &wc);
		polling = get_cycles() - start;
	} while (!polled);

	cycles = min_t(unsigned long, cycles, posting + polling - 2 * clock);
	return polled == 1 && wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

static int time_sends(struct ib_qp *qp, struct ib_sge *sge)
{
	struct rdma_ah_attr attr = { .port_num = 1 };
	union ib_gid gid;
	struct ib_ah *ah;
	int err;

	err = start_qp(qp) ?: rdma_query_gid(qp->device, 1, 0, &gid);
	if (err)
		return err;

	rdma_ah_set_grh(&attr, &gid, 0, 0, 0, 0);
	ah = rdma_create_ah(qp->pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		return PTR_ERR(ah);

	for (int i = 0; i < SENDS && !err; i++)
		err = time_send(qp, ah, sge);
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	return err;
}

static int with_queues(struct ib_pd *pd, struct ib_sge *sge)
{
	struct ib_qp_init_attr attr = {
		.qp_type = EFA_QPT_SRD,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { SENDS, SENDS, 1, 1 },
	};
	struct ib_qp *qp;
	int err;

	attr.send_cq = ib_alloc_cq(pd->device, NULL, SENDS, 0, IB_POLL_DIRECT);
	if (IS_ERR(attr.send_cq))
		return PTR_ERR(attr.send_cq);

	attr.recv_cq = ib_alloc_cq(pd->device, NULL, SENDS, 0, IB_POLL_DIRECT);
	err = PTR_ERR_OR_ZERO(attr.recv_cq);
	if (err)
		goto free_send_cq;

	qp = ib_create_qp(pd, &attr);
	err = PTR_ERR_OR_ZERO(qp);
	if (!err) {
		err = time_sends(qp, sge);
		ib_destroy_qp(qp);
	}
	ib_free_cq(attr.recv_cq);
free_send_cq:
	ib_free_cq(attr.send_cq);
	return err;
}

static int with_buffer(struct ib_pd *pd)
{
	struct device *device = pd->device->dma_device;
	dma_addr_t dma;
	void *buffer;
	int err;

	buffer = dma_alloc_coherent(device, LENGTH, &dma, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;

	err = with_queues(pd, &(struct ib_sge) { dma, LENGTH, pd->local_dma_lkey });
	dma_free_coherent(device, LENGTH, buffer, dma);
	return err;
}

static int __init measure(void)
{
	struct ib_device *device = ib_device_get_by_name("efa_0", RDMA_DRIVER_EFA);
	struct ib_pd *pd;
	int err;

	if (!device)
		return -ENODEV;

	pd = ib_alloc_pd(device, 0);
	err = PTR_ERR_OR_ZERO(pd);
	if (!err) {
		err = with_buffer(pd);
		ib_dealloc_pd(pd);
	}
	ib_device_put(device);
	return err;
}
module_init(measure);

static void __exit leave(void)
{
}
module_exit(leave);

MODULE_DESCRIPTION("The cost of a native EFA send");
MODULE_LICENSE("Dual BSD/GPL");
