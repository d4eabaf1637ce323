/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An EFA adapter, as its kernel verbs show it. Whatever a real one may refuse ends the run. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <rdma/efa_verbs.h>

#include "world/world.h"

#define FIRST_QPN	0x100
/* Every adapter has this queue pair of an application's, which never posts a receive. */
#define UNREADY_QPN	0xff
#define DMA_LKEY	0xfffff
#define MR_PAGES	256
#define MR_INDEX	GENMASK(19, 0)
#define UNKNOWN_AH	0xffff

enum srd_status {
	SRD_OK = 0,
	SRD_FLUSHED = 1,
	SRD_UNSUPPORTED = 3,
	SRD_BAD_LKEY = 5,
	SRD_BAD_RKEY = 7,
	SRD_BAD_QP = 9,
	SRD_NOT_READY = 10,
	SRD_TOO_LONG = 11,
	SRD_STOPPED_ANSWERING = 13,
	SRD_UNKNOWN_PEER = 14,
	SRD_NEVER_ANSWERED = 15,
};

enum resource { RESOURCE_MR, RESOURCE_QP, RESOURCE_AH, RESOURCES };

struct adapter {
	struct ib_device ibdev;
	struct host *host;
	int index;
	union ib_gid gid;
	/* Its driver's client has it. */
	bool plugged;
	/* It does nothing more, until it is plugged in again. */
	bool dead;
	/* Until then its commands do not return; and the fabric carries nothing to or from it. */
	u64 hung_until, cut_until;
	/* Until then, every valid MR is busy. */
	u64 mrs_busy_until;
	/* Its speed, or 0 for no limit; and when it has moved all that it has been given. */
	u64 ns_per_kib, busy_until;
	struct xarray qps, mrs, ahs;
	/* A send with a wrong qkey seems to succeed. */
	bool hides_bad_qkey;

	u64 short_until[RESOURCES];
	/* For so long a new AH's peer is shown as unknown, and perhaps refused RDMA. */
	u64 ah_lag;
	bool lag_refuses_rdma;
	/* Until then any sender may be shown as unknown. */
	u64 vague_until;
	/* Until then it may refuse a good key, after some of a WRITE has landed. */
	u64 refuses_until;
	/* It is to acknowledge so many arrivals, and never report them. */
	u32 to_lose;

	/* What its READs and WRITEs have moved, to and from other hosts. */
	u64 bytes_read, bytes_written;
	/* The address handles that it has destroyed. */
	u32 cancellations;
};

/* One for each GID. The verbs' AHs share it. */
struct srd_ah {
	union ib_gid gid;
	u32 number, users;
	u64 created;
	bool answered;
};

struct srd_ah_user {
	struct ib_ah ibah;
	struct srd_ah *ah;
};

struct srd_mr {
	struct ib_mr ibmr;
	/* A registration or an invalidation is under way. */
	bool changing;
	bool valid;
	u32 key;
	int access;
	u64 iova, length;
	u32 count;
	u64 pages[MR_PAGES];
};

struct srd_cq {
	struct ib_cq ibcq;
	struct ib_wc *entries;
	u32 added, taken;
	bool armed;
	struct event interrupt;
};

struct srd_receive {
	u64 wr_id;
	struct ib_sge sge;
};

struct srd_qp {
	struct ib_qp ibqp;
	enum ib_qp_state state;
	u32 qkey, depth;
	/* Posted, and not yet polled. */
	u32 sends;
	struct list_head operations;
	struct srd_receive *receives;
	u32 posted, used;
	u64 unready_until;
};

/* What a request puts on the fabric. */
struct datagram {
	/* @to is NULL if no adapter has the GID. */
	struct adapter *from, *to;
	enum ib_wr_opcode opcode;
	u32 qpn, qkey, rkey, imm, length;
	u64 addr;
	void *data;
};

#define to_adapter(device)	container_of(device, struct adapter, ibdev)
#define to_srd_qp(qp)		container_of(qp, struct srd_qp, ibqp)
#define to_srd_cq(cq)		container_of(cq, struct srd_cq, ibcq)
#define to_srd_mr(mr)		container_of(mr, struct srd_mr, ibmr)
#define to_srd_ah(user)		(container_of(user, struct srd_ah_user, ibah)->ah)
#define demand(x)		({ if (!(x)) fail("the adapter is given what breaks: %s", #x); })

/* adapter.c */
struct adapter *adapter_create(struct host *host, int index);
void adapter_plug(struct adapter *adapter);
void adapter_unplug(struct adapter *adapter);
void adapter_command(struct adapter *adapter, unsigned long usecs);
struct adapter *adapter_with(const union ib_gid *gid);
union ib_gid silent_gid(void);
union ib_gid invalid_gid(void);
struct srd_ah *adapter_ah_for(struct adapter *adapter, const union ib_gid *gid);

/* queues.c */
extern const struct ib_device_ops srd_queue_ops;
void srd_complete(struct ib_cq *cq, struct ib_wc wc, enum srd_status status);
void srd_qp_fail(struct srd_qp *qp);

/* regions.c */
extern const struct ib_device_ops srd_region_ops;
struct srd_mr *srd_mr_find(struct adapter *adapter, u32 key, u64 addr, u32 len, int access);
void *srd_mr_extent(const struct srd_mr *mr, u64 addr, u32 *len);
void srd_mr_load(const struct srd_mr *mr, u64 addr, void *to, u32 len, struct host *peer);
void srd_mr_store(const struct srd_mr *mr, u64 addr, const void *from, u32 len, struct host *peer);

/* responder.c */
enum srd_status srd_respond(struct datagram *datagram, bool repeated);

/* requester.c */
/* Sees each request as it is posted, and may change a hostile host's. */
extern void (*srd_tap)(struct datagram *datagram);
/* The share of requests that stay in the fabric when the adapter gives them up. */
extern unsigned int srd_linger_percent;
void srd_start(struct srd_qp *qp, const struct ib_send_wr *wr);
void srd_cancel(struct srd_qp *qp, const struct srd_ah *ah);
void srd_inject(const struct datagram *datagram);

#endif /* ADAPTER_H */
