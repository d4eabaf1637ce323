// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: entries, arming and events. */
#include "lie.h"

#define SEQUENCES		4
#define UNREAD_EVENT_PERCENT	25
#define SPURIOUS_EVENT_PERCENT	1
#define PARTING_EVENT_PERCENT	50
#define UNKNOWN_CQ_BIT		BIT(15)

/* Counts are mod 65536. A backlog above this is a count that has run ahead. */
#define MAX_CREDIBLE_BACKLOG	0xc000

static int check_cq(struct admin_call *call, u32 entry_bytes)
{
	const struct create_cq_command *in = &call->in.create_cq;
	struct adapter *adapter = call->adapter;

	if (in->mode & CQ_RING_IN_MR)
		return ADMIN_UNSUPPORTED;
	if ((entry_bytes != 32 && (entry_bytes != 16 || in->format & CQ_REPORTS_GID)) ||
	    !is_power_of_2(in->depth) || in->depth > adapter->settings.max_cq_depth ||
	    in->sub_cqs != adapter->profile->sub_cqs || (in->eq && !(in->mode & CQ_RAISES_EVENTS)))
		return admin_reject(call, V_ADMIN_PARAMETER,
				    "mode %#x, format %#x, depth %u, EQ %u, %u sub-CQs", in->mode,
				    in->format, in->depth, in->eq, in->sub_cqs);
	if (!dma_check_ring(adapter, in->address, in->sub_cqs * in->depth * entry_bytes, "CQ"))
		return ADMIN_BAD_PARAMETER;
	return ADMIN_OK;
}

static void describe_cq(struct admin_call *call, const struct cq *cq)
{
	call->out.create_cq.number = cq->object.index;
	call->out.create_cq.depth = call->in.create_cq.depth;
	call->out.create_cq.flags &= ~CQ_HAS_DOORBELL;
	if (call->in.create_cq.mode & CQ_RAISES_EVENTS) {
		call->out.create_cq.flags |= CQ_HAS_DOORBELL;
		call->out.create_cq.doorbell = cq_doorbell_offset(cq);
	}
}

int admin_create_cq(struct admin_call *call)
{
	const struct create_cq_command *in = &call->in.create_cq;
	u32 entry_bytes = field_get(FORMAT_ENTRY_WORDS, in->format) * sizeof(u32);
	struct object *uar = admin_find(call, OBJECT_UAR, in->uar);
	struct adapter *adapter = call->adapter;
	struct eq *eq = NULL;
	struct cq *cq;
	int status;

	status = uar ? check_cq(call, entry_bytes) : ADMIN_BAD_PARAMETER;
	if (status)
		return status;
	if (in->mode & CQ_RAISES_EVENTS) {
		eq = admin_find(call, OBJECT_EQ, in->eq);
		if (!eq)
			return ADMIN_BAD_PARAMETER;
		if (eq->object.users >= eq->depth)
			return admin_reject(call, V_EQ_OVERFLOW, "more CQs than EQ %u has entries",
					    in->eq);
	}

	cq = lie_with_live_object(adapter, LIE_NEW_CQ_NUMBER, OBJECT_CQ);
	if (cq) {
		describe_cq(call, cq);
		return ADMIN_OK;
	}
	cq = table_add(&adapter->objects[OBJECT_CQ], sizeof(*cq), adapter->settings.max_cqs);
	if (!cq)
		return ADMIN_NO_RESOURCES;
	cq->adapter = adapter;
	cq->uar = uar;
	uar->users++;
	cq->eq = eq;
	if (eq)
		eq->object.users++;
	cq->address = in->address;
	cq->depth = in->depth;
	cq->entry_bytes = entry_bytes;
	cq->reports_gid = in->format & CQ_REPORTS_GID;
	cq->long_ids = in->format & CQ_LONG_IDS;
	cq->has_doorbell = eq;

	describe_cq(call, cq);
	lie_about_new_cq(call);
	return ADMIN_OK;
}

static void fire_if_armed(struct cq *cq)
{
	if (!cq->armed || !cq->eq || cq->dead)
		return;
	cq->armed = false;
	cq->sequence = (cq->sequence + 1) % SEQUENCES;
	if (lie_take(cq->adapter, LIE_CQ_NUMBER))
		eq_post(cq->adapter, cq->eq, UNKNOWN_CQ_BIT | cq->object.index);
	if (!lie_take(cq->adapter, LIE_MISSING_EVENT))
		eq_post(cq->adapter, cq->eq, cq->object.index);
}

static void fire_by_chance(struct cq *cq, u32 percent)
{
	if (cq->adapter->settings.spurious_events && random_percent(cq->adapter->clock, percent))
		fire_if_armed(cq);
}

int admin_destroy_cq(struct admin_call *call)
{
	struct cq *cq = admin_find(call, OBJECT_CQ, call->in.number);
	int status = admin_may_destroy(call, (struct object *)cq);

	if (status)
		return status;
	fire_by_chance(cq, PARTING_EVENT_PERCENT);
	cq->uar->users--;
	if (cq->eq)
		cq->eq->object.users--;
	table_remove(&call->adapter->objects[OBJECT_CQ], &cq->object);
	return ADMIN_OK;
}

static u32 total_depth(const struct cq *cq)
{
	return cq->depth * cq->adapter->profile->sub_cqs;
}

static u64 total_produced(const struct cq *cq)
{
	u64 produced = 0;

	for (int i = 0; i < MAX_SUB_CQS; i++)
		produced += cq->produced[i];
	return produced;
}

/* Only here do we learn what was consumed, so only here can an overflow be seen. */
static u16 check_backlog(struct cq *cq, u16 consumed)
{
	u64 produced = total_produced(cq);
	u16 backlog = produced - consumed;
	u32 capacity = total_depth(cq);

	cq->known_consumed = produced - backlog;
	if (backlog > produced || backlog > MAX(capacity, MAX_CREDIBLE_BACKLOG))
		violation(cq->adapter, V_CQ_CONSUMED, "CQ %u: %u consumed of %u", cq->object.index,
			  consumed, (u16)produced);
	else if (backlog > capacity)
		violation(cq->adapter, V_CQ_OVERFLOW, "CQ %u: %u entries unread, room for %u",
			  cq->object.index, backlog, capacity);
	return backlog;
}

void cq_doorbell(struct cq *cq, u32 value)
{
	u16 backlog = check_backlog(cq, field_get(DOORBELL_COUNT, value));
	u8 sequence = field_get(CQ_DOORBELL_SEQUENCE, value);

	if (!(value & DOORBELL_ARM) || (sequence + 1) % SEQUENCES == cq->sequence)
		return;
	/* The driver may be ahead, having counted a late event for this number's last owner. */
	cq->sequence = sequence;
	cq->armed = true;
	fire_by_chance(cq, backlog ? UNREAD_EVENT_PERCENT : SPURIOUS_EVENT_PERCENT);
}

void cq_kill(struct cq *cq)
{
	struct qp *qp;

	cq->dead = true;
	for (u32 cursor = 0; (qp = table_next(&cq->adapter->objects[OBJECT_QP], &cursor));)
		if ((qp->sq.cq == cq || qp->rq.cq == cq) && qp->state != QP_RESET &&
		    qp->state != QP_ERR)
			qp_fail(qp);
}

static void write_entry(struct cq *cq, u32 sub_cq, struct cqe entry)
{
	u64 position = cq->produced[sub_cq]++;
	u64 slot = sub_cq * cq->depth + position % cq->depth;

	count(cq->adapter, C_COMPLETIONS, 1);
	if (entry.status)
		cq->adapter->counters.errors[entry.status]++;
	entry.flags |= ring_phase(position, cq->depth);
	dma_publish(cq->adapter, cq->address + slot * cq->entry_bytes, &entry, cq->entry_bytes,
		    offsetof(struct cqe, flags), 1);
	fire_if_armed(cq);
}

void cq_post(struct qp *qp, struct cqe *entry)
{
	bool is_send = entry->flags & CQE_SEND_QUEUE;
	struct cq *cq = is_send ? qp->sq.cq : qp->rq.cq;

	if (cq->adapter->settings.overflow_kills_cq && cq->has_doorbell && !cq->dead &&
	    total_produced(cq) - cq->known_consumed >= total_depth(cq))
		cq_kill(cq);
	if (cq->dead)
		return;
	for (u32 copies = lie_about_completion(qp, entry); copies; copies--)
		write_entry(cq, is_send ? qp->sq.sub_cq : qp->rq.sub_cq, *entry);
	qp_count_completion(qp, entry);
}
