// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Data and receive entries that the responder has acknowledged but not yet
 * shown to its host. The data lands just before the entry, or earlier where the
 * interface promises it: before its MR or QP goes, and, for a write, before a
 * request that was posted after the acknowledgment.
 */
#include "request.h"

#define BETRAYAL_US	20000

struct landing {
	struct qp *qp;
	GArray *extents;	/* emptied when the data has landed */
	u8 *data;
	bool is_write;
	bool has_entry;
	struct cqe entry;
	u64 serial;
	struct timer timer;
	GList link;
};

static void landing_free(struct landing *landing)
{
	timer_stop(&landing->timer);
	g_queue_unlink(&landing->qp->adapter->landings, &landing->link);
	g_array_unref(landing->extents);
	g_free(landing->data);
	g_free(landing);
}

static void settle(struct landing *landing)
{
	if (!dma_scatter(landing->qp->adapter, landing->extents, landing->data))
		landing->entry.status = STATUS_QP_FAULT;
	g_array_set_size(landing->extents, 0);
}

static void finish(struct timer *timer)
{
	struct landing *landing = container_of(timer, struct landing, timer);

	settle(landing);
	if (landing->has_entry)
		cq_post(landing->qp, &landing->entry);
	if (landing->is_write)
		qp_count_event(landing->qp, COUNT_INCOMING_WRITE);
	landing_free(landing);
}

/* Whether the data is held back beyond what the interface allows. */
static bool is_betrayed(const struct landing *landing)
{
	switch (landing->qp->adapter->settings.betray) {
	case BETRAY_COMPLETION:
		return !landing->is_write;
	case BETRAY_IMMEDIATE:
		return landing->is_write && landing->has_entry;
	case BETRAY_DEREGISTRATION:
	case BETRAY_WRITE_ORDER:
		return landing->is_write && !landing->has_entry;
	default:
		return false;
	}
}

void landing_start(struct qp *qp, GArray *extents, u8 *data, const struct cqe *entry,
		   bool is_write)
{
	struct landing *landing = g_new(struct landing, 1);

	*landing = (struct landing){
		.qp = qp,
		.extents = extents,
		.data = data,
		.is_write = is_write,
		.has_entry = entry,
		.serial = clock_serial(qp->adapter->clock),
		.timer.expire = finish,
		.link.data = landing,
	};
	if (entry)
		landing->entry = *entry;
	g_queue_push_tail_link(&qp->adapter->landings, &landing->link);
	adapter_schedule(qp->adapter, &landing->timer, is_betrayed(landing) ? BETRAYAL_US : 0);
	if (entry && is_betrayed(landing)) {
		cq_post(qp, &landing->entry);
		landing->has_entry = false;
	}
}

void landings_settle_writes(struct adapter *adapter, u64 before_serial)
{
	for (GList *link = adapter->landings.head; link; link = link->next) {
		struct landing *landing = link->data;

		if (landing->serial > before_serial)
			break;
		if (landing->is_write && adapter->settings.betray != BETRAY_WRITE_ORDER)
			settle(landing);
	}
}

static bool uses_mr(const struct landing *landing, const struct mr *mr)
{
	for (u32 i = 0; i < landing->extents->len; i++)
		if (g_array_index(landing->extents, struct extent, i).mr == mr)
			return true;
	return false;
}

void landings_settle_mr(struct adapter *adapter, const struct mr *mr)
{
	for (GList *link = adapter->landings.head; link; link = link->next)
		if (uses_mr(link->data, mr))
			settle(link->data);
}

void landings_finish_qp(struct qp *qp)
{
	for (GList *link = qp->adapter->landings.head, *next; link; link = next) {
		struct landing *landing = link->data;

		next = link->next;
		if (landing->qp == qp)
			finish(&landing->timer);
	}
}

void landings_discard(struct adapter *adapter)
{
	while (adapter->landings.head)
		landing_free(adapter->landings.head->data);
}
