/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/**
 * DOC: A path
 *
 * A path leads from one of our lanes to one of a peer's. It is all that the
 * fabric knows of whoever uses it, its owner, and it carries the owner's packets
 * and direct operations without looking into them.
 *
 * The lane decides whose turn it is. An owner that has something to send calls
 * efa_rc_path_run(), and sends when it is given a turn with room. The lane tells
 * it of all that happens through &struct efa_rc_path_ops, and then gives it a turn.
 *
 * The owner has the memory of the path, from efa_rc_path_open() until
 * efa_rc_path_close(). The lane's memory lasts until efa_rc_path_release().
 *
 * The fabric reports a request that fails, a peer that has fallen silent, and a lane
 * or peer that is lost. What that means for a connection is for the owner to decide.
 * Every request gets its report within a bounded time, even if the adapter never
 * gives it back.
 */
#ifndef EFA_RC_PATH_H
#define EFA_RC_PATH_H

#include <linux/list.h>
#include <linux/llist.h>
#include <rdma/ib_verbs.h>

#include "wire.h"

#define EFA_RC_TICKS_PER_SEC	2

struct efa_rc_hw_map;
struct efa_rc_path;
struct efa_rc_peer;
struct efa_rc_rail;

/* What a lane can take from a path in this turn. */
enum efa_rc_room {
	EFA_RC_ROOM_NONE,
	EFA_RC_ROOM_CONTROL,
	EFA_RC_ROOM_DATA,
};

/* Each kind of owner has lanes of its own, if the adapter has the queue pairs. */
enum efa_rc_lane_use {
	EFA_RC_LANE_SHARED,
	/* efa_rc_path_drive() is going to poll it. */
	EFA_RC_LANE_POLLED,
	/* An application's. */
	EFA_RC_LANE_USER,
};

enum efa_rc_turn {
	/* Nothing to do until something happens to the path. */
	EFA_RC_TURN_IDLE,
	EFA_RC_TURN_MORE,
	/* Wants another turn when there is more room. */
	EFA_RC_TURN_STALLED,
};

struct efa_rc_packet {
	void *buf;
};

/**
 * struct efa_rc_path_ops - how a lane reports to the owner of a path
 * @turn: make progress, and send at most one request, if there is room
 * @receive: a packet has come, of at least a header. Return false to drop it.
 * @landed: so has the immediate of a direct WRITE of @len bytes
 * @sent: the adapter has finished with a packet. Return whether a turn is due.
 * @map_done: it has finished with the last thing that was asked of a map
 * @ping: send something that the peer's adapter can answer, if the path has nothing out
 * @silent: that adapter has left a request waiting, and the path has something out
 * @suspect: it has answered no path for some hundreds of milliseconds
 * @lost: the lane has failed, or the peer has been given up
 * @tick: comes EFA_RC_TICKS_PER_SEC times a second. Return whether a turn is due.
 * @sweep: comes a timer tick after efa_rc_path_expect() has asked for it, and at
 *	each further tick until it returns true. A turn follows that.
 *
 * All are called under the lane's lock, with bottom halves off and interrupts on.
 */
struct efa_rc_path_ops {
	enum efa_rc_turn (*turn)(struct efa_rc_path *path, enum efa_rc_room room);
	bool (*receive)(struct efa_rc_path *path, const void *packet, u32 len, u32 source);
	bool (*landed)(struct efa_rc_path *path, u16 seq, u32 len, u32 source);
	bool (*sent)(struct efa_rc_path *path, struct efa_rc_packet *packet,
		     enum ib_wc_status status, u32 vendor_err);
	void (*map_done)(struct efa_rc_hw_map *hw, enum ib_wc_status status, u32 vendor_err);
	void (*ping)(struct efa_rc_path *path);
	void (*silent)(struct efa_rc_path *path);
	void (*suspect)(struct efa_rc_path *path);
	void (*lost)(struct efa_rc_path *path, enum ib_wc_status status);
	bool (*tick)(struct efa_rc_path *path);
	bool (*sweep)(struct efa_rc_path *path);
};

/* What the timed requests of a path have shown. Others read the results with no lock. */
struct efa_rc_meter {
	u32 round_trip_us;
	/* Nanoseconds for each KiB of a long transfer, or 0 if there has been none. */
	u32 cost;
	/* Moving sums of those transfers, and when the last one ended. */
	u64 bytes;
	u64 busy_ns;
	u64 idle_since;
};

/* It is under its lane's lock. */
struct efa_rc_path {
	const struct efa_rc_path_ops *ops;
	/* NULL until it is opened, and then never again. */
	struct efa_rc_lane *lane;
	/* What the peer's packets name it by. */
	u32 handle;
	/* From when it is connected until it is closed. */
	struct efa_rc_peer *peer;
	u32 peer_qpn;
	u32 peer_qkey;
	/* Its host's, and how many of those slots are its own. */
	struct efa_rc_account *account;
	u32 slots;
	/* It is an application's, and leaves half of the pool to others. */
	bool user;
	/* It counts among the lane's waiters. */
	bool waiting;
	/* Its owner has given up on its requests. It needs no lock, and stays set. */
	bool cancelled;
	/* Its next request is to be timed. */
	bool timed;
	struct efa_rc_meter meter;
	/* What it has sent, fetched and received. */
	u64 bytes;
	/* Its one bit says that it is on the lane's list of those that were kicked. */
	unsigned long kicked;
	struct llist_node kick_node;
	/* On the lane's lists, and on its account's list of those that wait for room. */
	struct list_head lane_node;
	struct list_head turn_node;
	struct list_head sweep_node;
	struct list_head stall_node;
};

/* For the administrator. */
struct efa_rc_path_report {
	char rail[IB_DEVICE_NAME_MAX];
	u32 lane;
	union ib_gid peer;
	u64 bytes;
	u32 round_trip_us;
};

/* These may sleep. The owner keeps the first three apart from each other. */
int efa_rc_path_open(struct efa_rc_path *path, struct efa_rc_rail *rail, u64 host, u32 vector,
		     enum efa_rc_lane_use use, struct efa_rc_msg_address *address);
void efa_rc_path_connect(struct efa_rc_path *path, struct efa_rc_peer *peer,
			 const struct efa_rc_msg_address *address);
void efa_rc_path_close(struct efa_rc_path *path, bool quarantine);
void efa_rc_path_release(struct efa_rc_path *path);

/* These take the lane's lock, so they need interrupts on, and the owner's lock free. */
void efa_rc_path_run(struct efa_rc_path *path);
void efa_rc_path_catch_up(struct efa_rc_path *path);
void efa_rc_path_drive(struct efa_rc_path *path);
bool efa_rc_path_describe(struct efa_rc_path *path, struct efa_rc_path_report *report);

/* Have it get a turn soon. This needs only bottom halves off, so any lane's lock may be held. */
void efa_rc_path_kick(struct efa_rc_path *path);

/* These are for a turn. efa_rc_path_packet() only looks at the packet that a send would use. */
struct efa_rc_packet *efa_rc_path_packet(struct efa_rc_path *path);
void efa_rc_path_send(struct efa_rc_path *path, u32 len);
void efa_rc_path_transfer(struct efa_rc_hw_map *hw, u32 len, u32 rkey, u64 addr, u32 imm);
void __efa_rc_path_expect(struct efa_rc_path *path, bool results, bool sweep);

/* With @results, those of its requests are not to wait for the next arrival. */
static inline void efa_rc_path_expect(struct efa_rc_path *path, bool results, bool sweep)
{
	if (results != path->waiting || (sweep && list_empty(&path->sweep_node)))
		__efa_rc_path_expect(path, results, sweep);
}

#endif /* EFA_RC_PATH_H */
