/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Building a request in a lane's next slot, under its lock. slot.c posts it. */
#ifndef EFA_RC_REQUEST_H
#define EFA_RC_REQUEST_H

#include "account.h"
#include "lane.h"
#include "peer.h"

static inline void efa_rc_slot_chain(struct efa_rc_lane *lane, struct efa_rc_slot *slot)
{
	slot->wr.next = NULL;
	*lane->chain_end = &slot->wr;
	lane->chain_end = &slot->wr.next;
}

/* Take the next slot, which the caller knows to be there, and fills in. */
static inline struct efa_rc_slot *efa_rc_slot_take(struct efa_rc_lane *lane, enum efa_rc_job job,
						   enum ib_wr_opcode opcode)
{
	struct efa_rc_slot *slot = efa_rc_next_slot(lane);

	list_del_init(&slot->node);
	lane->nr_free--;

	lane->results_due |= job != EFA_RC_JOB_PACKET;
	slot->job = job;
	slot->taken = jiffies;
	slot->posted = slot->taken;
	slot->wr.opcode = opcode;
	slot->wr.num_sge = job != EFA_RC_JOB_MR;
	efa_rc_slot_chain(lane, slot);
	return slot;
}

static inline void efa_rc_slot_address(struct efa_rc_slot *slot, struct efa_rc_account *account,
				       struct efa_rc_peer *peer, u32 qpn, u32 qkey)
{
	slot->account = account;
	account->slots++;
	slot->peer = peer;

	slot->send.ah = peer->ah;
	slot->send.remote_qpn = qpn;
	slot->send.remote_qkey = qkey;
}

/* Its result is not to wait for the next arrival. */
static inline void efa_rc_slot_await(struct efa_rc_lane *lane, struct efa_rc_slot *slot)
{
	lane->waiters += !slot->awaited;
	slot->awaited = true;
}

#endif /* EFA_RC_REQUEST_H */
