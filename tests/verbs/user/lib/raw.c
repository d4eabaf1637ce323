// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A valid command of each kind, for tests to execute or to spoil. */
#include "raw.h"

static void describe_cq(const struct raw *raw, struct command *command)
{
	command->core.cq = (struct ib_uverbs_ex_create_cq){
		.cqe = 2 * RAW_DEPTH,
		.comp_channel = -1,
	};
	command->in.cq.cq_entry_size = CQE_BYTES;
	command->in.cq.num_sub_cqs = raw->context.out.context.sub_cqs_per_cq;
}

static void describe_qp(const struct raw *raw, struct command *command)
{
	command->core.qp = (struct ib_uverbs_ex_create_qp){
		.pd_handle = raw->pd.core_out.handle,
		.send_cq_handle = raw->cq.core_out.handle,
		.recv_cq_handle = raw->cq.core_out.handle,
		.max_send_wr = RAW_DEPTH,
		.max_recv_wr = RAW_DEPTH,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.qp_type = IBV_QPT_DRIVER,
	};
	command->in.qp.sq_ring_size = RAW_DEPTH * WQE_BYTES;
	command->in.qp.rq_ring_size = RAW_DEPTH * RQE_BYTES;
}

static void describe_ah(const struct raw *raw, struct command *command)
{
	command->core.ah.pd_handle = raw->pd.core_out.handle;
	command->core.ah.attr.is_global = true;
	command->core.ah.attr.port_num = 1;
	memcpy(command->core.ah.attr.grh.dgid, adapter_gid().raw, sizeof(union ibv_gid));
}

static void describe_mr(const struct raw *raw, struct command *command)
{
	command->core.mr.start = (uintptr_t)raw->page;
	command->core.mr.hca_va = (uintptr_t)raw->page;
	command->core.mr.length = PAGE;
	command->core.mr.pd_handle = raw->pd.core_out.handle;
	command->core.mr.access_flags = IBV_ACCESS_LOCAL_WRITE;
}

static void describe_context(const struct raw *raw, struct command *command)
{
	command->in.context.comp_mask = EFA_ALLOC_UCONTEXT_CMD_COMP_TX_BATCH |
					EFA_ALLOC_UCONTEXT_CMD_COMP_MIN_SQ_WR;
}

static const struct {
	size_t core_size, in_size, out_size;
	void (*describe)(const struct raw *raw, struct command *command);
} layouts[] = {
	[CMD_CONTEXT] = { sizeof(struct ib_uverbs_get_context), 8, 24, describe_context },
	[CMD_PD] = { sizeof(struct ib_uverbs_alloc_pd), 0, 8, NULL },
	[CMD_CQ] = { sizeof(struct ib_uverbs_ex_create_cq), 16, 40, describe_cq },
	[CMD_QP] = { sizeof(struct ib_uverbs_ex_create_qp), 24, 64, describe_qp },
	[CMD_AH] = { sizeof(struct ib_uverbs_create_ah), 0, 8, describe_ah },
	[CMD_MR] = { sizeof(struct ib_uverbs_reg_mr), 0, 0, describe_mr },
	[CMD_QUERY_DEVICE] = { sizeof(struct ib_uverbs_ex_query_device), 0, 24, NULL },
};

struct command command_for(const struct raw *raw, enum command_kind kind)
{
	struct command command = {
		.kind = kind,
		.fd = raw ? raw->context.fd : -1,
		.core_size = layouts[kind].core_size,
		.in_size = layouts[kind].in_size,
		.out_size = layouts[kind].out_size,
	};

	if (layouts[kind].describe)
		layouts[kind].describe(raw, &command);
	return command;
}

struct command modify_command(const struct command *qp, enum ibv_qp_state state, uint32_t mask)
{
	struct command command = {
		.kind = CMD_MODIFY_QP,
		.fd = qp->fd,
		.core_size = sizeof(command.core.modify),
	};

	command.core.modify.qp_handle = qp->core_out.handle;
	command.core.modify.attr_mask = IBV_QP_STATE | mask;
	command.core.modify.qp_state = state;
	command.core.modify.qkey = QKEY;
	command.core.modify.port_num = 1;
	return command;
}

struct command query_command(const struct command *qp, uint32_t mask)
{
	struct command command = {
		.kind = CMD_QUERY_QP,
		.fd = qp->fd,
		.core_size = sizeof(command.core.query),
	};

	command.core.query.qp_handle = qp->core_out.handle;
	command.core.query.attr_mask = mask;
	return command;
}

struct command create(const struct raw *raw, enum command_kind kind)
{
	struct command command = command_for(raw, kind);

	assert_int_equal(execute(&command), 0);
	return command;
}

struct command *exhaust(const struct raw *raw, enum command_kind kind, size_t *count)
{
	struct command next = command_for(raw, kind), *objects = NULL;
	int error;

	for (*count = 0;; ++*count) {
		/* AHs for one GID would be shared. */
		if (kind == CMD_AH)
			memcpy(next.core.ah.attr.grh.dgid + 8, count, sizeof(*count));
		/* The debug kernel objects to a page that is mapped twice. */
		if (kind == CMD_MR)
			next.core.mr.start = (uintptr_t)map_anonymous(PAGE);
		objects = reallocarray(objects, *count + 1, sizeof(next));
		assert_non_null(objects);
		objects[*count] = next;
		error = execute(&objects[*count]);
		if (error)
			break;
	}
	assert_int_equal(error, ENOMEM);
	return objects;
}

struct raw raw_open(void)
{
	struct raw raw = { .context = create(NULL, CMD_CONTEXT), .page = map_anonymous(PAGE) };

	raw.device = create(&raw, CMD_QUERY_DEVICE);
	raw.pd = create(&raw, CMD_PD);
	raw.cq = create(&raw, CMD_CQ);
	return raw;
}

void raw_close(struct raw *raw)
{
	assert_int_equal(destroy(&raw->context), 0);
	munmap(raw->page, PAGE);
}
