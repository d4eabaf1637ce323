/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a fuzzer's connection needs of its channel and the fabric: jobs, slots and recalls. */
#ifndef OWNER_H
#define OWNER_H

#include "input.h"
#include "cm/handshake.h"

#define MAX_JOBS	128
#define MAX_TURNS	1000

enum job_kind { JOB_SEND, JOB_TRANSFER, JOB_REG, JOB_INV, JOB_DESTROY };

struct job {
	enum job_kind kind;
	u8 path;
	struct efa_rc_packet *packet;
	struct efa_rc_map *map;
	/* A packet's length, or the key that is read. */
	u32 word;
};

struct owner {
	/* The oldest first. */
	struct job jobs[MAX_JOBS];
	u32 num_jobs;
	u32 free_slots;
	u32 pool_size;
	u32 maps_lent;
	struct efa_rc_packet *spare;
	bool recalling;
};

extern struct efa_rc_conn *conn;
extern struct owner owner;
/* In milliseconds. */
extern u64 now;

void owner_start(void);
void owner_stop(void);
void owner_add_job(struct job job);
/* There is one. */
struct job owner_take_job(void);
/* For a job that is neither a send nor a transfer. */
void owner_finish_map_job(struct job job);
struct efa_rc_packet *owner_packet(void);
struct efa_rc_map *owner_get_map(void);
/* Its part in an invalidation that has to wait. Return: whether a turn is due. */
bool owner_recall(void);

#endif /* OWNER_H */
