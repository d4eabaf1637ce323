/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What travels over SRD. Documentation/wire-protocol.rst is the specification;
 * released layouts and values never change.
 */
#ifndef EFA_RC_WIRE_H
#define EFA_RC_WIRE_H

#include <linux/align.h>
#include <linux/math.h>

#include "../fabric/wire.h"

/* A packet of requests takes one sequence number for each cell that it fills. */
#define EFA_RC_CELL		256
#define EFA_RC_RECORD_ALIGN	8
/* A roster has a bit for each. */
#define EFA_RC_MAX_PATHS	32

enum efa_rc_packet_type {
	EFA_RC_PACKET_REQUESTS	= 1,
	EFA_RC_PACKET_RESPONSES	= 2,
};

/* The sender has used a grant since its last packet. */
#define EFA_RC_HDR_GRANT_USED	BIT(0)
/* It wants a packet back, to renew its lease. */
#define EFA_RC_HDR_CHALLENGE	BIT(1)
/* It wants to be told when the number in @ack is a direct WRITE that has completed. */
#define EFA_RC_HDR_QUERY	BIT(2)
/* It waits for the acknowledgment of this packet, and of all before it. */
#define EFA_RC_HDR_ACK_REQUEST	BIT(3)

/* Of the paths that were made up to @epoch, a bit for each that the sender still has. */
struct efa_rc_msg_roster {
	__le32 epoch;
	__le32 open;
};

struct efa_rc_hdr {
	u8 type;
	u8 flags;
	__le16 handle;
	__le32 seq;
	__le64 cookie;
	__le32 ack;
	/* The sender's clock, and the least that the receiver's can read at that time. */
	__le32 clock;
	__le32 echo;
	/* The messages that the sender has delivered. */
	__le32 msn;
	struct efa_rc_msg_roster roster;
};

enum efa_rc_op {
	/* In packets of requests. */
	EFA_RC_OP_SEND		= 1,
	EFA_RC_OP_WRITE		= 2,
	EFA_RC_OP_READ		= 3,
	EFA_RC_OP_GRANT		= 4,
	EFA_RC_OP_REVOKE	= 5,
	EFA_RC_OP_RELEASE	= 8,
	EFA_RC_OP_NOTICE	= 9,
	EFA_RC_OP_ATOMIC	= 10,
	EFA_RC_OP_TALLY		= 12,
	EFA_RC_OP_PULL		= 16,
	EFA_RC_OP_FLUSH		= 21,
	/* In either kind. */
	EFA_RC_OP_COST		= 13,
	/* In packets of responses. */
	EFA_RC_OP_READ_DATA	= 6,
	EFA_RC_OP_REPAIR	= 7,
	EFA_RC_OP_LANDED	= 11,
	EFA_RC_OP_RETRY		= 14,
	EFA_RC_OP_REREAD	= 15,
	EFA_RC_OP_FETCH		= 17,
	EFA_RC_OP_FETCHED	= 18,
	EFA_RC_OP_OFFER		= 19,
	EFA_RC_OP_RETURN	= 20,
};

#define EFA_RC_SEND_LAST	BIT(0)
#define EFA_RC_SEND_INVALIDATE	BIT(1)
#define EFA_RC_SEND_SOLICITED	BIT(2)
#define EFA_RC_SEND_IMMEDIATE	BIT(3)

#define EFA_RC_ATOMIC_SWAP	BIT(0)

#define EFA_RC_PULL_SEND	BIT(0)

/* Every record starts with this. Its payload follows its fixed part. */
struct efa_rc_rec {
	u8 op;
	u8 flags;
	__le16 payload;
};

struct efa_rc_rec_send {
	struct efa_rc_rec rec;
	union {
		__le32 key;
		__be32 imm;
	};
};

/* The immediate of the WRITE before it, and that WRITE's range. */
struct efa_rc_rec_notice {
	struct efa_rc_rec rec;
	__be32 imm;
	__le64 addr;
	__le32 length;
	__le32 key;
};

/* It is answered as a READ of 8 bytes is. */
struct efa_rc_rec_atomic {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le32 id;
	__le32 reserved;
	__le64 operand;
	__le64 compare;
};

struct efa_rc_rec_write {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
};

struct efa_rc_rec_read {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le32 length;
	__le32 id;
};

struct efa_rc_rec_grant {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le32 length;
	__le32 slot;
	__le64 hw_addr;
	__le32 hw_key;
	/* Of the path on which the hardware key works. */
	__le32 epoch;
};

/* A REVOKE, and the RELEASE that answers it. */
struct efa_rc_rec_slot {
	struct efa_rc_rec rec;
	__le32 slot;
};

/* Bytes of the receiver's that direct READs have taken, which it cannot see for itself. */
struct efa_rc_rec_tally {
	struct efa_rc_rec rec;
	__le32 bytes;
};

/* The time that the sender's direct operations take. The flags are the path's number. */
struct efa_rc_rec_cost {
	struct efa_rc_rec rec;
	__le32 ns_per_kib;
};

/* Answer a READ or an atomic again, from @offset up to @end, under a new id. */
struct efa_rc_rec_retry {
	struct efa_rc_rec rec;
	__le32 id;
	__le32 new_id;
	__le32 offset;
	__le32 end;
	__le32 reserved;
};

/* In place of a direct READ: answer from @offset up to @end of what lies at @addr. */
struct efa_rc_rec_reread {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le32 id;
	__le32 offset;
	__le32 end;
	__le32 reserved;
};

/* A FETCHED is the same, with a loan's serial number for its id. */
struct efa_rc_rec_read_data {
	struct efa_rc_rec rec;
	__le32 id;
	__le32 offset;
	__le32 reserved;
};

struct efa_rc_rec_repair {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le32 seq;
	__le32 total;
	__le32 offset;
	__le32 reserved;
};

/* Each of these sequence numbers is a direct WRITE that has completed. */
struct efa_rc_rec_landed {
	struct efa_rc_rec rec;
	__le32 seq;
	__le32 count;
	__le32 reserved;
};

/* Bytes that the receiver's adapter may READ, on the path of @epoch. */
struct efa_rc_msg_loan {
	__le64 hw_addr;
	__le32 hw_key;
	__le32 epoch;
	__le32 length;
	__le32 serial;
};

/* The next part of a WRITE, or of a SEND, which has no key or address. It is never the last. */
struct efa_rc_rec_pull {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	struct efa_rc_msg_loan loan;
};

/* Send the bytes of a PULL in packets, from @offset on. */
struct efa_rc_rec_fetch {
	struct efa_rc_rec rec;
	__le32 loan;
	__le32 offset;
	__le32 reserved;
};

/* A part of the answer to a READ. */
struct efa_rc_rec_offer {
	struct efa_rc_rec rec;
	__le32 id;
	__le32 offset;
	__le32 reserved;
	struct efa_rc_msg_loan loan;
};

/* The loan of an OFFER has been read. */
struct efa_rc_rec_return {
	struct efa_rc_rec rec;
	__le32 loan;
};

/* The flags are an enum efa_rc_flush_flags. */
struct efa_rc_rec_flush {
	struct efa_rc_rec rec;
	__le32 key;
	__le64 addr;
	__le64 length;
};

/* Why a connection ended, as told to the peer. */
enum efa_rc_fault {
	EFA_RC_FAULT_NONE	= 0,
	EFA_RC_FAULT_ACCESS	= 1,
	EFA_RC_FAULT_REQUEST	= 2,
	EFA_RC_FAULT_OPERATION	= 3,
};

/* A place in the requests: a packet's sequence number, and bytes of its records. */
struct efa_rc_position {
	u32 seq;
	u16 offset;
};

/* Every number before @seq is applied, and @msn messages have been delivered. */
struct efa_rc_ack {
	u32 seq;
	u32 msn;
};

static inline bool efa_rc_seq_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static inline u32 efa_rc_cells(u32 bytes)
{
	return DIV_ROUND_UP(bytes, EFA_RC_CELL);
}

int efa_rc_record_check(const void *buf, u32 len, enum efa_rc_packet_type type);

#endif /* EFA_RC_WIRE_H */
