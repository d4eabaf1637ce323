// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion counters: values that the device keeps, and writes to memory when they change. */
#include "objects.h"

/* So that a driver which keeps 16 bits of a handle is found out. */
#define HANDLE_MARK 0x70000

static struct completion_counter *find_counter(struct admin_call *call)
{
	return admin_find(call, OBJECT_COUNTER, call->in.handle ^ HANDLE_MARK);
}

static void set_value(struct adapter *adapter, struct completion_counter *counter, u64 value)
{
	counter->value = value & COUNTER_MAX_VALUE;
	dma_write(adapter, counter->address, &counter->value, sizeof(counter->value));
}

int admin_create_counter(struct admin_call *call)
{
	struct object *uar = admin_find(call, OBJECT_UAR, call->in.create_counter.uar);
	u64 address = call->in.create_counter.address;
	struct adapter *adapter = call->adapter;
	struct completion_counter *counter;

	if (!uar)
		return ADMIN_BAD_PARAMETER;
	if (address % sizeof(counter->value))
		return admin_reject(call, V_ADMIN_PARAMETER, "address %#llx", address);
	counter = table_add(&adapter->objects[OBJECT_COUNTER], sizeof(*counter),
			    adapter->settings.max_counters);
	if (!counter)
		return ADMIN_NO_RESOURCES;
	counter->uar = uar;
	uar->users++;
	counter->address = address;
	call->out.handle = counter->object.index ^ HANDLE_MARK;
	return ADMIN_OK;
}

int admin_destroy_counter(struct admin_call *call)
{
	struct completion_counter *counter = find_counter(call);
	int status = admin_may_destroy(call, (struct object *)counter);

	if (status)
		return status;
	counter->uar->users--;
	table_remove(&call->adapter->objects[OBJECT_COUNTER], &counter->object);
	return ADMIN_OK;
}

/* Each event of the command must now go to @counter, which may be NULL. */
static int check_events(struct admin_call *call, const struct qp *qp,
			const struct completion_counter *counter)
{
	u32 events = call->in.attach_counter.events;
	bool valid = events;

	for (int event = 0; event < COUNTED_EVENTS; event++)
		valid &= !(events & BIT(event)) || qp->counters[event] == counter;
	if (!valid)
		return admin_reject(call, V_ADMIN_PARAMETER, "events %#x of QP %#x", events,
				    qp->number);
	return ADMIN_OK;
}

int admin_attach_counter(struct admin_call *call)
{
	struct qp *qp = admin_find_qp(call, call->in.attach_counter.qp);
	struct completion_counter *counter = find_counter(call);

	/* Nothing says in which states it works, so trying is no violation. */
	if (!qp || !counter || check_events(call, qp, NULL) || qp->state > QP_INIT)
		return ADMIN_BAD_PARAMETER;
	for (int event = 0; event < COUNTED_EVENTS; event++) {
		if (call->in.attach_counter.events & BIT(event)) {
			qp->counters[event] = counter;
			counter->object.users++;
		}
	}
	return ADMIN_OK;
}

void qp_detach_counters(struct qp *qp, u32 events)
{
	for (int event = 0; event < COUNTED_EVENTS; event++) {
		if (events & BIT(event) && qp->counters[event]) {
			qp->counters[event]->object.users--;
			qp->counters[event] = NULL;
		}
	}
}

int admin_detach_counter(struct admin_call *call)
{
	struct qp *qp = admin_find_qp(call, call->in.attach_counter.qp);
	struct completion_counter *counter = find_counter(call);

	if (!qp || !counter || check_events(call, qp, counter))
		return ADMIN_BAD_PARAMETER;
	qp_detach_counters(qp, call->in.attach_counter.events);
	return ADMIN_OK;
}

int admin_change_counter(struct admin_call *call)
{
	struct completion_counter *counter = find_counter(call);
	u64 value = call->in.change_counter.value;

	if (!counter)
		return ADMIN_BAD_PARAMETER;
	if (value > COUNTER_MAX_VALUE)
		return admin_reject(call, V_ADMIN_PARAMETER, "value %#llx", value);
	if (call->in.change_counter.operation == COUNTER_ADD)
		value += counter->value;
	set_value(call->adapter, counter, value);
	return ADMIN_OK;
}

void qp_count_event(struct qp *qp, enum counted_event event)
{
	struct completion_counter *counter = qp->counters[event];

	if (counter)
		set_value(qp->adapter, counter, counter->value + 1);
}

void qp_count_completion(struct qp *qp, const struct cqe *entry)
{
	static const enum counted_event successes[] = {
		[OP_SEND] = COUNT_SEND, [OP_READ] = COUNT_READ, [OP_WRITE] = COUNT_WRITE,
	};
	u32 opcode = field_get(CQE_OPCODE, entry->flags);

	if (opcode >= G_N_ELEMENTS(successes) || entry->flags & CQE_UNSOLICITED)
		return;
	/* Each error follows its success. */
	qp_count_event(qp, (entry->flags & CQE_RECV_QUEUE ? COUNT_RECV : successes[opcode]) +
			   !!entry->status);
}
