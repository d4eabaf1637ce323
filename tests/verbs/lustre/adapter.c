// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding the adapter, the pool of MRs, and the order in which it all ends. */
#include <linux/inet.h>
#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "lnd.h"

static char *device_name = "efa_0";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The adapter to test");

static unsigned int num_mrs = 2048 + 4096 * NUM_DATA_QPS;
module_param_named(mrs, num_mrs, uint, 0444);
MODULE_PARM_DESC(mrs, "MRs in the pool; by default as many as kefalnd has");

static unsigned int max_receives = UINT_MAX;
module_param_named(receives, max_receives, uint, 0444);
MODULE_PARM_DESC(receives, "Receives to post on each QP; by default its depth");

struct adapter adapter;

static DECLARE_KFIFO_PTR(pool, struct ib_mr *);
static DEFINE_SPINLOCK(pool_lock);

struct ib_mr *take_mr(void)
{
	struct ib_mr *mr;

	return kfifo_out_spinlocked(&pool, &mr, 1, &pool_lock) ? mr : NULL;
}

void give_mr(struct ib_mr *mr)
{
	kfifo_in_spinlocked(&pool, &mr, 1, &pool_lock);
}

static int fill_pool(void)
{
	int err = kfifo_alloc(&pool, num_mrs, GFP_KERNEL);

	while (!err && kfifo_len(&pool) < num_mrs) {
		struct ib_mr *mr = ib_alloc_mr(adapter.pd, IB_MR_TYPE_MEM_REG, MR_PAGES);

		err = PTR_ERR_OR_ZERO(mr);
		if (!err)
			give_mr(mr);
	}
	return err;
}

static int find_adapter(void)
{
	struct ib_device *device = ib_device_get_by_name(device_name, RDMA_DRIVER_EFA);

	if (!device)
		return -ENODEV;

	if (WARN_ON(!device->kverbs_provider) || WARN_ON(!device->ops.owner) ||
	    WARN_ON(!dev_is_pci(device->dev.parent)) || WARN_ON(!device->dma_device) ||
	    WARN_ON(device->ops.query_gid(device, 0, 0, &adapter.gid)) ||
	    !try_module_get(device->ops.owner)) {
		ib_device_put(device);
		return -EINVAL;
	}
	adapter.device = device;
	return 0;
}

/* The receives are still posted. Undoes any part of open_adapter(). */
static void close_adapter(void)
{
	struct ib_mr *mr;
	int i;

	traffic_cleanup();
	WRITE_ONCE(adapter.stopping, true);
	flush_workqueue(adapter.wq);

	while ((mr = take_mr()))
		WARN_ON(ib_dereg_mr(mr));
	kfifo_free(&pool);

	queue_destroy_qp(&adapter.control);
	for (i = 0; i < NUM_DATA_QPS; i++)
		queue_destroy_qp(&adapter.data[i]);

	queue_close(&adapter.control);
	for (i = 0; i < NUM_DATA_QPS; i++)
		queue_close(&adapter.data[i]);
	if (!IS_ERR(adapter.pd))
		ib_dealloc_pd(adapter.pd);
}

static int open_adapter(void)
{
	int i, err;

	adapter.pd = ib_alloc_pd(adapter.device, 0);
	err = PTR_ERR_OR_ZERO(adapter.pd) ?: queue_open(&adapter.control, max_receives);
	for (i = 0; !err && i < NUM_DATA_QPS; i++)
		err = queue_open(&adapter.data[i], max_receives);
	return err ?: fill_pool() ?: traffic_init();
}

static void release_adapter(void)
{
	module_put(adapter.device->ops.owner);
	ib_device_put(adapter.device);
}

static int get_address(char *text, const struct kernel_param *param)
{
	return sysfs_emit(text, "%pI6c %u %u\n", adapter.gid.raw, adapter.control.qp->qp_num,
			  adapter.control.qkey);
}

static int set_peer(const char *text, const struct kernel_param *param)
{
	struct queue_address control;
	union ib_gid gid;

	if (!adapter.control.qp || adapter.control.ah || !in6_pton(text, -1, gid.raw, ' ', &text) ||
	    sscanf(text, "%u %u", &control.qpn, &control.qkey) != 2)
		return -EINVAL;
	return traffic_greet(&gid, control);
}

static int set_rounds(const char *text, const struct kernel_param *param)
{
	unsigned int rounds;

	if (!adapter.data[NUM_DATA_QPS - 1].ah)
		return -ENOTCONN;
	return kstrtouint(text, 0, &rounds) ?: traffic_run(rounds);
}

module_param_call(address, NULL, get_address, NULL, 0444);
MODULE_PARM_DESC(address, "This end's GID, control QP and Q_Key");
module_param_call(peer, set_peer, NULL, NULL, 0200);
MODULE_PARM_DESC(peer, "The other end's address; writing waits for it to be given ours");
module_param_call(rounds, set_rounds, NULL, NULL, 0200);
MODULE_PARM_DESC(rounds, "Writing runs so many transfers on each stream");

static int __init lnd_init(void)
{
	int err = find_adapter();

	if (err)
		return err;

	adapter.wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	if (!adapter.wq) {
		err = -ENOMEM;
		goto err_release;
	}

	err = open_adapter();
	if (err)
		goto err_close;
	return 0;

err_close:
	close_adapter();
	destroy_workqueue(adapter.wq);
err_release:
	release_adapter();
	return err;
}
module_init(lnd_init);

static void __exit lnd_exit(void)
{
	close_adapter();
	destroy_workqueue(adapter.wq);
	release_adapter();
}
module_exit(lnd_exit);

MODULE_DESCRIPTION("Lustre's use of EFA's kernel verbs, as a test");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_SOFTDEP("pre: efa");
