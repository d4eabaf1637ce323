// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What "efa-rc check" cannot do from user space. It writes a command to the
 * parameter "run", and reads back "ok", the name of an error, or a report.
 */
#include <linux/module.h>

#include "check.h"

/* Under the core's lock for this module's parameters. */
static char command[16], target[64], report[SZ_4K];
static int result;

/* The core offers every device, and keeps it meanwhile. */
static int offered(struct ib_device *device)
{
	if (strcmp(dev_name(&device->dev), target))
		return -EOPNOTSUPP;

	if (!device->kverbs_provider)
		result = -EOPNOTSUPP;
	else if (!strcmp(command, "assumptions"))
		result = check_assumptions(device, report);
	else
		result = strcmp(command, "verbs") ? -EINVAL : 0;
	return -EOPNOTSUPP;
}

static int on_adapter(void)
{
	struct ib_client client = { .name = KBUILD_MODNAME, .add = offered, .no_kverbs_req = true };
	int err;

	result = -ENODEV;
	err = ib_register_client(&client);
	if (err)
		return err;

	ib_unregister_client(&client);
	return result;
}

static int run(const char *text, const struct kernel_param *kp)
{
	int err;

	if (sscanf(text, "%15s %63s", command, target) != 2)
		return -EINVAL;

	strscpy(report, "ok", sizeof(report));
	err = strcmp(command, "path") ? on_adapter() : check_path(target);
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
