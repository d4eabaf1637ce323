// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting receives, and shared receive queues. A doorbell is due only if a message waits. */

#include <stdlib.h>

#include "provider.h"

int receive_ring_create(struct ring *ring, uint32_t depth, uint32_t max_sge)
{
	ring->max_sge = max_sge;
	return ring_create(ring, depth,
			   sizeof(struct efa_rc_recv_entry) + max_sge * sizeof(struct ibv_sge));
}

static inline int add_receive(struct ring *ring, const struct ibv_recv_wr *wr)
{
	struct efa_rc_recv_entry *entry = ring_next(ring);
	struct ibv_sge *sge = (void *)(entry + 1);

	if ((uint32_t)wr->num_sge > ring->max_sge)
		return EINVAL;
	if (!entry)
		return ENOMEM;

	entry->wr_id = wr->wr_id;
	entry->count = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		sge[i] = wr->sg_list[i];
	ring->count++;
	return 0;
}

/* Those before an error stand. */
static int post(struct ring *ring, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad, bool *doorbell)
{
	int err = 0;

	pthread_spin_lock(&ring->lock);
	while (wr && !(err = add_receive(ring, wr)))
		wr = wr->next;
	*doorbell = ring_publish(ring);
	pthread_spin_unlock(&ring->lock);

	if (err)
		*bad = wr;
	return err;
}

static int post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	bool doorbell;
	int err;

	if (ibqp->state == IBV_QPS_RESET || ibqp->srq) {
		*bad = wr;
		return EINVAL;
	}

	err = post(&to_qp(ibqp)->rq, wr, bad, &doorbell);
	/* That fails only if the link has gone, of which the program has had an event. */
	if (doorbell)
		qp_doorbell(to_qp(ibqp));
	return err;
}

static int post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	bool doorbell;
	int err = post(&to_srq(ibsrq)->ring, wr, bad, &doorbell);

	if (doorbell)
		ibv_cmd_post_srq_recv(ibsrq, NULL, &wr);
	return err;
}

static bool depth_is_valid(struct ibv_context *context, uint32_t depth)
{
	return depth && depth <= limits_of(context)->max_srq_wr;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	struct {
		struct ibv_create_xsrq core;
		struct efa_rc_ring_cmd own;
	} cmd = {};
	struct ib_uverbs_create_srq_resp resp;
	struct srq *srq;
	int err;

	if ((init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) && init->srq_type != IBV_SRQT_BASIC)
		return fail_with(EOPNOTSUPP);
	if (!depth_is_valid(context, init->attr.max_wr) ||
	    init->attr.max_sge > limits_of(context)->max_srq_sge)
		return fail_with(EINVAL);

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;

	init->attr.max_sge = init->attr.max_sge ?: 1;
	err = receive_ring_create(&srq->ring, init->attr.max_wr, init->attr.max_sge);
	cmd.own.ring = ring_place(&srq->ring);
	err = err ?: ibv_cmd_create_srq_ex(context, &srq->verbs, init, &cmd.core, sizeof(cmd),
					   &resp, sizeof(resp));
	if (!err)
		return &srq->verbs.srq;

	ring_destroy(&srq->ring);
	free(srq);
	return fail_with(err);
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	struct ibv_srq_init_attr_ex ex = {
		.srq_context = init->srq_context,
		.attr = init->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *ibsrq = create_srq_ex(pd->context, &ex);

	if (ibsrq)
		init->attr = ex.attr;
	return ibsrq;
}

static int command_modify(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask,
			  const struct ring *ring)
{
	struct {
		struct ibv_modify_srq core;
		struct efa_rc_ring_cmd own;
	} cmd = { .own.ring = ring_place(ring) };

	return ibv_cmd_modify_srq(ibsrq, attr, mask, &cmd.core, sizeof(cmd));
}

/* The kernel may take from either ring meanwhile, and finds the same. */
static int move_srq(struct srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct ring *ring = &srq->ring, other = {};
	int err = receive_ring_create(&other, attr->max_wr, ring->max_sge);

	if (err)
		return err;

	for (uint32_t count = ring->kernel_count; count != ring->count; count++)
		memcpy(ring_entry(&other, count), ring_entry(ring, count), ring->stride);
	other.header->user_count = ring->count;

	err = command_modify(&srq->verbs.srq, attr, mask, &other);
	ring_destroy(err ? &other : ring);
	if (!err) {
		ring->header = other.header;
		ring->mask = other.mask;
	}
	return err;
}

static int resize_srq(struct srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct ring *ring = &srq->ring;
	int err;

	ring_refresh(ring);
	if (!depth_is_valid(srq->verbs.srq.context, attr->max_wr) ||
	    attr->max_wr < ring->count - ring->kernel_count)
		return EINVAL;

	err = attr->max_wr > ring->mask + 1 ? move_srq(srq, attr, mask) :
					      command_modify(&srq->verbs.srq, attr, mask, ring);
	if (!err)
		ring->depth = attr->max_wr;
	return err;
}

static int modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct srq *srq = to_srq(ibsrq);
	int err;

	pthread_spin_lock(&srq->ring.lock);
	err = mask & IBV_SRQ_MAX_WR ? resize_srq(srq, attr, mask) :
				      command_modify(ibsrq, attr, mask, &srq->ring);
	pthread_spin_unlock(&srq->ring.lock);
	return err;
}

static int query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;

	return ibv_cmd_query_srq(ibsrq, attr, &cmd, sizeof(cmd));
}

static int destroy_srq(struct ibv_srq *ibsrq)
{
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (!err) {
		ring_destroy(&to_srq(ibsrq)->ring);
		free(to_srq(ibsrq));
	}
	return err;
}

const struct verbs_context_ops receive_ops = {
	.post_recv = post_recv,
	.create_srq = create_srq,
	.create_srq_ex = create_srq_ex,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.destroy_srq = destroy_srq,
	.post_srq_recv = post_srq_recv,
};
