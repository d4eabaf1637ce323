// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One run of the adapter, from a reset to the next.
 *
 * A run has a struct efa_dev and an RDMA device of its own, and hands neither to
 * the next. It begins by resetting the adapter, opens the admin queue, creates the
 * event queues, and registers with the core last. It ends in the reverse order,
 * so that on a healthy adapter the consumers can still destroy their objects.
 * The same steps work on a stopped one, where each admin command fails at once.
 *
 * The memory of the admin and event queues is device-managed. It is freed with
 * the run's group of resources, and so only after efa_stop(). If the adapter did
 * not confirm that stop's reset, it may still have the addresses. The struct
 * efa_function remembers this, and bus mastering stays off until another reset.
 */
#include <linux/dma-mapping.h>
#include <linux/sched/mm.h>

#include "efa_function.h"

static int efa_pci_enable(struct efa_dev *dev)
{
	struct pci_dev *pdev = dev->pdev;
	int err;

	if (!(pci_resource_flags(pdev, EFA_REG_BAR) & IORESOURCE_MEM) ||
	    !(pci_resource_flags(pdev, EFA_SEND_RING_BAR) & IORESOURCE_MEM) ||
	    pci_resource_len(pdev, EFA_REG_BAR) < EFA_REGS_SIZE)
		return -ENXIO;

	/* An earlier run may have left a wider mask. */
	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(32));
	if (err)
		return err;

	err = pci_enable_device_mem(pdev);
	if (err)
		return err;

	err = pci_request_mem_regions(pdev, KBUILD_MODNAME);
	if (err)
		goto err_disable;

	dev->regs.base = pci_iomap(pdev, EFA_REG_BAR, EFA_REGS_SIZE);
	if (!dev->regs.base) {
		err = -ENOMEM;
		goto err_release;
	}

	if (dev->unconfirmed_reset)
		efa_reset_unseen(dev);
	dev->unconfirmed_reset = false;

	pci_set_master(pdev);
	return 0;

err_release:
	pci_release_mem_regions(pdev);
err_disable:
	pci_disable_device(pdev);
	return err;
}

static void efa_pci_disable(struct efa_dev *dev)
{
	pci_iounmap(dev->pdev, dev->regs.base);
	pci_release_mem_regions(dev->pdev);
	pci_disable_device(dev->pdev);
}

static void efa_close(struct efa_dev *dev, enum efa_reset_reason reason)
{
	efa_stop(dev, reason);
	efa_mgmt_irq_cleanup(dev);
}

/* Bring the device as far as running admin commands. */
static int efa_open(struct efa_dev *dev)
{
	struct device *dma_dev = &dev->pdev->dev;
	int err;

	err = efa_regs_init(dev) ?: efa_identify(dev);
	if (err)
		return err;

	err = dma_set_mask_and_coherent(dma_dev, DMA_BIT_MASK(dev->dma_width));
	if (err)
		return dev_err_probe(dma_dev, err, "cannot use %u-bit DMA\n", dev->dma_width);
	dma_set_max_seg_size(dma_dev, UINT_MAX);

	err = efa_mgmt_irq_init(dev);
	if (err)
		return dev_err_probe(dma_dev, err, "cannot set up MSI-X\n");

	err = efa_admin_open(dev) ?: efa_aenq_open(dev);
	if (err) {
		efa_close(dev, EFA_RESET_INIT_FAILED);
		return err;
	}

	efa_write_reg(dev, EFA_REG_IRQ_MASK, 0);
	return 0;
}

/* Create what all consumers share, and let them in. A failure closes the device. */
static int efa_start(struct efa_dev *dev)
{
	int err;

	err = efa_read_features(dev) ?: efa_enable_async_events(dev) ?:
	      efa_alloc_number(dev, false, EFA_CMD_ALLOC_UAR, &dev->uarn);
	if (err)
		goto err_close;

	efa_describe_host(dev);

	err = efa_eqs_create(dev);
	if (err)
		goto err_free_uar;

	err = efa_eq_irqs_init(dev);
	if (err)
		goto err_destroy_eqs;

	efa_watchdog_start(dev);
	err = efa_register(dev);
	if (err)
		goto err_stop_watchdog;

	return 0;

err_stop_watchdog:
	efa_watchdog_stop(dev);
	efa_eq_irqs_cleanup(dev);
err_destroy_eqs:
	efa_eqs_destroy(dev);
err_free_uar:
	efa_free_number(dev, EFA_CMD_FREE_UAR, dev->uarn);
err_close:
	efa_close(dev, EFA_RESET_INIT_FAILED);
	return err;
}

static int efa_bring_up(struct efa_dev *dev)
{
	int err;

	err = efa_pci_enable(dev);
	if (err)
		return err;

	err = efa_open(dev) ?: efa_start(dev);
	if (err)
		efa_pci_disable(dev);
	return err;
}

static void efa_run_free(struct efa_function *function, struct efa_dev *dev)
{
	function->unconfirmed_reset = dev->unconfirmed_reset;
	drain_workqueue(dev->wq);
	devres_release_group(&function->pdev->dev, dev);
	kfree(dev);
}

/* Return: -EPROTO if the first command failed, and might work with @basic_admin. */
static int efa_run_try(struct efa_function *function, bool basic_admin)
{
	struct pci_dev *pdev = function->pdev;
	struct efa_dev *dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	int err;

	if (!dev || !devres_open_group(&pdev->dev, dev, GFP_KERNEL)) {
		kfree(dev);
		return -ENOMEM;
	}

	dev->recovery = &function->work;
	dev->basic_admin = basic_admin;
	dev->unconfirmed_reset = function->unconfirmed_reset;

	/* For after a reset of the link or the function. Each restore uses it up. */
	pci_save_state(pdev);
	efa_dev_init(dev, pdev, function->wq);
	err = efa_bring_up(dev);
	devres_close_group(&pdev->dev, dev);
	if (err) {
		if (dev->admin.checksums && !dev->limits.features && !dev->unconfirmed_reset)
			err = -EPROTO;
		efa_run_free(function, dev);
		return err;
	}
	function->unconfirmed_reset = false;
	function->dev = dev;
	return 0;
}

/*
 * Reset the adapter, and register it as a new RDMA device. The later forms of the
 * admin queue are known only from drafts, while older drivers show that adapters
 * still take the first.
 */
int efa_run_begin(struct efa_function *function)
{
	int err = efa_run_try(function, false);

	if (err != -EPROTO)
		return err;

	dev_warn(&function->pdev->dev, "trying the admin queue of interface 0.1\n");
	return efa_run_try(function, true);
}

static void efa_unregister_work(struct work_struct *work)
{
	struct efa_function *function = container_of(work, struct efa_function, unregister_work);
	unsigned int noio = memalloc_noio_save();

	efa_unregister(function->dev);
	memalloc_noio_restore(noio);
	complete_all(&function->unregistered);
}

/*
 * Unregister the run's device, which can take for ever: Lustre is no ib_client,
 * and so is not told to leave. Return: whether efa_run_end() would not wait.
 */
bool efa_run_unregister(struct efa_function *function, unsigned long timeout)
{
	if (!function->dev)
		return true;

	if (!function->unregistering) {
		function->unregistering = true;
		init_completion(&function->unregistered);
		INIT_WORK(&function->unregister_work, efa_unregister_work);
		queue_work(system_dfl_wq, &function->unregister_work);
	}
	return wait_for_completion_timeout(&function->unregistered, timeout);
}

void efa_run_end(struct efa_function *function)
{
	struct efa_dev *dev = function->dev;

	if (!dev)
		return;

	/* Spare the first destroy command its timeout. */
	if (!pci_device_is_present(dev->pdev))
		efa_stop(dev, EFA_RESET_OTHER);

	if (function->unregistering)
		flush_work(&function->unregister_work);
	else
		efa_unregister(dev);
	function->unregistering = false;

	efa_watchdog_stop(dev);
	efa_eq_irqs_cleanup(dev);
	efa_eqs_destroy(dev);
	efa_free_number(dev, EFA_CMD_FREE_UAR, dev->uarn);
	efa_close(dev, EFA_RESET_NORMAL);
	efa_pci_disable(dev);
	efa_run_free(function, dev);
	function->dev = NULL;
}
