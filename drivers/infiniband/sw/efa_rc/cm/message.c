// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Framing and checking the messages of the handshake. */

#include "handshake.h"

static_assert(sizeof(struct efa_rc_msg_hdr) == 8);
static_assert(sizeof(struct efa_rc_msg_adapter) == 40);
static_assert(sizeof(struct efa_rc_msg_terms) == 32);
static_assert(sizeof(struct efa_rc_msg_hello) == 336);
static_assert(sizeof(struct efa_rc_msg_accept) == 296);
static_assert(sizeof(struct efa_rc_msg_reject) == 264);
static_assert(sizeof(struct efa_rc_msg_close) == 24);
static_assert(sizeof(struct efa_rc_msg_paths) == 528);
static_assert(sizeof(struct efa_rc_msg_join) == 64);
static_assert(sizeof(struct efa_rc_msg) == EFA_RC_MAX_MSG);

/* A HELLO and a REJECT are no shorter in any version, so that it can be refused by name. */
static const u16 efa_rc_body_sizes[] = {
	[EFA_RC_MSG_HELLO] = sizeof(struct efa_rc_msg_hello),
	[EFA_RC_MSG_OFFER] = sizeof(struct efa_rc_msg_adapter),
	[EFA_RC_MSG_READY] = sizeof(struct efa_rc_msg_ready),
	[EFA_RC_MSG_ACCEPT] = sizeof(struct efa_rc_msg_accept),
	[EFA_RC_MSG_REJECT] = sizeof(struct efa_rc_msg_reject),
	[EFA_RC_MSG_CLOSE] = sizeof(struct efa_rc_msg_close),
	[EFA_RC_MSG_PATHS] = sizeof(struct efa_rc_msg_paths),
	[EFA_RC_MSG_JOIN] = sizeof(struct efa_rc_msg_join),
};

static u32 efa_rc_msg_size(enum efa_rc_msg_type type)
{
	return sizeof(struct efa_rc_msg_hdr) + efa_rc_body_sizes[type];
}

void efa_rc_msg_init(struct efa_rc_msg *msg, enum efa_rc_msg_type type, u8 version)
{
	u32 size = efa_rc_msg_size(type);

	memset(msg, 0, size);
	msg->hdr = (struct efa_rc_msg_hdr) {
		.magic = cpu_to_le32(EFA_RC_MAGIC),
		.version = version,
		.type = type,
		.length = cpu_to_le16(size),
	};
}

/* Return: the bytes to read next, after the @received so far, or -EPROTO. */
int efa_rc_msg_missing(const struct efa_rc_msg *msg, u32 received)
{
	const struct efa_rc_msg_hdr *hdr = &msg->hdr;
	u32 length = le16_to_cpu(hdr->length);

	if (received < sizeof(*hdr))
		return sizeof(*hdr) - received;

	if (le32_to_cpu(hdr->magic) != EFA_RC_MAGIC || !hdr->type ||
	    hdr->type >= ARRAY_SIZE(efa_rc_body_sizes) ||
	    length < efa_rc_msg_size(hdr->type) || length > sizeof(*msg))
		return -EPROTO;
	return length - received;
}

/* The adapter would take a wider number for a fault of the whole lane. */
static bool efa_rc_address_valid(const struct efa_rc_msg_address *address)
{
	return le32_to_cpu(address->qpn) <= U16_MAX &&
	       le32_to_cpu(address->qkey) <= EFA_RC_MAX_QKEY;
}

static bool efa_rc_terms_valid(const struct efa_rc_msg_terms *terms)
{
	u32 window = le16_to_cpu(terms->window);

	return efa_rc_address_valid(&terms->address) &&
	       window >= EFA_RC_MIN_WINDOW && window <= EFA_RC_MAX_WINDOW &&
	       le16_to_cpu(terms->mtu) >= EFA_RC_MIN_PACKET && terms->read_depth;
}

/* Return: the connection's version after @msg, or 0 if it can have none. */
static u8 efa_rc_version_after(const struct efa_rc_msg *msg, u8 version)
{
	u8 theirs = msg->hdr.version;

	switch (msg->hdr.type) {
	case EFA_RC_MSG_REJECT:
		return version;
	case EFA_RC_MSG_HELLO:
		return msg->hello.oldest_version <= version ? min(theirs, version) : 0;
	case EFA_RC_MSG_OFFER:
		return theirs <= version ? theirs : 0;
	default:
		return theirs == version ? version : 0;
	}
}

/**
 * efa_rc_msg_check() - check a whole message
 * @msg: the message
 * @version: the connection's, which starts as our newest. The first message may lower it.
 *
 * Return: 0 if it can be acted on, or an enum efa_rc_reason.
 */
int efa_rc_msg_check(const struct efa_rc_msg *msg, u8 *version)
{
	u8 agreed = efa_rc_version_after(msg, *version);
	bool valid = true;

	if (agreed < EFA_RC_OLDEST_VERSION)
		return EFA_RC_REASON_VERSION;
	*version = agreed;

	if (msg->hdr.type == EFA_RC_MSG_HELLO)
		valid = efa_rc_address_valid(&msg->hello.adapter.address) &&
			efa_rc_terms_valid(&msg->hello.terms);
	else if (msg->hdr.type == EFA_RC_MSG_OFFER)
		valid = efa_rc_address_valid(&msg->offer.address);
	else if (msg->hdr.type == EFA_RC_MSG_ACCEPT)
		valid = efa_rc_terms_valid(&msg->accept.terms);
	else if (msg->hdr.type == EFA_RC_MSG_PATHS)
		valid = msg->paths.nr_adapters <= EFA_RC_MAX_PATHS;
	else if (msg->hdr.type == EFA_RC_MSG_JOIN)
		valid = msg->join.number < EFA_RC_MAX_PATHS &&
			efa_rc_address_valid(&msg->join.adapter.address);

	return valid ? 0 : EFA_RC_REASON_PROTOCOL;
}

void efa_rc_terms_pack(struct efa_rc_msg_terms *wire, const struct efa_rc_terms *terms)
{
	wire->cookie = cpu_to_le64(terms->cookie);
	wire->first_seq = cpu_to_le32(terms->first_seq);
	wire->window = cpu_to_le16(terms->window);
	wire->mtu = cpu_to_le16(terms->mtu);
	wire->grant_slots = cpu_to_le16(terms->grant_slots);
	wire->read_depth = cpu_to_le16(terms->read_depth);
}

void efa_rc_terms_unpack(struct efa_rc_terms *terms, const struct efa_rc_msg_terms *wire)
{
	*terms = (struct efa_rc_terms) {
		.cookie = le64_to_cpu(wire->cookie),
		.first_seq = le32_to_cpu(wire->first_seq),
		.window = le16_to_cpu(wire->window),
		.mtu = le16_to_cpu(wire->mtu),
		.grant_slots = le16_to_cpu(wire->grant_slots),
		.read_depth = le16_to_cpu(wire->read_depth),
	};
}

void efa_rc_closing_pack(struct efa_rc_msg *msg, const struct efa_rc_closing *closing)
{
	msg->close = (struct efa_rc_msg_close) {
		.fault = closing->fault,
		.unanswered = closing->unanswered,
		.ack = cpu_to_le32(closing->ack.seq),
		.msn = cpu_to_le32(closing->ack.msn),
		.culprit = closing->culprit,
		.refused_seq = cpu_to_le32(closing->refused.seq),
		.refused_offset = cpu_to_le16(closing->refused.offset),
	};
}

void efa_rc_closing_unpack(struct efa_rc_closing *closing, const struct efa_rc_msg *msg)
{
	const struct efa_rc_msg_close *close = &msg->close;

	*closing = (struct efa_rc_closing) {
		.fault = close->fault,
		.unanswered = close->unanswered,
		.ack.seq = le32_to_cpu(close->ack),
		.ack.msn = le32_to_cpu(close->msn),
		.culprit = close->culprit,
		.refused.seq = le32_to_cpu(close->refused_seq),
		.refused.offset = le16_to_cpu(close->refused_offset),
	};
}
