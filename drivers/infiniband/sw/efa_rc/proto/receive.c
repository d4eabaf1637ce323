// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Putting the peer's requests back in order, and applying them.
 *
 * A packet that is next in sequence is applied from the carrier's buffer. One
 * that is early, or that cannot be applied yet, is copied to its own cells of
 * the ring, which the peer's credit has kept free.
 *
 * A direct WRITE shows itself only by an immediate, which has no room for the
 * cookie. It is believed if the adapter names the connection's peer as its
 * sender. But adapters sometimes name no one, and any other peer can send one.
 * So it is otherwise only a claim, which the peer is asked to confirm.
 */

#include "internal.h"

/* What a cell holds when it is not the start of a packet. No packet is this short. */
enum {
	EFA_RC_CELL_EMPTY,
	/* As empty, but an immediate that is not believed has named it. */
	EFA_RC_CELL_CLAIMED,
	/* The data of a direct WRITE is in place. */
	EFA_RC_CELL_LANDED,
	/* That data is being relayed instead. */
	EFA_RC_CELL_REPAIRING,
};

/* The cell for the sequence number that is @ahead of the next, by at most a window. */
static u32 efa_rc_cell_index(const struct efa_rc_conn *conn, u32 ahead)
{
	u32 index = conn->rx.head + ahead;

	return index < conn->local.window ? index : index - conn->local.window;
}

static void *efa_rc_cell_data(const struct efa_rc_conn *conn, u32 index)
{
	return conn->rx.ring + index * EFA_RC_CELL;
}

static bool efa_rc_cell_vacant(u16 cell)
{
	return cell <= EFA_RC_CELL_CLAIMED;
}

static void efa_rc_cell_set(struct efa_rc_conn *conn, u16 *cell, u16 value)
{
	conn->rx.held += efa_rc_cell_vacant(*cell) - efa_rc_cell_vacant(value);
	*cell = value;
}

static inline void efa_rc_consume(struct efa_rc_conn *conn, u32 cells)
{
	efa_rc_cell_set(conn, &conn->tables->cells[conn->rx.head], EFA_RC_CELL_EMPTY);
	conn->rx.head = efa_rc_cell_index(conn, cells);
	conn->rx.next += cells;
	conn->rx.offset = 0;
	conn->rx.gap_ticks = 0;
	conn->rx.queried = false;
}

/**
 * efa_rc_held_record() - look at a record ahead of its turn
 * @conn: the connection
 * @position: one that is not applied. From the end of a packet, it is moved to the next.
 *
 * Return: the record, or NULL if it has not come or is not well formed.
 */
const struct efa_rc_rec *efa_rc_held_record(struct efa_rc_conn *conn,
					    struct efa_rc_position *position)
{
	while (position->seq - conn->rx.next < conn->local.window) {
		u32 index = efa_rc_cell_index(conn, position->seq - conn->rx.next);
		u32 used = sizeof(struct efa_rc_hdr) + position->offset;
		const void *rec = efa_rc_cell_data(conn, index) + used;
		u32 len = conn->tables->cells[index];

		if (len < sizeof(struct efa_rc_hdr))
			break;
		if (used < len)
			return efa_rc_record_check(rec, len - used, EFA_RC_PACKET_REQUESTS) > 0 ?
			       rec : NULL;

		*position = (struct efa_rc_position) { position->seq + efa_rc_cells(len) };
	}
	return NULL;
}

int efa_rc_refuse_send(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, enum ib_wc_status status,
		       enum efa_rc_fault fault)
{
	/* Targets never post a failed receive again, so a peer must not cost a shared one. */
	if (!conn->rq.shared || fault != EFA_RC_FAULT_REQUEST || efa_rc_conn_is_user(conn))
		wqe->status = status;
	return efa_rc_conn_refuse(conn, fault);
}

static bool efa_rc_send_flags_valid(u8 flags)
{
	if (!(flags & EFA_RC_SEND_LAST))
		return !flags;
	return !(flags & EFA_RC_SEND_INVALIDATE) || !(flags & EFA_RC_SEND_IMMEDIATE);
}

static void efa_rc_mark_filled(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u8 flags)
{
	if (flags & EFA_RC_SEND_SOLICITED)
		wqe->flags |= EFA_RC_WQE_SOLICITED;
	if (flags & EFA_RC_SEND_IMMEDIATE)
		wqe->flags |= EFA_RC_WQE_IMMEDIATE;
	conn->batch.unanswered--;
	list_move_tail(&wqe->node, &conn->rq.filled);
}

static int efa_rc_apply_send(struct efa_rc_conn *conn, const struct efa_rc_rec_send *rec)
{
	u32 len = le16_to_cpu(rec->rec.payload);
	struct efa_rc_wqe *wqe;
	int err;

	if (!efa_rc_send_flags_valid(rec->rec.flags))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	wqe = efa_rc_next_receive(conn);
	if (!wqe)
		return -EAGAIN;
	if (len > wqe->length - wqe->done)
		return efa_rc_refuse_send(conn, wqe, IB_WC_LOC_LEN_ERR, EFA_RC_FAULT_REQUEST);
	/* @planned is ahead if the payload was copied, and the record then had to wait. */
	if (wqe->planned == wqe->done &&
	    efa_rc_sge_write(conn->rq.domain, wqe->sge, wqe->done, rec + 1, len))
		return efa_rc_refuse_send(conn, wqe, IB_WC_LOC_PROT_ERR, EFA_RC_FAULT_OPERATION);
	wqe->planned = wqe->done + len;

	if (rec->rec.flags & EFA_RC_SEND_INVALIDATE) {
		wqe->key = le32_to_cpu(rec->key);
		err = efa_rc_invalidate(conn, wqe->key, wqe, true);
		if (err == -EACCES)
			return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);
		/* The record is applied again later, less the copy. */
		if (err)
			return err;
		wqe->flags |= EFA_RC_WQE_INVALIDATE;
	}

	if (len >= EFA_RC_CELL || (rec->rec.flags & EFA_RC_SEND_LAST))
		efa_rc_receive_progresses(conn);
	efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, len);
	wqe->done += len;
	wqe->imm = rec->imm;
	if (rec->rec.flags & EFA_RC_SEND_LAST)
		efa_rc_mark_filled(conn, wqe, rec->rec.flags);
	return 0;
}

/* It takes a receive, and leaves its buffer alone. */
static int efa_rc_apply_notice(struct efa_rc_conn *conn, const struct efa_rc_rec_notice *rec)
{
	u32 len = le32_to_cpu(rec->length);
	struct efa_rc_wqe *wqe;

	if (efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_WRITE))
		return -EPROTO;
	/* Consumers trust a completion's length, whatever its opcode. */
	if (len && !efa_rc_key_allows(&conn->domain, le32_to_cpu(rec->key), le64_to_cpu(rec->addr),
				      len, IB_ACCESS_REMOTE_WRITE))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);

	wqe = efa_rc_next_receive(conn);
	if (!wqe)
		return -EAGAIN;
	/* In the middle of a SEND. */
	if (wqe->done)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	wqe->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	wqe->imm = rec->imm;
	wqe->done = len;
	efa_rc_mark_filled(conn, wqe, rec->rec.flags | EFA_RC_SEND_IMMEDIATE);
	return 0;
}

static inline int efa_rc_place(struct efa_rc_conn *conn, __le32 key, __le64 addr, const void *data,
			       u32 len)
{
	if (efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_WRITE))
		return -EPROTO;
	if (efa_rc_key_write(&conn->domain, le32_to_cpu(key), le64_to_cpu(addr), data, len,
			     IB_ACCESS_REMOTE_WRITE))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);

	efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, len);
	return 0;
}

static int efa_rc_apply_write(struct efa_rc_conn *conn, const struct efa_rc_rec_write *rec)
{
	return efa_rc_place(conn, rec->key, rec->addr, rec + 1, le16_to_cpu(rec->rec.payload));
}

static int efa_rc_apply_flush(struct efa_rc_conn *conn, const struct efa_rc_rec_flush *rec)
{
	if (!efa_rc_key_allows_flush(&conn->domain, le32_to_cpu(rec->key), le64_to_cpu(rec->addr),
				     le64_to_cpu(rec->length), rec->rec.flags))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);

	/* Every CPU sees the WRITEs before it by the time that it is acknowledged. */
	mb();
	return 0;
}

static u32 efa_rc_repair_number(u32 index)
{
	return EFA_RC_READ_DEPTH + index;
}

/* Place it at once, as the adapter would have: the sender has ruled out any overlap. */
static int efa_rc_apply_repair(struct efa_rc_conn *conn, const struct efa_rc_rec_repair *rec)
{
	u32 ahead = le32_to_cpu(rec->seq) - conn->rx.next;
	u32 len = le16_to_cpu(rec->rec.payload);
	enum efa_rc_piece piece;
	u32 index;
	u16 *cell;

	/* The WRITE landed after all. */
	if ((s32)ahead < 0)
		return 0;
	if (ahead >= conn->local.window)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	index = efa_rc_cell_index(conn, ahead);
	cell = &conn->tables->cells[index];
	if (efa_rc_cell_vacant(*cell))
		efa_rc_cell_set(conn, cell, EFA_RC_CELL_REPAIRING);
	if (*cell != EFA_RC_CELL_REPAIRING)
		return 0;

	piece = efa_rc_ranges_add(&conn->tables->arrived, efa_rc_repair_number(index),
				  le32_to_cpu(rec->total), le32_to_cpu(rec->offset), len);
	if (piece == EFA_RC_PIECE_REPEATED)
		return 0;
	if (piece == EFA_RC_PIECE_BAD)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	if (piece == EFA_RC_PIECE_LAST)
		*cell = EFA_RC_CELL_LANDED;
	if (efa_rc_place(conn, rec->key, rec->addr, rec + 1, len))
		return efa_rc_conn_blame(conn, EFA_RC_CULPRIT_REPAIR, le32_to_cpu(rec->seq), 0);
	return 0;
}

/* Return: false if the cell holds something else, or did already. */
static bool efa_rc_mark_landed(struct efa_rc_conn *conn, u32 index)
{
	u16 *cell = &conn->tables->cells[index];

	if (unlikely(*cell == EFA_RC_CELL_REPAIRING))
		efa_rc_ranges_forget(&conn->tables->arrived, efa_rc_repair_number(index));
	else if (!efa_rc_cell_vacant(*cell))
		return false;

	efa_rc_cell_set(conn, cell, EFA_RC_CELL_LANDED);
	return true;
}

/* It was sent after those WRITEs completed, and so has come after their data. */
static int efa_rc_apply_landed(struct efa_rc_conn *conn, const struct efa_rc_rec_landed *rec)
{
	u32 first = le32_to_cpu(rec->seq) - conn->rx.next;
	u32 end = first + le32_to_cpu(rec->count);
	u32 ahead;

	/* It answers a query, which is about the next number or an earlier one. */
	if ((s32)first > 0 || (s32)end > conn->local.window)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	for (ahead = 0; (s32)ahead < (s32)end; ahead++)
		efa_rc_mark_landed(conn, efa_rc_cell_index(conn, ahead));
	return 0;
}

static int efa_rc_apply_tally(struct efa_rc_conn *conn, const struct efa_rc_rec_tally *rec)
{
	efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, le32_to_cpu(rec->bytes));
	return 0;
}

/* Return: 0, -EAGAIN if it must wait, or -EPROTO with the connection failed. */
static int efa_rc_apply_record(struct efa_rc_conn *conn, const void *rec)
{
	switch (((const struct efa_rc_rec *)rec)->op) {
	case EFA_RC_OP_SEND:
		return efa_rc_apply_send(conn, rec);
	case EFA_RC_OP_WRITE:
		return efa_rc_apply_write(conn, rec);
	case EFA_RC_OP_READ:
		return efa_rc_read_accept(conn, rec);
	case EFA_RC_OP_NOTICE:
		return efa_rc_apply_notice(conn, rec);
	case EFA_RC_OP_ATOMIC:
		return efa_rc_atomic_accept(conn, rec);
	case EFA_RC_OP_GRANT:
		return efa_rc_grant_install(conn, rec);
	case EFA_RC_OP_REVOKE:
		return efa_rc_grant_remove(conn, rec);
	case EFA_RC_OP_RELEASE:
		return efa_rc_grant_released(conn, rec);
	case EFA_RC_OP_TALLY:
		return efa_rc_apply_tally(conn, rec);
	case EFA_RC_OP_COST:
		return efa_rc_stripe_take_cost(conn, rec);
	case EFA_RC_OP_RETRY:
		return efa_rc_retry_accept(conn, rec);
	case EFA_RC_OP_REREAD:
		return efa_rc_reread_accept(conn, rec);
	case EFA_RC_OP_READ_DATA:
		return efa_rc_read_place(conn, rec);
	case EFA_RC_OP_LANDED:
		return efa_rc_apply_landed(conn, rec);
	case EFA_RC_OP_REPAIR:
		return efa_rc_apply_repair(conn, rec);
	case EFA_RC_OP_PULL:
		return efa_rc_pull_apply(conn, rec);
	case EFA_RC_OP_FLUSH:
		return efa_rc_apply_flush(conn, rec);
	case EFA_RC_OP_FETCH:
		return efa_rc_fetch_accept(conn, rec);
	case EFA_RC_OP_FETCHED:
		return efa_rc_fetch_place(conn, rec);
	case EFA_RC_OP_OFFER:
		return efa_rc_offer_accept(conn, rec);
	case EFA_RC_OP_RETURN:
		return efa_rc_loan_returned(conn, rec);
	default:
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	}
}

/* @offset counts the bytes of records that are applied, so that a wait can be resumed. */
static int efa_rc_apply_records(struct efa_rc_conn *conn, const void *packet, u32 len,
				enum efa_rc_packet_type type, u32 *offset)
{
	const void *records = packet + sizeof(struct efa_rc_hdr);

	len -= sizeof(struct efa_rc_hdr);
	while (*offset < len) {
		const struct efa_rc_rec *rec = records + *offset;
		int size = efa_rc_record_check(rec, len - *offset, type);
		int err;

		/* A LANDED comes first, which bounds the work for a packet. */
		if (size < 0 || (*offset && rec->op == EFA_RC_OP_LANDED))
			return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

		err = efa_rc_apply_record(conn, rec);
		if (err)
			return err;
		*offset += size;
	}
	return 0;
}

static int efa_rc_apply_next(struct efa_rc_conn *conn, const void *packet, u32 len)
{
	int err;

	if (!efa_rc_lease_allows(conn, false))
		return -EAGAIN;

	err = efa_rc_apply_records(conn, packet, len, EFA_RC_PACKET_REQUESTS, &conn->rx.offset);
	if (!err)
		efa_rc_consume(conn, efa_rc_cells(len));
	conn->rx.blocked = err == -EAGAIN;

	if (unlikely(err == -EPROTO))
		efa_rc_conn_blame(conn, EFA_RC_CULPRIT_RECORD, conn->rx.next, conn->rx.offset);
	return err;
}

static void efa_rc_query_claim(struct efa_rc_conn *conn)
{
	if (conn->rx.queried)
		return;

	conn->rx.queried = true;
	conn->tx.flags |= EFA_RC_HDR_QUERY;
	conn->tx.owed = true;
}

/* Apply what is in the ring, up to the first gap. */
void efa_rc_apply_waiting(struct efa_rc_conn *conn)
{
	conn->rx.blocked = false;
	for (;;) {
		u32 cell = conn->tables->cells[conn->rx.head];

		if (unlikely(cell == EFA_RC_CELL_CLAIMED))
			efa_rc_query_claim(conn);
		if (efa_rc_cell_vacant(cell) || cell == EFA_RC_CELL_REPAIRING)
			return;
		/* If it was repaired, the WRITE itself could still land, over what follows. */
		if (cell == EFA_RC_CELL_LANDED && unlikely(conn->paths.fences))
			return;
		if (cell == EFA_RC_CELL_LANDED)
			efa_rc_consume(conn, 1);
		else if (efa_rc_apply_next(conn, efa_rc_cell_data(conn, conn->rx.head), cell))
			return;
	}
}

/* Pulls count on the records in these, which a packet that starts inside another would change. */
static u32 efa_rc_cells_scanned(const struct efa_rc_conn *conn)
{
	const struct efa_rc_position *scanned = &conn->pulls.scanned;

	return scanned->seq - conn->rx.next +
	       (scanned->offset ? efa_rc_cells(sizeof(struct efa_rc_hdr) + scanned->offset) : 0);
}

/* Return: whether these requests are within the window, and have not come before. */
static bool efa_rc_admit_requests(struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr, u32 len)
{
	u32 ahead = le32_to_cpu(hdr->seq) - conn->rx.next;

	if ((s32)ahead < 0)
		return false;
	if (ahead + efa_rc_cells(len) > conn->local.window) {
		efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
		return false;
	}
	if (unlikely(!list_empty(&conn->pulls.sequenced)) && ahead < efa_rc_cells_scanned(conn))
		return false;
	return efa_rc_cell_vacant(conn->tables->cells[efa_rc_cell_index(conn, ahead)]);
}

static void efa_rc_receive_requests(struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr, u32 len)
{
	u32 ahead = le32_to_cpu(hdr->seq) - conn->rx.next;
	u32 index = efa_rc_cell_index(conn, ahead);

	if (ahead)
		efa_rc_count(conn->stats, EFA_RC_STAT_EARLY_PACKETS, 1);
	else if (conn->state != EFA_RC_CONN_IDLE && efa_rc_apply_next(conn, hdr, len) != -EAGAIN)
		return;

	efa_rc_copy(efa_rc_cell_data(conn, index), hdr, len);
	efa_rc_cell_set(conn, &conn->tables->cells[index], len);
}

static bool efa_rc_take_credit(struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr)
{
	struct efa_rc_ack ack = { le32_to_cpu(hdr->ack), le32_to_cpu(hdr->msn) };

	if (!efa_rc_ack_take(conn, ack))
		return false;

	if (unlikely(hdr->flags & EFA_RC_HDR_QUERY) && ack.seq == conn->tx.acked.seq)
		conn->tx.queried = true;
	return true;
}

static bool efa_rc_may_apply(const struct efa_rc_conn *conn)
{
	return conn->state != EFA_RC_CONN_IDLE && !efa_rc_conn_failed(conn) && !conn->rx.blocked;
}

/* @packet is aligned, holds at least a header, and has the handle of @path. */
bool efa_rc_conn_receive(struct efa_rc_conn *conn, u8 path, const void *packet, u32 len, u32 source)
{
	const struct efa_rc_hdr *hdr = packet;
	struct efa_rc_roster roster = efa_rc_roster_unpack(hdr->roster);
	bool started = conn->state != EFA_RC_CONN_IDLE;
	u32 offset = 0;
	bool is_new;

	if (efa_rc_conn_failed(conn) || le64_to_cpu(hdr->cookie) != conn->local.cookie)
		return false;

	trace_efa_rc_packet_in(conn, hdr, len);
	if (len > conn->local.mtu || (started && !efa_rc_take_credit(conn, hdr))) {
		efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
		return false;
	}

	if (likely(source != EFA_RC_UNKNOWN_SOURCE))
		conn->paths.at[path].source = source;
	conn->paths.at[path].heard = le32_to_cpu(hdr->seq);
	/* ORDER: the records may stand in for something that was lost with a path. */
	if (unlikely(conn->paths.open & ~roster.open) && started)
		efa_rc_conn_take_roster(conn, roster);
	if (hdr->flags & EFA_RC_HDR_GRANT_USED) {
		conn->grants.unused = 0;
		conn->grants.uses++;
	}

	is_new = hdr->type == EFA_RC_PACKET_REQUESTS && efa_rc_admit_requests(conn, hdr, len);
	efa_rc_lease_renew(conn, hdr);
	if (hdr->flags & EFA_RC_HDR_ACK_REQUEST)
		efa_rc_ack_note_request(conn, le32_to_cpu(hdr->seq) + is_new);
	if (is_new)
		efa_rc_receive_requests(conn, hdr, len);
	else if (hdr->type == EFA_RC_PACKET_RESPONSES && started)
		efa_rc_apply_records(conn, hdr, len, EFA_RC_PACKET_RESPONSES, &offset);

	if (efa_rc_may_apply(conn))
		efa_rc_apply_waiting(conn);
	return is_new || hdr->type == EFA_RC_PACKET_RESPONSES;
}

/*
 * An immediate has only 16 bits of its number. It may have lain in its lane's CQ while a
 * LANDED stood in for it and other paths went on, but not past a later packet on its own.
 */
static bool efa_rc_believes_immediate(const struct efa_rc_conn *conn,
				      const struct efa_rc_conn_path *path, u32 source)
{
	return source == path->source && source != EFA_RC_UNKNOWN_SOURCE &&
	       efa_rc_seq_before(conn->rx.next + 2 * conn->local.window, path->heard + U16_MAX);
}

/* An immediate has come, which says that a direct WRITE has landed. */
bool efa_rc_conn_landed(struct efa_rc_conn *conn, u8 path, u16 seq, u32 source)
{
	u16 ahead = seq - conn->rx.next;
	u32 index;

	if (efa_rc_conn_failed(conn) || !conn->grants.any_writable || ahead >= conn->local.window)
		return false;

	index = efa_rc_cell_index(conn, ahead);
	if (likely(efa_rc_believes_immediate(conn, &conn->paths.at[path], source))) {
		if (!efa_rc_mark_landed(conn, index))
			return false;
	} else if (conn->tables->cells[index] == EFA_RC_CELL_EMPTY) {
		conn->tables->cells[index] = EFA_RC_CELL_CLAIMED;
	} else {
		return false;
	}

	if (efa_rc_may_apply(conn))
		efa_rc_apply_waiting(conn);
	return true;
}
