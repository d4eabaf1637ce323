// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which paths a connection uses, and what it does when one is lost.
 *
 * A path is opened, so that it receives, and is brought up once its probe has
 * worked. Either end may drop one at any time. Every packet carries its sender's
 * roster of open paths, so the other end has dropped it too before it takes in anything
 * that was sent later. Nothing else has to be agreed, and so a second fault during a
 * failover is only another drop.
 *
 * The sequence belongs to the connection and not to a path. After a drop, each end
 * sends again what is not acknowledged, under its old numbers, and the other ignores
 * what it has already: replay.c does that for packets, transfer.c for direct
 * operations, and read.c for answers.
 *
 * Silence alone drops nothing, as the fault may be common to all paths and short. It
 * has every path send a packet, and the silent ones go when another is answered.
 */

#include <linux/log2.h>

#include "internal.h"

/* A power of two. */
#define EFA_RC_STALL_TICKS	(2 * EFA_RC_TICKS_PER_SEC)
/* Requests in a row that the adapters refuse, with no progress between them. */
#define EFA_RC_MAX_ERRORS	(2 * EFA_RC_MAX_PATHS)

static void efa_rc_paths_choose(struct efa_rc_conn *conn)
{
	struct efa_rc_paths *paths = &conn->paths;
	unsigned long best = paths->proven ?: paths->up;

	WRITE_ONCE(paths->home, best ? __ffs(best) : EFA_RC_NO_PATH);
	paths->sender = paths->home;
	paths->striping = paths->proven & (paths->proven - 1);
	conn->tx.control = NULL;
	if (best)
		efa_rc_carrier_kick(conn, paths->home);
}

void efa_rc_conn_ping_path(struct efa_rc_conn *conn, u8 path)
{
	if (conn->state == EFA_RC_CONN_RUNNING && (conn->paths.up & BIT(path))) {
		conn->paths.to_ping |= BIT(path);
		efa_rc_carrier_kick(conn, path);
	}
}

void efa_rc_conn_ping_paths(struct efa_rc_conn *conn, unsigned long among)
{
	unsigned int path;

	among &= conn->paths.up;
	for_each_set_bit(path, &among, EFA_RC_MAX_PATHS)
		efa_rc_conn_ping_path(conn, path);
}

/* Have every path prove itself again. */
void efa_rc_conn_doubt(struct efa_rc_conn *conn)
{
	WRITE_ONCE(conn->paths.proven, 0);
	conn->paths.striping = false;
	efa_rc_conn_ping_paths(conn, conn->paths.up);
}

void efa_rc_conn_suspect(struct efa_rc_conn *conn, u8 path)
{
	if (conn->paths.up & ~conn->paths.suspect & BIT(path)) {
		conn->paths.suspect |= BIT(path);
		efa_rc_conn_doubt(conn);
	}
}

/* The peer's adapter has answered a request on a path that is not proven. */
void efa_rc_paths_prove(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_paths *paths = &conn->paths;

	if (!(paths->up & BIT(path)))
		return;

	WRITE_ONCE(paths->proven, paths->proven | BIT(path));
	paths->suspect &= ~BIT(path);
	while (paths->suspect)
		efa_rc_conn_drop_path(conn, __ffs(paths->suspect));
	efa_rc_paths_choose(conn);
	efa_rc_srq_excuse(conn);
}

/* The number is free, and @epoch is later than any so far. */
void efa_rc_conn_open_path(struct efa_rc_conn *conn, u8 path, u32 epoch)
{
	conn->paths.at[path] = (struct efa_rc_conn_path) { epoch, EFA_RC_UNKNOWN_SOURCE };
	conn->paths.epoch = epoch;
	conn->paths.open |= BIT(path);
}

/* Start to send on an open path. The first needs no proof but the handshake's. */
void efa_rc_conn_use_path(struct efa_rc_conn *conn, u8 path, const struct efa_rc_path_terms *terms)
{
	struct efa_rc_paths *paths = &conn->paths;

	paths->at[path].terms = *terms;
	paths->up |= BIT(path);
	if (terms->theirs)
		conn->policy.max_grants = min3(terms->max_grants, conn->peer.grant_slots,
					       (u16)EFA_RC_GRANT_SLOTS);

	if (paths->at[path].epoch == EFA_RC_FIRST_EPOCH)
		WRITE_ONCE(paths->proven, BIT(path));
	else
		efa_rc_conn_ping_path(conn, path);
	efa_rc_paths_choose(conn);
}

/* Send again, or ask again for, all that may have been lost. */
static void efa_rc_recover(struct efa_rc_conn *conn)
{
	efa_rc_replay_rewind(conn);
	efa_rc_reads_retry(conn);
	conn->pulls.to_fetch = conn->pulls.count;

	/* Whatever a header has said or asked may have been lost too. */
	conn->tx.flags |= EFA_RC_HDR_ACK_REQUEST | EFA_RC_HDR_CHALLENGE;
	conn->rx.queried = false;
	conn->rx.blocked = true;
	efa_rc_conn_ping_path(conn, conn->paths.home);
}

static u32 efa_rc_progress(const struct efa_rc_conn *conn)
{
	return conn->tx.acked.seq + conn->tx.acked.msn + conn->reads.pieces;
}

static bool efa_rc_awaits_peer(const struct efa_rc_conn *conn)
{
	return !list_empty(&conn->sq.sent) || efa_rc_log_used(conn) ||
	       !list_empty(&conn->reads.active);
}

/*
 * An adapter may lose an arrival that it has acknowledged, and no path shows that.
 * But the peer may only have no receive, so the tries get further apart.
 */
void efa_rc_paths_tick(struct efa_rc_conn *conn)
{
	struct efa_rc_paths *paths = &conn->paths;
	u32 progress = efa_rc_progress(conn);

	if (progress != paths->progress || !efa_rc_awaits_peer(conn) || conn->transfers.running ||
	    !list_empty(&conn->pulls.offered)) {
		paths->progress = progress;
		paths->stall_ticks = 0;
		return;
	}

	if (++paths->stall_ticks < EFA_RC_STALL_TICKS || !is_power_of_2(paths->stall_ticks))
		return;

	efa_rc_transfers_drop_path(conn, EFA_RC_NO_PATH);
	conn->tx.queried = true;
	efa_rc_recover(conn);
}

/* No list of maps or transfers may be being walked. */
void efa_rc_conn_drop_path(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_paths *paths = &conn->paths;
	unsigned long others = ~BIT(path);

	if (!(paths->open & BIT(path)))
		return;

	if ((paths->up & BIT(path)) && conn->state == EFA_RC_CONN_RUNNING) {
		paths->failovers++;
		efa_rc_count(conn->stats, EFA_RC_STAT_FAILOVERS, 1);
	}
	paths->at[path].terms = (struct efa_rc_path_terms) {};
	paths->open &= others;
	paths->up &= others;
	WRITE_ONCE(paths->proven, paths->proven & others);
	paths->suspect &= others;
	paths->to_ping &= others;
	paths->stalled &= others;
	paths->to_report &= others;
	efa_rc_carrier_drop(conn, path);
	efa_rc_paths_choose(conn);

	efa_rc_grants_drop_path(conn, path);
	efa_rc_transfers_drop_path(conn, path);
	efa_rc_maps_drop_path(conn, path);
	if (conn->state != EFA_RC_CONN_RUNNING)
		return;

	/* Even if it was never up, as the peer may have sent on it. */
	efa_rc_recover(conn);
	conn->rx.gap_ticks = 0;
	efa_rc_srq_excuse(conn);
}

/* Something that every path takes for a fault would otherwise be sent again for ever. */
static bool efa_rc_failover_is_futile(struct efa_rc_conn *conn, enum ib_wc_status status)
{
	struct efa_rc_paths *paths = &conn->paths;

	if (status == IB_WC_RETRY_EXC_ERR || status == IB_WC_WR_FLUSH_ERR ||
	    status == IB_WC_FATAL_ERR || !efa_rc_awaits_peer(conn))
		return false;

	if (paths->progress_at_error != efa_rc_progress(conn))
		paths->errors = 0;
	paths->progress_at_error = efa_rc_progress(conn);
	return ++paths->errors > EFA_RC_MAX_ERRORS;
}

/* A request on it has failed, or the fabric has lost it. */
void efa_rc_conn_lose_path(struct efa_rc_conn *conn, u8 path, enum ib_wc_status status,
			   u32 vendor_err)
{
	if (!(conn->paths.open & BIT(path)))
		return;

	if (efa_rc_failover_is_futile(conn, status))
		efa_rc_conn_fail(conn, status, vendor_err);
	conn->paths.vendor_err = vendor_err;
	efa_rc_conn_drop_path(conn, path);
}

/* It may be old, and so lack a path that has since been opened under the same number. */
void efa_rc_conn_take_roster(struct efa_rc_conn *conn, struct efa_rc_roster roster)
{
	unsigned long open = conn->paths.open;
	unsigned int path;

	for_each_set_bit(path, &open, EFA_RC_MAX_PATHS)
		if (efa_rc_roster_lacks(roster, path, conn->paths.at[path].epoch))
			efa_rc_conn_drop_path(conn, path);
}

/* Return: the open path of @epoch, or EFA_RC_NO_PATH. */
u8 efa_rc_path_of_epoch(const struct efa_rc_conn *conn, u32 epoch)
{
	unsigned int path;

	if (likely(conn->paths.at[0].epoch == epoch && (conn->paths.open & BIT(0))))
		return 0;

	for_each_set_bit(path, &conn->paths.open, EFA_RC_MAX_PATHS)
		if (conn->paths.at[path].epoch == epoch)
			break;
	return path;
}
