// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making an SRD queue pair, with no more than every EFA driver offers. */

#include <linux/random.h>

#include "srd.h"

/* Few, as a request that the adapter retries cannot be cancelled. We retry after that. */
#define EFA_RC_RNR_RETRIES	3

static int efa_rc_srd_start(struct efa_rc_srd *srd)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = 1,
		.qkey = srd->qkey,
		.rnr_retry = EFA_RC_RNR_RETRIES,
	};
	int err;

	err = ib_modify_qp(srd->qp, &attr,
			   IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(srd->qp, &attr, IB_QP_STATE);
	if (err)
		return err;

	/* Not every adapter has an RNR count, and the kernel verbs do not say which. */
	attr.qp_state = IB_QPS_RTS;
	srd->rnr_limited = !ib_modify_qp(srd->qp, &attr,
					 IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_RNR_RETRY);
	return srd->rnr_limited ? 0 : ib_modify_qp(srd->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

int efa_rc_srd_create(struct efa_rc_srd *srd, struct ib_pd *pd, u32 depth, u32 vector,
		      ib_comp_handler handler, void *context)
{
	struct ib_cq_init_attr cq_attr = {
		/* The adapter learns late of what has been polled. */
		.cqe = min_t(u32, 2 * depth, pd->device->attrs.max_cqe),
		.comp_vector = vector % pd->device->num_comp_vectors,
	};
	struct ib_qp_init_attr qp_attr = {
		.qp_type = EFA_QPT_SRD,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = {
			.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};
	int err;

	srd->send_cq = ib_create_cq(pd->device, handler, NULL, context, &cq_attr);
	if (IS_ERR(srd->send_cq))
		return PTR_ERR(srd->send_cq);

	srd->recv_cq = ib_create_cq(pd->device, handler, NULL, context, &cq_attr);
	err = PTR_ERR_OR_ZERO(srd->recv_cq);
	if (err)
		goto destroy_send_cq;

	qp_attr.send_cq = srd->send_cq;
	qp_attr.recv_cq = srd->recv_cq;
	srd->qp = ib_create_qp(pd, &qp_attr);
	err = PTR_ERR_OR_ZERO(srd->qp);
	if (err)
		goto destroy_recv_cq;

	/* A new key keeps out what was meant for the last QP of this number. */
	srd->qkey = get_random_u32() & EFA_RC_MAX_QKEY;
	err = efa_rc_srd_start(srd);
	if (!err)
		return 0;

	ib_destroy_qp(srd->qp);
destroy_recv_cq:
	ib_destroy_cq(srd->recv_cq);
destroy_send_cq:
	ib_destroy_cq(srd->send_cq);
	return err;
}

/* On return the adapter has finished with every request, completed or not. */
void efa_rc_srd_destroy(struct efa_rc_srd *srd)
{
	ib_destroy_qp(srd->qp);
	ib_destroy_cq(srd->recv_cq);
	ib_destroy_cq(srd->send_cq);
}

/* The adapter raises no event when it fails a queue pair. */
bool efa_rc_srd_healthy(struct efa_rc_srd *srd)
{
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	return !ib_query_qp(srd->qp, &attr, IB_QP_STATE, &init_attr) &&
	       attr.qp_state == IB_QPS_RTS;
}
