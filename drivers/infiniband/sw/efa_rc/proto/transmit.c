// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The second stage of the send queue, and the choice of what goes out next.
 *
 * Each step takes the oldest prepared request a little further. It returns
 * false when the packet is full or the request has to wait.
 *
 * Packets go by one path at a time, the sender. The turn of any other is only for
 * the direct operation that is next in order, if that is on it, or for a ping.
 */

#include "internal.h"

static __always_inline void __efa_rc_mark_sent(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
					       u32 end_seq)
{
	wqe->end_seq = end_seq;
	wqe->msn = conn->tx.msn;
	if (efa_rc_wqe_is_message(wqe)) {
		conn->tx.msn++;
		efa_rc_count(conn->stats, EFA_RC_STAT_TX_MESSAGES, 1);
	}
	if (wqe->flags & EFA_RC_WQE_AWAITED) {
		conn->sq.awaited_sent++;
		/* It ends in the packet that is being filled. */
		if (end_seq != conn->tx.next)
			efa_rc_ack_request(conn, wqe);
	}
	trace_efa_rc_sent(wqe);
	list_move_tail(&wqe->node, &conn->sq.sent);
}

/* Move on a request of which everything is on its way. */
void efa_rc_mark_sent(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 end_seq)
{
	__efa_rc_mark_sent(conn, wqe, end_seq);
}

/* The record just added to @b has @len bytes of @wqe, and is its last if @last. */
static __always_inline void efa_rc_advance(struct efa_rc_conn *conn, struct efa_rc_builder *b,
					   struct efa_rc_wqe *wqe, u32 len, bool last)
{
	efa_rc_count(conn->stats, EFA_RC_STAT_RELAYED_BYTES, len);
	wqe->done += len;
	if (last) {
		wqe->end_offset = b->used - sizeof(struct efa_rc_hdr);
		__efa_rc_mark_sent(conn, wqe, conn->tx.next + 1);
	}
}

static bool efa_rc_is_rest(const struct efa_rc_wqe *wqe, u32 len)
{
	return wqe->done + len == wqe->length;
}

/* Requests with nothing to transmit need neither room nor credit. */
void efa_rc_pass_local(struct efa_rc_conn *conn)
{
	struct efa_rc_map *map = efa_rc_first_planned(conn);
	struct efa_rc_wqe *wqe;

	while ((wqe = efa_rc_first_wqe(&conn->sq.prepared)) && efa_rc_wqe_is_local(wqe) &&
	       !(map && map->wqe == wqe))
		__efa_rc_mark_sent(conn, wqe, conn->tx.next);
}

static inline bool efa_rc_load_payload(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, void *to,
				       u32 len)
{
	struct efa_rc_logged *entry = efa_rc_log_at(conn, conn->log.end);

	entry->wqe = wqe;
	entry->offset = wqe->done;
	if (efa_rc_sge_read(&conn->domain, wqe->sge, wqe->done, to, len))
		wqe->status = IB_WC_LOC_PROT_ERR;
	else
		efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, len);
	return wqe->status == IB_WC_SUCCESS;
}

static u8 efa_rc_solicited_flag(const struct efa_rc_wqe *wqe)
{
	return wqe->flags & EFA_RC_WQE_SOLICITED ? EFA_RC_SEND_SOLICITED : 0;
}

/* Return: the flags of a SEND's last record. */
static u8 efa_rc_end_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			  struct efa_rc_rec_send *rec)
{
	u8 flags = EFA_RC_SEND_LAST | efa_rc_solicited_flag(wqe);

	if (wqe->flags & EFA_RC_WQE_INVALIDATE) {
		flags |= EFA_RC_SEND_INVALIDATE;
		rec->key = cpu_to_le32(wqe->key);
		efa_rc_grant_forget(conn, wqe->key);
	} else if (wqe->flags & EFA_RC_WQE_IMMEDIATE) {
		flags |= EFA_RC_SEND_IMMEDIATE;
		rec->imm = wqe->imm;
	}
	return flags;
}

static bool efa_rc_step_send(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			     struct efa_rc_wqe *wqe, u32 len)
{
	struct efa_rc_rec_send *rec;
	u8 flags;

	if (conn->reads.under_way && (wqe->flags & EFA_RC_WQE_INVALIDATE) &&
	    efa_rc_read_outstanding(conn, &wqe->key))
		return false;

	rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);
	if (!rec || !efa_rc_load_payload(conn, wqe, rec + 1, len))
		return false;

	rec->key = 0;
	flags = efa_rc_is_rest(wqe, len) ? efa_rc_end_send(conn, wqe, rec) : 0;
	efa_rc_builder_commit(b, EFA_RC_OP_SEND, flags, sizeof(*rec), len);
	efa_rc_advance(conn, b, wqe, len, flags);
	return true;
}

/* A WRITE's immediate follows its data, by whichever path that has gone. */
static bool efa_rc_step_notice(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			       struct efa_rc_wqe *wqe)
{
	struct efa_rc_rec_notice *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (!rec)
		return false;

	*rec = (struct efa_rc_rec_notice) {
		.imm = wqe->imm,
		.addr = cpu_to_le64(wqe->addr),
		.length = cpu_to_le32(wqe->length),
		.key = cpu_to_le32(wqe->key),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_NOTICE, efa_rc_solicited_flag(wqe), sizeof(*rec), 0);
	efa_rc_advance(conn, b, wqe, 0, true);
	return true;
}

static bool efa_rc_step_flush(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			      struct efa_rc_wqe *wqe)
{
	struct efa_rc_rec_flush *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	const struct efa_rc_operands *operands = efa_rc_wqe_inline(wqe);

	if (!rec)
		return false;

	rec->key = cpu_to_le32(wqe->key);
	rec->addr = cpu_to_le64(wqe->addr);
	rec->length = cpu_to_le64(operands->operand);
	efa_rc_builder_commit(b, EFA_RC_OP_FLUSH, wqe->access, sizeof(*rec), 0);
	efa_rc_advance(conn, b, wqe, 0, true);
	return true;
}

static bool efa_rc_step_write(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			      struct efa_rc_wqe *wqe, u32 len)
{
	u64 addr = wqe->addr + wqe->done;
	bool immediate = wqe->flags & EFA_RC_WQE_IMMEDIATE;
	struct efa_rc_rec_write *rec;

	if (immediate && efa_rc_is_rest(wqe, 0))
		return efa_rc_step_notice(conn, b, wqe);
	if (unlikely(wqe->flags & EFA_RC_WQE_FLUSH))
		return efa_rc_step_flush(conn, b, wqe);

	rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);
	if (!rec || (conn->reads.under_way && efa_rc_read_overlaps(conn, wqe->key, addr, len)) ||
	    !efa_rc_load_payload(conn, wqe, rec + 1, len))
		return false;

	rec->key = cpu_to_le32(wqe->key);
	rec->addr = cpu_to_le64(addr);
	efa_rc_builder_commit(b, EFA_RC_OP_WRITE, 0, sizeof(*rec), len);
	efa_rc_direct_note_relayed(conn, wqe->key, addr, len, conn->tx.next + 1);
	efa_rc_advance(conn, b, wqe, len, !immediate && efa_rc_is_rest(wqe, len));
	return true;
}

static bool efa_rc_step_read(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			     struct efa_rc_wqe *wqe, u32 len)
{
	if (!efa_rc_may_start_read(conn) || !efa_rc_read_request(conn, b, wqe, wqe->done, len))
		return false;

	efa_rc_advance(conn, b, wqe, len, efa_rc_is_rest(wqe, len));
	return true;
}

/* To what comes before and after it, an atomic is a relayed WRITE. */
static bool efa_rc_step_atomic(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			       struct efa_rc_wqe *wqe)
{
	if (!efa_rc_may_start_read(conn) ||
	    efa_rc_read_overlaps(conn, wqe->key, wqe->addr, wqe->length) ||
	    !efa_rc_atomic_request(conn, b, wqe))
		return false;

	efa_rc_direct_note_relayed(conn, wqe->key, wqe->addr, wqe->length, conn->tx.next + 1);
	efa_rc_advance(conn, b, wqe, wqe->length, true);
	return true;
}

/* Relay @wqe, up to @map if that is a later part of it. */
static bool efa_rc_step_relayed(struct efa_rc_conn *conn, struct efa_rc_builder *b,
				struct efa_rc_wqe *wqe, const struct efa_rc_map *map)
{
	u32 len = (map ? map->offset : wqe->length) - wqe->done;

	if (unlikely(wqe == conn->loans.planning) && !map) {
		len = wqe->planned - wqe->done;
		if (!len)
			return false;
	}

	switch (wqe->opcode) {
	case IB_WC_SEND:
		return efa_rc_step_send(conn, b, wqe, len);
	case IB_WC_RDMA_WRITE:
		return efa_rc_step_write(conn, b, wqe, len);
	case IB_WC_RDMA_READ:
		return efa_rc_step_read(conn, b, wqe, len);
	case IB_WC_COMP_SWAP:
	case IB_WC_FETCH_ADD:
		return efa_rc_step_atomic(conn, b, wqe);
	default:
		if (WARN_ON_ONCE(!efa_rc_wqe_is_local(wqe)))
			return false;
		__efa_rc_mark_sent(conn, wqe, conn->tx.next + !efa_rc_builder_empty(b));
		return true;
	}
}

static bool efa_rc_is_fenced(struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	return (wqe->flags & EFA_RC_WQE_FENCED) && !wqe->done &&
	       efa_rc_read_outstanding(conn, NULL);
}

/* A message that waits for a receive keeps its whole packet from being acknowledged. */
static bool efa_rc_could_hold_up(struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	const struct efa_rc_wqe *earlier;

	if (!efa_rc_conn_is_user(conn) || !efa_rc_wqe_is_message(wqe))
		return false;

	list_for_each_entry_reverse(earlier, &conn->sq.sent, node) {
		if (efa_rc_wqe_is_message(earlier) || earlier->end_seq != conn->tx.next + 1)
			break;
		if (earlier->flags & EFA_RC_WQE_SIGNALED)
			return true;
	}
	return false;
}

/* Return: whether a direct operation has taken the turn. */
static bool efa_rc_fill_requests(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_wqe *wqe;

	if (conn->grants.news && !efa_rc_grant_send_news(conn, b))
		return false;

	while ((wqe = efa_rc_first_wqe(&conn->sq.prepared)) && wqe->status == IB_WC_SUCCESS) {
		struct efa_rc_map *map = efa_rc_first_planned(conn);
		int err;

		if (map && map->wqe != wqe)
			map = NULL;
		if (efa_rc_is_fenced(conn, wqe) || efa_rc_could_hold_up(conn, wqe))
			break;

		if (!map || map->offset != wqe->done) {
			if (!efa_rc_step_relayed(conn, b, wqe, map))
				break;
		} else if (map->state != EFA_RC_MAP_VALID) {
			break;
		} else if (map->role == EFA_RC_MAP_GRANT) {
			if (!efa_rc_grant_announce(b, map))
				break;
		} else if (map->role == EFA_RC_MAP_LOAN) {
			if (!efa_rc_loan_send(b, map))
				break;
		} else {
			/* The records so far have the earlier sequence number, and go first. */
			err = efa_rc_builder_empty(b) ? efa_rc_direct_start(map, b->path) : -EAGAIN;
			if (err != -ECANCELED)
				return !err;
		}
	}
	return false;
}

static void efa_rc_builder_init(struct efa_rc_conn *conn, struct efa_rc_builder *b, u8 path)
{
	b->packet = efa_rc_carrier_packet(conn, path);
	b->buf = b->packet->buf;
	b->used = sizeof(struct efa_rc_hdr);
	b->size = conn->tx.mtu;
	b->path = path;
	b->logger = NULL;
}

static void efa_rc_send_packet(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			       enum efa_rc_packet_type type, u32 seq)
{
	struct efa_rc_hdr *hdr = b->buf;
	u64 now = efa_rc_clock(conn);

	*hdr = (struct efa_rc_hdr) {
		.type = type,
		.flags = conn->tx.flags,
		.handle = cpu_to_le16(conn->paths.at[b->path].terms.handle),
		.seq = cpu_to_le32(seq),
		.cookie = cpu_to_le64(conn->peer.cookie),
		.ack = cpu_to_le32(conn->rx.next),
		.clock = cpu_to_le32(now),
		.echo = cpu_to_le32(efa_rc_lease_echo(&conn->lease, now)),
		.msn = cpu_to_le32(conn->rx.msn),
		.roster = efa_rc_roster_pack(efa_rc_roster_of(&conn->paths)),
	};
	conn->tx.flags = 0;
	conn->tx.owed = false;
	conn->rx.advertised = efa_rc_conn_ack(conn);
	conn->rx.ack_age = 0;

	if (conn->paths.striping && b->path == conn->paths.sender)
		efa_rc_stripe_packet(conn, b->used);
	trace_efa_rc_packet_out(conn, hdr, b->used);
	efa_rc_carrier_send(conn, b->path, b->used);
}

static __always_inline bool efa_rc_requests_due(const struct efa_rc_conn *conn)
{
	return (!list_empty(&conn->sq.prepared) || conn->grants.news) && !conn->tx.corked &&
	       efa_rc_has_credit(conn);
}

static inline bool efa_rc_loans_due(const struct efa_rc_conn *conn)
{
	return conn->policy.lends && (conn->loans.fetch.wqe || !list_empty(&conn->loans.to_offer) ||
				      !bitmap_empty(conn->loans.voided, EFA_RC_READ_DEPTH));
}

static inline bool efa_rc_pulls_due(const struct efa_rc_conn *conn)
{
	return conn->pulls.count && (conn->pulls.to_fetch || !list_empty(&conn->pulls.to_return));
}

static inline bool efa_rc_unsequenced_due(const struct efa_rc_conn *conn)
{
	return !list_empty(&conn->reads.responses) || conn->transfers.relaying ||
	       conn->reads.to_retry || efa_rc_confirmation_due(conn) || efa_rc_loans_due(conn) ||
	       efa_rc_pulls_due(conn);
}

static bool efa_rc_control_due(const struct efa_rc_conn *conn)
{
	return !conn->tx.control && efa_rc_control_wanted(conn);
}

static inline bool efa_rc_anything_due(const struct efa_rc_conn *conn)
{
	return efa_rc_requests_due(conn) || efa_rc_unsequenced_due(conn) ||
	       efa_rc_control_due(conn) || conn->log.resending;
}

static noinline bool efa_rc_resend_requests(struct efa_rc_conn *conn, u8 path)
{
	u8 request = conn->tx.flags & EFA_RC_HDR_ACK_REQUEST;
	struct efa_rc_builder b;
	u32 seq;

	efa_rc_builder_init(conn, &b, path);
	if (!efa_rc_replay_fill(conn, &b, &seq))
		return false;

	/* A request for an acknowledgment needs a packet with the latest number. */
	conn->tx.flags &= ~request;
	efa_rc_send_packet(conn, &b, EFA_RC_PACKET_REQUESTS, seq);
	conn->tx.flags = request;
	conn->tx.owed = request;
	return true;
}

static bool efa_rc_send_requests(struct efa_rc_conn *conn, u8 path)
{
	u32 seq = conn->tx.next, logged = efa_rc_log_used(conn);
	struct efa_rc_builder b;

	if (unlikely(conn->log.resending))
		return efa_rc_resend_requests(conn, path);
	if (!efa_rc_requests_due(conn))
		return false;

	efa_rc_builder_init(conn, &b, path);
	b.logger = conn;
	b.msn = conn->tx.msn;
	if (!efa_rc_fill_requests(conn, &b)) {
		if (efa_rc_builder_empty(&b))
			return false;
		if (conn->reads.unreported)
			efa_rc_transfers_tally(conn, &b);
		if (conn->paths.to_report)
			efa_rc_stripe_report(conn, &b);

		/* Short records fill the log before the peer finds that credit is due. */
		if (efa_rc_log_used(conn) > EFA_RC_LOG_SIZE / 2 && logged <= EFA_RC_LOG_SIZE / 2)
			conn->tx.flags |= EFA_RC_HDR_ACK_REQUEST;
		conn->tx.next += efa_rc_cells(b.used);
		efa_rc_send_packet(conn, &b, EFA_RC_PACKET_REQUESTS, seq);
	}

	if (!list_empty(&conn->sq.prepared) && !efa_rc_has_credit(conn))
		efa_rc_count(conn->stats, EFA_RC_STAT_CREDIT_STALLS, 1);
	return true;
}

/* An end that only pulls sends no requests for its costs to ride on. */
static void efa_rc_report_pulls(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	if (conn->paths.to_report && conn->pulls.any)
		efa_rc_stripe_report(conn, b);
}

static bool efa_rc_send_responses(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_builder b;

	if (!efa_rc_unsequenced_due(conn))
		return false;

	efa_rc_builder_init(conn, &b, path);
	if (efa_rc_confirmation_due(conn))
		efa_rc_transfers_confirm(conn, &b);
	if (unlikely(conn->transfers.relaying))
		efa_rc_transfers_reread(conn);
	if (unlikely(conn->reads.to_retry))
		efa_rc_reads_ask_again(conn, &b);
	if (unlikely(conn->transfers.relaying))
		efa_rc_transfers_repair(conn, &b);
	if (efa_rc_pulls_due(conn))
		efa_rc_pulls_respond(conn, &b);
	if (efa_rc_loans_due(conn))
		efa_rc_loans_respond(conn, &b);
	efa_rc_respond(conn, &b);
	if (efa_rc_builder_empty(&b))
		return false;

	efa_rc_report_pulls(conn, &b);
	efa_rc_send_packet(conn, &b, EFA_RC_PACKET_RESPONSES, conn->tx.next);
	return true;
}

/* Requests and responses take turns, so that neither starves. */
static bool efa_rc_send_data(struct efa_rc_conn *conn, u8 path)
{
	conn->tx.responses_first = !conn->tx.responses_first;
	if (conn->tx.responses_first && efa_rc_send_responses(conn, path))
		return true;
	if (efa_rc_conn_failed(conn))
		return false;
	return efa_rc_send_requests(conn, path) ||
	       (!conn->tx.responses_first && efa_rc_send_responses(conn, path));
}

/* Return: a packet for the sake of its header, which has been sent. */
static struct efa_rc_packet *efa_rc_send_control(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_builder b;

	efa_rc_builder_init(conn, &b, path);
	efa_rc_report_pulls(conn, &b);
	efa_rc_send_packet(conn, &b, EFA_RC_PACKET_RESPONSES, conn->tx.next);
	return b.packet;
}

static enum efa_rc_turn efa_rc_send_ping(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room)
{
	if (room == EFA_RC_ROOM_NONE)
		return EFA_RC_TURN_STALLED;

	conn->paths.to_ping &= ~BIT(path);
	efa_rc_carrier_time(conn, path);
	efa_rc_send_control(conn, path);
	return EFA_RC_TURN_MORE;
}

/* Return: the direct operation that nothing precedes, if it is registered and has credit. */
static struct efa_rc_map *efa_rc_next_direct(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->sq.prepared);
	struct efa_rc_map *map = efa_rc_first_planned(conn);

	if (!map || map->wqe != wqe || efa_rc_map_is_remote(map) ||
	    map->state != EFA_RC_MAP_VALID || map->offset != wqe->done)
		return NULL;
	return wqe->status == IB_WC_SUCCESS && efa_rc_requests_due(conn) &&
	       !efa_rc_is_fenced(conn, wqe) ? map : NULL;
}

/* The turn of a path that is not the sender, or of none. */
static noinline enum efa_rc_turn efa_rc_transmit_aside(struct efa_rc_conn *conn, u8 path,
						       enum efa_rc_room room)
{
	struct efa_rc_map *map = efa_rc_next_direct(conn);
	enum efa_rc_turn turn = EFA_RC_TURN_IDLE;

	if (map && map->path == path && room != EFA_RC_ROOM_DATA)
		turn = EFA_RC_TURN_STALLED;
	else if (map && map->path == path && !efa_rc_direct_start(map, path))
		return EFA_RC_TURN_MORE;

	if (efa_rc_anything_due(conn) || efa_rc_control_wanted(conn))
		efa_rc_paths_wake(conn, conn->paths.sender);
	return turn;
}

/* A registration is finished once its grant has gone, and no packet need come to say so. */
static bool efa_rc_local_may_complete(struct efa_rc_conn *conn)
{
	return conn->sq.awaited_sent && efa_rc_wqe_is_local(efa_rc_first_wqe(&conn->sq.sent));
}

static enum efa_rc_turn efa_rc_transmit_packets(struct efa_rc_conn *conn, u8 path,
						enum efa_rc_room room)
{
	struct efa_rc_wqe *oldest = efa_rc_first_wqe(&conn->sq.prepared);
	bool was_sound = oldest && oldest->status == IB_WC_SUCCESS;

	if (room == EFA_RC_ROOM_DATA && efa_rc_send_data(conn, path)) {
		/* A request may wait for this packet's acknowledgment, and has to ask for it. */
		if (unlikely(!list_empty(&conn->sq.posted)) || efa_rc_local_may_complete(conn))
			return EFA_RC_TURN_MORE;
		return efa_rc_may_have_to_send(conn) && efa_rc_anything_due(conn) ?
		       EFA_RC_TURN_MORE : EFA_RC_TURN_IDLE;
	}

	/* The reserve is for one at a time. On a long path that is not enough to keep up. */
	if (room == EFA_RC_ROOM_DATA ? efa_rc_control_wanted(conn) :
	    room == EFA_RC_ROOM_CONTROL && efa_rc_control_due(conn)) {
		conn->tx.control = efa_rc_send_control(conn, path);
		return EFA_RC_TURN_MORE;
	}

	/* A request has just failed, and no acknowledgment may come to prompt its report. */
	if (was_sound && oldest->status != IB_WC_SUCCESS)
		return EFA_RC_TURN_MORE;

	if (room != EFA_RC_ROOM_DATA && efa_rc_anything_due(conn))
		return EFA_RC_TURN_STALLED;
	return EFA_RC_TURN_IDLE;
}

enum efa_rc_turn efa_rc_transmit(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room)
{
	struct efa_rc_paths *paths = &conn->paths;
	enum efa_rc_turn turn = conn->pulls.count ? efa_rc_pulls_start(conn, path, room) :
						    EFA_RC_TURN_IDLE;

	if (turn == EFA_RC_TURN_MORE)
		return turn;

	if (unlikely(paths->to_ping & BIT(path)))
		turn = efa_rc_send_ping(conn, path, room);
	else if (likely(path == paths->sender && path != EFA_RC_NO_PATH))
		turn = efa_rc_transmit_packets(conn, path, room) ?: turn;
	else
		turn = efa_rc_transmit_aside(conn, path, room) ?: turn;

	if (unlikely(turn == EFA_RC_TURN_STALLED)) {
		paths->stalled |= BIT(path);
		/* A ping must not hold up what this turn has prepared. */
		if (path != paths->sender)
			efa_rc_paths_wake(conn, paths->sender);
	} else if (unlikely(paths->stalled)) {
		paths->stalled &= ~BIT(path);
	}
	return turn;
}
