// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory windows.
 *
 * A window is a key with a region of its own, which has no pages: a bind makes that a view
 * of an MR's. So it has its own lock and maps, and every access treats it as it does an MR.
 * The MR counts its windows, and stays as it is while it has any. A window lets go of it
 * only when no map is left.
 */

#include "internal.h"

#define EFA_RC_WINDOW_ACCESS	(IB_ACCESS_LOCAL_WRITE | EFA_RC_REMOTE_ACCESS | IB_ZERO_BASED)

/* Return: 0 if it is free now, or -EAGAIN until its maps have gone. */
static int efa_rc_window_vacate(struct efa_rc_conn *conn, struct efa_rc_key *window, bool by_peer)
{
	struct efa_rc_region *region = window->region;
	struct efa_rc_map *map;

	if (list_empty(&region->maps)) {
		efa_rc_window_unbind(window);
		return 0;
	}

	window->closing = true;
	list_for_each_entry(map, &region->maps, region_node) {
		/* The peer has held the invalidation back until its READs had finished. */
		if (map->conn == conn && by_peer && map->role == EFA_RC_MAP_LOAN)
			efa_rc_map_end(map, false);
		else if (map->conn != conn || !map->ending)
			efa_rc_conn_ask_recall(conn, region);
	}
	return -EAGAIN;
}

/* As efa_rc_invalidate(), for an application's key, under its region's lock. */
int efa_rc_window_invalidate(struct efa_rc_conn *conn, struct efa_rc_key *key, u32 value,
			     bool by_peer)
{
	if (key->kind != EFA_RC_KEY_WINDOW_2 || !key->valid || key->value != value ||
	    (by_peer && key->bound_to != &conn->domain))
		return -EACCES;
	return efa_rc_window_vacate(conn, key, by_peer);
}

static bool efa_rc_mr_admits(const struct efa_rc_key *mr, const struct efa_rc_wqe *bind, u64 length)
{
	int needed = IB_ACCESS_MW_BIND;

	if (bind->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		needed |= IB_ACCESS_LOCAL_WRITE;
	return mr->kind == EFA_RC_KEY_USER_MR && mr->valid && mr->value == bind->mr_key &&
	       (mr->access & (needed | IB_ZERO_BASED)) == needed &&
	       efa_rc_key_spans(mr, bind->addr, length);
}

/* Return: the MR of @bind with one more window, and its pages in @view; or NULL. */
static struct efa_rc_key *efa_rc_window_borrow(struct efa_rc_conn *conn,
					       const struct efa_rc_wqe *bind, u64 length,
					       struct efa_rc_layout *view)
{
	struct efa_rc_key *mr = efa_rc_key_find(&conn->domain, bind->mr_key);
	u64 position;

	if (!mr)
		return NULL;

	guard(spinlock)(&mr->region->lock);

	if (!efa_rc_mr_admits(mr, bind, length))
		return NULL;

	*view = mr->region->live;
	position = view->first_offset + (bind->addr - mr->iova);
	view->pages += position >> view->page_shift;
	view->first_offset = position & (BIT_ULL(view->page_shift) - 1);
	view->length = length;
	atomic_inc(&mr->windows);
	return mr;
}

static bool efa_rc_window_admits(const struct efa_rc_key *window, const struct efa_rc_wqe *bind,
				 u64 length)
{
	if (window->retired || (bind->access & ~EFA_RC_WINDOW_ACCESS))
		return false;
	if (window->kind == EFA_RC_KEY_WINDOW_1)
		return !(bind->access & IB_ZERO_BASED);
	return window->kind == EFA_RC_KEY_WINDOW_2 && !window->valid && length;
}

/* With no @mr, it is left free. */
static int efa_rc_window_install(struct efa_rc_conn *conn, struct efa_rc_key *window,
				 const struct efa_rc_wqe *bind, struct efa_rc_key *mr,
				 const struct efa_rc_layout *view)
{
	struct efa_rc_region *region = window->region;
	int err;

	guard(spinlock)(&region->lock);

	if (!efa_rc_window_admits(window, bind, view->length))
		return -EACCES;

	err = efa_rc_window_vacate(conn, window, false);
	if (err || !mr)
		return err;

	region->live = *view;
	window->parent = mr;
	window->bound_to = &conn->domain;
	window->closing = false;
	/* A window of type 1 belongs to the PD, and outlives the queue pair that has bound it. */
	efa_rc_key_register(window, bind->key, bind->access & IB_ZERO_BASED ? 0 : bind->addr,
			    bind->access & EFA_RC_REMOTE_ACCESS, 0,
			    window->kind == EFA_RC_KEY_WINDOW_2 ? &conn->registered : NULL);
	return 0;
}

/* Return: 0, -EACCES, or -EAGAIN until the maps of its last binding have gone. */
int efa_rc_window_bind(struct efa_rc_conn *conn, struct efa_rc_wqe *bind)
{
	const struct efa_rc_operands *operands = efa_rc_wqe_inline(bind);
	struct efa_rc_key *window = efa_rc_key_find(&conn->domain, bind->key);
	struct efa_rc_layout view = {};
	struct efa_rc_key *mr = NULL;
	int err;

	if (!window)
		return -EACCES;

	/* One after the other, so that no region's lock is taken under another's. */
	if (operands->operand) {
		mr = efa_rc_window_borrow(conn, bind, operands->operand, &view);
		if (!mr)
			return -EACCES;
	}

	err = efa_rc_window_install(conn, window, bind, mr, &view);
	if (err && mr)
		atomic_dec(&mr->windows);
	return err;
}
