/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What particular consumers need beyond the verbs specification. Each quirk names
 * the kernel's code that needs it, so that it can go when that has changed.
 */
#ifndef EFA_RC_QUIRKS_H
#define EFA_RC_QUIRKS_H

#include "conn.h"

/* ib_drain_qp() posts a marker, for which most consumers have left no room. */
#define EFA_RC_QUIRK_DRAIN_SLACK	2

/* smbd_register_mr() and ksmbd post more than they have sized their send queues for. */
static inline u32 efa_rc_quirk_send_slack(u32 max_send_wr)
{
	return min(DIV_ROUND_UP(max_send_wr, 2), 128U) + EFA_RC_QUIRK_DRAIN_SLACK;
}

static inline bool efa_rc_is_cifs(const struct efa_rc_conn *conn)
{
	const char *module = conn->domain.pd->res.kern_name;

	return module && !strcmp(module, "cifs");
}

/*
 * smbd_send() sleeps until its SENDs succeed, and neither a failure nor the
 * disconnect wakes it. cifs takes a success only as leave to free the buffer,
 * and sends again whatever has had no answer.
 */
static inline bool efa_rc_quirk_hides_lost_send(const struct efa_rc_conn *conn,
						const struct efa_rc_wqe *wqe)
{
	return wqe->opcode == IB_WC_SEND && efa_rc_is_cifs(conn);
}

/*
 * smbd_post_send_credits() posts until it has no buffer left, and would get each
 * one straight back from the flush, for ever. A drain's marker has no buffer.
 */
static inline bool efa_rc_quirk_refuses_refill(const struct efa_rc_conn *conn,
					       const struct ib_recv_wr *wr)
{
	return unlikely(efa_rc_conn_failed(conn)) && wr->num_sge && efa_rc_is_cifs(conn);
}

/*
 * LIO forgets a disconnection in the middle of a login, and the dead session then
 * blocks its portal for good. Only a refusal of the first chain of receives, from
 * isert_get_rx_pdu(), tells it again. A consumer that is @closing knows.
 */
static inline bool efa_rc_quirk_refuses_first_chain(struct efa_rc_conn *conn,
						    const struct ib_recv_wr *wr, bool closing)
{
	if (likely(!wr->next || READ_ONCE(conn->rq.has_had_chain)))
		return false;

	WRITE_ONCE(conn->rq.has_had_chain, true);
	return efa_rc_conn_failed(conn) && !closing;
}

/*
 * Whether the peer has seen requests whose completions still wait behind a READ
 * or WRITE. Its answers then wait too, as with an RC adapter: isert_send_done()
 * frees the tags that isert_recv_done() would sleep for, on the same CQ.
 *
 * Not on a shared receive queue, of which a peer could then keep every receive.
 */
static inline bool efa_rc_quirk_holds_receives(struct efa_rc_conn *conn)
{
	struct efa_rc_wqe *wqe = efa_rc_first_wqe(&conn->sq.sent);

	return wqe && !efa_rc_wqe_is_local(wqe) && !conn->rq.shared &&
	       efa_rc_is_delivered(conn, wqe);
}

/*
 * ib_srp frees what its unsignalled registrations and invalidations point to, and
 * only then polls its send CQ for the last time, in srp_destroy_qp().
 */
static inline bool efa_rc_quirk_hides_flush(const struct efa_rc_wqe *wqe)
{
	return efa_rc_wqe_is_local(wqe) && wqe->status != IB_WC_MW_BIND_ERR &&
	       wqe->queue->cq->ibcq.poll_ctx == IB_POLL_DIRECT;
}

static inline bool efa_rc_wr_uses_key(const struct ib_send_wr *wr, u32 key)
{
	return wr &&
	       (wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_READ_WITH_INV ||
		wr->opcode == IB_WR_RDMA_WRITE) &&
	       wr->num_sge > 0 && wr->sg_list[0].lkey == key;
}

/*
 * rdma_rw_init_one_mr() gives a READ's sink remote rights, as iWARP needs them for
 * the data. Ours names the request and no key, so the sink must have none. Only its
 * use by the next request tells it from a chunk of NFS's.
 */
static inline bool efa_rc_quirk_is_rdma_rw_sink(const struct ib_reg_wr *wr)
{
	return wr->access == (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE) &&
	       efa_rc_wr_uses_key(wr->wr.next, wr->key);
}

/*
 * When only the wire has PI, rdma_rw_ctx_signature_init() asks to move as many
 * bytes as memory has, and means all that the MR has on the wire.
 */
static inline bool efa_rc_quirk_omits_tuples(const struct efa_rc_wqe *wqe,
					     const struct ib_reg_wr *wr)
{
	const struct ib_sig_attrs *attrs = wr->mr->sig_attrs;

	return efa_rc_quirk_is_rdma_rw_sink(wr) && !attrs->mem.sig_type && !attrs->meta_length &&
	       wqe->num_sge == 1 && wqe->length == wr->mr->length;
}

#endif /* EFA_RC_QUIRKS_H */
