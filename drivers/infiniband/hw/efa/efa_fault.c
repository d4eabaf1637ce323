// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reporting a fault of the device.
 *
 * Any layer may find one, but a stop has to reach into all of them. So the
 * finder only records the fault and queues dev->stop_work, which calls
 * efa_stop(). A finder that is about to free memory which the device may still
 * use then waits for that work.
 */
#include "efa_control.h"

/* Record the first fault, and have the device stopped soon. Any context. */
void efa_fail(struct efa_dev *dev, enum efa_reset_reason reason, const char *fmt, ...)
{
	va_list args;

	guard(spinlock_irqsave)(&dev->fault_lock);

	if (dev->fault[0] || READ_ONCE(dev->stopped))
		return;

	va_start(args, fmt);
	vsnprintf(dev->fault, sizeof(dev->fault), fmt, args);
	va_end(args);
	dev->fault_reason = reason;
	dev_err(&dev->pdev->dev, "%s; stopping the device\n", dev->fault);
	queue_work(dev->wq, &dev->stop_work);
}

/*
 * Wait until the device is stopped. The caller has called efa_fail(), or knows
 * that a stop has begun. It must not hold dev->stop_lock, or run on dev->wq.
 */
void efa_wait_for_stop(struct efa_dev *dev)
{
	flush_work(&dev->stop_work);

	/* efa_fail() queues nothing once a stop has begun, and that stop holds the lock. */
	mutex_lock(&dev->stop_lock);
	mutex_unlock(&dev->stop_lock);
}

/* Return: whether there has been a fault. If not, @fault is left alone. */
bool efa_get_fault(struct efa_dev *dev, char fault[EFA_FAULT_SIZE])
{
	guard(spinlock_irq)(&dev->fault_lock);

	if (dev->fault[0])
		strscpy(fault, dev->fault, EFA_FAULT_SIZE);
	return dev->fault[0];
}

/*
 * The device gave a new object an id that is in use or cannot exist. A destroy
 * command with that id might end another object, and leave this one with its
 * memory. Return: -EIO, once the device is stopped.
 */
int efa_reject_id(struct efa_dev *dev, const char *kind, u32 id)
{
	efa_fail(dev, EFA_RESET_BAD_STATE, "a new %s has the false id %#x", kind, id);
	efa_wait_for_stop(dev);
	return -EIO;
}
