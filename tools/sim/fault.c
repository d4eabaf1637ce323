// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a fault does at once. Each part of the model tests for those that last. */
#include "fabric.h"
#include "request.h"

const char *const fault_names[FAULTS + 1] = {
	[FAULT_FATAL] = "fatal",
	[FAULT_SILENT_FATAL] = "silent_fatal",
	[FAULT_HANG] = "hang",
	[FAULT_KEEP_ALIVE] = "keep_alive",
	[FAULT_ADMIN] = "admin",
	[FAULT_INTERRUPTS] = "interrupts",
	[FAULT_INTERRUPT] = "interrupt",
	[FAULT_DEAD] = "dead",
	[FAULT_UNPLUGGED] = "unplugged",
	[FAULT_QP] = "qp",
	[FAULT_CQ] = "cq",
	[FAULT_INHERITED] = "inherited",
};

/* Drops all work. The objects stay, for the reset to count. */
static void halt(struct adapter *adapter)
{
	struct qp *qp;

	admin_discard_commands(adapter);
	landings_discard(adapter);
	requests_discard(&adapter->orphans);
	for (u32 cursor = 0; (qp = table_next(&adapter->objects[OBJECT_QP], &cursor));)
		qp_halt(qp);
}

static void fail_qps(struct adapter *adapter)
{
	struct qp *qp;

	for (u32 cursor = 0; (qp = table_next(&adapter->objects[OBJECT_QP], &cursor));)
		if (qp->state == QP_RTS)
			qp_fail(qp);
}

static void kill_cqs(struct adapter *adapter)
{
	struct cq *cq;

	for (u32 cursor = 0; (cq = table_next(&adapter->objects[OBJECT_CQ], &cursor));)
		cq_kill(cq);
}

void fault_inject(struct adapter *adapter, enum fault fault)
{
	switch (fault) {
	case FAULT_QP:
		if (!adapter_is_halted(adapter))
			fail_qps(adapter);
		return;
	case FAULT_CQ:
		if (!adapter_is_halted(adapter))
			kill_cqs(adapter);
		return;
	case FAULT_FATAL:
		async_post(adapter, ASYNC_FATAL);
		break;
	case FAULT_ADMIN:
		admin_discard_commands(adapter);
		break;
	case FAULT_DEAD:
	case FAULT_UNPLUGGED:
		timer_stop(&adapter->reset_timer);
		break;
	default:
		break;
	}
	adapter->faults |= BIT(fault);
	if (adapter_is_halted(adapter))
		halt(adapter);
}

void fault_check_inherited(struct adapter *adapter)
{
	if (adapter_has_fault(adapter, FAULT_INHERITED) && pci_is_bus_master(&adapter->pci))
		violation(adapter, V_DMA_INHERITED, "the last kernel's queues can reach memory");
}

/* Configuration space stays, as nothing tells the host to restore it. */
void fault_revive(struct adapter *adapter)
{
	if (!(adapter->faults & DEADLY_FAULTS))
		return;
	/* Left dead, for the power-on to cure. */
	adapter->faults = BIT(FAULT_DEAD);
	adapter_power_on(adapter);
	/* The driver cannot know which of its writes were lost. */
	adapter->excused = BIT(V_READ_REPLY_UNSET) | BIT(V_ADMIN_NOT_READY) | BIT(V_RING_CONFIG);
}

void faults_cure(struct adapter *adapter)
{
	if (adapter_is_halted(adapter))
		requests_wake(&adapter->fabric->stalled, G_MAXUINT);
	/* QEMU resets a function when its slot loses power. */
	adapter->faults &= adapter->attached ? BIT(FAULT_UNPLUGGED) : 0;
}
