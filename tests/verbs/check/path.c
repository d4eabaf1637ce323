// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A connect to port 0. Once SRD has worked both ways, it is refused with private data. */

#include <linux/inet.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "check.h"

#define RESOLVE_MS	3000

struct attempt {
	struct completion event;
	int err;
};

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct attempt *attempt = id->context;

	if (event->event == RDMA_CM_EVENT_ADDR_ERROR)
		attempt->err = -ENXIO;
	else if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		attempt->err = -ENODEV;
	else if (event->event != RDMA_CM_EVENT_REJECTED || !event->param.conn.private_data_len)
		attempt->err = event->status > 0 ? -ECONNREFUSED : event->status;
	complete(&attempt->event);
	return 0;
}

/* Every step has a time limit of its own. */
static int outcome(struct attempt *attempt)
{
	return wait_for_completion_killable(&attempt->event) ?: attempt->err;
}

static int connect_qp(struct rdma_cm_id *id, struct ib_pd *pd)
{
	struct ib_qp_init_attr attr = { .qp_type = IB_QPT_RC, .cap = { 1, 1, 1, 1 } };
	struct ib_cq *cq = ib_alloc_cq(id->device, NULL, 2, 0, IB_POLL_SOFTIRQ);
	struct rdma_conn_param param = {};
	int err;

	if (IS_ERR(cq))
		return PTR_ERR(cq);

	attr.send_cq = cq;
	attr.recv_cq = cq;
	err = rdma_create_qp(id, pd, &attr);
	if (!err) {
		err = rdma_connect(id, &param) ?: outcome(id->context);
		rdma_destroy_qp(id);
	}
	ib_free_cq(cq);
	return err;
}

static int connect_id(struct rdma_cm_id *id, struct sockaddr *peer)
{
	struct ib_pd *pd;
	int err;

	err = rdma_resolve_addr(id, NULL, peer, RESOLVE_MS) ?: outcome(id->context) ?:
	      rdma_resolve_route(id, RESOLVE_MS) ?: outcome(id->context);
	if (err)
		return err;

	pd = ib_alloc_pd(id->device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = connect_qp(id, pd);
	ib_dealloc_pd(pd);
	return err;
}

int check_path(const char *address)
{
	struct sockaddr_storage peer = {};
	struct attempt attempt = {};
	struct rdma_cm_id *id;
	int err;

	err = inet_pton_with_scope(&init_net, AF_UNSPEC, address, "0", &peer);
	if (err)
		return err;

	init_completion(&attempt.event);
	id = rdma_create_id(&init_net, on_event, &attempt, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = connect_id(id, (struct sockaddr *)&peer);
	rdma_destroy_id(id);
	return err;
}
