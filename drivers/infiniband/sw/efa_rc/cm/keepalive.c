// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Whether the peer is still there, at a cost that does not grow with the connections.
 *
 * Of the endpoints between two addresses, one is the leader, and its TCP keep-alives
 * show that for all. The others send just enough for a firewall to remember them.
 * Applications' endpoints may wait for memory, so they have a leader of their own.
 *
 * TCP is not left to give up by itself, as SRD may still work. If the leader's socket
 * falls silent, it alarms the others. Each then challenges its peer over SRD, until its
 * own socket is answered, and gives the peer up if neither shows a sign of life.
 */

#include <net/tcp.h>
#include <rdma/ib_addr.h>

#include "endpoint.h"

#define EFA_RC_IDLE_SECS		4
#define EFA_RC_INTERVAL_SECS		2
#define EFA_RC_FOLLOWER_IDLE_SECS	60
/* By then a keep-alive has gone unanswered. */
#define EFA_RC_ALARM_AFTER		(6 * HZ)
/* The silence that a peer is given up for, and how much of it must follow the alarm. */
#define EFA_RC_GONE_AFTER		(10 * HZ)
#define EFA_RC_CHALLENGE_TIME		(4 * HZ)

/* Guards the list and every struct efa_rc_keepalive. It nests inside an endpoint's lock. */
static DEFINE_MUTEX(efa_rc_leaders_lock);
static LIST_HEAD(efa_rc_leaders);

void efa_rc_keepalive_start(struct sock *sk)
{
	tcp_sock_set_keepidle(sk, EFA_RC_IDLE_SECS);
	tcp_sock_set_keepintvl(sk, EFA_RC_INTERVAL_SECS);
	sock_set_keepalive(sk);
}

static bool efa_rc_same_host(struct sockaddr_storage a, struct sockaddr_storage b)
{
	*efa_rc_addr_port(&a) = *efa_rc_addr_port(&b);
	return !memcmp(&a, &b, rdma_addr_size_kss(&a));
}

/* Only for its own work: the holder of a socket's lock may be waiting for memory. */
static void efa_rc_keepalive_pace(struct efa_rc_endpoint *ep)
{
	bool follows;

	scoped_guard(mutex, &efa_rc_leaders_lock)
		follows = !ep->keepalive.leads && !ep->keepalive.alarmed;
	if (follows == ep->keepalive.slow)
		return;

	ep->keepalive.slow = follows;
	/* If it has been idle for longer, it sends one at once. */
	tcp_sock_set_keepidle(ep->socket.sock->sk,
			      follows ? EFA_RC_FOLLOWER_IDLE_SECS : EFA_RC_IDLE_SECS);
}

/* The handshake is over. */
void efa_rc_keepalive_join(struct efa_rc_endpoint *ep)
{
	struct efa_rc_endpoint *leader;

	tcp_sock_set_user_timeout(ep->socket.sock->sk, EFA_RC_NO_TIMEOUT_MS);
	guard(mutex)(&efa_rc_leaders_lock);

	ep->keepalive.heard = jiffies;
	list_for_each_entry(leader, &efa_rc_leaders, keepalive.node) {
		/* One that is alarmed has told its followers already. */
		if (efa_rc_same_host(leader->local.addr, ep->local.addr) &&
		    efa_rc_same_host(leader->remote.addr, ep->remote.addr) &&
		    leader->user == ep->user && !leader->keepalive.alarmed) {
			list_add_tail(&ep->keepalive.node, &leader->keepalive.followers);
			return;
		}
	}
	ep->keepalive.leads = true;
	list_add(&ep->keepalive.node, &efa_rc_leaders);
}

static void efa_rc_keepalive_alarm(struct efa_rc_endpoint *ep, unsigned long heard)
{
	if (ep->keepalive.alarmed)
		return;

	WRITE_ONCE(ep->keepalive.alarmed, true);
	ep->keepalive.alarmed_at = jiffies;
	ep->keepalive.heard = heard;
	mod_delayed_work(efa_rc_conn_wq, &ep->work, 0);
}

static void efa_rc_keepalive_alarm_all(struct efa_rc_endpoint *leader)
{
	struct efa_rc_endpoint *follower;

	lockdep_assert_held(&efa_rc_leaders_lock);

	list_for_each_entry(follower, &leader->keepalive.followers, keepalive.node)
		efa_rc_keepalive_alarm(follower, leader->keepalive.heard);
}

/* Return: for how long TCP has been silent, if it is alarmed; or else 0. */
static unsigned long efa_rc_keepalive_look(struct efa_rc_endpoint *ep, unsigned long *alarmed_at)
{
	unsigned long elapsed = keepalive_time_elapsed(tcp_sk(ep->socket.sock->sk));
	struct efa_rc_keepalive *keepalive = &ep->keepalive;

	guard(mutex)(&efa_rc_leaders_lock);

	if (!keepalive->leads && !keepalive->alarmed)
		return 0;

	if (time_is_before_jiffies(keepalive->heard + elapsed))
		keepalive->heard = jiffies - elapsed;

	if (keepalive->alarmed && time_after_eq(keepalive->heard, keepalive->alarmed_at)) {
		WRITE_ONCE(keepalive->alarmed, false);
	} else if (!keepalive->alarmed &&
		   time_is_before_eq_jiffies(keepalive->heard + EFA_RC_ALARM_AFTER)) {
		efa_rc_keepalive_alarm_all(ep);
		efa_rc_keepalive_alarm(ep, keepalive->heard);
	}

	if (keepalive->alarmed)
		efa_rc_endpoint_run_by(ep, jiffies + HZ);
	else if (keepalive->leads)
		efa_rc_endpoint_run_by(ep, keepalive->heard + EFA_RC_ALARM_AFTER);

	*alarmed_at = keepalive->alarmed_at;
	return keepalive->alarmed ? jiffies - keepalive->heard : 0;
}

/* For an endpoint that is established. Return: false if its peer has gone. */
bool efa_rc_keepalive_tend(struct efa_rc_endpoint *ep)
{
	unsigned long alarmed_at, silence = efa_rc_keepalive_look(ep, &alarmed_at);
	unsigned long srd_silence;

	efa_rc_keepalive_pace(ep);
	if (!silence)
		return true;

	srd_silence = efa_rc_channel_silence(ep->channel);
	if (min(silence, srd_silence) >= EFA_RC_GONE_AFTER &&
	    time_is_before_eq_jiffies(alarmed_at + EFA_RC_CHALLENGE_TIME))
		return false;

	if (srd_silence >= HZ)
		efa_rc_channel_challenge(ep->channel);

	/* Its own socket may only be slow to recover, and its followers' have since been heard. */
	if (srd_silence >= EFA_RC_ALARM_AFTER) {
		guard(mutex)(&efa_rc_leaders_lock);
		efa_rc_keepalive_alarm_all(ep);
	}
	return true;
}

/* Before its socket is closed, whether it has joined or not. */
void efa_rc_keepalive_leave(struct efa_rc_endpoint *ep)
{
	struct efa_rc_keepalive *keepalive = &ep->keepalive;
	struct efa_rc_endpoint *next;

	guard(mutex)(&efa_rc_leaders_lock);

	list_del(&keepalive->node);
	if (list_empty(&keepalive->followers))
		return;

	/* The peer may have started again, which only a keep-alive of their own would show. */
	if (ep->tcp_error && !keepalive->alarmed)
		efa_rc_keepalive_alarm_all(ep);

	next = list_first_entry(&keepalive->followers, struct efa_rc_endpoint, keepalive.node);
	list_move(&next->keepalive.node, &efa_rc_leaders);
	list_splice(&keepalive->followers, &next->keepalive.followers);
	next->keepalive.leads = true;
	if (!next->keepalive.alarmed)
		next->keepalive.heard = keepalive->heard;
	mod_delayed_work(efa_rc_conn_wq, &next->work, 0);
}
