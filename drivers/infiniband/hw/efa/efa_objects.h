/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs objects, less the queues of applications. */
#ifndef EFA_OBJECTS_H
#define EFA_OBJECTS_H

#include <linux/dma-direction.h>
#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/kfifo.h>
#include <rdma/efa_verbs.h>

#include "efa.h"

#define EFA_PORT		1

#define EFA_MODIFY_QP_ATTRS	(IB_QP_STATE | IB_QP_CUR_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY | \
				 IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY | IB_QP_SQ_PSN | \
				 IB_QP_RNR_RETRY)

/* Apart from struct efa_dev, because the core decides when this is freed. */
struct efa_ibdev {
	struct ib_device ibdev;
	struct efa_dev *dev;

	struct mutex contexts_lock;	/* @contexts */
	struct list_head contexts;
	bool removing;
	struct work_struct revocation;	/* of every mapping of the BARs, at a stop */
};

/* An object on its way out, with all that the device may use until then. */
struct efa_remnant {
	struct efa_cmd cmd;		/* that destroys it */
	bool user;
	u32 needs[5];			/* efa_object_id()s or 0; the PD, if any, first */
	union ib_gid gid;		/* of an AH */
	bool exposed;			/* an MR of pages that have been freed */

	void (*release)(struct efa_dev *dev, const struct efa_remnant *remnant);
	void *buffer;
	size_t size;
	dma_addr_t dma;
	enum dma_data_direction direction;
	struct ib_umem *umem;

	struct list_head node;
	unsigned long overdue;
	bool reported;
};

/*
 * Names a PD, CQ or doorbell area by the command that destroys it. All the
 * completion counters of a doorbell area go by that area's number.
 */
static inline u32 efa_object_id(enum efa_opcode opcode, u16 number)
{
	return opcode << 16 | number;
}

struct efa_pd {
	struct ib_pd ibpd;
	u16 pdn;
	struct mutex peers_lock;	/* @peers; held over their admin commands */
	struct list_head peers;
	struct mutex qps_lock;		/* @qps */
	struct list_head qps;
};

struct efa_ah {
	struct ib_ah ibah;
	u16 ahn;
	struct efa_peer *peer;
};

/* The bus by which the device reaches a region, for each enum efa_mr_path. */
struct efa_interconnects {
	u8 valid;
	u8 id[EFA_NUM_PATHS];
};

struct efa_mr {
	struct ib_mr ibmr;
	u16 pdn;
	bool user;			/* its PD is an application's */
	u32 device_lkey;		/* with the last generation given to the device */
	struct efa_interconnects interconnects;
	struct ib_umem *umem;		/* an application's memory */

	/* Fast registration */
	__le64 *pages;
	dma_addr_t pages_dma;
	u32 max_pages;
	u32 num_pages;
	const struct efa_qp *registrar;	/* of the last registration; only to compare */
};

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

static inline struct efa_ibdev *to_efa_ibdev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct efa_ibdev, ibdev);
}

static inline struct efa_dev *to_efa_dev(struct ib_device *ibdev)
{
	return to_efa_ibdev(ibdev)->dev;
}

static inline struct efa_pd *to_efa_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct efa_pd, ibpd);
}

static inline struct efa_ah *to_efa_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct efa_ah, ibah);
}

static inline struct efa_mr *to_efa_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct efa_mr, ibmr);
}

static inline struct efa_cq *to_efa_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct efa_cq, ibcq);
}

static inline struct efa_qp *to_efa_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_qp, ibqp);
}

/* The device numbers these rights as the verbs do. */
static inline u32 efa_supported_access(const struct efa_limits *limits)
{
	return IB_ACCESS_LOCAL_WRITE |
	       (limits->caps & EFA_CAP_RDMA_READ ? IB_ACCESS_REMOTE_READ : 0) |
	       (limits->caps & EFA_CAP_RDMA_WRITE ? IB_ACCESS_REMOTE_WRITE : 0);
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

/* efa_retire.c: destroy commands, and the objects that outlast them. */
void efa_remnants_init(struct efa_dev *dev);
void efa_remnants_drain(struct efa_dev *dev);
int efa_try_destroy(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
		    unsigned int busy_ms);
void efa_force_destroy(struct efa_dev *dev, const struct efa_cmd *cmd, unsigned int busy_ms);
void efa_linger(struct efa_dev *dev, const struct efa_remnant *remnant);
void efa_retire(struct efa_dev *dev, const struct efa_remnant *remnant);
void efa_retire_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 number);
bool efa_revive_ah(struct efa_dev *dev, bool user, u16 pdn, const union ib_gid *gid, u16 *ahn);
void efa_end_exposed_mrs(struct efa_dev *dev, u16 pdn);

/* efa_pd.c */
int efa_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int efa_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* efa_ah.c */
int efa_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr, struct ib_udata *udata);
int efa_destroy_ah(struct ib_ah *ibah, u32 flags);

/* efa_mr.c */
int efa_mr_create(struct ib_pd *ibpd, struct efa_mr *mr, const struct efa_cmd *cmd);
struct efa_remnant efa_mr_remnant(const struct efa_mr *mr);
struct ib_mr *efa_get_dma_mr(struct ib_pd *ibpd, int access);
struct ib_mr *efa_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages);
int efa_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset);
int efa_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

/* efa_cq.c */
int efa_cq_check_attr(struct efa_dev *dev, const struct ib_cq_init_attr *attr, bool events);
int efa_cq_create_on_device(struct ib_cq *ibcq, const struct efa_eq *eq, u8 format,
			    dma_addr_t addr, u16 uarn, struct efa_resp *resp);
int efa_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr);
int efa_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* efa_notify.c */
int efa_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify);
void efa_cq_event(struct efa_cq *cq);
void efa_cq_soft_event(struct irq_work *work);
void efa_cq_ring_doorbell(struct efa_cq *cq, u32 arm);
void efa_cq_halt(struct efa_cq *cq);

/* efa_qp_state.c: for both kinds of QP. */
int efa_qp_change_state(struct ib_qp *ibqp, u32 handle, enum ib_qp_state *state,
			const struct ib_qp_attr *attr, int mask);
int efa_qp_describe(struct ib_qp *ibqp, const struct ib_qp_cap *cap, struct ib_qp_attr *attr,
		    int mask, struct ib_qp_init_attr *init_attr);
int efa_qp_read_state(struct ib_qp *ibqp, u32 handle, struct ib_qp_attr *attr);

/* efa_qp.c */
int efa_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata);
int efa_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int efa_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr);
int efa_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void efa_qp_fail(struct efa_qp *qp);

/* efa_wq.c */
int efa_wq_init(struct efa_wq *wq, struct ib_qp *ibqp, struct ib_cq *ibcq,
		u32 max_wr, u32 max_sge);
void efa_wq_cleanup(struct efa_wq *wq);
int efa_wq_attach(struct efa_wq *wq, enum efa_queue_type type);
void efa_wq_start(struct efa_wq *wq);
bool efa_wq_may_rebind(struct efa_wq *wq, u32 mr_key);
void efa_wq_abandon(struct efa_wq *wq);
void efa_wq_halt(struct efa_wq *wq);
void efa_wq_flush(struct efa_wq *wq);
void efa_wq_flush_request(struct efa_wq *wq, u16 id);

/* efa_post.c */
int efa_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr);
int efa_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);

/* efa_poll.c */
int efa_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
struct efa_wq *efa_cq_find_wq(struct efa_cq *cq, u32 key);
void efa_cq_park(struct efa_wq *wq, const struct efa_cqe *cqe);
void efa_cq_harvest(struct efa_cq *cq);

#endif /* EFA_OBJECTS_H */
