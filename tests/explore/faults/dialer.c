// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Handshakes that a hostile host makes up, from a HELLO that its driver has sent. */

#include "faults.h"
#include "cm/handshake.h"

#define TCP_PORT	3834
/* Longer than the listener waits for anything. */
#define MAX_HOLD	(45 * SEC)

struct call {
	struct host *to;
	struct efa_rc_msg hello;
	size_t length;
	bool says_ready;
};

struct silence {
	struct host *to;
	u64 time;
};

static void send_bytes(struct socket *socket, void *bytes, size_t len)
{
	kernel_sendmsg(socket, NULL, &(struct kvec) { bytes, len }, 1, len);
}

/* Return: whether the listener has closed. */
static bool ignore_answers(struct socket *socket)
{
	u8 bytes[EFA_RC_MAX_MSG];
	int ret;

	do {
		ret = kernel_recvmsg(socket, NULL, &(struct kvec) { bytes }, 1, sizeof(bytes), 0);
	} while (ret > 0);
	return ret != -EAGAIN;
}

static void converse(struct socket *socket, struct call *call)
{
	struct efa_rc_msg ready = { .hdr = call->hello.hdr };
	u64 until = now + MAX_HOLD;
	struct sockaddr_in addr;

	kernel_connect(socket, (void *)&addr, host_address(call->to, TCP_PORT, &addr), 0);
	wait_on(&socket->wq.wait, now + SEC, "a TCP connection");
	send_bytes(socket, &call->hello, call->length);

	ready.hdr.type = EFA_RC_MSG_READY;
	ready.hdr.length = cpu_to_le16(sizeof(ready.hdr) + sizeof(ready.ready));
	ready.ready.direct = EFA_RC_DIRECT_ALL;
	if (call->says_ready)
		send_bytes(socket, &ready, le16_to_cpu(ready.hdr.length));

	while (now < until && !this_host->consumer->stopping && !ignore_answers(socket))
		wait_on(&socket->wq.wait, now + 2 * SEC, "the listener to close");
}

static void place_call(void *call)
{
	struct socket *socket;

	if (!sock_create_kern(&init_net, AF_INET, SOCK_STREAM, IPPROTO_TCP, &socket)) {
		converse(socket, call);
		sock_release(socket);
	}
	free(call);
}

static void stay_silent(void *data)
{
	struct silence *silence = data;
	struct sockaddr_in addr;
	struct socket *socket;

	WARN_ON(sock_create_kern(&init_net, AF_INET, SOCK_STREAM, IPPROTO_TCP, &socket));
	kernel_connect(socket, (void *)&addr, host_address(silence->to, TCP_PORT, &addr), 0);
	task_sleep(silence->time);
	sock_release(socket);
	free(silence);
}

/* As a dial does whose HELLO is slow to come. */
void call_in_silence(struct host *host, struct host *to, u64 time)
{
	struct silence *silence = malloc(sizeof(*silence));

	*silence = (struct silence) { to, time };
	consumer_spawn(host, "a silent caller", stay_silent, silence);
}

static void falsify(struct call *call, enum false_hello kind, struct adapter *victim)
{
	struct efa_rc_msg_hello *hello = &call->hello.hello;
	struct srd_qp *lane = any_lane(victim);
	union ib_gid gid = victim->gid;

	if (kind == HELLO_SILENT_GID || kind == HELLO_INVALID_GID)
		gid = kind == HELLO_SILENT_GID ? silent_gid() : invalid_gid();
	memcpy(hello->adapter.gid, &gid, sizeof(gid));

	/* It could have learned these from a connection of its own to the victim. */
	if (lane)
		hello->adapter.address = (struct efa_rc_msg_address) {
			cpu_to_le32(lane->ibqp.qp_num), cpu_to_le32(lane->qkey),
		};
	if (kind == HELLO_MISSING_QP || kind == HELLO_UNREADY_QP)
		hello->adapter.address.qpn =
			cpu_to_le32(kind == HELLO_MISSING_QP ? 1 : UNREADY_QPN);
	hello->terms.address = hello->adapter.address;
	if (kind == HELLO_UNREADY_LATER)
		hello->terms.address.qpn = cpu_to_le32(UNREADY_QPN);
	hello->terms.handle = cpu_to_le16(below(8));
	hello->private.length = 0;
	hello->attempt = one_in(4) ? below(256) : 0;

	call->says_ready = kind < HELLO_NO_READY;
	if (kind == HELLO_CUT_SHORT)
		call->length = below(call->length);
	if (kind == HELLO_NOISE)
		get_random_bytes(hello, sizeof(*hello));
}

bool send_false_hello(struct host *host, struct host *to, enum false_hello kind,
		      struct adapter *victim)
{
	const struct knowledge *known = &knowledge[host->index];
	struct call *call;

	if (!known->hello || !host->consumer || host->consumer->stopping)
		return false;

	call = malloc(sizeof(*call));
	*call = (struct call) { to, *(struct efa_rc_msg *)known->hello, known->hello_length };
	falsify(call, kind, victim);
	consumer_spawn(host, "a false caller", place_call, call);
	return true;
}
