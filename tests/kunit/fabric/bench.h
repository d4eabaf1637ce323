/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One lane of the fabric, between owners that only count, and an adapter that a test drives. */
#ifndef FABRIC_BENCH_H
#define FABRIC_BENCH_H

#include <kunit/test.h>

#include "account.h"
#include "peer.h"
#include "rail.h"

#define BENCH_DEPTH	64
#define BENCH_MRS	2
#define BENCH_QPN	7
#define BENCH_QKEY	0x1234

struct owner {
	struct efa_rc_path path;
	struct list_head node;
	/* It sends so many packets, one in each turn that has room. */
	u32 to_send;
	/* What it has been told of, and the last status. */
	u32 received;
	u32 landed;
	/* A digit for each arrival: its number, or 0 for an immediate. */
	u32 order;
	u32 sent;
	u32 maps_done;
	u32 pinged;
	u32 silences;
	u32 suspected;
	u32 lost;
	u32 ticks;
	enum ib_wc_status status;
	bool closed;
};

struct bench_cq {
	struct ib_cq ibcq;
	struct ib_wc entries[BENCH_DEPTH];
	u32 count;
};

/* The lane's own polls run beside a test, so the adapter's part is under the lane's lock. */
struct bench {
	struct kunit *test;
	struct efa_rc_rail *rail;
	struct efa_rc_lane *lane;
	struct list_head owners;

	struct ib_device ibdev;
	struct ib_pd pd;
	struct ib_qp qp;
	struct bench_cq results;
	struct bench_cq arrivals;
	/* The requests that it has, oldest first; and the calls that brought them. */
	const struct ib_send_wr *requests[BENCH_DEPTH];
	u32 nr_requests;
	u32 doorbells;
	u32 next_receive;
	atomic_t mrs_allocated;
};

/* fabric.c */
struct efa_rc_rail *bench_rail_alloc(struct ib_device *ibdev);

/* bench.c */
int bench_init(struct kunit *test);
void bench_exit(struct kunit *test);
struct owner *open_owner(struct bench *bench, u64 host);
void connect_owner(struct bench *bench, struct owner *owner, u8 peer);
struct owner *new_owner(struct bench *bench, u8 host);
void close_owner(struct owner *owner, bool quarantine);
void send_packets(struct owner *owner, u32 count);
void complete_oldest(struct bench *bench, enum ib_wc_status status);
void arrive(struct bench *bench, u8 type, u16 handle, u32 len);
void arrive_immediate(struct bench *bench, u16 handle);
void arrive_together(struct bench *bench, u16 handle, const char *digits);
bool await_requests(struct bench *bench, u32 count);

/* In place of the core's verbs that need a registered device. */
struct ib_mr *bench_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages);
int bench_dereg_mr(struct ib_mr *mr);

#endif /* FABRIC_BENCH_H */
