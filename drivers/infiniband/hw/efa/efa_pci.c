// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life cycle of the PCI function.
 *
 * The memory of the admin and event queues is device-managed, so it is freed
 * only after probe or remove has returned, and with that after efa_stop().
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>

#include "efa.h"

static int efa_pci_enable(struct efa_dev *dev)
{
	struct pci_dev *pdev = dev->pdev;
	int err;

	if (!(pci_resource_flags(pdev, EFA_REG_BAR) & IORESOURCE_MEM) ||
	    !(pci_resource_flags(pdev, EFA_SEND_RING_BAR) & IORESOURCE_MEM) ||
	    pci_resource_len(pdev, EFA_REG_BAR) < EFA_REGS_SIZE)
		return -ENXIO;

	/* An earlier binding may have left a wider mask. */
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
		efa_stop(dev, EFA_RESET_INIT_FAILED);
		efa_mgmt_irq_cleanup(dev);
		return err;
	}

	efa_write_reg(dev, EFA_REG_IRQ_MASK, 0);
	return 0;
}

static void efa_close(struct efa_dev *dev, enum efa_reset_reason reason)
{
	efa_stop(dev, reason);
	efa_mgmt_irq_cleanup(dev);
}

/* Create what all consumers share, and let them in. */
static int efa_start(struct efa_dev *dev)
{
	int err;

	err = efa_read_features(dev) ?: efa_enable_async_events(dev) ?:
	      efa_alloc_number(dev, EFA_CMD_ALLOC_UAR, &dev->uarn);
	if (err)
		return err;

	efa_describe_host(dev);

	err = efa_eqs_create(dev);
	if (err)
		goto err_free_uar;

	err = efa_eq_irqs_init(dev);
	if (err)
		goto err_destroy_eqs;

	err = efa_register(dev);
	if (err)
		goto err_free_irqs;

	return 0;

err_free_irqs:
	efa_eq_irqs_cleanup(dev);
err_destroy_eqs:
	efa_eqs_destroy(dev);
err_free_uar:
	efa_free_number(dev, EFA_CMD_FREE_UAR, dev->uarn);
	return err;
}

static void efa_finish(struct efa_dev *dev)
{
	efa_unregister(dev);
	efa_eq_irqs_cleanup(dev);
	efa_eqs_destroy(dev);
	efa_free_number(dev, EFA_CMD_FREE_UAR, dev->uarn);
}

static int efa_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct efa_dev *dev;
	int err;

	dev = devm_kzalloc(&pdev->dev, sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	pci_set_drvdata(pdev, dev);

	err = efa_dev_init(dev, pdev);
	if (err)
		return err;

	err = efa_pci_enable(dev);
	if (err)
		goto err_cleanup;

	err = efa_open(dev);
	if (err)
		goto err_disable;

	err = efa_start(dev);
	if (err)
		goto err_close;

	return 0;

err_close:
	efa_close(dev, EFA_RESET_INIT_FAILED);
err_disable:
	efa_pci_disable(dev);
err_cleanup:
	efa_dev_cleanup(dev);
	return err;
}

static void efa_remove(struct pci_dev *pdev)
{
	struct efa_dev *dev = pci_get_drvdata(pdev);

	/* Spare the first destroy command its timeout. */
	if (!pci_device_is_present(pdev))
		efa_stop(dev, EFA_RESET_OTHER);

	efa_finish(dev);
	efa_close(dev, EFA_RESET_NORMAL);
	efa_pci_disable(dev);
	efa_dev_cleanup(dev);
}

static void efa_shutdown(struct pci_dev *pdev)
{
	efa_stop(pci_get_drvdata(pdev), EFA_RESET_SHUTDOWN);
}

/*
 * Installation checks read this to see which vendor's module pins accelerator
 * memory. None does: such memory is registered as a dmabuf.
 */
static ssize_t p2p_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "\n");
}
static DEVICE_ATTR_RO(p2p);

static struct attribute *efa_pci_attrs[] = {
	&dev_attr_p2p.attr,
	NULL
};
ATTRIBUTE_GROUPS(efa_pci);

static const struct pci_device_id efa_pci_ids[] = {
	{ PCI_VDEVICE(AMAZON, 0xefa0) },
	{ PCI_VDEVICE(AMAZON, 0xefa1) },
	{ PCI_VDEVICE(AMAZON, 0xefa2) },
	{ PCI_VDEVICE(AMAZON, 0xefa3) },
	{ PCI_VDEVICE(AMAZON, 0xefa4) },
	{ }
};
MODULE_DEVICE_TABLE(pci, efa_pci_ids);

static struct pci_driver efa_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = efa_pci_ids,
	.probe = efa_probe,
	.remove = efa_remove,
	.shutdown = efa_shutdown,
	.dev_groups = efa_pci_groups,
};
module_pci_driver(efa_pci_driver);

MODULE_DESCRIPTION("Elastic Fabric Adapter (EFA) driver");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_SOFTDEP("pre: ib_uverbs");
MODULE_VERSION(__stringify(EFA_COMPAT_MAJOR.EFA_COMPAT_MINOR.EFA_COMPAT_PATCH) EFA_COMPAT_KIND
	       "+efa-rc." EFA_RELEASE);
