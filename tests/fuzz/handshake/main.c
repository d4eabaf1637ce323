// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arbitrary bytes over TCP, at either end. This file is iw_cm, which is strict about events. */

#include "handshake.h"

/* The longest that any state but ESTABLISHED may last. */
#define LONGEST_WAIT	(40 * HZ)

enum id_state { ID_LISTENING, ID_REQUESTED, ID_ACCEPTING, ID_CONNECTING, ID_ESTABLISHED, ID_DONE };

static struct workqueue_struct queue;
struct workqueue_struct *efa_rc_conn_wq = &queue;
struct workqueue_struct *efa_rc_cm_wq = &queue;
struct efa_rc_params efa_rc_params;
struct efa_rc_stats efa_rc_host_stats;
struct efa_rc_endpoint *ep;
struct net init_net;

static struct rdma_cm_id rdma_id = { .route.addr.dev_addr.net = &init_net };
static struct iw_cm_id id;
static struct efa_rc_channel *channel;
static enum id_state state;
static int references;

static void add_ref(struct iw_cm_id *cm_id)
{
	references++;
}

static void rem_ref(struct iw_cm_id *cm_id)
{
	assert(references--);
}

static void check_private_data(const struct iw_cm_event *event)
{
	assert(!event->private_data == !event->private_data_len);
	if (event->private_data)
		discard(csum_partial(event->private_data, event->private_data_len, 0));
}

static int handle_event(struct iw_cm_id *cm_id, struct iw_cm_event *event)
{
	assert(references);
	check_private_data(event);
	if (event->private_data && one_in(16))
		return -ENOMEM;

	switch (event->event) {
	case IW_CM_EVENT_CONNECT_REPLY:
		assert(state == ID_CONNECTING && event->status <= 0);
		state = event->status ? ID_DONE : ID_ESTABLISHED;
		break;
	case IW_CM_EVENT_ESTABLISHED:
		assert(state == ID_ACCEPTING);
		state = ID_ESTABLISHED;
		break;
	default:
		assert(event->event == IW_CM_EVENT_CLOSE && state == ID_ESTABLISHED);
		state = ID_DONE;
	}
	return 0;
}

int efa_rc_listener_raise(struct sockaddr_storage *addr, u16 port_space, struct iw_cm_event *event)
{
	assert(state == ID_LISTENING);
	if (one_in(32))
		return take_from(-ENOENT, -ENOMEM);

	if (event) {
		assert(event->event == IW_CM_EVENT_CONNECT_REQUEST);
		check_private_data(event);
		id.provider_data = event->provider_data;
		state = ID_REQUESTED;
	}
	return 0;
}

static struct iw_cm_conn_param take_param(void)
{
	static const u8 data[U8_MAX + 1];
	struct iw_cm_conn_param param = { .private_data = data };

	param.private_data_len = min(bend(32, 8), sizeof(data));
	param.ird = bend(16, 4);
	param.ord = bend(16, 4);
	return param;
}

static void answer_request(void)
{
	struct iw_cm_conn_param param;

	if (state != ID_REQUESTED)
		return;

	param = take_param();
	state = ID_ACCEPTING;
	if (one_in(8)) {
		efa_rc_reject(&id, param.private_data, param.private_data_len);
		state = ID_DONE;
	} else if (efa_rc_accept(&id, &param, channel)) {
		assert(state == ID_ACCEPTING);
		state = ID_DONE;
	}
}

void wake_endpoint(void)
{
	mod_delayed_work(&queue, &ep->work, 0);
}

void shim_idle(void)
{
	while (ep && ep->work.pending && time_is_before_eq_jiffies(ep->work.due)) {
		ep->work.pending = false;
		ep->work.work.func(&ep->work.work);
	}

	/* A silent peer cannot hold on to it. */
	if (ep && ep->state != EFA_RC_CM_ESTABLISHED)
		assert(ep->work.pending && !time_after(ep->work.due, jiffies + LONGEST_WAIT));
}

static void pass_time(void)
{
	jiffies += take_from(1, 1, HZ, 7 * HZ, LONGEST_WAIT);
}

static void (*const steps[])(void) = {
	tcp_send_message, tcp_send_message, tcp_send_message, tcp_send_message, tcp_break,
	fabric_end_probe, fabric_end_probe, fabric_fail_channel, answer_request, answer_request,
	pass_time, fabric_lose_path,
};

static void start_listening(void)
{
	ep = efa_rc_endpoint_create(&efa_rc_iw_cm_ops, EFA_RC_CM_AWAIT_HELLO, &id.remote_addr);
	ep->socket.sock = (void *)ep;
	ep->local.addr = id.local_addr;
	state = ID_LISTENING;
	efa_rc_endpoint_release(ep);
}

static void start_connecting(void)
{
	struct iw_cm_conn_param param = take_param();
	int err = efa_rc_connect(&id, &param, channel);

	/* NFS would fail its I/O for these. */
	assert(err != -ENODEV && err != -ENOMEM);
	state = err ? ID_DONE : ID_CONNECTING;
	ep = container_of(queue.latest, struct efa_rc_endpoint, work);
}

void fuzz_one(void)
{
	id = (struct iw_cm_id) {
		.local_addr.ss_family = AF_INET,
		.remote_addr.ss_family = AF_INET,
		.context = &rdma_id,
		.event_handler = handle_event,
		.add_ref = add_ref,
		.rem_ref = rem_ref,
	};
	efa_rc_params.max_connections = one_in(32) ? 0 : 4;
	efa_rc_params.outage_secs = 15;
	tcp_start();
	channel = fabric_start();
	if (one_in(2))
		start_connecting();
	else
		start_listening();

	shim_idle();
	while (ep && input_left()) {
		steps[take_below(ARRAY_SIZE(steps))]();
		/* Otherwise the next step happens before the work has run. */
		if (!one_in(8))
			shim_idle();
	}

	efa_rc_endpoints_cancel();
	/* A consumer may answer a request that has gone. */
	answer_request();
	assert(!ep && !references && (state == ID_LISTENING || state == ID_DONE));
	fabric_stop();
}
