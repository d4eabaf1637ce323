/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One connection of efa_rc, between a consumer, a carrier and a peer that the input plays. */
#ifndef PACKETS_H
#define PACKETS_H

#include "owner.h"
#include "proto/integrity.h"

#define QUEUE_DEPTH	64
#define MAX_SGES	2
#define MAX_INLINE	64
#define REGION_PAGES	3
#define PEER_SOURCE	7

/* What memory holds at first, by whether the peer may read it; and what the peer sends. */
#define PUBLIC_BYTE	0x11
#define SECRET_BYTE	0xa7
#define PEER_BYTE	0x50

enum { INTEGRITY_REGION = 3, FOREIGN_REGION, NUM_REGIONS };

/* Consumer memory: an allocation that ends with its last byte. */
struct buffer {
	void *allocation;
	u8 *bytes;
	u32 length;
	u8 fill;
};

/* An MR, and the memory of its current registration. */
struct region {
	struct efa_rc_mr *mr;
	struct ib_sig_attrs sig_attrs;
	u32 key;
	u64 iova;
	u32 length;
	int access;
	/* The pages and then any tuples. None while it is not registered. */
	struct buffer buffers[REGION_PAGES + 2];
	u32 num_buffers;
	/* Unfinished requests that write to it. */
	u32 sinks;
	/* The tags that the peer has put in a packet. */
	bool named[256];
	bool may_change;
};

extern struct region regions[NUM_REGIONS];

/* memory.c */
void buffer_alloc(struct buffer *buffer, u32 offset, u32 length, u8 fill);
void buffer_check_unchanged(const struct buffer *buffer, u32 from);
void buffer_free(struct buffer *buffer);
void regions_create(void);
void regions_destroy(void);
void region_map(struct region *region);
void region_unmap(struct region *region);
struct region *region_of(u32 key);
void regions_note_packet(const u8 *packet, u32 len);
void regions_guard(void);
void check_no_secret(const void *data, u32 len);

/* consumer.c */
void consumer_start(void);
void consumer_stop(void);
void consumer_register(void);
void consumer_invalidate(void);
void consumer_send(void);
void consumer_receive(void);
void consumer_poll(void);

/* carrier.c */
void carrier_stop(void);
void carrier_turn(void);
void carrier_finish_one(void);
void carrier_finish_all(void);

/* peer.c */
void peer_start(void);
u32 peer_key(void);
u64 peer_addr(void);
void peer_send_requests(void);
void peer_send_responses(void);
void peer_write_directly(void);
void peer_close(void);

#endif /* PACKETS_H */
