/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: The fabric
 *
 * A rail is one adapter in use. It has lanes (SRD queue pairs), a pool of
 * hardware MRs, and peers (address handles). A channel ties one connection to a
 * lane and a peer.
 *
 * A lane's lock guards the lane and all its channels. Locks nest as::
 *
 *   a channel's own -> lane -> MR -> pool
 *                           -> consumer's CQ, shared receive queue
 *
 * A rail that goes down gives up its hardware at once and fails its channels.
 * Its memory, lanes included, lasts until the last reference is put.
 */
#ifndef EFA_RC_FABRIC_H
#define EFA_RC_FABRIC_H

#include <linux/hrtimer.h>
#include <linux/irq_poll.h>
#include <linux/siphash.h>
#include <rdma/efa_verbs.h>

#include "../efa_rc.h"
#include "../proto/handshake.h"

#define EFA_RC_POLL_BATCH	16
#define EFA_RC_SHUN_BUCKETS	256

struct efa_rc_channel;
struct efa_rc_lane;
struct efa_rc_rail;

/* A queue pair of the adapter, with CQs of its own. */
struct efa_rc_srd {
	struct ib_qp *qp;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	u32 qkey;
	/* The adapter gives back a request for a queue pair that is not ready. */
	bool rnr_limited;
};

struct efa_rc_buffer {
	void *cpu;
	dma_addr_t dma;
};

/* A map, and the hardware MR behind it. */
struct efa_rc_hw_map {
	/* On one of the pool's lists, or waiting for a slot. */
	struct list_head node;
	/* NULL between a deregistration and the refill. */
	struct ib_mr *mr;
	struct efa_rc_lane *lane;
	/* NULL once the connection has put it. */
	struct efa_rc_channel *channel;
	/* Of this use, among all of the pool's. */
	u64 serial;
	/* When it was given to the reaper. */
	unsigned long doomed_at;
	bool dma_mapped;
	bool bound;
	struct efa_rc_map map;
};

struct efa_rc_pool {
	/* Room for @wanted. In one piece, as each is just over a power of two. */
	struct efa_rc_hw_map *maps;
	/* Guards the lists and the two counts after them. */
	spinlock_t lock;
	/* First in, first out, so that a hardware key comes round as late as it can. */
	struct list_head free;
	struct list_head doomed;
	struct list_head hollow;
	u64 uses;
	u32 lent;
	/* The MRs that it has, and that it would have if the adapter were not short. */
	u32 size;
	u32 wanted;
	wait_queue_head_t returned;
	struct delayed_work reaper;
};

/* Another adapter, or this one. */
struct efa_rc_peer {
	struct list_head node;
	struct efa_rc_rail *rail;
	union ib_gid gid;
	refcount_t users;
	/* NULL once the rail is down, or the peer is buried. */
	struct ib_ah *ah;
	/* It has left a request unanswered for too long, and gets no more. */
	bool dead;
	/* A request has waited long, and it has answered none since @doubted_at. Under no lock. */
	bool doubted;
	unsigned long doubted_at;
	/* Slots that it holds on each lane, under that lane's lock. */
	u16 slots[2 * EFA_RC_MAX_LANES];
};

/* What one host holds of a lane's send queue. It lasts while it has users or slots. */
struct efa_rc_account {
	struct list_head node;
	u64 host;
	u32 users;
	u16 slots;
	/* Those of @slots that were taken for probes. */
	u16 probes;
	/* Its channels that wait for room, in order. With any, it is on the lane's list. */
	struct list_head stalled;
	struct list_head stall_node;
};

/* A test of the path to a peer: a send, and then a READ if both ends have it. */
struct efa_rc_probe {
	/* The rest is under this lane's lock. */
	struct efa_rc_lane *lane;
	struct list_head node;
	struct efa_rc_peer *peer;
	struct efa_rc_account *account;
	const struct efa_rc_msg_site *site;
	struct delayed_work *watcher;
	bool reading;
	u8 aborts;
	/* -EINPROGRESS, or the result and the EFA_RC_DIRECT_* that work. */
	int status;
	u8 direct;
};

enum efa_rc_job {
	EFA_RC_JOB_NONE,
	EFA_RC_JOB_PACKET,
	EFA_RC_JOB_OPERATION,
	EFA_RC_JOB_BINDING,
	EFA_RC_JOB_PROBE,
	/* Still with the adapter, but no one waits for it. */
	EFA_RC_JOB_ORPHAN,
};

/* One place in a lane's send queue. */
struct efa_rc_slot {
	/* On the free list, or waiting to be posted again. */
	struct list_head node;
	enum efa_rc_job job;
	/* It counts among the lane's waiters. */
	bool awaited;
	/* It counts among the probes, even as an orphan. */
	bool probing;
	struct efa_rc_channel *channel;
	union {
		struct efa_rc_hw_map *hw;
		struct efa_rc_probe *probe;
	};
	struct efa_rc_peer *peer;
	struct efa_rc_account *account;
	/* When it was taken; and last given to the adapter, or is to be given again. */
	unsigned long taken;
	unsigned long posted;
	struct efa_rc_packet packet;
	dma_addr_t packet_dma;
	struct ib_sge sge;
	union {
		struct ib_send_wr wr;
		struct ib_srd_wr send;
		struct ib_srd_rdma_wr rdma;
		struct ib_reg_wr reg;
	};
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
	u8 deaf_ticks;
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
	struct efa_rc_srd srd;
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
	unsigned long patience;
	/* Requests that are built, to be posted together before the lock is dropped. */
	struct ib_send_wr *chain;
	struct ib_send_wr **chain_end;
	/* Something has been posted since efa_rc_poll_expect() last ran. */
	bool posted;
	/* Slots and channels that want the send queue's results at once. */
	u32 waiters;

	/* Channels that wait for a turn. Accounts that wait for room, as after @freed. */
	struct list_head ready;
	struct list_head stalled;
	bool freed;
	/* Hardware MRs and probes that wait for a slot. */
	struct list_head bindings;
	struct list_head probes;
	/* Slots to post again, as the peer had no receive for them. */
	struct list_head retries;
	/* Hardware MRs whose invalidation is in no hurry, and waits for a doorbell. */
	struct list_head spent;
	/* Channels that may owe an acknowledgment, which @sweeper sends if nothing else does. */
	struct list_head owing;
	/* Channels whose requests are held back, until @uncorker at the latest. */
	struct list_head corked;
	struct hrtimer uncorker;

	struct list_head channels;
	/* A closed channel's handle holds the time, until its quarantine ends. */
	struct xarray handles;
	u32 next_handle;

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
	struct delayed_work watchdog;
	unsigned long last_tick;
	/* When it was last chosen, or seen in use. */
	unsigned long last_used;
} ____cacheline_aligned;

struct efa_rc_rail {
	struct kref kref;
	struct rcu_head rcu;
	struct ib_device *ibdev;
	struct ib_pd *pd;
	union ib_gid gid;
	u32 mtu;
	/* Its DMA is translated, and snoops the CPU's caches. */
	bool coherent_iommu;
	/* For hosts, by hash. In jiffies, under the lock of adapters.c. */
	u64 shunned_until[EFA_RC_SHUN_BUCKETS];

	/* From the self-test: what works, in words too, and the lowest address that we use. */
	u8 direct;
	const char *verdict;
	u64 address_base;
	/* The self-test has yet to find what it needs; and how often it has timed out. */
	bool untested;
	u8 test_timeouts;
	/* Both at random, as the adapter's last rail may have given out the same keys. */
	siphash_key_t address_key;
	u64 first_address;
	/* A page that peers' probes may read. Ours read into its second half. */
	struct efa_rc_buffer beacon;
	struct ib_mr *beacon_mr;

	/* Guards @peers and @down. Held while an address handle or a lane comes or goes. */
	struct mutex peers_lock;
	struct list_head peers;
	bool down;

	struct efa_rc_pool pool;
	/* The lanes after these are for consumers that poll. Only the first lane is always up. */
	u32 nr_shared;
	u32 nr_lanes;
	struct efa_rc_lane lanes[] __counted_by(nr_lanes);
};

/* Adapters have rails only while there is one of these. */
struct efa_rc_user {
	struct list_head node;
	/* The first rail has come, or the last has gone. It must not call the fabric's set-up. */
	void (*changed)(struct efa_rc_user *user);
};

struct efa_rc_cork {
	struct list_head node;
	/* The most that a client has had unanswered, since it last failed to follow up. */
	int depth;
	/* Those that are held back. */
	int posts;
	struct efa_rc_backoff backoff;
};

struct efa_rc_channel {
	/* @own_lock until it is attached, and the lane's ever after. */
	spinlock_t *lock;
	struct efa_rc_lane *lane;
	/* From the start until it is detached. */
	struct efa_rc_peer *peer;
	u32 peer_qpn;
	u32 peer_qkey;
	/* While it is attached: its host's, and how many of those slots are its own. */
	struct efa_rc_account *account;
	u32 slots;
	/* On the lane's ready list, its account's stalled one, and the lane's owing one. */
	struct list_head turn_node;
	struct list_head stall_node;
	struct list_head owing_node;
	/* It counts among the lane's waiters. */
	bool waiting;
	struct efa_rc_cork cork;
	struct efa_rc_conn conn;

	/* What @work and @watcher have been told of. */
	enum efa_rc_conn_state noticed;
	bool recalling;
	struct work_struct work;
	/* Is run when the connection fails. */
	struct delayed_work *watcher;

	/* For the administrator. It is set before @peer. */
	struct sockaddr_storage remote;

	spinlock_t own_lock;	/* see @lock */
	struct list_head lane_node;
	struct completion detached;
	/* Its consumer is destroying it, and expects no event. */
	bool dying;
	struct kref kref;
	/* A post to a shared receive queue finds it with no reference. */
	struct rcu_head rcu;
};

static inline struct efa_rc_channel *to_efa_rc_channel(struct efa_rc_conn *conn)
{
	return container_of(conn, struct efa_rc_channel, conn);
}

/* adapters.c */
int efa_rc_adapters_init(void);
void efa_rc_adapters_exit(void);
void efa_rc_adapters_use(struct efa_rc_user *user);
void efa_rc_adapters_unuse(struct efa_rc_user *user);
bool efa_rc_adapters_usable(void);
struct efa_rc_rail *efa_rc_rail_pick(int node, u64 host);
void efa_rc_rail_shun(struct efa_rc_rail *rail, u64 host);

/* rail.c */
struct efa_rc_rail *efa_rc_rail_up(struct ib_device *ibdev);
bool efa_rc_rail_is_short(const struct efa_rc_rail *rail);
void efa_rc_rail_top_up(struct efa_rc_rail *rail);
void efa_rc_rail_down(struct efa_rc_rail *rail);
void efa_rc_rail_put(struct efa_rc_rail *rail);
struct efa_rc_lane *efa_rc_rail_first_lane(struct efa_rc_rail *rail);
struct efa_rc_lane *efa_rc_rail_lane(struct efa_rc_rail *rail, u32 vector, bool polled);
int efa_rc_rail_describe(struct efa_rc_rail *rail, struct efa_rc_msg_site *site);

/* peer.c */
struct efa_rc_peer *efa_rc_peer_get(struct efa_rc_rail *rail, const u8 *gid);
void efa_rc_peer_put(struct efa_rc_peer *peer);
void efa_rc_peer_bury(struct efa_rc_peer *peer);
void efa_rc_peers_down(struct efa_rc_rail *rail);

/* channel.c. Of these, only efa_rc_channel_run() is called with the channel locked. */
unsigned long efa_rc_channel_lock(struct efa_rc_channel *channel) __acquires(channel->lock);
void efa_rc_channel_unlock(struct efa_rc_channel *channel, unsigned long flags)
	__releases(channel->lock);
void efa_rc_channel_run(struct efa_rc_channel *channel);
void efa_rc_run_srq_waiters(struct efa_rc_srq *srq);
struct efa_rc_channel *efa_rc_channel_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *attr,
					     const struct efa_rc_domain *domain,
					     struct efa_rc_stats __percpu *stats);
void efa_rc_channel_destroy(struct efa_rc_channel *channel);
void efa_rc_channel_put(struct efa_rc_channel *channel);
int efa_rc_channel_attach(struct efa_rc_channel *channel, struct efa_rc_rail *rail, u64 host,
			  struct delayed_work *watcher, struct efa_rc_msg_terms *wire);
void efa_rc_channel_start(struct efa_rc_channel *channel, struct efa_rc_peer *peer,
			  const struct efa_rc_msg_terms *wire, struct efa_rc_policy policy);
void efa_rc_channel_close(struct efa_rc_channel *channel, const struct efa_rc_farewell *farewell);
void efa_rc_channel_fail(struct efa_rc_channel *channel, enum ib_wc_status status);
void efa_rc_channel_unwatch(struct efa_rc_channel *channel);
bool efa_rc_channel_failed(struct efa_rc_channel *channel);
int efa_rc_channel_node(struct efa_rc_channel *channel);

/* cork.c */
void efa_rc_channel_posted(struct efa_rc_channel *channel);
void efa_rc_cq_uncork(struct efa_rc_cq *cq);

/* poll.c */
void efa_rc_lane_drive(struct efa_rc_lane *lane);

/* recall.c */
void efa_rc_recall(struct efa_rc_mr *mr);
void efa_rc_channel_set_access(struct efa_rc_channel *channel, int access);

/* probe.c */
int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host,
		       const struct efa_rc_msg_site *site, u8 direct, struct delayed_work *watcher);
int efa_rc_probe_status(struct efa_rc_probe *probe);
void efa_rc_probe_cancel(struct efa_rc_probe *probe);

#endif /* EFA_RC_FABRIC_H */
