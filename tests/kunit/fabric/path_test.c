// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a lane does for its paths, and how it shares itself among them. */

#include "bench.h"

#define DATA	1

static void a_path_sends_only_once_it_is_connected(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = open_owner(bench, 1);
	const struct ib_srd_wr *wr;

	send_packets(owner, 3);
	KUNIT_EXPECT_EQ(test, bench->nr_requests, 0);

	connect_owner(bench, owner, 1);
	KUNIT_ASSERT_EQ(test, bench->nr_requests, 3);
	KUNIT_EXPECT_EQ(test, bench->doorbells, 1);
	wr = container_of(bench->requests[0], struct ib_srd_wr, wr);
	KUNIT_EXPECT_EQ(test, wr->remote_qpn, BENCH_QPN);
	KUNIT_EXPECT_EQ(test, wr->remote_qkey, BENCH_QKEY);
}

static void an_arrival_reaches_only_the_path_that_it_names(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *first = new_owner(bench, 1), *second = new_owner(bench, 2);
	u16 handle = second->path.handle;

	arrive(bench, DATA, handle, EFA_RC_HDR_SIZE);
	arrive_immediate(bench, handle);
	arrive(bench, DATA, handle + 1, EFA_RC_HDR_SIZE);
	arrive(bench, DATA, handle, EFA_RC_HDR_SIZE - 1);
	arrive(bench, DATA, handle, EFA_RC_MIN_PACKET + 1);
	arrive(bench, EFA_RC_PACKET_PROBE, handle, EFA_RC_HDR_SIZE);

	KUNIT_EXPECT_EQ(test, first->received + first->landed, 0);
	KUNIT_EXPECT_EQ(test, second->received, 1);
	KUNIT_EXPECT_EQ(test, second->landed, 1);
}

static void packets_of_one_poll_are_sorted_but_pass_no_immediate(struct kunit *test)
{
	struct owner *owner = new_owner(test->priv, 1);

	arrive_together(test->priv, owner->path.handle, "6430521");
	KUNIT_EXPECT_EQ(test, owner->order, 3460125);
}

static void a_late_write_finds_no_path_under_its_handle(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *closed = new_owner(bench, 1), *next;

	close_owner(closed, true);
	bench->lane->next_handle = closed->path.handle;
	next = new_owner(bench, 2);
	arrive_immediate(bench, closed->path.handle);
	KUNIT_EXPECT_EQ(test, closed->landed + next->landed, 0);
}

static void hosts_that_never_answer_leave_room_for_another(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *live;
	u8 host;

	for (host = 1; host <= 16; host++) {
		send_packets(new_owner(bench, host), BENCH_DEPTH);
		if (host == 1)
			KUNIT_EXPECT_LE(test, bench->nr_requests, BENCH_DEPTH / 2);
	}

	live = new_owner(bench, host);
	send_packets(live, 1);
	KUNIT_EXPECT_EQ(test, live->path.slots, 1);
}

static void a_path_that_waits_for_room_goes_on_by_itself(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	send_packets(owner, 2 * BENCH_DEPTH);
	KUNIT_EXPECT_GT(test, owner->to_send, 0);
	while (bench->nr_requests)
		complete_oldest(bench, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, owner->sent, 2 * BENCH_DEPTH);
}

static void a_packet_that_is_turned_away_goes_again_until_it_is_cancelled(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	send_packets(owner, 1);
	complete_oldest(bench, IB_WC_RNR_RETRY_EXC_ERR);
	KUNIT_ASSERT_TRUE(test, await_requests(bench, 1));
	KUNIT_EXPECT_EQ(test, owner->sent, 0);

	WRITE_ONCE(owner->path.cancelled, true);
	complete_oldest(bench, IB_WC_RNR_RETRY_EXC_ERR);
	KUNIT_EXPECT_EQ(test, owner->sent, 1);
	KUNIT_EXPECT_EQ(test, owner->status, IB_WC_RETRY_EXC_ERR);
}

static void a_dead_peer_loses_only_its_own_paths(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *dead = new_owner(bench, 1), *live = new_owner(bench, 2);

	efa_rc_peer_fail(dead->path.peer);
	KUNIT_EXPECT_EQ(test, dead->lost, 1);
	KUNIT_EXPECT_EQ(test, live->lost, 0);

	send_packets(dead, 1);
	send_packets(live, 1);
	KUNIT_EXPECT_EQ(test, dead->path.slots, 0);
	KUNIT_EXPECT_EQ(test, live->path.slots, 1);
}

static void a_silent_peer_is_suspect_only_if_it_answers_no_path(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *stuck = new_owner(bench, 1), *idle = new_owner(bench, 1);
	struct owner *other = new_owner(bench, 2);
	struct efa_rc_peer *peer = stuck->path.peer;

	/* It would take the same steps, at its own pace. */
	send_packets(stuck, 2);
	cancel_delayed_work_sync(&bench->lane->watchdog);
	efa_rc_peer_doubt(peer);
	KUNIT_EXPECT_EQ(test, idle->pinged, 1);
	KUNIT_EXPECT_EQ(test, stuck->silences, 1);
	KUNIT_EXPECT_EQ(test, idle->silences + other->silences, 0);

	complete_oldest(bench, IB_WC_SUCCESS);
	efa_rc_peer_doubt(peer);
	KUNIT_EXPECT_EQ(test, stuck->suspected + idle->suspected, 0);

	efa_rc_peer_doubt(peer);
	efa_rc_peer_doubt(peer);
	KUNIT_EXPECT_EQ(test, stuck->suspected, 1);
	KUNIT_EXPECT_EQ(test, idle->suspected, 1);
	KUNIT_EXPECT_EQ(test, other->pinged + other->suspected + stuck->pinged, 0);
}

static void a_lane_that_stops_reports_what_the_adapter_has(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	send_packets(owner, 2);
	cancel_delayed_work_sync(&bench->lane->watchdog);
	efa_rc_lane_stop(bench->lane);
	KUNIT_EXPECT_EQ(test, owner->lost, 1);
	KUNIT_EXPECT_EQ(test, owner->sent, 2);
	KUNIT_EXPECT_EQ(test, owner->status, IB_WC_WR_FLUSH_ERR);
}

static void a_closed_path_hears_no_more_and_its_host_keeps_paying(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct owner *owner = new_owner(bench, 1);

	send_packets(owner, 1);
	close_owner(owner, false);
	KUNIT_EXPECT_EQ(test, owner->sent, 1);
	KUNIT_EXPECT_EQ(test, new_owner(bench, 1)->path.account->slots, 1);

	complete_oldest(bench, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, owner->sent, 1);
	KUNIT_EXPECT_EQ(test, bench->lane->nr_free, BENCH_DEPTH);
}

static struct kunit_case path_cases[] = {
	KUNIT_CASE(a_path_sends_only_once_it_is_connected),
	KUNIT_CASE(an_arrival_reaches_only_the_path_that_it_names),
	KUNIT_CASE(packets_of_one_poll_are_sorted_but_pass_no_immediate),
	KUNIT_CASE(a_late_write_finds_no_path_under_its_handle),
	KUNIT_CASE(hosts_that_never_answer_leave_room_for_another),
	KUNIT_CASE(a_path_that_waits_for_room_goes_on_by_itself),
	KUNIT_CASE(a_packet_that_is_turned_away_goes_again_until_it_is_cancelled),
	KUNIT_CASE(a_dead_peer_loses_only_its_own_paths),
	KUNIT_CASE(a_silent_peer_is_suspect_only_if_it_answers_no_path),
	KUNIT_CASE(a_lane_that_stops_reports_what_the_adapter_has),
	KUNIT_CASE(a_closed_path_hears_no_more_and_its_host_keeps_paying),
	{}
};

static struct kunit_suite path_suite = {
	.name = "efa_rc_fabric_path",
	.init = bench_init,
	.exit = bench_exit,
	.test_cases = path_cases,
};

kunit_test_suite(path_suite);
