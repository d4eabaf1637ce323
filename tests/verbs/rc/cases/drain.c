// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The error state: flushing, ib_drain_qp(), and whose the memory is afterwards. */

#include "suites.h"

/* The core needs a place in each queue for its marker. */
#define DRAINABLE(context)	.depth = RC_DEPTH + 1, .polling = (context)

static struct rc_ledger *fill_receive_queue(struct rc_conn *conn)
{
	struct rc_ledger *receives = rc_new_ledger(RC_DEPTH);

	for (int i = 0; i < RC_DEPTH; i++)
		rc_receive(conn, rc_ledger_id(receives), NULL, 0, 0);
	return receives;
}

static void expect_flushed(struct rc_ledger *ledger)
{
	rc_expect_settled(ledger);
	rc_equal(ledger->failed, ledger->posted);
}

static void never_connected(void)
{
	struct rc_id *id = rc_rendezvous();
	struct rc_ledger *receives;
	struct rc_conn *conn;

	if (!rc_client())
		return;
	conn = rc_create_qp(id, DRAINABLE(RC_POLL_SOFTIRQ));
	receives = fill_receive_queue(conn);
	ib_drain_qp(conn->qp);
	expect_flushed(receives);
}

static void while_connecting(void)
{
	struct rc_id *id = rc_rendezvous();
	struct rc_ledger *receives;
	struct rc_conn *conn;

	if (!rc_client()) {
		id = rc_next_request(id);
		rc_meet();
		rc_meet();
		rc_release_now(id);
		return;
	}
	conn = rc_create_qp(id, DRAINABLE(RC_POLL_SOFTIRQ));
	receives = fill_receive_queue(conn);
	rc_ok(rdma_connect(id->cm, &conn->param));
	rc_meet();
	ib_drain_qp(conn->qp);
	expect_flushed(receives);
	rc_meet();
	rc_check(rc_next_event(id).type != RDMA_CM_EVENT_ESTABLISHED, "it was never accepted");
}

/* Each end drains amid the client's transfers, reuses their memory, and drains again. */
static void drain_under_load(enum ib_wr_opcode opcode, enum rc_polling polling)
{
	struct rc_conn *conn = rc_open(DRAINABLE(polling));
	struct rc_ledger *requests = rc_new_ledger(RC_DEPTH + 1), *receives;
	bool gets_the_data = rc_client() == (opcode == IB_WR_RDMA_READ);
	struct rc_buffer *buffer = rc_buffer(SZ_1M);
	struct ib_mr *mr = rc_new_mr(rc_pd(), SZ_1M / PAGE_SIZE);
	struct rc_buffer keyed = {};
	struct rc_remote remote;

	rc_map(mr, buffer, 0, buffer->size);
	rc_post(conn, IB_WR_REG_MR, .id = rc_ledger_id(requests), .mr = mr,
		.access = RC_ALL_ACCESS);
	rc_await((polling == RC_POLL_DIRECT && ib_process_cq_direct(conn->send_cq, -1)) ||
		 READ_ONCE(requests->completed));
	keyed.address = mr->iova;
	keyed.lkey = mr->lkey;
	memset(buffer->bytes, rc_client(), buffer->size);
	receives = fill_receive_queue(conn);
	remote = rc_share(mr);

	/* The DMA API's checks allow a page no more than seven mappings at once. */
	for (int i = 0; i < RC_DEPTH && rc_client(); i++) {
		size_t offset = i * SZ_64K % SZ_1M;

		rc_post(conn, opcode, .id = rc_ledger_id(requests), .local = &keyed,
			.offset = offset, .length = SZ_64K, .remote = remote,
			.remote_offset = offset);
	}
	/* Whoever the data goes to is the first to drain, once it has begun to come. */
	if (gets_the_data)
		rc_await(READ_ONCE(buffer->bytes[SZ_32K]) != rc_client());
	else
		rc_meet();

	ib_drain_qp(conn->qp);
	rc_poison(buffer);
	rc_expect_settled(requests);
	expect_flushed(receives);
	ib_drain_qp(conn->qp);
	rc_settle();
	if (gets_the_data)
		rc_meet();
	rc_meet();
	rc_expect_poison(buffer->bytes, buffer->size);
}

static void full_of_reads(void)
{
	drain_under_load(IB_WR_RDMA_READ, RC_POLL_SOFTIRQ);
}

static void under_the_peers_writes(void)
{
	drain_under_load(IB_WR_RDMA_WRITE, RC_POLL_SOFTIRQ);
}

static void on_a_direct_cq(void)
{
	drain_under_load(IB_WR_RDMA_READ, RC_POLL_DIRECT);
}

static void late_posts_are_flushed(void)
{
	static const enum ib_wr_opcode opcodes[] = { IB_WR_SEND, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ,
						     IB_WR_LOCAL_INV };
	struct rc_buffer *buffer = rc_buffer(8);
	struct rc_conn *conn = rc_open();

	rc_break(conn);
	rc_ok(ib_req_notify_cq(conn->send_cq, IB_CQ_NEXT_COMP));
	rc_ok(ib_req_notify_cq(conn->recv_cq, IB_CQ_NEXT_COMP));
	for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		rc_post(conn, opcodes[i], .id = i, .local = buffer, .length = 8,
			.unsignalled = i % 2);
		rc_receive(conn, i, buffer, 0, 8);
	}
	rc_await(atomic_read(&conn->notifications) == 2);
	for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		rc_expect_status(conn, conn->send_cq, i, IB_WC_WR_FLUSH_ERR);
		rc_expect_status(conn, conn->recv_cq, i, IB_WC_WR_FLUSH_ERR);
	}
}

#define RACE_POSTS	SZ_64K

struct breaker {
	struct work_struct work;
	struct ib_qp *qp;
};

static void break_qp(struct work_struct *work)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	ib_modify_qp(container_of(work, struct breaker, work)->qp, &attr, IB_QP_STATE);
}

static void stop_breaker(void *wq)
{
	destroy_workqueue(wq);
}

/* No post may be refused or lost, on whichever side of the change it falls. */
static void post_through_the_change(void)
{
	struct rc_conn *conn = rc_open(DRAINABLE(RC_POLL_SOFTIRQ));
	struct breaker *breaker = rc_alloc(sizeof(*breaker));
	struct workqueue_struct *wq;
	struct rc_ledger *requests;

	if (!rc_client())
		return;
	requests = rc_new_ledger(RACE_POSTS);
	breaker->qp = conn->qp;
	INIT_WORK(&breaker->work, break_qp);
	wq = alloc_ordered_workqueue("rc_breaker", 0);
	rc_check(wq, "no memory for a workqueue");
	rc_defer(RC_QPS, stop_breaker, wq);

	while (READ_ONCE(requests->failed) < RC_DEPTH) {
		rc_await(requests->posted - READ_ONCE(requests->completed) < RC_DEPTH);
		rc_post(conn, IB_WR_RDMA_WRITE, .id = rc_ledger_id(requests));
		if (requests->posted == RC_DEPTH / 4)
			queue_work(wq, &breaker->work);
		cond_resched();
	}
	ib_drain_qp(conn->qp);
	rc_expect_settled(requests);
}

static void posts_race_with_the_error(void)
{
	for (int i = 0; i < 4; i++)
		post_through_the_change();
}

/* NVMe frees a queue that never went live so, and the CQ lives on. */
static void destroy_takes_the_completions(void)
{
	struct rc_conn *conn = rc_open();

	rc_receive(conn, 0, NULL, 0, 0);
	rc_receive(conn, 1, NULL, 0, 0);
	rc_meet();
	rc_break(conn);
	rc_expect_status(conn, conn->recv_cq, 0, IB_WC_WR_FLUSH_ERR);
	rc_release_now(conn);
	rc_expect_empty(conn->recv_cq);
}

const struct rc_suite rc_drain_suite = { "drain", (const struct rc_case[]) {
	RC_CASE(never_connected),
	RC_CASE(while_connecting),
	RC_CASE(full_of_reads),
	RC_CASE(under_the_peers_writes),
	RC_CASE(on_a_direct_cq),
	RC_CASE(late_posts_are_flushed),
	RC_CASE(posts_race_with_the_error),
	RC_CASE(destroy_takes_the_completions),
	{}
} };
