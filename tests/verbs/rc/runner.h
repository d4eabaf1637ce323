/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A case is one function that runs twice at once: in a thread of the client and in one of
 * the server, on one host or two. The two share nothing but rc_exchange(). A failed check or
 * a skip ends the thread, and what the case made is released once both threads have ended.
 */
#ifndef RC_RUNNER_H
#define RC_RUNNER_H

#include <linux/kthread.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

struct rc_case {
	const char *name;
	void (*run)(void);
	const void *parameter;
};

struct rc_suite {
	const char *name;
	const struct rc_case *cases;	/* up to one without a name */
	void (*run)(void);		/* for cases that have only a parameter */
};

#define RC_CASE(function) { #function, function }

/* In rising order of weight: a case gets the worse of its two ends' verdicts. */
enum rc_verdict { RC_PASSED, RC_ABANDONED, RC_SKIPPED, RC_FAILED };

struct rc_outcome {
	u8 verdict;
	char reason[191];
};

/* The order of release. */
enum rc_stage { RC_QPS, RC_LISTENERS, RC_IDS, RC_OBJECTS, RC_DOMAINS, RC_MEMORY, RC_STAGES };

struct rc_scope {
	struct list_head stages[RC_STAGES];
};

struct rc_end {
	bool client;
	struct sockaddr_storage server;
	u16 last_port;
	struct ib_device *device;
	struct rc_control *control;
	struct rc_scope lasting;	/* what the control connection is made of */

	const void *parameter;
	unsigned int patience;		/* seconds that any one wait may take */
	struct ib_pd *pd;
	struct rc_scope scope;
	struct rc_scope *keeper;	/* of what is made now: one of those two */
	unsigned int questions;		/* put to the operator so far */
	struct rc_outcome outcome;
	void (*step)(void);
	struct completion step_done;
	struct completion *done;	/* of the innermost step */
};

extern unsigned int rc_seed, rc_rounds, rc_patience;

static inline struct rc_end *rc_self(void)
{
	return kthread_data(current);
}

static inline bool rc_client(void)
{
	return rc_self()->client;
}

static inline const struct ib_device_attr *rc_device(void)
{
	return &rc_self()->device->attrs;
}

static inline bool rc_iwarp(void)
{
	return rdma_protocol_iwarp(rc_self()->device, 1);
}

/* step.c */
void rc_step_start(struct rc_end *end, void (*step)(void));
void rc_step_wait(struct rc_end *end);
struct rc_outcome rc_step_nest(void (*step)(void));
void rc_scope_init(struct rc_scope *scope);
void rc_scope_release(struct rc_scope *scope);
void rc_defer(enum rc_stage stage, void (*release)(void *), void *object);
void rc_release_now(void *object);
void *rc_alloc(size_t size);
void __printf(3, 4) rc_end_unless(bool holds, enum rc_verdict verdict, const char *format, ...);
void rc_equal_at(const char *file, int line, const char *what, s64 seen, s64 expected);
void *rc_made_at(const char *file, int line, void *object);
unsigned long rc_deadline(void);
bool rc_pause(unsigned long deadline);
void rc_settle(void);

#define rc_check(holds, format, ...) \
	rc_end_unless(holds, RC_FAILED, "%s:%d: " format, kbasename(__FILE__), __LINE__, \
		      ##__VA_ARGS__)
#define rc_require(holds, reason) rc_end_unless(holds, RC_SKIPPED, reason)
#define rc_equal(seen, expected) rc_equal_at(__FILE__, __LINE__, #seen, seen, expected)
#define rc_ok(call) rc_equal_at(__FILE__, __LINE__, #call, call, 0)
#define rc_made(object) rc_made_at(__FILE__, __LINE__, object)
#define rc_await(condition) do {						\
	unsigned long until = rc_deadline();					\
										\
	while (!(condition))							\
		rc_check(rc_pause(until), "waited in vain for %s", #condition);	\
} while (0)

/* control.c */
void rc_control_listen(void);
void rc_control_connect(void);
void rc_control_conclude(struct rc_outcome *outcome);
void rc_control_close(void);
u64 rc_exchange(u64 value);

/* operator.c */
void rc_require_operator(void);
void rc_ask(const char *favour);

/* Returns once the other end has come as far. */
static inline void rc_meet(void)
{
	rc_exchange(0);
}

#endif
