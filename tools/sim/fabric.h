/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* All adapters, and the network between them. */
#ifndef SIM_FABRIC_H
#define SIM_FABRIC_H

#include "adapter.h"

struct fabric {
	struct clock clock;
	GPtrArray *adapters;
	GQueue stalled;			/* requests that wait for a path */
	GArray *violations;		/* the first few of each kind */
	u64 violation_counts[VIOLATION_KINDS];
};

struct fabric *fabric_new(u32 seed);
void fabric_free(struct fabric *fabric);
struct adapter *fabric_find_name(struct fabric *fabric, const char *name);
struct adapter *fabric_find_gid(struct fabric *fabric, const u8 *gid);

/* Either adapter may be NULL, for an address that nobody has. */
bool fabric_reaches(struct adapter *from, struct adapter *to);
void fabric_set_path(struct adapter *from, struct adapter *to, bool open);
void fabric_hold_writes(struct adapter *from, bool hold);

#endif
