// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Unbound workqueues. Each run of an item is a task, and an item never runs beside itself. */

#include "world/world.h"

#define LATENCY		(20 * USEC)

struct workqueue_struct {
	/* Items that are queued or running. */
	unsigned int busy;
	unsigned int running, max_active;
};

/* The item may have freed itself, so @work is only compared unless @again is set. */
struct worker {
	struct list_head node;
	struct work_struct *work;
	bool again;
	struct wait_queue_head done;
};

static struct worker *worker_of(const struct work_struct *work)
{
	struct worker *worker;

	list_for_each_entry(worker, &this_host->workers, node)
		if (worker->work == work)
			return worker;
	return NULL;
}

static void run_work(void *data)
{
	struct worker worker = { .work = data, .again = true };
	struct work_struct *work = data;

	list_add(&worker.node, &this_host->workers);
	while (worker.again) {
		struct workqueue_struct *queue = work->queue;

		worker.again = false;
		work->queue = NULL;
		queue->running++;
		work->func(work);
		queue->running--;
		queue->busy--;
	}
	list_del(&worker.node);
	wake_up_all(&worker.done);
}

static void work_due(struct event *event)
{
	struct work_struct *work = container_of(event, struct work_struct, event);
	struct worker *worker = worker_of(work);

	if (worker)
		worker->again = true;
	else if (work->queue->running >=
		 (now < this_host->out_of_memory_until ? 1 : work->queue->max_active))
		event_at(event, now + MSEC, this_host, work_due);
	else
		task_run("a worker", run_work, work);
}

bool queue_work_after(struct workqueue_struct *queue, struct work_struct *work, unsigned long delay)
{
	u64 when = delay ? host_time_of(this_host, (jiffies + delay) * NSEC_PER_JIFFY) : now;

	if (work->queue || work->cancellers)
		return false;

	work->queue = queue;
	queue->busy++;
	work->event.bare = true;
	event_at(&work->event, when + below(LATENCY), this_host, work_due);
	return true;
}

bool cancel_work(struct work_struct *work)
{
	if (!work->queue)
		return false;

	if (!event_cancel(&work->event))
		worker_of(work)->again = false;
	work->queue->busy--;
	work->queue = NULL;
	return true;
}

bool mod_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
		      unsigned long delay)
{
	bool was_pending;

	/* Calls in quick succession must not put a due item off for ever. */
	if (!delay && work->work.queue && work->work.event.when <= now + LATENCY)
		return true;

	was_pending = cancel_work(&work->work);
	queue_delayed_work(queue, work, delay);
	return was_pending;
}

void flush_work(struct work_struct *work)
{
	might_sleep();
	while (work->queue || worker_of(work))
		fsleep(10);
}

bool cancel_work_sync(struct work_struct *work)
{
	struct worker *worker;
	bool was_pending;

	might_sleep();
	was_pending = cancel_work(work);
	work->cancellers++;
	while ((worker = worker_of(work)))
		wait_on(&worker->done, NEVER, "the end of a work item");
	work->cancellers--;
	return was_pending;
}

struct workqueue_struct *alloc_workqueue(const char *name, int flags, int max_active, ...)
{
	struct workqueue_struct *queue = kzalloc(sizeof(*queue), GFP_KERNEL);

	if (queue)
		queue->max_active = max_active ?: WQ_MAX_ACTIVE / 2;
	return queue;
}

void destroy_workqueue(struct workqueue_struct *queue)
{
	for (int waited = 0; queue->busy; waited++) {
		if (waited == 100)
			fail("a workqueue is destroyed with %u items to run", queue->busy);
		fsleep(USEC_PER_MSEC);
	}
	kfree(queue);
}
