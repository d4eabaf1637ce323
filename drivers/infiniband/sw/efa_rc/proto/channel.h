/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: A channel
 *
 * A channel makes a connection run. The connection is only a state machine: the
 * channel gives it a lock, a path through the fabric, a timer for the requests that
 * it holds back, and work for what has to sleep. But for posts, which have a lock
 * of their own, the verbs and the handshake change a connection only through it.
 *
 * A post puts its requests in a queue's inbox, and has the path's lane give the
 * connection a turn. What arrives comes from the lane too, and a turn follows. So
 * whoever changes a connection under its lock calls efa_rc_channel_run() afterwards,
 * with that lock dropped, as the lane's lock comes first. Both locks leave
 * interrupts on. A consumer that has them off gets its turn from a work item.
 *
 * The queue pair holds the first reference. The handshake's endpoint and iw_cm may
 * keep theirs for longer, and then find the connection closed.
 *
 * A failure is only noted by whoever finds it. The next turn starts to take the
 * consumer's memory back from the adapter, and the turn that finds all of it back
 * flushes the queues. The work then raises the queue pair's events and closes the
 * path, and the endpoint, which watches the channel, tells the peer.
 */
#ifndef EFA_RC_CHANNEL_H
#define EFA_RC_CHANNEL_H

#include <linux/workqueue.h>

#include "conn.h"

struct efa_rc_channel {
	/* Guards @conn and the two fields after it. It nests inside a lane's lock. */
	spinlock_t lock;
	struct efa_rc_conn conn;
	/* What @work and @watcher have been told of. */
	enum efa_rc_conn_state noticed;
	/* Is run when the connection fails. */
	struct delayed_work *watcher;

	/* Is held while @path is opened, connected or closed. */
	struct mutex path_lock;
	struct efa_rc_path path;
	/* For the administrator. It is set before @path is connected. */
	struct sockaddr_storage remote;

	struct hrtimer uncorker;
	/* Gives a turn that its caller could not. It holds a reference while @deferred is set. */
	struct work_struct turn_work;
	unsigned long deferred;
	struct work_struct work;
	struct completion detached;
	/* Its consumer is destroying it, and expects no event. */
	bool dying;
	struct kref kref;
	/* A CQ and a shared receive queue find it with no reference. */
	struct rcu_head rcu;
};

static inline struct efa_rc_channel *to_efa_rc_channel(struct efa_rc_conn *conn)
{
	return container_of(conn, struct efa_rc_channel, conn);
}

/* Return: its path, once that is open. */
static inline struct efa_rc_path *efa_rc_channel_path(struct efa_rc_channel *channel)
{
	/* Pairs with the release in efa_rc_path_open(). */
	return smp_load_acquire(&channel->path.lane) ? &channel->path : NULL;
}

/* These may sleep. */
struct efa_rc_channel *efa_rc_channel_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *attr,
					     const struct efa_rc_domain *domain,
					     struct efa_rc_stats __percpu *stats);
void efa_rc_channel_destroy(struct efa_rc_channel *channel);
void efa_rc_channel_put(struct efa_rc_channel *channel);
int efa_rc_channel_node(struct efa_rc_channel *channel);
int efa_rc_channel_attach(struct efa_rc_channel *channel, struct efa_rc_rail *rail, u64 host,
			  struct delayed_work *watcher, struct efa_rc_terms *terms,
			  struct efa_rc_msg_address *address);
void efa_rc_channel_start(struct efa_rc_channel *channel, struct efa_rc_peer *peer,
			  const struct efa_rc_terms *terms,
			  const struct efa_rc_msg_address *address, struct efa_rc_policy policy);
void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_closing *closing);
void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status);
void efa_rc_channel_unwatch(struct efa_rc_channel *channel);

/* turn.c. These are for any context, with no lock of ours held. */
void efa_rc_channel_init_turns(struct efa_rc_channel *channel);
void efa_rc_channel_run(struct efa_rc_channel *channel);
void efa_rc_channel_posted(struct efa_rc_channel *channel);
void efa_rc_channel_uncork(struct efa_rc_channel *channel);
void efa_rc_run_srq_waiters(struct efa_rc_srq *srq);

/* recall.c */
void efa_rc_recall(struct efa_rc_region *region);
void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access);

#endif /* EFA_RC_CHANNEL_H */
