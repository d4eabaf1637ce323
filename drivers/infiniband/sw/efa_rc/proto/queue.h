/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work queues and their entries. */
#ifndef EFA_RC_QUEUE_H
#define EFA_RC_QUEUE_H

#include <linux/llist.h>

#include "cq.h"

enum efa_rc_wqe_flags {
	EFA_RC_WQE_SIGNALED	= BIT(0),
	EFA_RC_WQE_FENCED	= BIT(1),
	/* Some SGE names an MR. */
	EFA_RC_WQE_USES_MR	= BIT(2),
	/* A SEND invalidates @key at the peer, a READ its sink; a receive did so here. */
	EFA_RC_WQE_INVALIDATE	= BIT(3),
	/* A REG_MR that the peer is not going to use. */
	EFA_RC_WQE_LOCAL_ONLY	= BIT(4),
	EFA_RC_WQE_SOLICITED	= BIT(5),
	EFA_RC_WQE_IMMEDIATE	= BIT(6),
	/* It counts in its connection's sq.awaited. */
	EFA_RC_WQE_AWAITED	= BIT(7),
	/* Its completion may wait for others, before the consumer is called. */
	EFA_RC_WQE_UNHURRIED	= BIT(8),
	/* The peer has been asked to acknowledge it, and all before it. */
	EFA_RC_WQE_ACK_REQUESTED = BIT(9),
	/* WRITEs that an application knows by these names. The second has no data. */
	EFA_RC_WQE_ATOMIC_WRITE	= BIT(10),
	EFA_RC_WQE_FLUSH	= BIT(11),
};

/**
 * struct efa_rc_wqe - a work request, from its post until its completion is polled
 * @node: in its queue's inbox, on the list of its stage in the connection, and then on the CQ
 * @free: on its queue's free list
 * @queue: its owner
 * @wr_id: the consumer's cookie
 * @addr: the remote address, or the iova of a REG_MR or a bind
 * @key: the remote key, or the key to register or invalidate
 * @imm: the immediate to send, or that was received
 * @registered: the bytes of a REG_MR that the peer may use directly
 * @mr_key: the MR of a bind
 * @length: the total of @sge
 * @planned: bytes for which the choice between direct and relayed is made;
 *	of a receive, those that are in its buffer
 * @done: bytes handed to the adapter, or received
 * @end_seq: it is applied once every earlier sequence number is
 * @msn: the messages that were sent before it
 * @end_offset: where its last record ends, in the packet numbered @end_seq - 1
 * @vendor_err: the adapter's status, if that is why it failed
 * @pending: direct operations, relayed READs and invalidations that it awaits
 * @opcode: an enum ib_wc_opcode
 * @status: an enum ib_wc_status
 * @flags: an enum efa_rc_wqe_flags
 * @access: the rights of a REG_MR or a bind, or the flags of a flush
 * @num_sge: entries in @sge
 * @sge: the local buffer; and after the first, inline data or an atomic's operands
 */
struct efa_rc_wqe {
	union {
		struct list_head node;
		struct llist_node free;
	};
	struct efa_rc_queue *queue;
	u64 wr_id;
	u64 addr;
	u32 key;
	union {
		__be32 imm;
		u32 registered;
		u32 mr_key;
	};
	u32 length;
	u32 planned;
	u32 done;
	u32 end_seq;
	u32 msn;
	u32 vendor_err;
	u32 pending;
	u16 end_offset;
	u16 flags;
	u8 opcode;
	u8 status;
	u8 access;
	u8 num_sge;
	struct ib_sge sge[];
};

/* The first is also the length of a bind or a flush. */
struct efa_rc_operands {
	u64 operand;
	u64 compare;
};

struct efa_rc_queue {
	/* Guards the three fields after it. Consumers take it in any context. */
	spinlock_t lock;
	/* What has been posted, until the connection takes it. */
	struct list_head inbox;
	/* The connection found nothing there when it last looked. */
	bool starved;
	/* The receives in @inbox. */
	u32 nr_posted;
	/* Pollers add to this; entries are taken under @lock. */
	struct llist_head free;
	/* Where its entries go back to: itself, or a shared receive queue. */
	struct efa_rc_queue *home;
	/* Where an application posts, or NULL. Its queue pair or SRQ has the memory. */
	struct efa_rc_ring *ring;
	/* The application wants none of its completions any more. */
	bool muted;
	/* NULL in a shared receive queue, which completes nothing itself. */
	struct efa_rc_cq *cq;
	struct ib_qp *ibqp;
	u32 max_sge;
	size_t stride;
	/* The pieces of memory that hold its entries. */
	struct llist_head chunks;
};

static inline struct efa_rc_wqe *efa_rc_first_wqe(struct list_head *list)
{
	return list_first_entry_or_null(list, struct efa_rc_wqe, node);
}

static inline bool efa_rc_wqe_is_atomic(const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_COMP_SWAP || wqe->opcode == IB_WC_FETCH_ADD;
}

/* Whether a send request takes one of the peer's receives. */
static inline bool efa_rc_wqe_is_message(const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_SEND || (wqe->flags & EFA_RC_WQE_IMMEDIATE);
}

static inline bool efa_rc_wqe_needs_ack(const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_SEND || wqe->opcode == IB_WC_RDMA_WRITE;
}

static inline bool efa_rc_wqe_is_local(const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_REG_MR || wqe->opcode == IB_WC_LOCAL_INV ||
	       wqe->opcode == IB_WC_BIND_MW;
}

/* The room that a send queue has after the first SGE. */
static inline void *efa_rc_wqe_inline(struct efa_rc_wqe *wqe)
{
	return &wqe->sge[1];
}

/* For one caller at a time. Return: an entry that is cleared from its address on, or NULL. */
static __always_inline struct efa_rc_wqe *efa_rc_wqe_get(struct efa_rc_queue *queue)
{
	struct llist_node *node = llist_del_first(&queue->free);
	struct efa_rc_wqe *wqe;

	if (!node)
		return NULL;

	wqe = container_of(node, struct efa_rc_wqe, free);
	/* For all at once gcc uses a string instruction, which is slow to start. */
	wqe->addr = 0;
	wqe->key = 0;
	wqe->imm = 0;
	memset_startat(wqe, 0, length);
	wqe->queue = queue;
	return wqe;
}

/* ring.c */
void efa_rc_ring_retire(struct efa_rc_queue *queue, struct efa_rc_wqe *wqe);
void efa_rc_ring_take_receives(struct efa_rc_queue *queue, int most);

static inline void efa_rc_wqe_put(struct efa_rc_wqe *wqe)
{
	struct efa_rc_queue *home = wqe->queue->home;

	if (home->ring)
		efa_rc_ring_retire(home, wqe);
	else
		llist_add(&wqe->free, &home->free);
}

/* What an application asks for is charged to it. */
static inline gfp_t efa_rc_gfp(bool user)
{
	return (user ? GFP_KERNEL_ACCOUNT : GFP_KERNEL) | __GFP_NOWARN;
}

int efa_rc_queue_init(struct efa_rc_queue *queue, u32 depth, u32 max_sge, u32 inline_room);
int efa_rc_queue_grow(struct efa_rc_queue *queue, u32 depth);
void efa_rc_queue_destroy(struct efa_rc_queue *queue);
void efa_rc_queue_take(struct efa_rc_queue *queue, struct list_head *to);

#endif /* EFA_RC_QUEUE_H */
