// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completions that the core delivers. A ledger serves one queue, so they come one at a time. */

#include "verbs.h"

static void rc_ledger_note(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rc_ledger_entry *entry = container_of(wc->wr_cqe, struct rc_ledger_entry, cqe);
	struct rc_ledger *ledger = entry->ledger;

	if (entry - ledger->entries != ledger->completed || (ledger->failed && !wc->status))
		ledger->disorder = true;
	ledger->failed += !!wc->status;
	/* Pairs with the acquire in rc_expect_settled(). */
	smp_store_release(&ledger->completed, ledger->completed + 1);
}

struct rc_ledger *rc_new_ledger(u32 capacity)
{
	struct rc_ledger *ledger = rc_alloc(struct_size(ledger, entries, capacity));

	ledger->capacity = capacity;
	return ledger;
}

/* The id for the next request, which must be signalled. */
u64 rc_ledger_id(struct rc_ledger *ledger)
{
	struct rc_ledger_entry *entry = &ledger->entries[ledger->posted];

	rc_check(ledger->posted++ < ledger->capacity, "the ledger is full");
	*entry = (struct rc_ledger_entry) { { rc_ledger_note }, ledger };
	return (uintptr_t)&entry->cqe;
}

/* Every request has completed by now, once and in order. */
void rc_expect_settled(struct rc_ledger *ledger)
{
	/* Pairs with the release in rc_ledger_note(). */
	u32 completed = smp_load_acquire(&ledger->completed);

	rc_equal(completed, ledger->posted);
	rc_check(!ledger->disorder, "completions came out of order");
}
