/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A context on the link efarc0, with one RC queue pair that connects by GID. */
#ifndef RC_H
#define RC_H

#include "base.h"

#define RC_DEPTH	64
#define RC_SGES		2
#define RC_INLINE	256
#define RC_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

/* What its peer has to know. */
struct rc_name {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t rkey;
	uint64_t addr;
};

struct rc_end {
	struct ibv_context *context;
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct rc_name name, peer;
};

/* Its queue pair is in INIT. */
struct rc_end rc_open(size_t bytes);
void rc_close(struct rc_end *end);
/* Returns NULL and errno on failure. */
struct ibv_qp *rc_new_qp(const struct rc_end *end);
void rc_reset(struct rc_end *end);
void rc_connect(struct rc_end *end, struct rc_name peer);
void rc_join(struct rc_end *one, struct rc_end *other);

struct ibv_sge rc_span(const struct rc_end *end, size_t offset, uint32_t bytes);
void rc_receive(const struct rc_end *end, struct ibv_sge span, uint64_t id);
/* It is signalled. @word is an immediate, or what is added. @offset is in the peer's buffer. */
void rc_post(const struct rc_end *end, enum ibv_wr_opcode opcode, struct ibv_sge span,
	     uint64_t offset, uint32_t word);
/* It sleeps until there is one. */
struct ibv_wc rc_next(const struct rc_end *end);
struct ibv_wc rc_success(const struct rc_end *end);

#endif
