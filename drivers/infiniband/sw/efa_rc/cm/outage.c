// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Waiting for a path, when a connection has none that answers.
 *
 * Its requests stay where they are, and its consumer can give up and have them
 * flushed at any time. The log has a line for each host, and not for each connection.
 */

#include "cm.h"
#include "endpoint.h"

/* A path that is sound proves itself sooner than this. */
#define EFA_RC_STRANDED_AFTER	(HZ / 10)

static bool efa_rc_unloading;

/*
 * Before the links go. NVMe ignores errors while it deletes a controller, and would sit
 * out minutes of timeouts on a connection that failed only then.
 */
void efa_rc_outages_give_up(void)
{
	WRITE_ONCE(efa_rc_unloading, true);
	efa_rc_endpoints_wake();
	flush_workqueue(efa_rc_conn_wq);
	flush_workqueue(efa_rc_cm_wq);
}

/* Return: the seconds that an outage may last. */
u32 efa_rc_outage_limit(void)
{
	return READ_ONCE(efa_rc_unloading) ? 0 : READ_ONCE(efa_rc_params.outage_secs);
}

void efa_rc_outage_end(struct efa_rc_endpoint *ep, bool resumed)
{
	struct efa_rc_joins *joins = ep->joins;

	if (joins->stranded && efa_rc_host_strand(ep->host, false) && resumed)
		pr_info_ratelimited("connections with %pISc have a path again, after %u ms\n",
				    &ep->remote.addr,
				    jiffies_to_msecs(jiffies - joins->outage_since));
	joins->stranded = false;
	joins->outage_since = 0;
}

static void efa_rc_strand(struct efa_rc_endpoint *ep, u32 limit)
{
	ep->joins->stranded = true;
	ep->joins->news |= ep->passive;
	efa_rc_pairing_hasten(ep);
	if (efa_rc_host_strand(ep->host, true))
		pr_warn_ratelimited("connections with %pISc have no path, and wait up to %u s for one\n",
				    &ep->remote.addr, limit);
}

void efa_rc_outage_tend(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;
	u32 limit = efa_rc_outage_limit();
	unsigned long since;

	if (joins->view.proven) {
		efa_rc_outage_end(ep, true);
		return;
	}

	since = joins->outage_since ?: jiffies ?: 1;
	joins->outage_since = since;
	if (!joins->stranded && time_is_before_eq_jiffies(since + EFA_RC_STRANDED_AFTER))
		efa_rc_strand(ep, limit);

	if (time_is_before_eq_jiffies(since + limit * HZ))
		efa_rc_channel_fail(ep->channel, IB_WC_RETRY_EXC_ERR);
	else
		efa_rc_endpoint_run_by(ep, since + (joins->stranded ? limit * HZ :
								      EFA_RC_STRANDED_AFTER));
}
