// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An application's completion counters. The device writes each count to the
 * application's own memory, so there is no verb to read one.
 */
#include <linux/nospec.h>

#include "efa_user.h"

#if EFA_CORE_HAS_COMP_CNTR

#define UVERBS_MODULE_NAME efa_ib
#include <rdma/uverbs_named_ioctl.h>

/* One of the device's counters. */
struct efa_cntr_entry {
	struct ib_umem *umem;
	u32 handle;
};

struct efa_cntr {
	struct ib_comp_cntr ibcntr;
	u16 uarn;
	struct efa_cntr_entry entries[EFA_CNTR_ENTRIES];	/* by enum ib_comp_cntr_entry */
};

/* The events that each entry counts. A responder is not told of errors. */
static const struct efa_cntr_op {
	u32 op;
	u32 events[EFA_CNTR_ENTRIES];
} efa_cntr_op_events[] = {
	{ IB_QP_ATTACH_COMP_CNTR_OP_SEND, { EFA_CNTR_SEND, EFA_CNTR_SEND_ERR } },
	{ IB_QP_ATTACH_COMP_CNTR_OP_RECV, { EFA_CNTR_RECV, EFA_CNTR_RECV_ERR } },
	{ IB_QP_ATTACH_COMP_CNTR_OP_RDMA_READ, { EFA_CNTR_READ, EFA_CNTR_READ_ERR } },
	{ IB_QP_ATTACH_COMP_CNTR_OP_RDMA_WRITE, { EFA_CNTR_WRITE, EFA_CNTR_WRITE_ERR } },
	{ IB_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_READ, { EFA_CNTR_REMOTE_READ } },
	{ IB_QP_ATTACH_COMP_CNTR_OP_REMOTE_RDMA_WRITE, { EFA_CNTR_REMOTE_WRITE } },
};

static struct efa_cntr *to_efa_cntr(struct ib_comp_cntr *ibcntr)
{
	return container_of(ibcntr, struct efa_cntr, ibcntr);
}

static u32 efa_cntr_events(u32 ops, enum ib_comp_cntr_entry entry)
{
	u32 events = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(efa_cntr_op_events); i++)
		if (ops & efa_cntr_op_events[i].op)
			events |= efa_cntr_op_events[i].events[entry];
	return events;
}

static u32 efa_cntr_supported_ops(const struct efa_limits *limits)
{
	u32 ops = 0;
	int i;

	for (i = 0; i < ARRAY_SIZE(efa_cntr_op_events); i++) {
		const struct efa_cntr_op *op = &efa_cntr_op_events[i];
		u32 events = op->events[IB_COMP_CNTR_ENTRY_COMP] |
			     op->events[IB_COMP_CNTR_ENTRY_ERR];

		if (!(events & ~limits->cntr_events))
			ops |= op->op;
	}
	return ops;
}

static int efa_query_cntr_caps(struct ib_device *ibdev, struct ib_comp_cntr_caps *caps,
			       struct uverbs_attr_bundle *attrs)
{
	const struct efa_limits *limits = &to_efa_dev(ibdev)->limits;

	caps->max_counters = efa_max_comp_cntr(limits);
	caps->max_value = limits->max_cntr_value;
	caps->supported_qp_attach_ops = efa_cntr_supported_ops(limits);
	return 0;
}

static int efa_cntr_entry_create(struct efa_cntr *cntr, struct efa_cntr_entry *entry,
				 struct uverbs_attr_bundle *attrs, u16 attr_id)
{
	struct ib_device *ibdev = cntr->ibcntr.device;
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_CNTR };
	struct efa_resp resp;
	dma_addr_t addr;
	int err = -EINVAL;

	entry->umem = ib_umem_get_attr(ibdev, attrs, attr_id, sizeof(u64), IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(entry->umem))
		return PTR_ERR(entry->umem);

	/* This also keeps it within one page. */
	addr = ib_umem_start_dma_addr(entry->umem);
	if (!IS_ALIGNED(addr, sizeof(u64)))
		goto err_release;

	cmd.create_cntr.uarn = cpu_to_le16(cntr->uarn);
	cmd.create_cntr.addr = cpu_to_le64(addr);
	err = efa_create_object(to_efa_dev(ibdev), true, &cmd, &resp);
	if (err)
		goto err_release;

	entry->handle = le32_to_cpu(resp.cntr_handle);
	return 0;

err_release:
	ib_umem_release(entry->umem);
	return err;
}

/* It may linger unseen, as with no QP it writes nothing. */
static void efa_cntr_entry_destroy(struct efa_cntr *cntr, const struct efa_cntr_entry *entry)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DESTROY_CNTR,
		.user = true,
		.needs = { efa_object_id(EFA_CMD_FREE_UAR, cntr->uarn) },
	};

	req.cmd.cntr_handle = cpu_to_le32(entry->handle);
	efa_user_memory_hand_over(&req, NULL, entry->umem);
	efa_destroy_object(to_efa_dev(cntr->ibcntr.device), &req);
}

static int efa_create_cntr(struct ib_comp_cntr *ibcntr, struct uverbs_attr_bundle *attrs)
{
	struct efa_cntr *cntr = to_efa_cntr(ibcntr);
	struct efa_cntr_entry *successes = &cntr->entries[IB_COMP_CNTR_ENTRY_COMP];
	struct efa_cntr_entry *errors = &cntr->entries[IB_COMP_CNTR_ENTRY_ERR];
	int err;

	if (!efa_max_comp_cntr(&to_efa_dev(ibcntr->device)->limits))
		return -EOPNOTSUPP;
	cntr->uarn = to_efa_context(attrs->context)->uarn;

	err = efa_cntr_entry_create(cntr, successes, attrs,
				    EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER);
	if (err)
		return err;

	err = efa_cntr_entry_create(cntr, errors, attrs, EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER);
	if (err)
		efa_cntr_entry_destroy(cntr, successes);
	return err;
}

static int efa_destroy_cntr(struct ib_comp_cntr *ibcntr)
{
	struct efa_cntr *cntr = to_efa_cntr(ibcntr);
	int i;

	for (i = 0; i < EFA_CNTR_ENTRIES; i++)
		efa_cntr_entry_destroy(cntr, &cntr->entries[i]);
	return 0;
}

/* The core checks neither @entry nor @op. */
static int efa_modify_cntr(struct ib_comp_cntr *ibcntr, enum ib_comp_cntr_entry entry,
			   enum ib_comp_cntr_modify_op op, u64 value)
{
	struct efa_dev *dev = to_efa_dev(ibcntr->device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_MODIFY_CNTR };
	struct efa_resp resp;

	if (entry >= EFA_CNTR_ENTRIES || value > dev->limits.max_cntr_value ||
	    (op != IB_COMP_CNTR_MODIFY_OP_SET && op != IB_COMP_CNTR_MODIFY_OP_INC))
		return -EINVAL;
	entry = array_index_nospec(entry, EFA_CNTR_ENTRIES);

	cmd.modify_cntr.handle = cpu_to_le32(to_efa_cntr(ibcntr)->entries[entry].handle);
	cmd.modify_cntr.operation = op == IB_COMP_CNTR_MODIFY_OP_SET ? EFA_CNTR_SET : EFA_CNTR_ADD;
	cmd.modify_cntr.value = cpu_to_le64(value);
	return efa_admin_exec_for(dev, true, &cmd, &resp);
}

/* Attach or detach one entry, if it counts anything of @ops. */
static int efa_cntr_link(struct efa_cntr *cntr, enum ib_comp_cntr_entry entry,
			 enum efa_opcode opcode, const struct efa_user_qp *qp, u32 ops)
{
	u32 events = efa_cntr_events(ops, entry);
	struct efa_cmd cmd = { .opcode = opcode };
	struct efa_resp resp;

	if (!events)
		return 0;

	cmd.attach_cntr.handle = cpu_to_le32(cntr->entries[entry].handle);
	cmd.attach_cntr.qp_handle = cpu_to_le32(qp->handle);
	cmd.attach_cntr.events = cpu_to_le32(events);
	return efa_admin_exec_for(to_efa_dev(qp->ibqp.device), true, &cmd, &resp);
}

/* The core gives each operation one counter, and keeps that until the QP has gone. */
static int efa_attach_cntr(struct ib_qp *ibqp, struct ib_comp_cntr *ibcntr,
			   struct ib_qp_attach_comp_cntr_attr *attr)
{
	struct efa_user_qp *qp = to_efa_user_qp(ibqp);
	struct efa_cntr *cntr = to_efa_cntr(ibcntr);
	u32 ops = attr->op_mask;
	int err;

	if (ops & ~efa_cntr_supported_ops(&to_efa_dev(ibqp->device)->limits))
		return -EOPNOTSUPP;

	/* The device may refuse the detach too, were the state to change meanwhile. */
	guard(mutex)(&qp->state_lock);

	err = efa_cntr_link(cntr, IB_COMP_CNTR_ENTRY_COMP, EFA_CMD_ATTACH_CNTR, qp, ops);
	if (err)
		return err;

	err = efa_cntr_link(cntr, IB_COMP_CNTR_ENTRY_ERR, EFA_CMD_ATTACH_CNTR, qp, ops);
	if (err)
		efa_cntr_link(cntr, IB_COMP_CNTR_ENTRY_COMP, EFA_CMD_DETACH_CNTR, qp, ops);
	return err;
}

const struct ib_device_ops efa_cntr_ops = {
	.query_comp_cntr_caps = efa_query_cntr_caps,
	.create_comp_cntr = efa_create_cntr,
	.destroy_comp_cntr = efa_destroy_cntr,
	.modify_comp_cntr = efa_modify_cntr,
	.qp_attach_comp_cntr = efa_attach_cntr,
	INIT_RDMA_OBJ_SIZE(ib_comp_cntr, efa_cntr, ibcntr),
};

#define EFA_CNTR_BUFFER(id)	UVERBS_ATTR_UMEM(id, UA_MANDATORY)

ADD_UVERBS_ATTRIBUTES_SIMPLE(efa_cntr_buffers, UVERBS_OBJECT_COMP_CNTR,
			     UVERBS_METHOD_COMP_CNTR_CREATE,
			     EFA_CNTR_BUFFER(EFA_IB_ATTR_CREATE_COMP_CNTR_COMP_BUFFER),
			     EFA_CNTR_BUFFER(EFA_IB_ATTR_CREATE_COMP_CNTR_ERR_BUFFER));

const struct uapi_definition efa_cntr_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_COMP_CNTR, &efa_cntr_buffers),
	{}
};

#else

const struct ib_device_ops efa_cntr_ops;
const struct uapi_definition efa_cntr_uapi[] = { {} };

#endif /* EFA_CORE_HAS_COMP_CNTR */
