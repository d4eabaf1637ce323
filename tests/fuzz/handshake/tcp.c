// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The socket, and the peer behind it. What the endpoint takes and what it sends are both
 * held to the figures of Documentation/wire-protocol.rst, and not to the driver's names for them.
 */

#include "handshake.h"

#define FAULT_RATE	8

static struct {
	u8 stream[8 * EFA_RC_MAX_MSG];
	u32 written;
	u32 read;
	/* Where the message that the endpoint is reading began. */
	u32 message_start;
	int error;
	u8 version;
	bool said_last_word;
} self;

void tcp_start(void)
{
	memset(&self, 0, sizeof(self));
	self.version = one_in(4 * FAULT_RATE) ? 4 : 5;
}

static void check_address(const struct efa_rc_msg_address *address)
{
	assert(le32_to_cpu(address->qpn) < 65536 && le32_to_cpu(address->qkey) < BIT(31));
}

static void check_terms(const struct efa_rc_msg_terms *terms)
{
	check_address(&terms->address);
	assert(le16_to_cpu(terms->window) >= 72 && le16_to_cpu(terms->window) <= 32767);
	assert(le16_to_cpu(terms->mtu) >= 1024 && terms->read_depth);
}

static void check_message(const struct efa_rc_msg *msg, u32 length)
{
	static const u16 body_sizes[] = { 336, 40, 8, 296, 264, 24, 528, 64 };
	const struct efa_rc_msg_hdr *hdr = &msg->hdr;

	assert(!memcmp(&hdr->magic, "EFRC", 4) && hdr->type >= 1 && hdr->type <= 8);
	assert(length == le16_to_cpu(hdr->length) && length <= 1024);
	assert(length >= sizeof(*hdr) + body_sizes[hdr->type - 1]);

	if (hdr->type == EFA_RC_MSG_HELLO) {
		assert(msg->hello.oldest_version <= 5 && ep->version <= hdr->version);
		check_address(&msg->hello.adapter.address);
		check_terms(&msg->hello.terms);
		return;
	}

	assert(hdr->version == ep->version);
	if (hdr->type == EFA_RC_MSG_OFFER)
		check_address(&msg->offer.address);
	if (hdr->type == EFA_RC_MSG_ACCEPT)
		check_terms(&msg->accept.terms);
	if (hdr->type == EFA_RC_MSG_PATHS)
		assert(msg->paths.nr_adapters <= 32);
	if (hdr->type == EFA_RC_MSG_JOIN) {
		assert(msg->join.number < 32);
		check_address(&msg->join.adapter.address);
	}
}

/* The endpoint has acted on the last message, or has gone on to the next. */
void tcp_check_accepted(void)
{
	u32 length = self.read - self.message_start;
	struct efa_rc_msg msg = {};

	assert(ep->version == 5);
	if (length) {
		memcpy(&msg, self.stream + self.message_start, length);
		check_message(&msg, length);
	}
	self.message_start = self.read;
}

static enum efa_rc_msg_type take_type(void)
{
	if (one_in(FAULT_RATE))
		return take_from(EFA_RC_MSG_REJECT, 1 + take_below(EFA_RC_MSG_JOIN));

	switch (ep->state) {
	case EFA_RC_CM_AWAIT_HELLO:
		return EFA_RC_MSG_HELLO;
	case EFA_RC_CM_AWAIT_OFFER:
		return EFA_RC_MSG_OFFER;
	case EFA_RC_CM_AWAIT_READY:
		return EFA_RC_MSG_READY;
	case EFA_RC_CM_AWAIT_ANSWER:
		return EFA_RC_MSG_ACCEPT;
	case EFA_RC_CM_ESTABLISHED:
		return take_from(EFA_RC_MSG_JOIN, EFA_RC_MSG_PATHS, EFA_RC_MSG_CLOSE);
	default:
		return 0;
	}
}

static void take_address(struct efa_rc_msg_address *address)
{
	address->qpn = cpu_to_le32(bend(U16_MAX, 2 * FAULT_RATE));
	address->qkey = cpu_to_le32(bend(S32_MAX, 2 * FAULT_RATE));
}

static void take_terms(struct efa_rc_msg_terms *terms)
{
	take_address(&terms->address);
	terms->window = cpu_to_le16(bend(take_from(72, 32767), FAULT_RATE));
	terms->mtu = cpu_to_le16(bend(1024, FAULT_RATE));
	terms->read_depth = cpu_to_le16(bend(1, FAULT_RATE));
	terms->ird = bend(16, 2);
	terms->ord = bend(16, 2);
}

/* A request for a new path, or the answer to one of the endpoint's. */
static void take_join(struct efa_rc_msg_join *join)
{
	u8 number = take_below(4);

	join->number = bend(number, FAULT_RATE);
	take_address(&join->adapter.address);
	join->gid[0] = take_below(3);
	if (ep->state != EFA_RC_CM_ESTABLISHED)
		return;

	join->epoch = cpu_to_le32(ep->passive ? ep->channel->conn.paths.epoch + 1 :
						ep->joins->epochs[number]);
	if (ep->joins->at[number])
		join->adapter.gid[0] = ep->joins->at[number]->theirs.gid[0];
}

static void take_paths(struct efa_rc_msg_paths *paths)
{
	if (ep->channel)
		paths->roster = efa_rc_roster_pack(efa_rc_roster_of(&ep->channel->conn.paths));
	paths->roster.open = cpu_to_le32(bend(le32_to_cpu(paths->roster.open), 2));
	paths->stranded = one_in(4);
	paths->nr_adapters = bend(take_from(2, 1, 32), FAULT_RATE);
	for (u32 i = 0; i < ARRAY_SIZE(paths->gids); i++)
		paths->gids[i][0] = i;
}

static void take_body(struct efa_rc_msg *msg)
{
	switch (msg->hdr.type) {
	case EFA_RC_MSG_HELLO:
		msg->hdr.version = bend(self.version, FAULT_RATE);
		msg->hello.oldest_version = bend(EFA_RC_OLDEST_VERSION, FAULT_RATE);
		msg->hello.attempt = take(1);
		msg->hello.dst_port = cpu_to_le16(one_in(4 * FAULT_RATE) ? 0 : 4420);
		take_address(&msg->hello.adapter.address);
		take_terms(&msg->hello.terms);
		msg->hello.private.length = take(1);
		break;
	case EFA_RC_MSG_OFFER:
		take_address(&msg->offer.address);
		break;
	case EFA_RC_MSG_ACCEPT:
		take_terms(&msg->accept.terms);
		msg->accept.private.length = take(1);
		break;
	case EFA_RC_MSG_REJECT:
		msg->reject.reason = bend(take_below(EFA_RC_REASON_ADAPTER_AWAY + 2), FAULT_RATE);
		msg->reject.private.length = take(1);
		break;
	case EFA_RC_MSG_PATHS:
		take_paths(&msg->paths);
		break;
	case EFA_RC_MSG_JOIN:
		take_join(&msg->join);
		break;
	default:
		take_bytes(msg->body, sizeof(msg->close));
	}
}

void tcp_send_message(void)
{
	enum efa_rc_msg_type type = take_type();
	struct efa_rc_msg msg = {};
	u32 length, part;

	if (!type)
		return;

	efa_rc_msg_init(&msg, type, self.version);
	length = le16_to_cpu(msg.hdr.length);
	take_body(&msg);
	bend_bytes(msg.body, length - sizeof(msg.hdr), FAULT_RATE);
	msg.hdr.length = cpu_to_le16(bend(one_in(FAULT_RATE) ? sizeof(msg) : length, FAULT_RATE));
	bend_bytes(&msg.hdr, sizeof(msg.hdr), FAULT_RATE);

	/* The stream is zeroed, which pads a message that claims to be longer. */
	length = bend(le16_to_cpu(msg.hdr.length), 4 * FAULT_RATE);
	part = min(length, sizeof(self.stream) - self.written);
	memcpy(self.stream + self.written, &msg, min(part, sizeof(msg)));
	self.written += part;
	wake_endpoint();
}

void tcp_break(void)
{
	if (one_in(4)) {
		self.error = take_from(-ECONNRESET, -ETIMEDOUT);
		wake_endpoint();
	}
}

int efa_rc_socket_receive(struct efa_rc_socket *socket, void *data, size_t len)
{
	size_t offset = data - (void *)&ep->in;

	/* ASan cannot see an overrun from one member into the next. */
	assert(len && len <= sizeof(ep->in) && offset <= sizeof(ep->in) - len);
	if (!offset)
		tcp_check_accepted();
	if (self.read == self.written)
		return self.error ?: -EAGAIN;

	len = min(len, self.written - self.read);
	if (one_in(4))
		len = 1 + take_below(len);
	memcpy(data, self.stream + self.read, len);
	self.read += len;
	return len;
}

int efa_rc_socket_send(struct efa_rc_socket *socket, void *data, size_t len)
{
	const struct efa_rc_msg *msg = data;

	assert(socket->sock && !self.said_last_word);
	check_message(msg, len);
	self.said_last_word = msg->hdr.type == EFA_RC_MSG_REJECT ||
			      msg->hdr.type == EFA_RC_MSG_CLOSE;
	return one_in(32) ? take_from(-EPIPE, -EAGAIN) : 0;
}

int efa_rc_socket_connect(struct efa_rc_socket *socket, struct sockaddr_storage from,
			  const struct sockaddr_storage *peer, struct delayed_work *watcher)
{
	socket->sock = (void *)ep;
	return one_in(32) ? -ENETUNREACH : 0;
}

int efa_rc_socket_connected(struct efa_rc_socket *socket)
{
	return self.error ?: one_in(8) ? -EAGAIN : 0;
}

/* A close always follows. */
void efa_rc_socket_abort(struct efa_rc_socket *socket)
{
}

void efa_rc_socket_close(struct efa_rc_socket *socket)
{
	socket->sock = NULL;
	if (ep->state == EFA_RC_CM_CLOSED)
		ep = NULL;
	else
		tcp_start();
}

__be16 *efa_rc_addr_port(struct sockaddr_storage *addr)
{
	return &((struct sockaddr_in *)addr)->sin_port;
}

u32 efa_rc_addr_scope(const struct sockaddr_in6 *addr)
{
	return 0;
}

void efa_rc_keepalive_join(struct efa_rc_endpoint *ep)
{
	assert(ep->socket.sock);
}

bool efa_rc_keepalive_tend(struct efa_rc_endpoint *ep)
{
	return !one_in(64);
}

void efa_rc_keepalive_leave(struct efa_rc_endpoint *ep)
{
}
