/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The registers in BAR 0. All are 32 bits wide. */
#ifndef EFA_REGS_DEFS_H
#define EFA_REGS_DEFS_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/types.h>

#define EFA_REG_BAR			0
#define EFA_SEND_RING_BAR		2

#define EFA_REG_API_VERSION		0x00
#define   EFA_API_MINOR			GENMASK(7, 0)
#define   EFA_API_MAJOR			GENMASK(15, 8)
/* The first versions with checksums in admin responses, and with struct efa_long_cmd. */
#define   EFA_API_CHECKSUMS		0x0002
#define   EFA_API_LONG_COMMANDS		0x0003

#define EFA_REG_CONTROLLER_VERSION	0x04
#define   EFA_CONTROLLER_RELEASE	GENMASK(23, 0)

#define EFA_REG_CAPS			0x08
#define   EFA_CAPS_RESET_TIMEOUT	GENMASK(5, 1)
#define   EFA_CAPS_DMA_WIDTH		GENMASK(15, 8)
#define   EFA_CAPS_ADMIN_TIMEOUT	GENMASK(19, 16)
#define   EFA_CAPS_TIMEOUT_UNIT_MS	100

/* An address takes two registers, with the low half first. */
#define EFA_REG_HIGH_HALF		4
#define EFA_REG_ASQ_BASE		0x10
#define EFA_REG_ACQ_BASE		0x20
#define EFA_REG_AENQ_BASE		0x38
#define EFA_REG_READ_REPLY		0x60

#define EFA_REG_ASQ_CONFIG		0x18
#define   EFA_ASQ_DEPTH			GENMASK(15, 0)
#define   EFA_ASQ_ENTRY_SIZE		GENMASK(31, 16)

#define EFA_REG_ACQ_CONFIG		0x28
#define EFA_REG_AENQ_CONFIG		0x34
#define   EFA_RING_DEPTH		GENMASK(15, 0)
#define   EFA_RING_ENTRY_SIZE		GENMASK(23, 16)
#define   EFA_RING_VECTOR		GENMASK(31, 24)

#define EFA_REG_ASQ_DOORBELL		0x2c
#define EFA_REG_AENQ_DOORBELL		0x40
#define EFA_REG_IRQ_MASK		0x4c

#define EFA_REG_CONTROL			0x54
#define   EFA_CONTROL_RESET		BIT(0)
#define   EFA_CONTROL_REASON		GENMASK(31, 28)

enum efa_reset_reason {
	EFA_RESET_NORMAL		= 0,
	EFA_RESET_KEEP_ALIVE		= 1,
	EFA_RESET_ADMIN_TIMEOUT		= 2,
	EFA_RESET_INIT_FAILED		= 3,
	EFA_RESET_BAD_STATE		= 4,
	EFA_RESET_BY_OS			= 5,
	EFA_RESET_SHUTDOWN		= 6,
	EFA_RESET_OTHER			= 8,
};

#define EFA_REG_STATUS			0x58
#define   EFA_STATUS_READY		BIT(0)
#define   EFA_STATUS_RESETTING		BIT(3)
#define   EFA_STATUS_FATAL		BIT(5)

#define EFA_REG_READ_REQUEST		0x5c
#define   EFA_READ_ID			GENMASK(15, 0)
#define   EFA_READ_OFFSET		GENMASK(31, 16)

#define EFA_REG_EQ_DOORBELL		0x68
#define   EFA_EQ_DB_NUMBER		GENMASK(15, 0)
#define   EFA_EQ_DB_ARM			BIT(31)

#define EFA_REGS_SIZE			0x6c

/* The device's answer to EFA_REG_READ_REQUEST, written to host memory. */
struct efa_read_reply {
	__le16 id;
	__le16 offset;
	__le32 value;
};

static_assert(sizeof(struct efa_read_reply) == 8);

#endif /* EFA_REGS_DEFS_H */
