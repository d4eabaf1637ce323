// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "queue_abi.h"
#include "settings.h"

struct setting {
	const char *name;
	size_t offset;
	u32 initial;
	u32 min;
	u32 max;
	bool power_of_2;
	const char *const *words;	/* names of the values, if not a number */
};

static const char *const switch_words[] = { "off", "on", NULL };
static const char *const alloc_mr_words[] = {
	"works", "absent", "unusable", "unsupported", "illegal", NULL
};

static const char *const send_error_words[] = { "off", "on", "err", NULL };
static const char *const absurdity_words[] = { "off", "zeros", "ones", "odd", NULL };
static const char *const duplicate_ah_words[] = { "new", "refuse", "alias", NULL };
static const char *const busy_words[] = { "none", "qp", "cq", "ah", "mr", "uar", "pd", NULL };
static const char *const betrayal_words[] = {
	"none", "completion", "invalidation", "deregistration", "immediate", "sender",
	"write_order", "protection_domain", "unused_key", NULL
};

static const char *const validity_words[] = {
	"0", "1", "2", "3", "4", "5", "6", "7", [VALIDITY_RANDOM] = "random", NULL
};

#define SETTING(field, ...) { #field, offsetof(struct settings, field), .initial = __VA_ARGS__ }
#define SWITCH(field, on) SETTING(field, on, .words = switch_words)

#define MINUTE_US 60000000
#define HOUR_MS 3600000

static const struct setting table[] = {
	SETTING(capabilities, CAP_READ | CAP_RNR_RETRY | CAP_WRITE, .max = 0x7ff),
	SETTING(mtu, 8928, .min = 256, .max = 8928),
	SETTING(max_rdma_bytes, BIT(30), .max = BIT(30)),
	SETTING(max_qps, MAX_QPS, .max = MAX_QPS),
	SETTING(max_cqs, MAX_CQS, .max = MAX_CQS),
	SETTING(max_eqs, 32, .max = 32),
	SETTING(max_pds, 256, .max = 0xffff),
	SETTING(max_uars, MAX_UARS, .max = MAX_UARS),
	SETTING(max_ahs, 1024, .max = 0xffff),
	SETTING(max_counters, 256, .max = 0xffff),
	SETTING(max_mrs, 262144, .max = KEY_INDEX),
	SETTING(max_mr_pages, 25165824, .max = BIT(26)),
	SETTING(max_page_shift, 31, .min = 31, .max = DMA_WIDTH - 1),
	SETTING(max_fast_reg_pages, 256, .max = BIT(16)),
	SETTING(max_sq_depth, 4096, .max = BIT(15), .power_of_2 = true),
	SETTING(min_sq_depth, 32, .max = BIT(15)),
	SETTING(max_batch, 16, .max = 0xffff),
	SETTING(max_rq_descriptors, BIT(15), .max = BIT(15), .power_of_2 = true),
	SETTING(max_cq_depth, BIT(15), .max = BIT(15), .power_of_2 = true),
	SETTING(max_eq_depth, 1024, .max = BIT(15), .power_of_2 = true),
	SETTING(link_gbps, 100, .max = 0xffff),
	SETTING(api_version, 1, .min = 1, .max = API_LONG_COMMANDS),
	SETTING(watchdog_hint_ms, 0, .max = 0xffff),
	SETTING(admin_timeout_hint_ms, 0, .max = 0xffff),

	SWITCH(reorder, true),
	SETTING(reorder_window_us, 400, .max = MINUTE_US),
	SETTING(delay_us, 0, .max = MINUTE_US),
	SETTING(admin_delay_us, 0, .max = MINUTE_US),
	SETTING(fast_reg_delay_us, 50, .max = MINUTE_US),
	SETTING(rnr_delay_us, 250, .min = 1, .max = MINUTE_US),
	SETTING(timeout_ms, 2000, .min = 1, .max = HOUR_MS),
	SETTING(reset_ms, 150, .max = HOUR_MS),
	SETTING(keep_alive_ms, 1000, .max = HOUR_MS),
	SETTING(rnr_congestion_us, 0, .max = MINUTE_US),
	SETTING(rdma_us_per_mib, 0, .max = MINUTE_US),
	SETTING(wire_us_per_mib, 0, .max = MINUTE_US),

	SETTING(corrupt_byte, 0, .max = BIT(30)),
	SETTING(fail_admin_after, 0, .max = G_MAXUINT32),
	SETTING(betray, BETRAY_NONE, .words = betrayal_words),
	SETTING(absurd_limits, ABSURD_OFF, .words = absurdity_words),
	SETTING(absurd_field, 0, .words = absurd_field_names),

	SETTING(alloc_mr, ALLOC_MR_WORKS, .words = alloc_mr_words),
	SETTING(duplicate_ah, DUPLICATE_AH_NEW, .words = duplicate_ah_words),
	SWITCH(physical_mr, true),
	SWITCH(network_stats, false),
	SWITCH(low_latency, false),
	SETTING(interconnect_validity, VALIDITY_RANDOM, .words = validity_words),
	SETTING(interconnect_ids, 0, .max = 0xffffff),
	SWITCH(reserved_noise, true),
	SWITCH(lossy_flush, true),
	SWITCH(late_packets, true),
	SWITCH(peer_resets, true),
	SWITCH(spurious_events, true),
	SWITCH(empty_rdma_fails, true),
	SWITCH(silent_qkey_drop, false),
	SWITCH(silent_reset, false),
	SWITCH(late_invalidation, false),
	SETTING(send_error_stops_qp, SEND_ERROR_HARMLESS, .words = send_error_words),
	SWITCH(recv_error_stops_qp, false),
	SETTING(lost_admin_interrupt_percent, 0, .max = 100),
	SETTING(busy_destroy_percent, 0, .max = 100),
	SWITCH(short_commands, true),
	SWITCH(long_commands, true),
	SWITCH(other_checksum, false),
	SWITCH(fast_reg_remote_write, true),
	SWITCH(fast_reg_source, true),
	SWITCH(late_after_timeout, false),
	SWITCH(overflow_kills_cq, false),
	SETTING(wrong_qkey_status, STATUS_NO_DEST_QP, .min = STATUS_BAD_RKEY,
		.max = STATUS_UNREACHABLE),
	SETTING(default_rnr_retries, RNR_FOR_EVER, .max = RNR_FOR_EVER),

	SETTING(new_ah_ms, 100, .max = HOUR_MS),
	SETTING(unknown_sender_one_in, 1000, .max = G_MAXINT32),
	SWITCH(new_ah_refuses_rdma, false),
	SETTING(busy_dereg, 1, .max = G_MAXUINT32),
	SWITCH(busy_while_used, false),
	SETTING(busy_for_ever, BUSY_NONE, .words = busy_words),
	SETTING(zone, 0, .max = 0xffff),
	SWITCH(refuse_unknown_gid, true),
	SETTING(security_group, 0, .max = 0xffff),
	SETTING(broken_mr_pages, BIT(19), .max = BIT(26)),
	SETTING(duplicate_percent, 0, .max = 100),
	SETTING(duplicate_delay_us, 1000, .max = MINUTE_US),
	SWITCH(not_ready, false),
	SETTING(not_ready_qp, 0, .max = 0xffff),
	SETTING(fast_reg_address_bits, 64, .min = 32, .max = 64),
};

static const struct profile profiles[] = {
	{
		.name = "default", .device_id = 0xefa1, .features = 0xfe,
		.vectors = 33, .sub_cqs = 1, .doorbell_bar = 4,
	}, {
		.name = "old", .device_id = DEVICE_EFA0, .features = 0x7e,
		.vectors = 1, .sub_cqs = 2, .doorbell_bar = 4,
		.settings = {
			"capabilities", "0x02", "max_batch", "0", "min_sq_depth", "0",
			"max_eqs", "0", "alloc_mr", "absent", "link_gbps", "0",
		},
	}, {
		.name = "read-only", .device_id = 0xefa2, .features = 0xfe,
		.vectors = 33, .sub_cqs = 1, .doorbell_bar = 4,
		.settings = { "capabilities", "0x03" },
	}, {
		.name = "new", .device_id = 0xefa3, .features = 0x2fe,
		.vectors = 33, .sub_cqs = 1, .doorbell_bar = 4,
		.settings = {
			"capabilities", "0x1f", "max_sq_depth", "2048", "duplicate_ah", "refuse",
			"network_stats", "on", "low_latency", "on", "broken_mr_pages", "0",
			"link_gbps", "400",
		},
	}, {
		.name = "efa4", .device_id = 0xefa4, .features = 0x2fe,
		.vectors = 33, .sub_cqs = 1, .doorbell_bar = 4,
		.settings = {
			"capabilities", "0x63f", "max_sq_depth", "2048", "duplicate_ah", "refuse",
			"network_stats", "on", "low_latency", "on", "broken_mr_pages", "0",
			"link_gbps", "1600", "api_version", "3", "max_page_shift", "47",
		},
	}, {
		.name = "tight", .device_id = 0xefa1, .features = 0xfe,
		.vectors = 2, .sub_cqs = 2, .doorbell_bar = 0,
		.settings = {
			"max_batch", "2", "min_sq_depth", "16", "max_sq_depth", "64",
			"max_eqs", "1", "max_qps", "8", "max_ahs", "4", "max_mrs", "64",
			"max_uars", "16", "reset_ms", "800", "silent_reset", "on",
			"keep_alive_ms", "0", "duplicate_ah", "alias", "silent_qkey_drop", "on",
			"send_error_stops_qp", "on", "recv_error_stops_qp", "on",
			"lost_admin_interrupt_percent", "2", "busy_destroy_percent", "25",
			"late_invalidation", "on",
		},
	},
};

const struct profile *profile_find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++)
		if (g_str_equal(profiles[i].name, name))
			return &profiles[i];
	return NULL;
}

static u32 *value_of(struct settings *settings, const struct setting *setting)
{
	return (void *)settings + setting->offset;
}

void settings_init(struct settings *settings, const struct profile *profile)
{
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		*value_of(settings, &table[i]) = table[i].initial;
	for (const char *const *pair = profile->settings; *pair; pair += 2) {
		char *error = settings_set(settings, pair[0], pair[1]);

		if (error)
			g_error("profile %s: %s", profile->name, error);
	}
}

char *parse_word(const char *what, const char *const *words, const char *text, u32 *value)
{
	g_autofree char *choices = g_strjoinv(", ", (char **)words);

	for (u32 i = 0; words[i]; i++) {
		if (g_str_equal(words[i], text)) {
			*value = i;
			return NULL;
		}
	}
	return g_strdup_printf("%s must be one of: %s", what, choices);
}

static char *parse_number(const struct setting *setting, const char *text, u32 *value)
{
	bool hex = g_str_has_prefix(text, "0x");
	guint64 number;

	if (!g_ascii_string_to_unsigned(hex ? text + 2 : text, hex ? 16 : 10, setting->min,
					setting->max, &number, NULL) ||
	    (setting->power_of_2 && !is_power_of_2(number)))
		return g_strdup_printf("%s must be a %s from %u to %u", setting->name,
				       setting->power_of_2 ? "power of two" : "number",
				       setting->min, setting->max);
	*value = number;
	return NULL;
}

char *settings_set(struct settings *settings, const char *name, const char *value)
{
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		const struct setting *setting = &table[i];

		if (!g_str_equal(setting->name, name))
			continue;
		if (setting->words)
			return parse_word(name, setting->words, value, value_of(settings, setting));
		return parse_number(setting, value, value_of(settings, setting));
	}
	return g_strdup_printf("no setting '%s'; 'settings' lists them", name);
}

struct json_object *settings_to_json(struct settings *settings)
{
	struct json_object *json = json_object_new_object();

	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		const struct setting *setting = &table[i];
		u32 value = *value_of(settings, setting);

		json_object_object_add(json, setting->name,
				       setting->words ?
				       json_object_new_string(setting->words[value]) :
				       json_object_new_uint64(value));
	}
	return json;
}
