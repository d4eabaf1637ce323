// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Holds one object of each kind, and uses them. After SIGUSR1 it does as its argument says:
 *
 *   post	writes a send and rings both doorbells
 *   dereg	finds its MR busy and working, until its QP has gone
 *   destroy	finds its QP busy, twice
 */
#include "raw_queue.h"

int main(int argc, char **argv)
{
	struct raw_queue queue;
	struct raw raw;

	abort_on_failure();
	assert_int_equal(argc, 2);
	hold_signal();
	raw = raw_open();
	queue = raw_queue_open(&raw, command_for(&raw, CMD_QP), NULL);
	/* The newest object goes first at exit, so this MR goes before the QP that uses it. */
	assert_int_equal(destroy(&queue.mr), 0);
	queue.mr = create(&raw, CMD_MR);
	raw_queue_echo(&queue, INLINE_BYTES, 1);
	report("holding");
	wait_for_signal();

	if (!strcmp(argv[1], "post")) {
		raw_queue_stage(&queue, INLINE_BYTES);
		raw_queue_announce(&queue);
	} else if (!strcmp(argv[1], "dereg")) {
		assert_int_equal(destroy(&queue.mr), EBUSY);
		raw_queue_echo(&queue, INLINE_BYTES, 1);
		raw_queue_close(&queue);
	} else {
		assert_string_equal(argv[1], "destroy");
		assert_int_equal(destroy(&queue.qp), EBUSY);
		assert_int_equal(destroy(&queue.qp), EBUSY);
	}
	return 0;
}
