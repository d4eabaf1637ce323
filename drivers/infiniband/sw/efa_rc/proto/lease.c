// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeping a request from taking effect long after its sender has flushed it.
 *
 * SRD retries for as long as it likes, and a packet cannot be recalled. So
 * requests are applied, and receives completed, only under a lease: proof that
 * the peer had not failed a moment ago. A failed connection sends nothing, so
 * any packet is such proof, if its age is known.
 *
 * For that, each packet carries its sender's clock, and an echo of the
 * receiver's: the last reading that the sender saw, plus the time since. Every
 * error in the echo makes the packet seem older. When the lease has run out,
 * the receiver holds what it has and challenges the peer for a new packet.
 * Traffic renews the lease by itself, and an idle connection needs none.
 */

#include "internal.h"

/* With the slack, the grace and the coarseness of both clocks, it is short of a second. */
#define EFA_RC_LEASE_MS		850
/* How far that coarseness can put an echo in the future. */
#define EFA_RC_LEASE_SLACK_MS	40
/* What was applied in time gets to complete, or a peer could strand shared receives. */
#define EFA_RC_LEASE_GRACE_MS	50
/* Two clocks' rates differ by less than one part in so many. */
#define EFA_RC_DRIFT_DIVISOR	512
/* Longer than the peer takes to give up on a missing packet, if it knows of the loss. */
#define EFA_RC_LAPSE_TICKS	(15 * EFA_RC_TICKS_PER_SEC)

/* Before the peer is told our terms. */
void efa_rc_lease_init(struct efa_rc_conn *conn)
{
	conn->lease.epoch = efa_rc_carrier_now(conn);
}

/* The peer has told us its terms, so its clock is past zero. */
void efa_rc_lease_start(struct efa_rc_conn *conn)
{
	conn->lease.peer_clock = 0;
	conn->lease.heard = efa_rc_clock(conn);
	conn->lease.last_packet = conn->lease.heard;
}

u32 efa_rc_lease_echo(const struct efa_rc_lease *lease, u64 now)
{
	u64 since = now - lease->heard;

	return lease->peer_clock + since - since / EFA_RC_DRIFT_DIVISOR;
}

/* The peer had not failed @age before @now. */
static void efa_rc_lease_extend(struct efa_rc_lease *lease, u64 now, s64 age)
{
	/* An echo from the future shows only that our clock has stood still. */
	if (age < -EFA_RC_LEASE_SLACK_MS || age >= EFA_RC_LEASE_MS)
		return;

	lease->end = max(lease->end, now + EFA_RC_LEASE_MS - age);
	lease->lapsed_ticks = 0;
	lease->lapsed = false;
}

/* For every packet. */
void efa_rc_lease_renew(struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr)
{
	bool challenged = hdr->flags & EFA_RC_HDR_CHALLENGE;
	struct efa_rc_lease *lease = &conn->lease;
	u32 clock = le32_to_cpu(hdr->clock);
	u64 now = efa_rc_clock(conn);

	/* A challenge counts in any case, as the clock wraps if a connection idles for weeks. */
	if (efa_rc_seq_before(lease->peer_clock, clock) || challenged) {
		lease->peer_clock = clock;
		lease->heard = now;
	}
	lease->last_packet = now;
	conn->tx.owed |= challenged;
	efa_rc_lease_extend(lease, now, (s32)(now - le32_to_cpu(hdr->echo)));
}

/* Have the peer send a packet. */
void efa_rc_conn_challenge(struct efa_rc_conn *conn)
{
	conn->tx.flags |= EFA_RC_HDR_CHALLENGE;
	conn->tx.owed = true;
}

/* Return: whether requests may be applied now, or receives complete. If not, the peer is asked. */
bool efa_rc_lease_allows(struct efa_rc_conn *conn, bool completing)
{
	if (likely(efa_rc_clock(conn) < conn->lease.end + (completing ? EFA_RC_LEASE_GRACE_MS : 0)))
		return true;

	if (!conn->lease.lapsed)
		efa_rc_conn_challenge(conn);
	conn->lease.lapsed = true;
	return false;
}

/* While the lease has lapsed. The answer may itself have come too late. */
void efa_rc_lease_tick(struct efa_rc_conn *conn)
{
	if (++conn->lease.lapsed_ticks > EFA_RC_LAPSE_TICKS)
		efa_rc_conn_fail(conn, IB_WC_RESP_TIMEOUT_ERR, 0);
	else
		efa_rc_conn_challenge(conn);
}
