// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The pending events, in a heap that starts at place 1. */

#include "world.h"

#define MAX_EVENTS	SZ_1M
/* More than this at one instant is a loop that would hang a CPU. */
#define MAX_AT_ONCE	SZ_1M

struct entry {
	u64 when;
	struct event *event;
};

u64 now, digest;
struct host *this_host;

static struct entry heap[MAX_EVENTS];
static u32 count;

static void put(u32 place, struct entry entry)
{
	heap[place] = entry;
	entry.event->place = place;
}

static void settle(u32 place, struct entry entry)
{
	for (; place > 1 && entry.when < heap[place / 2].when; place /= 2)
		put(place, heap[place / 2]);

	for (u32 child; (child = 2 * place) <= count; place = child) {
		child += child < count && heap[child + 1].when < heap[child].when;
		if (entry.when <= heap[child].when)
			break;
		put(place, heap[child]);
	}
	put(place, entry);
}

void event_at(struct event *event, u64 when, struct host *host, void (*fn)(struct event *event))
{
	event->when = max(when, now);
	event->host = host;
	event->fn = fn;
	settle(event->place ?: ++count, (struct entry) { event->when, event });
}

bool event_cancel(struct event *event)
{
	u32 place = event->place;

	if (!place)
		return false;

	event->place = 0;
	if (place != count--)
		settle(place, heap[count + 1]);
	return true;
}

/* Return: false if there is none. */
bool event_run_next(void)
{
	static u32 at_once;
	struct event *event = heap[1].event;

	if (!count)
		return false;

	at_once = event->when == now ? at_once + 1 : 0;
	if (at_once > MAX_AT_ONCE)
		fail("time has stopped");

	now = event->when;
	this_host = event->host;
	digest = digest * 31 + now;
	if (this_host && now < this_host->frozen_until) {
		event_at(event, this_host->frozen_until + below(100 * USEC), this_host, event->fn);
		return true;
	}

	event_cancel(event);
	if (event->bare)
		event->fn(event);
	else
		interrupt(event->fn, event, event->hard);
	return true;
}
