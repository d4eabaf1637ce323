/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: A channel
 *
 * A channel makes a connection run. The connection is only a state machine: the
 * channel gives it a lock, paths through the fabric, a timer for the requests that
 * it holds back, and work for what has to sleep. But for posts, which have a lock
 * of their own, the verbs and the handshake change a connection only through it.
 *
 * A post puts its requests in a queue's inbox, and has the home path's lane give the
 * connection a turn. What arrives comes from the lane too, and a turn follows. So
 * whoever changes a connection under its lock calls efa_rc_channel_run() afterwards,
 * with that lock dropped, as the lane's lock comes first. Both locks leave
 * interrupts on. A consumer that has them off gets its turn from a work item. One lane's
 * lock is never taken under another's, so a turn that has work for another path kicks it.
 *
 * The queue pair holds the first reference. The handshake's endpoint and iw_cm may
 * keep theirs for longer, and then find the connection closed.
 *
 * A failure is only noted by whoever finds it. The next turn starts to take the
 * consumer's memory back from the adapter, and the turn that finds all of it back
 * flushes the queues. The work then raises the queue pair's events and closes the
 * paths, and the endpoint, which watches the channel, tells the peer.
 */
#ifndef EFA_RC_CHANNEL_H
#define EFA_RC_CHANNEL_H

#include <linux/workqueue.h>

#include "conn.h"

/* A path of the fabric's, in a channel's use. */
struct efa_rc_channel_path {
	struct efa_rc_path path;
	struct efa_rc_channel *channel;
	/* The rest is under the channel's lock. */
	struct list_head node;
	/* The connection's for it; EFA_RC_NO_PATH before it is open and once it is dropped. */
	u8 number;
	bool dropped;
	/* The peer's direct WRITEs may be on their way to it. */
	bool writable;
	/* It is closed once it has been dropped and has none of these. */
	u32 maps;
	struct rcu_head rcu;
};

/* What the other end of a path sends to. */
struct efa_rc_path_name {
	struct efa_rc_msg_address address;
	u16 handle;
};

struct efa_rc_far_end {
	struct efa_rc_peer *peer;
	struct efa_rc_path_name name;
	/* As in struct efa_rc_path_terms. */
	u8 ours;
	u8 theirs;
};

/* What the endpoint acts on. */
struct efa_rc_channel_view {
	struct efa_rc_roster roster;
	unsigned long proven;
};

struct efa_rc_channel {
	/* Guards @conn and the fields down to @alone. It nests inside a lane's lock. */
	spinlock_t lock;
	struct efa_rc_conn conn;
	/* What @work and @watcher have been told of. */
	enum efa_rc_conn_state noticed;
	unsigned long noticed_proven;
	bool noticed_quiet;
	/* Is run when the connection fails, and when a path is dropped, doubted or proven. */
	struct delayed_work *watcher;
	/* By number, and always NULL for EFA_RC_NO_PATH. They are freed by RCU. */
	struct efa_rc_channel_path *paths[EFA_RC_MAX_PATHS + 1];
	/* Those that have not been closed. If that is one that is open, every turn is its own. */
	struct list_head all_paths;
	struct efa_rc_channel_path *alone;

	/* Is held while a path is connected or closed, and never while memory is awaited. */
	struct mutex path_lock;
	/* That of its receive CQ, which drives the lane of its home path if that is for polls. */
	u32 vector;
	enum efa_rc_lane_use use;
	/* For the administrator. It is set before a path is connected. */
	struct sockaddr_storage remote;

	/* Is held while an application's rdma_cm id is told of its connect, unless it has left. */
	struct mutex id_lock;
	bool id_left;
	/* That id's option for the ACK timeout, which is only kept for a query. */
	u8 id_timeout;

	/* Once it is closed, this gives the turn that ends a send's retries. */
	struct hrtimer uncorker;
	/* Gives a turn that its caller could not. It holds a reference while @deferred is set. */
	struct work_struct turn_work;
	unsigned long deferred;
	struct work_struct work;
	struct work_struct recall_work;
	struct completion detached;
	/* Its consumer is destroying it, and expects no event. */
	bool dying;
	/* The work has raised its events. */
	bool raised;
	struct kref kref;
	/* A CQ and a shared receive queue find it with no reference. */
	struct rcu_head rcu;
};

static inline struct efa_rc_channel *to_efa_rc_channel(struct efa_rc_conn *conn)
{
	return container_of(conn, struct efa_rc_channel, conn);
}

/* For a reader of RCU. Return: the path, which may be dropped at any time, or NULL. */
static inline struct efa_rc_path *efa_rc_channel_path(struct efa_rc_channel *channel, u8 number)
{
	struct efa_rc_channel_path *own = READ_ONCE(channel->paths[number]);

	return own ? &own->path : NULL;
}

static inline struct efa_rc_path *efa_rc_channel_home(struct efa_rc_channel *channel)
{
	return efa_rc_channel_path(channel, READ_ONCE(channel->conn.paths.home));
}

static inline struct efa_rc_channel_path *to_efa_rc_channel_path(struct efa_rc_path *path)
{
	return container_of(path, struct efa_rc_channel_path, path);
}

/* These may sleep. */
struct efa_rc_channel *efa_rc_channel_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *attr,
					     const struct efa_rc_domain *domain,
					     struct efa_rc_stats __percpu *stats,
					     struct efa_rc_rings rings);
void efa_rc_channel_destroy(struct efa_rc_channel *channel);
void efa_rc_channel_put(struct efa_rc_channel *channel);
int efa_rc_channel_node(struct efa_rc_channel *channel);
bool efa_rc_channel_is_new(struct efa_rc_channel *channel);
int efa_rc_channel_attach(struct efa_rc_channel *channel, struct delayed_work *watcher);
struct efa_rc_terms efa_rc_channel_terms(struct efa_rc_channel *channel, struct efa_rc_rail *rail);
void efa_rc_channel_start(struct efa_rc_channel *channel, const struct efa_rc_terms *terms,
			  struct efa_rc_policy policy, const struct efa_rc_far_end *far);
void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_closing *closing);
void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status);
void efa_rc_channel_give_up(struct efa_rc_channel *channel);
void efa_rc_channel_set_quiet(struct efa_rc_channel *channel, bool quiet);
void efa_rc_channel_set_muted(struct efa_rc_channel *channel, bool muted);
void efa_rc_channel_unwatch(struct efa_rc_channel *channel);

/* channel_path.c. These may sleep too. */
int efa_rc_channel_open_path(struct efa_rc_channel *channel, u8 number, u32 epoch,
			     struct efa_rc_rail *rail, u64 host, struct efa_rc_path_name *name);
void efa_rc_channel_use_path(struct efa_rc_channel *channel, u8 number,
			     const struct efa_rc_far_end *far);
void efa_rc_channel_drop_path(struct efa_rc_channel *channel, u8 number);
void efa_rc_channel_take_roster(struct efa_rc_channel *channel, struct efa_rc_roster roster);
void efa_rc_channel_note_epoch(struct efa_rc_channel *channel, u32 epoch);
void efa_rc_channel_doubt(struct efa_rc_channel *channel);
void efa_rc_channel_challenge(struct efa_rc_channel *channel);
struct efa_rc_channel_view efa_rc_channel_view(struct efa_rc_channel *channel);
struct efa_rc_roster efa_rc_channel_roster(struct efa_rc_channel *channel);
unsigned long efa_rc_channel_silence(struct efa_rc_channel *channel);
void efa_rc_channel_close_dropped(struct efa_rc_channel *channel);

/* turn.c. These are for any context, with no lock of ours held. */
extern const struct efa_rc_path_ops efa_rc_channel_path_ops;
void efa_rc_channel_init_turns(struct efa_rc_channel *channel);
void efa_rc_channel_run(struct efa_rc_channel *channel);
int efa_rc_channel_post(struct efa_rc_channel *channel, const struct ib_send_wr *wr,
			const struct ib_send_wr **bad_wr);
void efa_rc_channel_uncork(struct efa_rc_channel *channel);
void efa_rc_run_srq_waiters(struct efa_rc_srq *srq);

/* recall.c */
void efa_rc_recall(struct efa_rc_region *region);
void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access);

#endif /* EFA_RC_CHANNEL_H */
