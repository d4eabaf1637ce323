// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pci.h"

#define VENDOR_AMAZON		0x1d0f
#define CLASS_ETHERNET		0x0200
#define EXPRESS_CAPABILITY	0x40
#define MSIX_CAPABILITY		0x80
#define POWER_CAPABILITY	0x90
#define AER_CAPABILITY		PCI_CFG_SPACE_SIZE

#define POWER_VERSION		3
#define POWER_D0		0
#define POWER_D3_HOT		3
#define AER_VERSION		2
#define AER_HEADER_VERSION	GENMASK(19, 16)
#define AER_FATAL_ERRORS	(PCI_ERR_UNC_DLP | PCI_ERR_UNC_SURPDN | PCI_ERR_UNC_FCP |	\
				 PCI_ERR_UNC_RX_OVER | PCI_ERR_UNC_MALF_TLP)

u32 pci_bar_size(const struct profile *profile, u32 bar)
{
	if (bar == SEND_RING_BAR)
		return SEND_RING_BAR_BYTES;
	if (bar == profile->doorbell_bar)
		return bar == REGISTER_BAR ? 1 << 20 : 4 << 20;
	return bar == REGISTER_BAR ? REGISTER_BYTES : 0;
}

static void define(struct pci_function *pci, u32 offset, u32 size, u64 value, u64 writable)
{
	memcpy(pci->config + offset, &value, size);
	memcpy(pci->writable + offset, &writable, size);
}

static void define_bars(struct pci_function *pci, const struct profile *profile)
{
	for (u32 bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		u32 offset = PCI_BASE_ADDRESS_0 + 4 * bar;
		u64 size = pci_bar_size(profile, bar);

		if (bar == SEND_RING_BAR)
			define(pci, offset, 8,
			       PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH, -size);
		else if (size)
			define(pci, offset, 4, PCI_BASE_ADDRESS_MEM_TYPE_32, -size);
	}
}

static void define_capabilities(struct pci_function *pci, const struct profile *profile)
{
	u32 express = EXPRESS_CAPABILITY, msix = MSIX_CAPABILITY, power = POWER_CAPABILITY;

	define(pci, PCI_CAPABILITY_LIST, 1, express, 0);

	define(pci, express + PCI_CAP_LIST_ID, 1, PCI_CAP_ID_EXP, 0);
	define(pci, express + PCI_CAP_LIST_NEXT, 1, msix, 0);
	define(pci, express + PCI_EXP_FLAGS, 2,
	       2 | field_prep(PCI_EXP_FLAGS_TYPE, PCI_EXP_TYPE_ENDPOINT), 0);
	define(pci, express + PCI_EXP_DEVCAP, 4, PCI_EXP_DEVCAP_RBER | PCI_EXP_DEVCAP_FLR, 0);
	define(pci, express + PCI_EXP_DEVCTL, 2, 0, ~0ULL);
	define(pci, express + PCI_EXP_LNKCAP, 4,
	       PCI_EXP_LNKCAP_SLS_8_0GB | field_prep(PCI_EXP_LNKCAP_MLW, 8), 0);
	define(pci, express + PCI_EXP_LNKSTA, 2,
	       PCI_EXP_LNKSTA_CLS_8_0GB | PCI_EXP_LNKSTA_NLW_X8, 0);

	define(pci, msix + PCI_CAP_LIST_ID, 1, PCI_CAP_ID_MSIX, 0);
	define(pci, msix + PCI_CAP_LIST_NEXT, 1, power, 0);
	define(pci, msix + PCI_MSIX_FLAGS, 2, profile->vectors - 1,
	       PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	define(pci, msix + PCI_MSIX_TABLE, 4, MSIX_TABLE_OFFSET | REGISTER_BAR, 0);
	define(pci, msix + PCI_MSIX_PBA, 4, MSIX_PENDING_OFFSET | REGISTER_BAR, 0);

	/* No_Soft_Reset is clear, so a suspend loses everything. */
	define(pci, power + PCI_CAP_LIST_ID, 1, PCI_CAP_ID_PM, 0);
	define(pci, power + PCI_PM_PMC, 2, POWER_VERSION, 0);
	define(pci, power + PCI_PM_CTRL, 2, POWER_D0, PCI_PM_CTRL_STATE_MASK);
}

/* The status registers stay zero: errors come only from the guest's own injector. */
static void define_error_reporting(struct pci_function *pci)
{
	u32 aer = AER_CAPABILITY;

	define(pci, aer, 4, PCI_EXT_CAP_ID_ERR | field_prep(AER_HEADER_VERSION, AER_VERSION), 0);
	define(pci, aer + PCI_ERR_UNCOR_MASK, 4, 0, ~0ULL);
	define(pci, aer + PCI_ERR_UNCOR_SEVER, 4, AER_FATAL_ERRORS, ~0ULL);
	define(pci, aer + PCI_ERR_COR_MASK, 4, PCI_ERR_COR_ADV_NFAT, ~0ULL);
}

void pci_init(struct pci_function *pci, const struct profile *profile)
{
	memset(pci, 0, sizeof(*pci));
	define(pci, PCI_VENDOR_ID, 2, VENDOR_AMAZON, 0);
	define(pci, PCI_DEVICE_ID, 2, profile->device_id, 0);
	define(pci, PCI_COMMAND, 2, 0,
	       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
	       PCI_COMMAND_INTX_DISABLE);
	define(pci, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
	define(pci, PCI_CLASS_DEVICE, 2, CLASS_ETHERNET, 0);
	define(pci, PCI_CACHE_LINE_SIZE, 1, 0, 0xff);
	define(pci, PCI_SUBSYSTEM_VENDOR_ID, 2, VENDOR_AMAZON, 0);
	define(pci, PCI_SUBSYSTEM_ID, 2, profile->device_id, 0);
	define_bars(pci, profile);
	define_capabilities(pci, profile);
	define_error_reporting(pci);
}

static u32 read_word(const struct pci_function *pci, u32 offset)
{
	return pci->config[offset] | pci->config[offset + 1] << 8;
}

static u32 power_state(const struct pci_function *pci)
{
	return read_word(pci, POWER_CAPABILITY + PCI_PM_CTRL) & PCI_PM_CTRL_STATE_MASK;
}

bool pci_write_config(struct pci_function *pci, u32 offset, const u8 *data, u32 size)
{
	bool was_asleep = power_state(pci) == POWER_D3_HOT;

	for (u32 i = 0; i < size; i++) {
		u8 mask = pci->writable[offset + i];

		pci->config[offset + i] = (pci->config[offset + i] & ~mask) | (data[i] & mask);
	}
	return read_word(pci, EXPRESS_CAPABILITY + PCI_EXP_DEVCTL) & PCI_EXP_DEVCTL_BCR_FLR ||
	       (was_asleep && power_state(pci) == POWER_D0);
}
