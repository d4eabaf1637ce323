/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Breaches of the interface. Documentation/simulator.rst explains each kind. */
#ifndef SIM_VIOLATION_H
#define SIM_VIOLATION_H

#include "base.h"

struct adapter;

enum violation_kind {
	V_BAR_READ,
	V_REGISTER_ACCESS,
	V_REGISTER_RESERVED,
	V_READ_REPLY_UNSET,
	V_RESET_SEQUENCE,
	V_RING_CONFIG,
	V_RING_NOT_ZEROED,
	V_AENQ_DOORBELL,
	V_ADMIN_NOT_READY,
	V_ADMIN_OVERRUN,
	V_ADMIN_PHASE,
	V_ADMIN_CHECKSUM,
	V_ADMIN_DUPLICATE_ID,
	V_ADMIN_OPCODE,
	V_ADMIN_RESERVED,
	V_ADMIN_PARAMETER,
	V_STALE_HANDLE,
	V_OBJECT_IN_USE,
	V_DUPLICATE_AH,
	V_QP_TRANSITION,
	V_PAGE_LIST,
	V_EQ_OVERFLOW,
	V_STALE_DOORBELL,
	V_DOORBELL_RESERVED,
	V_POST_STATE,
	V_SQ_OVERRUN,
	V_SQ_BATCH,
	V_WQE_INCOMPLETE,
	V_WQE_PHASE,
	V_WQE_RESERVED,
	V_WQE_UNSIGNALLED,
	V_WQE_FORMAT,
	V_MESSAGE_TOO_LONG,
	V_BAD_AH,
	V_BAD_LKEY,
	V_FAST_REG_STATE,
	V_FAST_REG_PARAMETER,
	V_PAGE_LIST_CHANGED,
	V_RQ_OVERRUN,
	V_RQ_DESCRIPTOR,
	V_CQ_OVERFLOW,
	V_CQ_CONSUMED,
	V_DMA_UNMAPPED,
	V_DMA_READ_ONLY,
	V_DMA_DISABLED,
	V_DMA_INHERITED,
	VIOLATION_KINDS,
};

struct violation {
	enum violation_kind kind;
	const char *adapter;
	char detail[120];
};

extern const char *const violation_names[VIOLATION_KINDS];

G_GNUC_PRINTF(3, 4)
void violation(struct adapter *adapter, enum violation_kind kind, const char *format, ...);

#endif
