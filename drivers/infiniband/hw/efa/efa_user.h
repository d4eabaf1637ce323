/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What applications own. They post, poll and arm through mappings, so the
 * driver only sets their queues up, and trusts nothing that they pass it.
 */
#ifndef EFA_USER_H
#define EFA_USER_H

#include <rdma/efa-abi.h>
#include <rdma/ib_umem.h>

#include "efa_objects.h"
#include "efa_udata.h"

struct efa_context {
	struct ib_ucontext ibcontext;
	struct list_head node;
	u16 uarn;			/* no other context has a queue in its pages */
	struct page *dummy;		/* for its revoked mappings */
	/* The slots that are taken in libefa's table of QPs: see efa_user_cq.c. */
	unsigned long *qp_slots;
	u32 num_qp_slots;
};

struct efa_area;

/* Host memory that the device and an application share. */
struct efa_user_ring {
	struct efa_area *area;		/* NULL for no ring */
	void *entries;
	dma_addr_t dma;
	size_t size;			/* whole pages */
	enum dma_data_direction direction;
};

struct efa_user_cq {
	struct ib_cq ibcq;
	struct efa_context *context;
	struct efa_eq *eq;		/* NULL without a completion channel */
	struct efa_user_ring ring;
	struct ib_umem *external;	/* in place of @ring */
	struct efa_area *doorbell;
	u16 cqn;
	u8 entry_size;
	bool long_ids;
};

struct efa_user_qp {
	struct ib_qp ibqp;
	struct efa_context *context;
	struct ib_qp_cap cap;
	u32 handle;
	u16 send_cqn;
	u16 recv_cqn;
	struct efa_area *send_ring;
	struct efa_area *sq_doorbell;
	struct efa_area *rq_doorbell;	/* NULL if the SQ's page has it too */
	struct efa_user_ring recv_ring;

	struct mutex state_lock;	/* @state; held over its admin commands */
	enum ib_qp_state state;
};

/* A verbs counter is one of the device's for successes and another for errors. */
#define EFA_CNTR_ENTRIES	2

/* The buffers that hold the page list of one REG_MR command. */
struct efa_page_list {
	struct efa_list_part *parts;	/* the leaves, then the chunks */
	size_t num_parts;
	size_t num_mapped;
};

static inline struct efa_context *to_efa_context(struct ib_ucontext *ibcontext)
{
	return container_of(ibcontext, struct efa_context, ibcontext);
}

static inline struct efa_user_cq *to_efa_user_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct efa_user_cq, ibcq);
}

static inline struct efa_user_qp *to_efa_user_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_user_qp, ibqp);
}

static inline u32 efa_qp_slot(const struct efa_context *context, u32 qpn)
{
	return qpn & (context->num_qp_slots - 1);
}

static inline u32 efa_max_comp_cntr(const struct efa_limits *limits)
{
	return EFA_CORE_HAS_COMP_CNTR ? limits->max_cntr / EFA_CNTR_ENTRIES : 0;
}

/* Whether the core is destroying objects that their application still uses. */
static inline bool efa_is_removing(struct ib_device *ibdev)
{
	return READ_ONCE(to_efa_ibdev(ibdev)->removing);
}

/* efa_user_context.c */
int efa_user_query_device(struct efa_dev *dev, struct ib_udata *udata);
int efa_context_create(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void efa_context_destroy(struct ib_ucontext *ibcontext);
void efa_contexts_revoke(struct efa_ibdev *verbs);

/* efa_user_mmap.c */
int efa_user_ring_alloc(struct efa_context *context, struct efa_user_ring *ring, size_t size,
			enum dma_data_direction direction);
void efa_user_ring_free(struct efa_dev *dev, struct efa_user_ring *ring);
void efa_user_memory_hand_over(struct efa_destroy_req *req, struct efa_user_ring *ring,
			       struct ib_umem *umem);
int efa_area_add_doorbell(struct efa_context *context, u32 offset, struct efa_area **area);
int efa_area_add_sq(struct efa_context *context, u32 offset, u32 size, struct efa_area **area);
u64 efa_area_key(const struct efa_area *area);
void efa_area_remove(struct efa_area **area);
void efa_areas_revoke(struct efa_context *context);
int efa_area_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
void efa_area_free(struct rdma_user_mmap_entry *entry);

/* efa_page_list.c */
int efa_page_list_build(struct efa_dev *dev, struct efa_page_list *list, struct ib_umem *umem,
			unsigned long page_size, struct efa_cmd *cmd);
void efa_page_list_free(struct efa_dev *dev, struct efa_page_list *list);

/* efa_user_mr.c */
extern const struct uapi_definition efa_user_mr_uapi[];
struct ib_mr *efa_user_mr_pin(struct ib_pd *ibpd, u64 start, u64 length, u64 iova, int access,
			      struct ib_udata *udata);
struct ib_mr *efa_user_mr_import(struct ib_pd *ibpd, int fd, u64 offset, u64 length, u64 iova,
				 int access);
int efa_user_mr_destroy(struct ib_mr *ibmr, struct ib_udata *udata);

/* efa_user_cq.c */
extern const struct uapi_definition efa_user_cq_uapi[];
int efa_user_cq_create(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		       struct uverbs_attr_bundle *attrs);
int efa_user_cq_destroy(struct ib_cq *ibcq);

/* efa_user_qp.c */
int efa_user_qp_create(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata);
int efa_user_qp_modify(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		       struct ib_udata *udata);
int efa_user_qp_query(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_qp_init_attr *init_attr);
int efa_user_qp_destroy(struct ib_qp *ibqp, struct ib_udata *udata);

/* efa_user_cntr.c */
extern const struct ib_device_ops efa_cntr_ops;
extern const struct uapi_definition efa_cntr_uapi[];

#endif /* EFA_USER_H */
