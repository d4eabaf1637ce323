// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* In place of efa_pci.c, efa_fault.c, efa_stop.c, efa_destroy.c and ib_core. */

#include "adapter.h"

#define NUM_EQ_VECTORS	2

struct efa_dev *dev;
struct efa_pd pd;

static struct efa_ibdev ibdev;
static bool stop_is_due;

void efa_stop(struct efa_dev *dev, enum efa_reset_reason reason)
{
	struct efa_qp *qp;
	struct efa_cq *cq;

	guard(mutex)(&dev->stop_lock);

	dev->stopped = true;
	efa_admin_close(dev);
	efa_events_halt(dev);
	list_for_each_entry(cq, &dev->cqs, dev_node)
		efa_cq_halt(cq);
	list_for_each_entry(qp, &dev->qps, dev_node) {
		efa_wq_halt(&qp->sq.wq);
		efa_wq_halt(&qp->rq.wq);
		efa_wq_flush(&qp->sq.wq);
		efa_wq_flush(&qp->rq.wq);
	}
}

void efa_fail(struct efa_dev *dev, enum efa_reset_reason reason, const char *fmt, ...)
{
	stop_is_due = true;
}

void efa_wait_for_stop(struct efa_dev *dev)
{
	efa_stop(dev, EFA_RESET_OTHER);
}

bool adapter_stop_is_due(void)
{
	return stop_is_due;
}

int efa_reject_id(struct efa_dev *dev, const char *kind, u32 id)
{
	efa_stop(dev, EFA_RESET_BAD_STATE);
	return -EIO;
}

int efa_track(struct efa_dev *dev, struct list_head *node, struct list_head *list)
{
	if (dev->stopped)
		return -ENODEV;
	list_add_tail(node, list);
	return 0;
}

void efa_untrack(struct efa_dev *dev, struct list_head *node)
{
	list_del(node);
}

/* Nothing lingers: there is no later, with one thread. */
void efa_force_destroy(struct efa_dev *dev, const struct efa_cmd *cmd, unsigned int busy_ms)
{
	struct efa_resp resp;

	if (efa_admin_run(dev, false, busy_ms, cmd, &resp))
		efa_stop(dev, EFA_RESET_BAD_STATE);
}

void efa_destroy_object(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	efa_force_destroy(dev, &req->cmd, dev->admin.timeout_ms);
	req->release(dev, req);
}

void efa_destroy_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 number)
{
	efa_free_number(dev, opcode, number);
}

void efa_destroy_exposed_mrs(struct efa_dev *dev, u16 pdn)
{
}

int adapter_probe(void)
{
	int err;

	dev = calloc(1, sizeof(*dev));
	dev->pdev = malloc(sizeof(*dev->pdev));
	*dev->pdev = (struct pci_dev) {
		.bar_sizes = { [EFA_REG_BAR] = 2 * DOORBELL_OFFSET, [EFA_SEND_RING_BAR] = SZ_1M },
	};
	dev->regs.base = malloc(EFA_REGS_SIZE);
	dev->num_vectors = EFA_FIRST_EQ_VECTOR + NUM_EQ_VECTORS;
	INIT_LIST_HEAD(&dev->cqs);
	INIT_LIST_HEAD(&dev->qps);
	efa_admin_init(&dev->admin);
	ibdev.dev = dev;
	pd.ibpd.device = &ibdev.ibdev;
	stop_is_due = false;

	err = efa_admin_open(dev) ?: efa_aenq_open(dev) ?: efa_read_features(dev) ?:
	      efa_enable_async_events(dev) ?: efa_alloc_pd(&pd.ibpd, NULL);
	if (err)
		return err;

	efa_describe_host(dev);
	return efa_eqs_create(dev);
}

void adapter_remove(void)
{
	struct device *device = &dev->pdev->dev;

	efa_eqs_destroy(dev);
	assert(list_empty(&dev->cqs) && list_empty(&dev->qps));
	assert(dev->admin.room.count == EFA_ADMIN_DEPTH);
	for (int slot = 0; slot < EFA_ADMIN_DEPTH; slot++)
		assert(!dev->admin.calls[slot]);

	while (device->num_managed)
		free(device->managed[--device->num_managed]);
	free(dev->regs.base);
	free(dev->pdev);
	free(dev);
}

struct efa_cq *create_cq(u32 depth, u32 vector, void (*handler)(struct ib_cq *cq, void *context))
{
	struct ib_cq_init_attr attr = { .cqe = depth, .comp_vector = vector };
	struct efa_cq *cq = calloc(1, sizeof(*cq));

	cq->ibcq = (struct ib_cq) { .device = &ibdev.ibdev, .comp_handler = handler };
	if (!efa_create_cq(&cq->ibcq, &attr))
		return cq;

	free(cq);
	return NULL;
}

void destroy_cq(struct efa_cq *cq)
{
	assert(!cq->reserved && !cq->num_queues && list_empty(&cq->parked));
	efa_destroy_cq(&cq->ibcq, NULL);
	free(cq);
}

/* It is ready to send. */
struct efa_qp *create_qp(struct ib_qp_init_attr *attr)
{
	struct efa_qp *qp = calloc(1, sizeof(*qp));
	struct ib_qp_attr ready = { .qp_state = IB_QPS_RTS };

	qp->ibqp = (struct ib_qp) {
		.device = &ibdev.ibdev, .pd = &pd.ibpd, .qp_type = attr->qp_type,
	};
	if (efa_create_qp(&qp->ibqp, attr, NULL)) {
		free(qp);
		return NULL;
	}
	if (!efa_modify_qp(&qp->ibqp, &ready, IB_QP_STATE, NULL))
		return qp;

	destroy_qp(qp);
	return NULL;
}

void destroy_qp(struct efa_qp *qp)
{
	efa_destroy_qp(&qp->ibqp, NULL);
	free(qp);
}
