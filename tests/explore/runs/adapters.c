// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of what real adapters do, which must have no lasting effect. */

#include "runs.h"

static bool shortage_named, adapter_blamed;

static void expect_direct_path(struct end *end)
{
	struct adapter *adapter = end->host->adapters[0];
	u64 read = adapter->bytes_read, written = adapter->bytes_written;

	expect_to_work(end);
	expect(adapter->bytes_read > read && adapter->bytes_written > written);
}

/* The first packet comes from an unknown sender, and later ones from a known one. */
static void unknown_first_sender(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end;

	target->adapters[0]->ah_lag = 100 * MSEC;
	end = connect_ends(client, target, quiet);
	task_sleep(SEC);
	expect_direct_path(end);
}

static void unknown_later_sender(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end = connect_ends(client, target, quiet);

	expect_direct_path(end);
	target->adapters[0]->vague_until = NEVER;
	for (int round = 0; round < 32; round++)
		expect_direct_path(end);
}

static void unknown_peer(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});

	target->adapters[0]->ah_lag = 100 * MSEC;
	target->adapters[0]->lag_refuses_rdma = true;
	expect_direct_path(connect_ends(client, target, quiet));
}

static void read_log(const char *line)
{
	shortage_named |= !!strstr(line, "short");
	adapter_blamed |= !!strstr(line, "relayed only");
}

/* An application holds every MR while the link is added. */
static void mr_shortage(void)
{
	struct host *target = boot((struct host_spec) {});
	struct host *client = host_create((struct host_spec) {});

	client->adapters[0]->short_until[RESOURCE_MR] = now + 3 * SEC;
	log_tap = read_log;
	host_boot(client);
	task_sleep(15 * SEC);
	expect_direct_path(connect_ends(client, target, quiet));
	expect(shortage_named && !adapter_blamed);
}

static int queue_pairs(struct adapter *adapter)
{
	unsigned long qpn;
	struct srd_qp *qp;
	int count = 0;

	xa_for_each(&adapter->qps, qpn, qp)
		count += qpn != UNREADY_QPN;
	return count;
}

static struct end *connect_on(struct host *client, struct host *target, u32 vector)
{
	struct habits habits = quiet;

	habits.vector = vector;
	return connect_ends(client, target, habits);
}

static void lanes_come_and_go(void)
{
	struct host *target = boot((struct host_spec) {});
	struct host *client = boot((struct host_spec) { .cpus = 4 });
	struct adapter *adapter = client->adapters[0];
	int idle = adapter->ibdev.dev.mappings;

	for (int round = 0; round < 2; round++) {
		struct end *end;

		expect(queue_pairs(adapter) == 1 && adapter->ibdev.dev.mappings == idle);
		end = connect_on(client, target, 2);
		task_sleep(100 * SEC);
		expect_direct_path(end);
		expect(queue_pairs(adapter) == 2);

		end_ask(end, end_disconnect);
		task_sleep(100 * SEC);
	}
}

static void lane_shortage(void)
{
	struct host *target = boot((struct host_spec) {});
	struct host *client = boot((struct host_spec) { .cpus = 4 });
	struct adapter *adapter = client->adapters[0];
	int idle = adapter->ibdev.dev.mappings;
	struct end *end;

	adapter->short_until[RESOURCE_QP] = NEVER;
	end = connect_on(client, target, 2);
	expect(adapter->ibdev.dev.mappings == idle);
	expect_direct_path(end);

	adapter->short_until[RESOURCE_QP] = 0;
	expect_direct_path(connect_on(client, target, 2));
	expect(queue_pairs(adapter) == 2);
}

/* Return: a bit for each adapter that has a rail. */
static u32 adapters_in_use(struct host *host)
{
	u32 used = 0;

	for (int i = 0; i < host->spec.adapters; i++)
		used |= !!host->adapters[i]->ibdev.objects << i;
	return used;
}

static u32 link_state(struct host *host)
{
	struct ib_port_attr port;

	ib_query_port(host->link, 1, &port);
	return port.state;
}

/* Their driver is loaded again under a link, and finds the first node's adapters first. */
static void many_adapters(void)
{
	struct host *host = boot((struct host_spec) { .adapters = 8, .nodes = 2 });

	expect(adapters_in_use(host) == 0x33);
	task_move(host);
	adapter_unplug(host->adapters[4]);
	await(adapters_in_use(host) == 0x63, 5 * SEC);

	for (int i = 0; i < 8; i++)
		if (i != 4)
			adapter_unplug(host->adapters[i]);
	expect(link_state(host) == IB_PORT_DOWN);

	for (int i = 0; i < 8; i++) {
		adapter_plug(host->adapters[i]);
		task_sleep(500 * MSEC);
	}
	task_sleep(10 * SEC);
	expect(adapters_in_use(host) == 0x33 && link_state(host) == IB_PORT_ACTIVE);
	task_move(NULL);
}

static unsigned int replacements;

static void count_replacement(const char *line)
{
	replacements += !!strstr(line, "is being replaced");
}

/* The adapter's first answer takes longer than an MR may stay busy, and is that it is. */
static void busy_after_a_stall(void)
{
	struct host *lender = boot((struct host_spec) {});
	struct end *end = connect_ends(boot((struct host_spec) {}), lender, quiet);
	struct adapter *adapter = lender->adapters[0];

	borrow(end, SZ_64K);
	log_tap = count_replacement;
	adapter->hung_until = now + 12 * SEC;
	adapter->mrs_busy_until = adapter->hung_until + 100 * MSEC;
	trouble_host(lender, adapter->mrs_busy_until, HARMS_SRD);
	end_ask(end->peer, end_disconnect);
	await(end->peer->gone, 13 * SEC);
	expect(now >= adapter->mrs_busy_until && !replacements);
}

/* One lane is replaced for it, once. */
static void long_busy(void)
{
	struct host *lender = boot((struct host_spec) { .cpus = 1 });
	struct end *end = connect_ends(boot((struct host_spec) {}), lender, quiet);
	struct adapter *adapter = lender->adapters[0];

	borrow(end, SZ_64K);
	log_tap = count_replacement;
	adapter->mrs_busy_until = now + 6 * SEC;
	trouble_host(lender, adapter->mrs_busy_until, HARMS_SRD);
	end_ask(end->peer, end_disconnect);
	await(end->peer->gone, 7 * SEC);
	expect(replacements == 1);
}

const struct scenario adapter_scenarios[] = {
	{ "unknown-first-sender", unknown_first_sender },
	{ "unknown-later-sender", unknown_later_sender },
	{ "unknown-peer", unknown_peer },
	{ "mr-shortage", mr_shortage },
	{ "busy-after-a-stall", busy_after_a_stall },
	{ "long-busy", long_busy },
	{ "lanes-come-and-go", lanes_come_and_go },
	{ "lane-shortage", lane_shortage },
	{ "many-adapters", many_adapters },
	{}
};
