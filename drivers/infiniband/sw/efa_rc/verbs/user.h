/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a link has only for applications. Their objects are the kernel's, with these beside. */
#ifndef EFA_RC_USER_H
#define EFA_RC_USER_H

#include "../cm/cm.h"
#include "link.h"

/* Its list of pages is one allocation. */
#define EFA_RC_MAX_USER_MR	BIT_ULL(39)

/* An application's ring, pinned and mapped for the kernel. */
struct efa_rc_user_ring {
	struct efa_rc_ring ring;
	struct ib_umem *umem;
};

struct efa_rc_user_qp {
	struct efa_rc_user_ring sq;
	struct efa_rc_user_ring rq;
	struct ib_qp_init_attr init;
	/* Guards the rest, and the queue pair's state and channel, which a reset replaces. */
	struct mutex lock;
	/* As they were asked for. */
	struct ib_qp_attr attr;
	bool is_meeting;
	struct efa_rc_meeting meeting;
};

/* user_context.c */
void efa_rc_user_link_init(struct efa_rc_link *link);
void efa_rc_user_query_device(struct ib_device_attr *attr);

/* user_gid.c */
extern const struct ib_device_ops efa_rc_user_gid_ops;
int efa_rc_gids_init(void);
void efa_rc_gids_exit(void);

/* user_memory.c */
extern const struct ib_device_ops efa_rc_user_memory_ops;
int efa_rc_user_dereg_mr(struct ib_mr *ibmr);

/* user_ring.c */
int efa_rc_user_read_cmd(void *cmd, size_t size, struct ib_udata *udata);
int efa_rc_user_ring_pin(struct efa_rc_user_ring *user, struct ib_device *ibdev,
			 const struct efa_rc_ring_place *place, u32 entries, u32 stride);
void efa_rc_user_ring_unpin(struct efa_rc_user_ring *user);
struct efa_rc_ring *efa_rc_user_ring_create(struct ib_device *ibdev, struct ib_udata *udata,
					    u32 entries, u32 stride);
void efa_rc_user_ring_destroy(struct efa_rc_ring *ring);
int efa_rc_user_ring_move(struct efa_rc_srq *srq, struct ib_udata *udata, u32 entries);

/* user_qp.c */
int efa_rc_user_create_qp(struct efa_rc_qp *qp, struct ib_qp_init_attr *attr,
			  struct ib_udata *udata);
void efa_rc_user_destroy_qp(struct efa_rc_qp *qp);
int efa_rc_user_modify_qp(struct efa_rc_qp *qp, const struct ib_qp_attr *attr, int mask);
void efa_rc_user_query_qp(struct efa_rc_qp *qp, struct ib_qp_attr *attr);
void efa_rc_user_doorbell(struct efa_rc_qp *qp);

#endif /* EFA_RC_USER_H */
