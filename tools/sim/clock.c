// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "clock.h"

void clock_init(struct clock *clock, u32 seed)
{
	*clock = (struct clock){
		.timers = g_sequence_new(NULL),
		.random = g_rand_new_with_seed(seed),
	};
}

void clock_destroy(struct clock *clock)
{
	g_assert(g_sequence_is_empty(clock->timers));
	g_sequence_free(clock->timers);
	g_rand_free(clock->random);
}

static struct timer *first_timer(struct clock *clock)
{
	if (g_sequence_is_empty(clock->timers))
		return NULL;
	return g_sequence_get(g_sequence_get_begin_iter(clock->timers));
}

u64 clock_next_due(struct clock *clock)
{
	struct timer *timer = first_timer(clock);

	return timer ? timer->due : CLOCK_NEVER;
}

/* Each timer sees its own due time, so a late wake-up changes no order. */
void clock_advance(struct clock *clock, u64 now)
{
	struct timer *timer;

	while ((timer = first_timer(clock)) && timer->due <= now) {
		clock->now = timer->due;
		timer_stop(timer);
		timer->expire(timer);
	}
	clock->now = now;
}

void random_fill(struct clock *clock, void *buffer, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)buffer)[i] = g_rand_int(clock->random);
}

static int compare_timers(const void *first, const void *second, void *unused)
{
	const struct timer *a = first, *b = second;

	if (a->due != b->due)
		return a->due < b->due ? -1 : 1;
	return (a->rank > b->rank) - (a->rank < b->rank);
}

void timer_start(struct clock *clock, struct timer *timer, u64 delay, bool shuffle)
{
	timer_stop(timer);
	timer->due = clock->now + delay;
	timer->rank = clock_serial(clock);
	if (shuffle)
		timer->rank |= (u64)random_below(clock, BIT(16)) << 48;
	timer->position = g_sequence_insert_sorted(clock->timers, timer, compare_timers, NULL);
}

void timer_stop(struct timer *timer)
{
	g_clear_pointer(&timer->position, g_sequence_remove);
}
