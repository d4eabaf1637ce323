// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The actions of the handshake. */

#include <linux/slab.h>

#include "../fabric/errand.h"
#include "endpoint.h"

static enum efa_rc_reason efa_rc_send_msg(struct efa_rc_endpoint *ep, enum efa_rc_msg_type type)
{
	struct efa_rc_msg *msg = &ep->out;
	int err;

	efa_rc_msg_init(msg, type, ep->version);
	switch (type) {
	case EFA_RC_MSG_HELLO:
		msg->hello.oldest_version = EFA_RC_OLDEST_VERSION;
		msg->hello.attempt = ep->attempts.flags;
		msg->hello.port_space = cpu_to_le16(ep->port_space);
		msg->hello.src_port = cpu_to_le16(ntohs(*efa_rc_addr_port(&ep->local.addr)));
		msg->hello.dst_port = cpu_to_le16(ntohs(*efa_rc_addr_port(&ep->remote.addr)));
		msg->hello.adapter = ep->local.adapter;
		msg->hello.adapter.features = cpu_to_le16(ep->local.features);
		msg->hello.terms = ep->local.terms;
		msg->hello.private = ep->local.private;
		break;
	case EFA_RC_MSG_OFFER:
		msg->offer = ep->local.adapter;
		break;
	case EFA_RC_MSG_READY:
		msg->ready.direct = ep->probe.direct;
		break;
	case EFA_RC_MSG_ACCEPT:
		msg->accept.direct = ep->probe.direct;
		msg->accept.paths_follow = ep->joins->news;
		msg->accept.features = cpu_to_le16(ep->local.features);
		msg->accept.terms = ep->local.terms;
		msg->accept.private = ep->local.private;
		break;
	case EFA_RC_MSG_REJECT:
		msg->reject.reason = ep->reason;
		if (ep->reason == EFA_RC_REASON_CONSUMER)
			msg->reject.private = ep->local.private;
		break;
	case EFA_RC_MSG_CLOSE:
		efa_rc_closing_pack(msg, &ep->channel->conn.end.ours);
		break;
	default:
		WARN_ON_ONCE(true);
	}

	err = efa_rc_socket_send(&ep->socket, msg, le16_to_cpu(msg->hdr.length));
	if (err && !ep->tcp_error)
		ep->tcp_error = err == -EAGAIN ? -ENOBUFS : err;
	return err ? EFA_RC_REASON_TCP : 0;
}

/* For a front end: give the endpoint its consumer's queue pair. */
int efa_rc_endpoint_attach(struct efa_rc_endpoint *ep, struct efa_rc_channel *channel, u32 ird,
			   u32 ord)
{
	int err;

	ep->joins = kzalloc(sizeof(*ep->joins), GFP_KERNEL);
	if (!ep->joins)
		return -ENOMEM;

	err = efa_rc_channel_attach(channel, &ep->work);
	if (err)
		return err;

	channel->remote = ep->remote.addr;
	kref_get(&channel->kref);
	ep->channel = channel;
	ep->local.features = efa_rc_conn_is_user(&channel->conn) ? EFA_RC_FEATURE_USER : 0;
	ep->local.terms.ird = min_t(u32, ird, EFA_RC_READ_DEPTH);
	ep->local.terms.ord = min_t(u32, ord, EFA_RC_READ_DEPTH);

	/* An adapter that has gone since the probes is only the connection's first outage. */
	err = ep->passive ? efa_rc_endpoint_open_path(ep) : 0;
	/* A queue pair that waits for its peer cannot be attached again. */
	return err == -ENODEV || ep->by_number ? 0 : err;
}

/* Open the first path, on its rail. The terms are fit to be sent even if that fails. */
int efa_rc_endpoint_open_path(struct efa_rc_endpoint *ep)
{
	struct efa_rc_path_name name = { ep->local.adapter.address };
	struct efa_rc_channel *channel = ep->channel;
	struct efa_rc_terms terms = efa_rc_channel_terms(channel, ep->rail);
	int err;

	err = PTR_ERR(efa_rc_rail_prepare(ep->rail, NULL, channel->vector, channel->use, false));
	if (!err)
		err = efa_rc_channel_open_path(channel, 0, EFA_RC_FIRST_EPOCH, ep->rail,
					       ep->host->id, &name);

	efa_rc_terms_pack(&ep->local.terms, &terms);
	ep->local.terms.address = name.address;
	ep->local.terms.handle = cpu_to_le16(name.handle);
	return err == -ETIMEDOUT ? -ENODEV : err;
}

/* Before the peer probes us, as our adapter answers READs only from those it has a handle for. */
static enum efa_rc_reason efa_rc_get_peer(struct efa_rc_endpoint *ep)
{
	struct efa_rc_peer *peer;

	peer = efa_rc_rail_prepare(ep->rail, ep->remote.adapter.gid, 0, EFA_RC_LANE_SHARED, false);
	if (!IS_ERR(peer)) {
		ep->peer = peer;
		return 0;
	}

	efa_rc_rail_avoid(ep->rail, ep->host->id);
	switch (PTR_ERR(peer)) {
	case -ENOMEM:
		return EFA_RC_REASON_BUSY;
	case -EINVAL:
		return EFA_RC_REASON_ZONE;
	default:
		return efa_rc_attempt_lacks_adapter(ep);
	}
}

static enum efa_rc_reason efa_rc_start_probe(struct efa_rc_endpoint *ep)
{
	ep->probed_at = jiffies;
	return efa_rc_probe_start(&ep->probe, ep->peer, ep->host->id, ep->user, &ep->remote.adapter,
				  ep->local.adapter.direct, &ep->work) ? EFA_RC_REASON_BUSY : 0;
}

void efa_rc_endpoint_end_probe(struct efa_rc_endpoint *ep)
{
	efa_rc_probe_cancel(&ep->probe);
	if (ep->peer)
		efa_rc_peer_put(ep->peer);
	ep->peer = NULL;
}

/* The fabric may give the peer up in mid-handshake, for the sake of another connection. */
enum efa_rc_reason efa_rc_endpoint_renew_peer(struct efa_rc_endpoint *ep, bool probing)
{
	enum efa_rc_reason reason;

	if (!ep->peer || !READ_ONCE(ep->peer->dead))
		return 0;

	efa_rc_endpoint_end_probe(ep);
	reason = efa_rc_get_peer(ep);
	if (probing)
		return reason ?: efa_rc_start_probe(ep);

	/* Once its own probe is over, it can start without the path. */
	return ep->state == EFA_RC_CM_AWAIT_READY ? reason : 0;
}

/* Nothing can listen at port 0, so a connect to it asks only for the probes. */
static bool efa_rc_is_path_check(struct efa_rc_endpoint *ep)
{
	return !*efa_rc_addr_port(&ep->local.addr) && !ep->by_number;
}

static enum efa_rc_reason efa_rc_take_hello(struct efa_rc_endpoint *ep)
{
	const struct efa_rc_msg_hello *hello = &ep->in.hello;

	*efa_rc_addr_port(&ep->remote.addr) = htons(le16_to_cpu(hello->src_port));
	*efa_rc_addr_port(&ep->local.addr) = htons(le16_to_cpu(hello->dst_port));
	ep->port_space = le16_to_cpu(hello->port_space);
	ep->remote.adapter = hello->adapter;
	ep->remote.terms = hello->terms;
	ep->remote.private = hello->private;
	ep->remote.features = le16_to_cpu(hello->adapter.features);

	if (ep->remote.features & EFA_RC_FEATURE_USER) {
		ep->by_number = !ep->port_space;
		if (!efa_rc_quota_make_user(ep))
			return EFA_RC_REASON_BUSY;
	}
	if (ep->by_number)
		ep->ops = &efa_rc_meeting_cm_ops;

	if (!efa_rc_is_path_check(ep) && !ep->ops->listens(ep))
		return EFA_RC_REASON_NO_LISTENER;
	if (!efa_rc_quota_take(ep, EFA_RC_QUOTA_CONNECTIONS))
		return EFA_RC_REASON_BUSY;
	return efa_rc_attempt_answer(ep, hello->attempt) ?: efa_rc_get_peer(ep);
}

static enum efa_rc_reason efa_rc_raise_request(struct efa_rc_endpoint *ep)
{
	int err;

	/* The private data tells this refusal from those that come before the probes. */
	if (efa_rc_is_path_check(ep)) {
		ep->local.private.length = 1;
		return EFA_RC_REASON_CONSUMER;
	}

	err = ep->ops->request(ep);
	if (err)
		return err == -ENOENT ? EFA_RC_REASON_NO_LISTENER : EFA_RC_REASON_BUSY;
	return 0;
}

static void efa_rc_start_qp(struct efa_rc_endpoint *ep)
{
	u8 ord = min(ep->local.terms.ord, ep->remote.terms.ird);
	struct efa_rc_policy policy = {
		.version = ep->version,
		.active = !ep->passive,
		.loopback = ep->loopback,
		.lends = ep->remote.features & EFA_RC_FEATURE_USER,
		.host = ep->host->id,
		/* Adapters take 0 for 1, and some consumers may count on that. */
		.read_depth = ord ?: 1,
		.peer_read_depth = ep->local.terms.ird,
	};
	struct efa_rc_far_end far = {
		.peer = ep->peer,
		.name = { ep->remote.terms.address, le16_to_cpu(ep->remote.terms.handle) },
		.ours = ep->probe.direct,
		.theirs = ep->remote.direct & ep->local.adapter.direct,
	};
	struct efa_rc_terms terms;

	efa_rc_terms_unpack(&terms, &ep->remote.terms);
	efa_rc_channel_start(ep->channel, &terms, policy, &far);
	efa_rc_joins_start(ep);
	if (far.peer)
		efa_rc_rail_trust(ep->rail, ep->host->id);
	efa_rc_endpoint_end_probe(ep);
}

static void efa_rc_take_close(struct efa_rc_endpoint *ep)
{
	struct efa_rc_closing closing;

	efa_rc_closing_unpack(&closing, &ep->in);
	efa_rc_channel_close(ep->channel, &closing);
	ep->reason = EFA_RC_REASON_CANCELLED;
}

static void efa_rc_send_reject(struct efa_rc_endpoint *ep)
{
	if (ep->passive && !efa_rc_attempt_will_repeat(ep)) {
		efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_REFUSALS, 1);
		efa_rc_log_refusal(ep);
	}
	if (!ep->rejected_by_peer)
		efa_rc_send_msg(ep, EFA_RC_MSG_REJECT);
}

/* Return: 0, or the reason to abort. */
enum efa_rc_reason efa_rc_endpoint_act(struct efa_rc_endpoint *ep, enum efa_rc_cm_action action)
{
	switch (action) {
	case EFA_RC_DO_SEND_HELLO:
		return efa_rc_send_msg(ep, EFA_RC_MSG_HELLO);
	case EFA_RC_DO_TAKE_HELLO:
		return efa_rc_take_hello(ep);
	case EFA_RC_DO_SEND_OFFER:
		return efa_rc_send_msg(ep, EFA_RC_MSG_OFFER);
	case EFA_RC_DO_TAKE_OFFER:
		ep->remote.adapter = ep->in.offer;
		return efa_rc_get_peer(ep);
	case EFA_RC_DO_TAKE_READY:
		ep->remote.direct = ep->in.ready.direct;
		break;
	case EFA_RC_DO_PROBE:
		return efa_rc_start_probe(ep);
	case EFA_RC_DO_SEND_READY:
		return efa_rc_send_msg(ep, EFA_RC_MSG_READY);
	case EFA_RC_DO_RAISE_REQUEST:
		return efa_rc_raise_request(ep);
	case EFA_RC_DO_TAKE_ACCEPT:
		ep->remote.direct = ep->in.accept.direct;
		ep->remote.features = le16_to_cpu(ep->in.accept.features);
		ep->remote.terms = ep->in.accept.terms;
		ep->remote.private = ep->in.accept.private;
		break;
	case EFA_RC_DO_START_QP:
		efa_rc_start_qp(ep);
		break;
	case EFA_RC_DO_RAISE_ESTABLISHED:
		return ep->ops->established && ep->ops->established(ep) ? EFA_RC_REASON_BUSY : 0;
	case EFA_RC_DO_SEND_ACCEPT:
		return efa_rc_send_msg(ep, EFA_RC_MSG_ACCEPT);
	case EFA_RC_DO_TAKE_PATHS:
		return efa_rc_take_paths(ep);
	case EFA_RC_DO_TAKE_JOIN:
		return efa_rc_take_join(ep);
	case EFA_RC_DO_TAKE_CLOSE:
		efa_rc_take_close(ep);
		break;
	case EFA_RC_DO_FAIL_QP:
		efa_rc_channel_fail(ep->channel, ep->reason == EFA_RC_REASON_TCP ?
						 IB_WC_RETRY_EXC_ERR : IB_WC_WR_FLUSH_ERR);
		break;
	case EFA_RC_DO_SEND_REJECT:
		efa_rc_send_reject(ep);
		break;
	case EFA_RC_DO_SEND_CLOSE:
		efa_rc_send_msg(ep, EFA_RC_MSG_CLOSE);
		break;
	case EFA_RC_DO_HANG_UP:
		efa_rc_attempt_hang_up(ep);
		break;
	case EFA_RC_DO_RAISE_FAILURE:
		efa_rc_log_refusal(ep);
		if (ep->ops->refused)
			ep->ops->refused(ep, efa_rc_reason_errno(ep));
		break;
	case EFA_RC_DO_RAISE_CLOSE:
		efa_rc_log_loss(ep);
		if (ep->ops->closed)
			ep->ops->closed(ep);
		break;
	case EFA_RC_DO_COUNT:
		break;
	}
	return 0;
}
