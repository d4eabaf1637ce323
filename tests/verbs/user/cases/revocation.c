// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A mapping of the adapter ends with its QP, whatever was done to it. */
#include "case.h"
#include "raw_queue.h"

/*
 * The simulator gives the next QP the same ring. A store that reached it would
 * spoil a send, and one that reached a doorbell would be a violation.
 */
static void check_revocation(struct raw *raw, void (*rearrange)(struct window *window))
{
	struct raw other = raw_open();
	struct raw_queue old = raw_queue_open(raw, raw_large_qp(raw), NULL), new;

	for (int kind = SQ_RING; rearrange && kind < WINDOWS; kind++)
		rearrange(&old.windows[kind]);
	raw_queue_echo(&old, INLINE_BYTES, 1);
	raw_queue_destroy(&old);

	new = raw_queue_open(&other, raw_large_qp(&other), NULL);
	raw_queue_stage(&new, INLINE_BYTES);
	for (int kind = SQ_RING; kind < WINDOWS; kind++)
		memset(old.windows[kind].memory, 0xff, old.windows[kind].bytes);
	raw_queue_deliver(&new);

	raw_queue_close(&new);
	raw_close(&other);
	raw_queue_unmap(&old);
}

CASE(device_mappings_end_with_their_qp)
{
	check_revocation(raw, NULL);
}

static void move_mapping(struct window *window)
{
	window->memory = mremap(window->memory, window->bytes, window->bytes,
				MREMAP_MAYMOVE | MREMAP_FIXED, map_anonymous(window->bytes));
	assert_ptr_not_equal(window->memory, MAP_FAILED);
}

CASE(moved_device_mappings_end_too)
{
	check_revocation(raw, move_mapping);
}

static void split_mapping(struct window *window)
{
	assert_return_code(mprotect(window->memory, PAGE, PROT_READ | PROT_WRITE), errno);
}

CASE(split_device_mappings_end_too)
{
	check_revocation(raw, split_mapping);
}

CASE(a_send_ring_can_be_mapped_again_and_again)
{
	struct raw_queue queue = raw_queue_open(raw, raw_large_qp(raw), NULL);

	for (int i = 0; i < 4; i++) {
		struct window previous = queue.windows[SQ_RING];

		assert_int_equal(window_map(&queue.windows[SQ_RING], MAP_SHARED), 0);
		window_unmap(&previous);
		raw_queue_echo(&queue, INLINE_BYTES, 1);
	}
	raw_queue_close(&queue);
}

CASE(a_send_ring_can_be_unmapped_page_by_page)
{
	struct raw_queue queue = raw_queue_open(raw, raw_large_qp(raw), NULL);
	const struct window *sq = &queue.windows[SQ_RING];

	for (size_t offset = 0; offset < sq->bytes; offset += PAGE)
		assert_return_code(munmap(sq->memory + offset, PAGE), errno);
	raw_queue_close(&queue);
}
