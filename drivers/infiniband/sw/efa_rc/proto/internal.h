/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of a connection offer each other. */
#ifndef EFA_RC_INTERNAL_H
#define EFA_RC_INTERNAL_H

#include "../trace.h"
#include "conn.h"

/* What would fill half a packet is not split for less than this share of one. */
#define EFA_RC_SPLIT_DIVISOR	8

/* A packet being filled. */
struct efa_rc_builder {
	struct efa_rc_packet *packet;
	void *buf;
	u32 used;
	u32 size;
	u8 path;
	/* For new requests: the connection whose log gets them, and tx.msn at the start. */
	struct efa_rc_conn *logger;
	u32 msn;
};

static inline struct efa_rc_logged *efa_rc_log_at(struct efa_rc_conn *conn, u32 index)
{
	return &conn->tables->log[index % EFA_RC_LOG_SIZE];
}

static inline u32 efa_rc_log_used(const struct efa_rc_conn *conn)
{
	return conn->log.end - conn->log.first;
}

static inline bool efa_rc_builder_empty(const struct efa_rc_builder *b)
{
	return b->used == sizeof(struct efa_rc_hdr);
}

/**
 * efa_rc_builder_reserve() - find room for a record
 * @b: the packet
 * @fixed: the size of the record's fixed part
 * @payload: the bytes to carry, cut on return to those that fit; or NULL
 *
 * Return: the record, which counts only after efa_rc_builder_commit(), or NULL.
 */
static inline void *efa_rc_builder_reserve(struct efa_rc_builder *b, u32 fixed, u32 *payload)
{
	u32 least = payload ? min_t(u32, *payload, EFA_RC_CELL) : 0;
	u32 room = b->size - b->used;
	void *rec = b->buf + b->used;

	if (room < fixed + least || (b->logger && efa_rc_log_used(b->logger) == EFA_RC_LOG_SIZE))
		return NULL;

	if (least) {
		/* A second record costs both ends more than the rest of this packet is worth. */
		if (*payload > room - fixed && *payload <= b->size / 2 &&
		    room < b->size / EFA_RC_SPLIT_DIVISOR)
			return NULL;
		*payload = min(*payload, room - fixed);
		/* The padding must not leak what the buffer last carried. */
		*(u64 *)(rec + fixed + ALIGN(*payload, EFA_RC_RECORD_ALIGN) - sizeof(u64)) = 0;
	}
	return rec;
}

static __always_inline void efa_rc_builder_commit(struct efa_rc_builder *b, enum efa_rc_op op,
						  u8 flags, u32 fixed, u32 payload)
{
	struct efa_rc_rec *rec = b->buf + b->used;

	*rec = (struct efa_rc_rec) { .op = op, .flags = flags, .payload = cpu_to_le16(payload) };
	b->used += fixed + ALIGN(payload, EFA_RC_RECORD_ALIGN);

	if (b->logger) {
		struct efa_rc_logged *entry = efa_rc_log_at(b->logger, b->logger->log.end++);

		entry->seq = b->logger->tx.next;
		entry->msn = b->msn;
		entry->size = fixed;
		memcpy(entry->fixed, rec, fixed);
	}
}

/* Of a READ's answer, or of a loan. Its payload is in place. */
static inline void efa_rc_builder_commit_piece(struct efa_rc_builder *b, enum efa_rc_op op, u32 id,
					       u32 offset, u32 payload)
{
	struct efa_rc_rec_read_data *rec = b->buf + b->used;

	rec->id = cpu_to_le32(id);
	rec->offset = cpu_to_le32(offset);
	rec->reserved = 0;
	efa_rc_builder_commit(b, op, 0, sizeof(*rec), payload);
}

/* Ranges are not empty, and may wrap. */
static inline bool efa_rc_ranges_overlap(u64 a, u32 a_len, u64 b, u32 b_len)
{
	return b - a < a_len || a - b < b_len;
}

static inline struct efa_rc_map *efa_rc_first_planned(struct efa_rc_conn *conn)
{
	return list_first_entry_or_null(&conn->maps.planned, struct efa_rc_map, stage_node);
}

/* Whether the peer has what went with the number @seq, after @msn messages. */
static inline bool efa_rc_peer_has(const struct efa_rc_conn *conn, u32 seq, u32 msn)
{
	return efa_rc_seq_before(seq, conn->tx.acked.seq) ||
	       efa_rc_seq_before(msn, conn->tx.acked.msn);
}

/* ack.c */
bool efa_rc_ack_take(struct efa_rc_conn *conn, struct efa_rc_ack ack);
void efa_rc_ack_request(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe);
void efa_rc_ack_hasten(struct efa_rc_conn *conn);
void efa_rc_ack_note_request(struct efa_rc_conn *conn, u32 end);
void efa_rc_ack_serve_request(struct efa_rc_conn *conn);

static inline bool efa_rc_is_acked(const struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	if (efa_rc_is_delivered(conn, wqe))
		return true;
	return !efa_rc_wqe_is_message(wqe) && !efa_rc_seq_before(conn->tx.acked.seq, wqe->end_seq);
}

/* conn.c */
int efa_rc_conn_refuse(struct efa_rc_conn *conn, enum efa_rc_fault fault);
int efa_rc_conn_blame(struct efa_rc_conn *conn, enum efa_rc_culprit culprit, u32 seq, u16 offset);
int efa_rc_conn_fail_wqe(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			 enum ib_wc_status status);

/* Return: 0, or -EPROTO with the connection failed. */
static inline int efa_rc_conn_permit(struct efa_rc_conn *conn, int access)
{
	return conn->access & access ? 0 : efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
}

/* lease.c */
void efa_rc_lease_init(struct efa_rc_conn *conn);
void efa_rc_lease_start(struct efa_rc_conn *conn);
u32 efa_rc_lease_echo(const struct efa_rc_lease *lease, u64 now);
void efa_rc_lease_renew(struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr);
bool efa_rc_lease_allows(struct efa_rc_conn *conn, bool completing);
void efa_rc_lease_tick(struct efa_rc_conn *conn);

static inline u64 efa_rc_clock(struct efa_rc_conn *conn)
{
	return efa_rc_carrier_now(conn) - conn->lease.epoch;
}

/* paths.c */
void efa_rc_paths_prove(struct efa_rc_conn *conn, u8 path);
void efa_rc_paths_tick(struct efa_rc_conn *conn);
u8 efa_rc_path_of_epoch(const struct efa_rc_conn *conn, u32 epoch);

/* The peer's adapter has answered a request on @path, which may have been dropped since. */
static inline void efa_rc_paths_answered(struct efa_rc_conn *conn, u8 path)
{
	if (unlikely(!(conn->paths.proven & BIT(path))))
		efa_rc_paths_prove(conn, path);
}

/* Have @path get a turn, unless it is going to get one when it has room. */
static inline void efa_rc_paths_wake(struct efa_rc_conn *conn, u8 path)
{
	if (conn->paths.up & ~conn->paths.stalled & BIT(path))
		efa_rc_carrier_kick(conn, path);
}

/* replay.c */
void efa_rc_replay_prune(struct efa_rc_conn *conn);
void efa_rc_replay_rewind(struct efa_rc_conn *conn);
bool efa_rc_replay_fill(struct efa_rc_conn *conn, struct efa_rc_builder *b, u32 *seq);

/* stripe.c */
unsigned long efa_rc_stripe_split(struct efa_rc_conn *conn, unsigned long among, u32 len,
				  u32 *share);
void efa_rc_stripe_packet(struct efa_rc_conn *conn, u32 len);
void efa_rc_stripe_report(struct efa_rc_conn *conn, struct efa_rc_builder *b);
int efa_rc_stripe_take_cost(struct efa_rc_conn *conn, const struct efa_rc_rec_cost *rec);

/* srq.c */
void efa_rc_srq_take(struct efa_rc_conn *conn);
void efa_rc_srq_tick(struct efa_rc_conn *conn);
void efa_rc_srq_excuse(struct efa_rc_conn *conn);
void efa_rc_srq_leave(struct efa_rc_conn *conn);
void efa_rc_srq_give_back(struct efa_rc_conn *conn, struct list_head *receives);

/* prepare.c */
void efa_rc_prepare(struct efa_rc_conn *conn);

/* transmit.c */
void efa_rc_pass_local(struct efa_rc_conn *conn);
void efa_rc_mark_sent(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 end_seq);
enum efa_rc_turn efa_rc_transmit(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room);

/* After most arrivals there is nothing to send, on any path. This tells that quickly. */
static __always_inline bool efa_rc_may_have_to_send(const struct efa_rc_conn *conn)
{
	return !list_empty(&conn->sq.prepared) || !list_empty(&conn->reads.responses) ||
	       (conn->tx.owed | conn->tx.queried | conn->grants.news | conn->reads.to_retry |
		conn->log.resending | conn->policy.lends) ||
	       (conn->transfers.relaying | conn->pulls.count) ||
	       (conn->paths.to_ping | conn->paths.stalled) || efa_rc_credit_due(conn);
}

/* receive.c */
void efa_rc_apply_waiting(struct efa_rc_conn *conn);
const struct efa_rc_rec *efa_rc_held_record(struct efa_rc_conn *conn,
					    struct efa_rc_position *position);
int efa_rc_refuse_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, enum ib_wc_status status,
		       enum efa_rc_fault fault);

/* Add to rq.posted, if there is anything to add. */
static inline void efa_rc_take_receives(struct efa_rc_conn *conn)
{
	if (conn->rq.shared)
		efa_rc_srq_take(conn);
	else
		efa_rc_queue_take(&conn->rq.queue, &conn->rq.posted);
}

static inline struct efa_rc_wqe *efa_rc_next_receive(struct efa_rc_conn *conn)
{
	if (list_empty(&conn->rq.posted))
		efa_rc_take_receives(conn);
	return efa_rc_first_wqe(&conn->rq.posted);
}

static inline void efa_rc_receive_progresses(struct efa_rc_conn *conn)
{
	conn->rq.idle_ticks = 0;
	conn->rq.excused_at = 0;
}

/* entry.c */
void efa_rc_parse_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
		       const struct efa_rc_send_entry *shared);
void efa_rc_parse_receive(struct efa_rc_wqe *wqe, const struct efa_rc_recv_entry *shared);

/* ring.c */
bool efa_rc_ring_take_sends(struct efa_rc_conn *conn);
bool efa_rc_ring_end_turn(struct efa_rc_conn *conn, bool has_sent);

/* window.c */
int efa_rc_window_bind(struct efa_rc_conn *conn, struct efa_rc_wqe *bind);
int efa_rc_window_invalidate(struct efa_rc_conn *conn, struct efa_rc_key *key, u32 value,
			     bool by_peer);

/* loan.c */
bool efa_rc_loans_suit(struct efa_rc_conn *conn, u32 len);
void efa_rc_loans_plan(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe);
bool efa_rc_loans_answer(struct efa_rc_conn *conn, struct efa_rc_response *response);
bool efa_rc_loan_send(struct efa_rc_builder *b, struct efa_rc_map *map);
void efa_rc_loans_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b);
void efa_rc_loans_prune(struct efa_rc_conn *conn);
int efa_rc_loan_returned(struct efa_rc_conn *conn, const struct efa_rc_rec_return *rec);
void efa_rc_loans_cancel(struct efa_rc_conn *conn, u32 id);
int efa_rc_fetch_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_fetch *rec);
void efa_rc_loan_withdraw(struct efa_rc_map *map);
void efa_rc_loans_tick(struct efa_rc_conn *conn);

/* pull.c */
int efa_rc_pull_apply(struct efa_rc_conn *conn, const struct efa_rc_rec_pull *rec);
void efa_rc_pulls_look_ahead(struct efa_rc_conn *conn);
enum efa_rc_turn efa_rc_pulls_start(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room);
int efa_rc_offer_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_offer *rec);
void efa_rc_pull_unmapped(struct efa_rc_conn *conn, struct efa_rc_pull *pull);
void efa_rc_pulls_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b);
int efa_rc_fetch_place(struct efa_rc_conn *conn, const struct efa_rc_rec_read_data *rec);
bool efa_rc_pulls_lead_has_map(struct efa_rc_conn *conn);
void efa_rc_pulls_tick(struct efa_rc_conn *conn);

/* read.c */
bool efa_rc_read_request(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			 struct efa_rc_wqe *wqe, u32 offset, u32 len);
bool efa_rc_atomic_request(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			   struct efa_rc_wqe *wqe);
struct efa_rc_wqe *efa_rc_read_find(struct efa_rc_conn *conn, u32 id);
bool efa_rc_read_overlaps(struct efa_rc_conn *conn, u32 key, u64 addr, u32 len);
bool efa_rc_read_outstanding(struct efa_rc_conn *conn, const u32 *key);
int efa_rc_read_place(struct efa_rc_conn *conn, const struct efa_rc_rec_read_data *rec);
bool efa_rc_read_stand_in(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 offset, u32 len);
void efa_rc_read_pulled(struct efa_rc_conn *conn, struct efa_rc_read *read, u32 offset, u32 len);
void efa_rc_read_retry(struct efa_rc_conn *conn, struct efa_rc_read *read);
void efa_rc_reads_retry(struct efa_rc_conn *conn);
void efa_rc_reads_ask_again(struct efa_rc_conn *conn, struct efa_rc_builder *b);

static inline bool efa_rc_may_start_read(const struct efa_rc_conn *conn)
{
	return conn->reads.under_way < conn->policy.read_depth;
}

/* respond.c */
int efa_rc_read_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_read *rec);
int efa_rc_atomic_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_atomic *rec);
int efa_rc_retry_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_retry *rec);
int efa_rc_reread_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_reread *rec);
void efa_rc_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b);

static inline struct efa_rc_response *efa_rc_first_response(struct efa_rc_conn *conn)
{
	return list_first_entry_or_null(&conn->reads.responses, struct efa_rc_response, node);
}

/* map.c */
struct efa_rc_map *efa_rc_map_new(struct efa_rc_conn *conn, enum efa_rc_map_role role, u8 path);
u32 efa_rc_map_add(struct efa_rc_map *map, const void *mem, u32 len);
u32 efa_rc_map_add_range(struct efa_rc_map *map, const struct efa_rc_key *key, u64 addr, u32 len);
void efa_rc_map_link(struct efa_rc_map *map, struct efa_rc_region *region);
u32 efa_rc_map_add_keyed(struct efa_rc_map *map, const struct efa_rc_domain *domain, u32 value,
			 u64 addr, u32 len, int access);
bool efa_rc_map_submit(struct efa_rc_map *map);
bool efa_rc_map_register(struct efa_rc_map *map, struct efa_rc_wqe *wqe);
void efa_rc_map_end(struct efa_rc_map *map, bool abort);
void efa_rc_map_destroy(struct efa_rc_map *map);
void efa_rc_maps_drop_path(struct efa_rc_conn *conn, u8 path);
void efa_rc_conn_ask_recall(struct efa_rc_conn *conn, struct efa_rc_region *region);
int efa_rc_invalidate(struct efa_rc_conn *conn, u32 value, struct efa_rc_wqe *waiter, bool by_peer);

/* grant.c */
unsigned long efa_rc_lenders(const struct efa_rc_conn *conn, u8 rights);
void efa_rc_grant_offer(struct efa_rc_conn *conn, struct efa_rc_key *key, struct efa_rc_wqe *wqe);
void efa_rc_grant_withdraw(struct efa_rc_map *map, bool peer_knows);
bool efa_rc_grant_announce(struct efa_rc_builder *b, struct efa_rc_map *map);
bool efa_rc_grant_send_news(struct efa_rc_conn *conn, struct efa_rc_builder *b);
int efa_rc_grant_released(struct efa_rc_conn *conn, const struct efa_rc_rec_slot *rec);
void efa_rc_grants_tick(struct efa_rc_conn *conn);
int efa_rc_grant_install(struct efa_rc_conn *conn, const struct efa_rc_rec_grant *rec);
int efa_rc_grant_remove(struct efa_rc_conn *conn, const struct efa_rc_rec_slot *rec);
const struct efa_rc_grant *efa_rc_grant_find(struct efa_rc_conn *conn, u32 key, u64 addr, u8 right);
void efa_rc_grant_forget(struct efa_rc_conn *conn, u32 key);
void efa_rc_grants_drop_path(struct efa_rc_conn *conn, u8 path);

/* direct.c */
void efa_rc_direct_gather(struct efa_rc_map *map, struct efa_rc_wqe *wqe, u32 limit);
bool efa_rc_direct_plan(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe);
int efa_rc_direct_start(struct efa_rc_map *map, u8 path);
void efa_rc_direct_note_relayed(struct efa_rc_conn *conn, u32 key, u64 addr, u32 len, u32 until);

/* transfer.c */
void efa_rc_transfer_begin(struct efa_rc_map *map);
void efa_rc_transfer_unmapped(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer);
bool efa_rc_transfers_hold_up(const struct efa_rc_map *map);
void efa_rc_transfers_prune(struct efa_rc_conn *conn);
void efa_rc_transfers_drop_path(struct efa_rc_conn *conn, u8 path);
void efa_rc_transfers_tally(struct efa_rc_conn *conn, struct efa_rc_builder *b);
void efa_rc_transfers_reread(struct efa_rc_conn *conn);
void efa_rc_transfers_repair(struct efa_rc_conn *conn, struct efa_rc_builder *b);
u32 efa_rc_transfers_written(const struct efa_rc_conn *conn);
void efa_rc_transfers_confirm(struct efa_rc_conn *conn, struct efa_rc_builder *b);

static inline bool efa_rc_confirmation_due(const struct efa_rc_conn *conn)
{
	return unlikely(conn->tx.queried) && efa_rc_transfers_written(conn);
}

#endif /* EFA_RC_INTERNAL_H */
