// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Long transfers to an application, at the end that has the data.
 *
 * An application's MR lives for hours, so it never gets a grant, and no peer's adapter may
 * write to it. Instead we lend the source, read-only and for one transfer, and the peer pulls
 * it (pull.c). The loan for a SEND or a WRITE is a record in the sequence, and ends when that
 * is acknowledged. One that answers a READ ends when the peer returns it.
 *
 * A loan may be taken back at any time, and is after two seconds. The peer then fetches those
 * bytes in packets, or asks for its READ again.
 */

#include "internal.h"

/* Planning pauses at this many. One step may still add a share for each path. */
#define EFA_RC_MAX_LOANS	16
/* A map of small pages holds this at any alignment, at either end. */
#define EFA_RC_LOAN_BYTES	(SZ_1M - SZ_4K)
#define EFA_RC_LOAN_STEP	(4 * EFA_RC_LOAN_BYTES)
/* Programs poll the end of a WRITE, and an adapter places data in no order. */
#define EFA_RC_LOAN_TAIL	64

static u32 efa_rc_least_loan(const struct efa_rc_conn *conn)
{
	return max_t(u32, conn->policy.threshold, SZ_4K);
}

/* Return: whether a transfer of @len bytes is to be lent. */
bool efa_rc_loans_suit(struct efa_rc_conn *conn, u32 len)
{
	return len >= efa_rc_least_loan(conn) && !efa_rc_backoff_passes(&conn->loans.backoff);
}

static void efa_rc_loan_was_in_vain(struct efa_rc_conn *conn)
{
	if (!conn->loans.backoff.to_pass)
		efa_rc_backoff_raise(&conn->loans.backoff, EFA_RC_LOAN_MAX_PENALTY);
}

/* Return: the bytes that are now decided, one way or the other. */
static u32 efa_rc_lend_request(struct efa_rc_map *map, struct efa_rc_wqe *wqe, u32 wanted)
{
	struct efa_rc_conn *conn = map->conn;
	u32 len;

	efa_rc_direct_gather(map, wqe, wanted);
	len = map->length;
	if (efa_rc_map_register(map, wqe)) {
		map->waiter = wqe;
		wqe->pending++;
	} else {
		efa_rc_map_finish(map);
		/* A short SGE is passed over. Any other refusal would recur for each piece. */
		if (len == wanted) {
			efa_rc_loan_was_in_vain(conn);
			return 0;
		}
	}
	wqe->planned += len;
	return len;
}

static u32 efa_rc_lend_answer(struct efa_rc_map *map, struct efa_rc_response *response, u32 len)
{
	struct efa_rc_conn *conn = map->conn;

	efa_rc_map_add_keyed(map, &conn->domain, response->key, response->addr + response->sent,
			     len, IB_ACCESS_REMOTE_READ);
	if (!efa_rc_map_submit(map)) {
		efa_rc_map_finish(map);
		return 0;
	}

	map->answers = true;
	map->key = response->answer_id;
	map->offset = response->sent;
	list_add_tail(&map->stage_node, &conn->loans.to_offer);
	response->sent += map->length;
	return map->length;
}

/* Lend some of the next @len bytes of @wqe or @response. Return: false to relay the rest. */
static bool efa_rc_lend(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			struct efa_rc_response *response, u32 len)
{
	unsigned long paths = efa_rc_lenders(conn, EFA_RC_DIRECT_READ);
	u32 share[EFA_RC_MAX_PATHS], left = 0;
	struct efa_rc_map *map;

	if (!paths)
		return false;

	paths = efa_rc_stripe_split(conn, paths, min_t(u32, len, EFA_RC_LOAN_STEP), share);
	len = 0;
	for (; paths; paths &= paths - 1) {
		for (left += share[__ffs(paths)]; left >= efa_rc_least_loan(conn); left -= len) {
			map = efa_rc_map_new(conn, EFA_RC_MAP_LOAN, __ffs(paths));
			if (!map)
				return false;

			map->rights = EFA_RC_DIRECT_READ;
			map->loan = ++conn->loans.serial;
			len = min_t(u32, left, EFA_RC_LOAN_BYTES);
			len = wqe ? efa_rc_lend_request(map, wqe, len) :
				    efa_rc_lend_answer(map, response, len);
			if (!len)
				return false;
		}
	}
	return len;
}

/* While this leaves @wqe in loans.planning, it goes no further than it is planned. */
void efa_rc_loans_plan(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	conn->loans.planning = wqe;
	while (wqe->length - wqe->planned >= efa_rc_least_loan(conn) + EFA_RC_LOAN_TAIL) {
		if (conn->loans.count >= EFA_RC_MAX_LOANS)
			return;
		if (!efa_rc_lend(conn, wqe, NULL, wqe->length - wqe->planned - EFA_RC_LOAN_TAIL))
			break;
	}
	conn->loans.planning = NULL;
}

/* Return: false if @response has to wait for earlier loans to end. */
bool efa_rc_loans_answer(struct efa_rc_conn *conn, struct efa_rc_response *response)
{
	while (response->end - response->sent >= efa_rc_least_loan(conn)) {
		/* Only for other answers: the loans of requests may be waiting for this one. */
		if (conn->loans.count >= EFA_RC_MAX_LOANS &&
		    !(list_empty(&conn->loans.to_offer) && list_empty(&conn->loans.offered)))
			return false;
		if (!efa_rc_lend(conn, NULL, response, response->end - response->sent))
			break;
	}
	response->lend = false;
	return true;
}

static struct efa_rc_msg_loan efa_rc_loan_announce(struct efa_rc_map *map, struct list_head *list)
{
	struct efa_rc_conn *conn = map->conn;

	map->announced = true;
	list_move_tail(&map->stage_node, list);
	efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, map->length);
	return (struct efa_rc_msg_loan) {
		.hw_addr = cpu_to_le64(map->hw_addr),
		.hw_key = cpu_to_le32(map->hw_key),
		.epoch = cpu_to_le32(conn->paths.at[map->path].epoch),
		.length = cpu_to_le32(map->length),
		.serial = cpu_to_le32(map->loan),
	};
}

/* @map is registered, and next in its request. Return: false if it has to wait. */
bool efa_rc_loan_send(struct efa_rc_builder *b, struct efa_rc_map *map)
{
	struct efa_rc_rec_pull *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	struct efa_rc_logged *entry = efa_rc_log_at(map->conn, map->conn->log.end);
	struct efa_rc_conn *conn = map->conn;
	struct efa_rc_wqe *wqe = map->wqe;
	bool send = wqe->opcode == IB_WC_SEND;

	/* A packet is forgotten once a message in it is delivered, so none may precede this. */
	if (!rec || conn->tx.msn != b->msn ||
	    (!send && efa_rc_read_overlaps(conn, wqe->key, wqe->addr + wqe->done, map->length)))
		return false;

	*rec = (struct efa_rc_rec_pull) {
		.key = cpu_to_le32(send ? 0 : wqe->key),
		.addr = cpu_to_le64(send ? 0 : wqe->addr + wqe->done),
		.loan = efa_rc_loan_announce(map, &conn->loans.sent),
	};
	entry->wqe = wqe;
	entry->offset = wqe->done;
	efa_rc_builder_commit(b, EFA_RC_OP_PULL, send ? EFA_RC_PULL_SEND : 0, sizeof(*rec), 0);

	map->seq = conn->tx.next;
	map->msn = b->msn;
	wqe->done += map->length;
	conn->tx.flags |= EFA_RC_HDR_ACK_REQUEST;
	return true;
}

static void efa_rc_loans_offer(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_map *map, *next;

	list_for_each_entry_safe(map, next, &conn->loans.to_offer, stage_node) {
		struct efa_rc_rec_offer *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

		if (!rec || map->state != EFA_RC_MAP_VALID)
			continue;

		*rec = (struct efa_rc_rec_offer) {
			.id = cpu_to_le32(map->key),
			.offset = cpu_to_le32(map->offset),
			.loan = efa_rc_loan_announce(map, &conn->loans.offered),
		};
		efa_rc_builder_commit(b, EFA_RC_OP_OFFER, 0, sizeof(*rec), 0);
	}
}

/* The answer has gone on past its bytes, so the peer would wait for them. */
void efa_rc_loan_withdraw(struct efa_rc_map *map)
{
	struct efa_rc_conn *conn = map->conn;

	if (map->answers && !map->announced) {
		conn->tables->voided[map->key % EFA_RC_READ_DEPTH] = map->key;
		__set_bit(map->key % EFA_RC_READ_DEPTH, conn->loans.voided);
	}
}

/* No path has the epoch 0, so the peer cannot pull this, and asks for its READ again. */
static void efa_rc_loans_offer_void(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	unsigned int index;

	for_each_set_bit(index, conn->loans.voided, EFA_RC_READ_DEPTH) {
		struct efa_rc_rec_offer *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

		if (!rec)
			return;

		*rec = (struct efa_rc_rec_offer) {
			.id = cpu_to_le32(conn->tables->voided[index]),
			.loan.length = cpu_to_le32(1),
		};
		efa_rc_builder_commit(b, EFA_RC_OP_OFFER, 0, sizeof(*rec), 0);
		__clear_bit(index, conn->loans.voided);
	}
}

/* It is cut at the same places each time, as the peer takes no piece that it has in part. */
static void efa_rc_fetch_answer(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_fetch *fetch = &conn->loans.fetch;
	struct efa_rc_rec_read_data *rec;
	u32 len = min_t(u32, fetch->length - fetch->sent,
			b->size - sizeof(struct efa_rc_hdr) - sizeof(*rec));

	if (b->size - b->used < sizeof(*rec) + len)
		return;

	rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);
	if (efa_rc_sge_read(&conn->domain, fetch->wqe->sge, fetch->offset + fetch->sent, rec + 1,
			    len)) {
		efa_rc_conn_fail_wqe(conn, fetch->wqe, IB_WC_LOC_PROT_ERR);
		return;
	}

	efa_rc_builder_commit_piece(b, EFA_RC_OP_FETCHED, fetch->loan, fetch->sent, len);
	efa_rc_count(conn->stats, EFA_RC_STAT_RELAYED_BYTES, len);
	fetch->sent += len;
	if (fetch->sent == fetch->length)
		fetch->wqe = NULL;
}

/* Add what is due to a packet of responses. */
void efa_rc_loans_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	if (conn->loans.fetch.wqe)
		efa_rc_fetch_answer(conn, b);
	efa_rc_loans_offer(conn, b);
	efa_rc_loans_offer_void(conn, b);
}

static void efa_rc_loan_was_used(struct efa_rc_map *map)
{
	efa_rc_backoff_relax(&map->conn->loans.backoff, EFA_RC_LOAN_RELIEF);
	efa_rc_map_end(map, false);
}

/* The peer has acknowledged something. */
void efa_rc_loans_prune(struct efa_rc_conn *conn)
{
	struct efa_rc_fetch *fetch = &conn->loans.fetch;
	struct efa_rc_map *map, *next;

	if (fetch->wqe && efa_rc_peer_has(conn, fetch->seq, fetch->msn))
		fetch->wqe = NULL;

	list_for_each_entry_safe(map, next, &conn->loans.sent, stage_node) {
		if (!efa_rc_peer_has(conn, map->seq, map->msn))
			return;
		efa_rc_loan_was_used(map);
	}
}

/* One that is unknown has been taken back. */
int efa_rc_loan_returned(struct efa_rc_conn *conn, const struct efa_rc_rec_return *rec)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &conn->loans.offered, stage_node) {
		if (map->loan == le32_to_cpu(rec->loan)) {
			efa_rc_loan_was_used(map);
			break;
		}
	}
	return 0;
}

static void efa_rc_end_answers(struct efa_rc_conn *conn, struct list_head *list, u32 id)
{
	struct efa_rc_map *map, *next;

	list_for_each_entry_safe(map, next, list, stage_node) {
		if (map->key == id) {
			efa_rc_loan_was_in_vain(conn);
			efa_rc_map_end(map, false);
		}
	}
}

/* The peer asks for the READ with @id again, which it does only with no pull under way. */
void efa_rc_loans_cancel(struct efa_rc_conn *conn, u32 id)
{
	efa_rc_end_answers(conn, &conn->loans.to_offer, id);
	efa_rc_end_answers(conn, &conn->loans.offered, id);
}

/* The peer waits at this loan, so unless that is old news, it is in the oldest packet. */
int efa_rc_fetch_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_fetch *rec)
{
	u32 index = conn->log.first, seq = efa_rc_log_at(conn, index)->seq;

	/* A late one must not cut short the answer that the peer now waits for. */
	if (conn->loans.fetch.wqe &&
	    efa_rc_seq_before(le32_to_cpu(rec->loan), conn->loans.fetch.loan))
		return 0;

	for (; index != conn->log.end && efa_rc_log_at(conn, index)->seq == seq; index++) {
		const struct efa_rc_logged *entry = efa_rc_log_at(conn, index);
		const struct efa_rc_rec_pull *pull = (const void *)entry->fixed;

		if (pull->rec.op != EFA_RC_OP_PULL || pull->loan.serial != rec->loan)
			continue;
		if (le32_to_cpu(rec->offset) >= le32_to_cpu(pull->loan.length))
			return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

		conn->loans.fetch = (struct efa_rc_fetch) {
			.wqe = entry->wqe,
			.offset = entry->offset,
			.seq = entry->seq,
			.msn = entry->msn,
			.loan = le32_to_cpu(rec->loan),
			.length = le32_to_cpu(pull->loan.length),
			.sent = le32_to_cpu(rec->offset),
		};
		efa_rc_loan_was_in_vain(conn);
		break;
	}
	return 0;
}

/* A peer that posts no receive must keep neither the pool's MRs nor a way into our memory. */
void efa_rc_loans_tick(struct efa_rc_conn *conn)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &conn->maps.all, conn_node) {
		if (map->role == EFA_RC_MAP_LOAN && !map->ending &&
		    ++map->ticks > EFA_RC_LOAN_TICKS) {
			efa_rc_loan_was_in_vain(conn);
			efa_rc_map_end(map, map->announced);
			/* What was planned is now to be relayed. */
			conn->tx.owed = true;
		}
	}
}
