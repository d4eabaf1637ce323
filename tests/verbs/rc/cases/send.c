// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* SEND and its variants. */

#include "suites.h"

static void send_every_size(enum ib_wr_opcode opcode)
{
	static const size_t sizes[] = RC_SIZES(SZ_1M);
	struct rc_buffer *buffer = rc_buffer(SZ_1M + 2 * RC_MARGIN);
	struct rc_conn *conn = rc_open();

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct rc_op op = { opcode, .local = sizes[i] ? buffer : NULL, .offset = 3,
				    .length = sizes[i], .immediate = 0x80c0ffe0 + i };

		if (rc_client()) {
			rc_fill(buffer->bytes + op.offset, op.length, i);
			rc_meet();
			rc_do_op(conn, &op);
		} else {
			rc_poison(buffer);
			rc_receive(conn, i, buffer, RC_MARGIN, SZ_1M);
			rc_meet();
			rc_expect_arrival(conn, i, &op);
			rc_expect_only(buffer, RC_MARGIN, op.length, i);
		}
	}
}

static void sizes(void)
{
	send_every_size(IB_WR_SEND);
}

static void immediate(void)
{
	rc_require_immediates();
	send_every_size(IB_WR_SEND_WITH_IMM);
}

/* Where a packet ends is the device's secret, so this tries every length near a jumbo frame. */
static void packet_boundary(void)
{
	const size_t first = 8700, last = 9020, batch = 32;
	struct rc_buffer *buffer = rc_client() ? rc_filled(last, 1) : rc_buffer(batch * last);
	struct rc_conn *conn = rc_open();

	for (size_t base = first; base < last; base += batch) {
		for (int i = 0; i < batch && !rc_client(); i++) {
			memset(buffer->bytes + i * last, RC_POISON, last);
			rc_receive(conn, i, buffer, i * last, base + i);
		}
		rc_meet();
		for (int i = 0; i < batch && rc_client(); i++)
			rc_post(conn, IB_WR_SEND, .local = buffer, .length = base + i,
				.unsignalled = i < batch - 1);
		if (rc_client())
			rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
		for (int i = 0; i < batch && !rc_client(); i++) {
			rc_expect_received(conn, i, base + i);
			rc_expect_pattern(buffer->bytes + i * last, base + i, 1);
			rc_expect_poison(buffer->bytes + i * last + base + i, last - base - i);
		}
	}
}

/* A large message ahead of each keeps it in the queue while its buffer is reused. */
static void inline_data_is_copied_at_post(void)
{
	struct rc_conn *conn = rc_open(.inline_bytes = 64);
	struct rc_buffer *large = rc_buffer(SZ_128K), *small = rc_buffer(SZ_4K);
	size_t lengths[] = { 1, 63, min_t(size_t, conn->cap.max_inline_data, SZ_4K) };

	rc_check(conn->cap.max_inline_data >= 64, "the QP has less than was asked for");
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		if (rc_client()) {
			rc_meet();
			rc_fill(small->bytes, lengths[i], i);
			rc_post(conn, IB_WR_SEND, .local = large, .length = large->size,
				.unsignalled = true);
			rc_post(conn, IB_WR_SEND, .id = i, .local = small, .length = lengths[i],
				.flags = IB_SEND_INLINE);
			rc_poison(small);
			rc_expect_status(conn, conn->send_cq, i, IB_WC_SUCCESS);
		} else {
			rc_poison(small);
			rc_receive(conn, 0, large, 0, large->size);
			rc_receive(conn, 1, small, 0, small->size);
			rc_meet();
			rc_expect_received(conn, 0, large->size);
			rc_expect_received(conn, 1, lengths[i]);
			rc_expect_only(small, 0, lengths[i], i);
		}
	}
}

/* Each end cuts the message differently, and lays its pieces out backwards. */
static void most_sges(void)
{
	struct rc_conn *conn = rc_open(.sges = U8_MAX);
	u32 count = rc_client() ? conn->cap.max_send_sge : conn->cap.max_recv_sge;
	const size_t total = SZ_128K + 1, piece = total / count - (rc_client() ? 1 : 3);
	struct rc_buffer *buffer = rc_buffer(total + count * RC_MARGIN);
	struct ib_sge *sges = rc_alloc(count * sizeof(*sges));
	u8 *message = rc_alloc(total), *image = rc_alloc(buffer->size);
	size_t offset = buffer->size;

	rc_equal(count, min(U8_MAX, rc_client() ? rc_device()->max_send_sge :
						  rc_device()->max_recv_sge));
	rc_fill(message, total, 1);
	memset(image, RC_POISON, buffer->size);
	for (int i = 0; i < count; i++) {
		size_t length = i < count - 1 ? piece : total - i * piece;

		offset -= length + RC_MARGIN;
		sges[i] = rc_sge(buffer, offset, length);
		memcpy(image + offset, message + i * piece, length);
	}

	if (rc_client()) {
		struct rc_request request;

		memcpy(buffer->bytes, image, buffer->size);
		rc_build(&request, IB_WR_SEND);
		request.wr.sg_list = sges;
		request.wr.num_sge = count;
		rc_meet();
		rc_post_chain(conn, &request, 1);
		rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
	} else {
		struct ib_recv_wr wr = { .sg_list = sges, .num_sge = count };

		rc_ok(ib_post_recv(conn->qp, &wr, NULL));
		rc_meet();
		rc_expect_received(conn, 0, total);
		rc_expect_bytes(buffer->bytes, image, buffer->size);
	}
}

/* The queue is filled again and again, so unsignalled requests must give their places back. */
static void unsignalled(void)
{
	struct rc_buffer *buffer = rc_buffer(RC_DEPTH * SZ_16K);
	struct rc_conn *conn = rc_open();

	for (int round = 0; round < 5; round++) {
		for (int i = 0; i < RC_DEPTH && !rc_client(); i++)
			rc_receive(conn, i, buffer, i * SZ_16K, SZ_16K);
		rc_meet();
		for (int i = 0; i < RC_DEPTH; i++) {
			size_t length = i % 16 ? 4 + i : SZ_16K;
			u8 *bytes = buffer->bytes + i * SZ_16K;

			if (rc_client()) {
				rc_fill(bytes, length, round * RC_DEPTH + i);
				rc_post(conn, IB_WR_SEND, .id = i, .local = buffer,
					.offset = i * SZ_16K, .length = length,
					.unsignalled = i < RC_DEPTH - 1);
			} else {
				rc_expect_received(conn, i, length);
				rc_expect_pattern(bytes, length, round * RC_DEPTH + i);
			}
		}
		if (rc_client())
			rc_expect_status(conn, conn->send_cq, RC_DEPTH - 1, IB_WC_SUCCESS);
		rc_expect_empty(conn->send_cq);
	}
}

static void signal_all(void)
{
	struct rc_conn *conn = rc_open(.signal_all = true);

	if (!rc_client())
		rc_receive(conn, 1, NULL, 0, 0);
	rc_meet();
	if (rc_client())
		rc_do(conn, IB_WR_SEND, .id = 2, .unsignalled = true);
	else
		rc_expect_received(conn, 1, 0);
}

static void late_receive_stalls_no_neighbour(void)
{
	struct rc_conn *stalled = rc_open(), *neighbour = rc_open();
	struct rc_buffer *buffer = rc_client() ? rc_filled(SZ_16K, 1) : rc_buffer(SZ_16K);

	for (int i = 0; i < RC_DEPTH && rc_client(); i++)
		rc_post(stalled, IB_WR_SEND, .id = i, .local = buffer, .length = SZ_16K - i);
	for (int i = 0; i < 4; i++)
		rc_prove_alive(neighbour);
	for (int i = 0; i < RC_DEPTH && !rc_client(); i++)
		rc_receive(stalled, i, buffer, 0, SZ_16K);
	for (int i = 0; i < RC_DEPTH; i++) {
		if (rc_client())
			rc_expect_status(stalled, stalled->send_cq, i, IB_WC_SUCCESS);
		else
			rc_expect_received(stalled, i, SZ_16K - i);
	}
	rc_expect_pattern(buffer->bytes, SZ_16K, 1);
}

const struct rc_suite rc_send_suite = { "send", (const struct rc_case[]) {
	RC_CASE(sizes),
	RC_CASE(immediate),
	RC_CASE(packet_boundary),
	RC_CASE(inline_data_is_copied_at_post),
	RC_CASE(most_sges),
	RC_CASE(unsignalled),
	RC_CASE(signal_all),
	RC_CASE(late_receive_stalls_no_neighbour),
	{}
} };
