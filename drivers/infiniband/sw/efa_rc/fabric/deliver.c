// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Passing on what a lane's CQs hold. A request's id is its index among its kind. */

#include <linux/bitfield.h>

#include "rail.h"

/* Buffers go back to the adapter together, when this share of them is used. */
#define EFA_RC_REFILL_DIVISOR	8

/* Return: the path that @handle names, which has got @len bytes and is then due a turn; or NULL. */
static inline struct efa_rc_path *efa_rc_wake_handle(struct efa_rc_lane *lane, u16 handle, u32 len)
{
	struct efa_rc_path *path = lane->last_heard;

	if (!path || path->handle != handle) {
		path = xa_load(&lane->handles, handle);
		if (!path || xa_is_value(path) || path->lane != lane)
			return NULL;
		lane->last_heard = path;
	}

	path->bytes += len;
	efa_rc_lane_wake(path);
	return path;
}

static bool efa_rc_deliver_packet(struct efa_rc_lane *lane, const struct efa_rc_route *route,
				  const struct ib_wc *wc)
{
	struct efa_rc_path *path;

	if (wc->byte_len < EFA_RC_HDR_SIZE || wc->byte_len > lane->rail->mtu)
		return false;
	/* The adapter's acknowledgment is all the answer that it needs. */
	if (unlikely(route->type == EFA_RC_PACKET_PROBE))
		return true;

	path = efa_rc_wake_handle(lane, le16_to_cpu(route->handle), wc->byte_len);
	return path && path->ops->receive(path, route, wc->byte_len, wc->slid);
}

static bool efa_rc_deliver_immediate(struct efa_rc_lane *lane, const struct ib_wc *wc)
{
	u32 imm = be32_to_cpu(wc->ex.imm_data);
	struct efa_rc_path *path;

	path = efa_rc_wake_handle(lane, FIELD_GET(EFA_RC_IMM_HANDLE, imm), wc->byte_len);
	return path &&
	       path->ops->landed(path, FIELD_GET(EFA_RC_IMM_SEQ, imm), wc->byte_len, wc->slid);
}

/* Return: false if it is dropped. */
static bool efa_rc_deliver(struct efa_rc_lane *lane, const struct efa_rc_receive *receive,
			   const struct ib_wc *wc)
{
	if (unlikely(wc->status != IB_WC_SUCCESS))
		return false;
	if (wc->opcode == IB_WC_RECV_RDMA_WITH_IMM)
		return efa_rc_deliver_immediate(lane, wc);
	return efa_rc_deliver_packet(lane, receive->buf, wc);
}

static int efa_rc_take_batch(struct efa_rc_lane *lane, struct ib_cq *cq)
{
	int polled = ib_poll_cq(cq, EFA_RC_POLL_BATCH, lane->wc);

	if (unlikely(polled < 0))
		efa_rc_lane_suspect(lane);
	return max(polled, 0);
}

/* After these the adapter may have failed the queue pair. */
static void efa_rc_check_status(struct efa_rc_lane *lane, enum ib_wc_status status)
{
	if (unlikely(status != IB_WC_SUCCESS) &&
	    (status == IB_WC_WR_FLUSH_ERR || status == IB_WC_LOC_QP_OP_ERR ||
	     status == IB_WC_LOC_PROT_ERR || status == IB_WC_LOC_LEN_ERR ||
	     status == IB_WC_GENERAL_ERR))
		efa_rc_lane_suspect(lane);
}

int efa_rc_take_results(struct efa_rc_lane *lane)
{
	int polled = efa_rc_take_batch(lane, lane->srd.send_cq);
	struct ib_wc *wc, *end = lane->wc + polled;

	for (wc = lane->wc; (wc = efa_rc_slots_succeed(lane, wc, end)) < end; wc++) {
		efa_rc_check_status(lane, wc->status);
		efa_rc_slot_complete(lane, &lane->slots[wc->wr_id], wc->status, wc->vendor_err);
	}
	return polled;
}

static void efa_rc_refill(struct efa_rc_lane *lane)
{
	if (ib_post_recv(lane->srd.qp, lane->used, NULL)) {
		lane->needs_reset = true;
		efa_rc_lane_suspect(lane);
	}
	lane->used = NULL;
	lane->nr_used = 0;
}

static bool efa_rc_is_packet(const struct ib_wc *wc)
{
	return wc->status == IB_WC_SUCCESS && wc->opcode == IB_WC_RECV;
}

static bool efa_rc_has_overtaken(struct efa_rc_lane *lane, const struct ib_wc *first,
				 const struct ib_wc *second)
{
	const struct efa_rc_route *a, *b;

	if (!efa_rc_is_packet(first) || !efa_rc_is_packet(second))
		return false;

	a = lane->receives[first->wr_id].buf;
	b = lane->receives[second->wr_id].buf;
	return a->handle == b->handle && (s32)(le32_to_cpu(b->seq) - le32_to_cpu(a->seq)) < 0;
}

/* A packet that is early has to be copied twice. No immediate changes its place. */
static noinline void efa_rc_sort_arrivals(struct efa_rc_lane *lane, int count)
{
	struct ib_wc *next, *wc;

	for (next = lane->wc + 1; next < lane->wc + count; next++)
		for (wc = next; wc > lane->wc && efa_rc_has_overtaken(lane, wc - 1, wc); wc--)
			swap(wc[-1], wc[0]);
}

int efa_rc_take_arrivals(struct efa_rc_lane *lane)
{
	int polled = efa_rc_take_batch(lane, lane->srd.recv_cq);
	struct ib_wc *wc;

	if (polled > 1)
		efa_rc_sort_arrivals(lane, polled);

	for (wc = lane->wc; wc < lane->wc + polled; wc++) {
		struct efa_rc_receive *receive = &lane->receives[wc->wr_id];

		efa_rc_check_status(lane, wc->status);
		if (unlikely(!efa_rc_deliver(lane, receive, wc)))
			efa_rc_count(&efa_rc_host_stats, EFA_RC_STAT_DROPS, 1);

		/* A flushed queue would hand it straight back, for ever. */
		if (unlikely(wc->status == IB_WC_WR_FLUSH_ERR)) {
			lane->needs_reset = true;
			continue;
		}
		receive->wr.next = lane->used;
		lane->used = &receive->wr;
		lane->nr_used++;
	}

	if (lane->nr_used >= lane->depth / EFA_RC_REFILL_DIVISOR)
		efa_rc_refill(lane);
	return polled;
}
