// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric.h"

/* A broken driver repeats itself; the count goes on, the record does not. */
#define RECORDED_PER_KIND 16

G_STATIC_ASSERT(VIOLATION_KINDS <= 8 * G_SIZEOF_MEMBER(struct adapter, excused));

const char *const violation_names[VIOLATION_KINDS] = {
	[V_BAR_READ] = "bar_read",
	[V_REGISTER_ACCESS] = "register_access",
	[V_REGISTER_RESERVED] = "register_reserved",
	[V_READ_REPLY_UNSET] = "read_reply_unset",
	[V_RESET_SEQUENCE] = "reset_sequence",
	[V_RING_CONFIG] = "ring_config",
	[V_RING_NOT_ZEROED] = "ring_not_zeroed",
	[V_AENQ_DOORBELL] = "aenq_doorbell",
	[V_ADMIN_NOT_READY] = "admin_not_ready",
	[V_ADMIN_OVERRUN] = "admin_overrun",
	[V_ADMIN_PHASE] = "admin_phase",
	[V_ADMIN_CHECKSUM] = "admin_checksum",
	[V_ADMIN_DUPLICATE_ID] = "admin_duplicate_id",
	[V_ADMIN_OPCODE] = "admin_opcode",
	[V_ADMIN_RESERVED] = "admin_reserved",
	[V_ADMIN_PARAMETER] = "admin_parameter",
	[V_STALE_HANDLE] = "stale_handle",
	[V_OBJECT_IN_USE] = "object_in_use",
	[V_DUPLICATE_AH] = "duplicate_ah",
	[V_QP_TRANSITION] = "qp_transition",
	[V_PAGE_LIST] = "page_list",
	[V_EQ_OVERFLOW] = "eq_overflow",
	[V_STALE_DOORBELL] = "stale_doorbell",
	[V_DOORBELL_RESERVED] = "doorbell_reserved",
	[V_POST_STATE] = "post_state",
	[V_SQ_OVERRUN] = "sq_overrun",
	[V_SQ_BATCH] = "sq_batch",
	[V_WQE_INCOMPLETE] = "wqe_incomplete",
	[V_WQE_PHASE] = "wqe_phase",
	[V_WQE_RESERVED] = "wqe_reserved",
	[V_WQE_UNSIGNALLED] = "wqe_unsignalled",
	[V_WQE_FORMAT] = "wqe_format",
	[V_MESSAGE_TOO_LONG] = "message_too_long",
	[V_BAD_AH] = "bad_ah",
	[V_BAD_LKEY] = "bad_lkey",
	[V_FAST_REG_STATE] = "fast_reg_state",
	[V_FAST_REG_PARAMETER] = "fast_reg_parameter",
	[V_PAGE_LIST_CHANGED] = "page_list_changed",
	[V_RQ_OVERRUN] = "rq_overrun",
	[V_RQ_DESCRIPTOR] = "rq_descriptor",
	[V_CQ_OVERFLOW] = "cq_overflow",
	[V_CQ_CONSUMED] = "cq_consumed",
	[V_DMA_UNMAPPED] = "dma_unmapped",
	[V_DMA_READ_ONLY] = "dma_read_only",
	[V_DMA_DISABLED] = "dma_disabled",
	[V_DMA_INHERITED] = "dma_inherited",
};

void violation(struct adapter *adapter, enum violation_kind kind, const char *format, ...)
{
	struct violation record = { .kind = kind, .adapter = adapter->name };
	struct fabric *fabric = adapter->fabric;
	va_list arguments;

	if (adapter->excused & BIT(kind)) {
		count(adapter, C_EXCUSED_VIOLATIONS, 1);
		return;
	}
	count(adapter, C_VIOLATIONS, 1);
	if (fabric->violation_counts[kind]++ >= RECORDED_PER_KIND)
		return;

	va_start(arguments, format);
	g_vsnprintf(record.detail, sizeof(record.detail), format, arguments);
	va_end(arguments);
	g_array_append_val(fabric->violations, record);
	g_printerr("%s: violation %s: %s\n", adapter->name, violation_names[kind], record.detail);
}
