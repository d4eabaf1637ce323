// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter as ib_core sees it: its attributes and its registration. */
#include <linux/module.h>

#include "efa_setup.h"

#define EFA_PKEY		0xffff
#define EFA_DEFAULT_GBPS	100

static int efa_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	struct efa_dev *dev = to_efa_dev(ibdev);
	const struct efa_limits *limits = &dev->limits;

	*attr = (struct ib_device_attr) {
		.vendor_id = dev->pdev->vendor,
		.vendor_part_id = dev->pdev->device,
		.hw_ver = dev->pdev->subsystem_device,
		.page_size_cap = limits->page_sizes,
		.max_mr_size = (u64)limits->max_mr_pages * PAGE_SIZE,
		.max_mr = limits->max_mr,
		.max_pd = limits->max_pd,
		.max_ah = limits->max_ah,
		.max_cq = limits->max_cq,
		.max_cqe = limits->max_cq_depth,
		.max_qp = limits->max_qp,
		.max_qp_wr = min(limits->max_sq_depth, limits->max_rq_descs),
		.max_send_sge = limits->max_send_sge,
		.max_recv_sge = limits->max_recv_sge,
		.max_sge_rd = limits->max_rdma_sge,
		.max_pkeys = 1,
	};
	return efa_user_query_device(dev, udata);
}

/* The verbs give a speed as InfiniBand lanes. Fastest first. */
static const struct efa_link_rate {
	u16 gbps;
	u8 width;
	u16 speed;
} efa_link_rates[] = {
	{ 1600, IB_WIDTH_8X, IB_SPEED_XDR },
	{ 800, IB_WIDTH_8X, IB_SPEED_NDR },
	{ 400, IB_WIDTH_8X, IB_SPEED_HDR },
	{ 200, IB_WIDTH_4X, IB_SPEED_HDR },
	{ 120, IB_WIDTH_12X, IB_SPEED_FDR10 },
	{ 100, IB_WIDTH_4X, IB_SPEED_EDR },
	{ 60, IB_WIDTH_12X, IB_SPEED_DDR },
	{ 50, IB_WIDTH_1X, IB_SPEED_HDR },
	{ 40, IB_WIDTH_4X, IB_SPEED_FDR10 },
	{ 30, IB_WIDTH_12X, IB_SPEED_SDR },
	{ 0, IB_WIDTH_1X, IB_SPEED_EDR },
};

static u32 efa_link_gbps(struct efa_dev *dev)
{
	return dev->limits.link_gbps ?: EFA_DEFAULT_GBPS;
}

static int efa_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	const struct efa_link_rate *rate = efa_link_rates;
	struct efa_dev *dev = to_efa_dev(ibdev);
	bool stopped = READ_ONCE(dev->stopped);

	while (rate->gbps > efa_link_gbps(dev))
		rate++;

	*attr = (struct ib_port_attr) {
		/* The device has no link state of its own. */
		.state = stopped ? IB_PORT_DOWN : IB_PORT_ACTIVE,
		.phys_state = stopped ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_LINK_UP,
		.active_width = rate->width,
		.active_speed = rate->speed,
		.max_msg_sz = dev->limits.mtu,
		.max_mtu = ib_mtu_int_to_enum(dev->limits.mtu),
		.active_mtu = ib_mtu_int_to_enum(dev->limits.mtu),
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.lmc = 1,
		.max_vl_num = 1,
	};
	return 0;
}

/* @speed is in units of 100 Mb/s. */
static int __maybe_unused efa_query_port_speed(struct ib_device *ibdev, u32 port, u64 *speed)
{
	*speed = efa_link_gbps(to_efa_dev(ibdev)) * 10;
	return 0;
}

static int efa_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = 1;
	return 0;
}

static enum rdma_link_layer efa_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_UNSPECIFIED;
}

/* @port is not checked, because Lustre calls this directly and passes 0. */
static int efa_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;
	*gid = to_efa_dev(ibdev)->limits.gid;
	return 0;
}

static int efa_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;
	*pkey = EFA_PKEY;
	return 0;
}

static const struct ib_device_ops efa_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_EFA,
	.uverbs_abi_ver = EFA_UVERBS_ABI_VERSION,

	.query_device = efa_query_device,
	.query_port = efa_query_port,
#ifdef HAVE_QUERY_PORT_SPEED
	.query_port_speed = efa_query_port_speed,
#endif
	.query_gid = efa_query_gid,
	.query_pkey = efa_query_pkey,
	.get_port_immutable = efa_get_port_immutable,
	.get_link_layer = efa_get_link_layer,
};

static void efa_revocation_work(struct work_struct *work)
{
	efa_contexts_revoke(container_of(work, struct efa_ibdev, revocation));
}

int efa_register(struct efa_dev *dev)
{
	struct efa_ibdev *verbs = ib_alloc_device(efa_ibdev, ibdev);
	struct ib_device *ibdev;
	int err;

	if (!verbs)
		return -ENOMEM;
	verbs->dev = dev;
	mutex_init(&verbs->contexts_lock);
	INIT_LIST_HEAD(&verbs->contexts);
	INIT_WORK(&verbs->revocation, efa_revocation_work);

	ibdev = &verbs->ibdev;
	ibdev->dev.parent = &dev->pdev->dev;
	ibdev->node_type = RDMA_NODE_UNSPECIFIED;
	ibdev->node_guid = dev->limits.guid;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = max(dev->num_kernel_eqs, 1);
	ibdev->driver_def = EFA_CORE_HAS_CQ_BUFFERS ? efa_uapi : efa_uapi_with_cq_buffers;
	ib_set_device_ops(ibdev, &efa_ops);
	ib_set_device_ops(ibdev, &efa_object_ops);
	ib_set_device_ops(ibdev, &efa_cntr_ops);
	ib_set_device_ops(ibdev, &efa_stats_ops);

	err = ib_register_device(ibdev, "efa_%d", &dev->pdev->dev);
	if (err) {
		efa_linger_drain(dev);
		ib_dealloc_device(ibdev);
		return err;
	}

	/* Had the device stopped by now, its consumers would never be told. */
	mutex_lock(&dev->stop_lock);
	dev->ibdev = ibdev;
	err = dev->stopped ? -ENODEV : 0;
	mutex_unlock(&dev->stop_lock);
	if (err) {
		unsigned int flags = current->flags;

		/* The core flushes queues that no one with the emergency reserves may wait for. */
		current->flags &= ~PF_MEMALLOC;
		efa_unregister(dev);
		current_restore_flags(flags, PF_MEMALLOC);
		return err;
	}

	ibdev_info(ibdev, "interface %lu.%lu, address %pI6c, capabilities %#x, %u event queues\n",
		   FIELD_GET(EFA_API_MAJOR, dev->api_version),
		   FIELD_GET(EFA_API_MINOR, dev->api_version),
		   dev->limits.gid.raw, dev->limits.caps, dev->num_eqs);
	return 0;
}

/* Waits for kernel consumers to leave, and for applications' calls that are under way. */
void efa_unregister(struct efa_dev *dev)
{
	struct ib_device *ibdev = NULL;

	/* Unregistering waits for the events dispatched so far, so allow no more. */
	scoped_guard(mutex, &dev->stop_lock)
		swap(ibdev, dev->ibdev);

	/* The core may take an application's MR or AH before the QP that is posting with it. */
	WRITE_ONCE(to_efa_ibdev(ibdev)->removing, true);
	cancel_work_sync(&to_efa_ibdev(ibdev)->revocation);
	efa_contexts_revoke(to_efa_ibdev(ibdev));

	ib_unregister_device(ibdev);
	/* Pinned memory refers to the device. */
	efa_linger_drain(dev);
	ib_dealloc_device(ibdev);
}
