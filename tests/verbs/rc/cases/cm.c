// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connecting, failing to, and parting. The "timeout" suite may wait for a device's own timers. */

#include <linux/delay.h>
#include <rdma/ib_cm.h>

#include "suites.h"

/* The most that InfiniBand's request has room for. */
#define DATA_LENGTH	56
#define CROWD		24
#define SMALL_BACKLOG	10
#define TIMER_SECONDS	120

static void set_data(struct rdma_conn_param *param, u32 pattern)
{
	u8 *data = rc_alloc(DATA_LENGTH);

	rc_fill(data, DATA_LENGTH, pattern);
	param->private_data = data;
	param->private_data_len = DATA_LENGTH;
}

/* InfiniBand pads it. */
static void expect_data(const struct rc_event *event, u32 pattern)
{
	rc_check(rc_iwarp() ? event->data_length == DATA_LENGTH : event->data_length >= DATA_LENGTH,
		 "%u bytes of private data came", event->data_length);
	rc_expect_pattern(event->data, DATA_LENGTH, pattern);
}

static struct rc_conn *start_connect(struct rc_id *id)
{
	struct rc_conn *conn = rc_create_qp(id, .depth = 4);

	rc_ok(rdma_connect(id->cm, &conn->param));
	return conn;
}

static void expect_no_connection(struct rc_id *id)
{
	enum rdma_cm_event_type type = rc_next_event(id).type;

	rc_check(type == RDMA_CM_EVENT_REJECTED || type == RDMA_CM_EVENT_UNREACHABLE ||
		 type == RDMA_CM_EVENT_CONNECT_ERROR, "the event is '%s'", rdma_event_msg(type));
}

/* Gives the server a listener, and the client NULL. */
static struct rc_id *listen_at(const struct sockaddr_storage *address, int backlog)
{
	struct rc_id *listener = rc_client() ? NULL : rc_listen(address, backlog);

	rc_meet();
	return listener;
}

static void prove_listening(struct rc_id *listener, const struct sockaddr_storage *address)
{
	struct rc_conn *conn = rc_create_qp(listener ? rc_next_request(listener) :
						       rc_resolve(address));

	rc_establish(conn);
	rc_prove_alive(conn);
}

static void private_data(void)
{
	struct rc_id *id = rc_rendezvous();
	struct rc_conn *conn = rc_create_qp(rc_client() ? id : rc_next_request(id));
	struct rc_event event;

	set_data(&conn->param, rc_client());
	if (rc_client()) {
		rc_ok(rdma_connect(id->cm, &conn->param));
		event = rc_expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
	} else {
		event = rc_expect_event(conn->id, RDMA_CM_EVENT_CONNECT_REQUEST);
		rc_ok(rc_accept(conn));
		rc_expect_event(conn->id, RDMA_CM_EVENT_ESTABLISHED);
	}
	expect_data(&event, !rc_client());
}

static void reject_with_data(void)
{
	struct rc_id *id = rc_rendezvous();
	struct rdma_conn_param param;
	struct rc_event event;

	if (rc_client()) {
		start_connect(id);
		event = rc_expect_event(id, RDMA_CM_EVENT_REJECTED);
		rc_equal(event.status, rc_iwarp() ? -ECONNREFUSED : IB_CM_REJ_CONSUMER_DEFINED);
		expect_data(&event, 1);
	} else {
		set_data(&param, 1);
		rc_ok(rdma_reject(rc_next_request(id)->cm, param.private_data, DATA_LENGTH,
				  IB_CM_REJ_CONSUMER_DEFINED));
	}
}

static void request_is_dropped(void)
{
	struct rc_id *id = rc_rendezvous();

	if (rc_client())
		rc_expect_event(start_connect(id)->id, RDMA_CM_EVENT_REJECTED);
	else
		rc_release_now(rc_next_request(id));
}

static void no_listener(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_conn *conn;

	if (!rc_client())
		return;
	conn = rc_create_qp(rc_resolve(&address));
	/* A device may know at once. */
	if (rdma_connect(conn->id->cm, &conn->param) != -ECONNREFUSED)
		rc_expect_event(conn->id, RDMA_CM_EVENT_REJECTED);
}

static void accept_fails(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = listen_at(&address, 1);
	struct rc_conn *conn;

	if (rc_client()) {
		expect_no_connection(start_connect(rc_resolve(&address))->id);
	} else {
		conn = rc_create_qp(rc_next_request(listener));
		rc_break(conn);
		rc_check(rc_accept(conn), "a failed QP was accepted");
	}
	prove_listening(listener, &address);
}

static void abandon(struct rc_conn *conn)
{
	rc_release_now(conn);
	rc_release_now(conn->id);
}

/* The peer has left an accepted connection, which may or may not have been established. */
static void expect_end(struct rc_id *id)
{
	if (rc_next_event(id).type == RDMA_CM_EVENT_ESTABLISHED)
		rc_expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
}

static void peer_leaves_before_accept(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = listen_at(&address, 1);
	struct rc_conn *conn = listener ? rc_create_qp(rc_next_request(listener)) :
					  start_connect(rc_resolve(&address));

	rc_meet();
	if (rc_client())
		abandon(conn);
	rc_meet();
	if (!rc_client()) {
		rc_expect_event(conn->id, RDMA_CM_EVENT_CONNECT_REQUEST);
		if (!rc_accept(conn))
			expect_end(conn->id);
	}
	rc_meet();
	prove_listening(listener, &address);
}

/* The client's last connection has private data, and ends the server's accepting. */
static void connect_last(const struct sockaddr_storage *address)
{
	struct rc_conn *conn = rc_create_qp(rc_resolve(address));

	set_data(&conn->param, 1);
	rc_establish(conn);
}

/* Returns how many it has put in @accepted, which is all but the last. */
static unsigned int accept_all(struct rc_id *listener, struct rc_id *accepted[CROWD])
{
	unsigned int count = 0;

	for (;;) {
		struct rc_id *id = rc_next_request(listener);
		struct rc_event event = rc_expect_event(id, RDMA_CM_EVENT_CONNECT_REQUEST);
		/* Either step may find that the peer has left. */
		struct rc_conn *conn = rc_try_create(id, &(struct rc_shape) { .depth = 4 });
		int err = PTR_ERR_OR_ZERO(conn) ?: rc_accept(conn);

		if (memchr_inv(event.data, 0, event.data_length)) {
			rc_ok(err);
			return count;
		}
		rc_check(count < CROWD, "more requests came than were made");
		if (!err)
			accepted[count++] = id;
	}
}

/* The delays step through a connect that is timed first. */
static void abort_at_every_moment(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = listen_at(&address, RC_DEPTH), *accepted[CROWD];
	const int steps = 12;
	s64 whole = 0;

	if (listener) {
		for (int i = accept_all(listener, accepted); i--;)
			expect_end(accepted[i]);
		return;
	}
	for (int step = -1; step <= steps; step++) {
		struct rc_conn *conn = start_connect(rc_resolve(&address));
		ktime_t start = ktime_get();

		if (step < 0) {
			rc_expect_event(conn->id, RDMA_CM_EVENT_ESTABLISHED);
			whole = ktime_us_delta(ktime_get(), start);
		} else if (step) {
			fsleep(div_s64(whole * step, steps));
		}
		abandon(conn);
	}
	connect_last(&address);
}

/* Returns how many it started: a provider may report a refusal from the call itself. */
static int start_crowd(struct rc_conn *crowd[CROWD], const struct sockaddr_storage *address)
{
	for (int i = 0; i < CROWD; i++)
		crowd[i] = rc_create_qp(rc_resolve(address), .depth = 4);
	rc_meet();
	for (int i = 0; i < CROWD; i++) {
		int err = rdma_connect(crowd[i]->id->cm, &crowd[i]->param);

		if (err == -ECONNREFUSED)
			return i;
		rc_ok(err);
	}
	return CROWD;
}

/* Each request is accepted or refused, and both ends agree on which. */
static void backlog_overflows(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = listen_at(&address, SMALL_BACKLOG), *accepted[CROWD];
	struct rc_conn *crowd[CROWD];
	unsigned int count = 0;

	if (listener) {
		WRITE_ONCE(listener->stalled, true);
		rc_meet();
		rc_meet();
		WRITE_ONCE(listener->stalled, false);
		count = accept_all(listener, accepted);
	} else {
		rc_equal(start_crowd(crowd, &address), CROWD);
		/* On one host, the refusals wait behind the stalled handler. */
		for (int i = 0; i < 10 && kfifo_is_empty(&crowd[CROWD - 1]->id->events); i++)
			rc_settle();
		rc_meet();
		for (int i = 0; i < CROWD; i++)
			count += rc_next_event(crowd[i]->id).type == RDMA_CM_EVENT_ESTABLISHED;
		connect_last(&address);
	}
	rc_equal(rc_exchange(count), count);
	rc_check(count >= SMALL_BACKLOG, "only %u were accepted", count);
}

/* As nvmet listens: on one port, once for each family. */
static void wildcard_listeners(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = NULL;

	for (int i = 0; i < 2 && !rc_client(); i++) {
		struct sockaddr_storage any = { .ss_family = i ? AF_INET6 : AF_INET };
		struct rc_id *id = rc_new_listener();

		rc_set_port(&any, rc_self()->last_port);
		rc_ok(rdma_set_afonly(id->cm, 1));
		rc_listen_at(id, &any, 1);
		if (any.ss_family == address.ss_family)
			listener = id;
	}
	rc_meet();
	prove_listening(listener, &address);
}

/* The end that did not ask answers in kind, as InfiniBand needs. */
static void part(struct rc_conn *conn, bool asks)
{
	if (asks)
		rdma_disconnect(conn->id->cm);
	rc_expect_event(conn->id, RDMA_CM_EVENT_DISCONNECTED);
	if (!asks)
		rdma_disconnect(conn->id->cm);
}

static void disconnect_from_either_end_and_both(void)
{
	for (int askers = 1; askers <= 3; askers++) {
		struct rc_conn *conn = rc_open();

		rc_receive(conn, 1, NULL, 0, 0);
		rc_meet();
		part(conn, askers & BIT(rc_client()));
		rc_expect_status(conn, conn->recv_cq, 1, IB_WC_WR_FLUSH_ERR);
	}
}

static void close_does_not_overtake_sends(void)
{
	struct rc_buffer *buffer = rc_client() ? rc_filled(SZ_16K, 1) : rc_buffer(SZ_16K);
	struct rc_conn *conn = rc_open();
	const int count = 16;

	for (int i = 0; i < count && !rc_client(); i++)
		rc_receive(conn, i, buffer, 0, buffer->size);
	rc_meet();
	for (int i = 0; i < count && rc_client(); i++)
		rc_post(conn, IB_WR_SEND, .local = buffer, .length = buffer->size,
			.unsignalled = i < count - 1);
	if (rc_client())
		rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
	part(conn, rc_client());
	for (int i = 0; i < count && !rc_client(); i++)
		rc_expect_received(conn, i, buffer->size);
	rc_expect_pattern(buffer->bytes, buffer->size, 1);
}

/* Each end does so once, with no disconnect. */
static void destroy_connected(bool id_first)
{
	for (int leaver = 0; leaver < 2; leaver++) {
		struct rc_conn *conn = rc_open();

		if (rc_client() != leaver) {
			rc_expect_event(conn->id, RDMA_CM_EVENT_DISCONNECTED);
		} else if (id_first) {
			rc_release_now(conn->id);
			conn->id = NULL;
			rc_release_now(conn);
		} else {
			abandon(conn);
		}
	}
}

static void destroy_qp_then_id(void)
{
	destroy_connected(false);
}

static void destroy_id_then_qp(void)
{
	destroy_connected(true);
}

const struct rc_suite rc_cm_suite = { "cm", (const struct rc_case[]) {
	RC_CASE(private_data),
	RC_CASE(reject_with_data),
	RC_CASE(request_is_dropped),
	RC_CASE(no_listener),
	RC_CASE(accept_fails),
	RC_CASE(peer_leaves_before_accept),
	RC_CASE(abort_at_every_moment),
	RC_CASE(backlog_overflows),
	RC_CASE(wildcard_listeners),
	RC_CASE(disconnect_from_either_end_and_both),
	RC_CASE(close_does_not_overtake_sends),
	RC_CASE(destroy_qp_then_id),
	RC_CASE(destroy_id_then_qp),
	{}
} };

static void request_is_never_answered(void)
{
	struct rc_id *id = rc_rendezvous();

	rc_self()->patience = TIMER_SECONDS;
	if (rc_client())
		expect_no_connection(start_connect(id)->id);
	else
		rc_next_request(id);
}

/* iw_cm drops the requests that it has queued without a word, so those must time out. */
static void listener_leaves_in_a_storm(void)
{
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = listen_at(&address, RC_DEPTH), *first;
	struct rc_conn *crowd[CROWD];

	rc_self()->patience = TIMER_SECONDS;
	if (listener) {
		rc_meet();
		first = rc_next_request(listener);
		rc_release_now(listener);
		rc_release_now(first);
	} else {
		for (int i = start_crowd(crowd, &address); i--;)
			expect_no_connection(crowd[i]->id);
	}
}

const struct rc_suite rc_timeout_suite = { "timeout", (const struct rc_case[]) {
	RC_CASE(request_is_never_answered),
	RC_CASE(listener_leaves_in_a_storm),
	{}
} };
