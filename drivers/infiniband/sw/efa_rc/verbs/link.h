/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link: the RC device that consumers see, and its verbs. */
#ifndef EFA_RC_LINK_H
#define EFA_RC_LINK_H

#include "../fabric/adapters.h"
#include "../proto/channel.h"

#define EFA_RC_MAX_QP		BIT(20)
#define EFA_RC_MAX_WR		SZ_32K
#define EFA_RC_MAX_SRQ_WR	SZ_64K
#define EFA_RC_MAX_CQE		SZ_4M

struct efa_rc_link {
	struct ib_device ibdev;
	struct efa_rc_user user;
	/* It serves applications too. */
	bool for_users;
	int ifindex;
	/* The interface's Ethernet address. */
	union ib_gid gid;
	/* For applications: GID 0, as the core was last told of it. */
	union ib_gid first_gid;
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
	/* NULL for the kernel's, and in a proxy. */
	struct efa_rc_user_qp *user;
};

static inline struct efa_rc_link *to_efa_rc_link(struct ib_device *ibdev)
{
	return container_of(ibdev, struct efa_rc_link, ibdev);
}

static inline struct efa_rc_qp *to_efa_rc_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct efa_rc_qp, ibqp);
}

DEFINE_FREE(efa_rc_channel, struct efa_rc_channel *, efa_rc_channel_put(_T))

/* link.c */
int efa_rc_links_init(void);
void efa_rc_links_exit(void);

/* Each file's share of a link's operations. */
extern const struct ib_device_ops efa_rc_query_ops;
extern const struct ib_device_ops efa_rc_memory_ops;
extern const struct ib_device_ops efa_rc_cq_ops;
extern const struct ib_device_ops efa_rc_qp_ops;
extern const struct ib_device_ops efa_rc_iw_ops;
extern const struct ib_device_ops efa_rc_srq_ops;
extern const struct ib_device_ops efa_rc_inspect_ops;

/* qp.c */
struct efa_rc_channel *efa_rc_qp_new_channel(struct efa_rc_qp *qp,
					     const struct ib_qp_init_attr *attr,
					     struct efa_rc_rings rings);

/* proxy.c */
int efa_rc_proxy_create(struct efa_rc_qp *qp);
int efa_rc_proxy_replace(struct efa_rc_qp *qp, struct efa_rc_channel *channel);
void efa_rc_proxy_destroy(struct efa_rc_qp *qp);
struct efa_rc_channel *efa_rc_qp_get_channel(struct ib_qp *ibqp);

#endif /* EFA_RC_LINK_H */
