// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event queues, which tell the driver that an armed CQ has fired. */
#include "objects.h"

int admin_create_eq(struct admin_call *call)
{
	const struct create_eq_command *in = &call->in.create_eq;
	struct adapter *adapter = call->adapter;
	struct eq *eq;

	if (!adapter_has_feature(adapter, FEATURE_EVENTS) || !is_power_of_2(in->depth) ||
	    in->depth > adapter->settings.max_eq_depth || in->vector >= adapter->profile->vectors ||
	    in->format * sizeof(u32) != sizeof(struct eq_entry) || !in->event_types)
		return admin_reject(call, V_ADMIN_PARAMETER,
				    "depth %u, vector %u, format %u, types %#x", in->depth,
				    in->vector, in->format, in->event_types);
	if (!dma_check_ring(adapter, in->address, in->depth * sizeof(struct eq_entry), "EQ"))
		return ADMIN_BAD_PARAMETER;

	eq = table_add(&adapter->objects[OBJECT_EQ], sizeof(*eq), adapter->settings.max_eqs);
	if (!eq)
		return ADMIN_NO_RESOURCES;
	eq->address = in->address;
	eq->depth = in->depth;
	eq->vector = in->vector;
	adapter->eq_numbers_issued = MAX(adapter->eq_numbers_issued, eq->object.index + 1);
	call->out.number = eq->object.index;
	return ADMIN_OK;
}

/* Never refused, as a shutdown destroys EQs under live CQs. */
int admin_destroy_eq(struct admin_call *call)
{
	struct eq *eq = admin_find(call, OBJECT_EQ, call->in.number);
	struct table *objects = call->adapter->objects;
	struct cq *cq;

	if (!eq)
		return ADMIN_BAD_PARAMETER;
	for (u32 cursor = 0; (cq = table_next(&objects[OBJECT_CQ], &cursor));)
		if (cq->eq == eq)
			cq->eq = NULL;
	table_remove(&objects[OBJECT_EQ], &eq->object);
	return ADMIN_OK;
}

static void signal_if_due(struct adapter *adapter, struct eq *eq)
{
	if (!eq->armed || !eq->unsignalled)
		return;
	eq->armed = false;
	eq->unsignalled = false;
	if (adapter_has_fault(adapter, FAULT_INTERRUPT))
		adapter->faults &= ~BIT(FAULT_INTERRUPT);
	else
		adapter_interrupt(adapter, eq->vector);
}

void eq_doorbell(struct adapter *adapter, u32 value)
{
	u32 number = field_get(EQ_DOORBELL_NUMBER, value);
	struct eq *eq = table_get(&adapter->objects[OBJECT_EQ], number);

	count(adapter, C_DOORBELLS, 1);
	count(adapter, C_EQ_DOORBELLS, 1);
	/* A late interrupt may rearm an EQ that has just gone. */
	if (number >= adapter->eq_numbers_issued)
		violation(adapter, V_STALE_DOORBELL, "there never was an EQ %u", number);
	if (eq && value & DOORBELL_ARM && !adapter_is_halted(adapter)) {
		eq->armed = true;
		signal_if_due(adapter, eq);
	}
}

void eq_post(struct adapter *adapter, struct eq *eq, u16 cq_number)
{
	struct eq_entry entry = { .header = ring_phase(eq->produced, eq->depth), .cq = cq_number };

	dma_publish(adapter, eq->address + eq->produced++ % eq->depth * sizeof(entry), &entry,
		    sizeof(entry), 0, 1);
	eq->unsignalled = true;
	signal_if_due(adapter, eq);
}
