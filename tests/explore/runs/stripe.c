// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of one connection on several adapters, whose speed is limited. */

#include "runs.h"

/* 100 MB/s. */
#define NS_PER_KIB	10240
#define DEPTH		4
#define TRANSFERS	48

static enum ib_wr_opcode opcode;
static u32 read_depth;

static void lend(struct end *end)
{
	window_lend(end, SZ_1M);
}

/* A server answers a READ when that has completed, and a WRITE straight after its post. */
static struct {
	struct window *window;
	struct request *request;
} in_use[DEPTH];
static u32 started, finished;

static bool may_return(void)
{
	return finished != started &&
	       (opcode == IB_WR_RDMA_WRITE || in_use[finished % DEPTH].request->completed);
}

static void serve(struct end *end)
{
	struct window *window;
	u32 place = finished;

	list_for_each_entry(window, &end->borrowed, borrower_node) {
		if (place++ == started) {
			in_use[started % DEPTH].window = window;
			in_use[started++ % DEPTH].request =
				post_access(end, opcode, window, 0, SZ_1M);
		}
	}
	while (may_return())
		post_return(end, in_use[finished++ % DEPTH].window, true);
}

static void transfer(struct end *end, u32 count)
{
	for (u32 last = finished + count; finished < last; task_sleep(50 * USEC)) {
		expect(end_is_up(end));
		if (list_count_nodes(&end->peer->lent) < DEPTH && !end->peer->errand)
			end_ask(end->peer, lend);
		if (!end->errand)
			end_ask(end, serve);
	}
}

/* Return: its rate, as a percentage of one adapter's at full speed. */
static u64 measure(struct end *end)
{
	u64 began, rate;

	transfer(end, TRANSFERS);
	began = now;
	transfer(end, TRANSFERS);
	rate = 100ULL * TRANSFERS * SZ_1K * NS_PER_KIB / (now - began);
	printf("  %llu%% of one adapter's rate\n", rate);
	return rate;
}

static struct host *limited_host(int adapters, bool relayed)
{
	struct host *host = boot((struct host_spec) { .adapters = adapters,
						      .force_relayed = relayed });

	for (int i = 0; i < adapters; i++)
		host->adapters[i]->ns_per_kib = NS_PER_KIB;
	return host;
}

static struct end *connect_limited(int ours, int theirs, bool relayed)
{
	struct habits habits = quiet;

	habits.max_length = SZ_1M;
	habits.read_depth = read_depth;
	request_limit = SEC;
	return connect_ends(limited_host(ours, relayed), limited_host(theirs, relayed), habits);
}

static void striped(enum ib_wr_opcode what)
{
	struct end *end = connect_limited(4, 4, false);

	opcode = what;
	expect(measure(end) >= 350);
	end->remote->adapters[0]->ns_per_kib *= 10;
	expect(measure(end) >= 270);
	end->remote->adapters[0]->ns_per_kib /= 10;
	transfer(end, TRANSFERS);
	expect(measure(end) >= 350);
}

static void striped_writes(void)
{
	striped(IB_WR_RDMA_WRITE);
}

static void striped_reads(void)
{
	/* The worst case, as only one request at a time can keep the adapters busy. */
	read_depth = 1;
	striped(IB_WR_RDMA_READ);
}

static bool fell_silent;

static void note_silence(const char *line)
{
	fell_silent |= !!strstr(line, "does not answer");
}

/* It comes back so slow that a full share would take it half a second. */
static void slow_return(void)
{
	struct end *end = connect_limited(4, 4, false);

	opcode = IB_WR_RDMA_READ;
	transfer(end, TRANSFERS);
	take_out(end->remote->adapters[0], true, 0, SEC);
	transfer(end, TRANSFERS);
	expect(end->remote->busy);
	end->remote->adapters[0]->ns_per_kib *= 200;
	transfer(end, 3 * TRANSFERS);
	log_tap = note_silence;
	transfer(end, 8 * TRANSFERS);
	expect(!end->remote->busy && !fell_silent);
}

/* Its full shares are already granted, and each now takes over a third of a second. */
static void sudden_slowness(void)
{
	struct end *end;

	/* A packet behind two of them would rightly make the adapter suspect. */
	read_depth = 1;
	end = connect_limited(4, 4, false);
	opcode = IB_WR_RDMA_READ;
	request_limit = 3 * SEC;
	transfer(end, 2 * TRANSFERS);
	end->remote->adapters[0]->ns_per_kib *= 140;
	log_tap = note_silence;
	transfer(end, 2 * TRANSFERS);
	expect(!fell_silent);
}

static void striped_relayed(void)
{
	struct end *end = connect_limited(4, 4, true);

	opcode = IB_WR_RDMA_WRITE;
	expect(measure(end) >= 350);
	opcode = IB_WR_RDMA_READ;
	expect(measure(end) >= 350);
}

/* One fast adapter at one end, and four slow ones at the other. */
static void unequal_hosts(void)
{
	opcode = IB_WR_RDMA_WRITE;
	for (int fast = 0; fast < 2; fast++) {
		struct end *end = connect_limited(fast ? 1 : 4, fast ? 4 : 1, false);

		(fast ? end->host : end->remote)->adapters[0]->ns_per_kib /= 4;
		started = finished;
		expect(measure(end) >= 350);
	}
}

const struct scenario stripe_scenarios[] = {
	{ "striped-writes", striped_writes },
	{ "striped-reads", striped_reads },
	{ "slow-return", slow_return },
	{ "sudden-slowness", sudden_slowness },
	{ "striped-relayed", striped_relayed },
	{ "unequal-hosts", unequal_hosts },
	{}
};
