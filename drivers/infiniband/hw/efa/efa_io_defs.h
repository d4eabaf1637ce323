/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Descriptors and doorbells of the send, receive and completion queues. */
#ifndef EFA_IO_DEFS_H
#define EFA_IO_DEFS_H

#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/types.h>

/* Doorbells count modulo 65536, which has to tell a full ring from an empty one. */
#define EFA_MAX_RING_DEPTH		32768

#define EFA_LKEY			GENMASK(23, 0)

/* Send queue */

#define EFA_WQE_MAX_SGE			2
#define EFA_WQE_MAX_INLINE		32
#define EFA_WIDE_WQE_SIZE		128

enum efa_io_opcode {
	EFA_OP_SEND			= 0,
	EFA_OP_RDMA_READ		= 1,
	EFA_OP_RDMA_WRITE		= 2,
	EFA_OP_FAST_REG			= 3,
	EFA_OP_FAST_INV			= 4,
};

#define EFA_WQE_OPCODE			GENMASK(3, 0)
#define EFA_WQE_IMM			BIT(4)
#define EFA_WQE_INLINE			BIT(5)
#define EFA_WQE_HEADER			BIT(7)

#define EFA_WQE_PHASE			BIT(0)
#define EFA_WQE_FIRST			BIT(2)
#define EFA_WQE_LAST			BIT(3)
#define EFA_WQE_SIGNALED		BIT(4)

struct efa_segment {
	__le32 length;
	__le32 lkey;
	__le64 addr;
};

struct efa_wqe_rdma {
	__le32 length;
	__le32 rkey;
	__le64 addr;
	struct efa_segment local;
};

#define EFA_REG_PAGE_SHIFT		GENMASK(4, 0)
#define EFA_REG_LIST_MODE		GENMASK(6, 5)
#define   EFA_LIST_INLINE		0
#define   EFA_LIST_DIRECT		1

struct efa_wqe_reg {
	__le32 lkey;
	u8 access;
	u8 mode;
	u8 reserved[2];
	__le64 iova;
	__le64 length;
	__le64 pages;			/* the only page, or a list of them */
};

struct efa_wqe {
	__le16 id;
	u8 op;
	u8 ctl;
	__le16 dest_qpn;
	__le16 count;			/* of inline bytes, or of segments */
	__le32 imm;
	__le16 ahn;
	u8 reserved0[2];
	__le32 qkey;
	u8 reserved1[12];
	union {
		u8 data[EFA_WQE_MAX_INLINE];
		struct efa_segment segments[EFA_WQE_MAX_SGE];
		struct efa_wqe_rdma rdma;
		struct efa_wqe_reg reg;
		__le32 invalidate_lkey;
	};
};

/* Receive queue */

#define EFA_RECV_FIRST			BIT(30)
#define EFA_RECV_LAST			BIT(31)

struct efa_recv_desc {
	__le64 addr;
	__le16 id;
	__le16 length;
	__le32 key;
};

/* Completion queue */

enum efa_io_status {
	EFA_IO_OK			= 0,
	EFA_IO_FLUSHED			= 1,
	EFA_IO_QP_FAULT			= 2,
	EFA_IO_UNSUPPORTED		= 3,
	EFA_IO_BAD_AH			= 4,
	EFA_IO_BAD_LKEY			= 5,
	EFA_IO_TOO_LONG			= 6,
	EFA_IO_BAD_RKEY			= 7,
	EFA_IO_PEER_ABORTED		= 8,
	EFA_IO_BAD_DEST_QP		= 9,
	EFA_IO_PEER_NOT_READY		= 10,
	EFA_IO_PEER_BUFFER_SHORT	= 11,
	EFA_IO_BAD_RESPONSE		= 12,
	EFA_IO_PEER_STOPPED		= 13,
	EFA_IO_PEER_HAS_NO_AH		= 14,
	EFA_IO_PEER_UNREACHABLE		= 15,
	EFA_IO_BAD_LOCAL_ACTION		= 16,
	EFA_IO_BAD_PEER_ACTION		= 17,
	EFA_IO_PEER_LACKS_FEATURE	= 18,
};

enum efa_queue_type {
	EFA_SEND_QUEUE			= 1,
	EFA_RECV_QUEUE			= 2,
};

#define EFA_CQE_QUEUE			GENMASK(2, 1)
#define EFA_CQE_IMM			BIT(3)
#define EFA_CQE_OPCODE			GENMASK(6, 4)
#define EFA_CQE_UNSOLICITED		BIT(7)

#define EFA_SHORT_CQE_SIZE		16

/* The long form, as the short one lacks length_high. */
struct efa_cqe {
	__le16 id;
	u8 status;
	u8 flags;
	__le16 qpn;
	/* The rest is for receives only. */
	__le16 length;
	__le16 src_ahn;
	__le16 src_qpn;
	__le32 imm;
	__le16 length_high;		/* EFA_OP_RDMA_WRITE only */
	u8 reserved[14];
};

/*
 * An entry's first 64 bits, as the poll loads them at once. Their "key" is the
 * status, flags and QP number, so one comparison finds a given queue's success.
 */
#define EFA_CQE_HEAD_ID			GENMASK_ULL(15, 0)
#define EFA_CQE_HEAD_KEY		GENMASK_ULL(47, 16)
#define   EFA_KEY_STATUS		GENMASK(7, 0)
#define   EFA_KEY_QUEUE			(EFA_CQE_QUEUE << 8)
#define   EFA_KEY_UNSOLICITED		(EFA_CQE_UNSOLICITED << 8)
#define   EFA_KEY_QPN			GENMASK(31, 16)

#define EFA_CQ_DB_CONSUMED		GENMASK(15, 0)
#define EFA_CQ_DB_EVENTS		GENMASK(30, 29)
#define EFA_CQ_DB_ARM			BIT(31)

static_assert(sizeof(struct efa_wqe) == 64);
static_assert(sizeof(struct efa_recv_desc) == 16);
static_assert(sizeof(struct efa_cqe) == 32);

#endif /* EFA_IO_DEFS_H */
