// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks a WQE at its doorbell. A key or an AH that is bad already is the
 * driver's fault; one that goes bad later only fails the request.
 */
#include "request.h"

G_GNUC_PRINTF(4, 5)
static enum status reject(struct request *request, enum violation_kind kind, enum status status,
			  const char *format, ...)
{
	g_autofree char *detail = NULL;
	va_list arguments;

	va_start(arguments, format);
	detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	violation(request->adapter, kind, "QP %#x id %#x op %#x: %s", request->source_qpn,
		  request->wqe.id, request->wqe.op, detail);
	return status;
}

static bool shape_is_valid(const struct request *request)
{
	bool wide = request->qp->sq.wqe_bytes == WQE_WIDE_BYTES;
	const struct wqe *wqe = &request->wqe;
	bool is_inline = wqe->op & WQE_INLINE;

	if (!(wqe->op & WQE_HEADER) || (wqe->control & WQE_FIRST_AND_LAST) != WQE_FIRST_AND_LAST ||
	    (request->transport == TRANSPORT_UD && request->opcode != OP_SEND))
		return false;

	switch (request->opcode) {
	case OP_SEND:
		if (is_inline)
			return wqe->count <= (wide ? MAX_WIDE_INLINE : MAX_INLINE);
		return wqe->count <= MAX_SEND_SGES;
	case OP_WRITE:
	case OP_READ:
		if (request->opcode == OP_READ && wqe->op & (WQE_INLINE | WQE_IMMEDIATE))
			return false;
		if (is_inline)
			return wide && wqe->count <= MAX_WIDE_INLINE &&
			       wqe->rdma.remote.length == wqe->count;
		return wqe->count == 1 && wqe->rdma.remote.length == wqe->rdma.local.length;
	case OP_FAST_REG:
		return field_get(WQE_LIST_MODE, wqe->reg.mode) <= LIST_DIRECT;
	case OP_FAST_INV:
		return true;
	default:
		return false;
	}
}

static void allow_transfer_bits(const struct request *request, struct wqe *allowed)
{
	static const struct segment local = { ANY, KEY_LOCAL, ANY };
	const struct wqe *wqe = &request->wqe;
	u8 *body = allowed->body;

	allowed->op |= WQE_IMMEDIATE | WQE_INLINE;
	allowed->dest_qpn = ANY;
	allowed->count = ANY;
	allowed->immediate = ANY;
	allowed->ah = ANY;
	allowed->qkey = ANY;
	if (request->opcode != OP_SEND) {
		allowed->rdma.remote = (struct segment){ ANY, ANY, ANY };
		body = allowed->rdma.data;
	}
	if (wqe->op & WQE_INLINE)
		memset(body, ANY, wqe->count);
	else
		for (u32 i = 0; i < wqe->count; i++)
			memcpy(body + i * sizeof(local), &local, sizeof(local));
}

static int find_reserved_byte(const struct request *request)
{
	struct wqe allowed;

	memset(&allowed, 0, sizeof(allowed));
	allowed.id = ANY;
	allowed.op = WQE_OPCODE | WQE_HEADER;
	allowed.control = PHASE | WQE_FIRST_AND_LAST | WQE_SIGNALLED;
	allowed.hints = WQE_HINTS;
	if (request->qp->long_ids)
		memset(allowed.id_high, ANY, sizeof(allowed.id_high));
	if (request->opcode == OP_FAST_REG)
		allowed.reg = (struct fast_reg_body){
			.key = KEY_LOCAL, .access = ACCESS_ALL, .start = ANY, .length = ANY,
			.mode = WQE_PAGE_SHIFT | WQE_LIST_MODE, .pages = ANY,
		};
	else if (request->opcode == OP_FAST_INV)
		allowed.reg.key = KEY_LOCAL;
	else
		allow_transfer_bits(request, &allowed);
	return find_stray_bits(&request->wqe, &allowed, request->qp->sq.wqe_bytes);
}

static enum status parse_local(struct request *request)
{
	u32 key = request->wqe.reg.key;
	struct mr *mr = table_get(&request->adapter->objects[OBJECT_MR], key & KEY_INDEX);

	if (request->adapter->settings.alloc_mr != ALLOC_MR_WORKS)
		return STATUS_UNSUPPORTED;
	if (!mr || mr->type != MR_FAST || mr->pd != request->qp->pd)
		return reject(request, V_BAD_LKEY, STATUS_BAD_LKEY,
			      "%#x is no fast-registration key of this PD", key);
	return STATUS_OK;
}

static enum status parse_buffers(struct request *request)
{
	const struct settings *settings = &request->adapter->settings;
	const struct wqe *wqe = &request->wqe;
	bool is_send = request->opcode == OP_SEND;
	const struct segment *segments;
	u32 total = request_segments(request, &segments);
	u64 length = 0;

	if (wqe->op & WQE_INLINE) {
		length = wqe->count;
		request->payload = g_memdup2(is_send ? wqe->body : wqe->rdma.data, length);
	}
	for (u32 i = 0; i < total; i++)
		length += segments[i].length;
	if (length > (is_send ? settings->mtu : settings->max_rdma_bytes))
		return reject(request, V_MESSAGE_TOO_LONG, STATUS_BAD_LENGTH, "%llu bytes", length);
	request->length = length;

	for (const struct segment *segment = segments; segment < segments + total; segment++) {
		const struct mr *mr;

		if (is_send && !segment->length)
			continue;
		mr = request_authorize(request, segment);
		if (!mr)
			return reject(request, V_BAD_LKEY, STATUS_BAD_LKEY,
				      "key %#x for %u bytes at %#llx", segment->key,
				      segment->length, segment->address);
		if (mr->type == MR_FAST && request->opcode != OP_READ && !settings->fast_reg_source)
			return STATUS_BAD_LKEY;
	}
	return !is_send && !length && settings->empty_rdma_fails ? STATUS_BAD_LENGTH : STATUS_OK;
}

static enum status parse_transfer(struct request *request)
{
	struct adapter *adapter = request->adapter;
	struct ah *ah = table_get(&adapter->objects[OBJECT_AH], request->wqe.ah);

	/* Kernel users cannot ask for the capabilities, so they find out by trying. */
	if ((request->opcode == OP_READ && !adapter_can(adapter, CAP_READ)) ||
	    (request->opcode == OP_WRITE && !adapter_can(adapter, CAP_WRITE)))
		return STATUS_UNSUPPORTED;
	if (!ah || ah->pd != request->qp->pd)
		return reject(request, V_BAD_AH, STATUS_BAD_AH, "no AH %u in this PD",
			      request->wqe.ah);
	request->ah = ah;
	request->peer = ah->peer;
	return parse_buffers(request);
}

enum status wqe_parse(struct request *request)
{
	const struct wqe *wqe = &request->wqe;
	int reserved;

	if (!shape_is_valid(request))
		return reject(request, V_WQE_FORMAT, STATUS_UNSUPPORTED, "control %#x, count %u",
			      wqe->control, wqe->count);
	reserved = find_reserved_byte(request);
	if (reserved >= 0)
		return reject(request, V_WQE_RESERVED, STATUS_QP_FAULT, "byte %d is %#x", reserved,
			      ((const u8 *)wqe)[reserved]);
	if (!(wqe->control & WQE_SIGNALLED))
		return reject(request, V_WQE_UNSIGNALLED, STATUS_UNSUPPORTED,
			      "no completion wanted");
	return request_is_local(request) ? parse_local(request) : parse_transfer(request);
}
