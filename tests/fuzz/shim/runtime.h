/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory, locks, time and deferred work. With one thread, whatever would block is a failure. */

#define GFP_KERNEL			0
#define GFP_KERNEL_ACCOUNT		0
#define __GFP_NOWARN			0
/* These fail above 1 MiB. */
void *kvmalloc(size_t size, int gfp);
void *kzalloc(size_t size, int gfp);
#define kvzalloc			kzalloc
#define __vmalloc			kvmalloc
#define kvmalloc_array(n, size, gfp)	kvmalloc((size_t)(n) * (size), gfp)
#define kcalloc(n, size, gfp)		kzalloc((size_t)(n) * (size), gfp)
#define kvcalloc			kcalloc
#define kfree				free
#define kvfree				free
#define vfree				free
#define kvfree_rcu(p, ...)		free(p)
#define is_vmalloc_addr(p)		((void)(p), false)
#define __free(how)			__attribute__((cleanup(shim_##how)))
#define no_free_ptr(p)			({ __auto_type kept_ = (p); (p) = NULL; kept_; })

static inline void shim_kfree(void *pointer)
{
	free(*(void **)pointer);
}

/* The fuzzers have one thread. */
#define data_race(x)			(x)
#define READ_ONCE(x)			(x)
#define WRITE_ONCE(x, value)		((x) = (value))
#define smp_load_acquire(p)		(*(p))			/* nothing to order */
#define smp_store_release(p, value)	(*(p) = (value))	/* likewise */
#define barrier()
#define dma_rmb()
#define mb()							/* likewise */
#define smp_mb()						/* likewise */
#define smp_wmb()						/* likewise */
#define wmb()							/* likewise */
#define NUMA_NO_NODE			(-1)
#define DECLARE_PER_CPU(type, name)	extern struct efa_rc_stats name	/* its one use */
#define this_cpu_add(x, n)		((x) += (n))

#define atomic_t			int
#define atomic64_t			s64
#define atomic_long_t			long
#define refcount_t			int
#define atomic_read(p)			(*(p))
#define atomic_add(n, p)		(*(p) += (n))
#define atomic_inc(p)			(++*(p))
#define cond_resched()			((void)0)
#define atomic_dec(p)			(--*(p))
#define atomic_dec_return_release	atomic_dec
#define atomic_inc_return		atomic_inc
#define atomic_dec_and_test(p)		(!atomic_dec(p))
#define atomic_try_cmpxchg(p, old, new)	__sync_bool_compare_and_swap(p, *(old), new)
#define atomic64_inc			atomic_inc
#define atomic64_fetch_add(n, p)	__sync_fetch_and_add(p, n)
#define atomic64_cmpxchg		__sync_val_compare_and_swap
#define xchg(p, value)			__atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define cmpxchg				__sync_val_compare_and_swap

struct kref {
	int users;
};

#define kref_init(kref)			((kref)->users = 1)
#define kref_get(kref)			((kref)->users++)
#define kref_get_unless_zero(kref)	((kref)->users && kref_get(kref))
#define kref_put(kref, release)		(--(kref)->users ? (void)0 : release(kref))

/* Any lock. Zeroed, it is free. */
struct mutex {
	bool held;
};

struct mutex *mutex_lock(struct mutex *lock);
void mutex_unlock(struct mutex *lock);
void shim_end_guard(struct mutex **lock);

#define spinlock_t			struct mutex
#define DEFINE_MUTEX(name)		struct mutex name
#define mutex_init(lock)		((lock)->held = false)
#define mutex_lock_nested(lock, ...)	mutex_lock(lock)
#define spin_lock_init			mutex_init
#define spin_lock			mutex_lock
#define spin_lock_irq			mutex_lock
#define spin_lock_irqsave(lock, flags)	((flags) = 0, mutex_lock(lock))
#define spin_unlock			mutex_unlock
#define spin_unlock_irq			mutex_unlock
#define spin_unlock_irqrestore(lock, flags)	((void)(flags), mutex_unlock(lock))
#define lockdep_assert_held(lock)	assert((lock)->held)
#define might_lock(lock)		assert(!(lock)->held)
#define guard(kind)			shim_guard_##kind
#define PASTE_(a, b)			a##b
#define PASTE(a, b)			PASTE_(a, b)
#define SHIM_GUARD			__attribute__((cleanup(shim_end_guard), unused))
#define shim_guard_mutex(lock) \
	struct mutex *PASTE(guard_, __COUNTER__) SHIM_GUARD = mutex_lock(lock)
#define shim_guard_spinlock		shim_guard_mutex
#define shim_guard_spinlock_bh		shim_guard_mutex
#define shim_guard_spinlock_irq		shim_guard_mutex
#define shim_guard_spinlock_irqsave	shim_guard_mutex
#define scoped_guard(kind, lock) \
	for (struct mutex *kind##_scope SHIM_GUARD = mutex_lock(lock), *done_ = NULL; !done_; \
	     done_ = kind##_scope)
#define DEFINE_GUARD(kind, type, take, drop) \
	static type shim_take_##kind(type _T) { take; return _T; } \
	static void shim_drop_##kind(void *held) { type _T = *(type *)held; drop; }
#define shim_guard_efa_qp_cqs(qp) \
	struct efa_qp *cqs_ __attribute__((cleanup(shim_drop_efa_qp_cqs), unused)) = \
		shim_take_efa_qp_cqs(qp)
#define si_mem_available()		LONG_MAX
#define memalloc_noio_save()		0
#define memalloc_noreclaim_save()	0
#define memalloc_noio_restore(flags)	((void)(flags))
#define memalloc_noreclaim_restore	memalloc_noio_restore
#define DEFINE_LOCK_GUARD_0(kind, ...)	static inline void shim_guard_##kind(void) {}

struct semaphore {
	int count;
};

#define sema_init(sem, n)		((sem)->count = (n))
#define down(sem)			assert((sem)->count--)
#define up(sem)				((sem)->count++)

/* Time passes only in a sleep, or when a fuzzer says so. */
extern unsigned long jiffies;
void msleep(unsigned int ms);

#define HZ				1000
#define NSEC_PER_USEC			1000
#define msecs_to_jiffies(ms)		(ms)
#define time_after(a, b)		((a) > (b))
#define time_in_range(t, from, to)	((t) - (from) <= (to) - (from))
#define time_before(a, b)		((a) < (b))
#define jiffies_to_msecs(n)		(n)
#define time_is_after_jiffies(t)	time_after(t, jiffies)
#define time_is_before_eq_jiffies(t)	(!time_after(t, jiffies))

struct completion {
	bool done;
};

#define init_completion(c)		((c)->done = false)
#define complete(c)			((c)->done = true)
#define try_wait_for_completion(c)	((c)->done)
#define wait_for_completion_timeout(c, ms)	((c)->done || (msleep(ms), (c)->done))

/* A fuzzer runs the work that is pending. */
struct work_struct {
	void (*func)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
	bool pending;
	unsigned long due;
};

struct workqueue_struct {
	struct delayed_work *latest;
};

void mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work, unsigned long delay);

#define INIT_DELAYED_WORK(w, fn)	(*(w) = (struct delayed_work) { .work.func = (fn) })
#define INIT_WORK(w, fn)		((w)->func = (fn))
#define queue_work(queue, w)		((void)(queue), (w)->func(w), true)
#define flush_workqueue			discard
#define cancel_delayed_work(w)		((w)->pending = false)
#define queue_delayed_work(queue, w, delay) \
	((w)->pending ? (void)0 : mod_delayed_work(queue, w, delay))

struct irq_work {
	void (*func)(struct irq_work *work);
	bool pending;
};

void irq_work_sync(struct irq_work *work);

#define init_irq_work(w, fn)		(*(w) = (struct irq_work) { .func = (fn) })
#define irq_work_queue(w)		((w)->pending = true)

/* A CQ's tasklet runs at once, and no fuzzer starts its timer. */
struct irq_poll {
	unsigned long state;
};

struct tasklet_struct {
	void (*callback)(struct tasklet_struct *tasklet);
	unsigned long state;
};

enum hrtimer_restart { HRTIMER_NORESTART };

struct hrtimer {
	enum hrtimer_restart (*function)(struct hrtimer *timer);
};

#define TASKLET_STATE_SCHED		0
#define tasklet_setup(tasklet, call)	((tasklet)->callback = (call))
#define tasklet_kill			discard
#define tasklet_schedule(tasklet)	((tasklet)->callback(tasklet))
#define hrtimer_setup(timer, call, ...)	((timer)->function = (call))
#define hrtimer_cancel			discard
#define hrtimer_start(...)		abort()

#define wait_queue_head_t		int
#define DECLARE_WAIT_QUEUE_HEAD(name)	int name
#define init_waitqueue_head		discard
#define wake_up_all			discard
#define wq_has_sleeper(queue)		(discard(queue), false)
/* Runs shim_idle(), which a fuzzer that has to wait defines. */
#define wait_event(queue, condition) ({ \
	for (int tries_ = (discard(queue), 0); !(condition); tries_++) { \
		assert(!tries_); \
		shim_idle(); \
	} \
})
void shim_idle(void) __attribute__((weak));

/* With one peer, and no one to keep a secret from. */
#define siphash_key_t			u64
#define siphash_1u64(a, key)		((a) ^ *(key))
#define siphash_3u64(a, b, c, key)	((a) ^ (b) ^ (c) ^ *(key))
#define get_random_u32()		4U
#define get_random_bytes(to, len)	memset(to, 4, len)

/* Only ever members of the drivers' structures. */
struct rcu_head {};
struct timer_list {};
struct wait_queue_entry {};
