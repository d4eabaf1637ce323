/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Destroying the adapter's objects, at once or when it lets go of them. */
#ifndef EFA_DESTROY_H
#define EFA_DESTROY_H

#include <linux/dma-direction.h>

#include "efa_stop.h"

/* A destroy command, with all that the device may use until it succeeds. */
struct efa_destroy_req {
	struct efa_cmd cmd;
	bool user;
	u32 needs[5];			/* efa_object_id()s or 0; the PD, if any, first */
	union ib_gid gid;		/* of an AH */
	bool exposed;			/* an MR of pages that have been freed */

	void (*release)(struct efa_dev *dev, const struct efa_destroy_req *req);
	void *buffer;
	size_t size;
	dma_addr_t dma;
	enum dma_data_direction direction;
	struct ib_umem *umem;

	struct list_head node;
	unsigned long overdue;
	bool reported;
};

/*
 * Names a PD, CQ or doorbell area by the command that destroys it. All the
 * completion counters of a doorbell area go by that area's number.
 */
static inline u32 efa_object_id(enum efa_opcode opcode, u16 number)
{
	return opcode << 16 | number;
}

void efa_linger_init(struct efa_dev *dev);
void efa_linger_drain(struct efa_dev *dev);
int efa_try_destroy(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
		    unsigned int busy_ms);
void efa_force_destroy(struct efa_dev *dev, const struct efa_cmd *cmd, unsigned int busy_ms);
void efa_linger(struct efa_dev *dev, const struct efa_destroy_req *req);
void efa_destroy_object(struct efa_dev *dev, const struct efa_destroy_req *req);
void efa_destroy_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 number);
bool efa_reuse_ah(struct efa_dev *dev, bool user, u16 pdn, const union ib_gid *gid, u16 *ahn);
void efa_destroy_exposed_mrs(struct efa_dev *dev, u16 pdn);

#endif /* EFA_DESTROY_H */
