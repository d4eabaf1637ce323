// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arbitrary contents of an application's rings, and of the records that lend and pull. */

#include "rings.h"

struct efa_rc_conn *conn;
u64 now;

static const struct efa_rc_terms terms = {
	.cookie = 0xc00c1e00,
	.first_seq = -8,
	.window = EFA_RC_WINDOW,
	.mtu = EFA_RC_MIN_PACKET,
	.grant_slots = EFA_RC_GRANT_SLOTS,
	.read_depth = EFA_RC_READ_DEPTH,
};

static void establish(void)
{
	struct efa_rc_policy policy = { .read_depth = EFA_RC_READ_DEPTH, .lends = true };
	struct efa_rc_path_terms path = {
		.handle = 7, .ours = EFA_RC_DIRECT_ALL, .theirs = EFA_RC_DIRECT_ALL,
	};

	policy.threshold = SZ_4K;
	policy.loopback = true;
	if (conn->state != EFA_RC_CONN_IDLE)
		return;

	efa_rc_conn_start(conn, &terms, &policy);
	efa_rc_conn_use_path(conn, 0, &path);
}

static void pass_time(void)
{
	for (u32 ticks = take_from(1, 1, 2, 32); ticks; ticks--) {
		now += 1000 / EFA_RC_TICKS_PER_SEC;
		efa_rc_conn_tick(conn);
	}
}

static void fail(void)
{
	efa_rc_conn_fail(conn, IB_WC_WR_FLUSH_ERR, 0);
}

static void (*const steps[])(void) = {
	application_send, application_send, application_send, application_send,
	application_receive, application_receive, application_poll, application_scribble,
	loop_finish_one, loop_finish_one, loop_finish_one, loop_finish_one, loop_finish_one,
	loop_finish_all, loop_finish_all, pass_time,
};

static void run(void (*step)(void))
{
	step();
	loop_turn();
}

void fuzz_one(void)
{
	int steps_when_closed = 4;

	now = 0;
	application_start();
	owner_start();
	efa_rc_conn_listen(conn, &terms);
	efa_rc_conn_open_path(conn, 0, EFA_RC_FIRST_EPOCH);

	/* It may post before it is connected. */
	while (one_in(8))
		run(steps[take_below(ARRAY_SIZE(steps))]);
	run(establish);
	run(application_receive);

	while (input_left() && (conn->state != EFA_RC_CONN_CLOSED || steps_when_closed--))
		run(steps[take_below(ARRAY_SIZE(steps))]);

	run(fail);
	run(loop_finish_all);
	run(application_poll);
	assert(conn->state == EFA_RC_CONN_CLOSED);
	owner_stop();
	application_stop();
}
