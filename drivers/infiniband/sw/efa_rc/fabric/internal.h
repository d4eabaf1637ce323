/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the fabric offer each other. */
#ifndef EFA_RC_FABRIC_INTERNAL_H
#define EFA_RC_FABRIC_INTERNAL_H

#include "fabric.h"

#define EFA_RC_QUARANTINED	XA_MARK_1

#define EFA_RC_BEACON_BYTES	8
#define EFA_RC_BEACON_SINK	(PAGE_SIZE / 2)

static inline struct efa_rc_slot *efa_rc_slots_end(struct efa_rc_lane *lane)
{
	return lane->slots + lane->depth;
}

static inline struct efa_rc_hw_map *to_efa_rc_hw_map(struct efa_rc_map *map)
{
	return container_of(map, struct efa_rc_hw_map, map);
}

/* srd.c */
int efa_rc_srd_create(struct efa_rc_srd *srd, struct ib_pd *pd, u32 depth, u32 vector,
		      ib_comp_handler handler, void *context);
void efa_rc_srd_destroy(struct efa_rc_srd *srd);
bool efa_rc_srd_healthy(struct efa_rc_srd *srd);

/* selftest.c */
const char *efa_rc_selftest(struct efa_rc_rail *rail);
void efa_rc_beacon_destroy(struct efa_rc_rail *rail);

/* pool.c */
void efa_rc_pool_init(struct efa_rc_pool *pool);
void efa_rc_pool_fill(struct efa_rc_pool *pool, u32 size);
void efa_rc_pool_destroy(struct efa_rc_pool *pool);
struct efa_rc_hw_map *efa_rc_pool_take(struct efa_rc_pool *pool);
void efa_rc_pool_return(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw);
void efa_rc_pool_doom(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw);

/* lane.c */
void efa_rc_lane_init(struct efa_rc_lane *lane, struct efa_rc_rail *rail, u32 index);
int efa_rc_lane_up(struct efa_rc_lane *lane);
void efa_rc_lane_down(struct efa_rc_lane *lane);
void efa_rc_lane_free(struct efa_rc_lane *lane);
int efa_rc_lane_start(struct efa_rc_lane *lane);
void efa_rc_lane_stop(struct efa_rc_lane *lane);

/* watchdog.c */
void efa_rc_watchdog(struct work_struct *work);

/* poll.c */
void efa_rc_poll_init(struct efa_rc_lane *lane);
void efa_rc_poll_interrupt(struct ib_cq *ibcq, void *context);

/* cork.c */
void efa_rc_cork_init(struct efa_rc_lane *lane);

/* The rest needs the lane's lock, and a call to efa_rc_lane_run() before it is dropped. */

/* watchdog.c */
void efa_rc_lane_suspect(struct efa_rc_lane *lane);

/* poll.c */
void efa_rc_poll_expect(struct efa_rc_lane *lane);
void efa_rc_poll_results(struct efa_rc_lane *lane);

static inline void efa_rc_sweep_soon(struct efa_rc_lane *lane)
{
	if (!timer_pending(&lane->sweeper))
		mod_timer(&lane->sweeper, jiffies);
}

/* deliver.c */
int efa_rc_take_results(struct efa_rc_lane *lane);
int efa_rc_take_arrivals(struct efa_rc_lane *lane);

/* cork.c */
void efa_rc_uncork(struct efa_rc_channel *channel);

/* schedule.c */
enum efa_rc_room efa_rc_lane_room(const struct efa_rc_lane *lane, const struct efa_rc_peer *peer);
void efa_rc_lane_run(struct efa_rc_lane *lane);

/* Something has happened to the connection, so give it a turn in the next run. */
static inline void efa_rc_lane_wake(struct efa_rc_channel *channel)
{
	list_move_tail(&channel->turn_node, &channel->lane->ready);
}

/* slot.c */
struct efa_rc_slot *efa_rc_slot_take(struct efa_rc_lane *lane, enum efa_rc_job job,
				     enum ib_wr_opcode opcode);
void efa_rc_slot_address(struct efa_rc_lane *lane, struct efa_rc_slot *slot,
			 struct efa_rc_peer *peer, u32 qpn, u32 qkey);
void efa_rc_slot_await(struct efa_rc_lane *lane, struct efa_rc_slot *slot);
void efa_rc_slots_post(struct efa_rc_lane *lane);
void efa_rc_slots_retry(struct efa_rc_lane *lane);
void efa_rc_slot_complete(struct efa_rc_lane *lane, struct efa_rc_slot *slot,
			  enum ib_wc_status status, u32 vendor_err);
void efa_rc_slot_abandon(struct efa_rc_slot *slot, enum ib_wc_status status);

static inline struct efa_rc_slot *efa_rc_next_slot(struct efa_rc_lane *lane)
{
	return list_first_entry(&lane->free_slots, struct efa_rc_slot, node);
}

/* carrier.c */
void efa_rc_bindings_start(struct efa_rc_lane *lane);
void efa_rc_binding_done(struct efa_rc_hw_map *hw, bool ok);

/* channel.c */
void efa_rc_channel_notice(struct efa_rc_channel *channel);

/* probe.c */
void efa_rc_probes_start(struct efa_rc_lane *lane);
void efa_rc_probe_done(struct efa_rc_probe *probe, enum ib_wc_status status);

#endif /* EFA_RC_FABRIC_INTERNAL_H */
