// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The vfio-user commands. Most carry the structure of the matching VFIO ioctl. */
#include <errno.h>
#include <linux/vfio.h>

#include "vfio_user.h"

/* Four words: the kernel's structure has grown since the protocol copied it. */
#define DEVICE_INFO_BYTES offsetof(struct vfio_device_info, cap_offset)

struct version {
	u16 major;
	u16 minor;
	char capabilities[];
};

struct dma_map {
	u32 argsz;
	u32 flags;
	u64 offset;
	u64 address;
	u64 size;
};

struct region_access {
	u64 offset;
	u32 region;
	u32 size;
	u8 data[];
};

static int negotiate(struct vfio_user_call *call)
{
	static const char capabilities[] = "{\"capabilities\": {\"max_msg_fds\": "
		G_STRINGIFY(VFIO_USER_MAX_FDS) ", \"max_data_xfer_size\": "
		G_STRINGIFY(VFIO_USER_MAX_DATA) "}}";
	struct version *version = (void *)call->body;

	if (version->major)
		return ENOTSUP;
	version->minor = 0;
	memcpy(version->capabilities, capabilities, sizeof(capabilities));
	call->size = sizeof(*version) + sizeof(capabilities);
	return 0;
}

static int map_dma(struct vfio_user_call *call)
{
	struct dma_map *map = (void *)call->body;

	call->size = 0;
	/* With no file it is a ROM or a BAR, and DMA to it stays a violation. */
	if (!call->fd_count)
		return 0;
	return address_space_map(&call->adapter->memory, map->address, map->size, call->fds[0],
				 map->offset, map->flags & VFIO_DMA_MAP_FLAG_WRITE);
}

static int unmap_dma(struct vfio_user_call *call)
{
	struct vfio_iommu_type1_dma_unmap *unmap = (void *)call->body;

	if (unmap->flags & ~VFIO_DMA_UNMAP_FLAG_ALL)
		return ENOTSUP;
	if (unmap->flags)
		address_space_unmap(&call->adapter->memory, 0, ~0ULL);
	else
		address_space_unmap(&call->adapter->memory, unmap->iova, unmap->size);
	return 0;
}

static int describe_device(struct vfio_user_call *call)
{
	struct vfio_device_info *info = (void *)call->body;

	info->argsz = DEVICE_INFO_BYTES;
	info->flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET;
	info->num_regions = VFIO_PCI_NUM_REGIONS;
	info->num_irqs = VFIO_PCI_NUM_IRQS;
	call->size = DEVICE_INFO_BYTES;
	return 0;
}

static u32 region_size(struct adapter *adapter, u32 region)
{
	if (region == VFIO_PCI_CONFIG_REGION_INDEX)
		return sizeof(adapter->pci.config);
	return pci_bar_size(adapter->profile, region);
}

/*
 * With a mapped BAR, QEMU waits for the reply to every trapped write. So a
 * doorbell is handled before the guest's next instruction, which the checks on
 * WQEs and the rule for arming a CQ rely on.
 */
static int describe_region(struct vfio_user_call *call)
{
	struct vfio_region_info *info = (void *)call->body;

	if (info->index >= VFIO_PCI_NUM_REGIONS)
		return EINVAL;
	*info = (struct vfio_region_info){
		.argsz = sizeof(*info),
		.index = info->index,
		.size = region_size(call->adapter, info->index),
	};
	if (info->size)
		info->flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
	if (info->index == SEND_RING_BAR) {
		info->flags |= VFIO_REGION_INFO_FLAG_MMAP;
		call->reply_fd = call->adapter->send_ring_fd;
	}
	call->size = sizeof(*info);
	return 0;
}

static u32 irq_count(struct adapter *adapter, u32 index)
{
	return index == VFIO_PCI_MSIX_IRQ_INDEX ? adapter->profile->vectors : 0;
}

static int describe_irq(struct vfio_user_call *call)
{
	struct vfio_irq_info *info = (void *)call->body;

	if (info->index >= VFIO_PCI_NUM_IRQS)
		return EINVAL;
	info->flags = VFIO_IRQ_INFO_EVENTFD;
	info->count = irq_count(call->adapter, info->index);
	return 0;
}

static int set_irqs(struct vfio_user_call *call)
{
	struct vfio_irq_set *set = (void *)call->body;
	u32 total = irq_count(call->adapter, set->index);

	call->size = 0;
	if (set->flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) && !set->count) {
		for (u32 i = 0; i < total; i++)
			adapter_set_vector(call->adapter, i, -1);
		return 0;
	}
	if (set->flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD) ||
	    set->start > total || set->count > total - set->start ||
	    (call->fd_count && call->fd_count != set->count))
		return EINVAL;
	for (u32 i = 0; i < set->count; i++)
		adapter_set_vector(call->adapter, set->start + i,
				   call->fd_count ? call->fds[i] : -1);
	call->fd_count = 0;
	return 0;
}

static int access_region(struct vfio_user_call *call)
{
	bool write = call->command == VFIO_USER_REGION_WRITE;
	struct region_access *access = (void *)call->body;
	bool is_config = access->region == VFIO_PCI_CONFIG_REGION_INDEX;
	struct adapter *adapter = call->adapter;
	u32 limit = region_size(adapter, access->region);

	if (access->size > VFIO_USER_MAX_DATA || access->offset >= limit ||
	    access->size > limit - access->offset ||
	    call->size != sizeof(*access) + (write ? access->size : 0))
		return EINVAL;

	if (write && is_config)
		adapter_write_config(adapter, access->offset, access->data, access->size);
	else if (write)
		bar_write(adapter, access->region, access->offset, access->data, access->size);
	else if (is_config)
		memcpy(access->data, adapter->pci.config + access->offset, access->size);
	else
		bar_read(adapter, access->region, access->offset, access->data, access->size);
	call->size = sizeof(*access) + (write ? 0 : access->size);
	return 0;
}

static int reset_device(struct vfio_user_call *call)
{
	adapter_reset_function(call->adapter);
	call->size = 0;
	return 0;
}

static const struct {
	int (*run)(struct vfio_user_call *call);
	u32 min_size;
} handlers[] = {
	[VFIO_USER_VERSION] = { negotiate, sizeof(struct version) },
	[VFIO_USER_DMA_MAP] = { map_dma, sizeof(struct dma_map) },
	[VFIO_USER_DMA_UNMAP] = { unmap_dma, sizeof(struct vfio_iommu_type1_dma_unmap) },
	[VFIO_USER_DEVICE_GET_INFO] = { describe_device, DEVICE_INFO_BYTES },
	[VFIO_USER_DEVICE_GET_REGION_INFO] = { describe_region, sizeof(struct vfio_region_info) },
	[VFIO_USER_DEVICE_GET_IRQ_INFO] = { describe_irq, sizeof(struct vfio_irq_info) },
	[VFIO_USER_DEVICE_SET_IRQS] = { set_irqs, sizeof(struct vfio_irq_set) },
	[VFIO_USER_REGION_READ] = { access_region, sizeof(struct region_access) },
	[VFIO_USER_REGION_WRITE] = { access_region, sizeof(struct region_access) },
	[VFIO_USER_DEVICE_RESET] = { reset_device, 0 },
};

int vfio_user_execute(struct vfio_user_call *call)
{
	if (call->command >= G_N_ELEMENTS(handlers) || !handlers[call->command].run)
		return ENOTSUP;
	if (call->size < handlers[call->command].min_size)
		return EINVAL;
	return handlers[call->command].run(call);
}
