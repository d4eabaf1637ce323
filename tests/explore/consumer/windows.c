// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lending memory to the peer, and taking it back. */

#include "check/check.h"

/* Return: NULL if memory is short. */
struct region *region_get(struct end *end)
{
	struct region *region = list_first_entry_or_null(&end->regions, struct region, node);
	u32 pages = end->habits.max_length / PAGE_SIZE + 2;
	struct ib_mr *mr;

	if (region) {
		list_del(&region->node);
		return region;
	}

	mr = ib_alloc_mr(end->qp->pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(mr))
		return NULL;

	region = calloc(1, sizeof(*region));
	region->mr = mr;
	return region;
}

struct window *window_lend(struct end *end, u32 length)
{
	struct region *region = region_get(end);
	struct request *request;
	struct window *window;

	if (!region)
		return NULL;

	window = calloc(1, sizeof(*window));
	window->owner = end;
	window->region = region;
	window->buffer = buffer_get(end->host, BUFFER_WINDOW, length);
	window->buffer->window = window;
	list_add_tail(&window->owner_node, &end->lent);

	request = post_register(end, region, window->buffer,
				IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ |
				IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC);
	window->handle = (struct handle) { region->mr->rkey, length, region->mr->iova };
	pattern_fill(window->buffer->mem, request->id, length);
	check_lent(window, request);

	request = post_message(end, IB_WR_SEND, 64);
	request->window = window;
	request->lends = true;
	return window;
}

void window_take_back(struct window *window)
{
	struct region *region = window->region;

	if (!region || window->ending)
		return;

	window->ending = true;
	/* Its registration may still be in the queue. */
	if (window->owner->outstanding || !one_in(4)) {
		post_invalidate(window->owner, region)->window = window;
		return;
	}

	window->region = NULL;
	ib_dereg_mr(region->mr);
	free(region);
	window_release(window);
}

/* The driver has said that nothing reaches it any more. */
void window_release(struct window *window)
{
	if (!window->buffer)
		return;

	check_released(window);
	list_del(&window->owner_node);
	if (window->region)
		list_add_tail(&window->region->node, &window->owner->regions);
	window->region = NULL;
	buffer_put(window->buffer);
	window->buffer = NULL;
}
