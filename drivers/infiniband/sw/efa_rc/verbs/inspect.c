// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a queue pair says of itself, to its consumer and to "rdma resource". */

#include <linux/inet.h>
#include <net/netlink.h>

#include "user.h"

static void efa_rc_describe_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr,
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
		return;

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
}

static int efa_rc_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init_attr)
{
	struct efa_rc_qp *qp = to_efa_rc_qp(ibqp);

	efa_rc_describe_qp(ibqp, attr, init_attr);
	/* Netlink asks for nothing in particular, and may ask while it is being destroyed. */
	if (mask && qp->user)
		efa_rc_user_query_qp(qp, attr);
	return 0;
}

static bool efa_rc_report_path(struct efa_rc_channel *channel, u8 number,
			       struct efa_rc_path_report *report)
{
	struct efa_rc_path *path;

	guard(rcu)();

	path = efa_rc_channel_path(channel, number);
	return path && efa_rc_path_describe(path, report);
}

/* Down to efa_rc_fill_qp_entry(), each function returns false if @msg is full. */

/* One string for each, as "rdma -j" would make one key of many. */
static bool efa_rc_put_path(struct sk_buff *msg, struct efa_rc_channel *channel, u8 number)
{
	char name[sizeof("path255")], text[IB_DEVICE_NAME_MAX + INET6_ADDRSTRLEN + 64];
	struct efa_rc_path_report report;

	if (!efa_rc_report_path(channel, number, &report))
		return true;

	snprintf(name, sizeof(name), "path%u", number);
	snprintf(text, sizeof(text), "%s,%pI6c,%s,%llu,%u", report.rail, report.peer.raw,
		 READ_ONCE(channel->conn.paths.proven) & BIT(number) ? "up" : "silent",
		 report.bytes, report.round_trip_us);
	return !rdma_nl_put_driver_string(msg, name, text);
}

static bool efa_rc_put_home(struct sk_buff *msg, struct efa_rc_channel *channel)
{
	struct efa_rc_path_report report;

	if (!efa_rc_report_path(channel, READ_ONCE(channel->conn.paths.home), &report))
		return true;

	return !rdma_nl_put_driver_string(msg, "rail", report.rail) &&
	       !rdma_nl_put_driver_u32(msg, "lane", report.lane);
}

static bool efa_rc_put_conn(struct sk_buff *msg, struct efa_rc_channel *channel)
{
	const struct efa_rc_conn *conn = &channel->conn;
	const struct efa_rc_paths *paths = &conn->paths;
	bool direct;

	guard(spinlock_bh)(&channel->lock);

	direct = paths->home != EFA_RC_NO_PATH && paths->at[paths->home].terms.ours;
	return !rdma_nl_put_driver_u32(msg, "window", conn->peer.window * EFA_RC_CELL) &&
	       !rdma_nl_put_driver_u32(msg, "window_used",
				       (conn->tx.next - conn->tx.acked.seq) * EFA_RC_CELL) &&
	       !rdma_nl_put_driver_string(msg, "path", direct ? "direct" : "relayed") &&
	       !rdma_nl_put_driver_u32(msg, "version", conn->policy.version) &&
	       !rdma_nl_put_driver_u32(msg, "paths", hweight_long(paths->proven)) &&
	       !rdma_nl_put_driver_u32(msg, "failovers", paths->failovers);
}

static bool efa_rc_put_channel(struct sk_buff *msg, struct efa_rc_channel *channel)
{
	char peer[INET6_ADDRSTRLEN + sizeof("[]:65535")];
	u8 number;

	scoped_guard(spinlock_bh, &channel->lock)
		if (channel->conn.state != EFA_RC_CONN_RUNNING)
			return true;

	snprintf(peer, sizeof(peer), "%pISpc", &channel->remote);
	if (rdma_nl_put_driver_string(msg, "peer", peer) || !efa_rc_put_home(msg, channel) ||
	    !efa_rc_put_conn(msg, channel))
		return false;

	for (number = 0; number < EFA_RC_MAX_PATHS; number++)
		if (!efa_rc_put_path(msg, channel, number))
			return false;
	return true;
}

static int efa_rc_fill_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct efa_rc_channel *channel __free(efa_rc_channel) = efa_rc_qp_get_channel(ibqp);
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);

	if (!table || (channel && !efa_rc_put_channel(msg, channel))) {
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
