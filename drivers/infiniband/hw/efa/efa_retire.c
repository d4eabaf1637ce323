// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ending objects that the device may not let go of.
 *
 * A destroy command can answer "busy", perhaps until some QP has gone and perhaps
 * for ever. Yet the core frees its side of the object, and stopping the device
 * would fail everyone's work. So the object lingers as a remnant, with its memory
 * and its share, and the command is repeated until it succeeds or the device stops.
 * The PD, CQs, counters and doorbell area that a remnant needs linger behind it.
 *
 * The kernel's remnants and applications' have a list each, so neither waits for
 * the other's commands.
 */
#include <linux/slab.h>

#include "efa_retire.h"
#include "efa_stop.h"

#define EFA_FIRST_PAUSE		1UL
#define EFA_LONGEST_PAUSE	((unsigned long)HZ)

/* The device keeps an object whose memory is about to be freed, so stop it. */
static void efa_destroy_refused(struct efa_dev *dev, const struct efa_cmd *cmd, u8 status)
{
	efa_fail(dev, EFA_RESET_BAD_STATE, "admin command %u failed with status %u",
		 cmd->opcode, status);
	efa_stop(dev, EFA_RESET_BAD_STATE);
}

/* Return: 0 for a kind of object that no other needs. */
static u32 efa_remnant_id(const struct efa_remnant *remnant)
{
	const struct efa_cmd *cmd = &remnant->cmd;

	switch (cmd->opcode) {
	case EFA_CMD_FREE_PD:
	case EFA_CMD_FREE_UAR:
	case EFA_CMD_DESTROY_CQ:
		return efa_object_id(cmd->opcode, le16_to_cpu(cmd->number));
	case EFA_CMD_DESTROY_CNTR:
		/* Its doorbell area is all that it needs. */
		return efa_object_id(cmd->opcode, lower_16_bits(remnant->needs[0]));
	default:
		return 0;
	}
}

static bool efa_is_needed(struct efa_remnants *remnants, const struct efa_remnant *object)
{
	u32 id = efa_remnant_id(object);
	struct efa_remnant *remnant;
	int i;

	lockdep_assert_held(&remnants->lock);

	if (!id)
		return false;

	list_for_each_entry(remnant, &remnants->list, node)
		for (i = 0; i < ARRAY_SIZE(remnant->needs); i++)
			if (remnant->needs[i] == id)
				return true;
	return false;
}

/* What held a remnant up may just have gone. */
static void efa_remnants_hurry(struct efa_remnants *remnants)
{
	if (list_empty(&remnants->list))
		return;
	WRITE_ONCE(remnants->pause, EFA_FIRST_PAUSE);
	mod_delayed_work(system_dfl_wq, &remnants->work, EFA_FIRST_PAUSE);
}

/**
 * efa_try_destroy() - run a destroy command, which may fail
 * @dev: the adapter
 * @user: whether the object is an application's
 * @cmd: the command
 * @busy_ms: for how long to repeat it while the device is busy
 *
 * Return: 0 if the object has gone, alone or with all the device's others.
 */
int efa_try_destroy(struct efa_dev *dev, bool user, const struct efa_cmd *cmd,
		    unsigned int busy_ms)
{
	struct efa_resp resp;
	int err;

	err = efa_admin_run(dev, user, busy_ms, cmd, &resp);
	if (err && !efa_err_is_stop(err)) {
		/* An application may have brought its object's refusal about. */
		if (user || err == -EBUSY)
			return err;
		efa_destroy_refused(dev, cmd, resp.status);
	}

	efa_share_return(dev, user, cmd->opcode);
	if (cmd->opcode == EFA_CMD_DESTROY_QP)
		efa_remnants_hurry(&dev->remnants[user]);
	return 0;
}

/* For an object that cannot linger. If it stays busy, only a reset ends its DMA. */
void efa_force_destroy(struct efa_dev *dev, const struct efa_cmd *cmd, unsigned int busy_ms)
{
	if (efa_try_destroy(dev, false, cmd, busy_ms))
		efa_destroy_refused(dev, cmd, EFA_ADMIN_BUSY);
}

static void efa_remnant_release(struct efa_dev *dev, const struct efa_remnant *remnant)
{
	if (remnant->release)
		remnant->release(dev, remnant);
}

/* Keep a copy of @remnant until its command succeeds. */
void efa_linger(struct efa_dev *dev, const struct efa_remnant *remnant)
{
	struct efa_remnants *remnants = &dev->remnants[remnant->user];
	struct efa_remnant *copy = kmemdup(remnant, sizeof(*copy), GFP_NOIO | __GFP_NOFAIL);

	copy->overdue = jiffies + msecs_to_jiffies(dev->admin.timeout_ms);

	guard(mutex)(&remnants->lock);
	list_add_tail(&copy->node, &remnants->list);
	efa_remnants_hurry(remnants);
}

/**
 * efa_retire() - destroy an object and release its memory, now or later
 * @dev: the adapter
 * @remnant: describes the object; may be on the stack
 */
void efa_retire(struct efa_dev *dev, const struct efa_remnant *remnant)
{
	struct efa_remnants *remnants = &dev->remnants[remnant->user];
	unsigned int busy_ms = dev->busy_wait_ms;
	bool needed;

	mutex_lock(&remnants->lock);
	needed = efa_is_needed(remnants, remnant);
	/* A process that exits with thousands of busy MRs waits only for the first. */
	if (!list_empty(&remnants->list))
		busy_ms = 0;
	mutex_unlock(&remnants->lock);

	if (needed || efa_try_destroy(dev, remnant->user, &remnant->cmd, busy_ms))
		efa_linger(dev, remnant);
	else
		efa_remnant_release(dev, remnant);
}

/* For a PD or a doorbell area. */
void efa_retire_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 number)
{
	struct efa_remnant remnant = { .cmd.opcode = opcode, .user = user };

	remnant.cmd.number = cpu_to_le16(number);
	efa_retire(dev, &remnant);
}

/* Try the first remnant, and put it last if it stays. Return: it, if it has gone. */
static struct efa_remnant *efa_remnants_try_first(struct efa_remnants *remnants)
{
	struct efa_dev *dev = remnants->dev;
	struct efa_remnant *remnant;

	guard(mutex)(&remnants->lock);

	remnant = list_first_entry_or_null(&remnants->list, struct efa_remnant, node);
	if (!remnant)
		return NULL;

	list_move_tail(&remnant->node, &remnants->list);
	if (efa_is_needed(remnants, remnant))
		return NULL;

	if (!efa_try_destroy(dev, remnant->user, &remnant->cmd, 0)) {
		list_del(&remnant->node);
		return remnant;
	}
	if (!remnant->reported && time_is_before_jiffies(remnant->overdue)) {
		remnant->reported = true;
		efa_warn(dev, "admin command %u is still refused; keeping its object and memory\n",
			 remnant->cmd.opcode);
	}
	return NULL;
}

/* Try each remnant once. Return: whether any has gone. */
static bool efa_remnants_try(struct efa_remnants *remnants)
{
	struct efa_remnant *remnant;
	bool progress = false;
	size_t count = 0;

	mutex_lock(&remnants->lock);
	list_for_each_entry(remnant, &remnants->list, node)
		count++;
	mutex_unlock(&remnants->lock);

	while (count--) {
		remnant = efa_remnants_try_first(remnants);
		if (remnant) {
			/* Unlocked, as unpinning waits for pages. */
			efa_remnant_release(remnants->dev, remnant);
			kfree(remnant);
			progress = true;
		}
		cond_resched();
	}
	return progress;
}

static void efa_remnants_work(struct work_struct *work)
{
	struct efa_remnants *remnants = container_of(work, struct efa_remnants, work.work);
	unsigned long pause = EFA_FIRST_PAUSE;

	if (!efa_remnants_try(remnants))
		pause = min(2 * READ_ONCE(remnants->pause), EFA_LONGEST_PAUSE);
	WRITE_ONCE(remnants->pause, pause);

	if (!list_empty(&remnants->list))
		queue_delayed_work(system_dfl_wq, &remnants->work, pause);
}

/* The device allows one AH for a PD and GID. Return: whether a lingering one is back in use. */
bool efa_revive_ah(struct efa_dev *dev, bool user, u16 pdn, const union ib_gid *gid, u16 *ahn)
{
	struct efa_remnants *remnants = &dev->remnants[user];
	struct efa_remnant *remnant;

	guard(mutex)(&remnants->lock);

	list_for_each_entry(remnant, &remnants->list, node) {
		if (remnant->cmd.opcode != EFA_CMD_DESTROY_AH ||
		    le16_to_cpu(remnant->cmd.destroy_ah.pdn) != pdn ||
		    memcmp(&remnant->gid, gid, sizeof(*gid)))
			continue;

		*ahn = le16_to_cpu(remnant->cmd.destroy_ah.ahn);
		list_del(&remnant->node);
		kfree(remnant);
		return true;
	}
	return false;
}

/* Before a new QP of the kernel's can give peers a way to the PD's lingering MRs. */
void efa_end_exposed_mrs(struct efa_dev *dev, u16 pdn)
{
	struct efa_remnants *remnants = &dev->remnants[false];
	struct efa_remnant *remnant, *next;

	guard(mutex)(&remnants->lock);

	list_for_each_entry_safe(remnant, next, &remnants->list, node) {
		if (!remnant->exposed || remnant->needs[0] != efa_object_id(EFA_CMD_FREE_PD, pdn))
			continue;

		efa_force_destroy(dev, &remnant->cmd, dev->busy_wait_ms);
		list_del(&remnant->node);
		efa_remnant_release(dev, remnant);
		kfree(remnant);
	}
}

void efa_remnants_init(struct efa_dev *dev)
{
	struct efa_remnants *remnants;

	for (remnants = dev->remnants; remnants < dev->remnants + EFA_NUM_OWNERS; remnants++) {
		remnants->dev = dev;
		remnants->pause = EFA_FIRST_PAUSE;
		mutex_init(&remnants->lock);
		INIT_LIST_HEAD(&remnants->list);
		INIT_DELAYED_WORK(&remnants->work, efa_remnants_work);
	}
}

/* When every consumer has left. Stops the device if that is what it takes. */
void efa_remnants_drain(struct efa_dev *dev)
{
	struct efa_remnants *remnants;

	for (remnants = dev->remnants; remnants < dev->remnants + EFA_NUM_OWNERS; remnants++) {
		cancel_delayed_work_sync(&remnants->work);
		while (!list_empty(&remnants->list))
			if (!efa_remnants_try(remnants))
				efa_stop(dev, EFA_RESET_NORMAL);
		/* A QP among them has queued it again. */
		cancel_delayed_work_sync(&remnants->work);
	}
}
