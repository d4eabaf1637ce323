// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The consumer's side of the handshake. After an error from any of these, no event follows. */

#include "../link.h"
#include "endpoint.h"

static void efa_rc_set_private(struct efa_rc_endpoint *ep, const void *data, u8 len)
{
	ep->local.private.length = data ? len : 0;
	memcpy(ep->local.private.data, data ?: "", ep->local.private.length);
}

/*
 * Any user can name any number through /dev/infiniband/rdma_cm. So an id gets only
 * the queue pair that rdma_create_qp() made for it, which lasts through the call.
 */
static struct efa_rc_channel *efa_rc_own_channel(struct iw_cm_id *cm_id, u32 qpn)
{
	struct ib_qp *ibqp = efa_rc_rdma_id(cm_id)->qp;

	if (!ibqp || ibqp->device != cm_id->device || ibqp->qp_num != qpn)
		return NULL;
	return to_efa_rc_qp(ibqp)->channel;
}

static int efa_rc_bind_consumer(struct efa_rc_endpoint *ep, struct iw_cm_id *cm_id,
				const struct iw_cm_conn_param *param)
{
	struct efa_rc_channel *channel = efa_rc_own_channel(cm_id, param->qpn);
	int err;

	if (!channel || param->private_data_len > sizeof(ep->local.private.data))
		return -EINVAL;

	err = efa_rc_channel_attach(channel, ep->rail, ep->host->id, &ep->work, &ep->local.terms);
	if (err)
		return err;

	channel->remote = ep->remote.addr;
	kref_get(&channel->kref);
	ep->channel = channel;
	cm_id->add_ref(cm_id);
	ep->cm_id = cm_id;

	ep->local.terms.ird = min_t(u32, param->ird, EFA_RC_READ_DEPTH);
	ep->local.terms.ord = min_t(u32, param->ord, EFA_RC_READ_DEPTH);
	efa_rc_set_private(ep, param->private_data, param->private_data_len);
	return 0;
}

/* NFS tries again after a network's errors. Any other reaches its applications. */
static int efa_rc_network_errno(int err)
{
	switch (err) {
	case -ENODEV:
		return -ENETDOWN;
	case -ENOMEM:
	case -EBUSY:
		return -ENOBUFS;
	default:
		return err;
	}
}

int efa_rc_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct efa_rc_channel *channel = efa_rc_own_channel(cm_id, param->qpn);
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

	ep = efa_rc_endpoint_create(EFA_RC_CM_DIALING, &cm_id->remote_addr);
	if (!ep)
		return efa_rc_network_errno(-ENOMEM);

	ep->local.addr = cm_id->local_addr;
	ep->port_space = efa_rc_rdma_id(cm_id)->ps;
	ep->reason = efa_rc_endpoint_pick_rail(ep, efa_rc_channel_node(channel));
	if (ep->reason) {
		efa_rc_log_refusal(ep);
		err = efa_rc_reason_errno(ep);
	} else {
		err = efa_rc_bind_consumer(ep, cm_id, param);
	}

	/* Nothing has been sent, and no event is owed. */
	if (err)
		ep->state = EFA_RC_CM_CLOSED;
	efa_rc_endpoint_release(ep);
	return efa_rc_network_errno(err);
}

int efa_rc_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param)
{
	struct efa_rc_endpoint *ep = efa_rc_endpoint_acquire(xa_to_value(cm_id->provider_data));
	int err;

	if (!ep)
		return -ECONNRESET;

	guard(efa_rc_noio)();

	err = efa_rc_bind_consumer(ep, cm_id, param);
	if (err)
		efa_rc_endpoint_abort(ep, err == -ENODEV ? EFA_RC_REASON_NO_ADAPTER :
							   EFA_RC_REASON_BUSY);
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
