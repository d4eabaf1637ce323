// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries commands to the kernel. */
#include <fcntl.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "raw.h"

#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

static const struct {
	const char *name;
	uint32_t opcode;
	uint32_t destroy_opcode;
} kinds[] = {
	[CMD_CONTEXT] = { "context", 0, 0 },
	[CMD_PD] = { "PD", IB_USER_VERBS_CMD_ALLOC_PD, IB_USER_VERBS_CMD_DEALLOC_PD },
	[CMD_CQ] = { "CQ", EXTENDED(CREATE_CQ), IB_USER_VERBS_CMD_DESTROY_CQ },
	[CMD_QP] = { "QP", EXTENDED(CREATE_QP), IB_USER_VERBS_CMD_DESTROY_QP },
	[CMD_AH] = { "AH", IB_USER_VERBS_CMD_CREATE_AH, IB_USER_VERBS_CMD_DESTROY_AH },
	[CMD_MR] = { "MR", IB_USER_VERBS_CMD_REG_MR, IB_USER_VERBS_CMD_DEREG_MR },
	[CMD_QUERY_DEVICE] = { "query device", EXTENDED(QUERY_DEVICE), 0 },
	[CMD_MODIFY_QP] = { "modify QP", IB_USER_VERBS_CMD_MODIFY_QP, 0 },
	[CMD_QUERY_QP] = { "query QP", IB_USER_VERBS_CMD_QUERY_QP, 0 },
};

const char *command_name(const struct command *command)
{
	return kinds[command->kind].name;
}

struct ib_uverbs_attr attr_out(uint16_t id, void *data, size_t size)
{
	return (struct ib_uverbs_attr){
		.attr_id = id,
		.len = size,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = (uintptr_t)data,
	};
}

struct ib_uverbs_attr attr_in(uint16_t id, const void *data, size_t size)
{
	struct ib_uverbs_attr attr = attr_out(id, (void *)data, size);

	/* Input that fits takes the pointer's place. */
	if (size <= sizeof(attr.data)) {
		attr.data = 0;
		memcpy(&attr.data, data, size);
	}
	return attr;
}

struct ib_uverbs_attr attr_object(uint16_t id, int64_t value)
{
	return attr_out(id, (void *)value, 0);
}

int call_method(int fd, uint16_t object, uint16_t method, struct ib_uverbs_attr *attrs,
		size_t count)
{
	size_t attr_bytes = count * sizeof(*attrs);
	struct ib_uverbs_ioctl_hdr *header = alloca(sizeof(*header) + attr_bytes);
	int error;

	*header = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(*header) + attr_bytes,
		.object_id = object,
		.method_id = method,
		.num_attrs = count,
		.driver_id = RDMA_DRIVER_EFA,
	};
	memcpy(header->attrs, attrs, attr_bytes);
	error = ioctl(fd, RDMA_VERBS_IOCTL, header) ? errno : 0;
	memcpy(attrs, header->attrs, attr_bytes);
	return error;
}

/* Unlike write(), this takes lengths to the byte. */
static int invoke(struct command *command, uint64_t opcode)
{
	struct ib_uverbs_attr attrs[] = {
		attr_in(UVERBS_ATTR_WRITE_CMD, &opcode, sizeof(opcode)),
		attr_in(UVERBS_ATTR_CORE_IN, &command->core, command->core_size),
		attr_out(UVERBS_ATTR_CORE_OUT, &command->core_out, sizeof(command->core_out)),
		attr_in(UVERBS_ATTR_UHW_IN, command->in_address ?: &command->in, command->in_size),
		attr_out(UVERBS_ATTR_UHW_OUT, command->out_address ?: &command->out,
			 command->out_size),
	};

	memset(&command->out, UNWRITTEN, sizeof(command->out));
	return call_method(command->fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs,
			   ARRAY_SIZE(attrs));
}

/* Not by invoke(), whose opcode newer cores take for a list of descriptors. */
static int open_context(struct command *command)
{
	struct ib_uverbs_attr attrs[] = {
		attr_out(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
			 &command->core_out.context.num_comp_vectors, sizeof(uint32_t)),
		attr_in(UVERBS_ATTR_UHW_IN, command->in_address ?: &command->in, command->in_size),
		attr_out(UVERBS_ATTR_UHW_OUT, command->out_address ?: &command->out,
			 command->out_size),
	};
	char path[PATH_MAX];
	int error;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", adapter()->dev_name);
	command->fd = open(path, O_RDWR);
	assert_return_code(command->fd, errno);
	memset(&command->out, UNWRITTEN, sizeof(command->out));
	error = call_method(command->fd, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, attrs,
			    ARRAY_SIZE(attrs));
	if (error)
		close(command->fd);
	return error;
}

int execute(struct command *command)
{
	if (command->kind == CMD_CONTEXT)
		return open_context(command);
	return invoke(command, kinds[command->kind].opcode);
}

int destroy(const struct command *object)
{
	struct command command = { .fd = object->fd, .core_size = sizeof(command.core) };
	size_t offset = 0;

	if (object->kind == CMD_CONTEXT)
		return close(object->fd) ? errno : 0;
	if (object->kind == CMD_CQ || object->kind == CMD_QP)
		offset = offsetof(struct ib_uverbs_destroy_cq, cq_handle);
	memcpy(command.core.bytes + offset, &object->core_out.handle, sizeof(uint32_t));
	return invoke(&command, kinds[object->kind].destroy_opcode);
}
