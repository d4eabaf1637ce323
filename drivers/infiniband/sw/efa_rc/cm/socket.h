/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* TCP sockets that never block, and run a work item when something happens to them. */
#ifndef EFA_RC_SOCKET_H
#define EFA_RC_SOCKET_H

#include <linux/net.h>
#include <linux/socket.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

/* For a handshake, and for a socket that is closed. Between the two, keepalive.c decides. */
#define EFA_RC_USER_TIMEOUT_MS	10000
#define EFA_RC_NO_TIMEOUT_MS	S32_MAX

struct sock;
struct sockaddr_in6;

struct efa_rc_socket {
	/* NULL while it is closed. */
	struct socket *sock;
	struct wait_queue_entry wait;
	struct workqueue_struct *wq;
	struct delayed_work *watcher;
};

__be16 *efa_rc_addr_port(struct sockaddr_storage *addr);
u32 efa_rc_addr_scope(const struct sockaddr_in6 *addr);

int efa_rc_socket_listen(struct efa_rc_socket *socket, int family, struct delayed_work *watcher);
int efa_rc_socket_connect(struct efa_rc_socket *socket, struct sockaddr_storage from,
			  const struct sockaddr_storage *peer, struct delayed_work *watcher);
void efa_rc_socket_adopt(struct efa_rc_socket *socket, struct socket *sock,
			 struct delayed_work *watcher);
int efa_rc_socket_connected(struct efa_rc_socket *socket);
int efa_rc_socket_send(struct efa_rc_socket *socket, void *data, size_t len);
int efa_rc_socket_receive(struct efa_rc_socket *socket, void *data, size_t len);
void efa_rc_socket_abort(struct efa_rc_socket *socket);
void efa_rc_socket_close(struct efa_rc_socket *socket);

/* keepalive.c */
void efa_rc_keepalive_start(struct sock *sk);

#endif /* EFA_RC_SOCKET_H */
