/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* "qp" and "request" tie a request's events together, and "seq" those of two hosts. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM efa_rc

#if !defined(EFA_RC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define EFA_RC_TRACE_H

#include <linux/tracepoint.h>

#include "proto/handshake.h"
#include "proto/map.h"

/* The format files need plain numbers. */
#undef EFA_RC_NAME
#define EFA_RC_NAME(prefix, name)	TRACE_DEFINE_ENUM(prefix##name);
#define EFA_RC_OPCODES(X) \
	X(IB_WC_, SEND) X(IB_WC_, RDMA_WRITE) X(IB_WC_, RDMA_READ) X(IB_WC_, COMP_SWAP) \
	X(IB_WC_, FETCH_ADD) X(IB_WC_, LOCAL_INV) X(IB_WC_, REG_MR) X(IB_WC_, RECV) \
	X(IB_WC_, RECV_RDMA_WITH_IMM)
#define EFA_RC_CONN_STATES(X) \
	X(EFA_RC_CONN_, IDLE) X(EFA_RC_CONN_, RUNNING) X(EFA_RC_CONN_, DRAINING) \
	X(EFA_RC_CONN_, FAILED) X(EFA_RC_CONN_, FENCING) X(EFA_RC_CONN_, CLOSED)
#define EFA_RC_CM_STATES(X) \
	X(EFA_RC_CM_, DIALING) X(EFA_RC_CM_, AWAIT_OFFER) X(EFA_RC_CM_, PROBING_OUT) \
	X(EFA_RC_CM_, AWAIT_ANSWER) X(EFA_RC_CM_, AWAIT_HELLO) X(EFA_RC_CM_, AWAIT_READY) \
	X(EFA_RC_CM_, PROBING_BACK) X(EFA_RC_CM_, AWAIT_CONSUMER) X(EFA_RC_CM_, ESTABLISHED) \
	X(EFA_RC_CM_, DRAINING) X(EFA_RC_CM_, CLOSED)
EFA_RC_OPCODES(EFA_RC_NAME)
EFA_RC_CONN_STATES(EFA_RC_NAME)
EFA_RC_CM_STATES(EFA_RC_NAME)

#undef EFA_RC_NAME
#define EFA_RC_NAME(prefix, name)	{ prefix##name, #name },
#define efa_rc_show(names, value)	__print_symbolic(value, names(EFA_RC_NAME) { -1, "?" })

DECLARE_EVENT_CLASS(efa_rc_request,
		    TP_PROTO(const struct efa_rc_wqe *wqe),
		    TP_ARGS(wqe),
		    TP_STRUCT__entry(__field(const void *, request)
				     __field(u32, qp)
				     __field(u32, length)
				     __field(u32, done)
				     __field(u32, key)
				     __field(u32, end_seq)
				     __field(u8, opcode)
				     __field(u8, status)),
		    TP_fast_assign(__entry->request = wqe;
				   __entry->qp = wqe->queue->ibqp ? wqe->queue->ibqp->qp_num : 0;
				   __entry->length = wqe->length;
				   __entry->done = wqe->done;
				   __entry->key = wqe->key;
				   __entry->end_seq = wqe->end_seq;
				   __entry->opcode = wqe->opcode;
				   __entry->status = wqe->status;),
		    TP_printk("qp=%u request=%p %s bytes=%u/%u key=%#x end_seq=%u status=%u",
			      __entry->qp, __entry->request,
			      efa_rc_show(EFA_RC_OPCODES, __entry->opcode), __entry->done,
			      __entry->length, __entry->key, __entry->end_seq, __entry->status));

DEFINE_EVENT(efa_rc_request, efa_rc_post, TP_PROTO(const struct efa_rc_wqe *wqe), TP_ARGS(wqe));
DEFINE_EVENT(efa_rc_request, efa_rc_sent, TP_PROTO(const struct efa_rc_wqe *wqe), TP_ARGS(wqe));
DEFINE_EVENT(efa_rc_request, efa_rc_complete, TP_PROTO(const struct efa_rc_wqe *wqe), TP_ARGS(wqe));

DECLARE_EVENT_CLASS(efa_rc_packet,
		    TP_PROTO(const struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr, u32 len),
		    TP_ARGS(conn, hdr, len),
		    TP_STRUCT__entry(__field(u32, qp)
				     __field(u32, seq)
				     __field(u32, ack)
				     __field(u16, len)
				     __field(u8, type)),
		    TP_fast_assign(__entry->qp = conn->sq.queue.ibqp->qp_num;
				   __entry->seq = le32_to_cpu(hdr->seq);
				   __entry->ack = le32_to_cpu(hdr->ack);
				   __entry->len = len;
				   __entry->type = hdr->type;),
		    TP_printk("qp=%u type=%u seq=%u ack=%u bytes=%u", __entry->qp, __entry->type,
			      __entry->seq, __entry->ack, __entry->len));

DEFINE_EVENT(efa_rc_packet, efa_rc_packet_out,
	     TP_PROTO(const struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr, u32 len),
	     TP_ARGS(conn, hdr, len));
DEFINE_EVENT(efa_rc_packet, efa_rc_packet_in,
	     TP_PROTO(const struct efa_rc_conn *conn, const struct efa_rc_hdr *hdr, u32 len),
	     TP_ARGS(conn, hdr, len));

TRACE_EVENT(efa_rc_direct,
	    TP_PROTO(const struct efa_rc_map *map),
	    TP_ARGS(map),
	    TP_STRUCT__entry(__field(const void *, request)
			     __field(u32, qp)
			     __field(u32, seq)
			     __field(u32, length)),
	    TP_fast_assign(__entry->request = map->wqe;
			   __entry->qp = map->conn->sq.queue.ibqp->qp_num;
			   __entry->seq = map->flight.seq;
			   __entry->length = map->length;),
	    TP_printk("qp=%u request=%p seq=%u bytes=%u", __entry->qp, __entry->request,
		      __entry->seq, __entry->length));

TRACE_EVENT(efa_rc_state,
	    TP_PROTO(const struct efa_rc_conn *conn),
	    TP_ARGS(conn),
	    TP_STRUCT__entry(__field(u32, qp)
			     __field(u8, state)
			     __field(u8, status)),
	    TP_fast_assign(__entry->qp = conn->sq.queue.ibqp->qp_num;
			   __entry->state = conn->state;
			   __entry->status = conn->end.status;),
	    TP_printk("qp=%u %s status=%u", __entry->qp,
		      efa_rc_show(EFA_RC_CONN_STATES, __entry->state), __entry->status));

TRACE_EVENT(efa_rc_handshake,
	    TP_PROTO(u32 id, const struct sockaddr_storage *peer, u8 state, u8 reason),
	    TP_ARGS(id, peer, state, reason),
	    TP_STRUCT__entry(__array(u8, peer, sizeof(struct sockaddr_in6))
			     __field(u32, id)
			     __field(u8, state)
			     __field(u8, reason)),
	    TP_fast_assign(memcpy(__entry->peer, peer, sizeof(__entry->peer));
			   __entry->id = id;
			   __entry->state = state;
			   __entry->reason = reason;),
	    TP_printk("endpoint=%u peer=%pISpc %s reason=%u", __entry->id, __entry->peer,
		      efa_rc_show(EFA_RC_CM_STATES, __entry->state), __entry->reason));

#endif /* EFA_RC_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
