// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel queue pair that has not connected yet, as a storage protocol's is for a moment. */

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static unsigned int number;
module_param(number, uint, 0444);
MODULE_PARM_DESC(number, "The queue pair's number");

static struct ib_pd *pd;
static struct ib_cq *cq;
static struct ib_qp *qp;

static int create_qp(struct ib_device *device)
{
	struct ib_qp_init_attr attr = { .qp_type = IB_QPT_RC, .cap = { 1, 1, 1, 1 } };

	cq = ib_alloc_cq(device, NULL, 2, 0, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);

	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(pd, &attr);
	if (IS_ERR(qp)) {
		ib_free_cq(cq);
		return PTR_ERR(qp);
	}

	number = qp->qp_num;
	return 0;
}

static int add_link(struct ib_device *device)
{
	int err;

	if (device->node_type != RDMA_NODE_RNIC || number)
		return -EOPNOTSUPP;

	pd = ib_alloc_pd(device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);

	err = create_qp(device);
	if (err)
		ib_dealloc_pd(pd);
	return err;
}

static void remove_link(struct ib_device *device, void *data)
{
	ib_destroy_qp(qp);
	ib_free_cq(cq);
	ib_dealloc_pd(pd);
}

static struct ib_client client = { .name = KBUILD_MODNAME, .add = add_link, .remove = remove_link };

module_driver(client, ib_register_client, ib_unregister_client);

MODULE_DESCRIPTION("An idle RC queue pair, for users to try to take");
MODULE_LICENSE("Dual BSD/GPL");
