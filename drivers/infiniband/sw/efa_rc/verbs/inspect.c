// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a queue pair says of itself, to its consumer and to "rdma resource". */

#include <linux/inet.h>
#include <net/netlink.h>

#include "link.h"

DEFINE_FREE(efa_rc_channel, struct efa_rc_channel *, efa_rc_channel_put(_T))

static int efa_rc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init_attr)
{
	struct efa_rc_channel *channel __free(efa_rc_channel) = efa_rc_qp_get_channel(ibqp);
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);
	enum ib_qp_state state = READ_ONCE(qp->state);
	struct efa_rc_conn *conn;

	*attr = (struct ib_qp_attr) {
		.qp_state = IB_QPS_ERR,
		.path_mtu = IB_MTU_4096,
		.cap = qp->cap,
		.port_num = 1,
	};
	*init_attr = (struct ib_qp_init_attr) {
		.qp_type = IB_QPT_RC,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
	};
	if (!channel)
		return 0;

	guard(spinlock_bh)(&channel->lock);

	conn = &channel->conn;
	if (conn->state != EFA_RC_CONN_IDLE)
		state = efa_rc_conn_failed(conn) ? IB_QPS_ERR : IB_QPS_RTS;
	attr->qp_state = state;
	attr->cur_qp_state = state;
	attr->qp_access_flags = conn->access;
	attr->max_rd_atomic = conn->policy.read_depth;
	attr->max_dest_rd_atomic = conn->policy.peer_read_depth;
	init_attr->sq_sig_type = conn->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	return 0;
}

/* Return: false if @msg is full. */
static bool efa_rc_put_path(struct sk_buff *msg, struct efa_rc_channel *channel)
{
	char peer[INET6_ADDRSTRLEN + sizeof("[]:65535")], rail[IB_DEVICE_NAME_MAX];
	struct efa_rc_path *path = efa_rc_channel_path(channel);
	int lane = path ? efa_rc_path_locate(path, rail) : -ENOTCONN;
	const struct efa_rc_conn *conn = &channel->conn;

	if (lane < 0)
		return true;

	guard(spinlock_bh)(&channel->lock);

	snprintf(peer, sizeof(peer), "%pISpc", &channel->remote);
	return !rdma_nl_put_driver_string(msg, "peer", peer) &&
	       !rdma_nl_put_driver_string(msg, "rail", rail) &&
	       !rdma_nl_put_driver_u32(msg, "lane", lane) &&
	       !rdma_nl_put_driver_u32(msg, "window", conn->peer.window * EFA_RC_CELL) &&
	       !rdma_nl_put_driver_u32(msg, "window_used",
				       (conn->tx.next - conn->tx.acked.seq) * EFA_RC_CELL) &&
	       !rdma_nl_put_driver_string(msg, "path", conn->policy.ours ? "direct" : "relayed") &&
	       !rdma_nl_put_driver_u32(msg, "version", conn->policy.version);
}

static int efa_rc_fill_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct efa_rc_channel *channel __free(efa_rc_channel) = efa_rc_qp_get_channel(ibqp);
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!table || (channel && !efa_rc_put_path(msg, channel))) {
		nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}

	nla_nest_end(msg, table);
	return 0;
}

const struct ib_device_ops efa_rc_inspect_ops = {
	.query_qp = efa_rc_query_qp,
	.fill_res_qp_entry = efa_rc_fill_qp_entry,
};
