// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Async events, event queues and the arming of CQs. */
#include <linux/delay.h>

#include "fake.h"

static void write_async_event(u32 index, u8 group)
{
	u8 *entry = fake->dev.aenq.ring.entries + index % 16 * 64;

	entry[0] = group;
	entry[4] = index / 16 % 2 ? 0 : 1;
}

static void aenq_doorbell_counts_across_laps(struct kunit *test)
{
	u32 count = -32;
	int i, j;

	fake->dev.aenq.ring.taken = count;
	for (i = 0; i < 14; i++) {
		for (j = 0; j < 5; j++)
			write_async_event(count++, 4);
		efa_aenq_poll(&fake->dev);
		/* With nothing new, there is no doorbell. */
		efa_aenq_poll(&fake->dev);
		EXPECT_WRITES(test, { 0, 0x40, count });
	}
}

static void only_a_fatal_event_stops_the_device(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);

	write_async_event(0, 2);
	write_async_event(1, 3);
	write_async_event(2, 99);
	efa_aenq_poll(&fake->dev);
	flush_work(&fake->dev.stop_work);
	KUNIT_EXPECT_EQ(test, fake->resets, 0);

	write_async_event(3, 1);
	efa_aenq_poll(&fake->dev);
	flush_work(&fake->dev.stop_work);
	KUNIT_EXPECT_EQ(test, fake->resets, 1);
	expect_wc(test, 1, IB_WC_WR_FLUSH_ERR, IB_WC_RECV);
}

static bool survives_looks(int looks)
{
	while (looks--) {
		efa_watchdog_expect_irqs(&fake->dev);
		efa_watchdog_check(&fake->dev);
	}
	flush_work(&fake->dev.stop_work);
	return !fake->dev.stopped;
}

static void watchdog_sees_the_fatal_bit(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, survives_looks(10));
	fake->regs[0x58 / 4] |= 0x20;
	KUNIT_EXPECT_FALSE(test, survives_looks(1));
}

static void silence_is_a_fault_only_with_a_hint(struct kunit *test)
{
	struct efa_watchdog *watchdog = &fake->dev.watchdog;

	watchdog->last_keep_alive = jiffies - 3600 * HZ;
	KUNIT_EXPECT_TRUE(test, survives_looks(1));

	/* This one's interrupt is lost. */
	watchdog->keep_alive_ms = 60000;
	write_async_event(0, 4);
	KUNIT_EXPECT_TRUE(test, survives_looks(2));

	watchdog->last_keep_alive -= 3600 * HZ;
	KUNIT_EXPECT_FALSE(test, survives_looks(1));
	KUNIT_EXPECT_EQ(test, fake->reset_control, 0x10000001);
}

static int arm(void)
{
	return efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
}

static void watchdog_stands_in_for_a_few_interrupts(struct kunit *test)
{
	int i;

	for (i = 0; i < 9; i++) {
		if (i == 4)
			efa_eq_poll(&fake->dev.eqs[0], true);
		KUNIT_ASSERT_EQ(test, arm(), 0);
		write_eqe(i, FAKE_CQN);
		KUNIT_EXPECT_EQ(test, survives_looks(2), i < 8);
		KUNIT_EXPECT_EQ(test, rig.events, i + 1);
	}
}

static void watchdog_leaves_an_event_to_its_interrupt(struct kunit *test)
{
	KUNIT_EXPECT_FALSE(test, efa_watchdog_expect_irqs(&fake->dev));
	KUNIT_ASSERT_EQ(test, arm(), 0);
	write_eqe(0, FAKE_CQN);
	efa_watchdog_check(&fake->dev);
	KUNIT_EXPECT_EQ(test, rig.events, 0);

	/* The interrupt comes in time, and the check finds the event after it. */
	KUNIT_EXPECT_TRUE(test, efa_watchdog_expect_irqs(&fake->dev));
	efa_eq_poll(&fake->dev.eqs[0], true);
	KUNIT_ASSERT_EQ(test, arm(), 0);
	write_eqe(1, FAKE_CQN);
	efa_watchdog_check(&fake->dev);
	KUNIT_EXPECT_EQ(test, rig.events, 1);
}

static void a_poll_does_not_pass_for_an_interrupt(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, arm(), 0);
	write_eqe(0, FAKE_CQN);
	KUNIT_EXPECT_TRUE(test, efa_watchdog_expect_irqs(&fake->dev));
	/* As the creation of a QP does. */
	efa_eq_poll(&fake->dev.eqs[0], false);

	fake_forget();
	KUNIT_EXPECT_EQ(test, efa_eq_poll_missed(&fake->dev.eqs[0]), 1);
	EXPECT_WRITES(test, { 0, 0x68, 0x80000201 });
}

static void watchdog_waits_before_it_stands_in(struct kunit *test)
{
	unsigned long start = jiffies;

	KUNIT_ASSERT_EQ(test, arm(), 0);
	write_eqe(0, FAKE_CQN);
	efa_watchdog_start(&fake->dev);
	flush_delayed_work(&fake->dev.watchdog.work);
	while (!READ_ONCE(rig.events) && jiffies - start < 10 * HZ)
		fsleep(USEC_PER_MSEC);
	KUNIT_EXPECT_GE(test, jiffies - start, HZ / 20);

	efa_watchdog_stop(&fake->dev);
	KUNIT_EXPECT_EQ(test, rig.events, 1);
}

/* The fake has one EQ, which an application's CQ would share. */
static void an_overflow_of_the_eq_loses_no_event(struct kunit *test)
{
	u32 written = 0;
	int flood, i;

	for (flood = 3; flood < 16; flood++) {
		rig.events = 0;
		KUNIT_ASSERT_EQ(test, arm(), 0);
		write_eqe(written++, FAKE_CQN);
		for (i = 0; i < flood; i++)
			write_eqe(written++, FAKE_CQN + 1);
		if (flood % 3)
			efa_eq_poll(&fake->dev.eqs[0], true);
		else
			KUNIT_EXPECT_TRUE(test, survives_looks(1));
		KUNIT_EXPECT_EQ_MSG(test, rig.events, 1, "under %d others", flood);

		KUNIT_ASSERT_EQ(test, arm(), 0);
		write_eqe(written++, FAKE_CQN);
		efa_eq_poll(&fake->dev.eqs[0], true);
		KUNIT_EXPECT_EQ_MSG(test, rig.events, 2, "after %d others", flood);
	}
}

static void arming_counts_events_across_laps(struct kunit *test)
{
	static const u32 doorbells[] = { 0x80000000, 0xa0000000, 0xc0000000, 0xe0000000 };
	int i;

	for (i = 0; i < 300; i++) {
		KUNIT_ASSERT_EQ(test, arm(), 0);
		write_eqe(i, FAKE_CQN);
		efa_eq_poll(&fake->dev.eqs[0], true);
		KUNIT_ASSERT_EQ(test, rig.events, i + 1);
		EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, doorbells[i % 4] },
			      { 0, 0x68, 0x80000201 });
	}
}

static void arming_sums_the_sub_cqs(struct kunit *test)
{
	struct efa_cq *cq = to_efa_cq(rig.cq);

	cq->sub_cqs[0].taken = 0x0003ff80;
	cq->sub_cqs[1].taken = 0x00000185;
	arm();
	EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, 0x80000105 });
}

static void polling_alone_reports_every_half_cq(struct kunit *test)
{
	u32 period = rig.cq->cqe / 2 + 1;
	u32 i;

	for (i = 1; i <= 2 * period; i++) {
		KUNIT_ASSERT_EQ(test, post_recv(i, 64), 0);
		complete_request(2, rq_id((i - 1) % to_efa_qp(rig.qp)->rq.depth), 0);
		fake_forget();
		expect_wc(test, i, IB_WC_SUCCESS, IB_WC_RECV);
		if (i % period)
			KUNIT_EXPECT_EQ(test, fake->num_writes, 0);
		else
			EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, i });
	}
}

static void arming_reports_missed_entries(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, post_recv(1, 64), 0);
	KUNIT_ASSERT_EQ(test, post_recv(2, 64), 0);
	KUNIT_EXPECT_EQ(test, arm(), 0);

	complete_request(2, rq_id(0), 0);
	KUNIT_EXPECT_EQ(test, arm(), 1);
	KUNIT_EXPECT_EQ(test, efa_req_notify_cq(rig.cq, IB_CQ_NEXT_COMP), 0);
	expect_wc(test, 1, IB_WC_SUCCESS, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, arm(), 0);

	efa_qp_fail(to_efa_qp(rig.qp));
	KUNIT_EXPECT_EQ(test, arm(), 1);
}

static void one_arming_gives_one_call(struct kunit *test)
{
	arm();
	write_eqe(0, FAKE_CQN);
	write_eqe(1, FAKE_CQN);
	efa_eq_poll(&fake->dev.eqs[0], true);
	KUNIT_EXPECT_EQ(test, rig.events, 1);

	fake_forget();
	arm();
	EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, 0xc0000000 });
}

static void stray_events_are_ignored(struct kunit *test)
{
	u8 *entries = fake->dev.eqs[0].ring.entries;

	arm();
	fake_forget();
	write_eqe(0, 0xffff);
	/* The right CQ, but type 128. */
	write_eqe(1, FAKE_CQN);
	entries[16 + 1] = 0x01;
	efa_eq_poll(&fake->dev.eqs[0], true);

	KUNIT_EXPECT_EQ(test, rig.events, 0);
	EXPECT_WRITES(test, { 0, 0x68, 0x80000201 });
}

static void deliver_event(u32 index)
{
	write_eqe(index, FAKE_CQN);
	efa_eq_poll(&fake->dev.eqs[0], false);
}

static void replace_cq(struct kunit *test)
{
	drop(test, rig.qp);
	drop(test, rig.cq);
	rig.cq = make_cq(test, 64);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.cq);
	fake_forget();
}

/* Give an armed CQ its only QP, and expect that to ring @doorbell. */
static void add_qp_and_expect_arming(struct kunit *test, u32 doorbell)
{
	rig.qp = make_qp(test, EFA_QPT_SRD, (struct ib_qp_cap) { .max_send_wr = 1 });
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, rig.qp);
	EXPECT_WRITES(test, { 0, 0x2c, fake->asq_head }, { 4, FAKE_CQ_DOORBELL, doorbell });
}

static void handler_waits_for_the_first_qp(struct kunit *test)
{
	replace_cq(test);
	arm();
	deliver_event(0);
	KUNIT_EXPECT_EQ(test, rig.events, 0);

	/* That event was for the last CQ to have this number, so the count is 0. */
	add_qp_and_expect_arming(test, 0x80000000);
	deliver_event(1);
	KUNIT_EXPECT_EQ(test, rig.events, 1);
}

static void handler_ends_with_the_last_qp(struct kunit *test)
{
	arm();
	drop(test, rig.qp);
	fake_forget();
	deliver_event(0);
	KUNIT_EXPECT_EQ(test, rig.events, 0);

	/* The device has used up the arming, but the consumer still waits. */
	add_qp_and_expect_arming(test, 0xa0000000);
	deliver_event(1);
	KUNIT_EXPECT_EQ(test, rig.events, 1);
}

static void unread_event_of_an_old_cq_is_not_counted(struct kunit *test)
{
	replace_cq(test);
	arm();
	write_eqe(0, FAKE_CQN);
	add_qp_and_expect_arming(test, 0x80000000);

	efa_eq_poll(&fake->dev.eqs[0], false);
	arm();
	EXPECT_WRITES(test, { 4, FAKE_CQ_DOORBELL, 0x80000000 });
	KUNIT_EXPECT_EQ(test, rig.events, 0);
}

static void eq_takes_fewer_cqs_than_its_depth(struct kunit *test)
{
	struct ib_cq *cq;

	fake->responses[9][8]++;
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, make_cq(test, 1));
	fake->responses[9][8]++;
	cq = make_cq(test, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
	fake->responses[9][8]++;
	KUNIT_EXPECT_EQ(test, PTR_ERR(make_cq(test, 1)), -ENOMEM);

	drop(test, cq);
	KUNIT_EXPECT_NOT_ERR_OR_NULL(test, make_cq(test, 1));
}

static struct kunit_case event_cases[] = {
	KUNIT_CASE(aenq_doorbell_counts_across_laps),
	KUNIT_CASE(only_a_fatal_event_stops_the_device),
	KUNIT_CASE(watchdog_sees_the_fatal_bit),
	KUNIT_CASE(silence_is_a_fault_only_with_a_hint),
	KUNIT_CASE(watchdog_stands_in_for_a_few_interrupts),
	KUNIT_CASE(watchdog_leaves_an_event_to_its_interrupt),
	KUNIT_CASE(a_poll_does_not_pass_for_an_interrupt),
	KUNIT_CASE(watchdog_waits_before_it_stands_in),
	KUNIT_CASE(an_overflow_of_the_eq_loses_no_event),
	KUNIT_CASE(arming_counts_events_across_laps),
	KUNIT_CASE(arming_sums_the_sub_cqs),
	KUNIT_CASE(polling_alone_reports_every_half_cq),
	KUNIT_CASE(arming_reports_missed_entries),
	KUNIT_CASE(one_arming_gives_one_call),
	KUNIT_CASE(stray_events_are_ignored),
	KUNIT_CASE(handler_waits_for_the_first_qp),
	KUNIT_CASE(handler_ends_with_the_last_qp),
	KUNIT_CASE(unread_event_of_an_old_cq_is_not_counted),
	KUNIT_CASE(eq_takes_fewer_cqs_than_its_depth),
	{}
};

static struct kunit_suite event_suite = {
	.name = "efa_event",
	.init = rig_init,
	.test_cases = event_cases,
};

kunit_test_suite(event_suite);
