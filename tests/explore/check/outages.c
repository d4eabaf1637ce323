// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which faults a connection has to outlive. Those that follow each other closely count as one. */

#include "check.h"

/* Longer than the driver takes to find a path again, unless TCP has had to back off. */
#define RECOVERY	(2 * SEC)
#define TCP_RECOVERY	(12 * SEC)
/* With a margin: the driver waits 15 s for a path, and 10 s for a peer that was idle for 4. */
#define SRD_LIMIT	(12 * SEC)
#define SILENCE_LIMIT	(3 * SEC)
/* How long after an outage the end of a connection may still be its doing. */
#define AFTERMATH	(70 * SEC)

struct outage {
	struct host *a, *b;
	u64 from, until;
	unsigned int harm;
};

static struct outage *outages;
static size_t nr_outages;

void outage_note(struct host *a, struct host *b, u64 until, unsigned int harm)
{
	outages = realloc(outages, ++nr_outages * sizeof(*outages));
	outages[nr_outages - 1] = (struct outage) { a, b, now, until, harm };
}

static bool touches(const struct outage *outage, const struct end *end)
{
	if (outage->a == end->host)
		return !outage->b || outage->b == end->remote;
	return outage->a == end->remote && (!outage->b || outage->b == end->host);
}

static bool is_too_long(const struct outage *run)
{
	u64 length = min(run->until, now) - run->from;

	if (run->until + AFTERMATH < now || run->harm == HARMS_TCP)
		return false;
	return (run->harm & HARMS_FOR_GOOD) ||
	       length > (run->harm == HARMS_SRD ? SRD_LIMIT : SILENCE_LIMIT);
}

bool outage_excuses(const struct end *end)
{
	struct outage run = {};

	for (const struct outage *next = outages; next < outages + nr_outages; next++) {
		if (!touches(next, end))
			continue;

		if (next->from > run.until + (run.harm & HARMS_TCP ? TCP_RECOVERY : RECOVERY)) {
			if (run.until >= end->born && is_too_long(&run))
				return true;
			run = *next;
		}
		run.until = max(run.until, next->until);
		run.harm |= next->harm;
	}
	return run.until >= end->born && is_too_long(&run);
}
