/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RC_SUITES_H
#define RC_SUITES_H

#include "../verbs.h"

extern const struct rc_suite rc_send_suite, rc_rdma_suite, rc_atomic_suite, rc_cq_suite,
	rc_srq_suite, rc_keys_suite, rc_post_suite, rc_protection_suite, rc_status_suite,
	rc_event_suite, rc_local_suite, rc_drain_suite, rc_cm_suite, rc_integrity_suite,
	rc_random_suite, rc_scale_suite, rc_timeout_suite, rc_fault_suite;

/* Around the MTUs of InfiniBand and of jumbo frames, and NVMe's largest capsule. */
#define RC_SIZES(largest) { 0, 1, 7, 1023, 1024, 1025, 4095, 4096, 4097, 8191, 8192, 8193, 8999, \
			    9000, 9001, 16448, SZ_32K - 1, SZ_32K, SZ_128K + 5, largest }

/* Room before a transfer, to leave it unaligned, and after it, to catch an overrun. */
#define RC_MARGIN	13

#endif
