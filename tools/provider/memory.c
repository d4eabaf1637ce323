// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* PDs, MRs and windows, which are the kernel's alone. */

#include <stdlib.h>

#include "provider.h"

/* Return: @object, unless its command has failed with @err. */
static void *keep_unless(int err, void *object)
{
	if (!err)
		return object;

	free(object);
	return fail_with(err);
}

static int free_unless(int err, void *object)
{
	if (!err)
		free(object);
	return err;
}

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;

	if (!pd)
		return NULL;
	return keep_unless(ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp, sizeof(resp)),
			   pd);
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return free_unless(ibv_cmd_dealloc_pd(pd), pd);
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			     int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;

	if (!mr)
		return NULL;
	return keep_unless(ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd, sizeof(cmd),
					  &resp, sizeof(resp)), mr);
}

static struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				    uint64_t iova, int fd, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));

	if (!mr)
		return NULL;
	return keep_unless(ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, NULL),
			   mr);
}

static int rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		    int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;

	return ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access, pd, &cmd,
				sizeof(cmd), &resp, sizeof(resp));
}

static int dereg_mr(struct verbs_mr *mr)
{
	return free_unless(ibv_cmd_dereg_mr(mr), mr);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;

	if (!mw)
		return NULL;
	return keep_unless(ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp)),
			   mw);
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return free_unless(ibv_cmd_dealloc_mw(mw), mw);
}

const struct verbs_context_ops memory_ops = {
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.reg_mr = reg_mr,
	.reg_dmabuf_mr = reg_dmabuf_mr,
	.rereg_mr = rereg_mr,
	.dereg_mr = dereg_mr,
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
};
