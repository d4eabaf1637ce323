// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The syntax of records. What their fields may say is checked where they are applied. */

#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <rdma/efa_rc-abi.h>

#include "wire.h"

static_assert(sizeof(struct efa_rc_hdr) == EFA_RC_HDR_SIZE);
static_assert(offsetof(struct efa_rc_hdr, handle) == offsetof(struct efa_rc_route, handle));
static_assert(offsetof(struct efa_rc_hdr, seq) == offsetof(struct efa_rc_route, seq));
static_assert(sizeof(struct efa_rc_rec_send) == 8);
static_assert(sizeof(struct efa_rc_rec_notice) == 24);
static_assert(sizeof(struct efa_rc_rec_atomic) == 40);
static_assert(sizeof(struct efa_rc_rec_write) == 16);
static_assert(sizeof(struct efa_rc_rec_read) == 24);
static_assert(sizeof(struct efa_rc_rec_grant) == 40);
static_assert(sizeof(struct efa_rc_rec_slot) == 8);
static_assert(sizeof(struct efa_rc_rec_tally) == 8);
static_assert(sizeof(struct efa_rc_rec_cost) == 8);
static_assert(sizeof(struct efa_rc_rec_retry) == 24);
static_assert(sizeof(struct efa_rc_rec_reread) == 32);
static_assert(sizeof(struct efa_rc_rec_read_data) == 16);
static_assert(sizeof(struct efa_rc_rec_repair) == 32);
static_assert(sizeof(struct efa_rc_rec_landed) == 16);
static_assert(sizeof(struct efa_rc_rec_pull) == 40);
static_assert(sizeof(struct efa_rc_rec_fetch) == 16);
static_assert(sizeof(struct efa_rc_rec_offer) == 40);
static_assert(sizeof(struct efa_rc_rec_return) == 8);
static_assert(sizeof(struct efa_rc_rec_flush) == 24);

static const struct efa_rc_syntax {
	/* The types of packet that it may be in, which are bits. */
	u8 packets;
	u8 size;
	u8 flags;
	bool payload;
} efa_rc_syntax[] = {
	[EFA_RC_OP_SEND] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_send), .payload = true,
		.flags = EFA_RC_SEND_LAST | EFA_RC_SEND_INVALIDATE | EFA_RC_SEND_SOLICITED |
			 EFA_RC_SEND_IMMEDIATE,
	},
	[EFA_RC_OP_NOTICE] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_notice), EFA_RC_SEND_SOLICITED,
	},
	[EFA_RC_OP_ATOMIC] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_atomic), EFA_RC_ATOMIC_SWAP,
	},
	[EFA_RC_OP_GRANT] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_grant), EFA_RC_DIRECT_ALL,
	},
	[EFA_RC_OP_WRITE] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_write), .payload = true,
	},
	[EFA_RC_OP_READ] = { EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_read) },
	[EFA_RC_OP_REVOKE] = { EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_slot) },
	[EFA_RC_OP_RELEASE] = { EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_slot) },
	[EFA_RC_OP_TALLY] = { EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_tally) },
	[EFA_RC_OP_PULL] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_pull), EFA_RC_PULL_SEND,
	},
	[EFA_RC_OP_FLUSH] = {
		EFA_RC_PACKET_REQUESTS, sizeof(struct efa_rc_rec_flush),
		EFA_RC_FLUSH_GLOBAL | EFA_RC_FLUSH_PERSISTENT | EFA_RC_FLUSH_WHOLE_MR,
	},
	[EFA_RC_OP_COST] = {
		EFA_RC_PACKET_REQUESTS | EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_cost),
		EFA_RC_MAX_PATHS - 1,
	},

	[EFA_RC_OP_READ_DATA] = {
		EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_read_data), .payload = true,
	},
	[EFA_RC_OP_REPAIR] = {
		EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_repair), .payload = true,
	},
	[EFA_RC_OP_LANDED] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_landed) },
	[EFA_RC_OP_RETRY] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_retry) },
	[EFA_RC_OP_REREAD] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_reread) },
	[EFA_RC_OP_FETCH] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_fetch) },
	[EFA_RC_OP_FETCHED] = {
		EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_read_data), .payload = true,
	},
	[EFA_RC_OP_OFFER] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_offer) },
	[EFA_RC_OP_RETURN] = { EFA_RC_PACKET_RESPONSES, sizeof(struct efa_rc_rec_return) },
};

/**
 * efa_rc_record_check() - check that a whole, known record starts at @buf
 * @buf: the rest of a packet
 * @len: its length
 * @type: the packet's type
 *
 * Return: the distance to the next record, or -EPROTO.
 */
int efa_rc_record_check(const void *buf, u32 len, enum efa_rc_packet_type type)
{
	const struct efa_rc_syntax *syntax;
	const struct efa_rc_rec *rec = buf;
	u32 size;

	if (len < sizeof(*rec) || rec->op >= ARRAY_SIZE(efa_rc_syntax))
		return -EPROTO;

	syntax = &efa_rc_syntax[rec->op];
	if (!(syntax->packets & type) || (rec->flags & ~syntax->flags) ||
	    (rec->payload && !syntax->payload))
		return -EPROTO;

	size = syntax->size + ALIGN(le16_to_cpu(rec->payload), EFA_RC_RECORD_ALIGN);
	return size <= len ? size : -EPROTO;
}
