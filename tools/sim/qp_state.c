// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The state machine of a queue pair, and flushing. */
#include "request.h"

#define LOST_FLUSH_PERCENT 25

struct transition {
	bool valid;
	u32 required;
	u32 optional;
};

static const struct transition transitions[QP_STATES][QP_STATES] = {
	[QP_RESET][QP_INIT]	= { true, MODIFY_QKEY, 0 },
	[QP_INIT][QP_INIT]	= { true, 0, MODIFY_QKEY },
	[QP_INIT][QP_RTR]	= { true, 0, MODIFY_QKEY },
	[QP_RTR][QP_RTS]	= { true, MODIFY_PSN, MODIFY_QKEY | MODIFY_RNR_RETRIES },
	[QP_RTS][QP_RTS]	= { true, 0, MODIFY_QKEY },
	[QP_RTS][QP_SQD]	= { true, 0, MODIFY_DRAIN_NOTICE },
	[QP_SQD][QP_SQD]	= { true, 0, MODIFY_QKEY },
	[QP_SQD][QP_RTS]	= { true, 0, MODIFY_QKEY },
	[QP_SQE][QP_RTS]	= { true, 0, MODIFY_QKEY },
};

static bool transition_is_valid(u32 from, u32 to, u32 select)
{
	u32 attributes = select & ~(MODIFY_STATE | MODIFY_ASSUMED_STATE);
	const struct transition *rule;

	if (from >= QP_STATES || to >= QP_STATES)
		return false;
	if (!select || to == QP_RESET || (to == QP_ERR && from != QP_RESET))
		return !attributes;
	rule = &transitions[from][to];
	return rule->valid && (attributes & ~rule->optional) == rule->required;
}

bool qp_reports_flush(struct qp *qp)
{
	struct adapter *adapter = qp->adapter;

	return !adapter->settings.lossy_flush ||
	       !random_percent(adapter->clock, LOST_FLUSH_PERCENT);
}

void qp_flush(struct qp *qp)
{
	landings_finish_qp(qp);
	while (qp->sq.requests.head)
		request_cancel(qp->sq.requests.head->data, qp_reports_flush(qp));
	rq_flush(qp);
}

static void flush_later(struct timer *timer)
{
	qp_flush(container_of(timer, struct qp, flush_timer));
}

/* Requests run on for a moment, so DMA and entries trail the change of state. */
static void enter_error(struct qp *qp)
{
	qp->state = QP_ERR;
	requests_wake(&qp->rq.waiting, G_MAXUINT);
	qp->flush_timer.expire = flush_later;
	adapter_schedule(qp->adapter, &qp->flush_timer, 0);
}

void qp_fail(struct qp *qp)
{
	qp->failed_unseen = true;
	enter_error(qp);
}

static void enter_reset(struct qp *qp)
{
	timer_stop(&qp->flush_timer);
	landings_finish_qp(qp);
	while (qp->sq.requests.head)
		request_cancel(qp->sq.requests.head->data, false);
	requests_wake(&qp->rq.waiting, G_MAXUINT);
	qp->sq.taken = 0;
	qp->sq.busy_until = 0;
	qp->sq.any_phase = true;
	qp->rq.posted = 0;
	qp->rq.taken = 0;
}

int admin_modify_qp(struct admin_call *call)
{
	const struct modify_qp_command *in = &call->in.modify_qp;
	struct qp *qp = admin_find_qp(call, in->handle);
	u32 from, to;

	if (!qp)
		return ADMIN_BAD_PARAMETER;
	from = in->select & MODIFY_ASSUMED_STATE ? in->assumed_state : qp->state;
	to = in->select & MODIFY_STATE ? in->state : from;
	if (!transition_is_valid(from, to, in->select)) {
		if (qp->failed_unseen && !(in->select & MODIFY_ASSUMED_STATE))
			return ADMIN_BAD_PARAMETER;
		return admin_reject(call, V_QP_TRANSITION, "state %u to %u, selecting %#x", from,
				    to, in->select);
	}

	if (in->select & MODIFY_RNR_RETRIES) {
		if (qp->transport != TRANSPORT_SRD || in->rnr_retries > RNR_FOR_EVER ||
		    !adapter_can(qp->adapter, CAP_RNR_RETRY))
			return admin_reject(call, V_ADMIN_PARAMETER, "%u RNR retries",
					    in->rnr_retries);
		qp->rnr_retries = in->rnr_retries;
	}
	if (in->select & MODIFY_QKEY)
		qp->qkey = in->qkey;
	if (in->select & MODIFY_PSN)
		qp->psn = in->psn;

	qp->state = to;
	if (in->select & MODIFY_STATE)
		qp->failed_unseen = false;
	if (to == QP_RESET)
		enter_reset(qp);
	else if (to == QP_ERR)
		enter_error(qp);
	else if (to == QP_RTS)
		requests_wake(&qp->sq.paused, G_MAXUINT);
	return ADMIN_OK;
}

int admin_query_qp(struct admin_call *call)
{
	struct qp *qp = admin_find_qp(call, call->in.handle);

	if (!qp)
		return ADMIN_BAD_PARAMETER;
	qp->failed_unseen = false;
	call->out.query_qp.state = qp->state;
	call->out.query_qp.qkey = qp->qkey;
	call->out.query_qp.psn = qp->psn;
	call->out.query_qp.draining = qp->state == QP_SQD &&
				      qp->sq.requests.length > qp->sq.paused.length;
	call->out.query_qp.rnr_retries = qp->rnr_retries;
	return ADMIN_OK;
}
