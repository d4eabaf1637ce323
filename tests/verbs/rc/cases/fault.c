// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A fabric or an adapter that misbehaves, which an operator must arrange. */

#include "suites.h"

#define IO_SIZE		SZ_256K
/* They and a grant map one buffer, and the DMA checks count only so far. */
#define IOS		6

/* A connection that the core can drain, with a region at each end. */
struct link {
	struct rc_conn *conn;
	struct rc_ledger *requests, *receives;
	struct rc_buffer *buffer;
	struct rc_remote remote;
};

static struct link open_link(void)
{
	struct rc_buffer *buffer;
	struct link link;

	rc_require_operator();
	link.conn = rc_open(.polling = RC_POLL_SOFTIRQ);
	link.requests = rc_new_ledger(IOS + 2);
	link.receives = rc_new_ledger(2);
	buffer = rc_filled(IO_SIZE, 1);
	link.buffer = buffer;

	buffer->mr = rc_new_mr(rc_pd(), IO_SIZE / PAGE_SIZE);
	rc_map(buffer->mr, buffer, 0, IO_SIZE);
	buffer->address = buffer->mr->iova;
	buffer->lkey = buffer->mr->lkey;
	for (int i = 0; i < 2; i++)
		rc_receive(link.conn, rc_ledger_id(link.receives), NULL, 0, 0);
	link.remote = rc_share(buffer->mr);

	rc_post(link.conn, IB_WR_REG_MR, .id = rc_ledger_id(link.requests), .mr = buffer->mr,
		.access = RC_ALL_ACCESS);
	rc_post(link.conn, IB_WR_SEND, .id = rc_ledger_id(link.requests));
	rc_await(READ_ONCE(link.receives->completed) && READ_ONCE(link.requests->completed) == 2);
	rc_meet();
	return link;
}

static void start_ios(struct link *link, enum ib_wr_opcode opcode)
{
	for (int i = 0; i < IOS; i++)
		rc_post(link->conn, opcode, .id = rc_ledger_id(link->requests),
			.local = link->buffer, .length = IO_SIZE, .remote = link->remote);
}

static void drain_and_reuse(struct link *link)
{
	ib_drain_qp(link->conn->qp);
	rc_poison(link->buffer);
	rc_expect_settled(link->requests);
	rc_expect_settled(link->receives);
}

/* The server's pages are reused before the WRITEs to them arrive. */
static void held_writes(void)
{
	struct link link = open_link();

	rc_ask("hold the client's WRITEs");
	if (rc_client())
		start_ios(&link, IB_WR_RDMA_WRITE);
	rc_ask("see that a WRITE is held");
	if (!rc_client())
		drain_and_reuse(&link);
	rc_ask("release the WRITEs");
	if (rc_client())
		drain_and_reuse(&link);
	rc_meet();
	rc_settle();
	rc_expect_poison(link.buffer->bytes, IO_SIZE);
}

/* One connection is drained at once, and another is left to find out for itself. */
static void dead_peer(void)
{
	struct link link = open_link();
	struct rc_conn *patient = rc_open();
	struct ib_wc wc = {};

	rc_ask("cut the fabric");
	start_ios(&link, IB_WR_RDMA_READ);
	if (rc_client())
		rc_post(patient, IB_WR_RDMA_READ, .local = link.buffer);
	drain_and_reuse(&link);
	if (rc_client())
		wc = rc_next(patient->send_cq);
	rc_ask("mend the fabric");
	rc_control_connect();

	rc_equal(link.requests->failed, IOS);
	rc_expect_poison(link.buffer->bytes, IO_SIZE);
	if (!rc_client())
		return;
	rc_equal(wc.status, IB_WC_RETRY_EXC_ERR);
	pr_info("# vendor_err %u\n", wc.vendor_err);
	rc_expect_failed(patient);
	rc_await(test_bit(IB_EVENT_QP_FATAL, &patient->events));
}

/* The fabric is cut first, so that the adapter goes with requests outstanding. */
static void dead_adapter(void)
{
	struct link link = open_link();

	rc_ask("cut the fabric");
	start_ios(&link, IB_WR_RDMA_WRITE);
	rc_ask("remove the client's adapter");
	drain_and_reuse(&link);
	rc_ask("put the adapter back, and mend the fabric");
	rc_control_connect();

	rc_equal(link.requests->failed, IOS);
	rc_expect_poison(link.buffer->bytes, IO_SIZE);
}

/* Return: the microseconds from a message's post until the server has it. */
static s64 time_message(struct rc_conn *conn, struct rc_buffer *buffer)
{
	ktime_t start;

	if (!rc_client())
		rc_receive(conn, 1, buffer, 0, buffer->size);
	rc_meet();
	start = ktime_get();
	if (rc_client())
		rc_do(conn, IB_WR_SEND, .local = buffer, .length = buffer->size);
	else
		rc_expect_received(conn, 1, buffer->size);
	return ktime_us_delta(ktime_get(), start);
}

/* On a slow fabric, the time shows how much of a stream is in flight at once. */
static void stalled_receiver(void)
{
	struct rc_buffer *stream, *buffer;
	struct rc_conn *stalled, *neighbour;
	s64 alone, beside;

	rc_require_operator();
	stalled = rc_open();
	neighbour = rc_open();
	stream = rc_buffer(SZ_2M);
	buffer = rc_client() ? rc_filled(IO_SIZE, 1) : rc_buffer(IO_SIZE);

	rc_ask("slow the fabric");
	alone = time_message(neighbour, stream);
	for (int i = 0; i < IOS && rc_client(); i++)
		rc_post(stalled, IB_WR_SEND, .id = i, .local = buffer, .length = IO_SIZE);
	beside = time_message(neighbour, stream);
	rc_ask("speed the fabric up");

	for (int i = 0; i < IOS; i++) {
		if (rc_client()) {
			rc_expect_status(stalled, stalled->send_cq, i, IB_WC_SUCCESS);
			continue;
		}
		rc_poison(buffer);
		rc_receive(stalled, i, buffer, 0, IO_SIZE);
		rc_expect_received(stalled, i, IO_SIZE);
		rc_expect_pattern(buffer->bytes, IO_SIZE, 1);
	}
	rc_check(beside < alone * 5 / 4, "%lld us beside it, and %lld alone", beside, alone);
}

const struct rc_suite rc_fault_suite = { "fault", (const struct rc_case[]) {
	RC_CASE(stalled_receiver),
	RC_CASE(held_writes),
	RC_CASE(dead_peer),
	RC_CASE(dead_adapter),
	{}
} };
