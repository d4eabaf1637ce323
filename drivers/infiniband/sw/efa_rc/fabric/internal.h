/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of the fabric offer each other. */
#ifndef EFA_RC_FABRIC_INTERNAL_H
#define EFA_RC_FABRIC_INTERNAL_H

#include "fabric.h"

#define EFA_RC_QUARANTINED	XA_MARK_1

/* The adapter's own limit is unknown, and may be minutes. */
#define EFA_RC_REQUEST_TIMEOUT	(10 * HZ)
/* How long an adapter may take to know of an address handle that it has just made. */
#define EFA_RC_NEW_AH_TIMEOUT	(2 * HZ)

/* Hardware addresses start at the first of these that works, and go up by half as much. */
#define EFA_RC_WIDE_BASE	BIT_ULL(63)
#define EFA_RC_NARROW_BASE	BIT_ULL(47)

#define EFA_RC_BEACON_BYTES	8
#define EFA_RC_BEACON_SINK	(PAGE_SIZE / 2)

struct efa_rc_adapter {
	struct list_head node;
	struct ib_device *ibdev;
	struct efa_rc_rail *rail;
	/* Why it has no rail, as last logged. */
	int error;
	/* It has had its chance in this round. */
	bool tried;
};

static inline struct efa_rc_slot *efa_rc_slots_end(struct efa_rc_lane *lane)
{
	return lane->slots + lane->depth;
}

static inline struct efa_rc_hw_map *to_efa_rc_hw_map(struct efa_rc_map *map)
{
	return container_of(map, struct efa_rc_hw_map, map);
}

/* The responder had no address handle for us, and did nothing. Drivers map it differently. */
static inline bool efa_rc_is_unknown_peer(u32 vendor_err)
{
	return vendor_err == 14;
}

/* account.c. The first sleeps, and takes the lane's lock. The rest need it. */
struct efa_rc_account *efa_rc_account_get(struct efa_rc_lane *lane, u64 host);
void efa_rc_account_put(struct efa_rc_account *account);
void efa_rc_account_release(struct efa_rc_account *account);
enum efa_rc_room efa_rc_account_room(const struct efa_rc_lane *lane,
				     const struct efa_rc_account *account, u32 own);
bool efa_rc_account_may_probe(const struct efa_rc_lane *lane, const struct efa_rc_account *account);
bool efa_rc_lane_is_clogged(const struct efa_rc_lane *lane, u32 stuck);

/* choice.c */
struct efa_rc_adapter *efa_rc_choose_adapter(struct list_head *adapters, bool settled);
void efa_rc_report_unknown_names(struct list_head *adapters);

/* address.c */
u64 efa_rc_address_for(const struct efa_rc_rail *rail, u64 serial, bool secret);

static inline bool efa_rc_rail_may_lend(const struct efa_rc_rail *rail)
{
	return rail->address_base == EFA_RC_WIDE_BASE;
}

/* srd.c */
int efa_rc_srd_create(struct efa_rc_srd *srd, struct ib_pd *pd, u32 depth, u32 vector,
		      ib_comp_handler handler, void *context);
void efa_rc_srd_destroy(struct efa_rc_srd *srd);
bool efa_rc_srd_healthy(struct efa_rc_srd *srd);

/* selftest.c */
u8 efa_rc_selftest(struct efa_rc_rail *rail);
void efa_rc_beacon_destroy(struct efa_rc_rail *rail);

/* pool.c */
void efa_rc_pool_init(struct efa_rc_pool *pool);
void efa_rc_pool_fill(struct efa_rc_pool *pool);
void efa_rc_pool_destroy(struct efa_rc_pool *pool);
struct efa_rc_hw_map *efa_rc_pool_take(struct efa_rc_pool *pool);
void efa_rc_pool_return(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw);
void efa_rc_pool_doom(struct efa_rc_pool *pool, struct efa_rc_hw_map *hw);

/* lane.c */
void efa_rc_lane_init(struct efa_rc_lane *lane, struct efa_rc_rail *rail, u32 index);
int efa_rc_lane_up(struct efa_rc_lane *lane);
bool efa_rc_lane_release_if_idle(struct efa_rc_lane *lane);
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
void efa_rc_poll_now(struct efa_rc_lane *lane);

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
			 struct efa_rc_account *account, struct efa_rc_peer *peer, u32 qpn,
			 u32 qkey);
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
