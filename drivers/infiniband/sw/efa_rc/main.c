// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module and its parameters. */

#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "verbs/link.h"

struct efa_rc_params efa_rc_params = {
	.port = 3834,
	.direct_threshold = SZ_32K,
	.pool_mrs = 512,
	/* nvmet and isert size every queue entry by it. */
	.max_sge = 16,
	.max_connections = SZ_16K,
	.coalesce_us = 250,
	.max_adapters = 4,
	.outage_secs = 15,
};

struct workqueue_struct *efa_rc_conn_wq;
struct workqueue_struct *efa_rc_hw_wq;
struct workqueue_struct *efa_rc_user_wq;
struct workqueue_struct *efa_rc_recall_wq;
struct workqueue_struct *efa_rc_cm_wq;
DEFINE_PER_CPU(struct efa_rc_stats, efa_rc_host_stats);

static const struct efa_rc_limits {
	const unsigned int *value;
	unsigned int min, max;
} efa_rc_limits[] = {
	{ &efa_rc_params.port, 1, U16_MAX },
	{ &efa_rc_params.direct_threshold, 1, EFA_RC_MAX_MESSAGE },
	{ &efa_rc_params.pool_mrs, 2, SZ_64K },
	/* SMB Direct refuses a device with fewer. */
	{ &efa_rc_params.max_sge, 6, 252 },
	{ &efa_rc_params.max_connections, 1, EFA_RC_MAX_QP },
	{ &efa_rc_params.coalesce_us, 0, USEC_PER_MSEC },
	{ &efa_rc_params.max_adapters, 1, EFA_RC_MAX_ADAPTERS },
	{ &efa_rc_params.outage_secs, 1, 3600 },
};

static int efa_rc_set_limited(const char *text, const struct kernel_param *kp)
{
	const struct efa_rc_limits *limits = efa_rc_limits;

	while (limits->value != kp->arg)
		limits++;
	return param_set_uint_minmax(text, kp, limits->min, limits->max);
}

/* For the parameters in efa_rc_limits[], and no others. */
static const struct kernel_param_ops efa_rc_limited = {
	.set = efa_rc_set_limited,
	.get = param_get_uint,
};

module_param_cb(port, &efa_rc_limited, &efa_rc_params.port, 0444);
MODULE_PARM_DESC(port, "TCP port of the handshake, the same on every host (default 3834)");

module_param_cb(direct_threshold, &efa_rc_limited, &efa_rc_params.direct_threshold, 0644);
MODULE_PARM_DESC(direct_threshold,
		 "New connections relay transfers shorter than this many bytes (default 32768)");

module_param_cb(pool_mrs, &efa_rc_limited, &efa_rc_params.pool_mrs, 0444);
MODULE_PARM_DESC(pool_mrs,
		 "Hardware MRs to take from each adapter, at most half of its own (default 512)");

module_param_cb(max_sge, &efa_rc_limited, &efa_rc_params.max_sge, 0644);
MODULE_PARM_DESC(max_sge, "SGEs in a request on new links, 6 to 252 (default 16)");

module_param_cb(max_connections, &efa_rc_limited, &efa_rc_params.max_connections, 0644);
MODULE_PARM_DESC(max_connections, "Connections of the whole host (default 16384)");

module_param_cb(coalesce_us, &efa_rc_limited, &efa_rc_params.coalesce_us, 0644);
MODULE_PARM_DESC(coalesce_us,
		 "How long a busy consumer's requests may wait for more, to 1000 (default 250)");

module_param_cb(max_adapters, &efa_rc_limited, &efa_rc_params.max_adapters, 0444);
MODULE_PARM_DESC(max_adapters, "Adapters to use, spread over NUMA nodes, 1 to 64 (default 4)");

module_param_cb(outage_secs, &efa_rc_limited, &efa_rc_params.outage_secs, 0644);
MODULE_PARM_DESC(outage_secs,
		 "How long a connection with no path waits for one, 1 to 3600 (default 15)");

module_param_array_named(adapters, efa_rc_params.adapters, charp, &efa_rc_params.nr_adapters, 0444);
MODULE_PARM_DESC(adapters, "Use just these adapters instead, by PCI address or device name");

module_param_named(force_relayed, efa_rc_params.force_relayed, bool, 0644);
MODULE_PARM_DESC(force_relayed, "New connections use no hardware READ or WRITE (default N)");

module_param_named(integrity, efa_rc_params.integrity, bool, 0644);
MODULE_PARM_DESC(integrity, "New links offer T10 protection information (default N)");

module_param_named(user_verbs, efa_rc_params.user_verbs, bool, 0644);
MODULE_PARM_DESC(user_verbs, "New links serve applications too (default N)");

static const struct efa_rc_workqueue {
	struct workqueue_struct **wq;
	const char *name;
	unsigned int flags;
	int max_active;
} efa_rc_workqueues[] = {
	{ &efa_rc_hw_wq, "efa_rc_hw", WQ_MEM_RECLAIM },
	/* More workers than one host's handshakes can keep waiting for the adapter. */
	{ &efa_rc_conn_wq, "efa_rc_conn", WQ_MEM_RECLAIM, WQ_MAX_ACTIVE },
	{ &efa_rc_cm_wq, "efa_rc_cm", WQ_MEM_RECLAIM, WQ_MAX_ACTIVE },
	{ &efa_rc_user_wq, "efa_rc_user", 0, 16 },
	{ &efa_rc_recall_wq, "efa_rc_recall" },
};

static void efa_rc_workqueues_destroy(void)
{
	int i;

	for (i = ARRAY_SIZE(efa_rc_workqueues) - 1; i >= 0; i--)
		if (*efa_rc_workqueues[i].wq)
			destroy_workqueue(*efa_rc_workqueues[i].wq);
}

static int efa_rc_workqueues_create(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(efa_rc_workqueues); i++) {
		const struct efa_rc_workqueue *each = &efa_rc_workqueues[i];

		*each->wq = alloc_workqueue("%s", WQ_UNBOUND | each->flags, each->max_active,
					    each->name);
		if (!*each->wq)
			return -ENOMEM;
	}
	return 0;
}

static int __init efa_rc_init(void)
{
	int err = efa_rc_workqueues_create() ?: efa_rc_adapters_init(sizeof(struct efa_rc_map));

	if (err)
		goto destroy_workqueues;

	err = efa_rc_links_init();
	if (err)
		goto exit_adapters;

	return 0;

exit_adapters:
	efa_rc_adapters_exit();
destroy_workqueues:
	efa_rc_workqueues_destroy();
	return err;
}

static void __exit efa_rc_exit(void)
{
	efa_rc_links_exit();
	efa_rc_adapters_exit();
	efa_rc_workqueues_destroy();
	/* A softirq may still be on its way out of our code. */
	synchronize_rcu();
}

module_init(efa_rc_init);
module_exit(efa_rc_exit);

MODULE_DESCRIPTION("Reliable connections over the Elastic Fabric Adapter");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("efa_rc");
