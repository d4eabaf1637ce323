// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arbitrary packets and immediates, on a connection that is in use. */

#include "packets.h"

struct efa_rc_conn *conn;
u64 now;

static struct efa_rc_terms take_terms(void)
{
	struct efa_rc_terms terms = { .cookie = 0xc00c1e00 };

	terms.first_seq = take_from(0x10000, -8, 0x7ffffff8, 0xfff8);
	terms.window = take_from(EFA_RC_MIN_WINDOW, EFA_RC_WINDOW);
	terms.mtu = take_from(EFA_RC_MAX_PACKET, 8928, EFA_RC_MIN_PACKET);
	terms.grant_slots = EFA_RC_GRANT_SLOTS;
	terms.read_depth = take_from(EFA_RC_READ_DEPTH, EFA_RC_READ_DEPTH, 2);
	return terms;
}

static struct efa_rc_path_terms take_path_terms(void)
{
	struct efa_rc_path_terms terms = { .handle = 1, .max_grants = EFA_RC_GRANT_SLOTS };

	terms.ours = bend(EFA_RC_DIRECT_ALL, 8) & EFA_RC_DIRECT_ALL;
	terms.theirs = bend(EFA_RC_DIRECT_ALL, 8) & EFA_RC_DIRECT_ALL;
	return terms;
}

/* Open one of two paths, or else drop it, or have it fall silent. */
static void change_path(void)
{
	struct efa_rc_path_terms terms = take_path_terms();
	u8 path = take_below(2);

	if (conn->state != EFA_RC_CONN_RUNNING)
		return;

	if (!(conn->paths.open & BIT(path))) {
		efa_rc_conn_open_path(conn, path, conn->paths.epoch + 1);
		efa_rc_conn_use_path(conn, path, &terms);
	} else if (one_in(2)) {
		efa_rc_conn_drop_path(conn, path);
	} else if (one_in(2)) {
		efa_rc_conn_suspect(conn, path);
	}
}

/* The peer's terms are any that the handshake accepts. */
static void establish(void)
{
	struct efa_rc_path_terms path = take_path_terms();
	struct efa_rc_policy policy = {};
	struct efa_rc_terms terms = take_terms();

	terms.window = max(bend(terms.window, 8) & EFA_RC_MAX_WINDOW, EFA_RC_MIN_WINDOW);
	terms.mtu = max_t(u16, bend(terms.mtu, 8), EFA_RC_MIN_PACKET);
	terms.grant_slots = bend(terms.grant_slots, 8);
	terms.read_depth = (u16)bend(terms.read_depth, 8) ?: 1;

	policy.read_depth = take_from(EFA_RC_READ_DEPTH, 1);
	policy.threshold = take_from(256, 1, SZ_4K);
	if (conn->state != EFA_RC_CONN_IDLE)
		return;

	efa_rc_conn_start(conn, &terms, &policy);
	if (conn->paths.open & BIT(0))
		efa_rc_conn_use_path(conn, 0, &path);
}

static void pass_time(void)
{
	for (u32 ticks = take_from(1, 1, 2, 32); ticks; ticks--) {
		now += 1000 / EFA_RC_TICKS_PER_SEC;
		efa_rc_conn_tick(conn);
	}
}

static void (*const steps[])(void) = {
	peer_send_requests, peer_send_requests, peer_send_requests, peer_send_requests,
	peer_send_responses, peer_send_responses, peer_write_directly, peer_close,
	consumer_register, consumer_register, consumer_invalidate,
	consumer_send, consumer_send, consumer_send, consumer_receive, consumer_receive,
	carrier_finish_one, carrier_finish_one, carrier_finish_one, carrier_finish_all,
	pass_time, change_path,
};

static void run(void (*step)(void))
{
	step();
	carrier_turn();
	consumer_poll();
	regions_guard();
}

/* Give the peer's first packets something to aim at. */
static void warm_up(void)
{
	run(consumer_register);
	run(consumer_receive);
	run(consumer_send);
	run(consumer_send);
}

static void fail(void)
{
	efa_rc_conn_fail(conn, IB_WC_WR_FLUSH_ERR, 0);
}

void fuzz_one(void)
{
	struct efa_rc_terms local = take_terms();
	int steps_when_closed = 4;

	now = 0;
	consumer_start();
	owner_start();
	efa_rc_conn_listen(conn, &local);
	efa_rc_conn_open_path(conn, 0, EFA_RC_FIRST_EPOCH);
	peer_start();

	/* The peer may start first. */
	while (one_in(8))
		run(steps[take_below(ARRAY_SIZE(steps))]);
	run(establish);
	if (!one_in(4))
		warm_up();

	while (input_left() && (conn->state != EFA_RC_CONN_CLOSED || steps_when_closed--))
		run(steps[take_below(ARRAY_SIZE(steps))]);

	run(fail);
	run(carrier_finish_all);
	assert(conn->state == EFA_RC_CONN_CLOSED);
	carrier_stop();
	consumer_stop();
}
