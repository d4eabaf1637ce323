/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: A lane
 *
 * A lane is one SRD queue pair with its packet buffers, which many paths share.
 * Whoever has its lock makes it work: a consumer that has just posted, or the
 * softirq that polls its CQs. That hands arrivals and results to the paths
 * (deliver.c), gives those their turns (schedule.c), and posts all that they have
 * built with one doorbell (slot.c).
 *
 * The rail owns its lanes. The lock guards the lane, its slots, accounts and
 * paths. It turns bottom halves off and leaves interrupts on, as payloads are
 * copied under it. The locks of the paths' owners nest inside it.
 *
 * The watchdog replaces a queue pair that has failed. The lane's paths are then
 * lost, and every request that was with the adapter is reported as flushed.
 */
#ifndef EFA_RC_LANE_H
#define EFA_RC_LANE_H

#include <linux/hrtimer.h>
#include <linux/irq_poll.h>
#include <efa_compat.h>

#include "../efa_rc.h"
#include "hw_map.h"
#include "slot.h"
#include "srd.h"

#define EFA_RC_POLL_BATCH	16
#define EFA_RC_QUARANTINED	XA_MARK_1
/* The adapter's own limit is unknown, and may be minutes. */
#define EFA_RC_REQUEST_TIMEOUT	(10 * HZ)
/* How often requests that are with the adapter are looked at, by the watchdog and by polls. */
#define EFA_RC_ALERT_TICK	(HZ / 20)
#define EFA_RC_ROUND		(EFA_RC_ALERT_TICK / 2)

struct efa_rc_buffer {
	void *cpu;
	dma_addr_t dma;
};

struct efa_rc_receive {
	struct ib_recv_wr wr;
	struct ib_sge sge;
	void *buf;
};

/* Its interrupt handler takes no lock. */
struct efa_rc_lane_cq {
	bool armed;
	/* It has interrupted since the last tick. */
	bool fired;
	/* Since the last tick, a poll has found entries while it was armed. */
	bool missed;
	/* The ticks that have found @missed, since one last found @fired. */
	u8 silent_ticks;
};

struct efa_rc_lane {
	spinlock_t lock;	/* see the top of this file */
	/* It has been brought up, and is its watchdog's to restart. Under the rail's mutex. */
	bool watched;
	/* efa_rc_lane_down() has been called. */
	bool retired;
	/* @srd may be posted to and polled. */
	bool live;
	/* Its queue pair may have failed, so the watchdog is to ask the adapter. */
	bool suspect;
	/* Its queue pair has lost a receive or an event, and is to be replaced. */
	bool needs_reset;
	/* It has had requests with the adapter, so the watchdog runs more often. */
	bool alert;
	struct efa_rc_srd srd;
	/* The queue pairs that it has had, and that the adapter has destroyed. */
	u32 generation;
	struct efa_rc_rail *rail;
	u32 index;
	/* Of each queue. */
	u32 depth;

	struct efa_rc_slot *slots;
	struct list_head free_slots;
	u32 nr_free;
	u32 nr_probing;
	struct list_head accounts;
	/* In jiffies: how long a request may hold its slot. */
	unsigned long timeout;
	/* Requests that are built, to be posted together before the lock is dropped. */
	struct ib_send_wr *chain;
	struct ib_send_wr **chain_end;
	/* Something has been posted since efa_rc_poll_expect() last ran. */
	bool posted;
	/* Slots and paths that want the send queue's results at once. */
	u32 waiters;
	/* Each poll is to take the results, until it has them all. */
	bool results_due;

	/* Paths that wait for a turn. Accounts that wait for room, as after @freed. */
	struct list_head ready;
	struct list_head stalled;
	bool freed;
	/* Paths that are to join @ready. Anyone adds to it, with no lock. */
	struct llist_head kicked;
	/* Maps that have come for one of the next two lists. Anyone adds to it, with no lock. */
	struct llist_head map_requests;
	/* Maps whose invalidation is in no hurry, and waits for a doorbell. */
	struct list_head spent;
	/* The kernel's, and applications'. They have locks of their own. */
	struct efa_rc_shelf shelves[2];
	/* Maps and probes that wait for a slot. */
	struct list_head maps;
	struct list_head probes;
	/* Slots to post again, as the peer had no receive for them. */
	struct list_head retries;
	/* Paths that @sweeper is to visit. */
	struct list_head to_sweep;

	struct list_head paths;
	/* A closed path's handle holds the time, until its quarantine ends. */
	struct xarray handles;
	u32 next_handle;
	/* The open path that was last found there, or NULL. */
	struct efa_rc_path *last_heard;

	struct efa_rc_receive *receives;
	/* Those that are to be posted again. */
	struct ib_recv_wr *used;
	u32 nr_used;
	struct efa_rc_buffer *chunks;
	u32 nr_chunks;

	struct irq_poll poller;
	struct ib_wc wc[EFA_RC_POLL_BATCH];
	/* Paces retries, and polls an adapter that has no interrupts. */
	struct hrtimer timer;
	/* 0 while there are interrupts. */
	u32 poll_interval_us;
	struct efa_rc_lane_cq results;
	struct efa_rc_lane_cq arrivals;
	/* A consumer polls it, so its CQs are not armed. */
	bool driven;
	/* That consumer has polled since the last sweep. */
	bool polled;
	struct timer_list sweeper;
	/* The CPU that last ran that, or -1 once it has been claimed. A hint, with no lock. */
	int swept_on;
	unsigned long last_tick;
	/* When a poll last did the watchdog's round; and until when that has excused it. */
	unsigned long last_round;
	unsigned long excused_until;
	/* When it was last chosen, or seen in use. */
	unsigned long last_used;
	/* It runs on any CPU. */
	struct delayed_work watchdog ____cacheline_aligned;
} ____cacheline_aligned;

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
void efa_rc_claim_sweeper(struct efa_rc_lane *lane);

/* The rest needs the lane's lock, and a call to efa_rc_lane_run() before it is dropped. */

/* watchdog.c */
void efa_rc_lane_suspect(struct efa_rc_lane *lane);
void efa_rc_lane_alert(struct efa_rc_lane *lane);
void efa_rc_lane_round(struct efa_rc_lane *lane);

/* poll.c */
void efa_rc_sweep_soon(struct efa_rc_lane *lane);
void efa_rc_poll_expect(struct efa_rc_lane *lane);
int efa_rc_poll_batch(struct efa_rc_lane *lane);

/* deliver.c */
int efa_rc_take_results(struct efa_rc_lane *lane);
int efa_rc_take_arrivals(struct efa_rc_lane *lane);

/* schedule.c */
void efa_rc_lane_run(struct efa_rc_lane *lane);
void efa_rc_lane_lose_paths(struct efa_rc_lane *lane, struct efa_rc_peer *peer,
			    enum ib_wc_status status);

/* Something has happened to the path, so give it a turn in the next run. */
static inline void efa_rc_lane_wake(struct efa_rc_path *path)
{
	list_move_tail(&path->turn_node, &path->lane->ready);
}

static inline struct efa_rc_slot *efa_rc_next_slot(struct efa_rc_lane *lane)
{
	return list_first_entry(&lane->free_slots, struct efa_rc_slot, node);
}

static inline struct efa_rc_slot *efa_rc_slots_end(struct efa_rc_lane *lane)
{
	return lane->slots + lane->depth;
}

#endif /* EFA_RC_LANE_H */
