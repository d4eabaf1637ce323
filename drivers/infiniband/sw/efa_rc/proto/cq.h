/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Completion queues.
 *
 * A finished entry is its own completion: it is chained on the CQ until it is
 * polled, and only then is its place in the work queue free. So a CQ has no
 * capacity and cannot overflow, however its consumers have sized it. An application's
 * completions are copied to its ring, and are chained only while that is full.
 */
#ifndef EFA_RC_CQ_H
#define EFA_RC_CQ_H

#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <rdma/ib_verbs.h>
#include <efa_compat.h>

#include "batching.h"
#include "ring.h"

struct efa_rc_conn;
struct efa_rc_queue;
struct efa_rc_wqe;

/* Each asks for more than the one before. */
enum efa_rc_arming {
	EFA_RC_UNARMED,
	EFA_RC_ARMED_SOLICITED,
	EFA_RC_ARMED_ALL,
};

struct efa_rc_cq {
	struct ib_cq ibcq;
	u32 vector;
	/* A connection whose packets its polls are to fetch. */
	struct efa_rc_conn *driven;
	/* Guards the fields down to @moderator. Consumers take it in any context. */
	spinlock_t lock;
	struct list_head completed;
	enum efa_rc_arming armed;
	/* An application's, or NULL; and the words that arm it, as they were at the last call. */
	struct efa_rc_ring *ring;
	u32 served;
	u32 served_solicited;
	/* With a ring, only its holder takes from @completed. It may drop @lock in between. */
	struct mutex taking;
	/* The core has taken several completions, and will be back when they are handled. */
	bool in_batch;
	/* The connections whose posts wait until then. */
	struct list_head held;

	/* A call is put off until it is due for so many completions, or for so long. */
	u16 moderation_count;
	u16 moderation_us;
	u16 put_off;
	/* A reply has been posted since the first of those. Set with no lock, as a hint. */
	bool replied;
	struct efa_rc_backoff backoff;
	struct hrtimer moderator;

	/*
	 * Calls the consumer later, from a softirq that holds none of our locks.
	 *
	 * New code is meant to use a BH workqueue, but those came in Linux 6.9, and
	 * all CQs of a CPU would share their pool's lock on the I/O path. An irq_poll
	 * will not do either: scheduling the core's own from there leaves the softirq
	 * raised with nothing to do, and wakes ksoftirqd for every I/O.
	 */
	struct tasklet_struct notifier;
	atomic_t notifying;
	wait_queue_head_t notified;
};

static inline struct efa_rc_cq *to_efa_rc_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct efa_rc_cq, ibcq);
}

void efa_rc_cq_init(struct efa_rc_cq *cq);
void efa_rc_cq_destroy(struct efa_rc_cq *cq);
void efa_rc_cq_add(struct efa_rc_cq *cq, struct list_head *finished);
void efa_rc_cq_refill(struct efa_rc_cq *cq);
void efa_rc_cq_purge(struct efa_rc_cq *cq, const struct efa_rc_queue *queue);
void efa_rc_cq_forget(struct efa_rc_cq *cq, struct efa_rc_conn *conn);
bool efa_rc_cq_hold(struct efa_rc_cq *cq, struct efa_rc_conn *conn);
void efa_rc_cq_release(struct efa_rc_cq *cq, void (*uncork)(struct efa_rc_conn *conn));
int efa_rc_cq_poll(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int efa_rc_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int efa_rc_cq_moderate(struct ib_cq *ibcq, u16 count, u16 period_us);

#endif /* EFA_RC_CQ_H */
