// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Random requests. */

#include "consumer.h"

bool traffic_paused;

static u32 words_up_to(u32 limit)
{
	return ALIGN_DOWN(spread(sizeof(u64), limit), sizeof(u64));
}

static void send_message(struct end *end)
{
	post_message(end, any_of(IB_WR_SEND, IB_WR_SEND_WITH_IMM),
		     one_in(16) ? 0 : spread(8, MAX_MESSAGE));
}

static struct window *any_borrowed(struct end *end)
{
	size_t place = below(list_count_nodes(&end->borrowed));
	struct window *window;

	list_for_each_entry(window, &end->borrowed, borrower_node)
		if (!place--)
			return window;
	return NULL;
}

/* In two requests that adjoin, which the driver may move as one. */
static void access_in_parts(struct end *end, enum ib_wr_opcode opcode, struct window *window,
			    u32 offset, u32 length)
{
	u32 first = words_up_to(length);

	post_access(end, opcode, window, offset, first);
	post_access(end, opcode, window, offset + first, length - first);
}

static void use_window(struct end *end, struct window *window)
{
	u32 size = window->handle.length;
	u32 most = size - ALIGN_DOWN(below(size / 4), sizeof(u64));
	u32 length = one_in(2) ? most : words_up_to(size);
	u32 offset = ALIGN_DOWN(below(size - length + 1), sizeof(u64));

	switch (below(10)) {
	case 0 ... 1:
		post_access(end, IB_WR_RDMA_WRITE, window, offset, length);
		break;
	case 2:
		post_access(end, IB_WR_RDMA_WRITE_WITH_IMM, window, offset, length);
		break;
	case 3:
		post_access(end, IB_WR_RDMA_READ, window, offset, length);
		break;
	case 4 ... 5:
		post_sink_read(end, window, offset, length);
		break;
	case 6:
		access_in_parts(end, any_of(IB_WR_RDMA_WRITE, IB_WR_RDMA_READ), window, offset,
				length);
		break;
	case 7:
		post_access(end, any_of(IB_WR_ATOMIC_FETCH_AND_ADD, IB_WR_ATOMIC_CMP_AND_SWP),
			    window, offset, sizeof(u64));
		break;
	default:
		/* An end takes back only its own windows. */
		post_return(end, window, window->owner != end->peer || !one_in(3));
	}
}

void traffic_lend(struct end *end)
{
	u32 limit = end->habits.max_length;

	if (list_count_nodes(&end->lent) < MAX_WINDOWS && end->outstanding < end->habits.depth)
		window_lend(end, ALIGN_DOWN(spread(limit / 16, limit), sizeof(u64)));
}

static void step(struct end *end)
{
	struct window *window = any_borrowed(end);

	if (window && !one_in(3))
		use_window(end, window);
	else if (one_in(2))
		traffic_lend(end);
	else
		send_message(end);
}

void traffic_burst(struct end *end)
{
	for (int left = spread(1, 16); left && end->outstanding < end->habits.depth; left--) {
		step(end);
		if (one_in(2))
			post_chain(end);
	}
	post_chain(end);
}

/* Fill the send queue, each request by itself so that it takes a packet of its own. */
void traffic_flood(struct end *end)
{
	while (end->outstanding < end->habits.depth) {
		if (one_in(8))
			step(end);
		else
			post_message(end, IB_WR_SEND, 64);
		post_chain(end);
	}
}
