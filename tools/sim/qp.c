// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying queue pairs, and their share of device memory. */
#include "lie.h"
#include "request.h"

/* Numbers and handles both differ from the index, and from each other. */
#define NUMBER_HIGH_BITS	0x2500
#define HANDLE_FACTOR		0x10001

G_STATIC_ASSERT(NUMBER_HIGH_BITS % MAX_QPS == 0);

struct qp *qp_find_number(struct adapter *adapter, u16 number)
{
	struct qp *qp = table_get(&adapter->objects[OBJECT_QP], number % MAX_QPS);

	return qp && qp->number == number ? qp : NULL;
}

struct qp *admin_find_qp(struct admin_call *call, u32 handle)
{
	if (handle % HANDLE_FACTOR) {
		admin_reject(call, V_STALE_HANDLE, "no QP has handle %#x", handle);
		return NULL;
	}
	return admin_find(call, OBJECT_QP, handle / HANDLE_FACTOR);
}

static u32 ring_pages(u32 offset, u32 bytes)
{
	return DIV_ROUND_UP(offset % PAGE_BYTES + bytes, PAGE_BYTES);
}

/* Rings share no page. All but the largest start off a page boundary. */
static bool find_ring_space(struct adapter *adapter, u32 bytes, u32 *offset)
{
	u32 inset = bytes < max_llq_bytes(adapter) ? 3 * WQE_WIDE_BYTES : 0;
	u32 pages = ring_pages(inset, bytes);
	g_autofree u8 *unused = g_malloc0(pages);
	u8 *used = adapter->send_ring_page_used;
	u8 *run = memmem(used, sizeof(adapter->send_ring_page_used), unused, pages);

	if (run)
		*offset = (run - used) * PAGE_BYTES + inset;
	return run;
}

static void mark_ring_space(struct qp *qp, bool used)
{
	memset(qp->adapter->send_ring_page_used + qp->sq.offset / PAGE_BYTES, used,
	       ring_pages(qp->sq.offset, qp->sq.depth * qp->sq.wqe_bytes));
}

static bool send_ring_is_valid(struct adapter *adapter, const struct create_qp_command *in)
{
	bool wide = adapter_has_feature(adapter, FEATURE_QUEUES_2);

	return is_power_of_2(in->sq_depth) && in->sq_depth >= adapter->settings.min_sq_depth &&
	       in->sq_depth <= adapter->settings.max_sq_depth &&
	       in->sq_bytes <= max_llq_bytes(adapter) &&
	       (in->sq_bytes == in->sq_depth * WQE_BYTES ||
		(wide && in->sq_bytes == in->sq_depth * WQE_WIDE_BYTES));
}

static bool recv_ring_is_valid(struct adapter *adapter, const struct create_qp_command *in)
{
	u32 descriptors = in->rq_bytes / sizeof(struct recv_descriptor);

	if (!in->rq_bytes)
		return !in->rq_depth && !in->rq_address;
	return is_power_of_2(in->rq_bytes) && in->rq_depth && in->rq_depth <= descriptors &&
	       descriptors <= adapter->settings.max_rq_descriptors &&
	       !(in->rq_address % PAGE_BYTES);
}

static int check_qp(struct admin_call *call, const struct cq *send_cq)
{
	const struct create_qp_command *in = &call->in.create_qp;
	struct adapter *adapter = call->adapter;

	if (in->options & QP_RINGS_IN_MR)
		return ADMIN_UNSUPPORTED;
	if ((in->transport != TRANSPORT_UD && in->transport != TRANSPORT_SRD) ||
	    (in->options & QP_UNSOLICITED && !adapter_can(adapter, CAP_UNSOLICITED)))
		return admin_reject(call, V_ADMIN_PARAMETER, "transport %u, options %#x",
				    in->transport, in->options);
	if (in->options & QP_LONG_IDS && !send_cq->long_ids)
		return admin_reject(call, V_ADMIN_PARAMETER, "CQ %u has no room for 64-bit ids",
				    in->send_cq);
	if (!send_ring_is_valid(adapter, in))
		return admin_reject(call, V_ADMIN_PARAMETER, "SQ of %u entries in %u bytes",
				    in->sq_depth, in->sq_bytes);
	if (!recv_ring_is_valid(adapter, in))
		return admin_reject(call, V_ADMIN_PARAMETER,
				    "RQ of %u requests in %u bytes at %#llx", in->rq_depth,
				    in->rq_bytes, in->rq_address);
	/* Users try a service level and fall back. */
	if (in->service_level == SERVICE_LOW_LATENCY && adapter->settings.low_latency)
		return ADMIN_OK;
	return in->service_level ? ADMIN_BAD_PARAMETER : ADMIN_OK;
}

static void count_dependencies(struct qp *qp, int change)
{
	qp->pd->users += change;
	qp->uar->users += change;
	qp->sq.cq->object.users += change;
	qp->rq.cq->object.users += change;
}

int admin_create_qp(struct admin_call *call)
{
	const struct create_qp_command *in = &call->in.create_qp;
	struct object *pd = admin_find(call, OBJECT_PD, in->pd);
	struct object *uar = admin_find(call, OBJECT_UAR, in->uar);
	struct cq *send_cq = admin_find(call, OBJECT_CQ, in->send_cq);
	struct cq *recv_cq = admin_find(call, OBJECT_CQ, in->recv_cq);
	struct adapter *adapter = call->adapter;
	u32 ring_offset;
	struct qp *qp;
	int status;

	status = pd && uar && send_cq && recv_cq ? check_qp(call, send_cq) : ADMIN_BAD_PARAMETER;
	if (status)
		return status;
	if (!find_ring_space(adapter, in->sq_bytes, &ring_offset))
		return ADMIN_NO_RESOURCES;
	qp = table_add(&adapter->objects[OBJECT_QP], sizeof(*qp), adapter->settings.max_qps);
	if (!qp)
		return ADMIN_NO_RESOURCES;

	qp->adapter = adapter;
	qp->pd = pd;
	qp->uar = uar;
	qp->transport = in->transport;
	qp->number = NUMBER_HIGH_BITS | qp->object.index;
	qp->unsolicited = in->options & QP_UNSOLICITED;
	qp->long_ids = in->options & QP_LONG_IDS;
	qp->rnr_retries = adapter->settings.default_rnr_retries;
	qp->sq.cq = send_cq;
	qp->sq.sub_cq = random_below(adapter->clock, adapter->profile->sub_cqs);
	qp->sq.offset = ring_offset;
	qp->sq.depth = in->sq_depth;
	qp->sq.wqe_bytes = in->sq_bytes / in->sq_depth;
	qp->rq.cq = recv_cq;
	qp->rq.sub_cq = random_below(adapter->clock, adapter->profile->sub_cqs);
	qp->rq.address = in->rq_address;
	qp->rq.descriptors = in->rq_bytes / sizeof(struct recv_descriptor);
	count_dependencies(qp, 1);
	mark_ring_space(qp, true);
	sq_poison_ring(qp);
	count(adapter, C_LOW_LATENCY_QPS, in->service_level == SERVICE_LOW_LATENCY);

	call->out.create_qp.handle = qp->object.index * HANDLE_FACTOR;
	call->out.create_qp.number = qp->number;
	call->out.create_qp.send_sub_cq = qp->sq.sub_cq;
	call->out.create_qp.recv_sub_cq = qp->rq.sub_cq;
	call->out.create_qp.sq_doorbell = sq_doorbell_offset(qp);
	call->out.create_qp.rq_doorbell = rq_doorbell_offset(qp);
	call->out.create_qp.sq_offset = qp->sq.offset;
	lie_about_new_qp(call, qp);
	return ADMIN_OK;
}

void qp_halt(struct qp *qp)
{
	timer_stop(&qp->flush_timer);
	requests_discard(&qp->sq.requests);
	requests_wake(&qp->rq.waiting, G_MAXUINT);
}

/* Touches no guest memory. */
void qp_free(struct qp *qp)
{
	qp_halt(qp);
	mark_ring_space(qp, false);
	count_dependencies(qp, -1);
	qp_detach_counters(qp, ~0U);
	table_remove(&qp->adapter->objects[OBJECT_QP], &qp->object);
}

int admin_destroy_qp(struct admin_call *call)
{
	struct qp *qp = admin_find_qp(call, call->in.handle);
	int status = admin_may_destroy(call, (struct object *)qp);

	if (status)
		return status;
	qp_flush(qp);
	mrs_forget_qp(qp);
	qp_free(qp);
	return ADMIN_OK;
}
