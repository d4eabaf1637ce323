// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Grants: those that we make, and the table of those that the peer has made. */

#include "internal.h"

/* After this many grants end with none used, offer only one in every so many. */
#define EFA_RC_UNUSED_LIMIT	32
#define EFA_RC_BACKED_OFF_RATE	16
/* Bounds the pages that one registration maps with bottom halves off. */
#define EFA_RC_MAX_GRANTED	SZ_32M

static u8 efa_rc_direct_rights(int access)
{
	return (access & IB_ACCESS_REMOTE_READ ? EFA_RC_DIRECT_READ : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? EFA_RC_DIRECT_WRITE : 0);
}

/* Return: the paths on which the peer could use some of @rights. */
unsigned long efa_rc_lenders(const struct efa_rc_conn *conn, u8 rights)
{
	unsigned long lenders = 0, left;

	for (left = conn->paths.proven; left; left &= left - 1)
		if (conn->paths.at[__ffs(left)].terms.theirs & rights)
			lenders |= BIT(__ffs(left));
	return lenders;
}

static bool efa_rc_grantable(struct efa_rc_conn *conn, const struct efa_rc_key *key)
{
	/* Another connection may invalidate a shared one again, and would have to recall it. */
	if (key->region->recalls || key->shared)
		return false;

	return conn->grants.unused < EFA_RC_UNUSED_LIMIT ||
	       !(++conn->grants.passed % EFA_RC_BACKED_OFF_RATE);
}

static void efa_rc_grant_range(struct efa_rc_conn *conn, struct efa_rc_key *key,
			       struct efa_rc_wqe *wqe, u8 path, u64 addr, u32 left)
{
	while (left && left >= conn->policy.threshold) {
		u32 slot = find_first_zero_bit(conn->grants.taken, conn->policy.max_grants);
		struct efa_rc_map *map;

		if (slot >= conn->policy.max_grants)
			return;
		map = efa_rc_map_new(conn, EFA_RC_MAP_GRANT, path);
		if (!map)
			return;

		map->key = key->value;
		map->addr = addr;
		map->rights = efa_rc_direct_rights(key->access & conn->access) &
			      conn->paths.at[path].terms.theirs;
		map->slot = slot;
		efa_rc_map_add_range(map, key, addr, left);
		if (!efa_rc_map_register(map, wqe)) {
			efa_rc_map_finish(map);
			return;
		}

		efa_rc_map_link(map, key->region);
		__set_bit(slot, conn->grants.taken);
		addr += map->length;
		left -= map->length;
	}
}

/* Back as much of the new @key, whose region is locked, as is worth it and can be had now. */
void efa_rc_grant_offer(struct efa_rc_conn *conn, struct efa_rc_key *key, struct efa_rc_wqe *wqe)
{
	u8 rights = efa_rc_direct_rights(key->access & conn->access);
	unsigned long paths = efa_rc_lenders(conn, rights);
	u32 len = min_t(u64, key->region->live.length, EFA_RC_MAX_GRANTED);
	u32 share[EFA_RC_MAX_PATHS];
	u64 addr = key->iova;

	if (!paths || !efa_rc_grantable(conn, key))
		return;

	for (paths = efa_rc_stripe_split(conn, paths, len, share); paths; paths &= paths - 1) {
		efa_rc_grant_range(conn, key, wqe, __ffs(paths), addr, share[__ffs(paths)]);
		addr += share[__ffs(paths)];
	}
}

bool efa_rc_grant_announce(struct efa_rc_builder *b, struct efa_rc_map *map)
{
	struct efa_rc_rec_grant *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (!rec)
		return false;

	*rec = (struct efa_rc_rec_grant) {
		.key = cpu_to_le32(map->key),
		.addr = cpu_to_le64(map->addr),
		.length = cpu_to_le32(map->length),
		.slot = cpu_to_le32(map->slot),
		.hw_addr = cpu_to_le64(map->hw_addr),
		.hw_key = cpu_to_le32(map->hw_key),
		.epoch = cpu_to_le32(map->conn->paths.at[map->path].epoch),
	};
	efa_rc_builder_commit(b, EFA_RC_OP_GRANT, map->rights, sizeof(*rec), 0);
	efa_rc_count(map->conn->stats, EFA_RC_STAT_GRANTS, 1);

	map->announced = true;
	map->uses_before = map->conn->grants.uses;
	map->conn->grants.any_writable |= map->rights & EFA_RC_DIRECT_WRITE;
	list_del_init(&map->stage_node);
	return true;
}

/* End a grant. Unless @peer_knows, its slot stays taken until the peer has released it. */
void efa_rc_grant_withdraw(struct efa_rc_map *map, bool peer_knows)
{
	struct efa_rc_conn *conn = map->conn;

	/* A deep queue's grants may all be used first, and then all end. */
	if (map->announced && map->uses_before == conn->grants.uses &&
	    conn->grants.unused < EFA_RC_UNUSED_LIMIT)
		conn->grants.unused++;

	if (map->announced && !peer_knows) {
		map->revoked = true;
		__set_bit(map->slot, conn->grants.revoked);
		__set_bit(map->slot, conn->grants.to_revoke);
		conn->grants.news = true;
	} else {
		__clear_bit(map->slot, conn->grants.taken);
	}
	map->announced = false;
}

/* Return: what the peer gets of @map by its own requests. */
static u8 efa_rc_peers_rights(const struct efa_rc_map *map)
{
	if (map->pull && !map->pull->wqe)
		return EFA_RC_DIRECT_WRITE;
	return map->role == EFA_RC_MAP_GRANT || map->answers ? map->rights : 0;
}

/* Return: a region, with a reference, of which a map exceeds @conn->access; or NULL. */
struct efa_rc_region *efa_rc_conn_overgranted(struct efa_rc_conn *conn)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &conn->maps.all, conn_node) {
		if (map->region &&
		    (efa_rc_peers_rights(map) & ~efa_rc_direct_rights(conn->access))) {
			kref_get(&map->region->kref);
			return map->region;
		}
	}
	return NULL;
}

static bool efa_rc_slot_record(struct efa_rc_builder *b, enum efa_rc_op op, u32 slot)
{
	struct efa_rc_rec_slot *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);

	if (rec) {
		rec->slot = cpu_to_le32(slot);
		efa_rc_builder_commit(b, op, 0, sizeof(*rec), 0);
	}
	return rec;
}

/*
 * This comes before every other record, so that a grant is gone before the peer
 * can learn of its key's next use. A release waits for our READs under the
 * grant; our WRITEs are ahead of it in the sequence.
 *
 * Return: false if the packet filled up first.
 */
bool efa_rc_grant_send_news(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	unsigned int slot;

	for_each_set_bit(slot, conn->grants.to_revoke, EFA_RC_GRANT_SLOTS) {
		if (!efa_rc_slot_record(b, EFA_RC_OP_REVOKE, slot))
			return false;
		__clear_bit(slot, conn->grants.to_revoke);
	}

	for_each_set_bit(slot, conn->grants.to_release, EFA_RC_GRANT_SLOTS) {
		const struct efa_rc_grant *grant = &conn->tables->grants[slot];

		if (efa_rc_read_overlaps(conn, grant->key, grant->addr, grant->length))
			continue;
		if (!efa_rc_slot_record(b, EFA_RC_OP_RELEASE, slot))
			return false;
		__clear_bit(slot, conn->grants.to_release);
	}

	conn->grants.news = !bitmap_empty(conn->grants.to_release, EFA_RC_GRANT_SLOTS);
	return true;
}

int efa_rc_grant_released(struct efa_rc_conn *conn, const struct efa_rc_rec_slot *rec)
{
	u32 slot = le32_to_cpu(rec->slot);
	struct efa_rc_map *map;

	if (slot >= EFA_RC_GRANT_SLOTS || test_bit(slot, conn->grants.to_revoke) ||
	    !__test_and_clear_bit(slot, conn->grants.revoked))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	__clear_bit(slot, conn->grants.taken);
	list_for_each_entry(map, &conn->maps.all, conn_node) {
		if (map->revoked && map->slot == slot) {
			map->revoked = false;
			if (map->state == EFA_RC_MAP_INVALID)
				efa_rc_map_finish(map);
			break;
		}
	}
	return 0;
}

/* An invalidation must not depend on the peer, whose stream may be stalled. */
void efa_rc_grants_tick(struct efa_rc_conn *conn)
{
	struct efa_rc_map *map;

	list_for_each_entry(map, &conn->maps.all, conn_node) {
		if (map->state != EFA_RC_MAP_INVALID)
			continue;
		if (map->overdue)
			efa_rc_map_end(map, true);
		map->overdue = true;
	}
}

static struct efa_rc_grant *efa_rc_grant_vacate(struct efa_rc_conn *conn, __le32 slot)
{
	struct efa_rc_grant *grant;

	if (le32_to_cpu(slot) >= conn->local.grant_slots)
		return NULL;

	grant = &conn->tables->grants[le32_to_cpu(slot)];
	hash_del(&grant->node);
	return grant;
}

int efa_rc_grant_install(struct efa_rc_conn *conn, const struct efa_rc_rec_grant *rec)
{
	struct efa_rc_grant *grant = efa_rc_grant_vacate(conn, rec->slot);

	if (!grant)
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	grant->key = le32_to_cpu(rec->key);
	grant->addr = le64_to_cpu(rec->addr);
	grant->length = le32_to_cpu(rec->length);
	grant->hw_key = le32_to_cpu(rec->hw_key);
	grant->hw_addr = le64_to_cpu(rec->hw_addr);
	grant->rights = rec->rec.flags;
	grant->path = efa_rc_path_of_epoch(conn, le32_to_cpu(rec->epoch));
	if (grant->path != EFA_RC_NO_PATH)
		hash_add(conn->tables->grants_by_key, &grant->node, grant->key);
	return 0;
}

int efa_rc_grant_remove(struct efa_rc_conn *conn, const struct efa_rc_rec_slot *rec)
{
	if (!efa_rc_grant_vacate(conn, rec->slot))
		return efa_rc_conn_refuse(conn, EFA_RC_FAULT_REQUEST);

	__set_bit(le32_to_cpu(rec->slot), conn->grants.to_release);
	conn->grants.news = true;
	return 0;
}

/* The grant that gives @right to the byte at @addr, if there is one. */
const struct efa_rc_grant *efa_rc_grant_find(struct efa_rc_conn *conn, u32 key, u64 addr, u8 right)
{
	struct efa_rc_grant *grant;

	/* An operation that our adapter lacks could fail the lane for everyone. */
	hash_for_each_possible(conn->tables->grants_by_key, grant, node, key)
		if (grant->key == key && addr - grant->addr < grant->length &&
		    (grant->rights & right & conn->paths.at[grant->path].terms.ours))
			return grant;
	return NULL;
}

void efa_rc_grant_forget(struct efa_rc_conn *conn, u32 key)
{
	struct efa_rc_grant *grant;
	struct hlist_node *next;

	hash_for_each_possible_safe(conn->tables->grants_by_key, grant, next, node, key)
		if (grant->key == key)
			hash_del(&grant->node);
}

void efa_rc_grants_drop_path(struct efa_rc_conn *conn, u8 path)
{
	u32 slot;

	for (slot = 0; slot < EFA_RC_GRANT_SLOTS; slot++)
		if (conn->tables->grants[slot].path == path)
			hash_del(&conn->tables->grants[slot].node);
}
