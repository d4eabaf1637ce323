// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sending packets of requests again, after a path has been dropped.
 *
 * The log has the fixed part of every record that the peer has not acknowledged.
 * Payloads are not copied: a request completes only on that acknowledgment, so the
 * consumer's buffer is still ours. A packet goes again as it was, and with its old
 * number, so the peer applies it once however often it arrives.
 */

#include "internal.h"

/* A packet's records all have its numbers, so they go together. */
void efa_rc_replay_prune(struct efa_rc_conn *conn)
{
	while (conn->log.first != conn->log.end) {
		const struct efa_rc_logged *entry = efa_rc_log_at(conn, conn->log.first);

		if (!efa_rc_peer_has(conn, entry->seq, entry->msn))
			return;
		conn->log.first++;
	}

	/* So that a shallow queue keeps to a few lines of the cache. */
	conn->log.first = 0;
	conn->log.end = 0;
	conn->log.resending = false;
}

void efa_rc_replay_rewind(struct efa_rc_conn *conn)
{
	conn->log.next = conn->log.first;
	conn->log.resending = conn->log.first != conn->log.end;
}

static bool efa_rc_replay_record(struct efa_rc_conn *conn, struct efa_rc_builder *b,
				 const struct efa_rc_logged *entry)
{
	const struct efa_rc_rec *logged = (const void *)entry->fixed;
	u32 len = le16_to_cpu(logged->payload);
	void *rec = efa_rc_builder_reserve(b, entry->size, &len);

	if (len && efa_rc_sge_read(&conn->domain, entry->wqe->sge, entry->offset, rec + entry->size,
				   len)) {
		efa_rc_conn_fail_wqe(conn, entry->wqe, IB_WC_LOC_PROT_ERR);
		return false;
	}

	memcpy(rec, logged, entry->size);
	efa_rc_builder_commit(b, logged->op, logged->flags, entry->size, len);
	return true;
}

/**
 * efa_rc_replay_fill() - make the next packet again
 * @conn: the connection, which is resending and so adds nothing to its log
 * @b: an empty packet. It is as large as the first was, so every record fits.
 * @seq: gets its sequence number
 *
 * Return: false if that has failed the connection.
 */
bool efa_rc_replay_fill(struct efa_rc_conn *conn, struct efa_rc_builder *b, u32 *seq)
{
	if (efa_rc_seq_before(conn->log.next, conn->log.first))
		conn->log.next = conn->log.first;

	*seq = efa_rc_log_at(conn, conn->log.next)->seq;
	do {
		if (!efa_rc_replay_record(conn, b, efa_rc_log_at(conn, conn->log.next)))
			return false;
		conn->log.resending = ++conn->log.next != conn->log.end;
	} while (conn->log.resending && efa_rc_log_at(conn, conn->log.next)->seq == *seq);

	efa_rc_count(conn->stats, EFA_RC_STAT_RESENT_PACKETS, 1);
	return true;
}
