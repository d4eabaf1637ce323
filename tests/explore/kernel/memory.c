// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each host's allocations are listed, so that what the module leaves behind is known. */

#include <sanitizer/asan_interface.h>

#include "world/world.h"

#define GRACE_PERIOD	(10 * MSEC)

/*
 * ASan maps and unmaps each large block, which would take most of a run's time.
 * So freed ones wait here, poisoned, and are used again behind a few others.
 */
#define LARGE		SZ_32K
#define QUARANTINE	4

struct block {
	struct list_head node;
	const char *caller;
	size_t size;
	u8 mem[] __attribute__((aligned(16)));
};

static struct xarray spares;

static struct list_head *spares_of(size_t size)
{
	struct list_head *list = xa_load(&spares, size);

	if (!list) {
		list = malloc(sizeof(*list));
		INIT_LIST_HEAD(list);
		xa_store(&spares, size, list, 0);
	}
	return list;
}

static struct block *take_spare(size_t size)
{
	struct list_head *list = spares_of(size), *node = list;
	struct block *block;

	for (int i = 0; i <= QUARANTINE; i++) {
		node = node->next;
		if (node == list)
			return NULL;
	}
	block = list_first_entry(list, struct block, node);
	list_del(&block->node);
	ASAN_UNPOISON_MEMORY_REGION(block->mem, size);
	return block;
}

bool allocation_fails(int gfp)
{
	if (gfp & GFP_KERNEL)
		might_sleep();
	if ((gfp & GFP_KERNEL) && now < this_host->out_of_memory_until && !task_has_reserves())
		task_sleep(this_host->out_of_memory_until - now);
	return now < this_host->short_of_memory_until && one_in(4);
}

long si_mem_available(void)
{
	if (now < this_host->out_of_memory_until)
		return 0;
	return now < this_host->short_of_memory_until && one_in(2) ? 0 : LONG_MAX;
}

void *kmalloc_in(const char *caller, size_t size, int gfp)
{
	struct block *block;

	if (allocation_fails(gfp))
		return NULL;

	block = (size >= LARGE ? take_spare(size) : NULL) ?: malloc(sizeof(*block) + size);
	block->caller = caller;
	block->size = size;
	list_add(&block->node, &this_host->allocations);
	return gfp & __GFP_ZERO ? memset(block->mem, 0, size) : block->mem;
}

void kfree(const void *mem)
{
	struct block *block;

	if (!mem)
		return;

	block = container_of(mem, struct block, mem);
	list_del(&block->node);
	if (block->size < LARGE) {
		free(block);
		return;
	}

	if (__asan_address_is_poisoned(mem))
		fail("what %s() allocated is freed twice", block->caller);
	ASAN_POISON_MEMORY_REGION(mem, block->size);
	list_add_tail(&block->node, spares_of(block->size));
}

static void grace_period_over(struct event *event)
{
	kfree(container_of(event, struct rcu_head, event)->object);
}

void kfree_later(void *mem, struct rcu_head *head)
{
	*head = (struct rcu_head) { .object = mem };
	event_at(&head->event, now + below(GRACE_PERIOD), NULL, grace_period_over);
}

void check_no_allocations(struct host *host)
{
	task_sleep(GRACE_PERIOD);
	if (!list_empty(&host->allocations))
		fail("leak: what %s() allocated outlives the module",
		     list_first_entry(&host->allocations, struct block, node)->caller);
}

/* Only a single page is aligned, and cleared: larger blocks hold packets. */
void *dma_alloc_coherent(struct device *dev, size_t size, dma_addr_t *addr, int gfp)
{
	void *mem;

	if (size > PAGE_SIZE)
		mem = kmalloc(size, gfp);
	else
		mem = allocation_fails(gfp) ? NULL :
		      memset(aligned_alloc(PAGE_SIZE, PAGE_SIZE), 0, PAGE_SIZE);

	dev->mappings += !!mem;
	*addr = (uintptr_t)mem;
	return mem;
}

void dma_free_coherent(struct device *dev, size_t size, void *cpu, dma_addr_t addr)
{
	dev->mappings--;
	if (size > PAGE_SIZE)
		kfree(cpu);
	else
		free(cpu);
}
