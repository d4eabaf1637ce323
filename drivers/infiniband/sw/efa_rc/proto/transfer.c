// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Direct operations that have started.
 *
 * A READ has taken effect when the adapter says so, and a WRITE when the peer does.
 * Until then its bytes may still have to be relayed: if the peer's adapter refuses it,
 * as its grant was stale, or if its path is dropped. That waits until its map has gone,
 * so that our adapter has let go of it. The peer sees to its own adapter.
 */

#include "internal.h"

static void efa_rc_transfer_request_ack(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer)
{
	if (!transfer->read && !transfer->ack_requested) {
		transfer->ack_requested = true;
		conn->tx.flags |= EFA_RC_HDR_ACK_REQUEST;
		conn->tx.owed = true;
	}
}

/* Return: whether @map's operation has to wait for one that has started. */
bool efa_rc_transfers_hold_up(const struct efa_rc_map *map)
{
	struct efa_rc_conn *conn = map->conn;
	bool full = list_empty(&conn->transfers.free);
	struct efa_rc_transfer *earlier;

	/* A WRITE that is not acknowledged may be repaired, and so land again. */
	list_for_each_entry(earlier, &conn->transfers.active, node) {
		if (!earlier->read &&
		    (full || (earlier->key == map->key &&
			      efa_rc_ranges_overlap(earlier->addr, earlier->length, map->addr,
						    map->length)))) {
			efa_rc_transfer_request_ack(conn, earlier);
			return true;
		}
	}
	return full;
}

/* The operation of @map is about to start. */
void efa_rc_transfer_begin(struct efa_rc_map *map)
{
	struct efa_rc_conn *conn = map->conn;
	struct efa_rc_transfer *transfer;

	transfer = list_first_entry(&conn->transfers.free, struct efa_rc_transfer, node);
	list_move_tail(&transfer->node, &conn->transfers.active);
	transfer->state = EFA_RC_TRANSFER_RUNNING;
	transfer->path = map->path;
	transfer->read = map->role == EFA_RC_MAP_READ;
	transfer->succeeded = false;
	transfer->ack_requested = false;
	transfer->key = map->key;
	transfer->addr = map->addr;
	transfer->length = map->length;
	transfer->seq = conn->tx.next;
	transfer->msn = conn->tx.msn;
	transfer->first = map->wqe;
	transfer->first_offset = map->offset;
	map->transfer = transfer;

	conn->transfers.running++;
	if (++conn->transfers.count == EFA_RC_MAX_TRANSFERS / 2)
		efa_rc_transfer_request_ack(conn, transfer);

	if (transfer->read) {
		conn->reads.under_way++;
		transfer->first->pending++;
	} else {
		conn->tx.next++;
	}
}

static void efa_rc_transfer_enter(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer,
				  enum efa_rc_transfer_state state)
{
	conn->transfers.relaying += (state == EFA_RC_TRANSFER_RELAYING) -
				    (transfer->state == EFA_RC_TRANSFER_RELAYING);
	transfer->state = state;
}

static void efa_rc_transfer_free(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer)
{
	if (transfer->read) {
		conn->reads.under_way--;
		transfer->first->pending--;
	}
	conn->transfers.relaying -= transfer->state == EFA_RC_TRANSFER_RELAYING;
	conn->transfers.count--;
	list_move(&transfer->node, &conn->transfers.free);
}

static void efa_rc_transfer_relay(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer)
{
	efa_rc_transfer_enter(conn, transfer, EFA_RC_TRANSFER_RELAYING);
	transfer->wqe = transfer->first;
	transfer->offset = transfer->first_offset;
	transfer->relayed = 0;
}

/* Its map is going. */
void efa_rc_transfer_unmapped(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer)
{
	conn->transfers.running--;
	if (transfer->read ? transfer->succeeded :
			     efa_rc_peer_has(conn, transfer->seq, transfer->msn))
		efa_rc_transfer_free(conn, transfer);
	else if (transfer->succeeded && transfer->path != EFA_RC_NO_PATH)
		transfer->state = EFA_RC_TRANSFER_WRITTEN;
	else
		efa_rc_transfer_relay(conn, transfer);
}

static void efa_rc_transfer_succeed(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer)
{
	transfer->succeeded = true;
	if (transfer->read) {
		efa_rc_count(conn->stats, EFA_RC_STAT_RX_BYTES, transfer->length);
		conn->reads.unreported += transfer->length;
	} else {
		efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, transfer->length);
	}
}

void efa_rc_transfer_done(struct efa_rc_map *map, enum ib_wc_status status, u32 vendor_err)
{
	struct efa_rc_conn *conn = map->conn;
	u8 path = map->path;

	if (status == IB_WC_SUCCESS) {
		efa_rc_count(conn->stats, EFA_RC_STAT_DIRECT_BYTES, map->length);
		if (conn->paths.striping)
			conn->paths.to_report |= conn->paths.up & BIT(path);
		if (map->pull)
			map->pull->state = EFA_RC_PULL_DONE;
		else
			efa_rc_transfer_succeed(conn, map->transfer);
		efa_rc_map_finish(map);
		efa_rc_paths_answered(conn, path);
	} else if (status == IB_WC_REM_ACCESS_ERR && path != EFA_RC_NO_PATH &&
		   conn->state == EFA_RC_CONN_RUNNING) {
		efa_rc_count(conn->stats, EFA_RC_STAT_STALE_GRANTS, 1);
		efa_rc_grant_forget(conn, map->key);
		efa_rc_map_finish(map);
	} else {
		/* After any other failure, late packets of the operation may still arrive. */
		efa_rc_conn_lose_path(conn, path, status, vendor_err);
		efa_rc_map_destroy(map);
	}
}

/* The peer has acknowledged something. */
void efa_rc_transfers_prune(struct efa_rc_conn *conn)
{
	struct efa_rc_transfer *transfer, *next;

	list_for_each_entry_safe(transfer, next, &conn->transfers.active, node) {
		if (transfer->read)
			continue;
		if (!efa_rc_peer_has(conn, transfer->seq, transfer->msn))
			return;
		if (transfer->state != EFA_RC_TRANSFER_RUNNING)
			efa_rc_transfer_free(conn, transfer);
	}
}

/* With EFA_RC_NO_PATH, only the repairs start again. They may have gone by any path. */
void efa_rc_transfers_drop_path(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_transfer *transfer;

	list_for_each_entry(transfer, &conn->transfers.active, node) {
		if (transfer->path == path)
			transfer->path = EFA_RC_NO_PATH;
		if (transfer->read || transfer->state == EFA_RC_TRANSFER_RUNNING)
			continue;
		if (transfer->state != EFA_RC_TRANSFER_WRITTEN || transfer->path == EFA_RC_NO_PATH)
			efa_rc_transfer_relay(conn, transfer);
	}
}

/* It is only for the peer's counters, so it rides on a packet that leaves anyway. */
void efa_rc_transfers_tally(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_rec_tally *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	u32 bytes = min_t(u64, conn->reads.unreported, U32_MAX);

	if (!rec)
		return;

	rec->bytes = cpu_to_le32(bytes);
	efa_rc_builder_commit(b, EFA_RC_OP_TALLY, 0, sizeof(*rec), 0);
	conn->reads.unreported -= bytes;
}

static struct efa_rc_transfer *efa_rc_first_relaying(struct efa_rc_conn *conn, bool read)
{
	struct efa_rc_transfer *transfer;

	list_for_each_entry(transfer, &conn->transfers.active, node)
		if (transfer->state == EFA_RC_TRANSFER_RELAYING && transfer->read == read)
			return transfer;
	return NULL;
}

/* The bytes that are left to relay in its current request. */
static u32 efa_rc_relayed_part(const struct efa_rc_transfer *transfer)
{
	return min(transfer->length - transfer->relayed, transfer->wqe->length - transfer->offset);
}

/* Return: whether that was the last of it. */
static bool efa_rc_relayed_advance(struct efa_rc_conn *conn, struct efa_rc_transfer *transfer,
				   u32 len)
{
	efa_rc_count(conn->stats, EFA_RC_STAT_RELAYED_BYTES, len);
	transfer->relayed += len;
	transfer->offset += len;
	if (transfer->relayed == transfer->length)
		return true;

	if (transfer->offset == transfer->wqe->length) {
		/* The last request that it spans may have more that is not sent yet. */
		if (list_is_last(&transfer->wqe->node, &conn->sq.sent))
			transfer->wqe = efa_rc_first_wqe(&conn->sq.prepared);
		else
			transfer->wqe = list_next_entry(transfer->wqe, node);
		transfer->offset = 0;
	}
	return false;
}

/* A READ can be asked for late, as whatever would change its data has waited. */
void efa_rc_transfers_reread(struct efa_rc_conn *conn)
{
	struct efa_rc_transfer *transfer;

	while ((transfer = efa_rc_first_relaying(conn, true))) {
		u32 len = efa_rc_relayed_part(transfer);

		if (!efa_rc_read_stand_in(conn, transfer->wqe, transfer->offset, len))
			return;
		if (efa_rc_relayed_advance(conn, transfer, len))
			efa_rc_transfer_free(conn, transfer);
	}
}

/*
 * The peer is holding everything behind a WRITE that it lacks, credit included, so
 * the data goes outside the sequence and stands in for the WRITE's number. It is cut
 * at the same places each time, as the peer takes no piece that it has in part.
 */
void efa_rc_transfers_repair(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_transfer *transfer = efa_rc_first_relaying(conn, false);
	struct efa_rc_rec_repair *rec;
	u32 len, most;

	if (!transfer)
		return;

	most = b->size - sizeof(struct efa_rc_hdr) - sizeof(*rec);
	do {
		len = min(efa_rc_relayed_part(transfer), most);
		if (b->size - b->used < sizeof(*rec) + len)
			return;

		rec = efa_rc_builder_reserve(b, sizeof(*rec), &len);
		if (efa_rc_sge_read(&conn->domain, transfer->wqe->sge, transfer->offset, rec + 1,
				    len)) {
			efa_rc_conn_fail_wqe(conn, transfer->wqe, IB_WC_LOC_PROT_ERR);
			return;
		}

		rec->key = cpu_to_le32(transfer->key);
		rec->addr = cpu_to_le64(transfer->addr + transfer->relayed);
		rec->seq = cpu_to_le32(transfer->seq);
		rec->total = cpu_to_le32(transfer->length);
		rec->offset = cpu_to_le32(transfer->relayed);
		rec->reserved = 0;
		efa_rc_builder_commit(b, EFA_RC_OP_REPAIR, 0, sizeof(*rec), len);
		efa_rc_count(conn->stats, EFA_RC_STAT_TX_BYTES, len);
	} while (!efa_rc_relayed_advance(conn, transfer, len));

	efa_rc_transfer_enter(conn, transfer, EFA_RC_TRANSFER_REPAIRED);
}

/* Return: how many numbers in a row, from the peer's next on, are completed WRITEs. */
u32 efa_rc_transfers_written(const struct efa_rc_conn *conn)
{
	const struct efa_rc_transfer *transfer;
	u32 count = 0;

	list_for_each_entry(transfer, &conn->transfers.active, node)
		count += transfer->state == EFA_RC_TRANSFER_WRITTEN &&
			 transfer->seq == conn->tx.acked.seq + count;
	return count;
}

/* Answer the peer's query, for the WRITEs behind that one too. @b is empty. */
void efa_rc_transfers_confirm(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	struct efa_rc_rec_landed *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
	const struct efa_rc_transfer *transfer;

	*rec = (struct efa_rc_rec_landed) {
		.seq = cpu_to_le32(conn->tx.acked.seq),
		.count = cpu_to_le32(efa_rc_transfers_written(conn)),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_LANDED, 0, sizeof(*rec), 0);
	conn->tx.queried = false;

	/* Only a packet on that path can teach the peer to know our adapter there. */
	list_for_each_entry(transfer, &conn->transfers.active, node)
		if (transfer->seq == conn->tx.acked.seq && transfer->path != b->path)
			efa_rc_conn_ping_path(conn, transfer->path);
}
