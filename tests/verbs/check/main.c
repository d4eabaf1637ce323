// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What "efa-rc check" cannot do from user space. It writes a command to the
 * parameter "run", and reads back "ok", the name of an error, or a report.
 */
#include <linux/module.h>

#include "check.h"

/* Under the core's lock for this module's parameters. */
static char report[SZ_4K];

static int on_adapter(const char *command, const char *name)
{
	struct ib_device *device = ib_device_get_by_name(name, RDMA_DRIVER_EFA);
	int err = 0;

	if (!device)
		return -ENODEV;

	if (!device->kverbs_provider)
		err = -EOPNOTSUPP;
	else if (!strcmp(command, "assumptions"))
		err = check_assumptions(device, report);
	else if (strcmp(command, "verbs"))
		err = -EINVAL;
	ib_device_put(device);
	return err;
}

static int run(const char *text, const struct kernel_param *kp)
{
	char command[16], target[64];
	int err;

	if (sscanf(text, "%15s %63s", command, target) != 2)
		return -EINVAL;

	strscpy(report, "ok", sizeof(report));
	err = strcmp(command, "path") ? on_adapter(command, target) : check_path(target);
	if (err)
		snprintf(report, sizeof(report), "%pe", ERR_PTR(err));
	return 0;
}

static int show(char *buffer, const struct kernel_param *kp)
{
	return sysfs_emit(buffer, "%s\n", report);
}

module_param_call(run, run, show, NULL, 0600);
MODULE_PARM_DESC(run, "verbs ADAPTER, assumptions ADAPTER or path ADDRESS");

MODULE_DESCRIPTION("The kernel's part of efa-rc check");
MODULE_LICENSE("Dual BSD/GPL");
