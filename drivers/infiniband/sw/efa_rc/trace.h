/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* "qp" and "request" tie a request's events together, and "seq" those of two hosts. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM efa_rc

#if !defined(EFA_RC_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define EFA_RC_TRACE_H

#include <linux/socket.h>
#include <linux/tracepoint.h>

/* Only trace.c looks into these, so that any layer can include this file. */
struct efa_rc_conn;
struct efa_rc_hdr;
struct efa_rc_map;
struct efa_rc_wqe;

/* An entry holds a name from trace.c, as tools cannot look up an enum. */
#define EFA_RC_NAME_SIZE	16

DECLARE_EVENT_CLASS(efa_rc_request,
		    TP_PROTO(const struct efa_rc_wqe *wqe),
		    TP_ARGS(wqe),
		    TP_STRUCT__entry(__field(const void *, request)
				     __field(u32, qp)
				     __field(u32, length)
				     __field(u32, done)
				     __field(u32, key)
				     __field(u32, end_seq)
				     __array(char, opcode, EFA_RC_NAME_SIZE)
				     __field(u8, status)),
		    TP_fast_assign(__entry->request = wqe;
				   __entry->qp = wqe->queue->ibqp ? wqe->queue->ibqp->qp_num : 0;
				   __entry->length = wqe->length;
				   __entry->done = wqe->done;
				   __entry->key = wqe->key;
				   __entry->end_seq = wqe->end_seq;
				   efa_rc_name(__entry->opcode, efa_rc_opcodes[wqe->opcode]);
				   __entry->status = wqe->status;),
		    TP_printk("qp=%u request=%p %s bytes=%u/%u key=%#x end_seq=%u status=%u",
			      __entry->qp, __entry->request,
			      __entry->opcode, __entry->done,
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
			   __entry->seq = map->conn->tx.next;
			   __entry->length = map->length;),
	    TP_printk("qp=%u request=%p seq=%u bytes=%u", __entry->qp, __entry->request,
		      __entry->seq, __entry->length));

DECLARE_EVENT_CLASS(efa_rc_batch,
		    TP_PROTO(const struct efa_rc_conn *conn),
		    TP_ARGS(conn),
		    TP_STRUCT__entry(__field(u32, qp)
				     __field(int, posts)),
		    TP_fast_assign(__entry->qp = conn->sq.queue.ibqp->qp_num;
				   __entry->posts = conn->batch.posts;),
		    TP_printk("qp=%u posts=%d", __entry->qp, __entry->posts));

DEFINE_EVENT(efa_rc_batch, efa_rc_cork, TP_PROTO(const struct efa_rc_conn *conn), TP_ARGS(conn));
DEFINE_EVENT(efa_rc_batch, efa_rc_uncork, TP_PROTO(const struct efa_rc_conn *conn), TP_ARGS(conn));

TRACE_EVENT(efa_rc_state,
	    TP_PROTO(const struct efa_rc_conn *conn),
	    TP_ARGS(conn),
	    TP_STRUCT__entry(__field(u32, qp)
			     __array(char, state, EFA_RC_NAME_SIZE)
			     __field(u8, status)),
	    TP_fast_assign(__entry->qp = conn->sq.queue.ibqp->qp_num;
			   efa_rc_name(__entry->state, efa_rc_conn_states[conn->state]);
			   __entry->status = conn->end.status;),
	    TP_printk("qp=%u %s status=%u", __entry->qp,
		      __entry->state, __entry->status));

TRACE_EVENT(efa_rc_handshake,
	    TP_PROTO(u32 id, const struct sockaddr_storage *peer, u8 state, u8 reason),
	    TP_ARGS(id, peer, state, reason),
	    TP_STRUCT__entry(__array(u8, peer, sizeof(struct sockaddr_in6))
			     __field(u32, id)
			     __array(char, state, EFA_RC_NAME_SIZE)
			     __field(u8, reason)),
	    TP_fast_assign(memcpy(__entry->peer, peer, sizeof(__entry->peer));
			   __entry->id = id;
			   efa_rc_name(__entry->state, efa_rc_cm_states[state]);
			   __entry->reason = reason;),
	    TP_printk("endpoint=%u peer=%pISpc %s reason=%u", __entry->id, __entry->peer,
		      __entry->state, __entry->reason));

#endif /* EFA_RC_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
