// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which of the host's adapters get a rail. A large host has 32, and most of them
 * are there for its accelerators. The callers hold the lock of the list.
 */

#include <linux/nodemask.h>

#include "adapters.h"

static int efa_rc_node_of(const struct efa_rc_adapter *adapter)
{
	return dev_to_node(adapter->ibdev->dma_device);
}

static bool efa_rc_has_name(const struct efa_rc_adapter *adapter, const char *name)
{
	/* A rename would free dev_name()'s string under us. */
	return !strcasecmp(name, adapter->ibdev->name) ||
	       !strcasecmp(name, dev_name(adapter->ibdev->dma_device));
}

static bool efa_rc_is_named(const struct efa_rc_adapter *adapter)
{
	unsigned int i;

	for (i = 0; i < efa_rc_params.nr_adapters; i++)
		if (efa_rc_has_name(adapter, efa_rc_params.adapters[i]))
			return true;
	return false;
}

static unsigned int efa_rc_rails_on(struct list_head *adapters, int node)
{
	struct efa_rc_adapter *adapter;
	unsigned int count = 0;

	list_for_each_entry(adapter, adapters, node)
		count += adapter->rail && efa_rc_node_of(adapter) == node;
	return count;
}

/**
 * efa_rc_choose_adapter() - find the next adapter to try
 * @adapters: all of the host's
 * @settled: no more are about to come. They come node by node, so until then
 *	none of the nodes gets more than its share.
 *
 * Return: an adapter that has no rail and has not been tried, or NULL.
 */
struct efa_rc_adapter *efa_rc_choose_adapter(struct list_head *adapters, bool settled)
{
	unsigned int limit = efa_rc_params.max_adapters, rails = 0;
	unsigned int fewest = settled ? limit : DIV_ROUND_UP(limit, num_online_nodes());
	struct efa_rc_adapter *adapter, *best = NULL;

	list_for_each_entry(adapter, adapters, node) {
		unsigned int neighbours = efa_rc_rails_on(adapters, efa_rc_node_of(adapter));

		rails += !!adapter->rail;
		if (adapter->rail || adapter->tried)
			continue;

		if (efa_rc_is_named(adapter))
			return adapter;
		if (!efa_rc_params.nr_adapters && neighbours < fewest) {
			best = adapter;
			fewest = neighbours;
		}
	}
	return rails < limit ? best : NULL;
}

void efa_rc_report_unknown_names(struct list_head *adapters)
{
	unsigned int i;

	for (i = 0; i < efa_rc_params.nr_adapters; i++) {
		struct efa_rc_adapter *adapter;
		bool known = false;

		list_for_each_entry(adapter, adapters, node)
			known |= efa_rc_has_name(adapter, efa_rc_params.adapters[i]);
		if (!known)
			pr_warn("the parameter 'adapters' names '%s', which is no EFA adapter of this host\n",
				efa_rc_params.adapters[i]);
	}
}
