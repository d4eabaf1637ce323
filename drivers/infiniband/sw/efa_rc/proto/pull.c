// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Long transfers to an application, at the end that takes the data.
 *
 * We check our own key or receive, and have the adapter READ the peer's loan into a map with
 * no remote rights. If that cannot be done, or fails, the bytes are asked for in packets, but
 * only when the map has gone.
 *
 * A PULL record is applied when its data is in place, and holds up what is behind it until
 * then. But further PULLs of the same kind are begun meanwhile, as long as nothing comes
 * between them that could fail or wait, and each starts unless it overlaps an earlier one.
 * An OFFER, which answers a READ, is in no order.
 */

#include "internal.h"

/* That of the fetch among the ranges that have arrived, after those of READs and repairs. */
#define EFA_RC_FETCH_NUMBER	(EFA_RC_READ_DEPTH + EFA_RC_WINDOW)

static struct efa_rc_pull *efa_rc_first_pull(struct efa_rc_conn *conn)
{
	return list_first_entry_or_null(&conn->pulls.sequenced, struct efa_rc_pull, node);
}

bool efa_rc_pulls_lead_has_map(struct efa_rc_conn *conn)
{
	const struct efa_rc_pull *pull = efa_rc_first_pull(conn);

	return pull && pull->map;
}

static struct efa_rc_pull *efa_rc_pull_new(struct efa_rc_conn *conn, struct list_head *list,
					   const struct efa_rc_msg_loan *loan)
{
	struct efa_rc_pull *pull;

	pull = list_first_entry_or_null(&conn->pulls.free, struct efa_rc_pull, node);
	if (pull) {
		list_del(&pull->node);
		*pull = (struct efa_rc_pull) { .state = EFA_RC_PULL_FAILED, .loan = *loan };
		pull->length = le32_to_cpu(loan->length);
		list_add_tail(&pull->node, list);
		conn->pulls.count++;
		conn->pulls.any = true;
	}
	return pull;
}

static void efa_rc_pull_free(struct efa_rc_conn *conn, struct efa_rc_pull *pull)
{
	list_move(&pull->node, &conn->pulls.free);
	conn->pulls.count--;
}

/* Start to register a map of its sink, which is at @addr. Return: false if there is none. */
static bool efa_rc_pull_map(struct efa_rc_conn *conn, struct efa_rc_pull *pull,
			    const struct efa_rc_domain *domain, u32 value, u64 addr, int access)
{
	u8 path = efa_rc_path_of_epoch(conn, le32_to_cpu(pull->loan.epoch));
	struct efa_rc_map *map;

	if (path == EFA_RC_NO_PATH || !(conn->paths.at[path].terms.ours & EFA_RC_DIRECT_READ))
		return false;

	map = efa_rc_map_new(conn, EFA_RC_MAP_READ, path);
	if (!map)
		return false;

	if (efa_rc_map_add_keyed(map, domain, value, addr, pull->length, access) < pull->length ||
	    !efa_rc_map_submit(map)) {
		efa_rc_map_finish(map);
		return false;
	}

	map->pull = pull;
	pull->map = map;
	pull->state = EFA_RC_PULL_MAPPED;
	pull->region = map->region;
	pull->key = value;
	pull->addr = addr;
	pull->extent = pull->length;
	return true;
}

/* Likewise, for a sink at @offset in @wqe, which is long enough. It has to be in one SGE. */
static bool efa_rc_pull_map_wqe(struct efa_rc_conn *conn, struct efa_rc_pull *pull,
				const struct efa_rc_domain *domain, struct efa_rc_wqe *wqe,
				u32 offset)
{
	const struct ib_sge *sge = wqe->sge;

	pull->wqe = wqe;
	pull->offset = offset;
	for (; offset >= sge->length; sge++)
		offset -= sge->length;

	pull->room = sge->length - offset;
	return pull->length <= pull->room &&
	       efa_rc_pull_map(conn, pull, domain, sge->lkey, sge->addr + offset,
			       IB_ACCESS_LOCAL_WRITE);
}

static bool efa_rc_loan_is_sound(const struct efa_rc_conn *conn, const struct efa_rc_msg_loan *loan)
{
	return conn->pulls.table && loan->length && le32_to_cpu(loan->length) <= SZ_1M;
}

static bool efa_rc_fits(const struct efa_rc_wqe *receive, u32 offset,
			const struct efa_rc_rec_pull *rec)
{
	return le32_to_cpu(rec->loan.length) <= receive->length - offset;
}

/* Return: a pull, which has failed if it has no map; or NULL. A WRITE has no @receive. */
static struct efa_rc_pull *efa_rc_pull_begin(struct efa_rc_conn *conn,
					     const struct efa_rc_rec_pull *rec,
					     struct efa_rc_wqe *receive, u32 offset)
{
	struct efa_rc_pull *pull = efa_rc_pull_new(conn, &conn->pulls.sequenced, &rec->loan);

	if (pull && receive) {
		efa_rc_pull_map_wqe(conn, pull, conn->rq.domain, receive, offset);
	} else if (pull) {
		pull->key = le32_to_cpu(rec->key);
		pull->addr = le64_to_cpu(rec->addr);
		efa_rc_pull_map(conn, pull, &conn->domain, pull->key, pull->addr,
				IB_ACCESS_REMOTE_WRITE);
	}
	return pull;
}

/* For the record that is next in order. Return: as efa_rc_pull_apply(), with 0 for begun. */
static int efa_rc_pull_lead(struct efa_rc_conn *conn, const struct efa_rc_rec_pull *rec)
{
	struct efa_rc_wqe *receive = NULL;

	if (!efa_rc_loan_is_sound(conn, &rec->loan))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	if (rec->rec.flags & EFA_RC_PULL_SEND) {
		receive = efa_rc_next_receive(conn);
		if (!receive)
			return -EAGAIN;
		if (!efa_rc_fits(receive, receive->done, rec))
			return efa_rc_refuse_send(conn, receive, IB_WC_LOC_LEN_ERR,
						  EFA_RC_FAULT_REQUEST);
	} else if (efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_WRITE)) {
		return -EPROTO;
	} else if (!efa_rc_key_allows(&conn->domain, le32_to_cpu(rec->key), le64_to_cpu(rec->addr),
				      le32_to_cpu(rec->loan.length), IB_ACCESS_REMOTE_WRITE)) {
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);
	}

	conn->pulls.scanned = (struct efa_rc_position) {
		conn->rx.next, conn->rx.offset + sizeof(*rec),
	};
	return efa_rc_pull_begin(conn, rec, receive, receive ? receive->done : 0) ? 0 : -EAGAIN;
}

/* Return: 0 once its data is in place, -EAGAIN until then, or -EPROTO. */
int efa_rc_pull_apply(struct efa_rc_conn *conn, const struct efa_rc_rec_pull *rec)
{
	int err = list_empty(&conn->pulls.sequenced) ? efa_rc_pull_lead(conn, rec) : 0;
	struct efa_rc_pull *pull = efa_rc_first_pull(conn);

	if (err)
		return err;

	if (pull->state == EFA_RC_PULL_FAILED) {
		pull->state = EFA_RC_PULL_FETCHING;
		conn->pulls.to_fetch = true;
	}
	if (pull->state != EFA_RC_PULL_DONE)
		return -EAGAIN;

	if (pull->wqe) {
		pull->wqe->done += pull->length;
		pull->wqe->planned = pull->wqe->done;
		efa_rc_receive_progresses(conn);
	}
	efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, pull->length);
	efa_rc_pull_free(conn, pull);
	return 0;
}

/* Return: whether @rec is sure to be applied straight after @last, and to adjoin it. */
static bool efa_rc_pull_extend(struct efa_rc_conn *conn, struct efa_rc_pull *last,
			       const struct efa_rc_rec *rec)
{
	const struct efa_rc_rec_write *write = (const void *)rec;
	u32 len = le16_to_cpu(rec->payload);
	u64 end = last->addr + last->extent;

	if (last->ended || last->extent > SZ_1G)
		return false;

	if (last->wqe) {
		if (rec->op != EFA_RC_OP_SEND || (rec->flags & EFA_RC_SEND_INVALIDATE) ||
		    len > last->room - last->extent)
			return false;
		last->ended = rec->flags & EFA_RC_SEND_LAST;
	} else if (rec->op != EFA_RC_OP_WRITE || le32_to_cpu(write->key) != last->key ||
		   le64_to_cpu(write->addr) != end ||
		   !efa_rc_key_allows(&conn->domain, last->key, end, len, IB_ACCESS_REMOTE_WRITE)) {
		return false;
	}

	last->extent += len;
	return true;
}

static struct efa_rc_wqe *efa_rc_receive_after(struct efa_rc_conn *conn, struct efa_rc_wqe *receive)
{
	/* A connection has only one shared receive at a time. */
	if (list_is_last(&receive->node, &conn->rq.posted) && !conn->rq.shared)
		efa_rc_take_receives(conn);
	return list_is_last(&receive->node, &conn->rq.posted) ? NULL :
								list_next_entry(receive, node);
}

/* Return: whether @rec has been begun ahead of its turn. */
static bool efa_rc_pull_follow(struct efa_rc_conn *conn, const struct efa_rc_pull *last,
			       const struct efa_rc_rec_pull *rec)
{
	u32 offset = last->ended ? 0 : last->offset + last->extent;
	struct efa_rc_wqe *receive = last->wqe;
	struct efa_rc_pull *pull;

	if (!efa_rc_loan_is_sound(conn, &rec->loan) || !receive != !rec->rec.flags ||
	    conn->pulls.count >= EFA_RC_MAX_PULLS / 2)
		return false;

	if (last->ended)
		receive = efa_rc_receive_after(conn, receive);
	if (last->wqe ? !receive || !efa_rc_fits(receive, offset, rec) :
			!(conn->access & IB_ACCESS_REMOTE_WRITE))
		return false;

	pull = efa_rc_pull_begin(conn, rec, receive, offset);
	if (pull->map)
		return true;

	efa_rc_pull_free(conn, pull);
	return false;
}

/* Look behind the PULL that holds up the sequence. Its packet is in the ring by now. */
void efa_rc_pulls_look_ahead(struct efa_rc_conn *conn)
{
	struct efa_rc_position *next = &conn->pulls.scanned;

	for (;;) {
		struct efa_rc_pull *last = list_last_entry(&conn->pulls.sequenced,
							   struct efa_rc_pull, node);
		/* With no map, nothing shows that its sink is sound. */
		const struct efa_rc_rec *rec = last->region ? efa_rc_held_record(conn, next) : NULL;

		if (!rec)
			return;
		if (rec->op == EFA_RC_OP_PULL ? !efa_rc_pull_follow(conn, last, (const void *)rec) :
						!efa_rc_pull_extend(conn, last, rec))
			return;
		next->offset += efa_rc_record_check(rec, U32_MAX, EFA_RC_PACKET_REQUESTS);
	}
}

/* Two regions may be the same memory. */
static bool efa_rc_pull_must_wait(struct efa_rc_conn *conn, const struct efa_rc_pull *pull)
{
	const struct efa_rc_pull *earlier;

	list_for_each_entry(earlier, &conn->pulls.sequenced, node) {
		if (earlier == pull)
			break;
		if (earlier->region != pull->region || earlier->key != pull->key ||
		    efa_rc_ranges_overlap(earlier->addr, earlier->extent, pull->addr, pull->length))
			return true;
	}
	return !efa_rc_lease_allows(conn, false);
}

static enum efa_rc_turn efa_rc_pulls_start_one(struct efa_rc_conn *conn, struct list_head *list,
					       u8 path, enum efa_rc_room room)
{
	enum efa_rc_turn turn = EFA_RC_TURN_IDLE;
	struct efa_rc_pull *pull;

	list_for_each_entry(pull, list, node) {
		struct efa_rc_map *map = pull->map;

		if (!map || map->state != EFA_RC_MAP_VALID ||
		    (!pull->read && efa_rc_pull_must_wait(conn, pull)))
			continue;

		if (map->path != path) {
			efa_rc_paths_wake(conn, map->path);
		} else if (room != EFA_RC_ROOM_DATA) {
			turn = EFA_RC_TURN_STALLED;
		} else {
			trace_efa_rc_direct(map);
			map->state = EFA_RC_MAP_RUNNING;
			if (conn->paths.striping)
				efa_rc_carrier_time(conn, path);
			efa_rc_carrier_start(map, le32_to_cpu(pull->loan.hw_key),
					     le64_to_cpu(pull->loan.hw_addr), 0);
			return EFA_RC_TURN_MORE;
		}
	}
	return turn;
}

/* Return: EFA_RC_TURN_MORE if a pull has taken the turn, or else whether one needs room. */
enum efa_rc_turn efa_rc_pulls_start(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room)
{
	return efa_rc_pulls_start_one(conn, &conn->pulls.sequenced, path, room) ?:
	       efa_rc_pulls_start_one(conn, &conn->pulls.offered, path, room);
}

static bool efa_rc_offer_is_repeated(struct efa_rc_conn *conn, const struct efa_rc_read *read,
				     u32 offset)
{
	const struct efa_rc_pull *pull;

	list_for_each_entry(pull, &conn->pulls.offered, node)
		if (pull->read == read && pull->offset == read->offset + offset)
			return true;
	return efa_rc_ranges_have(&conn->tables->arrived, read->id % EFA_RC_READ_DEPTH, offset);
}

int efa_rc_offer_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_offer *rec)
{
	u32 id = le32_to_cpu(rec->id), offset = le32_to_cpu(rec->offset);
	struct efa_rc_read *read = &conn->tables->reads[id % EFA_RC_READ_DEPTH];
	struct efa_rc_pull *pull = NULL;

	/* That READ has been asked for again. */
	if (!read->wqe || read->id != id)
		return 0;

	if (!efa_rc_loan_is_sound(conn, &rec->loan) || read->wqe->opcode != IB_WC_RDMA_READ ||
	    offset > read->length || le32_to_cpu(rec->loan.length) > read->length - offset) {
		efa_rc_conn_fail(conn, IB_WC_BAD_RESP_ERR, 0);
		return -EPROTO;
	}

	/*
	 * A second pull could outlast the READ, and bring what later requests have written.
	 * An offer that is void names no bytes.
	 */
	if (rec->loan.epoch && efa_rc_offer_is_repeated(conn, read, offset))
		return 0;

	/* One is kept for the sequence. */
	if (conn->pulls.count < EFA_RC_MAX_PULLS - 1)
		pull = efa_rc_pull_new(conn, &conn->pulls.offered, &rec->loan);
	if (pull &&
	    efa_rc_pull_map_wqe(conn, pull, &conn->domain, read->wqe, read->offset + offset)) {
		pull->read = read;
		pull->map->waiter = read->wqe;
		read->wqe->pending++;
		read->pulls++;
		return 0;
	}

	if (pull)
		efa_rc_pull_free(conn, pull);
	efa_rc_read_retry(conn, read);
	return 0;
}

static void efa_rc_offer_end(struct efa_rc_conn *conn, struct efa_rc_pull *pull)
{
	struct efa_rc_read *read = pull->read;
	bool done = pull->state == EFA_RC_PULL_DONE;

	read->pulls--;
	conn->reads.to_retry |= read->to_retry;
	/* A peer can also send the data, and so finish the READ. Its request is still pending. */
	if (read->wqe == pull->wqe && conn->state == EFA_RC_CONN_RUNNING) {
		if (done)
			efa_rc_read_pulled(conn, read, pull->offset - read->offset, pull->length);
		else
			efa_rc_read_retry(conn, read);
	}

	if (done)
		list_move_tail(&pull->node, &conn->pulls.to_return);
	else
		efa_rc_pull_free(conn, pull);
}

/* Its map is going. */
void efa_rc_pull_unmapped(struct efa_rc_conn *conn, struct efa_rc_pull *pull)
{
	pull->map = NULL;
	if (pull->state != EFA_RC_PULL_DONE)
		pull->state = EFA_RC_PULL_FAILED;
	if (pull->read)
		efa_rc_offer_end(conn, pull);
}

static void efa_rc_fetch_ask(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_rec_fetch *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	struct efa_rc_pull *pull = efa_rc_first_pull(conn);
	u32 start, end;

	if (!rec)
		return;

	conn->pulls.to_fetch = false;
	if (!pull || pull->state != EFA_RC_PULL_FETCHING)
		return;

	efa_rc_ranges_first_gap(&conn->tables->arrived, EFA_RC_FETCH_NUMBER, pull->length, &start,
				&end);
	*rec = (struct efa_rc_rec_fetch) {
		.loan = pull->loan.serial,
		.offset = cpu_to_le32(start),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_FETCH, 0, sizeof(*rec), 0);
	conn->pulls.fetch_moves = true;
}

/* Add what is due to a packet of responses. */
void efa_rc_pulls_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_pull *pull, *next;

	if (conn->pulls.to_fetch)
		efa_rc_fetch_ask(conn, b);

	list_for_each_entry_safe(pull, next, &conn->pulls.to_return, node) {
		struct efa_rc_rec_return *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

		if (!rec)
			return;

		rec->loan = pull->loan.serial;
		efa_rc_builder_commit(b, EFA_RC_OP_RETURN, 0, sizeof(*rec), 0);
		efa_rc_pull_free(conn, pull);
	}
}

static int efa_rc_fetch_copy(struct efa_rc_conn *conn, struct efa_rc_pull *pull, u32 offset,
			     const void *data, u32 len)
{
	if (!pull->wqe && efa_rc_conn_permit(conn, IB_ACCESS_REMOTE_WRITE))
		return -EPROTO;
	if (!pull->wqe)
		return efa_rc_key_write(&conn->domain, pull->key, pull->addr + offset, data, len,
					IB_ACCESS_REMOTE_WRITE) ?
		       efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS) : 0;

	return efa_rc_sge_write(conn->rq.domain, pull->wqe->sge, pull->offset + offset, data, len) ?
	       efa_rc_refuse_send(conn, pull->wqe, IB_WC_LOC_PROT_ERR, EFA_RC_FAULT_OPERATION) : 0;
}

int efa_rc_fetch_place(struct efa_rc_conn *conn, const struct efa_rc_rec_read_data *rec)
{
	u32 len = le16_to_cpu(rec->rec.payload), offset = le32_to_cpu(rec->offset);
	struct efa_rc_pull *pull = efa_rc_first_pull(conn);
	enum efa_rc_piece piece;

	if (!pull || pull->state != EFA_RC_PULL_FETCHING || pull->loan.serial != rec->id ||
	    !efa_rc_lease_allows(conn, false))
		return 0;

	piece = efa_rc_ranges_add(&conn->tables->arrived, EFA_RC_FETCH_NUMBER, pull->length, offset,
				  len);
	if (piece == EFA_RC_PIECE_REPEATED)
		return 0;
	if (piece == EFA_RC_PIECE_BAD)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	if (efa_rc_fetch_copy(conn, pull, offset, rec + 1, len))
		return efa_rc_conn_blame(conn, EFA_RC_CULPRIT_RECORD, conn->rx.next,
					 conn->rx.offset);

	conn->pulls.fetch_moves = true;
	if (pull->wqe && len >= EFA_RC_CELL)
		efa_rc_receive_progresses(conn);
	if (piece == EFA_RC_PIECE_LAST)
		pull->state = EFA_RC_PULL_DONE;
	return 0;
}

/* Ask again if a fetch has stood still since the last tick. */
void efa_rc_pulls_tick(struct efa_rc_conn *conn)
{
	struct efa_rc_pull *pull = efa_rc_first_pull(conn);

	if (pull && pull->state == EFA_RC_PULL_FETCHING && !conn->pulls.fetch_moves) {
		conn->pulls.to_fetch = true;
		conn->tx.owed = true;
	}
	conn->pulls.fetch_moves = false;

	/* Those behind it must not keep the pool's MRs for as long as the peer likes. */
	list_for_each_entry(pull, &conn->pulls.sequenced, node) {
		if (pull->map && pull->map->state == EFA_RC_MAP_VALID &&
		    ++pull->map->ticks > EFA_RC_LOAN_TICKS) {
			efa_rc_map_end(pull->map, false);
			conn->tx.owed = true;
		}
	}
}
