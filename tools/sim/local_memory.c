// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A request's own buffers. Their keys are checked again at each access. */
#include "request.h"

u32 request_segments(const struct request *request, const struct segment **segments)
{
	const struct wqe *wqe = &request->wqe;

	*segments = request->opcode == OP_SEND ? wqe->segments : &wqe->rdma.local;
	return wqe->op & WQE_INLINE ? 0 : wqe->count;
}

struct mr *request_authorize(const struct request *request, const struct segment *segment)
{
	struct mr *mr = mr_authorize(request->adapter, request->qp->pd, segment,
				     request->opcode == OP_READ ? ACCESS_LOCAL_WRITE : 0);

	/* A request dies with its MR, even if the key has been issued again. */
	return mr && mr->serial < request->serial ? mr : NULL;
}

static bool translate(struct request *request, u32 offset, u32 size, GArray *extents)
{
	const struct segment *segments;
	u32 total = request_segments(request, &segments);

	for (const struct segment *segment = segments; segment < segments + total; segment++) {
		u32 skip = MIN(offset, segment->length);
		u32 step = MIN(size, segment->length - skip);
		struct mr *mr;

		offset -= skip;
		size -= step;
		if (!step)
			continue;
		mr = request_authorize(request, segment);
		if (!mr)
			return false;
		mr_translate(request->adapter, mr, segment->address + skip, step, extents);
	}
	return true;
}

enum status request_read_local(struct request *request, u32 offset, u32 size, u8 *buffer)
{
	enum status status = STATUS_BAD_LKEY;
	GArray *extents;

	if (!size)
		return STATUS_OK;
	if (request->payload) {
		memcpy(buffer, request->payload + offset, size);
		return STATUS_OK;
	}
	extents = extents_new();
	if (translate(request, offset, size, extents))
		status = dma_gather(request->adapter, extents, buffer) ? STATUS_OK :
									 STATUS_QP_FAULT;
	g_array_unref(extents);
	return status;
}

enum status request_write_local(struct request *request, u32 offset, u32 size, const u8 *buffer)
{
	enum status status = STATUS_BAD_LKEY;
	GArray *extents = extents_new();

	if (translate(request, offset, size, extents))
		status = dma_scatter(request->adapter, extents, buffer) ? STATUS_OK :
									  STATUS_QP_FAULT;
	g_array_unref(extents);
	return status;
}

enum status request_capture_payload(struct request *request)
{
	g_autofree u8 *payload = NULL;
	enum status status;

	if (request->payload)
		return STATUS_OK;
	payload = g_malloc(request->length);
	status = request_read_local(request, 0, request->length, payload);
	if (!status)
		request->payload = g_steal_pointer(&payload);
	return status;
}
