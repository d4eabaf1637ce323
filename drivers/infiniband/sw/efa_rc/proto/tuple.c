// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copying through an integrity MR: checking the tuple that comes with a block,
 * and making the one that goes on with it. A fault is noted, and stops nothing.
 */

#include <linux/bitops.h>
#include <linux/crc-t10dif.h>
#include <net/checksum.h>

#include "integrity.h"

/* A block on its way from one domain to the other. */
struct efa_rc_passage {
	struct efa_rc_region *region;
	u32 block;
	const struct ib_sig_domain *from;
	const struct ib_sig_domain *to;
};

/* Copy between @buf and a block's tuple in memory, which may lie in several pieces. */
static void efa_rc_copy_tuple(struct efa_rc_pi *pi, u32 block, void *buf, bool store)
{
	const struct efa_rc_pi_piece *pieces = pi->live.pieces;
	u32 offset = block * sizeof(struct t10_pi_tuple);
	u32 end = offset + sizeof(struct t10_pi_tuple);
	u32 low = 0, high = pi->live.count - 1;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (pieces[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}

	for (; offset < end; low++) {
		void *mem = pieces[low].mem + offset - (low ? pieces[low - 1].end : 0);
		u32 part = min(end, pieces[low].end) - offset;

		memcpy(store ? mem : buf, store ? buf : mem, part);
		buf += part;
		offset += part;
	}
}

static __be16 efa_rc_guard(const struct efa_rc_passage *passage,
			   const struct ib_t10_dif_domain *dif)
{
	u32 offset = passage->block * dif->pi_interval;
	__wsum sum = (__force __wsum)(__force u32)cpu_to_be16(dif->bg);
	u16 crc = dif->bg;
	u32 done, part;

	for (done = 0; done < dif->pi_interval; done += part) {
		void *mem;

		part = dif->pi_interval - done;
		mem = efa_rc_region_extent(passage->region, offset + done, &part);
		if (dif->bg_type == IB_T10DIF_CRC)
			crc = crc_t10dif_update(crc, mem, part);
		else
			sum = csum_block_add(sum, csum_partial(mem, part, 0), done);
	}
	return dif->bg_type == IB_T10DIF_CRC ? cpu_to_be16(crc) : (__force __be16)csum_fold(sum);
}

static u32 efa_rc_ref_tag(const struct ib_t10_dif_domain *dif, u32 block)
{
	return dif->ref_tag + (dif->ref_remap ? block : 0);
}

/* With both escapes a tuple must show both, as for type 3. */
static bool efa_rc_escapes(const struct ib_t10_dif_domain *dif, const struct t10_pi_tuple *tuple)
{
	return (dif->app_escape || dif->ref_escape) &&
	       (!dif->app_escape || tuple->app_tag == T10_PI_APP_ESCAPE) &&
	       (!dif->ref_escape || tuple->ref_tag == T10_PI_REF_ESCAPE);
}

/* The bits of @field that count, from a check mask's bit for each of its bytes. */
static u32 efa_rc_checked_bits(u8 check_mask, u8 field)
{
	unsigned long bytes = (check_mask & field) >> __ffs(field);
	unsigned int byte;
	u32 bits = 0;

	for_each_set_bit(byte, &bytes, sizeof(bits))
		bits |= 0xffU << (byte * BITS_PER_BYTE);
	return bits;
}

/* Return: whether the field is wrong. */
static bool efa_rc_check_field(const struct efa_rc_passage *passage, enum ib_sig_err_type type,
			       u32 bits, u32 expected, u32 actual)
{
	/* Consumers divide by this whether or not the wire has PI. */
	u32 stride = passage->from->sig.dif.pi_interval + sizeof(struct t10_pi_tuple);
	struct efa_rc_pi *pi = passage->region->pi;
	u64 offset = passage->block * stride;

	if (!((expected ^ actual) & bits))
		return false;

	guard(spinlock_irqsave)(&passage->region->staging_lock);
	if (!pi->failed || offset < pi->error.sig_err_offset)
		pi->error = (struct ib_sig_err) {
			.err_type = type,
			.expected = expected,
			.actual = actual,
			.sig_err_offset = offset,
			.key = pi->key,
		};
	pi->failed = true;
	return true;
}

static void efa_rc_check_tuple(const struct efa_rc_passage *passage,
			       const struct t10_pi_tuple *tuple)
{
	const struct ib_t10_dif_domain *dif = &passage->from->sig.dif;
	u8 mask = passage->region->pi->live.attrs.check_mask;
	u32 guard_bits = efa_rc_checked_bits(mask, IB_SIG_CHECK_GUARD);
	u32 app_bits = efa_rc_checked_bits(mask, IB_SIG_CHECK_APPTAG) & dif->apptag_check_mask;

	if (efa_rc_escapes(dif, tuple))
		return;

	if (guard_bits && efa_rc_check_field(passage, IB_SIG_BAD_GUARD, guard_bits,
					     be16_to_cpu(efa_rc_guard(passage, dif)),
					     be16_to_cpu(tuple->guard_tag)))
		return;
	if (efa_rc_check_field(passage, IB_SIG_BAD_APPTAG, app_bits, dif->app_tag,
			       be16_to_cpu(tuple->app_tag)))
		return;
	efa_rc_check_field(passage, IB_SIG_BAD_REFTAG,
			   efa_rc_checked_bits(mask, IB_SIG_CHECK_REFTAG),
			   efa_rc_ref_tag(dif, passage->block), be32_to_cpu(tuple->ref_tag));
}

/* Turn the tuple that came into the one to go on. A field that both domains treat alike stays. */
static void efa_rc_pass_tuple(const struct efa_rc_passage *passage, struct t10_pi_tuple *tuple)
{
	const struct ib_t10_dif_domain *from = &passage->from->sig.dif;
	const struct ib_t10_dif_domain *to = &passage->to->sig.dif;
	bool insert = !passage->from->sig_type;

	if (!insert)
		efa_rc_check_tuple(passage, tuple);
	if (!passage->to->sig_type)
		return;

	if (insert || from->bg_type != to->bg_type || from->bg != to->bg)
		tuple->guard_tag = efa_rc_guard(passage, to);
	if (insert || from->app_tag != to->app_tag)
		tuple->app_tag = cpu_to_be16(to->app_tag);
	if (insert || from->ref_tag != to->ref_tag || from->ref_remap != to->ref_remap)
		tuple->ref_tag = cpu_to_be32(efa_rc_ref_tag(to, passage->block));
}

/* The part of an access that lies in one block: @data bytes at @addr, then @tuple bytes. */
struct efa_rc_pi_span {
	u32 block;
	u32 offset;
	u32 data;
	u32 tuple_start;
	u32 tuple;
	/* It reaches the block's last byte on the wire. */
	bool last;
};

static struct efa_rc_pi_span efa_rc_span_at(const struct efa_rc_pi *pi, u32 offset, u32 len)
{
	u32 interval = efa_rc_pi_interval(&pi->live.attrs);
	u32 stride = efa_rc_pi_stride(&pi->live.attrs);
	u32 start = offset % stride, end = min(start + len, stride);
	struct efa_rc_pi_span span = { .block = offset / stride, .last = end == stride };

	span.offset = span.block * interval + start;
	span.data = min(end, interval) - min(start, interval);
	span.tuple_start = max(start, interval) - interval;
	span.tuple = end - start - span.data;
	return span;
}

void efa_rc_pi_read(struct efa_rc_region *region, u32 offset, void *to, u32 len)
{
	const struct ib_sig_attrs *attrs = &region->pi->live.attrs;
	u32 done = 0;

	while (done < len) {
		struct efa_rc_pi_span span = efa_rc_span_at(region->pi, offset + done, len - done);
		struct efa_rc_passage passage = { region, span.block, &attrs->mem, &attrs->wire };
		struct t10_pi_tuple tuple;

		efa_rc_region_copy(region, span.offset, to + done, NULL, span.data);
		done += span.data;
		if (!span.tuple && !span.last)
			break;

		if (attrs->mem.sig_type)
			efa_rc_copy_tuple(region->pi, span.block, &tuple, false);
		efa_rc_pass_tuple(&passage, &tuple);
		memcpy(to + done, (void *)&tuple + span.tuple_start, span.tuple);
		done += span.tuple;
	}
}

/* A block is judged when all its bytes have come, so each must be written once. */
void efa_rc_pi_write(struct efa_rc_region *region, u32 offset, const void *from, u32 len)
{
	const struct ib_sig_attrs *attrs = &region->pi->live.attrs;
	u32 done = 0;

	while (done < len) {
		struct efa_rc_pi_span span = efa_rc_span_at(region->pi, offset + done, len - done);
		struct efa_rc_passage passage = { region, span.block, &attrs->wire, &attrs->mem };
		struct efa_rc_pi_block *block = &region->pi->blocks[span.block];
		struct t10_pi_tuple tuple;

		efa_rc_region_copy(region, span.offset, NULL, from + done, span.data);
		done += span.data;
		memcpy((void *)&block->tuple + span.tuple_start, from + done, span.tuple);
		done += span.tuple;

		block->received += span.data + span.tuple;
		if (block->received < efa_rc_pi_stride(attrs))
			continue;

		block->received = 0;
		tuple = block->tuple;
		efa_rc_pass_tuple(&passage, &tuple);
		if (attrs->mem.sig_type)
			efa_rc_copy_tuple(region->pi, span.block, &tuple, true);
	}
}
