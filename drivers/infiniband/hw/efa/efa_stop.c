// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stopping the device.
 *
 * Faults, a failed probe, suspend, removal and shutdown all end in efa_stop().
 * Afterwards the device does no DMA, every outstanding request has a
 * completion, destroying an object succeeds and creating one fails.
 */
#include "efa_objects.h"

/* Not the admin timeout, which can be short: a long RDMA delays its whole queue. */
#define EFA_MR_WAIT_MS		60000
#define EFA_BUSY_WAIT_MS	2000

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

static void efa_stop_work(struct work_struct *work)
{
	struct efa_dev *dev = container_of(work, struct efa_dev, stop_work);

	efa_stop(dev, dev->fault_reason);
}

/* Record the first fault, and have the device stopped soon. Any context. */
void efa_fail(struct efa_dev *dev, enum efa_reset_reason reason, const char *fmt, ...)
{
	unsigned long flags;
	va_list args;

	spin_lock_irqsave(&dev->fault_lock, flags);
	if (!dev->fault[0] && !READ_ONCE(dev->stopped)) {
		va_start(args, fmt);
		vsnprintf(dev->fault, sizeof(dev->fault), fmt, args);
		va_end(args);
		dev->fault_reason = reason;
		dev_err(&dev->pdev->dev, "%s; stopping the device\n", dev->fault);
		queue_work(dev->wq, &dev->stop_work);
	}
	spin_unlock_irqrestore(&dev->fault_lock, flags);
}

/* Return: whether there has been a fault. If not, @fault is left alone. */
bool efa_get_fault(struct efa_dev *dev, char fault[EFA_FAULT_SIZE])
{
	bool failed;

	spin_lock_irq(&dev->fault_lock);
	failed = dev->fault[0];
	if (failed)
		strscpy(fault, dev->fault, EFA_FAULT_SIZE);
	spin_unlock_irq(&dev->fault_lock);
	return failed;
}

/*
 * The device gave a new object an id that is in use or cannot exist. A destroy
 * command with that id might end another object, and leave this one with its
 * memory. Return: -EIO, once the device is stopped.
 */
int efa_reject_id(struct efa_dev *dev, const char *kind, u32 id)
{
	efa_fail(dev, EFA_RESET_BAD_STATE, "a new %s has the false id %#x", kind, id);
	efa_stop(dev, EFA_RESET_BAD_STATE);
	return -EIO;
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

/* Set up all that efa_stop() relies on, without touching the device. */
int efa_dev_init(struct efa_dev *dev, struct pci_dev *pdev)
{
	dev->pdev = pdev;
	dev->mr_wait_ms = EFA_MR_WAIT_MS;
	dev->busy_wait_ms = EFA_BUSY_WAIT_MS;
	efa_admin_init(&dev->admin);
	efa_remnants_init(dev);
	spin_lock_init(&dev->aenq.lock);
	spin_lock_init(&dev->shares_lock);
	spin_lock_init(&dev->fault_lock);
	mutex_init(&dev->stop_lock);
	INIT_LIST_HEAD(&dev->cqs);
	INIT_LIST_HEAD(&dev->qps);
	INIT_WORK(&dev->stop_work, efa_stop_work);

	/* Writeback may be waiting for the completions that a stop produces. */
	dev->wq = alloc_ordered_workqueue("efa-%s", WQ_MEM_RECLAIM, pci_name(pdev));
	return dev->wq ? 0 : -ENOMEM;
}

void efa_dev_cleanup(struct efa_dev *dev)
{
	destroy_workqueue(dev->wq);
}
