// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Notification. The server's receive CQ is the one under test. */

#include "suites.h"

static struct rc_conn *open_with_receives(void)
{
	struct rc_conn *conn = rc_open();

	for (int i = 0; i < RC_DEPTH && !rc_client(); i++)
		rc_receive(conn, 0, NULL, 0, 0);
	return conn;
}

static void arm(struct rc_conn *conn, enum ib_cq_notify_flags flags)
{
	if (!rc_client())
		rc_ok(ib_req_notify_cq(conn->recv_cq, flags));
}

static void expect_notifications(struct rc_conn *conn, int total)
{
	rc_await(atomic_read(&conn->notifications) >= total);
	rc_settle();
	rc_equal(atomic_read(&conn->notifications), total);
}

/* Sends one message, after which the server must have had @total notifications. */
static void deliver(struct rc_conn *conn, const struct rc_op *op, int total)
{
	rc_meet();
	if (rc_client()) {
		rc_do_op(conn, op);
	} else {
		rc_await(atomic_read(&conn->notifications) >= total);
		rc_expect_arrival(conn, 0, op);
		expect_notifications(conn, total);
	}
}

static const struct rc_op plain = { .opcode = IB_WR_SEND };
static const struct rc_op solicited = { .opcode = IB_WR_SEND, .flags = IB_SEND_SOLICITED };

static void one_notification_per_arming(void)
{
	struct rc_conn *conn = open_with_receives();

	deliver(conn, &plain, 0);
	arm(conn, IB_CQ_NEXT_COMP);
	deliver(conn, &plain, 1);
	deliver(conn, &solicited, 1);
	arm(conn, IB_CQ_NEXT_COMP);
	deliver(conn, &plain, 2);
}

static void solicited_only(void)
{
	struct rc_conn *conn = open_with_receives();

	arm(conn, IB_CQ_SOLICITED);
	deliver(conn, &plain, 0);
	deliver(conn, &solicited, 1);
	deliver(conn, &solicited, 1);
}

static void solicited_immediates(void)
{
	struct rc_op op = { IB_WR_RDMA_WRITE_WITH_IMM };
	struct rc_conn *conn;

	rc_require_immediates();
	conn = open_with_receives();
	arm(conn, IB_CQ_SOLICITED);
	deliver(conn, &op, 0);
	op.flags = IB_SEND_SOLICITED;
	deliver(conn, &op, 1);
	arm(conn, IB_CQ_SOLICITED);
	op.opcode = IB_WR_SEND_WITH_IMM;
	deliver(conn, &op, 2);
}

static void wider_arming_wins(void)
{
	struct rc_conn *conn = open_with_receives();

	arm(conn, IB_CQ_SOLICITED);
	arm(conn, IB_CQ_NEXT_COMP);
	deliver(conn, &plain, 1);
	arm(conn, IB_CQ_NEXT_COMP);
	arm(conn, IB_CQ_SOLICITED);
	deliver(conn, &plain, 2);
}

static void errors_count_as_solicited(void)
{
	struct rc_conn *conn = open_with_receives();

	if (rc_client())
		return;
	arm(conn, IB_CQ_SOLICITED);
	rc_break(conn);
	expect_notifications(conn, 1);
	rc_expect_status(conn, conn->recv_cq, 0, IB_WC_WR_FLUSH_ERR);
}

static void missed_events_are_reported(void)
{
	const int flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;
	struct rc_conn *conn = open_with_receives();

	arm(conn, flags);
	rc_meet();
	if (rc_client()) {
		rc_do_op(conn, &plain);
		return;
	}
	expect_notifications(conn, 1);
	rc_equal(ib_req_notify_cq(conn->recv_cq, flags) > 0, true);
	rc_expect_received(conn, 0, 0);
	arm(conn, flags);
}

static struct rc_conn *open_moderated(u16 count, u16 microseconds)
{
	const struct ib_cq_caps *caps = &rc_device()->cq_caps;
	struct rc_conn *conn;

	rc_require(caps->max_cq_moderation_count >= count &&
		   caps->max_cq_moderation_period >= microseconds, "no such CQ moderation");
	conn = open_with_receives();
	rc_ok(rdma_set_cq_moderation(conn->recv_cq, count, microseconds));
	return conn;
}

/* One completion is short of the count, so only the period can end the wait. */
static void moderation_waits_for_the_period(void)
{
	struct rc_conn *conn = open_moderated(8, U16_MAX);
	ktime_t start = ktime_get();

	arm(conn, IB_CQ_NEXT_COMP);
	rc_meet();
	if (rc_client()) {
		rc_do_op(conn, &plain);
		return;
	}
	rc_await(atomic_read(&conn->notifications));
	rc_check(ktime_us_delta(ktime_get(), start) >= U16_MAX, "notified within the period");
	rc_expect_received(conn, 0, 0);
}

/*
 * A slow host can only make a notification late, so one that comes within the period proves
 * that the period did not cause it.
 */
static void expect_early_notification(struct rc_conn *conn, unsigned int requests)
{
	unsigned long deadline = rc_deadline();
	s64 took;

	do {
		ktime_t start = ktime_get();

		rc_check(time_before(jiffies, deadline), "always notified after the period");
		atomic_set(&conn->notifications, 0);
		rc_ok(ib_req_notify_cq(conn->send_cq, IB_CQ_NEXT_COMP));
		for (int i = 0; i < requests; i++)
			rc_post(conn, IB_WR_RDMA_WRITE);
		rc_await(atomic_read(&conn->notifications));
		took = ktime_us_delta(ktime_get(), start);
		for (int i = 0; i < requests; i++)
			rc_next(conn->send_cq);
	} while (took >= U16_MAX);
}

static void moderation_ends_at_the_count(void)
{
	struct rc_conn *conn = open_moderated(4, U16_MAX);

	if (!rc_client())
		return;
	rc_ok(rdma_set_cq_moderation(conn->send_cq, 4, U16_MAX));
	expect_early_notification(conn, 4);
	rc_ok(rdma_set_cq_moderation(conn->send_cq, 0, 0));
	expect_early_notification(conn, 1);
}

const struct rc_suite rc_cq_suite = { "cq", (const struct rc_case[]) {
	RC_CASE(one_notification_per_arming),
	RC_CASE(solicited_only),
	RC_CASE(solicited_immediates),
	RC_CASE(wider_arming_wins),
	RC_CASE(errors_count_as_solicited),
	RC_CASE(missed_events_are_reported),
	RC_CASE(moderation_waits_for_the_period),
	RC_CASE(moderation_ends_at_the_count),
	{}
} };
