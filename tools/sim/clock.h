/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Time and chance. The device model never reads the host's clock, so a seed
 * and a sequence of timed inputs decide everything that it does.
 */
#ifndef SIM_CLOCK_H
#define SIM_CLOCK_H

#include "base.h"

#define CLOCK_NEVER (~0ULL)

struct timer {
	void (*expire)(struct timer *timer);
	GSequenceIter *position;	/* NULL while stopped */
	u64 due;
	u64 rank;			/* among timers due together */
};

struct clock {
	u64 now;			/* microseconds */
	u64 serial;
	GSequence *timers;
	GRand *random;
};

void clock_init(struct clock *clock, u32 seed);
void clock_destroy(struct clock *clock);
u64 clock_next_due(struct clock *clock);
void clock_advance(struct clock *clock, u64 now);

/* A number greater than every earlier one, to tell which event came first. */
static inline u64 clock_serial(struct clock *clock)
{
	return ++clock->serial;
}

static inline u32 random_below(struct clock *clock, u32 limit)
{
	return g_rand_int_range(clock->random, 0, limit);
}

static inline bool random_percent(struct clock *clock, u32 percent)
{
	return percent && random_below(clock, 100) < percent;
}

void random_fill(struct clock *clock, void *buffer, size_t size);

/* Timers due together expire in starting order, or in any order if @shuffle. */
void timer_start(struct clock *clock, struct timer *timer, u64 delay, bool shuffle);
void timer_stop(struct timer *timer);

#endif
