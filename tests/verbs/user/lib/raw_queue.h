/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The data path by hand, for what libefa cannot do: a QP that sends inline data to itself. */
#ifndef RAW_QUEUE_H
#define RAW_QUEUE_H

#include "raw.h"

#define INLINE_BYTES		32
#define WIDE_INLINE_BYTES	80
#define MAX_SUB_CQS		2

enum window_kind { CQ_RING, RQ_RING, SQ_RING, SQ_DOORBELL, RQ_DOORBELL, WINDOWS };

/* An mmap key, and where it is mapped. */
struct window {
	int fd;
	uint64_t key;
	size_t bytes;
	int protection;
	uint8_t *memory;
};

struct raw_queue {
	const struct raw *raw;
	struct command qp, ah, mr;
	struct window windows[WINDOWS];
	const uint8_t *cq_ring;
	uint32_t consumed[MAX_SUB_CQS];
	uint16_t sent;
	uint8_t message[WIDE_INLINE_BYTES];
	size_t message_bytes;
};

struct window window_of(const struct raw *raw, const struct command *qp, enum window_kind kind);
/* Returns 0 or an errno. */
int window_map(struct window *window, int flags);
void window_unmap(const struct window *window);

/* Gives @raw a new CQ. Its ring and the QP's take two pages each, if the adapter allows. */
struct command raw_large_qp(struct raw *raw);
/* Executes @qp, whose CQ is @raw's. @cq_ring is that CQ's external memory, or NULL. */
struct raw_queue raw_queue_open(const struct raw *raw, struct command qp, const void *cq_ring);
/* Leaves the mappings in place. */
void raw_queue_destroy(struct raw_queue *queue);
void raw_queue_unmap(struct raw_queue *queue);
void raw_queue_close(struct raw_queue *queue);

/* Posts a receive and writes a send, but does not announce it. */
void raw_queue_stage(struct raw_queue *queue, size_t bytes);
void raw_queue_announce(struct raw_queue *queue);
/* Announces it, and checks what arrives. */
void raw_queue_deliver(struct raw_queue *queue);
void raw_queue_echo(struct raw_queue *queue, size_t bytes, int times);

#endif
