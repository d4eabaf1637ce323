/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A test of the way to a peer: a send, and then a READ if both ends have it. */
#ifndef EFA_RC_PROBE_H
#define EFA_RC_PROBE_H

#include <rdma/ib_verbs.h>

#include "wire.h"

struct efa_rc_slot;

struct efa_rc_probe {
	/* The rest is under this lane's lock. */
	struct efa_rc_lane *lane;
	struct list_head node;
	struct efa_rc_peer *peer;
	struct efa_rc_account *account;
	const struct efa_rc_msg_adapter *adapter;
	struct delayed_work *watcher;
	bool reading;
	u8 aborts;
	/* -EINPROGRESS; -ESTALE if @peer was given up; or the result, and the direct operations. */
	int status;
	u8 direct;
};

int efa_rc_probe_start(struct efa_rc_probe *probe, struct efa_rc_peer *peer, u64 host, bool user,
		       const struct efa_rc_msg_adapter *adapter, u8 direct,
		       struct delayed_work *watcher);
int efa_rc_probe_status(struct efa_rc_probe *probe);
void efa_rc_probe_cancel(struct efa_rc_probe *probe);

/* For the fabric itself, under the lane's lock. */
bool efa_rc_probe_waits_for(const struct efa_rc_lane *lane, const struct efa_rc_slot *slot);
void efa_rc_probes_post(struct efa_rc_lane *lane);
void efa_rc_probe_done(struct efa_rc_probe *probe, enum ib_wc_status status);

#endif /* EFA_RC_PROBE_H */
