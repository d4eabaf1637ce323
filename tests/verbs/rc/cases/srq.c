// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues. The server has one, behind two connections. */

#include "suites.h"

#define SLOTS		8
#define SLOT_SIZE	SZ_64K

struct shared {
	struct ib_srq *srq;
	struct rc_buffer *buffer;
	struct rc_conn *conns[2];
	atomic_t limit_events;
};

static void count_limit_events(struct ib_event *event, void *context)
{
	struct shared *shared = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED && event->element.srq == shared->srq)
		atomic_inc(&shared->limit_events);
}

static void destroy_srq(void *srq)
{
	ib_destroy_srq(srq);
}

static void post_slots(struct shared *shared, int first, int count)
{
	for (int slot = first; slot < first + count && !rc_client(); slot++) {
		struct ib_sge sge = rc_sge(shared->buffer, slot * SLOT_SIZE, SLOT_SIZE);
		struct ib_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };

		rc_ok(ib_post_srq_recv(shared->srq, &wr, NULL));
	}
}

static struct shared *open_shared(int posted)
{
	struct shared *shared = rc_alloc(sizeof(*shared));
	struct ib_srq_init_attr attr = {
		.event_handler = count_limit_events,
		.srq_context = shared,
		.attr = { .max_wr = SLOTS, .max_sge = 1 },
	};

	rc_require(rc_device()->max_srq, "no shared receive queues");
	shared->buffer = rc_buffer(SLOTS * SLOT_SIZE);
	if (!rc_client()) {
		shared->srq = rc_made(ib_create_srq(rc_pd(), &attr));
		rc_defer(RC_OBJECTS, destroy_srq, shared->srq);
	}
	post_slots(shared, 0, posted);
	for (int i = 0; i < ARRAY_SIZE(shared->conns); i++)
		shared->conns[i] = rc_open(.srq = shared->srq);
	return shared;
}

/* A message on connection @which must land in @slot. */
static void deliver(struct shared *shared, int which, int slot)
{
	u8 *bytes = shared->buffer->bytes + slot * SLOT_SIZE;
	size_t length = SLOT_SIZE >> slot;

	rc_meet();
	if (rc_client()) {
		rc_fill(bytes, length, slot);
		rc_do(shared->conns[which], IB_WR_SEND, .local = shared->buffer,
		      .offset = slot * SLOT_SIZE, .length = length);
	} else {
		rc_expect_received(shared->conns[which], slot, length);
		rc_expect_pattern(bytes, length, slot);
	}
}

static void receives_go_in_order_to_any_qp(void)
{
	struct shared *shared = open_shared(SLOTS);

	for (int slot = 0; slot < SLOTS; slot++)
		deliver(shared, slot % 3 == 1, slot);
}

/* Both connections have long messages under way at once, which must not mix. */
static void send_on_both(bool receives_first)
{
	struct shared *shared = open_shared(receives_first ? SLOTS : 0);
	unsigned long used = 0;

	for (int i = 0; i < SLOTS && rc_client(); i++) {
		rc_fill(shared->buffer->bytes + i * SLOT_SIZE, SLOT_SIZE, i);
		rc_post(shared->conns[i % 2], IB_WR_SEND, .id = i, .local = shared->buffer,
			.offset = i * SLOT_SIZE, .length = SLOT_SIZE);
	}
	if (!receives_first) {
		rc_meet();
		rc_settle();
		post_slots(shared, 0, SLOTS);
	}
	for (int i = 0; i < SLOTS; i++) {
		struct rc_conn *conn = shared->conns[i % 2];
		struct ib_wc wc = rc_next(rc_client() ? conn->send_cq : conn->recv_cq);

		rc_equal(wc.status, IB_WC_SUCCESS);
		rc_check(wc.wr_id < SLOTS && !__test_and_set_bit(wc.wr_id, &used),
			 "%llu is not outstanding", wc.wr_id);
		rc_expect_pattern(shared->buffer->bytes + wc.wr_id * SLOT_SIZE, SLOT_SIZE, i);
	}
}

static void concurrent_messages(void)
{
	send_on_both(true);
}

static void late_receives(void)
{
	send_on_both(false);
}

static void write_immediate_takes_a_receive(void)
{
	struct rc_op op = { IB_WR_RDMA_WRITE_WITH_IMM, .immediate = 42 };
	struct shared *shared;

	rc_require_immediates();
	shared = open_shared(SLOTS);
	if (rc_client())
		rc_do_op(shared->conns[0], &op);
	else
		rc_expect_arrival(shared->conns[0], 0, &op);
	deliver(shared, 1, 1);
}

/* The event comes when fewer receives than the limit are left, and disarms it. */
static void limit_event(void)
{
	struct ib_srq_attr attr = { .srq_limit = 4 };
	struct shared *shared = open_shared(6);

	if (!rc_client()) {
		rc_ok(ib_modify_srq(shared->srq, &attr, IB_SRQ_LIMIT));
		rc_ok(ib_query_srq(shared->srq, &attr));
		rc_equal(attr.srq_limit, 4);
	}
	for (int slot = 0; slot < 4; slot++) {
		deliver(shared, slot % 2, slot);
		if (rc_client())
			continue;
		rc_await(atomic_read(&shared->limit_events) >= (slot >= 2));
		rc_settle();
		rc_equal(atomic_read(&shared->limit_events), slot >= 2);
	}
	if (!rc_client()) {
		rc_ok(ib_query_srq(shared->srq, &attr));
		rc_equal(attr.srq_limit, 0);
	}
}

static void last_wqe_event(void)
{
	struct shared *shared = open_shared(SLOTS);

	if (rc_client())
		return;
	rc_break(shared->conns[0]);
	rc_await(test_bit(IB_EVENT_QP_LAST_WQE_REACHED, &shared->conns[0]->events));
	rc_equal(shared->conns[1]->events & BIT(IB_EVENT_QP_LAST_WQE_REACHED), 0);
}

static void failed_qp_leaves_the_receives(void)
{
	struct shared *shared = open_shared(SLOTS);

	deliver(shared, 0, 0);
	rc_meet();
	rc_break(shared->conns[0]);
	deliver(shared, 1, 1);
	rc_expect_empty(shared->conns[0]->recv_cq);
	rc_release_now(shared->conns[0]);
	deliver(shared, 1, 2);
}

static void limits_are_enforced(void)
{
	struct shared *shared = open_shared(0);
	struct ib_recv_wr chain[2] = { { .next = &chain[1] } };
	const struct ib_recv_wr *bad = NULL;
	struct ib_srq_attr attr;

	if (rc_client())
		return;
	rc_ok(ib_query_srq(shared->srq, &attr));
	chain[1].num_sge = attr.max_sge + 1;
	chain[1].sg_list = rc_alloc(chain[1].num_sge * sizeof(struct ib_sge));
	rc_check(ib_post_srq_recv(shared->srq, chain, &bad), "too many SGEs were taken");
	rc_equal(bad - chain, 1);

	chain[1].num_sge = 0;
	for (int posted = 1; posted < attr.max_wr - 1; posted++)
		rc_ok(ib_post_srq_recv(shared->srq, &chain[1], &bad));
	rc_equal(ib_post_srq_recv(shared->srq, chain, &bad), -ENOMEM);
	rc_equal(bad - chain, 1);

	attr.srq_limit = attr.max_wr + 1;
	rc_equal(ib_modify_srq(shared->srq, &attr, IB_SRQ_LIMIT), -EINVAL);
}

const struct rc_suite rc_srq_suite = { "srq", (const struct rc_case[]) {
	RC_CASE(receives_go_in_order_to_any_qp),
	RC_CASE(concurrent_messages),
	RC_CASE(late_receives),
	RC_CASE(write_immediate_takes_a_receive),
	RC_CASE(limit_event),
	RC_CASE(last_wqe_event),
	RC_CASE(failed_qp_leaves_the_receives),
	RC_CASE(limits_are_enforced),
	{}
} };
