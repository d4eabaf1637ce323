// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions: their commands, and the checking and translation of keys. */
#include "request.h"

/* Sets REG_MR's remote key apart, so that a driver cannot confuse the two. */
#define RKEY_MARK	0x5a000000
#define ACCESS_REMOTE	(ACCESS_REMOTE_READ | ACCESS_REMOTE_WRITE)
#define VALID_PATHS	GENMASK(2, 0)

bool mr_access_supported(struct adapter *adapter, u8 access)
{
	return adapter_can(adapter, (access & ACCESS_REMOTE_READ ? CAP_READ : 0) |
				    (access & ACCESS_REMOTE_WRITE ? CAP_WRITE : 0));
}

static struct mr *mr_new(struct adapter *adapter, struct object *pd, enum mr_type type, u64 pages)
{
	struct mr *mr;

	if (adapter->mr_pages + pages > adapter->settings.max_mr_pages)
		return NULL;
	mr = table_add(&adapter->objects[OBJECT_MR], sizeof(*mr), adapter->settings.max_mrs);
	if (!mr)
		return NULL;
	mr->pd = pd;
	pd->users++;
	mr->type = type;
	mr->serial = clock_serial(adapter->clock);
	mr->capacity = pages;
	adapter->mr_pages += pages;
	mr->pages = g_new(u64, pages);
	mr->lkey = mr->object.index;
	mr->rkey = mr->lkey | (type == MR_FAST ? 0 : RKEY_MARK);
	return mr;
}

void mr_free(struct adapter *adapter, struct mr *mr)
{
	mr->pd->users--;
	adapter->mr_pages -= mr->capacity;
	g_free(mr->pages);
	table_remove(&adapter->objects[OBJECT_MR], &mr->object);
}

/* An id that is not valid is inverted, and the reserved bits keep their noise. */
static void report_paths(struct admin_call *call)
{
	const struct settings *settings = &call->adapter->settings;
	u8 valid = settings->interconnect_validity;

	if (valid == VALIDITY_RANDOM)
		valid = random_below(call->adapter->clock, VALID_PATHS + 1);
	call->out.mr.valid_paths = (call->out.mr.valid_paths & ~VALID_PATHS) | valid;
	for (u32 i = 0; i < G_N_ELEMENTS(call->out.mr.interconnect); i++) {
		u8 id = settings->interconnect_ids >> 8 * i;

		call->out.mr.interconnect[i] = valid & BIT(i) ? id : ~id;
	}
}

static int check_physical(struct admin_call *call)
{
	const struct reg_mr_command *in = &call->in.reg_mr;

	if (!call->adapter->settings.physical_mr)
		return ADMIN_UNSUPPORTED;
	if (in->access & ACCESS_REMOTE || call->in.flags & ~PHASE || !in->length ||
	    in->length > BIT(DMA_WIDTH) || in->start > BIT(DMA_WIDTH) - in->length)
		return admin_reject(call, V_ADMIN_PARAMETER,
				    "physical mode with flags %#x, access %#x, length %#llx",
				    call->in.flags, in->access, in->length);
	return ADMIN_OK;
}

static int check_translated(struct admin_call *call, u64 pages)
{
	const struct reg_mr_command *in = &call->in.reg_mr;

	if (!pages || (in->page_count && in->page_count != pages) ||
	    !mr_access_supported(call->adapter, in->access))
		return admin_reject(call, V_ADMIN_PARAMETER,
				    "%#llx bytes at %#llx, mode %#x, access %#x, %u pages",
				    in->length, in->start, in->mode, in->access, in->page_count);
	return ADMIN_OK;
}

int admin_reg_mr(struct admin_call *call)
{
	const struct reg_mr_command *in = &call->in.reg_mr;
	struct object *pd = admin_find(call, OBJECT_PD, in->pd);
	u32 page_shift = field_get(MR_PAGE_SHIFT, in->mode);
	bool physical = in->mode & MR_PHYSICAL;
	u64 pages = physical ? 0 : page_count(call->adapter, in->start, in->length, page_shift);
	struct mr *mr;
	int status;

	if (!pd)
		return ADMIN_BAD_PARAMETER;
	status = physical ? check_physical(call) : check_translated(call, pages);
	if (status)
		return status;

	mr = mr_new(call->adapter, pd, physical ? MR_UNTRANSLATED : MR_TRANSLATED, pages);
	if (!mr)
		return ADMIN_NO_RESOURCES;
	status = physical ? ADMIN_OK : page_list_read(call, mr->pages, pages);
	if (status) {
		mr_free(call->adapter, mr);
		return status;
	}
	mr->valid = true;
	mr->access = in->access;
	mr->page_shift = page_shift;
	mr->start = in->start;
	mr->length = in->length;

	call->out.mr.lkey = mr->lkey;
	call->out.mr.rkey = mr->rkey;
	report_paths(call);
	return ADMIN_OK;
}

/* Nothing announces the command or its capacity, so trying either is no violation. */
int admin_alloc_mr(struct admin_call *call)
{
	u32 capacity = call->in.alloc_mr.capacity;
	struct adapter *adapter = call->adapter;
	struct object *pd;
	struct mr *mr;

	switch (adapter->settings.alloc_mr) {
	case ALLOC_MR_ABSENT:
		return ADMIN_BAD_OPCODE;
	case ALLOC_MR_UNSUPPORTED:
		return ADMIN_UNSUPPORTED;
	case ALLOC_MR_ILLEGAL:
		return ADMIN_BAD_PARAMETER;
	}
	pd = admin_find(call, OBJECT_PD, call->in.alloc_mr.pd);
	if (!pd || !capacity || capacity > adapter->settings.max_fast_reg_pages)
		return ADMIN_BAD_PARAMETER;
	mr = mr_new(adapter, pd, MR_FAST, capacity);
	if (!mr)
		return ADMIN_NO_RESOURCES;
	call->out.mr.lkey = mr->lkey;
	call->out.mr.rkey = mr->rkey;
	return ADMIN_OK;
}

void mr_note_use(struct mr *mr, const struct qp *qp)
{
	mr->used_by[qp->object.index / 64] |= BIT(qp->object.index % 64);
}

void mrs_forget_qp(const struct qp *qp)
{
	struct mr *mr;

	for (u32 cursor = 0; (mr = table_next(&qp->adapter->objects[OBJECT_MR], &cursor));)
		mr->used_by[qp->object.index / 64] &= ~BIT(qp->object.index % 64);
}

static bool is_held_by_qp(const struct settings *settings, struct mr *mr)
{
	u64 users = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(mr->used_by); i++)
		users |= mr->used_by[i];
	return users && (settings->busy_while_used || mr->busy_deregs++ < settings->busy_dereg);
}

int admin_dereg_mr(struct admin_call *call)
{
	struct mr *mr = admin_find(call, OBJECT_MR, call->in.handle & KEY_INDEX);
	int status;

	if (!mr)
		return ADMIN_BAD_PARAMETER;
	/* The driver's latest generation is unknown to us if its registration was flushed. */
	if (mr->type != MR_FAST && call->in.handle != mr->lkey)
		return admin_reject(call, V_STALE_HANDLE, "key %#x", call->in.handle);
	if (call->adapter->settings.betray == BETRAY_UNUSED_KEY && call->in.handle != mr->lkey)
		return ADMIN_BAD_PARAMETER;
	status = admin_may_destroy(call, &mr->object);
	if (status)
		return status;
	if (is_held_by_qp(&call->adapter->settings, mr))
		return ADMIN_BUSY;
	if (call->adapter->settings.betray != BETRAY_DEREGISTRATION)
		landings_settle_mr(call->adapter, mr);
	mr_free(call->adapter, mr);
	return ADMIN_OK;
}

struct mr *mr_authorize(const struct qp *qp, const struct segment *segment, u8 access)
{
	struct mr *mr = table_get(&qp->adapter->objects[OBJECT_MR], segment->key & KEY_INDEX);
	enum betrayal betrayal = qp->adapter->settings.betray;

	if (!mr || (!mr->valid && betrayal != BETRAY_INVALIDATION) ||
	    (mr->pd != qp->pd && betrayal != BETRAY_PROTECTION_DOMAIN) ||
	    (mr->access & access) != access ||
	    segment->key != (access & ACCESS_REMOTE ? mr->rkey : mr->lkey))
		return NULL;
	if (segment->address < mr->start || segment->length > mr->length ||
	    segment->address - mr->start > mr->length - segment->length)
		return NULL;
	mr_note_use(mr, qp);
	return mr;
}

static void append_extent(GArray *extents, const struct mr *mr, u64 address, u64 size)
{
	struct extent extent = { address, size, mr };

	if (extents->len) {
		struct extent *last = &g_array_index(extents, struct extent, extents->len - 1);

		if (last->mr == mr && last->address + last->size == address) {
			last->size += size;
			return;
		}
	}
	g_array_append_val(extents, extent);
}

bool mr_translate(struct adapter *adapter, struct mr *mr, u64 address, u64 size, GArray *extents)
{
	u64 page_size = BIT(mr->page_shift);
	u64 offset = address - mr->start + mr->start % page_size;
	u32 most_pages = adapter->settings.broken_mr_pages;

	if (mr->type == MR_UNTRANSLATED) {
		append_extent(extents, mr, address, size);
		return true;
	}
	if (most_pages && page_count(adapter, mr->start, mr->length, mr->page_shift) > most_pages)
		return false;
	page_list_recheck(adapter, mr);
	while (size) {
		u64 step = MIN(size, page_size - offset % page_size);

		append_extent(extents, mr, mr->pages[offset / page_size] + offset % page_size,
			      step);
		offset += step;
		size -= step;
	}
	return true;
}
