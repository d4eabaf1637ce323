// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The replies of the control commands that only look. */
#include <arpa/inet.h>

#include "control.h"
#include "objects.h"

static void add_number(struct json_object *json, const char *key, u64 value)
{
	json_object_object_add(json, key, json_object_new_uint64(value));
}

static void add_string(struct json_object *json, const char *key, const char *value)
{
	json_object_object_add(json, key, json_object_new_string(value));
}

/* Adds "adapters" to @json, and returns @json. */
static struct json_object *add_adapters(struct json_object *json, struct fabric *fabric,
					struct json_object *(*describe)(struct adapter *))
{
	struct json_object *adapters = json_object_new_object();

	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];

		json_object_object_add(adapters, adapter->name, describe(adapter));
	}
	json_object_object_add(json, "adapters", adapters);
	return json;
}

static struct json_object *describe_adapter(struct adapter *adapter)
{
	struct json_object *cut_off = json_object_new_array();
	struct json_object *json = json_object_new_object();
	char gid[INET6_ADDRSTRLEN];

	for (u32 i = 0; i < adapter->cut_off->len; i++) {
		struct adapter *peer = adapter->cut_off->pdata[i];

		json_object_array_add(cut_off, json_object_new_string(peer->name));
	}
	add_string(json, "profile", adapter->profile->name);
	add_string(json, "gid", inet_ntop(AF_INET6, adapter->gid, gid, sizeof(gid)));
	json_object_object_add(json, "attached", json_object_new_boolean(adapter->attached));
	json_object_object_add(json, "cannot_reach", cut_off);
	json_object_object_add(json, "holding", json_object_new_boolean(adapter->holding_writes));
	add_number(json, "writes_on_hold", adapter->held_writes.length);
	add_number(json, "dma_mappings", g_tree_nnodes(adapter->memory.mappings));
	return json;
}

struct json_object *report_adapters(struct fabric *fabric)
{
	return add_adapters(json_object_new_object(), fabric, describe_adapter);
}

static struct json_object *describe_settings(struct adapter *adapter)
{
	return settings_to_json(&adapter->settings);
}

struct json_object *report_settings(struct fabric *fabric)
{
	return add_adapters(json_object_new_object(), fabric, describe_settings);
}

static struct json_object *describe_counters(struct adapter *adapter)
{
	return counters_to_json(&adapter->counters);
}

struct json_object *report_counters(struct fabric *fabric)
{
	struct counters total = {};

	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];

		counters_add(&total, &adapter->counters);
	}
	return add_adapters(counters_to_json(&total), fabric, describe_counters);
}

static struct json_object *describe_objects(struct adapter *adapter)
{
	struct json_object *at_last_reset = json_object_new_object();
	struct json_object *live = json_object_new_object();
	struct json_object *json = json_object_new_object();

	for (int kind = 0; kind < OBJECT_KINDS; kind++) {
		add_number(live, object_names[kind], adapter->objects[kind].count);
		add_number(at_last_reset, object_names[kind], adapter->alive_at_last_reset[kind]);
	}
	json_object_object_add(json, "live", live);
	json_object_object_add(json, "at_last_reset", at_last_reset);
	add_number(json, "at_any_reset", adapter->alive_at_any_reset);
	return json;
}

struct json_object *report_objects(struct fabric *fabric)
{
	struct json_object *json = json_object_new_object();
	u64 live = 0, at_last_reset = 0, at_any_reset = 0;

	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];

		for (int kind = 0; kind < OBJECT_KINDS; kind++) {
			live += adapter->objects[kind].count;
			at_last_reset += adapter->alive_at_last_reset[kind];
		}
		at_any_reset += adapter->alive_at_any_reset;
	}
	add_number(json, "live", live);
	add_number(json, "at_last_reset", at_last_reset);
	add_number(json, "at_any_reset", at_any_reset);
	return add_adapters(json, fabric, describe_objects);
}

struct json_object *report_violations(struct fabric *fabric)
{
	struct json_object *details = json_object_new_array();
	struct json_object *kinds = json_object_new_object();
	struct json_object *json = json_object_new_object();
	u64 total = 0;

	for (int kind = 0; kind < VIOLATION_KINDS; kind++) {
		total += fabric->violation_counts[kind];
		if (fabric->violation_counts[kind])
			add_number(kinds, violation_names[kind], fabric->violation_counts[kind]);
	}
	for (u32 i = 0; i < fabric->violations->len; i++) {
		struct violation *record = &g_array_index(fabric->violations, struct violation, i);
		struct json_object *detail = json_object_new_object();

		add_string(detail, "adapter", record->adapter);
		add_string(detail, "name", violation_names[record->kind]);
		add_string(detail, "detail", record->detail);
		json_object_array_add(details, detail);
	}
	add_number(json, "total", total);
	json_object_object_add(json, "kinds", kinds);
	json_object_object_add(json, "violations", details);
	return json;
}
