// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stopping the device.
 *
 * Faults, a failed probe, suspend, removal and shutdown all end in efa_stop(). It
 * halts every queue, so that no more doorbells are rung. Then it resets the device
 * and turns bus mastering off, which ends DMA even if the reset is ignored. Only
 * then does it flush the kernel's outstanding requests, since a completion gives
 * a buffer back to its consumer. Last, it tells the consumers and the recovery.
 *
 * A stop frees nothing: the consumers still own their objects, and destroy them
 * as usual. Afterwards destroying an object succeeds and creating one fails. A
 * stopped struct efa_dev never runs again.
 *
 * The files that a stop calls cannot call it. They go through efa_fault.c.
 */
#include "efa_stop.h"

/* A device in reset has no queues, so nobody may ring their doorbells. */
static void efa_halt_queues(struct efa_dev *dev)
{
	struct efa_qp *qp;
	struct efa_cq *cq;

	lockdep_assert_held(&dev->stop_lock);

	efa_admin_close(dev);
	efa_events_halt(dev);

	list_for_each_entry(cq, &dev->cqs, dev_node)
		efa_cq_halt(cq);
	list_for_each_entry(qp, &dev->qps, dev_node) {
		efa_wq_halt(&qp->sq.wq);
		efa_wq_halt(&qp->rq.wq);
	}
}

static void efa_end_dma(struct efa_dev *dev, enum efa_reset_reason reason)
{
	struct pci_dev *pdev = dev->pdev;
	bool present = pci_device_is_present(pdev);

	dev->unconfirmed_reset = !present || efa_reset(dev, reason);
	if (present && dev->unconfirmed_reset)
		dev_err(&pdev->dev, "reset did not finish; disabling DMA\n");

	/* This needs no help from firmware. It comes last, as register reads use DMA. */
	pci_clear_master(pdev);
	if (present)
		pci_wait_for_pending_transaction(pdev);
}

static void efa_flush_queues(struct efa_dev *dev)
{
	struct efa_qp *qp;

	lockdep_assert_held(&dev->stop_lock);

	list_for_each_entry(qp, &dev->qps, dev_node) {
		efa_wq_flush(&qp->sq.wq);
		efa_wq_flush(&qp->rq.wq);
	}
}

/**
 * efa_stop() - stop the device, or wait for whoever is stopping it
 * @dev: the adapter, which may be dead or gone
 * @reason: what the device is told, if this is the first call
 *
 * Context: Sleeps for a bounded time. Waits for no consumer and no memory.
 */
void efa_stop(struct efa_dev *dev, enum efa_reset_reason reason)
{
	guard(mutex)(&dev->stop_lock);

	if (dev->stopped)
		return;
	WRITE_ONCE(dev->stopped, true);

	/* Not here, as it waits for each application's mmap lock. */
	if (dev->ibdev)
		queue_work(system_dfl_wq, &to_efa_ibdev(dev->ibdev)->revocation);

	efa_halt_queues(dev);
	efa_end_dma(dev, reason);
	/* Not sooner: a consumer frees a buffer when its request completes. */
	efa_flush_queues(dev);

	if (dev->ibdev) {
		struct ib_event event = {
			.device = dev->ibdev,
			.event = IB_EVENT_DEVICE_FATAL,
		};

		ib_dispatch_event(&event);
	}
	if (dev->recovery)
		mod_delayed_work(system_dfl_wq, dev->recovery, 0);
}

/* Add a new CQ or QP to those that a stop must see, unless it is too late. */
int efa_track(struct efa_dev *dev, struct list_head *node, struct list_head *list)
{
	guard(mutex)(&dev->stop_lock);

	if (dev->stopped)
		return -ENODEV;
	list_add_tail(node, list);
	return 0;
}

void efa_untrack(struct efa_dev *dev, struct list_head *node)
{
	guard(mutex)(&dev->stop_lock);
	list_del(node);
}
