// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The replies of the control commands that only look. */
#include <arpa/inet.h>

#include "control.h"
#include "lie.h"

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

/* A guest's text may lack its NUL, and may hold any bytes. */
static void add_text(struct json_object *json, const char *key, const char *text, size_t size)
{
	g_autofree char *valid = g_utf8_make_valid(text, strnlen(text, size));

	add_string(json, key, valid);
}

static struct json_object *describe_host(const struct host_info *info)
{
	struct json_object *json = json_object_new_object();

	add_text(json, "os_text", info->os_text, sizeof(info->os_text));
	add_number(json, "os_kind", info->os_kind);
	add_text(json, "kernel_text", info->kernel_text, sizeof(info->kernel_text));
	add_number(json, "kernel_number", info->kernel_number);
	add_number(json, "driver_version", info->driver_version);
	add_number(json, "pci_address", info->pci_address);
	add_number(json, "interface_revision", info->interface_revision);
	add_number(json, "flags", info->flags);
	return json;
}

static void add_names(struct json_object *json, const char *key, const char *const *names, u32 bits)
{
	struct json_object *array = json_object_new_array();

	for (u32 i = 0; names[i]; i++)
		if (bits & BIT(i))
			json_object_array_add(array, json_object_new_string(names[i]));
	json_object_object_add(json, key, array);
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
	add_names(json, "faults", fault_names, adapter->faults);
	add_names(json, "lies", lie_names, adapter->lies);
	json_object_object_add(json, "cannot_reach", cut_off);
	json_object_object_add(json, "holding", json_object_new_boolean(adapter->holding_writes));
	add_number(json, "writes_on_hold", adapter->held_writes.length);
	add_number(json, "bytes_in_flight", adapter->bytes_in_flight);
	add_number(json, "admin_pending", adapter->admin.pending.length);
	add_number(json, "dma_mappings", g_tree_nnodes(adapter->memory.mappings));
	json_object_object_add(json, "host_info",
			       adapter->has_host_info ? describe_host(&adapter->host_info) : NULL);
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

static struct json_object *describe_registration(const struct registration *record)
{
	struct json_object *json = json_object_new_object();

	add_string(json, "form", record->form);
	add_number(json, "start", record->start);
	add_number(json, "length", record->length);
	add_number(json, "page_bytes", record->page_bytes);
	add_number(json, "pages", record->pages);
	add_number(json, "runs", record->runs);
	add_number(json, "leaves", record->leaves);
	add_number(json, "chunks", record->chunks);
	json_object_object_add(json, "relaxed_ordering",
			       json_object_new_boolean(record->relaxed_ordering));
	return json;
}

static struct json_object *describe_registrations(struct adapter *adapter)
{
	const struct registration *ring = adapter->latest_registrations;
	struct json_object *latest = json_object_new_array();
	struct json_object *json = json_object_new_object();
	u64 total = adapter->registrations;

	for (u64 i = total - MIN(total, KEPT_REGISTRATIONS); i < total; i++)
		json_object_array_add(latest, describe_registration(&ring[i % KEPT_REGISTRATIONS]));
	add_number(json, "total", total);
	json_object_object_add(json, "latest", latest);
	return json;
}

struct json_object *report_registrations(struct fabric *fabric)
{
	return add_adapters(json_object_new_object(), fabric, describe_registrations);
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
