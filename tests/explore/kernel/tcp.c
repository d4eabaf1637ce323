// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * TCP, as far as it shows: bytes in order and in any pieces, retransmission
 * across a cut, resets, keep-alives and the user timeout.
 */

#include "world/world.h"

#define LATENCY		(60 * USEC)
#define FIRST_RTO	(200 * MSEC)
#define DEFAULT_TIMEOUT	(120 * SEC)
#define BUFFER		4096
#define FIRST_PORT	32768

/* It lasts for the whole run, so a peer's pointer to it stays good. */
struct tcp {
	struct sock sk;
	/* NULL before it is accepted, and after it is released. */
	struct socket *socket;
	struct host *host, *remote;
	unsigned int boot;
	u16 port, remote_port;
	struct tcp *peer;
	/* A listener's children that are not accepted yet. */
	struct list_head backlog, node;

	/* Written here by the peer. Those before @arrived can be read. */
	u8 *bytes;
	u32 read, arrived, written;
	bool released, fin_arrived;

	struct event transmit, keepalive;
	u64 unacked_since, rto, heard;
};

struct net init_net;
void (*tcp_tap)(void *bytes, size_t len);

static struct tcp *to_tcp(struct sock *sk)
{
	return container_of(sk, struct tcp, sk);
}

static void wake(struct tcp *tcp)
{
	struct host *caller = this_host;

	this_host = tcp->host;
	if (tcp->socket)
		wake_up_all(&tcp->socket->wq.wait);
	this_host = caller;
}

void tcp_abort(struct sock *sk, int error)
{
	struct tcp *tcp = to_tcp(sk);

	if (sk->state == TCP_CLOSE)
		return;

	sk->state = TCP_CLOSE;
	sk->error = error;
	event_cancel(&tcp->transmit);
	event_cancel(&tcp->keepalive);
	wake(tcp);
}

static bool answers(const struct host *host)
{
	return host->powered && now >= host->frozen_until;
}

static bool reachable(const struct tcp *tcp)
{
	return tcp->boot == tcp->host->boots && answers(tcp->host) && answers(tcp->remote) &&
	       now >= path(tcp->host, tcp->remote)->tcp_cut_until;
}

static bool forgotten(const struct tcp *tcp)
{
	return tcp->sk.state == TCP_CLOSE || tcp->boot != tcp->host->boots;
}

static u64 user_timeout(const struct tcp *tcp)
{
	return tcp->sk.user_timeout * MSEC ?: DEFAULT_TIMEOUT;
}

static void probe(struct event *event)
{
	struct tcp *tcp = container_of(event, struct tcp, keepalive);
	struct sock *sk = &tcp->sk;
	bool spent = sk->user_timeout ? now - tcp->heard >= user_timeout(tcp) :
					sk->icsk_probes_out >= sk->keepcnt;

	if (sk->packets_out || now < tcp->heard + sk->keepidle * SEC) {
		event_at(event, max(tcp->heard + sk->keepidle * SEC, now + SEC), tcp->host, probe);
	} else if (sk->icsk_probes_out && spent) {
		tcp_abort(sk, ETIMEDOUT);
	} else if (!reachable(tcp)) {
		sk->icsk_probes_out++;
		event_at(event, now + sk->keepintvl * SEC, tcp->host, probe);
	} else if (forgotten(tcp->peer)) {
		tcp_abort(sk, ECONNRESET);
	} else {
		sk->icsk_probes_out = 0;
		tcp->heard = now;
		event_at(event, now + sk->keepidle * SEC, tcp->host, probe);
	}
}

void tcp_sock_set_keepidle(struct sock *sk, int seconds)
{
	struct tcp *tcp = to_tcp(sk);

	sk->keepidle = seconds;
	if (seconds && sk->state == TCP_ESTABLISHED)
		event_at(&tcp->keepalive, max(now, tcp->heard + seconds * SEC), tcp->host, probe);
}

u32 keepalive_time_elapsed(struct sock *sk)
{
	return (now - to_tcp(sk)->heard) / NSEC_PER_JIFFY;
}

static struct tcp *tcp_create(struct host *host)
{
	struct tcp *tcp = calloc(1, sizeof(*tcp));

	tcp->sk.state = TCP_CLOSE;
	tcp->host = host;
	tcp->boot = host->boots;
	INIT_LIST_HEAD(&tcp->backlog);
	return tcp;
}

static void establish(struct tcp *tcp, struct tcp *peer)
{
	tcp->sk.state = TCP_ESTABLISHED;
	tcp->peer = peer;
	tcp->remote = peer->host;
	tcp->remote_port = peer->port;
	tcp->bytes = malloc(BUFFER);
	tcp->heard = now;
	tcp_sock_set_keepidle(&tcp->sk, tcp->sk.keepidle);
}

static void deliver_syn(struct tcp *tcp)
{
	struct tcp *listener = tcp->remote->listener, *child;

	if (tcp->remote == tcp->host && tcp->remote_port == tcp->port) {
		establish(tcp, tcp);
		wake(tcp);
		return;
	}
	if (!listener || listener->port != tcp->remote_port) {
		tcp_abort(&tcp->sk, ECONNREFUSED);
		return;
	}

	child = tcp_create(tcp->remote);
	child->port = listener->port;
	establish(child, tcp);
	establish(tcp, child);
	list_add_tail(&child->node, &listener->backlog);
	wake(listener);
	wake(tcp);
}

/* Return: whether that was all. */
static bool deliver_bytes(struct tcp *tcp)
{
	struct tcp *peer = tcp->peer;
	u32 left = peer->written - peer->arrived;

	if (forgotten(peer) || (peer->released && left)) {
		/* A reset does not overtake what was sent before it. */
		if (!forgotten(peer))
			tcp->arrived = tcp->written;
		tcp_abort(&tcp->sk, ECONNRESET);
		return true;
	}

	tcp->heard = now;
	peer->heard = now;
	peer->sk.icsk_probes_out = 0;
	peer->arrived += one_in(8) ? below(left + 1) : left;
	peer->fin_arrived = tcp->released && peer->arrived == peer->written;
	wake(peer);
	if (peer->fin_arrived)
		tcp_abort(&tcp->sk, 0);
	return peer->arrived == peer->written;
}

static void transmit(struct event *event)
{
	struct tcp *tcp = container_of(event, struct tcp, transmit);
	u64 deadline = tcp->unacked_since + user_timeout(tcp);

	if (now >= deadline) {
		tcp_abort(&tcp->sk, ETIMEDOUT);
	} else if (!reachable(tcp)) {
		event_at(event, min(now + tcp->rto, deadline), NULL, transmit);
		tcp->rto *= 2;
	} else if (tcp->sk.state == TCP_SYN_SENT) {
		tcp->sk.packets_out = 0;
		deliver_syn(tcp);
	} else if (deliver_bytes(tcp)) {
		tcp->sk.packets_out = 0;
	} else {
		event_at(event, now + below(LATENCY), NULL, transmit);
	}
}

static void push(struct tcp *tcp)
{
	if (tcp->sk.packets_out++)
		return;

	tcp->unacked_since = now;
	tcp->rto = FIRST_RTO;
	event_at(&tcp->transmit, now + between(LATENCY / 2, LATENCY), NULL, transmit);
}

static int attach(struct tcp *tcp, struct socket *socket, struct socket **result)
{
	socket->sk = &tcp->sk;
	tcp->socket = socket;
	*result = socket;
	return 0;
}

int sock_create_kern(struct net *net, int family, int type, int protocol, struct socket **result)
{
	struct socket *socket;

	if (family != AF_INET)
		return -EAFNOSUPPORT;

	socket = kzalloc(sizeof(*socket), GFP_KERNEL);
	return socket ? attach(tcp_create(this_host), socket, result) : -ENOMEM;
}

static void tcp_close(struct tcp *tcp)
{
	tcp->socket = NULL;
	tcp->released = true;
	event_cancel(&tcp->keepalive);
	if (tcp->sk.state == TCP_ESTABLISHED)
		push(tcp);
	else
		tcp_abort(&tcp->sk, 0);
}

void sock_release(struct socket *socket)
{
	struct tcp *tcp = to_tcp(socket->sk), *child;

	/* Linux 6.1 may wait for the memory of a reset. */
	allocation_fails(GFP_KERNEL);
	if (tcp == tcp->host->listener)
		tcp->host->listener = NULL;
	list_for_each_entry(child, &tcp->backlog, node)
		tcp_close(child);
	tcp_close(tcp);
	kfree(socket);
}

int kernel_bind(struct socket *socket, struct sockaddr *addr, int len)
{
	to_tcp(socket->sk)->port = ntohs(((struct sockaddr_in *)addr)->sin_port) ?:
				   FIRST_PORT + below(FIRST_PORT);
	return 0;
}

int kernel_listen(struct socket *socket, int backlog)
{
	assert(!this_host->listener);
	this_host->listener = to_tcp(socket->sk);
	socket->sk->state = TCP_LISTEN;
	return 0;
}

int kernel_accept(struct socket *listener, struct socket **result, int flags)
{
	struct socket *socket = kzalloc(sizeof(*socket), GFP_KERNEL);
	struct tcp *child = list_first_entry_or_null(&to_tcp(listener->sk)->backlog, struct tcp,
						     node);

	if (!socket)
		return -ENOMEM;
	if (!child) {
		kfree(socket);
		return -EAGAIN;
	}

	list_del(&child->node);
	return attach(child, socket, result);
}

int kernel_connect(struct socket *socket, struct sockaddr *addr, int len, int flags)
{
	struct tcp *tcp = to_tcp(socket->sk);

	might_sleep();
	tcp->remote = host_at(addr);
	tcp->remote_port = ntohs(((struct sockaddr_in *)addr)->sin_port);
	tcp->sk.state = TCP_SYN_SENT;
	push(tcp);
	return -EINPROGRESS;
}

int kernel_getsockname(struct socket *socket, struct sockaddr *addr)
{
	struct tcp *tcp = to_tcp(socket->sk);

	return host_address(tcp->host, tcp->port, addr);
}

int kernel_getpeername(struct socket *socket, struct sockaddr *addr)
{
	struct tcp *tcp = to_tcp(socket->sk);

	if (tcp->sk.state != TCP_ESTABLISHED)
		return -ENOTCONN;
	return host_address(tcp->remote, tcp->remote_port, addr);
}

int sock_error(struct sock *sk)
{
	int error = sk->error;

	sk->error = 0;
	return -error;
}

int kernel_sendmsg(struct socket *socket, struct msghdr *msg, struct kvec *vec, size_t count,
		   size_t len)
{
	struct tcp *tcp = to_tcp(socket->sk), *peer = tcp->peer;

	might_sleep();
	if (tcp->sk.state != TCP_ESTABLISHED)
		return sock_error(&tcp->sk) ?: -EPIPE;
	if (len > BUFFER - peer->written)
		return -EAGAIN;

	memcpy(peer->bytes + peer->written, vec->iov_base, len);
	if (tcp_tap)
		tcp_tap(peer->bytes + peer->written, len);
	peer->written += len;
	push(tcp);
	return len;
}

int kernel_recvmsg(struct socket *socket, struct msghdr *msg, struct kvec *vec, size_t count,
		   size_t len, int flags)
{
	struct tcp *tcp = to_tcp(socket->sk);

	might_sleep();
	len = min_t(size_t, len, tcp->arrived - tcp->read);
	if (!len && tcp->fin_arrived)
		return 0;
	if (!len)
		return tcp->sk.state == TCP_CLOSE ? sock_error(&tcp->sk) : -EAGAIN;

	memcpy(vec->iov_base, tcp->bytes + tcp->read, len);
	tcp->read += len;
	if (tcp->read == tcp->written) {
		tcp->read = 0;
		tcp->arrived = 0;
		tcp->written = 0;
	}
	return len;
}

struct net_device *dev_get_by_index_rcu(struct net *net, int index)
{
	return &this_host->netdev;
}
