// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A run of random traffic and random faults, among hosts of a random shape. */

#include "runs.h"

#define FAULTS_PER_RUN		300
/* On each host that mishaps may strike, so that its connections have time to come back. */
#define MISHAP_INTERVAL		(4 * SEC)

#define BYSTANDERS		4
#define RACK_LOSS_TIME		(50 * MSEC)

enum shape { SHAPE_PAIR, SHAPE_TARGET, SHAPE_CROWD, SHAPE_MESH };

static const char *const shapes[] = { "a pair", "one target", "a crowd", "a mesh" };
static enum shape shape;
/* Those that mishaps may strike. */
static bool fragile[MAX_HOSTS];
static u64 pause;
static u32 threshold;
/* One host in so many has an application for its consumer, or none. */
static int application_odds;

static struct habits any_habits(void)
{
	return (struct habits) {
		.pause = pause,
		.depth = any_of(8, 32, 32, 128),
		.max_length = one_in(24) ? MAX_WINDOW : max(4 * threshold, SZ_32K),
		.lifetime = spread(4 * SEC, 200 * SEC),
		.patience = one_in(3) ? 0 : spread(100 * MSEC, 4 * SEC),
		.vector = below(4),
		.two_cqs = one_in(3),
		.polls = shape != SHAPE_CROWD && one_in(32),
		.lending = any_of(LENDS_WINDOW_2, LENDS_WINDOW_2, LENDS_WINDOW_1, LENDS_MR),
		.by_number = one_in(2),
	};
}

static void start_dialers(struct host *host)
{
	int count = shape == SHAPE_CROWD ? 1 : between(1, shape == SHAPE_PAIR ? 4 : 2);

	for (count += host->spec.hostile; count; count--) {
		struct host *to = hosts[shape == SHAPE_MESH ? below(nr_hosts) : 0];

		if (to != host || (host->spec.application && one_in(3)))
			consumer_keep_connected(host, to, any_habits);
	}
}

static struct host_spec any_spec(int index, bool hostile)
{
	bool small = shape == SHAPE_CROWD && index;
	bool one_lane = small || (shape == SHAPE_CROWD && one_in(2));

	return (struct host_spec) {
		.cpus = one_lane ? 1 : any_of(1, 1, 2, 4),
		.adapters = one_lane ? 1 : any_of(1, 1, 2, 2, 3),
		.direct_threshold = threshold,
		.pool_mrs = small ? 8 : any_of(4, 16, 64),
		.force_relayed = one_in(10),
		/* What a lane promises depends on its depth, so one that serves many has it all. */
		.queue_depth = shape == SHAPE_PAIR || (index && shape != SHAPE_MESH) ?
			       any_of(32, 64, small ? 32 : 4096) : 4096,
		.mtu = one_in(8) ? between(SZ_1K, 9216) : 0,
		.timeout = one_in(2) ? 60 * SEC : spread(50 * MSEC, 20 * SEC),
		.narrow = one_in(12),
		.srq = one_in(3),
		.application = application_odds && !hostile && one_in(application_odds),
		.hostile = hostile,
	};
}

static void make_hosts(void)
{
	int count, hostile_odds = any_of(0, 4, 4, 8);

	shape = any_of(SHAPE_PAIR, SHAPE_TARGET, SHAPE_TARGET, SHAPE_TARGET, SHAPE_TARGET,
		       SHAPE_MESH, SHAPE_MESH, SHAPE_CROWD);
	if (shape == SHAPE_CROWD)
		count = any_of(64, between(9, 64));
	else
		count = shape == SHAPE_PAIR ? 2 : between(3, 8);
	threshold = any_of(SZ_4K, SZ_4K, SZ_8K, SZ_32K);
	application_odds = any_of(0, 0, 1, 2);
	pause = spread(SEC, 4 * SEC);
	note("%s of %d hosts", shapes[shape], count);

	for (int i = 0; i < count; i++) {
		/* The first two are never hostile, so that someone is promised something. */
		bool hostile = i > 1 && hostile_odds && (i == 2 || one_in(hostile_odds));

		host_create(any_spec(i, hostile));
		fragile[i] = i > 1 ? !hostile && !one_in(4) :
			     shape == SHAPE_PAIR ? i || one_in(2) : one_in(4);
	}

	/* No one connects until all listen. */
	for (int i = 0; i < count; i++)
		host_boot(hosts[i]);
	for (int i = 0; i < count; i++)
		start_dialers(hosts[i]);
	on_consumer_start = start_dialers;
}

static void count_fault(const char *name)
{
	int i = 0;

	while (totals->faults[i].name && totals->faults[i].name != name)
		i++;
	totals->faults[i].name = name;
	totals->faults[i].count++;
}

static const struct fault *any_fault(const struct fault *list)
{
	const struct fault *chosen = NULL;
	unsigned int weight = 0;

	for (; list->name; list++) {
		weight += list->weight;
		if (below(weight) < list->weight)
			chosen = list;
	}
	return chosen;
}

/* Have both ends of some of its connections post. */
static void stir(struct host *host, void (*errand)(struct end *end))
{
	struct end *end = any_end(host);

	if (end && !end->errand)
		end_ask(end, errand);
	if (end && end->peer && !end->peer->errand)
		end_ask(end->peer, errand);
}

static void say_something(struct end *end)
{
	if (end->outstanding < end->habits.depth)
		post_message(end, IB_WR_SEND, 64);
}

/* A fault's harm to others shows only if they have a request while it lasts. */
static void prompt_bystanders(struct host *host)
{
	int left = BYSTANDERS;
	struct end *end;

	if (!host->consumer)
		return;

	list_for_each_entry(end, &host->consumer->ends, node) {
		if (left && end_is_up(end) && !end->errand && end_is_sound(end) && one_in(2)) {
			end_ask(end, say_something);
			left--;
		}
	}
}

/* One after another, each takes what the last has left. */
static void flood_in_turn(struct end *end)
{
	task_sleep(below(RACK_LOSS_TIME));
	traffic_flood(end);
}

/* Most hosts lose their path to the target at once, while it has much to send them. */
static bool lose_rack(struct host *target)
{
	u64 time = between(SEC, 20 * SEC);
	struct end *end;

	if (target->busy)
		return false;

	list_for_each_entry(end, &target->consumer->ends, node) {
		if (end_is_up(end) && (fragile[end->remote->index] || end_is_hostile(end))) {
			cut(target, end->remote, time, time);
			end_ask(end, flood_in_turn);
		}
	}
	task_sleep(RACK_LOSS_TIME);
	return true;
}

/* It comes just before a burst of requests, or in the middle of one. */
static bool strike(int earlier)
{
	static const struct fault rack_loss = { "lost racks", 1, lose_rack };
	struct host *host = hosts[below(nr_hosts)];
	bool first = one_in(2);
	const struct fault *fault;
	struct end *end;

	/* A crowd is never again as whole as at the start. */
	if (shape == SHAPE_CROWD && one_in(earlier ? 100 : 2)) {
		fault = &rack_loss;
		host = hosts[0];
	} else if (host->spec.hostile && !one_in(8)) {
		fault = any_fault(attacks);
	} else {
		fault = any_fault(fragile[host->index] && !one_in(3) ? mishaps : quirks);
	}

	if (!first) {
		stir(host, traffic_burst);
		task_sleep(spread(10 * USEC, 300 * USEC));
	}
	end = any_end(host);
	if (!fault->strike(host))
		return false;

	note("%s: %s", host->name, fault->name);
	count_fault(fault->name);
	if (first)
		stir(host, one_in(32) ? traffic_flood : traffic_burst);

	task_sleep(spread(5 * MSEC, 40 * MSEC));
	prompt_bystanders(end ? end->remote : host);
	prompt_bystanders(host);
	return true;
}

static bool any_busy(void)
{
	for (int i = 0; i < nr_hosts; i++)
		if (hosts[i]->busy)
			return true;
	return false;
}

/* Once all faults are over, every host can be reached again, as the checker sees to. */
static void recover(void)
{
	while (any_busy() || now < troubles_end())
		task_sleep(SEC);

	for (int i = 1; i < nr_hosts; i++) {
		if (!hosts[i]->spec.hostile) {
			struct end *end = connect_ends(hosts[i], hosts[0], quiet);

			expect(end_is_sound(end));
			expect_to_work(end);
		}
	}
}

void explore(void)
{
	make_hosts();
	wiretap_start();
	task_sleep(2 * SEC);
	for (int faults = 0; faults < FAULTS_PER_RUN; faults += strike(faults))
		task_sleep(below(2 * MISHAP_INTERVAL / nr_hosts));

	traffic_paused = true;
	recover();
}
