// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "counters.h"

static const char *const names[COUNTERS] = {
	[C_SENDS] = "sends",
	[C_SEND_BYTES] = "send_bytes",
	[C_RECEIVES] = "receives",
	[C_RECEIVE_BYTES] = "receive_bytes",
	[C_RECEIVE_DROPS] = "receive_drops",
	[C_QKEY_MISMATCHES] = "qkey_mismatches",
	[C_RDMA_READS] = "rdma_reads",
	[C_RDMA_WRITES] = "rdma_writes",
	[C_RDMA_BYTES] = "rdma_bytes",
	[C_READ_BYTES] = "read_bytes",
	[C_WRITE_BYTES] = "write_bytes",
	[C_SERVED_READ_BYTES] = "served_read_bytes",
	[C_ACCEPTED_WRITE_BYTES] = "accepted_write_bytes",
	[C_FAILED_READS] = "failed_reads",
	[C_FAILED_WRITES] = "failed_writes",
	[C_FAST_REGS] = "fast_regs",
	[C_FAST_INVS] = "fast_invs",
	[C_COMPLETIONS] = "completions",
	[C_DOORBELLS] = "doorbells",
	[C_SEND_DOORBELLS] = "send_doorbells",
	[C_RECV_DOORBELLS] = "recv_doorbells",
	[C_CQ_DOORBELLS] = "cq_doorbells",
	[C_EQ_DOORBELLS] = "eq_doorbells",
	[C_INTERRUPTS] = "interrupts",
	[C_ADMIN_INTERRUPTS] = "admin_interrupts",
	[C_ADMIN_COMMANDS] = "admin_commands",
	[C_ADMIN_ERRORS] = "admin_errors",
	[C_RESETS] = "resets",
	[C_LOW_LATENCY_QPS] = "low_latency_qps",
	[C_RNR] = "rnr",
	[C_TIMEOUTS] = "timeouts",
	[C_HELD_WRITES] = "held_writes",
	[C_UNKNOWN_SENDERS] = "unknown_senders",
	[C_DUPLICATES] = "duplicates",
	[C_BUSY_REPLIES] = "busy_replies",
	[C_REORDERED] = "reordered",
	[C_REORDERED_COMPLETIONS] = "reordered_completions",
	[C_REORDERED_ADMIN] = "reordered_admin",
	[C_VIOLATIONS] = "violations",
	[C_EXCUSED_VIOLATIONS] = "excused_violations",
};

void counters_add(struct counters *total, const struct counters *part)
{
	for (int i = 0; i < COUNTERS; i++)
		total->count[i] += part->count[i];
	for (int i = 0; i < STATUSES; i++)
		total->errors[i] += part->errors[i];
}

struct json_object *counters_to_json(const struct counters *counters)
{
	struct json_object *errors = json_object_new_object();
	struct json_object *json = json_object_new_object();

	for (int i = 0; i < COUNTERS; i++)
		json_object_object_add(json, names[i], json_object_new_uint64(counters->count[i]));
	for (int i = 0; i < STATUSES; i++) {
		g_autofree char *key = g_strdup_printf("%d", i);

		if (counters->errors[i])
			json_object_object_add(errors, key,
					       json_object_new_uint64(counters->errors[i]));
	}
	json_object_object_add(json, "errors", errors);
	return json;
}
