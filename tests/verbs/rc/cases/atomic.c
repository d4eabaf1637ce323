// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Compare-and-swap and fetch-and-add. Values are in each host's own byte order. */

#include "suites.h"

#define WORD_OFFSET	64

struct target {
	struct rc_buffer *buffer;
	struct rc_conn *conn;
	struct rc_remote remote;
	u64 *word;
};

static struct target open_target(u64 value)
{
	struct target target;

	rc_require_atomics();
	target.buffer = rc_buffer(SZ_4K);
	target.conn = rc_open();
	target.word = (u64 *)(target.buffer->bytes + WORD_OFFSET);
	if (!rc_client())
		*target.word = value;
	target.remote = rc_offer(target.conn, target.buffer,
				 IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_ATOMIC);
	target.remote.address += WORD_OFFSET;
	return target;
}

static void step(struct target *target, enum ib_wr_opcode opcode, u64 compare_add, u64 swap,
		 u64 before, u64 after)
{
	if (rc_client())
		rc_do(target->conn, opcode, .local = target->buffer, .offset = WORD_OFFSET,
		      .length = sizeof(u64), .remote = target->remote, .compare_add = compare_add,
		      .swap = swap);
	rc_meet();
	rc_equal(*target->word, rc_client() ? before : after);
	rc_expect_poison(target->buffer->bytes, WORD_OFFSET);
	rc_expect_poison((u8 *)(target->word + 1), SZ_4K - WORD_OFFSET - sizeof(u64));
	rc_meet();
}

static void fetch_and_add(void)
{
	struct target target = open_target(U32_MAX);

	step(&target, IB_WR_ATOMIC_FETCH_AND_ADD, 1, 0, U32_MAX, BIT_ULL(32));
	step(&target, IB_WR_ATOMIC_FETCH_AND_ADD, 0, 7, BIT_ULL(32), BIT_ULL(32));
	step(&target, IB_WR_ATOMIC_FETCH_AND_ADD, -BIT_ULL(32) + 5, 0, BIT_ULL(32), 5);
}

static void compare_and_swap(void)
{
	const u64 old = 0x0102030405060708, new = 0xf1f2f3f4f5f6f7f8;
	struct target target = open_target(old);

	step(&target, IB_WR_ATOMIC_CMP_AND_SWP, old ^ BIT_ULL(63), new, old, old);
	step(&target, IB_WR_ATOMIC_CMP_AND_SWP, old ^ 1, new, old, old);
	step(&target, IB_WR_ATOMIC_CMP_AND_SWP, old, new, old, new);
}

static void add_a_queue_full(struct target *target)
{
	for (int i = 0; i < RC_DEPTH; i++)
		rc_post(target->conn, IB_WR_ATOMIC_FETCH_AND_ADD, .id = i, .local = target->buffer,
			.offset = i * sizeof(u64), .length = sizeof(u64), .remote = target->remote,
			.compare_add = 1);
	for (int i = 0; i < RC_DEPTH; i++)
		rc_expect_status(target->conn, target->conn->send_cq, i, IB_WC_SUCCESS);
}

static void in_order_and_once_each(void)
{
	struct target target = open_target(100);

	if (rc_client()) {
		add_a_queue_full(&target);
		for (int i = 0; i < RC_DEPTH; i++)
			rc_equal(((u64 *)target.buffer->bytes)[i], 100 + i);
	}
	rc_meet();
	if (!rc_client())
		rc_equal(*target.word, 100 + RC_DEPTH);
}

/* The client counts in the low half of the word while the server's CPU counts in the high. */
static void against_the_owners_cpu(void)
{
	const u32 rounds = 16, total = rounds * RC_DEPTH;
	unsigned long deadline = rc_deadline();
	struct target target;
	u64 own = 0;

	rc_require(rc_device()->atomic_cap == IB_ATOMIC_GLOB, "no atomicity against the CPU");
	target = open_target(0);
	for (int i = 0; i < rounds && rc_client(); i++)
		add_a_queue_full(&target);
	while (!rc_client() && (u32)READ_ONCE(*target.word) != total &&
	       time_before(jiffies, deadline)) {
		for (int i = 0; i < SZ_4K; i++, own += BIT_ULL(32))
			atomic64_add(BIT_ULL(32), (atomic64_t *)target.word);
		cond_resched();
	}
	rc_meet();
	if (!rc_client())
		rc_equal(*target.word, own + total);
}

const struct rc_suite rc_atomic_suite = { "atomic", (const struct rc_case[]) {
	RC_CASE(fetch_and_add),
	RC_CASE(compare_and_swap),
	RC_CASE(in_order_and_once_each),
	RC_CASE(against_the_owners_cpu),
	{}
} };
