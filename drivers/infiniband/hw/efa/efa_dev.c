// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The first state of a struct efa_dev. */
#include "efa_setup.h"

/* Not the admin timeout, which can be short: a long RDMA delays its whole queue. */
#define EFA_MR_WAIT_MS		60000
#define EFA_BUSY_WAIT_MS	2000

static void efa_stop_work(struct work_struct *work)
{
	struct efa_dev *dev = container_of(work, struct efa_dev, stop_work);

	efa_stop(dev, dev->fault_reason);
}

/* Set up all that efa_stop() relies on, without touching the device. */
void efa_dev_init(struct efa_dev *dev, struct pci_dev *pdev, struct workqueue_struct *wq)
{
	dev->pdev = pdev;
	dev->wq = wq;
	dev->mr_wait_ms = EFA_MR_WAIT_MS;
	dev->busy_wait_ms = EFA_BUSY_WAIT_MS;
	efa_admin_init(&dev->admin);
	efa_linger_init(dev);
	spin_lock_init(&dev->aenq.lock);
	spin_lock_init(&dev->shares_lock);
	spin_lock_init(&dev->fault_lock);
	mutex_init(&dev->stop_lock);
	INIT_LIST_HEAD(&dev->cqs);
	INIT_LIST_HEAD(&dev->qps);
	INIT_WORK(&dev->stop_work, efa_stop_work);
}
