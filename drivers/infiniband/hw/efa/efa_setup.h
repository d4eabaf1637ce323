/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What efa_run.c sets up around the verbs, and what it has registered with the core. */
#ifndef EFA_SETUP_H
#define EFA_SETUP_H

#include "efa_user.h"

/* efa_dispatch.c */
extern const struct ib_device_ops efa_object_ops;
extern const struct uapi_definition efa_uapi[];
extern const struct uapi_definition efa_uapi_with_cq_buffers[];

/* efa_stats.c */
extern const struct ib_device_ops efa_stats_ops;

/* efa_ibdev.c */
int efa_register(struct efa_dev *dev);
void efa_unregister(struct efa_dev *dev);

/* efa_dev.c */
void efa_dev_init(struct efa_dev *dev, struct pci_dev *pdev, struct workqueue_struct *wq);

/* efa_watchdog.c */
void efa_watchdog_start(struct efa_dev *dev);
void efa_watchdog_stop(struct efa_dev *dev);
bool efa_watchdog_expect_irqs(struct efa_dev *dev);
void efa_watchdog_check(struct efa_dev *dev);

/* efa_irq.c */
int efa_mgmt_irq_init(struct efa_dev *dev);
void efa_mgmt_irq_cleanup(struct efa_dev *dev);
int efa_eq_irqs_init(struct efa_dev *dev);
void efa_eq_irqs_cleanup(struct efa_dev *dev);

#endif /* EFA_SETUP_H */
