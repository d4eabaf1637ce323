// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Telling the consumer and the administrator why a connection failed. */

#include "endpoint.h"

static const struct efa_rc_explanation {
	int err;
	/* NULL if the consumer knows, and says so itself. */
	const char *text;
	/* The listening end's administrator may have something to mend too. */
	bool both_ends;
} efa_rc_explanations[] = {
	[0] = { -ECONNREFUSED, "a reason that this version does not know" },
	[EFA_RC_REASON_CONSUMER] = { -ECONNREFUSED },
	[EFA_RC_REASON_NO_LISTENER] = { -ECONNREFUSED, "no listener at that address and port" },
	[EFA_RC_REASON_BUSY] = {
		-ECONNREFUSED,
		"out of memory, backlog or address handles, or at max_connections",
		true,
	},
	[EFA_RC_REASON_VERSION] = { -EPROTONOSUPPORT, "no wire version in common", true },
	[EFA_RC_REASON_NO_ADAPTER] = { -ENETDOWN, "no EFA adapter", true },
	[EFA_RC_REASON_NO_PATH] = {
		-EHOSTUNREACH,
		"never answered: TCP works but SRD does not; the security group must allow all traffic to and from itself",
		true,
	},
	[EFA_RC_REASON_PROTOCOL] = { -EPROTO, "the answer is not efa_rc's handshake" },
	[EFA_RC_REASON_TIMEOUT] = { -ETIMEDOUT, "never answered in time" },
	[EFA_RC_REASON_CANCELLED] = { -ECONNRESET },
	[EFA_RC_REASON_TCP] = { -ECONNRESET, "the TCP connection broke" },
	[EFA_RC_REASON_ZONE] = {
		-ENETUNREACH,
		"the adapter refuses the other's address; both hosts must be in one Availability Zone",
		true,
	},
	[EFA_RC_REASON_ADAPTER_AWAY] = { -ENETDOWN, "no EFA adapter", true },
};

static const struct efa_rc_explanation *efa_rc_explain(const struct efa_rc_endpoint *ep)
{
	return &efa_rc_explanations[ep->reason < ARRAY_SIZE(efa_rc_explanations) ? ep->reason : 0];
}

static bool efa_rc_tcp_failed(const struct efa_rc_endpoint *ep)
{
	return ep->reason == EFA_RC_REASON_TCP && ep->tcp_error;
}

int efa_rc_reason_errno(const struct efa_rc_endpoint *ep)
{
	return efa_rc_tcp_failed(ep) ? ep->tcp_error : efa_rc_explain(ep)->err;
}

static __printf(2, 3) void efa_rc_log(const struct efa_rc_endpoint *ep, const char *fmt, ...)
{
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	va_start(args, fmt);
	vaf.va = &args;
	/* Each kind has its own limit, so that none can drown the kernel's own connects. */
	if (ep->user)
		pr_warn_ratelimited("application's connection with %pISpc: %pV\n", &ep->remote.addr,
				    &vaf);
	else if (ep->passive)
		pr_warn_ratelimited("connection from %pISpc: %pV\n", &ep->remote.addr, &vaf);
	else
		pr_warn_ratelimited("connection to %pISpc: %pV\n", &ep->remote.addr, &vaf);
	va_end(args);
}

/* It was never established. */
void efa_rc_log_refusal(const struct efa_rc_endpoint *ep)
{
	const struct efa_rc_explanation *why = efa_rc_explain(ep);

	if (!why->text || (ep->passive && !why->both_ends))
		return;

	if (ep->reason == EFA_RC_REASON_VERSION)
		efa_rc_log(ep, "%s: the peer has %u and this host %u; upgrade efa_rc on %s",
			   why->text, ep->peer_version, EFA_RC_VERSION,
			   ep->peer_version < EFA_RC_VERSION ? "the peer" : "this host");
	else if (!ep->peer && (efa_rc_tcp_failed(ep) || ep->reason == EFA_RC_REASON_TIMEOUT))
		efa_rc_log(ep, "never answered: no efa_rc link answers on TCP port %u (%pe)",
			   efa_rc_params.port, ERR_PTR(efa_rc_reason_errno(ep)));
	else
		efa_rc_log(ep, "%s%s", ep->rejected_by_peer ? "the peer reports: " : "", why->text);
}

/* It was established, and its queue pair has failed. An orderly close is not news. */
void efa_rc_log_loss(const struct efa_rc_endpoint *ep)
{
	const struct efa_rc_conn *conn = &ep->channel->conn;

	/* An application is told of what it has done itself. */
	if (conn->end.status == IB_WC_LOC_QP_OP_ERR && efa_rc_conn_is_user(conn))
		return;

	if (conn->end.ours.fault)
		efa_rc_log(ep, "closed for the peer's %s",
			   conn->end.ours.fault == EFA_RC_FAULT_ACCESS ?
			   "access through a bad key or range" : "request, which cannot be met");
	else if (efa_rc_tcp_failed(ep))
		efa_rc_log(ep, "stopped answering: lost with its TCP connection (%pe)",
			   ERR_PTR(ep->tcp_error));
	else if (conn->end.status == IB_WC_RETRY_EXC_ERR)
		efa_rc_log(ep, "stopped answering over SRD (adapter status %u)",
			   conn->end.vendor_err);
	else if (conn->end.theirs.unanswered)
		efa_rc_log(ep, "the peer reports: stopped answering over SRD");
	else if (conn->end.status != IB_WC_WR_FLUSH_ERR)
		efa_rc_log(ep, "failed: %s (adapter status %u)", ib_wc_status_msg(conn->end.status),
			   conn->end.vendor_err);
}
