/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Numbered objects of one kind. The number freed last is the next one issued. */
#ifndef SIM_TABLE_H
#define SIM_TABLE_H

#include "base.h"

/* The first member of every object. */
struct object {
	u32 index;
	u32 users;		/* objects that depend on this one */
	u32 busy_replies;	/* times that its destruction was put off */
};

struct table {
	GPtrArray *slots;
	GQueue free_indexes;
	u32 count;
};

void table_init(struct table *table);
void table_destroy(struct table *table);

/* Returns a zeroed object of @size bytes, or NULL if @limit objects exist. */
void *table_add(struct table *table, size_t size, u32 limit);
void table_remove(struct table *table, struct object *object);

static inline void *table_get(const struct table *table, u32 index)
{
	return index < table->slots->len ? table->slots->pdata[index] : NULL;
}

/* The first object at or after *@cursor, which moves past it. */
void *table_next(const struct table *table, u32 *cursor);

#endif
