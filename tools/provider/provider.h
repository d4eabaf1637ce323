/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The libibverbs provider for efa_rc's links. The protocol is the kernel's, so this only
 * fills and empties the rings of <rdma/efa_rc-abi.h>.
 */
#ifndef PROVIDER_H
#define PROVIDER_H

#include <infiniband/driver.h>
#include <rdma/efa_rc-abi.h>

struct ring {
	/* For the threads that post or poll. */
	pthread_spinlock_t lock;
	struct efa_rc_ring_header *header;
	uint32_t mask;
	uint32_t stride;
	/* Ours, which may be ahead of the header's; and the kernel's, as last seen. */
	uint32_t count;
	uint32_t kernel_count;
	/* Of a work queue. */
	uint32_t depth;
	uint32_t max_sge;
};

struct context {
	struct verbs_context verbs;
	struct ibv_device_attr limits;
};

struct cq {
	struct verbs_cq verbs;
	struct ring ring;
	/* Between ibv_start_poll() and ibv_end_poll(): the entry, and who has the lock. */
	const struct efa_rc_cq_entry *current;
	pthread_t poller;
};

struct qp {
	struct verbs_qp verbs;
	struct ring sq;
	/* It has no memory if there is an SRQ. */
	struct ring rq;
	uint32_t max_inline;
	/* Between ibv_wr_start() and ibv_wr_complete(): the last entry, and the first error. */
	struct efa_rc_send_entry *current;
	int error;
};

struct srq {
	struct verbs_srq verbs;
	struct ring ring;
};

static inline const struct ibv_device_attr *limits_of(struct ibv_context *context)
{
	return &container_of(context, struct context, verbs.context)->limits;
}

static inline struct cq *to_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct cq, verbs.cq);
}

static inline struct qp *to_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct qp, verbs.qp);
}

static inline struct srq *to_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct srq, verbs.srq);
}

/* For the verbs that return an object. */
static inline void *fail_with(int err)
{
	errno = err;
	return NULL;
}

static inline void *ring_entry(const struct ring *ring, uint32_t count)
{
	return (void *)(ring->header + 1) + (size_t)(count & ring->mask) * ring->stride;
}

static inline void ring_refresh(struct ring *ring)
{
	ring->kernel_count = __atomic_load_n(&ring->header->kernel_count, __ATOMIC_ACQUIRE);
}

/* Return: the next entry of a work queue, which is not counted yet; or NULL if it is full. */
static inline void *ring_next(struct ring *ring)
{
	if (ring->count - ring->kernel_count >= ring->depth)
		ring_refresh(ring);
	if (ring->count - ring->kernel_count >= ring->depth)
		return NULL;
	return ring_entry(ring, ring->count);
}

/* Hand over a work queue's new entries. Return: whether to ring its doorbell. */
static inline bool ring_publish(struct ring *ring)
{
	/* The kernel sets the word and then reads the count, so one of us sees the other. */
	__atomic_store_n(&ring->header->user_count, ring->count, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&ring->header->doorbell, __ATOMIC_SEQ_CST);
}

/* ring.c */
int ring_create(struct ring *ring, uint32_t depth, uint32_t stride);
void ring_destroy(struct ring *ring);
struct efa_rc_ring_place ring_place(const struct ring *ring);

/* Each file's share of a context's operations. */
extern const struct verbs_context_ops memory_ops, cq_ops, qp_ops, send_ops, receive_ops;

/* cq.c */
void cq_forget(struct ibv_cq *ibcq, uint32_t qp_num);

/* qp.c */
int qp_doorbell(struct qp *qp);

/* send.c */
int send_init_ex(struct qp *qp, uint64_t operations);

/* receive.c */
int receive_ring_create(struct ring *ring, uint32_t depth, uint32_t max_sge);

#endif /* PROVIDER_H */
