/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Two ends of a connection, on a model of SRD. Whatever an end hands to its
 * carrier becomes events, which happen in any order that an adapter allows.
 */
#ifndef EFA_RC_TEST_MODEL_H
#define EFA_RC_TEST_MODEL_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "../cm/handshake.h"

#define MODEL_SOURCE	7
#define MODEL_HOST	0x1234
#define MODEL_DEPTH	256
#define MODEL_SGES	4
#define MODEL_POISON	0x5a

enum model_kind {
	/* A packet reaches the peer's adapter, and then both of the next two happen. */
	MODEL_ARRIVE,
	MODEL_RECEIVE,
	MODEL_ACK,
	/* A direct operation moves its data, and then the next two, or for a READ the last. */
	MODEL_TRANSFER,
	MODEL_LAND,
	MODEL_DONE,
	MODEL_REG,
	MODEL_INV,
	MODEL_DESTROY,
	MODEL_KINDS
};

struct model_config {
	u32 seed;
	u32 first_seq;
	u32 threshold;
	u16 window;
	u16 mtu;
	u16 read_depth;
	/* What the consumers agreed, which may be less. */
	u16 ord;
	u16 grant_slots;
	u16 slots;
	u16 maps;
	u8 direct;
	/* The share of direct operations that the peer's adapter refuses half way. */
	u8 refuse_percent;
	/* The shares of packets that arrive twice, and of arrivals that name no sender. */
	u8 repeat_percent;
	u8 unknown_percent;
	/* Each end receives through an SRQ of its own. */
	bool srq;
};

extern const struct model_config model_defaults;

struct model_end {
	struct efa_rc_conn conn;
	struct model *model;
	struct model_end *peer;
	struct efa_rc_keys keys;
	struct ib_pd pd;
	struct ib_qp qp;
	struct efa_rc_cq send_cq;
	struct efa_rc_cq recv_cq;
	struct efa_rc_srq srq;
	struct model_packet *spare;
	struct list_head maps;
	u32 free_slots;
	u32 free_maps;
	bool recalling;
	/* Its name for its one path, which has the number 0. */
	u16 handle;
	/* Its clock, in milliseconds. */
	u64 now;
};

struct model {
	struct kunit *test;
	struct model_config config;
	struct rnd_state random;
	struct model_end a, b;
	struct efa_rc_stats __percpu *stats;
	struct list_head events;
	struct list_head regions;
	u64 next_hw_addr;
	u32 epoch;
	/* A bit for each kind of event that is not to happen for now. */
	u32 held;
	/* What the adapter reports of each packet. */
	enum ib_wc_status ack_status;
	u32 happened[MODEL_KINDS];
	u8 last_packet[EFA_RC_MAX_PACKET] __aligned(EFA_RC_RECORD_ALIGN);
	u32 last_length;
};

/* model.c */
struct model *model_create(struct kunit *test, const struct model_config *config);
void model_destroy(struct model *model);
void model_turn(struct model_end *end);
bool model_step(struct model *model);
void model_run(struct model *model);
void model_wait(struct model_end *end, u32 seconds);
void model_sleep(struct model *model, u32 ms);
void model_fail(struct model_end *end);
void model_replace_path(struct model *model);
void model_hear_close(struct model_end *end);
u64 model_stat(struct model *model, enum efa_rc_stat stat);

static inline u32 model_random(struct model *model, u32 ceiling)
{
	return prandom_u32_state(&model->random) % ceiling;
}

/* An MR over pages that lie in reverse order, so that no two are contiguous. */
struct region {
	struct list_head node;
	struct efa_rc_mr *mr;
	u8 *memory;
	u32 pages;
	u32 offset;
	u32 length;
	u32 key;
	u64 iova;
	struct ib_reg_wr reg;
};

/* consumer.c */
struct region *region_create(struct model_end *end, u32 pages);
void region_destroy(struct region *region);
void region_map(struct region *region, u32 offset, u32 length, int access);
struct region *region_share(struct model_end *end, u32 length, int access);
void region_copy_out(const struct region *region, u8 *to);
void region_copy_in(struct region *region, const u8 *from);
bool region_is_poison(const struct region *region);

void *model_buffer(struct model *model, u32 length);
void post(struct model_end *end, const struct ib_send_wr *wr);
void post_send(struct model_end *end, void *data, u32 length);
void post_send_inv(struct model_end *end, u32 key);
void post_recv(struct model_end *end, void *data, u32 length);
void post_rdma(struct model_end *end, enum ib_wr_opcode opcode, void *data, u32 length, u32 key,
	       u64 addr);
void post_local_inv(struct model_end *end, u32 key);
struct ib_wc take_wc(struct model *model, struct efa_rc_cq *cq, enum ib_wc_status status);

static inline struct ib_sge dma_sge(const void *data, u32 length)
{
	return (struct ib_sge) { (uintptr_t)data, length, EFA_RC_DMA_LKEY };
}

static inline bool cq_is_empty(struct efa_rc_cq *cq)
{
	return list_empty(&cq->completed);
}

#endif /* EFA_RC_TEST_MODEL_H */
