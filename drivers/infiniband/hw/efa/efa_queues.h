/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The kernel's CQs and QPs at work: their requests, completions and events. */
#ifndef EFA_QUEUES_H
#define EFA_QUEUES_H

#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/kfifo.h>
#include <rdma/efa_verbs.h>

#include "efa_control.h"

#define EFA_REQ_POSTED		BIT(16)
#define EFA_REQ_PARKED		BIT(17)

struct efa_request {
	u64 wr_id;
	u32 tag;			/* its id and one EFA_REQ_*; 0 when free */
	u32 length;			/* of the local buffers */
	u32 mr_key;			/* of a registration or invalidation */
	enum ib_wc_opcode opcode;
};

enum efa_wq_state {
	EFA_WQ_IDLE,			/* posts are refused */
	EFA_WQ_LIVE,			/* posts go to the device */
	EFA_WQ_HALTED,			/* posts and errors are held, as DMA may go on */
	EFA_WQ_FLUSHED,			/* posts complete at once, in error */
};

/* The requests outstanding on a send or receive queue: see efa_wq.c. */
struct efa_wq {
	struct efa_request *requests;
	u16 *free_ids;
	u32 mask;			/* of an index into either array */
	u32 max_wr;
	u32 max_sge;
	u32 key;			/* efa_wq_key(), or 0 until attached */
	struct ib_qp *ibqp;
	struct efa_cq *cq;
	void __iomem *doorbell;

	spinlock_t lock;		/* @state, @posted and the device's ring */
	enum efa_wq_state state;	/* leaves LIVE under the CQ's lock too */
	u32 posted;

	/* Under the CQ's lock */
	u32 completed;
	bool abandoned;			/* nobody is to see its completions */
	struct hlist_node cq_node;
	struct list_head parked_node;
	DECLARE_KFIFO_PTR(parked, struct efa_cqe);
	struct efa_cqe *parked_buffer;
};

struct efa_sq {
	struct efa_wq wq;
	struct efa_wqe __iomem *ring;
	u32 depth;
	u32 max_batch;			/* entries for each doorbell */
	u32 max_inline;
	u32 max_plain;			/* the longest send of efa_sq_push_plain(), or 0 */
	u32 implied_flags;		/* IB_SEND_SIGNALED, or none */
};

struct efa_rq {
	struct efa_wq wq;
	struct efa_recv_desc *ring;
	dma_addr_t ring_dma;
	u32 depth;			/* in descriptors */
	u32 produced;
};

struct efa_qp {
	struct ib_qp ibqp;
	const struct efa_limits *limits;
	struct efa_sq sq;
	struct efa_rq rq;

	struct mutex state_lock;	/* @state; held over its admin commands */
	enum ib_qp_state state;		/* IB_QPS_ERR: the device's QP is gone */
	u32 handle;
	struct list_head dev_node;
	struct list_head pd_node;
};

#define EFA_CQ_HASH_BITS	5
#define EFA_NO_KEY		U32_MAX

struct efa_cq {
	struct ib_cq ibcq;
	struct efa_dev *dev;

	spinlock_t lock;		/* down to @events */
	struct efa_ring *sub_cqs;
	u16 num_sub_cqs;
	struct efa_ring *turn;		/* the one to poll first */
	struct list_head parked;	/* work queues with parked completions */
	DECLARE_HASHTABLE(queues, EFA_CQ_HASH_BITS);
	struct efa_wq *recent;		/* the queue of the last entry polled */
	u32 recent_key;			/* its key, or EFA_NO_KEY */
	u32 reserved;			/* entries that its work queues may fill */
	u32 num_queues;			/* those in @queues, and flushed ones too */
	int until_doorbell;		/* entries to poll before the device is told */
	bool halted;			/* the doorbell must not be written */
	bool armed;			/* the consumer waits for a call */
	bool ever_armed;		/* on the device */
	u8 events;			/* received from the device */

	struct efa_eq *eq;		/* NULL on a device without EQs */
	void __iomem *doorbell;
	struct irq_work soft_event;

	struct mutex attach_lock;	/* see efa_qp_lock_cqs() */

	u16 cqn;
	void *buffer;
	size_t buffer_size;
	dma_addr_t buffer_dma;
	struct list_head dev_node;
};

static inline struct efa_cq *to_efa_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct efa_cq, ibcq);
}

static inline struct efa_qp *to_efa_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_qp, ibqp);
}

/* Whether two keys are generations of one MR. */
static inline bool efa_same_mr(u32 key, u32 other)
{
	return !((key ^ other) & ~EFA_MR_GEN_MASK);
}

/* Names a work queue by the two things that a completion says about it. */
static inline u32 efa_wq_key(u16 qpn, enum efa_queue_type type)
{
	return FIELD_PREP(EFA_KEY_QPN, qpn) | FIELD_PREP(EFA_KEY_QUEUE, type);
}

static inline struct efa_request *efa_wq_request(const struct efa_wq *wq, u16 id)
{
	return &wq->requests[id & wq->mask];
}

static inline bool efa_request_is_posted(const struct efa_request *request, u16 id)
{
	/* Pairs with the release in efa_wq_commit(). */
	return smp_load_acquire(&request->tag) == (id | EFA_REQ_POSTED);
}

/* efa_notify.c */
int efa_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify);
void efa_cq_event(struct efa_cq *cq, bool from_device);
void efa_cq_soft_event(struct irq_work *work);
void efa_cq_ring_doorbell(struct efa_cq *cq, u32 arm);
void efa_cq_halt(struct efa_cq *cq);

/* efa_event.c */
int efa_aenq_open(struct efa_dev *dev);
void efa_aenq_poll(struct efa_dev *dev);
int efa_eqs_create(struct efa_dev *dev);
void efa_eqs_destroy(struct efa_dev *dev);
struct efa_eq *efa_eq_for_user(struct efa_dev *dev, u32 vector);
void efa_eq_poll(struct efa_eq *eq, bool rearm);
bool efa_eq_expect_irq(struct efa_eq *eq);
unsigned int efa_eq_poll_missed(struct efa_eq *eq);
int efa_eq_attach(struct efa_eq *eq, u16 cqn, struct ib_cq *ibcq);
void efa_eq_detach(struct efa_eq *eq, u16 cqn);
void efa_eq_sync(struct efa_eq *eq);
void efa_events_halt(struct efa_dev *dev);

/* efa_poll.c */
int efa_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
struct efa_wq *efa_cq_find_wq(struct efa_cq *cq, u32 key);
void efa_cq_park(struct efa_wq *wq, const struct efa_cqe *cqe);
void efa_cq_park_all(struct efa_cq *cq);

/* efa_wq.c */
int efa_wq_init(struct efa_wq *wq, struct ib_qp *ibqp, struct ib_cq *ibcq,
		u32 max_wr, u32 max_sge);
void efa_wq_cleanup(struct efa_wq *wq);
int efa_wq_attach(struct efa_wq *wq, enum efa_queue_type type);
void efa_wq_start(struct efa_wq *wq);
bool efa_wq_has_mr_request(struct efa_wq *wq, u32 mr_key);
void efa_wq_abandon(struct efa_wq *wq);
void efa_wq_halt(struct efa_wq *wq);
void efa_wq_flush(struct efa_wq *wq);
void efa_wq_flush_request(struct efa_wq *wq, u16 id);

#endif /* EFA_QUEUES_H */
