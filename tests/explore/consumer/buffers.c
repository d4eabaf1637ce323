// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Consumers' memory. It is all in one arena, so that any address leads to its buffer. */

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "consumer.h"

#define ARENA_PAGES	SZ_1M
#define ORDERS		10
/* A free buffer stays free until so many of its size have followed it. */
#define QUARANTINE	8

static void *arena;
static u32 pages_used;
static struct buffer *owners[ARENA_PAGES];

static struct {
	struct list_head list;
	u32 count;
} spares[ORDERS];

static struct buffer *buffer_create(int order)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));

	if (!arena) {
		arena = mmap(NULL, ARENA_PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		for (int i = 0; i < ORDERS; i++)
			INIT_LIST_HEAD(&spares[i].list);
	}

	buffer->pages = arena + pages_used * PAGE_SIZE;
	buffer->order = order;
	/* With one page more, so that no two buffers adjoin. */
	for (u32 i = 0; i <= BIT(order); i++)
		owners[pages_used++] = buffer;
	ASAN_POISON_MEMORY_REGION(buffer->pages, (BIT(order) + 1) * PAGE_SIZE);
	return buffer;
}

struct buffer *buffer_get(struct host *host, enum buffer_use use, u32 length)
{
	u32 offset = one_in(2) ? 0 : ALIGN_DOWN(below(PAGE_SIZE), sizeof(u64));
	int order = ilog2(roundup_pow_of_two(DIV_ROUND_UP(offset + length, PAGE_SIZE) ?: 1));
	struct buffer *buffer;

	if (spares[order].count > QUARANTINE) {
		buffer = list_first_entry(&spares[order].list, struct buffer, node);
		list_del(&buffer->node);
		spares[order].count--;
	} else {
		buffer = buffer_create(order);
	}

	*buffer = (struct buffer) {
		.pages = buffer->pages,
		.order = order,
		.use = use,
		.host = host,
		.mem = buffer->pages + offset,
		.length = length,
	};
	ASAN_UNPOISON_MEMORY_REGION(buffer->mem, ALIGN(length, sizeof(u64)));
	return buffer;
}

void buffer_put(struct buffer *buffer)
{
	ASAN_POISON_MEMORY_REGION(buffer->mem, ALIGN(buffer->length, sizeof(u64)));
	buffer->use = BUFFER_FREE;
	list_add_tail(&buffer->node, &spares[buffer->order].list);
	spares[buffer->order].count++;
}

/* Return: NULL if @mem is not a consumer's. */
struct buffer *buffer_at(const void *mem)
{
	size_t page = ((uintptr_t)mem - (uintptr_t)arena) / PAGE_SIZE;

	return page < pages_used ? owners[page] : NULL;
}
