// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fast registration and invalidation. Each takes effect at its completion. */
#include "request.h"

static enum status bind_pages(struct request *request, struct mr *mr)
{
	const struct fast_reg_body *in = &request->wqe.reg;
	bool direct = field_get(WQE_LIST_MODE, in->mode) == LIST_DIRECT;
	u32 page_shift = field_get(WQE_PAGE_SHIFT, in->mode);
	struct adapter *adapter = request->adapter;
	u64 total = page_count(adapter, in->start, in->length, page_shift);
	u32 address_bits = adapter->settings.fast_reg_address_bits;

	if (mr->valid || in->key == mr->lkey) {
		violation(adapter, V_FAST_REG_STATE, "register %#x: the MR is %s as %#x", in->key,
			  mr->valid ? "valid" : "last known", mr->lkey);
		return STATUS_BAD_LKEY;
	}
	if (!mr_access_supported(adapter, in->access) ||
	    (in->access & ACCESS_REMOTE_WRITE && !adapter->settings.fast_reg_remote_write))
		return STATUS_UNSUPPORTED;
	if (!total || total > (direct ? mr->capacity : 1)) {
		violation(adapter, V_FAST_REG_PARAMETER,
			  "register %#x: %#llx bytes at %#llx, mode %#x, capacity %u", in->key,
			  in->length, in->start, in->mode, mr->capacity);
		return STATUS_BAD_LENGTH;
	}
	if (address_bits < 64 && (in->start + in->length - 1) >> address_bits)
		return STATUS_UNSUPPORTED;

	if (!direct)
		mr->pages[0] = in->pages;
	else if (!dma_read(adapter, in->pages, mr->pages, total * sizeof(u64)))
		return STATUS_QP_FAULT;
	if (!pages_aligned(mr->pages, total, page_shift)) {
		violation(adapter, V_PAGE_LIST,
			  "register %#x: a page is misaligned or out of reach", in->key);
		return STATUS_BAD_LKEY;
	}

	mr_note_use(mr, request->qp);
	mr->valid = true;
	mr->lkey = in->key;
	mr->rkey = in->key;
	mr->access = in->access;
	mr->page_shift = page_shift;
	mr->start = in->start;
	mr->length = in->length;
	mr->list_address = direct ? in->pages : 0;
	return STATUS_OK;
}

static enum status invalidate(struct request *request, struct mr *mr)
{
	struct adapter *adapter = request->adapter;
	u32 key = request->wqe.reg.key;

	if (!mr->valid || key != mr->lkey) {
		violation(adapter, V_FAST_REG_STATE, "invalidate %#x: the MR is %s as %#x", key,
			  mr->valid ? "valid" : "invalid", mr->lkey);
		return STATUS_BAD_LKEY;
	}
	page_list_recheck(adapter, mr);
	if (!adapter->settings.late_invalidation)
		landings_settle_mr(adapter, mr);
	mr->valid = false;
	return STATUS_OK;
}

static void run(struct request *request)
{
	struct mr *mr = table_get(&request->adapter->objects[OBJECT_MR],
				  request->wqe.reg.key & KEY_INDEX);

	request_note_start(request);
	/* The MR was there at the doorbell, but may have been deregistered since. */
	if (!mr || mr->serial > request->serial)
		request_complete(request, STATUS_BAD_LKEY);
	else if (request->opcode == OP_FAST_REG)
		request_complete(request, bind_pages(request, mr));
	else
		request_complete(request, invalidate(request, mr));
}

void fast_reg_start(struct request *request)
{
	request_schedule(request, run, request->adapter->settings.fast_reg_delay_us);
}
