// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keys, and what their mappings can reach. */
#include <stdio.h>
#include <sys/wait.h>

#include "case.h"
#include "raw_queue.h"

#define KEYS_TO_TRY 32

static int try_map(struct window window, int flags)
{
	int error = window_map(&window, flags);

	if (!error)
		window_unmap(&window);
	return error;
}

static void check_range_is_exact(struct window window)
{
	struct window longer = window, shorter = window, inside = window;

	longer.bytes += PAGE;
	assert_int_equal(try_map(longer, MAP_SHARED), EINVAL);
	if (window.bytes > PAGE) {
		shorter.bytes -= PAGE;
		assert_int_equal(try_map(shorter, MAP_SHARED), EINVAL);
		inside.key += PAGE;
		inside.bytes -= PAGE;
		assert_int_equal(try_map(inside, MAP_SHARED), EINVAL);
	}
	assert_int_equal(try_map(window, MAP_PRIVATE), EINVAL);

	assert_int_equal(window_map(&window, MAP_SHARED), 0);
	assert_ptr_equal(mremap(window.memory, window.bytes, longer.bytes, MREMAP_MAYMOVE),
			 MAP_FAILED);
	window_unmap(&window);

	window.key += PAGE << 32;
	assert_int_equal(try_map(window, MAP_SHARED), EINVAL);
}

CASE(a_mapping_is_shared_and_of_the_exact_length)
{
	struct command qp = raw_large_qp(raw);

	assert_int_equal(execute(&qp), 0);
	for (int kind = 0; kind < WINDOWS; kind++)
		check_range_is_exact(window_of(raw, &qp, kind));
}

CASE(keys_mean_nothing_in_another_context)
{
	struct command qp = create(raw, CMD_QP), other = create(raw, CMD_CONTEXT);

	for (int kind = 0; kind < WINDOWS; kind++) {
		struct window window = window_of(raw, &qp, kind);

		window.fd = other.fd;
		assert_int_equal(try_map(window, MAP_SHARED), EINVAL);
	}
	for (uint64_t key = 0; key < KEYS_TO_TRY * PAGE; key += PAGE)
		assert_int_equal(try_map((struct window){ other.fd, key, PAGE, PROT_READ, NULL },
					 MAP_SHARED), EINVAL);
	assert_int_equal(destroy(&other), 0);
}

CASE(keys_end_with_their_object)
{
	struct raw_queue queue = raw_queue_open(raw, command_for(raw, CMD_QP), NULL);

	raw_queue_destroy(&queue);
	assert_int_equal(destroy(&raw->cq), 0);
	for (int kind = 0; kind < WINDOWS; kind++)
		assert_int_equal(try_map(queue.windows[kind], MAP_SHARED), EINVAL);
	raw_queue_unmap(&queue);
}

CASE(host_rings_outlive_their_object_and_are_not_reused)
{
	struct raw_queue old = raw_queue_open(raw, command_for(raw, CMD_QP), NULL), new;
	const struct window *cq = &old.windows[CQ_RING], *rq = &old.windows[RQ_RING];
	uint8_t *entries = test_malloc(cq->bytes);
	struct raw other;

	raw_queue_echo(&old, INLINE_BYTES, 1);
	raw_queue_destroy(&old);
	assert_int_equal(destroy(&raw->cq), 0);
	memcpy(entries, cq->memory, cq->bytes);
	assert_non_null(memchr(entries, INLINE_BYTES, cq->bytes));

	other = raw_open();
	new = raw_queue_open(&other, command_for(&other, CMD_QP), NULL);
	raw_queue_stage(&new, INLINE_BYTES / 2);
	memset(rq->memory, 0xff, rq->bytes);
	raw_queue_deliver(&new);
	assert_memory_equal(cq->memory, entries, cq->bytes);

	test_free(entries);
	raw_queue_close(&new);
	raw_close(&other);
	raw_queue_unmap(&old);
}

/* With those on each CPU's list. */
static size_t free_bytes(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	size_t total = 0, pages;
	char line[256];

	assert_non_null(zones);
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %zu", &pages) == 1 ||
		    sscanf(line, " count: %zu", &pages) == 1)
			total += pages;
	fclose(zones);
	return total * PAGE;
}

/* kmemleak does not see pages. */
CASE(host_rings_are_freed_with_their_last_mapping)
{
	const size_t ring_bytes = 512 << 10, rounds = 16, before = free_bytes();

	for (size_t round = 0; round < rounds; round++) {
		struct raw_queue queue;
		struct command qp;

		raw->cq = command_for(raw, CMD_CQ);
		raw->cq.core.cq.cqe = ring_bytes / CQE_BYTES;
		assert_int_equal(execute(&raw->cq), 0);
		qp = command_for(raw, CMD_QP);
		qp.in.qp.rq_ring_size = ring_bytes;
		queue = raw_queue_open(raw, qp, NULL);
		raw_queue_destroy(&queue);
		assert_int_equal(destroy(&raw->cq), 0);
		raw_queue_unmap(&queue);
	}
	assert_true(free_bytes() + rounds * ring_bytes / 2 > before);
}

CASE(new_rings_hold_no_old_data)
{
	for (int round = 0; round < 8; round++) {
		struct command qp = create(raw, CMD_QP);
		struct window rq = window_of(raw, &qp, RQ_RING);

		rq.protection |= PROT_READ;
		assert_int_equal(window_map(&rq, MAP_SHARED), 0);
		assert_filled(rq.memory, rq.bytes, 0);
		memset(rq.memory, 0xff, rq.bytes);
		window_unmap(&rq);
		assert_int_equal(destroy(&qp), 0);
	}
}

CASE(a_cqs_doorbell_ends_with_it)
{
	struct command cq = command_for(raw, CMD_CQ);
	struct window doorbell;

	cq.in.cq.flags = EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL;
	assert_int_equal(execute(&cq), if_supported("events"));
	if (!adapter_has("events"))
		return;

	doorbell = (struct window){ cq.fd, cq.out.cq.db_mmap_key, PAGE, PROT_WRITE, NULL };
	check_range_is_exact(doorbell);
	assert_int_equal(window_map(&doorbell, MAP_SHARED), 0);
	assert_int_equal(destroy(&cq), 0);
	assert_int_equal(try_map(doorbell, MAP_SHARED), EINVAL);
	memset(doorbell.memory, 0xff, PAGE);
	window_unmap(&doorbell);
}

/* A pin would outlast the revocation. */
CASE(device_mappings_cannot_be_registered)
{
	struct raw_queue queue = raw_queue_open(raw, command_for(raw, CMD_QP), NULL);

	for (int kind = SQ_RING; kind < WINDOWS; kind++)
		EXPECT(EFAULT, command_for(raw, CMD_MR),
		       c.core.mr.start = (uintptr_t)queue.windows[kind].memory);
	raw_queue_close(&queue);
}

static bool has_device_mapping(const struct raw_queue *queue)
{
	for (int kind = SQ_RING; kind < WINDOWS; kind++) {
		struct window window = queue->windows[kind];

		if (!msync(window.memory, window.bytes, MS_ASYNC) ||
		    window_map(&window, MAP_SHARED) != EINVAL)
			return true;
	}
	return false;
}

CASE(a_child_gets_no_device_mapping)
{
	struct raw_queue queue = raw_queue_open(raw, command_for(raw, CMD_QP), NULL);
	pid_t child;
	int status;

	for (int kind = SQ_RING; kind < WINDOWS; kind++)
		madvise(queue.windows[kind].memory, queue.windows[kind].bytes, MADV_DOFORK);
	child = fork();
	assert_return_code(child, errno);
	if (!child)
		_exit(has_device_mapping(&queue));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);

	raw_queue_echo(&queue, INLINE_BYTES, 1);
	raw_queue_close(&queue);
}
