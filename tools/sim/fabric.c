// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric.h"
#include "request.h"

struct fabric *fabric_new(u32 seed)
{
	struct fabric *fabric = g_new0(struct fabric, 1);

	clock_init(&fabric->clock, seed);
	fabric->adapters = g_ptr_array_new();
	fabric->violations = g_array_new(false, false, sizeof(struct violation));
	return fabric;
}

void fabric_free(struct fabric *fabric)
{
	for (u32 i = 0; i < fabric->adapters->len; i++)
		adapter_detach(fabric->adapters->pdata[i]);
	for (u32 i = 0; i < fabric->adapters->len; i++)
		adapter_free(fabric->adapters->pdata[i]);
	g_ptr_array_unref(fabric->adapters);
	g_array_unref(fabric->violations);
	clock_destroy(&fabric->clock);
	g_free(fabric);
}

struct adapter *fabric_find_name(struct fabric *fabric, const char *name)
{
	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];

		if (g_str_equal(adapter->name, name))
			return adapter;
	}
	return NULL;
}

struct adapter *fabric_find_gid(struct fabric *fabric, const u8 *gid)
{
	for (u32 i = 0; i < fabric->adapters->len; i++) {
		struct adapter *adapter = fabric->adapters->pdata[i];

		if (!memcmp(adapter->gid, gid, GID_BYTES))
			return adapter;
	}
	return NULL;
}

static bool is_on_fabric(const struct adapter *adapter)
{
	return adapter && adapter->attached && !adapter_is_halted(adapter);
}

bool fabric_reaches(struct adapter *from, struct adapter *to)
{
	return is_on_fabric(from) && is_on_fabric(to) &&
	       from->settings.security_group == to->settings.security_group &&
	       !g_ptr_array_find(from->cut_off, to, NULL);
}

void fabric_set_path(struct adapter *from, struct adapter *to, bool open)
{
	g_ptr_array_remove(from->cut_off, to);
	if (open)
		requests_wake(&from->fabric->stalled, G_MAXUINT);
	else
		g_ptr_array_add(from->cut_off, to);
}

void fabric_hold_writes(struct adapter *from, bool hold)
{
	from->holding_writes = hold;
	if (!hold)
		requests_wake(&from->held_writes, G_MAXUINT);
}
