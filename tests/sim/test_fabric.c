// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reordering, delay, partitions, held writes and restarts. */
#include "rig.h"

#define MESSAGES	60
#define TRIES		200
#define TIMEOUT_US	2000000

/* Each send has a doorbell of its own, 100 us after the last. */
static void record_order(u32 seed, const char *reorder, u8 *order)
{
	start_seeded("default", "default", seed);
	control("set reorder %s", reorder);
	for (int i = 0; i < MESSAGES; i++) {
		post_recv(&b, i, 64);
		post_send(&a, i, 8, FIELDS({ 2, 1, 0x90 }, { 8, 4, i }));
		run_for(100);
	}
	for (int i = 0; i < MESSAGES; i++) {
		assert_eq(next_status(&b), 0);
		order[i] = b.cqe[12];
	}
}

TEST(the_seed_decides_the_order)
{
	u8 first[MESSAGES], again[MESSAGES], other[MESSAGES];

	record_order(7, "on", first);
	g_assert_cmpuint(counter(&a, C_REORDERED), >, 0);
	g_assert_cmpuint(counter(&a, C_REORDERED_COMPLETIONS), >, 0);
	record_order(7, "on", again);
	record_order(8, "on", other);
	g_assert_cmpmem(first, MESSAGES, again, MESSAGES);
	g_assert_true(memcmp(first, other, MESSAGES));

	record_order(7, "off", first);
	for (int i = 0; i < MESSAGES; i++)
		assert_eq(first[i], i);
	assert_eq(counter(&a, C_REORDERED) + counter(&a, C_REORDERED_COMPLETIONS), 0);
}

static u64 wait_for_entry(struct host *host)
{
	u64 begun = fabric->clock.now;

	while (!poll_cq(host))
		clock_advance(&fabric->clock, clock_next_due(&fabric->clock));
	return fabric->clock.now - begun;
}

TEST(a_lone_request_waits_little)
{
	u64 total = 0;

	start("default");
	for (int i = 0; i < TRIES; i++) {
		post_rdma(&a, READ, 8, NULL);
		total += wait_for_entry(&a);
	}
	g_assert_cmpuint(total / TRIES, <, 120);
}

TEST(a_write_may_land_after_its_completion_but_before_the_next_send)
{
	u32 unseen = 0;

	start("default");
	fill(&a, a.buffer, 8, 0);
	for (int i = 0; i < TRIES; i++) {
		u8 *target = mem(&b, b.buffer + 100);

		*target = 0;
		post_recv(&b, 0, 8);
		post_rdma(&a, WRITE, 8, FIELDS({ 40, 8, b.buffer + 100 }));
		wait_for_entry(&a);
		unseen += !*target;
		post_send(&a, 0, 8, NULL);
		wait_for_entry(&b);
		assert_eq(*target, 1);
		next_status(&a);
	}
	g_assert_cmpuint(unseen, >, 0);
}

TEST(a_long_write_can_be_cut_short)
{
	u32 partial = 0;

	start("default");
	fill(&a, a.buffer, 20000, 0);
	for (int i = 0; i < TRIES; i++) {
		u8 *target = mem(&b, b.buffer);

		memset(target, 0, 20000);
		post_rdma(&a, WRITE, 20000, NULL);
		admin_ok(&b, 8, FIELDS({ 4, 4, b.lkey }));
		if (next_status(&a))
			partial += target[19999] && !target[0];
		else
			g_assert_cmpmem(target, 20000, mem(&a, a.buffer), 20000);
		assert_eq(reg_mr(&b, b.buffer, BUFFER_BYTES, 7, NULL), 0);
	}
	g_assert_cmpuint(partial, >, 0);
}

TEST(delay_applies_each_way)
{
	start("default");
	control("set reorder off");
	control("delay 3000");
	post_recv(&b, 0, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(wait_for_entry(&b), 3000);
	assert_eq(wait_for_entry(&a), 3000);
}

static u8 status_after_timeout(struct host *host)
{
	run_for(TIMEOUT_US - 20000);
	g_assert_false(poll_cq(host));
	run_for(20000);
	return next_status(host);
}

TEST(a_partition_tells_never_answered_from_stopped_answering)
{
	start("default");
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 0);
	control("partition");
	post_rdma(&a, READ, 8, NULL);
	assert_eq(status_after_timeout(&a), 13);
	post_rdma(&b, READ, 8, NULL);
	assert_eq(status_after_timeout(&b), 15);

	start("old");
	control("partition");
	control("set timeout_ms 5");
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&a), 13);
}

TEST(a_one_way_cut_delivers_once_without_an_answer)
{
	start("default");
	control("partition b0 a0");
	post_recv(&b, 0, 64);
	post_recv(&b, 1, 64);
	post_send(&a, 0, 8, NULL);
	assert_eq(next_status(&b), 0);
	control("heal b0 a0");
	assert_eq(next_status(&a), 0);
	g_assert_false(poll_cq(&b));

	/* Endless RNR retries end too, once the refusals stop coming. */
	post_send(&b, 0, 8, NULL);
	settle();
	control("partition a0 b0");
	run_for(TIMEOUT_US + 200000);
	assert_eq(next_status(&b), 13);
}

TEST(stalled_requests_resume_or_are_flushed)
{
	start("default");
	control("partition");
	post_rdma(&a, READ, 8, NULL);
	post_rdma(&b, READ, 8, NULL);
	settle();
	destroy_ah(&b);
	assert_eq(next_status(&b), 1);
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 0);
	control("heal");
	assert_eq(next_status(&a), 0);
}

TEST(absent_peers_never_answer)
{
	start("default");
	control("set refuse_unknown_gid off");
	assert_eq(create_ah(&a, a.pd, (u8[16]) { 0xfe, 0x80, [15] = 9 }), 0);
	post_send(&a, 0, 8, FIELDS({ 12, 2, get(a.out, 8, 2) }));
	assert_eq(status_after_timeout(&a), 15);
	post_send(&a, 0, 8, NULL);
	settle();
	adapter_detach(b.adapter);
	assert_eq(status_after_timeout(&a), 13);
}

TEST(a_held_write_outlives_its_qp_but_not_its_target)
{
	for (int deregister = 0; deregister < 2; deregister++) {
		start("default");
		fill(&a, a.buffer, 8, 0);
		control("hold a0");
		post_rdma(&a, WRITE, 8, NULL);
		post_rdma(&a, READ, 8, FIELDS({ 0, 2, 5 }, { 56, 8, a.buffer + 8 }));
		assert_eq(next_status(&a), 0);
		assert_eq(get(a.cqe, 0, 2), 5);
		admin_ok(&a, 4, FIELDS({ 4, 4, a.qp.handle }));
		address_space_unmap(&a.adapter->memory, a.buffer, BUFFER_BYTES);
		if (deregister)
			admin_ok(&b, 8, FIELDS({ 4, 4, b.lkey }));
		assert_eq(*mem(&b, b.buffer), 0);
		control("release");
		settle();
		assert_eq(*mem(&b, b.buffer), !deregister);
	}
}

TEST(bytes_are_in_flight_until_their_request_ends)
{
	start("default");
	control("hold a0");
	post_rdma(&a, WRITE, 24, NULL);
	settle();
	assert_reply("adapters", "/adapters/a0/bytes_in_flight", "24");
	assert_reply("adapters", "/adapters/b0/bytes_in_flight", "0");
	control("release");
	assert_eq(next_status(&a), 0);
	assert_reply("adapters", "/adapters/a0/bytes_in_flight", "0");
}

TEST(a_flushed_send_may_still_arrive)
{
	u32 arrived = 0;

	start("default");
	control("delay 2000");
	for (int i = 0; i < 20; i++) {
		post_recv(&b, i, 64);
		post_send(&a, i, 8, NULL);
	}
	destroy_ah(&a);
	for (int i = 0; i < 20; i++) {
		assert_eq(next_status(&a), 1);
		arrived += poll_cq(&b);
	}
	g_assert_true(arrived > 0 && arrived < 20);
}

static void assert_one_connection_reset(void)
{
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 8);
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 0);
}

TEST(a_restart_or_a_new_ah_at_the_peer_resets_the_connection)
{
	start("default");
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 0);
	destroy_ah(&b);
	assert_eq(create_ah(&b, b.pd, a.adapter->gid), 0);
	assert_one_connection_reset();
	reset(&b);
	set_up_host(&b);
	assert_one_connection_reset();
}

/* The sanitizers judge this one: objects vanish under traffic of every kind. */
TEST(teardown_under_random_traffic)
{
	static const char *const commands[] = { "hold", "release", "partition a0 b0", "heal" };

	for (u32 seed = 0; seed < 30; seed++) {
		start_seeded("new", "default", seed);
		for (int step = 0; step < 150; step++) {
			struct host *host = random_below(&fabric->clock, 2) ? &a : &b;
			u32 choice = random_below(&fabric->clock, 12);

			if (choice < 3) {
				post_rdma(host, WRITE, 20000,
					  FIELDS({ 2, 1, 0x82 | choice % 2 << 4 }));
			} else if (choice < 5) {
				post_rdma(host, READ, 20000, NULL);
			} else if (choice < 7) {
				post_send(host, 0, 100, NULL);
			} else if (choice < 9) {
				post_recv(host, 0, 200);
			} else if (choice == 9) {
				replace_qp(host, seed % 8, NULL);
			} else if (choice == 10) {
				destroy_ah(host);
				assert_eq(create_ah(host, host->pd, host->peer->adapter->gid), 0);
			} else {
				control("%s", commands[random_below(&fabric->clock, 4)]);
			}
			run_for(random_below(&fabric->clock, 30));
		}
		g_assert_cmpuint(counter(&a, C_COMPLETIONS), >, 0);
		adapter_detach(seed % 2 ? a.adapter : b.adapter);
		run_for(2 * TIMEOUT_US);
		g_assert_true(g_queue_is_empty(&fabric->stalled));
	}
}
