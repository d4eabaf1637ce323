// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's life, and its events. */

#include <linux/slab.h>

#include "../trace.h"
#include "cm.h"
#include "endpoint.h"

/* So that a peer that keeps sending cannot keep its endpoint from all else. */
#define EFA_RC_EVENTS_AT_ONCE	64
/* No one tells a handshake that its peer is suspect, or has lost its address handle. */
#define EFA_RC_PEER_CHECK	(HZ / 10)

static DEFINE_XARRAY_ALLOC1(efa_rc_endpoints);
static u32 efa_rc_next_endpoint;
static DECLARE_WAIT_QUEUE_HEAD(efa_rc_endpoint_gone);

static void efa_rc_endpoint_enter(struct efa_rc_endpoint *ep, enum efa_rc_cm_state state)
{
	if (state > EFA_RC_CM_AWAIT_CONSUMER)
		efa_rc_quota_return(ep, EFA_RC_QUOTA_UNANSWERED);
	trace_efa_rc_handshake(ep->id, &ep->remote.addr, state, ep->reason);
	if (state == EFA_RC_CM_ESTABLISHED && ep->state != state)
		efa_rc_keepalive_join(ep);
	ep->state = state;
	if (efa_rc_cm_timeout(state))
		ep->deadline = jiffies + efa_rc_cm_timeout(state) * HZ;
}

void efa_rc_endpoint_handle(struct efa_rc_endpoint *ep, unsigned int event)
{
	enum efa_rc_reason reason;

	lockdep_assert_held(&ep->lock);

	do {
		enum efa_rc_cm_state state = ep->state;
		unsigned long actions;
		unsigned int action;

		if (!ep->passive && efa_rc_attempt_will_repeat(ep))
			event = EFA_RC_EVENT_RETRY;
		actions = efa_rc_cm_step(&state, event);
		efa_rc_endpoint_enter(ep, state);
		if (state == EFA_RC_CM_CLOSED && !ep->reason)
			ep->reason = EFA_RC_REASON_PROTOCOL;

		reason = 0;
		for_each_set_bit(action, &actions, EFA_RC_DO_COUNT)
			reason = reason ?: efa_rc_endpoint_act(ep, action);
		ep->reason = reason ?: ep->reason;
		event = EFA_RC_EVENT_ABORT;
	} while (reason);
}

/* While its work runs, once it is established. */
void efa_rc_endpoint_run_by(struct efa_rc_endpoint *ep, unsigned long when)
{
	if (!ep->has_deadline || time_before(when, ep->deadline))
		ep->deadline = when;
	ep->has_deadline = true;
}

void efa_rc_endpoint_abort(struct efa_rc_endpoint *ep, enum efa_rc_reason reason)
{
	ep->reason = reason;
	efa_rc_endpoint_handle(ep, EFA_RC_EVENT_ABORT);
}

static bool efa_rc_endpoint_is_cancelled(struct efa_rc_endpoint *ep)
{
	return READ_ONCE(ep->cancelled) || (ep->channel && efa_rc_conn_failed(&ep->channel->conn));
}

/* Down to efa_rc_endpoint_next_event(), each function returns an event, or 0 for none. */

static unsigned int efa_rc_ends_with(struct efa_rc_endpoint *ep, enum efa_rc_reason reason)
{
	ep->reason = reason;
	return EFA_RC_EVENT_ABORT;
}

static unsigned int efa_rc_tcp_event(struct efa_rc_endpoint *ep, int err)
{
	if (err == -EAGAIN)
		return 0;

	ep->tcp_error = err;
	return efa_rc_ends_with(ep, EFA_RC_REASON_TCP);
}

static unsigned int efa_rc_endpoint_dial(struct efa_rc_endpoint *ep)
{
	enum efa_rc_reason reason;
	int err = 0;

	if (!ep->socket.sock) {
		if (time_is_after_jiffies(ep->attempts.next_at) || efa_rc_endpoint_is_cancelled(ep))
			return 0;

		reason = efa_rc_attempt_begin(ep);
		if (reason)
			return efa_rc_ends_with(ep, reason);

		err = efa_rc_socket_connect(&ep->socket, ep->local.addr,
					    ep->loopback ? NULL : &ep->remote.addr, &ep->work);
	}
	err = err ?: efa_rc_socket_connected(&ep->socket);
	return err ? efa_rc_tcp_event(ep, err) : EFA_RC_EVENT_TCP_UP;
}

static unsigned int efa_rc_endpoint_read(struct efa_rc_endpoint *ep)
{
	int ret;

	while ((ret = efa_rc_msg_missing(&ep->in, ep->received))) {
		if (ret < 0)
			return efa_rc_ends_with(ep, EFA_RC_REASON_PROTOCOL);

		ret = efa_rc_socket_receive(&ep->socket, (void *)&ep->in + ep->received, ret);
		if (ret < 0)
			return efa_rc_tcp_event(ep, ret);
		ep->received += ret;
	}

	ep->received = 0;
	ep->peer_version = ep->in.hdr.version;
	ret = efa_rc_msg_check(&ep->in, &ep->version);
	if (ret)
		return efa_rc_ends_with(ep, ret);

	if (ep->loopback)
		efa_rc_mirror(ep);
	if (ep->in.hdr.type == EFA_RC_MSG_REJECT) {
		ep->rejected_by_peer = true;
		ep->reason = ep->in.reject.reason;
		ep->remote.private = ep->in.reject.private;
	}
	return ep->in.hdr.type;
}

static unsigned int efa_rc_endpoint_tend(struct efa_rc_endpoint *ep)
{
	if (ep->joins->send_error)
		return efa_rc_tcp_event(ep, ep->joins->send_error);
	if (!efa_rc_keepalive_tend(ep))
		return efa_rc_tcp_event(ep, -ETIMEDOUT);

	efa_rc_joins_tend(ep);
	return 0;
}

static unsigned int efa_rc_endpoint_next_event(struct efa_rc_endpoint *ep, bool may_read)
{
	bool probing = ep->state == EFA_RC_CM_PROBING_OUT || ep->state == EFA_RC_CM_PROBING_BACK;
	enum efa_rc_reason reason;
	unsigned int event = 0;
	bool unanswered;
	int probed;

	/* First, as the peer may have said why. */
	if (ep->state == EFA_RC_CM_DIALING)
		event = efa_rc_endpoint_dial(ep);
	else if (may_read)
		event = efa_rc_endpoint_read(ep);
	if (event)
		return event;

	if (efa_rc_endpoint_is_cancelled(ep))
		return efa_rc_ends_with(ep, EFA_RC_REASON_CANCELLED);
	if (ep->state == EFA_RC_CM_ESTABLISHED)
		return efa_rc_endpoint_tend(ep);
	if (ep->state == EFA_RC_CM_AWAIT_CONSUMER && ep->channel)
		return EFA_RC_EVENT_ACCEPTED;

	/* A new peer would have to be found silent all over again. */
	unanswered = probing && efa_rc_attempt_is_unanswered(ep);
	reason = unanswered ? 0 : efa_rc_endpoint_renew_peer(ep, probing);
	if (reason)
		return efa_rc_ends_with(ep, reason);

	probed = probing ? efa_rc_probe_status(&ep->probe) : -EINPROGRESS;
	if (!probed)
		return EFA_RC_EVENT_PROBED;
	if (probed == -ENODEV)
		return efa_rc_ends_with(ep, efa_rc_attempt_lacks_adapter(ep));
	if ((probed != -EINPROGRESS && probed != -ESTALE) || unanswered)
		return efa_rc_ends_with(ep, EFA_RC_REASON_NO_PATH);
	if (efa_rc_cm_timeout(ep->state) && time_is_before_eq_jiffies(ep->deadline))
		return efa_rc_ends_with(ep, probing ? EFA_RC_REASON_NO_PATH :
						      EFA_RC_REASON_TIMEOUT);
	return 0;
}

/* Cut off everything that could run the work again, and let go of the rest. */
static void efa_rc_endpoint_dismantle(struct efa_rc_endpoint *ep)
{
	lockdep_assert_held(&ep->lock);

	efa_rc_keepalive_leave(ep);
	efa_rc_attempt_end(ep);
	efa_rc_joins_end(ep);
	efa_rc_quota_return(ep, EFA_RC_QUOTA_CONNECTIONS);
	if (ep->channel) {
		efa_rc_channel_unwatch(ep->channel);
		efa_rc_channel_put(ep->channel);
	}
	efa_rc_host_put(ep->host);

	xa_erase(&efa_rc_endpoints, ep->id);
	wake_up_all(&efa_rc_endpoint_gone);
	cancel_delayed_work(&ep->work);
}

static void efa_rc_endpoint_free(struct kref *kref)
{
	kfree(container_of(kref, struct efa_rc_endpoint, kref));
}

/* Return: the jiffies until its work is due, if nothing happens before. */
static long efa_rc_endpoint_rest(const struct efa_rc_endpoint *ep)
{
	unsigned long until = ep->socket.sock ? ep->deadline : ep->attempts.next_at;
	/* The next run of plain_work may get a peer, and find this timer still pending. */
	bool checks = ep->peer || !ep->has_reserves;

	return clamp_t(long, until - jiffies, 0, checks ? EFA_RC_PEER_CHECK : LONG_MAX);
}

static void efa_rc_endpoint_run(struct efa_rc_endpoint *ep)
{
	unsigned int event, events = 0;

	ep->has_deadline = false;
	while (ep->state != EFA_RC_CM_CLOSED &&
	       (event = efa_rc_endpoint_next_event(ep, events++ < EFA_RC_EVENTS_AT_ONCE)))
		efa_rc_endpoint_handle(ep, event);
	if (events > EFA_RC_EVENTS_AT_ONCE)
		efa_rc_endpoint_run_by(ep, jiffies + 1);

	/* Not mod_delayed_work(), which would put off a run that is due now. */
	if (ep->state != EFA_RC_CM_CLOSED && (efa_rc_cm_timeout(ep->state) || ep->has_deadline))
		queue_delayed_work(efa_rc_conn_wq, &ep->work, efa_rc_endpoint_rest(ep));
}

/* Not an application, or a peer that no consumer has accepted. To end one takes one packet. */
static bool efa_rc_endpoint_merits_reserves(const struct efa_rc_endpoint *ep)
{
	return ep->state == EFA_RC_CM_CLOSED ||
	       (!ep->user && (!ep->passive || ep->state == EFA_RC_CM_ESTABLISHED));
}

static void efa_rc_endpoint_plain_work(struct work_struct *work)
{
	struct efa_rc_endpoint *ep = container_of(work, struct efa_rc_endpoint, plain_work);

	guard(efa_rc_noio)();

	mutex_lock(&ep->lock);
	if (!ep->has_reserves) {
		efa_rc_endpoint_run(ep);
		if (efa_rc_endpoint_merits_reserves(ep)) {
			efa_rc_endpoint_release(ep);
			return;
		}
	}
	mutex_unlock(&ep->lock);
	kref_put(&ep->kref, efa_rc_endpoint_free);
}

/* Return: whether it has ended. Closing its socket may wait for memory too. */
static bool efa_rc_endpoint_run_with_reserves(struct efa_rc_endpoint *ep)
{
	guard(efa_rc_reserves)();

	efa_rc_endpoint_run(ep);
	if (ep->state != EFA_RC_CM_CLOSED)
		return false;

	efa_rc_endpoint_dismantle(ep);
	return true;
}

static void efa_rc_endpoint_work(struct work_struct *work)
{
	struct efa_rc_endpoint *ep = container_of(work, struct efa_rc_endpoint, work.work);
	bool closed;

	/* With no memory this queue has one worker, which must not even wait for the lock. */
	if (!READ_ONCE(ep->has_reserves)) {
		kref_get(&ep->kref);
		if (!queue_work(efa_rc_cm_wq, &ep->plain_work))
			kref_put(&ep->kref, efa_rc_endpoint_free);
		return;
	}

	guard(efa_rc_noio)();

	mutex_lock(&ep->lock);
	closed = efa_rc_endpoint_run_with_reserves(ep);
	mutex_unlock(&ep->lock);

	if (closed)
		kref_put(&ep->kref, efa_rc_endpoint_free);
}

/*
 * Return: a new endpoint, as from efa_rc_endpoint_acquire(), which its work frees.
 * Or NULL, if there is no memory, or its peer has too many handshakes waiting.
 */
struct efa_rc_endpoint *efa_rc_endpoint_create(const struct efa_rc_cm_ops *ops,
					       enum efa_rc_cm_state state,
					       const struct sockaddr_storage *remote)
{
	struct efa_rc_endpoint *ep = kzalloc(sizeof(*ep), GFP_KERNEL);

	if (!ep)
		return NULL;

	ep->ops = ops;
	ep->passive = state == EFA_RC_CM_AWAIT_HELLO;
	ep->remote.addr = *remote;
	ep->version = EFA_RC_VERSION;
	efa_rc_attempts_init(ep);
	kref_init(&ep->kref);
	kref_get(&ep->kref);
	INIT_DELAYED_WORK(&ep->work, efa_rc_endpoint_work);
	INIT_WORK(&ep->plain_work, efa_rc_endpoint_plain_work);
	INIT_LIST_HEAD(&ep->keepalive.node);
	INIT_LIST_HEAD(&ep->keepalive.followers);
	mutex_init(&ep->lock);
	mutex_lock(&ep->lock);

	ep->host = efa_rc_host_get(remote);
	if (ep->host && (!ep->passive || efa_rc_quota_take(ep, EFA_RC_QUOTA_UNANSWERED)) &&
	    xa_alloc_cyclic(&efa_rc_endpoints, &ep->id, ep, xa_limit_31b, &efa_rc_next_endpoint,
			    GFP_KERNEL) >= 0) {
		efa_rc_endpoint_enter(ep, state);
		return ep;
	}

	mutex_unlock(&ep->lock);
	efa_rc_quota_return(ep, EFA_RC_QUOTA_UNANSWERED);
	if (ep->host)
		efa_rc_host_put(ep->host);
	kfree(ep);
	return NULL;
}

/* Return: the endpoint, locked and with a reference, if it still waits for its consumer. */
struct efa_rc_endpoint *efa_rc_endpoint_acquire(u32 id)
{
	struct efa_rc_endpoint *ep;

	xa_lock(&efa_rc_endpoints);
	ep = xa_load(&efa_rc_endpoints, id);
	if (ep)
		kref_get(&ep->kref);
	xa_unlock(&efa_rc_endpoints);
	if (!ep)
		return NULL;

	mutex_lock(&ep->lock);
	if (ep->state == EFA_RC_CM_AWAIT_CONSUMER)
		return ep;

	mutex_unlock(&ep->lock);
	kref_put(&ep->kref, efa_rc_endpoint_free);
	return NULL;
}

/* Unlock and put it, and have its work carry on from there. */
void efa_rc_endpoint_release(struct efa_rc_endpoint *ep)
{
	WRITE_ONCE(ep->has_reserves, efa_rc_endpoint_merits_reserves(ep));
	mod_delayed_work(efa_rc_conn_wq, &ep->work, 0);
	mutex_unlock(&ep->lock);
	kref_put(&ep->kref, efa_rc_endpoint_free);
}

void efa_rc_endpoints_wake(void)
{
	struct efa_rc_endpoint *ep;
	unsigned long id;

	xa_lock(&efa_rc_endpoints);
	xa_for_each(&efa_rc_endpoints, id, ep) {
		WRITE_ONCE(ep->rails_changed, 1);
		mod_delayed_work(efa_rc_conn_wq, &ep->work, 0);
	}
	xa_unlock(&efa_rc_endpoints);
}

/* End them all. With no link and the port closed, no new one can appear. */
void efa_rc_endpoints_cancel(void)
{
	struct efa_rc_endpoint *ep;
	unsigned long id;

	xa_lock(&efa_rc_endpoints);
	xa_for_each(&efa_rc_endpoints, id, ep) {
		WRITE_ONCE(ep->cancelled, true);
		mod_delayed_work(efa_rc_conn_wq, &ep->work, 0);
	}
	xa_unlock(&efa_rc_endpoints);

	wait_event(efa_rc_endpoint_gone, xa_empty(&efa_rc_endpoints));
}
