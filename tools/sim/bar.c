// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Routes the guest's loads and stores to registers and doorbells. */
#include "request.h"

/* Each UAR owns a page: two words for each QP, then one for each CQ. */
#define QP_DOORBELL_BYTES	8
#define CQ_DOORBELLS		(MAX_QPS * QP_DOORBELL_BYTES)

G_STATIC_ASSERT(CQ_DOORBELLS + MAX_CQS * sizeof(u32) <= PAGE_BYTES);

static u32 first_doorbell(struct adapter *adapter)
{
	return adapter->profile->doorbell_bar == REGISTER_BAR ? REGISTER_BYTES : 0;
}

static u32 uar_offset(struct adapter *adapter, const struct object *uar)
{
	return first_doorbell(adapter) + uar->index * PAGE_BYTES;
}

u32 sq_doorbell_offset(const struct qp *qp)
{
	return uar_offset(qp->adapter, qp->uar) + qp->object.index * QP_DOORBELL_BYTES;
}

u32 rq_doorbell_offset(const struct qp *qp)
{
	return sq_doorbell_offset(qp) + sizeof(u32);
}

u32 cq_doorbell_offset(const struct cq *cq)
{
	return uar_offset(cq->adapter, cq->uar) + CQ_DOORBELLS + cq->object.index * sizeof(u32);
}

static bool accept_doorbell(struct adapter *adapter, enum counter kind, u32 value, u32 allowed)
{
	count(adapter, C_DOORBELLS, 1);
	count(adapter, kind, 1);
	if (value & ~allowed)
		violation(adapter, V_DOORBELL_RESERVED, "value %#x", value);
	return !(value & ~allowed);
}

static void ring_doorbell(struct adapter *adapter, u32 offset, u32 value)
{
	u32 in_page = offset % PAGE_BYTES;
	struct qp *qp = NULL;
	struct cq *cq = NULL;

	/* A driver that stops the device cannot stop its users at the same instant. */
	if (!admin_is_ready(&adapter->admin) || adapter_is_halted(adapter))
		return;

	if (in_page < CQ_DOORBELLS)
		qp = table_get(&adapter->objects[OBJECT_QP], in_page / QP_DOORBELL_BYTES);
	else
		cq = table_get(&adapter->objects[OBJECT_CQ], (in_page - CQ_DOORBELLS) / 4);

	if (qp && offset == sq_doorbell_offset(qp)) {
		if (accept_doorbell(adapter, C_SEND_DOORBELLS, value, DOORBELL_COUNT))
			sq_doorbell(qp, value);
	} else if (qp && offset == rq_doorbell_offset(qp)) {
		if (accept_doorbell(adapter, C_RECV_DOORBELLS, value, DOORBELL_COUNT))
			rq_doorbell(qp, value);
	} else if (cq && cq->has_doorbell && offset == cq_doorbell_offset(cq)) {
		if (accept_doorbell(adapter, C_CQ_DOORBELLS, value,
				    DOORBELL_COUNT | CQ_DOORBELL_SEQUENCE | DOORBELL_ARM))
			cq_doorbell(cq, value);
	} else {
		violation(adapter, V_STALE_DOORBELL, "no queue has offset %#x", offset);
	}
}

void bar_write(struct adapter *adapter, u32 bar, u32 offset, const void *data, u32 size)
{
	u32 value;

	if (adapter->faults & DEADLY_FAULTS)
		return;
	if (bar == SEND_RING_BAR) {
		memcpy(adapter->send_rings + offset, data, size);
		return;
	}
	if (size != sizeof(value) || offset % sizeof(value)) {
		violation(adapter, V_REGISTER_ACCESS, "%u bytes at %#x of BAR %u", size, offset,
			  bar);
		return;
	}

	memcpy(&value, data, size);
	if (bar == adapter->profile->doorbell_bar && offset >= first_doorbell(adapter))
		ring_doorbell(adapter, offset, value);
	else
		register_write(adapter, offset, value);
}

void bar_read(struct adapter *adapter, u32 bar, u32 offset, void *data, u32 size)
{
	/* QEMU masks vectors itself, but asks us for the pending bits. */
	if (bar == REGISTER_BAR && offset >= MSIX_PENDING_OFFSET && offset < REGISTER_BYTES) {
		memset(data, 0, size);
		return;
	}
	violation(adapter, V_BAR_READ, "%u bytes at %#x of BAR %u", size, offset, bar);
	memset(data, 0xff, size);
}
