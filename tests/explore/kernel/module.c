// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Giving each host a copy of the module, and so globals of its own. */

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "world/world.h"

const char *module_path;

/* The loader knows a file that it has seen, under any name. So each host gets another. */
static int copy_module(void)
{
	int from = open(module_path, O_RDONLY);
	int to = memfd_create(KBUILD_MODNAME, 0);

	if (from < 0 || to < 0 || sendfile(to, from, NULL, INT_MAX) <= 0)
		fail("cannot copy %s: %s", module_path, strerror(errno));
	close(from);
	return to;
}

static void *symbol(const char *name)
{
	void *found = dlsym(this_host->module, name);

	if (!found)
		fail("%s", dlerror());
	return found;
}

static void set_param(const char *name, unsigned int value)
{
	const struct kernel_param *param;
	char text[64];

	if (!value)
		return;

	snprintf(text, sizeof(text), "param_%s", name);
	param = symbol(text);
	snprintf(text, sizeof(text), "%u", value);
	WARN_ON(param->ops->set(text, param));
}

void module_load(void)
{
	struct host *host = this_host;
	char name[64];

	/* By a name that the sanitizers' symbolizer can open too. */
	host->module_fd = host->module_fd ?: copy_module();
	snprintf(name, sizeof(name), "/proc/%d/fd/%d", getpid(), host->module_fd);
	host->module = dlopen(name, RTLD_NOW | RTLD_LOCAL);
	if (!host->module)
		fail("%s", dlerror());

	set_param("direct_threshold", host->spec.direct_threshold);
	set_param("pool_mrs", host->spec.pool_mrs);
	set_param("force_relayed", host->spec.force_relayed);
	set_param("user_verbs", host->spec.application);
	WARN_ON((*(int (**)(void))symbol("module_entry"))());
}

void module_unload(void)
{
	void (**leave)(void) = symbol("module_leave");

	(*leave)();
	check_no_allocations(this_host);
	dlclose(this_host->module);
}

int param_set_uint_minmax(const char *text, const struct kernel_param *param, u32 low, u32 high)
{
	unsigned long value = strtoul(text, NULL, 0);

	if (value < low || value > high)
		return -EINVAL;

	*(unsigned int *)param->arg = value;
	return 0;
}

int param_set_bool(const char *text, const struct kernel_param *param)
{
	*(bool *)param->arg = *text == '1';
	return 0;
}

unsigned int num_online_cpus(void)
{
	return this_host->spec.cpus;
}

unsigned int num_online_nodes(void)
{
	return this_host->spec.nodes;
}
