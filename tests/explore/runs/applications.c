// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of applications: doorbells, pulls, windows, and connecting by GID. */

#include "runs.h"

#define STREAM		2000

static const struct host_spec application = { .application = true };
static struct request *request;
static struct handle stolen;
static struct window *window;
static u64 bytes_asked;

static struct end *connect_pair(struct host_spec spec, struct habits habits)
{
	return connect_ends(boot(spec), boot(spec), habits);
}

static u64 bytes_read(const struct host *host)
{
	u64 bytes = 0;

	for (int i = 0; i < host->spec.adapters; i++)
		bytes += host->adapters[i]->bytes_read;
	return bytes;
}

static void send_one(struct end *end)
{
	request = post_message(end, IB_WR_SEND, 64);
}

static void write_a_word(struct end *end)
{
	while (end->outstanding < end->habits.depth) {
		post_access(end, IB_WR_RDMA_WRITE, window, 0, 64);
		post_chain(end);
	}
}

static void busy_connection(void)
{
	struct end *end = connect_pair(application, quiet);
	u64 before;

	window = borrow(end, SZ_4K);
	before = doorbells;
	busy_doorbells = 0;
	while (end->completions < STREAM) {
		end_ask(end, write_a_word);
		task_sleep(5 * USEC);
	}
	printf("  %llu doorbells for %llu requests\n", doorbells - before, end->completions);
	expect(!busy_doorbells && doorbells - before < STREAM / 4);
}

static void write_all(struct end *end)
{
	request = post_access(end, IB_WR_RDMA_WRITE, window, 0, window->handle.length);
}

static void read_all(struct end *end)
{
	request = post_access(end, IB_WR_RDMA_READ, window, 0, window->handle.length);
}

static void run_to_completion(struct end *end, void (*errand)(struct end *end))
{
	on_end(end, errand);
	await(request->completed, 2 * request_limit);
	expect(!request->flushed_at);
}

static struct end *connect_with_window(struct host_spec spec, enum lending lending)
{
	struct habits habits = quiet;
	struct end *end;

	habits.max_length = MAX_WINDOW;
	habits.lending = lending;
	end = connect_pair(spec, habits);
	task_sleep(100 * MSEC);
	window = borrow(end, MAX_WINDOW);
	return end;
}

/* The checker sees to it that no peer's adapter writes, and that the last word lands last. */
static void pulls(void)
{
	for (enum lending lending = LENDS_WINDOW_2; lending <= LENDS_MR; lending++) {
		struct end *end = connect_with_window(application, lending);

		run_to_completion(end, write_all);
		run_to_completion(end, read_all);
		expect(bytes_read(end->remote) > MAX_WINDOW / 2);
		expect(bytes_read(end->host) > MAX_WINDOW / 2);
	}
}

static void striped_pulls(void)
{
	struct host_spec spec = { .application = true, .adapters = 4 };
	struct end *end = connect_with_window(spec, LENDS_MR);

	for (int i = 0; i < 4; i++) {
		run_to_completion(end, write_all);
		run_to_completion(end, read_all);
	}
	for (int i = 0; i < spec.adapters; i++)
		expect(end->host->adapters[i]->bytes_read && end->remote->adapters[i]->bytes_read);
}

static void refused_pulls(void)
{
	for (int i = 0; i < 2; i++) {
		struct end *end = connect_with_window(application, LENDS_MR);

		end->host->adapters[0]->refuses_until = NEVER;
		end->remote->adapters[0]->refuses_until = NEVER;
		for (int j = 0; j < 40; j++)
			run_to_completion(end, i ? read_all : write_all);
	}
}

/* A FETCH comes again while the next loan's is answered, and no timer is to make up for that. */
static void repeated_fetch(void)
{
	/* So that an answer takes many turns. */
	struct host_spec spec = { .application = true, .queue_depth = 32 };

	for (int i = 0; i < 100; i++) {
		struct end *end = connect_with_window(spec, LENDS_MR);
		struct path *way = path(end->host, end->remote);

		end->host->adapters[0]->refuses_until = NEVER;
		path(end->remote, end->host)->repeats_until = NEVER;
		way->late_until = NEVER;
		way->lateness = MSEC;
		way->late_odds = 1;
		on_end(end, write_all);
		await(request->completed, 200 * MSEC);
		expect(!request->flushed_at);
	}
}

static void pulls_through_a_loss(void)
{
	struct host_spec spec = { .application = true, .adapters = 2 };

	for (int i = 0; i < 8; i++) {
		struct end *end = connect_with_window(spec, LENDS_WINDOW_2);

		end_ask(end, i % 2 ? read_all : write_all);
		task_sleep(spread(10 * USEC, 400 * USEC));
		die((i % 4 < 2 ? end->host : end->remote)->adapters[0]);
		await(request->completed && !end->errand, 2 * SEC);
		expect(!request->flushed_at);
	}
	task_sleep(2 * LOSS_TIME);
}

static void register_again(struct end *end)
{
	struct ib_mr *mr = window->region->mr;

	expect(!mr->device->ops.rereg_user_mr(mr, 0, 0, 0, 0, 0, end->pd, NULL));
}

/* At each step of the answer to a READ, and no timer is to make up for that. */
static void recalled_answer(void)
{
	for (u64 delay = 0; delay < 100 * USEC; delay += 5 * USEC) {
		struct end *end = connect_with_window(application, LENDS_MR);

		end_ask(end, read_all);
		task_sleep(delay);
		on_end(end->peer, register_again);
		await(request->completed && !end->errand, 200 * MSEC);
		expect(!request->flushed_at);
	}
}

static void read_and_overwrite(struct end *end)
{
	u32 length = any_of(SZ_64K, SZ_512K);

	bytes_asked += length;
	post_access(end, IB_WR_RDMA_READ, window, 0, length);
	for (u32 offset = 0; offset < length; offset += length / 8)
		request = post_access(end, IB_WR_RDMA_WRITE, window, offset, 64);
}

/* A second pull could outlast the READ, and bring what has been written since. */
static void repeated_offer(void)
{
	for (int adapters = 1; adapters <= 4; adapters *= 4) {
		struct host_spec spec = { .application = true, .adapters = adapters };
		struct end *end = connect_with_window(spec, LENDS_MR);
		struct path *way = path(end->remote, end->host);
		u64 before = bytes_read(end->host);

		bytes_asked = 0;
		way->repeats_until = NEVER;
		way->late_until = NEVER;
		way->lateness = MSEC;
		way->late_odds = 2;
		for (int i = 0; i < 300; i++)
			run_to_completion(end, read_and_overwrite);
		expect(bytes_read(end->host) - before == bytes_asked);
	}
}

static void send_long(struct end *end)
{
	request = post_message(end, IB_WR_SEND, MAX_MESSAGE);
}

static u32 valid_mrs(struct adapter *adapter)
{
	unsigned long index;
	struct srd_mr *mr;
	u32 count = 0;

	xa_for_each(&adapter->mrs, index, mr)
		count += mr->valid;
	return count;
}

/* The message has to wait for a receive, and its memory is not open to the peer meanwhile. */
static void unclaimed_loan(void)
{
	struct end *end = connect_pair((struct host_spec) { .application = true,
							    .direct_threshold = SZ_4K }, quiet);
	u32 idle = valid_mrs(end->host->adapters[0]);

	end->excused = true;
	end->peer->starved_until = now + 10 * SEC;
	for (int i = 0; i < RECEIVES; i++)
		run_to_completion(end, send_one);

	/* It may be in pieces that are too short. */
	for (int i = 0; i < 4; i++)
		on_end(end, send_long);
	expect(valid_mrs(end->host->adapters[0]) > idle);
	task_sleep(4 * SEC);
	expect(valid_mrs(end->host->adapters[0]) == idle && !request->completed);
	await(request->completed, 10 * SEC);
	expect(!request->flushed_at);
}

static void send_two_long(struct end *end)
{
	send_long(end);
	send_long(end);
}

/* The delivery of the first says nothing of the second, which has to wait for a receive. */
static void two_loans(void)
{
	for (int i = 0; i < 8; i++) {
		struct end *end = connect_pair((struct host_spec) { .application = true,
								    .direct_threshold = SZ_4K },
					       quiet);

		end->excused = true;
		end->peer->starved_until = now + SEC;
		for (int j = 1; j < RECEIVES; j++)
			run_to_completion(end, send_one);
		on_end(end, send_two_long);
		await(request->completed, 5 * SEC);
	}
}

static void trespass(struct end *end)
{
	request = post_trespass(end, IB_WR_RDMA_WRITE, stolen);
}

/* The other queue pair is of the same PD, and has the same peer. */
static void bound_window(void)
{
	struct end *end = connect_pair(application, quiet);
	struct end *other = connect_ends(end->host, end->remote, quiet);

	stolen = borrow(end, SZ_4K)->handle;
	other->excused = true;
	on_end(other, trespass);
	await(request->flushed_at, SEC);
	expect_to_work(end);
}

static struct end *meet_late(bool low_is_late, u64 delay)
{
	struct host *low = boot(application), *high = boot(application);
	struct habits habits = quiet;
	struct end *end;

	habits.by_number = true;
	end = consumer_connect(low_is_late ? high : low, low_is_late ? low : high, habits);
	end->peer->habits.delay = delay;
	end->excused = true;
	await(end->established, SEC);
	on_end(end, send_one);
	return end;
}

static void late_peer(void)
{
	for (int i = 0; i < 2; i++) {
		meet_late(i, 5 * SEC);
		await(request->completed, 8 * SEC);
		expect(!request->flushed_at);
	}
}

/* For longer than a connect by rdma_cm would try. */
static void crowded_peer(void)
{
	struct host *low = boot(application), *high = boot(application);
	struct habits habits = quiet;
	struct end *end;

	shut_out(low, high, 7500 * MSEC);
	habits.by_number = true;
	end = consumer_connect(low, high, habits);
	end->excused = true;
	await(end->established, SEC);
	on_end(end, send_one);
	task_sleep(7 * SEC);
	expect(!request->completed);
	await(request->completed, 4 * SEC);
	expect(!request->flushed_at);
}

static void absent_peer(void)
{
	for (int i = 0; i < 2; i++) {
		meet_late(i, 30 * SEC);
		await(request->flushed_at, 18 * SEC);
		expect(request->flushed_at > request->posted_at + 14 * SEC);
		expect(request->status == IB_WC_RETRY_EXC_ERR);
	}
}

/* As on an adapter, it sees nothing of that until a send has used up its retries. */
static void departed_peer(void)
{
	struct end *end = meet_late(false, MSEC);

	await(request->completed, SEC);
	on_end(end->peer, end_disconnect);
	task_sleep(5 * SEC);
	expect(end->peer->gone && end_is_up(end));
	on_end(end, send_one);
	await(end->gone, 2 * SEC);
	expect(request->status == IB_WC_RETRY_EXC_ERR);
	expect(request->flushed_at > request->posted_at + 400 * MSEC);
}

static void look(struct end *end)
{
}

/* No timer is to stand in for the doorbell. */
static void late_receive(void)
{
	for (int i = 0; i < 4; i++) {
		struct end *end = connect_pair(application, quiet);

		end->excused = true;
		end->peer->starved_until = NEVER;
		for (int j = 0; j < RECEIVES; j++)
			run_to_completion(end, send_one);
		on_end(end, send_one);
		task_sleep(between(100 * MSEC, 200 * MSEC));
		expect(!request->completed);

		end->peer->starved_until = 0;
		on_end(end->peer, look);
		await(request->completed, 2 * MSEC);
	}
}

static void write_and_send(struct end *end)
{
	request = post_access(end, IB_WR_RDMA_WRITE, window, 0, 64);
	signal_last(end);
	post_message(end, IB_WR_SEND, 64);
}

/* Its peer may post the next receive only when it has been told of the WRITE. */
static void write_before_waiting_send(void)
{
	struct end *end = connect_with_window(application, LENDS_MR);

	end->excused = true;
	end->peer->starved_until = now + SEC;
	while (end->peer->nr_receives)
		run_to_completion(end, send_one);
	on_end(end, write_and_send);
	await(request->completed, 50 * MSEC);
	expect(end->outstanding);
	await(!end->outstanding, 5 * SEC);
}

static void late_shared_receive(void)
{
	struct host *target = boot((struct host_spec) { .application = true, .srq = true });
	struct end *end = connect_ends(boot(application), target, quiet);
	struct consumer *consumer = target->consumer;

	end->excused = true;
	for (int i = 0; i < 4; i++) {
		consumer->shared_wanted = 0;
		while (consumer->nr_shared)
			run_to_completion(end, send_one);
		on_end(end, send_one);
		task_sleep(between(100 * MSEC, 200 * MSEC));
		expect(!request->completed);

		consumer->shared_wanted = 1;
		on_end(end->peer, look);
		await(request->completed, 2 * MSEC);
	}
	consumer->shared_wanted = RECEIVES;
}

static struct end *meet_itself(int adapters)
{
	struct host *host = boot((struct host_spec) { .application = true, .adapters = adapters });
	struct habits habits = quiet;
	struct end *end;

	habits.by_number = true;
	habits.max_length = MAX_WINDOW;
	end = consumer_connect(host, host, habits);
	await(end->established, SEC);
	task_sleep(100 * MSEC);
	window = borrow(end, MAX_WINDOW);
	return end;
}

static void loopback(void)
{
	struct end *end = meet_itself(2);

	run_to_completion(end, write_all);
	run_to_completion(end, read_all);
	expect(end->host->adapters[0]->bytes_read && end->host->adapters[1]->bytes_read);
	for (int i = 0; i < 4; i++) {
		end_ask(end, i % 2 ? read_all : write_all);
		task_sleep(spread(10 * USEC, 400 * USEC));
		die(end->host->adapters[i / 2]);
		await(request->completed && !end->errand, 2 * SEC);
		expect(!request->flushed_at);
		task_sleep(2 * LOSS_TIME);
	}

	stolen = window->handle;
	stolen.key ^= 1;
	end->excused = true;
	on_end(end, trespass);
	await(end->gone, SEC);
	expect(request->status == IB_WC_REM_ACCESS_ERR);
}

const struct scenario application_scenarios[] = {
	{ "busy-connection", busy_connection },
	{ "pulls", pulls },
	{ "striped-pulls", striped_pulls },
	{ "refused-pulls", refused_pulls },
	{ "repeated-fetch", repeated_fetch },
	{ "pulls-through-a-loss", pulls_through_a_loss },
	{ "recalled-answer", recalled_answer },
	{ "repeated-offer", repeated_offer },
	{ "unclaimed-loan", unclaimed_loan },
	{ "two-loans", two_loans },
	{ "bound-window", bound_window },
	{ "late-peer", late_peer },
	{ "crowded-peer", crowded_peer },
	{ "absent-peer", absent_peer },
	{ "departed-peer", departed_peer },
	{ "late-receive", late_receive },
	{ "late-shared-receive", late_shared_receive },
	{ "write-before-waiting-send", write_before_waiting_send },
	{ "loopback", loopback },
	{}
};
