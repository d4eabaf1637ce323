/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * efa-rc: kernel verbs for EFA's Scalable Reliable Datagram (SRD) transport.
 *
 * Modules built elsewhere, Lustre's among them, have these values and layouts
 * compiled in, so none of them may change. Nothing here needs a symbol of
 * efa.ko.
 */
#ifndef EFA_VERBS_H
#define EFA_VERBS_H

#include <rdma/ib_verbs.h>

#define EFA_VERBS_VERSION	1

/* The qp_type of an SRD queue pair. User space has a different value. */
#define EFA_QPT_SRD		IB_QPT_RESERVED1

/* The part of a memory key that changes with each fast registration. */
#define EFA_MR_GEN_SHIFT	20
#define EFA_MR_GEN_MASK		0x00F00000

/**
 * struct ib_srd_wr - a send, with or without immediate, on an SRD queue pair
 * @wr: the generic request
 * @ah: the destination adapter, in the queue pair's PD
 * @remote_qpn: the destination queue pair
 * @remote_qkey: that queue pair's Q_Key
 */
struct ib_srd_wr {
	struct ib_send_wr wr;
	struct ib_ah *ah;
	u32 remote_qpn;
	u32 remote_qkey;
};

/**
 * struct ib_srd_rdma_wr - an RDMA read or write on an SRD queue pair
 * @wr: the request and its destination, which must hold an AH for this adapter
 * @remote_addr: first byte of the remote buffer
 * @rkey: key of the remote buffer, in the destination queue pair's PD
 */
struct ib_srd_rdma_wr {
	struct ib_srd_wr wr;
	u64 remote_addr;
	u32 rkey;
};

static inline const struct ib_srd_wr *srd_wr(const struct ib_send_wr *wr)
{
	return container_of(wr, struct ib_srd_wr, wr);
}

static inline const struct ib_srd_rdma_wr *
srd_rdma_wr(const struct ib_send_wr *wr)
{
	return container_of(wr, struct ib_srd_rdma_wr, wr.wr);
}

/**
 * efa_inc_fast_reg_key_gen() - give an MR the keys for its next registration
 * @mr: an MR from ib_alloc_mr() that is not registered
 *
 * Call this before each IB_WR_REG_MR, in place of ib_update_fast_reg_key():
 * on EFA a key's low byte is part of the MR's identity. The keys repeat after
 * 16 calls.
 */
static inline void efa_inc_fast_reg_key_gen(struct ib_mr *mr)
{
	u32 gen = (mr->rkey + BIT(EFA_MR_GEN_SHIFT)) & EFA_MR_GEN_MASK;

	mr->lkey = (mr->lkey & ~EFA_MR_GEN_MASK) | gen;
	mr->rkey = (mr->rkey & ~EFA_MR_GEN_MASK) | gen;
}

#endif /* EFA_VERBS_H */
