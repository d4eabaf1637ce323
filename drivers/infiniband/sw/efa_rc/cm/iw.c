// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The handshake's front end for iw_cm. After an error from one of its verbs, no event follows. */

#include "cm.h"
#include "endpoint.h"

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

/* Only the copy of private data can fail: iw_cm has set aside all else that an id needs. */
static int efa_rc_raise(struct efa_rc_endpoint *ep, enum iw_cm_event_type type, int status,
			bool with_private)
{
	struct iw_cm_event event = efa_rc_event(ep, type, with_private);
	struct iw_cm_id *cm_id = ep->context;

	event.status = status;
	return cm_id->event_handler(cm_id, &event);
}

static void efa_rc_raise_last(struct efa_rc_endpoint *ep, enum iw_cm_event_type type, int status,
			      bool with_private)
{
	struct iw_cm_id *cm_id = ep->context;

	if (efa_rc_raise(ep, type, status, with_private))
		efa_rc_raise(ep, type, status, false);
	cm_id->rem_ref(cm_id);
	ep->context = NULL;
}

static bool efa_rc_iw_listens(struct efa_rc_endpoint *ep)
{
	return !efa_rc_listener_raise(&ep->local.addr, ep->port_space, NULL);
}

static int efa_rc_iw_request(struct efa_rc_endpoint *ep)
{
	struct iw_cm_event event = efa_rc_event(ep, IW_CM_EVENT_CONNECT_REQUEST, true);

	return efa_rc_listener_raise(&ep->local.addr, ep->port_space, &event);
}

static void efa_rc_iw_refused(struct efa_rc_endpoint *ep, int err)
{
	efa_rc_raise_last(ep, IW_CM_EVENT_CONNECT_REPLY, err, ep->reason == EFA_RC_REASON_CONSUMER);
}

static int efa_rc_iw_established(struct efa_rc_endpoint *ep)
{
	if (ep->passive) {
		efa_rc_raise(ep, IW_CM_EVENT_ESTABLISHED, 0, false);
	} else if (efa_rc_raise(ep, IW_CM_EVENT_CONNECT_REPLY, 0, true)) {
		efa_rc_iw_refused(ep, -ENOMEM);
		return -ENOMEM;
	}
	return 0;
}

static void efa_rc_iw_closed(struct efa_rc_endpoint *ep)
{
	if (ep->context)
		efa_rc_raise_last(ep, IW_CM_EVENT_CLOSE, 0, false);
}

const struct efa_rc_cm_ops efa_rc_iw_cm_ops = {
	.listens = efa_rc_iw_listens,
	.request = efa_rc_iw_request,
	.established = efa_rc_iw_established,
	.refused = efa_rc_iw_refused,
	.closed = efa_rc_iw_closed,
};

static void efa_rc_set_private(struct efa_rc_endpoint *ep, const void *data, u8 len)
{
	ep->local.private.length = data ? len : 0;
	memcpy(ep->local.private.data, data ?: "", ep->local.private.length);
}

static int efa_rc_attach_consumer(struct efa_rc_endpoint *ep, struct iw_cm_id *cm_id,
				  const struct iw_cm_conn_param *param,
				  struct efa_rc_channel *channel)
{
	int err;

	if (!channel || param->private_data_len > sizeof(ep->local.private.data))
		return -EINVAL;

	err = efa_rc_endpoint_attach(ep, channel, param->ird, param->ord);
	if (err)
		return err;

	/* librdmacm leaves an RNIC's queue pair with no rights, or with none for atomics. */
	if (efa_rc_conn_is_user(&channel->conn))
		efa_rc_channel_set_access(channel, EFA_RC_REMOTE_ACCESS);

	cm_id->add_ref(cm_id);
	ep->context = cm_id;
	efa_rc_set_private(ep, param->private_data, param->private_data_len);
	return 0;
}

/* NFS tries again after a network's errors. Any other reaches its applications. */
static int efa_rc_network_errno(int err)
{
	return err == -ENOMEM ? -ENOBUFS : err;
}

/* Here and for an accept, @channel is that of the queue pair that @param names, or NULL. */
int efa_rc_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		   struct efa_rc_channel *channel)
{
	sa_family_t family = cm_id->remote_addr.ss_family;
	struct efa_rc_endpoint *ep;
	int err;

	if (family != AF_INET && family != AF_INET6)
		return -EAFNOSUPPORT;
	if (!channel)
		return -EINVAL;
	if (!efa_rc_in_our_namespace(cm_id))
		return -ENETUNREACH;

	guard(efa_rc_noio)();

	ep = efa_rc_endpoint_create(&efa_rc_iw_cm_ops, EFA_RC_CM_DIALING, &cm_id->remote_addr);
	if (!ep)
		return efa_rc_network_errno(-ENOMEM);

	ep->local.addr = cm_id->local_addr;
	ep->port_space = efa_rc_rdma_id(cm_id)->ps;
	ep->user = efa_rc_conn_is_user(&channel->conn);
	if (efa_rc_quota_take(ep, EFA_RC_QUOTA_CONNECTIONS)) {
		err = efa_rc_attach_consumer(ep, cm_id, param, channel);
	} else {
		ep->reason = EFA_RC_REASON_BUSY;
		efa_rc_log_refusal(ep);
		err = efa_rc_reason_errno(ep);
	}

	/* Nothing has been sent, and no event is owed. */
	if (err)
		ep->state = EFA_RC_CM_CLOSED;
	efa_rc_endpoint_release(ep);
	return efa_rc_network_errno(err);
}

int efa_rc_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		  struct efa_rc_channel *channel)
{
	struct efa_rc_endpoint *ep = efa_rc_endpoint_acquire(xa_to_value(cm_id->provider_data));
	int err;

	if (!ep)
		return -ECONNRESET;

	guard(efa_rc_noio)();

	if (channel && efa_rc_conn_is_user(&channel->conn) && !efa_rc_quota_make_user(ep))
		err = -ENOSPC;
	else
		err = efa_rc_attach_consumer(ep, cm_id, param, channel);
	if (err)
		efa_rc_endpoint_abort(ep, EFA_RC_REASON_BUSY);
	else
		efa_rc_endpoint_handle(ep, EFA_RC_EVENT_ACCEPTED);
	efa_rc_endpoint_release(ep);
	return err;
}

int efa_rc_reject(struct iw_cm_id *cm_id, const void *data, u8 len)
{
	struct efa_rc_endpoint *ep = efa_rc_endpoint_acquire(xa_to_value(cm_id->provider_data));

	if (!ep)
		return 0;

	guard(efa_rc_noio)();

	efa_rc_set_private(ep, data, len);
	efa_rc_endpoint_abort(ep, EFA_RC_REASON_CONSUMER);
	efa_rc_endpoint_release(ep);
	return 0;
}
