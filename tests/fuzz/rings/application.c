// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An application that posts nearly sound requests, and writes anywhere in its rings. */

#include "rings.h"

#define DEPTH		16
#define MAX_SGES	2
#define MAX_INLINE	64
/* Nearly every fault ends the connection. */
#define FAULT_RATE	64

enum { SQ, RQ, CQ, NUM_RINGS };

static struct application {
	struct efa_rc_keys keys;
	struct efa_rc_stats stats;
	struct efa_rc_srq srq;
	struct efa_rc_cq cq;
	struct ib_pd pd;
	struct ib_qp qp;
	struct efa_rc_ring rings[NUM_RINGS];
	u32 first_count;
} *self;

static size_t ring_size(const struct efa_rc_ring *ring)
{
	return sizeof(*ring->header) + (ring->mask + 1) * ring->stride;
}

static struct efa_rc_ring *ring_create(int number, u32 entries, u32 stride)
{
	struct efa_rc_ring *ring = &self->rings[number];

	ring->mask = entries - 1;
	ring->stride = stride;
	ring->header = calloc(1, ring_size(ring));
	if (number != CQ) {
		ring->header->user_count = self->first_count;
		efa_rc_ring_restart(ring, true);
	}
	return ring;
}

/* Return: the entry that it has just published, or NULL if there is no room. */
static void *post(struct efa_rc_ring *ring)
{
	struct efa_rc_ring_header *header = ring->header;

	if (header->user_count - header->kernel_count >= DEPTH && !one_in(8))
		return NULL;
	return efa_rc_ring_entry(ring, header->user_count++);
}

static u32 take_length(void)
{
	return take_from(300, 8, PAGE_SIZE + 100, 2 * PAGE_SIZE + 64, 0);
}

static u64 take_addr(void)
{
	return bend(MR_IOVA + take_from(0, 8, PAGE_SIZE - MR_OFFSET), FAULT_RATE);
}

static u32 take_key(u32 usual)
{
	if (one_in(FAULT_RATE))
		return EFA_RC_DMA_LKEY;
	return bend(key_value(one_in(FAULT_RATE / 2) ? take_below(NUM_KEYS) : usual), FAULT_RATE);
}

static u32 fill_sges(struct ib_sge *sges, u32 length)
{
	u32 count = length == sizeof(u64) ? 1 : take_from(1, 1, MAX_SGES);

	for (u32 i = 0; i < count; i++)
		sges[i] = (struct ib_sge) { take_addr(), length, take_key(OPEN_MR) };
	return bend(count, FAULT_RATE);
}

static u32 take_remote_key(void)
{
	struct efa_rc_key *window = efa_rc_key_find(&conn->domain, key_value(WINDOW_1 + one_in(2)));

	return window->valid && one_in(2) ? window->value : take_key(OPEN_MR);
}

static void fill_send(struct efa_rc_send_entry *entry)
{
	switch (entry->opcode) {
	case EFA_RC_WR_BIND:
		entry->key = take_key(WINDOW_1 + one_in(2));
		entry->mr_key = take_key(OPEN_MR);
		entry->addr = bend(MR_IOVA, FAULT_RATE);
		entry->operand = take_from(MR_BYTES, MR_BYTES, 100, 0);
		entry->access = bend(EFA_RC_REMOTE_ACCESS, FAULT_RATE / 4);
		break;
	case EFA_RC_WR_FLUSH:
		entry->operand = take_length();
		entry->access = bend(EFA_RC_FLUSH_GLOBAL, FAULT_RATE / 4);
		break;
	case EFA_RC_WR_COMPARE_SWAP:
	case EFA_RC_WR_FETCH_ADD:
		entry->count = fill_sges((void *)(entry + 1), sizeof(u64));
		break;
	case EFA_RC_WR_LOCAL_INV:
	case EFA_RC_WR_SEND_INV:
		entry->key = take_key(WINDOW_2);
		fallthrough;
	default:
		if (one_in(16)) {
			entry->flags |= EFA_RC_WR_INLINE;
			entry->count = bend(MAX_INLINE, 4);
		} else {
			entry->count = fill_sges((void *)(entry + 1), take_length());
		}
	}
}

void application_send(void)
{
	struct efa_rc_ring *ring = &self->rings[SQ];
	struct efa_rc_send_entry *entry;

	while ((entry = post(ring))) {
		*entry = (struct efa_rc_send_entry) { .addr = take_addr() };
		entry->key = take_remote_key();
		entry->flags = take_from(EFA_RC_WR_SIGNALED, 0, EFA_RC_WR_FENCE,
					 EFA_RC_WR_SOLICITED);
		entry->opcode = take_from(EFA_RC_WR_WRITE, EFA_RC_WR_WRITE, EFA_RC_WR_WRITE_IMM,
					  EFA_RC_WR_SEND, EFA_RC_WR_SEND, EFA_RC_WR_SEND_IMM,
					  EFA_RC_WR_READ, EFA_RC_WR_READ, EFA_RC_WR_COMPARE_SWAP,
					  EFA_RC_WR_FETCH_ADD, EFA_RC_WR_BIND, EFA_RC_WR_BIND,
					  EFA_RC_WR_LOCAL_INV, EFA_RC_WR_SEND_INV, EFA_RC_WR_FLUSH,
					  EFA_RC_WR_ATOMIC_WRITE);
		fill_send(entry);
		bend_bytes(entry, ring->stride, FAULT_RATE);
		if (!one_in(2))
			break;
	}
}

void application_receive(void)
{
	struct efa_rc_ring *ring = &self->rings[RQ];
	struct efa_rc_recv_entry *entry = post(ring);

	if (!entry)
		return;

	entry->count = fill_sges((void *)(entry + 1), one_in(8) ? take_length() : 4 * PAGE_SIZE);
	bend_bytes(entry, ring->stride, FAULT_RATE);
	if (conn->rq.shared)
		efa_rc_srq_next_waiter(&self->srq);
}

void application_poll(void)
{
	struct efa_rc_ring *rings = self->rings;

	/* Whatever it has written, no request completes twice. */
	assert(rings[CQ].count <= rings[SQ].count + rings[RQ].count - 2 * self->first_count);
	rings[CQ].header->user_count = rings[CQ].header->kernel_count;
	efa_rc_cq_refill(&self->cq);
}

void application_scribble(void)
{
	struct efa_rc_ring *ring = &self->rings[take_below(NUM_RINGS)];

	ring->header->user_count = bend(ring->header->user_count, 4);
	ring->header->kernel_count = bend(ring->header->kernel_count, 4);
	bend_bytes(ring->header, ring_size(ring), 2);
}

static void ignore_event(struct ib_cq *cq, void *context)
{
}

void application_start(void)
{
	struct ib_srq_attr srq_attr = { .max_wr = DEPTH, .max_sge = MAX_SGES };
	struct ib_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, MAX_SGES, MAX_SGES, MAX_INLINE },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	struct efa_rc_domain domain;
	struct efa_rc_rings rings;

	self = calloc(1, sizeof(*self));
	conn = calloc(1, sizeof(*conn));
	domain = (struct efa_rc_domain) { &self->keys, &self->pd };
	self->first_count = take_from(0, -3);
	assert(!efa_rc_keys_init(&self->keys));
	efa_rc_cq_init(&self->cq);
	self->cq.ring = ring_create(CQ, take_from(DEPTH, 1), sizeof(struct efa_rc_cq_entry));
	self->cq.ibcq.comp_handler = ignore_event;
	attr.send_cq = &self->cq.ibcq;
	attr.recv_cq = &self->cq.ibcq;

	rings.sq = ring_create(SQ, DEPTH, efa_rc_send_stride(MAX_SGES, MAX_INLINE));
	rings.rq = ring_create(RQ, DEPTH, efa_rc_recv_stride(MAX_SGES));
	if (one_in(4)) {
		attr.srq = &self->srq.ibsrq;
		swap(self->srq.queue.ring, rings.rq);
	}
	assert(!efa_rc_srq_init(&self->srq, &srq_attr, &domain));
	assert(!efa_rc_conn_init(conn, &self->qp, &attr, &domain, &self->stats, rings));
	conn->access = EFA_RC_REMOTE_ACCESS;
	keys_create();
}

void application_stop(void)
{
	keys_destroy();
	efa_rc_conn_destroy(conn);
	efa_rc_srq_destroy(&self->srq);
	efa_rc_cq_destroy(&self->cq);
	efa_rc_keys_destroy(&self->keys);
	for (int i = 0; i < NUM_RINGS; i++)
		free(self->rings[i].header);
	free(conn);
	free(self);
}
