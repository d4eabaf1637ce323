/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Lists, hash tables, bitmaps and xarrays. */

#include "../../fuzz/shim/bits.h"

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD_INIT(name)	{ &(name), &(name) }
#define LIST_HEAD(name)		struct list_head name = LIST_HEAD_INIT(name)

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head) { head, head };
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

void list_add(struct list_head *node, struct list_head *after);
void list_add_tail(struct list_head *node, struct list_head *head);
void list_del(struct list_head *node);
void list_del_init(struct list_head *node);
void list_move(struct list_head *node, struct list_head *after);
void list_move_tail(struct list_head *node, struct list_head *head);
void list_splice(const struct list_head *from, struct list_head *after);
void list_splice_init(struct list_head *from, struct list_head *after);
void list_cut_before(struct list_head *to, struct list_head *head, struct list_head *end);
size_t list_count_nodes(const struct list_head *head);

struct llist_node *llist_del_all(struct llist_head *head);
struct llist_node *llist_reverse_order(struct llist_node *first);

#define llist_empty(head)		(!(head)->next)
#define llist_for_each_entry_safe(at, ahead, first, link) \
	for (struct llist_node *node_ = (first); \
	     node_ && (ahead = at = container_of(node_, typeof(*(at)), link), \
		       node_ = node_->next, ahead);)
#define test_and_set_bit		__test_and_set_bit
#define test_and_clear_bit(n, map)	((void)__test_and_clear_bit(n, map))

#define list_splice_tail_init(from, to)	list_splice_init(from, (to)->prev)
#define list_splice_tail		list_splice_tail_init
#define list_is_first(node, head)	((head)->next == (node))
#define list_is_last(node, head)	((head)->prev == (node))
#define list_is_singular(head)		(!list_empty(head) && (head)->next == (head)->prev)
#define list_empty_careful		list_empty
#define list_entry			container_of
#define list_link(at, link) \
	((struct list_head *)((char *)(at) + offsetof(typeof(*(at)), link)))
#define list_first_entry(head, type, link)	container_of((head)->next, type, link)
#define list_last_entry(head, type, link)	container_of((head)->prev, type, link)
#define list_next_entry(at, link)	list_first_entry(list_link(at, link), typeof(*(at)), link)
#define list_prev_entry(at, link)	list_last_entry(list_link(at, link), typeof(*(at)), link)
#define list_first_entry_or_null(head, type, link) \
	(list_empty(head) ? NULL : list_first_entry(head, type, link))
#define list_for_each_entry(at, head, link) \
	for (at = list_first_entry(head, typeof(*(at)), link); list_link(at, link) != (head); \
	     at = list_next_entry(at, link))
#define list_for_each_entry_reverse(at, head, link) \
	for (at = list_last_entry(head, typeof(*(at)), link); list_link(at, link) != (head); \
	     at = list_prev_entry(at, link))
#define list_for_each_entry_safe(at, ahead, head, link) \
	for (at = list_first_entry(head, typeof(*(at)), link); \
	     list_link(at, link) != (head) && (ahead = list_next_entry(at, link)); at = ahead)

/* A bucket is a node that is in no entry. Zeroed, it is empty. */
struct hlist_node {
	struct hlist_node *next, *prev;
};

void hlist_add_head(struct hlist_node *node, struct hlist_node *bucket);
void hash_del(struct hlist_node *node);

#define INIT_HLIST_NODE(node)		(*(node) = (struct hlist_node) {})

#define DECLARE_HASHTABLE(name, bits)	struct hlist_node name[1 << (bits)]
#define DEFINE_HASHTABLE		DECLARE_HASHTABLE
#define hash_init(table)		memset(table, 0, sizeof(table))
#define hash_bucket(table, key)		(&(table)[(key) % ARRAY_SIZE(table)])
#define hash_add(table, node, key)	hlist_add_head(node, hash_bucket(table, key))
#define hash_for_each_possible_safe(table, at, ahead, link, key) \
	for (ahead = hash_bucket(table, key)->next; \
	     (at = ahead ? container_of(ahead, typeof(*(at)), link) : NULL) && \
	     (ahead = (ahead)->next, 1);)
#define hash_for_each_possible(table, at, link, key) \
	for (struct hlist_node *node_ = hash_bucket(table, key)->next; \
	     (at = node_ ? container_of(node_, typeof(*(at)), link) : NULL); node_ = node_->next)

#define __test_and_set_bit(n, map)	(test_bit(n, map) || (__set_bit(n, map), false))
#define find_first_zero_bit(map, bits)	find_bit(map, bits, 0, ~0UL)
#define bitmap_empty(map, bits)		(find_bit(map, bits, 0, 0) == (bits))
#define bitmap_zero(map, bits)		memset(map, 0, DIV_ROUND_UP(bits, 64) * sizeof(long))
#define for_each_set_bit(n, map, bits) \
	for (n = 0; (n = find_bit(map, bits, n, 0)) < (bits); (n)++)
u32 find_bit(const unsigned long *map, u32 bits, u32 from, unsigned long invert);

struct spinlock {
	bool held;
};

#define spinlock_t		struct spinlock

/* Its slots are sorted by index. */
struct xarray {
	spinlock_t lock;	/* for its users alone */
	u32 count;
	struct xa_slot *slots;
};

struct xa_limit {
	u32 min, max;
};

void *xa_load(const struct xarray *xa, unsigned long index);
void *xa_store(struct xarray *xa, unsigned long index, void *entry, int gfp);
void *xa_erase(struct xarray *xa, unsigned long index);
int xa_alloc_cyclic(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next,
		    int gfp);
void xa_set_mark(struct xarray *xa, unsigned long index, int mark);
void *xa_next(struct xarray *xa, unsigned long *index, int mark);
void xa_destroy(struct xarray *xa);

#define XA_MARK_1			2
#define XA_LIMIT(low, high)		((struct xa_limit) { low, high })
#define xa_limit_16b			XA_LIMIT(0, U16_MAX)
/* Its one user has an array that starts at 1. */
#define xa_limit_31b			XA_LIMIT(1, S32_MAX)
#define DEFINE_XARRAY_ALLOC1(name)	struct xarray name
#define DEFINE_XARRAY			DEFINE_XARRAY_ALLOC1
#define xa_insert(...)			(assert(!xa_store(__VA_ARGS__)), 0)
#define xa_init_flags(xa, ...)		(*(xa) = (struct xarray) {})
#define xa_empty(xa)			(!(xa)->count)
#define xa_lock(xa)			spin_lock(&(xa)->lock)
#define xa_unlock(xa)			spin_unlock(&(xa)->lock)
#define xa_mk_value(n)			((void *)((uintptr_t)(n) << 1 | 1))
#define xa_to_value(entry)		((uintptr_t)(entry) >> 1)
#define xa_is_value(entry)		((uintptr_t)(entry) & 1)
#define xa_for_each(xa, index, entry)	xa_for_each_marked(xa, index, entry, 0)
#define xa_for_each_marked(xa, index, entry, mark) \
	for (index = 0; (entry = xa_next(xa, &(index), mark)); (index)++)
