/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link: the RC device that consumers see, and its verbs. */
#ifndef EFA_RC_LINK_H
#define EFA_RC_LINK_H

#include "fabric/fabric.h"

/* Far from the ids that the kernel assigns, so no user-space provider claims a link. */
#define EFA_RC_DRIVER_ID	((enum rdma_driver_id)0xefac)

#define EFA_RC_MAX_QP		BIT(20)
#define EFA_RC_MAX_WR		SZ_32K
#define EFA_RC_MAX_SRQ_WR	SZ_64K
#define EFA_RC_MAX_INLINE	SZ_1K
#define EFA_RC_MAX_CQE		SZ_4M

struct efa_rc_link {
	struct ib_device ibdev;
	struct efa_rc_user user;
	union ib_gid gid;
	struct efa_rc_keys keys;
	struct efa_rc_stats __percpu *stats;
	/* Each queue pair's proxy, by number. */
	struct xarray qps;
	u32 next_qpn;
};

struct efa_rc_pd {
	struct ib_pd ibpd;
};

struct efa_rc_qp {
	struct ib_qp ibqp;
	struct efa_rc_channel *channel;
	struct ib_qp_cap cap;
	/* The state that was asked for. The connection's own overrides it. */
	enum ib_qp_state state;
	/* A chain of receives has been posted. Under the channel's lock. */
	bool stocked;
};

static inline struct efa_rc_link *to_efa_rc_link(struct ib_device *ibdev)
{
	return container_of(ibdev, struct efa_rc_link, ibdev);
}

static inline struct efa_rc_qp *to_efa_rc_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_rc_qp, ibqp);
}

/* link.c */
int efa_rc_links_init(void);
void efa_rc_links_exit(void);

/* Each file's share of a link's operations. */
extern const struct ib_device_ops efa_rc_query_ops;
extern const struct ib_device_ops efa_rc_memory_ops;
extern const struct ib_device_ops efa_rc_cq_ops;
extern const struct ib_device_ops efa_rc_qp_ops;
extern const struct ib_device_ops efa_rc_srq_ops;
extern const struct ib_device_ops efa_rc_inspect_ops;

/* qp.c */
struct efa_rc_channel *efa_rc_qp_get_channel(struct ib_qp *ibqp);

#endif /* EFA_RC_LINK_H */
