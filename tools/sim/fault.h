/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ways in which an adapter stops working on command. */
#ifndef SIM_FAULT_H
#define SIM_FAULT_H

#include "base.h"

struct adapter;

enum fault {
	FAULT_FATAL,
	FAULT_SILENT_FATAL,
	FAULT_HANG,
	FAULT_KEEP_ALIVE,
	FAULT_ADMIN,
	FAULT_INTERRUPTS,
	FAULT_INTERRUPT,
	FAULT_DEAD,
	FAULT_UNPLUGGED,
	FAULT_QP,
	FAULT_CQ,
	FAULT_INHERITED,
	FAULTS,
};

/* Those that STATUS shows, those that stop the registers, and those that stop every queue. */
#define FATAL_FAULTS	(BIT(FAULT_FATAL) | BIT(FAULT_SILENT_FATAL))
#define DEADLY_FAULTS	(BIT(FAULT_DEAD) | BIT(FAULT_UNPLUGGED))
#define HALTING_FAULTS	(FATAL_FAULTS | DEADLY_FAULTS | BIT(FAULT_HANG))

extern const char *const fault_names[FAULTS + 1];

void fault_inject(struct adapter *adapter, enum fault fault);
/* Called when the driver lets the adapter do DMA, or relies on that. */
void fault_check_inherited(struct adapter *adapter);
void fault_revive(struct adapter *adapter);
void faults_cure(struct adapter *adapter);

#endif
