// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes WQEs from the ring in device memory. We do not see the guest's stores,
 * so each free slot holds a pattern that shows which words it left unwritten.
 */
#include "request.h"

#define UNWRITTEN	0xe7a5d1c3b5a79b8dULL

static const enum counter opcode_counters[OPCODES] = {
	[OP_SEND] = C_SENDS,
	[OP_READ] = C_RDMA_READS,
	[OP_WRITE] = C_RDMA_WRITES,
	[OP_FAST_REG] = C_FAST_REGS,
	[OP_FAST_INV] = C_FAST_INVS,
};

static u64 *slot_words(struct qp *qp, u32 slot)
{
	return (u64 *)(qp->adapter->send_rings + qp->sq.offset + slot * qp->sq.wqe_bytes);
}

/* Returns the offset of a word that still held the pattern, or -1. */
static int poison_slot(struct qp *qp, u32 slot)
{
	u64 *words = slot_words(qp, slot);
	int unwritten = -1;

	for (int i = qp->sq.wqe_bytes / sizeof(*words) - 1; i >= 0; i--) {
		if (words[i] == UNWRITTEN)
			unwritten = i * sizeof(*words);
		words[i] = UNWRITTEN;
	}
	return unwritten;
}

void sq_poison_ring(struct qp *qp)
{
	for (u32 slot = 0; slot < qp->sq.depth; slot++)
		poison_slot(qp, slot);
}

static bool fetch_wqe(struct qp *qp, struct wqe *wqe)
{
	struct send_queue *sq = &qp->sq;
	u32 slot = sq->taken++ % sq->depth;
	int unwritten;
	u8 phase;

	memcpy(wqe, slot_words(qp, slot), sq->wqe_bytes);
	unwritten = poison_slot(qp, slot);

	if (sq->any_phase)
		sq->phase = wqe->control & PHASE;
	sq->any_phase = false;
	phase = sq->phase;
	if (slot == sq->depth - 1)
		sq->phase = !phase;

	if (unwritten >= 0)
		violation(qp->adapter, V_WQE_INCOMPLETE, "QP %#x slot %u: byte %d is unwritten",
			  qp->number, slot, unwritten);
	else if ((wqe->control & PHASE) != phase)
		violation(qp->adapter, V_WQE_PHASE, "QP %#x slot %u: phase must be %u", qp->number,
			  slot, phase);
	else
		return true;
	return false;
}

static void start(struct request *request)
{
	if (request_is_local(request))
		fast_reg_start(request);
	else
		transport_start(request);
}

/* An RDMA has its queue to itself for as long as it takes. */
static void launch(struct request *request)
{
	struct adapter *adapter = request->adapter;
	u64 now = adapter->clock->now;
	struct send_queue *sq;

	/* It was cancelled on its way out of SQD. */
	if (!request->qp) {
		start(request);
		return;
	}
	sq = &request->qp->sq;
	sq->busy_until = MAX(sq->busy_until, now);
	if (request->opcode == OP_READ || request->opcode == OP_WRITE)
		sq->busy_until += (u64)request->length * adapter->settings.rdma_us_per_mib / MIB;
	if (sq->busy_until > now)
		request_schedule(request, start, sq->busy_until - now);
	else
		start(request);
}

static void take_wqe(struct qp *qp)
{
	struct request *request;
	struct wqe wqe = {};
	enum status status;

	if (!fetch_wqe(qp, &wqe))
		return;
	/* The driver may not know of the error yet; the device is not known to flush these. */
	if (qp->state == QP_ERR && !qp_reports_flush(qp))
		return;

	request = request_new(qp, &wqe);
	if (request->opcode < OPCODES)
		count(qp->adapter, opcode_counters[request->opcode], 1);
	status = qp->state == QP_ERR || qp->state == QP_SQE ? STATUS_FLUSHED : wqe_parse(request);
	if (status)
		request_complete_soon(request, status);
	else if (qp->state == QP_SQD)
		request_park(request, launch, &qp->sq.paused, CLOCK_NEVER);
	else
		launch(request);
}

void sq_doorbell(struct qp *qp, u16 posted)
{
	const struct settings *settings = &qp->adapter->settings;
	struct send_queue *sq = &qp->sq;
	u16 announced = posted - sq->taken;

	if (announced && qp->state < QP_RTS) {
		violation(qp->adapter, V_POST_STATE, "QP %#x: send in state %u", qp->number,
			  qp->state);
		return;
	}
	if (sq->requests.length + announced > sq->depth) {
		violation(qp->adapter, V_SQ_OVERRUN, "QP %#x: %u WQEs on top of %u, depth %u",
			  qp->number, announced, sq->requests.length, sq->depth);
		return;
	}
	if ((settings->max_batch && announced * sq->wqe_bytes > settings->max_batch * WQE_BYTES) ||
	    (settings->min_sq_depth && announced == sq->depth))
		violation(qp->adapter, V_SQ_BATCH, "QP %#x: %u WQEs in one doorbell", qp->number,
			  announced);
	while (announced--)
		take_wqe(qp);
}
