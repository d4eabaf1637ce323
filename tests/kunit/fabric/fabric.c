// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The code under test: a private copy of the fabric, with none of the layers above it. */

#include <linux/module.h>

#include "bench.h"

#define ib_alloc_mr			bench_alloc_mr
#define ib_dereg_mr			bench_dereg_mr
#define rdma_create_ah(...)		((struct ib_ah *)ZERO_SIZE_PTR)
#define rdma_destroy_ah(ah, flags)	((void)(ah), (void)(flags))

#include "account.c"
#include "address.c"
#include "deliver.c"
#include "errand.c"
#include "hw_map.c"
#include "lane.c"
#include "meter.c"
#include "path.c"
#include "peer.c"
#include "poll.c"
#include "pool.c"
#include "probe.c"
#include "rail.c"
#include "schedule.c"
#include "selftest.c"
#include "slot.c"
#include "watchdog.c"

struct efa_rc_params efa_rc_params;
struct workqueue_struct *efa_rc_conn_wq;
struct workqueue_struct *efa_rc_hw_wq;
DEFINE_PER_CPU(struct efa_rc_stats, efa_rc_host_stats);

struct efa_rc_rail *bench_rail_alloc(struct ib_device *ibdev)
{
	return efa_rc_rail_alloc(ibdev, 0);
}

MODULE_DESCRIPTION("Unit tests of efa_rc's fabric");
MODULE_LICENSE("Dual BSD/GPL");
