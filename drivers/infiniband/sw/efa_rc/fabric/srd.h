/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An SRD queue pair of the adapter, with CQs of its own. */
#ifndef EFA_RC_SRD_H
#define EFA_RC_SRD_H

#include <rdma/efa_verbs.h>

#include "wire.h"

/* How long an adapter may take to know of an address handle that it has just made. */
#define EFA_RC_NEW_AH_TIMEOUT	(2 * HZ)

struct efa_rc_srd {
	struct ib_qp *qp;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	u32 qkey;
	/* The adapter gives back a request for a queue pair that is not ready. */
	bool rnr_limited;
};

/* The responder had no address handle for us, and did nothing. Drivers map it differently. */
static inline bool efa_rc_is_unknown_peer(u32 vendor_err)
{
	return vendor_err == 14;
}

static inline struct efa_rc_msg_address efa_rc_srd_address(const struct efa_rc_srd *srd)
{
	return (struct efa_rc_msg_address) { cpu_to_le32(srd->qp->qp_num), cpu_to_le32(srd->qkey) };
}

int efa_rc_srd_create(struct efa_rc_srd *srd, struct ib_pd *pd, u32 depth, u32 vector,
		      ib_comp_handler handler, void *context);
void efa_rc_srd_destroy(struct efa_rc_srd *srd);
bool efa_rc_srd_healthy(struct efa_rc_srd *srd);

#endif /* EFA_RC_SRD_H */
