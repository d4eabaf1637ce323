/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What cases are written with. Whatever fails in here fails the case. */
#ifndef RC_VERBS_H
#define RC_VERBS_H

#include <linux/kfifo.h>

#include "runner.h"

/* id.c: rdma_cm ids, whose events wait in a queue. */

struct rc_event {
	enum rdma_cm_event_type type;
	int status;
	u8 data_length;
	u8 data[U8_MAX];
};

struct rc_id {
	struct rdma_cm_id *cm;
	DECLARE_KFIFO(events, struct rc_event, 8);
	spinlock_t lock;		/* for requests */
	struct list_head requests;	/* of a listener, until they are taken */
	struct list_head entry;
	bool stalled;			/* a listener's handler waits while this is set */
};

void rc_set_port(struct sockaddr_storage *address, u16 port);
struct sockaddr_storage rc_fresh_address(void);
struct rc_id *rc_new_listener(void);
void rc_listen_at(struct rc_id *id, const struct sockaddr_storage *address, int backlog);
struct rc_id *rc_listen(const struct sockaddr_storage *address, int backlog);
struct rc_id *rc_resolve(const struct sockaddr_storage *address);
struct rc_id *rc_next_request(struct rc_id *listener);
struct rc_id *rc_rendezvous(void);
struct rc_event rc_next_event(struct rc_id *id);
struct rc_event rc_expect_event(struct rc_id *id, enum rdma_cm_event_type type);

/* conn.c: a QP with its CQs. */

#define RC_DEPTH	64
#define RC_READ_DEPTH	4

enum rc_polling { RC_POLL_BY_CASE, RC_POLL_DIRECT, RC_POLL_SOFTIRQ };

/* A field that is zero gets a default. */
struct rc_shape {
	u32 depth, sges, inline_bytes, create_flags;
	u8 initiator_depth, responder_resources;
	bool signal_all;
	enum rc_polling polling;
	struct ib_srq *srq;
	struct ib_pd *pd;
};

struct rc_conn {
	struct rc_id *id;
	struct ib_qp *qp;
	struct ib_cq *send_cq, *recv_cq;
	struct ib_qp_cap cap;
	struct rdma_conn_param param;
	unsigned long events;		/* a bit for each enum ib_event_type that has come */
	atomic_t notifications;		/* of either CQ */
};

struct ib_pd *rc_new_pd(void);
struct ib_pd *rc_pd(void);
struct rc_conn *rc_try_create(struct rc_id *id, const struct rc_shape *shape);
int rc_accept(struct rc_conn *conn);
void rc_establish(struct rc_conn *conn);
struct rc_conn *rc_open_shaped(const struct rc_shape *shape);
struct ib_qp_attr rc_query(struct rc_conn *conn);
void rc_expect_failed(struct rc_conn *conn);
void rc_break(struct rc_conn *conn);
void rc_prove_alive(struct rc_conn *conn);

#define rc_create_qp(id, ...) \
	((struct rc_conn *)rc_made(rc_try_create(id, &(struct rc_shape) { __VA_ARGS__ })))
#define rc_open(...) rc_open_shaped(&(struct rc_shape) { __VA_ARGS__ })

/* buffer.c: memory, its contents and its keys. */

#define RC_POISON	0xa5
#define RC_ALL_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ)

struct rc_buffer {
	u8 *bytes;
	size_t size;
	struct ib_device *device;
	u64 dma;
	/* What an SGE names it by: the DMA key until it is registered. */
	u64 address;
	u32 lkey;
	struct ib_mr *mr;
};

struct rc_remote {
	u64 address;
	u32 key;
};

struct rc_buffer *rc_buffer(size_t size);
struct rc_buffer *rc_filled(size_t size, u32 pattern);
struct rc_buffer *rc_sink(struct rc_conn *conn, size_t size);
void rc_poison(struct rc_buffer *buffer);
void rc_fill(u8 *bytes, size_t length, u32 pattern);
void rc_expect_bytes(const u8 *seen, const u8 *expected, size_t length);
void rc_expect_pattern(const u8 *bytes, size_t length, u32 pattern);
void rc_expect_poison(const u8 *bytes, size_t length);
void rc_expect_only(struct rc_buffer *buffer, size_t offset, size_t length, u32 pattern);
void rc_set_entry(struct scatterlist *entry, struct rc_buffer *buffer, size_t offset,
		  size_t length);
struct ib_mr *rc_keep_mr(struct ib_mr *mr);
struct ib_mr *rc_new_mr(struct ib_pd *pd, u32 pages);
void rc_map(struct ib_mr *mr, struct rc_buffer *buffer, size_t offset, size_t length);
void rc_activate(struct rc_conn *conn, struct ib_mr *mr, int access);
void rc_register(struct rc_conn *conn, struct rc_buffer *buffer, int access);
struct rc_remote rc_share(const struct ib_mr *mr);
struct rc_remote rc_offer(struct rc_conn *conn, struct rc_buffer *buffer, int access);

/* request.c: posting and polling. */

struct rc_op {
	enum ib_wr_opcode opcode;
	u64 id;
	int flags;
	bool unsignalled;
	struct rc_buffer *local;	/* without one, there is no SGE */
	size_t offset, length;
	struct rc_remote remote;
	u64 remote_offset;
	u32 immediate, invalidate;
	u64 compare_add, swap;
	struct ib_mr *mr;
	int access;
};

struct rc_request {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_reg_wr reg;
	};
	struct ib_sge sge;
};

struct ib_sge rc_sge(struct rc_buffer *buffer, size_t offset, size_t length);
void rc_build_op(struct rc_request *request, const struct rc_op *op);
void rc_post_chain(struct rc_conn *conn, struct rc_request *requests, unsigned int count);
void rc_post_op(struct rc_conn *conn, const struct rc_op *op);
void rc_do_op(struct rc_conn *conn, const struct rc_op *op);
void rc_receive(struct rc_conn *conn, u64 id, struct rc_buffer *buffer, size_t offset,
		size_t length);
struct ib_wc rc_next(struct ib_cq *cq);
void rc_expect_status(struct rc_conn *conn, struct ib_cq *cq, u64 id, enum ib_wc_status status);
void rc_expect_done(struct rc_conn *conn, const struct rc_op *op);
void rc_expect_received(struct rc_conn *conn, u64 id, size_t length);
void rc_expect_arrival(struct rc_conn *conn, u64 id, const struct rc_op *op);
void rc_expect_empty(struct ib_cq *cq);

/* Each takes an opcode, and then fields of struct rc_op. rc_do() waits for success. */
#define rc_build(request, ...) rc_build_op(request, &(struct rc_op) { .opcode = __VA_ARGS__ })
#define rc_post(conn, ...) rc_post_op(conn, &(struct rc_op) { .opcode = __VA_ARGS__ })
#define rc_do(conn, ...) rc_do_op(conn, &(struct rc_op) { .opcode = __VA_ARGS__ })

/* ledger.c: requests on a CQ that the core polls, and a record of their completions. */

struct rc_ledger {
	u32 capacity, posted, completed, failed;
	bool disorder;		/* in the completions, or a success after a failure */
	struct rc_ledger_entry {
		struct ib_cqe cqe;
		struct rc_ledger *ledger;
	} entries[];
};

struct rc_ledger *rc_new_ledger(u32 capacity);
u64 rc_ledger_id(struct rc_ledger *ledger);
void rc_expect_settled(struct rc_ledger *ledger);

/* What a device advertises. No flag stands for immediates, which only iWARP may lack. */

static inline bool rc_has_immediates(void)
{
	return rc_self()->device->ops.driver_id != RDMA_DRIVER_SIW;
}

static inline void rc_require_immediates(void)
{
	rc_require(rc_has_immediates(), "no immediate data");
}

static inline void rc_require_atomics(void)
{
	rc_require(rc_device()->atomic_cap != IB_ATOMIC_NONE, "no atomics");
}

#endif
