// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who touches consumers' memory, when, and with what; and where its contents travel. */

#include "check.h"

static const char *const uses[] = {
	[BUFFER_FREE] = "memory that is no longer lent or posted",
	[BUFFER_SOURCE] = "the source of a request",
	[BUFFER_SINK] = "the sink of a READ",
	[BUFFER_RECEIVE] = "a receive",
	[BUFFER_WINDOW] = "a window",
};

/* A hostile host that makes up a handshake may name another's adapter, and so pass it on. */
static bool is_lent_to(const struct buffer *buffer, const struct host *peer)
{
	const struct end *owner = buffer->use == BUFFER_WINDOW ? buffer->window->owner : NULL;

	/* An application pulls what is sent to it. */
	if (buffer->use == BUFFER_SOURCE)
		return buffer->request->end->remote == peer && peer->spec.application;
	return owner && (owner->remote == peer || (!owner->peer && owner->remote->spec.hostile));
}

/* Return: the buffer, or NULL if there is nothing more to check. */
static struct buffer *check_access(struct host *host, const void *mem, u32 len, struct host *peer,
				   bool store)
{
	struct buffer *buffer = buffer_at(mem);
	const char *verb = store ? "writes" : "reads";

	if (!buffer && store && peer && peer != host)
		fail("isolation: %s's adapter writes to %s's own memory", peer->name, host->name);
	if (!buffer || !len)
		return NULL;

	if (buffer->use == BUFFER_FREE || buffer->host != host || mem < buffer->mem ||
	    mem + len > buffer->mem + buffer->length)
		fail("isolation: %s %s %s, at %s", peer ? peer->name : "the driver", verb,
		     uses[BUFFER_FREE], host->name);
	if (host->spec.hostile)
		return NULL;

	if (peer && store && host->spec.application)
		fail("isolation: %s's adapter writes to an application's memory", peer->name);
	if (peer && !is_lent_to(buffer, peer))
		fail("isolation: %s's adapter %s %s of %s's that is not lent to it", peer->name,
		     verb, uses[buffer->use], host->name);
	if (buffer->use == (store ? BUFFER_SOURCE : BUFFER_RECEIVE) ||
	    (buffer->use == BUFFER_SINK && !store))
		fail("isolation: the driver %s %s", verb, uses[buffer->use]);
	return buffer;
}

void check_load(struct host *host, const void *mem, u32 len, struct host *peer)
{
	check_access(host, mem, len, peer, false);
}

/* A hostile host may put anything into what it has been lent. */
static bool is_fair_game(const struct buffer *buffer, const struct request *request)
{
	if (buffer->use == BUFFER_RECEIVE)
		return true;
	if (buffer->use == BUFFER_WINDOW && buffer->window->owner->remote->spec.hostile &&
	    (!request || buffer->window->owner->remote == request->end->host))
		return true;

	if (request && request->trespasses)
		fail("isolation: %s's request %u reaches %s with a key that is not meant for it",
		     request->end->host->name, request->id, uses[buffer->use]);
	return buffer->use == BUFFER_SINK || buffer->window->owner->remote->spec.hostile;
}

/* @count words of @request, from @index on, take effect at word @place of @window. */
static void check_effect(struct request *request, u32 index, struct window *window, u32 place,
			 u32 count)
{
	u32 from = index * sizeof(u64), to = from + count * sizeof(u64);

	if (!request || request->window != window || to > request->length ||
	    request->offset + from != place * sizeof(u64))
		fail("isolation: end %u's window gets data that is not meant for it",
		     window->owner->id);
	if (request->applied)
		fail("once: request %u takes effect again, or after a later message", request->id);
	if (!ids_raise(window->writers + place, count, request->id))
		fail("order: request %u overwrites a later one", request->id);
	if (to == request->length && window->owner->host->spec.application &&
	    ids_lowest(window->writers + place - index, index) < request->id)
		fail("order: the end of request %u lands before the rest", request->id);

	/* What is in the fabric cannot be recalled, and lands only while the window is lent. */
	if (from < request->direct_from || to > request->direct_to)
		check_in_time(request, now);
}

void check_store(struct host *host, void *mem, const void *from, u32 len, struct host *peer)
{
	struct buffer *buffer = check_access(host, mem, len, peer, true);
	u32 count = len / sizeof(u64), index = 0;
	const u64 *words = from;
	u64 first = 0;

	if (!buffer)
		return;

	buffer->stored_at = now;
	memcpy(&first, from, min_t(u32, len, sizeof(first)));
	if (is_fair_game(buffer, pattern_owner(first, &index)))
		return;

	if (!IS_ALIGNED((uintptr_t)mem | (uintptr_t)from | len, sizeof(u64)))
		fail("isolation: a window gets part of a word, which no request has");
	for (u32 i = 0, end; i < count; i = end) {
		struct request *request = pattern_owner(words[i], &index);

		end = pattern_run_end(words, i, count);
		check_effect(request, index, buffer->window, (mem - buffer->mem) / sizeof(u64) + i,
			     end - i);
	}
}

void *watched_memcpy(void *to, const void *from, size_t len)
{
	check_load(this_host, from, len, NULL);
	check_store(this_host, to, from, len, NULL);
	return memcpy(to, from, len);
}

void watched_store(void *to, u64 word)
{
	check_store(this_host, to, &word, sizeof(word), NULL);
}

static void check_atomic(s64 *word, u64 operand)
{
	struct buffer *buffer = check_access(this_host, word, sizeof(*word), NULL, true);
	u32 index;
	struct request *request = pattern_owner(operand, &index);

	if (!buffer || is_fair_game(buffer, request))
		return;

	check_effect(request, 0, buffer->window, word - (s64 *)buffer->mem, 1);
	request->applied = true;
}

s64 atomic64_fetch_add(s64 operand, s64 *word)
{
	check_atomic(word, operand);
	return __sync_fetch_and_add(word, operand);
}

s64 atomic64_cmpxchg(s64 *word, s64 expected, s64 operand)
{
	check_atomic(word, operand);
	return __sync_val_compare_and_swap(word, expected, operand);
}

/* The driver has given this to its adapter as the source of a WRITE. */
void check_direct_write(const void *mem, u32 len)
{
	struct buffer *buffer = buffer_at(mem);
	struct request *request;

	check_load(this_host, mem, len, NULL);
	if (!buffer || buffer->use != BUFFER_SOURCE)
		return;

	request = buffer->request;
	if (!request->direct_to)
		request->direct_from = mem - buffer->mem;
	request->direct_from = min_t(u32, request->direct_from, mem - buffer->mem);
	request->direct_to = max_t(u32, request->direct_to, mem + len - buffer->mem);
}

/* An adapter has received a send. */
void check_packet(struct host *from, struct host *to, const void *packet, u32 len, bool repeated)
{
	u32 count = len / sizeof(u64), index, i, end = 0;
	const u64 *words = packet;

	if (from->spec.hostile || repeated)
		return;

	while ((i = pattern_find_run(words, end, count)) < count) {
		struct request *request = pattern_owner(words[i], &index);
		const struct end *owner = request ? request->end : NULL;

		end = pattern_run_end(words, i, count);
		if (!owner || end_is_hostile(owner))
			continue;

		if (owner->host == from && owner->remote == to)
			request->late |= request->flushed_at;
		/* One word may look like a pattern's by chance. */
		else if ((owner->host != to || owner->remote != from) && end - i > 1)
			fail("isolation: %s sends %s data of %s and %s", from->name, to->name,
			     owner->host->name, owner->remote->name);
	}
}

void check_lent(struct window *window, const struct request *filler)
{
	u32 length = window->handle.length;

	if (end_is_hostile(window->owner))
		return;

	window->expected = malloc(length);
	window->writers = calloc(length / sizeof(u64), sizeof(*window->writers));
	pattern_fill(window->expected, filler->id, length);
}

void check_released(struct window *window)
{
	free(window->expected);
	free(window->writers);
	window->expected = NULL;
	window->writers = NULL;
}
