// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fabric.h"
#include "request.h"

struct adapter *adapter_new(struct fabric *fabric, const char *name, const struct profile *profile)
{
	static const u8 gid[GID_BYTES] = { 0xfe, 0x80, [8] = 0x0e, 0xfa, 0x00, 0xff, 0xfe };
	struct adapter *adapter = g_new0(struct adapter, 1);
	u32 number = fabric->adapters->len + 1;

	adapter->fabric = fabric;
	adapter->clock = &fabric->clock;
	adapter->name = g_strdup(name);
	memcpy(adapter->gid, gid, GID_BYTES);
	adapter->gid[GID_BYTES - 2] = number >> 8;
	adapter->gid[GID_BYTES - 1] = number;
	adapter->profile = profile;
	adapter->cut_off = g_ptr_array_new();
	settings_init(&adapter->settings, profile);
	pci_init(&adapter->pci, profile);
	address_space_init(&adapter->memory);
	for (int i = 0; i < MAX_VECTORS; i++)
		adapter->vector_fds[i] = -1;
	for (int i = 0; i < OBJECT_KINDS; i++)
		table_init(&adapter->objects[i]);

	adapter->send_ring_fd = memfd_create("efa-send-rings", MFD_CLOEXEC);
	if (adapter->send_ring_fd < 0 || ftruncate(adapter->send_ring_fd, SEND_RING_BAR_BYTES))
		g_error("cannot create device memory: %s", g_strerror(errno));
	adapter->send_rings = mmap(NULL, SEND_RING_BAR_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
				   adapter->send_ring_fd, 0);
	if (adapter->send_rings == MAP_FAILED)
		g_error("cannot map device memory: %s", g_strerror(errno));

	g_ptr_array_add(fabric->adapters, adapter);
	return adapter;
}

/* Every adapter must be detached first, as their requests point at each other. */
void adapter_free(struct adapter *adapter)
{
	munmap(adapter->send_rings, SEND_RING_BAR_BYTES);
	close(adapter->send_ring_fd);
	for (int i = 0; i < OBJECT_KINDS; i++)
		table_destroy(&adapter->objects[i]);
	address_space_destroy(&adapter->memory);
	g_ptr_array_unref(adapter->cut_off);
	g_free(adapter->name);
	g_free(adapter);
}

void adapter_attach(struct adapter *adapter)
{
	adapter->attached = true;
	requests_wake(&adapter->fabric->stalled, G_MAXUINT);
}

void adapter_detach(struct adapter *adapter)
{
	adapter->attached = false;
	adapter->eq_numbers_issued = 0;
	adapter_reset_function(adapter);
	for (int i = 0; i < MAX_VECTORS; i++)
		adapter_set_vector(adapter, i, -1);
	address_space_destroy(&adapter->memory);
	address_space_init(&adapter->memory);
}

static void discard_object(struct adapter *adapter, enum object_kind kind, void *object)
{
	switch (kind) {
	case OBJECT_QP:
		qp_free(object);
		break;
	case OBJECT_MR:
		mr_free(adapter, object);
		break;
	default:
		table_remove(&adapter->objects[kind], object);
	}
}

void adapter_reset(struct adapter *adapter)
{
	count(adapter, C_RESETS, 1);
	faults_cure(adapter);
	adapter->excused = 0;
	admin_reset(adapter);
	adapter->has_host_info = false;
	landings_discard(adapter);
	requests_discard(&adapter->orphans);
	for (int kind = 0; kind < OBJECT_KINDS; kind++) {
		struct table *table = &adapter->objects[kind];
		void *object;

		adapter->alive_at_last_reset[kind] = table->count;
		adapter->alive_at_any_reset += table->count;
		for (u32 cursor = 0; (object = table_next(table, &cursor));)
			discard_object(adapter, kind, object);
		table_destroy(table);
		table_init(table);
	}
	ah_note_restart(adapter);
}

void adapter_power_on(struct adapter *adapter)
{
	timer_stop(&adapter->reset_timer);
	adapter->reset_phase = RESET_IDLE;
	memset(adapter->registers, 0, sizeof(adapter->registers));
	adapter_reset(adapter);
}

void adapter_reset_function(struct adapter *adapter)
{
	adapter_power_on(adapter);
	pci_init(&adapter->pci, adapter->profile);
}

void adapter_write_config(struct adapter *adapter, u32 offset, const u8 *data, u32 size)
{
	bool was_master = pci_is_bus_master(&adapter->pci);

	if (pci_write_config(&adapter->pci, offset, data, size))
		adapter_reset_function(adapter);
	if (!was_master)
		fault_check_inherited(adapter);
}

void adapter_set_vector(struct adapter *adapter, u32 vector, int fd)
{
	if (adapter->vector_fds[vector] >= 0)
		close(adapter->vector_fds[vector]);
	adapter->vector_fds[vector] = fd;
}

bool adapter_interrupt(struct adapter *adapter, u32 vector)
{
	if (adapter->vector_fds[vector] < 0 || adapter_has_fault(adapter, FAULT_INTERRUPTS))
		return false;
	count(adapter, C_INTERRUPTS, 1);
	eventfd_write(adapter->vector_fds[vector], 1);
	return true;
}

/*
 * Most steps run at once, which costs the host no wake-up. One in eight
 * straggles for long enough that an emulated guest can ring another doorbell.
 */
static u32 jitter(struct adapter *adapter)
{
	u32 window = adapter->settings.reorder_window_us;

	switch (random_below(adapter->clock, 8)) {
	case 0:
		return random_below(adapter->clock, window + 1);
	case 1:
	case 2:
		return random_below(adapter->clock, window / 4 + 1);
	default:
		return 0;
	}
}

void adapter_schedule(struct adapter *adapter, struct timer *timer, u64 delay)
{
	bool reorder = adapter->settings.reorder;

	timer_start(adapter->clock, timer, delay + (reorder ? jitter(adapter) : 0), reorder);
}

void adapter_note_order(struct adapter *adapter, enum counter counter, u64 *latest, u64 serial)
{
	if (serial < *latest)
		count(adapter, counter, 1);
	else
		*latest = serial;
}
