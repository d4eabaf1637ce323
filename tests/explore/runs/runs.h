/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A run is one task that makes hosts and does things to them, in a process of its own. */
#ifndef RUNS_H
#define RUNS_H

#include "faults/faults.h"

#define MAX_KINDS	64

/* All runs add to this. */
struct totals {
	u64 requests, time, direct_bytes, slowest, digest;
	struct {
		const char *name;
		u64 count;
	} faults[MAX_KINDS];
};

struct scenario {
	const char *name;
	void (*run)(void);
};

extern struct totals *totals;
/* Each list ends with an empty entry. */
extern const struct scenario data_scenarios[], crowd_scenarios[], adapter_scenarios[];
extern const struct scenario failover_scenarios[], connect_scenarios[], stripe_scenarios[];
extern const struct scenario application_scenarios[];

/* random.c */
void explore(void);

/* script.c */
#define expect(x)	({ if (!(x)) fail("expected: %s", #x); })
#define await(x, limit) ({ \
	for (u64 end_ = now + (limit); !(x) && now < end_;) \
		task_sleep((limit) / 1000); \
	expect(x); \
})

extern const struct habits quiet, busy;
struct host *boot(struct host_spec spec);
struct end *connect_ends(struct host *host, struct host *to, struct habits habits);
void on_end(struct end *end, void (*errand)(struct end *end));
struct window *borrow(struct end *borrower, u32 length);
struct window *first_borrowed(struct end *end);
void expect_to_work(struct end *end);
void shut_out(struct host *host, struct host *to, u64 time);

/* The adapter is back after this. */
#define LOSS_TIME	(4 * SEC)
void die(struct adapter *adapter);
void lose_cable(struct adapter *adapter);

#endif /* RUNS_H */
