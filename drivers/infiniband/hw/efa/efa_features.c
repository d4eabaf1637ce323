// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the device and the host tell each other about themselves. The device's
 * limits become ring sizes and array bounds, so this is where they are checked.
 */
#include <linux/dma-mapping.h>
#include <linux/log2.h>
#include <linux/utsname.h>
#include <linux/version.h>

#include "efa_control.h"

/* Far above any real figure. It bounds a CQ's memory and the time to poll it. */
#define EFA_MAX_SUB_CQS		64

/* Up to 2 GiB. Newer devices have more, but a fast registration and ib_mr cannot say so. */
#define EFA_PAGE_SIZES		GENMASK_ULL(FIELD_MAX(EFA_MR_MODE_PAGE_SHIFT), 0)

#define EFA_ASYNC_GROUPS	(BIT(EFA_ASYNC_FATAL) | BIT(EFA_ASYNC_WARNING) | \
				 BIT(EFA_ASYNC_NOTIFICATION) | BIT(EFA_ASYNC_KEEP_ALIVE))

static bool efa_has_feature(struct efa_dev *dev, enum efa_feature id)
{
	return dev->limits.features & BIT_ULL(id);
}

static int efa_get_feature(struct efa_dev *dev, enum efa_feature id, struct efa_resp *resp)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_GET_FEATURE };

	cmd.feature.id = id;
	return efa_admin_exec(dev, &cmd, resp);
}

/* The deepest ring within @limit, or 0. */
static u32 efa_ring_limit(u32 limit)
{
	return limit ? rounddown_pow_of_two(min(limit, EFA_MAX_RING_DEPTH)) : 0;
}

/* The verbs report counts as int. */
static u32 efa_count_limit(__le32 limit)
{
	return min_t(u32, le32_to_cpu(limit), INT_MAX);
}

static bool efa_parse_device(struct efa_dev *dev, const struct efa_resp *resp)
{
	const struct efa_feature_device *device = &resp->device;
	struct efa_limits *limits = &dev->limits;

	limits->features = le64_to_cpu(device->features);
	limits->page_sizes = le64_to_cpu(device->page_sizes) & EFA_PAGE_SIZES;
	limits->doorbell_bar = le16_to_cpu(device->doorbell_bar);
	limits->caps = le32_to_cpu(device->caps);
	limits->max_rdma_size = le32_to_cpu(device->max_rdma_size);
	limits->guid = device->guid;
	limits->link_gbps = le16_to_cpu(device->link_gbps);

	return device->admin_level && limits->doorbell_bar < PCI_STD_NUM_BARS &&
	       (pci_resource_flags(dev->pdev, limits->doorbell_bar) & IORESOURCE_MEM);
}

static bool efa_parse_queues(struct efa_dev *dev, const struct efa_resp *resp)
{
	const struct efa_feature_queues *queues = &resp->queues;
	struct efa_limits *limits = &dev->limits;
	u32 sq_room = le32_to_cpu(queues->max_sq_bytes) / sizeof(struct efa_wqe);

	limits->max_qp = efa_count_limit(queues->max_qp);
	limits->max_cq = efa_count_limit(queues->max_cq);
	limits->max_mr = efa_count_limit(queues->max_mr);
	limits->max_pd = efa_count_limit(queues->max_pd);
	limits->max_ah = efa_count_limit(queues->max_ah);
	limits->max_mr_pages = le32_to_cpu(queues->max_mr_pages);

	limits->min_sq_depth = le16_to_cpu(queues->min_sq_depth);
	limits->max_sq_depth = efa_ring_limit(min(le32_to_cpu(queues->max_sq_depth), sq_room));
	limits->max_sq_bytes = le32_to_cpu(queues->max_sq_bytes);
	limits->max_rq_descs = efa_ring_limit(le32_to_cpu(queues->max_rq_descs));
	limits->max_cq_depth = efa_ring_limit(le32_to_cpu(queues->max_cq_depth));
	limits->num_sub_cqs = le16_to_cpu(queues->num_sub_cqs);
	limits->max_batch = le16_to_cpu(queues->max_batch);

	limits->max_inline = min_t(u32, le32_to_cpu(queues->max_inline), EFA_WQE_MAX_INLINE);
	limits->max_send_sge = min_t(u16, le16_to_cpu(queues->max_send_sge), EFA_WQE_MAX_SGE);
	limits->max_recv_sge = le16_to_cpu(queues->max_recv_sge);
	limits->max_rdma_sge = min_t(u16, le16_to_cpu(queues->max_rdma_sge), 1);

	return limits->max_sq_depth >= max(limits->min_sq_depth, 2) &&
	       limits->max_rq_descs && limits->max_cq_depth &&
	       limits->max_send_sge && limits->max_recv_sge &&
	       limits->num_sub_cqs && limits->num_sub_cqs <= EFA_MAX_SUB_CQS;
}

static bool efa_parse_queues_2(struct efa_dev *dev, const struct efa_resp *resp)
{
	const struct efa_feature_queues_2 *queues = &resp->queues_2;
	struct efa_limits *limits = &dev->limits;

	limits->max_wide_inline = le16_to_cpu(queues->max_wide_inline);
	if (limits->caps & EFA_CAP_CNTRS) {
		limits->cntr_events = le32_to_cpu(queues->cntr_events);
		limits->max_cntr = le32_to_cpu(queues->max_cntr);
		limits->max_cntr_value = le64_to_cpu(queues->max_cntr_value);
	}
	return true;
}

static bool efa_parse_network(struct efa_dev *dev, const struct efa_resp *resp)
{
	memcpy(dev->limits.gid.raw, resp->network.gid, EFA_GID_SIZE);
	dev->limits.mtu = le32_to_cpu(resp->network.mtu);

	/* A receive completion has 16 bits for the length. */
	return dev->limits.mtu && dev->limits.mtu <= U16_MAX;
}

static bool efa_parse_events(struct efa_dev *dev, const struct efa_resp *resp)
{
	struct efa_limits *limits = &dev->limits;

	limits->max_eq_depth = efa_ring_limit(le32_to_cpu(resp->events.max_eq_depth));
	/* An EQ serves fewer CQs than it has entries, so a shallower one is no use. */
	if (limits->max_eq_depth >= 2)
		limits->max_eq = le32_to_cpu(resp->events.max_eq);
	return true;
}

static bool efa_parse_hints(struct efa_dev *dev, const struct efa_resp *resp)
{
	const struct efa_feature_hints *hints = &resp->hints;

	if (hints->read_timeout_ms)
		dev->regs.read_timeout_ms = le16_to_cpu(hints->read_timeout_ms);
	dev->watchdog.keep_alive_ms = le16_to_cpu(hints->watchdog_timeout_ms);
	if (hints->admin_timeout_ms)
		dev->admin.timeout_ms = le16_to_cpu(hints->admin_timeout_ms);
	if (hints->poll_interval_ms)
		dev->admin.poll_interval_ms = le16_to_cpu(hints->poll_interval_ms);
	return true;
}

static const struct efa_feature_reader {
	enum efa_feature id;
	bool optional;
	bool (*parse)(struct efa_dev *dev, const struct efa_resp *resp);
} efa_feature_readers[] = {
	/* First, because it says which of the others exist. */
	{ EFA_FEATURE_DEVICE, false, efa_parse_device },
	{ EFA_FEATURE_QUEUES, false, efa_parse_queues },
	{ EFA_FEATURE_QUEUES_2, true, efa_parse_queues_2 },
	{ EFA_FEATURE_NETWORK, false, efa_parse_network },
	{ EFA_FEATURE_EVENTS, true, efa_parse_events },
	{ EFA_FEATURE_HINTS, true, efa_parse_hints },
};

int efa_read_features(struct efa_dev *dev)
{
	struct efa_resp resp;
	int i, err;

	for (i = 0; i < ARRAY_SIZE(efa_feature_readers); i++) {
		const struct efa_feature_reader *reader = &efa_feature_readers[i];

		if (reader->optional && !efa_has_feature(dev, reader->id))
			continue;

		err = efa_get_feature(dev, reader->id, &resp);
		if (err)
			return dev_err_probe(&dev->pdev->dev, err,
					     "cannot read feature %u (interface %#x)\n",
					     reader->id, dev->api_version);
		if (!reader->parse(dev, &resp))
			return dev_err_probe(&dev->pdev->dev, -EIO,
					     "feature %u has unusable values\n", reader->id);
	}
	return 0;
}

int efa_enable_async_events(struct efa_dev *dev)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_SET_FEATURE };
	struct efa_resp resp;
	int err;

	if (!efa_has_feature(dev, EFA_FEATURE_ASYNC)) {
		dev->watchdog.keep_alive_ms = 0;
		return 0;
	}

	err = efa_get_feature(dev, EFA_FEATURE_ASYNC, &resp);
	if (err)
		return err;

	if (!(le32_to_cpu(resp.async.supported) & BIT(EFA_ASYNC_KEEP_ALIVE)))
		dev->watchdog.keep_alive_ms = 0;

	cmd.feature.id = EFA_FEATURE_ASYNC;
	cmd.feature.async.enabled = resp.async.supported & cpu_to_le32(EFA_ASYNC_GROUPS);
	return efa_admin_exec(dev, &cmd, &resp);
}

static void efa_fill_host_info(struct efa_dev *dev, struct efa_host_info *info)
{
	strscpy(info->os_release, init_utsname()->release, sizeof(info->os_release));
	strscpy(info->kernel_build, init_utsname()->version, sizeof(info->kernel_build));
	info->os = cpu_to_le32(EFA_OS_LINUX);
	info->kernel_version = cpu_to_le32(KERNEL_VERSION(LINUX_VERSION_MAJOR,
							  LINUX_VERSION_PATCHLEVEL,
							  LINUX_VERSION_SUBLEVEL));
	info->driver_major = EFA_COMPAT_MAJOR;
	info->driver_minor = EFA_COMPAT_MINOR;
	info->driver_patch = EFA_COMPAT_PATCH;
	info->driver_kind = EFA_COMPAT_KIND[0];
	info->pci_address = cpu_to_le16(pci_dev_id(dev->pdev));
	info->interface_major = EFA_INTERFACE_MAJOR;
}

/* The device works without this, so a failure is not reported. */
void efa_describe_host(struct efa_dev *dev)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_SET_FEATURE, .flags = EFA_CMD_BUFFER };
	struct efa_host_info *info;
	struct efa_resp resp;
	dma_addr_t addr;

	if (!efa_has_feature(dev, EFA_FEATURE_HOST))
		return;

	info = dma_alloc_coherent(&dev->pdev->dev, sizeof(*info), &addr, GFP_KERNEL);
	if (!info)
		return;
	efa_fill_host_info(dev, info);

	cmd.feature.id = EFA_FEATURE_HOST;
	cmd.feature.buffer.length = cpu_to_le32(sizeof(*info));
	cmd.feature.buffer.addr = cpu_to_le64(addr);
	efa_admin_exec(dev, &cmd, &resp);

	dma_free_coherent(&dev->pdev->dev, sizeof(*info), info, addr);
}
