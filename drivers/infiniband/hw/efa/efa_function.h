/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The PCI function, which outlives the adapter's faults and its struct efa_dev. */
#ifndef EFA_FUNCTION_H
#define EFA_FUNCTION_H

#include <net/devlink.h>

#include "efa_setup.h"

/* Reasons that the adapter may not be started. */
enum efa_hold {
	EFA_HOLD_UNBOUND,
	EFA_HOLD_SHUTDOWN,
	EFA_HOLD_SUSPEND,
	EFA_HOLD_RESET,
	EFA_HOLD_PCI_ERROR,
};

enum efa_function_state {
	EFA_FUNCTION_RUNNING,
	/* It has failed, and devlink has not allowed a recovery. */
	EFA_FUNCTION_FAILED,
	EFA_FUNCTION_RESTARTING,
};

/*
 * devlink's private area, guarded by devlink's lock. Probe and removal use it
 * unlocked, while EFA_HOLD_UNBOUND keeps recovery out.
 */
struct efa_function {
	struct pci_dev *pdev;
	struct efa_dev *dev;		/* NULL between runs */
	struct workqueue_struct *wq;	/* for each run, as a new thread could wait for swap */
	bool unconfirmed_reset;		/* of the last run, or the last owner's */
	bool unregistering;		/* @unregister_work has been queued for this run */
	struct work_struct unregister_work;
	struct completion unregistered;

	enum efa_function_state state;
	unsigned long holds;		/* a bit for each enum efa_hold */
	struct delayed_work work;
	unsigned long start_time;	/* of this run, or when the next is due */
	unsigned int failures;		/* in a row */
	bool unannounced;		/* udev may not have heard of this run's device */

	struct devlink_health_reporter *reporter;
	bool unhealthy;			/* the reporter is in its error state */
	char last_fault[EFA_FAULT_SIZE];
	const char *obstacle;		/* to the last restart */
};

/* efa_run.c */
int efa_run_begin(struct efa_function *function);
bool efa_run_unregister(struct efa_function *function, unsigned long timeout);
void efa_run_end(struct efa_function *function);

/* efa_recovery.c */
struct efa_function *efa_function_create(struct pci_dev *pdev);
void efa_function_destroy(struct efa_function *function);
void efa_recovery_enable(struct efa_function *function);
void efa_recovery_disable(struct efa_function *function);
void efa_hold(struct efa_function *function, enum efa_hold hold);
void efa_release(struct efa_function *function, enum efa_hold hold);
void efa_note_pci_error(struct efa_function *function);
void efa_after_link_reset(struct efa_function *function);
int efa_reset_function(struct efa_function *function);

#endif /* EFA_FUNCTION_H */
