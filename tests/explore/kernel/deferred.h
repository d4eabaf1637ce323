/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A host's clock, and all that runs later: timers, softirqs and work. */

#define HZ			250
#define NSEC_PER_USEC		1000L
#define NSEC_PER_MSEC		1000000L
#define NSEC_PER_SEC		1000000000L
#define USEC_PER_MSEC		1000L
#define MSEC_PER_SEC		1000L
#define NSEC_PER_JIFFY		(NSEC_PER_SEC / HZ)

u64 ktime_get_ns(void);
void fsleep(unsigned long usecs);

#define ktime_t				s64
#define ktime_get			ktime_get_ns
#define ktime_get_seconds()		((s64)(ktime_get_ns() / NSEC_PER_SEC))
#define ns_to_ktime(ns)			(ns)
#define get_jiffies_64()		(ktime_get_ns() / NSEC_PER_JIFFY)
#define jiffies				((unsigned long)get_jiffies_64())
#define jiffies64_to_msecs(n)		((u64)(n) * (MSEC_PER_SEC / HZ))
#define jiffies_to_msecs(n)		((unsigned int)jiffies64_to_msecs(n))
#define msecs_to_jiffies(ms)		DIV_ROUND_UP((unsigned long)(ms), MSEC_PER_SEC / HZ)
#define msleep(ms)			fsleep((ms) * USEC_PER_MSEC)
#define time_before(a, b)		((long)((a) - (b)) < 0)
#define time_after(a, b)		time_before(b, a)
#define time_after_eq(a, b)		(!time_before(a, b))
#define time_in_range(t, from, to)	(time_after_eq(t, from) && time_after_eq(to, t))
#define time_before64			time_before
#define time_is_before_jiffies(t)	time_before(t, jiffies)
#define time_is_after_jiffies(t)	time_after(t, jiffies)
#define time_is_before_eq_jiffies(t)	(!time_is_after_jiffies(t))

struct timer_list {
	struct event event;
	void (*function)(struct timer_list *timer);
};

void mod_timer(struct timer_list *timer, unsigned long expires);

#define timer_setup(timer, fn, ...)	(*(timer) = (struct timer_list) { .function = (fn) })
#define timer_pending(timer)		event_pending(&(timer)->event)
#define timer_delete(timer)		event_cancel(&(timer)->event)
#define timer_shutdown_sync(timer)	(timer_delete(timer), (timer)->function = NULL)

enum hrtimer_restart { HRTIMER_NORESTART };
enum hrtimer_mode { HRTIMER_MODE_REL, HRTIMER_MODE_REL_SOFT };

#define HRTIMER_MODE_REL_PINNED		HRTIMER_MODE_REL
#define HRTIMER_MODE_REL_PINNED_SOFT	HRTIMER_MODE_REL_SOFT

struct hrtimer {
	struct event event;
	enum hrtimer_restart (*function)(struct hrtimer *timer);
};

void hrtimer_start(struct hrtimer *timer, s64 ns, enum hrtimer_mode mode);

#define hrtimer_setup(timer, fn, ...)	(*(timer) = (struct hrtimer) { .function = (fn) })
#define hrtimer_is_queued		timer_pending
#define hrtimer_cancel			timer_delete
#define hrtimer_try_to_cancel		hrtimer_cancel

enum { IRQ_POLL_F_SCHED, IRQ_POLL_F_DISABLE };

struct irq_poll {
	struct event event;
	unsigned long state;
	int weight;
	int (*poll)(struct irq_poll *poller, int budget);
};

void irq_poll_sched(struct irq_poll *poller);
void irq_poll_disable(struct irq_poll *poller);

#define irq_poll_init(poller, n, fn)	(*(poller) = (struct irq_poll) { .weight = n, .poll = fn })
#define irq_poll_complete(poller)	__clear_bit(IRQ_POLL_F_SCHED, &(poller)->state)

enum { TASKLET_STATE_SCHED };

struct tasklet_struct {
	struct event event;
	unsigned long state;
	void (*callback)(struct tasklet_struct *tasklet);
};

void tasklet_schedule(struct tasklet_struct *tasklet);
void tasklet_kill(struct tasklet_struct *tasklet);

#define tasklet_setup(tasklet, fn)	(*(tasklet) = (struct tasklet_struct) { .callback = (fn) })

struct irq_work {
	struct event event;
	void (*func)(struct irq_work *work);
};

void irq_work_queue(struct irq_work *work);
void irq_work_sync(struct irq_work *work);

#define init_irq_work(work, fn)		(*(work) = (struct irq_work) { .func = (fn) })

struct work_struct {
	struct event event;
	void (*func)(struct work_struct *work);
	/* Set from when it is queued until it starts. */
	struct workqueue_struct *queue;
	unsigned int cancellers;
};

struct delayed_work {
	struct work_struct work;
};

struct workqueue_struct *alloc_workqueue(const char *name, int flags, int max_active, ...);
void destroy_workqueue(struct workqueue_struct *queue);
bool queue_work_after(struct workqueue_struct *queue, struct work_struct *work,
		      unsigned long delay);
bool mod_delayed_work(struct workqueue_struct *queue, struct delayed_work *work,
		      unsigned long delay);
bool cancel_work(struct work_struct *work);
void flush_work(struct work_struct *work);
bool cancel_work_sync(struct work_struct *work);

/* Its one caller only needs the work to have had its chance. */
#define flush_workqueue(queue)		((void)(queue), msleep(1))
#define WQ_MAX_ACTIVE			512
#define WQ_UNBOUND			0
#define WQ_MEM_RECLAIM			0
#define INIT_WORK(w, fn)		(*(w) = (struct work_struct) { .func = (fn) })
#define INIT_DELAYED_WORK(w, fn)	INIT_WORK(&(w)->work, fn)
#define DECLARE_DELAYED_WORK(name, fn)	struct delayed_work name = { .work.func = (fn) }
#define queue_work(queue, w)		queue_work_after(queue, w, 0)
#define queue_delayed_work(queue, w, n)	queue_work_after(queue, &(w)->work, n)
#define cancel_delayed_work(w)		cancel_work(&(w)->work)
#define cancel_delayed_work_sync(w)	cancel_work_sync(&(w)->work)
