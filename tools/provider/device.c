// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Claiming a link, and opening it. */

#include <stdlib.h>

#include "provider.h"

/* "efa-rc check" looks for this in the file. */
static const char built_for[] __attribute__((used)) = "built for rdma-core " RELEASE;

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);
	int err = ibv_cmd_query_device_any(context, input, attr, size, &resp, &resp_size);

	/* The kernel's own consumers have reasons to be told less. */
	if (!err)
		attr->orig_attr.max_sge_rd = attr->orig_attr.max_sge;
	return err;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static void free_context(struct ibv_context *ibcontext)
{
	struct context *context = container_of(ibcontext, struct context, verbs.context);

	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops context_ops = {
	.query_device_ex = query_device,
	.query_port = query_port,
	.free_context = free_context,
};

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	struct ib_uverbs_get_context_resp resp;
	struct ibv_device_attr_ex attr;
	struct ibv_get_context cmd;
	struct context *context;
	int err;

	context = verbs_init_and_alloc_context(device, fd, context, verbs, EFA_RC_ABI_DRIVER_ID);
	if (!context)
		return NULL;

	err = ibv_cmd_get_context(&context->verbs, &cmd, sizeof(cmd), &resp, sizeof(resp)) ?:
	      query_device(&context->verbs.context, NULL, &attr, sizeof(attr));
	if (err) {
		free_context(&context->verbs.context);
		return fail_with(err);
	}

	context->limits = attr.orig_attr;
	verbs_set_ops(&context->verbs, &context_ops);
	verbs_set_ops(&context->verbs, &memory_ops);
	verbs_set_ops(&context->verbs, &cq_ops);
	verbs_set_ops(&context->verbs, &qp_ops);
	verbs_set_ops(&context->verbs, &send_ops);
	verbs_set_ops(&context->verbs, &receive_ops);
	return &context->verbs;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	/* To the kernel it is iWARP. Programs would then do without immediates, or skip it. */
	sysfs->node_type = IBV_NODE_CA;
	return calloc(1, sizeof(struct verbs_device));
}

static void uninit_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent matches[] = { VERBS_DRIVER_ID(EFA_RC_ABI_DRIVER_ID), {} };

static const struct verbs_device_ops device_ops = {
	.name = "efa_rc",
	.match_min_abi_version = EFA_RC_ABI_VERSION,
	.match_max_abi_version = EFA_RC_ABI_VERSION,
	.match_table = matches,
	.alloc_device = alloc_device,
	.uninit_device = uninit_device,
	.alloc_context = alloc_context,
};

PROVIDER_DRIVER(efa_rc, device_ops);
