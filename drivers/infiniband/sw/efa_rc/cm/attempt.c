// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A handshake's pair of adapters, and what becomes of a connect if that fails.
 *
 * Until the listening consumer has been asked, the connecting end hangs up and starts
 * again, and neither consumer hears of it. The listening end keeps nothing between
 * attempts. After that point a handshake needs no adapter: the connection starts
 * without its first path, as in any other outage.
 */

#include "endpoint.h"

/* The least from the start of one attempt to that of the next, and that a probe is given. */
#define EFA_RC_ATTEMPT_TIME	(HZ / 4)
/* The longest between two for a queue pair that is not ready. */
#define EFA_RC_LONGEST_PAUSE	(2UL * HZ)

void efa_rc_attempts_init(struct efa_rc_endpoint *ep)
{
	ep->attempts.first_at = jiffies;
	ep->attempts.next_at = jiffies;
	ep->attempts.last_at = jiffies + EFA_RC_PROBE_SECS * HZ;
}

/* A host that never had an adapter, or lost it long ago, says so at once. */
enum efa_rc_reason efa_rc_attempt_lacks_adapter(const struct efa_rc_endpoint *ep)
{
	return (ep->attempts.flags & EFA_RC_ATTEMPT_MORE) && efa_rc_adapters_expected() ?
	       EFA_RC_REASON_ADAPTER_AWAY : EFA_RC_REASON_NO_ADAPTER;
}

static enum efa_rc_reason efa_rc_take_rail(struct efa_rc_endpoint *ep, int node, u32 wanted)
{
	ep->local.adapter = (struct efa_rc_msg_adapter) {};
	ep->rail = efa_rc_rail_pick(node, ep->host->id, wanted);
	if (!ep->rail || efa_rc_rail_describe(ep->rail, &ep->local.adapter))
		return efa_rc_attempt_lacks_adapter(ep);
	return 0;
}

static bool efa_rc_attempts_may_wait(const struct efa_rc_attempts *attempts)
{
	return time_is_after_jiffies(attempts->first_at + efa_rc_outage_limit() * HZ);
}

/* However many adapters the peer has, @turn and the one that it is given go through every pair. */
static u8 efa_rc_attempt_flags(const struct efa_rc_attempts *attempts, u32 turn)
{
	u32 count = efa_rc_rails_count();
	u8 flags = 0;

	if (turn && count)
		flags = 1 + (turn % count + turn / count) % EFA_RC_ATTEMPT_ADAPTER;
	if (time_is_after_jiffies(attempts->last_at) ||
	    (turn && turn < count * count && efa_rc_attempts_may_wait(attempts)))
		flags |= EFA_RC_ATTEMPT_MORE;
	return flags;
}

/* For the connecting end, before it dials. */
enum efa_rc_reason efa_rc_attempt_begin(struct efa_rc_endpoint *ep)
{
	struct efa_rc_attempts *attempts = &ep->attempts;
	/* The second is left to choice too, as each end then avoids the adapter that it had. */
	u32 turn = attempts->unanswered ? attempts->unanswered - 1 : 0;
	enum efa_rc_reason reason;
	int err;

	attempts->next_at = jiffies + EFA_RC_ATTEMPT_TIME;
	attempts->flags = efa_rc_attempt_flags(attempts, turn);
	reason = efa_rc_take_rail(ep, efa_rc_channel_node(ep->channel), turn);
	if (reason)
		return reason;

	err = efa_rc_endpoint_open_path(ep);
	if (err)
		return err == -ENODEV ? efa_rc_attempt_lacks_adapter(ep) : EFA_RC_REASON_BUSY;
	return 0;
}

/* For the listening end, with the @flags of a HELLO. */
enum efa_rc_reason efa_rc_attempt_answer(struct efa_rc_endpoint *ep, u8 flags)
{
	ep->attempts.flags = flags;
	/* The consumer has not made its queue pair yet, so no node is better. */
	return efa_rc_take_rail(ep, NUMA_NO_NODE, flags & EFA_RC_ATTEMPT_ADAPTER);
}

/* While it probes. Return: whether that is not worth waiting for. */
bool efa_rc_attempt_is_unanswered(const struct efa_rc_endpoint *ep)
{
	return (!ep->passive || (ep->attempts.flags & EFA_RC_ATTEMPT_MORE)) &&
	       efa_rc_peer_is_suspect(ep->peer) &&
	       time_is_before_eq_jiffies(ep->probed_at + EFA_RC_ATTEMPT_TIME);
}

/*
 * A listener that has too many handshakes waiting hangs up before it reads HELLO, which alone
 * tells the kernel's from an application's.
 */
static bool efa_rc_attempt_is_shut_out(const struct efa_rc_endpoint *ep)
{
	return ep->state <= EFA_RC_CM_AWAIT_OFFER && ep->reason == EFA_RC_REASON_TCP &&
	       (ep->tcp_error == -ECONNRESET || ep->tcp_error == -EPIPE);
}

/* The queue pair that it has named is not ready, or that one's host has its hands full. */
static bool efa_rc_attempt_is_early(const struct efa_rc_endpoint *ep)
{
	return ep->by_number && ep->state < EFA_RC_CM_ESTABLISHED &&
	       (ep->reason == EFA_RC_REASON_NO_LISTENER || ep->reason == EFA_RC_REASON_BUSY ||
		ep->reason == EFA_RC_REASON_TIMEOUT || efa_rc_attempt_is_shut_out(ep));
}

/* It has failed. Return: whether the connecting end is going to make another. */
bool efa_rc_attempt_will_repeat(const struct efa_rc_endpoint *ep)
{
	if (efa_rc_attempt_is_early(ep))
		return true;
	return (ep->attempts.flags & EFA_RC_ATTEMPT_MORE) &&
	       (ep->reason == EFA_RC_REASON_NO_PATH || ep->reason == EFA_RC_REASON_ADAPTER_AWAY ||
		efa_rc_attempt_is_shut_out(ep));
}

/* Let go of its socket and its adapters. */
void efa_rc_attempt_end(struct efa_rc_endpoint *ep)
{
	efa_rc_socket_close(&ep->socket);
	efa_rc_endpoint_end_probe(ep);
	if (!ep->rail)
		return;

	if (ep->reason == EFA_RC_REASON_NO_PATH)
		efa_rc_rail_avoid(ep->rail, ep->host->id);
	efa_rc_rail_unpick(ep->rail);
	ep->rail = NULL;
}

/* Forget all that the peer has said, to be ready for the next. */
void efa_rc_attempt_hang_up(struct efa_rc_endpoint *ep)
{
	struct efa_rc_attempts *attempts = &ep->attempts;

	if (efa_rc_attempt_is_early(ep)) {
		attempts->pause = min(attempts->pause * 3 / 2 + 1, EFA_RC_LONGEST_PAUSE);
		efa_rc_attempts_init(ep);
		attempts->next_at += attempts->pause;
		efa_rc_socket_abort(&ep->socket);
	}

	/* The wait for an adapter is not to use up the time for trying pairs. */
	if (ep->reason == EFA_RC_REASON_NO_PATH)
		attempts->unanswered++;
	else if (ep->reason == EFA_RC_REASON_ADAPTER_AWAY && efa_rc_attempts_may_wait(attempts))
		attempts->last_at = jiffies + EFA_RC_PROBE_SECS * HZ;

	efa_rc_attempt_end(ep);
	efa_rc_channel_drop_path(ep->channel, 0);
	ep->version = EFA_RC_VERSION;
	ep->received = 0;
	ep->reason = 0;
	ep->rejected_by_peer = false;
	ep->tcp_error = 0;
}
