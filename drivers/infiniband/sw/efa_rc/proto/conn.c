// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection's life: set-up, turns, completion in order, failure and flush.
 *
 * Each turn applies what has waited, prepares and completes what it can, and then
 * sends at most one packet or direct operation. Requests complete in the order of
 * their posts: a message or a WRITE when the peer has said that it was applied, and
 * a READ when its data is in. The loss of a path is no error.
 *
 * A connection gets all its memory when its queue pair is made. A request's buffer
 * is ours from its post until its completion, and the adapter has it only by a map.
 *
 * On an error, the connection ends all its maps, and waits until they have gone.
 * Only then does it flush. What the peer is known to have applied succeeds, the next
 * request gets the error, and the rest are flushed, as is all that is posted later.
 */

#include <linux/vmalloc.h>

#include "internal.h"
#include "quirks.h"

/* The peer repairs a direct WRITE only when its driver has stopped an adapter that hangs. */
#define EFA_RC_GAP_TICKS	(45 * EFA_RC_TICKS_PER_SEC)

static void efa_rc_conn_init_lists(struct efa_rc_conn *conn)
{
	INIT_LIST_HEAD(&conn->registered);
	INIT_LIST_HEAD(&conn->batch.node);
	INIT_LIST_HEAD(&conn->sq.posted);
	INIT_LIST_HEAD(&conn->sq.prepared);
	INIT_LIST_HEAD(&conn->sq.sent);
	INIT_LIST_HEAD(&conn->rq.posted);
	INIT_LIST_HEAD(&conn->rq.filled);
	INIT_LIST_HEAD(&conn->rq.waiter);
	INIT_LIST_HEAD(&conn->reads.active);
	INIT_LIST_HEAD(&conn->reads.free);
	INIT_LIST_HEAD(&conn->reads.responses);
	INIT_LIST_HEAD(&conn->maps.all);
	INIT_LIST_HEAD(&conn->maps.planned);
	INIT_LIST_HEAD(&conn->transfers.active);
	INIT_LIST_HEAD(&conn->transfers.free);
	INIT_LIST_HEAD(&conn->loans.sent);
	INIT_LIST_HEAD(&conn->loans.to_offer);
	INIT_LIST_HEAD(&conn->loans.offered);
	INIT_LIST_HEAD(&conn->pulls.free);
	INIT_LIST_HEAD(&conn->pulls.sequenced);
	INIT_LIST_HEAD(&conn->pulls.offered);
	INIT_LIST_HEAD(&conn->pulls.to_return);
}

static int efa_rc_conn_init_queues(struct efa_rc_conn *conn, struct ib_qp *ibqp,
				   const struct ib_qp_init_attr *attr, struct efa_rc_rings rings)
{
	const struct ib_qp_cap *cap = &attr->cap;
	u32 sends = cap->max_send_wr + efa_rc_quirk_send_slack(cap->max_send_wr);
	u32 receives = attr->srq ? 0 : cap->max_recv_wr + EFA_RC_QUIRK_DRAIN_SLACK;
	u32 inline_room = max_t(u32, cap->max_inline_data, sizeof(struct efa_rc_operands));

	conn->sq.queue = (struct efa_rc_queue) { .ibqp = ibqp, .cq = to_efa_rc_cq(attr->send_cq) };
	conn->rq.queue = (struct efa_rc_queue) { .ibqp = ibqp, .cq = to_efa_rc_cq(attr->recv_cq) };
	conn->sq.queue.ring = rings.sq;
	conn->rq.queue.ring = rings.rq;
	return efa_rc_queue_init(&conn->sq.queue, sends, cap->max_send_sge, inline_room) ?:
	       efa_rc_queue_init(&conn->rq.queue, receives, cap->max_recv_sge, 0);
}

static int efa_rc_conn_init_pulls(struct efa_rc_conn *conn)
{
	int i;

	conn->pulls.table = kcalloc(EFA_RC_MAX_PULLS, sizeof(*conn->pulls.table), efa_rc_gfp(true));
	if (!conn->pulls.table)
		return -ENOMEM;

	for (i = 0; i < EFA_RC_MAX_PULLS; i++)
		list_add_tail(&conn->pulls.table[i].node, &conn->pulls.free);
	return 0;
}

static void efa_rc_conn_free(struct efa_rc_conn *conn)
{
	efa_rc_queue_destroy(&conn->rq.queue);
	efa_rc_queue_destroy(&conn->sq.queue);
	vfree(conn->rx.ring);
	kvfree(conn->tables);
	kfree(conn->pulls.table);
}

/* Reserve all the memory that the zeroed @conn will ever need. */
int efa_rc_conn_init(struct efa_rc_conn *conn, struct ib_qp *ibqp,
		     const struct ib_qp_init_attr *attr, const struct efa_rc_domain *domain,
		     struct efa_rc_stats __percpu *stats, struct efa_rc_rings rings)
{
	conn->domain = *domain;
	conn->stats = stats;
	conn->access = EFA_RC_REMOTE_ACCESS;
	conn->paths.sender = EFA_RC_NO_PATH;
	conn->sq.signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	conn->sq.half_depth = attr->cap.max_send_wr / 2;
	conn->sq.max_inline = attr->cap.max_inline_data;
	conn->rq.domain = &conn->domain;
	efa_rc_conn_init_lists(conn);

	conn->tables = kvzalloc(sizeof(*conn->tables), efa_rc_gfp(rings.sq));
	/* A packet that starts in the last cell runs on past it, and stays in one piece. */
	conn->rx.ring = __vmalloc(EFA_RC_WINDOW * EFA_RC_CELL + EFA_RC_MAX_PACKET,
				  efa_rc_gfp(rings.sq));
	if (!conn->tables || !conn->rx.ring || efa_rc_conn_init_queues(conn, ibqp, attr, rings) ||
	    (rings.sq && efa_rc_conn_init_pulls(conn))) {
		efa_rc_conn_free(conn);
		return -ENOMEM;
	}

	if (attr->srq) {
		conn->rq.shared = to_efa_rc_srq(attr->srq);
		conn->rq.domain = &conn->rq.shared->domain;
		conn->rq.queue.home = &conn->rq.shared->queue;
	}
	return 0;
}

/* A closed connection can still be told of packets and acknowledgments after this. */
void efa_rc_conn_destroy(struct efa_rc_conn *conn)
{
	WARN_ON(!list_empty(&conn->maps.all));

	efa_rc_cq_forget(conn->rq.queue.cq, conn);
	efa_rc_conn_free(conn);
}

/* From here on, keep what the peer sends: it may start before we hear that it has. */
void efa_rc_conn_listen(struct efa_rc_conn *conn, const struct efa_rc_terms *local)
{
	conn->local = *local;
	conn->rx.next = local->first_seq;
	conn->rx.advertised.seq = local->first_seq;
	efa_rc_lease_init(conn);
}

/* It sends once it has been given a path to use. */
void efa_rc_conn_start(struct efa_rc_conn *conn, const struct efa_rc_terms *peer,
		       const struct efa_rc_policy *policy)
{
	u32 i;

	if (conn->state != EFA_RC_CONN_IDLE)
		return;

	conn->peer = *peer;
	conn->policy = *policy;
	conn->domain.host = policy->host;
	conn->tx.next = peer->first_seq;
	conn->tx.acked.seq = peer->first_seq;
	conn->tx.mtu = ALIGN_DOWN(min(conn->local.mtu, peer->mtu), EFA_RC_RECORD_ALIGN);

	for (i = 0; i < min_t(u32, peer->read_depth, EFA_RC_READ_DEPTH); i++) {
		conn->tables->reads[i].id = i;
		list_add_tail(&conn->tables->reads[i].node, &conn->reads.free);
	}
	for (i = 0; i < EFA_RC_MAX_TRANSFERS; i++)
		list_add_tail(&conn->tables->transfers[i].node, &conn->transfers.free);

	efa_rc_lease_start(conn);
	/* Have the first turn apply what has arrived before the start. */
	conn->rx.blocked = true;
	WRITE_ONCE(conn->state, EFA_RC_CONN_RUNNING);
}

static enum ib_wc_status efa_rc_fault_status(enum efa_rc_fault fault)
{
	switch (fault) {
	case EFA_RC_FAULT_NONE:
		return IB_WC_WR_FLUSH_ERR;
	case EFA_RC_FAULT_ACCESS:
		return IB_WC_REM_ACCESS_ERR;
	case EFA_RC_FAULT_REQUEST:
		return IB_WC_REM_INV_REQ_ERR;
	default:
		return IB_WC_REM_OP_ERR;
	}
}

/* The peer has closed. What it acknowledges in doing so completes in the flush. */
void efa_rc_conn_close(struct efa_rc_conn *conn, const struct efa_rc_closing *closing)
{
	if (conn->state != EFA_RC_CONN_RUNNING)
		return;

	efa_rc_ack_take(conn, closing->ack);
	conn->end.theirs = *closing;
	conn->end.status = efa_rc_fault_status(closing->fault);
	conn->end.vendor_err = 0;
	WRITE_ONCE(conn->state, EFA_RC_CONN_FAILED);
}

/*
 * Only note the first cause. The next turn does the rest, so that no list
 * changes under whoever found the fault.
 */
void efa_rc_conn_fail(struct efa_rc_conn *conn, enum ib_wc_status status, u32 vendor_err)
{
	if (efa_rc_conn_failed(conn))
		return;

	conn->end.status = status;
	conn->end.vendor_err = vendor_err;
	conn->end.ours.unanswered = status == IB_WC_RETRY_EXC_ERR;
	/* What an application does to its own queue pair is no news to the administrator. */
	if (efa_rc_conn_is_user(conn) ? conn->end.ours.unanswered :
					status != IB_WC_WR_FLUSH_ERR || conn->end.ours.fault)
		efa_rc_count(conn->stats, EFA_RC_STAT_RESETS, 1);
	WRITE_ONCE(conn->state, EFA_RC_CONN_FAILED);
}

/* Call this EFA_RC_TICKS_PER_SEC times a second. Return: whether a turn is due. */
bool efa_rc_conn_tick(struct efa_rc_conn *conn)
{
	if (conn->state != EFA_RC_CONN_RUNNING)
		return false;

	efa_rc_grants_tick(conn);
	efa_rc_loans_tick(conn);
	/* An outage has a time limit of its own, and a fence waits for our adapter. */
	if (!conn->paths.proven || conn->paths.fences)
		return false;

	efa_rc_paths_tick(conn);
	efa_rc_pulls_tick(conn);
	if (conn->rq.shared)
		efa_rc_srq_tick(conn);
	if (conn->lease.lapsed)
		efa_rc_lease_tick(conn);
	else if (conn->rx.held && !conn->rx.blocked && ++conn->rx.gap_ticks > EFA_RC_GAP_TICKS)
		efa_rc_conn_fail(conn, IB_WC_RESP_TIMEOUT_ERR, 0);
	return conn->tx.owed || conn->paths.to_ping || efa_rc_conn_failed(conn);
}

/* Have the next turn send something. */
void efa_rc_conn_ping(struct efa_rc_conn *conn)
{
	conn->tx.owed = true;
}

/* Fail for something that the peer asked. Return: -EPROTO, for the caller to pass on. */
int efa_rc_conn_refuse(struct efa_rc_conn *conn, enum efa_rc_fault fault)
{
	if (!efa_rc_conn_failed(conn))
		conn->end.ours.fault = fault;
	conn->end.quiet = false;
	efa_rc_conn_fail(conn, IB_WC_WR_FLUSH_ERR, 0);
	return -EPROTO;
}

/* After a refusal, note for the close what it was of. Return: -EPROTO. */
int efa_rc_conn_blame(struct efa_rc_conn *conn, enum efa_rc_culprit culprit, u32 seq, u16 offset)
{
	conn->end.ours.culprit = culprit;
	conn->end.ours.refused = (struct efa_rc_position) { seq, offset };
	return -EPROTO;
}

/* Fail with @wqe, rather than the oldest request, to blame. Return: -EPROTO. */
int efa_rc_conn_fail_wqe(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe,
			 enum ib_wc_status status)
{
	wqe->status = status;
	conn->end.quiet = false;
	efa_rc_conn_fail(conn, IB_WC_WR_FLUSH_ERR, 0);
	return -EPROTO;
}

/* Take @wqe off its connection's list, and move it to @finished if it is to be reported. */
static __always_inline void efa_rc_finish(struct efa_rc_wqe *wqe, struct list_head *finished)
{
	trace_efa_rc_complete(wqe);
	if ((wqe->flags & EFA_RC_WQE_SIGNALED) ||
	    (unlikely(wqe->status != IB_WC_SUCCESS) && !efa_rc_quirk_hides_flush(wqe))) {
		list_move_tail(&wqe->node, finished);
	} else {
		list_del(&wqe->node);
		efa_rc_wqe_put(wqe);
	}
}

static void efa_rc_complete_one(struct efa_rc_wqe *wqe)
{
	struct efa_rc_cq *cq = wqe->queue->cq;
	LIST_HEAD(finished);

	efa_rc_finish(wqe, &finished);
	efa_rc_cq_add(cq, &finished);
}

static __always_inline void efa_rc_complete_receives(struct efa_rc_conn *conn)
{
	struct list_head finished;
	struct efa_rc_wqe *wqe;
	u32 count = 0;

	list_for_each_entry(wqe, &conn->rq.filled, node) {
		if (wqe->pending || (!count && !efa_rc_lease_allows(conn, true)))
			break;
		trace_efa_rc_complete(wqe);
		count++;
	}
	if (!count)
		return;

	conn->rx.msn += count;
	efa_rc_count(conn->stats, EFA_RC_STAT_RX_MESSAGES, count);
	list_cut_before(&finished, &conn->rq.filled, &wqe->node);
	efa_rc_cq_add(conn->rq.queue.cq, &finished);
}

static __always_inline bool efa_rc_send_finished(struct efa_rc_conn *conn, struct efa_rc_wqe *wqe)
{
	int err;

	if (wqe->pending)
		return false;
	if (efa_rc_wqe_needs_ack(wqe) && !efa_rc_is_acked(conn, wqe)) {
		efa_rc_ack_hasten(conn);
		return false;
	}
	if (wqe->opcode != IB_WC_RDMA_READ || !(wqe->flags & EFA_RC_WQE_INVALIDATE))
		return true;

	/* By the SGE's key: rdma_rw names the one before it in the request. */
	err = efa_rc_invalidate(conn, wqe->sge[0].lkey, wqe, false);
	if (err == -EACCES)
		efa_rc_conn_fail_wqe(conn, wqe, IB_WC_LOC_PROT_ERR);
	if (err)
		return false;

	wqe->flags &= ~EFA_RC_WQE_INVALIDATE;
	return !wqe->pending;
}

/* Return: whether it has completed any. */
static noinline bool efa_rc_complete_sends(struct efa_rc_conn *conn)
{
	u32 unfinished = conn->sq.unfinished;
	struct efa_rc_wqe *wqe, *next;
	LIST_HEAD(finished);

	list_for_each_entry_safe(wqe, next, &conn->sq.sent, node) {
		if (!efa_rc_send_finished(conn, wqe))
			break;
		conn->sq.unfinished--;
		if (wqe->flags & EFA_RC_WQE_AWAITED) {
			conn->sq.awaited--;
			conn->sq.awaited_sent--;
		}
		efa_rc_finish(wqe, &finished);
	}

	if (!list_empty(&finished))
		efa_rc_cq_add(conn->sq.queue.cq, &finished);
	return conn->sq.unfinished != unfinished;
}

/* A request that cannot be carried out stops its stage, and fails once it is the oldest. */
static __always_inline void efa_rc_fail_stuck(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe;

	if (!conn->sq.unfinished || !list_empty(&conn->sq.sent))
		return;

	wqe = efa_rc_first_wqe(&conn->sq.prepared) ?: efa_rc_first_wqe(&conn->sq.posted);
	if (unlikely(wqe->status != IB_WC_SUCCESS))
		efa_rc_conn_fail_wqe(conn, wqe, wqe->status);
}

static void efa_rc_flush_list(struct efa_rc_conn *conn, struct list_head *list)
{
	struct efa_rc_wqe *wqe;

	while ((wqe = efa_rc_first_wqe(list))) {
		if (efa_rc_quirk_hides_lost_send(conn, wqe))
			wqe->status = IB_WC_SUCCESS;
		else if (wqe->status == IB_WC_SUCCESS)
			wqe->status = IB_WC_WR_FLUSH_ERR;
		efa_rc_complete_one(wqe);
	}
}

static bool efa_rc_precedes_refused(const struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	const struct efa_rc_position *refused = &conn->end.theirs.refused;
	enum efa_rc_culprit culprit = conn->end.theirs.culprit;
	u32 seq = wqe->end_seq - 1;

	if (wqe->status != IB_WC_SUCCESS ||
	    (culprit != EFA_RC_CULPRIT_RECORD && culprit != EFA_RC_CULPRIT_REPAIR))
		return false;
	if (seq != refused->seq)
		return efa_rc_seq_before(seq, refused->seq);
	return culprit == EFA_RC_CULPRIT_RECORD && wqe->end_offset <= refused->offset;
}

/* By the peer's word. A READ may have been cut short whatever that says. */
static bool efa_rc_has_succeeded(const struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	if (wqe->pending || wqe->opcode == IB_WC_RDMA_READ)
		return false;
	return efa_rc_is_acked(conn, wqe) ||
	       (conn->end.theirs.culprit == EFA_RC_CULPRIT_RECORD && !efa_rc_wqe_is_message(wqe) &&
		efa_rc_precedes_refused(conn, wqe));
}

/* Complete what has succeeded. Return: the request to blame, or NULL. */
static struct efa_rc_wqe *efa_rc_find_failed(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe;

	while ((wqe = efa_rc_first_wqe(&conn->sq.sent)) && wqe->status == IB_WC_SUCCESS &&
	       efa_rc_has_succeeded(conn, wqe))
		efa_rc_complete_one(wqe);

	if (conn->end.theirs.culprit == EFA_RC_CULPRIT_READ) {
		wqe = efa_rc_read_find(conn, conn->end.theirs.refused.seq);
		if (wqe)
			return wqe;
	}

	list_for_each_entry(wqe, &conn->sq.sent, node)
		if (!efa_rc_precedes_refused(conn, wqe))
			return wqe;
	return efa_rc_first_wqe(&conn->sq.prepared) ?: efa_rc_first_wqe(&conn->sq.posted);
}

static void efa_rc_flush_receives(struct efa_rc_conn *conn)
{
	efa_rc_queue_take(&conn->rq.queue, &conn->rq.posted);
	conn->turn_wanted |= conn->rq.queue.ring && !conn->rq.queue.starved;
	efa_rc_flush_list(conn, &conn->rq.posted);
}

/* Programs leave a last send unanswered, and are gone before an adapter's retries end. */
static bool efa_rc_seems_to_retry(struct efa_rc_conn *conn, const struct efa_rc_wqe *wqe)
{
	u64 now = efa_rc_carrier_now(conn);

	if (wqe->status != IB_WC_SUCCESS || conn->end.status != IB_WC_WR_FLUSH_ERR)
		return false;

	conn->end.retry_until = conn->end.retry_until ?: now + EFA_RC_RETRY_MS;
	return now < conn->end.retry_until;
}

/* Return: false if there is no request to blame yet, so that a quiet failure stays so. */
static bool efa_rc_flush_sends(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *failed = NULL;

	if (conn->state != EFA_RC_CONN_CLOSED || conn->end.quiet)
		failed = efa_rc_find_failed(conn);
	if (conn->end.quiet && (!failed || efa_rc_seems_to_retry(conn, failed)))
		return false;

	if (conn->end.quiet && conn->end.status == IB_WC_WR_FLUSH_ERR)
		conn->end.status = IB_WC_RETRY_EXC_ERR;
	conn->end.quiet = false;
	if (failed && failed->status == IB_WC_SUCCESS) {
		failed->status = conn->end.status;
		failed->vendor_err = conn->end.vendor_err;
	}

	list_splice_tail_init(&conn->sq.prepared, &conn->sq.sent);
	list_splice_tail_init(&conn->sq.posted, &conn->sq.sent);
	efa_rc_flush_list(conn, &conn->sq.sent);
	return true;
}

static void efa_rc_flush(struct efa_rc_conn *conn)
{
	efa_rc_complete_receives(conn);
	if (conn->rq.shared)
		efa_rc_srq_give_back(conn, &conn->rq.filled);
	list_splice_init(&conn->rq.filled, &conn->rq.posted);

	/*
	 * ORDER: an application expects the error first, and then the flushes. But srpt and
	 * nvmet free their receives' context at the send queue's marker.
	 */
	if (!efa_rc_conn_is_user(conn) || conn->end.ours.fault) {
		efa_rc_flush_receives(conn);
		efa_rc_flush_sends(conn);
	} else if (efa_rc_flush_sends(conn)) {
		efa_rc_flush_receives(conn);
	}
}

/* Return: false if it is to be called again, as only an application's can have to be. */
static bool efa_rc_let_go(struct efa_rc_conn *conn)
{
	if (conn->rq.shared)
		efa_rc_srq_leave(conn);
	return efa_rc_keys_disown(conn->domain.keys, &conn->registered);
}

/* Its own close is all that it would hear of a refusal. */
static void efa_rc_hear_own_close(struct efa_rc_conn *conn)
{
	efa_rc_ack_take(conn, conn->end.ours.ack);
	conn->end.theirs = conn->end.ours;
	if (conn->end.ours.fault)
		conn->end.status = efa_rc_fault_status(conn->end.ours.fault);
}

/* Consumers free their pages at the flush, so peers and the adapter must lose them first. */
static noinline void efa_rc_wind_down(struct efa_rc_conn *conn)
{
	struct efa_rc_map *map, *next;

	if (conn->state == EFA_RC_CONN_FAILED) {
		WRITE_ONCE(conn->state, EFA_RC_CONN_FENCING);
		/* ORDER: so that the close acknowledges them. */
		efa_rc_complete_receives(conn);
		conn->end.ours.ack = efa_rc_conn_ack(conn);
		if (conn->policy.loopback)
			efa_rc_hear_own_close(conn);
		if (!efa_rc_conn_is_user(conn))
			efa_rc_let_go(conn);
		list_for_each_entry_safe(map, next, &conn->maps.all, conn_node)
			efa_rc_map_end(map, true);
	}

	if (list_empty(&conn->maps.all)) {
		/* Not before, as pulls have had maps of its receives and its windows. */
		if (efa_rc_conn_is_user(conn) && conn->state == EFA_RC_CONN_FENCING &&
		    !efa_rc_let_go(conn)) {
			conn->turn_wanted = true;
			return;
		}
		efa_rc_flush(conn);
		WRITE_ONCE(conn->state, EFA_RC_CONN_CLOSED);
	}
}

/* Do everything that needs nothing from the carrier's send queue. */
static __always_inline void efa_rc_settle(struct efa_rc_conn *conn)
{
	if (conn->rx.blocked)
		efa_rc_apply_waiting(conn);
	if (!list_empty(&conn->pulls.sequenced) && conn->state == EFA_RC_CONN_RUNNING)
		efa_rc_pulls_look_ahead(conn);
	if (unlikely(conn->loans.planning) && conn->state == EFA_RC_CONN_RUNNING)
		efa_rc_loans_plan(conn, conn->loans.planning);

	/* A completion can be what preparation was waiting for. */
	while (conn->state == EFA_RC_CONN_RUNNING) {
		struct efa_rc_wqe *wqe;
		bool completed;

		if (!list_empty(&conn->sq.posted))
			efa_rc_prepare(conn);
		wqe = efa_rc_first_wqe(&conn->sq.prepared);
		if (wqe && efa_rc_wqe_is_local(wqe))
			efa_rc_pass_local(conn);
		completed = !list_empty(&conn->sq.sent) && efa_rc_complete_sends(conn);
		efa_rc_fail_stuck(conn);
		if (!completed || list_empty(&conn->sq.posted))
			break;
	}

	/* A consumer that has run out of receives posts more only for completions. */
	if (!list_empty(&conn->rq.filled) &&
	    (!efa_rc_quirk_holds_receives(conn) || conn->rx.blocked))
		efa_rc_complete_receives(conn);
	if (conn->rx.ack_requested)
		efa_rc_ack_serve_request(conn);
}

static __always_inline enum efa_rc_turn efa_rc_end_turn(struct efa_rc_conn *conn, u8 path,
							enum efa_rc_room room)
{
	enum efa_rc_turn turn = EFA_RC_TURN_IDLE;

	if (conn->state == EFA_RC_CONN_RUNNING && efa_rc_may_have_to_send(conn))
		turn = efa_rc_transmit(conn, path, room);
	if (likely(!efa_rc_conn_failed(conn)))
		return turn;

	efa_rc_wind_down(conn);
	return EFA_RC_TURN_IDLE;
}

static noinline enum efa_rc_turn efa_rc_turn_with_ring(struct efa_rc_conn *conn, u8 path,
						       enum efa_rc_room room)
{
	u32 next = conn->tx.next;
	enum efa_rc_turn turn;
	int looks = 1;

	do {
		if (likely(conn->state == EFA_RC_CONN_RUNNING))
			efa_rc_settle(conn);
	} while (looks-- && efa_rc_ring_take_sends(conn));

	turn = efa_rc_end_turn(conn, path, room);
	if (turn != EFA_RC_TURN_MORE && efa_rc_ring_end_turn(conn, conn->tx.next != next))
		return EFA_RC_TURN_MORE;
	return turn;
}

/**
 * efa_rc_conn_turn() - make progress, and hand the carrier at most one request
 * @conn: the connection
 * @path: whose turn it is, or EFA_RC_NO_PATH
 * @room: what the carrier can take on that path
 *
 * Return: whether, and when, to call again.
 */
enum efa_rc_turn efa_rc_conn_turn(struct efa_rc_conn *conn, u8 path, enum efa_rc_room room)
{
	/* Whoever posts after this look asks for another turn. */
	if (unlikely(!list_empty_careful(&conn->sq.queue.inbox)))
		efa_rc_conn_take_sends(conn);
	if (efa_rc_conn_is_user(conn) && !conn->sq.queue.muted)
		return efa_rc_turn_with_ring(conn, path, room);

	if (likely(conn->state == EFA_RC_CONN_RUNNING))
		efa_rc_settle(conn);
	return efa_rc_end_turn(conn, path, room);
}

void efa_rc_conn_sent(struct efa_rc_conn *conn, u8 path, struct efa_rc_packet *packet,
		      enum ib_wc_status status, u32 vendor_err)
{
	if (packet == conn->tx.control)
		conn->tx.control = NULL;
	if (status == IB_WC_SUCCESS)
		efa_rc_paths_answered(conn, path);
	else
		efa_rc_conn_lose_path(conn, path, status, vendor_err);
}
