// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The async event queue, and its keep-alives. */
#include "adapter.h"

/* How often to look whether keep-alives have been switched on again. */
#define SILENT_PERIOD_MS 1000

void async_post(struct adapter *adapter, u16 group)
{
	struct admin *admin = &adapter->admin;
	struct admin_ring *ring = &admin->events;
	struct async_event event = {
		.group = group,
		.flags = ring_phase(ring->position, AENQ_DEPTH),
		.timestamp = adapter->clock->now,
	};

	if (!ring->address || !(admin->enabled_groups & BIT(group)) ||
	    adapter_is_halted(adapter) ||
	    ring->position - admin->events_consumed == AENQ_DEPTH)
		return;
	dma_publish(adapter, ring->address + ring->position++ % AENQ_DEPTH * sizeof(event), &event,
		    sizeof(event), offsetof(struct async_event, flags), 1);
	admin_interrupt(adapter, ring);
}

static void start_keep_alive(struct adapter *adapter)
{
	timer_start(adapter->clock, &adapter->admin.keep_alive,
		    (adapter->settings.keep_alive_ms ?: SILENT_PERIOD_MS) * USEC_PER_MSEC, false);
}

static void send_keep_alive(struct timer *timer)
{
	struct adapter *adapter = container_of(timer, struct adapter, admin.keep_alive);

	if (adapter->settings.keep_alive_ms && !adapter_has_fault(adapter, FAULT_KEEP_ALIVE))
		async_post(adapter, ASYNC_KEEP_ALIVE);
	start_keep_alive(adapter);
}

void async_enable(struct adapter *adapter, u32 groups)
{
	adapter->admin.enabled_groups = groups;
	adapter->admin.keep_alive.expire = send_keep_alive;
	start_keep_alive(adapter);
}

void async_doorbell(struct adapter *adapter, u32 consumed)
{
	struct admin *admin = &adapter->admin;

	/* An interrupt handler may still be running when a reset ends. */
	if (!admin->events.address)
		return;
	if (consumed - admin->events_consumed > admin->events.position - admin->events_consumed)
		violation(adapter, V_AENQ_DOORBELL, "%u consumed, after %u, of %u", consumed,
			  admin->events_consumed, admin->events.position);
	else
		admin->events_consumed = consumed;
}
