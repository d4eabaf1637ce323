/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: An endpoint
 *
 * An endpoint is one end of a connection's TCP socket, from the first message to
 * the last. Its work item looks at the socket, the probe, the channel and the clock,
 * and turns what it finds into events. handshake.c says which actions each calls for,
 * and actions.c carries them out. The two ends name their adapters, probe the way
 * between them, and agree on terms. After that, until one end closes, they use the
 * socket to give the connection more paths (join.c), and as a sign that the peer is
 * there (keepalive.c).
 *
 * The work owns the endpoint, and frees it. A front end starts or answers a
 * handshake for a consumer, and hears of it through &struct efa_rc_cm_ops. iw.c and
 * listener.c are the front end for iw_cm, and meeting.c that for queue pairs that name
 * each other. HELLO says which it is for.
 *
 * Every failure and time limit is the same event. It fails the channel, tells the
 * peer why if the socket allows, and gives the front end exactly one last call. But a
 * connect that has only had the wrong adapters starts again, with others (attempt.c).
 */
#ifndef EFA_RC_ENDPOINT_H
#define EFA_RC_ENDPOINT_H

#include "../fabric/adapters.h"
#include "../fabric/peer.h"
#include "../fabric/probe.h"
#include "../proto/channel.h"
#include "handshake.h"
#include "socket.h"

struct efa_rc_endpoint;

/**
 * struct efa_rc_cm_ops - how an endpoint reports to its front end, under its lock
 * @listens: return whether a consumer listens at its local address
 * @request: offer the request to that consumer, who answers later, or accept it by attaching
 *	a channel. Return 0, -ENOENT if the consumer has gone, or another error if it is busy.
 * @established: the channel has started. If this fails, it was the last call.
 * @refused: a connect has failed, with an error for the consumer
 * @closed: the connection has ended
 *
 * A front end has all of the last three, or none.
 */
struct efa_rc_cm_ops {
	bool (*listens)(struct efa_rc_endpoint *ep);
	int (*request)(struct efa_rc_endpoint *ep);
	int (*established)(struct efa_rc_endpoint *ep);
	void (*refused)(struct efa_rc_endpoint *ep, int err);
	void (*closed)(struct efa_rc_endpoint *ep);
};

/* What one end tells the other. */
struct efa_rc_party {
	/* With the RDMA port. */
	struct sockaddr_storage addr;
	struct efa_rc_msg_adapter adapter;
	struct efa_rc_msg_terms terms;
	struct efa_rc_msg_private private;
	/* EFA_RC_DIRECT_* that its probe found to work. */
	u8 direct;
	u16 features;
};

enum efa_rc_quota {
	/* Incoming handshakes that no consumer has answered yet. */
	EFA_RC_QUOTA_UNANSWERED,
	EFA_RC_QUOTA_CONNECTIONS,
	/* Those of a connection beyond one. Each takes a handle of a lane's. */
	EFA_RC_QUOTA_PATHS,
	EFA_RC_QUOTAS
};

struct efa_rc_host {
	struct hlist_node node;
	u64 id;
	u32 users;
	/* By the kernel's consumers, and by applications. */
	u32 held[2][EFA_RC_QUOTAS];
	/* Its connections that wait for a path. */
	u32 stranded;
	/* Those of its adapters that it has named for further paths. */
	struct list_head adapters;
};

struct efa_rc_keepalive {
	/* Among the leaders, or among the followers of one. */
	struct list_head node;
	struct list_head followers;
	bool leads;
	/* Its socket has a follower's pace. This one is under its endpoint's lock. */
	bool slow;
	/* TCP has been silent for too long, as a leader has found. It may be read with no lock. */
	bool alarmed;
	/* In jiffies: the last sign of life by TCP that it knows of, and when the alarm came. */
	unsigned long heard;
	unsigned long alarmed_at;
};

struct efa_rc_attempts {
	/* EFA_RC_ATTEMPT_* of the one that is under way. The rest is the connecting end's. */
	u8 flags;
	u32 unanswered;
	/* In jiffies, for a peer that is not ready yet. */
	unsigned long pause;
	/* In jiffies: when the first began, when the next may, and after when that is the last. */
	unsigned long first_at;
	unsigned long next_at;
	unsigned long last_at;
};

enum efa_rc_join_state {
	/* The connecting end waits for the other to agree. */
	EFA_RC_JOIN_ASKED,
	EFA_RC_JOIN_PROBING,
	EFA_RC_JOIN_UP,
};

/* What an endpoint knows of one of its channel's open paths. */
struct efa_rc_join {
	enum efa_rc_join_state state;
	unsigned long deadline;
	union ib_gid ours;
	/* Only its GID, until the peer has agreed. */
	struct efa_rc_msg_adapter theirs;
	u16 their_handle;
	u8 direct;
	/* Its host is charged for the adapter in @theirs. */
	bool charged;
	/* These three are held until it is up. */
	struct efa_rc_rail *rail;
	struct efa_rc_peer *peer;
	struct efa_rc_probe probe;
};

struct efa_rc_joins {
	struct efa_rc_join *at[EFA_RC_MAX_PATHS];
	/* The last that each number has had. */
	u32 epochs[EFA_RC_MAX_PATHS];
	/* The channel's, as last seen. */
	struct efa_rc_channel_view view;
	/* What the socket has last carried, each way. */
	struct efa_rc_roster told;
	struct efa_rc_roster heard;
	/* The listening end's adapters, as the connecting end has been told. */
	union ib_gid gids[EFA_RC_MAX_PATHS];
	u32 nr_gids;
	/* When the connecting end may ask for paths again, and its last pause. */
	unsigned long retry_at;
	unsigned long pause;
	unsigned long hastened_at;
	/* No path has been proven since then, or 0. A moment later, that makes it stranded. */
	unsigned long outage_since;
	bool stranded;
	/* The peer is owed PATHS, whatever else has changed. */
	bool news;
	/* Why the socket takes no more. */
	int send_error;
	/* The connection's own, which the rest replace. */
	struct efa_rc_join first;
};

struct efa_rc_endpoint {
	struct kref kref;
	const struct efa_rc_cm_ops *ops;
	/* A front end holds this and not a pointer, as it may drop a request in silence. */
	u32 id;
	struct delayed_work work;
	/* Until this is set, under the lock, @work only starts @plain_work, with a reference. */
	bool has_reserves;
	struct work_struct plain_work;
	/* The last link has gone. */
	bool cancelled;
	/* Since its work last looked. */
	int rails_changed;
	struct efa_rc_keepalive keepalive;

	/* Guards the rest. Taken inside rdma_cm's locks, and outside the socket's. */
	struct mutex lock;
	enum efa_rc_cm_state state;
	unsigned long deadline;
	/* Once it is established: its work is to run again by @deadline. */
	bool has_deadline;
	bool passive;
	/* The two queue pairs have named each other. */
	bool by_number;
	/* They are one and the same. */
	bool loopback;
	/* An application has asked for it, so it is held to their share of each quota. */
	bool user;
	u8 holds[EFA_RC_QUOTAS];
	/* The connection's, and that of the peer's last message. */
	u8 version;
	u8 peer_version;
	u16 port_space;
	struct efa_rc_party local;
	struct efa_rc_party remote;
	struct efa_rc_attempts attempts;

	/* Each is held from when it is known until the end; the rail and socket, of an attempt. */
	struct efa_rc_host *host;
	/* The front end's own. */
	void *context;
	struct efa_rc_channel *channel;
	struct efa_rc_rail *rail;
	struct efa_rc_joins *joins;
	struct efa_rc_socket socket;
	/* For the first path, until the channel has that. */
	struct efa_rc_peer *peer;
	struct efa_rc_probe probe;
	unsigned long probed_at;

	/* Why it ended, whether that is the peer's word, and the error for EFA_RC_REASON_TCP. */
	enum efa_rc_reason reason;
	bool rejected_by_peer;
	int tcp_error;

	u32 received;
	struct efa_rc_msg in;
	struct efa_rc_msg out;
};

/* endpoint.c */
struct efa_rc_endpoint *efa_rc_endpoint_create(const struct efa_rc_cm_ops *ops,
					       enum efa_rc_cm_state state,
					       const struct sockaddr_storage *remote);
struct efa_rc_endpoint *efa_rc_endpoint_acquire(u32 id);
void efa_rc_endpoint_release(struct efa_rc_endpoint *ep);
void efa_rc_endpoint_handle(struct efa_rc_endpoint *ep, unsigned int event);
void efa_rc_endpoint_abort(struct efa_rc_endpoint *ep, enum efa_rc_reason reason);
void efa_rc_endpoint_run_by(struct efa_rc_endpoint *ep, unsigned long when);
void efa_rc_endpoints_cancel(void);

/* actions.c */
enum efa_rc_reason efa_rc_endpoint_act(struct efa_rc_endpoint *ep, enum efa_rc_cm_action action);
int efa_rc_endpoint_attach(struct efa_rc_endpoint *ep, struct efa_rc_channel *channel, u32 ird,
			   u32 ord);
int efa_rc_endpoint_open_path(struct efa_rc_endpoint *ep);
enum efa_rc_reason efa_rc_endpoint_renew_peer(struct efa_rc_endpoint *ep, bool probing);
void efa_rc_endpoint_end_probe(struct efa_rc_endpoint *ep);

/* attempt.c */
void efa_rc_attempts_init(struct efa_rc_endpoint *ep);
enum efa_rc_reason efa_rc_attempt_begin(struct efa_rc_endpoint *ep);
enum efa_rc_reason efa_rc_attempt_answer(struct efa_rc_endpoint *ep, u8 flags);
enum efa_rc_reason efa_rc_attempt_lacks_adapter(const struct efa_rc_endpoint *ep);
bool efa_rc_attempt_is_unanswered(const struct efa_rc_endpoint *ep);
bool efa_rc_attempt_will_repeat(const struct efa_rc_endpoint *ep);
void efa_rc_attempt_end(struct efa_rc_endpoint *ep);
void efa_rc_attempt_hang_up(struct efa_rc_endpoint *ep);

/* join.c. A reason other than 0 ends the connection. */
void efa_rc_joins_start(struct efa_rc_endpoint *ep);
void efa_rc_joins_end(struct efa_rc_endpoint *ep);
void efa_rc_joins_tend(struct efa_rc_endpoint *ep);
enum efa_rc_reason efa_rc_take_paths(struct efa_rc_endpoint *ep);
enum efa_rc_reason efa_rc_take_join(struct efa_rc_endpoint *ep);
bool efa_rc_rail_suits(struct efa_rc_endpoint *ep, struct efa_rc_rail *rail);
void efa_rc_join_ask(struct efa_rc_endpoint *ep, struct efa_rc_rail *rail, const union ib_gid *gid);

/* pairing.c */
void efa_rc_pairing_tend(struct efa_rc_endpoint *ep);
void efa_rc_pairing_hasten(struct efa_rc_endpoint *ep);

/* outage.c */
u32 efa_rc_outage_limit(void);
void efa_rc_outage_tend(struct efa_rc_endpoint *ep);
void efa_rc_outage_end(struct efa_rc_endpoint *ep, bool resumed);

/* host.c */
struct efa_rc_host *efa_rc_host_get(const struct sockaddr_storage *addr);
void efa_rc_host_put(struct efa_rc_host *host);
bool efa_rc_quota_take(struct efa_rc_endpoint *ep, enum efa_rc_quota quota);
bool efa_rc_quota_make_user(struct efa_rc_endpoint *ep);
void efa_rc_quota_return(struct efa_rc_endpoint *ep, enum efa_rc_quota quota);
bool efa_rc_host_get_adapter(struct efa_rc_host *host, const u8 *gid);
void efa_rc_host_put_adapter(struct efa_rc_host *host, const u8 *gid);
bool efa_rc_host_strand(struct efa_rc_host *host, bool stranded);

/* keepalive.c */
void efa_rc_keepalive_join(struct efa_rc_endpoint *ep);
bool efa_rc_keepalive_tend(struct efa_rc_endpoint *ep);
void efa_rc_keepalive_leave(struct efa_rc_endpoint *ep);

/* meeting.c */
extern const struct efa_rc_cm_ops efa_rc_meeting_cm_ops;

/* mirror.c */
void efa_rc_mirror(struct efa_rc_endpoint *ep);

/* reason.c */
int efa_rc_reason_errno(const struct efa_rc_endpoint *ep);
void efa_rc_log_refusal(const struct efa_rc_endpoint *ep);
void efa_rc_log_loss(const struct efa_rc_endpoint *ep);

/* port.c */
struct ib_device *efa_rc_link_at(struct sockaddr_storage *addr);

#endif /* EFA_RC_ENDPOINT_H */
