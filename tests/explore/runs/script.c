// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps that scenarios are made of. Each waits until it is done. */

#include "runs.h"

const struct habits quiet = { .depth = 128, .max_length = SZ_256K };
const struct habits busy = { .pause = 20 * MSEC, .depth = 32, .max_length = SZ_64K };

struct host *boot(struct host_spec spec)
{
	struct host *host = host_create(spec);

	host_boot(host);
	return host;
}

/* Return: the end at @host. */
struct end *connect_ends(struct host *host, struct host *to, struct habits habits)
{
	struct end *end = consumer_connect(host, to, habits);

	await(end->established && end->peer->established, 2 * connect_limit);
	return end;
}

void on_end(struct end *end, void (*errand)(struct end *end))
{
	end_ask(end, errand);
	await(!end->errand, 100 * MSEC);
	task_sleep(MSEC);
}

static u32 length_to_lend;

static void lend(struct end *end)
{
	window_lend(end, length_to_lend);
}

struct window *borrow(struct end *borrower, u32 length)
{
	size_t before = list_count_nodes(&borrower->borrowed);

	length_to_lend = length;
	on_end(borrower->peer, lend);
	await(list_count_nodes(&borrower->borrowed) > before, 2 * request_limit);
	return list_last_entry(&borrower->borrowed, struct window, borrower_node);
}

struct window *first_borrowed(struct end *end)
{
	return list_first_entry(&end->borrowed, struct window, borrower_node);
}

static void write_read_and_return(struct end *end)
{
	struct window *window = list_last_entry(&end->borrowed, struct window, borrower_node);

	post_access(end, IB_WR_RDMA_WRITE, window, 0, window->handle.length);
	post_sink_read(end, window, 0, window->handle.length);
	post_return(end, window, true);
}

/* A WRITE, a READ and a SEND, of a size that may go by the direct path. */
void expect_to_work(struct end *end)
{
	struct window *window = borrow(end, SZ_64K);

	on_end(end, write_read_and_return);
	await(!window->buffer && !end->outstanding, 2 * request_limit);
	expect(end_is_up(end) && end_is_up(end->peer));
}

/* For @time, @host has all the waiting handshakes that @to allows it. */
void shut_out(struct host *host, struct host *to, u64 time)
{
	for (int i = 0; i < 400; i++)
		call_in_silence(host, to, time);
	trouble_host(host, now + time, HARMS_SRD);
	task_sleep(100 * MSEC);
}

void die(struct adapter *adapter)
{
	take_out(adapter, true, 0, LOSS_TIME);
}

void lose_cable(struct adapter *adapter)
{
	cut_off(adapter, LOSS_TIME);
}
