/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Two queue pairs on one real or simulated adapter, used through ib_core and
 * efa_verbs.h alone. Everything made here is destroyed with the test.
 */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <kunit/test.h>
#include <linux/sizes.h>
#include <rdma/efa_verbs.h>

#define QUEUE_DEPTH	64
#define BUFFER_SIZE	SZ_1M
#define RNR_FOREVER	7
#define TIMEOUT		(20 * HZ)

/* What the adapter is expected to have. The lack of each is tested too. */
extern bool has_events, has_fast_reg, has_read, has_write;

struct end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 qkey;
	struct completion event;
	int event_cpu;
	u8 *buffer;
	dma_addr_t dma;
};

struct loopback {
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_ah *ah;
	u32 mtu;
	struct end a;			/* its buffer starts out random */
	struct end b;			/* its buffer starts out zeroed */
};

int loopback_init(struct kunit *test);
void loopback_exit(struct kunit *test);

struct ib_ah *create_own_ah(struct loopback *lb);
struct ib_qp *create_qp(struct loopback *lb, struct ib_cq *cq, enum ib_qp_type type, u32 depth);
u32 start_qp(struct kunit *test, struct ib_qp *qp, u8 rnr_retry);
void open_end(struct kunit *test, struct end *end, enum ib_qp_type type, int vector, u8 rnr_retry);
void close_end(struct end *end);

struct ib_sge local_sge(struct end *end, u32 offset, u32 length);
struct ib_srd_wr request_to_b(struct loopback *lb, enum ib_wr_opcode opcode, u64 wr_id,
			      struct ib_sge *sges, int num_sge);
void post_send(struct kunit *test, struct end *end, struct ib_send_wr *wr);
void post_recv(struct kunit *test, struct end *end, u64 wr_id, u32 offset, u32 length);
struct ib_wc next_wc(struct kunit *test, struct end *end);
struct ib_wc expect_wc(struct kunit *test, struct end *end, u64 wr_id, enum ib_wc_opcode opcode,
		       enum ib_wc_status status);
void expect_bytes(struct kunit *test, const u8 *actual, const u8 *expected, size_t length);

#endif /* LOOPBACK_H */
