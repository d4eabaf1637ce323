// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connecting by GID and queue pair number, which two applications have traded somehow. */

#include "consumer.h"

static union ib_gid gid_of(const struct host *host)
{
	struct sockaddr_storage addr;
	union ib_gid gid;

	host_address(host, 0, &addr);
	rdma_ip2gid((struct sockaddr *)&addr, &gid);
	return gid;
}

static int step(struct end *end, struct ib_qp_attr attr, int mask)
{
	return ib_modify_qp(end->qp, &attr, IB_QP_STATE | mask);
}

/* Take it from RESET to RTS. */
int end_name_peer(struct end *end, u32 qpn)
{
	struct ib_qp_attr init = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
	};
	struct ib_gid_attr source;
	struct ib_qp_attr rtr = {
		.qp_state = IB_QPS_RTR,
		.dest_qp_num = qpn,
		.ah_attr = { .ah_flags = IB_AH_GRH, .grh = { &source, gid_of(end->remote) } },
	};

	rdma_query_gid(end->host->link, 1, 0, &source.gid);
	return step(end, init, IB_QP_ACCESS_FLAGS) ?: step(end, rtr, IB_QP_AV | IB_QP_DEST_QPN) ?:
	       step(end, (struct ib_qp_attr) { IB_QPS_RTS }, 0);
}

void end_meet(struct end *end)
{
	struct end *peer = end->peer;

	end->qpn = end->qp->qp_num;
	while (!peer->qpn && !peer->gone && !end->host->consumer->stopping)
		task_sleep(100 * USEC);

	task_sleep(end->habits.delay ?: spread(USEC, 5 * MSEC));
	end->closing = end->host->consumer->stopping;
	end->established = peer->qpn && !end_name_peer(end, peer->qpn);
	end->cm->state = end->established ? CM_UP : CM_DOWN;
	note("end %u names end %u, at %s", end->id, peer->id, end->remote->name);
}
