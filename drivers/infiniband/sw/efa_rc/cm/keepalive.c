// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * TCP keep-alives, at a cost that does not grow with the connections.
 *
 * Of the endpoints between two addresses, one is the leader, and notices for
 * all that the path has gone. The others probe just often enough for a firewall
 * to remember them.
 */

#include <net/tcp.h>
#include <rdma/ib_addr.h>

#include "endpoint.h"

/* A leader gives a silent peer up after 4 + 3 * 2 = 10 seconds. */
#define EFA_RC_IDLE_SECS		4
#define EFA_RC_INTERVAL_SECS		2
#define EFA_RC_PROBES			3
#define EFA_RC_FOLLOWER_IDLE_SECS	60

/* Guards the list and every struct efa_rc_keepalive. Between an endpoint's lock and a socket's. */
static DEFINE_MUTEX(efa_rc_leaders_lock);
static LIST_HEAD(efa_rc_leaders);

void efa_rc_keepalive_start(struct sock *sk)
{
	tcp_sock_set_keepidle(sk, EFA_RC_IDLE_SECS);
	tcp_sock_set_keepintvl(sk, EFA_RC_INTERVAL_SECS);
	tcp_sock_set_keepcnt(sk, EFA_RC_PROBES);
	sock_set_keepalive(sk);
}

static bool efa_rc_same_host(struct sockaddr_storage a, struct sockaddr_storage b)
{
	*efa_rc_addr_port(&a) = *efa_rc_addr_port(&b);
	return !memcmp(&a, &b, rdma_addr_size_kss(&a));
}

/* The handshake is over. */
void efa_rc_keepalive_join(struct efa_rc_endpoint *ep)
{
	struct efa_rc_endpoint *leader;

	guard(mutex)(&efa_rc_leaders_lock);

	list_for_each_entry(leader, &efa_rc_leaders, keepalive.node) {
		if (efa_rc_same_host(leader->local.addr, ep->local.addr) &&
		    efa_rc_same_host(leader->remote.addr, ep->remote.addr)) {
			/* The user timeout would end a long idle socket at its first lost probe. */
			tcp_sock_set_user_timeout(ep->socket.sock->sk, 0);
			tcp_sock_set_keepidle(ep->socket.sock->sk, EFA_RC_FOLLOWER_IDLE_SECS);
			list_add_tail(&ep->keepalive.node, &leader->keepalive.followers);
			return;
		}
	}
	list_add(&ep->keepalive.node, &efa_rc_leaders);
}

/* Give a follower a leader's timing. If it has been idle, it probes at once. */
static void efa_rc_keepalive_wake(struct efa_rc_endpoint *ep)
{
	struct sock *sk = ep->socket.sock->sk;

	lockdep_assert_held(&efa_rc_leaders_lock);

	list_del_init(&ep->keepalive.node);
	tcp_sock_set_keepidle(sk, EFA_RC_IDLE_SECS);
	/* No probe is sent while data is unacknowledged. */
	if (READ_ONCE(tcp_sk(sk)->packets_out))
		tcp_sock_set_user_timeout(sk, EFA_RC_USER_TIMEOUT_MS);
}

/* Whether the leader's @err holds for @sk too, and not only for its own socket. */
static bool efa_rc_shares_fate(struct sock *sk, int err)
{
	if (err != -ETIMEDOUT && err != -EHOSTUNREACH && err != -ENETUNREACH && err != -EHOSTDOWN)
		return false;
	return keepalive_time_elapsed(tcp_sk(sk)) >= EFA_RC_IDLE_SECS * HZ;
}

/* Before its socket is closed, whether it has joined or not. */
void efa_rc_keepalive_leave(struct efa_rc_endpoint *ep)
{
	struct list_head *followers = &ep->keepalive.followers;
	struct efa_rc_endpoint *follower, *next;

	guard(mutex)(&efa_rc_leaders_lock);

	list_del(&ep->keepalive.node);
	list_for_each_entry_safe(follower, next, followers, keepalive.node) {
		efa_rc_keepalive_wake(follower);

		/* With no doubt about the path, the first follower takes over the others. */
		if (!ep->tcp_error && !READ_ONCE(inet_csk(ep->socket.sock->sk)->icsk_probes_out)) {
			list_splice(followers, &follower->keepalive.followers);
			list_add(&follower->keepalive.node, &efa_rc_leaders);
			return;
		}

		/* One that does not share its fate finds out by its own probes. */
		if (efa_rc_shares_fate(follower->socket.sock->sk, ep->tcp_error))
			tcp_abort(follower->socket.sock->sk, -ep->tcp_error);
	}
}
