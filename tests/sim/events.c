// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Events and interrupts for the rig, on host a. */
#include <sys/eventfd.h>

#include "rig.h"

u64 eq_ring;

u64 take_interrupts(int vector)
{
	eventfd_t total = 0;

	eventfd_read(a.adapter->vector_fds[vector], &total);
	return total;
}

void start_with_events(void)
{
	start("default");
	control("set spurious_events off");
	eq_ring = alloc(&a, 64);
	assert_eq(create_eq(&a, eq_ring, 4), 0);
	assert_eq(create_cq(&a, &a.cq, CQ_DEPTH, FIELDS({ 4, 1, 0x20 })), 0);
	assert_eq(get(a.out, 16, 4) & 1, 1);
	replace_qp(&a, -1, NULL);
}

void arm_cq(u32 sequence)
{
	doorbell(&a, a.cq.doorbell, 0x80000000 | sequence % 4 << 29 | a.cq.consumed[0]);
}

void arm_eq(void)
{
	write_register(&a, 0x68, 0x80000000);
}

void complete_one(void)
{
	post_rdma(&a, READ, 8, NULL);
	assert_eq(next_status(&a), 0);
}

void enable_async_events(void)
{
	admin_ok(&a, 12, FIELDS({ 17, 1, 2 }, { 24, 4, 0x1e }));
	take_interrupts(0);
}
