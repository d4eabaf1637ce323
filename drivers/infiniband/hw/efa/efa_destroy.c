// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Destroying objects that the device may not let go of.
 *
 * The caller fills in a struct efa_destroy_req with the destroy command and the
 * memory that the device may use until that command succeeds. Normally it
 * succeeds at once, and the memory is released before the call returns.
 *
 * But the device can answer "busy", perhaps until some QP has gone and perhaps
 * for ever. The core frees its side of the object all the same, and stopping the
 * device would fail everyone's work. So the object lingers: a copy of the request
 * goes on a list, and from then on owns the memory and counts against its owner's
 * share. A work item repeats the command until it succeeds or the device stops.
 * The PD, CQs, counters and doorbell area that the object needs linger behind it.
 *
 * The kernel and applications have a list each, so neither waits for the other's
 * commands. If the device refuses to destroy one of the kernel's objects for any
 * reason but "busy", it is stopped. An application's object lingers then too.
 */
#include <linux/slab.h>

#include "efa_destroy.h"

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
static u32 efa_destroy_req_id(const struct efa_destroy_req *req)
{
	const struct efa_cmd *cmd = &req->cmd;

	switch (cmd->opcode) {
	case EFA_CMD_FREE_PD:
	case EFA_CMD_FREE_UAR:
	case EFA_CMD_DESTROY_CQ:
		return efa_object_id(cmd->opcode, le16_to_cpu(cmd->number));
	case EFA_CMD_DESTROY_CNTR:
		/* Its doorbell area is all that it needs. */
		return efa_object_id(cmd->opcode, lower_16_bits(req->needs[0]));
	default:
		return 0;
	}
}

static bool efa_is_needed(struct efa_linger_list *lingering, const struct efa_destroy_req *object)
{
	u32 id = efa_destroy_req_id(object);
	struct efa_destroy_req *req;
	int i;

	lockdep_assert_held(&lingering->lock);

	if (!id)
		return false;

	list_for_each_entry(req, &lingering->list, node)
		for (i = 0; i < ARRAY_SIZE(req->needs); i++)
			if (req->needs[i] == id)
				return true;
	return false;
}

/* What held an object up may just have gone. */
static void efa_linger_retry_soon(struct efa_linger_list *lingering)
{
	if (list_empty(&lingering->list))
		return;
	WRITE_ONCE(lingering->pause, EFA_FIRST_PAUSE);
	mod_delayed_work(system_dfl_wq, &lingering->work, EFA_FIRST_PAUSE);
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
int efa_try_destroy(struct efa_dev *dev, bool user, const struct efa_cmd *cmd, unsigned int busy_ms)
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
		efa_linger_retry_soon(&dev->lingering[user]);
	return 0;
}

/* For an object that cannot linger. If it stays busy, only a reset ends its DMA. */
void efa_force_destroy(struct efa_dev *dev, const struct efa_cmd *cmd, unsigned int busy_ms)
{
	if (efa_try_destroy(dev, false, cmd, busy_ms))
		efa_destroy_refused(dev, cmd, EFA_ADMIN_BUSY);
}

static void efa_destroy_req_release(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	if (req->release)
		req->release(dev, req);
}

/* Keep a copy of @req until its command succeeds. */
void efa_linger(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	struct efa_linger_list *lingering = &dev->lingering[req->user];
	struct efa_destroy_req *copy = kmemdup(req, sizeof(*copy), GFP_NOIO | __GFP_NOFAIL);

	copy->overdue = jiffies + msecs_to_jiffies(dev->admin.timeout_ms);

	guard(mutex)(&lingering->lock);
	list_add_tail(&copy->node, &lingering->list);
	efa_linger_retry_soon(lingering);
}

/**
 * efa_destroy_object() - destroy an object and release its memory, now or later
 * @dev: the adapter
 * @req: describes the object; may be on the stack
 */
void efa_destroy_object(struct efa_dev *dev, const struct efa_destroy_req *req)
{
	struct efa_linger_list *lingering = &dev->lingering[req->user];
	unsigned int busy_ms = dev->busy_wait_ms;
	bool needed;

	mutex_lock(&lingering->lock);
	needed = efa_is_needed(lingering, req);
	/* A process that exits with thousands of busy MRs waits only for the first. */
	if (!list_empty(&lingering->list))
		busy_ms = 0;
	mutex_unlock(&lingering->lock);

	if (needed || efa_try_destroy(dev, req->user, &req->cmd, busy_ms))
		efa_linger(dev, req);
	else
		efa_destroy_req_release(dev, req);
}

/* For a PD or a doorbell area. */
void efa_destroy_number(struct efa_dev *dev, bool user, enum efa_opcode opcode, u16 number)
{
	struct efa_destroy_req req = { .cmd.opcode = opcode, .user = user };

	req.cmd.number = cpu_to_le16(number);
	efa_destroy_object(dev, &req);
}

/* Try the first request, and put it last if it stays. Return: it, if it has gone. */
static struct efa_destroy_req *efa_linger_try_first(struct efa_linger_list *lingering)
{
	struct efa_dev *dev = lingering->dev;
	struct efa_destroy_req *req;

	guard(mutex)(&lingering->lock);

	req = list_first_entry_or_null(&lingering->list, struct efa_destroy_req, node);
	if (!req)
		return NULL;

	list_move_tail(&req->node, &lingering->list);
	if (efa_is_needed(lingering, req))
		return NULL;

	if (!efa_try_destroy(dev, req->user, &req->cmd, 0)) {
		list_del(&req->node);
		return req;
	}
	if (!req->reported && time_is_before_jiffies(req->overdue)) {
		req->reported = true;
		efa_warn(dev, "admin command %u is still refused; keeping its object and memory\n",
			 req->cmd.opcode);
	}
	return NULL;
}

/* Try each request once. Return: whether any has gone. */
static bool efa_linger_try_all(struct efa_linger_list *lingering)
{
	struct efa_destroy_req *req;
	bool progress = false;
	size_t count = 0;

	scoped_guard(mutex, &lingering->lock)
		list_for_each_entry(req, &lingering->list, node)
			count++;

	while (count--) {
		req = efa_linger_try_first(lingering);
		if (req) {
			/* Unlocked, as unpinning waits for pages. */
			efa_destroy_req_release(lingering->dev, req);
			kfree(req);
			progress = true;
		}
		cond_resched();
	}
	return progress;
}

static void efa_linger_work(struct work_struct *work)
{
	struct efa_linger_list *lingering = container_of(work, struct efa_linger_list, work.work);
	unsigned long pause = EFA_FIRST_PAUSE;

	if (!efa_linger_try_all(lingering))
		pause = min(2 * READ_ONCE(lingering->pause), EFA_LONGEST_PAUSE);
	WRITE_ONCE(lingering->pause, pause);

	if (!list_empty(&lingering->list))
		queue_delayed_work(system_dfl_wq, &lingering->work, pause);
}

/* The device allows one AH for a PD and GID. Return: whether a lingering one is back in use. */
bool efa_reuse_ah(struct efa_dev *dev, bool user, u16 pdn, const union ib_gid *gid, u16 *ahn)
{
	struct efa_linger_list *lingering = &dev->lingering[user];
	struct efa_destroy_req *req;

	guard(mutex)(&lingering->lock);

	list_for_each_entry(req, &lingering->list, node) {
		if (req->cmd.opcode != EFA_CMD_DESTROY_AH ||
		    le16_to_cpu(req->cmd.destroy_ah.pdn) != pdn ||
		    memcmp(&req->gid, gid, sizeof(*gid)))
			continue;

		*ahn = le16_to_cpu(req->cmd.destroy_ah.ahn);
		list_del(&req->node);
		kfree(req);
		return true;
	}
	return false;
}

/* Before a new QP of the kernel's can give peers a way to the PD's lingering MRs. */
void efa_destroy_exposed_mrs(struct efa_dev *dev, u16 pdn)
{
	struct efa_linger_list *lingering = &dev->lingering[false];
	struct efa_destroy_req *req, *next;

	guard(mutex)(&lingering->lock);

	list_for_each_entry_safe(req, next, &lingering->list, node) {
		if (!req->exposed || req->needs[0] != efa_object_id(EFA_CMD_FREE_PD, pdn))
			continue;

		efa_force_destroy(dev, &req->cmd, dev->busy_wait_ms);
		list_del(&req->node);
		efa_destroy_req_release(dev, req);
		kfree(req);
	}
}

void efa_linger_init(struct efa_dev *dev)
{
	struct efa_linger_list *lingering;

	for (lingering = dev->lingering; lingering < dev->lingering + EFA_NUM_OWNERS; lingering++) {
		lingering->dev = dev;
		lingering->pause = EFA_FIRST_PAUSE;
		mutex_init(&lingering->lock);
		INIT_LIST_HEAD(&lingering->list);
		INIT_DELAYED_WORK(&lingering->work, efa_linger_work);
	}
}

/* When every consumer has left. Stops the device if that is what it takes. */
void efa_linger_drain(struct efa_dev *dev)
{
	struct efa_linger_list *lingering;

	for (lingering = dev->lingering; lingering < dev->lingering + EFA_NUM_OWNERS; lingering++) {
		cancel_delayed_work_sync(&lingering->work);
		while (!list_empty(&lingering->list))
			if (!efa_linger_try_all(lingering))
				efa_stop(dev, EFA_RESET_NORMAL);
		/* A QP among them has queued it again. */
		cancel_delayed_work_sync(&lingering->work);
	}
}
