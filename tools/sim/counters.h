/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an adapter has done since the simulator started. Resets clear nothing. */
#ifndef SIM_COUNTERS_H
#define SIM_COUNTERS_H

#include <json.h>

#include "queue_abi.h"

enum counter {
	C_SENDS,
	C_SEND_BYTES,
	C_RECEIVES,
	C_RECEIVE_BYTES,
	C_RECEIVE_DROPS,
	C_QKEY_MISMATCHES,
	C_RDMA_READS,
	C_RDMA_WRITES,
	C_RDMA_BYTES,
	C_READ_BYTES,
	C_WRITE_BYTES,
	C_SERVED_READ_BYTES,
	C_ACCEPTED_WRITE_BYTES,
	C_FAILED_READS,
	C_FAILED_WRITES,
	C_FAST_REGS,
	C_FAST_INVS,
	C_COMPLETIONS,
	C_DOORBELLS,
	C_SEND_DOORBELLS,
	C_RECV_DOORBELLS,
	C_CQ_DOORBELLS,
	C_EQ_DOORBELLS,
	C_INTERRUPTS,
	C_ADMIN_INTERRUPTS,
	C_ADMIN_COMMANDS,
	C_ADMIN_ERRORS,
	C_RESETS,
	C_LOW_LATENCY_QPS,
	C_RNR,
	C_TIMEOUTS,
	C_HELD_WRITES,
	C_UNKNOWN_SENDERS,
	C_DUPLICATES,
	C_BUSY_REPLIES,
	C_REORDERED,
	C_REORDERED_COMPLETIONS,
	C_REORDERED_ADMIN,
	C_VIOLATIONS,
	C_EXCUSED_VIOLATIONS,
	COUNTERS,
};

struct counters {
	u64 count[COUNTERS];
	u64 errors[STATUSES];	/* completions, by status */
};

void counters_add(struct counters *total, const struct counters *part);
struct json_object *counters_to_json(const struct counters *counters);

#endif
