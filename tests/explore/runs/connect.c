// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of faults that a connect outlives, at whatever moment they come. */

#include "runs.h"

/* They go past the end of an undisturbed handshake. */
#define STEP_TIME	(200 * USEC)
#define STEPS		20

static struct host *target, *client;
static unsigned int complaints;
static u64 hang_time;

static void count_complaint(const char *line)
{
	complaints += strstr(line, "connection to") || strstr(line, "connection from");
}

static void start(int adapters)
{
	target = boot((struct host_spec) { .adapters = adapters, .cpus = 2 });
	client = boot((struct host_spec) { .adapters = adapters, .cpus = 2 });
	log_tap = count_complaint;
}

static void expect_to_connect(struct end *end, u64 limit)
{
	await(end->established && end->peer->established && end->completions, limit);
	expect(end_is_up(end) && end_is_up(end->peer) && !complaints);
	end_ask(end, end_disconnect);
	await(end->gone && end->peer->gone, 5 * SEC);
}

/* @fault comes just before a connect, and then ever later in one, which may need a new lane. */
static void sweep(void (*fault)(void), u64 limit)
{
	for (int step = 0; step <= STEPS; step++) {
		struct habits habits = busy;
		struct end *end;

		habits.vector = below(2);
		habits.max_length = SZ_4K;
		end = consumer_connect(client, target, habits);
		if (step)
			task_sleep((step - 1) * STEP_TIME + below(STEP_TIME));
		fault();
		expect_to_connect(end, limit);
		await(!client->busy && !target->busy, 40 * SEC);
		task_sleep(any_of(5 * SEC, 5 * SEC, 70 * SEC));
	}
}

/* At one end, or at both. */
static void strike(void (*fault)(struct adapter *adapter))
{
	int ends = between(1, 3);

	if (ends & 1)
		fault(any_adapter(client));
	if (ends & 2)
		fault(any_adapter(target));
}

static void hang(struct adapter *adapter)
{
	take_out(adapter, true, hang_time, SEC);
}

static void lose_lane(struct adapter *adapter)
{
	srd_qp_fail(any_lane(adapter));
}

static void any_quick_fault(void)
{
	void (*const faults[])(struct adapter *adapter) = { die, lose_cable, lose_lane };

	strike(faults[below(ARRAY_SIZE(faults))]);
}

static void any_hang(void)
{
	strike(hang);
}

static void sweep_all(int adapters, u64 quick_limit, u64 hangs_for, u64 hang_limit)
{
	start(adapters);
	for (int round = 0; round < 2; round++)
		sweep(any_quick_fault, quick_limit);
	hang_time = hangs_for;
	sweep(any_hang, hang_limit);
}

static void one_of_two(void)
{
	sweep_all(2, 3500 * MSEC, 30 * SEC, 10 * SEC);
}

static void the_only_one(void)
{
	sweep_all(1, 5 * SEC, 8 * SEC, 11 * SEC);
}

/* Of sixteen pairs, each in turn is the one that works. */
static void one_pair_left(void)
{
	start(4);
	for (int pair = 0; pair < 16; pair++) {
		for (int i = 1; i < 4; i++) {
			cut_off(client->adapters[(pair + i) % 4], 20 * SEC);
			cut_off(target->adapters[(pair / 4 + i) % 4], 20 * SEC);
		}
		expect_to_connect(consumer_connect(client, target, busy), 10 * SEC);
		task_sleep(60 * SEC);
	}
}

/* An application has taken all of one adapter's address handles. */
static void no_address_handle(void)
{
	struct end *end;

	start(2);
	target->adapters[0]->short_until[RESOURCE_AH] = NEVER;
	trouble_host(target, now, HARMS_SRD);
	end = consumer_connect(client, target, quiet);
	await(end->gone, SEC);
	expect_to_work(connect_ends(client, target, quiet));
}

/* Each end says so once. */
static void no_pair_left(void)
{
	struct end *end;

	start(2);
	cut(client, target, 20 * SEC, 0);
	end = consumer_connect(client, target, busy);
	await(end->gone, 8 * SEC);
	task_sleep(SEC);
	expect(!end->established && complaints == 2);
}

static void adapter_stays_away(void)
{
	start(1);
	for (int i = 0; i < 2; i++) {
		u64 began = now;
		struct end *end;

		take_out((i ? client : target)->adapters[0], true, 0, 30 * SEC);
		task_sleep(SEC);
		end = consumer_connect(client, target, busy);
		await(end->gone, 15 * SEC);
		expect(!end->established && now >= began + 15 * SEC);

		end = consumer_connect(client, target, busy);
		await(end->gone, 100 * MSEC);
		task_sleep(20 * SEC);
	}
}

static void give_up(void *end)
{
	end_disconnect(end);
}

/* Each attempt waits for the adapter, and the next is due when it ends. */
static void given_up_during_a_hang(void)
{
	struct habits habits = quiet;
	struct end *end;

	start(1);
	hang_time = 14 * SEC;
	hang(client->adapters[0]);
	habits.vector = 1;
	end = consumer_connect(client, target, habits);
	task_sleep(100 * MSEC);
	end->excused = true;
	task_spawn(client, "impatient user", give_up, end);
	await(end->gone, 3 * SEC);
	await(!client->busy, 20 * SEC);
}

static void behind_a_burst(void)
{
	struct end *end;

	start(1);
	shut_out(client, target, SEC);
	end = consumer_connect(client, target, quiet);
	task_sleep(800 * MSEC);
	expect(!end->established);
	await(end->established && end->peer->established, 500 * MSEC);
	expect_to_work(end);
}

static void shut_out_for_good(void)
{
	struct end *end;

	start(1);
	shut_out(client, target, 20 * SEC);
	end = consumer_connect(client, target, quiet);
	await(end->gone, 7 * SEC);
	expect(!end->established);
	task_sleep(20 * SEC);
}

const struct scenario connect_scenarios[] = {
	{ "connect-one-of-two", one_of_two },
	{ "connect-only-adapter", the_only_one },
	{ "connect-one-pair-left", one_pair_left },
	{ "connect-no-handle", no_address_handle },
	{ "connect-no-pair-left", no_pair_left },
	{ "connect-adapter-away", adapter_stays_away },
	{ "connect-given-up", given_up_during_a_hang },
	{ "connect-behind-a-burst", behind_a_burst },
	{ "connect-shut-out", shut_out_for_good },
	{}
};
