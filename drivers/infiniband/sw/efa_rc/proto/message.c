// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Framing and checking the messages of the handshake. */

#include "handshake.h"

static_assert(sizeof(struct efa_rc_msg_hdr) == 8);
static_assert(sizeof(struct efa_rc_msg_site) == 40);
static_assert(sizeof(struct efa_rc_msg_terms) == 32);
static_assert(sizeof(struct efa_rc_msg_hello) == 336);
static_assert(sizeof(struct efa_rc_msg_accept) == 296);
static_assert(sizeof(struct efa_rc_msg_reject) == 264);
static_assert(sizeof(struct efa_rc_msg) == EFA_RC_MAX_MSG);

static const u16 efa_rc_body_sizes[] = {
	[EFA_RC_MSG_HELLO] = sizeof(struct efa_rc_msg_hello),
	[EFA_RC_MSG_OFFER] = sizeof(struct efa_rc_msg_site),
	[EFA_RC_MSG_READY] = sizeof(struct efa_rc_msg_ready),
	[EFA_RC_MSG_ACCEPT] = sizeof(struct efa_rc_msg_accept),
	[EFA_RC_MSG_REJECT] = sizeof(struct efa_rc_msg_reject),
	[EFA_RC_MSG_CLOSE] = sizeof(struct efa_rc_msg_close),
};

void efa_rc_msg_init(struct efa_rc_msg *msg, enum efa_rc_msg_type type)
{
	msg->hdr = (struct efa_rc_msg_hdr) {
		.magic = cpu_to_le32(EFA_RC_MAGIC),
		.version = EFA_RC_VERSION,
		.type = type,
		.length = cpu_to_le16(sizeof(msg->hdr) + efa_rc_body_sizes[type]),
	};
	memset(msg->body, 0, efa_rc_body_sizes[type]);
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
	    !in_range(length, sizeof(*hdr) + efa_rc_body_sizes[hdr->type],
		      sizeof(msg->body) - efa_rc_body_sizes[hdr->type] + 1))
		return -EPROTO;
	return length - received;
}

/* The adapter would take a wider number for a fault of the whole lane. */
static bool efa_rc_address_valid(const struct efa_rc_msg_address *address)
{
	return le32_to_cpu(address->qpn) <= U16_MAX && le32_to_cpu(address->qkey) <= S32_MAX;
}

static bool efa_rc_terms_valid(const struct efa_rc_msg_terms *terms)
{
	u32 window = le16_to_cpu(terms->window);

	return efa_rc_address_valid(&terms->address) &&
	       window >= EFA_RC_MIN_WINDOW && window <= EFA_RC_MAX_WINDOW &&
	       le16_to_cpu(terms->mtu) >= EFA_RC_MIN_PACKET && terms->read_depth;
}

static bool efa_rc_version_known(const struct efa_rc_msg *msg)
{
	switch (msg->hdr.type) {
	case EFA_RC_MSG_REJECT:
		return true;
	case EFA_RC_MSG_HELLO:
		return msg->hdr.version >= EFA_RC_OLDEST_VERSION &&
		       msg->hello.oldest_version <= EFA_RC_VERSION;
	default:
		return msg->hdr.version == EFA_RC_VERSION;
	}
}

/* Return: 0 if the whole message @msg can be acted on, or an enum efa_rc_reason. */
int efa_rc_msg_check(const struct efa_rc_msg *msg)
{
	bool valid = true;

	if (!efa_rc_version_known(msg))
		return EFA_RC_REASON_VERSION;

	if (msg->hdr.type == EFA_RC_MSG_HELLO)
		valid = efa_rc_address_valid(&msg->hello.site.address) &&
			efa_rc_terms_valid(&msg->hello.terms);
	else if (msg->hdr.type == EFA_RC_MSG_OFFER)
		valid = efa_rc_address_valid(&msg->offer.address);
	else if (msg->hdr.type == EFA_RC_MSG_ACCEPT)
		valid = efa_rc_terms_valid(&msg->accept.terms);

	return valid ? 0 : EFA_RC_REASON_PROTOCOL;
}

void efa_rc_terms_pack(struct efa_rc_msg_terms *wire, const struct efa_rc_terms *terms)
{
	wire->cookie = cpu_to_le32(terms->cookie);
	wire->first_seq = cpu_to_le32(terms->first_seq);
	wire->handle = cpu_to_le16(terms->handle);
	wire->window = cpu_to_le16(terms->window);
	wire->mtu = cpu_to_le16(terms->mtu);
	wire->grant_slots = cpu_to_le16(terms->grant_slots);
	wire->read_depth = cpu_to_le16(terms->read_depth);
}

void efa_rc_terms_unpack(struct efa_rc_terms *terms, const struct efa_rc_msg_terms *wire)
{
	*terms = (struct efa_rc_terms) {
		.cookie = le32_to_cpu(wire->cookie),
		.first_seq = le32_to_cpu(wire->first_seq),
		.handle = le16_to_cpu(wire->handle),
		.window = le16_to_cpu(wire->window),
		.mtu = le16_to_cpu(wire->mtu),
		.grant_slots = le16_to_cpu(wire->grant_slots),
		.read_depth = le16_to_cpu(wire->read_depth),
	};
}
