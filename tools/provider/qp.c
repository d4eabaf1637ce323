// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a queue pair. */

#include <ccan/minmax.h>
#include <stdlib.h>

#include "provider.h"

#define QP_ATTRS	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
			 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

int qp_doorbell(struct qp *qp)
{
	struct ibv_send_wr *bad;

	return ibv_cmd_post_send(&qp->verbs.qp, NULL, &bad);
}

static int check_attr(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_device_attr *limits = limits_of(context);
	const struct ibv_qp_cap *cap = &attr->cap;

	if (cap->max_send_wr > limits->max_qp_wr || cap->max_send_sge > limits->max_sge ||
	    cap->max_inline_data > EFA_RC_MAX_INLINE)
		return EINVAL;
	if (!attr->srq &&
	    (cap->max_recv_wr > limits->max_qp_wr || cap->max_recv_sge > limits->max_sge))
		return EINVAL;
	return attr->qp_type == IBV_QPT_RC && !(attr->comp_mask & ~QP_ATTRS) ? 0 : EOPNOTSUPP;
}

static int create_rings(struct qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_cap *cap = &attr->cap;
	uint32_t room;

	/* Programs that ask for none still send one, as adapters round up. */
	cap->max_send_sge = cap->max_send_sge ?: 1;
	cap->max_recv_sge = cap->max_recv_sge ?: 1;
	room = max_t(uint32_t, cap->max_send_sge * sizeof(struct ibv_sge), cap->max_inline_data);

	qp->sq.max_sge = cap->max_send_sge;
	qp->max_inline = cap->max_inline_data;
	return ring_create(&qp->sq, cap->max_send_wr, sizeof(struct efa_rc_send_entry) + room) ?:
	       attr->srq ? 0 : receive_ring_create(&qp->rq, cap->max_recv_wr, cap->max_recv_sge);
}

static void free_qp(struct qp *qp)
{
	ring_destroy(&qp->rq);
	ring_destroy(&qp->sq);
	free(qp);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct {
		struct ibv_create_qp_ex core;
		struct efa_rc_create_qp_cmd own;
	} cmd = {};
	struct ib_uverbs_ex_create_qp_resp resp;
	struct qp *qp = calloc(1, sizeof(*qp));
	int err;

	if (!qp)
		return NULL;

	err = check_attr(context, attr) ?: create_rings(qp, attr);
	if (!err && extended)
		err = send_init_ex(qp, attr->send_ops_flags);

	cmd.own = (struct efa_rc_create_qp_cmd) { ring_place(&qp->sq), ring_place(&qp->rq) };
	err = err ?: ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &cmd.core, sizeof(cmd), &resp,
					   sizeof(resp));
	if (err) {
		free_qp(qp);
		return fail_with(err);
	}

	if (extended)
		qp->verbs.comp_mask |= VERBS_QP_EX;
	return &qp->verbs.qp;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex ex = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *ibqp;

	memcpy(&ex, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	ibqp = create_qp_ex(pd->context, &ex);
	if (ibqp)
		attr->cap = ex.cap;
	return ibqp;
}

static int query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd;

	return ibv_cmd_query_qp(ibqp, attr, mask | IBV_QP_STATE, init_attr, &cmd, sizeof(cmd));
}

static void forget_completions(struct ibv_qp *ibqp)
{
	cq_forget(ibqp->send_cq, ibqp->qp_num);
	if (ibqp->recv_cq != ibqp->send_cq)
		cq_forget(ibqp->recv_cq, ibqp->qp_num);
}

static int modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err = ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));

	if (!err && (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		forget_completions(ibqp);
	return err;
}

static int destroy_qp(struct ibv_qp *ibqp)
{
	struct qp *qp = to_qp(ibqp);
	int err;

	qp->sq.header->leaving = true;
	err = ibv_cmd_destroy_qp(ibqp);
	if (err) {
		qp->sq.header->leaving = false;
		return err;
	}

	forget_completions(ibqp);
	free_qp(qp);
	return 0;
}

const struct verbs_context_ops qp_ops = {
	.create_qp = create_qp,
	.create_qp_ex = create_qp_ex,
	.query_qp = query_qp,
	.modify_qp = modify_qp,
	.destroy_qp = destroy_qp,
};
