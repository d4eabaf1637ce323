// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A consumer that posts whatever the verbs take, and holds each completion to its request. */

#include "packets.h"

struct request {
	enum ib_wc_opcode opcode;
	bool signaled;
	bool is_sink;
	u32 length;
	/* Each SGE has a buffer of its own, or names a region. */
	struct buffer buffers[MAX_SGES];
	struct region *regions[MAX_SGES];
	/* The key that its success ends, or 0. */
	u32 invalidates;
};

/* A request's id is its number in its queue. */
struct queue {
	struct efa_rc_cq cq;
	struct request requests[QUEUE_DEPTH];
	u32 posted;
	u32 retired;
	bool failed;
};

static struct consumer {
	struct efa_rc_keys keys;
	struct efa_rc_stats stats;
	struct efa_rc_srq srq;
	u32 given_back;
	struct ib_pd pd;
	struct ib_qp qp;
	struct queue sq, rq;
	/* Where the last READ or WRITE ended, so that the next can carry on. */
	u32 last_key;
	u64 last_end;
} *self;

static struct request *next_request(struct queue *queue)
{
	struct request *request = &queue->requests[queue->posted % QUEUE_DEPTH];

	if (queue->posted - queue->retired == QUEUE_DEPTH)
		return NULL;
	*request = (struct request) {};
	return request;
}

static void release(struct request *request)
{
	for (int i = 0; i < MAX_SGES; i++) {
		if (request->regions[i])
			request->regions[i]->sinks -= request->is_sink;
		if (!request->is_sink)
			buffer_check_unchanged(&request->buffers[i], 0);
		buffer_free(&request->buffers[i]);
	}
}

static void take_sge(struct request *request, int i, struct ib_sge *sge, u32 length, bool keyed)
{
	struct region *region = keyed ? &regions[take_below(NUM_REGIONS)] : NULL;

	if (region && region->num_buffers && (region != &regions[FOREIGN_REGION] || one_in(8))) {
		length = min(length, region->length);
		*sge = (struct ib_sge) { region->iova, length, region->key };
		sge->addr += bend(one_in(2) ? region->length - length : 0, 64);
		request->regions[i] = region;
		region->sinks += request->is_sink;
	} else {
		buffer_alloc(&request->buffers[i], take_from(0, 8, 4001), length, SECRET_BYTE);
		*sge = (struct ib_sge) { (uintptr_t)request->buffers[i].bytes, length,
					 EFA_RC_DMA_LKEY };
	}
	request->length += length;
}

static int take_sges(struct request *request, struct ib_sge *sges, int count)
{
	for (int i = 0; i < count; i++) {
		u32 length = take_from(1024, 300, PAGE_SIZE, 12000, 17, 0);

		take_sge(request, i, &sges[i], length, one_in(3));
	}
	return count;
}

static void post_send(struct request *request, struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad = NULL;

	wr->wr_id = self->sq.posted;
	wr->send_flags |= (one_in(8) ? 0 : IB_SEND_SIGNALED) | (one_in(16) ? IB_SEND_FENCE : 0);
	request->signaled = wr->send_flags & IB_SEND_SIGNALED;
	regions_guard();

	if (efa_rc_conn_post_send(conn, wr, &bad, false))
		release(request);
	else
		self->sq.posted++;
}

void consumer_register(void)
{
	struct region *region = &regions[take_below(FOREIGN_REGION)];
	struct request *request = next_request(&self->sq);
	struct ib_reg_wr wr = { .mr = &region->mr->ibmr };

	if (!request || region->num_buffers || conn->state == EFA_RC_CONN_IDLE)
		return;

	region_map(region);
	request->opcode = IB_WC_REG_MR;
	wr.wr.opcode = region->mr->key.region->pi ? IB_WR_REG_MR_INTEGRITY : IB_WR_REG_MR;
	wr.key = region->key;
	wr.access = region->access;
	post_send(request, &wr.wr);
}

void consumer_invalidate(void)
{
	struct region *region = &regions[take_below(FOREIGN_REGION)];
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = region->key };
	struct request *request = next_request(&self->sq);

	if (request) {
		request->opcode = IB_WC_LOCAL_INV;
		request->invalidates = region->key;
		post_send(request, &wr);
	}
}

static void post_atomic(struct request *request)
{
	struct ib_atomic_wr wr = {};
	struct ib_sge sge;
	bool swap = one_in(2);

	request->opcode = swap ? IB_WC_COMP_SWAP : IB_WC_FETCH_ADD;
	request->is_sink = true;
	take_sge(request, 0, &sge, sizeof(u64), one_in(3));
	wr.wr.opcode = swap ? IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD;
	wr.wr.sg_list = &sge;
	wr.wr.num_sge = 1;
	wr.rkey = peer_key();
	wr.remote_addr = peer_addr();
	post_send(request, &wr.wr);
}

static void post_transfer(struct request *request, enum ib_wc_opcode kind, enum ib_wr_opcode opcode)
{
	struct ib_sge sges[MAX_SGES] = {};
	struct ib_rdma_wr wr = { .wr = { .opcode = opcode, .sg_list = sges } };
	bool carries_on = one_in(3);

	request->opcode = kind;
	request->is_sink = kind == IB_WC_RDMA_READ;
	if (!request->is_sink && one_in(16)) {
		wr.wr.send_flags = IB_SEND_INLINE;
		wr.wr.num_sge = 1;
		take_sge(request, 0, sges, MAX_INLINE, false);
	} else {
		wr.wr.num_sge = take_sges(request, sges, take_from(1, 1, MAX_SGES));
	}

	if (opcode == IB_WR_RDMA_READ_WITH_INV) {
		if (request->regions[0])
			request->invalidates = sges->lkey;
		else
			wr.wr.opcode = IB_WR_RDMA_READ;
	}

	wr.rkey = carries_on ? self->last_key : peer_key();
	wr.remote_addr = carries_on ? self->last_end : peer_addr();
	wr.wr.ex.invalidate_rkey = wr.rkey;
	self->last_key = wr.rkey;
	self->last_end = wr.remote_addr + request->length;
	post_send(request, &wr.wr);
}

static void post_one(void)
{
	struct request *request = next_request(&self->sq);

	if (!request)
		return;

	switch (take_below(6)) {
	case 0:
	case 1:
		post_transfer(request, IB_WC_RDMA_READ,
			      take_from(IB_WR_RDMA_READ, IB_WR_RDMA_READ_WITH_INV));
		break;
	case 2:
	case 3:
		post_transfer(request, IB_WC_RDMA_WRITE,
			      take_from(IB_WR_RDMA_WRITE, IB_WR_RDMA_WRITE_WITH_IMM));
		break;
	case 4:
		post_transfer(request, IB_WC_SEND,
			      take_from(IB_WR_SEND, IB_WR_SEND_WITH_IMM, IB_WR_SEND_WITH_INV));
		break;
	default:
		post_atomic(request);
	}
}

/* Several before the next turn are as one chain. */
void consumer_send(void)
{
	do
		post_one();
	while (one_in(3));
}

void consumer_receive(void)
{
	struct request *request = next_request(&self->rq);
	struct ib_sge sges[MAX_SGES];
	struct ib_recv_wr wr = { .wr_id = self->rq.posted, .sg_list = sges };
	const struct ib_recv_wr *bad;

	if (!request)
		return;

	request->opcode = IB_WC_RECV;
	request->signaled = true;
	request->is_sink = true;
	wr.num_sge = take_sges(request, sges, take_from(1, MAX_SGES));
	regions_guard();

	if (conn->rq.shared) {
		assert(!efa_rc_queue_post_recv(&self->srq.queue, &wr, &bad));
		efa_rc_srq_next_waiter(&self->srq);
	} else {
		assert(!efa_rc_queue_post_recv(&conn->rq.queue, &wr, &bad));
	}
	self->rq.posted++;
}

static void note_invalidation(u32 key)
{
	struct region *region = region_of(key);

	assert(region != &regions[FOREIGN_REGION]);
	if (region)
		region_unmap(region);
}

static void check_received(struct request *request, const struct ib_wc *wc)
{
	u32 filled = wc->opcode == IB_WC_RECV ? wc->byte_len : 0;

	assert(filled <= request->length);
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
		assert(wc->byte_len <= REGION_PAGES * PAGE_SIZE);

	for (int i = 0; i < MAX_SGES && !request->regions[i]; i++) {
		u32 part = min(filled, request->buffers[i].length);

		buffer_check_unchanged(&request->buffers[i], part);
		filled -= part;
	}
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		note_invalidation(wc->ex.invalidate_rkey);
}

static struct request *oldest(struct queue *queue)
{
	assert(queue->retired != queue->posted);
	return &queue->requests[queue->retired % QUEUE_DEPTH];
}

static void retire(struct queue *queue, bool succeeded)
{
	struct request *request = oldest(queue);

	assert(!succeeded || !queue->failed);
	queue->failed |= !succeeded;
	if (succeeded)
		note_invalidation(request->invalidates);
	release(request);
	queue->retired++;
}

/* An unsignaled request is reported only if it fails. */
static void retire_unsignaled(struct queue *queue, u64 until)
{
	while (queue->retired != until) {
		assert(!oldest(queue)->signaled);
		retire(queue, true);
	}
}

static void poll_queue(struct queue *queue)
{
	struct ib_wc wc;

	while (efa_rc_cq_poll(&queue->cq.ibcq, 1, &wc)) {
		bool succeeded = wc.status == IB_WC_SUCCESS;
		struct request *request;

		assert(wc.wr_id >= queue->retired && wc.qp == &self->qp);
		/* Shared receives whose messages were not delivered have gone back. */
		while (queue == &self->rq && conn->rq.shared && !succeeded &&
		       queue->retired != wc.wr_id) {
			self->given_back++;
			retire(queue, false);
		}
		retire_unsignaled(queue, wc.wr_id);
		request = oldest(queue);
		assert(request->signaled || !succeeded);
		assert(request->opcode == (wc.opcode & IB_WC_RECV ?: wc.opcode));
		/* Nothing that the peer sends can make a plain buffer unusable. */
		if (wc.status == IB_WC_LOC_PROT_ERR)
			assert(request->regions[0] || request->regions[1]);

		if (succeeded && queue == &self->rq)
			check_received(request, &wc);
		else if (succeeded)
			assert(wc.byte_len == request->length);
		retire(queue, succeeded);
	}
}

void consumer_poll(void)
{
	poll_queue(&self->rq);
	poll_queue(&self->sq);
}

void consumer_start(void)
{
	struct ib_srq_attr srq_attr = { .max_wr = QUEUE_DEPTH, .max_sge = MAX_SGES };
	struct ib_qp_init_attr attr = {
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, MAX_SGES, MAX_SGES, MAX_INLINE },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
	};
	struct efa_rc_domain domain;

	self = calloc(1, sizeof(*self));
	conn = calloc(1, sizeof(*conn));
	domain = (struct efa_rc_domain) { &self->keys, &self->pd };
	self->qp.integrity_en = true;
	attr.send_cq = &self->sq.cq.ibcq;
	attr.recv_cq = &self->rq.cq.ibcq;
	attr.srq = one_in(4) ? &self->srq.ibsrq : NULL;

	assert(!efa_rc_keys_init(&self->keys));
	efa_rc_cq_init(&self->sq.cq);
	efa_rc_cq_init(&self->rq.cq);
	assert(!efa_rc_srq_init(&self->srq, &srq_attr, &domain));
	assert(!efa_rc_conn_init(conn, &self->qp, &attr, &domain, &self->stats,
				 (struct efa_rc_rings) {}));
	conn->access &= bend(EFA_RC_REMOTE_ACCESS, 16);
	regions_create();
}

/* After the flush. Only what the shared receive queue still holds has had no completion. */
void consumer_stop(void)
{
	retire_unsignaled(&self->sq, self->sq.posted);
	assert(self->rq.posted - self->rq.retired + self->given_back == self->srq.queue.nr_posted);
	while (self->rq.retired != self->rq.posted)
		retire(&self->rq, false);

	regions_destroy();
	efa_rc_conn_destroy(conn);
	efa_rc_srq_destroy(&self->srq);
	efa_rc_cq_destroy(&self->sq.cq);
	efa_rc_cq_destroy(&self->rq.cq);
	efa_rc_keys_destroy(&self->keys);
	free(conn);
	free(self);
}
