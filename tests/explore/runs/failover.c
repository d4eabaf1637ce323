// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of faults that a connection outlives. The checker holds it to its data meanwhile. */

#include "cm/handshake.h"
#include "runs.h"

#define PAUSE_LIMIT	SEC
#define OUTAGE_LIMIT	(15 * SEC)

static const struct habits hard = { .pause = 2 * MSEC, .depth = 32, .max_length = SZ_256K * 2 };
static struct host *target, *client;
static struct end *end;
static unsigned int lines;

static void count_line(const char *line)
{
	lines++;
}

static void start(int adapters)
{
	struct host_spec spec = { .adapters = adapters, .direct_threshold = SZ_8K };

	target = boot(spec);
	client = boot(spec);
	end = connect_ends(client, target, hard);
	task_sleep(between(100 * MSEC, 200 * MSEC));
	log_tap = count_line;
}

/* After @time, no request has waited for longer than @pause. */
static void finish(u64 time, u64 pause)
{
	u64 completions;

	task_sleep(time);
	completions = end->completions;
	task_sleep(100 * MSEC);
	expect(end_is_up(end) && end_is_up(end->peer) && end->completions > completions);
	printf("  the longest pause was %llu ms\n",
	       max(end->longest_pause, end->peer->longest_pause) / MSEC);
	expect(end->longest_pause <= pause && end->peer->longest_pause <= pause);
}

static void in_mid_transfer(void)
{
	end_ask(end, traffic_burst);
	end_ask(end->peer, traffic_burst);
	task_sleep(spread(10 * USEC, 200 * USEC));
}

static u64 moved(struct adapter *adapter)
{
	return adapter->bytes_read + adapter->bytes_written;
}

static void expect_all_in_use(struct host *host)
{
	for (int i = 0; i < host->spec.adapters; i++) {
		u64 before = moved(host->adapters[i]);

		await(moved(host->adapters[i]) > before, 5 * SEC);
	}
}

/* Each adapter of either host in turn, and then each pair of them. */
static void strike_each(void (*fault)(struct adapter *adapter))
{
	start(2);
	for (int i = -1; i < 2; i++) {
		for (int j = i < 0 ? 0 : -1; j < 2; j++) {
			in_mid_transfer();
			if (i >= 0)
				fault(client->adapters[i]);
			if (j >= 0)
				fault(target->adapters[j]);
			task_sleep(1500 * MSEC);
			traffic_paused = true;
			task_sleep(10 * SEC);
			traffic_paused = false;
			expect_all_in_use(client);
			expect_all_in_use(target);
		}
	}
	finish(0, PAUSE_LIMIT);
}

static void failed_adapter(void)
{
	strike_each(die);
}

static void cut_off_adapter(void)
{
	strike_each(lose_cable);
}

static void send_one(struct end *end)
{
	post_message(end, IB_WR_SEND, SZ_4K);
}

/* Two connections start on different adapters, and neither has lent memory. */
static void hung_adapter(void)
{
	struct end *ends[2];

	target = boot((struct host_spec) { .adapters = 2 });
	client = boot((struct host_spec) { .adapters = 2 });
	for (int i = 0; i < 2; i++)
		ends[i] = connect_ends(client, target, quiet);
	task_sleep(SEC);

	take_out(client->adapters[0], true, 8 * SEC, SEC);
	for (int round = 0; round < 100; round++) {
		end_ask(ends[round % 2], send_one);
		end_ask(ends[round % 2]->peer, send_one);
		task_sleep(100 * MSEC);
	}
	for (int i = 0; i < 2; i++)
		expect(end_is_up(ends[i]) && ends[i]->longest_pause < PAUSE_LIMIT &&
		       ends[i]->peer->longest_pause < PAUSE_LIMIT);
}

/* Its driver takes long to give up on it, and meanwhile the other adapter's lane fails too. */
static void fault_beside_a_hung_adapter(void)
{
	target = boot((struct host_spec) { .adapters = 2 });
	client = boot((struct host_spec) { .adapters = 2 });
	end = connect_ends(client, target, quiet);
	task_sleep(SEC);

	take_out((one_in(2) ? client : target)->adapters[0], true, 30 * SEC, SEC);
	for (int round = 0; round < 250; round++) {
		end_ask(end, send_one);
		if (round == 30)
			srd_qp_fail(any_lane(client->adapters[1]));
		task_sleep(100 * MSEC);
	}
	expect(end_is_up(end) && end->completions == 250 && end->longest_pause < PAUSE_LIMIT);
	await(!client->busy && !target->busy, 30 * SEC);
}

/* The idle ones' questions to the adapter that is cut off take all of their host's slots. */
static void many_on_one_lane(void)
{
	target = boot((struct host_spec) { .adapters = 2 });
	client = boot((struct host_spec) {});
	for (int i = 0; i < 150; i++)
		connect_ends(client, target, quiet);

	for (int i = 0; i < 2; i++) {
		end = connect_ends(client, target, quiet);
		task_sleep(20 * SEC);
		for (int adapter = 0; adapter < 2; adapter++) {
			cut_off(target->adapters[adapter], 12 * SEC);
			end_ask(end, send_one);
			task_sleep(30 * SEC);
		}
		expect(end->completions == 2 && end->longest_pause < PAUSE_LIMIT);
	}
}

/* The same, but what they keep waiting is the probe of an adapter that has come back. */
static void probe_behind(bool probes)
{
	struct end *ends[40];

	target = boot((struct host_spec) { .adapters = 2 });
	client = boot((struct host_spec) { .queue_depth = 32 });
	take_out(target->adapters[1], true, 0, 20 * SEC);
	task_sleep(SEC);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		ends[i] = connect_ends(client, target, quiet);
	task_sleep(19 * SEC - now);

	cut_off(target->adapters[0], 12 * SEC);
	if (probes)
		srd_qp_fail(any_lane(client->adapters[0]));
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		end_ask(ends[i], send_one);
	await(!target->busy, 2 * SEC);
	task_sleep(2 * PAUSE_LIMIT);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		expect(ends[i]->completions == 1);
	task_sleep(12 * SEC);
}

static void probe_behind_sends(void)
{
	probe_behind(false);
}

static void probe_behind_probes(void)
{
	probe_behind(true);
}

static void write_all(struct end *end)
{
	post_access(end, IB_WR_RDMA_WRITE, first_borrowed(end), 0, SZ_32K);
}

/* A WRITE stays in the fabric after its path is dropped, and arrives after a later one. */
static void late_direct_write(void)
{
	target = boot((struct host_spec) {});
	client = boot((struct host_spec) { .adapters = 2 });
	end = connect_ends(client, target, quiet);
	borrow(end, SZ_32K);
	task_sleep(SEC);

	srd_linger_percent = 100;
	cut_off(client->adapters[0], 3 * SEC);
	for (int i = 0; i < 2; i++) {
		on_end(end, write_all);
		await(!end->outstanding, PAUSE_LIMIT);
	}
	expect(end->longest_pause > 100 * MSEC);
	task_sleep(5 * SEC);
	expect_to_work(end);
}

static void read_and_send(struct end *end)
{
	post_access(end, IB_WR_RDMA_READ, first_borrowed(end), 0, SZ_256K);
	for (int i = 0; i <= RECEIVES; i++)
		post_message(end, IB_WR_SEND, 64);
}

/* A direct READ is lost, and a SEND behind it gets its receive only when that has completed. */
static void read_before_a_stalled_send(void)
{
	struct request *read;

	target = boot((struct host_spec) {});
	client = boot((struct host_spec) { .adapters = 2 });
	end = connect_ends(client, target, quiet);
	borrow(end, SZ_256K);
	task_sleep(SEC);

	end->excused = true;
	end->peer->excused = true;
	end->peer->starved_until = now + 2 * PAUSE_LIMIT;
	cut_off(client->adapters[0], 3 * SEC);
	on_end(end, read_and_send);
	read = list_first_entry(&end->requests, struct request, node);
	await(read->completed, PAUSE_LIMIT);
	expect(end->longest_pause > 100 * MSEC && end->outstanding);
	task_sleep(5 * SEC);
	expect_to_work(end);
}

static unsigned int messages;

static void count_message(void *bytes, size_t len)
{
	messages++;
}

/* Packets that lack a path come again, long after another has taken its number. */
static void old_roster(void)
{
	start(2);
	path(client, target)->repeats_until = now + SEC;
	take_out(client->adapters[1], true, 0, 500 * MSEC);
	task_sleep(SEC);
	traffic_paused = true;
	task_sleep(5 * SEC);
	tcp_tap = count_message;
	task_sleep(40 * SEC);
	expect(!messages && end_is_up(end));
}

static unsigned int joins;

static void count_join(void *bytes, size_t len)
{
	joins += ((struct efa_rc_msg_hdr *)bytes)->type == EFA_RC_MSG_JOIN;
}

/* More of them than there are slots wait for the only adapter, and none loses its path. */
static void short_cut_under_many(void)
{
	struct end *ends[40];

	target = boot((struct host_spec) {});
	client = boot((struct host_spec) { .queue_depth = 32 });
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		ends[i] = connect_ends(client, target, quiet);
	task_sleep(SEC);

	tcp_tap = count_join;
	cut(client, target, SEC, 0);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		end_ask(ends[i], send_one);
	task_sleep(SEC + PAUSE_LIMIT);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		expect(ends[i]->completions == 1);
	expect(!joins);
}

/* A probe that waits for those of its own peer costs no other peer its address handle. */
static void short_cut_of_several(void)
{
	struct end *ends[4];

	target = boot((struct host_spec) { .adapters = 4 });
	client = boot((struct host_spec) { .adapters = 4, .queue_depth = 256 });
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		ends[i] = connect_ends(client, target, quiet);
	task_sleep(SEC);

	for (int i = 0; i < client->spec.adapters; i++)
		client->adapters[i]->cancellations = 0;
	cut(client, target, 2 * SEC, 0);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		end_ask(ends[i], send_one);
	task_sleep(3 * SEC / 2);
	for (int i = 0; i < client->spec.adapters; i++)
		expect(!client->adapters[i]->cancellations);
	task_sleep(SEC / 2 + PAUSE_LIMIT);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		expect(ends[i]->completions == 1);
}

/* Four paths take three JOINs each way, and none is dropped as spare. */
static void fewest_paths(void)
{
	target = boot((struct host_spec) { .adapters = 4 });
	client = boot((struct host_spec) { .adapters = 3 });
	tcp_tap = count_join;
	for (int i = 1; i <= 8; i++) {
		connect_ends(client, target, quiet);
		task_sleep(10 * SEC);
		expect(joins == 6 * i);
	}
}

static void only_adapter(void)
{
	start(1);
	for (int ends = 1; ends <= 3; ends++) {
		in_mid_transfer();
		if (ends & 1)
			die(client->adapters[0]);
		if (ends & 2)
			die(target->adapters[0]);
		task_sleep(LOSS_TIME + SEC);
	}
	expect_all_in_use(client);
	finish(0, LOSS_TIME + PAUSE_LIMIT);
}

/* Swap waits for the failover. A handshake at any step wants memory, and so does a close. */
static void out_of_memory(void)
{
	struct host *stranger = boot((struct host_spec) {});

	target = boot((struct host_spec) {});
	client = boot((struct host_spec) { .cpus = 1 });
	end = connect_ends(client, target, quiet);
	for (u64 head_start = 0; head_start < MSEC; head_start += 50 * USEC) {
		struct end *leaver = connect_ends(stranger, client, quiet);
		u64 completions = end->completions;

		trouble_host(client, now + 3 * SEC, HARMS_SRD);
		consumer_connect(stranger, client, quiet);
		task_sleep(head_start);
		client->out_of_memory_until = now + 3 * SEC;
		end_ask(leaver, end_disconnect);
		task_sleep(10 * MSEC);
		srd_qp_fail(any_lane(client->adapters[0]));
		end_ask(end, send_one);
		await(end->completions > completions, 2 * PAUSE_LIMIT);
		task_sleep(10 * SEC);
	}
}

static void ethernet_down(void)
{
	struct end *idle;

	start(2);
	idle = connect_ends(client, target, quiet);
	task_sleep(100 * MSEC);
	traffic_paused = true;
	cut(client, target, 0, 100 * SEC);
	task_sleep(20 * SEC);

	/* Not even a failover needs it. */
	traffic_paused = false;
	in_mid_transfer();
	die(target->adapters[0]);
	finish(2 * SEC, PAUSE_LIMIT);
	traffic_paused = true;
	task_sleep(200 * SEC);
	expect(end_is_up(idle) && end_is_up(idle->peer) && end_is_up(end));
}

/* The cut moves through a connect, a transfer and a disconnect. */
static void short_cuts(void)
{
	target = boot((struct host_spec) { .timeout = 2 * SEC });
	client = boot((struct host_spec) { .timeout = any_of(2 * SEC, 60 * SEC) });
	for (u64 delay = 0; delay < 3 * MSEC; delay += 50 * USEC) {
		struct end *old = end;

		end = consumer_connect(client, target, hard);
		if (old)
			end_ask(old, traffic_burst);
		task_sleep(delay);
		cut(client, target, 3 * SEC, 0);
		if (old)
			end_ask(old, end_disconnect);
		await(!old || old->gone, PAUSE_LIMIT);
		await(end->established && end->completions, 3 * SEC + PAUSE_LIMIT);
		expect(end_is_up(end));
		traffic_paused = true;
		task_sleep(6 * SEC);
		traffic_paused = false;
	}
}

static void flapping_adapter(void)
{
	size_t allocations = 0;

	start(2);
	for (int i = 0; i < 16; i++)
		connect_ends(client, target, quiet);

	for (int round = 0; round < 30; round++) {
		in_mid_transfer();
		take_out(target->adapters[0], true, 0, 500 * MSEC);
		/* A second fault, during the failover. */
		task_sleep(spread(10 * USEC, 10 * MSEC));
		if (round % 2)
			srd_qp_fail(any_lane(any_adapter(client)));
		task_sleep(100 * MSEC);
		traffic_paused = true;
		task_sleep(900 * MSEC);
		traffic_paused = false;
		if (round == 4)
			allocations = list_count_nodes(&target->allocations);
	}

	expect(list_count_nodes(&target->allocations) < allocations + 100);
	/* A few for each fault, which has touched 17 connections. */
	expect(lines < 30 * 6);
	finish(SEC, PAUSE_LIMIT);
}

static void long_outage(void)
{
	u64 began;

	start(2);
	in_mid_transfer();
	began = now;
	cut(client, target, 20 * SEC, 0);
	await(end->gone && end->peer->gone, OUTAGE_LIMIT + 2 * SEC);
	expect(now >= began + OUTAGE_LIMIT);

	task_sleep(6 * SEC);
	expect_to_work(connect_ends(client, target, quiet));
}

/* Whether it is idle or not, and wherever it is among the connections that share keep-alives. */
static void dead_peer(void)
{
	struct end *idle[3];

	start(2);
	for (int i = 0; i < 3; i++)
		idle[i] = connect_ends(client, target, quiet);
	traffic_paused = true;
	task_sleep(between(SEC, 10 * SEC));
	traffic_paused = false;
	power_off(target, 60 * SEC);
	await(end->gone && idle[0]->gone && idle[1]->gone && idle[2]->gone, 15 * SEC);
	await(!target->busy, 200 * SEC);
}

const struct scenario failover_scenarios[] = {
	{ "failed-adapter", failed_adapter },
	{ "cut-off-adapter", cut_off_adapter },
	{ "hung-adapter", hung_adapter },
	{ "beside-a-hung-adapter", fault_beside_a_hung_adapter },
	{ "many-on-one-lane", many_on_one_lane },
	{ "probe-behind-sends", probe_behind_sends },
	{ "probe-behind-probes", probe_behind_probes },
	{ "late-direct-write", late_direct_write },
	{ "read-before-send", read_before_a_stalled_send },
	{ "old-roster", old_roster },
	{ "short-cut-under-many", short_cut_under_many },
	{ "short-cut-of-several", short_cut_of_several },
	{ "fewest-paths", fewest_paths },
	{ "only-adapter", only_adapter },
	{ "out-of-memory", out_of_memory },
	{ "ethernet-down", ethernet_down },
	{ "short-cuts", short_cuts },
	{ "flapping-adapter", flapping_adapter },
	{ "long-outage", long_outage },
	{ "dead-peer", dead_peer },
	{}
};
