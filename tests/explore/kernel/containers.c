// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

struct xa_slot {
	unsigned long index;
	void *entry;
	int marks;
};

void list_add(struct list_head *node, struct list_head *after)
{
	assert(node != after && node != after->next && after->next->prev == after);
	*node = (struct list_head) { .next = after->next, .prev = after };
	node->next->prev = node;
	after->next = node;
}

void list_add_tail(struct list_head *node, struct list_head *head)
{
	list_add(node, head->prev);
}

void list_del(struct list_head *node)
{
	assert(node->next->prev == node && node->prev->next == node);
	node->next->prev = node->prev;
	node->prev->next = node->next;
	*node = (struct list_head) {};
}

void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

void list_move(struct list_head *node, struct list_head *after)
{
	list_del(node);
	list_add(node, after);
}

void list_move_tail(struct list_head *node, struct list_head *head)
{
	list_del(node);
	list_add_tail(node, head);
}

void list_splice(const struct list_head *from, struct list_head *after)
{
	if (list_empty(from))
		return;

	from->prev->next = after->next;
	after->next->prev = from->prev;
	from->next->prev = after;
	after->next = from->next;
}

void list_splice_init(struct list_head *from, struct list_head *after)
{
	list_splice(from, after);
	INIT_LIST_HEAD(from);
}

void list_cut_before(struct list_head *to, struct list_head *head, struct list_head *end)
{
	INIT_LIST_HEAD(to);
	while (head->next != end) {
		struct list_head *first = head->next;

		list_move_tail(first, to);
	}
}

size_t list_count_nodes(const struct list_head *head)
{
	size_t count = 0;

	for (const struct list_head *node = head->next; node != head; node = node->next)
		count++;
	return count;
}

struct llist_node *llist_del_all(struct llist_head *head)
{
	struct llist_node *top = head->next;

	head->next = NULL;
	return top;
}

struct llist_node *llist_reverse_order(struct llist_node *first)
{
	struct llist_head from = { first }, to = {};

	for (struct llist_node *node; (node = llist_del_first(&from));)
		llist_add(node, &to);
	return to.next;
}

struct llist_node *llist_del_first(struct llist_head *head)
{
	struct llist_node *top = head->next;

	if (top)
		head->next = top->next;
	return top;
}

void hlist_add_head(struct hlist_node *node, struct hlist_node *bucket)
{
	*node = (struct hlist_node) { .next = bucket->next, .prev = bucket };
	if (node->next)
		node->next->prev = node;
	bucket->next = node;
}

void hash_del(struct hlist_node *node)
{
	if (node->prev)
		node->prev->next = node->next;
	if (node->next)
		node->next->prev = node->prev;
	*node = (struct hlist_node) {};
}

u32 find_bit(const unsigned long *map, u32 bits, u32 from, unsigned long invert)
{
	for (; from < bits; from = ALIGN_DOWN(from, 64) + 64) {
		unsigned long rest = (map[from / 64] ^ invert) >> from % 64;

		if (rest)
			return min_t(u32, from + __ffs(rest), bits);
	}
	return bits;
}

/* Return: the place of the first slot at or after @index. */
static u32 xa_place(const struct xarray *xa, unsigned long index)
{
	u32 low = 0, high = xa->count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (xa->slots[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct xa_slot *xa_slot(const struct xarray *xa, unsigned long index)
{
	u32 place = xa_place(xa, index);

	return place < xa->count && xa->slots[place].index == index ? &xa->slots[place] : NULL;
}

void *xa_load(const struct xarray *xa, unsigned long index)
{
	struct xa_slot *slot = xa_slot(xa, index);

	return slot ? slot->entry : NULL;
}

void *xa_store(struct xarray *xa, unsigned long index, void *entry, int gfp)
{
	struct xa_slot *slot = xa_slot(xa, index);
	u32 place = xa_place(xa, index);

	assert(!xa->lock.held);
	if (slot) {
		swap(slot->entry, entry);
		return entry;
	}

	if (!xa->count || is_power_of_2(xa->count))
		xa->slots = reallocarray(xa->slots, 2 * xa->count + 1, sizeof(*slot));
	slot = &xa->slots[place];
	memmove(slot + 1, slot, (xa->count++ - place) * sizeof(*slot));
	*slot = (struct xa_slot) { index, entry };
	return NULL;
}

void *xa_erase(struct xarray *xa, unsigned long index)
{
	struct xa_slot *slot = xa_slot(xa, index);
	void *entry = slot ? slot->entry : NULL;

	assert(!xa->lock.held);
	if (slot)
		memmove(slot, slot + 1, (xa->slots + --xa->count - slot) * sizeof(*slot));
	return entry;
}

int xa_alloc_cyclic(struct xarray *xa, u32 *index, void *entry, struct xa_limit limit, u32 *next,
		    int gfp)
{
	if (allocation_fails(gfp))
		return -ENOMEM;
	if (xa->count > limit.max - limit.min)
		return -EBUSY;

	do {
		*index = *next < limit.min || *next > limit.max ? limit.min : *next;
		*next = *index + 1;
	} while (xa_slot(xa, *index));
	xa_store(xa, *index, entry, gfp);
	return 0;
}

void xa_set_mark(struct xarray *xa, unsigned long index, int mark)
{
	xa_slot(xa, index)->marks |= mark;
}

void *xa_next(struct xarray *xa, unsigned long *index, int mark)
{
	for (u32 place = xa_place(xa, *index); place < xa->count; place++) {
		if ((xa->slots[place].marks & mark) == mark) {
			*index = xa->slots[place].index;
			return xa->slots[place].entry;
		}
	}
	return NULL;
}

void xa_destroy(struct xarray *xa)
{
	free(xa->slots);
	xa_init_flags(xa);
}
