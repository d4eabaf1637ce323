// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Objects and work requests for the rig. */
#include "rig.h"

static int admin_with(struct host *host, u8 opcode, const struct field *fields,
		      const struct field *extra)
{
	struct field all[24] = {}, *next = all;

	for (; fields->size; fields++)
		*next++ = *fields;
	for (; extra && extra->size; extra++)
		*next++ = *extra;
	return admin(host, opcode, all);
}

/* The value that @extra gives the field at @offset. */
static u64 chosen(const struct field *extra, u32 offset, u64 usual)
{
	for (; extra && extra->size; extra++)
		if (extra->offset == offset)
			return extra->value;
	return usual;
}

int create_cq(struct host *host, struct test_cq *cq, u32 depth, const struct field *extra)
{
	u64 ring = alloc(host, host->sub_cqs * depth * 32);
	int status = admin_with(host, 9, FIELDS({ 5, 1, 8 }, { 6, 2, depth }, { 12, 8, ring },
						{ 24, 2, host->sub_cqs }, { 26, 2, host->uar }),
				extra);

	*cq = (struct test_cq){
		.number = get(host->out, 8, 2), .ring = ring, .depth = depth,
		.entry_bytes = (chosen(extra, 5, 8) & 0x1f) * 4, .doorbell = get(host->out, 12, 4),
	};
	return status;
}

int create_eq(struct host *host, u64 ring, u32 depth)
{
	return admin(host, 18, FIELDS({ 4, 2, depth }, { 6, 1, 1 }, { 7, 1, 4 }, { 8, 8, ring },
				      { 16, 4, 1 }));
}

int create_qp(struct host *host, struct test_qp *qp, const struct field *extra)
{
	u64 rq_ring = alloc(host, RQ_DESCRIPTORS * 16);
	int status = admin_with(host, 1,
				FIELDS({ 4, 2, host->pd }, { 6, 1, 2 }, { 16, 8, rq_ring },
				       { 24, 4, host->cq.number }, { 28, 4, host->cq.number },
				       { 40, 4, SQ_DEPTH * 64 }, { 44, 4, SQ_DEPTH },
				       { 48, 4, RQ_DESCRIPTORS * 16 },
				       { 52, 4, RQ_DESCRIPTORS / 3 },
				       { 56, 2, host->uar }), extra);

	*qp = (struct test_qp){
		.host = host, .handle = get(host->out, 8, 4), .number = get(host->out, 12, 2),
		.sq_doorbell = get(host->out, 20, 4), .rq_doorbell = get(host->out, 24, 4),
		.sq_offset = get(host->out, 28, 4), .rq_ring = rq_ring,
		.wqe_bytes = chosen(extra, 40, SQ_DEPTH * 64) / SQ_DEPTH,
	};
	return status;
}

int modify_qp(struct test_qp *qp, u32 state, u32 select, const struct field *extra)
{
	return admin_with(qp->host, 2,
			  FIELDS({ 4, 4, select | 1 }, { 8, 4, qp->handle }, { 12, 4, state }),
			  extra);
}

/* A negative @rnr_retries leaves the default. */
void make_ready(struct test_qp *qp, int rnr_retries)
{
	assert_eq(modify_qp(qp, 1, 0x04, FIELDS({ 20, 4, QKEY })), 0);
	assert_eq(modify_qp(qp, 2, 0, NULL), 0);
	assert_eq(modify_qp(qp, 3, rnr_retries < 0 ? 0x08 : 0x28,
			    FIELDS({ 24, 4, 77 }, { 29, 1, MAX(rnr_retries, 0) })), 0);
}

void replace_qp(struct host *host, int rnr_retries, const struct field *extra)
{
	admin_ok(host, 4, FIELDS({ 4, 4, host->qp.handle }));
	assert_eq(create_qp(host, &host->qp, extra), 0);
	make_ready(&host->qp, rnr_retries);
}

u32 qp_state(struct test_qp *qp)
{
	admin_ok(qp->host, 3, FIELDS({ 4, 4, qp->handle }));
	return get(qp->host->out, 8, 4);
}

int create_ah(struct host *host, u16 pd, const u8 *gid)
{
	return admin(host, 5, FIELDS({ 4, 8, get(gid, 0, 8) }, { 12, 8, get(gid, 8, 8) },
				     { 20, 2, pd }));
}

void destroy_ah(struct host *host)
{
	admin_ok(host, 6, FIELDS({ 4, 2, host->ah }, { 6, 2, host->pd }));
}

/* Registers contiguous memory at its DMA address, with a direct list. */
int reg_mr(struct host *host, u64 address, u64 length, u8 access, const struct field *extra)
{
	u32 pages = (address % 4096 + length + 4095) / 4096;
	u64 list = alloc(host, pages * 8);

	for (u32 i = 0; i < pages; i++)
		put(mem(host, list), FIELDS({ 8 * i, 8, (address & ~4095ULL) + 4096 * i }));
	return admin_with(host, 7, FIELDS({ 3, 1, 2 }, { 4, 2, host->pd }, { 8, 4, pages * 8 },
					  { 12, 8, list }, { 40, 8, length }, { 48, 1, 12 },
					  { 49, 1, access }, { 56, 8, address }), extra);
}

u32 alloc_mr(struct host *host, u32 capacity)
{
	admin_ok(host, 20, FIELDS({ 4, 2, host->pd }, { 8, 4, capacity }));
	assert_eq(get(host->out, 8, 4), get(host->out, 12, 4));
	return get(host->out, 8, 4);
}

void set_up_host(struct host *host)
{
	u32 capabilities;

	start_admin(host);
	get_feature(host, 1);
	host->doorbell_bar = get(host->out, 36, 2);
	capabilities = get(host->out, 40, 4);
	get_feature(host, 4);
	host->sub_cqs = get(host->out, 32, 2);

	admin_ok(host, 14, NULL);
	host->pd = get(host->out, 8, 2);
	admin_ok(host, 16, NULL);
	host->uar = get(host->out, 8, 2);
	assert_eq(create_cq(host, &host->cq, CQ_DEPTH, NULL), 0);
	assert_eq(create_qp(host, &host->qp, NULL), 0);
	make_ready(&host->qp, -1);
	assert_eq(create_ah(host, host->pd, host->peer->adapter->gid), 0);
	host->ah = get(host->out, 8, 2);

	host->buffer = alloc(host, BUFFER_BYTES);
	assert_eq(reg_mr(host, host->buffer, BUFFER_BYTES,
			 1 | (capabilities & 8 ? 2 : 0) | (capabilities & 1 ? 4 : 0), NULL), 0);
	host->lkey = get(host->out, 8, 4);
	host->rkey = get(host->out, 12, 4);
}

void start_seeded(const char *profile_a, const char *profile_b, u32 seed)
{
	power_on(profile_a, profile_b, seed);
	set_up_host(&a);
	set_up_host(&b);
	run_for(NEW_AH_US);
}

void start(const char *profile)
{
	start_seeded(profile, profile, 1);
}

void doorbell(struct host *host, u32 offset, u32 value)
{
	bar_write(host->adapter, host->doorbell_bar, offset, &value, sizeof(value));
}

/* Bit 0 of byte 3 inverts the phase. */
static void write_wqe(struct test_qp *qp, const struct field *fields, const struct field *extra)
{
	u8 wqe[128] = { [3] = 0x1c };

	put(wqe, fields);
	put(wqe, extra);
	wqe[3] ^= qp->sq_posted / SQ_DEPTH % 2;
	bar_write(qp->host->adapter, 2, qp->sq_offset + qp->sq_posted++ % SQ_DEPTH * qp->wqe_bytes,
		  wqe, qp->wqe_bytes);
}

void ring_sq(struct test_qp *qp)
{
	doorbell(qp->host, qp->sq_doorbell, (u16)qp->sq_posted);
}

void write_send(struct host *from, u16 id, u32 length, const struct field *extra)
{
	write_wqe(&from->qp,
		  FIELDS({ 0, 2, id }, { 2, 1, 0x80 }, { 4, 2, from->peer->qp.number }, { 6, 2, 1 },
			 { 12, 2, from->ah }, { 16, 4, QKEY }, { 32, 4, length },
			 { 36, 4, from->lkey }, { 40, 8, from->buffer }), extra);
}

void post_send(struct host *from, u16 id, u32 length, const struct field *extra)
{
	write_send(from, id, length, extra);
	ring_sq(&from->qp);
}

void post_rdma(struct host *from, u8 opcode, u32 length, const struct field *extra)
{
	struct host *to = from->peer;

	write_wqe(&from->qp,
		  FIELDS({ 2, 1, 0x80 | opcode }, { 4, 2, to->qp.number }, { 6, 2, 1 },
			 { 12, 2, from->ah }, { 16, 4, QKEY }, { 32, 4, length },
			 { 36, 4, to->rkey }, { 40, 8, to->buffer },
			 { 48, 4, length }, { 52, 4, from->lkey },
			 { 56, 8, from->buffer }), extra);
	ring_sq(&from->qp);
}

/* One inline page with all rights, at address 0x7000. */
void post_reg(struct host *host, u32 key, u64 page, const struct field *extra)
{
	write_wqe(&host->qp, FIELDS({ 2, 1, 0x83 }, { 32, 4, key }, { 36, 1, 7 }, { 37, 1, 12 },
				    { 40, 8, 0x7000 }, { 48, 8, 4096 }, { 56, 8, page }), extra);
	ring_sq(&host->qp);
}

void post_inv(struct host *host, u32 key)
{
	write_wqe(&host->qp, FIELDS({ 2, 1, 0x84 }, { 32, 4, key }), NULL);
	ring_sq(&host->qp);
}

void write_recv(struct test_qp *qp, u64 address, u16 id, u16 length, u32 key)
{
	put(mem(qp->host, qp->rq_ring) + qp->rq_posted++ % RQ_DESCRIPTORS * 16,
	    FIELDS({ 0, 8, address }, { 8, 2, id }, { 10, 2, length }, { 12, 4, key }));
}

void post_recv(struct host *host, u16 id, u16 length)
{
	write_recv(&host->qp, host->buffer, id, length, host->lkey | WHOLE_REQUEST);
	doorbell(host, host->qp.rq_doorbell, (u16)host->qp.rq_posted);
}

bool poll_cq(struct host *host)
{
	struct test_cq *cq = &host->cq;

	for (u32 sub = 0; sub < host->sub_cqs; sub++) {
		u32 slot = sub * cq->depth + cq->consumed[sub] % cq->depth;
		u8 *entry = mem(host, cq->ring) + slot * cq->entry_bytes;

		if ((entry[3] & 1) != cq->consumed[sub] / cq->depth % 2) {
			memcpy(host->cqe, entry, cq->entry_bytes);
			cq->consumed[sub]++;
			return true;
		}
	}
	return false;
}

u8 next_status(struct host *host)
{
	settle();
	g_assert_true(poll_cq(host));
	return host->cqe[2];
}

/* No byte is zero, and no two nearby words are equal. */
void fill(struct host *host, u64 address, u32 size, u32 seed)
{
	for (u32 i = 0; i < size; i++)
		mem(host, address)[i] = 1 + (seed + i + i / 251) % 255;
}
