// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registering and invalidating memory, as consumers do. */

#include "suites.h"

#define REUSES		300
#define IO_SIZE		SZ_32K

struct advert {
	__be64 address;
	__be32 key;
};

/* As iSER: the next pages are mapped while the MR may be valid, and nothing is waited for. */
static void advertise(struct rc_conn *conn, struct ib_mr *mr, struct rc_buffer *buffer,
		      size_t offset, struct rc_buffer *note, bool still_valid)
{
	struct advert *advert = (void *)note->bytes;
	struct rc_request chain[3];

	rc_build(&chain[0], IB_WR_LOCAL_INV, .invalidate = mr->rkey, .unsignalled = true);
	rc_map(mr, buffer, offset, IO_SIZE);
	*advert = (struct advert) { cpu_to_be64(mr->iova), cpu_to_be32(mr->rkey) };
	rc_build(&chain[1], IB_WR_REG_MR, .mr = mr, .access = RC_ALL_ACCESS, .unsignalled = true);
	rc_build(&chain[2], IB_WR_SEND, .local = note, .length = note->size);
	rc_post_chain(conn, chain + !still_valid, ARRAY_SIZE(chain) - !still_valid);
}

static enum ib_wr_opcode reply_opcode(int use)
{
	return use % 3 ? IB_WR_SEND_WITH_INV : IB_WR_SEND;
}

static void reuse_as_owner(struct rc_conn *conn, struct rc_buffer *buffer, struct rc_buffer *note)
{
	struct ib_mr *mr = rc_new_mr(rc_pd(), IO_SIZE / PAGE_SIZE + 1);

	for (int use = 0; use < REUSES; use++) {
		struct rc_op reply = { reply_opcode(use) };
		size_t offset = use % 7 * 1000;

		rc_poison(buffer);
		rc_receive(conn, use, NULL, 0, 0);
		advertise(conn, mr, buffer, offset, note,
			  use && reply_opcode(use - 1) == IB_WR_SEND);
		reply.invalidate = mr->rkey;
		rc_expect_arrival(conn, use, &reply);
		rc_expect_only(buffer, offset, IO_SIZE, use);
		rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
	}
}

static void reuse_as_peer(struct rc_conn *conn, struct rc_buffer *buffer, struct rc_buffer *note)
{
	const struct advert *advert = (void *)note->bytes;

	for (int use = 0; use < REUSES; use++) {
		struct rc_remote remote;

		rc_expect_received(conn, 0, note->size);
		rc_fill(buffer->bytes, IO_SIZE, use);
		remote.address = be64_to_cpu(advert->address);
		remote.key = be32_to_cpu(advert->key);
		rc_receive(conn, 0, note, 0, note->size);
		rc_post(conn, IB_WR_RDMA_WRITE, .local = buffer, .length = IO_SIZE,
			.remote = remote, .unsignalled = true);
		rc_do(conn, reply_opcode(use), .invalidate = remote.key);
	}
}

/* More uses than there are tags, each with other pages, and ended from either side. */
static void one_mr_many_times(void)
{
	struct rc_buffer *buffer = rc_buffer(IO_SIZE + SZ_8K);
	struct rc_buffer *note = rc_buffer(sizeof(struct advert));
	struct rc_conn *conn = rc_open();

	if (rc_client())
		rc_receive(conn, 0, note, 0, note->size);
	rc_meet();
	if (rc_client())
		reuse_as_peer(conn, buffer, note);
	else
		reuse_as_owner(conn, buffer, note);
}

static void invalidate_twice(void)
{
	struct rc_buffer *buffer = rc_buffer(SZ_64K);
	struct rc_conn *conn = rc_open();

	rc_register(conn, buffer, RC_ALL_ACCESS);
	for (int i = 0; i < 2; i++)
		rc_do(conn, IB_WR_LOCAL_INV, .invalidate = buffer->mr->rkey);
	rc_prove_alive(conn);
}

/* iSER and rdma_rw do so after a post has failed. */
static void invalidate_unregistered(void)
{
	struct rc_conn *conn = rc_open();

	rc_do(conn, IB_WR_LOCAL_INV, .invalidate = rc_new_mr(rc_pd(), 1)->rkey);
	rc_prove_alive(conn);
}

/* The owner takes its pages back in the midst of the peer's WRITEs. */
static void withdraw_under_writes(bool deregister)
{
	struct rc_buffer *buffer = rc_buffer(SZ_256K);
	struct rc_conn *conn = rc_open();
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);

	if (rc_client()) {
		unsigned long deadline = rc_deadline();

		memset(buffer->bytes, 0, buffer->size);
		for (int out = 0; out < 4 || !rc_next(conn->send_cq).status; out++) {
			rc_check(time_before(jiffies, deadline), "the key goes on working");
			rc_post(conn, IB_WR_RDMA_WRITE, .local = buffer, .length = buffer->size,
				.remote = remote);
		}
	} else {
		rc_await(!READ_ONCE(buffer->bytes[SZ_128K]));
		if (deregister) {
			rc_release_now(buffer->mr);
		} else {
			/* The WRITE that is refused may fail the QP, and flush this. */
			rc_post(conn, IB_WR_LOCAL_INV, .invalidate = buffer->mr->rkey);
			rc_next(conn->send_cq);
		}
		rc_poison(buffer);
	}
	rc_meet();
	if (!rc_client())
		rc_expect_poison(buffer->bytes, buffer->size);
}

static void invalidate_under_writes(void)
{
	withdraw_under_writes(false);
}

static void deregister_under_writes(void)
{
	withdraw_under_writes(true);
}

#define PIECES		12
#define PIECE_SIZE	SZ_8K
#define HEAD_GAP	1001
#define TAIL_GAP	77
#define LIST_LENGTH	(PIECES * PIECE_SIZE - HEAD_GAP - TAIL_GAP)

/* Slab objects, in pages of 4 KiB whatever the kernel's are. The list is ragged at both ends. */
static struct ib_mr *map_pieces(struct rc_buffer **pieces)
{
	struct ib_mr *mr = rc_new_mr(rc_pd(), PIECES * PIECE_SIZE / SZ_4K);
	struct scatterlist *list = rc_alloc(PIECES * sizeof(*list));

	sg_init_table(list, PIECES);
	for (int i = PIECES - 1; i >= 0; i--) {
		size_t start = i ? 0 : HEAD_GAP, end = PIECE_SIZE - (i < PIECES - 1 ? 0 : TAIL_GAP);

		pieces[i] = rc_buffer(PIECE_SIZE);
		rc_set_entry(&list[i], pieces[i], start, end - start);
	}
	rc_equal(ib_map_mr_sg(mr, list, PIECES, NULL, SZ_4K), PIECES);
	rc_equal(mr->length, LIST_LENGTH);
	return mr;
}

static void expect_pieces(struct rc_buffer **pieces, u32 pattern)
{
	u8 *image = rc_alloc(PIECES * PIECE_SIZE);

	memset(image, RC_POISON, PIECES * PIECE_SIZE);
	rc_fill(image + HEAD_GAP, LIST_LENGTH, pattern);
	for (int i = 0; i < PIECES; i++)
		rc_expect_bytes(pieces[i]->bytes, image + i * PIECE_SIZE, PIECE_SIZE);
}

/* The list is written and read through its rkey, and then sent through its lkey. */
static void use_pieces(u32 iova_top, int access)
{
	struct rc_conn *conn = rc_open();
	struct rc_buffer *pieces[PIECES], *sink = rc_sink(conn, LIST_LENGTH), keyed = {};
	struct ib_mr *mr = rc_client() ? NULL : map_pieces(pieces);
	struct rc_remote remote;

	if (mr) {
		if (iova_top)
			mr->iova = (u64)iova_top << 32 | lower_32_bits(mr->iova);
		rc_activate(conn, mr, RC_ALL_ACCESS | access);
	}
	remote = rc_share(mr);
	rc_prove_alive(conn);
	if (access & IB_ZERO_BASED)
		remote.address = 0;

	if (rc_client()) {
		rc_post(conn, IB_WR_RDMA_WRITE, .local = rc_filled(LIST_LENGTH, 1),
			.length = LIST_LENGTH, .remote = remote, .unsignalled = true);
		rc_do(conn, IB_WR_RDMA_READ, .local = sink, .length = LIST_LENGTH,
		      .remote = remote);
		rc_expect_pattern(sink->bytes, LIST_LENGTH, 1);
		rc_poison(sink);
		rc_receive(conn, 0, sink, 0, LIST_LENGTH);
		rc_meet();
		rc_expect_received(conn, 0, LIST_LENGTH);
		rc_expect_pattern(sink->bytes, LIST_LENGTH, 1);
	} else {
		rc_meet();
		expect_pieces(pieces, 1);
		keyed.address = access & IB_ZERO_BASED ? 0 : mr->iova;
		keyed.lkey = mr->lkey;
		rc_do(conn, IB_WR_SEND, .local = &keyed, .length = LIST_LENGTH);
	}
}

static void scattered_slab_memory(void)
{
	use_pieces(0, 0);
}

/* NFS puts its transaction id there. */
static void rewritten_iova(void)
{
	use_pieces(0xfedcba98, 0);
}

static void zero_based(void)
{
	use_pieces(0, IB_ZERO_BASED);
}

/* The RTRS server maps its buffers so. */
static void pages_larger_than_the_hosts(void)
{
	const size_t page = SZ_64K, length = 2 * page + SZ_32K;
	struct rc_buffer *buffer = rc_buffer(SZ_256K);
	struct rc_conn *conn = rc_open();
	struct ib_mr *mr = NULL;
	struct scatterlist entry;
	struct rc_remote remote;

	if (!rc_client()) {
		mr = rc_new_mr(rc_pd(), 3);
		sg_init_table(&entry, 1);
		rc_set_entry(&entry, buffer, SZ_8K + 1, length);
		rc_equal(ib_map_mr_sg(mr, &entry, 1, NULL, page), 1);
		rc_activate(conn, mr, RC_ALL_ACCESS);
	}
	remote = rc_share(mr);
	rc_prove_alive(conn);
	if (rc_client())
		rc_do(conn, IB_WR_RDMA_WRITE, .local = rc_filled(length, 1), .length = length,
		      .remote = remote);
	rc_prove_alive(conn);
	if (!rc_client())
		rc_expect_only(buffer, SZ_8K + 1, length, 1);
}

/* A key belongs to the PD. It is registered through one QP, and used and ended through either. */
static void one_key_on_two_connections(void)
{
	struct rc_conn *conns[] = { rc_open(), rc_open() };
	struct rc_buffer *buffer = rc_buffer(SZ_64K);

	for (int use = 0; use < 4; use++) {
		struct rc_conn *writer = conns[use % 2], *closer = conns[use / 2];
		struct rc_remote remote = rc_offer(conns[0], buffer, RC_ALL_ACCESS);
		struct rc_op farewell = { IB_WR_SEND_WITH_INV };

		farewell.invalidate = rc_client() ? remote.key : buffer->mr->rkey;
		if (rc_client()) {
			rc_fill(buffer->bytes, buffer->size, use);
			rc_do(writer, IB_WR_RDMA_WRITE, .local = buffer, .length = buffer->size,
			      .remote = remote);
		}
		rc_prove_alive(writer);
		if (!rc_client())
			rc_receive(closer, 0, NULL, 0, 0);
		rc_meet();
		if (rc_client())
			rc_do_op(closer, &farewell);
		else
			rc_expect_arrival(closer, 0, &farewell);
		rc_expect_pattern(buffer->bytes, buffer->size, use);
	}
}

/* What rdma_rw posts when it uses MRs, as on iWARP or with ib_core's force_mr. */
static void register_and_use(enum ib_wr_opcode opcode)
{
	struct rc_buffer *buffer = rc_buffer(SZ_256K), keyed = {};
	bool source = rc_client() == (opcode == IB_WR_RDMA_WRITE);
	struct rc_conn *conn = rc_open();
	struct rc_remote remote = rc_offer(conn, buffer, RC_ALL_ACCESS);
	struct ib_mr *mr = rc_new_mr(rc_pd(), SZ_256K / PAGE_SIZE);
	struct rc_request chain[3];

	for (int use = 0; use < 3; use++) {
		bool valid = use && opcode != IB_WR_RDMA_READ_WITH_INV;

		if (source)
			rc_fill(buffer->bytes, buffer->size, use);
		rc_meet();
		if (rc_client()) {
			rc_build(&chain[0], IB_WR_LOCAL_INV, .invalidate = mr->rkey,
				 .unsignalled = true);
			rc_map(mr, buffer, 0, buffer->size);
			keyed.address = mr->iova;
			keyed.lkey = mr->lkey;
			rc_build(&chain[1], IB_WR_REG_MR, .mr = mr, .unsignalled = true,
				 .access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
			rc_build(&chain[2], opcode, .local = &keyed, .length = buffer->size,
				 .remote = remote);
			rc_post_chain(conn, chain + !valid, ARRAY_SIZE(chain) - !valid);
			rc_expect_status(conn, conn->send_cq, 0, IB_WC_SUCCESS);
		}
		rc_prove_alive(conn);
		rc_expect_pattern(buffer->bytes, buffer->size, use);
	}
}

static void register_and_write(void)
{
	register_and_use(IB_WR_RDMA_WRITE);
}

static void register_and_read(void)
{
	register_and_use(IB_WR_RDMA_READ);
}

static void read_with_invalidate(void)
{
	rc_require(rdma_cap_read_inv(rc_self()->device, 1), "only iWARP has it");
	register_and_use(IB_WR_RDMA_READ_WITH_INV);
}

const struct rc_suite rc_keys_suite = { "keys", (const struct rc_case[]) {
	RC_CASE(one_mr_many_times),
	RC_CASE(invalidate_twice),
	RC_CASE(invalidate_unregistered),
	RC_CASE(invalidate_under_writes),
	RC_CASE(deregister_under_writes),
	RC_CASE(scattered_slab_memory),
	RC_CASE(rewritten_iova),
	RC_CASE(zero_based),
	RC_CASE(pages_larger_than_the_hosts),
	RC_CASE(one_key_on_two_connections),
	RC_CASE(register_and_write),
	RC_CASE(register_and_read),
	RC_CASE(read_with_invalidate),
	{}
} };
