// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles, and the transport context with a peer that each one implies. */
#include "fabric.h"
#include "lie.h"
#include "request.h"

struct ah *ah_find(struct adapter *adapter, const struct object *pd, const u8 *gid)
{
	struct ah *ah;

	for (u32 cursor = 0; (ah = table_next(&adapter->objects[OBJECT_AH], &cursor));)
		if ((!pd || ah->pd == pd) && !memcmp(ah->gid, gid, GID_BYTES))
			return ah;
	return NULL;
}

bool ah_is_new(const struct adapter *adapter, const struct ah *ah)
{
	return adapter->clock->now - ah->created < adapter->settings.new_ah_ms * USEC_PER_MSEC;
}

enum peer_news { PEER_FORGOT_US, PEER_CREATED_AH, PEER_RESTARTED };

/* Updates the contexts that @holder has established with @peer. */
static void tell_contexts(struct adapter *holder, struct adapter *peer, enum peer_news news)
{
	struct ah *ah;

	if (!holder || !holder->settings.peer_resets)
		return;
	for (u32 cursor = 0; (ah = table_next(&holder->objects[OBJECT_AH], &cursor));) {
		if (ah->peer != peer || !ah->answered)
			continue;
		if (news == PEER_RESTARTED || (news == PEER_CREATED_AH && ah->forgotten))
			ah->out_of_step = true;
		ah->forgotten = news == PEER_FORGOT_US;
	}
}

void ah_note_restart(struct adapter *restarted)
{
	GPtrArray *adapters = restarted->fabric->adapters;

	for (u32 i = 0; i < adapters->len; i++)
		tell_contexts(adapters->pdata[i], restarted, PEER_RESTARTED);
}

static bool is_addressable(struct adapter *adapter, const u8 *gid)
{
	static const u8 link_local[] = { 0xfe, 0x80, 0x00, 0x00 };
	const struct adapter *peer = fabric_find_gid(adapter->fabric, gid);

	if (peer)
		return peer->settings.zone == adapter->settings.zone;
	return !adapter->settings.refuse_unknown_gid &&
	       !memcmp(gid, link_local, sizeof(link_local));
}

int admin_create_ah(struct admin_call *call)
{
	struct object *pd = admin_find(call, OBJECT_PD, call->in.create_ah.pd);
	const u8 *gid = call->in.create_ah.gid;
	struct adapter *adapter = call->adapter;
	struct ah *ah;

	/* A bad GID may come from a peer or a user, so it is no violation. */
	if (!pd || !is_addressable(adapter, gid))
		return ADMIN_BAD_PARAMETER;

	ah = ah_find(adapter, pd, gid);
	if (ah && adapter->settings.duplicate_ah != DUPLICATE_AH_NEW) {
		int status = admin_reject(call, V_DUPLICATE_AH, "PD %u has this GID as AH %u",
					  pd->index, ah->object.index);

		call->out.number = ah->object.index;
		return adapter->settings.duplicate_ah == DUPLICATE_AH_ALIAS ? ADMIN_OK : status;
	}

	ah = lie_with_live_object(adapter, LIE_NEW_AH_NUMBER, OBJECT_AH);
	if (ah) {
		call->out.number = ah->object.index;
		return ADMIN_OK;
	}
	ah = table_add(&adapter->objects[OBJECT_AH], sizeof(*ah), adapter->settings.max_ahs);
	if (!ah)
		return ADMIN_NO_RESOURCES;
	ah->pd = pd;
	ah->created = adapter->clock->now;
	pd->users++;
	memcpy(ah->gid, gid, GID_BYTES);
	ah->peer = fabric_find_gid(adapter->fabric, gid);
	tell_contexts(ah->peer, adapter, PEER_CREATED_AH);
	call->out.number = ah->object.index;
	return ADMIN_OK;
}

static void flush_requests(struct adapter *adapter, struct ah *ah)
{
	struct qp *qp;

	for (u32 cursor = 0; (qp = table_next(&adapter->objects[OBJECT_QP], &cursor));) {
		for (GList *link = qp->sq.requests.head, *next; link; link = next) {
			struct request *request = link->data;

			next = link->next;
			if (request->ah == ah)
				request_cancel(request, true);
		}
	}
}

int admin_destroy_ah(struct admin_call *call)
{
	struct ah *ah = admin_find(call, OBJECT_AH, call->in.destroy_ah.number);
	struct adapter *adapter = call->adapter;
	struct adapter *peer;
	int status;

	if (!ah)
		return ADMIN_BAD_PARAMETER;
	if (ah->pd->index != call->in.destroy_ah.pd)
		return admin_reject(call, V_STALE_HANDLE, "AH %u is not in PD %u",
				    ah->object.index, call->in.destroy_ah.pd);
	status = admin_may_destroy(call, &ah->object);
	if (status)
		return status;

	flush_requests(adapter, ah);
	peer = ah->peer;
	ah->pd->users--;
	table_remove(&adapter->objects[OBJECT_AH], &ah->object);
	if (peer && !ah_find(adapter, NULL, peer->gid))
		tell_contexts(peer, adapter, PEER_FORGOT_US);
	return ADMIN_OK;
}
