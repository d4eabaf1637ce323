/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Locks and waits. Nothing runs beside an atomic section, so a spinlock only
 * checks its use. A task may lose the CPU wherever it could in the kernel.
 */

#define READ_ONCE(x)			(x)
#define WRITE_ONCE(x, value)		((x) = (value))
#define smp_load_acquire(p)		(*(p))			/* nothing to order */
#define smp_store_release(p, value)	(*(p) = (value))	/* likewise */
#define smp_mb()						/* likewise */
#define smp_wmb()						/* likewise */
#define mb()							/* likewise */
#define smp_mb__after_atomic()					/* likewise */

#define atomic_t			int
#define atomic64_t			s64
#define atomic_read(p)			(*(p))
#define atomic_set(p, n)		(*(p) = (n))
#define atomic_add(n, p)		(*(p) += (n))
#define atomic_inc(p)			(++*(p))
#define atomic_dec(p)			(--*(p))
#define atomic_read_acquire		atomic_read
#define atomic_dec_return_release	atomic_dec
#define atomic_inc_return		atomic_inc
#define atomic_dec_and_test(p)		(!atomic_dec(p))
#define atomic_try_cmpxchg(p, old, new)	__sync_bool_compare_and_swap(p, *(old), new)
#define atomic_long_t			long
#define atomic_long_fetch_add(n, p)	__sync_fetch_and_add(p, n)
#define xchg(p, value)			__atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define cmpxchg				__sync_val_compare_and_swap

#define refcount_t			int
#define refcount_set			atomic_set
#define refcount_read			atomic_read
#define refcount_inc(p)			(assert(*(p) > 0), ++*(p))
#define refcount_inc_not_zero(p)	(*(p) && ++*(p))
#define refcount_dec_not_one(p)		(*(p) != 1 && (assert(*(p) > 1), --*(p)))
#define refcount_dec_and_test(p)	(assert(*(p) > 0), !--*(p))

struct kref {
	int users;
};

#define kref_init(kref)			((kref)->users = 1)
#define kref_read(kref)			((unsigned int)(kref)->users)
#define kref_get(kref)			refcount_inc(&(kref)->users)
#define kref_get_unless_zero(kref)	refcount_inc_not_zero(&(kref)->users)
#define kref_put(kref, release) \
	(refcount_dec_and_test(&(kref)->users) && (release(kref), 1))

bool irqs_disabled(void);
void preempt_disable(void);
void preempt_enable(void);
void might_sleep(void);
bool local_irq_save_by_chance(void);
void local_irq_restore(bool was_off);
/* Runs @event's function as an interrupt, or with @hard false as a softirq. */
void interrupt(void (*fn)(struct event *event), struct event *event, bool hard);

/* Makes a call, and now and then with interrupts off, as a consumer may. */
#define in_any_context(call) ({ \
	bool was_off_ = local_irq_save_by_chance(); \
	int result_ = (call); \
	local_irq_restore(was_off_); \
	result_; \
})
#define local_bh_disable		preempt_disable
#define local_bh_enable()		(assert(!irqs_disabled()), preempt_enable())
#define rcu_read_lock			preempt_disable
#define rcu_read_unlock			preempt_enable
#define synchronize_rcu()		msleep(10)
#define cond_resched			might_sleep

void spin_lock(struct spinlock *lock);
void spin_unlock(struct spinlock *lock);
unsigned long spin_lock_irq(struct spinlock *lock);
void spin_unlock_irqrestore(struct spinlock *lock, unsigned long flags);

#define DEFINE_SPINLOCK(name)		struct spinlock name
#define spin_lock_init(lock)		((lock)->held = false)
#define spin_lock_irqsave(lock, flags)	((flags) = spin_lock_irq(lock))
#define spin_lock_bh(lock)		(assert(!irqs_disabled()), spin_lock(lock))
#define spin_unlock_bh			spin_unlock
#define spin_unlock_irq(lock)		spin_unlock_irqrestore(lock, false)
#define lockdep_assert_held(lock)	assert((lock)->held)

struct wait_queue_entry {
	struct hlist_node node;
	int (*func)(struct wait_queue_entry *entry, unsigned int mode, int flags, void *key);
};

/* Zeroed, it is empty. */
struct wait_queue_head {
	struct hlist_node entries;
};

void wake_up_all(struct wait_queue_head *queue);
/* Sleeps until a wake-up or the time @until, which may be NEVER. */
void wait_on(struct wait_queue_head *queue, u64 until, const char *what);

#define wait_queue_head_t		struct wait_queue_head
#define DECLARE_WAIT_QUEUE_HEAD(name)	struct wait_queue_head name
#define init_waitqueue_head(queue)	(*(queue) = (struct wait_queue_head) {})
#define init_waitqueue_func_entry(entry, fn)	((entry)->func = (fn))
#define add_wait_queue(queue, entry)	hlist_add_head(&(entry)->node, &(queue)->entries)
#define remove_wait_queue(queue, entry)	((void)(queue), hash_del(&(entry)->node))
#define wake_up				wake_up_all
#define wq_has_sleeper(queue)		((queue)->entries.next)
#define wait_event(queue, condition) ({ \
	for (might_sleep(); !(condition);) \
		wait_on(&(queue), NEVER, #condition); \
})
/* The lock is dropped in a way that lets no other task in before the wait. */
#define wait_event_lock_irq(queue, condition, lock) ({ \
	while (!(condition)) \
		wait_unlocked(&(queue), &(lock), #condition); \
})
void wait_unlocked(struct wait_queue_head *queue, struct spinlock *lock, const char *what);

struct mutex {
	bool held;
	struct wait_queue_head waiters;
};

void mutex_lock(struct mutex *lock);
bool mutex_trylock(struct mutex *lock);
void mutex_unlock(struct mutex *lock);
bool refcount_dec_and_mutex_lock(int *count, struct mutex *lock);

#define DEFINE_MUTEX(name)		struct mutex name
#define mutex_init(lock)		(*(lock) = (struct mutex) {})

struct completion {
	bool done;
	struct wait_queue_head waiters;
};

#define init_completion(c)		(*(c) = (struct completion) {})
#define complete_all(c)			((c)->done = true, wake_up_all(&(c)->waiters))
#define completion_done(c)		((c)->done)
#define wait_for_completion(c)		wait_event((c)->waiters, (c)->done)
bool wait_for_completion_timeout(struct completion *completion, unsigned long timeout);

#define DEFINE_GUARD_OF(kind, parameter, value, take, drop, ...) \
	struct guard_##kind { void *lock; __VA_ARGS__; }; \
	static inline void guard_##kind##_end(struct guard_##kind *_T) { drop; } \
	static inline struct guard_##kind guard_##kind##_begin(parameter) \
	{ struct guard_##kind it = { value }, *_T __unused = &it; take; return it; }
#define DEFINE_LOCK_GUARD_0(kind, ...)	DEFINE_GUARD_OF(kind, void, NULL, __VA_ARGS__)
#define GUARD(kind, name) \
	struct guard_##kind name __unused __cleanup(guard_##kind##_end) = guard_##kind##_begin
#define guard(kind)			GUARD(kind, PASTE(guard_, __COUNTER__))
#define scoped_guard(kind, ...) \
	for (GUARD(kind, scope_)(__VA_ARGS__), *done_ = NULL; !done_; done_ = &scope_)

DEFINE_LOCK_GUARD_0(rcu, rcu_read_lock(), rcu_read_unlock())
DEFINE_GUARD_OF(mutex, struct mutex *lock, lock, mutex_lock(lock), mutex_unlock(_T->lock))
DEFINE_GUARD_OF(spinlock, spinlock_t *lock, lock, spin_lock(lock), spin_unlock(_T->lock))
DEFINE_GUARD_OF(spinlock_bh, spinlock_t *lock, lock, spin_lock_bh(lock), spin_unlock(_T->lock))
DEFINE_GUARD_OF(spinlock_irq, spinlock_t *lock, lock, spin_lock_irq(lock),
		spin_unlock_irq(_T->lock))
DEFINE_GUARD_OF(spinlock_irqsave, spinlock_t *lock, lock, spin_lock_irqsave(lock, _T->flags),
		spin_unlock_irqrestore(_T->lock, _T->flags), unsigned long flags)
