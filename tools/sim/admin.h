/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The admin queue and the async event queue. */
#ifndef SIM_ADMIN_H
#define SIM_ADMIN_H

#include "admin_abi.h"
#include "clock.h"
#include "violation.h"

struct adapter;

struct admin_ring {
	u64 address;		/* 0 until configured */
	u32 vector;
	u32 entry_bytes;
	u32 position;		/* entries that the device has read or written */
};

struct admin {
	struct admin_ring commands;
	struct admin_ring completions;
	struct admin_ring events;
	bool checksums;		/* by the API version when @completions was set up */
	GQueue pending;
	u64 latest_completed;
	u32 events_consumed;
	u32 enabled_groups;
	struct timer keep_alive;
};

/* A handler reads @in, sets each defined field of @out and returns a status. */
struct admin_call {
	struct adapter *adapter;
	const char *name;
	struct admin_command in;
	struct admin_completion out;
};

/* The phase of the entry at @position, for a ring that starts with phase 1. */
static inline u8 ring_phase(u64 position, u32 depth)
{
	return !(position / depth % 2);
}

static inline bool admin_is_ready(const struct admin *admin)
{
	return admin->commands.address && admin->completions.address;
}

void admin_doorbell(struct adapter *adapter, u16 submitted);
void admin_discard_commands(struct adapter *adapter);
void admin_reset(struct adapter *adapter);
void admin_interrupt(struct adapter *adapter, const struct admin_ring *ring);

/* Reports a violation by @call, and returns the status that refuses it. */
G_GNUC_PRINTF(3, 4)
int admin_reject(struct admin_call *call, enum violation_kind kind, const char *format, ...);

/* admin_commands.c */
int admin_execute(struct admin_call *call);

/* async.c */
void async_doorbell(struct adapter *adapter, u32 consumed);
void async_post(struct adapter *adapter, u16 group);
void async_enable(struct adapter *adapter, u32 groups);

/* features.c */
int admin_get_feature(struct admin_call *call);
int admin_set_feature(struct admin_call *call);
int admin_get_stats(struct admin_call *call);

#endif
