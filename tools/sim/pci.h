/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Configuration space, and the layout of the BARs. */
#ifndef SIM_PCI_H
#define SIM_PCI_H

#include <linux/pci_regs.h>

#include "settings.h"

#define REGISTER_BAR		0
#define REGISTER_BYTES		0x4000
#define MSIX_TABLE_OFFSET	0x2000
#define MSIX_PENDING_OFFSET	0x3000
#define SEND_RING_BAR		2
#define SEND_RING_BAR_BYTES	(64U << 20)
#define MAX_VECTORS		33

struct pci_function {
	u8 config[PCI_CFG_SPACE_EXP_SIZE];
	u8 writable[PCI_CFG_SPACE_EXP_SIZE];
};

void pci_init(struct pci_function *pci, const struct profile *profile);
/* Returns whether the write asks for a reset of the function. */
bool pci_write_config(struct pci_function *pci, u32 offset, const u8 *data, u32 size);
u32 pci_bar_size(const struct profile *profile, u32 bar);

static inline bool pci_is_bus_master(const struct pci_function *pci)
{
	return pci->config[PCI_COMMAND] & PCI_COMMAND_MASTER;
}

#endif
