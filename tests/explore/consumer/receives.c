// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting receives, to an end's queue or the shared one, and acting on messages. */

#include "check/check.h"

static void post_one(struct end *end)
{
	struct consumer *consumer = end->host->consumer;
	struct buffer *buffer = buffer_get(end->host, BUFFER_RECEIVE, MAX_MESSAGE);
	u32 first = one_in(4) ? below(MAX_MESSAGE) : MAX_MESSAGE;
	u32 lkey = pin_for_requests(end->qp->srq ? consumer->pd : end->pd, buffer);
	struct ib_sge sge[] = {
		{ (uintptr_t)buffer->mem, first, lkey },
		{ sge->addr + first, MAX_MESSAGE - first, sge->lkey },
	};
	struct ib_recv_wr wr = { (uintptr_t)buffer, NULL, first < MAX_MESSAGE ? 2 : 1, sge };

	if (end->qp->srq) {
		list_add_tail(&buffer->node, &consumer->shared_receives);
		consumer->nr_shared++;
	} else {
		list_add_tail(&buffer->node, &end->receives);
		end->nr_receives++;
	}
	WARN_ON(queue_post_recv(end->qp, &wr));
}

void receives_post(struct end *end)
{
	struct consumer *consumer = end->host->consumer;

	if (now >= end->starved_until)
		end->starved_until = 0;
	while (end->qp->srq ? consumer->nr_shared < consumer->shared_wanted :
	       end->nr_receives < RECEIVES && !end->starved_until && !end->failed && !end->closing)
		post_one(end);
}

void receives_free(struct list_head *list)
{
	struct buffer *buffer, *next;

	list_for_each_entry_safe(buffer, next, list, node) {
		if (buffer->mr)
			ib_dereg_mr(buffer->mr);
		buffer_put(buffer);
	}
}

static void note_invalidation(struct consumer *consumer, u32 key)
{
	struct window *window;
	struct end *end;

	list_for_each_entry(end, &consumer->ends, node) {
		list_for_each_entry(window, &end->lent, owner_node) {
			if (window->handle.key == key && window->region) {
				window->region->valid = false;
				window_release(window);
				return;
			}
		}
	}
}

static void take_message(struct end *end, const struct ib_wc *wc, struct buffer *buffer)
{
	struct request *request = check_message(end, wc, buffer);

	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		note_invalidation(end->host->consumer, wc->ex.invalidate_rkey);

	if (request && request->lends) {
		list_add_tail(&request->window->borrower_node, &(end->hands_to ?: end)->borrowed);
		end->hands_to = NULL;
	}
	if (request && request->returns && request->window->owner == end && end_is_up(end))
		window_take_back(request->window);
}

void receive_complete(struct end *end, const struct ib_wc *wc)
{
	struct buffer *buffer = (void *)wc->wr_id;

	if (buffer->use != BUFFER_RECEIVE)
		fail("end %u: a receive completes twice", end->id);
	if (!end->qp->srq && !list_is_first(&buffer->node, &end->receives))
		fail("end %u: a receive completes out of order", end->id);

	list_del(&buffer->node);
	if (end->qp->srq)
		end->host->consumer->nr_shared--;
	else
		end->nr_receives--;
	if (!wc->status)
		take_message(end, wc, buffer);
	if (buffer->mr)
		pin_spend(buffer->mr, &end->pins);
	buffer_put(buffer);
	if (end->qp->srq)
		receives_post(end);
}
