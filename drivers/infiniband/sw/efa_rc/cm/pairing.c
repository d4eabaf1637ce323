// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which pairs of adapters get a path. The connecting end decides.
 *
 * Every adapter at either end is to be on one path at least, and there are no more
 * paths than that takes. But the adapters that still work may be on none together, so
 * a connection that is stranded tries every pair, and later drops those that are spare.
 */

#include <linux/random.h>

#include "endpoint.h"

/* Between rounds. The pause doubles for as long as they follow each other. */
#define EFA_RC_MIN_PAUSE	(HZ / 20UL)
#define EFA_RC_STRANDED_PAUSE	(HZ / 2UL)
#define EFA_RC_MAX_PAUSE	(4UL * HZ)

struct efa_rc_round {
	struct efa_rc_rail *rails[EFA_RC_MAX_PATHS];
	u32 nr_rails;
	/* The paths that each of our adapters is on, and each of the peer's. */
	u8 ours[EFA_RC_MAX_PATHS];
	u8 theirs[EFA_RC_MAX_PATHS];
};

/* Return: the paths from @ours to @theirs, where NULL is any adapter. */
static unsigned long efa_rc_paths_between(const struct efa_rc_joins *joins, const void *ours,
					  const void *theirs)
{
	unsigned long paths = 0;
	u32 number;

	for (number = 0; number < EFA_RC_MAX_PATHS; number++) {
		const struct efa_rc_join *join = joins->at[number];

		if (join && (!ours || !memcmp(ours, &join->ours, sizeof(union ib_gid))) &&
		    (!theirs || !memcmp(theirs, join->theirs.gid, sizeof(union ib_gid))))
			paths |= BIT(number);
	}
	return paths;
}

/* One at a time, as that changes the others' case. The drop runs the work again. */
static void efa_rc_drop_spare(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;
	int number;

	for (number = EFA_RC_MAX_PATHS - 1; number >= 0; number--) {
		unsigned long others = joins->view.proven & ~BIT(number);
		const struct efa_rc_join *join = joins->at[number];

		if (join && (joins->view.proven & BIT(number)) &&
		    (efa_rc_paths_between(joins, &join->ours, NULL) & others) &&
		    (efa_rc_paths_between(joins, NULL, join->theirs.gid) & others)) {
			efa_rc_channel_drop_path(ep->channel, number);
			return;
		}
	}
}

/* Return: the index of a lowest. At random, or every round could miss the pair that works. */
static u32 efa_rc_least_used(const u8 *paths, u32 count)
{
	u32 i, start = get_random_u32() % count, best = start;

	for (i = 1; i < count; i++)
		if (paths[(start + i) % count] < paths[best])
			best = (start + i) % count;
	return best;
}

/* Return: whether some adapter is on no path. With @ask, try to mend that. */
static bool efa_rc_cover(struct efa_rc_endpoint *ep, struct efa_rc_round *round, bool ask)
{
	struct efa_rc_joins *joins = ep->joins;
	bool lacking = false;
	u32 i, j;

	for (i = 0; i < round->nr_rails; i++)
		round->ours[i] = hweight_long(efa_rc_paths_between(joins, &round->rails[i]->gid,
								   NULL));
	for (j = 0; j < joins->nr_gids; j++)
		round->theirs[j] = hweight_long(efa_rc_paths_between(joins, NULL, &joins->gids[j]));

	for (;;) {
		i = efa_rc_least_used(round->ours, round->nr_rails);
		j = efa_rc_least_used(round->theirs, joins->nr_gids);
		if (round->ours[i]++ && round->theirs[j])
			return lacking;

		round->theirs[j]++;
		lacking = true;
		if (ask)
			efa_rc_join_ask(ep, round->rails[i], &joins->gids[j]);
	}
}

/* The same, for a connection to itself. */
static bool efa_rc_cover_own(struct efa_rc_endpoint *ep, const struct efa_rc_round *round, bool ask)
{
	bool lacking = false;
	u32 i;

	for (i = 0; i < round->nr_rails; i++) {
		if (efa_rc_paths_between(ep->joins, &round->rails[i]->gid, NULL))
			continue;

		lacking = true;
		if (ask)
			efa_rc_join_ask(ep, round->rails[i], &round->rails[i]->gid);
	}
	return lacking;
}

static void efa_rc_try_all(struct efa_rc_endpoint *ep, const struct efa_rc_round *round)
{
	struct efa_rc_joins *joins = ep->joins;
	u32 i, pairs = round->nr_rails * joins->nr_gids, start = get_random_u32() % pairs;

	/* There may be more pairs than numbers. */
	for (i = start; i < start + pairs; i++) {
		const union ib_gid *gid = &joins->gids[i % pairs / round->nr_rails];
		struct efa_rc_rail *rail = round->rails[i % round->nr_rails];

		if (!efa_rc_paths_between(joins, &rail->gid, gid))
			efa_rc_join_ask(ep, rail, gid);
	}
}

/* Return: false if some have been left out, but may suit later. */
static bool efa_rc_round_start(struct efa_rc_endpoint *ep, struct efa_rc_round *round)
{
	u32 i, count = efa_rc_rails_get(round->rails, ARRAY_SIZE(round->rails));

	round->nr_rails = 0;
	for (i = 0; i < count; i++) {
		if (efa_rc_rail_suits(ep, round->rails[i]))
			round->rails[round->nr_rails++] = round->rails[i];
		else
			efa_rc_rail_put(round->rails[i]);
	}
	return round->nr_rails == count;
}

/* Something has changed that a new round could use. The peer can make that happen at will. */
void efa_rc_pairing_hasten(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;

	if (!joins->pause)
		return;

	if (!time_in_range(jiffies, joins->hastened_at,
			   joins->hastened_at + EFA_RC_STRANDED_PAUSE)) {
		joins->hastened_at = jiffies;
		joins->pause = 0;
	} else if (joins->pause > EFA_RC_STRANDED_PAUSE) {
		joins->retry_at -= joins->pause - EFA_RC_STRANDED_PAUSE;
		joins->pause = EFA_RC_STRANDED_PAUSE;
	}
}

static void efa_rc_pairing_pause(struct efa_rc_joins *joins)
{
	bool recent = joins->pause && time_is_after_jiffies(joins->retry_at + 2 * EFA_RC_MAX_PAUSE);

	joins->pause = clamp(recent ? 2 * joins->pause : 0, EFA_RC_MIN_PAUSE,
			     joins->stranded ? EFA_RC_STRANDED_PAUSE : EFA_RC_MAX_PAUSE);
	joins->retry_at = jiffies + joins->pause;
}

void efa_rc_pairing_tend(struct efa_rc_endpoint *ep)
{
	struct efa_rc_joins *joins = ep->joins;
	bool due = !joins->pause || time_is_before_eq_jiffies(joins->retry_at);
	struct efa_rc_round round;
	bool lacking;

	efa_rc_drop_spare(ep);
	lacking = !efa_rc_round_start(ep, &round);
	if (ep->loopback) {
		lacking |= efa_rc_cover_own(ep, &round, due);
	} else if (round.nr_rails && joins->nr_gids) {
		lacking |= efa_rc_cover(ep, &round, due) || joins->stranded;
		if (due && joins->stranded)
			efa_rc_try_all(ep, &round);
	}
	efa_rc_rails_put(round.rails, round.nr_rails);

	if (lacking && due)
		efa_rc_pairing_pause(joins);
	if (lacking)
		efa_rc_endpoint_run_by(ep, joins->retry_at);
}
