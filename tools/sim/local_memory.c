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
	struct mr *mr = mr_authorize(request->qp, segment,
				     request->opcode == OP_READ ? ACCESS_LOCAL_WRITE : 0);

	/* A request dies with its MR, even if the key has been issued again. */
	return mr && mr->serial < request->serial ? mr : NULL;
}

static enum status translate(struct request *request, u32 offset, u32 size, GArray *extents)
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
			return STATUS_BAD_LKEY;
		if (!mr_translate(request->adapter, mr, segment->address + skip, step, extents))
			return STATUS_QP_FAULT;
	}
	return STATUS_OK;
}

enum status request_read_local(struct request *request, u32 offset, u32 size, u8 *buffer)
{
	enum status status;
	GArray *extents;

	if (!size)
		return STATUS_OK;
	if (request->payload) {
		memcpy(buffer, request->payload + offset, size);
		return STATUS_OK;
	}
	extents = extents_new();
	status = translate(request, offset, size, extents);
	if (!status && !dma_gather(request->adapter, extents, buffer))
		status = STATUS_QP_FAULT;
	g_array_unref(extents);
	return status;
}

enum status request_write_local(struct request *request, u32 offset, u32 size, const u8 *buffer)
{
	GArray *extents = extents_new();
	enum status status = translate(request, offset, size, extents);

	if (!status && !dma_scatter(request->adapter, extents, buffer))
		status = STATUS_QP_FAULT;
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
