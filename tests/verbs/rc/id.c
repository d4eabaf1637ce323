// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdma_cm ids. The handler only queues events, for the case's thread to take. */

#include <linux/delay.h>
#include <linux/in.h>
#include <linux/in6.h>

#include "verbs.h"

static struct rc_id *rc_id_alloc(void)
{
	struct rc_id *id = kzalloc(sizeof(*id), GFP_KERNEL);

	if (id) {
		INIT_KFIFO(id->events);
		spin_lock_init(&id->lock);
		INIT_LIST_HEAD(&id->requests);
	}
	return id;
}

static void rc_id_destroy(void *object)
{
	struct rc_id *id = object, *request, *next;

	WRITE_ONCE(id->stalled, false);
	rdma_destroy_id(id->cm);
	list_for_each_entry_safe(request, next, &id->requests, entry)
		rc_id_destroy(request);
	kfree(id);
}

static int rc_id_handle(struct rdma_cm_id *cm, struct rdma_cm_event *cm_event)
{
	struct rc_event event = { cm_event->event, cm_event->status };
	struct rc_id *id = cm->context, *listener = id;

	if (cm_event->param.conn.private_data) {
		event.data_length = cm_event->param.conn.private_data_len;
		memcpy(event.data, cm_event->param.conn.private_data, event.data_length);
	}
	if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST) {
		kfifo_put(&id->events, event);
		return 0;
	}

	while (READ_ONCE(listener->stalled))
		msleep(20);

	id = rc_id_alloc();
	if (!id)
		return -ENOMEM;
	id->cm = cm;
	cm->context = id;
	kfifo_put(&id->events, event);
	spin_lock(&listener->lock);
	list_add_tail(&id->entry, &listener->requests);
	spin_unlock(&listener->lock);
	return 0;
}

static struct rc_id *rc_id_create(enum rc_stage stage)
{
	struct rc_id *id = rc_made(rc_id_alloc());
	struct rdma_cm_id *cm = rdma_create_id(&init_net, rc_id_handle, id, RDMA_PS_TCP,
					       IB_QPT_RC);

	if (IS_ERR(cm))
		kfree(id);
	id->cm = rc_made(cm);
	rc_defer(stage, rc_id_destroy, id);
	return id;
}

struct rc_event rc_next_event(struct rc_id *id)
{
	struct rc_event event = {};

	rc_await(kfifo_get(&id->events, &event));
	return event;
}

struct rc_event rc_expect_event(struct rc_id *id, enum rdma_cm_event_type type)
{
	struct rc_event event = rc_next_event(id);

	rc_check(event.type == type, "the event is '%s' with status %d, not '%s'",
		 rdma_event_msg(event.type), event.status, rdma_event_msg(type));
	return event;
}

void rc_set_port(struct sockaddr_storage *address, u16 port)
{
	if (address->ss_family == AF_INET)
		((struct sockaddr_in *)address)->sin_port = htons(port);
	else
		((struct sockaddr_in6 *)address)->sin6_port = htons(port);
}

/* The server's address with an unused port. Both ends call it. */
struct sockaddr_storage rc_fresh_address(void)
{
	struct rc_end *end = rc_self();
	struct sockaddr_storage address = end->server;
	u16 theirs = rc_exchange(++end->last_port);

	rc_set_port(&address, end->client ? theirs : end->last_port);
	return address;
}

struct rc_id *rc_new_listener(void)
{
	return rc_id_create(RC_LISTENERS);
}

void rc_listen_at(struct rc_id *id, const struct sockaddr_storage *address, int backlog)
{
	rc_ok(rdma_bind_addr(id->cm, (struct sockaddr *)address));
	rc_ok(rdma_listen(id->cm, backlog));
}

struct rc_id *rc_listen(const struct sockaddr_storage *address, int backlog)
{
	struct rc_id *id = rc_new_listener();

	rc_listen_at(id, address, backlog);
	return id;
}

struct rc_id *rc_resolve(const struct sockaddr_storage *address)
{
	unsigned int timeout = rc_self()->patience * MSEC_PER_SEC;
	struct rc_id *id = rc_id_create(RC_IDS);

	rc_ok(rdma_resolve_addr(id->cm, NULL, (struct sockaddr *)address, timeout));
	rc_expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	rc_ok(rdma_resolve_route(id->cm, timeout));
	rc_expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

static struct rc_id *rc_take_request(struct rc_id *listener)
{
	struct rc_id *id;

	spin_lock(&listener->lock);
	id = list_first_entry_or_null(&listener->requests, struct rc_id, entry);
	if (id)
		list_del(&id->entry);
	spin_unlock(&listener->lock);
	return id;
}

/* The new id's first event is the request. */
struct rc_id *rc_next_request(struct rc_id *listener)
{
	struct rc_id *id;

	rc_await((id = rc_take_request(listener)));
	rc_defer(RC_IDS, rc_id_destroy, id);
	return id;
}

/* Gives the server a new listener, and the client an id that is ready to connect to it. */
struct rc_id *rc_rendezvous(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = rc_client() ? NULL : rc_listen(&address, RC_DEPTH);

	rc_meet();
	return listener ?: rc_resolve(&address);
}
