// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The PCI driver. An error, a function reset, suspend and shutdown each hold
 * the adapter stopped, and leave the rest to its recovery.
 */
#include <linux/crash_dump.h>
#include <linux/module.h>

#include "efa_function.h"

/*
 * A kernel that crashed, or whose driver had no shutdown, has left its queues running
 * in memory that is now ours. The adapter's own reset needs bus mastering to be seen,
 * so a function reset comes first. Without one, it takes seconds to be safe, which
 * we spend only on a sign of such a past.
 */
static void efa_end_old_dma(struct efa_function *function)
{
	struct pci_dev *pdev = function->pdev;
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	pci_clear_master(pdev);
	pci_save_state(pdev);

	function->unconfirmed_reset = (command & PCI_COMMAND_MASTER) || is_kdump_kernel() ||
				      reset_devices;
	efa_reset_function(function);
}

static int efa_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct efa_function *function = efa_function_create(pdev);
	int err;

	if (IS_ERR(function))
		return PTR_ERR(function);

	efa_end_old_dma(function);
	err = efa_run_begin(function);
	if (err) {
		efa_function_destroy(function);
		return err;
	}

	pci_set_drvdata(pdev, function);
	efa_recovery_enable(function);
	return 0;
}

static void efa_remove(struct pci_dev *pdev)
{
	struct efa_function *function = pci_get_drvdata(pdev);

	efa_recovery_disable(function);
	efa_run_end(function);
	/* The next driver would turn bus mastering on, and let the old queues go on. */
	if (function->unconfirmed_reset && pci_device_is_present(pdev))
		efa_reset_function(function);
	efa_function_destroy(function);
}

static void efa_shutdown(struct pci_dev *pdev)
{
	efa_hold(pci_get_drvdata(pdev), EFA_HOLD_SHUTDOWN);
}

static int efa_suspend(struct device *dev)
{
	efa_hold(dev_get_drvdata(dev), EFA_HOLD_SUSPEND);
	return 0;
}

static int efa_resume(struct device *dev)
{
	efa_release(dev_get_drvdata(dev), EFA_HOLD_SUSPEND);
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(efa_pm_ops, efa_suspend, efa_resume);

/* Even after an error that spares the link, a doorbell or a completion may be lost. */
static pci_ers_result_t efa_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	struct efa_function *function = pci_get_drvdata(pdev);

	efa_note_pci_error(function);
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;

	efa_hold(function, EFA_HOLD_PCI_ERROR);
	return state == pci_channel_io_perm_failure ? PCI_ERS_RESULT_DISCONNECT :
						      PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t efa_slot_reset(struct pci_dev *pdev)
{
	if (!pci_device_is_present(pdev))
		return PCI_ERS_RESULT_DISCONNECT;

	efa_after_link_reset(pci_get_drvdata(pdev));
	return PCI_ERS_RESULT_RECOVERED;
}

static void efa_error_resume(struct pci_dev *pdev)
{
	efa_release(pci_get_drvdata(pdev), EFA_HOLD_PCI_ERROR);
}

static void efa_reset_prepare(struct pci_dev *pdev)
{
	efa_hold(pci_get_drvdata(pdev), EFA_HOLD_RESET);
}

static void efa_reset_done(struct pci_dev *pdev)
{
	efa_release(pci_get_drvdata(pdev), EFA_HOLD_RESET);
}

static const struct pci_error_handlers efa_error_handlers = {
	.error_detected = efa_error_detected,
	.slot_reset = efa_slot_reset,
	.resume = efa_error_resume,
	.reset_prepare = efa_reset_prepare,
	.reset_done = efa_reset_done,
};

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
	.err_handler = &efa_error_handlers,
	.driver.pm = pm_sleep_ptr(&efa_pm_ops),
	.dev_groups = efa_pci_groups,
};
module_pci_driver(efa_pci_driver);

MODULE_DESCRIPTION("Elastic Fabric Adapter (EFA) driver");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_SOFTDEP("pre: ib_uverbs");
MODULE_VERSION(__stringify(EFA_COMPAT_MAJOR.EFA_COMPAT_MINOR.EFA_COMPAT_PATCH) EFA_COMPAT_KIND
	       "+efa-rc." EFA_RELEASE);
