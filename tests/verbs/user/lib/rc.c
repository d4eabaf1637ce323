// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <poll.h>

#include "rc.h"

/* Longer than an outage that a connection waits out. */
#define PATIENCE_MS 60000

static struct ibv_context *open_link(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	assert_non_null(devices);
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), "efarc0"))
			context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	assert_non_null(context);
	return context;
}

struct ibv_qp *rc_new_qp(const struct rc_end *end)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { RC_DEPTH, RC_DEPTH, RC_SGES, RC_SGES, RC_INLINE },
		.qp_type = IBV_QPT_RC,
	};

	return ibv_create_qp(end->pd, &attr);
}

static void modify(const struct rc_end *end, struct ibv_qp_attr attr, int mask)
{
	assert_int_equal(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | mask), 0);
}

void rc_reset(struct rc_end *end)
{
	modify(end, (struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, 0);
	modify(end, (struct ibv_qp_attr){
			.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = RC_ACCESS,
		}, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS);
}

struct rc_end rc_open(size_t bytes)
{
	struct rc_end end = { .context = open_link(), .buffer = map_anonymous(bytes) };

	end.channel = ibv_create_comp_channel(end.context);
	end.pd = ibv_alloc_pd(end.context);
	assert_true(end.channel && end.pd);
	end.cq = ibv_create_cq(end.context, 2 * RC_DEPTH, NULL, end.channel, 0);
	end.mr = ibv_reg_mr(end.pd, end.buffer, bytes, RC_ACCESS | IBV_ACCESS_MW_BIND);
	assert_true(end.cq && end.mr);
	end.qp = rc_new_qp(&end);
	assert_non_null(end.qp);
	rc_reset(&end);

	end.name = (struct rc_name){ {}, end.qp->qp_num, end.mr->rkey, (uintptr_t)end.buffer };
	assert_int_equal(ibv_query_gid(end.context, 1, 0, &end.name.gid), 0);
	return end;
}

void rc_close(struct rc_end *end)
{
	size_t bytes = end->mr->length;

	assert_int_equal(ibv_destroy_qp(end->qp), 0);
	assert_int_equal(ibv_destroy_cq(end->cq), 0);
	assert_int_equal(ibv_dereg_mr(end->mr), 0);
	assert_int_equal(ibv_dealloc_pd(end->pd), 0);
	assert_int_equal(ibv_destroy_comp_channel(end->channel), 0);
	assert_int_equal(ibv_close_device(end->context), 0);
	munmap(end->buffer, bytes);
}

void rc_connect(struct rc_end *end, struct rc_name peer)
{
	end->peer = peer;
	modify(end, (struct ibv_qp_attr){
			.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = peer.qpn,
			.ah_attr = { .grh.dgid = peer.gid, .is_global = 1, .port_num = 1 },
		}, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(end, (struct ibv_qp_attr){ .qp_state = IBV_QPS_RTS, .rnr_retry = 7 },
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
	       IBV_QP_MAX_QP_RD_ATOMIC);
}

void rc_join(struct rc_end *one, struct rc_end *other)
{
	rc_connect(one, other->name);
	rc_connect(other, one->name);
}

struct ibv_sge rc_span(const struct rc_end *end, size_t offset, uint32_t bytes)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, bytes, end->mr->lkey };
}

void rc_receive(const struct rc_end *end, struct ibv_sge span, uint64_t id)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &span, .num_sge = 1 }, *bad;

	assert_int_equal(ibv_post_recv(end->qp, &wr, &bad), 0);
}

void rc_post(const struct rc_end *end, enum ibv_wr_opcode opcode, struct ibv_sge span,
	     uint64_t offset, uint32_t word)
{
	struct ibv_send_wr *bad, wr = {
		.sg_list = &span,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED | (span.length <= RC_INLINE ? IBV_SEND_INLINE : 0),
		.imm_data = word,
		.wr.rdma = { end->peer.addr + offset, end->peer.rkey },
	};

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = word;
		wr.wr.atomic.rkey = end->peer.rkey;
	}
	/* Inline data is read by the library, which knows only the process's own addresses. */
	if (span.lkey != end->mr->lkey)
		wr.send_flags &= ~IBV_SEND_INLINE;
	assert_int_equal(ibv_post_send(end->qp, &wr, &bad), 0);
}

struct ibv_wc rc_next(const struct rc_end *end)
{
	struct pollfd events = { end->channel->fd, POLLIN, 0 };
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	while (!ibv_poll_cq(end->cq, 1, &wc)) {
		assert_int_equal(ibv_req_notify_cq(end->cq, 0), 0);
		if (ibv_poll_cq(end->cq, 1, &wc))
			break;

		assert_int_equal(poll(&events, 1, PATIENCE_MS), 1);
		assert_int_equal(ibv_get_cq_event(end->channel, &cq, &context), 0);
		ibv_ack_cq_events(cq, 1);
	}
	return wc;
}

struct ibv_wc rc_success(const struct rc_end *end)
{
	struct ibv_wc wc = rc_next(end);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(IBV_WC_SUCCESS));
	return wc;
}
