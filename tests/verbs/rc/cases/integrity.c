// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * T10 protection information. The server has the integrity MR, and the client a plain buffer
 * with the bytes of the wire. Each case moves its blocks both ways, by every kind of request.
 */

#include <linux/crc-t10dif.h>
#include <linux/t10-pi.h>
#include <net/checksum.h>

#include "suites.h"

#define TUPLE		sizeof(struct t10_pi_tuple)
#define DATA_SIZE	SZ_64K
#define APP_TAG		0x1234
/* The count wraps within the transfer. */
#define FIRST_REF_TAG	0xfffffff8
#define BAD_BLOCK	11
#define CHECK_ALL	(IB_SIG_CHECK_GUARD | IB_SIG_CHECK_APPTAG | IB_SIG_CHECK_REFTAG)

enum guard { NONE, CRC, IP };

struct format {
	enum guard memory, wire;
	u32 interval;
	bool type3;		/* the reference tag does not count; types 1 and 2 are alike */
	u8 unchecked;		/* bits to clear in check_mask */
	u16 app_tag_ignored;
	bool app_escape, ref_escape;
	/* Done to BAD_BLOCK's tuple at the source. */
	u16 flip_guard, flip_app;
	u32 flip_ref;
	bool app_ones, ref_ones;
	bool detected;
	enum ib_sig_err_type error;
};

struct trial {
	const struct format *format;
	u32 interval, blocks;
	u8 *data;
	struct rc_conn *conn;
	struct rc_buffer *buffer, *tuples;
	struct ib_mr *mr;
	size_t wire_size;
};

static struct t10_pi_tuple tuple_of(const struct trial *trial, enum guard guard, u32 block,
				    bool damaged)
{
	const struct format *format = trial->format;
	const u8 *data = trial->data + block * trial->interval;
	struct t10_pi_tuple tuple = {
		.guard_tag = guard == CRC ? cpu_to_be16(crc_t10dif(data, trial->interval)) :
					    (__force __be16)ip_compute_csum(data, trial->interval),
		.app_tag = cpu_to_be16(APP_TAG),
		.ref_tag = cpu_to_be32(FIRST_REF_TAG + (format->type3 ? 0 : block)),
	};

	if (damaged && block == BAD_BLOCK) {
		tuple.guard_tag ^= cpu_to_be16(format->flip_guard);
		tuple.app_tag ^= cpu_to_be16(format->flip_app);
		tuple.ref_tag ^= cpu_to_be32(format->flip_ref);
		if (format->app_ones)
			tuple.app_tag = T10_PI_APP_ESCAPE;
		if (format->ref_ones)
			tuple.ref_tag = T10_PI_REF_ESCAPE;
	}
	return tuple;
}

/* Writes the blocks as this end holds them, or checks that they have arrived so. */
static void lay_out(struct trial *trial, bool source)
{
	const struct format *format = trial->format;
	enum guard guard = rc_client() ? format->wire : format->memory;
	size_t stride = trial->interval + (rc_client() && guard ? TUPLE : 0);
	bool passed = format->memory && format->wire;

	for (u32 block = 0; block < trial->blocks; block++) {
		struct t10_pi_tuple tuple = tuple_of(trial, guard, block, source || passed);
		u8 *bytes = trial->buffer->bytes + block * stride;
		u8 *place = rc_client() ? bytes + trial->interval :
					  trial->tuples->bytes + block * TUPLE;
		u8 *data = trial->data + block * trial->interval;

		if (source) {
			memcpy(bytes, data, trial->interval);
			if (guard)
				memcpy(place, &tuple, TUPLE);
		} else if (!format->detected) {
			rc_expect_bytes(bytes, data, trial->interval);
			if (guard)
				rc_expect_bytes(place, (u8 *)&tuple, TUPLE);
		}
	}
	rc_expect_poison(trial->buffer->bytes + trial->blocks * stride,
			 trial->buffer->size - trial->blocks * stride);
}

static struct ib_sig_domain domain_of(const struct trial *trial, enum guard guard)
{
	const struct format *format = trial->format;

	if (!guard)
		return (struct ib_sig_domain) { IB_SIG_TYPE_NONE };
	return (struct ib_sig_domain) { IB_SIG_TYPE_T10_DIF, .sig.dif = {
		.bg_type = guard == CRC ? IB_T10DIF_CRC : IB_T10DIF_CSUM,
		.pi_interval = trial->interval,
		.app_tag = APP_TAG,
		.ref_tag = FIRST_REF_TAG,
		.ref_remap = !format->type3,
		.app_escape = format->app_escape,
		.ref_escape = format->ref_escape,
		.apptag_check_mask = ~format->app_tag_ignored,
	} };
}

static void register_blocks(struct trial *trial)
{
	const struct format *format = trial->format;
	struct scatterlist data, tuples;
	struct ib_mr *mr = trial->mr;

	sg_init_table(&data, 1);
	sg_init_table(&tuples, 1);
	rc_set_entry(&data, trial->buffer, 0, DATA_SIZE);
	rc_set_entry(&tuples, trial->tuples, 0, trial->blocks * TUPLE);
	mr->sig_attrs->mem = domain_of(trial, format->memory);
	mr->sig_attrs->wire = domain_of(trial, format->wire);
	mr->sig_attrs->check_mask = CHECK_ALL & ~format->unchecked;
	rc_ok(ib_map_mr_sg_pi(mr, &data, 1, NULL, format->memory ? &tuples : NULL,
			      !!format->memory, NULL, PAGE_SIZE));
	rc_equal(mr->length, DATA_SIZE + (format->memory ? trial->blocks * TUPLE : 0));
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	rc_do(trial->conn, IB_WR_REG_MR_INTEGRITY, .mr = mr, .access = RC_ALL_ACCESS);
}

static u32 field_of(struct t10_pi_tuple tuple, enum ib_sig_err_type error)
{
	if (error == IB_SIG_BAD_REFTAG)
		return be32_to_cpu(tuple.ref_tag);
	return be16_to_cpu(error == IB_SIG_BAD_GUARD ? tuple.guard_tag : tuple.app_tag);
}

static void check_status(struct trial *trial, enum guard source)
{
	enum ib_sig_err_type error = trial->format->error;
	bool detected = source && trial->format->detected;
	struct ib_mr_status status;

	rc_ok(ib_check_mr_status(trial->mr, IB_MR_CHECK_SIG_STATUS, &status));
	rc_equal(status.fail_status, detected ? IB_MR_CHECK_SIG_STATUS : 0);
	if (!detected)
		return;
	rc_equal(status.sig_err.err_type, error);
	rc_equal(status.sig_err.sig_err_offset, BAD_BLOCK * (trial->interval + TUPLE));
	rc_equal(status.sig_err.expected,
		 field_of(tuple_of(trial, source, BAD_BLOCK, false), error));
	rc_equal(status.sig_err.actual, field_of(tuple_of(trial, source, BAD_BLOCK, true), error));
	rc_ok(ib_check_mr_status(trial->mr, IB_MR_CHECK_SIG_STATUS, &status));
	rc_equal(status.fail_status, 0);
}

/* RDMA goes in two requests, which meet inside a tuple if the wire has them. */
static void move_blocks(struct trial *trial, enum ib_wr_opcode opcode, bool to_server)
{
	bool source = rc_client() == to_server;
	bool posts = source == (opcode != IB_WR_RDMA_READ);
	size_t cut = opcode == IB_WR_SEND ? 0 : trial->interval + 3;
	struct rc_conn *conn = trial->conn;
	struct rc_buffer keyed = *trial->buffer;
	struct rc_remote remote;

	rc_poison(trial->buffer);
	rc_poison(trial->tuples);
	if (source)
		lay_out(trial, true);
	if (!rc_client()) {
		register_blocks(trial);
		keyed.address = trial->mr->iova;
		keyed.lkey = trial->mr->lkey;
	}
	if (!posts && opcode == IB_WR_SEND)
		rc_receive(conn, 0, &keyed, 0, trial->wire_size);
	remote = rc_share(rc_client() ? trial->buffer->mr : trial->mr);

	if (posts && cut)
		rc_post(conn, opcode, .local = &keyed, .length = cut, .remote = remote,
			.unsignalled = true);
	if (posts)
		rc_do(conn, opcode, .local = &keyed, .offset = cut, .remote = remote,
		      .length = trial->wire_size - cut, .remote_offset = cut);
	else if (opcode == IB_WR_SEND)
		rc_expect_received(conn, 0, trial->wire_size);
	rc_prove_alive(conn);

	if (!rc_client()) {
		rc_do(conn, IB_WR_LOCAL_INV, .invalidate = trial->mr->rkey);
		check_status(trial, to_server ? trial->format->wire : trial->format->memory);
	}
	if (!source)
		lay_out(trial, false);
}

static void run_format(void)
{
	static const enum ib_wr_opcode opcodes[] = { IB_WR_RDMA_WRITE, IB_WR_RDMA_READ,
						     IB_WR_SEND };
	const struct format *format = rc_self()->parameter;
	struct trial trial = { format, format->interval ?: 512 };

	rc_require(rc_device()->kernel_cap_flags & IBK_INTEGRITY_HANDOVER,
		   "no protection information");
	rc_require((format->memory != IP && format->wire != IP) ||
		   rc_device()->sig_guard_cap & IB_GUARD_T10DIF_CSUM, "no IP guard");
	trial.blocks = DATA_SIZE / trial.interval;
	trial.wire_size = DATA_SIZE + (format->wire ? trial.blocks * TUPLE : 0);
	trial.data = rc_alloc(DATA_SIZE);
	trial.buffer = rc_buffer(DATA_SIZE + SZ_4K);
	trial.tuples = rc_buffer(SZ_4K);
	trial.conn = rc_open(.create_flags = IB_QP_CREATE_INTEGRITY_EN);
	if (rc_client())
		rc_register(trial.conn, trial.buffer, RC_ALL_ACCESS);
	else
		trial.mr = rc_keep_mr(ib_alloc_mr_integrity(rc_pd(), DATA_SIZE / PAGE_SIZE, 1));

	for (int i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		rc_fill(trial.data, DATA_SIZE, i);
		move_blocks(&trial, opcodes[i / 2], i % 2);
	}
}

#define FORMAT(name, ...) { name, .parameter = &(const struct format) { __VA_ARGS__ } }
#define FINDS(type) .detected = true, .error = IB_SIG_BAD_##type

const struct rc_suite rc_integrity_suite = { "integrity", (const struct rc_case[]) {
	FORMAT("wire_only", NONE, CRC),
	FORMAT("wire_only_4096", NONE, CRC, 4096),
	FORMAT("wire_only_ip", NONE, IP),
	FORMAT("wire_only_type3", NONE, CRC, .type3 = true),
	FORMAT("memory_only", CRC, NONE),
	FORMAT("memory_only_ip_4096", IP, NONE, 4096),
	FORMAT("pass", CRC, CRC),
	FORMAT("pass_type3_4096", CRC, CRC, 4096, .type3 = true),
	FORMAT("pass_ip_to_crc", IP, CRC),
	FORMAT("bad_guard", CRC, CRC, .flip_guard = 1, FINDS(GUARD)),
	FORMAT("bad_guard_4096", NONE, CRC, 4096, .flip_guard = 0x8000, FINDS(GUARD)),
	FORMAT("bad_ip_guard", IP, NONE, .flip_guard = 0x100, FINDS(GUARD)),
	FORMAT("bad_app_tag", CRC, CRC, .flip_app = 0x100, FINDS(APPTAG)),
	FORMAT("bad_ref_tag", CRC, CRC, .flip_ref = BIT(31), FINDS(REFTAG)),
	FORMAT("unchecked_guard", NONE, CRC, .flip_guard = 1, .unchecked = IB_SIG_CHECK_GUARD),
	FORMAT("unchecked_ref_tag", CRC, CRC, .type3 = true, .flip_ref = 1,
	       .unchecked = IB_SIG_CHECK_REFTAG),
	FORMAT("masked_app_tag", CRC, CRC, .flip_app = 0x0f, .app_tag_ignored = 0x0f),
	FORMAT("app_escape", CRC, CRC, .app_escape = true, .app_ones = true, .flip_guard = 1),
	FORMAT("both_escapes", CRC, CRC, .type3 = true, .app_escape = true, .ref_escape = true,
	       .app_ones = true, .ref_ones = true, .flip_guard = 1),
	FORMAT("half_an_escape", CRC, CRC, .type3 = true, .app_escape = true, .ref_escape = true,
	       .app_ones = true, .flip_guard = 1, .unchecked = IB_SIG_CHECK_APPTAG, FINDS(GUARD)),
	FORMAT("escape_not_asked_for", CRC, CRC, .app_ones = true, FINDS(APPTAG)),
	{}
}, run_format };
