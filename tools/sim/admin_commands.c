// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The opcodes, the bits that each may set, and the steps that handlers share. */
#include "objects.h"

#define MAX_BUSY_REPLIES 2
#define DESTROYING_OPCODES	(BIT(ADMIN_DESTROY_QP) | BIT(ADMIN_DESTROY_AH) |	\
				 BIT(ADMIN_DEREG_MR) | BIT(ADMIN_DESTROY_CQ) |		\
				 BIT(ADMIN_FREE_PD) | BIT(ADMIN_FREE_UAR) |		\
				 BIT(ADMIN_DESTROY_EQ) | BIT(ADMIN_DESTROY_COUNTER) |	\
				 BIT(ADMIN_DETACH_COUNTER))

struct command_type {
	const char *name;
	int (*run)(struct admin_call *call);
	struct admin_command allowed;
};

static const struct command_type types[] = {
	[ADMIN_CREATE_QP] = { "CREATE_QP", admin_create_qp, {
		.create_qp = {
			.pd = ANY, .transport = ANY, .options = QP_RINGS_IN_MR | QP_UNSOLICITED,
			.sq_address = ANY, .rq_address = ANY, .send_cq = ANY, .recv_cq = ANY,
			.sq_key = ANY, .rq_key = ANY, .sq_bytes = ANY, .sq_depth = ANY,
			.rq_bytes = ANY, .rq_depth = ANY, .uar = ANY, .service_level = ANY,
		},
	} },
	[ADMIN_MODIFY_QP] = { "MODIFY_QP", admin_modify_qp, {
		.modify_qp = {
			.select = GENMASK(5, 0), .handle = ANY, .state = ANY, .assumed_state = ANY,
			.qkey = ANY, .psn = ANY, .drain_notice = ANY, .rnr_retries = ANY,
		},
	} },
	[ADMIN_QUERY_QP] = { "QUERY_QP", admin_query_qp, { .handle = ANY } },
	[ADMIN_DESTROY_QP] = { "DESTROY_QP", admin_destroy_qp, { .handle = ANY } },
	[ADMIN_CREATE_AH] = { "CREATE_AH", admin_create_ah, {
		.create_ah = { .gid = { [0 ... GID_BYTES - 1] = ANY }, .pd = ANY },
	} },
	[ADMIN_DESTROY_AH] = { "DESTROY_AH", admin_destroy_ah, {
		.destroy_ah = { .number = ANY, .pd = ANY },
	} },
	[ADMIN_REG_MR] = { "REG_MR", admin_reg_mr, {
		.flags = ADMIN_HAS_BUFFER | ADMIN_INDIRECT,
		.reg_mr = {
			.pd = ANY, .pages = { ANY, ANY, ANY, ANY }, .length = ANY,
			.mode = (MR_PAGE_SHIFT & ~MR_HUGE_PAGE_SHIFT) | MR_PHYSICAL,
			.access = ACCESS_ALL, .page_count = ANY, .start = ANY,
		},
	} },
	[ADMIN_DEREG_MR] = { "DEREG_MR", admin_dereg_mr, { .handle = KEY_LOCAL } },
	[ADMIN_CREATE_CQ] = { "CREATE_CQ", admin_create_cq, {
		.create_cq = {
			.mode = CQ_RAISES_EVENTS | CQ_RING_IN_MR,
			.format = FORMAT_ENTRY_WORDS | CQ_REPORTS_GID, .depth = ANY, .eq = ANY,
			.address = ANY, .key = ANY, .sub_cqs = ANY, .uar = ANY,
		},
	} },
	[ADMIN_DESTROY_CQ] = { "DESTROY_CQ", admin_destroy_cq, { .number = ANY } },
	[ADMIN_GET_FEATURE] = { "GET_FEATURE", admin_get_feature, { .feature = { .id = ANY } } },
	[ADMIN_SET_FEATURE] = { "SET_FEATURE", admin_set_feature, {
		.flags = ADMIN_HAS_BUFFER,
		.feature = { .buffer = { ANY, ANY }, .id = ANY, .async_groups = ASYNC_GROUPS },
	} },
	[ADMIN_GET_STATS] = { "GET_STATS", admin_get_stats, {
		.stats = { .kind = ANY, .scope = BIT(0), .queue = ANY },
	} },
	[ADMIN_ALLOC_PD] = { "ALLOC_PD", admin_alloc_pd, {} },
	[ADMIN_FREE_PD] = { "FREE_PD", admin_free_pd, { .number = ANY } },
	[ADMIN_ALLOC_UAR] = { "ALLOC_UAR", admin_alloc_uar, {} },
	[ADMIN_FREE_UAR] = { "FREE_UAR", admin_free_uar, { .number = ANY } },
	[ADMIN_CREATE_EQ] = { "CREATE_EQ", admin_create_eq, {
		.create_eq = {
			.depth = ANY, .vector = ANY, .format = FORMAT_ENTRY_WORDS, .address = ANY,
			.event_types = BIT(0),
		},
	} },
	[ADMIN_DESTROY_EQ] = { "DESTROY_EQ", admin_destroy_eq, { .number = ANY } },
	[ADMIN_ALLOC_MR] = { "ALLOC_MR", admin_alloc_mr, {
		.alloc_mr = { .pd = ANY, .capacity = ANY },
	} },
	[ADMIN_CREATE_COUNTER] = { "CREATE_COUNTER", admin_create_counter, {
		.create_counter = { .uar = ANY, .address = ANY },
	} },
	[ADMIN_DESTROY_COUNTER] = { "DESTROY_COUNTER", admin_destroy_counter, { .handle = ANY } },
	[ADMIN_ATTACH_COUNTER] = { "ATTACH_COUNTER", admin_attach_counter, {
		.attach_counter = { .handle = ANY, .qp = ANY, .events = BIT(COUNTED_EVENTS) - 1 },
	} },
	[ADMIN_CHANGE_COUNTER] = { "CHANGE_COUNTER", admin_change_counter, {
		.change_counter = { .handle = ANY, .operation = COUNTER_ADD, .value = ANY },
	} },
	[ADMIN_DETACH_COUNTER] = { "DETACH_COUNTER", admin_detach_counter, {
		.attach_counter = { .handle = ANY, .qp = ANY, .events = BIT(COUNTED_EVENTS) - 1 },
	} },
};

/* These are reserved on a device that does not announce them. */
static void allow_announced_bits(struct adapter *adapter, u8 opcode, struct admin_command *allowed)
{
	if (opcode == ADMIN_CREATE_QP && adapter_can(adapter, CAP_LONG_IDS))
		allowed->create_qp.options |= QP_LONG_IDS;
	if (opcode == ADMIN_CREATE_CQ && adapter_can(adapter, CAP_LONG_IDS))
		allowed->create_cq.format |= CQ_LONG_IDS;
	if (opcode == ADMIN_REG_MR && adapter_can(adapter, CAP_RELAXED_ORDERING))
		allowed->reg_mr.mode |= MR_RELAXED_ORDERING;
	if (opcode == ADMIN_REG_MR && adapter->settings.max_page_shift & MR_HUGE_PAGE_SHIFT)
		allowed->reg_mr.mode |= MR_HUGE_PAGE_SHIFT;
}

static bool size_is_accepted(const struct adapter *adapter)
{
	if (adapter->admin.commands.entry_bytes == LONG_COMMAND_BYTES)
		return adapter->settings.long_commands;
	return adapter->settings.short_commands;
}

/* A driver must be able to undo what it has done, so destroying is spared. */
static bool is_due_to_fail(struct admin_call *call)
{
	u32 *countdown = &call->adapter->settings.fail_admin_after;

	return *countdown && !(DESTROYING_OPCODES & BIT(call->in.opcode)) && !--*countdown;
}

int admin_execute(struct admin_call *call)
{
	u8 opcode = call->in.opcode;
	struct admin_command allowed;
	int stray;

	if (opcode >= G_N_ELEMENTS(types) || !types[opcode].run ||
	    (opcode >= ADMIN_CREATE_COUNTER && !adapter_can(call->adapter, CAP_COUNTERS))) {
		violation(call->adapter, V_ADMIN_OPCODE, "opcode %u", opcode);
		return ADMIN_BAD_OPCODE;
	}
	call->name = types[opcode].name;

	allowed = types[opcode].allowed;
	allowed.id = ADMIN_ID;
	allowed.opcode = ANY;
	allowed.flags |= PHASE;
	allow_announced_bits(call->adapter, opcode, &allowed);
	stray = find_stray_bits(&call->in, &allowed, sizeof(allowed));
	if (stray >= 0)
		return admin_reject(call, V_ADMIN_RESERVED, "byte %d is %#x", stray,
				    ((u8 *)&call->in)[stray]);
	if (!size_is_accepted(call->adapter))
		return ADMIN_MALFORMED;
	return is_due_to_fail(call) ? ADMIN_NO_RESOURCES : types[opcode].run(call);
}

const char *const object_names[OBJECT_KINDS] = {
	[OBJECT_QP] = "qp", [OBJECT_CQ] = "cq", [OBJECT_EQ] = "eq", [OBJECT_AH] = "ah",
	[OBJECT_MR] = "mr", [OBJECT_UAR] = "uar", [OBJECT_PD] = "pd",
	[OBJECT_COUNTER] = "counter",
};

void *admin_find(struct admin_call *call, enum object_kind kind, u32 index)
{
	void *object = table_get(&call->adapter->objects[kind], index);

	if (!object)
		admin_reject(call, V_STALE_HANDLE, "no %s %u", object_names[kind], index);
	return object;
}

static bool is_busy_for_ever(const struct admin_call *call)
{
	static const u8 opcodes[] = {
		[BUSY_QP] = ADMIN_DESTROY_QP, [BUSY_CQ] = ADMIN_DESTROY_CQ,
		[BUSY_AH] = ADMIN_DESTROY_AH, [BUSY_MR] = ADMIN_DEREG_MR,
		[BUSY_UAR] = ADMIN_FREE_UAR, [BUSY_PD] = ADMIN_FREE_PD,
	};

	return call->in.opcode == opcodes[call->adapter->settings.busy_for_ever];
}

int admin_may_destroy(struct admin_call *call, struct object *object)
{
	struct adapter *adapter = call->adapter;

	if (!object)
		return ADMIN_BAD_PARAMETER;
	if (object->users)
		return admin_reject(call, V_OBJECT_IN_USE, "number %u has %u users", object->index,
				    object->users);
	if (is_busy_for_ever(call))
		return ADMIN_BUSY;
	if (object->busy_replies < MAX_BUSY_REPLIES &&
	    random_percent(adapter->clock, adapter->settings.busy_destroy_percent)) {
		object->busy_replies++;
		return ADMIN_BUSY;
	}
	return ADMIN_OK;
}
