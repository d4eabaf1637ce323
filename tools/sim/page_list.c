// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The inline, direct and indirect forms in which a driver lists pages. */
#include "objects.h"

#define LEAF_PAGES	512
#define CHUNK_LEAVES	510

u64 page_count(const struct adapter *adapter, u64 start, u64 length, u32 page_shift)
{
	if (!(page_sizes(adapter) & BIT(page_shift)) || !length || length - 1 > ~start)
		return 0;
	return ((start + length - 1) >> page_shift) - (start >> page_shift) + 1;
}

bool pages_aligned(const u64 *pages, u64 total, u32 page_shift)
{
	for (u64 i = 0; i < total; i++)
		if (pages[i] % BIT(page_shift) || pages[i] >> DMA_WIDTH)
			return false;
	return true;
}

static bool all_zero(const u8 *bytes, size_t size)
{
	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

static int read_indirect(struct admin_call *call, u64 *pages, u32 total)
{
	struct buffer_descriptor next = call->in.reg_mr.list;
	u64 chunk[CHUNK_LEAVES + 2];

	while (total) {
		u32 leaves = MIN(DIV_ROUND_UP(total, LEAF_PAGES), CHUNK_LEAVES);
		u32 length = leaves * sizeof(u64) + sizeof(next);

		if (next.length != length)
			return admin_reject(call, V_PAGE_LIST, "chunk of %u leaves has length %u",
					    leaves, next.length);
		if (!dma_read(call->adapter, next.address, chunk, length))
			return ADMIN_UNKNOWN_ERROR;
		for (u32 i = 0; i < leaves; i++) {
			u32 step = MIN(total, LEAF_PAGES);

			if (!dma_read(call->adapter, chunk[i], pages, step * sizeof(u64)))
				return ADMIN_UNKNOWN_ERROR;
			pages += step;
			total -= step;
		}
		memcpy(&next, &chunk[leaves], sizeof(next));
	}
	if (next.length || next.address)
		return admin_reject(call, V_PAGE_LIST, "the last chunk names another");
	return ADMIN_OK;
}

static int read_form(struct admin_call *call, u64 *pages, u32 total)
{
	const struct reg_mr_command *in = &call->in.reg_mr;
	u8 form = call->in.flags & ~PHASE;
	u64 used = form ? sizeof(in->list) : total * sizeof(u64);

	if (used > sizeof(in->pages) || !all_zero((u8 *)&in->list + used, sizeof(in->pages) - used))
		return admin_reject(call, V_PAGE_LIST, "flags %#x and %u pages misfit the command",
				    form, total);

	switch (form) {
	case 0:
		memcpy(pages, &in->list, used);
		return ADMIN_OK;
	case ADMIN_HAS_BUFFER:
		if (in->list.length != total * sizeof(u64))
			return admin_reject(call, V_PAGE_LIST, "%u bytes for %u pages",
					    in->list.length, total);
		if (!dma_read(call->adapter, in->list.address, pages, in->list.length))
			return ADMIN_UNKNOWN_ERROR;
		return ADMIN_OK;
	case ADMIN_HAS_BUFFER | ADMIN_INDIRECT:
		return read_indirect(call, pages, total);
	default:
		return admin_reject(call, V_PAGE_LIST, "indirect with no control buffer");
	}
}

static void record_list(struct admin_call *call, const u64 *pages, u32 total, u32 page_shift)
{
	struct adapter *adapter = call->adapter;
	struct registration record = {
		.form = call->in.flags & ADMIN_HAS_BUFFER ? "direct" : "inline",
		.start = call->in.reg_mr.start,
		.length = call->in.reg_mr.length,
		.page_bytes = BIT(page_shift),
		.pages = total,
		.relaxed_ordering = call->in.reg_mr.mode & MR_RELAXED_ORDERING,
	};

	for (u32 i = 0; i < total; i++)
		record.runs += !i || pages[i] != pages[i - 1] + record.page_bytes;
	if (call->in.flags & ADMIN_INDIRECT) {
		record.form = "indirect";
		record.leaves = DIV_ROUND_UP(total, LEAF_PAGES);
		record.chunks = DIV_ROUND_UP(record.leaves, CHUNK_LEAVES);
	}
	adapter->latest_registrations[adapter->registrations++ % KEPT_REGISTRATIONS] = record;
}

int page_list_read(struct admin_call *call, u64 *pages, u32 total)
{
	u32 page_shift = field_get(MR_PAGE_SHIFT, call->in.reg_mr.mode);
	int status = read_form(call, pages, total);

	if (status)
		return status;
	if (!pages_aligned(pages, total, page_shift))
		return admin_reject(call, V_PAGE_LIST, "a page is misaligned or out of reach");
	record_list(call, pages, total, page_shift);
	return ADMIN_OK;
}

/* The device may read a fast registration's list at any time while it is valid. */
void page_list_recheck(struct adapter *adapter, struct mr *mr)
{
	g_autofree u64 *current = NULL;
	u64 size;

	if (!mr->list_address)
		return;
	size = page_count(adapter, mr->start, mr->length, mr->page_shift) * sizeof(u64);
	current = g_malloc(size);
	if (dma_read(adapter, mr->list_address, current, size) && memcmp(current, mr->pages, size))
		violation(adapter, V_PAGE_LIST_CHANGED, "key %#x, list at %#llx", mr->lkey,
			  mr->list_address);
}
