// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening and closing an endpoint. */
#include "endpoint.h"

static uint32_t capabilities(struct ibv_context *context)
{
	struct efadv_device_attr efa;

	assert_int_equal(efadv_query_device(context, &efa, sizeof(efa)), 0);
	return efa.device_caps;
}

unsigned int full_access(struct ibv_context *context)
{
	uint32_t caps = capabilities(context);

	return IBV_ACCESS_LOCAL_WRITE |
	       (caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ ? IBV_ACCESS_REMOTE_READ : 0) |
	       (caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
}

struct ibv_cq_ex *endpoint_new_cq(const struct endpoint *end)
{
	struct efadv_cq_init_attr efa = { .wc_flags = end->options.efa_wc_flags };
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 2 * QUEUE_DEPTH,
		.channel = end->channel,
		.comp_vector = end->options.vector,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};

	return efadv_create_cq(end->context, &attr, &efa, sizeof(efa));
}

struct ibv_qp *endpoint_new_qp(const struct endpoint *end)
{
	struct efadv_qp_init_attr efa = {
		.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD,
		.flags = end->options.efa_qp_flags,
		.sl = end->options.service_level,
	};
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(end->cq),
		.recv_cq = ibv_cq_ex_to_cq(end->cq),
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.qp_type = end->options.ud ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.sq_sig_all = true,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	unsigned int access;

	if (end->options.ud)
		return ibv_create_qp_ex(end->context, &attr);

	access = full_access(end->context);
	if (access & IBV_ACCESS_REMOTE_READ)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	if (access & IBV_ACCESS_REMOTE_WRITE)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE |
				       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return efadv_create_qp_ex(end->context, &attr, &efa, sizeof(efa));
}

struct ibv_ah *endpoint_new_ah(const struct endpoint *end, union ibv_gid gid)
{
	struct ibv_ah_attr attr = { .grh.dgid = gid, .is_global = true, .port_num = 1 };

	return ibv_create_ah(end->pd, &attr);
}

static void move_qp(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state, .qkey = QKEY, .port_num = 1 };

	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), 0);
}

void start_qp(struct ibv_qp *qp)
{
	move_qp(qp, IBV_QPS_INIT, IBV_QP_QKEY | IBV_QP_PORT | IBV_QP_PKEY_INDEX);
	move_qp(qp, IBV_QPS_RTR, 0);
	move_qp(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

struct endpoint endpoint_open(struct endpoint_options options)
{
	struct endpoint end = { .options = options, .context = ibv_open_device(adapter()) };
	size_t bytes = options.buffer_bytes ?: BUFFER_BYTES;

	assert_non_null(end.context);
	if (options.events) {
		end.channel = ibv_create_comp_channel(end.context);
		assert_non_null(end.channel);
	}
	end.pd = ibv_alloc_pd(end.context);
	assert_non_null(end.pd);
	end.buffer = map_anonymous(bytes);
	end.mr = ibv_reg_mr(end.pd, end.buffer, bytes, full_access(end.context));
	assert_non_null(end.mr);
	end.cq = endpoint_new_cq(&end);
	assert_non_null(end.cq);
	end.qp = endpoint_new_qp(&end);
	assert_non_null(end.qp);
	start_qp(end.qp);
	end.ah = endpoint_new_ah(&end, adapter_gid());
	assert_non_null(end.ah);
	end.peer_qpn = end.qp->qp_num;
	return end;
}

void endpoint_close(struct endpoint *end)
{
	size_t bytes = end->mr->length;

	assert_int_equal(ibv_destroy_qp(end->qp), 0);
	if (end->ah)
		assert_int_equal(ibv_destroy_ah(end->ah), 0);
	assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(end->cq)), 0);
	assert_int_equal(ibv_dereg_mr(end->mr), 0);
	assert_int_equal(ibv_dealloc_pd(end->pd), 0);
	if (end->channel)
		assert_int_equal(ibv_destroy_comp_channel(end->channel), 0);
	assert_int_equal(ibv_close_device(end->context), 0);
	munmap(end->buffer, bytes);
}
