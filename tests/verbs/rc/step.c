// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A step is a function in a thread of its own, so that a check can end it from any depth. */

#include <linux/delay.h>

#include "runner.h"

#define RC_SETTLE_MS	100

struct rc_deferred {
	struct list_head entry;
	void (*release)(void *object);
	void *object;
};

static int rc_step_thread(void *data)
{
	struct rc_end *end = data;

	end->step();
	kthread_complete_and_exit(end->done, 0);
}

static void rc_step_spawn(struct rc_end *end, void (*step)(void), struct completion *done)
{
	end->step = step;
	end->done = done;
	end->patience = rc_patience;
	end->keeper = &end->scope;
	end->outcome = (struct rc_outcome) { RC_PASSED };
	if (IS_ERR(kthread_run(rc_step_thread, end, end->client ? "rc_client" : "rc_server"))) {
		end->outcome = (struct rc_outcome) { RC_FAILED, "cannot start a thread" };
		complete(done);
	}
}

void rc_step_start(struct rc_end *end, void (*step)(void))
{
	init_completion(&end->step_done);
	rc_step_spawn(end, step, &end->step_done);
}

void rc_step_wait(struct rc_end *end)
{
	/* A long case is not a hung task. */
	wait_for_completion_state(&end->step_done, TASK_IDLE);
}

/* Runs a step from within another, which goes on whatever the outcome. */
struct rc_outcome rc_step_nest(void (*step)(void))
{
	DECLARE_COMPLETION_ONSTACK(done);
	struct rc_end *end = rc_self();
	struct rc_outcome outcome;

	rc_step_spawn(end, step, &done);
	wait_for_completion_state(&done, TASK_IDLE);
	outcome = end->outcome;
	end->outcome.verdict = RC_PASSED;
	end->done = &end->step_done;
	return outcome;
}

void rc_end_unless(bool holds, enum rc_verdict verdict, const char *format, ...)
{
	struct rc_end *end = rc_self();
	va_list arguments;
	struct va_format message = { format, &arguments };

	if (holds)
		return;

	va_start(arguments, format);
	snprintf(end->outcome.reason, sizeof(end->outcome.reason), "%s%pV",
		 verdict != RC_FAILED ? "" : end->client ? "client: " : "server: ", &message);
	va_end(arguments);
	end->outcome.verdict = verdict;
	kthread_complete_and_exit(end->done, 0);
}

void rc_equal_at(const char *file, int line, const char *what, s64 seen, s64 expected)
{
	rc_end_unless(seen == expected, RC_FAILED, "%s:%d: %s is %lld, not %lld", kbasename(file),
		      line, what, seen, expected);
}

void *rc_made_at(const char *file, int line, void *object)
{
	rc_end_unless(!IS_ERR_OR_NULL(object), RC_FAILED, "%s:%d: creation failed with %ld",
		      kbasename(file), line, object ? PTR_ERR(object) : -ENOMEM);
	return object;
}

unsigned long rc_deadline(void)
{
	return jiffies + rc_self()->patience * HZ;
}

bool rc_pause(unsigned long deadline)
{
	bool in_time = time_before(jiffies, deadline);

	usleep_range(500, 1000);
	return in_time;
}

/* Gives something that must not happen the time to. */
void rc_settle(void)
{
	msleep(RC_SETTLE_MS);
}

void rc_scope_init(struct rc_scope *scope)
{
	for (int stage = 0; stage < RC_STAGES; stage++)
		INIT_LIST_HEAD(&scope->stages[stage]);
}

static void rc_scope_release_some(struct rc_scope *scope, void *only)
{
	struct rc_deferred *deferred, *next;

	for (int stage = 0; stage < RC_STAGES; stage++) {
		list_for_each_entry_safe(deferred, next, &scope->stages[stage], entry) {
			if (only && deferred->object != only)
				continue;
			deferred->release(deferred->object);
			list_del(&deferred->entry);
			kfree(deferred);
			if (only)
				return;
		}
	}
}

void rc_scope_release(struct rc_scope *scope)
{
	rc_scope_release_some(scope, NULL);
}

/* Runs the first of the releases that were deferred for @object. */
void rc_release_now(void *object)
{
	rc_scope_release_some(&rc_self()->scope, object);
}

void rc_defer(enum rc_stage stage, void (*release)(void *), void *object)
{
	struct rc_deferred *deferred = kmalloc(sizeof(*deferred), GFP_KERNEL | __GFP_NOFAIL);

	deferred->release = release;
	deferred->object = object;
	list_add(&deferred->entry, &rc_self()->keeper->stages[stage]);
}

static void rc_free(void *memory)
{
	kvfree(memory);
}

/* Zeroed, and kept until the end of the case. */
void *rc_alloc(size_t size)
{
	void *memory = rc_made(kvzalloc(size, GFP_KERNEL));

	rc_defer(RC_MEMORY, rc_free, memory);
	return memory;
}
