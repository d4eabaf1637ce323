// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The admin queue.
 *
 * Up to EFA_ADMIN_DEPTH commands run at once and finish in any order. A
 * command that is never answered may still run, so its caller stops the device
 * before returning. Whatever the result, then, the device has finished with
 * the command and with the memory that it names.
 *
 * Applications queue for a few of the places, so that however many threads they
 * have, the kernel finds room and its command is behind few others.
 */
#include <linux/crc16.h>
#include <linux/delay.h>
#include <linux/dma-mapping.h>

#include "efa_control.h"
#include "efa_trace.h"

#define EFA_ADMIN_TIMEOUT_MS		30000
#define EFA_ADMIN_POLL_INTERVAL_MS	100
/* The least number of times that a command is repeated while the device is busy. */
#define EFA_ADMIN_BUSY_TRIES		4

/* A command in flight, on its caller's stack. */
struct efa_admin_call {
	struct completion done;
	struct efa_resp *resp;
	u16 id;
	int err;
};

void efa_admin_init(struct efa_admin *admin)
{
	sema_init(&admin->room, EFA_ADMIN_DEPTH);
	sema_init(&admin->user_room, EFA_ADMIN_USER_DEPTH);
	spin_lock_init(&admin->lock);
	admin->timeout_ms = EFA_ADMIN_TIMEOUT_MS;
	admin->poll_interval_ms = EFA_ADMIN_POLL_INTERVAL_MS;
}

int efa_admin_open(struct efa_dev *dev)
{
	struct efa_admin *admin = &dev->admin;
	struct device *dma_dev = &dev->pdev->dev;
	u16 api = dev->basic_admin ? 0 : dev->api_version;
	dma_addr_t commands, responses;

	admin->checksums = api >= EFA_API_CHECKSUMS;
	admin->command_size = api >= EFA_API_LONG_COMMANDS ? sizeof(struct efa_long_cmd) :
							     sizeof(struct efa_cmd);

	admin->commands = dmam_alloc_coherent(dma_dev, EFA_ADMIN_DEPTH * admin->command_size,
					      &commands, GFP_KERNEL);
	admin->responses.entries = dmam_alloc_coherent(dma_dev,
						       EFA_ADMIN_DEPTH * sizeof(struct efa_resp),
						       &responses, GFP_KERNEL);
	if (!admin->commands || !admin->responses.entries)
		return -ENOMEM;
	admin->responses.depth = EFA_ADMIN_DEPTH;

	/* Each write to a config register latches the base before it. */
	efa_write_ring_base(dev, EFA_REG_ASQ_BASE, commands);
	efa_write_reg(dev, EFA_REG_ASQ_CONFIG,
		      FIELD_PREP(EFA_ASQ_DEPTH, EFA_ADMIN_DEPTH) |
		      FIELD_PREP(EFA_ASQ_ENTRY_SIZE, admin->command_size));
	efa_write_ring_base(dev, EFA_REG_ACQ_BASE, responses);
	efa_write_reg(dev, EFA_REG_ACQ_CONFIG,
		      FIELD_PREP(EFA_RING_DEPTH, EFA_ADMIN_DEPTH) |
		      FIELD_PREP(EFA_RING_ENTRY_SIZE, sizeof(struct efa_resp)) |
		      FIELD_PREP(EFA_RING_VECTOR, EFA_MGMT_VECTOR));

	admin->open = true;
	return 0;
}

static void efa_admin_finish(struct efa_admin *admin, struct efa_admin_call *call, int err)
{
	lockdep_assert_held(&admin->lock);

	admin->calls[call->id % EFA_ADMIN_DEPTH] = NULL;
	call->err = err;
	complete(&call->done);
}

/* Fail every command, present and future. Any context. */
void efa_admin_close(struct efa_dev *dev)
{
	struct efa_admin *admin = &dev->admin;
	int slot;

	guard(spinlock_irqsave)(&admin->lock);

	admin->open = false;
	for (slot = 0; slot < EFA_ADMIN_DEPTH; slot++)
		if (admin->calls[slot])
			efa_admin_finish(admin, admin->calls[slot], -ENODEV);
}

/* Of an entry whose own field for it is zero. */
static __le16 efa_checksum(const void *entry, size_t size)
{
	return cpu_to_le16(crc16(U16_MAX, entry, size) ^ U16_MAX);
}

static bool efa_resp_is_intact(const struct efa_resp *resp)
{
	struct efa_resp blank = *resp;

	blank.checksum = 0;
	return resp->checksum == efa_checksum(&blank, sizeof(blank));
}

/* Hand responses to their callers. Any context. */
void efa_admin_poll(struct efa_dev *dev)
{
	struct efa_admin *admin = &dev->admin;
	int budget = EFA_ADMIN_DEPTH;
	struct efa_resp resp;

	guard(spinlock_irqsave)(&admin->lock);

	while (admin->open && budget-- && efa_ring_take(&admin->responses, &resp)) {
		u16 id = le16_get_bits(resp.id, EFA_CMD_ID);
		struct efa_admin_call *call = admin->calls[id % EFA_ADMIN_DEPTH];

		/* Its id may be false too, and some caller could only time out. */
		if (admin->checksums && !efa_resp_is_intact(&resp)) {
			efa_fail(dev, EFA_RESET_BAD_STATE, "an admin response has a bad checksum");
			continue;
		}
		if (!call || call->id != id) {
			efa_warn(dev, "dropped a response to unknown command %#x\n", id);
			continue;
		}
		efa_count(dev, EFA_COUNT_COMPLETED_CMDS);
		*call->resp = resp;
		efa_admin_finish(admin, call, 0);
	}
}

static void efa_lengthen_cmd(struct efa_long_cmd *entry, const struct efa_cmd *cmd)
{
	*entry = (struct efa_long_cmd) {
		.id = cmd->id,
		.opcode = cmd->opcode,
		.flags = cmd->flags,
	};
	memcpy(entry->body, cmd->body, sizeof(cmd->body));
	entry->checksum = efa_checksum(entry, sizeof(*entry));
}

static void efa_admin_write(struct efa_admin *admin, struct efa_cmd cmd, u16 id)
{
	void *entry = admin->commands + admin->submitted % EFA_ADMIN_DEPTH * admin->command_size;

	lockdep_assert_held(&admin->lock);

	cmd.id = cpu_to_le16(id);
	if (!(admin->submitted & EFA_ADMIN_DEPTH))
		cmd.flags |= EFA_PHASE;

	if (admin->command_size == sizeof(cmd))
		memcpy(entry, &cmd, sizeof(cmd));
	else
		efa_lengthen_cmd(entry, &cmd);
}

static int efa_admin_submit(struct efa_dev *dev, const struct efa_cmd *cmd,
			    struct efa_admin_call *call)
{
	struct efa_admin *admin = &dev->admin;
	unsigned int slot = 0;

	guard(spinlock_irq)(&admin->lock);

	if (!admin->open)
		return -ENODEV;

	/* The caller's hold on admin->room means that one is free. */
	while (admin->calls[slot])
		slot++;
	admin->calls[slot] = call;
	/* The bits above the slot tell this command from its predecessors there. */
	call->id = (admin->submitted * EFA_ADMIN_DEPTH + slot) & EFA_CMD_ID;
	efa_admin_write(admin, *cmd, call->id);

	trace_efa_admin_submit(dev, call->id, cmd->opcode);
	admin->submitted++;
	efa_count(dev, EFA_COUNT_SUBMITTED_CMDS);
	efa_write_reg(dev, EFA_REG_ASQ_DOORBELL, (u16)admin->submitted);
	return 0;
}

/*
 * Interrupts can be lost, so look at the ring as well: soon at first, then
 * less often. Return: false if the time ran out.
 */
static bool efa_admin_wait(struct efa_dev *dev, struct efa_admin_call *call)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(dev->admin.timeout_ms);
	unsigned long longest = msecs_to_jiffies(dev->admin.poll_interval_ms);
	unsigned long interval = 1;

	while (!wait_for_completion_timeout(&call->done, interval)) {
		bool expired = time_after(jiffies, deadline);

		efa_admin_poll(dev);
		if (expired)
			return try_wait_for_completion(&call->done);
		interval = min(2 * interval, longest);
	}
	return true;
}

static int efa_admin_exec_once(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
			       struct efa_resp *resp)
{
	struct efa_admin_call call = { .resp = resp };
	int err;

	init_completion(&call.done);

	/* Bounded, because every holder's wait is. */
	if (user)
		down(&dev->admin.user_room);
	down(&dev->admin.room);
	err = efa_admin_submit(dev, cmd, &call);
	if (!err && !efa_admin_wait(dev, &call)) {
		efa_count(dev, EFA_COUNT_NO_COMPLETION_CMDS);
		efa_fail(dev, EFA_RESET_ADMIN_TIMEOUT, "admin command %u timed out", cmd->opcode);
		/* Among other things, the stop takes @call out of the queue. */
		efa_wait_for_stop(dev);
		err = -ETIMEDOUT;
	}
	up(&dev->admin.room);
	if (user)
		up(&dev->admin.user_room);

	err = err ?: call.err;
	trace_efa_admin_finish(dev, call.id, err, err ? 0 : resp->status);
	if (err || resp->status)
		efa_count(dev, EFA_COUNT_CMDS_ERR);
	/* Someone else has begun to stop the device. Wait until that is done. */
	if (err == -ENODEV)
		efa_wait_for_stop(dev);
	return err;
}

static int efa_admin_errno(u8 status)
{
	switch (status) {
	case EFA_ADMIN_OK:
		return 0;
	case EFA_ADMIN_NO_RESOURCES:
		return -ENOMEM;
	case EFA_ADMIN_BAD_OPCODE:
	case EFA_ADMIN_UNSUPPORTED:
		return -EOPNOTSUPP;
	case EFA_ADMIN_MALFORMED:
	case EFA_ADMIN_BAD_PARAMETER:
		return -EINVAL;
	case EFA_ADMIN_BUSY:
		return -EBUSY;
	default:
		return -EIO;
	}
}

/**
 * efa_admin_run() - run an admin command
 * @dev: the adapter
 * @user: whether an application can cause the command at will
 * @busy_ms: for how long to repeat it while the device is busy
 * @cmd: the command, less its id and phase
 * @resp: receives the response
 *
 * Context: Sleeps, but allocates nothing. dev->stop_lock must not be held.
 * Return: 0 or a negative errno. After -ETIMEDOUT and -ENODEV, the device has
 * been stopped. A refusal is the caller's to report.
 */
int efa_admin_run(struct efa_dev *dev, bool user, unsigned int busy_ms, const struct efa_cmd *cmd,
		  struct efa_resp *resp)
{
	unsigned long patience = msecs_to_jiffies(busy_ms), waited = 0;
	unsigned int backoff_ms = 1;
	int err;

	/* Show lockdep the rare path on every call. */
	might_lock(&dev->stop_lock);

	err = efa_admin_exec_once(dev, user, cmd, resp);
	while (!err && resp->status == EFA_ADMIN_BUSY && waited < patience) {
		unsigned long start = jiffies;

		msleep(backoff_ms);
		backoff_ms = min(2 * backoff_ms, dev->admin.poll_interval_ms);
		err = efa_admin_exec_once(dev, user, cmd, resp);
		/* The host or the device may have stood still. */
		waited += min(jiffies - start, DIV_ROUND_UP(patience, EFA_ADMIN_BUSY_TRIES));
	}
	if (err)
		return err;

	if (resp->status)
		dev_dbg(&dev->pdev->dev, "admin command %u: status %u\n",
			cmd->opcode, resp->status);
	return efa_admin_errno(resp->status);
}

/* Free an EQ or the kernel's doorbell area. The reset that follows does, if this fails. */
void efa_free_number(struct efa_dev *dev, enum efa_opcode opcode, u16 number)
{
	struct efa_cmd cmd = { .opcode = opcode };
	struct efa_resp resp;

	cmd.number = cpu_to_le16(number);
	efa_admin_run(dev, false, dev->busy_wait_ms, &cmd, &resp);
}
