// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sharing a lane's send queue among hosts.
 *
 * A request holds its slot until the peer's adapter answers, and no one can tell
 * beforehand which peers have died. So a host gets at most half of what others
 * have left, and part of the queue serves only hosts that hold nothing: however
 * much the dead ones took, a live one goes on with one request at a time.
 *
 * The account is the host's, which TCP has shown us, and not that of the adapter
 * and queue pair that it names. A host could name any, and as many as it liked.
 */

#include <linux/slab.h>

#include "account.h"
#include "lane.h"

/* Shares of the queue, in 32nds. Hosts get nothing of the first. */
#define EFA_RC_FOR_MAPS	2
#define EFA_RC_FOR_FIRST_SLOTS	12
/* Of each host's half. */
#define EFA_RC_FOR_CREDIT	1
/* For all unproven paths together; and the part of it in which a host can have several. */
#define EFA_RC_FOR_PROBES	10
#define EFA_RC_FOR_MORE_PROBES	2
/* With so much held by stuck requests, the first slots are nearly gone. */
#define EFA_RC_CLOGGED		28

static int efa_rc_share(const struct efa_rc_lane *lane, u32 parts)
{
	return lane->depth * parts / 32;
}

/* Return: @host's account with one more user, or NULL. */
struct efa_rc_account *efa_rc_account_get(struct efa_rc_lane *lane, u64 host, bool user)
{
	struct efa_rc_account *account, *fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);

	if (!fresh)
		return NULL;

	guard(spinlock_bh)(&lane->lock);

	list_for_each_entry(account, &lane->accounts, node) {
		if (account->host == host && account->user == user) {
			account->users++;
			kfree(fresh);
			return account;
		}
	}

	fresh->host = host;
	fresh->user = user;
	fresh->users = 1;
	INIT_LIST_HEAD(&fresh->stalled);
	INIT_LIST_HEAD(&fresh->stall_node);
	list_add(&fresh->node, &lane->accounts);
	return fresh;
}

/* Orphans keep it, or a host could close its connections and start afresh. */
static void efa_rc_account_settle(struct efa_rc_account *account)
{
	if (unlikely(!account->users && !account->slots)) {
		list_del(&account->node);
		list_del(&account->stall_node);
		kfree(account);
	}
}

void efa_rc_account_put(struct efa_rc_account *account)
{
	account->users--;
	efa_rc_account_settle(account);
}

/* One of its slots is free again. */
void efa_rc_account_release(struct efa_rc_account *account)
{
	account->slots--;
	efa_rc_account_settle(account);
}

/* What a user of @account may take, if @own of its slots are that user's. */
enum efa_rc_room efa_rc_account_room(const struct efa_rc_lane *lane,
				     const struct efa_rc_account *account, u32 own)
{
	int spare = lane->nr_free - efa_rc_share(lane, EFA_RC_FOR_MAPS);
	int surplus = spare - efa_rc_share(lane, EFA_RC_FOR_FIRST_SLOTS);
	/* Those of its host's other connections count half, as only one path may be stuck. */
	int held = (account->slots + own) / 2;

	if (!account->slots)
		return spare > 0 ? EFA_RC_ROOM_DATA : EFA_RC_ROOM_NONE;
	if ((own ? held + efa_rc_share(lane, EFA_RC_FOR_CREDIT) : held / 2) < surplus)
		return EFA_RC_ROOM_DATA;
	return held < surplus ? EFA_RC_ROOM_CONTROL : EFA_RC_ROOM_NONE;
}

bool efa_rc_account_may_probe(const struct efa_rc_lane *lane, const struct efa_rc_account *account)
{
	u32 parts = account->probes ? EFA_RC_FOR_MORE_PROBES : EFA_RC_FOR_PROBES;

	return lane->nr_probing < efa_rc_share(lane, parts) &&
	       efa_rc_account_room(lane, account, account->probes) != EFA_RC_ROOM_NONE;
}

bool efa_rc_lane_is_clogged(const struct efa_rc_lane *lane, u32 stuck)
{
	return stuck >= efa_rc_share(lane, EFA_RC_CLOGGED);
}
