// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios in which other peers are dead or hostile, and one client must not notice. */

#include "runs.h"

/* The bounds that Documentation/explore.rst states. */
#define CROWD		63
#define CROWD_BOUND	(50 * MSEC)
#define THRONG		200
#define THRONG_BOUND	(5 * SEC)

/* Past every time limit of the driver's. */
#define ORDEAL		(16 * SEC)

static struct host *target, *client, *newcomer;
static struct end *healthy;
static struct end *others[MAX_HOSTS];
static u64 undisturbed;

static u64 worst_latency(void)
{
	return max(healthy->worst_latency, healthy->peer->worst_latency);
}

/* All share the target's one lane. */
static void gather(int count, bool hostile, u64 bound)
{
	struct host_spec small = { .queue_depth = 32, .pool_mrs = 4, .hostile = hostile };

	wiretap_start();
	target = boot((struct host_spec) {});
	client = boot((struct host_spec) {});
	newcomer = boot((struct host_spec) {});
	for (int i = 0; i < count; i++) {
		others[i] = connect_ends(boot(small), target, quiet);
		borrow(others[i], SZ_64K);
		borrow(others[i]->peer, SZ_64K);
	}

	request_limit = bound;
	connect_limit = bound;
	healthy = connect_ends(client, target, busy);
	task_sleep(SEC);
	undisturbed = worst_latency();
}

/* Each second another host connects, works and leaves. The checker holds all to the bound. */
static void endure(void (*each_second)(void))
{
	u64 completions = healthy->peer->completions;

	for (u64 end = now + ORDEAL; now < end; task_sleep(SEC)) {
		struct end *visit;

		if (each_second)
			each_second();
		task_sleep(20 * MSEC);
		visit = connect_ends(newcomer, target, quiet);
		expect_to_work(visit);
		on_end(visit, end_disconnect);
	}

	expect(end_is_up(healthy) && end_is_sound(healthy));
	expect(healthy->peer->completions > completions + 1000);
	printf("  the slowest request took %llu us, against %llu us before; the bound is %llu us\n",
	       worst_latency() / USEC, undisturbed / USEC, request_limit / USEC);
}

static void lose_clients(int count, u64 bound)
{
	gather(count, false, bound);
	for (int i = 0; i < count; i++) {
		cut(target, others[i]->host, 2 * ORDEAL, 2 * ORDEAL);
		end_ask(others[i]->peer, traffic_flood);
		task_sleep(MSEC);
	}
	endure(NULL);
}

static void dead_peers(void)
{
	lose_clients(CROWD, CROWD_BOUND);
}

static void dead_throng(void)
{
	lose_clients(THRONG, THRONG_BOUND);
}

/* Each keeps its TCP connection, takes no packet, and tries everything else besides. */
static void attack(void)
{
	for (int i = 0; i < CROWD; i++) {
		struct host *host = others[i]->host;

		for (int kind = 0; kind < FALSE_HELLOS; kind++)
			if (one_in(kind == HELLO_SILENT_GID ? 1 : 6))
				send_false_hello(host, target, kind, client->adapters[0]);
		forge_immediates(host);
		if (one_in(8))
			guess_addresses(host);
	}
}

static void hostile_peers(void)
{
	gather(CROWD, true, CROWD_BOUND);
	for (int i = 0; i < CROWD; i++) {
		any_lane(others[i]->host->adapters[0])->unready_until = NEVER;
		end_ask(others[i]->peer, traffic_flood);
	}
	endure(attack);
}

static void call(enum false_hello kind, int times)
{
	while (times--)
		expect(send_false_hello(others[0]->host, target, kind, client->adapters[0]));
}

static void name_silent_gids(void)
{
	call(HELLO_SILENT_GID, 300);
}

static void silent_gids(void)
{
	gather(1, true, CROWD_BOUND);
	endure(name_silent_gids);
}

static void start_handshakes(void)
{
	call(HELLO_CUT_SHORT, 600);
}

static void unfinished_handshakes(void)
{
	gather(1, true, CROWD_BOUND);
	endure(start_handshakes);
}

static void name_unready_qp(void)
{
	call(HELLO_UNREADY_QP, 1);
	call(HELLO_UNREADY_LATER, 1);
}

/* It is a queue pair of the healthy client's adapter. */
static void unready_qp(void)
{
	gather(1, true, CROWD_BOUND);
	endure(name_unready_qp);
}

/* A peer has two lanes, and only the connection on the one that is stuck may suffer. */
static void unready_lane(void)
{
	struct habits second = busy;
	struct end *stuck;

	target = boot((struct host_spec) {});
	client = boot((struct host_spec) { .cpus = 2 });
	healthy = connect_ends(client, target, busy);
	second.vector = 1;
	stuck = connect_ends(client, target, second);
	stuck->excused = true;

	request_limit = CROWD_BOUND;
	((struct srd_qp *)xa_load(&client->adapters[0]->qps, FIRST_QPN + 1))->unready_until = NEVER;
	await(stuck->gone, 2 * ORDEAL);
	task_sleep(5 * SEC);
	expect(end_is_up(healthy) && end_is_sound(healthy));
}

const struct scenario crowd_scenarios[] = {
	{ "dead-peers", dead_peers },
	{ "dead-throng", dead_throng },
	{ "hostile-peers", hostile_peers },
	{ "silent-gids", silent_gids },
	{ "unfinished-handshakes", unfinished_handshakes },
	{ "unready-qp", unready_qp },
	{ "unready-lane", unready_lane },
	{}
};
