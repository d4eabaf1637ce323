/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Time, which jumps from one event to the next. */

#define USEC	1000ULL
#define MSEC	(1000 * USEC)
#define SEC	(1000 * MSEC)
#define NEVER	(1ULL << 62)

struct host;

/* Zeroed, it is not pending. */
struct event {
	u64 when;
	/* Whose CPU runs it, or NULL for the fabric. It waits while that host is frozen. */
	struct host *host;
	void (*fn)(struct event *event);
	u32 place;
	/* It runs as a softirq, unless it is an interrupt, or bare so as to run a task. */
	bool hard, bare;
};

void event_at(struct event *event, u64 when, struct host *host, void (*fn)(struct event *event));
bool event_cancel(struct event *event);

static inline bool event_pending(const struct event *event)
{
	return event->place;
}
