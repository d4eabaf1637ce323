// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The clock, and what runs in interrupts and softirqs. */

#include "world/world.h"

/* How long a CPU may take to get to what has been raised. */
#define LATENCY		(8 * USEC)

u64 ktime_get_ns(void)
{
	return host_clock(this_host);
}

void fsleep(unsigned long usecs)
{
	might_sleep();
	task_sleep(usecs * USEC);
}

static void raise_soon(struct event *event, void (*fn)(struct event *event))
{
	event_at(event, now + below(LATENCY), this_host, fn);
}

static void run_timer(struct event *event)
{
	struct timer_list *timer = container_of(event, struct timer_list, event);

	timer->function(timer);
}

void mod_timer(struct timer_list *timer, unsigned long expires)
{
	u64 tick = max(expires, jiffies + 1);

	if (timer->function)
		event_at(&timer->event, host_time_of(this_host, tick * NSEC_PER_JIFFY), this_host,
			 run_timer);
}

static void run_hrtimer(struct event *event)
{
	struct hrtimer *timer = container_of(event, struct hrtimer, event);

	timer->function(timer);
}

void hrtimer_start(struct hrtimer *timer, s64 ns, enum hrtimer_mode mode)
{
	timer->event.hard = mode == HRTIMER_MODE_REL;
	event_at(&timer->event, now + ns, this_host, run_hrtimer);
}

/* As in the kernel, a poller that has used its budget still belongs to the softirq. */
static void run_poller(struct event *event)
{
	struct irq_poll *poller = container_of(event, struct irq_poll, event);

	if (poller->poll(poller, poller->weight) < poller->weight) {
		if (test_bit(IRQ_POLL_F_SCHED, &poller->state) && !event_pending(event))
			raise_soon(event, run_poller);
	} else if (test_bit(IRQ_POLL_F_DISABLE, &poller->state)) {
		irq_poll_complete(poller);
	} else {
		raise_soon(event, run_poller);
	}
}

void irq_poll_sched(struct irq_poll *poller)
{
	if (!test_bit(IRQ_POLL_F_DISABLE, &poller->state) &&
	    !__test_and_set_bit(IRQ_POLL_F_SCHED, &poller->state))
		raise_soon(&poller->event, run_poller);
}

void irq_poll_disable(struct irq_poll *poller)
{
	__set_bit(IRQ_POLL_F_DISABLE, &poller->state);
	while (__test_and_set_bit(IRQ_POLL_F_SCHED, &poller->state))
		fsleep(USEC_PER_MSEC);
	__clear_bit(IRQ_POLL_F_DISABLE, &poller->state);
}

static void run_tasklet(struct event *event)
{
	struct tasklet_struct *tasklet = container_of(event, struct tasklet_struct, event);

	tasklet->state = 0;
	tasklet->callback(tasklet);
}

void tasklet_schedule(struct tasklet_struct *tasklet)
{
	if (!__test_and_set_bit(TASKLET_STATE_SCHED, &tasklet->state))
		raise_soon(&tasklet->event, run_tasklet);
}

void tasklet_kill(struct tasklet_struct *tasklet)
{
	while (tasklet->state)
		fsleep(1);
}

static void run_irq_work(struct event *event)
{
	struct irq_work *work = container_of(event, struct irq_work, event);

	work->func(work);
}

void irq_work_queue(struct irq_work *work)
{
	work->event.hard = true;
	raise_soon(&work->event, run_irq_work);
}

void irq_work_sync(struct irq_work *work)
{
	while (event_pending(&work->event))
		fsleep(1);
}
