// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections that no fault has touched do not fail, and are not held up. */

#include "check.h"

/* Longer than the driver may take to give up what a fault has left behind. */
#define AFTERMATH	(15 * SEC)
/* For any connection, on a host that is not frozen. */
#define FLUSH_LIMIT	(20 * SEC)
#define STALL_LIMIT	(10 * SEC)

u64 request_limit = 150 * MSEC;
u64 connect_limit = SEC;
u64 slowest_request;

static u64 last_trouble;

static void extend(u64 *troubled_until, u64 until)
{
	*troubled_until = max(*troubled_until, until + AFTERMATH);
	last_trouble = max(last_trouble, *troubled_until);
}

void trouble_host(struct host *host, u64 until, unsigned int harm)
{
	outage_note(host, NULL, until, harm);
	extend(&host->troubled_until, until);
}

void trouble_path(struct host *a, struct host *b, u64 until, unsigned int harm)
{
	outage_note(a, b, until, harm);
	extend(&path(a, b)->troubled_until, until);
}

u64 troubles_end(void)
{
	return last_trouble;
}

bool end_is_sound(const struct end *end)
{
	if (end_is_hostile(end) || end->excused || (end->peer && end->peer->excused) ||
	    end->host->busy || end->remote->busy)
		return false;
	return end->born >= max3(end->host->troubled_until, end->remote->troubled_until,
				 path(end->host, end->remote)->troubled_until);
}

static bool is_promised(const struct end *end)
{
	return !end->closing && !(end->peer && end->peer->closing) && end_is_sound(end);
}

/* Faults may hold it up, but only a long one may end it. */
static bool has_to_last(const struct end *end)
{
	const struct end *peer = end->peer;

	/* Two that name each other cannot tell whether they have ever been connected. */
	if (end->habits.by_number && !end->completions && !peer->completions)
		return false;
	return peer && end->established && peer->established && !end_is_hostile(end) &&
	       !end->excused && !peer->excused && !end->closing && !peer->closing &&
	       !outage_excuses(end);
}

void check_failure(struct end *end, const char *how)
{
	note("end %u fails with %s", end->id, how);
	if (is_promised(end))
		fail("disturbed: end %u, to %s, fails with %s though no fault has touched it",
		     end->id, end->remote->name, how);
	if (has_to_last(end))
		fail("lost: end %u, to %s, fails with %s though no outage was long enough", end->id,
		     end->remote->name, how);
}

void check_latency(struct request *request)
{
	struct end *end = request->end;
	u64 latency = now - request->posted_at;

	end->longest_pause = max(end->longest_pause, latency);
	if (latency > STALL_LIMIT && has_to_last(end) && now > end->host->troubled_until &&
	    now > end->remote->troubled_until && now > path(end->host, end->remote)->troubled_until)
		fail("stuck: request %u of end %u, to %s, still waits long after the last fault",
		     request->id, end->id, end->remote->name);
	if (!is_promised(end))
		return;

	end->worst_latency = max(end->worst_latency, latency);
	slowest_request = max(slowest_request, latency);
	if (latency > request_limit)
		fail("disturbed: request %u of end %u, to %s, has waited %llu ms", request->id,
		     end->id, end->remote->name, latency / MSEC);
}

void check_progress(struct end *end)
{
	struct request *request;

	if (end->outstanding)
		check_latency(list_first_entry(&end->requests, struct request, node));

	list_for_each_entry(request, &end->effects, effect_node) {
		if (is_message(request)) {
			check_latency(request);
			break;
		}
	}
}

void check_connect_time(struct end *end)
{
	if (now - end->born > connect_limit && is_promised(end))
		fail("disturbed: end %u has waited %llu ms to connect to %s", end->id,
		     (now - end->born) / MSEC, end->remote->name);
}

void check_flush_time(struct end *end, u64 since)
{
	if (now > max(since, end->host->frozen_until) + FLUSH_LIMIT)
		fail("hang: end %u still has %u requests and %u receives, %llu s after it failed",
		     end->id, end->outstanding, end->nr_receives, (now - since) / SEC);
}
