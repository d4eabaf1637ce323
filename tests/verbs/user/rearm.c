// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms a CQ that has unread entries again and again, and waits for no event. */
#include "raw_queue.h"

/* The simulator answers a quarter with an event, which makes one and a half laps of an EQ. */
#define ARMINGS		6000
#define ARM		0x80000000
#define SEQUENCE(n)	((n) % 4 << 29)

int main(void)
{
	struct raw_queue queue;
	struct window doorbell;
	struct raw raw;

	abort_on_failure();
	hold_signal();
	raw = raw_open();
	raw.cq = command_for(&raw, CMD_CQ);
	raw.cq.in.cq.flags = EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL;
	assert_int_equal(execute(&raw.cq), 0);
	doorbell = (struct window){
		raw.context.fd, raw.cq.out.cq.db_mmap_key, PAGE, PROT_WRITE, NULL
	};
	assert_int_equal(window_map(&doorbell, MAP_SHARED), 0);
	queue = raw_queue_open(&raw, command_for(&raw, CMD_QP), NULL);
	raw_queue_echo(&queue, INLINE_BYTES, 1);

	report("ready");
	wait_for_signal();
	for (uint32_t i = 0; i < ARMINGS; i++)
		__atomic_store_n((uint32_t *)(doorbell.memory + raw.cq.out.cq.db_off),
				 ARM | SEQUENCE(i), __ATOMIC_RELAXED);
	return 0;
}
