// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's own source, less its PCI life cycle, wired to the fake adapter. */
#include <linux/dma-mapping.h>
#include <linux/iopoll.h>
#include <linux/module.h>

#include "fake.h"

#undef writel
#undef writel_relaxed
#undef writeq_relaxed
#define writel					fake_writel
#define writel_relaxed				fake_writel
#define writeq_relaxed				fake_write_word
#define pci_iomap_range				fake_map
#define pci_iomap_wc_range			fake_map
#define pci_iounmap				fake_unmap
#define pci_clear_master			fake_clear_master
#define pci_device_is_present			fake_is_present
#define pci_wait_for_pending_transaction	fake_is_present
#define efa_write_reg(dev, offset, value)	fake_writel(value, (dev)->regs.base + (offset))

#include "efa_regs.c"
#include "efa_bar.c"
#include "efa_fault.c"
#include "efa_admin.c"
#include "efa_features.c"
#include "efa_share.c"
#include "efa_notify.c"
#include "efa_event.c"
#include "efa_poll.c"
#include "efa_wq.c"
#include "efa_stop.c"
#include "efa_destroy.c"
#include "efa_pd.c"
#include "efa_ah.c"
#include "efa_cq.c"
#include "efa_qp_state.c"
#include "efa_qp.c"
#include "efa_mr.c"
#include "efa_post.c"
#include "efa_watchdog.c"
#include "efa_dev.c"

MODULE_DESCRIPTION("KUnit tests of the EFA driver");
MODULE_LICENSE("Dual BSD/GPL");
