// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * READs and WRITEs that the adapter carries out, under a grant from the peer.
 *
 * An operation is planned early, so that its pages are registered by the time
 * its turn comes, and may span several requests. It escapes the order of
 * packets, so at its turn it waits for, or gives way to, whatever it overlaps.
 * It goes by the path of its grant, and transfer.c follows it from there.
 */

#include <linux/mm.h>

#include "internal.h"

/* Preparation pauses at this many, which leaves the pool to other connections. */
#define EFA_RC_MAX_OPERATIONS	32
/* One may hold up its lane, and a map of large pages could be far longer. */
#define EFA_RC_MAX_TRANSFER	SZ_1M

static u8 efa_rc_right_for(const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_RDMA_READ ? EFA_RC_DIRECT_READ : EFA_RC_DIRECT_WRITE;
}

/* The posted request that carries on, at the peer, where @wqe stops. */
static struct efa_rc_wqe *efa_rc_continuation(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	struct efa_rc_wqe *next = list_next_entry(wqe, node);

	if (list_is_last(&wqe->node, &conn->sq.posted) || next->opcode != wqe->opcode ||
	    next->key != wqe->key || next->addr != wqe->addr + wqe->length || !next->length ||
	    (next->flags & EFA_RC_WQE_FENCED) || next->planned || next->status != IB_WC_SUCCESS ||
	    (wqe->flags & (EFA_RC_WQE_INVALIDATE | EFA_RC_WQE_IMMEDIATE)))
		return NULL;
	return next;
}

/* The bytes, up to @limit, that are unplanned in @wqe and its continuations. */
static u32 efa_rc_run_length(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe, u32 limit)
{
	u64 length = 0;

	for (; wqe && length < limit; wqe = efa_rc_continuation(conn, wqe))
		length += wqe->length - wqe->planned;
	return min_t(u64, length, limit);
}

static u32 efa_rc_gather_sge(struct efa_rc_map *map, u32 lkey, u64 addr, u32 len)
{
	int access = map->role == EFA_RC_MAP_READ ? IB_ACCESS_LOCAL_WRITE : 0;
	void *mem = ib_virt_dma_to_ptr(addr);

	if (lkey != EFA_RC_DMA_LKEY)
		return efa_rc_map_add_keyed(map, &map->conn->domain, lkey, addr, len, access);
	return is_vmalloc_addr(mem) ? 0 : efa_rc_map_add(map, mem, len);
}

static bool efa_rc_sges_adjoin(const struct ib_sge *sge)
{
	return sge[0].addr + sge[0].length == sge[1].addr && sge[0].lkey == sge[1].lkey;
}

/* Targets name each page by an SGE. Return: how many of those, from @sge on, were taken. */
static u32 efa_rc_gather_pages(struct efa_rc_map *map, const struct ib_sge *sge, u32 count,
			       u32 limit)
{
	struct efa_rc_tail tail = efa_rc_tail_open(map, limit - map->length);

	for (count = min(count, tail.room); tail.added < count; sge++) {
		const void *page = ib_virt_dma_to_ptr(sge->addr);

		if (sge->lkey != EFA_RC_DMA_LKEY || sge->length != PAGE_SIZE ||
		    !PAGE_ALIGNED(page) || is_vmalloc_addr(page))
			break;
		efa_rc_tail_add(&tail, page);
	}
	efa_rc_tail_close(map, tail);
	return tail.added;
}

/* Fill @map from the unplanned part of @wqe onwards, up to @limit or the first gap. */
void efa_rc_direct_gather(struct efa_rc_map *map, struct efa_rc_wqe *wqe, u32 limit)
{
	for (; wqe; wqe = efa_rc_continuation(map->conn, wqe)) {
		const struct ib_sge *sge, *end = wqe->sge + wqe->num_sge;
		u32 skip = wqe->planned;

		for (sge = wqe->sge; sge < end; sge++) {
			u64 addr;
			u32 len;

			if (skip >= sge->length) {
				skip -= sge->length;
				continue;
			}

			addr = sge->addr + skip;
			len = sge->length - skip;
			for (; sge + 1 < end && efa_rc_sges_adjoin(sge); sge++)
				len += sge[1].length;

			len = min(len, limit - map->length);
			if (efa_rc_gather_sge(map, sge->lkey, addr, len) < len)
				return;
			sge += efa_rc_gather_pages(map, sge + 1, end - sge - 1, limit);
			if (map->length == limit)
				return;
			skip = 0;
		}
	}
}

static void efa_rc_mark_planned(struct efa_rc_wqe *wqe, u32 len)
{
	for (; len; wqe = list_next_entry(wqe, node)) {
		u32 part = min(len, wqe->length - wqe->planned);

		wqe->planned += part;
		len -= part;
	}
}

/* Return: the bytes that are now decided, one way or the other; 0 to relay all the rest. */
static u32 efa_rc_plan_next(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			    const struct efa_rc_grant *grant, u64 addr)
{
	u32 room = min_t(u32, grant->length - (addr - grant->addr), EFA_RC_MAX_TRANSFER);
	u32 len = efa_rc_run_length(conn, wqe, room);
	struct efa_rc_map *map;

	if (len < conn->policy.threshold)
		return len;

	map = efa_rc_map_new(conn, wqe->opcode == IB_WC_RDMA_READ ? EFA_RC_MAP_READ :
								   EFA_RC_MAP_WRITE, grant->path);
	if (!map)
		return 0;

	map->key = wqe->key;
	map->addr = addr;
	efa_rc_direct_gather(map, wqe, len);
	len = map->length;
	if (!efa_rc_map_register(map, wqe))
		efa_rc_map_finish(map);
	return len;
}

/* Return: false if @wqe has to wait for earlier operations to finish. */
bool efa_rc_direct_plan(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	while (wqe->planned < wqe->length) {
		u64 addr = wqe->addr + wqe->planned;
		const struct efa_rc_grant *grant;
		u32 len;

		grant = efa_rc_grant_find(conn, wqe->key, addr, efa_rc_right_for(wqe));
		if (!grant) {
			if (wqe->length - wqe->planned >= conn->policy.threshold)
				efa_rc_count(conn->stats, EFA_RC_STAT_GRANT_MISSES, 1);
			break;
		}

		/* Never in mid-request: an operation that covers its start could not go on. */
		if (!wqe->planned && conn->maps.operations >= EFA_RC_MAX_OPERATIONS)
			return false;

		len = efa_rc_plan_next(conn, wqe, grant, addr);
		if (!len)
			break;
		efa_rc_mark_planned(wqe, len);
	}
	return true;
}

static struct efa_rc_hazard *efa_rc_hazard_of(struct efa_rc_conn *conn, u32 key)
{
	return &conn->tables->hazards[efa_rc_key_index(key) % EFA_RC_HAZARDS];
}

/* The packet being filled counts as sent. A range, unlike a comparison, survives any age. */
static bool efa_rc_hazard_live(const struct efa_rc_conn *conn, const struct efa_rc_hazard *hazard)
{
	return hazard->until - conn->tx.acked.seq - 1 <= conn->tx.next - conn->tx.acked.seq;
}

/* This range is written by relay, at some time before the peer acknowledges @until. */
void efa_rc_direct_note_relayed(struct efa_rc_conn *conn, u32 key, u64 addr, u32 len, u32 until)
{
	struct efa_rc_hazard *hazard = efa_rc_hazard_of(conn, key);
	u64 last = addr + len - 1;

	if (!len)
		return;

	if (!efa_rc_hazard_live(conn, hazard)) {
		*hazard = (struct efa_rc_hazard) {
			.first = addr, .last = last, .key = key, .until = until,
			.many_keys = last < addr,
		};
		return;
	}

	hazard->many_keys |= hazard->key != key || last < addr;
	hazard->first = min(hazard->first, addr);
	hazard->last = max(hazard->last, last);
	if (efa_rc_seq_before(hazard->until, until))
		hazard->until = until;
}

static bool efa_rc_overlaps_relayed(const struct efa_rc_map *map)
{
	const struct efa_rc_hazard *hazard = efa_rc_hazard_of(map->conn, map->key);
	u64 last = map->addr + map->length - 1;

	if (!efa_rc_hazard_live(map->conn, hazard))
		return false;
	if (hazard->many_keys || last < map->addr)
		return true;
	return hazard->key == map->key && map->addr <= hazard->last && hazard->first <= last;
}

static bool efa_rc_must_wait(const struct efa_rc_map *map)
{
	struct efa_rc_conn *conn = map->conn;

	if (!list_empty(&conn->transfers.active) && efa_rc_transfers_hold_up(map))
		return true;
	/* The consumer's depth counts requests, and must not keep one's shares apart. */
	if (map->role == EFA_RC_MAP_READ)
		return !map->wqe->done && !efa_rc_may_start_read(conn);
	return efa_rc_read_overlaps(conn, map->key, map->addr, map->length);
}

/**
 * efa_rc_direct_start() - hand the adapter the operation that is next in order
 * @map: the operation, registered
 * @path: whose turn it is
 *
 * Return: 0, -EAGAIN if it has to wait, or -ECANCELED if it is to be relayed.
 */
int efa_rc_direct_start(struct efa_rc_map *map, u8 path)
{
	struct efa_rc_conn *conn = map->conn;
	const struct efa_rc_grant *grant;
	u32 left, offset, seq = conn->tx.next;

	grant = efa_rc_grant_find(conn, map->key, map->addr, efa_rc_right_for(map->wqe));
	offset = grant ? map->addr - grant->addr : 0;
	if (!grant || grant->path != map->path || map->length > grant->length - offset ||
	    efa_rc_overlaps_relayed(map)) {
		efa_rc_map_end(map, false);
		return -ECANCELED;
	}
	if (efa_rc_must_wait(map))
		return -EAGAIN;
	if (unlikely(map->path != path)) {
		efa_rc_paths_wake(conn, map->path);
		return -EAGAIN;
	}

	trace_efa_rc_direct(map);
	efa_rc_count(conn->stats, EFA_RC_STAT_GRANT_HITS, 1);
	efa_rc_transfer_begin(map);

	/* Completion is in order, so holding the first request holds them all. */
	map->waiter = map->wqe;
	map->waiter->pending++;
	for (left = map->length; left;) {
		struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->sq.prepared);
		u32 part = min(left, wqe->length - wqe->done);

		left -= part;
		wqe->done += part;
		if (wqe->done == wqe->length && !(wqe->flags & EFA_RC_WQE_IMMEDIATE))
			efa_rc_mark_sent(conn, wqe, conn->tx.next);
	}

	map->state = EFA_RC_MAP_RUNNING;
	list_del_init(&map->stage_node);
	conn->tx.flags |= EFA_RC_HDR_GRANT_USED;
	if (conn->paths.striping)
		efa_rc_carrier_time(conn, path);
	efa_rc_carrier_start(map, grant->hw_key, grant->hw_addr + offset,
			     FIELD_PREP(EFA_RC_IMM_HANDLE, conn->paths.at[path].terms.handle) |
			     FIELD_PREP(EFA_RC_IMM_SEQ, (u16)seq));
	return 0;
}
