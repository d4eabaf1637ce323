// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where it has a choice, a lie is the one that a careless check would let through. */
#include "lie.h"
#include "request.h"

#define ID_VALUES		0x10000
#define UNUSED_QP_NUMBER_BIT	BIT(15)

/* What follows from taking a request for finished while it still runs. */
#define EARLY_COMPLETION	(BIT(V_SQ_OVERRUN) | BIT(V_RQ_OVERRUN) | BIT(V_BAD_LKEY) |	\
				 BIT(V_FAST_REG_STATE) | BIT(V_PAGE_LIST_CHANGED) |		\
				 BIT(V_DMA_UNMAPPED))

const char *const lie_names[LIES + 1] = {
	[LIE_REQUEST_ID] = "request_id",
	[LIE_RECEIVE_ID] = "receive_id",
	[LIE_LENGTH] = "length",
	[LIE_QP_NUMBER] = "qp_number",
	[LIE_OTHER_QP] = "other_qp",
	[LIE_SOURCE_AH] = "source_ah",
	[LIE_DUPLICATE_COMPLETION] = "duplicate_completion",
	[LIE_MISSING_COMPLETION] = "missing_completion",
	[LIE_CQ_NUMBER] = "cq_number",
	[LIE_MISSING_EVENT] = "missing_event",
	[LIE_ADMIN_ID] = "admin_id",
	[LIE_ADMIN_BODY] = "admin_body",
	[LIE_NEW_QP_NUMBER] = "new_qp_number",
	[LIE_NEW_CQ_NUMBER] = "new_cq_number",
	[LIE_NEW_AH_NUMBER] = "new_ah_number",
	[LIE_DOORBELL_OFFSET] = "doorbell_offset",
	[LIE_SQ_DOORBELL_OFFSET] = "sq_doorbell_offset",
	[LIE_RQ_DOORBELL_OFFSET] = "rq_doorbell_offset",
	[LIE_RING_OFFSET] = "ring_offset",
	[LIE_NONE] = "none",
};

/* A driver can see through the other lies, so they excuse nothing. */
static const u64 consequences[LIES] = {
	[LIE_OTHER_QP] = EARLY_COMPLETION,
	[LIE_SOURCE_AH] = BIT(V_BAD_AH),
	[LIE_DUPLICATE_COMPLETION] = EARLY_COMPLETION | BIT(V_CQ_OVERFLOW),
};

void lie_order(struct adapter *adapter, enum lie lie)
{
	adapter->lies = lie == LIE_NONE ? 0 : adapter->lies | BIT(lie);
}

bool lie_take(struct adapter *adapter, enum lie lie)
{
	if (!(adapter->lies & BIT(lie)))
		return false;
	adapter->lies &= ~BIT(lie);
	adapter->excused |= consequences[lie];
	g_printerr("%s: lied: %s\n", adapter->name, lie_names[lie]);
	return true;
}

static void *other_object(struct adapter *adapter, enum object_kind kind, u32 index)
{
	struct object *object;

	for (u32 cursor = 0; (object = table_next(&adapter->objects[kind], &cursor));)
		if (object->index != index)
			return object;
	return NULL;
}

/* Starts far from @id, as the driver is likely to issue its neighbours next. */
static u16 unused_id(const bool *used, u16 id)
{
	u16 other = ~id;

	while (used[other] || other == id)
		other--;
	return other;
}

static u16 unused_request_id(struct qp *qp, u16 id)
{
	g_autofree bool *used = g_new0(bool, ID_VALUES);

	for (GList *link = qp->sq.requests.head; link; link = link->next) {
		struct request *request = link->data;

		used[request->wqe.id] = true;
	}
	return unused_id(used, id);
}

static u16 unused_receive_id(struct qp *qp, u16 id)
{
	g_autofree struct recv_descriptor *ring = g_malloc0_n(qp->rq.descriptors, sizeof(*ring));
	g_autofree bool *used = g_new0(bool, ID_VALUES);

	dma_read(qp->adapter, qp->rq.address, ring, qp->rq.descriptors * sizeof(*ring));
	for (u32 i = 0; i < qp->rq.descriptors; i++)
		used[ring[i].id] = true;
	return unused_id(used, id);
}

static void lie_about_receive(struct qp *qp, struct cqe *entry)
{
	struct adapter *adapter = qp->adapter;

	if (!(entry->flags & CQE_UNSOLICITED) && lie_take(adapter, LIE_RECEIVE_ID))
		entry->id = unused_receive_id(qp, entry->id);
	if (field_get(CQE_OPCODE, entry->flags) == OP_SEND && lie_take(adapter, LIE_LENGTH))
		entry->length = G_MAXUINT16;
	if (lie_take(adapter, LIE_SOURCE_AH)) {
		struct object *other = other_object(adapter, OBJECT_AH, entry->source_ah);

		entry->source_ah = other ? other->index : entry->source_ah + 1U;
	}
}

u32 lie_about_completion(struct qp *qp, struct cqe *entry)
{
	struct adapter *adapter = qp->adapter;
	struct qp *other;

	/* A driver may well ignore the entries of a QP that is going. */
	if (!adapter->lies || entry->status == STATUS_FLUSHED)
		return 1;

	if (entry->flags & CQE_SEND_QUEUE) {
		if (lie_take(adapter, LIE_MISSING_COMPLETION))
			return 0;
		if (lie_take(adapter, LIE_REQUEST_ID))
			entry->id = unused_request_id(qp, entry->id);
	} else if (!entry->status) {
		lie_about_receive(qp, entry);
	}

	other = other_object(adapter, OBJECT_QP, qp->object.index);
	if (lie_take(adapter, LIE_QP_NUMBER))
		entry->qpn |= UNUSED_QP_NUMBER_BIT;
	else if (other && lie_take(adapter, LIE_OTHER_QP))
		entry->qpn = other->number;
	return lie_take(adapter, LIE_DUPLICATE_COMPLETION) ? 2 : 1;
}

static u32 doorbell_bar_end(const struct adapter *adapter)
{
	return pci_bar_size(adapter->profile, adapter->profile->doorbell_bar);
}

/* The handle stays true, so that the driver can destroy the QP. */
void lie_about_new_qp(struct admin_call *call, const struct qp *qp)
{
	struct adapter *adapter = call->adapter;
	struct qp *other = other_object(adapter, OBJECT_QP, qp->object.index);

	if (other && lie_take(adapter, LIE_NEW_QP_NUMBER))
		call->out.create_qp.number = other->number;
	if (lie_take(adapter, LIE_DOORBELL_OFFSET) || lie_take(adapter, LIE_SQ_DOORBELL_OFFSET))
		call->out.create_qp.sq_doorbell = doorbell_bar_end(adapter);
	if (qp->rq.descriptors && lie_take(adapter, LIE_RQ_DOORBELL_OFFSET))
		call->out.create_qp.rq_doorbell = doorbell_bar_end(adapter);
	if (lie_take(adapter, LIE_RING_OFFSET))
		call->out.create_qp.sq_offset = SEND_RING_BAR_BYTES -
						(qp->sq.depth - 1) * qp->sq.wqe_bytes;
}

void lie_about_new_cq(struct admin_call *call)
{
	if (call->out.create_cq.flags & CQ_HAS_DOORBELL &&
	    lie_take(call->adapter, LIE_DOORBELL_OFFSET))
		call->out.create_cq.doorbell = doorbell_bar_end(call->adapter);
}

/* The number is the only handle, so a new object could never be destroyed. */
void *lie_with_live_object(struct adapter *adapter, enum lie lie, enum object_kind kind)
{
	u32 cursor = 0;
	void *object = table_next(&adapter->objects[kind], &cursor);

	return object && lie_take(adapter, lie) ? object : NULL;
}
