// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Many connections, many MRs, and the longest messages. */

#include "suites.h"

/* Those of an NVMe controller with as many as a Linux target grants. */
#define QUEUES		129
#define MEASURED_STEP	100

static void connect_many(int count, bool measured)
{
	struct rc_conn **conns = rc_alloc(count * sizeof(*conns));
	struct rc_buffer *buffer = rc_buffer(2 * count);
	struct sockaddr_storage address = rc_fresh_address();
	struct rc_id *listener = rc_client() ? NULL : rc_listen(&address, 1);

	rc_meet();
	for (int i = 0; i < count; i++) {
		if (measured && i % MEASURED_STEP == 0)
			rc_ask("measure");
		conns[i] = rc_create_qp(listener ? rc_next_request(listener) : rc_resolve(&address),
					.depth = 4);
		rc_receive(conns[i], i, buffer, i, 1);
		rc_establish(conns[i]);
	}
	if (measured)
		rc_ask("measure");

	rc_fill(buffer->bytes + count, count, rc_client());
	for (int i = 0; i < count; i++)
		rc_post(conns[i], IB_WR_SEND, .id = i, .local = buffer, .offset = count + i,
			.length = 1);
	for (int i = 0; i < count; i++) {
		rc_expect_status(conns[i], conns[i]->send_cq, i, IB_WC_SUCCESS);
		rc_expect_received(conns[i], i, 1);
	}
	rc_expect_pattern(buffer->bytes, count, !rc_client());
}

static void many_connections(void)
{
	connect_many(QUEUES, false);
}

static void thousand_connections(void)
{
	rc_require_operator();
	connect_many(1000, true);
}

#define HOARDERS	3
#define HOARD		256

/* More are valid at once than a device may have fast resources for. Later comers still work. */
static void many_mrs(void)
{
	struct rc_buffer *parked = rc_buffer(SZ_64K);

	for (int i = 0; i < HOARDERS; i++) {
		struct rc_conn *conn = rc_open();
		struct rc_buffer *buffer = rc_client() ? rc_filled(SZ_64K, i) : rc_buffer(SZ_64K);
		struct rc_remote remote;

		for (int held = 0; held < HOARD && !rc_client(); held++) {
			struct ib_mr *mr = rc_new_mr(rc_pd(), SZ_64K / PAGE_SIZE);

			rc_map(mr, parked, 0, parked->size);
			rc_post(conn, IB_WR_REG_MR, .mr = mr, .access = IB_ACCESS_REMOTE_READ,
				.unsignalled = held % 32 < 31);
			if (held % 32 == 31)
				rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
		}
		remote = rc_offer(conn, buffer, RC_ALL_ACCESS);
		if (rc_client())
			rc_do(conn, IB_WR_RDMA_WRITE, .local = buffer, .length = buffer->size,
			      .remote = remote);
		rc_prove_alive(conn);
		rc_expect_pattern(buffer->bytes, buffer->size, i);
	}
}

#define CHUNK_SIZE	SZ_2M
#define CHUNKS		(SZ_1G / CHUNK_SIZE)
#define CHUNK_WORDS	(CHUNK_SIZE / sizeof(u64))
#define HUGE_SECONDS	600

/* Each word holds its own number, which is quicker than a pattern. */
static void number_words(struct rc_buffer **chunks, bool check)
{
	for (u64 chunk = 0; chunk < CHUNKS; chunk++) {
		u64 *words = (u64 *)chunks[chunk]->bytes, wrong = 0;

		for (u64 i = 0; i < CHUNK_WORDS && !check; i++)
			words[i] = chunk * CHUNK_WORDS + i;
		for (u64 i = 0; i < CHUNK_WORDS && check; i++)
			wrong |= words[i] ^ (chunk * CHUNK_WORDS + i);
		rc_check(!wrong, "MiB %llu or the next is wrong", chunk * CHUNK_SIZE / SZ_1M);
		cond_resched();
	}
}

static void move_a_gibibyte(enum ib_wr_opcode opcode)
{
	bool source = rc_client() != (opcode == IB_WR_RDMA_READ);
	struct ib_mr *mr = rc_new_mr(rc_pd(), SZ_1G / PAGE_SIZE);
	struct rc_buffer **chunks = rc_alloc(CHUNKS * sizeof(*chunks)), keyed = {};
	struct scatterlist *list = rc_alloc(CHUNKS * sizeof(*list));
	struct rc_conn *conn = rc_open();
	struct rc_remote remote;

	rc_self()->patience = HUGE_SECONDS;
	sg_init_table(list, CHUNKS);
	for (int i = 0; i < CHUNKS; i++) {
		chunks[i] = rc_buffer(CHUNK_SIZE);
		rc_set_entry(&list[i], chunks[i], 0, CHUNK_SIZE);
	}
	if (source)
		number_words(chunks, false);
	rc_equal(ib_map_mr_sg(mr, list, CHUNKS, NULL, PAGE_SIZE), CHUNKS);
	rc_activate(conn, mr, RC_ALL_ACCESS);
	keyed.address = mr->iova;
	keyed.lkey = mr->lkey;
	if (!rc_client() && opcode == IB_WR_SEND)
		rc_receive(conn, 0, &keyed, 0, SZ_1G);
	remote = rc_share(mr);

	if (rc_client())
		rc_do(conn, opcode, .local = &keyed, .length = SZ_1G, .remote = remote);
	else if (opcode == IB_WR_SEND)
		rc_expect_received(conn, 0, SZ_1G);
	rc_prove_alive(conn);
	if (!source)
		number_words(chunks, true);
}

static void gibibyte_send(void)
{
	move_a_gibibyte(IB_WR_SEND);
}

static void gibibyte_write(void)
{
	move_a_gibibyte(IB_WR_RDMA_WRITE);
}

static void gibibyte_read(void)
{
	move_a_gibibyte(IB_WR_RDMA_READ);
}

const struct rc_suite rc_scale_suite = { "scale", (const struct rc_case[]) {
	RC_CASE(many_connections),
	RC_CASE(thousand_connections),
	RC_CASE(many_mrs),
	RC_CASE(gibibyte_send),
	RC_CASE(gibibyte_write),
	RC_CASE(gibibyte_read),
	{}
} };
