// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lending memory to the peer, and taking it back. */

#include "check/check.h"

#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* Return: NULL if memory is short. */
struct region *region_get(struct end *end)
{
	struct region *region = list_first_entry_or_null(&end->regions, struct region, node);
	u32 pages = end->habits.max_length / PAGE_SIZE + 2;

	if (region) {
		list_del(&region->node);
		return region;
	}

	region = calloc(1, sizeof(*region));
	if (!end->host->spec.application)
		region->mr = ib_alloc_mr(end->pd, IB_MR_TYPE_MEM_REG, pages);
	else if (end->habits.lending != LENDS_MR)
		region->mw = ib_alloc_mw(end->pd, end_lends_for_good(end) ? IB_MW_TYPE_1 :
									    IB_MW_TYPE_2);
	if (!IS_ERR(region->mr) && !IS_ERR(region->mw))
		return region;

	free(region);
	return NULL;
}

void region_free(struct region *region)
{
	if (region->mw)
		ib_dealloc_mw(region->mw);
	if (region->mr)
		WARN_ON(ib_dereg_mr(region->mr));
	free(region);
}

/* Return: any request, to name the pattern by. */
static struct request *open_to_peer(struct end *end, struct window *window)
{
	u64 iova = any_of(0, 1ULL << 40, -SZ_4M) + offset_in_page(window->buffer->mem);
	int access = REMOTE_ACCESS | (!end_lends_for_good(end) && one_in(2) ? IB_ZERO_BASED : 0);
	struct region *region = window->region;
	struct request *request;

	if (region->mr)
		pin_spend(region->mr, &end->pins);
	region->mr = pin_buffer(end->pd, window->buffer, iova, IB_ACCESS_LOCAL_WRITE |
				(region->mw ? IB_ACCESS_MW_BIND : REMOTE_ACCESS));
	request = region->mw ? post_bind(end, region, access) : post_message(end, IB_WR_SEND, 0);
	window->handle.key = region->mw ? region->mw->rkey : region->mr->rkey;
	window->handle.addr = access & IB_ZERO_BASED ? 0 : iova;
	return request;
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
	window->handle.length = length;
	window->buffer = buffer_get(end->host, BUFFER_WINDOW, length);
	window->buffer->window = window;
	list_add_tail(&window->owner_node, &end->lent);

	if (end->host->spec.application) {
		request = open_to_peer(end, window);
	} else {
		request = post_register(end, region, window->buffer,
					IB_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
		window->handle.key = region->mr->rkey;
		window->handle.addr = region->mr->iova;
	}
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
	if ((region->mw || region->mr->type != IB_MR_TYPE_USER) &&
	    (window->owner->outstanding || !one_in(4))) {
		post_invalidate(window->owner, region)->window = window;
		return;
	}

	window->region = NULL;
	region_free(region);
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
