// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lending memory to the adapter, and taking it back.
 *
 * There are three ways back. The local end of an operation that has finished,
 * or never started, is simply let go, as no one else knows its key. A grant is
 * invalidated, and as that is not known to stop a transfer under way, the peer
 * must also say that it has none. Failing that, the hardware MR is deregistered.
 */

#include "internal.h"

struct efa_rc_map *efa_rc_map_new(struct efa_rc_conn *conn, enum efa_rc_map_role role, u8 path)
{
	struct efa_rc_map *map = efa_rc_carrier_get_map(conn, path);

	if (!map)
		return NULL;

	memset(map, 0, offsetof(struct efa_rc_map, sg));
	map->conn = conn;
	map->role = role;
	map->path = path;
	INIT_LIST_HEAD(&map->stage_node);
	list_add_tail(&map->conn_node, &conn->maps.all);
	conn->maps.operations += !efa_rc_map_is_remote(map);
	conn->loans.count += role == EFA_RC_MAP_LOAN;
	return map;
}

/* Return: the bytes taken, which stop at a gap and when the map is full. */
u32 efa_rc_map_add(struct efa_rc_map *map, const void *mem, u32 len)
{
	u32 start = map->nents ? map->sg[0].offset : offset_in_page(mem);

	len = min_t(u32, len, EFA_RC_MAP_BYTES - start - map->length);
	if (!len)
		return 0;

	if (map->nents && mem == map->end)
		map->sg[map->nents - 1].length += len;
	else if (!map->nents || (PAGE_ALIGNED(map->end) && PAGE_ALIGNED(mem)))
		sg_set_buf(&map->sg[map->nents++], mem, len);
	else
		return 0;

	map->end = mem + len;
	map->length += len;
	return len;
}

/* As efa_rc_map_add(), for the whole pages that @len bytes from @offset start with. */
static u32 efa_rc_map_add_pages(struct efa_rc_map *map, const struct efa_rc_layout *layout,
				u64 offset, u32 len)
{
	struct efa_rc_tail tail = efa_rc_tail_open(map, len);
	u64 position = offset + layout->first_offset;
	const unsigned long *pages = layout->pages + position / PAGE_SIZE;

	if (layout->page_shift != PAGE_SHIFT || offset_in_page(position))
		return 0;

	while (tail.added < tail.room)
		efa_rc_tail_add(&tail, ib_virt_dma_to_ptr(pages[tail.added]));
	return efa_rc_tail_close(map, tail);
}

/* As efa_rc_map_add(), for a range that @key allows, under its region's lock. */
u32 efa_rc_map_add_range(struct efa_rc_map *map, const struct efa_rc_key *key, u64 addr, u32 len)
{
	u32 done = 0;

	while (done < len) {
		u32 part = len - done;
		void *mem = efa_rc_region_extent(key->region, addr - key->iova + done, &part);
		u32 taken = efa_rc_map_add(map, mem, part);

		done += taken;
		if (taken < part)
			break;
		done += efa_rc_map_add_pages(map, &key->region->live, addr - key->iova + done,
					     len - done);
	}
	return done;
}

/* From now on @region cannot be invalidated or freed until @map has gone. */
void efa_rc_map_link(struct efa_rc_map *map, struct efa_rc_region *region)
{
	lockdep_assert_held(&region->lock);

	map->region = region;
	list_add_tail(&map->region_node, &region->maps);
}

/* As efa_rc_map_add(). A key that does not allow it yields nothing, and fails in the relay. */
u32 efa_rc_map_add_keyed(struct efa_rc_map *map, const struct efa_rc_domain *domain, u32 value,
			 u64 addr, u32 len, int access)
{
	struct efa_rc_key *key = efa_rc_key_find(domain, value);
	u32 taken = 0;

	if (!key || key->region->pi || (map->region && map->region != key->region))
		return 0;

	guard(spinlock)(&key->region->lock);

	if (!key->region->recalls && !key->closing && !key->region->live.cpu_only &&
	    efa_rc_key_covers(key, domain, value, addr, len, access))
		taken = efa_rc_map_add_range(map, key, addr, len);
	if (taken && !map->region)
		efa_rc_map_link(map, key->region);
	return taken;
}

/* Start to register a filled map, unless it is too short to be worth it. */
bool efa_rc_map_submit(struct efa_rc_map *map)
{
	map->state = EFA_RC_MAP_REGISTERING;
	return map->length && map->length >= map->conn->policy.threshold &&
	       !efa_rc_carrier_register(map);
}

/* Likewise, for one that is to take effect where @wqe is planned up to. */
bool efa_rc_map_register(struct efa_rc_map *map, struct efa_rc_wqe *wqe)
{
	if (!efa_rc_map_submit(map))
		return false;

	map->wqe = wqe;
	map->offset = wqe->planned;
	list_add_tail(&map->stage_node, &map->conn->maps.planned);
	return true;
}

/* Whether a WRITE that the peer has given up, and is going to repair, may yet land in it. */
static bool efa_rc_map_fences(const struct efa_rc_map *map)
{
	return map->path == EFA_RC_NO_PATH && (map->rights & EFA_RC_DIRECT_WRITE);
}

/* The adapter is done with the pages. */
void efa_rc_map_finish(struct efa_rc_map *map)
{
	struct efa_rc_conn *conn = map->conn;
	struct efa_rc_region *region = map->region;

	/* ORDER: whoever waits below may free the pages at once. */
	efa_rc_carrier_unmap(map);

	if (region) {
		guard(spinlock)(&region->lock);

		list_del(&map->region_node);
		if (region->recalls)
			wake_up_all(&region->unmapped);
	}
	if (map->waiter)
		map->waiter->pending--;
	if (map->transfer)
		efa_rc_transfer_unmapped(conn, map->transfer);
	if (map->pull)
		efa_rc_pull_unmapped(conn, map->pull);
	conn->maps.operations -= !efa_rc_map_is_remote(map);
	conn->loans.count -= map->role == EFA_RC_MAP_LOAN;
	if (unlikely(efa_rc_map_fences(map)) && !--conn->paths.fences)
		conn->rx.blocked = true;

	list_del(&map->stage_node);
	list_del(&map->conn_node);
	efa_rc_carrier_put_map(map);
}

/* The map has no request with the adapter, or one that the carrier has given up on. */
void efa_rc_map_destroy(struct efa_rc_map *map)
{
	map->state = EFA_RC_MAP_DESTROYING;
	efa_rc_carrier_destroy(map);
}

/* Take it out of use. A planned operation's bytes are then relayed. */
static void efa_rc_map_withdraw(struct efa_rc_map *map, bool peer_knows)
{
	if (map->role == EFA_RC_MAP_GRANT)
		efa_rc_grant_withdraw(map, peer_knows);
	else if (map->role == EFA_RC_MAP_LOAN)
		efa_rc_loan_withdraw(map);
	list_del_init(&map->stage_node);
	map->ending = true;
}

/* Start to take it back. One for the peer never finishes here, so its region may be locked. */
void efa_rc_map_end(struct efa_rc_map *map, bool abort)
{
	map->aborted |= abort;
	if (!map->ending)
		efa_rc_map_withdraw(map, false);

	if (map->state == EFA_RC_MAP_INVALID && map->aborted)
		efa_rc_map_destroy(map);

	/* In any other state, the carrier or the peer will call back. */
	if (map->state != EFA_RC_MAP_VALID)
		return;

	if (!efa_rc_map_is_remote(map)) {
		efa_rc_map_finish(map);
	} else if (map->aborted) {
		efa_rc_map_destroy(map);
	} else {
		map->state = EFA_RC_MAP_INVALIDATING;
		efa_rc_carrier_invalidate(map);
	}
}

/* Neither end knows what is still under way on a path that has been dropped. */
void efa_rc_maps_drop_path(struct efa_rc_conn *conn, u8 path)
{
	struct efa_rc_map *map, *next;

	list_for_each_entry_safe(map, next, &conn->maps.all, conn_node) {
		if (map->path == path) {
			map->path = EFA_RC_NO_PATH;
			conn->paths.fences += efa_rc_map_fences(map);
			efa_rc_map_end(map, true);
		}
	}
}

void efa_rc_map_registered(struct efa_rc_map *map, bool ok)
{
	if (!ok) {
		efa_rc_map_end(map, true);
		efa_rc_map_destroy(map);
		return;
	}

	map->state = EFA_RC_MAP_VALID;
	if (map->ending)
		efa_rc_map_end(map, false);
}

void efa_rc_map_invalidated(struct efa_rc_map *map, bool ok)
{
	if (!ok || map->aborted)
		efa_rc_map_destroy(map);
	else if (map->revoked)
		map->state = EFA_RC_MAP_INVALID;
	else
		efa_rc_map_finish(map);
}

static bool efa_rc_only_our_grants(struct efa_rc_conn *conn, struct efa_rc_region *region)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &region->maps, region_node)
		if (map->conn != conn || map->role != EFA_RC_MAP_GRANT || map->ending)
			return false;
	return true;
}

/*
 * SRP registers an MR again before its invalidation has completed. The old
 * grant goes by itself, unless it needs a release that is behind this request.
 */
static bool efa_rc_old_grant_is_going(struct efa_rc_conn *conn, struct efa_rc_region *region,
				      bool by_peer)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &region->maps, region_node)
		if (map->conn == conn && map->role == EFA_RC_MAP_GRANT && map->waiter &&
		    !(by_peer && map->revoked))
			return true;
	return false;
}

/* Another connection's maps are under a lock that we cannot take from here. */
void efa_rc_conn_ask_recall(struct efa_rc_conn *conn, struct efa_rc_region *region)
{
	if (!conn->to_recall && kref_get_unless_zero(&region->kref))
		conn->to_recall = region;
}

/**
 * efa_rc_invalidate() - end all access through a key
 * @conn: the connection that asks
 * @value: the key. Locally its tag is ignored and it need not be valid, as
 *	consumers lose track after a failed post.
 * @waiter: is left pending until the adapter has let go too
 * @by_peer: the peer asks, and has already dropped its grants for that key
 *
 * Return: 0, -EACCES, or -EAGAIN until other maps have gone. If they will not
 * go by themselves, the owner is to recall conn->to_recall.
 */
int efa_rc_invalidate(struct efa_rc_conn *conn, u32 value, struct efa_rc_wqe *waiter, bool by_peer)
{
	struct efa_rc_key *key = efa_rc_key_find(&conn->domain, value);
	struct efa_rc_region *region;
	struct efa_rc_map *map;

	if (!key)
		return -EACCES;

	region = key->region;
	guard(spinlock)(&region->lock);

	if (key->kind != EFA_RC_KEY_KERNEL_MR)
		return efa_rc_window_invalidate(conn, key, value, by_peer);
	if (by_peer && (!key->valid || key->value != value ||
			!(key->access & EFA_RC_REMOTE_ACCESS) ||
			key->domain.host != conn->domain.host))
		return -EACCES;
	if (unlikely(key->owner != &conn->registered) && key->owner && key->valid)
		key->shared = true;

	if (!efa_rc_only_our_grants(conn, region)) {
		if (!efa_rc_old_grant_is_going(conn, region, by_peer))
			efa_rc_conn_ask_recall(conn, region);
		return -EAGAIN;
	}

	key->valid = false;
	list_for_each_entry(map, &region->maps, region_node) {
		map->waiter = waiter;
		waiter->pending++;
		efa_rc_map_withdraw(map, by_peer);
		efa_rc_map_end(map, false);
	}
	return 0;
}

/* Give up this connection's maps of @region, for another connection's sake or dereg_mr's. */
void efa_rc_conn_recall(struct efa_rc_conn *conn, struct efa_rc_region *region)
{
	struct efa_rc_map *map, *next;

	list_for_each_entry_safe(map, next, &conn->maps.all, conn_node) {
		/* A running operation ends by itself, within the carrier's time limit. */
		if (map->region == region && map->state != EFA_RC_MAP_RUNNING)
			efa_rc_map_end(map, true);
	}
}
