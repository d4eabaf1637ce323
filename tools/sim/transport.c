// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A request's way to the responder and back: delay, partitions, RNR and time-outs. */
#include "fabric.h"
#include "request.h"

/* A request that retries for ever is woken by a doorbell; this only notices a cut. */
#define RNR_RECHECK_US		100000
#define RESET_UNRUN_PERCENT	50

static void arrive(struct request *request);

static u32 one_way_delay(const struct request *request)
{
	return request->peer == request->adapter ? 0 : request->adapter->settings.delay_us;
}

static bool is_acknowledged(const struct request *request)
{
	return request->qp && request->transport == TRANSPORT_SRD;
}

static bool can_be_answered(const struct request *request)
{
	return fabric_reaches(request->peer, request->adapter);
}

/* Waits for a path, and takes @step again if one opens in time. */
static void stall(struct request *request, void (*step)(struct request *))
{
	struct adapter *adapter = request->adapter;
	u64 now = adapter->clock->now;
	enum status status;

	if (request->lingers) {
		request_park(request, step, &adapter->fabric->stalled, CLOCK_NEVER);
		return;
	}
	if (!is_acknowledged(request)) {
		request_complete_soon(request, STATUS_OK);
		return;
	}
	if (!request->deadline)
		request->deadline = now + adapter->settings.timeout_ms * USEC_PER_MSEC;
	if (now < request->deadline) {
		request_park(request, step, &adapter->fabric->stalled, request->deadline - now);
		return;
	}

	count(adapter, C_TIMEOUTS, 1);
	/* The first generation has one code for both. */
	if (request->ah->answered || adapter->profile->device_id == DEVICE_EFA0)
		status = STATUS_UNRESPONSIVE;
	else
		status = STATUS_UNREACHABLE;
	if (adapter->settings.late_after_timeout && request_fail_but_linger(request, status))
		request_park(request, step, &adapter->fabric->stalled, CLOCK_NEVER);
	else
		request_complete_soon(request, status);
}

static void acknowledge(struct request *request)
{
	if (!can_be_answered(request)) {
		stall(request, acknowledge);
		return;
	}
	request->ah->answered = true;
	request_complete(request, request->reset_by_peer ? STATUS_PEER_RESET : request->status);
}

static void answer(struct request *request, enum status status)
{
	bool is_local_error = status != STATUS_OK && status < STATUS_BAD_RKEY;

	if (!is_local_error) {
		if (is_acknowledged(request)) {
			request->executed = true;
			request->status = status;
			request_schedule(request, acknowledge, one_way_delay(request));
			return;
		}
		status = STATUS_OK;
	}
	request_complete_soon(request, status);
}

static void retry_or_give_up(struct request *request)
{
	struct qp *responder = qp_find_number(request->peer, request->wqe.dest_qpn);

	if (!is_acknowledged(request)) {
		count(request->peer, C_RECEIVE_DROPS, 1);
		answer(request, STATUS_RNR);
		return;
	}
	if (!can_be_answered(request)) {
		stall(request, arrive);
		return;
	}

	count(request->adapter, C_RNR, 1);
	request->ah->answered = true;
	request->deadline = 0;
	if (request->rnr_retries == RNR_FOR_EVER)
		request_park(request, arrive, &responder->rq.waiting, RNR_RECHECK_US);
	else if (request->rnr_retries--)
		request_schedule(request, arrive,
				 request->adapter->settings.rnr_delay_us +
				 2 * one_way_delay(request));
	else
		answer(request, STATUS_RNR);
}

/* The packets have left the adapter, so the source is no longer needed. */
static void hold(struct request *request)
{
	enum status status = request_capture_payload(request);

	if (status) {
		answer(request, status);
		return;
	}
	count(request->adapter, C_HELD_WRITES, 1);
	request_park(request, arrive, &request->adapter->held_writes, CLOCK_NEVER);
}

/* A send that has been delivered may arrive once more. Nobody waits for that answer. */
static void duplicate_by_chance(struct request *request)
{
	struct adapter *adapter = request->adapter;
	struct request *copy;

	if (request->opcode != OP_SEND || request->is_duplicate ||
	    !random_percent(adapter->clock, adapter->settings.duplicate_percent))
		return;
	copy = request_duplicate(request);
	if (!copy)
		return;
	count(adapter, C_DUPLICATES, 1);
	request_schedule(copy, arrive,
			 random_below(adapter->clock, adapter->settings.duplicate_delay_us + 1));
}

static void arrive(struct request *request)
{
	struct adapter *adapter = request->adapter;
	enum status status;

	if (!fabric_reaches(adapter, request->peer) ||
	    (request->opcode == OP_READ && !can_be_answered(request))) {
		stall(request, arrive);
		return;
	}
	if (request->opcode == OP_WRITE && adapter->holding_writes) {
		hold(request);
		return;
	}
	request_note_start(request);

	/* A connection reset does not tell whether the request ran. */
	if (is_acknowledged(request) && request->ah->out_of_step) {
		request->ah->out_of_step = false;
		request->reset_by_peer = true;
		if (random_percent(adapter->clock, RESET_UNRUN_PERCENT)) {
			answer(request, STATUS_PEER_RESET);
			return;
		}
	}

	if (!responder_serve(request, &status)) {
		request_schedule(request, arrive, 0);
	} else if (status == STATUS_RNR) {
		retry_or_give_up(request);
	} else {
		if (!status)
			duplicate_by_chance(request);
		answer(request, status);
	}
}

/* Endless retries at any of the peer's QPs slow all that goes to it. */
static u32 congestion_delay(const struct request *request)
{
	u32 delay = request->adapter->settings.rnr_congestion_us;
	struct qp *qp;

	if (!delay || !request->peer)
		return 0;
	for (u32 cursor = 0; (qp = table_next(&request->peer->objects[OBJECT_QP], &cursor));)
		if (qp->rq.waiting.length)
			return delay;
	return 0;
}

/* Returns how long it takes until @adapter has moved @length more bytes. */
static u64 queue_on_wire(struct adapter *adapter, u32 length)
{
	u64 now;

	if (!adapter || !adapter->settings.wire_us_per_mib)
		return 0;
	now = adapter->clock->now;
	adapter->wire_busy_until = MAX(adapter->wire_busy_until, now) +
				   (u64)length * adapter->settings.wire_us_per_mib / MIB;
	return adapter->wire_busy_until - now;
}

static u64 wire_delay(const struct request *request)
{
	u64 here, there;

	if (request->peer == request->adapter)
		return 0;
	here = queue_on_wire(request->adapter, request->length);
	there = queue_on_wire(request->peer, request->length);
	return MAX(here, there);
}

void transport_start(struct request *request)
{
	request->in_flight = request->length;
	request->adapter->bytes_in_flight += request->length;
	request->unmoved = request->length;
	request_schedule(request, arrive,
			 one_way_delay(request) + congestion_delay(request) + wire_delay(request));
}
