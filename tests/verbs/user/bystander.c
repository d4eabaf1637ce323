// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Writes a send into the ring of each of several QPs, and announces them only
 * after SIGUSR1. A stranger's store to those rings in between spoils one.
 */
#include "raw_queue.h"

/* The simulator gives these the rings that the first QPs of transfer.c had. */
#define QUEUES 2

int main(void)
{
	struct raw_queue queues[QUEUES];
	struct raw contexts[QUEUES];

	abort_on_failure();
	hold_signal();
	for (int i = 0; i < QUEUES; i++) {
		contexts[i] = raw_open();
		queues[i] = raw_queue_open(&contexts[i], command_for(&contexts[i], CMD_QP), NULL);
		/* To the slot that transfer.c's idle QP writes next. */
		raw_queue_echo(&queues[i], INLINE_BYTES, 1);
		raw_queue_stage(&queues[i], INLINE_BYTES);
	}
	report("staged");
	wait_for_signal();
	for (int i = 0; i < QUEUES; i++)
		raw_queue_deliver(&queues[i]);
	return 0;
}
