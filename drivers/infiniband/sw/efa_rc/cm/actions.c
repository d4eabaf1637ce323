// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The actions of the handshake. Each returns 0, or the reason to abort. */

#include "endpoint.h"

static enum efa_rc_reason efa_rc_send_msg(struct efa_rc_endpoint *ep)
{
	int err = efa_rc_socket_send(&ep->socket, &ep->out, le16_to_cpu(ep->out.hdr.length));

	if (err && !ep->tcp_error)
		ep->tcp_error = err;
	return err ? EFA_RC_REASON_TCP : 0;
}

static enum efa_rc_reason efa_rc_send_hello(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_HELLO, ep->version);
	ep->out.hello = (struct efa_rc_msg_hello) {
		.oldest_version = EFA_RC_OLDEST_VERSION,
		.port_space = cpu_to_le16(ep->port_space),
		.src_port = cpu_to_le16(ntohs(*efa_rc_addr_port(&ep->local.addr))),
		.dst_port = cpu_to_le16(ntohs(*efa_rc_addr_port(&ep->remote.addr))),
		.site = ep->local.site,
		.terms = ep->local.terms,
		.private = ep->local.private,
	};
	return efa_rc_send_msg(ep);
}

enum efa_rc_reason efa_rc_endpoint_pick_rail(struct efa_rc_endpoint *ep, int node)
{
	if (!efa_rc_quota_take(ep, EFA_RC_QUOTA_CONNECTIONS))
		return EFA_RC_REASON_BUSY;

	ep->rail = efa_rc_rail_pick(node, ep->host->id);
	if (!ep->rail || efa_rc_rail_describe(ep->rail, &ep->local.site))
		return EFA_RC_REASON_NO_ADAPTER;
	return 0;
}

/* Before the peer probes us, as our adapter answers READs only from those it has a handle for. */
static enum efa_rc_reason efa_rc_meet_peer(struct efa_rc_endpoint *ep)
{
	struct efa_rc_peer *peer = efa_rc_peer_get(ep->rail, ep->remote.site.gid);

	switch (PTR_ERR_OR_ZERO(peer)) {
	case 0:
		ep->peer = peer;
		return 0;
	case -ENOMEM:
		return EFA_RC_REASON_BUSY;
	case -EINVAL:
		return EFA_RC_REASON_ZONE;
	default:
		return EFA_RC_REASON_NO_ADAPTER;
	}
}

/* Nothing can listen at port 0, so a connect to it asks only for the probes. */
static bool efa_rc_is_path_check(struct efa_rc_endpoint *ep)
{
	return !*efa_rc_addr_port(&ep->local.addr);
}

static enum efa_rc_reason efa_rc_take_hello(struct efa_rc_endpoint *ep)
{
	const struct efa_rc_msg_hello *hello = &ep->in.hello;

	*efa_rc_addr_port(&ep->remote.addr) = htons(le16_to_cpu(hello->src_port));
	*efa_rc_addr_port(&ep->local.addr) = htons(le16_to_cpu(hello->dst_port));
	ep->port_space = le16_to_cpu(hello->port_space);
	ep->remote.site = hello->site;
	ep->remote.terms = hello->terms;
	ep->remote.private = hello->private;

	if (!efa_rc_is_path_check(ep) &&
	    efa_rc_listener_raise(&ep->local.addr, ep->port_space, NULL))
		return EFA_RC_REASON_NO_LISTENER;
	/* The consumer has not made its queue pair yet, so no node is better. */
	return efa_rc_endpoint_pick_rail(ep, NUMA_NO_NODE) ?: efa_rc_meet_peer(ep);
}

static enum efa_rc_reason efa_rc_send_offer(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_OFFER, ep->version);
	ep->out.offer = ep->local.site;
	return efa_rc_send_msg(ep);
}

static enum efa_rc_reason efa_rc_take_offer(struct efa_rc_endpoint *ep)
{
	ep->remote.site = ep->in.offer;
	return efa_rc_meet_peer(ep);
}

static enum efa_rc_reason efa_rc_take_ready(struct efa_rc_endpoint *ep)
{
	ep->remote.direct = ep->in.ready.direct;
	return 0;
}

static enum efa_rc_reason efa_rc_probe(struct efa_rc_endpoint *ep)
{
	if (efa_rc_probe_start(&ep->probe, ep->peer, ep->host->id, &ep->remote.site,
			       ep->local.site.direct, &ep->work))
		return EFA_RC_REASON_BUSY;
	return 0;
}

static enum efa_rc_reason efa_rc_send_ready(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_READY, ep->version);
	ep->out.ready.direct = ep->probe.direct;
	return efa_rc_send_msg(ep);
}

static struct iw_cm_event efa_rc_event(struct efa_rc_endpoint *ep, enum iw_cm_event_type type,
				       bool with_private)
{
	struct iw_cm_event event = {
		.event = type,
		.local_addr = ep->local.addr,
		.remote_addr = ep->remote.addr,
		.provider_data = xa_mk_value(ep->id),
		.ird = ep->remote.terms.ird,
		.ord = ep->remote.terms.ord,
	};

	/* Some consumers test only the pointer. */
	if (with_private && ep->remote.private.length) {
		event.private_data = ep->remote.private.data;
		event.private_data_len = ep->remote.private.length;
	}
	return event;
}

static enum efa_rc_reason efa_rc_raise_request(struct efa_rc_endpoint *ep)
{
	struct iw_cm_event event = efa_rc_event(ep, IW_CM_EVENT_CONNECT_REQUEST, true);
	int err;

	/* The private data tells this refusal from those that come before the probes. */
	if (efa_rc_is_path_check(ep)) {
		ep->local.private.length = 1;
		return EFA_RC_REASON_CONSUMER;
	}

	err = efa_rc_listener_raise(&ep->local.addr, ep->port_space, &event);
	if (err)
		return err == -ENOENT ? EFA_RC_REASON_NO_LISTENER : EFA_RC_REASON_BUSY;
	return 0;
}

static enum efa_rc_reason efa_rc_take_accept(struct efa_rc_endpoint *ep)
{
	ep->remote.direct = ep->in.accept.direct;
	ep->remote.terms = ep->in.accept.terms;
	ep->remote.private = ep->in.accept.private;
	return 0;
}

static enum efa_rc_reason efa_rc_start_qp(struct efa_rc_endpoint *ep)
{
	u8 ord = min(ep->local.terms.ord, ep->remote.terms.ird);
	struct efa_rc_policy policy = {
		.version = ep->version,
		.active = !ep->passive,
		.host = ep->host->id,
		.ours = ep->probe.direct,
		.theirs = ep->remote.direct & ep->local.site.direct,
		/* Adapters take 0 for 1, and some consumers may count on that. */
		.read_depth = ord ?: 1,
		.peer_read_depth = ep->local.terms.ird,
	};

	efa_rc_channel_start(ep->channel, ep->peer, &ep->remote.terms, policy);
	return 0;
}

/* Only the copy of private data can fail: iw_cm has set aside all else that an id needs. */
static int efa_rc_raise(struct efa_rc_endpoint *ep, enum iw_cm_event_type type, int status,
			bool with_private)
{
	struct iw_cm_event event = efa_rc_event(ep, type, with_private);

	event.status = status;
	return ep->cm_id->event_handler(ep->cm_id, &event);
}

static void efa_rc_raise_last(struct efa_rc_endpoint *ep, enum iw_cm_event_type type, int status,
			      bool with_private)
{
	if (efa_rc_raise(ep, type, status, with_private))
		efa_rc_raise(ep, type, status, false);
	ep->cm_id->rem_ref(ep->cm_id);
	ep->cm_id = NULL;
}

static enum efa_rc_reason efa_rc_raise_reply(struct efa_rc_endpoint *ep)
{
	if (!efa_rc_raise(ep, IW_CM_EVENT_CONNECT_REPLY, 0, true))
		return 0;

	efa_rc_raise_last(ep, IW_CM_EVENT_CONNECT_REPLY, -ENOMEM, false);
	return EFA_RC_REASON_BUSY;
}

static enum efa_rc_reason efa_rc_raise_established(struct efa_rc_endpoint *ep)
{
	efa_rc_raise(ep, IW_CM_EVENT_ESTABLISHED, 0, false);
	return 0;
}

static enum efa_rc_reason efa_rc_send_accept(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_ACCEPT, ep->version);
	ep->out.accept.direct = ep->probe.direct;
	ep->out.accept.terms = ep->local.terms;
	ep->out.accept.private = ep->local.private;
	return efa_rc_send_msg(ep);
}

static enum efa_rc_reason efa_rc_take_close(struct efa_rc_endpoint *ep)
{
	struct efa_rc_farewell farewell;

	efa_rc_farewell_unpack(&farewell, &ep->in);
	efa_rc_channel_close(ep->channel, &farewell);
	ep->reason = EFA_RC_REASON_CANCELLED;
	return 0;
}

static enum efa_rc_reason efa_rc_fail_qp(struct efa_rc_endpoint *ep)
{
	efa_rc_channel_fail(ep->channel, ep->reason == EFA_RC_REASON_TCP ? IB_WC_RETRY_EXC_ERR :
									   IB_WC_WR_FLUSH_ERR);
	return 0;
}

static enum efa_rc_reason efa_rc_send_reject(struct efa_rc_endpoint *ep)
{
	if (ep->passive) {
		efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_REFUSALS, 1);
		efa_rc_log_refusal(ep);
	}
	if (ep->rejected_by_peer)
		return 0;

	efa_rc_msg_init(&ep->out, EFA_RC_MSG_REJECT, ep->version);
	ep->out.reject.reason = ep->reason;
	if (ep->reason == EFA_RC_REASON_CONSUMER)
		ep->out.reject.private = ep->local.private;
	efa_rc_send_msg(ep);
	return 0;
}

static enum efa_rc_reason efa_rc_send_close(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_CLOSE, ep->version);
	efa_rc_farewell_pack(&ep->out, &ep->channel->conn.end.ours);
	efa_rc_send_msg(ep);
	return 0;
}

static enum efa_rc_reason efa_rc_raise_failure(struct efa_rc_endpoint *ep)
{
	efa_rc_log_refusal(ep);
	efa_rc_raise_last(ep, IW_CM_EVENT_CONNECT_REPLY, efa_rc_reason_errno(ep),
			  ep->reason == EFA_RC_REASON_CONSUMER);
	return 0;
}

static enum efa_rc_reason efa_rc_raise_close(struct efa_rc_endpoint *ep)
{
	efa_rc_log_loss(ep);
	if (ep->cm_id)
		efa_rc_raise_last(ep, IW_CM_EVENT_CLOSE, 0, false);
	return 0;
}

static enum efa_rc_reason (*const efa_rc_actions[])(struct efa_rc_endpoint *ep) = {
	[EFA_RC_DO_SEND_HELLO] = efa_rc_send_hello,
	[EFA_RC_DO_TAKE_HELLO] = efa_rc_take_hello,
	[EFA_RC_DO_SEND_OFFER] = efa_rc_send_offer,
	[EFA_RC_DO_TAKE_OFFER] = efa_rc_take_offer,
	[EFA_RC_DO_TAKE_READY] = efa_rc_take_ready,
	[EFA_RC_DO_PROBE] = efa_rc_probe,
	[EFA_RC_DO_SEND_READY] = efa_rc_send_ready,
	[EFA_RC_DO_RAISE_REQUEST] = efa_rc_raise_request,
	[EFA_RC_DO_TAKE_ACCEPT] = efa_rc_take_accept,
	[EFA_RC_DO_START_QP] = efa_rc_start_qp,
	[EFA_RC_DO_RAISE_REPLY] = efa_rc_raise_reply,
	[EFA_RC_DO_RAISE_ESTABLISHED] = efa_rc_raise_established,
	[EFA_RC_DO_SEND_ACCEPT] = efa_rc_send_accept,
	[EFA_RC_DO_TAKE_CLOSE] = efa_rc_take_close,
	[EFA_RC_DO_FAIL_QP] = efa_rc_fail_qp,
	[EFA_RC_DO_SEND_REJECT] = efa_rc_send_reject,
	[EFA_RC_DO_SEND_CLOSE] = efa_rc_send_close,
	[EFA_RC_DO_RAISE_FAILURE] = efa_rc_raise_failure,
	[EFA_RC_DO_RAISE_CLOSE] = efa_rc_raise_close,
};

static_assert(ARRAY_SIZE(efa_rc_actions) == EFA_RC_DO_COUNT);

enum efa_rc_reason efa_rc_endpoint_act(struct efa_rc_endpoint *ep, enum efa_rc_cm_action action)
{
	return efa_rc_actions[action](ep);
}
