/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connection management, as a link sees it. */
#ifndef EFA_RC_CM_H
#define EFA_RC_CM_H

#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>

struct efa_rc_channel;
struct efa_rc_cm_ops;

/* iw_cm's one user is rdma_cm, whose context is an id that starts with its public part. */
static inline struct rdma_cm_id *efa_rc_rdma_id(const struct iw_cm_id *cm_id)
{
	return cm_id->context;
}

/* A link and its TCP port are in the first network namespace, and any user can make another. */
static inline bool efa_rc_in_our_namespace(const struct iw_cm_id *cm_id)
{
	return net_eq(efa_rc_rdma_id(cm_id)->route.addr.dev_addr.net, &init_net);
}

struct efa_rc_qp_name {
	union ib_gid gid;
	u32 qpn;
};

/* A queue pair's wish for a connection with the one that it has named. */
struct efa_rc_meeting {
	struct ib_device *ibdev;
	int ifindex;
	/* It lasts until the meeting's end. */
	struct efa_rc_channel *channel;
	struct efa_rc_qp_name ours;
	struct efa_rc_qp_name theirs;

	struct hlist_node node;
	struct delayed_work timeout;
};

/* iw_user.c */
int efa_rc_user_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
			struct efa_rc_channel *channel);
int efa_rc_user_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		       struct efa_rc_channel *channel);
void efa_rc_user_id_leaves(struct efa_rc_channel *channel);

/* meeting.c. These sleep, and their caller keeps them apart. */
int efa_rc_meeting_begin(struct efa_rc_meeting *meeting);
void efa_rc_meeting_hurry(struct efa_rc_meeting *meeting);
void efa_rc_meeting_end(struct efa_rc_meeting *meeting);

/* endpoint.c. The rails have changed. */
void efa_rc_endpoints_wake(void);

/* outage.c */
void efa_rc_outages_give_up(void);

/* host.c */
void efa_rc_hosts_init(void);

/* port.c. @ops takes the requests that arrive. */
int efa_rc_port_use(const struct efa_rc_cm_ops *ops);
void efa_rc_port_unuse(void);

/* listener.c */
int efa_rc_create_listen(struct iw_cm_id *cm_id, int backlog);
int efa_rc_destroy_listen(struct iw_cm_id *cm_id);
int efa_rc_listener_raise(struct sockaddr_storage *addr, u16 port_space, struct iw_cm_event *event);

/* iw.c */
extern const struct efa_rc_cm_ops efa_rc_iw_cm_ops;
int efa_rc_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		   struct efa_rc_channel *channel);
int efa_rc_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param,
		  struct efa_rc_channel *channel);
int efa_rc_reject(struct iw_cm_id *cm_id, const void *data, u8 len);

#endif /* EFA_RC_CM_H */
