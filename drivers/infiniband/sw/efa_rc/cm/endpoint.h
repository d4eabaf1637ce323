/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint is one end of a connection's TCP socket, from the first message
 * to the last. Its work item looks at the socket, the probe, the queue pair and
 * the clock, and turns what it finds into events for proto/handshake.c.
 */
#ifndef EFA_RC_ENDPOINT_H
#define EFA_RC_ENDPOINT_H

#include <rdma/rdma_cm.h>

#include "../fabric/fabric.h"
#include "cm.h"
#include "socket.h"

/* What one end tells the other. */
struct efa_rc_party {
	/* With the RDMA port. */
	struct sockaddr_storage addr;
	struct efa_rc_msg_site site;
	struct efa_rc_msg_terms terms;
	struct efa_rc_msg_private private;
	/* EFA_RC_DIRECT_* that its probe found to work. */
	u8 direct;
};

enum efa_rc_quota {
	/* Incoming handshakes that no consumer has answered yet. */
	EFA_RC_QUOTA_UNANSWERED,
	EFA_RC_QUOTA_CONNECTIONS,
	EFA_RC_QUOTAS
};

struct efa_rc_host {
	struct hlist_node node;
	u64 id;
	u32 users;
	u32 held[EFA_RC_QUOTAS];
};

struct efa_rc_keepalive {
	/* Among the sentinels, among the followers of one, or alone. */
	struct list_head node;
	struct list_head followers;
};

struct efa_rc_endpoint {
	struct kref kref;
	/* iw_cm holds this and not a pointer, as it may drop a request in silence. */
	u32 id;
	struct delayed_work work;
	/* The last link has gone. */
	bool cancelled;
	struct efa_rc_keepalive keepalive;

	/* Guards the rest. Taken inside rdma_cm's locks, and outside the socket's. */
	struct mutex lock;
	enum efa_rc_cm_state state;
	unsigned long deadline;
	bool passive;
	bool holds[EFA_RC_QUOTAS];
	/* The connection's, and that of the peer's last message. */
	u8 version;
	u8 peer_version;
	u16 port_space;
	struct efa_rc_party local;
	struct efa_rc_party remote;

	/* Each is held from when it is known until the end. */
	struct efa_rc_host *host;
	struct iw_cm_id *cm_id;
	struct efa_rc_channel *channel;
	struct efa_rc_rail *rail;
	struct efa_rc_peer *peer;
	struct efa_rc_probe probe;
	struct efa_rc_socket socket;

	/* Why it ended, whether that is the peer's word, and the error for EFA_RC_REASON_TCP. */
	enum efa_rc_reason reason;
	bool rejected_by_peer;
	int tcp_error;

	u32 received;
	struct efa_rc_msg in;
	struct efa_rc_msg out;
};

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

/* endpoint.c */
struct efa_rc_endpoint *efa_rc_endpoint_create(enum efa_rc_cm_state state,
					       const struct sockaddr_storage *remote);
struct efa_rc_endpoint *efa_rc_endpoint_acquire(u32 id);
void efa_rc_endpoint_release(struct efa_rc_endpoint *ep);
void efa_rc_endpoint_handle(struct efa_rc_endpoint *ep, unsigned int event);
void efa_rc_endpoint_abort(struct efa_rc_endpoint *ep, enum efa_rc_reason reason);
void efa_rc_endpoints_cancel(void);

/* actions.c */
enum efa_rc_reason efa_rc_endpoint_act(struct efa_rc_endpoint *ep, enum efa_rc_cm_action action);
enum efa_rc_reason efa_rc_endpoint_pick_rail(struct efa_rc_endpoint *ep, int node);

/* host.c */
struct efa_rc_host *efa_rc_host_get(const struct sockaddr_storage *addr);
void efa_rc_host_put(struct efa_rc_host *host);
bool efa_rc_quota_take(struct efa_rc_endpoint *ep, enum efa_rc_quota quota);
void efa_rc_quota_return(struct efa_rc_endpoint *ep, enum efa_rc_quota quota);

/* keepalive.c */
void efa_rc_keepalive_join(struct efa_rc_endpoint *ep);
void efa_rc_keepalive_leave(struct efa_rc_endpoint *ep);

/* reason.c */
int efa_rc_reason_errno(const struct efa_rc_endpoint *ep);
void efa_rc_log_refusal(const struct efa_rc_endpoint *ep);
void efa_rc_log_loss(const struct efa_rc_endpoint *ep);

/* listener.c */
struct ib_device *efa_rc_link_at(struct sockaddr_storage *addr);
int efa_rc_listener_raise(struct sockaddr_storage *addr, u16 port_space, struct iw_cm_event *event);

#endif /* EFA_RC_ENDPOINT_H */
