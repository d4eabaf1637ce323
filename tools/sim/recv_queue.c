// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive ring. A descriptor is read only when a message needs it. */
#include "request.h"

void rq_doorbell(struct qp *qp, u16 posted)
{
	struct recv_queue *rq = &qp->rq;
	u16 announced = posted - rq->posted;
	u16 unused = rq->posted - rq->taken;

	if (announced && qp->state == QP_RESET) {
		violation(qp->adapter, V_POST_STATE, "QP %#x: receive in RESET", qp->number);
		return;
	}
	if ((u32)unused + announced > rq->descriptors) {
		violation(qp->adapter, V_RQ_OVERRUN, "QP %#x: %u descriptors on top of %u, ring %u",
			  qp->number, announced, unused, rq->descriptors);
		return;
	}
	rq->posted = posted;
	requests_wake(&rq->waiting, announced);
}

static const char *descriptor_fault(const struct qp *qp, const struct recv_descriptor *descriptor,
				    u32 index)
{
	if (descriptor->key & ~(KEY_LOCAL | RECV_FIRST | RECV_LAST) || (index && descriptor->id))
		return "has reserved bits";
	if (!!(descriptor->key & RECV_FIRST) != !index)
		return "has the wrong first flag";
	if (descriptor->key & RECV_LAST)
		return NULL;
	if (index == MAX_RECV_SGES - 1)
		return "makes too long a request";
	return qp->rq.taken == qp->rq.posted ? "ends the doorbell but not its request" : NULL;
}

/* Returns false if nothing is posted. A request that is taken may still be bad. */
bool rq_take(struct qp *qp, struct receive *receive)
{
	struct recv_queue *rq = &qp->rq;
	struct recv_descriptor descriptor;

	if (rq->taken == rq->posted)
		return false;
	*receive = (struct receive){ .status = STATUS_QP_FAULT };
	do {
		u32 slot = rq->taken++ % rq->descriptors;
		const char *fault;

		if (!dma_read(qp->adapter, rq->address + slot * sizeof(descriptor), &descriptor,
			      sizeof(descriptor)))
			return true;
		if (!receive->total)
			receive->id = descriptor.id;
		fault = descriptor_fault(qp, &descriptor, receive->total);
		if (fault) {
			violation(qp->adapter, V_RQ_DESCRIPTOR, "QP %#x slot %u %s", qp->number,
				  slot, fault);
			return true;
		}
		receive->segments[receive->total++] = (struct segment){
			descriptor.length, descriptor.key & KEY_LOCAL, descriptor.address
		};
	} while (!(descriptor.key & RECV_LAST));
	receive->status = STATUS_OK;
	return true;
}

void rq_flush(struct qp *qp)
{
	struct receive receive;

	while (rq_take(qp, &receive)) {
		struct cqe entry = {
			.id = receive.id,
			.status = STATUS_FLUSHED,
			.flags = CQE_RECV_QUEUE,
			.qpn = qp->number,
		};

		if (qp_reports_flush(qp))
			cq_post(qp, &entry);
	}
}
