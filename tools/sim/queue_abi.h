/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The layouts of the send, receive and completion queues. */
#ifndef SIM_QUEUE_ABI_H
#define SIM_QUEUE_ABI_H

#include "admin_abi.h"

enum opcode { OP_SEND, OP_READ, OP_WRITE, OP_FAST_REG, OP_FAST_INV, OPCODES };

enum status {
	STATUS_OK,
	STATUS_FLUSHED,
	STATUS_QP_FAULT,
	STATUS_UNSUPPORTED,
	STATUS_BAD_AH,
	STATUS_BAD_LKEY,
	STATUS_BAD_LENGTH,
	STATUS_BAD_RKEY,
	STATUS_PEER_RESET,
	STATUS_NO_DEST_QP,
	STATUS_RNR,
	STATUS_SHORT_RECEIVE,
	STATUS_BAD_RESPONSE,
	STATUS_UNRESPONSIVE,
	STATUS_PEER_LACKS_AH,
	STATUS_UNREACHABLE,
	STATUS_PEER_LACKS_FEATURE = 18,
	STATUSES,
};

#define WQE_BYTES		64
#define WQE_WIDE_BYTES		128
#define WQE_OPCODE		GENMASK(3, 0)
#define WQE_IMMEDIATE		BIT(4)
#define WQE_INLINE		BIT(5)
#define WQE_HEADER		BIT(7)
#define WQE_FIRST_AND_LAST	GENMASK(3, 2)
#define WQE_SIGNALLED		BIT(4)
#define WQE_HINTS		GENMASK(1, 0)
#define WQE_PAGE_SHIFT		GENMASK(4, 0)
#define WQE_LIST_MODE		GENMASK(6, 5)

enum list_mode { LIST_INLINE, LIST_DIRECT };

#define MAX_INLINE		32
#define MAX_WIDE_INLINE		80
#define MAX_SEND_SGES		2
#define MAX_RECV_SGES		3
#define ID_HIGH_BYTES		6
#define GRH_BYTES		40
#define NO_AH			0xffff

#define RECV_FIRST		BIT(30)
#define RECV_LAST		BIT(31)

#define CQE_SEND_QUEUE		BIT(1)
#define CQE_RECV_QUEUE		BIT(2)
#define CQE_IMMEDIATE		BIT(3)
#define CQE_OPCODE		GENMASK(6, 4)
#define CQE_UNSOLICITED		BIT(7)

#pragma pack(push, 1)

struct segment {
	u32 length;
	u32 key;
	u64 address;
};

struct fast_reg_body {
	u32 key;
	u8 access;
	u8 mode;
	u16 reserved_38;
	u64 start;
	u64 length;
	u64 pages;
};

struct wqe {
	u16 id;
	u8 op;
	u8 control;
	u16 dest_qpn;
	u16 count;
	u32 immediate;
	u16 ah;
	u8 hints;
	u8 reserved_15;
	u32 qkey;
	u8 reserved_20[6];
	u8 id_high[ID_HIGH_BYTES];
	union {
		u8 body[96];
		struct segment segments[MAX_SEND_SGES];
		struct fast_reg_body reg;
		struct {
			struct segment remote;
			union {
				struct segment local;
				u8 data[MAX_WIDE_INLINE];
			};
		} rdma;
	};
};

struct recv_descriptor {
	u64 address;
	u16 id;
	u16 length;
	u32 key;
};

struct cqe {
	u16 id;
	u8 status;
	u8 flags;
	u16 qpn;
	union {
		struct {
			u16 length;
			u16 source_ah;
			u16 source_qpn;
		};
		u8 id_high[ID_HIGH_BYTES];	/* of a send */
	};
	u32 immediate;
	union {
		u16 length_high;
		u8 source_gid[GID_BYTES];
	};
};

#pragma pack(pop)

G_STATIC_ASSERT(sizeof(struct wqe) == WQE_WIDE_BYTES);
G_STATIC_ASSERT(sizeof(struct recv_descriptor) == 16);
G_STATIC_ASSERT(sizeof(struct cqe) == 32);

#endif
