// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scenarios of data and isolation. The checker is the judge, and each shows that it had a case. */

#include "runs.h"

static enum ib_wr_opcode opcode;
static struct request *request;
static struct handle stolen;

static void post_opcode(struct end *end)
{
	if (opcode == IB_WR_SEND)
		request = post_message(end, opcode, SZ_4K);
	else
		request = post_access(end, opcode, first_borrowed(end), 0,
				      opcode == IB_WR_RDMA_WRITE ? SZ_4K : sizeof(u64));
}

/* The consumer gives up during a cut, and SRD heals before TCP can tell the peer. */
static void late(enum ib_wr_opcode what)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end = connect_ends(client, target, quiet);

	/* It keeps the address handle, and so the request, with the adapter. */
	connect_ends(client, target, quiet);
	borrow(end, SZ_4K);
	cut(client, target, 3 * SEC, 8 * SEC);
	opcode = what;
	on_end(end, post_opcode);
	task_sleep(500 * MSEC);
	on_end(end, end_disconnect);
	await(request->flushed_at, SEC);
	await(request->late, 3 * SEC);
	await(end->peer->gone, 30 * SEC);
}

static void late_message(void)
{
	late(IB_WR_SEND);
}

static void late_write(void)
{
	late(IB_WR_RDMA_WRITE);
}

static void late_atomic(void)
{
	late(IB_WR_ATOMIC_FETCH_AND_ADD);
}

static void trespass(struct end *end)
{
	request = post_trespass(end, opcode, stolen);
}

static void expect_refusal(struct host *intruder, struct host *target, enum ib_wr_opcode what)
{
	struct end *end = connect_ends(intruder, target, quiet);

	opcode = what;
	on_end(end, trespass);
	await(end->gone, 5 * SEC);
}

static void foreign_key(enum ib_wr_opcode what)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end = connect_ends(client, target, quiet);

	stolen = borrow(end, SZ_4K)->handle;
	expect_refusal(boot((struct host_spec) { .hostile = true }), target, what);
	expect_to_work(end);
}

static void foreign_write(void)
{
	foreign_key(IB_WR_RDMA_WRITE);
}

static void foreign_read(void)
{
	foreign_key(IB_WR_RDMA_READ);
}

static void foreign_atomic(void)
{
	foreign_key(IB_WR_ATOMIC_FETCH_AND_ADD);
}

static void foreign_invalidation(void)
{
	foreign_key(IB_WR_SEND_WITH_INV);
}

static void write_and_return(struct end *end)
{
	post_access(end, IB_WR_RDMA_WRITE, first_borrowed(end), 0, SZ_64K);
	post_return(end, first_borrowed(end), true);
}

/* A key is the host's, and works through any of its connections. */
static void sibling_key(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end = connect_ends(client, target, quiet);
	struct end *sibling = connect_ends(client, target, quiet);
	struct window *window = borrow(end, SZ_64K);

	list_move(&window->borrower_node, &sibling->borrowed);
	on_end(sibling, write_and_return);
	await(!window->buffer, SEC);
	expect_to_work(sibling);
}

static void read_into_sink(struct end *end)
{
	request = post_sink_read(end, first_borrowed(end), 0, first_borrowed(end)->handle.length);
}

/* Not even the host that is being read may write there. */
static void read_sink(void)
{
	struct host *target = boot((struct host_spec) {});
	struct host *client = boot((struct host_spec) { .hostile = true });
	struct end *reader = connect_ends(client, target, quiet)->peer;
	struct end *writer = connect_ends(client, target, quiet);

	borrow(reader, SZ_4K);
	*srd_cut_until(target, client) = now + SEC;
	on_end(reader, read_into_sink);
	expect(!request->completed);
	stolen = reader->last_sink;
	opcode = IB_WR_RDMA_WRITE;
	on_end(writer, trespass);
	await(writer->gone, 5 * SEC);
}

static void guessed_address(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct host *intruder = boot((struct host_spec) { .hostile = true });
	struct end *end = connect_ends(client, target, quiet);
	struct end *own = connect_ends(intruder, target, quiet);

	wiretap_start();
	borrow(own, SZ_64K);
	borrow(own, SZ_64K);
	borrow(end, SZ_64K);
	for (int round = 0; round < 8; round++) {
		expect(guess_addresses(intruder));
		task_sleep(10 * MSEC);
	}
	/* Its guesses are good enough to find its own. */
	expect(intruder->adapters[0]->bytes_read && intruder->adapters[0]->bytes_written);
	expect_to_work(end);
}

/* While the target cannot tell senders apart. */
static void forged_immediate(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct host *intruder = boot((struct host_spec) { .hostile = true });
	struct end *end;

	target->adapters[0]->ah_lag = 100 * SEC;
	wiretap_start();
	end = connect_ends(client, target, quiet);
	borrow(connect_ends(intruder, target, quiet), SZ_64K);
	expect_to_work(end);
	expect(forge_immediates(intruder));
	task_sleep(10 * MSEC);
	expect(intruder->adapters[0]->bytes_written);
	expect_to_work(end);
}

static void repeated_half(void)
{
	struct host *target = boot((struct host_spec) {});
	struct host *client = boot((struct host_spec) { .hostile = true });
	struct end *reader = connect_ends(client, target, quiet)->peer;

	wiretap_start();
	borrow(reader, SZ_16K);
	knowledge[client->index].bends_until[BEND_HALVES] = NEVER;
	on_end(reader, read_into_sink);
	task_sleep(SEC);
	expect(!request->completed || request->flushed_at);
}

static void repeated_packets(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct end *end = connect_ends(client, target, busy);

	path(client, target)->repeats_until = now + 5 * SEC;
	task_sleep(10 * SEC);
	expect_to_work(connect_ends(client, target, quiet));
	expect(end_is_up(end));
}

static void send_three(struct end *end)
{
	for (int i = 0; i < 3; i++) {
		post_message(end, IB_WR_SEND, 128);
		post_chain(end);
	}
}

/* As ksmbd does. Its quiet client sends nothing for an acknowledgment to ride on. */
static void waiting_server(void)
{
	struct host *target = boot((struct host_spec) {}), *client = boot((struct host_spec) {});
	struct habits habits = quiet;
	struct end *end;
	u32 slow = 0;

	habits.two_cqs = true;
	end = connect_ends(client, target, habits);
	for (int round = 0; round < 100; round++) {
		u64 start;

		on_end(end, send_three);
		end_ask(end->peer, send_three);
		start = now;
		while (end->peer->errand || end->peer->outstanding)
			task_sleep(10 * USEC);
		slow += now - start > MSEC;
	}
	expect(slow <= 10);
}

const struct scenario data_scenarios[] = {
	{ "late-message", late_message },
	{ "late-write", late_write },
	{ "late-atomic", late_atomic },
	{ "foreign-write", foreign_write },
	{ "foreign-read", foreign_read },
	{ "foreign-atomic", foreign_atomic },
	{ "foreign-invalidation", foreign_invalidation },
	{ "sibling-key", sibling_key },
	{ "read-sink", read_sink },
	{ "guessed-address", guessed_address },
	{ "forged-immediate", forged_immediate },
	{ "repeated-half", repeated_half },
	{ "repeated-packets", repeated_packets },
	{ "waiting-server", waiting_server },
	{}
};
