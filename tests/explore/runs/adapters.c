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

const struct scenario adapter_scenarios[] = {
	{ "unknown-first-sender", unknown_first_sender },
	{ "unknown-later-sender", unknown_later_sender },
	{ "unknown-peer", unknown_peer },
	{ "mr-shortage", mr_shortage },
	{}
};
