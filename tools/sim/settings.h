/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an adapter is (its profile) and how it behaves (its settings). */
#ifndef SIM_SETTINGS_H
#define SIM_SETTINGS_H

#include <json.h>

#include "base.h"

/* Bounds that the layout of the BARs puts on the limits. */
#define MAX_QPS		256
#define MAX_CQS		512
#define MAX_UARS	252

enum alloc_mr {
	ALLOC_MR_WORKS, ALLOC_MR_ABSENT, ALLOC_MR_UNUSABLE, ALLOC_MR_UNSUPPORTED, ALLOC_MR_ILLEGAL
};

enum send_error { SEND_ERROR_HARMLESS, SEND_ERROR_TO_SQE, SEND_ERROR_TO_ERR };
enum absurdity { ABSURD_OFF, ABSURD_ZEROS, ABSURD_ONES, ABSURD_ODD };
enum betrayal {
	BETRAY_NONE, BETRAY_COMPLETION, BETRAY_INVALIDATION, BETRAY_DEREGISTRATION,
	BETRAY_IMMEDIATE, BETRAY_SENDER, BETRAY_WRITE_ORDER, BETRAY_PROTECTION_DOMAIN,
	BETRAY_UNUSED_KEY
};

enum busy_kind { BUSY_NONE, BUSY_QP, BUSY_CQ, BUSY_AH, BUSY_MR, BUSY_UAR, BUSY_PD };
enum duplicate_ah { DUPLICATE_AH_NEW, DUPLICATE_AH_REFUSE, DUPLICATE_AH_ALIAS };

/* One more than the largest mask. */
#define VALIDITY_RANDOM	8

/* Each is described in Documentation/simulator.rst. */
struct settings {
	u32 capabilities;
	u32 mtu;
	u32 max_rdma_bytes;
	u32 max_qps;
	u32 max_cqs;
	u32 max_eqs;
	u32 max_pds;
	u32 max_uars;
	u32 max_ahs;
	u32 max_counters;
	u32 max_mrs;
	u32 max_mr_pages;
	u32 max_page_shift;
	u32 max_fast_reg_pages;
	u32 max_sq_depth;
	u32 min_sq_depth;
	u32 max_batch;
	u32 max_rq_descriptors;
	u32 max_cq_depth;
	u32 max_eq_depth;
	u32 link_gbps;
	u32 api_version;
	u32 watchdog_hint_ms;
	u32 admin_timeout_hint_ms;

	u32 reorder;
	u32 reorder_window_us;
	u32 delay_us;
	u32 admin_delay_us;
	u32 fast_reg_delay_us;
	u32 rnr_delay_us;
	u32 timeout_ms;
	u32 reset_ms;
	u32 keep_alive_ms;
	u32 rnr_congestion_us;
	u32 rdma_us_per_mib;
	u32 wire_us_per_mib;

	u32 corrupt_byte;
	u32 fail_admin_after;
	u32 absurd_limits;
	u32 absurd_field;

	u32 alloc_mr;
	u32 duplicate_ah;
	u32 physical_mr;
	u32 network_stats;
	u32 low_latency;
	u32 interconnect_validity;
	u32 interconnect_ids;
	u32 reserved_noise;
	u32 lossy_flush;
	u32 late_packets;
	u32 peer_resets;
	u32 spurious_events;
	u32 empty_rdma_fails;
	u32 silent_qkey_drop;
	u32 silent_reset;
	u32 late_invalidation;
	u32 betray;
	u32 send_error_stops_qp;
	u32 recv_error_stops_qp;
	u32 lost_admin_interrupt_percent;
	u32 busy_destroy_percent;
	u32 short_commands;
	u32 long_commands;
	u32 other_checksum;
	u32 fast_reg_remote_write;
	u32 fast_reg_source;
	u32 late_after_timeout;
	u32 overflow_kills_cq;
	u32 wrong_qkey_status;
	u32 default_rnr_retries;

	u32 new_ah_ms;
	u32 unknown_sender_one_in;
	u32 new_ah_refuses_rdma;
	u32 busy_dereg;
	u32 busy_while_used;
	u32 busy_for_ever;
	u32 zone;
	u32 refuse_unknown_gid;
	u32 security_group;
	u32 broken_mr_pages;
	u32 duplicate_percent;
	u32 duplicate_delay_us;
	u32 not_ready;
	u32 not_ready_qp;
	u32 fast_reg_address_bits;
};

struct profile {
	const char *name;
	u16 device_id;
	u16 features;
	u16 vectors;
	u16 sub_cqs;
	u8 doorbell_bar;
	const char *settings[48];	/* names and values that differ from the defaults */
};

#define DEVICE_EFA0 0xefa0

const struct profile *profile_find(const char *name);
void settings_init(struct settings *settings, const struct profile *profile);

/* absurd_limits.c */
extern const char *absurd_field_names[];

/* These return NULL, or a message that the caller frees. */
char *parse_word(const char *what, const char *const *words, const char *text, u32 *value);
char *settings_set(struct settings *settings, const char *name, const char *value);
struct json_object *settings_to_json(struct settings *settings);

#endif
