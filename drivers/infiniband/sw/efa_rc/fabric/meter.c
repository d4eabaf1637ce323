// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A path's round trip and its speed, from the requests that its owner has had timed. */

#include <linux/math64.h>
#include <linux/sizes.h>

#include "rail.h"

/* The share of the past that each sample replaces. */
#define EFA_RC_METER_WEIGHT	8
#define EFA_RC_ROUND_TRIP_WEIGHT 4

static void efa_rc_meter_round_trip(struct efa_rc_meter *meter, u64 ns)
{
	u32 sample = div_u64(ns, NSEC_PER_USEC) ?: 1, old = meter->round_trip_us ?: sample;

	WRITE_ONCE(meter->round_trip_us,
		   old - old / EFA_RC_ROUND_TRIP_WEIGHT + sample / EFA_RC_ROUND_TRIP_WEIGHT);
}

/* Only the time since the last one ended counts, or a deep queue would seem a slow path. */
static void efa_rc_meter_transfer(struct efa_rc_meter *meter, u32 len, u64 from, u64 now)
{
	meter->bytes += len - meter->bytes / EFA_RC_METER_WEIGHT;
	meter->busy_ns += now - max(from, meter->idle_since) - meter->busy_ns / EFA_RC_METER_WEIGHT;
	meter->idle_since = now;
	WRITE_ONCE(meter->cost, clamp_t(u64, div64_u64(meter->busy_ns * SZ_1K, meter->bytes), 1,
					U32_MAX));
}

/* The timed request in @slot has succeeded. */
void efa_rc_meter_sample(const struct efa_rc_slot *slot)
{
	struct efa_rc_path *path = slot->path;
	u64 now = ktime_get_ns();

	if (slot->job == EFA_RC_JOB_PACKET)
		efa_rc_meter_round_trip(&path->meter, now - slot->timed_from);
	if (slot->job == EFA_RC_JOB_OPERATION || slot->sge.length > path->lane->rail->mtu / 2)
		efa_rc_meter_transfer(&path->meter, slot->sge.length, slot->timed_from, now);
}
