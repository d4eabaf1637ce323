// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What an adapter does with a request that has reached it. */

#include "adapter.h"
#include "check/check.h"

static bool is_new(const struct adapter *adapter, const struct srd_ah *ah)
{
	return now < ah->created + adapter->ah_lag;
}

static u32 sender(const struct datagram *datagram)
{
	struct adapter *adapter = datagram->to;
	struct srd_ah *ah = adapter_ah_for(adapter, &datagram->from->gid);

	if (!ah || is_new(adapter, ah) || (now < adapter->vague_until && one_in(2)))
		return UNKNOWN_AH;
	return ah->number;
}

static enum srd_status receive(struct srd_qp *qp, const struct datagram *datagram, bool repeated)
{
	struct srd_receive *next = &qp->receives[qp->used % qp->depth];
	bool send = datagram->opcode == IB_WR_SEND;

	if (qp->used == qp->posted || now < qp->unready_until)
		return SRD_NOT_READY;
	if (send && datagram->length > next->sge.length)
		return SRD_TOO_LONG;

	if (datagram->to->to_lose && datagram->from != datagram->to) {
		datagram->to->to_lose--;
		return SRD_OK;
	}

	if (send) {
		check_packet(datagram->from->host, datagram->to->host, datagram->data,
			     datagram->length, repeated);
		memcpy((void *)next->sge.addr, datagram->data, datagram->length);
	}
	qp->used++;
	srd_complete(qp->ibqp.recv_cq, (struct ib_wc) {
		.wr_id = next->wr_id,
		.opcode = send ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM,
		.byte_len = datagram->length,
		.ex.imm_data = datagram->imm,
		.slid = sender(datagram),
	}, SRD_OK);
	return SRD_OK;
}

/* A READ gets its data. A WRITE's is placed even if its immediate then finds no receive. */
static enum srd_status transfer(struct datagram *datagram)
{
	bool read = datagram->opcode == IB_WR_RDMA_READ;
	struct adapter *from = datagram->from, *to = datagram->to;
	struct srd_ah *ah = adapter_ah_for(to, &from->gid);
	struct srd_mr *mr = srd_mr_find(to, datagram->rkey, datagram->addr, datagram->length,
					read ? IB_ACCESS_REMOTE_READ : IB_ACCESS_REMOTE_WRITE);

	if (!ah || (to->lag_refuses_rdma && is_new(to, ah)))
		return SRD_UNKNOWN_PEER;
	if (!mr)
		return SRD_BAD_RKEY;

	if (from != to && now < to->refuses_until && one_in(2)) {
		if (!read)
			srd_mr_store(mr, datagram->addr, datagram->data,
				     ALIGN_DOWN(below(datagram->length), PAGE_SIZE), from->host);
		return SRD_BAD_RKEY;
	}

	if (read) {
		datagram->data = malloc(datagram->length);
		srd_mr_load(mr, datagram->addr, datagram->data, datagram->length, from->host);
	} else {
		srd_mr_store(mr, datagram->addr, datagram->data, datagram->length, from->host);
	}
	/* Not those of a rail's test of itself. */
	if (from->host != to->host || datagram->length > PAGE_SIZE)
		*(read ? &from->bytes_read : &from->bytes_written) += datagram->length;
	return SRD_OK;
}

/* Of a WRITE, only the immediate is @repeated. */
enum srd_status srd_respond(struct datagram *datagram, bool repeated)
{
	struct srd_qp *qp = xa_load(&datagram->to->qps, datagram->qpn);
	bool send = datagram->opcode == IB_WR_SEND;
	enum srd_status status;

	if (datagram->qpn == UNREADY_QPN)
		return send ? SRD_NOT_READY : SRD_BAD_RKEY;
	if (!qp || qp->state < IB_QPS_RTR || qp->state == IB_QPS_ERR)
		return SRD_BAD_QP;
	if (qp->qkey != datagram->qkey)
		return send && datagram->to->hides_bad_qkey ? SRD_OK : SRD_BAD_QP;

	status = send || repeated ? SRD_OK : transfer(datagram);
	if (status || datagram->opcode == IB_WR_RDMA_READ)
		return status;
	return receive(qp, datagram, repeated);
}
