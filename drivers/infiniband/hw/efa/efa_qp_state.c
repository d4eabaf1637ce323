// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The state of a queue pair on the device, whoever owns its rings. */
#include "efa_objects.h"

#define EFA_QUERY_QP_ATTRS	(IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY | \
				 IB_QP_SQ_PSN | IB_QP_CAP | IB_QP_RNR_RETRY)

static_assert(IB_QPS_RESET == 0 && IB_QPS_INIT == 1 && IB_QPS_RTR == 2 && IB_QPS_RTS == 3 &&
	      IB_QPS_SQD == 4 && IB_QPS_SQE == 5 && IB_QPS_ERR == 6);

static int efa_qp_check_modify(struct ib_qp *ibqp, const struct ib_qp_attr *attr, int mask,
			       enum ib_qp_state from, enum ib_qp_state to)
{
	if (mask & ~EFA_MODIFY_QP_ATTRS)
		return -EOPNOTSUPP;
	if (from > IB_QPS_ERR || to > IB_QPS_ERR)
		return -EINVAL;

	/* SRD has the transitions of UD, and an RNR count on the way to RTS. */
	if (!ib_modify_qp_is_ok(from, to, IB_QPT_UD, mask & ~IB_QP_RNR_RETRY))
		return -EINVAL;
	if (mask & IB_QP_RNR_RETRY) {
		if (ibqp->qp_type == IB_QPT_UD || from != IB_QPS_RTR || to != IB_QPS_RTS ||
		    attr->rnr_retry > EFA_RNR_RETRY_FOREVER)
			return -EINVAL;
		if (!(to_efa_dev(ibqp->device)->limits.caps & EFA_CAP_RNR_RETRY))
			return -EOPNOTSUPP;
	}

	if (((mask & IB_QP_PORT) && attr->port_num != EFA_PORT) ||
	    ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index))
		return -EOPNOTSUPP;
	return 0;
}

static int efa_qp_modify_on_device(struct ib_qp *ibqp, u32 handle, const struct ib_qp_attr *attr,
				   int mask, enum ib_qp_state from)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_MODIFY_QP };
	struct efa_cmd_modify_qp *modify = &cmd.modify_qp;
	struct efa_resp resp;
	u32 select = 0;

	if (mask & IB_QP_STATE) {
		select |= EFA_MODIFY_STATE | EFA_MODIFY_ASSUMED_STATE;
		modify->state = cpu_to_le32(attr->qp_state);
		modify->assumed_state = cpu_to_le32(from);
	}
	if (mask & IB_QP_QKEY) {
		select |= EFA_MODIFY_QKEY;
		modify->qkey = cpu_to_le32(attr->qkey);
	}
	if (mask & IB_QP_SQ_PSN) {
		select |= EFA_MODIFY_SQ_PSN;
		modify->sq_psn = cpu_to_le32(attr->sq_psn);
	}
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) {
		select |= EFA_MODIFY_DRAIN_NOTICE;
		modify->drain_notice = !!attr->en_sqd_async_notify;
	}
	if (mask & IB_QP_RNR_RETRY) {
		select |= EFA_MODIFY_RNR_RETRY;
		modify->rnr_retry = attr->rnr_retry;
	}
	modify->select = cpu_to_le32(select);
	modify->handle = cpu_to_le32(handle);

	return efa_admin_exec_for(to_efa_dev(ibqp->device), ibqp->uobject, &cmd, &resp);
}

/* Check and make a transition, and record it in @state, whose lock is held. */
int efa_qp_change_state(struct ib_qp *ibqp, u32 handle, enum ib_qp_state *state,
			const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : *state;
	enum ib_qp_state to = mask & IB_QP_STATE ? attr->qp_state : *state;
	int err;

	err = efa_qp_check_modify(ibqp, attr, mask, from, to) ?:
	      efa_qp_modify_on_device(ibqp, handle, attr, mask, from);
	if (!err)
		WRITE_ONCE(*state, to);
	return err;
}

/* Fill in what the host knows. The state is ERR until efa_qp_read_state() says otherwise. */
int efa_qp_describe(struct ib_qp *ibqp, const struct ib_qp_cap *cap, struct ib_qp_attr *attr,
		    int mask, struct ib_qp_init_attr *init_attr)
{
	if (mask & ~EFA_QUERY_QP_ATTRS)
		return -EOPNOTSUPP;

	*attr = (struct ib_qp_attr) {
		.qp_state = IB_QPS_ERR,
		.cur_qp_state = IB_QPS_ERR,
		.port_num = EFA_PORT,
		.cap = *cap,
	};
	*init_attr = (struct ib_qp_init_attr) {
		.qp_type = ibqp->qp_type,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.cap = *cap,
	};
	return 0;
}

/* This is the only way to learn that the device has failed a QP by itself. */
int efa_qp_read_state(struct ib_qp *ibqp, u32 handle, struct ib_qp_attr *attr)
{
	struct efa_cmd cmd = { .opcode = EFA_CMD_QUERY_QP };
	struct efa_resp resp;
	int err;

	cmd.qp_handle = cpu_to_le32(handle);
	err = efa_admin_exec_for(to_efa_dev(ibqp->device), ibqp->uobject, &cmd, &resp);
	/* On a stopped device, the error state from efa_qp_describe() stands. */
	if (efa_err_is_stop(err))
		return 0;
	if (err)
		return err;
	if (le32_to_cpu(resp.query_qp.state) > IB_QPS_ERR)
		return -EIO;

	attr->qp_state = le32_to_cpu(resp.query_qp.state);
	attr->cur_qp_state = attr->qp_state;
	attr->qkey = le32_to_cpu(resp.query_qp.qkey);
	attr->sq_psn = le32_to_cpu(resp.query_qp.sq_psn);
	attr->sq_draining = !!resp.query_qp.draining;
	attr->rnr_retry = resp.query_qp.rnr_retry;
	return 0;
}
