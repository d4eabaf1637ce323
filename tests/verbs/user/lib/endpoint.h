/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context with one QP, through libibverbs. At first it is its own peer. */
#ifndef ENDPOINT_H
#define ENDPOINT_H

#include <infiniband/efadv.h>

#include "base.h"

#define QUEUE_DEPTH	32
#define BUFFER_BYTES	(256UL << 10)
#define GRH_BYTES	40
#define IMMEDIATE	0x0a0b0c0d

struct endpoint_options {
	bool ud;
	bool events;
	uint32_t vector;
	uint64_t efa_wc_flags;
	uint16_t efa_qp_flags;
	uint8_t service_level;
	/* BUFFER_BYTES if 0. */
	size_t buffer_bytes;
};

struct endpoint {
	struct endpoint_options options;
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct ibv_cq_ex *cq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	uint32_t peer_qpn;
};

/* Ends with the QP in RTS. */
struct endpoint endpoint_open(struct endpoint_options options);
void endpoint_close(struct endpoint *end);
/* These follow @end's options, and return NULL and errno on failure. */
struct ibv_cq_ex *endpoint_new_cq(const struct endpoint *end);
struct ibv_qp *endpoint_new_qp(const struct endpoint *end);
struct ibv_ah *endpoint_new_ah(const struct endpoint *end, union ibv_gid gid);
void start_qp(struct ibv_qp *qp);
/* Every right that the adapter can grant. */
unsigned int full_access(struct ibv_context *context);

struct ibv_sge local_span(const struct endpoint *end, size_t offset, uint32_t bytes);
/* The same for a peer's use. */
struct ibv_sge remote_span(const struct endpoint *end, size_t offset, uint32_t bytes);
void post_receive(const struct endpoint *end, struct ibv_sge span);
void post_send(const struct endpoint *end, struct ibv_sge span);
void post_rdma(const struct endpoint *end, enum ibv_wr_opcode opcode, struct ibv_sge local,
	       struct ibv_sge remote);
struct ibv_wc next_completion(const struct endpoint *end);
void expect_successes(const struct endpoint *end, int count);
/* Sends fresh data, and checks what arrives. The two may be the same. */
void exchange(const struct endpoint *from, const struct endpoint *to);

#endif
