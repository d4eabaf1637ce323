/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A map lends a run of the consumer's pages to the adapter, through one
 * hardware MR from the rail's pool. It backs a grant, a loan or the local end of
 * one direct operation. Every way that the adapter has into consumer memory is
 * a map, so that memory is safe once its maps are gone.
 */
#ifndef EFA_RC_MAP_H
#define EFA_RC_MAP_H

#include "../fabric/hw_map.h"

struct efa_rc_conn;
struct efa_rc_pull;
struct efa_rc_region;
struct efa_rc_transfer;
struct efa_rc_wqe;

enum efa_rc_map_role {
	EFA_RC_MAP_GRANT,
	EFA_RC_MAP_LOAN,
	EFA_RC_MAP_READ,
	EFA_RC_MAP_WRITE,
};

enum efa_rc_map_state {
	EFA_RC_MAP_REGISTERING,
	EFA_RC_MAP_VALID,
	/* Its READ or WRITE is with the adapter. */
	EFA_RC_MAP_RUNNING,
	EFA_RC_MAP_INVALIDATING,
	/* A revoked grant whose key is dead, but which the peer has yet to release. */
	EFA_RC_MAP_INVALID,
	EFA_RC_MAP_DESTROYING,
};

/**
 * struct efa_rc_map - pages lent to the adapter
 * @conn: its user, whose lock guards it
 * @conn_node: on the list of all that connection's maps
 * @stage_node: on the planned list, until it takes effect; or on a list of loans
 * @region: the region that the pages came from, if any
 * @region_node: on that region's list, under its lock
 * @recalled: a recall has seen it; under the region's lock
 * @role: what it is for
 * @path: the path whose rail it is from, or EFA_RC_NO_PATH once that has been dropped
 * @state: what it is waiting for
 * @ending: it is to go as soon as @state allows
 * @aborted: a transfer may be under way, which only deregistration stops
 * @announced: the peer has been told of this grant or loan
 * @revoked: the peer may still be using this grant, until it releases it
 * @overdue: a tick has found it waiting for that
 * @answers: this loan is for the peer's READ with the id @key, from @offset on
 * @ticks: this loan's age
 * @rights: EFA_RC_DIRECT_* that this grant or loan gives
 * @slot: this grant's place in the peer's table
 * @uses_before: the connection's count of uses when this grant was announced
 * @loan: this loan's serial number
 * @seq: that of the packet that has announced it
 * @msn: the messages that were sent before that
 * @wqe: the request at which it takes effect
 * @offset: the byte of @wqe at which it does
 * @waiter: the request that cannot complete until it has gone
 * @key: the RC key that it grants, or that it reads or writes at the peer
 * @addr: the first address under @key
 * @length: bytes in @sg
 * @hw_key: the hardware key of its own pages, set when it is registered
 * @hw_addr: their hardware address
 * @transfer: its operation, once that has started
 * @pull: the pull whose sink it is
 * @end: the address after the last byte in @sg
 * @nents: entries in @sg
 * @sg: the pages, with no gap between them; last, as it is not cleared for each use
 */
struct efa_rc_map {
	struct efa_rc_conn *conn;
	struct list_head conn_node;
	struct list_head stage_node;
	struct efa_rc_region *region;
	struct list_head region_node;
	bool recalled;

	enum efa_rc_map_role role;
	u8 path;
	enum efa_rc_map_state state;
	bool ending;
	bool aborted;
	bool announced;
	bool revoked;
	bool overdue;
	bool answers;
	u8 ticks;
	u8 rights;
	u16 slot;
	union {
		u32 uses_before;
		u32 loan;
	};
	u32 seq;
	u32 msn;

	struct efa_rc_wqe *wqe;
	u32 offset;
	struct efa_rc_wqe *waiter;
	u32 key;
	u64 addr;
	u32 length;
	u32 hw_key;
	u64 hw_addr;
	struct efa_rc_transfer *transfer;
	struct efa_rc_pull *pull;

	const void *end;
	unsigned int nents;
	struct scatterlist sg[EFA_RC_MAP_PAGES];
};

/* Whether the peer's adapter uses it, and not ours. */
static inline bool efa_rc_map_is_remote(const struct efa_rc_map *map)
{
	return map->role == EFA_RC_MAP_GRANT || map->role == EFA_RC_MAP_LOAN;
}

/* The end of a map, kept in registers while whole pages are added to it. */
struct efa_rc_tail {
	struct scatterlist *sg;
	const void *end;
	u32 added;
	u32 room;
};

/* It has room for whole pages of at most @len bytes, if @map ends with a page. */
static inline struct efa_rc_tail efa_rc_tail_open(struct efa_rc_map *map, u32 len)
{
	if (!map->nents || !PAGE_ALIGNED(map->end))
		return (struct efa_rc_tail) {};

	len = min_t(u32, len, EFA_RC_MAP_BYTES - map->sg[0].offset - map->length);
	return (struct efa_rc_tail) { &map->sg[map->nents - 1], map->end, 0, len / PAGE_SIZE };
}

static __always_inline void efa_rc_tail_add(struct efa_rc_tail *tail, const void *page)
{
	if (page == tail->end) {
		tail->sg->length += PAGE_SIZE;
	} else {
		tail->sg++;
		sg_set_buf(tail->sg, page, PAGE_SIZE);
	}
	tail->end = page + PAGE_SIZE;
	tail->added++;
}

/* Return: the bytes that were added. */
static inline u32 efa_rc_tail_close(struct efa_rc_map *map, struct efa_rc_tail tail)
{
	if (tail.added) {
		map->nents = tail.sg - map->sg + 1;
		map->end = tail.end;
		map->length += tail.added * PAGE_SIZE;
	}
	return tail.added * PAGE_SIZE;
}

#endif /* EFA_RC_MAP_H */
