// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs for queues, as an end calls them. On a host whose consumer is an application,
 * this is its provider: it rings a doorbell only when it is asked to.
 */

#include <rdma/efa_rc-abi.h>

#include "consumer.h"

/* What the driver gives the kernel's consumers beyond their depth. */
#define SEND_SLACK	130

struct ring {
	struct efa_rc_ring_header *header;
	struct efa_rc_ring_place place;
	u32 depth, count;
};

u64 doorbells, busy_doorbells;

/* Each object's rings, by its address. A queue pair has two. */
static struct xarray rings;

static struct ring *rings_of(const void *object)
{
	return xa_load(&rings, (uintptr_t)object);
}

static struct efa_rc_ring_place ring_init(struct ring *ring, u32 depth, u32 stride)
{
	u32 entries = roundup_pow_of_two(depth);
	size_t size = PAGE_ALIGN(sizeof(*ring->header) + entries * stride);

	ring->header = memset(aligned_alloc(PAGE_SIZE, size), 0, size);
	ring->place = (struct efa_rc_ring_place) { (uintptr_t)ring->header, entries, stride };
	ring->depth = depth;
	return ring->place;
}

static void rings_free(struct ring *pair)
{
	if (pair) {
		free(pair[0].header);
		free(pair[1].header);
		free(pair);
	}
}

static void *rings_keep(void *object, struct ring *pair)
{
	if (IS_ERR(object))
		rings_free(pair);
	else
		xa_store(&rings, (uintptr_t)object, pair, 0);
	return object;
}

static void *ring_entry(const struct ring *ring)
{
	return (void *)(ring->header + 1) + ring->count % ring->place.entries * ring->place.stride;
}

static u32 receive_stride(u32 max_sge)
{
	return sizeof(struct efa_rc_recv_entry) + max_sge * sizeof(struct ib_sge);
}

struct ib_cq *queue_create_cq(ib_comp_handler handler, void *context, struct ib_cq_init_attr *attr)
{
	struct efa_rc_ring_cmd cmd;
	struct ring *pair;

	if (!this_host->spec.application)
		return ib_create_cq(this_host->link, handler, NULL, context, attr);

	/* One that is too small loses nothing. */
	attr->cqe = any_of(2, 16, attr->cqe);
	pair = calloc(2, sizeof(*pair));
	cmd.ring = ring_init(pair, attr->cqe, sizeof(struct efa_rc_cq_entry));
	return rings_keep(ib_create_cq_user(this_host->link, handler, context, attr,
					    &(struct ib_udata) { &cmd, sizeof(cmd) }), pair);
}

struct ib_qp *queue_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *attr)
{
	struct efa_rc_create_qp_cmd cmd;
	struct ring *pair;

	if (!this_host->spec.application)
		return ib_create_qp(pd, attr);

	attr->cap.max_send_wr += min(attr->cap.max_send_wr / 2, SEND_SLACK);
	pair = calloc(2, sizeof(*pair));
	cmd.sq = ring_init(&pair[0], attr->cap.max_send_wr,
			   sizeof(struct efa_rc_send_entry) + MAX_INLINE);
	cmd.rq = ring_init(&pair[1], attr->cap.max_recv_wr, receive_stride(attr->cap.max_recv_sge));
	return rings_keep(ib_create_qp_user(pd, attr, &(struct ib_udata) { &cmd, sizeof(cmd) }),
			  pair);
}

struct ib_srq *queue_create_srq(struct ib_pd *pd, struct ib_srq_init_attr *attr)
{
	struct efa_rc_ring_cmd cmd;
	struct ring *pair;

	if (!this_host->spec.application)
		return ib_create_srq(pd, attr);

	pair = calloc(2, sizeof(*pair));
	cmd.ring = ring_init(pair, attr->attr.max_wr, receive_stride(attr->attr.max_sge));
	return rings_keep(ib_create_srq_user(pd, attr, &(struct ib_udata) { &cmd, sizeof(cmd) }),
			  pair);
}

/* Once it is destroyed its address may be another's, so its rings are found first. */
void queue_destroy_cq(struct ib_cq *cq)
{
	struct ring *pair = xa_erase(&rings, (uintptr_t)cq);

	ib_destroy_cq(cq);
	rings_free(pair);
}

void queue_destroy_qp(struct ib_qp *qp)
{
	struct ring *pair = xa_erase(&rings, (uintptr_t)qp);

	if (pair)
		pair->header->leaving = one_in(2);
	ib_destroy_qp(qp);
	rings_free(pair);
}

void queue_destroy_srq(struct ib_srq *srq)
{
	struct ring *pair = xa_erase(&rings, (uintptr_t)srq);

	ib_destroy_srq(srq);
	rings_free(pair);
}

static bool is_full(const struct ring *ring)
{
	return ring->count - ring->header->kernel_count >= ring->depth;
}

/* Return: whether to ring the doorbell. It may lose the CPU before it does. */
static bool publish(struct ring *ring)
{
	ring->header->user_count = ring->count;
	if (!ring->header->doorbell)
		return false;

	doorbells++;
	might_sleep();
	return true;
}

static void fill_bind(struct efa_rc_send_entry *entry, const struct ib_reg_wr *bind)
{
	entry->key = bind->key;
	entry->access = bind->access;
	entry->mr_key = bind->mr ? bind->mr->lkey : 0;
	entry->addr = bind->mr ? bind->mr->iova : 0;
	entry->operand = bind->mr ? bind->mr->length : 0;
}

static void fill_buffer(struct efa_rc_send_entry *entry, const struct ib_send_wr *wr)
{
	if (!(wr->send_flags & IB_SEND_INLINE)) {
		entry->count = wr->num_sge;
		memcpy(entry + 1, wr->sg_list, wr->num_sge * sizeof(struct ib_sge));
		return;
	}

	entry->flags |= EFA_RC_WR_INLINE;
	for (struct ib_sge *sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		memcpy((void *)(entry + 1) + entry->count, (void *)sge->addr, sge->length);
		entry->count += sge->length;
	}
}

static void fill_send(struct efa_rc_send_entry *entry, const struct ib_send_wr *wr)
{
	static const u8 opcodes[] = {
		[IB_WR_SEND] = EFA_RC_WR_SEND,
		[IB_WR_SEND_WITH_IMM] = EFA_RC_WR_SEND_IMM,
		[IB_WR_SEND_WITH_INV] = EFA_RC_WR_SEND_INV,
		[IB_WR_RDMA_WRITE] = EFA_RC_WR_WRITE,
		[IB_WR_RDMA_WRITE_WITH_IMM] = EFA_RC_WR_WRITE_IMM,
		[IB_WR_RDMA_READ] = EFA_RC_WR_READ,
		[IB_WR_ATOMIC_CMP_AND_SWP] = EFA_RC_WR_COMPARE_SWAP,
		[IB_WR_ATOMIC_FETCH_AND_ADD] = EFA_RC_WR_FETCH_ADD,
		[IB_WR_LOCAL_INV] = EFA_RC_WR_LOCAL_INV,
		[IB_WR_REG_MR] = EFA_RC_WR_BIND,
	};
	bool invalidates = wr->opcode == IB_WR_SEND_WITH_INV || wr->opcode == IB_WR_LOCAL_INV;

	*entry = (struct efa_rc_send_entry) {
		.wr_id = wr->wr_id,
		.addr = rdma_wr(wr)->remote_addr,
		.operand = atomic_wr(wr)->swap,
		.compare = atomic_wr(wr)->compare_add,
		.key = invalidates ? wr->ex.invalidate_rkey : rdma_wr(wr)->rkey,
		.imm = wr->ex.imm_data,
		.opcode = opcodes[wr->opcode],
		.flags = (wr->send_flags & IB_SEND_SIGNALED ? EFA_RC_WR_SIGNALED : 0) |
			 (wr->send_flags & IB_SEND_FENCE ? EFA_RC_WR_FENCE : 0),
	};
	if (wr->opcode == IB_WR_REG_MR)
		fill_bind(entry, reg_wr(wr));
	else
		fill_buffer(entry, wr);
}

int queue_post_send(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	struct ring *ring = rings_of(qp);

	if (!ring)
		return in_any_context(ib_post_send(qp, wr, NULL));

	/* A request that has finished keeps its place while its CQ is full. */
	if (ring->header->doorbell && !rings_of(qp->send_cq)->header->doorbell)
		busy_doorbells += ring->count - ring->header->kernel_count > 1;
	for (; wr; wr = wr->next, ring->count++) {
		if (is_full(ring))
			return -ENOMEM;
		fill_send(ring_entry(ring), wr);
	}
	return publish(ring) ? ib_post_send(qp, NULL, NULL) : 0;
}

/* To its SRQ, if it has one. */
int queue_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr)
{
	const struct ib_recv_wr *bad_wr;
	struct efa_rc_recv_entry *entry;
	struct ring *ring;

	if (!rings_of(qp))
		return in_any_context(qp->srq ? ib_post_srq_recv(qp->srq, wr, &bad_wr) :
						ib_post_recv(qp, wr, &bad_wr));

	ring = qp->srq ? rings_of(qp->srq) : &rings_of(qp)[1];
	if (is_full(ring))
		return -ENOMEM;

	entry = ring_entry(ring);
	*entry = (struct efa_rc_recv_entry) { wr->wr_id, wr->num_sge };
	memcpy(entry + 1, wr->sg_list, wr->num_sge * sizeof(struct ib_sge));
	ring->count++;
	if (!publish(ring))
		return 0;
	return qp->srq ? ib_post_srq_recv(qp->srq, NULL, &bad_wr) : ib_post_send(qp, NULL, NULL);
}

/* @qp is the only one that completes to @cq. */
int queue_poll(struct ib_cq *cq, struct ib_qp *qp, int most, struct ib_wc *wc)
{
	struct ring *ring = rings_of(cq);
	int polled = 0;

	if (!ring)
		return in_any_context(ib_poll_cq(cq, most, wc));

	if (ring->count == ring->header->kernel_count && ring->header->doorbell)
		ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);

	for (; polled < most && ring->count != ring->header->kernel_count; ring->count++) {
		const struct efa_rc_cq_entry *entry = ring_entry(ring);

		wc[polled++] = (struct ib_wc) {
			.wr_id = entry->wr_id,
			.qp = entry->qp_num == qp->qp_num ? qp : NULL,
			.status = entry->status,
			.opcode = entry->opcode,
			.ex.imm_data = entry->imm,
			.byte_len = entry->byte_len,
			.wc_flags = (entry->flags & EFA_RC_WC_WITH_IMM ? IB_WC_WITH_IMM : 0) |
				    (entry->flags & EFA_RC_WC_WITH_INV ? IB_WC_WITH_INVALIDATE : 0),
		};
	}
	ring->header->user_count = ring->count;
	might_sleep();
	return polled;
}

/* Return: whether there are completions already. */
bool queue_arm(struct ib_cq *cq)
{
	struct ring *ring = rings_of(cq);

	if (!ring)
		return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);

	ring->header->armed++;
	return ring->count != ring->header->kernel_count || ring->header->doorbell;
}
