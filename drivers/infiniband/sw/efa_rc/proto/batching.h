/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The policy of batching: what may wait for more to come, and for how long.
 *
 * Three things wait. Requests wait for those that are about to follow, so that
 * they share a packet, a doorbell and the peer's interrupt. Acknowledgments wait
 * for a packet to ride on. The completions of a server's replies wait for each
 * other, which saves its worker a wake-up. Each wait has a timer, and one that
 * was in vain is not tried again for a while.
 */
#ifndef EFA_RC_BATCHING_H
#define EFA_RC_BATCHING_H

#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/types.h>

/* A batch of requests goes once it has this many posts, or this many bytes. */
#define EFA_RC_CORK_POSTS	12
#define EFA_RC_CORK_BYTES	SZ_512K
/* A client holds back at most this share of its depth. The rest keeps its server busy. */
#define EFA_RC_CORK_DIVISOR	2
/* Its backoff: the limit in posts, and the share that each batch takes off. */
#define EFA_RC_CORK_MAX_PENALTY	SZ_64K
#define EFA_RC_CORK_RELIEF	16

/* Credit gets a packet of its own once this share of the window is owed. */
#define EFA_RC_CREDIT_DIVISOR	8
/* How long an acknowledgment that is not requested waits for a packet to ride on. */
#define EFA_RC_ACK_DELAY_MS	10

/* The moderation of EFA_RC_WQE_UNHURRIED completions, if the consumer has set none. */
#define EFA_RC_UNHURRIED_COUNT	8
#define EFA_RC_UNHURRIED_US	2000
/* Its backoff: the limit in replies, and the share that a full batch takes off. */
#define EFA_RC_CQ_MAX_PENALTY	4096
#define EFA_RC_CQ_RELIEF	2

/* With so many requests out, and an acknowledgment due, an application's next waits for that. */
#define EFA_RC_BUSY_DEPTH	2
/* With so many out and none signalled, it asks for one to that end. */
#define EFA_RC_STREAM_DEPTH	4

/* The backoff of loans that the peer does not pull: the limit in transfers, and the relief. */
#define EFA_RC_LOAN_MAX_PENALTY	1024
#define EFA_RC_LOAN_RELIEF	4

#define EFA_RC_MIN_PENALTY	16U

struct efa_rc_conn;
struct efa_rc_wqe;

/* After a wait for more work has been in vain, how much work to let through without one. */
struct efa_rc_backoff {
	/* What is left of the penalty. Read and counted down with no lock, as a hint. */
	u32 to_pass;
	u32 penalty;
};

struct efa_rc_batch {
	/* Messages posted, less those received. At a server it is not positive. */
	int unanswered;
	/* The most that a client has had unanswered, since it last failed to follow up. */
	int depth;
	/* What is held back. The bytes include those that are registered. */
	int posts;
	u64 bytes;
	struct efa_rc_backoff backoff;
	/* Among those that its receive CQ holds, and under that CQ's lock. */
	struct list_head node;
};

static inline void efa_rc_backoff_raise(struct efa_rc_backoff *backoff, u32 limit)
{
	backoff->penalty = clamp(2 * backoff->penalty, EFA_RC_MIN_PENALTY, limit);
	WRITE_ONCE(backoff->to_pass, backoff->penalty);
}

static inline void efa_rc_backoff_relax(struct efa_rc_backoff *backoff, u32 divisor)
{
	backoff->penalty -= backoff->penalty / divisor;
}

/* Return: whether this piece of work is one that is let through. */
static inline bool efa_rc_backoff_passes(struct efa_rc_backoff *backoff)
{
	u32 to_pass = READ_ONCE(backoff->to_pass);

	if (to_pass)
		WRITE_ONCE(backoff->to_pass, to_pass - 1);
	return to_pass;
}

/* Under the connection's lock. */
u16 efa_rc_urgency(struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe);
bool efa_rc_batch_may_grow(struct efa_rc_conn *conn);
void efa_rc_batch_end(struct efa_rc_conn *conn);
void efa_rc_batch_expire(struct efa_rc_conn *conn);

#endif /* EFA_RC_BATCHING_H */
