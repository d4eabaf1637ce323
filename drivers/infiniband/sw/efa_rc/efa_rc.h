/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the whole module shares. Documentation/architecture.rst has the map. */
#ifndef EFA_RC_H
#define EFA_RC_H

#include <linux/cleanup.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>
#include <rdma/efa_rc-abi.h>

#include "stats.h"

#define EFA_RC_DRIVER_ID	((enum rdma_driver_id)EFA_RC_ABI_DRIVER_ID)

#define EFA_RC_MAX_LANES	32U
#define EFA_RC_MAX_ADAPTERS	64

struct efa_rc_params {
	unsigned int port;
	unsigned int direct_threshold;
	unsigned int pool_mrs;
	unsigned int max_sge;
	unsigned int max_connections;
	unsigned int coalesce_us;
	unsigned int max_adapters;
	unsigned int outage_secs;
	unsigned int nr_adapters;
	char *adapters[EFA_RC_MAX_ADAPTERS];
	bool force_relayed;
	bool integrity;
	bool user_verbs;
};

extern struct efa_rc_params efa_rc_params;

/* Work for connections. It may wait for work on efa_rc_hw_wq, which never waits for it. */
extern struct workqueue_struct *efa_rc_conn_wq;
extern struct workqueue_struct *efa_rc_hw_wq;
/* Work that an application can make without end, or hold up. */
extern struct workqueue_struct *efa_rc_user_wq;
/* For an application's recalls, which may sleep for seconds, and by the thousand. */
extern struct workqueue_struct *efa_rc_recall_wq;
/* Work that gets none of the reserves. It may wait for memory, so no failover waits for it. */
extern struct workqueue_struct *efa_rc_cm_wq;

DECLARE_PER_CPU(struct efa_rc_stats, efa_rc_host_stats);

/* What applications may have of a limit, so that storage can always reconnect. */
static inline u32 efa_rc_user_share(u32 limit)
{
	return limit / 2;
}

/* Consumers reconnect while writeback waits for them, so no allocation may wait for I/O. */
DEFINE_LOCK_GUARD_0(efa_rc_noio, _T->flags = memalloc_noio_save(),
		    memalloc_noio_restore(_T->flags), unsigned int flags)

/* What a connection can do without is then not allocated. */
static inline bool efa_rc_memory_is_short(void)
{
	return si_mem_available() < SZ_128M / PAGE_SIZE;
}

static inline unsigned int efa_rc_reserves_enter(bool *dips)
{
	*dips = efa_rc_memory_is_short();
	return *dips ? memalloc_noreclaim_save() : memalloc_noio_save();
}

static inline void efa_rc_reserves_leave(bool dips, unsigned int flags)
{
	if (dips)
		memalloc_noreclaim_restore(flags);
	else
		memalloc_noio_restore(flags);
}

/*
 * For work that a failover waits for. If swap waits for it too, no page comes free until
 * it is done, and an allocation would wait for ever. So it may use the emergency reserves.
 */
DEFINE_LOCK_GUARD_0(efa_rc_reserves, _T->flags = efa_rc_reserves_enter(&_T->dips),
		    efa_rc_reserves_leave(_T->dips, _T->flags), unsigned int flags; bool dips)

#endif /* EFA_RC_H */
