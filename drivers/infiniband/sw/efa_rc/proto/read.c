// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Relayed READs, and atomics, at both ends.
 *
 * The request is in sequence. The data is not: each piece names its request
 * and offset, and goes straight to the sink. As the responder copies it only
 * when there is room to send, the requester holds back whatever would change it.
 * An atomic is carried out in its turn, and only its result waits for room.
 */

#include "internal.h"

/* Return: the id under which @len bytes of @wqe are to come back. */
static __le32 efa_rc_read_expect(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 offset,
				 u32 len)
{
	struct efa_rc_read *read = list_first_entry(&conn->reads.free, struct efa_rc_read, node);

	list_move_tail(&read->node, &conn->reads.active);
	/* The same entry, under an id that data for its last use does not match. */
	read->id += EFA_RC_READ_DEPTH;
	read->wqe = wqe;
	read->offset = offset;
	read->length = len;
	wqe->pending++;
	conn->reads.under_way++;
	return cpu_to_le32(read->id);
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
	rec->id = efa_rc_read_expect(conn, wqe, offset, len);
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
		.id = efa_rc_read_expect(conn, wqe, 0, wqe->length),
		.operand = cpu_to_le64(operands->operand),
		.compare = cpu_to_le64(operands->compare),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_ATOMIC, flags, sizeof(*rec), 0);
	return true;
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
		/* That READ has finished. */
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

	efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, len);
	if (piece == EFA_RC_PIECE_LAST) {
		read->wqe = NULL;
		list_move(&read->node, &conn->reads.free);
		wqe->pending--;
		conn->reads.under_way--;
	}
	return 0;
}

/* Is any unfinished READ, direct or relayed, still to see this range? */
bool efa_rc_read_overlaps(struct efa_rc_conn *conn, u32 key, u64 addr, u32 len)
{
	struct efa_rc_read *read;
	struct efa_rc_map *map;

	list_for_each_entry(read, &conn->reads.active, node)
		if (read->wqe->key == key && !efa_rc_wqe_is_atomic(read->wqe) &&
		    efa_rc_ranges_overlap(read->wqe->addr + read->offset, read->length, addr, len))
			return true;

	list_for_each_entry(map, &conn->maps.running, stage_node)
		if (map->key == key && map->role == EFA_RC_MAP_READ &&
		    efa_rc_ranges_overlap(map->addr, map->length, addr, len))
			return true;
	return false;
}

/* Is any READ or atomic unfinished, through @key or, if that is NULL, at all? */
bool efa_rc_read_outstanding(struct efa_rc_conn *conn, const u32 *key)
{
	struct efa_rc_read *read;
	struct efa_rc_map *map;

	list_for_each_entry(read, &conn->reads.active, node)
		if (!key || read->wqe->key == *key)
			return true;

	list_for_each_entry(map, &conn->maps.running, stage_node)
		if ((!key || map->key == *key) && map->role == EFA_RC_MAP_READ)
			return true;
	return false;
}

static struct efa_rc_response *efa_rc_response_at(struct efa_rc_conn *conn, u32 index)
{
	return &conn->tables->responses[index % EFA_RC_READ_DEPTH];
}

static int efa_rc_admit_response(struct efa_rc_conn *conn, int access)
{
	if (conn->reads.end_response - conn->reads.first_response >= conn->local.read_depth)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);
	return efa_rc_conn_permit(conn, access);
}

int efa_rc_read_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_read *rec)
{
	struct efa_rc_response response = {
		.addr = le64_to_cpu(rec->addr),
		.key = le32_to_cpu(rec->key),
		.id = le32_to_cpu(rec->id),
		.length = le32_to_cpu(rec->length),
	};

	if (efa_rc_admit_response(conn, IB_ACCESS_REMOTE_READ))
		return -EPROTO;

	/* Checked now as well, so that no request behind a bad one takes effect. */
	if (response.length && !efa_rc_key_allows(&conn->domain, response.key, response.addr,
						  response.length, IB_ACCESS_REMOTE_READ))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);

	*efa_rc_response_at(conn, conn->reads.end_response++) = response;
	return 0;
}

int efa_rc_atomic_accept(struct efa_rc_conn *conn, const struct efa_rc_rec_atomic *rec)
{
	u64 compare = le64_to_cpu(rec->compare);
	u64 value = le64_to_cpu(rec->operand);
	int err;

	if (efa_rc_admit_response(conn, IB_ACCESS_REMOTE_ATOMIC))
		return -EPROTO;

	err = efa_rc_key_atomic(&conn->domain, le32_to_cpu(rec->key), le64_to_cpu(rec->addr),
				rec->rec.flags & EFA_RC_ATOMIC_SWAP ? &compare : NULL, &value);
	if (err)
		return efa_rc_conn_refuse(conn, err == -EINVAL ? EFA_RC_FAULT_REQUEST :
								 EFA_RC_FAULT_ACCESS);

	*efa_rc_response_at(conn, conn->reads.end_response++) = (struct efa_rc_response) {
		.atomic = true,
		.result = cpu_to_le64(value),
		.id = le32_to_cpu(rec->id),
		.length = sizeof(value),
	};
	return 0;
}

/* The key is checked for each piece, so an invalidation ends the response. */
static int efa_rc_response_fill(struct efa_rc_conn *conn, const struct efa_rc_response *response,
				void *to, u32 len)
{
	if (response->atomic) {
		*(__le64 *)to = response->result;
		return 0;
	}
	return efa_rc_key_read(&conn->domain, response->key, response->addr + response->sent, to,
			       len, IB_ACCESS_REMOTE_READ);
}

void efa_rc_read_respond(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	while (efa_rc_responses_due(conn)) {
		struct efa_rc_response *response;
		struct efa_rc_rec_read_data *rec;
		u32 len;

		response = efa_rc_response_at(conn, conn->reads.first_response);
		len = response->length - response->sent;
		rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);
		if (!rec)
			return;

		if (efa_rc_response_fill(conn, response, rec + 1, len)) {
			efa_rc_conn_refuse(conn, EFA_RC_FAULT_ACCESS);
			return;
		}

		rec->id = cpu_to_le32(response->id);
		rec->offset = cpu_to_le32(response->sent);
		rec->reserved = 0;
		efa_rc_builder_commit(b, EFA_RC_OP_READ_DATA, 0, sizeof(*rec), len);

		efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, len);
		response->sent += len;
		if (response->sent == response->length)
			conn->reads.first_response++;
	}
}
