/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Shared receive queues. A connection takes a receive when a message begins, and
 * from then on treats it as its own. If there is none, the connection waits in
 * line, and holds the message as for an empty queue of its own.
 */
#ifndef EFA_RC_SRQ_H
#define EFA_RC_SRQ_H

#include <linux/irq_work.h>

#include "keys.h"
#include "queue.h"

struct efa_rc_conn;

struct efa_rc_srq {
	struct ib_srq ibsrq;
	struct efa_rc_domain domain;
	u32 max_wr;
	/* Its queue's entries, which are more if it has shrunk. */
	u32 depth;
	/* The core lets an application make several calls at once. */
	struct mutex resize_lock;
	struct irq_work limit_event;

	/* Its lock guards the rest too. */
	struct efa_rc_queue queue;
	/* The consumer is told, once, when fewer than this are left. */
	u32 limit;
	struct list_head waiters;
};

static inline struct efa_rc_srq *to_efa_rc_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct efa_rc_srq, ibsrq);
}

int efa_rc_srq_init(struct efa_rc_srq *srq, const struct ib_srq_attr *attr,
		    const struct efa_rc_domain *domain);
void efa_rc_srq_destroy(struct efa_rc_srq *srq);
int efa_rc_srq_reserve(struct efa_rc_srq *srq, u32 depth);
struct efa_rc_conn *efa_rc_srq_next_waiter(struct efa_rc_srq *srq);

#endif /* EFA_RC_SRQ_H */
