/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/*
 * What the libibverbs provider and efa_rc.ko share.
 *
 * Each queue is a ring in the application's own memory, which the kernel pins: a header,
 * and then the entries. Counts run freely, and an entry's place is its count modulo the
 * number of entries. Each side keeps its own count, and only publishes it.
 */
#ifndef EFA_RC_ABI_USER_H
#define EFA_RC_ABI_USER_H

#include <linux/types.h>

#define EFA_RC_ABI_VERSION	1
/* Far from the ids that the kernel assigns, so that no other provider claims a link. */
#define EFA_RC_ABI_DRIVER_ID	0xefac

#define EFA_RC_MAX_INLINE	1024

/*
 * After it has published its count, the application needs a full barrier, and then rings
 * the doorbell if @doorbell is set. That is an empty POST_SEND for both rings of a queue
 * pair, an empty POST_SRQ_RECV, or REQ_NOTIFY_CQ.
 */
struct efa_rc_ring_header {
	/* The requests that are posted, or the completions that are polled. */
	__u32 user_count;
	/* Any change to one of these arms a CQ. A full barrier is to follow. */
	__u32 armed;
	__u32 armed_solicited;
	/* Of a send queue: its queue pair is being destroyed, and wants no flush. */
	__u32 leaving;
	__u8 reserved1[112];

	/* The requests whose places are free again, or the completions that are written. */
	__u32 kernel_count;
	/* The kernel will not look at a work queue unasked; or a CQ has more than fitted. */
	__u32 doorbell;
	__u8 reserved2[120];
};

struct efa_rc_ring_place {
	/* At the start of a page. */
	__aligned_u64 addr;
	/* A power of two, and at least what the queue has been asked to hold. */
	__u32 entries;
	/* The size of each, a multiple of 8. */
	__u32 stride;
};

/* The driver's part of the commands that make a CQ or an SRQ, or resize an SRQ. */
struct efa_rc_ring_cmd {
	struct efa_rc_ring_place ring;
};

struct efa_rc_create_qp_cmd {
	struct efa_rc_ring_place sq;
	/* Not read if it has an SRQ. */
	struct efa_rc_ring_place rq;
};

/* The values are those of libibverbs. */
enum efa_rc_entry_opcode {
	EFA_RC_WR_WRITE		= 0,
	EFA_RC_WR_WRITE_IMM	= 1,
	EFA_RC_WR_SEND		= 2,
	EFA_RC_WR_SEND_IMM	= 3,
	EFA_RC_WR_READ		= 4,
	EFA_RC_WR_COMPARE_SWAP	= 5,
	EFA_RC_WR_FETCH_ADD	= 6,
	EFA_RC_WR_LOCAL_INV	= 7,
	EFA_RC_WR_BIND		= 8,
	EFA_RC_WR_SEND_INV	= 9,
	EFA_RC_WR_FLUSH		= 14,
	EFA_RC_WR_ATOMIC_WRITE	= 15,
};

enum efa_rc_entry_flags {
	EFA_RC_WR_FENCE		= 1 << 0,
	EFA_RC_WR_SIGNALED	= 1 << 1,
	EFA_RC_WR_SOLICITED	= 1 << 2,
	EFA_RC_WR_INLINE	= 1 << 3,
};

/* An ibv_placement_type, and one more bit. */
enum efa_rc_flush_flags {
	EFA_RC_FLUSH_GLOBAL	= 1 << 0,
	EFA_RC_FLUSH_PERSISTENT	= 1 << 1,
	EFA_RC_FLUSH_WHOLE_MR	= 1 << 2,
};

/* Its SGEs follow it, or its inline data. An SGE is a struct ib_uverbs_sge. */
struct efa_rc_send_entry {
	__aligned_u64 wr_id;
	/* At the peer; or the first that a window gets. */
	__aligned_u64 addr;
	/* What an atomic adds or stores; or the length of a bind or a flush. */
	__aligned_u64 operand;
	__aligned_u64 compare;
	/* The peer's; that to invalidate; or a window's next. */
	__u32 key;
	union {
		__be32 imm;
		/* Of a bind. */
		__u32 mr_key;
	};
	/* Its SGEs, or its bytes of inline data. */
	__u32 count;
	__u8 opcode;
	__u8 flags;
	/* A window's rights, or an enum efa_rc_flush_flags. */
	__u8 access;
	__u8 reserved;
};

/* Its SGEs follow it. */
struct efa_rc_recv_entry {
	__aligned_u64 wr_id;
	__u32 count;
	__u32 reserved;
};

/* The values are those of libibverbs, here and for a completion's status and opcode. */
enum efa_rc_cq_entry_flags {
	EFA_RC_WC_WITH_IMM	= 1 << 1,
	EFA_RC_WC_WITH_INV	= 1 << 3,
};

enum {
	EFA_RC_WC_FLUSH		= 8,
	EFA_RC_WC_ATOMIC_WRITE	= 9,
};

struct efa_rc_cq_entry {
	__aligned_u64 wr_id;
	__u32 byte_len;
	union {
		__be32 imm;
		__u32 invalidated_key;
	};
	__u32 qp_num;
	__u32 vendor_err;
	__u8 status;
	__u8 opcode;
	__u8 flags;
	__u8 reserved[5];
};

#endif /* EFA_RC_ABI_USER_H */
