// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and user access regions: numbers that other objects name. */
#include "objects.h"

static int allocate(struct admin_call *call, enum object_kind kind, u32 limit)
{
	struct object *object = table_add(&call->adapter->objects[kind], sizeof(*object), limit);

	if (!object)
		return ADMIN_NO_RESOURCES;
	call->out.number = object->index;
	return ADMIN_OK;
}

static int release(struct admin_call *call, enum object_kind kind)
{
	struct object *object = admin_find(call, kind, call->in.number);
	int status = admin_may_destroy(call, object);

	if (!status)
		table_remove(&call->adapter->objects[kind], object);
	return status;
}

int admin_alloc_pd(struct admin_call *call)
{
	return allocate(call, OBJECT_PD, call->adapter->settings.max_pds);
}

int admin_free_pd(struct admin_call *call)
{
	return release(call, OBJECT_PD);
}

int admin_alloc_uar(struct admin_call *call)
{
	return allocate(call, OBJECT_UAR, call->adapter->settings.max_uars);
}

int admin_free_uar(struct admin_call *call)
{
	return release(call, OBJECT_UAR);
}
