// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Relayed READs, and atomics, at the end that asks.
 *
 * The request is in sequence. The data is not: each piece names its request
 * and offset, and goes straight to the sink. As the responder copies it only
 * when there is room to send, the requester holds back whatever would change it.
 * So what was lost with a path can be asked for again, and is still the same.
 */

#include "internal.h"

/* Return: the entry under whose id @len bytes of @wqe are to come back. */
static struct efa_rc_read *efa_rc_read_expect(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
					      u32 offset, u32 len)
{
	struct efa_rc_read *read = list_first_entry(&conn->reads.free, struct efa_rc_read, node);

	list_move_tail(&read->node, &conn->reads.active);
	/* The same entry, under an id that data for its last use does not match. */
	read->id += EFA_RC_READ_DEPTH;
	read->first_id = read->id;
	read->stand_in = false;
	read->to_retry = false;
	read->retried = false;
	read->wqe = wqe;
	read->offset = offset;
	read->length = len;
	wqe->pending++;
	conn->reads.under_way++;
	return read;
}

/* Ask for @len bytes of @wqe. Return: false if it has to wait. */
bool efa_rc_read_request(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			 struct efa_rc_wqe *wqe, u32 offset, u32 len)
{
	struct efa_rc_rec_read *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (!rec || list_empty(&conn->reads.free))
		return false;

	rec->key = cpu_to_le32(wqe->key);
	rec->addr = cpu_to_le64(wqe->addr + offset);
	rec->length = cpu_to_le32(len);
	rec->id = cpu_to_le32(efa_rc_read_expect(conn, wqe, offset, len)->id);
	efa_rc_builder_commit(b, EFA_RC_OP_READ, 0, sizeof(*rec), 0);
	return true;
}

bool efa_rc_atomic_request(struct efa_rc_conn *conn, struct efa_rc_builder *b,
			   struct efa_rc_wqe *wqe)
{
	struct efa_rc_rec_atomic *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	const struct efa_rc_operands *operands = efa_rc_wqe_inline(wqe);
	u8 flags = wqe->opcode == IB_WC_COMP_SWAP ? EFA_RC_ATOMIC_SWAP : 0;

	if (!rec || list_empty(&conn->reads.free))
		return false;

	*rec = (struct efa_rc_rec_atomic) {
		.key = cpu_to_le32(wqe->key),
		.addr = cpu_to_le64(wqe->addr),
		.id = cpu_to_le32(efa_rc_read_expect(conn, wqe, 0, wqe->length)->id),
		.operand = cpu_to_le64(operands->operand),
		.compare = cpu_to_le64(operands->compare),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_ATOMIC, flags, sizeof(*rec), 0);
	return true;
}

static void efa_rc_read_gap(struct efa_rc_conn *conn, const struct efa_rc_read *read, u32 *start,
			    u32 *end)
{
	efa_rc_ranges_first_gap(&conn->tables->arrived, read->id % EFA_RC_READ_DEPTH, read->length,
				start, end);
}

/* With a new id it finishes only by the new answer, so the peer reads nothing after that. */
void efa_rc_read_retry(struct efa_rc_conn *conn, struct efa_rc_read *read)
{
	read->id += EFA_RC_READ_DEPTH;
	read->to_retry = true;
	conn->reads.to_retry = true;
}

/*
 * Relay @len bytes of a direct READ. In the sequence it would come behind later requests,
 * and one of those may wait for a receive that is posted only when this has completed.
 *
 * Return: false if it has to wait.
 */
bool efa_rc_read_stand_in(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 offset, u32 len)
{
	struct efa_rc_read *read;

	if (list_empty(&conn->reads.free))
		return false;

	read = efa_rc_read_expect(conn, wqe, offset, len);
	read->stand_in = true;
	efa_rc_read_retry(conn, read);
	return true;
}

/* Any part of any answer may have been lost. */
void efa_rc_reads_retry(struct efa_rc_conn *conn)
{
	struct efa_rc_read *read;

	list_for_each_entry(read, &conn->reads.active, node)
		efa_rc_read_retry(conn, read);
}

static bool efa_rc_put_retry(struct efa_rc_builder *b, const struct efa_rc_read *read, u32 start,
			     u32 end)
{
	struct efa_rc_rec_retry *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (!rec)
		return false;

	*rec = (struct efa_rc_rec_retry) {
		.id = cpu_to_le32(read->first_id),
		.new_id = cpu_to_le32(read->id),
		.offset = cpu_to_le32(start),
		.end = cpu_to_le32(end),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_RETRY, 0, sizeof(*rec), 0);
	return true;
}

static bool efa_rc_put_reread(struct efa_rc_builder *b, const struct efa_rc_read *read, u32 start,
			      u32 end)
{
	struct efa_rc_rec_reread *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (!rec)
		return false;

	*rec = (struct efa_rc_rec_reread) {
		.key = cpu_to_le32(read->wqe->key),
		.addr = cpu_to_le64(read->wqe->addr + read->offset),
		.id = cpu_to_le32(read->id),
		.offset = cpu_to_le32(start),
		.end = cpu_to_le32(end),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_REREAD, 0, sizeof(*rec), 0);
	return true;
}

/* For one gap at a time, as an integrity MR must get each byte once. */
void efa_rc_reads_ask_again(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_read *read;
	u32 start, end;

	list_for_each_entry(read, &conn->reads.active, node) {
		/* A pull could see what is written once the READ has finished. */
		if (!read->to_retry || read->pulls)
			continue;

		efa_rc_read_gap(conn, read, &start, &end);
		if (read->stand_in ? !efa_rc_put_reread(b, read, start, end) :
				     !efa_rc_put_retry(b, read, start, end))
			return;

		read->to_retry = false;
		read->retried = true;
		read->retried_end = end;
	}
	conn->reads.to_retry = false;
}

static void efa_rc_read_go_on(struct efa_rc_conn *conn, struct efa_rc_read *read)
{
	u32 start, end;

	efa_rc_read_gap(conn, read, &start, &end);
	if (start >= read->retried_end)
		efa_rc_read_retry(conn, read);
}

static void efa_rc_read_advance(struct efa_rc_conn *conn, struct efa_rc_read *read,
				enum efa_rc_piece piece, u32 len)
{
	efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, len);
	conn->reads.pieces++;
	if (piece == EFA_RC_PIECE_LAST) {
		read->wqe->pending--;
		read->wqe = NULL;
		list_move(&read->node, &conn->reads.free);
		conn->reads.under_way--;
	} else if (unlikely(read->retried)) {
		efa_rc_read_go_on(conn, read);
	}
}

/* The adapter has put these bytes of the answer in place. */
void efa_rc_read_pulled(struct efa_rc_conn *conn, struct efa_rc_read *read, u32 offset, u32 len)
{
	enum efa_rc_piece piece = efa_rc_ranges_add(&conn->tables->arrived,
						    read->id % EFA_RC_READ_DEPTH, read->length,
						    offset, len);

	if (piece == EFA_RC_PIECE_BAD)
		efa_rc_conn_fail(conn, IB_WC_BAD_RESP_ERR, 0);
	else if (piece != EFA_RC_PIECE_REPEATED)
		efa_rc_read_advance(conn, read, piece, len);
}

int efa_rc_read_place(struct efa_rc_conn *conn, const struct efa_rc_rec_read_data *rec)
{
	u32 len = le16_to_cpu(rec->rec.payload);
	u32 offset = le32_to_cpu(rec->offset);
	u32 id = le32_to_cpu(rec->id), index = id % EFA_RC_READ_DEPTH;
	struct efa_rc_read *read = &conn->tables->reads[index];
	enum efa_rc_piece piece = EFA_RC_PIECE_BAD;
	struct efa_rc_wqe *wqe = read->wqe;
	const void *data = rec + 1;
	u64 result;

	if (likely(wqe && read->id == id)) {
		if (!efa_rc_wqe_is_atomic(wqe) || len == sizeof(result))
			piece = efa_rc_ranges_add(&conn->tables->arrived, index, read->length,
						  offset, len);
	} else if (!efa_rc_seq_before(read->id, id)) {
		/* That READ has finished, or has been asked for again. */
		piece = EFA_RC_PIECE_REPEATED;
	}

	if (piece == EFA_RC_PIECE_REPEATED)
		return 0;
	if (piece == EFA_RC_PIECE_BAD) {
		efa_rc_conn_fail(conn, IB_WC_BAD_RESP_ERR, 0);
		return -EPROTO;
	}

	if (efa_rc_wqe_is_atomic(wqe)) {
		result = le64_to_cpup(data);
		data = &result;
	}
	if (efa_rc_sge_write(&conn->domain, wqe->sge, read->offset + offset, data, len))
		return efa_rc_conn_fail_wqe(conn, wqe, IB_WC_LOC_PROT_ERR);

	efa_rc_read_advance(conn, read, piece, len);
	return 0;
}

/* Return: the unfinished request that has had @id, or NULL. */
struct efa_rc_wqe *efa_rc_read_find(struct efa_rc_conn *conn, u32 id)
{
	struct efa_rc_read *read = &conn->tables->reads[id % EFA_RC_READ_DEPTH];

	return id - read->first_id <= read->id - read->first_id ? read->wqe : NULL;
}

/* Is any unfinished READ, direct or relayed, still to see this range? */
bool efa_rc_read_overlaps(struct efa_rc_conn *conn, u32 key, u64 addr, u32 len)
{
	struct efa_rc_transfer *transfer;
	struct efa_rc_read *read;

	list_for_each_entry(read, &conn->reads.active, node)
		if (read->wqe->key == key && !efa_rc_wqe_is_atomic(read->wqe) &&
		    efa_rc_ranges_overlap(read->wqe->addr + read->offset, read->length, addr, len))
			return true;

	list_for_each_entry(transfer, &conn->transfers.active, node)
		if (transfer->key == key && transfer->read &&
		    efa_rc_ranges_overlap(transfer->addr, transfer->length, addr, len))
			return true;
	return false;
}

/* Is any READ or atomic unfinished, through @key or, if that is NULL, at all? */
bool efa_rc_read_outstanding(struct efa_rc_conn *conn, const u32 *key)
{
	struct efa_rc_transfer *transfer;
	struct efa_rc_read *read;

	list_for_each_entry(read, &conn->reads.active, node)
		if (!key || read->wqe->key == *key)
			return true;

	list_for_each_entry(transfer, &conn->transfers.active, node)
		if ((!key || transfer->key == *key) && transfer->read)
			return true;
	return false;
}
