// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is refused at once, and leaves the connection as it was. */

#include "suites.h"

/* Posts @culprit between two good requests. Only the one before it may count. */
static void expect_refusal(struct rc_conn *conn, struct rc_request *culprit)
{
	const struct ib_send_wr *bad = NULL;
	struct rc_request before, after;

	rc_build(&before, IB_WR_RDMA_WRITE, .id = 1);
	rc_build(&after, IB_WR_RDMA_WRITE, .id = 3);
	before.wr.next = &culprit->wr;
	culprit->wr.next = &after.wr;
	rc_check(ib_post_send(conn->qp, &before.wr, &bad), "the request was taken");
	rc_check(bad == &culprit->wr, "bad_wr names another request");
	rc_expect_status(conn, conn->send_cq, 1, IB_WC_SUCCESS);
	rc_do(conn, IB_WR_RDMA_WRITE, .id = 4);
	rc_prove_alive(conn);
}

static struct ib_sge *repeat_sge(struct ib_sge sge, unsigned int count)
{
	struct ib_sge *sges = rc_alloc(count * sizeof(*sges));

	for (int i = 0; i < count; i++)
		sges[i] = sge;
	return sges;
}

static void too_many_sges(void)
{
	struct rc_conn *conn = rc_open(.sges = 2);
	struct rc_request request;

	rc_build(&request, IB_WR_SEND);
	request.wr.num_sge = conn->cap.max_send_sge + 1;
	request.wr.sg_list = repeat_sge(rc_sge(rc_buffer(8), 0, 8), request.wr.num_sge);
	expect_refusal(conn, &request);
}

static void too_much_inline_data(void)
{
	struct rc_conn *conn = rc_open(.inline_bytes = 64);
	size_t length = rc_query(conn).cap.max_inline_data + 1;
	struct rc_request request;

	rc_build(&request, IB_WR_SEND, .local = rc_buffer(length), .length = length,
		 .flags = IB_SEND_INLINE);
	expect_refusal(conn, &request);
}

static void message_too_long(void)
{
	const size_t piece = SZ_2M;
	struct rc_request request;
	struct ib_port_attr port;
	struct rc_conn *conn;

	rc_ok(ib_query_port(rc_self()->device, 1, &port));
	rc_require(port.max_msg_sz < U32_MAX - piece, "no limit to a message");
	conn = rc_open(.sges = 2);
	rc_build(&request, IB_WR_SEND);
	request.wr.num_sge = 2;
	request.wr.sg_list = repeat_sge(rc_sge(rc_buffer(piece), 0, piece), 2);
	request.wr.sg_list[1].length = port.max_msg_sz - piece + 1;
	expect_refusal(conn, &request);
}

static void opcode_of_another_transport(void)
{
	struct rc_request request;

	rc_build(&request, IB_WR_LSO);
	expect_refusal(rc_open(), &request);
}

static void atomic_of_another_size(void)
{
	struct rc_request request;

	rc_require_atomics();
	rc_build(&request, IB_WR_ATOMIC_FETCH_AND_ADD, .local = rc_buffer(8), .length = 4);
	expect_refusal(rc_open(), &request);
}

/* A device may have more room than it was asked for, but not this much. */
#define OVERFILL	(3 * RC_DEPTH)

static void send_queue_full(void)
{
	struct rc_request *chain = rc_alloc(OVERFILL * sizeof(*chain));
	const struct ib_send_wr *bad = NULL;
	struct rc_conn *conn = rc_open();

	for (int i = 0; i < OVERFILL; i++) {
		rc_build(&chain[i], IB_WR_RDMA_WRITE, .id = i);
		chain[i].wr.next = i < OVERFILL - 1 ? &chain[i + 1].wr : NULL;
	}
	rc_equal(ib_post_send(conn->qp, &chain->wr, &bad), -ENOMEM);
	rc_check(bad && bad->wr_id >= conn->cap.max_send_wr, "the queue is short");
	for (int i = 0; i < bad->wr_id; i++)
		rc_expect_status(conn, conn->send_cq, i, IB_WC_SUCCESS);
	rc_do(conn, IB_WR_RDMA_WRITE, .id = OVERFILL);
}

/* The flush shows which receives were taken. */
static void expect_receives(struct rc_conn *conn, unsigned int count)
{
	rc_meet();
	rc_break(conn);
	for (int i = 0; i < count; i++)
		rc_expect_status(conn, conn->recv_cq, i, IB_WC_WR_FLUSH_ERR);
	rc_expect_empty(conn->recv_cq);
}

static struct ib_recv_wr *receive_chain(unsigned int count)
{
	struct ib_recv_wr *chain = rc_alloc(count * sizeof(*chain));

	for (int i = 0; i < count; i++)
		chain[i] = (struct ib_recv_wr) { i < count - 1 ? &chain[i + 1] : NULL, .wr_id = i };
	return chain;
}

static void receive_queue_full(void)
{
	const struct ib_recv_wr *bad = NULL;
	struct rc_conn *conn = rc_open();

	rc_equal(ib_post_recv(conn->qp, receive_chain(OVERFILL), &bad), -ENOMEM);
	rc_check(bad && bad->wr_id >= conn->cap.max_recv_wr, "the queue is short");
	expect_receives(conn, bad->wr_id);
}

static void receive_with_too_many_sges(void)
{
	struct ib_recv_wr *chain = receive_chain(3);
	struct rc_conn *conn = rc_open(.sges = 2);
	const struct ib_recv_wr *bad = NULL;

	chain[1].num_sge = conn->cap.max_recv_sge + 1;
	chain[1].sg_list = repeat_sge(rc_sge(rc_buffer(8), 0, 8), chain[1].num_sge);
	rc_check(ib_post_recv(conn->qp, chain, &bad), "the receive was taken");
	rc_equal(bad - chain, 1);
	expect_receives(conn, 1);
}

static void empty_receive_list(void)
{
	struct rc_conn *conn = rc_open();

	rc_ok(ib_post_recv(conn->qp, NULL, NULL));
	rc_ok(ib_post_recv(conn->qp, receive_chain(1), NULL));
	expect_receives(conn, 1);
}

static void send_before_connecting(void)
{
	struct rc_id *id = rc_rendezvous();
	struct rc_conn *conn = rc_create_qp(rc_client() ? id : rc_next_request(id));
	const struct ib_send_wr *bad = NULL;
	struct rc_request request;

	rc_build(&request, IB_WR_SEND);
	if (rc_client()) {
		rc_check(ib_post_send(conn->qp, &request.wr, &bad), "the request was taken");
		rc_check(bad == &request.wr, "bad_wr names another request");
	}
	rc_establish(conn);
	rc_prove_alive(conn);
}

static void qp_beyond_the_limits(void)
{
	const struct ib_device_attr *limits = rc_device();
	const struct ib_qp_cap caps[] = {
		{ limits->max_qp_wr + 1, 1, 1, 1 },
		{ 1, limits->max_qp_wr + 1, 1, 1 },
		{ 1, 1, limits->max_send_sge + 1, 1 },
		{ 1, 1, 1, limits->max_recv_sge + 1 },
		{ 1, 1, 1, 1, SZ_1M },
	};
	struct rc_conn *conn = rc_open();

	for (int i = 0; i < ARRAY_SIZE(caps); i++) {
		struct ib_qp_init_attr attr = { .send_cq = conn->send_cq, .recv_cq = conn->recv_cq,
						.cap = caps[i], .qp_type = IB_QPT_RC };
		struct ib_qp *qp = ib_create_qp(rc_pd(), &attr);

		if (!IS_ERR(qp))
			ib_destroy_qp(qp);
		rc_check(IS_ERR(qp), "limit %d was not enforced", i);
	}
}

struct fleeting {
	struct rc_request request;
	struct ib_cqe cqe;
	atomic_t *successes;
};

static void free_request(struct ib_cq *cq, struct ib_wc *wc)
{
	struct fleeting *fleeting = container_of(wc->wr_cqe, struct fleeting, cqe);

	atomic_add(!wc->status, fleeting->successes);
	kfree_sensitive(fleeting);
}

/* The first may complete while the last is being posted. */
static void completion_frees_the_request(void)
{
	struct rc_conn *conn = rc_open(.polling = RC_POLL_SOFTIRQ);
	atomic_t *successes = rc_alloc(sizeof(*successes));
	struct ib_send_wr *chain = NULL;

	for (int i = 0; i < RC_DEPTH; i++) {
		struct fleeting *fleeting = kmalloc(sizeof(*fleeting), GFP_KERNEL | __GFP_NOFAIL);

		fleeting->cqe.done = free_request;
		fleeting->successes = successes;
		rc_build(&fleeting->request, IB_WR_RDMA_WRITE, .id = (uintptr_t)&fleeting->cqe);
		fleeting->request.wr.next = chain;
		chain = &fleeting->request.wr;
	}
	rc_ok(ib_post_send(conn->qp, chain, NULL));
	rc_await(atomic_read(successes) == RC_DEPTH);
}

const struct rc_suite rc_post_suite = { "post", (const struct rc_case[]) {
	RC_CASE(too_many_sges),
	RC_CASE(too_much_inline_data),
	RC_CASE(message_too_long),
	RC_CASE(opcode_of_another_transport),
	RC_CASE(atomic_of_another_size),
	RC_CASE(send_queue_full),
	RC_CASE(receive_queue_full),
	RC_CASE(receive_with_too_many_sges),
	RC_CASE(empty_receive_list),
	RC_CASE(send_before_connecting),
	RC_CASE(qp_beyond_the_limits),
	RC_CASE(completion_frees_the_request),
	{}
} };
