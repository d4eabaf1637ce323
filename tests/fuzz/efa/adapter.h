/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An adapter under efa.ko, and the parts of the driver's life cycle that the fuzzers need. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "efa_objects.h"
#include "input.h"

#define DOORBELL_OFFSET	0x1000

/* The adapter's end of a ring that it fills. */
struct producer {
	const struct efa_ring *ring;
	u32 written;
};

extern struct efa_dev *dev;
extern struct efa_pd pd;

/* Each fuzzer defines this. @resp is what a sound adapter says; it is sent by adapter_respond(). */
void adapter_execute(const struct efa_cmd *cmd, struct efa_resp *resp);
void adapter_respond(struct efa_resp *resp);

/* Set the phase of @entry, and add it. Return: false if the ring is full. */
#define produce(producer, entry) produce_bytes(producer, entry, sizeof(*(entry)), &(entry)->flags)
bool produce_bytes(struct producer *producer, void *entry, size_t size, u8 *flags);

/* Return: 0 or an error, as from a probe. Either way, adapter_remove() follows. */
int adapter_probe(void);
void adapter_remove(void);
bool adapter_stop_is_due(void);

/* These return NULL if the driver refuses. */
struct efa_cq *create_cq(u32 depth, u32 vector, void (*handler)(struct ib_cq *cq, void *context));
struct efa_qp *create_qp(struct ib_qp_init_attr *attr);
void destroy_cq(struct efa_cq *cq);
void destroy_qp(struct efa_qp *qp);

#endif /* ADAPTER_H */
