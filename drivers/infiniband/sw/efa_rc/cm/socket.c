// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include <linux/tcp.h>
#include <net/ipv6.h>
#include <net/tcp_states.h>
#include <rdma/ib_addr.h>
#include <efa_compat.h>

#include "../efa_rc.h"
#include "socket.h"

__be16 *efa_rc_addr_port(struct sockaddr_storage *addr)
{
	return addr->ss_family == AF_INET ? &((struct sockaddr_in *)addr)->sin_port :
					    &((struct sockaddr_in6 *)addr)->sin6_port;
}

/* The interface that tells a link-local address from its like, or 0. */
u32 efa_rc_addr_scope(const struct sockaddr_in6 *addr)
{
	return ipv6_addr_type(&addr->sin6_addr) & IPV6_ADDR_LINKLOCAL ? addr->sin6_scope_id : 0;
}

static int efa_rc_socket_woken(struct wait_queue_entry *wait, unsigned int mode, int flags,
			       void *key)
{
	struct efa_rc_socket *socket = container_of(wait, struct efa_rc_socket, wait);

	mod_delayed_work(socket->wq, socket->watcher, 0);
	return 0;
}

/* A place on the wait queue, unlike replaced callbacks, is not inherited by accepted sockets. */
static void efa_rc_socket_watch(struct efa_rc_socket *socket, struct socket *sock,
				struct workqueue_struct *wq, struct delayed_work *watcher)
{
	sock->sk->sk_allocation = GFP_NOIO;
	efa_avoid_task_frag(sock->sk);

	socket->sock = sock;
	socket->wq = wq;
	socket->watcher = watcher;
	init_waitqueue_func_entry(&socket->wait, efa_rc_socket_woken);
	add_wait_queue(&sock->wq.wait, &socket->wait);
}

void efa_rc_socket_adopt(struct efa_rc_socket *socket, struct socket *sock,
			 struct delayed_work *watcher)
{
	tcp_sock_set_nodelay(sock->sk);
	tcp_sock_set_user_timeout(sock->sk, EFA_RC_USER_TIMEOUT_MS);
	efa_rc_keepalive_start(sock->sk);
	efa_rc_socket_watch(socket, sock, efa_rc_conn_wq, watcher);
}

/*
 * TCP stops the timers of a closed socket that holds no reference to its namespace.
 * A lost CLOSE would never be sent again, and the socket would answer keep-alives
 * for ever. Accepted sockets inherit the reference.
 */
static int efa_rc_socket_create(int family, struct socket **sock)
{
	int err = sock_create_kern(&init_net, family, SOCK_STREAM, IPPROTO_TCP, sock);

	if (!err)
		sk_net_refcnt_upgrade((*sock)->sk);
	return err;
}

static int efa_rc_socket_bind(struct socket *sock, struct sockaddr_storage addr, u16 port)
{
	*efa_rc_addr_port(&addr) = htons(port);
	return kernel_bind(sock, (struct sockaddr_unsized *)&addr, rdma_addr_size_kss(&addr));
}

/* After a failure of this or the next, the socket is still to be closed. */
int efa_rc_socket_listen(struct efa_rc_socket *socket, int family, struct delayed_work *watcher)
{
	struct sockaddr_storage any = { .ss_family = family };
	struct socket *sock;
	int err;

	err = efa_rc_socket_create(family, &sock);
	if (err)
		return err;

	efa_rc_socket_watch(socket, sock, efa_rc_cm_wq, watcher);
	sock_set_reuseaddr(sock->sk);
	if (family == AF_INET6)
		ip6_sock_set_v6only(sock->sk);
	return efa_rc_socket_bind(sock, any, efa_rc_params.port) ?: kernel_listen(sock, SOMAXCONN);
}

/* The addresses' ports are RDMA's, and are not used. With no @peer, it connects to itself. */
int efa_rc_socket_connect(struct efa_rc_socket *socket, struct sockaddr_storage from,
			  const struct sockaddr_storage *peer, struct delayed_work *watcher)
{
	struct sockaddr_storage to = peer ? *peer : from;
	struct socket *sock;
	int err;

	err = efa_rc_socket_create(to.ss_family, &sock);
	if (err)
		return err;

	efa_rc_socket_adopt(socket, sock, watcher);
	*efa_rc_addr_port(&to) = htons(efa_rc_params.port);
	err = efa_rc_socket_bind(sock, from, 0);
	if (!err && !peer)
		err = min(kernel_getsockname(sock, (struct sockaddr *)&to), 0);
	err = err ?: kernel_connect(sock, (struct sockaddr_unsized *)&to, rdma_addr_size_kss(&to),
				    O_NONBLOCK);
	return err == -EINPROGRESS ? 0 : err;
}

/* Return: 0, -EAGAIN while the connect goes on, or why it failed. */
int efa_rc_socket_connected(struct efa_rc_socket *socket)
{
	struct sock *sk = socket->sock->sk;

	switch (inet_sk_state_load(sk)) {
	case TCP_SYN_SENT:
	case TCP_SYN_RECV:
		return -EAGAIN;
	case TCP_CLOSE:
		return sock_error(sk) ?: -ECONNRESET;
	default:
		return 0;
	}
}

/* Return: 0; -EAGAIN or -ENOMEM if none of it has gone; or why the socket is of no more use. */
int efa_rc_socket_send(struct efa_rc_socket *socket, void *data, size_t len)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec vec = { data, len };
	int sent = kernel_sendmsg(socket->sock, &msg, &vec, 1, len);

	if (sent == len)
		return 0;
	return sent < 0 ? sent : -ENOBUFS;
}

/* Return: the bytes read, -EAGAIN, or why there will be no more. */
int efa_rc_socket_receive(struct efa_rc_socket *socket, void *data, size_t len)
{
	struct kvec vec = { data, len };
	struct msghdr msg = {};

	return kernel_recvmsg(socket->sock, &msg, &vec, 1, len, MSG_DONTWAIT) ?: -ECONNRESET;
}

/* Close it with no TIME_WAIT, as that would keep a port for a minute after each try. */
void efa_rc_socket_abort(struct efa_rc_socket *socket)
{
	if (socket->sock)
		sock_no_linger(socket->sock->sk);
	efa_rc_socket_close(socket);
}

/* On return the watcher will not be run for it again. */
void efa_rc_socket_close(struct efa_rc_socket *socket)
{
	if (!socket->sock)
		return;

	/* Or it would linger if its peer has gone. */
	tcp_sock_set_user_timeout(socket->sock->sk, EFA_RC_USER_TIMEOUT_MS);
	remove_wait_queue(&socket->sock->wq.wait, &socket->wait);
	sock_release(socket->sock);
	socket->sock = NULL;
}
