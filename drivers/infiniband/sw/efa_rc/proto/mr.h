/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fast-registration MR: a region, and the one key to it. */
#ifndef EFA_RC_MR_H
#define EFA_RC_MR_H

#include <linux/sizes.h>

#include "keys.h"

/* The longest message, at any alignment. */
#define EFA_RC_MAX_MR_PAGES	(SZ_1G / PAGE_SIZE + 1)

struct efa_rc_mr {
	struct ib_mr ibmr;
	struct efa_rc_key key;
	struct rcu_head rcu;
};

static inline struct efa_rc_mr *to_efa_rc_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct efa_rc_mr, ibmr);
}

struct efa_rc_mr *efa_rc_mr_create(const struct efa_rc_domain *domain, u32 max_pages);
void efa_rc_mr_free(struct efa_rc_mr *mr);
int efa_rc_mr_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset);

#endif /* EFA_RC_MR_H */
