// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where iw_cm would answer a misplaced event with BUG(), this ends the run. */

#include "world/world.h"

static struct rdma_cm_id *to_id(struct iw_cm_id *iw)
{
	return container_of(iw, struct rdma_cm_id, iw);
}

static void get_id(struct iw_cm_id *iw)
{
	refcount_inc(&to_id(iw)->users);
}

static void put_id(struct iw_cm_id *iw)
{
	if (refcount_dec_and_test(&to_id(iw)->users))
		kfree(to_id(iw));
}

static int take_request(struct rdma_cm_id *listener, const struct iw_cm_event *event)
{
	struct rdma_cm_id *child = rdma_create_id(NULL);

	if (!child)
		return -ENOMEM;

	child->state = CM_ASKED;
	child->iw_state = CM_ASKED;
	child->iw.provider_data = event->provider_data;
	child->iw.local_addr = event->local_addr;
	child->iw.remote_addr = event->remote_addr;
	listener->on_request(child, event->private_data, event->private_data_len);
	return 0;
}

static enum rdma_cm_state state_after(const struct iw_cm_event *event)
{
	return event->status || event->event == IW_CM_EVENT_CLOSE ? CM_DOWN : CM_UP;
}

static int tell_consumer(struct iw_cm_id *iw, struct iw_cm_event *event)
{
	struct rdma_cm_id *id = iw->context;

	if (id->destroyed)
		fail("rdma_cm gets event %d for an id that it has freed", event->event);

	id->state = state_after(event);
	id->status = event->status;
	if (id->wait)
		wake_up_all(id->wait);
	return 0;
}

static int handle_event(struct iw_cm_id *iw, struct iw_cm_event *event)
{
	static const enum rdma_cm_state expected[] = {
		[IW_CM_EVENT_CONNECT_REQUEST] = CM_LISTENING,
		[IW_CM_EVENT_CONNECT_REPLY] = CM_DIALING,
		[IW_CM_EVENT_ESTABLISHED] = CM_ASKED,
		[IW_CM_EVENT_CLOSE] = CM_UP,
	};
	struct rdma_cm_id *id = to_id(iw);

	if (id->iw_state != expected[event->event])
		fail("iw_cm gets event %d in state %d", event->event, id->iw_state);
	/* It has to copy the private data. */
	if (event->private_data_len && allocation_fails(GFP_ATOMIC))
		return -ENOMEM;
	if (event->event == IW_CM_EVENT_CONNECT_REQUEST)
		return take_request(id, event);

	id->iw_state = state_after(event);
	return id->destroyed ? 0 : iw->cm_handler(iw, event);
}

int rdma_ip2gid(const struct sockaddr *addr, union ib_gid *gid)
{
	ipv6_addr_set_v4mapped(((const struct sockaddr_in *)addr)->sin_addr.s_addr, &gid->address);
	return 0;
}

void rdma_gid2ip(struct sockaddr *addr, const union ib_gid *gid)
{
	*(struct sockaddr_in *)addr = (struct sockaddr_in) {
		.sin_family = AF_INET,
		.sin_addr.s_addr = gid->address.s6_addr32[3],
	};
}

struct rdma_cm_id *rdma_create_id(struct wait_queue_head *wait)
{
	struct rdma_cm_id *id = kzalloc(sizeof(*id), GFP_KERNEL);

	if (!id)
		return NULL;

	id->ps = RDMA_PS_TCP;
	id->route.addr.dev_addr.net = &init_net;
	id->wait = wait;
	id->users = 1;
	id->iw = (struct iw_cm_id) {
		.device = this_host->link,
		.context = id,
		.event_handler = handle_event,
		.cm_handler = tell_consumer,
		.add_ref = get_id,
		.rem_ref = put_id,
	};
	return id;
}

int rdma_listen(struct rdma_cm_id *id, u16 port)
{
	host_address(this_host, port, &id->iw.local_addr);
	id->state = CM_LISTENING;
	id->iw_state = CM_LISTENING;
	return id->iw.device->ops.iw_create_listen(&id->iw, SOMAXCONN);
}

static void hold_qp(struct rdma_cm_id *id, struct iw_cm_conn_param *param)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};
	struct ib_device *device = id->iw.device;

	WARN_ON(ib_modify_qp(id->own_qp, &attr, IB_QP_STATE | IB_QP_ACCESS_FLAGS));
	param->qpn = id->own_qp->qp_num;
	id->held_qp = device->ops.iw_get_qp(device, param->qpn);
	device->ops.iw_add_ref(id->held_qp);
}

static int started(struct rdma_cm_id *id, int err)
{
	if (err) {
		id->state = CM_DOWN;
		id->iw_state = CM_DOWN;
		id->status = err;
	}
	if (!id->qp && (id->iw_state == CM_DIALING || id->iw_state == CM_ASKED))
		fail("an application could now have iw_cm reject its connection");
	return err;
}

int rdma_connect(struct rdma_cm_id *id, struct host *to, u16 port, struct iw_cm_conn_param *param)
{
	host_address(this_host, between(SZ_32K, U16_MAX), &id->iw.local_addr);
	host_address(to, port, &id->iw.remote_addr);
	hold_qp(id, param);
	id->state = CM_DIALING;
	id->iw_state = CM_DIALING;
	return started(id, id->iw.device->ops.iw_connect(&id->iw, param));
}

int rdma_accept(struct rdma_cm_id *id, struct iw_cm_conn_param *param)
{
	hold_qp(id, param);
	return started(id, id->iw.device->ops.iw_accept(&id->iw, param));
}

void rdma_disconnect(struct rdma_cm_id *id)
{
	struct ib_qp_attr attr = { .qp_state = one_in(2) && id->qp ? IB_QPS_SQD : IB_QPS_ERR };
	struct ib_qp *qp = id->held_qp ?: id->own_qp;

	if (qp)
		WARN_ON(ib_modify_qp(qp, &attr, IB_QP_STATE));
}

/* Its queue pair may have been destroyed already. */
void rdma_destroy_id(struct rdma_cm_id *id)
{
	const struct ib_device_ops *ops = &id->iw.device->ops;

	if (id->state == CM_LISTENING)
		ops->iw_destroy_listen(&id->iw);
	else if (id->state == CM_ASKED && !id->held_qp)
		ops->iw_reject(&id->iw, NULL, 0);
	else if (id->iw_state == CM_UP)
		rdma_disconnect(id);

	while (id->iw_state == CM_DIALING)
		wait_on(id->wait, NEVER, "the end of a connect");
	if (id->held_qp)
		ops->iw_rem_ref(id->held_qp);
	id->destroyed = true;
	put_id(&id->iw);
}
