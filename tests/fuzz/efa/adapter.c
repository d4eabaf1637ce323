// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bus, and the answers of a sound adapter. */

#include "adapter.h"

static struct {
	struct producer responses;
	u32 commands_taken;
	u16 next_number;
} self;

void *dma_alloc_coherent(struct device *device, size_t size, dma_addr_t *addr, int gfp)
{
	void *memory = kzalloc(size, gfp);

	assert(size);
	*addr = (uintptr_t)memory;
	return memory;
}

void *devm_kcalloc(struct device *device, size_t n, size_t size, int gfp)
{
	return device->managed[device->num_managed++] = kcalloc(n, size, gfp);
}

void *dmam_alloc_coherent(struct device *device, size_t size, dma_addr_t *addr, int gfp)
{
	return device->managed[device->num_managed++] = dma_alloc_coherent(device, size, addr, gfp);
}

/* Each mapping is an allocation of its own. */
void *pci_iomap_range(struct pci_dev *pdev, int bar, unsigned long offset, unsigned long size)
{
	assert(offset + size <= pdev->bar_sizes[bar] && IS_ALIGNED(offset, sizeof(u32)));
	assert(bar != EFA_REG_BAR || offset >= EFA_REGS_SIZE);
	return kvmalloc(size, GFP_KERNEL);
}

bool produce_bytes(struct producer *producer, void *entry, size_t size, u8 *flags)
{
	const struct efa_ring *ring = producer->ring;
	u32 lap = producer->written / ring->depth;

	if (producer->written - ring->taken == ring->depth)
		return false;

	*flags = (*flags & ~EFA_PHASE) | (lap % 2 ? 0 : EFA_PHASE);
	memcpy(ring->entries + producer->written++ % ring->depth * size, entry, size);
	return true;
}

void adapter_respond(struct efa_resp *resp)
{
	produce(&self.responses, resp);
}

static void describe(enum efa_feature feature, struct efa_resp *resp)
{
	switch (feature) {
	case EFA_FEATURE_DEVICE:
		resp->device.features = cpu_to_le64(GENMASK(EFA_FEATURE_QUEUES_2, 0));
		resp->device.admin_level = cpu_to_le32(1);
		resp->device.caps = cpu_to_le32(EFA_CAP_RDMA_READ | EFA_CAP_RDMA_WRITE);
		resp->device.max_rdma_size = cpu_to_le32(SZ_1G);
		break;
	case EFA_FEATURE_QUEUES:
		resp->queues = (struct efa_feature_queues) {
			.max_sq_depth = cpu_to_le32(16),
			.max_sq_bytes = cpu_to_le32(16 * sizeof(struct efa_wqe)),
			.max_rq_descs = cpu_to_le32(32),
			.max_cq_depth = cpu_to_le32(64),
			.num_sub_cqs = cpu_to_le16(2),
			.max_inline = cpu_to_le32(EFA_WQE_MAX_INLINE),
			.max_send_sge = cpu_to_le16(EFA_WQE_MAX_SGE),
			.max_recv_sge = cpu_to_le16(2),
			.max_rdma_sge = cpu_to_le16(1),
		};
		break;
	case EFA_FEATURE_NETWORK:
		resp->network.mtu = cpu_to_le32(8928);
		break;
	case EFA_FEATURE_EVENTS:
		resp->events.max_eq = cpu_to_le32(2);
		resp->events.max_eq_depth = cpu_to_le32(4);
		break;
	default:
		break;
	}
}

static void take_command(void)
{
	const struct efa_cmd *ring = dev->admin.commands;
	const struct efa_cmd *cmd = &ring[self.commands_taken++ % EFA_ADMIN_DEPTH];
	struct efa_resp resp = { .id = cmd->id };

	switch (cmd->opcode) {
	case EFA_CMD_GET_FEATURE:
		describe(cmd->feature.id, &resp);
		break;
	case EFA_CMD_CREATE_CQ:
		resp.create_cq.cqn = cpu_to_le16(self.next_number++);
		resp.create_cq.doorbell = cpu_to_le32(DOORBELL_OFFSET);
		resp.create_cq.flags = cpu_to_le32(EFA_CQ_HAS_DOORBELL);
		break;
	case EFA_CMD_CREATE_QP:
		resp.create_qp.qpn = cpu_to_le16(self.next_number++);
		resp.create_qp.sq_doorbell = cpu_to_le32(DOORBELL_OFFSET);
		resp.create_qp.rq_doorbell = cpu_to_le32(DOORBELL_OFFSET);
		break;
	}
	adapter_execute(cmd, &resp);
}

void writel(u32 value, void *addr)
{
	assert(!dev->stopped);
	*(u32 *)addr = value;

	if (addr == dev->regs.base + EFA_REG_ACQ_CONFIG) {
		memset(&self, 0, sizeof(self));
		self.responses.ring = &dev->admin.responses;
	} else if (addr == dev->regs.base + EFA_REG_ASQ_DOORBELL) {
		take_command();
	}
}
