/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The data path. A WQE becomes a request at its doorbell (send_queue.c, wqe.c).
 * From then on the request is always waiting to take its next step: across the
 * fabric (transport.c), at the responder (responder.c) and back. What the
 * responder has accepted reaches its memory and CQ as a landing (landing.c).
 * Each step has a time of its own, which is all that reordering consists of.
 */
#ifndef SIM_REQUEST_H
#define SIM_REQUEST_H

#include "objects.h"

#define MIB	BIT(20)

struct request {
	struct adapter *adapter;
	struct qp *qp;			/* NULL in an orphan */
	struct ah *ah;			/* NULL in an orphan or a local request */
	struct adapter *peer;
	struct wqe wqe;
	enum opcode opcode;
	u64 serial;
	u32 length;

	/* Of the QP, which an orphan outlives. */
	enum transport transport;
	u16 source_qpn;
	bool unsolicited;
	u8 rnr_retries;

	u8 *payload;			/* the source bytes, once out of guest memory */
	u32 unmoved;			/* bytes at the start of an RDMA that are left */
	u32 in_flight;			/* its part of the adapter's bytes_in_flight */
	bool started;
	bool executed;			/* only the completion is left */
	bool reset_by_peer;
	bool is_duplicate;
	bool lingers;			/* an orphan that waits for a path without end */
	enum status status;
	u64 deadline;			/* for an answer; 0 while the peer is answering */

	void (*step)(struct request *request);
	struct timer timer;
	GList owner_link;		/* in the SQ's requests or the adapter's orphans */
	GQueue *parked_in;
	GList park_link;
};

static inline bool request_is_local(const struct request *request)
{
	return request->opcode == OP_FAST_REG || request->opcode == OP_FAST_INV;
}

/* request.c */
struct request *request_new(struct qp *qp, const struct wqe *wqe);
void request_schedule(struct request *request, void (*step)(struct request *), u64 delay);
/* Takes @step when @queue is woken, or after @timeout unless that is CLOCK_NEVER. */
void request_park(struct request *request, void (*step)(struct request *), GQueue *queue,
		  u64 timeout);
void requests_wake(GQueue *queue, u32 limit);
void request_note_start(struct request *request);
/* Both free the request; the second after a while. */
void request_complete(struct request *request, enum status status);
void request_complete_soon(struct request *request, enum status status);
void request_cancel(struct request *request, bool report);
/* Completes a send or write and keeps its packets. Returns false if there are none. */
bool request_fail_but_linger(struct request *request, enum status status);
/* An orphan with the same packet, not yet scheduled; or NULL if the source is gone. */
struct request *request_duplicate(struct request *request);
void requests_discard(GQueue *owner);

/* local_memory.c */
u32 request_segments(const struct request *request, const struct segment **segments);
struct mr *request_authorize(const struct request *request, const struct segment *segment);
enum status request_read_local(struct request *request, u32 offset, u32 size, u8 *buffer);
enum status request_write_local(struct request *request, u32 offset, u32 size, const u8 *buffer);
enum status request_capture_payload(struct request *request);

/* send_queue.c */
void sq_poison_ring(struct qp *qp);
void sq_doorbell(struct qp *qp, u16 posted);

/* wqe.c: fills in the request, or returns the status that refuses it. */
enum status wqe_parse(struct request *request);

/* recv_queue.c */
struct receive {
	u16 id;
	enum status status;
	u32 total;
	struct segment segments[MAX_RECV_SGES];
};

void rq_doorbell(struct qp *qp, u16 posted);
bool rq_take(struct qp *qp, struct receive *receive);
void rq_flush(struct qp *qp);

/* transport.c */
void transport_start(struct request *request);

/* responder.c: returns false, with the request unfinished, if data is left to move. */
bool responder_serve(struct request *request, enum status *status);

/* fast_reg.c */
void fast_reg_start(struct request *request);

/* landing.c: takes over @extents and @data. @entry may be NULL. */
void landing_start(struct qp *qp, GArray *extents, u8 *data, const struct cqe *entry,
		   bool is_write);
void landings_settle_writes(struct adapter *adapter, u64 before_serial);
void landings_settle_mr(struct adapter *adapter, const struct mr *mr);
void landings_finish_qp(struct qp *qp);
void landings_discard(struct adapter *adapter);

#endif
