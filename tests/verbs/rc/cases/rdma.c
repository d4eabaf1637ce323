// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* READ and WRITE, and their order among other requests. */

#include "suites.h"

/* Every device has MRs of this size. */
#define REGION_SIZE	SZ_1M

static const size_t sizes[] = RC_SIZES(REGION_SIZE - 2 * RC_MARGIN);

/* Data must be in place when the immediate, or a SEND behind the WRITE, is received. */
static void write_every_size(bool immediate)
{
	struct rc_buffer *buffer = rc_buffer(REGION_SIZE);
	struct rc_conn *conn = rc_open();
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct rc_op op = { immediate ? IB_WR_RDMA_WRITE_WITH_IMM : IB_WR_RDMA_WRITE,
				    .local = sizes[i] ? buffer : NULL, .offset = 3,
				    .length = sizes[i], .remote = remote,
				    .remote_offset = RC_MARGIN, .immediate = 0xfeed0000 + i };
		struct rc_op notice = { IB_WR_SEND, .id = 1 };

		if (rc_client()) {
			rc_fill(buffer->bytes + op.offset, op.length, i);
			rc_meet();
			rc_post_op(conn, &op);
			if (!immediate)
				rc_post_op(conn, &notice);
			rc_expect_done(conn, &op);
			if (!immediate)
				rc_expect_done(conn, &notice);
		} else {
			rc_poison(buffer);
			/* A WRITE leaves the buffer of the receive that it takes alone. */
			rc_receive(conn, i, buffer, 0, RC_MARGIN);
			rc_meet();
			rc_expect_arrival(conn, i, immediate ? &op : &notice);
			rc_expect_only(buffer, RC_MARGIN, op.length, i);
		}
	}
}

static void write_sizes(void)
{
	write_every_size(false);
}

static void write_immediate(void)
{
	rc_require_immediates();
	write_every_size(true);
}

static void read_sizes(void)
{
	struct rc_conn *conn = rc_open();
	struct rc_buffer *buffer = rc_client() ? rc_sink(conn, REGION_SIZE) :
						 rc_buffer(REGION_SIZE);
	struct rc_remote remote;

	if (!rc_client())
		rc_fill(buffer->bytes + 3, REGION_SIZE - 3, 1);
	remote = rc_offer(conn, buffer, IB_ACCESS_REMOTE_READ);
	for (int i = 0; i < ARRAY_SIZE(sizes) && rc_client(); i++) {
		rc_poison(buffer);
		rc_do(conn, IB_WR_RDMA_READ, .local = buffer, .offset = RC_MARGIN,
		      .length = sizes[i], .remote = remote, .remote_offset = 3);
		rc_expect_only(buffer, RC_MARGIN, sizes[i], 1);
	}
}

static void zero_length_needs_no_key(void)
{
	struct rc_conn *conn = rc_open();

	if (rc_client()) {
		rc_do(conn, IB_WR_RDMA_WRITE);
		rc_do(conn, IB_WR_RDMA_READ);
	}
	rc_prove_alive(conn);
}

static void write_gathers_most_sges(void)
{
	struct rc_conn *conn = rc_open(.sges = U8_MAX);
	const size_t count = conn->cap.max_send_sge, piece = SZ_4K + 1, total = count * piece;
	struct rc_buffer *buffer = rc_buffer(count * (piece + RC_MARGIN));
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);
	struct ib_sge *sges = rc_alloc(count * sizeof(*sges));
	u8 *message = rc_alloc(total);
	struct rc_request request;

	rc_check(rc_exchange(count) == count, "the ends differ in their limits");
	if (rc_client()) {
		rc_fill(message, total, 1);
		for (int i = 0; i < count; i++) {
			size_t offset = (count - 1 - i) * (piece + RC_MARGIN);

			memcpy(buffer->bytes + offset, message + i * piece, piece);
			sges[i] = rc_sge(buffer, offset, piece);
		}
		rc_build(&request, IB_WR_RDMA_WRITE, .remote = remote, .unsignalled = true);
		request.wr.sg_list = sges;
		request.wr.num_sge = count;
		rc_post_chain(conn, &request, 1);
	}
	rc_prove_alive(conn);
	if (!rc_client())
		rc_expect_only(buffer, 0, total, 1);
}

static void write_inline(void)
{
	struct rc_conn *conn = rc_open(.inline_bytes = 64);
	struct rc_buffer *buffer = rc_client() ? rc_filled(SZ_4K, 1) : rc_buffer(SZ_4K);
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);

	if (rc_client()) {
		rc_post(conn, IB_WR_RDMA_WRITE, .local = buffer, .length = 64, .remote = remote,
			.flags = IB_SEND_INLINE, .unsignalled = true);
		rc_poison(buffer);
	}
	rc_prove_alive(conn);
	if (!rc_client())
		rc_expect_only(buffer, 0, 64, 1);
}

static void read_sees_earlier_write(void)
{
	struct rc_conn *conn = rc_open();
	struct rc_buffer *buffer = rc_buffer(SZ_256K), *sink = rc_sink(conn, SZ_256K);
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);

	for (int i = 0; i < 8 && rc_client(); i++) {
		size_t written = SZ_256K >> i % 2 * 8, read = SZ_256K >> i / 2 % 2 * 8;

		rc_fill(buffer->bytes, written, i);
		rc_post(conn, IB_WR_RDMA_WRITE, .local = buffer, .length = written,
			.remote = remote, .unsignalled = true);
		rc_do(conn, IB_WR_RDMA_READ, .local = sink, .length = read, .remote = remote);
		rc_expect_bytes(sink->bytes, buffer->bytes, read);
	}
}

/* The fenced WRITE forwards what the READ brings, and so must wait for it. */
static void fence(void)
{
	struct rc_conn *conn = rc_open();
	struct rc_buffer *buffer = rc_client() ? rc_sink(conn, SZ_256K) : rc_buffer(SZ_512K);
	struct rc_request chain[2];
	struct rc_remote remote;

	if (!rc_client())
		rc_fill(buffer->bytes, SZ_256K, 1);
	remote = rc_offer(conn, buffer, RC_ALL_ACCESS);
	if (rc_client()) {
		rc_build(&chain[0], IB_WR_RDMA_READ, .local = buffer, .length = SZ_256K,
			 .remote = remote, .unsignalled = true);
		rc_build(&chain[1], IB_WR_RDMA_WRITE, .local = buffer, .length = SZ_256K,
			 .remote = remote, .remote_offset = SZ_256K, .flags = IB_SEND_FENCE);
		rc_post_chain(conn, chain, ARRAY_SIZE(chain));
		rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
	}
	rc_prove_alive(conn);
	if (!rc_client())
		rc_expect_pattern(buffer->bytes + SZ_256K, SZ_256K, 1);
}

static void reads_beyond_the_depth_wait(void)
{
	struct rc_conn *conn = rc_open(.initiator_depth = 1, .responder_resources = 1);
	struct rc_buffer *buffer = rc_client() ? rc_sink(conn, SZ_256K) : rc_filled(SZ_256K, 1);
	struct rc_remote remote = rc_offer(conn, buffer, IB_ACCESS_REMOTE_READ);
	const size_t piece = SZ_256K / RC_DEPTH;

	if (!rc_client())
		return;
	for (int i = 0; i < RC_DEPTH; i++)
		rc_post(conn, IB_WR_RDMA_READ, .id = i, .local = buffer, .offset = i * piece,
			.length = piece, .remote = remote, .remote_offset = i * piece);
	for (int i = 0; i < RC_DEPTH; i++)
		rc_expect_status(conn, conn->send_cq, i, IB_WC_SUCCESS);
	rc_expect_pattern(buffer->bytes, SZ_256K, 1);
}

/* The client would have 8 READs out and can serve 3; the server grants 2 and wants 3. */
static void read_depth_is_negotiated(void)
{
	struct rc_conn *conn = rc_open(.initiator_depth = rc_client() ? 8 : 3,
				       .responder_resources = rc_client() ? 3 : 2);
	struct ib_qp_attr attr = rc_query(conn);

	if (rc_client())
		rc_equal(attr.max_rd_atomic, 2);
	/* A device may round up what it serves. */
	rc_check(attr.max_dest_rd_atomic >= rc_exchange(attr.max_rd_atomic),
		 "the peer may have more READs out than the %u served", attr.max_dest_rd_atomic);
}

const struct rc_suite rc_rdma_suite = { "rdma", (const struct rc_case[]) {
	RC_CASE(write_sizes),
	RC_CASE(write_immediate),
	RC_CASE(read_sizes),
	RC_CASE(zero_length_needs_no_key),
	RC_CASE(write_gathers_most_sges),
	RC_CASE(write_inline),
	RC_CASE(read_sees_earlier_write),
	RC_CASE(fence),
	RC_CASE(reads_beyond_the_depth_wait),
	RC_CASE(read_depth_is_negotiated),
	{}
} };
