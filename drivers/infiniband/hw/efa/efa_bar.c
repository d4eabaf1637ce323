// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Mapping the doorbells and send rings that the device places in its BARs.
 */
#include "efa_control.h"

/* Whether a place that the device named is inside @bar, and clear of the registers. */
bool efa_fits_bar(struct efa_dev *dev, int bar, u32 offset, u32 size, u32 align)
{
	u32 start = bar == EFA_REG_BAR ? EFA_REGS_SIZE : 0;

	if (IS_ALIGNED(offset, align) && offset >= start &&
	    (u64)offset + size <= pci_resource_len(dev->pdev, bar))
		return true;

	efa_warn(dev, "device put %u bytes at %#x in BAR %d, which is misaligned or out of range\n",
		 size, offset, bar);
	return false;
}

/*
 * Doorbells and send rings are mapped one by one, because they need different
 * caching and may share a BAR.
 */
void __iomem *efa_map_doorbell(struct efa_dev *dev, u32 offset)
{
	int bar = dev->limits.doorbell_bar;

	if (!efa_fits_bar(dev, bar, offset, sizeof(u32), sizeof(u32)))
		return IOMEM_ERR_PTR(-EIO);

	return pci_iomap_range(dev->pdev, bar, offset, sizeof(u32)) ?: IOMEM_ERR_PTR(-ENOMEM);
}

void __iomem *efa_map_send_ring(struct efa_dev *dev, u32 offset, u32 size)
{
	if (!efa_fits_bar(dev, EFA_SEND_RING_BAR, offset, size, sizeof(u64)))
		return IOMEM_ERR_PTR(-EIO);

	return pci_iomap_wc_range(dev->pdev, EFA_SEND_RING_BAR, offset, size) ?:
	       IOMEM_ERR_PTR(-ENOMEM);
}

/* Accepts whatever the two functions above returned, and NULL. */
void efa_unmap(struct efa_dev *dev, void __iomem *addr)
{
	if (!IS_ERR_OR_NULL(addr))
		pci_iounmap(dev->pdev, addr);
}
