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
		.adapter = ep->local.adapter,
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
	if (!ep->rail || efa_rc_rail_describe(ep->rail, &ep->local.adapter))
		return EFA_RC_REASON_NO_ADAPTER;
	return 0;
}

/* For a front end: give the endpoint, which has a rail, its consumer's queue pair. */
int efa_rc_endpoint_attach(struct efa_rc_endpoint *ep, struct efa_rc_channel *channel, u32 ird,
			   u32 ord)
{
	struct efa_rc_terms terms;
	int err;

	err = efa_rc_channel_attach(channel, ep->rail, ep->host->id, &ep->work, &terms,
				    &ep->local.terms.address);
	if (err)
		return err;

	channel->remote = ep->remote.addr;
	kref_get(&channel->kref);
	ep->channel = channel;
	efa_rc_terms_pack(&ep->local.terms, &terms);
	ep->local.terms.ird = min_t(u32, ird, EFA_RC_READ_DEPTH);
	ep->local.terms.ord = min_t(u32, ord, EFA_RC_READ_DEPTH);
	return 0;
}

/* Before the peer probes us, as our adapter answers READs only from those it has a handle for. */
static enum efa_rc_reason efa_rc_get_peer(struct efa_rc_endpoint *ep)
{
	struct efa_rc_peer *peer = efa_rc_peer_get(ep->rail, ep->remote.adapter.gid);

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
	ep->remote.adapter = hello->adapter;
	ep->remote.terms = hello->terms;
	ep->remote.private = hello->private;

	if (!efa_rc_is_path_check(ep) && !ep->ops->listens(ep))
		return EFA_RC_REASON_NO_LISTENER;
	/* The consumer has not made its queue pair yet, so no node is better. */
	return efa_rc_endpoint_pick_rail(ep, NUMA_NO_NODE) ?: efa_rc_get_peer(ep);
}

static enum efa_rc_reason efa_rc_send_offer(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_OFFER, ep->version);
	ep->out.offer = ep->local.adapter;
	return efa_rc_send_msg(ep);
}

static enum efa_rc_reason efa_rc_take_offer(struct efa_rc_endpoint *ep)
{
	ep->remote.adapter = ep->in.offer;
	return efa_rc_get_peer(ep);
}

static enum efa_rc_reason efa_rc_take_ready(struct efa_rc_endpoint *ep)
{
	ep->remote.direct = ep->in.ready.direct;
	return 0;
}

static enum efa_rc_reason efa_rc_probe(struct efa_rc_endpoint *ep)
{
	if (efa_rc_probe_start(&ep->probe, ep->peer, ep->host->id, &ep->remote.adapter,
			       ep->local.adapter.direct, &ep->work))
		return EFA_RC_REASON_BUSY;
	return 0;
}

static enum efa_rc_reason efa_rc_send_ready(struct efa_rc_endpoint *ep)
{
	efa_rc_msg_init(&ep->out, EFA_RC_MSG_READY, ep->version);
	ep->out.ready.direct = ep->probe.direct;
	return efa_rc_send_msg(ep);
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
		.theirs = ep->remote.direct & ep->local.adapter.direct,
		/* Adapters take 0 for 1, and some consumers may count on that. */
		.read_depth = ord ?: 1,
		.peer_read_depth = ep->local.terms.ird,
	};
	struct efa_rc_terms terms;

	efa_rc_terms_unpack(&terms, &ep->remote.terms);
	efa_rc_channel_start(ep->channel, ep->peer, &terms, &ep->remote.terms.address, policy);
	return 0;
}

static enum efa_rc_reason efa_rc_raise_established(struct efa_rc_endpoint *ep)
{
	return ep->ops->established(ep) ? EFA_RC_REASON_BUSY : 0;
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
	struct efa_rc_closing closing;

	efa_rc_closing_unpack(&closing, &ep->in);
	efa_rc_channel_close(ep->channel, &closing);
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
	efa_rc_closing_pack(&ep->out, &ep->channel->conn.end.ours);
	efa_rc_send_msg(ep);
	return 0;
}

static enum efa_rc_reason efa_rc_raise_failure(struct efa_rc_endpoint *ep)
{
	efa_rc_log_refusal(ep);
	ep->ops->refused(ep, efa_rc_reason_errno(ep));
	return 0;
}

static enum efa_rc_reason efa_rc_raise_close(struct efa_rc_endpoint *ep)
{
	efa_rc_log_loss(ep);
	ep->ops->closed(ep);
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
	[EFA_RC_DO_RAISE_REPLY] = efa_rc_raise_established,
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
