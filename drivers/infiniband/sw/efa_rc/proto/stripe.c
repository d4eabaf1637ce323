// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spreading long transfers over the proven paths, so that all finish together.
 *
 * A direct operation goes by the path of its grant, so it is the owner of the memory
 * that decides, by splitting a registration. Only the peer sees how long those
 * operations take, and it reports that. Relayed data is spread by its sender, a burst
 * of packets at a time. Short transfers stay on the home path, near their CPU.
 */

#include "internal.h"

/* The least that is given to a path at a time; and so many shares of a transfer at most. */
#define EFA_RC_STRIPE_UNIT	SZ_32K
#define EFA_RC_STRIPE_SHARES	32
/* A shorter registration stays at home; and one shorter than the second, in one piece. */
#define EFA_RC_STRIPE_FROM	SZ_64K
#define EFA_RC_SPLIT_FROM	SZ_256K
/* A path gets a share however slow it seems, or we would not see it recover. */
#define EFA_RC_MAX_COST_RATIO	32

/*
 * @cost is 0 for a path that has not been measured, which is taken to be as bad as can be.
 * If it were very slow, a full share would get it dropped, and so again each time it came back.
 */
static void efa_rc_bound_costs(u32 *cost, unsigned long among)
{
	unsigned int path;
	u32 least = 0;

	for_each_set_bit(path, &among, EFA_RC_MAX_PATHS)
		least = min_not_zero(least, cost[path]);
	least = clamp_t(u32, least, 1, U32_MAX / EFA_RC_MAX_COST_RATIO);

	for_each_set_bit(path, &among, EFA_RC_MAX_PATHS) {
		u64 more = (cost[path] ?: U32_MAX) - (u64)least;

		/* Too much for a slow path holds all up, and too little hardly shows. */
		if (more > least)
			more += more / 4;
		cost[path] = min_t(u64, least + more, least * EFA_RC_MAX_COST_RATIO);
	}
}

/* Return: the path that would be done first with @len more bytes, which it then has. */
static u8 efa_rc_schedule_next(struct efa_rc_schedule *schedule, const u32 *cost,
			       unsigned long among, u32 len)
{
	unsigned int path, best = __ffs(among);
	s64 soonest = S64_MAX;

	for_each_set_bit(path, &among, EFA_RC_MAX_PATHS) {
		s64 wait = schedule->done[path] - schedule->latest +
			   (u64)cost[path] * (len / SZ_1K);

		if (wait < soonest) {
			soonest = wait;
			best = path;
		}
	}

	/* One that has been left out does not make up for it. */
	schedule->latest += max_t(s64, soonest, 0);
	schedule->done[best] = schedule->latest;
	return best;
}

/**
 * efa_rc_stripe_split() - share out a registration, or what is to be lent
 * @conn: the connection
 * @among: the paths that could lend it, of which there is at least one
 * @len: its length
 * @share: gets the bytes for each of those paths
 *
 * Return: the paths that have a share.
 */
unsigned long efa_rc_stripe_split(struct efa_rc_conn *conn, unsigned long among, u32 len,
				  u32 *share)
{
	u32 unit = max_t(u32, EFA_RC_STRIPE_UNIT, conn->policy.threshold);
	u32 cost[EFA_RC_MAX_PATHS];
	unsigned long chosen = 0;
	unsigned int path;

	if (len < EFA_RC_STRIPE_FROM)
		among = BIT(__ffs(among));
	if (!(among & (among - 1))) {
		share[__ffs(among)] = len;
		return among;
	}

	unit = len < EFA_RC_SPLIT_FROM ? len : PAGE_ALIGN(max(unit, len / EFA_RC_STRIPE_SHARES));

	for_each_set_bit(path, &among, EFA_RC_MAX_PATHS) {
		cost[path] = conn->paths.at[path].peer_cost;
		share[path] = 0;
	}
	efa_rc_bound_costs(cost, among);

	while (len) {
		u32 part = len < 2 * unit ? len : unit;

		path = efa_rc_schedule_next(&conn->tables->grant_schedule, cost, among, part);
		share[path] += part;
		chosen |= BIT(path);
		len -= part;
	}
	return chosen;
}

static bool efa_rc_relays_long_transfer(struct efa_rc_conn *conn)
{
	const struct efa_rc_response *response = efa_rc_first_response(conn);
	const struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->sq.prepared);

	return (response && response->length >= EFA_RC_STRIPE_FROM) ||
	       (wqe && wqe->length >= EFA_RC_STRIPE_UNIT && wqe->opcode != IB_WC_RDMA_READ);
}

/* A packet is about to leave. Choose the path for the next. */
void efa_rc_stripe_packet(struct efa_rc_conn *conn, u32 len)
{
	struct efa_rc_paths *paths = &conn->paths;
	u32 cost[EFA_RC_MAX_PATHS];
	unsigned int path;

	if (len + EFA_RC_CELL < conn->tx.mtu || !efa_rc_relays_long_transfer(conn)) {
		paths->sender = paths->home;
		paths->burst = 0;
		return;
	}

	efa_rc_carrier_time(conn, paths->sender);
	paths->burst -= len;
	if (paths->burst > 0)
		return;

	for_each_set_bit(path, &paths->proven, EFA_RC_MAX_PATHS)
		cost[path] = efa_rc_carrier_cost(conn, path);
	efa_rc_bound_costs(cost, paths->proven);
	paths->sender = efa_rc_schedule_next(&conn->tables->packet_schedule, cost, paths->proven,
					     EFA_RC_STRIPE_UNIT);
	paths->burst = EFA_RC_STRIPE_UNIT;
}

/* These ride on a packet that leaves anyway. */
void efa_rc_stripe_report(struct efa_rc_conn *conn, struct efa_rc_builder *b)
{
	while (conn->paths.to_report) {
		struct efa_rc_rec_cost *rec = efa_rc_builder_reserve(b, sizeof(*rec), NULL);
		u8 path = __ffs(conn->paths.to_report);

		if (!rec)
			return;

		rec->ns_per_kib = cpu_to_le32(efa_rc_carrier_cost(conn, path));
		efa_rc_builder_commit(b, EFA_RC_OP_COST, path, sizeof(*rec), 0);
		conn->paths.to_report &= ~BIT(path);
	}
}

int efa_rc_stripe_take_cost(struct efa_rc_conn *conn, const struct efa_rc_rec_cost *rec)
{
	conn->paths.at[rec->rec.flags].peer_cost = le32_to_cpu(rec->ns_per_kib);
	return 0;
}
