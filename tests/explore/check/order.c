// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RC's rules: requests take effect once, whole and in order, and complete in order. */

#include "check.h"

u64 requests_checked;

/* One end uses a window, so the order of its posts says what each request must find. */
void check_posted(struct request *request)
{
	struct window *window = request->window;
	u64 *words = window ? window->expected : NULL;

	if (!is_read(request))
		list_add_tail(&request->effect_node, &request->end->effects);
	if (!words)
		return;

	words += request->offset / sizeof(u64);
	if (is_write(request)) {
		pattern_fill(words, request->id, request->length);
	} else if (is_read(request)) {
		request->expected = pattern_hash(words, request->length / sizeof(u64));
	} else {
		request->expected = *words;
		*words = pattern_word(request->id, 0) +
			 (request->opcode == IB_WR_ATOMIC_FETCH_AND_ADD ? *words : 0);
	}
}

static void check_answer(const struct request *request)
{
	const u64 *words = request->buffer->mem;
	u32 count = request->length / sizeof(u64), hole = pattern_find_unwritten(words, count);

	if (hole < count)
		fail("whole: request %u completes without byte %lu of its %u", request->id,
		     hole * sizeof(u64), request->length);
	if (!end_is_hostile(request->end) &&
	    request->expected != (is_read(request) ? pattern_hash(words, count) : *words))
		fail("order: request %u of end %u brings the wrong data", request->id,
		     request->end->id);
}

static bool is_in_place(const struct request *write)
{
	const u32 *writers = write->window ? write->window->writers : NULL;

	return !writers || ids_lowest(writers + write->offset / sizeof(u64),
				      write->length / sizeof(u64)) >= write->id;
}

/* Whatever the faults, a request that has succeeded is not lost. */
static void check_kept(const struct request *request)
{
	const struct end *end = request->end;

	if (end_is_hostile(end) || !end->peer)
		return;

	if (is_write(request) && !is_in_place(request))
		fail("once: WRITE %u has succeeded, and is not in place", request->id);
	if (is_message(request) && !request->delivered && end->peer->drained)
		fail("once: message %u has succeeded, and end %u never gets it", request->id,
		     end->peer->id);
}

void check_completion(struct request *request, enum ib_wc_status status)
{
	struct end *end = request->end;

	requests_checked++;
	request->completed = true;
	request->status = status;
	if (status) {
		request->flushed_at = now;
		end->flushes = true;
		return;
	}

	if (end->flushes)
		fail("order: request %u succeeds after an earlier one has failed", request->id);
	if ((is_read(request) || is_atomic(request)) && !end->host->spec.hostile)
		check_answer(request);
	check_kept(request);
	end->completions++;
	check_latency(request);
}

void check_in_time(const struct request *request, u64 when)
{
	if (request->late && when > request->flushed_at + LATE_LIMIT)
		fail("late: request %u of end %u takes effect %llu ms after its flush", request->id,
		     request->end->id, (when - request->flushed_at) / MSEC);
}

/* A message after it is being delivered. */
static void check_placed(struct request *request, const struct request *message)
{
	if (!is_in_place(request))
		fail("order: message %u is delivered before all of request %u is in place",
		     message->id, request->id);
	request->applied = true;
}

/* Return: the message that must come next, if any. All before it must have taken effect. */
static struct request *next_message(struct end *sender)
{
	struct request *message, *request, *next;

	list_for_each_entry(message, &sender->effects, effect_node) {
		if (!is_message(message))
			continue;

		list_for_each_entry_safe(request, next, &sender->effects, effect_node) {
			list_del(&request->effect_node);
			if (is_write(request) || is_atomic(request))
				check_placed(request, message);
			if (request == message) {
				message->delivered = true;
				return message;
			}
		}
	}
	return NULL;
}

static bool is_as_sent(const struct request *message, const struct ib_wc *wc, const void *data)
{
	bool invalidates = message->opcode == IB_WR_SEND_WITH_INV;
	bool immediate = message->opcode == IB_WR_SEND_WITH_IMM || is_write(message);

	if (wc->byte_len != message->length ||
	    wc->opcode != (is_write(message) ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV) ||
	    wc->wc_flags != (invalidates ? IB_WC_WITH_INVALIDATE : immediate ? IB_WC_WITH_IMM : 0))
		return false;
	if ((invalidates && wc->ex.invalidate_rkey != message->window->handle.key) ||
	    (immediate && wc->ex.imm_data != message->id))
		return false;
	return is_write(message) ||
	       pattern_matches(data, pattern_word(message->id, 0), message->length);
}

static void check_invalidation(const struct end *end, u32 key)
{
	const struct window *window;
	const struct end *other;

	list_for_each_entry(other, &end->host->consumer->ends, node) {
		if (other->last_sink.key == key)
			fail("isolation: %s invalidates the sink of a READ", end->remote->name);
		list_for_each_entry(window, &other->lent, owner_node)
			if (window->handle.key == key && other->remote != end->remote)
				fail("isolation: %s invalidates a window of %s's",
				     end->remote->name, other->remote->name);
	}
}

/* Return: the request that a successful receive is for, which a hostile peer's may lack. */
struct request *check_message(struct end *end, const struct ib_wc *wc, const struct buffer *buffer)
{
	struct request *message = end->peer ? next_message(end->peer) : NULL;
	struct window *window = message && message->returns ? message->window : NULL;

	if ((wc->wc_flags & IB_WC_WITH_INVALIDATE) && !end->host->spec.hostile)
		check_invalidation(end, wc->ex.invalidate_rkey);
	if (wc->opcode == IB_WC_RECV && wc->byte_len > buffer->length)
		fail("whole: end %u receives %u bytes", end->id, wc->byte_len);
	if (end_is_hostile(end))
		return message;

	if (!message)
		fail("once: end %u receives a message that was not sent", end->id);
	if (!is_as_sent(message, wc, buffer->mem))
		fail("order: end %u receives something other than message %u", end->id,
		     message->id);
	if (window && window->expected &&
	    memcmp(window->buffer->mem, window->expected, window->handle.length))
		fail("order: end %u gets its window back with the wrong data", end->id);

	/* A host may freeze between a completion and its poll. */
	check_in_time(message, now < end->host->frozen_until + LATE_LIMIT / 10 ?
			       buffer->stored_at : now);
	return message;
}

/* @end has polled for the last time. */
void check_drained(struct end *end)
{
	struct request *request;

	end->drained = end->established;
	if (!end->peer)
		return;

	list_for_each_entry(request, &end->peer->effects, effect_node)
		if (request->completed && !request->flushed_at)
			check_kept(request);
}
