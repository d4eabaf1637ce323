/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef EFA_CHECK_H
#define EFA_CHECK_H

#include <linux/sizes.h>
#include <rdma/efa_verbs.h>

#define RIG_DEPTH	32
#define RIG_BYTES	SZ_256K

struct rig_end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 qkey;
	struct completion event;
	/* It covers @buffer once it is registered. */
	struct ib_mr *mr;
	u8 *buffer;
	dma_addr_t dma;
};

/*
 * Two queue pairs on one adapter: a asks, and b answers. After the first
 * failure, which @err keeps, every call does nothing.
 */
struct rig {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_ah *ah;
	struct rig_end a, b;
	int err;
};

/* rig.c */
void rig_open(struct rig *rig, struct ib_device *device);
void rig_close(struct rig *rig);
void rig_open_end(struct rig *rig, struct rig_end *end, struct ib_pd *pd);
void rig_close_end(struct rig *rig, struct rig_end *end);
void rig_post_registration(struct rig *rig, struct rig_end *end, int access);
void rig_register(struct rig *rig, struct rig_end *end, int access);
void rig_post(struct rig *rig, struct rig_end *end, const struct ib_send_wr *wr);
void rig_receive(struct rig *rig, struct rig_end *end, u32 offset);
void rig_ask(struct rig *rig, struct rig_end *to, enum ib_wr_opcode opcode, u32 offset, u32 length);
struct ib_wc rig_next(struct rig *rig, struct rig_end *end);
struct ib_wc rig_succeed(struct rig *rig, struct rig_end *end);

/* The commands. */
int check_assumptions(struct ib_device *device, char *report);
int check_path(const char *address);

#endif /* EFA_CHECK_H */
