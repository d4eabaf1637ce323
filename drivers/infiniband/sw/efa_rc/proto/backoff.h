/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* After a wait for more work has been in vain, how much work to let through without one. */
#ifndef EFA_RC_BACKOFF_H
#define EFA_RC_BACKOFF_H

#include <linux/minmax.h>

#define EFA_RC_MIN_PENALTY	16U

struct efa_rc_backoff {
	/* What is left of the penalty. Read and counted down with no lock, as a hint. */
	u32 to_pass;
	u32 penalty;
};

static inline void efa_rc_backoff_raise(struct efa_rc_backoff *backoff, u32 limit)
{
	backoff->penalty = clamp(2 * backoff->penalty, EFA_RC_MIN_PENALTY, limit);
	WRITE_ONCE(backoff->to_pass, backoff->penalty);
}

static inline void efa_rc_backoff_relax(struct efa_rc_backoff *backoff, u32 divisor)
{
	backoff->penalty -= backoff->penalty / divisor;
}

/* Return: whether this piece of work must go at once. */
static inline bool efa_rc_backoff_passes(struct efa_rc_backoff *backoff)
{
	u32 to_pass = READ_ONCE(backoff->to_pass);

	if (to_pass)
		WRITE_ONCE(backoff->to_pass, to_pass - 1);
	return to_pass;
}

#endif /* EFA_RC_BACKOFF_H */
