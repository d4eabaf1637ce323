// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a request: waiting, completion and cancellation. */
#include "request.h"

#define ORPHAN_PERCENT 50

static void unpark(struct request *request)
{
	if (request->parked_in)
		g_queue_unlink(request->parked_in, &request->park_link);
	request->parked_in = NULL;
}

static void take_step(struct timer *timer)
{
	struct request *request = container_of(timer, struct request, timer);

	unpark(request);
	request->step(request);
}

struct request *request_new(struct qp *qp, const struct wqe *wqe)
{
	struct request *request = g_new(struct request, 1);

	*request = (struct request){
		.adapter = qp->adapter,
		.qp = qp,
		.wqe = *wqe,
		.opcode = field_get(WQE_OPCODE, wqe->op),
		.serial = clock_serial(qp->adapter->clock),
		.transport = qp->transport,
		.source_qpn = qp->number,
		.unsolicited = qp->unsolicited,
		.rnr_retries = qp->rnr_retries,
		.timer.expire = take_step,
		.owner_link.data = request,
		.park_link.data = request,
	};
	g_queue_push_tail_link(&qp->sq.requests, &request->owner_link);
	return request;
}

static void request_free(struct request *request)
{
	unpark(request);
	timer_stop(&request->timer);
	g_queue_unlink(request->qp ? &request->qp->sq.requests : &request->adapter->orphans,
		       &request->owner_link);
	request->adapter->bytes_in_flight -= request->in_flight;
	g_free(request->payload);
	g_free(request);
}

void requests_discard(GQueue *owner)
{
	while (owner->head)
		request_free(owner->head->data);
}

void request_schedule(struct request *request, void (*step)(struct request *), u64 delay)
{
	unpark(request);
	request->step = step;
	adapter_schedule(request->adapter, &request->timer, delay);
}

void request_park(struct request *request, void (*step)(struct request *), GQueue *queue,
		  u64 timeout)
{
	request->step = step;
	request->parked_in = queue;
	g_queue_push_tail_link(queue, &request->park_link);
	if (timeout != CLOCK_NEVER)
		timer_start(request->adapter->clock, &request->timer, timeout, false);
}

void requests_wake(GQueue *queue, u32 limit)
{
	while (queue->head && limit--) {
		struct request *request = queue->head->data;

		request_schedule(request, request->step, 0);
	}
}

void request_note_start(struct request *request)
{
	if (request->qp && !request->started)
		adapter_note_order(request->adapter, C_REORDERED, &request->qp->sq.latest_started,
				   request->serial);
	request->started = true;
}

static void post_entry(struct request *request, enum status status)
{
	struct adapter *adapter = request->adapter;
	struct qp *qp = request->qp;
	struct cqe entry = {
		.id = request->wqe.id,
		.status = status,
		.flags = CQE_SEND_QUEUE | field_prep(CQE_OPCODE, request->opcode),
		.qpn = qp->number,
	};

	if (qp->long_ids)
		memcpy(entry.id_high, request->wqe.id_high, sizeof(entry.id_high));
	count(adapter, C_FAILED_READS, status && request->opcode == OP_READ);
	count(adapter, C_FAILED_WRITES, status && request->opcode == OP_WRITE);
	adapter_note_order(adapter, C_REORDERED_COMPLETIONS, &qp->sq.latest_completed,
			   request->serial);
	cq_post(qp, &entry);

	if (status < STATUS_UNSUPPORTED || status > STATUS_BAD_LENGTH || qp->state != QP_RTS)
		return;
	if (adapter->settings.send_error_stops_qp == SEND_ERROR_TO_SQE)
		qp->state = QP_SQE;
	else if (adapter->settings.send_error_stops_qp == SEND_ERROR_TO_ERR)
		qp_fail(qp);
}

void request_complete(struct request *request, enum status status)
{
	if (request->qp)
		post_entry(request, status);
	request_free(request);
}

static void complete_step(struct request *request)
{
	request_complete(request, request->status);
}

void request_complete_soon(struct request *request, enum status status)
{
	request->executed = true;
	request->status = status;
	request_schedule(request, complete_step, 0);
}

static bool can_be_orphaned(const struct request *request)
{
	return !request->executed && (request->opcode == OP_SEND || request->opcode == OP_WRITE);
}

static void orphan(struct request *request)
{
	g_queue_unlink(&request->qp->sq.requests, &request->owner_link);
	g_queue_push_tail_link(&request->adapter->orphans, &request->owner_link);
	request->qp = NULL;
	request->ah = NULL;
}

bool request_fail_but_linger(struct request *request, enum status status)
{
	if (!can_be_orphaned(request) || request_capture_payload(request))
		return false;
	post_entry(request, status);
	orphan(request);
	request->lingers = true;
	return true;
}

struct request *request_duplicate(struct request *request)
{
	struct request *copy;

	if (request_capture_payload(request))
		return NULL;
	copy = g_new(struct request, 1);
	*copy = (struct request){
		.adapter = request->adapter,
		.peer = request->peer,
		.wqe = request->wqe,
		.opcode = request->opcode,
		.serial = request->serial,
		.length = request->length,
		.unmoved = request->length,
		.transport = request->transport,
		.source_qpn = request->source_qpn,
		.payload = g_memdup2(request->payload, request->length),
		.is_duplicate = true,
		.timer.expire = take_step,
		.owner_link.data = copy,
		.park_link.data = copy,
	};
	g_queue_push_tail_link(&copy->adapter->orphans, &copy->owner_link);
	return copy;
}

/* Whether the packets of a cancelled request are taken to have left already. */
static bool outlives_cancellation(struct request *request)
{
	struct adapter *adapter = request->adapter;

	if (!adapter->settings.late_packets || !can_be_orphaned(request))
		return false;
	if (request->parked_in)
		return request->parked_in == &adapter->held_writes;
	return random_percent(adapter->clock, ORPHAN_PERCENT) && !request_capture_payload(request);
}

void request_cancel(struct request *request, bool report)
{
	bool outlives = outlives_cancellation(request);

	if (report)
		post_entry(request, STATUS_FLUSHED);
	if (outlives)
		orphan(request);
	else
		request_free(request);
}
