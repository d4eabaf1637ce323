// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory of a ring. It is private, so a child gets a copy that the kernel never sees. */

#include <sys/mman.h>
#include <util/util.h>

#include "provider.h"

static size_t ring_size(const struct ring *ring)
{
	return sizeof(*ring->header) + (size_t)(ring->mask + 1) * ring->stride;
}

/* @ring is zeroed, and has no memory after an error. */
int ring_create(struct ring *ring, uint32_t depth, uint32_t stride)
{
	void *mem;

	ring->depth = depth;
	ring->mask = roundup_pow_of_two(depth ?: 1) - 1;
	ring->stride = align(stride, sizeof(uint64_t));
	mem = mmap(NULL, ring_size(ring), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		   -1, 0);
	if (mem == MAP_FAILED)
		return errno;

	ring->header = mem;
	return pthread_spin_init(&ring->lock, PTHREAD_PROCESS_PRIVATE);
}

void ring_destroy(struct ring *ring)
{
	if (ring->header)
		munmap(ring->header, ring_size(ring));
}

struct efa_rc_ring_place ring_place(const struct ring *ring)
{
	return (struct efa_rc_ring_place) { (uintptr_t)ring->header, ring->mask + 1, ring->stride };
}
