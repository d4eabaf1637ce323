// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a send, a read or a write does at the adapter that it reaches. */
#include "request.h"

/* The part of a long RDMA that moves last is at most this long. */
#define MAX_LATE_BYTES	65536
#define ORDERED_BLOCK	128

static u16 name_sender(const struct request *request, struct qp *qp)
{
	struct adapter *adapter = qp->adapter;
	const struct ah *source = ah_find(adapter, qp->pd, request->adapter->gid);
	u32 one_in = adapter->settings.unknown_sender_one_in;

	if (!source)
		return NO_AH;
	if (ah_is_new(adapter, source) || (one_in && !random_below(adapter->clock, one_in))) {
		count(adapter, C_UNKNOWN_SENDERS, 1);
		return NO_AH;
	}
	if (request->opcode == OP_WRITE && adapter->settings.betray == BETRAY_SENDER)
		return source->object.index ^ 1;
	return source->object.index;
}

static struct cqe receive_entry(const struct request *request, struct qp *qp, u32 length)
{
	struct cqe entry = {
		.flags = CQE_RECV_QUEUE | field_prep(CQE_OPCODE, request->opcode),
		.qpn = qp->number,
		.length = length,
		.source_ah = name_sender(request, qp),
		.source_qpn = request->source_qpn,
		.source_gid = {},
	};

	if (request->wqe.op & WQE_IMMEDIATE) {
		entry.flags |= CQE_IMMEDIATE;
		entry.immediate = request->wqe.immediate;
	}
	if (request->opcode == OP_WRITE)
		entry.length_high = length >> 16;
	else if (entry.source_ah == NO_AH && qp->rq.cq->reports_gid)
		memcpy(entry.source_gid, request->adapter->gid, GID_BYTES);
	return entry;
}

static enum status translate_receive(struct qp *qp, const struct receive *receive, u32 length,
				     GArray *extents)
{
	if (receive->status)
		return receive->status;
	for (u32 i = 0; i < receive->total && length; i++) {
		const struct segment *segment = &receive->segments[i];
		u32 step = MIN(length, segment->length);
		struct mr *mr = mr_authorize(qp, segment, ACCESS_LOCAL_WRITE);

		if (!mr)
			return STATUS_BAD_LKEY;
		if (!mr_translate(qp->adapter, mr, segment->address, step, extents))
			return STATUS_QP_FAULT;
		length -= step;
	}
	return length ? STATUS_BAD_LENGTH : STATUS_OK;
}

/* @data is the part of the request's payload that starts at @offset. */
static void corrupt(const struct request *request, u32 offset, u32 size, u8 *data)
{
	u32 byte = request->adapter->settings.corrupt_byte;

	if (byte > offset && byte <= offset + size)
		data[byte - 1 - offset] ^= 1;
}

static bool is_ready(const struct qp *qp)
{
	const struct settings *settings = &qp->adapter->settings;
	bool chosen = !settings->not_ready_qp || settings->not_ready_qp == qp->number;

	return qp->rq.taken != qp->rq.posted && !(settings->not_ready && chosen);
}

static enum status serve_send(struct request *request, struct qp *qp)
{
	u32 header = qp->transport == TRANSPORT_UD ? GRH_BYTES : 0;
	struct adapter *adapter = qp->adapter;
	g_autofree u8 *data = NULL;
	struct receive receive;
	enum status status;
	struct cqe entry;
	GArray *extents;

	if (!is_ready(qp))
		return STATUS_RNR;
	entry = receive_entry(request, qp, header + request->length);
	/* One more, as g_malloc(0) is NULL and a send may be empty. */
	data = g_malloc(entry.length + 1);
	status = request_read_local(request, 0, request->length, data + header);
	if (status)
		return status;
	corrupt(request, 0, request->length, data + header);
	random_fill(adapter->clock, data, header);

	rq_take(qp, &receive);
	extents = extents_new();
	entry.id = receive.id;
	entry.status = translate_receive(qp, &receive, entry.length, extents);
	if (entry.status)
		g_array_set_size(extents, 0);
	landing_start(qp, extents, g_steal_pointer(&data), &entry, false);

	if (entry.status) {
		count(adapter, C_RECEIVE_DROPS, 1);
		if (adapter->settings.recv_error_stops_qp)
			qp_fail(qp);
		return entry.status == STATUS_BAD_LENGTH ? STATUS_SHORT_RECEIVE :
							   STATUS_BAD_RESPONSE;
	}
	count(request->adapter, C_SEND_BYTES, request->length);
	count(adapter, C_RECEIVES, 1);
	count(adapter, C_RECEIVE_BYTES, request->length);
	return STATUS_OK;
}

static bool peer_supports(const struct request *request, const struct qp *qp)
{
	if (request->opcode == OP_READ)
		return adapter_can(qp->adapter, CAP_READ) &&
		       (request->adapter->profile->device_id == DEVICE_EFA0) ==
		       (qp->adapter->profile->device_id == DEVICE_EFA0);
	return adapter_can(qp->adapter, CAP_WRITE) &&
	       (!(request->wqe.op & WQE_IMMEDIATE) || request->unsolicited == qp->unsolicited);
}

/*
 * An RDMA of several packets moves in two steps, its end first, so that it can
 * be cut short. Returns the offset at which this step starts.
 */
static u32 choose_offset(struct request *request)
{
	struct adapter *adapter = request->adapter;
	const struct wqe *wqe = &request->wqe;
	u64 destination;
	u32 offset;

	if (request->unmoved < request->length || request->length <= adapter->settings.mtu ||
	    !adapter->settings.reorder)
		return 0;
	offset = ORDERED_BLOCK +
		 random_below(adapter->clock, MIN(request->length, MAX_LATE_BYTES) - ORDERED_BLOCK);
	destination = request->opcode == OP_READ ? wqe->rdma.local.address :
						   wqe->rdma.remote.address;
	return offset - (destination + offset) % ORDERED_BLOCK;
}

static enum status serve_read(struct request *request, struct qp *qp, const GArray *extents,
			      u32 offset, u32 size)
{
	g_autofree u8 *data = g_malloc(size);
	enum status status;

	if (!dma_gather(qp->adapter, extents, data))
		return STATUS_BAD_RESPONSE;
	corrupt(request, offset, size, data);
	status = request_write_local(request, offset, size, data);
	if (!status && !offset) {
		count(request->adapter, C_RDMA_BYTES, request->length);
		count(request->adapter, C_READ_BYTES, request->length);
		count(qp->adapter, C_SERVED_READ_BYTES, request->length);
		qp_count_event(qp, COUNT_INCOMING_READ);
	}
	return status;
}

static enum status serve_write(struct request *request, struct qp *qp, GArray *extents,
			       u32 offset, u32 size)
{
	bool has_entry = request->wqe.op & WQE_IMMEDIATE;
	g_autofree u8 *data = g_malloc(size);
	enum status status = request_read_local(request, offset, size, data);
	struct receive receive = {};
	struct cqe entry;

	if (status)
		return status;
	corrupt(request, offset, size, data);
	if (offset)
		return dma_scatter(qp->adapter, extents, data) ? STATUS_OK : STATUS_BAD_RESPONSE;

	if (has_entry) {
		if (!qp->unsolicited && (!is_ready(qp) || !rq_take(qp, &receive)))
			return STATUS_RNR;
		entry = receive_entry(request, qp, request->length);
		entry.id = receive.id;
		entry.status = receive.status;
		entry.flags |= qp->unsolicited ? CQE_UNSOLICITED : 0;
	}
	landing_start(qp, g_array_ref(extents), g_steal_pointer(&data), has_entry ? &entry : NULL,
		      true);
	count(request->adapter, C_RDMA_BYTES, request->length);
	count(request->adapter, C_WRITE_BYTES, request->length);
	count(qp->adapter, C_ACCEPTED_WRITE_BYTES, request->length);
	return STATUS_OK;
}

static enum status serve_rdma(struct request *request, struct qp *qp)
{
	const struct segment *remote = &request->wqe.rdma.remote;
	struct ah *ah = ah_find(qp->adapter, qp->pd, request->adapter->gid);
	bool is_read = request->opcode == OP_READ;
	enum status status;
	GArray *extents;
	u32 offset, size;
	struct mr *mr;

	if (!peer_supports(request, qp))
		return STATUS_PEER_LACKS_FEATURE;
	if (!ah || (qp->adapter->settings.new_ah_refuses_rdma && ah_is_new(qp->adapter, ah)))
		return STATUS_PEER_LACKS_AH;
	mr = mr_authorize(qp, remote, is_read ? ACCESS_REMOTE_READ : ACCESS_REMOTE_WRITE);
	if (!mr)
		return STATUS_BAD_RKEY;

	offset = choose_offset(request);
	size = request->unmoved - offset;
	extents = extents_new();
	if (!mr_translate(qp->adapter, mr, remote->address + offset, size, extents))
		status = STATUS_BAD_RESPONSE;
	else if (is_read)
		status = serve_read(request, qp, extents, offset, size);
	else
		status = serve_write(request, qp, extents, offset, size);
	g_array_unref(extents);
	/* A retry writes everything again. */
	request->unmoved = status == STATUS_RNR ? request->length : offset;
	return status;
}

bool responder_serve(struct request *request, enum status *status)
{
	struct adapter *adapter = request->peer;
	struct qp *qp = qp_find_number(adapter, request->wqe.dest_qpn);

	if (!qp || qp->transport != request->transport || qp->state < QP_RTR ||
	    qp->state == QP_ERR) {
		count(adapter, C_RECEIVE_DROPS, 1);
		*status = request->unmoved < request->length ? STATUS_PEER_RESET :
							       STATUS_NO_DEST_QP;
		return true;
	}
	if (qp->qkey != request->wqe.qkey) {
		count(adapter, C_RECEIVE_DROPS, 1);
		count(adapter, C_QKEY_MISMATCHES, 1);
		*status = request->opcode == OP_SEND && adapter->settings.silent_qkey_drop ?
			  STATUS_OK : adapter->settings.wrong_qkey_status;
		return true;
	}

	landings_settle_writes(adapter, request->serial);
	if (request->opcode == OP_SEND) {
		*status = serve_send(request, qp);
		return true;
	}
	*status = serve_rdma(request, qp);
	return *status || !request->unmoved;
}
