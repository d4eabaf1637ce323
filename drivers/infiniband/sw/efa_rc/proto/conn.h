/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: A connection
 *
 * A connection is a state machine with no lock, thread or timer of its own.
 * Its owner, the channel, holds one lock around every call but the posts. It
 * reports what has happened (a packet, an acknowledgment), and then calls
 * efa_rc_conn_turn() until that finds nothing to do. Waits end by
 * efa_rc_conn_tick().
 *
 * From its queue's inbox, a send request passes through three lists, always in order::
 *
 *   posted --prepare.c--> prepared --transmit.c--> sent --conn.c--> the CQ
 *
 * Preparation runs ahead. It carries out REG_MR and LOCAL_INV, and starts the
 * hardware registrations that grants and direct operations will need, so that
 * they overlap. Transmission puts requests into packets, or hands them to the
 * adapter as direct operations. receive.c puts the peer's requests back in
 * order and applies them, and ack.c tells the peer so.
 *
 * An application's requests come from its rings instead (ring.c), and long transfers to
 * an application are lent (loan.c) and pulled (pull.c).
 *
 * It has any number of paths, and a turn is for one of them. paths.c says what
 * happens when one is lost, and stripe.c which one a transfer takes.
 */
#ifndef EFA_RC_CONN_H
#define EFA_RC_CONN_H

#include <linux/hashtable.h>
#include <linux/sizes.h>

#include "../stats.h"
#include "carrier.h"
#include "mr.h"
#include "paths.h"
#include "queue.h"
#include "ranges.h"
#include "srq.h"
#include "wire.h"

#define EFA_RC_MAX_MESSAGE	SZ_1G
/* 384 KiB. Less the eighth that may await a credit, that keeps 256 KiB moving. */
#define EFA_RC_WINDOW		1536
/* A peer may keep the credit for a quarter window, so the rest must hold a whole packet. */
#define EFA_RC_MIN_WINDOW	(2 * EFA_RC_MAX_PACKET / EFA_RC_CELL)
/* An immediate's 16 bits must tell a number in the window from one just behind it. */
#define EFA_RC_MAX_WINDOW	S16_MAX
#define EFA_RC_READ_DEPTH	128
#define EFA_RC_GRANT_SLOTS	256
#define EFA_RC_GRANT_HASH_BITS	6
#define EFA_RC_HAZARDS		64
/* The records, and the direct operations, that may be unacknowledged. */
#define EFA_RC_LOG_SIZE		512
#define EFA_RC_MAX_TRANSFERS	64
#define EFA_RC_MAX_PULLS	64
/* What an adapter's retries take, with the usual attributes. */
#define EFA_RC_RETRY_MS		500
/* How long a loan, or a pull that cannot start, may keep its map. */
#define EFA_RC_LOAN_TICKS	(2 * EFA_RC_TICKS_PER_SEC)
/* What an adapter may give as the sender of anything, even of a peer that it knows. */
#define EFA_RC_UNKNOWN_SOURCE	0xffff

enum efa_rc_conn_state {
	/* Holds the peer's requests, and sends nothing. */
	EFA_RC_CONN_IDLE,
	EFA_RC_CONN_RUNNING,
	EFA_RC_CONN_FAILED,
	/* Waiting for the adapter to let go of the consumer's memory. */
	EFA_RC_CONN_FENCING,
	/* Everything posted is flushed, now and from now on. */
	EFA_RC_CONN_CLOSED,
};

/* One end's side of the bargain, which the other end must keep to. */
struct efa_rc_terms {
	u64 cookie;
	u32 first_seq;
	u16 window;
	u16 mtu;
	u16 grant_slots;
	u16 read_depth;
};

/* What the two ends have settled, and how this one uses the direct path. */
struct efa_rc_policy {
	u8 version;
	/* This end has connected, and not accepted. */
	bool active;
	/* It is its own peer. */
	bool loopback;
	/* The peer is an application's, and pulls what it is lent. */
	bool lends;
	/* The peer's host, as in struct efa_rc_domain. */
	u64 host;
	u16 max_grants;
	/* The READs that this end may have under way, as the consumers agreed. */
	u16 read_depth;
	/* Our consumer's IRD, only for ib_query_qp(). The peer is held to our terms. */
	u16 peer_read_depth;
	/* Shorter transfers are relayed. */
	u32 threshold;
};

/* A relayed READ of ours, or an atomic. */
struct efa_rc_read {
	struct list_head node;
	struct efa_rc_wqe *wqe;
	/* That of the request, and that under which its data is to come now. */
	u32 first_id;
	u32 id;
	u32 offset;
	u32 length;
	/* It stands in for a direct READ, so it has no request in the sequence. */
	bool stand_in;
	/* It is to be asked for again; and has been, up to @retried_end. */
	bool to_retry;
	bool retried;
	u32 retried_end;
	/* Those that have a map for it, or for an earlier use of this entry. */
	u32 pulls;
};

/* The last relayed READ or atomic of the peer's under one index, which it may ask for again. */
struct efa_rc_response {
	/* On the list of those that are due, if @due. */
	struct list_head node;
	union {
		u64 addr;
		__le64 result;
	};
	u32 key;
	/* That of the request, and the latest that has been named for an answer. */
	u32 id;
	u32 answer_id;
	u32 length;
	u32 sent;
	u32 end;
	bool atomic;
	bool due;
	/* The rest is to be lent, if it can be. */
	bool lend;
};

enum efa_rc_transfer_state {
	/* The adapter has it, or at least its map. */
	EFA_RC_TRANSFER_RUNNING,
	/* The adapter has not carried it out, so its bytes are being relayed. */
	EFA_RC_TRANSFER_RELAYING,
	/* A WRITE that awaits its acknowledgment, having gone by the adapter or in packets. */
	EFA_RC_TRANSFER_WRITTEN,
	EFA_RC_TRANSFER_REPAIRED,
};

/* A direct operation, from its start until it is known to have taken effect. */
struct efa_rc_transfer {
	struct list_head node;
	enum efa_rc_transfer_state state;
	/* EFA_RC_NO_PATH once that has been dropped. */
	u8 path;
	bool read;
	bool succeeded;
	bool ack_requested;
	u32 key;
	u64 addr;
	u32 length;
	/* Its number, if it is a WRITE, and the messages that were sent before it. */
	u32 seq;
	u32 msn;
	/* Where it starts among the requests; and how far it has been relayed. */
	struct efa_rc_wqe *first;
	u32 first_offset;
	struct efa_rc_wqe *wqe;
	u32 offset;
	u32 relayed;
};

enum efa_rc_pull_state {
	EFA_RC_PULL_MAPPED,
	EFA_RC_PULL_FAILED,
	/* Its bytes have been asked for in packets. Only the first in the sequence is ever so. */
	EFA_RC_PULL_FETCHING,
	EFA_RC_PULL_DONE,
};

/* The taking of one loan. */
struct efa_rc_pull {
	struct list_head node;
	enum efa_rc_pull_state state;
	struct efa_rc_msg_loan loan;
	u32 length;
	struct efa_rc_map *map;
	/* What an OFFER answers. */
	struct efa_rc_read *read;
	/* The receive or READ that has its sink, if any; where; and its SGE's bytes from there. */
	struct efa_rc_wqe *wqe;
	u32 offset;
	u32 room;
	/* Its sink. The region is only to compare, and is NULL if it has never had a map. */
	const struct efa_rc_region *region;
	u32 key;
	u64 addr;
	/* @length and the records that carry on from there; and whether they end a SEND. */
	u32 extent;
	bool ended;
};

/* A loan of ours that the peer has asked for in packets. */
struct efa_rc_fetch {
	/* NULL if there is none. */
	struct efa_rc_wqe *wqe;
	u32 offset;
	/* As in its record's entry in the log. */
	u32 seq;
	u32 msn;
	u32 loan;
	u32 length;
	u32 sent;
};

/* An application's, for a new connection. There is no @rq with a shared receive queue. */
struct efa_rc_rings {
	struct efa_rc_ring *sq;
	struct efa_rc_ring *rq;
};

/* A record of ours that the peer has not acknowledged. */
struct efa_rc_logged {
	/* Of its packet: the number, and the messages that were sent before it. */
	u32 seq;
	u32 msn;
	/* Where its payload is, if it has one. */
	struct efa_rc_wqe *wqe;
	u32 offset;
	u32 size;
	u64 fixed[sizeof(struct efa_rc_rec_grant) / sizeof(u64)];
};

/* What was refused. The values are those of a CLOSE. */
enum efa_rc_culprit {
	EFA_RC_CULPRIT_NONE,
	/* A record in the sequence. All before it was applied. */
	EFA_RC_CULPRIT_RECORD,
	/* The answer to a READ, whose id stands in for the sequence number. */
	EFA_RC_CULPRIT_READ,
	/* The repair of a direct WRITE, which says nothing of those before it. */
	EFA_RC_CULPRIT_REPAIR,
};

/* What the end that closes tells the other. */
struct efa_rc_closing {
	struct efa_rc_ack ack;
	enum efa_rc_fault fault;
	/* Its adapter got no answer. Only for the log. */
	bool unanswered;
	enum efa_rc_culprit culprit;
	struct efa_rc_position refused;
};

/* A grant from the peer. */
struct efa_rc_grant {
	struct hlist_node node;
	u64 addr;
	u64 hw_addr;
	u32 key;
	u32 hw_key;
	u32 length;
	u8 rights;
	u8 path;
};

/* A superset of the relayed WRITEs, to keys of one hash, that may not be applied yet. */
struct efa_rc_hazard {
	u64 first;
	u64 last;
	u32 key;
	u32 until;
	bool many_keys;
};

struct efa_rc_tables {
	/* For each cell of the ring, the length of the packet that starts there, or a mark. */
	u16 cells[EFA_RC_WINDOW];
	struct efa_rc_read reads[EFA_RC_READ_DEPTH];
	struct efa_rc_response responses[EFA_RC_READ_DEPTH];
	/* The ids of loans.voided. */
	u32 voided[EFA_RC_READ_DEPTH];
	struct efa_rc_grant grants[EFA_RC_GRANT_SLOTS];
	DECLARE_HASHTABLE(grants_by_key, EFA_RC_GRANT_HASH_BITS);
	struct efa_rc_hazard hazards[EFA_RC_HAZARDS];
	/* What has come of relayed READs, by their index, and after them of repairs, by cell. */
	struct efa_rc_ranges arrived;
	struct efa_rc_transfer transfers[EFA_RC_MAX_TRANSFERS];
	struct efa_rc_logged log[EFA_RC_LOG_SIZE];
	struct efa_rc_schedule grant_schedule;
	struct efa_rc_schedule packet_schedule;
};

/* See lease.c. Times are in milliseconds, and all but the first count from @epoch. */
struct efa_rc_lease {
	u64 epoch;
	u64 end;
	/* The peer's clock had reached @peer_clock when ours read @heard. */
	u64 heard;
	u32 peer_clock;
	u64 last_packet;
	/* Something waits for a renewal, and has for so long. */
	bool lapsed;
	u8 lapsed_ticks;
};

struct efa_rc_conn {
	enum efa_rc_conn_state state;
	struct efa_rc_domain domain;
	struct efa_rc_stats __percpu *stats;
	struct efa_rc_terms local;
	struct efa_rc_terms peer;
	struct efa_rc_policy policy;
	struct efa_rc_tables *tables;
	/* The EFA_RC_REMOTE_ACCESS that the peer may ask for at all. */
	u8 access;
	/* The keys that it was the last to register. */
	struct list_head registered;
	struct efa_rc_batch batch;

	struct {
		struct efa_rc_queue queue;
		struct list_head posted;
		struct list_head prepared;
		struct list_head sent;
		/* Unfinished requests; and those whose completion the consumer may wait for. */
		u32 unfinished;
		u32 awaited;
		/* Those of @awaited that are in @sent. */
		u32 awaited_sent;
		/* With more unfinished ones than this, it may be waiting for room. */
		u32 half_depth;
		u32 max_inline;
		bool signal_all;
		/* The last look at its ring has left entries there, or may have. */
		bool look_again;
	} sq;

	struct {
		struct efa_rc_queue queue;
		struct list_head posted;
		/* Whole, but perhaps waiting for an invalidation. */
		struct list_head filled;
		/* That of the receives' keys. */
		const struct efa_rc_domain *domain;
		struct efa_rc_srq *shared;
		/* On its list of waiters, under its lock. */
		struct list_head waiter;
		/* For how long the peer has left one of its receives half filled. */
		u32 idle_ticks;
		/* When a failover first set that back, or 0. */
		u64 excused_at;
		/* For quirks.h, under no lock. */
		bool has_had_chain;
	} rq;

	struct {
		u32 next;
		/* The messages that have been sent. */
		u32 msn;
		struct efa_rc_ack acked;
		/* The last packet that carries only credit, until it is acknowledged. */
		struct efa_rc_packet *control;
		u32 mtu;
		/* The owner holds new requests back. */
		bool corked;
		bool responses_first;
		/* The peer is owed a packet, credit or not; and EFA_RC_HDR_* for the next. */
		bool owed;
		u8 flags;
		/* The peer has sent a query about the number in @acked. */
		bool queried;
	} tx;

	struct {
		u32 next;
		/* The messages that have been delivered. */
		u32 msn;
		/* What our last packet said, and the owner's ticks since we owed more. */
		struct efa_rc_ack advertised;
		u32 ack_age;
		/* The peer waits for the acknowledgment of every number before @ack_through. */
		u32 ack_through;
		bool ack_requested;
		/* Early packets, each at the cell of its sequence number. */
		void *ring;
		/* The cell of @next, and how much of the packet there is applied. */
		u32 head;
		u32 offset;
		/* Cells in use, and for how long they have waited for a missing one. */
		u32 held;
		u32 gap_ticks;
		/* The packet at @head has to wait, so each turn tries it again. */
		bool blocked;
		/* We have sent a query about @next. */
		bool queried;
	} rx;

	struct efa_rc_lease lease;

	struct {
		/* Free-running indices into its table. @next is the next to be resent. */
		u32 first;
		u32 end;
		u32 next;
		bool resending;
	} log;

	struct {
		struct list_head active;
		struct list_head free;
		/* The active ones, and the direct ones that have started. */
		u32 under_way;
		/* Of data that have come, only to tell that any has. */
		u32 pieces;
		/* Some active one is to be asked for again. */
		bool to_retry;
		/* The peer's, of which an answer is due. */
		struct list_head responses;
		/* Bytes of direct ones that have finished, and that the peer has yet to hear of. */
		u64 unreported;
	} reads;

	struct {
		struct list_head all;
		struct list_head planned;
		u32 operations;
	} maps;

	struct {
		/* In the order of their starts. */
		struct list_head active;
		struct list_head free;
		u32 count;
		u32 running;
		u32 relaying;
	} transfers;

	struct {
		/* Slots of the peer's table. Each set lies within the one before. */
		DECLARE_BITMAP(taken, EFA_RC_GRANT_SLOTS);
		DECLARE_BITMAP(revoked, EFA_RC_GRANT_SLOTS);
		DECLARE_BITMAP(to_revoke, EFA_RC_GRANT_SLOTS);
		/* Slots of ours. */
		DECLARE_BITMAP(to_release, EFA_RC_GRANT_SLOTS);
		/* There is something to revoke or to release. */
		bool news;
		/* Grants that have ended, and chances passed up, since the peer used one. */
		u32 unused;
		u32 passed;
		/* Packets in which the peer has said that it used one. */
		u32 uses;
		/* One has let the peer write, so its immediates may be on their way. */
		bool any_writable;
	} grants;

	struct {
		/* Their maps, which are planned until they are on one of these, in order. */
		u32 count;
		struct list_head sent;
		struct list_head to_offer;
		/* By their index, the peer's READs that have lost a loan before its offer. */
		DECLARE_BITMAP(voided, EFA_RC_READ_DEPTH);
		struct list_head offered;
		u32 serial;
		/* The last that is prepared, if more of it is to be lent when others have ended. */
		struct efa_rc_wqe *planning;
		struct efa_rc_fetch fetch;
		struct efa_rc_backoff backoff;
	} loans;

	struct {
		u32 count;
		/* Only an application's connection has any. */
		struct efa_rc_pull *table;
		struct list_head free;
		/* For PULLs, in order, up to the record at @scanned. */
		struct list_head sequenced;
		struct efa_rc_position scanned;
		struct list_head offered;
		struct list_head to_return;
		bool any;
		/* A FETCH is due; and something has come of it since the last tick. */
		bool to_fetch;
		bool fetch_moves;
	} pulls;

	/* The owner is to give it another turn, from a context that lets others run first. */
	bool turn_wanted;
	/* A region, with a reference, that the owner is to recall before we can go on. */
	struct efa_rc_region *to_recall;

	struct {
		/* For the oldest send request that the peer is not known to have applied. */
		enum ib_wc_status status;
		u32 vendor_err;
		struct efa_rc_closing ours;
		struct efa_rc_closing theirs;
		/*
		 * With no rdma_cm, an adapter's queue pair does not know that its peer has
		 * gone until it sends. So this one is flushed only then, or when it is told to.
		 */
		bool quiet;
		/* A send has found that, and fails at this time; or 0. */
		u64 retry_until;
	} end;

	struct efa_rc_paths paths;
};

static inline bool efa_rc_conn_is_user(const struct efa_rc_conn *conn)
{
	return conn->sq.queue.ring;
}

/* It needs no lock, as a connection that has failed stays so. */
static inline bool efa_rc_conn_failed(const struct efa_rc_conn *conn)
{
	return READ_ONCE(conn->state) >= EFA_RC_CONN_FAILED;
}

/* After a post of receives. The queue's lock orders this with the connection's last look. */
static inline bool efa_rc_conn_wants_receives(const struct efa_rc_conn *conn)
{
	return READ_ONCE(conn->rq.queue.starved) || efa_rc_conn_failed(conn);
}

static inline struct efa_rc_ack efa_rc_conn_ack(const struct efa_rc_conn *conn)
{
	return (struct efa_rc_ack) { conn->rx.next, conn->rx.msn };
}

/* If this stays true for EFA_RC_ACK_DELAY_MS, the owner is to call efa_rc_conn_ping(). */
static inline bool efa_rc_conn_owes_ack(const struct efa_rc_conn *conn)
{
	return conn->rx.next != conn->rx.advertised.seq || conn->rx.msn != conn->rx.advertised.msn;
}

/* Whether the peer has delivered @wqe, or a message behind it. */
static inline bool efa_rc_is_delivered(const struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	return efa_rc_seq_before(wqe->msn, conn->tx.acked.msn);
}

static inline bool efa_rc_credit_due(const struct efa_rc_conn *conn)
{
	return conn->rx.next - conn->rx.advertised.seq >=
	       conn->local.window / EFA_RC_CREDIT_DIVISOR;
}

static inline bool efa_rc_control_wanted(const struct efa_rc_conn *conn)
{
	return conn->tx.owed || efa_rc_credit_due(conn);
}

/* Waiting for credit for a whole packet keeps a stalled stream from going on in slivers. */
static inline bool efa_rc_has_credit(const struct efa_rc_conn *conn)
{
	return conn->log.end - conn->log.first < EFA_RC_LOG_SIZE &&
	       conn->tx.next - conn->tx.acked.seq + efa_rc_cells(conn->tx.mtu) <= conn->peer.window;
}

/* Whether anything is held up until the carrier reports on what it has been given. */
static inline bool efa_rc_conn_awaits_acks(struct efa_rc_conn *conn)
{
	if (unlikely(conn->state != EFA_RC_CONN_RUNNING))
		return conn->transfers.running;
	if (conn->tx.control && efa_rc_control_wanted(conn))
		return true;
	if (!conn->transfers.running)
		return false;
	/* The consumer may be waiting for a WRITE, and so may its receives, and the peer. */
	if (conn->sq.awaited || !list_empty(&conn->rq.filled) || conn->tx.queried)
		return true;
	return !conn->tx.corked && efa_rc_has_credit(conn) &&
	       !(list_empty(&conn->sq.posted) && list_empty(&conn->sq.prepared));
}

/* Whether efa_rc_conn_sent() need not hear of a success. This needs no lock. */
static inline bool efa_rc_conn_ignores_sent(const struct efa_rc_conn *conn, u8 path,
					    const struct efa_rc_packet *packet)
{
	return packet != READ_ONCE(conn->tx.control) && (READ_ONCE(conn->paths.proven) & BIT(path));
}

/* These sleep, and need no lock. */
int efa_rc_conn_init(struct efa_rc_conn *conn, struct ib_qp *ibqp,
		     const struct ib_qp_init_attr *attr, const struct efa_rc_domain *domain,
		     struct efa_rc_stats __percpu *stats, struct efa_rc_rings rings);
void efa_rc_conn_destroy(struct efa_rc_conn *conn);

/* Life cycle. */
void efa_rc_conn_listen(struct efa_rc_conn *conn, const struct efa_rc_terms *local);
void efa_rc_conn_start(struct efa_rc_conn *conn, const struct efa_rc_terms *peer,
		       const struct efa_rc_policy *policy);
void efa_rc_conn_close(struct efa_rc_conn *conn, const struct efa_rc_closing *closing);
void efa_rc_conn_fail(struct efa_rc_conn *conn, enum ib_wc_status status, u32 vendor_err);
bool efa_rc_conn_tick(struct efa_rc_conn *conn);
void efa_rc_conn_ping(struct efa_rc_conn *conn);
void efa_rc_conn_challenge(struct efa_rc_conn *conn);
enum efa_rc_turn efa_rc_conn_turn(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room);

/* Its paths. */
void efa_rc_conn_open_path(struct efa_rc_conn *conn, u8 path, u32 epoch);
void efa_rc_conn_use_path(struct efa_rc_conn *conn, u8 path, const struct efa_rc_path_terms *terms);
void efa_rc_conn_drop_path(struct efa_rc_conn *conn, u8 path);
void efa_rc_conn_take_roster(struct efa_rc_conn *conn, struct efa_rc_roster roster);
void efa_rc_conn_doubt(struct efa_rc_conn *conn);

/* From the consumer. The posts are for any context, and need only their queue's lock. */
int efa_rc_conn_post_send(struct efa_rc_conn *conn, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr, bool locked);
int efa_rc_queue_post_recv(struct efa_rc_queue *queue, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr);
void efa_rc_conn_take_sends(struct efa_rc_conn *conn);
void efa_rc_conn_recall(struct efa_rc_conn *conn, struct efa_rc_region *region);
struct efa_rc_region *efa_rc_conn_overgranted(struct efa_rc_conn *conn);

/* From the carrier. The first two are for an open path, and return false if they drop it. */
bool efa_rc_conn_receive(struct efa_rc_conn *conn, u8 path, const void *packet, u32 len,
			 u32 source);
bool efa_rc_conn_landed(struct efa_rc_conn *conn, u8 path, u16 seq, u32 source);
void efa_rc_conn_sent(struct efa_rc_conn *conn, u8 path, struct efa_rc_packet *packet,
		      enum ib_wc_status status, u32 vendor_err);
void efa_rc_conn_ping_path(struct efa_rc_conn *conn, u8 path);
void efa_rc_conn_ping_paths(struct efa_rc_conn *conn, unsigned long among);
void efa_rc_conn_suspect(struct efa_rc_conn *conn, u8 path);
void efa_rc_conn_lose_path(struct efa_rc_conn *conn, u8 path, enum ib_wc_status status,
			   u32 vendor_err);
void efa_rc_transfer_done(struct efa_rc_map *map, enum ib_wc_status status, u32 vendor_err);
void efa_rc_map_registered(struct efa_rc_map *map, bool ok);
void efa_rc_map_invalidated(struct efa_rc_map *map, bool ok);
void efa_rc_map_finish(struct efa_rc_map *map);

#endif /* EFA_RC_CONN_H */
