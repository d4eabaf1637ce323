// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A busy lane stays on its CPU, and is watched all the same. */

#include <linux/delay.h>

#include "bench.h"

/* Return: whether *@count has left 0, while the lane was polled all the time. */
static bool poll_until(struct owner *owner, const u32 *count)
{
	unsigned long deadline = jiffies + 5 * HZ;

	while (!READ_ONCE(*count) && time_is_after_jiffies(deadline)) {
		efa_rc_path_catch_up(&owner->path);
		fsleep(USEC_PER_MSEC);
	}
	return READ_ONCE(*count);
}

static void polls_keep_the_watchdog_off_a_sound_lane(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);
	struct efa_rc_lane *lane = bench->lane;
	unsigned long start;

	cancel_delayed_work_sync(&lane->watchdog);
	scoped_guard(spinlock_bh, &lane->lock) {
		start = jiffies;
		lane->last_round = start - EFA_RC_ROUND;
		/* The watchdog would clear it, as the adapter has nothing. */
		lane->alert = true;
	}
	efa_rc_path_catch_up(&owner->path);
	efa_rc_watchdog(&lane->watchdog.work);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(lane->alert) || jiffies - start >= EFA_RC_ALERT_TICK);

	/* It comes back when the polls end. */
	while (READ_ONCE(lane->alert) && jiffies - start < 5 * HZ)
		fsleep(USEC_PER_MSEC);
	KUNIT_EXPECT_FALSE(test, READ_ONCE(lane->alert));
}

static void polls_give_paths_their_ticks(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	cancel_delayed_work_sync(&bench->lane->watchdog);
	WRITE_ONCE(owner->ticks, 0);
	KUNIT_EXPECT_TRUE(test, poll_until(owner, &owner->ticks));
}

static void polls_do_not_hide_a_silent_peer(struct kunit *test)
{
	struct owner *stuck = new_owner(test->priv, 1);

	send_packets(stuck, 1);
	KUNIT_EXPECT_TRUE(test, poll_until(stuck, &stuck->suspected));
}

/* Return: whether a round excuses the watchdog, with every request just posted again. */
static bool round_excuses(struct efa_rc_lane *lane, unsigned long taken)
{
	unsigned long before = jiffies - 1;
	struct efa_rc_slot *slot;

	guard(spinlock_bh)(&lane->lock);

	for (slot = lane->slots; slot < efa_rc_slots_end(lane); slot++) {
		slot->taken = taken;
		slot->posted = jiffies;
	}
	lane->excused_until = before;
	efa_rc_lane_round(lane);
	return lane->excused_until != before;
}

static void polls_do_not_hide_a_request_that_is_retried(struct kunit *test)
{
	struct bench *bench = test->priv;

	send_packets(new_owner(bench, 1), 1);
	KUNIT_EXPECT_TRUE(test, round_excuses(bench->lane, jiffies + 60 * HZ));
	KUNIT_EXPECT_FALSE(test, round_excuses(bench->lane, jiffies - HZ));
}

static void polls_do_not_hide_a_failed_queue_pair(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	scoped_guard(spinlock_bh, &bench->lane->lock) {
		efa_rc_lane_round(bench->lane);
		bench->lane->needs_reset = true;
	}
	KUNIT_EXPECT_TRUE(test, poll_until(owner, &owner->lost));
}

static void an_interrupt_fetches_the_sweeper(struct kunit *test)
{
	struct efa_rc_lane *lane = ((struct bench *)test->priv)->lane;
	int cpu;

	KUNIT_ASSERT_GT(test, num_online_cpus(), 1);

	scoped_guard(spinlock_bh, &lane->lock) {
		cpu = smp_processor_id();
		lane->swept_on = cpumask_any_but(cpu_online_mask, cpu);
		lane->sweeper.expires = jiffies + 60 * HZ;
		add_timer_on(&lane->sweeper, lane->swept_on);
		efa_rc_poll_interrupt(lane->srd.recv_cq, lane);
	}
	KUNIT_EXPECT_EQ(test, READ_ONCE(lane->sweeper.flags) & TIMER_CPUMASK, cpu);
}

static struct kunit_case watchdog_cases[] = {
	KUNIT_CASE(polls_keep_the_watchdog_off_a_sound_lane),
	KUNIT_CASE(polls_give_paths_their_ticks),
	KUNIT_CASE(polls_do_not_hide_a_silent_peer),
	KUNIT_CASE(polls_do_not_hide_a_request_that_is_retried),
	KUNIT_CASE(polls_do_not_hide_a_failed_queue_pair),
	KUNIT_CASE(an_interrupt_fetches_the_sweeper),
	{}
};

static struct kunit_suite watchdog_suite = {
	.name = "efa_rc_fabric_watchdog",
	.init = bench_init,
	.exit = bench_exit,
	.test_cases = watchdog_cases,
};

kunit_test_suite(watchdog_suite);
