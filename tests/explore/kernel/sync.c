// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

#include "world/world.h"

/* A task that could lose the CPU does so once in this many times, for up to so long. */
#define PREEMPTION_ODDS		48
#define PREEMPTION_TIME		(100 * USEC)
#define IRQS_OFF_ODDS		16

struct sleeper {
	struct wait_queue_entry entry;
	struct task *task;
};

static unsigned int preempt_count;
static bool irqs_off;

bool irqs_disabled(void)
{
	return irqs_off;
}

static bool preemptible(void)
{
	return !preempt_count && !irqs_off && this_task;
}

static void preempt(void)
{
	if (preemptible() && one_in(PREEMPTION_ODDS))
		task_sleep(below(PREEMPTION_TIME));
}

static void check_may_sleep(void)
{
	if (!preemptible())
		fail("sleeping in an atomic context");
}

void might_sleep(void)
{
	check_may_sleep();
	preempt();
}

void preempt_disable(void)
{
	preempt_count++;
}

void preempt_enable(void)
{
	assert(preempt_count);
	preempt_count--;
	preempt();
}

bool local_irq_save_by_chance(void)
{
	bool was_off = irqs_off;

	irqs_off |= one_in(IRQS_OFF_ODDS);
	return was_off;
}

void local_irq_restore(bool was_off)
{
	irqs_off = was_off;
}

void interrupt(void (*fn)(struct event *event), struct event *event, bool hard)
{
	assert(!preempt_count && !irqs_off);
	preempt_count = 1;
	irqs_off = hard;
	fn(event);
	assert(preempt_count == 1 && irqs_off == hard);
	preempt_count = 0;
	irqs_off = false;
}

void spin_lock(struct spinlock *lock)
{
	assert(!lock->held);
	lock->held = true;
	preempt_disable();
}

void spin_unlock(struct spinlock *lock)
{
	assert(lock->held);
	lock->held = false;
	preempt_enable();
}

unsigned long spin_lock_irq(struct spinlock *lock)
{
	bool was_off = irqs_off;

	irqs_off = true;
	spin_lock(lock);
	return was_off;
}

void spin_unlock_irqrestore(struct spinlock *lock, unsigned long flags)
{
	irqs_off = flags;
	spin_unlock(lock);
}

void wake_up_all(struct wait_queue_head *queue)
{
	for (struct hlist_node *node = queue->entries.next, *next; node; node = next) {
		struct wait_queue_entry *entry = container_of(node, struct wait_queue_entry, node);

		next = node->next;
		entry->func(entry, 0, 0, NULL);
	}
}

static int wake_sleeper(struct wait_queue_entry *entry, unsigned int mode, int flags, void *key)
{
	hash_del(&entry->node);
	task_wake(container_of(entry, struct sleeper, entry)->task);
	return 0;
}

void wait_on(struct wait_queue_head *queue, u64 until, const char *what)
{
	struct sleeper sleeper = { .entry.func = wake_sleeper, .task = this_task };

	check_may_sleep();
	add_wait_queue(queue, &sleeper.entry);
	task_block(until, what);
	hash_del(&sleeper.entry.node);
}

void wait_unlocked(struct wait_queue_head *queue, struct spinlock *lock, const char *what)
{
	spin_unlock(lock);
	irqs_off = false;
	wait_on(queue, NEVER, what);
	spin_lock_irq(lock);
}

void mutex_lock(struct mutex *lock)
{
	wait_event(lock->waiters, !lock->held);
	lock->held = true;
}

bool mutex_trylock(struct mutex *lock)
{
	if (lock->held)
		return false;

	lock->held = true;
	return true;
}

void mutex_unlock(struct mutex *lock)
{
	assert(lock->held);
	lock->held = false;
	wake_up_all(&lock->waiters);
	preempt();
}

bool refcount_dec_and_mutex_lock(int *count, struct mutex *lock)
{
	if (*count > 1)
		return refcount_dec_and_test(count);

	mutex_lock(lock);
	if (refcount_dec_and_test(count))
		return true;
	mutex_unlock(lock);
	return false;
}

bool wait_for_completion_timeout(struct completion *completion, unsigned long timeout)
{
	u64 until = now + timeout * NSEC_PER_JIFFY;

	for (might_sleep(); !completion->done && now < until;)
		wait_on(&completion->waiters, until, "a completion");
	return completion->done;
}
