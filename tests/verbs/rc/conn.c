// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connections: a QP, its two CQs, and a record of their events. */

#include "verbs.h"

/* The most that InfiniBand's fields hold; for RNR it means for ever. */
#define RC_RETRIES	7

static void rc_pd_destroy(void *pd)
{
	ib_dealloc_pd(pd);
}

struct ib_pd *rc_new_pd(void)
{
	struct ib_pd *pd = rc_made(ib_alloc_pd(rc_self()->device, 0));

	rc_defer(RC_DOMAINS, rc_pd_destroy, pd);
	return pd;
}

/* The PD of all that a case makes. */
struct ib_pd *rc_pd(void)
{
	struct rc_end *end = rc_self();

	if (!end->pd)
		end->pd = rc_new_pd();
	return end->pd;
}

static void rc_cq_notified(struct ib_cq *cq, void *context)
{
	struct rc_conn *conn = context;

	atomic_inc(&conn->notifications);
}

static void rc_cq_destroy(void *cq)
{
	ib_destroy_cq(cq);
}

static void rc_cq_free(void *cq)
{
	ib_free_cq(cq);
}

static struct ib_cq *rc_cq_create(struct rc_conn *conn, u32 depth, enum rc_polling polling)
{
	/* A device may round the queue up, and a flush reports all of it. */
	struct ib_cq_init_attr attr = { .cqe = 4 * depth };
	struct ib_device *device = rc_self()->device;
	struct ib_cq *cq;

	if (polling == RC_POLL_BY_CASE)
		cq = ib_create_cq(device, rc_cq_notified, NULL, conn, &attr);
	else
		cq = ib_alloc_cq(device, conn, attr.cqe, 0,
				 polling == RC_POLL_DIRECT ? IB_POLL_DIRECT : IB_POLL_SOFTIRQ);
	rc_defer(RC_OBJECTS, polling == RC_POLL_BY_CASE ? rc_cq_destroy : rc_cq_free, rc_made(cq));
	return cq;
}

static void rc_qp_event(struct ib_event *event, void *context)
{
	struct rc_conn *conn = context;

	set_bit(event->event, &conn->events);
}

static void rc_qp_destroy(void *object)
{
	struct rc_conn *conn = object;

	if (conn->id)
		rdma_destroy_qp(conn->id->cm);
	else
		ib_destroy_qp(conn->qp);
}

/* rc_release_now() of the result destroys the QP. A case that destroys the id first clears @id. */
struct rc_conn *rc_try_create(struct rc_id *id, const struct rc_shape *shape)
{
	struct rc_conn *conn = rc_alloc(sizeof(*conn));
	u32 depth = shape->depth ?: RC_DEPTH;
	struct ib_qp_init_attr attr = {
		.event_handler = rc_qp_event,
		.qp_context = conn,
		.send_cq = rc_cq_create(conn, depth, shape->polling),
		.recv_cq = rc_cq_create(conn, depth, shape->polling),
		.srq = shape->srq,
		.cap.max_send_wr = depth,
		.cap.max_recv_wr = shape->srq ? 0 : depth,
		.cap.max_send_sge = min_t(int, shape->sges ?: 1, rc_device()->max_send_sge),
		.cap.max_recv_sge = min_t(int, shape->sges ?: 1, rc_device()->max_recv_sge),
		.cap.max_inline_data = shape->inline_bytes,
		.sq_sig_type = shape->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.create_flags = shape->create_flags,
	};
	int err = rdma_create_qp(id->cm, shape->pd ?: rc_pd(), &attr);

	if (err)
		return ERR_PTR(err);
	conn->id = id;
	conn->qp = id->cm->qp;
	conn->send_cq = attr.send_cq;
	conn->recv_cq = attr.recv_cq;
	conn->cap = attr.cap;
	conn->param = (struct rdma_conn_param) {
		.initiator_depth = shape->initiator_depth ?: RC_READ_DEPTH,
		.responder_resources = shape->responder_resources ?: RC_READ_DEPTH,
		.retry_count = RC_RETRIES,
		.rnr_retry_count = RC_RETRIES,
	};
	rc_defer(RC_QPS, rc_qp_destroy, conn);
	return conn;
}

int rc_accept(struct rc_conn *conn)
{
	int err;

	rdma_lock_handler(conn->id->cm);
	err = rdma_accept(conn->id->cm, &conn->param);
	rdma_unlock_handler(conn->id->cm);
	return err;
}

void rc_establish(struct rc_conn *conn)
{
	if (rc_client()) {
		rc_ok(rdma_connect(conn->id->cm, &conn->param));
	} else {
		rc_expect_event(conn->id, RDMA_CM_EVENT_CONNECT_REQUEST);
		rc_ok(rc_accept(conn));
	}
	rc_expect_event(conn->id, RDMA_CM_EVENT_ESTABLISHED);
}

struct rc_conn *rc_open_shaped(const struct rc_shape *shape)
{
	struct rc_id *id = rc_rendezvous();
	struct rc_conn *conn = rc_made(rc_try_create(rc_client() ? id : rc_next_request(id),
						     shape));

	rc_establish(conn);
	rc_meet();
	return conn;
}

struct ib_qp_attr rc_query(struct rc_conn *conn)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};

	rc_ok(ib_query_qp(conn->qp, &attr,
			  IB_QP_STATE | IB_QP_MAX_QP_RD_ATOMIC | IB_QP_MAX_DEST_RD_ATOMIC, &init));
	return attr;
}

/* On iWARP an error also closes the connection, which is all that some consumers notice. */
void rc_expect_failed(struct rc_conn *conn)
{
	rc_await(rc_query(conn).qp_state == IB_QPS_ERR);
	if (rc_iwarp())
		rc_expect_event(conn->id, RDMA_CM_EVENT_DISCONNECTED);
}

void rc_break(struct rc_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	rc_ok(ib_modify_qp(conn->qp, &attr, IB_QP_STATE));
}

/* Both ends call it, with nothing outstanding. A message goes each way. */
void rc_prove_alive(struct rc_conn *conn)
{
	struct rc_buffer *in = rc_buffer(SZ_256), *out = rc_filled(SZ_256, rc_client());

	rc_receive(conn, 1, in, 0, in->size);
	rc_meet();
	if (rc_client())
		rc_do(conn, IB_WR_SEND, .local = out, .length = out->size);
	rc_expect_received(conn, 1, in->size);
	rc_expect_pattern(in->bytes, in->size, !rc_client());
	if (!rc_client())
		rc_do(conn, IB_WR_SEND, .local = out, .length = out->size);
}
