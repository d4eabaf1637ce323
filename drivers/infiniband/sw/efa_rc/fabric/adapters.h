/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The host's EFA adapters, and the choice among them. */
#ifndef EFA_RC_ADAPTERS_H
#define EFA_RC_ADAPTERS_H

#include "rail.h"

struct efa_rc_adapter {
	struct list_head node;
	struct ib_device *ibdev;
	struct efa_rc_rail *rail;
	/* Why it has no rail, as last logged. */
	int error;
	/* It has had its chance in this round. */
	bool tried;
};

/* Adapters have rails only while there is one of these. */
struct efa_rc_user {
	struct list_head node;
	/*
	 * A rail has come or gone, and with @port that was the first or the last. It must
	 * not call the fabric's set-up.
	 */
	void (*changed)(struct efa_rc_user *user, bool port);
};

int efa_rc_adapters_init(size_t map_priv_size);
void efa_rc_adapters_exit(void);
void efa_rc_adapters_use(struct efa_rc_user *user);
void efa_rc_adapters_unuse(struct efa_rc_user *user);
bool efa_rc_adapters_usable(void);
bool efa_rc_adapters_expected(void);
struct efa_rc_rail *efa_rc_rail_pick(int node, u64 host, u32 wanted);
void efa_rc_rail_unpick(struct efa_rc_rail *rail);
u32 efa_rc_rails_count(void);
u32 efa_rc_rails_get(struct efa_rc_rail **rails, u32 max);
void efa_rc_rails_put(struct efa_rc_rail **rails, u32 count);
u32 efa_rc_rails_mtu(void);
void efa_rc_rail_avoid(struct efa_rc_rail *rail, u64 host);
void efa_rc_rail_trust(struct efa_rc_rail *rail, u64 host);

/* choice.c */
struct efa_rc_adapter *efa_rc_choose_adapter(struct list_head *adapters, bool settled);
void efa_rc_report_unknown_names(struct list_head *adapters);

#endif /* EFA_RC_ADAPTERS_H */
