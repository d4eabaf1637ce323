/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Stopping the device, and the queues that a stop has to flush. */
#ifndef EFA_STOP_H
#define EFA_STOP_H

#include "efa_queues.h"

void efa_stop(struct efa_dev *dev, enum efa_reset_reason reason);
int efa_track(struct efa_dev *dev, struct list_head *node, struct list_head *list);
void efa_untrack(struct efa_dev *dev, struct list_head *node);

#endif /* EFA_STOP_H */
