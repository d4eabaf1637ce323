/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Lists, hash tables, bitmaps, FIFOs and xarrays. The last three favour brevity over speed. */

#include "bits.h"

struct list_head {
	struct list_head *next, *prev;
};

void INIT_LIST_HEAD(struct list_head *head);
void list_add(struct list_head *node, struct list_head *after);
void list_del(struct list_head *node);
void list_splice_tail_init(struct list_head *from, struct list_head *to);
void list_cut_before(struct list_head *to, struct list_head *head, struct list_head *end);

#define LIST_HEAD(name)			struct list_head name = { &(name), &(name) }
#define list_splice_init(from, to)	list_splice_tail_init(from, (to)->next)
#define list_splice_tail		list_splice_tail_init
#define list_add_tail(node, head)	list_add(node, (head)->prev)
#define list_del_init(node)		(list_del(node), INIT_LIST_HEAD(node))
#define list_move(node, head)		(list_del(node), list_add(node, head))
#define list_move_tail(node, head)	(list_del(node), list_add_tail(node, head))
#define list_is_first(node, head)	((head)->next == (node))
#define list_is_last(node, head)	((head)->prev == (node))
#define list_empty(head)		list_is_first(head, head)
#define list_empty_careful		list_empty
#define list_first_entry(head, type, link)	container_of((head)->next, type, link)
#define list_last_entry(head, type, link)	container_of((head)->prev, type, link)
#define list_next_entry(at, link) \
	list_first_entry((struct list_head *)((char *)(at) + offsetof(typeof(*(at)), link)), \
			 typeof(*(at)), link)
#define list_first_entry_or_null(head, type, link) \
	(list_empty(head) ? NULL : list_first_entry(head, type, link))
#define list_for_each_entry(at, head, link) \
	for (at = list_first_entry(head, typeof(*(at)), link); &(at)->link != (head); \
	     at = list_next_entry(at, link))
#define list_for_each_entry_reverse(at, head, link) \
	for (at = list_last_entry(head, typeof(*(at)), link); &(at)->link != (head); \
	     at = list_last_entry(&(at)->link, typeof(*(at)), link))
#define list_for_each_entry_safe(at, ahead, head, link) \
	for (at = list_first_entry(head, typeof(*(at)), link); \
	     &(at)->link != (head) && (ahead = list_next_entry(at, link)); at = ahead)

/* A table has one bucket, so that every key collides. Zeroed, it is empty. */
struct hlist_node {
	struct hlist_node *next, *prev;
};

void hash_add(struct hlist_node *table, struct hlist_node *node, u32 key);
void hash_del(struct hlist_node *node);

#define DECLARE_HASHTABLE(name, ...)	struct hlist_node name[1]
#define DEFINE_HASHTABLE		DECLARE_HASHTABLE
#define INIT_HLIST_NODE(node)		(*(node) = (struct hlist_node) {})
#define hash_init			INIT_HLIST_NODE
#define hash_for_each_possible_safe(table, at, ahead, link, ...) \
	for (ahead = (table)->next; \
	     ahead && (at = container_of(ahead, typeof(*(at)), link), ahead = (ahead)->next, 1);)
#define hash_for_each_possible(table, at, link, ...) \
	for (struct hlist_node *node_ = (table)->next; \
	     node_ && (at = container_of(node_, typeof(*(at)), link)); node_ = node_->next)

#define find_first_zero_bit(map, bits)	shim_find_bit(map, bits, 0, false)
#define bitmap_empty(map, bits)		(shim_find_bit(map, bits, 0, true) == (bits))
#define for_each_set_bit(n, map, bits) \
	for (n = 0; (n = shim_find_bit(map, bits, n, true)) < (bits); (n)++)
u32 shim_find_bit(const unsigned long *map, u32 bits, u32 from, bool value);

/* The driver counts on room, so a full FIFO is a failure. */
#define DECLARE_KFIFO_PTR(name, type)	struct { typeof(type) *slots; u32 size, puts, gets; } name
#define kfifo_init(fifo, memory, bytes) \
	(*(fifo) = (typeof(*(fifo))) { memory, (bytes) / sizeof(*(fifo)->slots) }, 0)
#define kfifo_is_empty(fifo)		((fifo)->puts == (fifo)->gets)
#define kfifo_put(fifo, value) ({ \
	assert((fifo)->puts - (fifo)->gets < (fifo)->size); \
	(fifo)->slots[(fifo)->puts++ % (fifo)->size] = (value); \
})
#define kfifo_get(fifo, to) \
	(!kfifo_is_empty(fifo) && (*(to) = (fifo)->slots[(fifo)->gets++ % (fifo)->size], true))

struct xarray {
	u32 count;
	u32 indices[8];
	void *entries[8];
};

void *xa_load(const struct xarray *xa, unsigned long index);
int xa_insert(struct xarray *xa, u32 index, void *entry, int gfp);
int xa_alloc_cyclic(struct xarray *xa, u32 *index, void *entry, u32 limit, u32 *last, int gfp);
void xa_erase(struct xarray *xa, u32 index);

#define DEFINE_XARRAY_ALLOC1(name)	struct xarray name
#define XA_LIMIT(low, high)		((low) - 1 + (high))
#define xa_limit_31b			S32_MAX
#define xa_init(xa)			((xa)->count = 0)
#define xa_init_flags(xa, ...)		xa_init(xa)
#define xa_destroy			xa_init
#define xa_empty(xa)			(!(xa)->count)
#define xa_lock				discard
#define xa_unlock			discard
#define xa_mk_value(n)			((void *)(uintptr_t)(n))
#define xa_to_value(entry)		((uintptr_t)(entry))
#define xa_for_each(xa, index, entry) \
	for (index = 0; (index) < (xa)->count && (entry = (xa)->entries[index]); (index)++)
