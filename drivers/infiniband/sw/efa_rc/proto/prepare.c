// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The first stage of the send queue, which runs ahead of transmission. */

#include "internal.h"

static bool efa_rc_list_uses_mr(struct list_head *list, u32 key)
{
	struct efa_rc_wqe *wqe;
	int i;

	list_for_each_entry(wqe, list, node) {
		if (!(wqe->flags & EFA_RC_WQE_USES_MR))
			continue;
		for (i = 0; i < wqe->num_sge; i++)
			if (efa_rc_key_index(wqe->sge[i].lkey) == efa_rc_key_index(key))
				return true;
	}
	return false;
}

/* Would changing the MR of @key now pull it from under an earlier request? */
static bool efa_rc_mr_in_use(struct efa_rc_conn *conn, u32 key)
{
	return efa_rc_list_uses_mr(&conn->sq.prepared, key) ||
	       efa_rc_list_uses_mr(&conn->sq.sent, key);
}

static int efa_rc_prepare_reg(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	struct efa_rc_key *key = efa_rc_key_find(&conn->domain, wqe->key);

	if (!key)
		return -EACCES;

	guard(spinlock)(&key->region->lock);

	/* An earlier READ_WITH_INV may yet free it. */
	if (key->valid || key->retired)
		return efa_rc_mr_in_use(conn, wqe->key) ? -EAGAIN : -EACCES;

	efa_rc_key_register(key, wqe->key, wqe->addr, wqe->access, conn->domain.host,
			    &conn->registered);
	if (!(wqe->flags & EFA_RC_WQE_LOCAL_ONLY))
		efa_rc_grant_offer(conn, key, wqe);
	return 0;
}

static int efa_rc_prepare_local(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	if ((wqe->flags & EFA_RC_WQE_FENCED) &&
	    !(list_empty(&conn->sq.prepared) && list_empty(&conn->sq.sent)))
		return -EAGAIN;

	if (wqe->opcode == IB_WC_REG_MR)
		return efa_rc_prepare_reg(conn, wqe);
	if (wqe->opcode == IB_WC_BIND_MW)
		return efa_rc_window_bind(conn, wqe);

	/* An application can invalidate only a window, which no request of its own uses. */
	if (!efa_rc_conn_is_user(conn) && efa_rc_mr_in_use(conn, wqe->key))
		return -EAGAIN;
	return efa_rc_invalidate(conn, wqe->key, wqe, false);
}

static bool efa_rc_prepare_one(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	int err;

	/* A peer that pulls makes no grants. */
	if (conn->policy.lends && !efa_rc_wqe_is_local(wqe)) {
		if (efa_rc_wqe_needs_ack(wqe) && efa_rc_loans_suit(conn, wqe->length))
			efa_rc_loans_plan(conn, wqe);
		return true;
	}

	/* Only an application takes that record. */
	if (unlikely(wqe->flags & EFA_RC_WQE_FLUSH)) {
		wqe->status = IB_WC_REM_INV_REQ_ERR;
		return false;
	}

	switch (wqe->opcode) {
	case IB_WC_RDMA_READ:
	case IB_WC_RDMA_WRITE:
		/* An earlier request's operation may have covered it. */
		return wqe->planned == wqe->length || efa_rc_direct_plan(conn, wqe);
	case IB_WC_REG_MR:
	case IB_WC_BIND_MW:
	case IB_WC_LOCAL_INV:
		err = efa_rc_prepare_local(conn, wqe);
		if (err == -EACCES)
			wqe->status = IB_WC_MW_BIND_ERR;
		return !err;
	default:
		return true;
	}
}

void efa_rc_prepare(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe;

	while ((wqe = efa_rc_first_wqe(&conn->sq.posted)) && wqe->status == IB_WC_SUCCESS &&
	       !conn->loans.planning && efa_rc_prepare_one(conn, wqe))
		list_move_tail(&wqe->node, &conn->sq.prepared);
}
