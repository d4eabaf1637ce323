// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

unsigned long jiffies;

void shim_discard(int first, ...)
{
}

void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head) { head, head };
}

void list_add(struct list_head *node, struct list_head *after)
{
	assert(node != after && node != after->next && after->next->prev == after);
	*node = (struct list_head) { .next = after->next, .prev = after };
	node->next->prev = node;
	node->prev->next = node;
}

void list_del(struct list_head *node)
{
	assert(node->next->prev == node && node->prev->next == node);
	node->next->prev = node->prev;
	node->prev->next = node->next;
	*node = (struct list_head) {};
}

void list_splice_tail_init(struct list_head *from, struct list_head *to)
{
	while (!list_empty(from)) {
		struct list_head *first = from->next;

		list_move_tail(first, to);
	}
}

void list_cut_before(struct list_head *to, struct list_head *head, struct list_head *end)
{
	INIT_LIST_HEAD(to);
	while (head->next != end) {
		struct list_head *first = head->next;

		list_move_tail(first, to);
	}
}

struct llist_node *llist_del_first(struct llist_head *head)
{
	struct llist_node *top = head->next;

	if (top)
		head->next = top->next;
	return top;
}

void hash_add(struct hlist_node *table, struct hlist_node *node, u32 key)
{
	assert(!node->prev);
	*node = (struct hlist_node) { .next = table->next, .prev = table };
	if (node->next)
		node->next->prev = node;
	table->next = node;
}

void hash_del(struct hlist_node *node)
{
	if (node->prev)
		node->prev->next = node->next;
	if (node->next)
		node->next->prev = node->prev;
	INIT_HLIST_NODE(node);
}

u32 shim_find_bit(const unsigned long *map, u32 bits, u32 from, bool value)
{
	while (from < bits && test_bit(from, map) != value)
		from++;
	return from;
}

static u32 xa_place(const struct xarray *xa, unsigned long index)
{
	u32 place = 0;

	while (place < xa->count && xa->indices[place] != index)
		place++;
	return place;
}

void *xa_load(const struct xarray *xa, unsigned long index)
{
	u32 place = xa_place(xa, index);

	return place < xa->count ? xa->entries[place] : NULL;
}

int xa_insert(struct xarray *xa, u32 index, void *entry, int gfp)
{
	if (xa_load(xa, index))
		return -EBUSY;

	xa->indices[xa->count] = index;
	xa->entries[xa->count++] = entry;
	return 0;
}

int xa_alloc_cyclic(struct xarray *xa, u32 *index, void *entry, u32 limit, u32 *last, int gfp)
{
	*last = *last % limit + 1;
	*index = *last;
	return xa_insert(xa, *index, entry, gfp);
}

void xa_erase(struct xarray *xa, u32 index)
{
	u32 place = xa_place(xa, index);

	assert(place < xa->count);
	xa->count--;
	xa->indices[place] = xa->indices[xa->count];
	xa->entries[place] = xa->entries[xa->count];
	xa->entries[xa->count] = NULL;
}

void *kvmalloc(size_t size, int gfp)
{
	return size <= SZ_1M ? malloc(size) : NULL;
}

void *kzalloc(size_t size, int gfp)
{
	return size <= SZ_1M ? calloc(1, size) : NULL;
}

struct mutex *mutex_lock(struct mutex *lock)
{
	assert(!lock->held);
	lock->held = true;
	return lock;
}

void mutex_unlock(struct mutex *lock)
{
	assert(lock->held);
	lock->held = false;
}

void shim_end_guard(struct mutex **lock)
{
	mutex_unlock(*lock);
}

/* It oversleeps, so that a time limit of a minute takes few rounds. */
void msleep(unsigned int ms)
{
	jiffies += ms + HZ;
}

void mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work, unsigned long delay)
{
	wq->latest = work;
	work->pending = true;
	work->due = jiffies + delay;
}

void irq_work_sync(struct irq_work *work)
{
	if (work->pending) {
		work->pending = false;
		work->func(work);
	}
}

int ib_sg_to_pages(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		   int (*add_page)(struct ib_mr *mr, u64 addr))
{
	int taken = 0;

	mr->iova = sg->address;
	mr->length = 0;
	while (taken < nents && !add_page(mr, ALIGN_DOWN(sg[taken].address, mr->page_size)))
		mr->length += sg[taken++].length;
	return taken;
}

u32 csum_partial(const void *mem, int len, u32 sum)
{
	for (const u8 *byte = mem; len--; byte++)
		sum += *byte;
	return sum;
}
