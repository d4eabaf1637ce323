// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Acknowledgments, at both ends.
 *
 * The adapter's own shows only that a packet has reached the peer's memory. Its
 * requests may still be dropped there, so they complete on the peer's word: a
 * message once it is on the peer's CQ, and a WRITE once it is in place.
 *
 * Every packet carries that word, and so does a close. It gets a packet of its
 * own when the peer has requested it, when the peer may run short of credit,
 * or when nothing else has gone for a while.
 */

#include "internal.h"

static bool efa_rc_ack_advance(struct efa_rc_conn *conn, struct efa_rc_ack ack)
{
	struct efa_rc_ack *acked = &conn->tx.acked;

	if (efa_rc_seq_before(acked->seq, ack.seq)) {
		if (efa_rc_seq_before(conn->tx.next, ack.seq))
			return false;
		acked->seq = ack.seq;
		conn->tx.queried = false;
	}
	if (efa_rc_seq_before(acked->msn, ack.msn)) {
		if (efa_rc_seq_before(conn->tx.msn, ack.msn))
			return false;
		acked->msn = ack.msn;
	}
	return true;
}

/* Return: false if it is for something that we have not sent, which ends the connection. */
bool efa_rc_ack_take(struct efa_rc_conn *conn, struct efa_rc_ack ack)
{
	bool valid;

	if (ack.seq == conn->tx.acked.seq && ack.msn == conn->tx.acked.msn)
		return true;

	valid = efa_rc_ack_advance(conn, ack);
	/* ORDER: these point to requests that may now complete. */
	efa_rc_replay_prune(conn);
	if (!list_empty(&conn->transfers.active))
		efa_rc_transfers_prune(conn);
	if (conn->policy.lends)
		efa_rc_loans_prune(conn);
	return valid;
}

/* Have the next packet request an acknowledgment, which will cover @wqe. */
void efa_rc_ack_request(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	wqe->flags |= EFA_RC_WQE_ACK_REQUESTED;
	conn->tx.flags |= EFA_RC_HDR_ACK_REQUEST;
}

/* Return: a request that is waited for, and that only an acknowledgment holds up. */
static struct efa_rc_wqe *efa_rc_held_up(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->sq.posted);

	/* It waits for earlier requests to complete. */
	if (wqe && efa_rc_wqe_is_local(wqe))
		return list_last_entry(&conn->sq.sent, struct efa_rc_wqe, node);
	/* While a READ is under way, the acknowledgment may well come unasked. */
	if (!conn->sq.awaited_sent || conn->reads.under_way)
		return NULL;

	list_for_each_entry(wqe, &conn->sq.sent, node) {
		if (wqe->pending)
			break;
		if (wqe->flags & EFA_RC_WQE_AWAITED)
			return wqe;
	}
	return NULL;
}

/* The oldest request lacks only its acknowledgment. Ask for it if that is urgent. */
void efa_rc_ack_hasten(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe = efa_rc_held_up(conn);

	if (wqe && !(wqe->flags & EFA_RC_WQE_ACK_REQUESTED)) {
		efa_rc_ack_request(conn, wqe);
		conn->tx.owed = true;
	}
}

/* The peer requests an acknowledgment of every number before @end. */
void efa_rc_ack_note_request(struct efa_rc_conn *conn, u32 end)
{
	if (!conn->rx.ack_requested || efa_rc_seq_before(conn->rx.ack_through, end))
		conn->rx.ack_through = end;
	conn->rx.ack_requested = true;
}

/* After a turn has applied and delivered all that it can. */
void efa_rc_ack_serve_request(struct efa_rc_conn *conn)
{
	if (efa_rc_seq_before(conn->rx.next, conn->rx.ack_through))
		return;

	/* A message that waits for the adapter, or for the lease, is acknowledged later. */
	conn->rx.ack_requested = !list_empty(&conn->rq.filled);
	conn->tx.owed |= conn->rx.ack_requested ? conn->rx.msn != conn->rx.advertised.msn :
						  efa_rc_conn_owes_ack(conn);
}
