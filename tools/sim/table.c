// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "table.h"

void table_init(struct table *table)
{
	*table = (struct table){ .slots = g_ptr_array_new() };
}

void table_destroy(struct table *table)
{
	g_assert(!table->count);
	g_ptr_array_unref(table->slots);
	g_queue_clear(&table->free_indexes);
}

void *table_add(struct table *table, size_t size, u32 limit)
{
	struct object *object;

	if (table->count >= limit)
		return NULL;
	object = g_malloc0(size);
	if (g_queue_is_empty(&table->free_indexes)) {
		object->index = table->slots->len;
		g_ptr_array_add(table->slots, object);
	} else {
		object->index = GPOINTER_TO_UINT(g_queue_pop_head(&table->free_indexes));
		table->slots->pdata[object->index] = object;
	}
	table->count++;
	return object;
}

void table_remove(struct table *table, struct object *object)
{
	table->slots->pdata[object->index] = NULL;
	g_queue_push_head(&table->free_indexes, GUINT_TO_POINTER(object->index));
	table->count--;
	g_free(object);
}

void *table_next(const struct table *table, u32 *cursor)
{
	void *object = NULL;

	while (!object && *cursor < table->slots->len)
		object = table->slots->pdata[(*cursor)++];
	return object;
}
