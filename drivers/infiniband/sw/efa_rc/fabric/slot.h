/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A slot is one place in a lane's send queue. All of this is under the lane's lock. */
#ifndef EFA_RC_SLOT_H
#define EFA_RC_SLOT_H

#include <rdma/efa_verbs.h>

#include "path.h"

enum efa_rc_job {
	EFA_RC_JOB_NONE,
	EFA_RC_JOB_PACKET,
	EFA_RC_JOB_OPERATION,
	/* The registration or the invalidation of a map. */
	EFA_RC_JOB_MR,
	EFA_RC_JOB_PROBE,
	/* Still with the adapter, but no one waits for it. */
	EFA_RC_JOB_ORPHAN,
};

struct efa_rc_slot {
	/* On the free list, or waiting to be posted again. */
	struct list_head node;
	enum efa_rc_job job;
	/* It counts among the lane's waiters. */
	bool awaited;
	/* It counts among the probes, even as an orphan. */
	bool probing;
	u8 bucket;
	struct efa_rc_path *path;
	union {
		struct efa_rc_hw_map *hw;
		struct efa_rc_probe *probe;
	};
	struct efa_rc_peer *peer;
	struct efa_rc_account *account;
	/* When it was taken; and last given to the adapter, or is to be given again. */
	unsigned long taken;
	unsigned long posted;
	/* When it was taken, in nanoseconds, if its path's meter is to know. Otherwise 0. */
	u64 timed_from;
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

void efa_rc_slots_post(struct efa_rc_lane *lane);
void efa_rc_slots_retry(struct efa_rc_lane *lane);
void efa_rc_slot_complete(struct efa_rc_lane *lane, struct efa_rc_slot *slot,
			  enum ib_wc_status status, u32 vendor_err);
struct ib_wc *efa_rc_slots_succeed(struct efa_rc_lane *lane, struct ib_wc *wc, struct ib_wc *end);
void efa_rc_slot_abandon(struct efa_rc_slot *slot, enum ib_wc_status status);

/* meter.c */
void efa_rc_meter_sample(const struct efa_rc_slot *slot);

#endif /* EFA_RC_SLOT_H */
