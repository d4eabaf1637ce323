// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. Neither a poll nor an arming takes a system call. */

#include <stdlib.h>

#include "provider.h"

#define CQ_FLAGS	(IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)

static void give_back(struct ring *ring)
{
	__atomic_store_n(&ring->header->user_count, ring->count, __ATOMIC_RELEASE);
}

/* A program that has written over the count is not to loop through billions of entries. */
static void refresh(struct ring *ring)
{
	ring_refresh(ring);
	if (ring->kernel_count - ring->count > ring->mask + 1)
		ring->kernel_count = ring->count;
}

/* It has been emptied. Return: whether there are more. */
static bool look_again(struct cq *cq)
{
	struct ring *ring = &cq->ring;

	refresh(ring);
	if (ring->kernel_count == ring->count &&
	    __atomic_load_n(&ring->header->doorbell, __ATOMIC_RELAXED)) {
		give_back(ring);
		ibv_cmd_req_notify_cq(&cq->verbs.cq, 0);
		refresh(ring);
	}
	return ring->kernel_count != ring->count;
}

/* The last one is done with. */
static inline const struct efa_rc_cq_entry *next_entry(struct cq *cq)
{
	while (cq->ring.count != cq->ring.kernel_count || look_again(cq)) {
		const struct efa_rc_cq_entry *entry = ring_entry(&cq->ring, cq->ring.count++);

		if (entry->qp_num)
			return entry;
	}
	return NULL;
}

/* The kernel adds none for this queue pair any more. No other has the number 0. */
void cq_forget(struct ibv_cq *ibcq, uint32_t qp_num)
{
	/* It may be dealing with a completion in error. */
	bool polling = __atomic_load_n(&to_cq(ibcq)->poller, __ATOMIC_RELAXED) == pthread_self();
	struct ring *ring = &to_cq(ibcq)->ring;

	if (!polling)
		pthread_spin_lock(&ring->lock);
	refresh(ring);
	for (uint32_t count = ring->count; count != ring->kernel_count; count++) {
		struct efa_rc_cq_entry *entry = ring_entry(ring, count);

		if (entry->qp_num == qp_num)
			entry->qp_num = 0;
	}
	if (!polling)
		pthread_spin_unlock(&ring->lock);
}

static int poll_cq(struct ibv_cq *ibcq, int most, struct ibv_wc *wc)
{
	const struct efa_rc_cq_entry *entry;
	struct cq *cq = to_cq(ibcq);
	int polled = 0;

	pthread_spin_lock(&cq->ring.lock);
	while (polled < most && (entry = next_entry(cq)))
		wc[polled++] = (struct ibv_wc) {
			.wr_id = entry->wr_id,
			.status = entry->status,
			.opcode = entry->opcode,
			.vendor_err = entry->vendor_err,
			.byte_len = entry->byte_len,
			.imm_data = entry->imm,
			.qp_num = entry->qp_num,
			.wc_flags = entry->flags,
		};
	give_back(&cq->ring);
	pthread_spin_unlock(&cq->ring.lock);
	return polled;
}

static int req_notify_cq(struct ibv_cq *ibcq, int solicited_only)
{
	struct efa_rc_ring_header *header = to_cq(ibcq)->ring.header;

	__atomic_fetch_add(solicited_only ? &header->armed_solicited : &header->armed, 1,
			   __ATOMIC_RELAXED);
	/* The kernel adds a completion and then reads this, so one of us sees the other. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return 0;
}

static const struct efa_rc_cq_entry *current_of(struct ibv_cq_ex *ex)
{
	return to_cq(ibv_cq_ex_to_cq(ex))->current;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = to_cq(ibv_cq_ex_to_cq(ex));

	cq->current = next_entry(cq);
	if (!cq->current)
		return ENOENT;

	ex->wr_id = cq->current->wr_id;
	ex->status = cq->current->status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = to_cq(ibv_cq_ex_to_cq(ex));

	give_back(&cq->ring);
	__atomic_store_n(&cq->poller, 0, __ATOMIC_RELAXED);
	pthread_spin_unlock(&cq->ring.lock);
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct cq *cq = to_cq(ibv_cq_ex_to_cq(ex));
	int err;

	if (attr->comp_mask)
		return EINVAL;

	pthread_spin_lock(&cq->ring.lock);
	__atomic_store_n(&cq->poller, pthread_self(), __ATOMIC_RELAXED);
	err = next_poll(ex);
	if (err)
		end_poll(ex);
	return err;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return current_of(ex)->opcode;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *ex)
{
	return current_of(ex)->vendor_err;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
	return current_of(ex)->byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *ex)
{
	return current_of(ex)->imm;
}

static uint32_t read_qp_num(struct ibv_cq_ex *ex)
{
	return current_of(ex)->qp_num;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ex)
{
	return current_of(ex)->flags;
}

/* For the fields that only a datagram has. */
static uint32_t read_no_word(struct ibv_cq_ex *ex)
{
	return 0;
}

static uint8_t read_no_byte(struct ibv_cq_ex *ex)
{
	return 0;
}

static void init_ex(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_wc_flags = read_wc_flags;
	ex->read_src_qp = read_no_word;
	ex->read_slid = read_no_word;
	ex->read_sl = read_no_byte;
	ex->read_dlid_path_bits = read_no_byte;
}

static bool size_is_valid(struct ibv_context *context, int cqe)
{
	return cqe > 0 && cqe <= limits_of(context)->max_cqe;
}

static struct ibv_cq *create_cq(struct ibv_context *context, int cqe,
				struct ibv_comp_channel *channel, int vector)
{
	struct {
		struct ibv_create_cq core;
		struct efa_rc_ring_cmd own;
	} cmd;
	struct ib_uverbs_create_cq_resp resp;
	struct cq *cq;
	int err;

	if (!size_is_valid(context, cqe))
		return fail_with(EINVAL);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	err = ring_create(&cq->ring, cqe, sizeof(struct efa_rc_cq_entry));
	cmd.own.ring = ring_place(&cq->ring);
	err = err ?: ibv_cmd_create_cq(context, cqe, channel, vector, &cq->verbs.cq, &cmd.core,
				       sizeof(cmd), &resp, sizeof(resp));
	if (!err)
		return &cq->verbs.cq;

	ring_destroy(&cq->ring);
	free(cq);
	return fail_with(err);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_cq *ibcq;

	if ((attr->wc_flags & ~IBV_WC_STANDARD_FLAGS) ||
	    (attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    (attr->comp_mask && (attr->flags & ~CQ_FLAGS)))
		return fail_with(EOPNOTSUPP);

	ibcq = create_cq(context, attr->cqe, attr->channel, attr->comp_vector);
	if (!ibcq)
		return NULL;

	init_ex(&to_cq(ibcq)->verbs.cq_ex);
	return &to_cq(ibcq)->verbs.cq_ex;
}

/* What does not fit in the ring waits in the kernel, so a CQ holds any number as it is. */
static int resize_cq(struct ibv_cq *ibcq, int cqe)
{
	if (!size_is_valid(ibcq->context, cqe))
		return EINVAL;

	ibcq->cqe = cqe;
	return 0;
}

static int modify_cq(struct ibv_cq *ibcq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return ibv_cmd_modify_cq(ibcq, attr, &cmd, sizeof(cmd));
}

static int destroy_cq(struct ibv_cq *ibcq)
{
	int err = ibv_cmd_destroy_cq(ibcq);

	if (!err) {
		ring_destroy(&to_cq(ibcq)->ring);
		free(to_cq(ibcq));
	}
	return err;
}

const struct verbs_context_ops cq_ops = {
	.create_cq = create_cq,
	.create_cq_ex = create_cq_ex,
	.resize_cq = resize_cq,
	.modify_cq = modify_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
};
